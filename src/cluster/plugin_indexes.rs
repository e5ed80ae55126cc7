//! Reads a plugin's indexes: through the plugin where it is installed, directly where it is not,
//! and either way with proof that no index was silently left out.

use http::StatusCode;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::index_state::require_searchable;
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
}

/// The cached fact that the cluster lacks a plugin.
struct PluginIsAbsent;

pub struct PluginHits<T> {
    pub hits: Hits<T>,
    pub through_plugin: bool,
    /// This is set if a closed index could have been missed.
    pub unchecked: Option<Gap>,
}

impl CachedLookup<'_> {
    pub(super) async fn search_plugin<T: DeserializeOwned>(
        &self,
        indexes: &PluginIndexes,
        body: &Value,
    ) -> Result<PluginHits<T>> {
        let (hits, through_plugin) = match self.search_through_plugin(indexes, body).await? {
            Some(hits) => (hits, true),
            None => {
                self.require_direct_reads_allowed(indexes.plugin).await?;
                (self.search_directly(indexes.pattern, body).await?, false)
            }
        };
        let check = match self.cached::<IndexCheck>(indexes.pattern) {
            Some(check) if check.shards == hits.shards => check,
            _ => {
                let check = self.check_indexes(indexes.pattern, hits.shards, through_plugin);
                Box::pin(self.refresh(indexes.pattern, check)).await?
            }
        };
        if hits.total == 0 && !through_plugin {
            self.require_unsecured(indexes.pattern).await?;
        }
        let sentence =
            "Could not check for closed indexes, which searches skip: that needs cluster:monitor/state.";
        // Someone who may not list indexes is told so only when it could turn into a false "none".
        let unchecked = (check.refused && hits.total == 0).then(|| Gap::Unchecked(sentence.to_owned()));
        Ok(PluginHits { hits, through_plugin, unchecked })
    }

    /// Returns `None` only if the plugin is absent. After any other failure, going round the plugin
    /// would bypass its access rules.
    async fn search_through_plugin<T: DeserializeOwned>(
        &self,
        indexes: &PluginIndexes,
        body: &Value,
    ) -> Result<Option<Hits<T>>> {
        if self.knows_absent(indexes.plugin) {
            return Ok(None);
        }
        match self.session.search_page(indexes.route, body).await {
            Ok(hits) => Ok(Some(hits)),
            Err(error) if error.code == Code::RouteAbsent => {
                self.refresh(indexes.plugin.name(), async { Ok(PluginIsAbsent) }).await?;
                Ok(None)
            }
            Err(error) if error.code == Code::IndexMissing => Ok(Some(Hits::none())),
            // The plugins keep the cause of a failed search to themselves.
            Err(error) if error.status == StatusCode::INTERNAL_SERVER_ERROR || is_index_fault(&error) => {
                Err(Box::pin(self.explain(error, indexes.pattern)).await)
            }
            Err(error) => Err(error),
        }
    }

    /// Returns what limits this caller's view of something that was searched.
    pub(super) async fn gaps_in<T>(&self, plugin: Plugin, searched: &PluginHits<T>) -> Result<Notes> {
        let mut notes: Notes = searched.unchecked.clone().into_iter().collect();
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

    /// `indexes` is already escaped. With `expand_wildcards=all`, a closed index fails the search.
    pub(super) async fn search_directly<T: DeserializeOwned>(
        &self,
        indexes: &str,
        body: &Value,
    ) -> Result<Hits<T>> {
        match self.session.search_page(&format!("{indexes}/_search?expand_wildcards=all"), body).await {
            Err(error) if error.code == Code::IndexMissing => Ok(Hits::none()),
            Err(error) if is_index_fault(&error) => Err(Box::pin(self.explain(error, indexes)).await),
            other => other,
        }
    }

    /// Searches the custom result index that a detector names, which is already escaped.
    pub(super) async fn search_result_index<T: DeserializeOwned>(
        &self,
        index: &str,
        body: &Value,
    ) -> Result<Hits<T>> {
        match self.session.search_page(&format!("{index}/_search"), body).await {
            // Under do_not_fail_on_forbidden_empty, this is how Security refuses a search.
            Ok(hits) if hits.shards == 0 => {
                Err(Error::forbidden("the caller needs indices:data/read/search on it"))
            }
            // A detector that has not run yet may have no index.
            Err(error) if error.code == Code::IndexMissing => Ok(Hits::none()),
            other => other,
        }
    }

    async fn check_indexes(&self, pattern: &str, shards: u32, through_plugin: bool) -> Result<IndexCheck> {
        if !through_plugin {
            if shards > 0 {
                self.require_visible(pattern).await?;
            }
            return Ok(IndexCheck { shards, refused: false });
        }
        match self.session.index_states(pattern).await {
            Ok(states) => {
                require_searchable(&states)?;
                // Under do_not_fail_on_forbidden_empty, Security refuses a search by leaving every shard out of it.
                if shards == 0 && !states.is_empty() && self.identity().await?.restricted_user().is_some() {
                    return Err(Error::forbidden(format!(
                        "The indexes [{pattern}] exist, but the Security plugin hides them from this caller."
                    )));
                }
                Ok(IndexCheck { shards, refused: false })
            }
            Err(error) if error.is_forbidden() => Ok(IndexCheck { shards, refused: true }),
            Err(error) => Err(error),
        }
    }

    /// Fails if an index is protected. Its statistics still count the documents that it hides from searches.
    pub(super) async fn require_visible(&self, indexes: &str) -> Result<()> {
        let target =
            format!("{indexes}/_stats/docs?expand_wildcards=all&filter_path=indices.*.primaries.docs.count");
        let stats = self.session.fetch::<Value>(Request::get(target)).await;
        let stats =
            stats.map_err(|error| error.during(format!("Cannot tell whether [{indexes}] is protected")))?;
        let body = json!({"size": 0, "aggs": {"seen": {"terms": {"field": "_index", "size": 10_000}}}});
        let counted = self.search_directly::<IgnoredAny>(indexes, &body).await?;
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

    /// Replaces a failed search's error with a closed index or a lost shard, if there is one.
    async fn explain(&self, error: Error, indexes: &str) -> Error {
        match self.session.index_states(indexes).await {
            Ok(states) => require_searchable(&states).err().unwrap_or(error),
            Err(_) => error,
        }
    }
}

fn is_index_fault(error: &Error) -> bool {
    error.code == Code::IndexClosed
        || (error.status == StatusCode::SERVICE_UNAVAILABLE && error.code != Code::Unreachable)
}
