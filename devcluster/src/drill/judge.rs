//! Says from the clients' own record whether they were harmed. It knows nothing of masthand.

use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::clients::Clients;
use crate::Api;

pub const REPOSITORY: &str = "backups";
pub const SNAPSHOT: &str = "nightly-1";
const RESTORE_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Harm {
    /// This is `None` for the backup, which belongs to all of them.
    pub stream: Option<String>,
    pub what: String,
    /// How many documents or requests it touched.
    pub count: usize,
    pub since: Instant,
}

/// Judges the documents that were made, and the searches that began, in a period. The reader has to have
/// had its full time for the last of them.
pub fn of_traffic(clients: &Clients, period: &Range<Instant>) -> Vec<Harm> {
    let state = clients.state();
    let (mut unstored, mut unfound) = (Vec::new(), Vec::new());
    for document in state.documents.iter().filter(|document| period.contains(&document.made)) {
        if !document.is_acknowledged {
            unstored.push(document.made);
        } else if !document.was_found && !document.is_expendable {
            unfound.push(document.made);
        }
    }
    let failed = Vec::from_iter(state.failed_searches.iter().copied().filter(|time| period.contains(time)));
    let mut harms = Vec::new();
    for (what, times) in
        [("documents not stored", unstored), ("documents not found", unfound), ("searches failed", failed)]
    {
        if let Some(&since) = times.first() {
            let stream = Some(clients.stream.name.clone());
            harms.push(Harm { stream, what: what.to_owned(), count: times.len(), since });
        }
    }
    harms
}

/// Looks again for the documents that the reader found before the change.
pub fn of_earlier_documents(clients: &Clients, changed: Instant) -> Option<Harm> {
    let state = clients.state();
    let earlier = state.documents.partition_point(|document| document.made < changed);
    let found = state.documents[..earlier].iter().filter(|document| document.was_found).count();
    drop(state);
    let reply = clients.search(0, &json!({"size": 0, "query": {"range": {"serial": {"lt": earlier}}}}));
    // A search that fails is among the reader's failures already.
    let count = found.saturating_sub(reply["hits"]["total"]["value"].as_u64()? as usize);
    let stream = Some(clients.stream.name.clone());
    (count > 0).then(|| Harm { stream, what: "earlier documents gone".to_owned(), count, since: changed })
}

/// Restores the snapshot under other names.
pub fn of_backup(node: &Api, changed: Instant) -> Option<Harm> {
    let body = json!({"rename_pattern": r"(\.ds-)?(.+)", "rename_replacement": "$1restored-$2", "include_aliases": false});
    let uri = format!("_snapshot/{REPOSITORY}/{SNAPSHOT}/_restore?wait_for_completion=true");
    let reply =
        node.request("POST", &uri, &body).and_then(|request| Api::finish(request.timeout(RESTORE_TIMEOUT)));
    let shards = reply.map_or(Value::Null, |reply| reply.json()["snapshot"]["shards"].take());
    let is_restored = shards["failed"] == 0 && shards["successful"] != 0;
    let what = "snapshot not restored".to_owned();
    (!is_restored).then_some(Harm { stream: None, what, count: usize::MAX, since: changed })
}
