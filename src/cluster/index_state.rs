//! Whether indexes are open and have all their shards, which a search does not always say.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::request::Request;
use super::session::Session;
use crate::core::error::{Code, Error, Result};
use crate::expr::glob;

const STATE: &str = "_cluster/state/metadata,routing_table";
const WANTED: &str = "metadata.indices.*.state,routing_table.indices.*.shards.*.state";

#[derive(Clone, Copy, PartialEq)]
pub enum IndexState {
    Open,
    Closed,
    ShardLost,
}

pub type IndexStates = BTreeMap<String, IndexState>;

impl Session {
    /// Returns the state of each index that matches `indexes`, which is already escaped. The node
    /// answers from its own copy of the cluster's state, so this works without a cluster manager,
    /// and it needs no rights on the indexes.
    pub(super) async fn index_states(&self, indexes: &str) -> Result<IndexStates> {
        let named = format!(
            "{STATE}/{indexes}?local=true&expand_wildcards=all&ignore_unavailable=true&filter_path={WANTED}"
        );
        let reply: Value = match self.fetch(Request::get(named)).await {
            // With system index permissions on, Security refuses even an admin who names such an index here.
            Err(error)
                if error.is_forbidden() && indexes.split(',').all(|pattern| pattern.starts_with('.')) =>
            {
                let unnamed = format!("{STATE}?local=true&filter_path={WANTED},metadata.indices.*.aliases");
                only_matching(self.fetch(Request::get(unnamed)).await?, indexes)
            }
            reply => reply?,
        };
        let mut states = IndexStates::new();
        for (name, index) in reply["metadata"]["indices"].as_object().into_iter().flatten() {
            let mut shards =
                reply["routing_table"]["indices"][name]["shards"].as_object().into_iter().flatten();
            let state = if index["state"] == "close" {
                IndexState::Closed
            } else if shards.all(|(_, copies)| has_serving_copy(copies)) {
                IndexState::Open
            } else {
                IndexState::ShardLost
            };
            states.insert(name.clone(), state);
        }
        Ok(states)
    }
}

/// Keeps the indexes of a whole cluster state that match, by their names or by their aliases.
fn only_matching(mut state: Value, indexes: &str) -> Value {
    let patterns = percent_decode_str(indexes).decode_utf8_lossy();
    let matches = |name: &str| patterns.split(',').any(|pattern| glob::matches(pattern, name));
    if let Some(all) = state.pointer_mut("/metadata/indices").and_then(Value::as_object_mut) {
        all.retain(|name, index| {
            matches(name)
                || index["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str).any(matches)
        });
    }
    state
}

fn has_serving_copy(copies: &Value) -> bool {
    copies
        .as_array()
        .into_iter()
        .flatten()
        .any(|copy| copy["state"] == "STARTED" || copy["state"] == "RELOCATING")
}

/// Fails with the first index that cannot be searched whole.
pub fn require_searchable(states: &IndexStates) -> Result<()> {
    for (index, state) in states {
        match state {
            IndexState::Open => {}
            IndexState::Closed => {
                let message = format!("Index [{index}] is closed. Open it with POST {index}/_open.");
                return Err(Error::new(Code::IndexClosed, message));
            }
            IndexState::ShardLost => {
                let message =
                    format!("Index [{index}] has lost a shard. GET _cluster/allocation/explain says why.");
                return Err(Error::new(Code::ShardLost, message));
            }
        }
    }
    Ok(())
}
