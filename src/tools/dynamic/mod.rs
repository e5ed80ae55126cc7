//! `DynamicTool`: any cluster API as a tool. The request is fixed at registration, and a run only
//! fills its placeholders.

mod body;
mod completeness;
mod narrowing;
mod read_api;
mod reply;

use std::borrow::Cow;
use std::time::Duration;

use async_trait::async_trait;
use body::BodyTemplate;
use http::Method;
pub use read_api::ReadApi;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Arguments, Context, Origin, Output, Runnable, parse};
use crate::cluster;
use crate::cluster::Request;
use crate::core::error::{Error, Result};
use crate::expr::jsonpath::JsonPath;
use crate::expr::uri::UriTemplate;

const FIXED: [&str; 4] = ["method", "uri", "request_body", "response_filter"];
const MAX_WAIT: Duration = Duration::from_secs(600);

/// Calls one cluster API as the caller and returns its reply, or the part that a filter picks.
#[derive(Deserialize, JsonSchema)]
pub struct Definition {
    /// The HTTP method.
    method: Verb,
    /// The path and query, with `${name}` or `${parameters.name}` placeholders.
    uri: String,
    /// JSON, or NDJSON for `_msearch` and `_bulk`, with placeholders.
    request_body: Option<String>,
    /// A JSONPath that picks part of the reply.
    response_filter: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Verb {
    Get,
    Post,
    Put,
    Delete,
    Head,
    Patch,
}

struct Dynamic {
    method: Method,
    uri: UriTemplate,
    body: Option<BodyTemplate>,
    filter: Option<(String, JsonPath)>,
}

pub(super) fn build(registered: &Arguments) -> Result<Box<dyn Runnable>> {
    parse::check_given::<Definition>(registered)?;
    // Read as plain values: their placeholders are escaped by position, which only this tool can do.
    let fixed = FIXED.iter().filter_map(|name| Some((name.to_string(), registered.raw(name)?.to_owned())));
    let mut verbatim = Arguments::default();
    verbatim.push(Origin::Given, Cow::Owned(fixed.collect()));
    let Definition { method, uri, request_body, response_filter } = parse::all(&verbatim)?;

    let by_line = path_of(&uri).split('/').any(|part| part == "_msearch" || part == "_bulk");
    let body = |text: String| {
        BodyTemplate::parse(&text, by_line).map_err(|why| Error::bad_parameter("request_body", &text, why))
    };
    let filter = |text: String| match text.parse() {
        Ok(path) => Ok((text, path)),
        Err(why) => Err(Error::bad_parameter("response_filter", &text, why)),
    };
    Ok(Box::new(Dynamic {
        method: match method {
            Verb::Get => Method::GET,
            Verb::Post => Method::POST,
            Verb::Put => Method::PUT,
            Verb::Delete => Method::DELETE,
            Verb::Head => Method::HEAD,
            Verb::Patch => Method::PATCH,
        },
        uri: UriTemplate::parse(&uri).map_err(|why| Error::bad_parameter("uri", &uri, why))?,
        body: request_body.map(body).transpose()?,
        filter: response_filter.map(filter).transpose()?,
    }))
}

#[async_trait]
impl Runnable for Dynamic {
    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let target = with_shards_required(self.uri.fill(&|slot| arguments.lookup(slot))?);
        if arguments.has_model_values()
            && cluster::routes::effect(&self.method, path_of(&target)) == crate::core::effect::Effect::Writes
        {
            self.require_authors_path(arguments, &target)?;
        }
        let body = self.body.as_ref().map(|body| body.fill(&|slot| arguments.lookup(slot))).transpose()?;
        if let (&Method::GET, None, Some((_, filter))) = (&self.method, &body, &self.filter)
            && let Some(narrowed) = narrowing::narrow(&target, filter)
            && let Some(output) = reply::read_narrowed(
                context.cluster.send(Request::get(&narrowed.target)).await?,
                &narrowed,
                filter,
                context.cluster,
            )
            .await?
        {
            return Ok(output);
        }
        let request = Request {
            method: self.method.clone(),
            target: target.clone(),
            body,
            wait: requested_wait(&target),
        };
        reply::read(context.cluster.send(request).await?, &target, self.filter.as_ref(), context.cluster)
            .await
    }

    fn claims(&self, name: &str) -> bool {
        self.uri.slots().chain(self.body.iter().flat_map(BodyTemplate::slots)).any(|slot| slot.name == name)
    }

    fn may_write(&self) -> bool {
        self.uri.fill(&|_| Ok(Some("x".into()))).map_or(true, |target| {
            cluster::routes::effect(&self.method, path_of(&target)) == crate::core::effect::Effect::Writes
        })
    }

    fn is_plain_read(&self) -> bool {
        !self.may_write()
    }

    fn inputs(&self) -> Option<Vec<String>> {
        let slots = self
            .uri
            .slots()
            .filter(|_| !self.may_write())
            .chain(self.body.iter().flat_map(BodyTemplate::slots));
        Some(slots.map(|slot| slot.name.clone()).collect())
    }
}

impl Dynamic {
    /// Fills the URI again without what a model supplied, and requires the same path.
    fn require_authors_path(&self, arguments: &Arguments, target: &str) -> Result<()> {
        let trusted = arguments.without_model_values();
        let again = self.uri.fill(&|slot| match trusted.lookup(slot) {
            Ok(known) if known.is_some() || slot.default.is_some() => Ok(known),
            _ => Ok(arguments.lookup(slot)?.map(|chosen| format!("not-{chosen}").into())),
        })?;
        if path_of(&again) == path_of(target) {
            return Ok(());
        }
        Err(Error::forbidden(
            "A model may not choose the path of a request that writes. Give those placeholders in the tool's config, or with the run.",
        ))
    }
}

fn path_of(target: &str) -> &str {
    target.split('?').next().unwrap_or_default()
}

/// A search whose reply will not show its shards has the cluster check them instead.
fn with_shards_required(target: String) -> String {
    let has = |name| query_parameter(&target, name).is_some();
    let path = path_of(&target);
    let is_search = path == "_search" || path.split_once('/').is_some_and(|(_, rest)| rest == "_search");
    match is_search && (has("filter_path") || has("format")) && !has("allow_partial_search_results") {
        true => target + "&allow_partial_search_results=false",
        false => target,
    }
}

/// `_cluster/health?timeout=50s` asks the cluster to take its time, so the deadline allows for it.
fn requested_wait(target: &str) -> Duration {
    let wait = query_parameter(target, "timeout").and_then(|text| text.parse::<jiff::SignedDuration>().ok());
    wait.map_or(Duration::ZERO, |wait| wait.unsigned_abs().min(MAX_WAIT))
}

fn query_parameter<'a>(target: &'a str, name: &str) -> Option<&'a str> {
    target
        .split_once('?')?
        .1
        .split('&')
        .filter_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        .next_back()
}
