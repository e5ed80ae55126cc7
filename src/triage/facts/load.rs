//! Whose requests keep the cluster busy, found by looking at its running tasks again and again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::probe::Probe;
use super::query_shape;
use super::sample::OWN_SEARCHES;
use super::tasks::{self, RawTask};
use super::window::Window;
use crate::core::error::{Result, excerpt};

const SHORTEST_PAUSE: Duration = Duration::from_millis(40);
const ACTIONS: &str = "actions=indices:data/read/search*,indices:data/read/scroll*,indices:data/write/*";
/// This stands for every client that sends no `X-Opaque-Id`.
pub const UNNAMED: &str = "(unnamed)";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Load {
    pub looks: u64,
    pub length_millis: u64,
    /// How many queries of single shards were seen, without masthand's own.
    pub shard_queries: u64,
    pub silent_nodes: usize,
    /// The keys are the IDs of the requests' tasks.
    pub requests: IndexMap<String, Request>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    /// These are as the client named them.
    pub indexes: String,
    pub client: String,
    pub shape: String,
    /// Each look at which it was running counts for the time since the look before.
    pub busy_millis: u64,
    pub cpu_millis: u64,
}

/// The requests of one client, or of one shape.
#[derive(Serialize)]
pub struct Share {
    pub name: String,
    /// This is their part of the time of all requests, from 0 to 1.
    pub share: f64,
    pub requests: usize,
    pub busy_millis: u64,
    pub cpu_millis: u64,
    /// These three are of the requests that took most of that time.
    pub indexes: String,
    pub client: String,
    pub shape: String,
}

/// Groups requests by `name_of`, the busiest first.
pub fn shares<'a>(requests: impl Iterator<Item = &'a Request>, name_of: fn(&Request) -> &str) -> Vec<Share> {
    let (mut groups, mut total) = (BTreeMap::<&str, Vec<&Request>>::new(), 0.0);
    for request in requests {
        groups.entry(name_of(request)).or_default().push(request);
        total += request.busy_millis as f64;
    }
    let mut shares = Vec::new();
    for (name, group) in groups {
        let mut by_kind = BTreeMap::<_, u64>::new();
        for Request { indexes, client, shape, busy_millis, .. } in &group {
            let sum = by_kind.entry((indexes, client, shape)).or_default();
            *sum = sum.saturating_add(*busy_millis);
        }
        let busy_millis = by_kind.values().copied().fold(0, u64::saturating_add);
        let Some(((indexes, client, shape), _)) = by_kind.into_iter().max_by_key(|(_, millis)| *millis)
        else {
            continue;
        };
        shares.push(Share {
            name: name.to_owned(),
            share: (1000.0 * busy_millis as f64 / total.max(1.0)).round() / 1000.0,
            requests: group.len(),
            busy_millis,
            cpu_millis: group.iter().map(|request| request.cpu_millis).fold(0, u64::saturating_add),
            indexes: indexes.clone(),
            client: client.clone(),
            shape: shape.clone(),
        });
    }
    shares.sort_by_key(|share| std::cmp::Reverse(share.busy_millis));
    shares
}

/// Returns `None` for one of masthand's own searches.
pub(super) fn shape_of_search(source: &Value) -> Option<String> {
    (source["stats"][0] != OWN_SEARCHES).then(|| query_shape::of(source))
}

/// A task's description has its indexes in its first brackets, apart from a bulk's count and a scroll's ID.
fn described(task: &RawTask) -> Option<Request> {
    let action =
        task.action.rsplit_once("/data/").or(task.action.split_once(":data/")).map_or("", |(_, rest)| rest);
    let mut bracketed =
        task.description.split('[').skip(1).map(|rest| rest.split(']').next().unwrap_or_default());
    let indexes = match action {
        "read/scroll" => None,
        "write/bulk" => bracketed.nth(1),
        // A remote source comes with its query and its user, so this takes the destination.
        "write/reindex" => bracketed.last(),
        _ => bracketed.next(),
    };
    let source = task.description.split_once(", source[").filter(|_| action == "read/search");
    let shape = match source
        .and_then(|(_, json)| serde_json::Deserializer::from_str(json).into_iter::<Value>().next()?.ok())
    {
        Some(source) => shape_of_search(&source)?,
        None => action.split_once('/').map_or(action, |(_, kind)| kind).to_owned(),
    };
    Some(Request {
        indexes: excerpt(indexes.filter(|names| !names.is_empty()).unwrap_or("*")).into_owned(),
        client: excerpt(task.headers["X-Opaque-Id"].as_str().unwrap_or(UNNAMED)).into_owned(),
        shape,
        ..Request::default()
    })
}

/// Whether the window shows the kind of load about which someone will ask who is behind it.
pub(super) fn is_heavy(window: &Window) -> bool {
    let is_busy = window.nodes().any(|node| {
        let has_a_queue = ["search", "write"]
            .iter()
            .any(|pool| node.latest.pools.get(*pool).is_some_and(|pool| pool.queue > 0));
        has_a_queue || node.latest.process_cpu_percent >= Some(50)
    });
    is_busy
        || window
            .work_by_index()
            .values()
            .any(|work| work.queries > 0 && work.query_millis / work.queries >= 100)
}

/// Looks at least twice, and goes on for `length`.
pub(super) async fn read(probe: &Probe, length: Duration) -> Result<Load> {
    let (mut load, began) = (Load::default(), Instant::now());
    let (mut shard_queries, mut cpu_by_task) = (HashSet::new(), HashMap::new());
    let mut looked = began;
    while load.looks < 2 || began.elapsed() < length {
        let asked = Instant::now();
        let (all, silent_nodes) = tasks::list(probe, &format!("&{ACTIONS}")).await?;
        let since_last = std::mem::replace(&mut looked, Instant::now()).elapsed().max(SHORTEST_PAUSE);
        (load.looks, load.silent_nodes) = (load.looks + 1, load.silent_nodes.max(silent_nodes));
        // A shard's task can outlast its request by a moment, and then says nothing of that.
        for (id, (root, members)) in
            tasks::families(&all).into_iter().filter(|(_, (root, _))| !root.action.contains('['))
        {
            if !load.requests.contains_key(&id) {
                load.requests.extend(described(root).map(|request| (id.clone(), request)));
            }
            let Some(request) = load.requests.get_mut(&id) else { continue };
            request.busy_millis += since_last.as_millis() as u64;
            for task in members {
                let before = cpu_by_task.insert(task.id(), task.cpu_millis()).unwrap_or(0);
                request.cpu_millis =
                    request.cpu_millis.saturating_add(task.cpu_millis().saturating_sub(before));
                shard_queries.extend(task.action.contains("[phase/query").then(|| task.id()));
            }
        }
        // A cluster that is slow to list its tasks is asked less often.
        sleep((2 * asked.elapsed()).clamp(SHORTEST_PAUSE, length.max(SHORTEST_PAUSE))).await;
    }
    (load.length_millis, load.shard_queries) =
        (began.elapsed().as_millis() as u64, shard_queries.len() as u64);
    Ok(load)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reindex_from_another_cluster_shows_neither_its_query_nor_its_user() {
        let description = r#"reindex from [host=old port=9200 query={"term":{"to":"s3cret"}} username=ada password=<<>>][mail] to [copy]"#;
        let task = json!({"action": "indices:data/write/reindex", "description": description});
        assert_eq!(described(&serde_json::from_value(task).unwrap()).unwrap().indexes, "copy");
        assert_eq!(tasks::without_quotes(description), "reindex from [host=old port=9200… to [copy]");
    }
}
