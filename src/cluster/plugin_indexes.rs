//! Reads a plugin's indexes: through the plugin where it is installed, directly where it is not,
//! and either way with proof that no index was silently left out.

use http::StatusCode;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::index_faults::{Bearing, Bearings, Fault, all_needed, weigh};
use super::index_state::IndexState;
use super::lookup::CachedLookup;
use super::plugin::{Plugin, PluginIndexes};
use super::request::Request;
use super::search::Hits;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::{Gap, Notes};

/// The cached result of checking that a plugin's indexes are all open and visible.
struct IndexCheck {
    /// Closing an index changes how many shards a search reports, which outdates the check.
    shards: u32,
    /// Whether the caller may not list indexes, so that a closed one could not be ruled out.
    refused: bool,
    /// The plugins' searches pass over these without a word.
    closed: Vec<Fault>,
}

/// The cached fact that the cluster lacks a plugin.
struct PluginIsAbsent;

pub struct PluginHits<T> {
    pub hits: Hits<T>,
    pub through_plugin: bool,
    /// These tell of the indexes that were not searched, or may not have been.
    pub notes: Notes,
}

impl CachedLookup<'_> {
    /// Fails unless every one of the indexes can be searched.
    pub(super) async fn search_plugin<T: DeserializeOwned>(
        &self,
        indexes: &PluginIndexes,
        body: &Value,
    ) -> Result<PluginHits<T>> {
        self.search_plugin_despite(indexes, body, &all_needed).await
    }

    /// Goes on without the indexes that cannot be searched, unless `bearings` says that one is needed.
    pub(super) async fn search_plugin_despite<T: DeserializeOwned>(
        &self,
        indexes: &PluginIndexes,
        body: &Value,
        bearings: Bearings<'_>,
    ) -> Result<PluginHits<T>> {
        if let Some(through_plugin) = Box::pin(self.prove_missing(indexes)).await {
            return Ok(PluginHits { hits: Hits::none(), through_plugin, notes: Notes::default() });
        }
        let ((hits, mut notes), through_plugin) =
            match self.search_through_plugin(indexes, body, bearings).await? {
                Some(searched) => (searched, true),
                None => {
                    self.require_direct_reads_allowed(indexes.plugin).await?;
                    (self.search_directly_despite(indexes.pattern, body, bearings).await?, false)
                }
            };
        let check = match self.cached::<IndexCheck>(indexes.pattern) {
            Some(check) if check.shards == hits.shards => check,
            _ => {
                let check = self.check_indexes(indexes.pattern, hits.shards, through_plugin);
                Box::pin(self.refresh(indexes.pattern, check)).await?
            }
        };
        notes.append(weigh(&check.closed, bearings)?);
        if hits.total == 0 && !through_plugin {
            self.require_unsecured(indexes.pattern).await?;
        }
        // Someone who may not list indexes is told so only when it could turn into a false "none".
        if check.refused && hits.total == 0 {
            let sentence =
                "Could not check for closed indexes, which searches skip: that needs cluster:monitor/state.";
            notes.gap(Gap::Unchecked(sentence.to_owned()));
        }
        Ok(PluginHits { hits, through_plugin, notes })
    }

    /// The nodes count a search of a missing index among their clients' failures, so none is sent if that can be
    /// helped. Returns whether the plugin is installed, or `None` unless its index is certain not to exist.
    async fn prove_missing(&self, PluginIndexes { plugin, pattern, .. }: &PluginIndexes) -> Option<bool> {
        let was_there = CachedLookup::new(self.session).cached::<IndexCheck>(pattern);
        if pattern.contains('*') || was_there.is_some_and(|check| check.shards > 0) {
            return None;
        }
        let is_listed = !self.session.index_states(pattern).await.ok()?.is_empty();
        if is_listed || self.session.hidden_indexes().await.ok()?.is_some() {
            return None;
        }
        // A search of a pattern still shows whether the plugin is there, and fails on a node that has no state yet.
        let nothing =
            json!({"size": 0, "track_total_hits": true, "query": {"bool": {"filter": {"match_none": {}}}}});
        let (results, unneeded) = (plugin.results(), &|_: &Fault| Bearing::CannotMatch);
        if self.search_through_plugin::<IgnoredAny>(results, &nothing, unneeded).await.ok()?.is_some() {
            return Some(true);
        }
        self.require_unsecured(pattern).await.ok()?;
        self.search_directly_despite::<IgnoredAny>(results.pattern, &nothing, unneeded)
            .await
            .ok()
            .map(|_| false)
    }

    /// Returns `None` only if the plugin is absent. After any other failure, going round the plugin
    /// would bypass its access rules.
    async fn search_through_plugin<T: DeserializeOwned>(
        &self,
        indexes: &PluginIndexes,
        body: &Value,
        bearings: Bearings<'_>,
    ) -> Result<Option<(Hits<T>, Notes)>> {
        if self.knows_absent(indexes.plugin) {
            return Ok(None);
        }
        match self.session.search_page(indexes.route, body).await {
            Ok(hits) => Ok(Some((hits, Notes::default()))),
            Err(error) if error.code == Code::RouteAbsent => {
                self.refresh(indexes.plugin.name(), async { Ok(PluginIsAbsent) }).await?;
                Ok(None)
            }
            Err(error) if error.code == Code::IndexMissing => Ok(Some((Hits::none(), Notes::default()))),
            // The plugins keep the cause of a failed search to themselves.
            Err(error) if error.status == StatusCode::INTERNAL_SERVER_ERROR || is_index_fault(&error) => {
                Box::pin(self.search_the_rest(error, indexes.pattern, indexes.route, body, bearings))
                    .await
                    .map(Some)
            }
            Err(error) => Err(error),
        }
    }

    /// Returns what limits this caller's view of something that was searched.
    pub(super) async fn gaps_in<T>(&self, plugin: Plugin, searched: &PluginHits<T>) -> Result<Notes> {
        let mut notes = searched.notes.clone();
        if searched.through_plugin {
            notes.extend(self.team_view(plugin).await?);
            return Ok(notes);
        }
        // Security can drop an index from a pattern, and from its statistics, without a trace.
        if self.session.cluster.options.direct_reads && self.identity().await?.is_secured() {
            let sentence =
                "The indexes were read directly, so any that the caller may not read could be missing.";
            notes.gap(Gap::Unchecked(sentence.to_owned()));
        }
        if searched.hits.shards == 0 {
            notes.gap(Gap::PluginAbsent(format!(
                "The {} plugin is not installed, so nothing on this cluster is being watched by it.",
                plugin.name()
            )));
        }
        Ok(notes)
    }

    pub fn knows_absent(&self, plugin: Plugin) -> bool {
        self.cached::<PluginIsAbsent>(plugin.name()).is_some()
    }

    async fn require_direct_reads_allowed(&self, plugin: Plugin) -> Result<()> {
        if self.session.cluster.options.direct_reads || !self.identity().await?.is_secured() {
            return Ok(());
        }
        let message = format!(
            "The {} plugin is not installed. On a secured cluster its indexes may be protected, so masthand \
             reads them only when started with --direct-reads.",
            plugin.name()
        );
        Err(Error::new(Code::PluginAbsent, message))
    }

    /// Security can answer a refused search exactly as it answers one that found nothing.
    async fn require_unsecured(&self, indexes: &str) -> Result<()> {
        if !self.identity().await?.is_secured() {
            return Ok(());
        }
        Err(Error::forbidden(format!(
            "A direct search of [{indexes}] found nothing, but on a secured cluster a protected index looks \
             the same, so the answer is unknown."
        )))
    }

    /// Fails unless every one of the `indexes`, which are already escaped, can be searched.
    pub(super) async fn search_directly<T: DeserializeOwned>(
        &self,
        indexes: &str,
        body: &Value,
    ) -> Result<Hits<T>> {
        Ok(self.search_directly_despite(indexes, body, &all_needed).await?.0)
    }

    /// With `expand_wildcards=all`, a closed index fails the first search, so none is missed.
    pub(super) async fn search_directly_despite<T: DeserializeOwned>(
        &self,
        indexes: &str,
        body: &Value,
        bearings: Bearings<'_>,
    ) -> Result<(Hits<T>, Notes)> {
        match self.session.search_page(&format!("{indexes}/_search?expand_wildcards=all"), body).await {
            Err(error) if error.code == Code::IndexMissing => Ok((Hits::none(), Notes::default())),
            Err(error) if is_index_fault(&error) => {
                Box::pin(self.search_the_rest(error, indexes, &open_ones(indexes), body, bearings)).await
            }
            other => Ok((other?, Notes::default())),
        }
    }

    /// Searches the custom result index that a detector names, which is already escaped.
    pub(super) async fn search_result_index<T: DeserializeOwned>(
        &self,
        index: &str,
        body: &Value,
        bearings: Bearings<'_>,
    ) -> Result<(Hits<T>, Notes)> {
        match self.session.search_page(&format!("{index}/_search"), body).await {
            // Under do_not_fail_on_forbidden_empty, this is how Security refuses a search.
            Ok(hits) if hits.shards == 0 => {
                Err(Error::forbidden("the caller needs indices:data/read/search on it"))
            }
            // A detector that has not run yet may have no index.
            Err(error) if error.code == Code::IndexMissing => Ok((Hits::none(), Notes::default())),
            Err(error) if is_index_fault(&error) => {
                Box::pin(self.search_the_rest(error, index, &open_ones(index), body, bearings)).await
            }
            other => Ok((other?, Notes::default())),
        }
    }

    async fn check_indexes(&self, pattern: &str, shards: u32, through_plugin: bool) -> Result<IndexCheck> {
        if !through_plugin {
            if shards > 0 {
                self.require_visible(pattern).await?;
            }
            return Ok(IndexCheck { shards, refused: false, closed: Vec::new() });
        }
        match self.session.index_states(pattern).await {
            Ok(states) => {
                let any_is_open = states.values().any(|state| *state != IndexState::Closed);
                // Under do_not_fail_on_forbidden_empty, Security refuses a search by leaving every shard out of it.
                if shards == 0 && any_is_open && self.identity().await?.restricted_user().is_some() {
                    return Err(Error::forbidden(format!(
                        "The indexes [{pattern}] exist, but the Security plugin hides them from this caller."
                    )));
                }
                // A lost shard shows in each search's own reply.
                let mut closed = Fault::all_among(&states);
                closed.retain(|fault| fault.state == IndexState::Closed);
                Ok(IndexCheck { shards, refused: false, closed })
            }
            Err(error) if error.is_forbidden() => {
                Ok(IndexCheck { shards, refused: true, closed: Vec::new() })
            }
            Err(error) => Err(error),
        }
    }

    /// Fails if an index is protected. Its statistics still count the documents that it hides from searches.
    pub(super) async fn require_visible(&self, indexes: &str) -> Result<()> {
        let target = format!(
            "{indexes}/_stats/docs?expand_wildcards=open,hidden&filter_path=indices.*.primaries.docs.count"
        );
        let stats = self.session.fetch::<Value>(Request::get(target)).await;
        let stats =
            stats.map_err(|error| error.during(format!("Cannot tell whether [{indexes}] is protected")))?;
        let body = json!({"size": 0, "aggs": {"seen": {"terms": {"field": "_index", "size": 10_000}}}});
        // The search that is being checked has already accounted for the indexes that cannot be searched.
        let (counted, _) =
            self.search_directly_despite::<IgnoredAny>(indexes, &body, &|_| Bearing::CannotMatch).await?;
        let seen = || counted.aggregations["seen"]["buckets"].as_array().into_iter().flatten();
        for (index, stats) in stats["indices"].as_object().into_iter().flatten() {
            let stored = stats["primaries"]["docs"]["count"].as_u64().unwrap_or(0);
            if stored > 0 && !seen().any(|bucket| bucket["key"] == **index) {
                return Err(Error::forbidden(format!(
                    "Index [{index}] is protected: it holds documents, yet a search as this caller sees none. \
                     Install its plugin, or let the caller read system indexes."
                )));
            }
        }
        Ok(())
    }

    /// Takes over from a search of `indexes` that failed with `error`. If closed indexes or lost shards
    /// are the cause and none of them is needed, it searches what is left, at `target`.
    async fn search_the_rest<T: DeserializeOwned>(
        &self,
        error: Error,
        indexes: &str,
        target: &str,
        body: &Value,
        bearings: Bearings<'_>,
    ) -> Result<(Hits<T>, Notes)> {
        let Ok(states) = self.session.index_states(indexes).await else { return Err(error) };
        let faults = Fault::all_among(&states);
        let notes = weigh(&faults, bearings)?;
        if faults.is_empty() {
            return Err(error);
        }
        let Some(lost) = faults.iter().find(|fault| fault.state == IndexState::ShardLost) else {
            return Ok((self.session.search(target, body).await?, notes));
        };
        match self.session.search_remaining_shards(target, body).await {
            Ok(hits) => Ok((hits, notes)),
            // With no shard left, the search fails without naming an index.
            Err(error) if error.status.is_server_error() => Err(lost.error.clone()),
            Err(error) => Err(error),
        }
    }
}

fn open_ones(indexes: &str) -> String {
    format!("{indexes}/_search?expand_wildcards=open,hidden&ignore_unavailable=true")
}

pub(super) fn is_index_fault(error: &Error) -> bool {
    error.code == Code::IndexClosed
        || (error.status == StatusCode::SERVICE_UNAVAILABLE && error.code != Code::Unreachable)
}
