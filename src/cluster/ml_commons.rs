//! The cluster's own ML Commons, which masthand runs beside.

use std::time::Duration;

use serde_json::{Value, json};

use super::request::Request;
use super::search::{Hit, MAX_WINDOW};
use super::session::Session;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::expr::uri;

const ROUTES: &str = "_plugins/_ml";
/// Operators write ML Commons' configuration straight into this index.
const CONFIG_INDEX: &str = ".plugins-ml-config";
/// A question that only improves a message is given up after this long.
const PATIENCE: Duration = Duration::from_secs(2);
const PAGE_SIZE: usize = 500;
const SAMPLE_SIZE: usize = 20;

/// Returns a route of ML Commons, in which each `{}` stands for the next of `ids`.
pub fn route(template: &str, ids: &[&str]) -> Result<String> {
    let mut parts = template.split("{}");
    let mut route = format!("{ROUTES}/{}", parts.next().unwrap_or_default());
    for (id, following) in ids.iter().zip(parts) {
        if matches!(*id, "" | "." | "..") {
            return Err(Error::bad_parameter("id", id, "it cannot be part of a path"));
        }
        route += &format!("{}{following}", uri::query_value(id));
    }
    Ok(route)
}

/// Whether an error means that the cluster has no ML Commons, or that its ML Commons has no such thing.
pub fn is_absent(error: &Error) -> bool {
    matches!(error.code, Code::RouteAbsent | Code::RouteBlocked) || matches!(error.status.as_u16(), 404 | 405)
}

impl Session {
    /// A cluster that does not say soon counts as having none.
    pub async fn has_ml_commons(&self) -> bool {
        let search = json!({"size": 0, "query": {"match_all": {}}});
        let asking = self.fetch::<Value>(Request::post(format!("{ROUTES}/models/_search"), &search));
        match tokio::time::timeout(PATIENCE, asking).await {
            Ok(Ok(reply)) => reply.get("hits").is_some(),
            // Security judges an action only once a plugin has taken the request.
            Ok(Err(error)) => {
                matches!(error.code, Code::IndexMissing | Code::ActionRefused | Code::SystemIndexRefused)
            }
            Err(_) => false,
        }
    }

    /// Whether the cluster shows the caller an agent, a memory or a message with this ID. `kind` starts its route.
    pub async fn ml_commons_has(&self, kind: &str, id: &str) -> bool {
        let Ok(route) = route(&format!("{kind}/{{}}"), &[id]) else { return false };
        let document = tokio::time::timeout(PATIENCE, self.fetch::<Value>(Request::get(route))).await;
        matches!(document, Ok(Ok(document)) if document.get("name").or(document.get("message_id")).is_some())
    }

    /// Returns the IDs of the first few of the cluster's agents or memories that a search's query matches.
    /// `kind` starts its route.
    pub async fn ml_commons_ids(&self, kind: &str, search: &Value) -> Result<Vec<String>> {
        let query = search.get("query").cloned().unwrap_or_else(|| json!({"match_all": {}}));
        let sample = json!({"size": SAMPLE_SIZE, "query": query});
        let asking = self.fetch::<Value>(Request::post(format!("{ROUTES}/{kind}/_search"), &sample));
        let late = |_| Error::new(Code::Timeout, format!("it gave no answer within {PATIENCE:?}"));
        let reply = tokio::time::timeout(PATIENCE, asking).await.map_err(late)??;
        let hits = reply["hits"]["hits"].as_array().into_iter().flatten();
        Ok(hits.filter_map(|hit| hit["_id"].as_str()).map(str::to_owned).collect())
    }

    /// Asks one of the cluster's models, which may take as long as a run. `function` is such as `text_embedding`.
    pub async fn predict(&self, model_id: &str, function: Option<&str>, body: &Value) -> Result<Value> {
        let route = match function {
            Some(function) => route("_predict/{}/{}", &[function, model_id])?,
            None => route("models/{}/_predict", &[model_id])?,
        };
        let request = Request { wait: self.limits().run_time, ..Request::post(route, body) };
        self.calling_outside().fetch(request).await
    }

    /// Returns the hits of a search route with all that the cluster says of each.
    pub async fn ml_commons_hits(&self, route: &str, query: &Value) -> Result<Vec<Hit<Value>>> {
        let search = json!({"query": query, "size": MAX_WINDOW, "track_total_hits": true, "version": true, "seq_no_primary_term": true});
        match self.search(route, &search).await {
            Err(error) if is_absent(&error) => Ok(Vec::new()),
            hits => hits?.require_whole("matches"),
        }
    }

    /// Reads all that a search route shows, in pages ordered by `time_field`. A missing index holds nothing.
    pub async fn read_all(&self, route: &str, time_field: &str) -> Result<Vec<Hit<Value>>> {
        let sort = json!([{time_field: {"order": "asc", "unmapped_type": "date"}}, {"_id": "asc"}]);
        let mut search = json!({"query": {"match_all": {}}, "size": PAGE_SIZE, "sort": sort});
        let mut all = Vec::new();
        loop {
            let page = match self.search::<Value>(route, &search).await {
                Err(error) if error.code == Code::IndexMissing => return Ok(all),
                page => page?.hits,
            };
            let last = page.get(PAGE_SIZE - 1).map(|last| json!(last.sort));
            all.extend(page);
            match last {
                Some(last) if last != search["search_after"] => search["search_after"] = last,
                Some(_) => return Err(Error::new(Code::BadReply, "The cluster gave the same page twice.")),
                None => return Ok(all),
            }
        }
    }

    /// Returns a document of ML Commons' configuration, such as `os_chat`. Without the plugin its index is
    /// an ordinary one, which is read instead.
    pub async fn ml_config(&self, id: &str) -> Result<Value> {
        let read = match self.fetch(Request::get(route("config/{}", &[id])?)).await {
            Err(error) if error.code == Code::RouteAbsent => {
                let target = format!("{CONFIG_INDEX}/_doc/{}", uri::query_value(id));
                self.fetch::<Value>(Request::get(target)).await.map(|mut found| found["_source"].take())
            }
            read => read,
        };
        read.map_err(|error| {
            if is_absent(&error) {
                Error::not_found(format!(
                    "Failed to find config with the provided config id: {}",
                    excerpt(id)
                ))
            } else {
                error
            }
        })
    }
}
