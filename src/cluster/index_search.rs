//! Reads of ordinary indexes that the caller names, and the gaps that the cluster does not mention.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::coverage::{RemoteClusters, Shards};
use super::index_state::{IndexState, IndexStates};
use super::remotes::Placed;
use super::reply::Reply;
use super::request::Request;
use super::session::Session;
use crate::core::error::{Result, excerpt};
use crate::core::gap::{Gap, Notes};

/// The parts of a search's reply that say what it covered.
#[derive(Deserialize)]
struct Covered {
    timed_out: bool,
    _shards: Shards,
    _clusters: Option<RemoteClusters>,
    #[serde(default)]
    hits: HitCount,
}

#[derive(Default, Deserialize)]
struct HitCount {
    #[serde(default)]
    total: Value,
}

impl Session {
    /// Runs a search that the caller wrote, and returns its whole reply with what it may have missed.
    /// A lost shard is an error.
    pub async fn search_indexes<T: DeserializeOwned>(
        &self,
        target: &str,
        body: &Value,
    ) -> Result<(T, Notes)> {
        let (reply, notes) = self.checked_search(target, body).await?;
        Ok((reply.json()?, notes))
    }

    /// Does the same, and leaves the reply as JSON text, which takes far less memory than a tree.
    pub async fn search_indexes_raw(&self, target: &str, body: &Value) -> Result<(String, Notes)> {
        let (reply, notes) = self.checked_search(target, body).await?;
        Ok((reply.into_text()?, notes))
    }

    async fn checked_search(&self, target: &str, body: &Value) -> Result<(Reply, Notes)> {
        let reply = self.send(Request::post(target, body)).await?.success()?;
        let Covered { timed_out, _shards: shards, _clusters: clusters, hits } = reply.summary()?;
        shards.require_all(timed_out)?;
        let mut notes: Notes = clusters.and_then(|clusters| clusters.gap()).into_iter().collect();
        notes.append(self.skipped_indexes(target, shards.total).await?);
        if hits.total["value"] == 0 {
            notes.extend(self.protected_index(target, shards.total).await?);
            notes.judge(true)?;
        }
        Ok((reply, notes))
    }

    /// Returns what a search of `path` passed over without saying so, given how many shards it reports.
    pub async fn skipped_indexes(&self, path: &str, shards: u32) -> Result<Notes> {
        let mut notes: Notes = self.hidden_indexes().await?.into_iter().collect();
        if shards == 0 {
            notes.gap(Gap::Skipped("No open index that the caller can search has that name.".to_owned()));
        }
        let Placed { local, remote } = Placed::of(indexes_in(path));
        if !remote.is_empty() {
            notes.append(Box::pin(self.skipped_on_remotes(&remote)).await);
        }
        let indexes = local.as_str();
        // A closed index fails a search that names it, but a pattern passes over it.
        if !indexes.contains('*') {
            return Ok(notes);
        }
        match self.index_states(indexes).await {
            Ok(states) => {
                if let Some(closed) = names_in_state(&states, IndexState::Closed, indexes) {
                    notes.gap(Gap::Skipped(format!("Closed indexes were not searched: [{closed}].")));
                }
            }
            Err(error) => notes.gap(Gap::Unchecked(format!(
                "Could not check for closed indexes, which searches skip: {error}"
            ))),
        }
        Ok(notes)
    }

    /// Returns a gap if a search of `path` that found nothing may have been of a system index.
    pub async fn protected_index(&self, path: &str, shards: u32) -> Result<Option<Gap>> {
        let may_be_protected = shards > 0 && path.starts_with('.') && self.identity().await?.is_secured();
        let sentence = "If this is a system index, the Security plugin hides its documents from searches.";
        Ok(may_be_protected.then(|| Gap::Unchecked(sentence.to_owned())))
    }

    /// Returns a gap if an index in `path` has a shard with no copy left. Statistics count such a
    /// shard just as they count a replica that has no node.
    pub async fn lost_shards(&self, path: &str) -> Option<Gap> {
        let indexes = indexes_in(path);
        match self.index_states(indexes).await {
            Ok(states) => {
                let lost = names_in_state(&states, IndexState::ShardLost, indexes)?;
                Some(Gap::Skipped(format!("The reply leaves out the lost shards of [{lost}].")))
            }
            Err(error) => Some(Gap::Unchecked(format!(
                "Some copies of shards did not answer, and it could not be checked whether a shard is lost: {error}"
            ))),
        }
    }
}

/// Returns the indexes that a path starts with. A path that names none covers them all.
fn indexes_in(path: &str) -> &str {
    match path.split('/').next() {
        Some(first) if !first.starts_with('_') && !first.eq_ignore_ascii_case("%5Fall") => first,
        _ => "*",
    }
}

/// Hidden indexes count only if the pattern could have been meant for them.
fn names_in_state(states: &IndexStates, wanted: IndexState, pattern: &str) -> Option<String> {
    let names: Vec<_> = states
        .iter()
        .filter(|(name, state)| **state == wanted && (pattern.contains('.') || !name.starts_with('.')))
        .map(|(name, _)| name.as_str())
        .collect();
    (!names.is_empty()).then(|| excerpt(&names.join(", ")).into_owned())
}
