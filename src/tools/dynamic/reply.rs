//! Turns the cluster's reply into the tool's answer, without letting a filter hide a failure.

use std::sync::Arc;

use http::StatusCode;

use super::completeness;
use super::narrowing::Narrowed;
use crate::cluster::{Reply, Session};
use crate::core::error::{Error, Result, excerpt};
use crate::core::limits::Limits;
use crate::core::work::{self, Stop};
use crate::expr::json::{self, RawJson};
use crate::expr::jsonpath::{JsonPath, Miss, Selection};
use crate::expr::pattern::CompileBudget;
use crate::tools::output::{Answer, Content, Output};

/// Built agents are cached, so a filter that compiles to more than this is compiled for each run.
const MAX_CACHED_SIZE: usize = 1 << 20;

/// A `response_filter` that is known to be valid.
pub struct ResponseFilter {
    source: Arc<str>,
    cached: Option<Arc<JsonPath>>,
    pub compiled_size: usize,
}

/// A `response_filter` that is ready to be applied.
#[derive(Clone)]
pub struct CompiledFilter {
    source: Arc<str>,
    pub path: Arc<JsonPath>,
}

impl ResponseFilter {
    pub fn parse(source: &str, limits: &Limits) -> Result<Self> {
        let (path, compiled_size) = compile(source, limits)?;
        let cached = (compiled_size <= MAX_CACHED_SIZE).then_some(path);
        Ok(Self { source: source.into(), cached, compiled_size })
    }

    pub fn compiled(&self, limits: &Limits) -> Result<CompiledFilter> {
        let path = match &self.cached {
            Some(path) => path.clone(),
            None => compile(&self.source, limits)?.0,
        };
        Ok(CompiledFilter { source: self.source.clone(), path })
    }
}

/// Returns a path, and about how much memory its regular expressions take.
fn compile(source: &str, limits: &Limits) -> Result<(Arc<JsonPath>, usize)> {
    let mut budget = CompileBudget::default();
    let path = JsonPath::parse(source, limits, &mut budget);
    budget.require_memory()?;
    let path = path.map_err(|why| Error::bad_parameter("response_filter", source, why))?;
    Ok((Arc::new(path), budget.spent()))
}

/// A reply that is not JSON is text too.
impl Answer for Selection {
    fn text(&self) -> Content {
        let (Self::Text(text) | Self::Json(text)) = self;
        Content::Text(text.clone())
    }

    fn into_content(self: Box<Self>) -> Content {
        Content::Text(self.into_text())
    }

    fn json(&self, _notes: &[String]) -> String {
        match self {
            Self::Text(text) => json::quote(text),
            Self::Json(text) => text.clone(),
        }
    }

    fn size(&self) -> usize {
        let (Self::Text(text) | Self::Json(text)) = self;
        text.len()
    }
}

pub async fn read(
    reply: Reply,
    target: &str,
    filter: Option<CompiledFilter>,
    cluster: &Session,
) -> Result<Output> {
    // Health answers 408, with its usual body, when the status that it waited for did not come.
    let waited_in_vain = reply.status == StatusCode::REQUEST_TIMEOUT
        && super::path_of(target).starts_with("_cluster/health")
        && reply.json::<serde_json::Value>().is_ok_and(|body| body.get("error").is_none());
    let reply = if waited_in_vain { reply } else { reply.success()? };
    let text = String::from_utf8(reply.body).map_err(|_| {
        Error::invalid("The cluster's reply is not text. Leave out format=cbor or format=smile.")
    })?;

    let mut notes = completeness::gaps(&text, target, cluster).await?;
    if waited_in_vain {
        notes.hint("The cluster did not reach the state that the request waited for.");
    }
    let limits = *cluster.limits();
    let selection = match filter {
        Some(filter) => {
            work::run_unless_quick(text.len(), move |stop| filter.apply(&text, &limits, stop)).await?
        }
        None if work::linear(text.len(), || RawJson::parse(&text).is_some()) => Selection::Json(text),
        None => Selection::Text(text),
    };
    Ok(Output::new(selection, notes))
}

/// Returns the answer from the reply to a narrowed request, or `None` if it takes the whole reply to
/// give an answer, or to explain why there is none.
pub async fn read_narrowed(
    reply: Reply,
    narrowed: &Narrowed,
    filter: CompiledFilter,
    cluster: &Session,
) -> Result<Option<Output>> {
    // A proxy may allow only the route as it was written.
    if reply.status.is_client_error() && reply.status != StatusCode::TOO_MANY_REQUESTS {
        return Ok(None);
    }
    let reply = reply.success()?;
    let Ok(text) = String::from_utf8(reply.body) else { return Ok(None) };
    let notes = completeness::gaps(&text, &narrowed.target, cluster).await?;
    let limits = *cluster.limits();
    let within_node = narrowed.within_node;
    let selection = work::run_unless_quick(text.len(), move |stop| {
        let root =
            RawJson::parse(&text).and_then(|root| if within_node { only_node(root) } else { Some(root) });
        match root.map(|root| filter.path.select(root, &limits, stop)) {
            Some(Ok(selection)) => Ok(Some(selection)),
            Some(Err(Miss::Aborted(error))) => Err(filter.failure(error)),
            Some(Err(_)) | None => Ok(None),
        }
    });
    Ok(selection.await?.map(|selection| Output::new(selection, notes)))
}

impl CompiledFilter {
    fn apply(&self, text: &str, limits: &Limits, stop: &Stop) -> Result<Selection> {
        let Some(root) = RawJson::parse(text) else {
            return Err(self.failure(Error::invalid(
                "the reply is not JSON. For a _cat API, add format=json to the uri.",
            )));
        };
        let mut outcome = self.path.select(root, limits, stop);
        if let Err(Miss::NoSuchPath) = outcome
            && let Some(node) = only_node(root)
        {
            outcome = self.path.select(node, limits, stop);
        }
        outcome.map_err(|miss| {
            self.failure(match miss {
                Miss::NoSuchPath => Error::invalid(why_missing(root)),
                Miss::WrongType(why) => Error::invalid(why),
                Miss::Aborted(error) => error,
            })
        })
    }

    fn failure(&self, cause: Error) -> Error {
        cause.during(format_args!("The response_filter [{}] cannot be applied", excerpt(&self.source)))
    }
}

fn nodes_of(root: RawJson<'_>) -> Option<RawJson<'_>> {
    root.get("nodes").filter(|nodes| nodes.is_object())
}

fn only_node(root: RawJson<'_>) -> Option<RawJson<'_>> {
    let mut nodes = nodes_of(root)?.children();
    nodes.next().filter(|_| nodes.next().is_none())
}

fn why_missing(root: RawJson) -> String {
    match nodes_of(root).map(|nodes| nodes.children().count()) {
        Some(0) => "no node answered. Check the node ID with GET _cat/nodes?full_id&h=id,name.".to_owned(),
        Some(nodes @ 2..) => {
            format!("the reply has {nodes} nodes and no such path. Start the path with $.nodes.*")
        }
        _ if root.is_object() => {
            let names = root.members().take(20).filter_map(|(name, _)| name.as_string());
            let names: Vec<_> = names.map(|name| excerpt(&name).into_owned()).collect();
            format!("the reply has no such path. It starts with the keys [{}]", names.join(", "))
        }
        _ => "the reply has no such path".to_owned(),
    }
}
