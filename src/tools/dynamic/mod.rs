//! `DynamicTool`: any cluster API as a tool. The request is fixed at registration, and a run only
//! fills its placeholders.

mod body;
mod completeness;
mod narrowing;
mod read_api;
mod reply;
mod target;

use std::time::Duration;

use async_trait::async_trait;
use body::BodyTemplate;
use http::Method;
pub use read_api::ReadApi;
use reply::ResponseFilter;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Arguments, Context, Output, Runnable, parse};
use crate::cluster::{Request, routes};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::core::limits::Limits;
use crate::expr::template::Slot;
use crate::expr::uri::UriTemplate;

const FIXED: [&str; 4] = ["method", "uri", "request_body", "response_filter"];
const MAX_WAIT: Duration = Duration::from_secs(600);

/// Calls one cluster API as the caller and returns its reply, or the part that a filter picks.
#[derive(Deserialize, JsonSchema)]
pub struct DynamicRequest {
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
    filter: Option<ResponseFilter>,
    effect: Effect,
}

pub(super) fn build(registered: &Arguments, limits: &Limits) -> Result<Box<dyn Runnable>> {
    parse::check_given::<DynamicRequest>(registered)?;
    // These are read as plain values, because their placeholders are escaped by position, which only this tool can do.
    let fixed = FIXED.iter().filter_map(|name| Some((name.to_string(), registered.raw(name)?.to_owned())));
    let verbatim = Arguments::of_values(fixed.collect(), limits.template_size);
    let DynamicRequest { method, uri, request_body, response_filter } = parse::all(&verbatim)?;

    let by_line = path_of(&uri).split('/').any(|part| part == "_msearch" || part == "_bulk");
    let body = |text: String| {
        BodyTemplate::parse(&text, by_line, limits.template_size)
            .map_err(|why| Error::bad_parameter("request_body", &text, why))
    };
    let method = match method {
        Verb::Get => Method::GET,
        Verb::Post => Method::POST,
        Verb::Put => Method::PUT,
        Verb::Delete => Method::DELETE,
        Verb::Head => Method::HEAD,
        Verb::Patch => Method::PATCH,
    };
    let uri = UriTemplate::parse(&uri).map_err(|why| Error::bad_parameter("uri", &uri, why))?;
    // A value cannot name a route that starts with an underscore, so any value shows what the request can do.
    let sample = uri.fill(&|_| Ok(Some("x".into())), limits.template_size);
    let effect = sample.map_or(Effect::Writes, |target| routes::effect(&method, path_of(&target)));
    Ok(Box::new(Dynamic {
        effect,
        method,
        uri,
        body: request_body.map(body).transpose()?,
        filter: response_filter.map(|text| ResponseFilter::parse(&text, limits)).transpose()?,
    }))
}

impl Dynamic {
    fn request(&self, arguments: &Arguments) -> Result<Request> {
        let size_limit = arguments.variables.size_limit;
        let lookup = |slot: &Slot| arguments.lookup(slot);
        let target = with_shards_required(self.uri.fill(&lookup, size_limit)?);
        let body = self.body.as_ref().map(|body| body.fill(&lookup, size_limit)).transpose()?;
        Ok(Request { method: self.method.clone(), wait: requested_wait(&target), target, body })
    }

    fn body_slots(&self) -> impl Iterator<Item = &Slot> {
        self.body.iter().flat_map(BodyTemplate::slots)
    }
}

#[async_trait]
impl Runnable for Dynamic {
    fn effect(&self) -> Effect {
        self.effect
    }

    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let request = self.request(arguments)?;
        let cluster = context.cluster;
        let filter = self.filter.as_ref().map(|filter| filter.compiled(context.limits())).transpose()?;
        if let (&Method::GET, None, Some(filter)) = (&request.method, &request.body, &filter)
            && let Some(narrowed) = narrowing::narrow(&request.target, &filter.path)
        {
            let reply = cluster.send(Request::get(&narrowed.target)).await?;
            if let Some(output) = reply::read_narrowed(reply, &narrowed, filter.clone(), cluster).await? {
                return Ok(output);
            }
        }
        let target = request.target.clone();
        reply::read(cluster.send(request).await?, &target, filter, cluster).await
    }

    async fn write_target(&self, arguments: &Arguments<'_>, _: &Context<'_>) -> Result<Option<String>> {
        let request = self.request(arguments)?;
        let writes = routes::effect(&request.method, path_of(&request.target)) == Effect::Writes;
        Ok(writes.then(|| target::of(&request)))
    }

    fn compiled_size(&self) -> usize {
        self.filter.as_ref().map_or(0, |filter| filter.compiled_size)
    }

    fn fixed_parameters(&self) -> &'static [&'static str] {
        &FIXED
    }

    fn claims(&self, name: &str) -> bool {
        self.uri.slots().chain(self.body_slots()).any(|slot| slot.name == name)
    }

    /// A model is not offered the placeholders in the URI of a write, which it may not fill.
    fn inputs(&self) -> Option<Vec<String>> {
        let in_uri = self.uri.slots().filter(|_| self.effect != Effect::Writes);
        Some(in_uri.chain(self.body_slots()).map(|slot| slot.name.clone()).collect())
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
    if is_search && (has("filter_path") || has("format")) && !has("allow_partial_search_results") {
        return target + "&allow_partial_search_results=false";
    }
    target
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
