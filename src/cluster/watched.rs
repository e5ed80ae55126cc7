//! Reading a plugin's indexes: through the plugin where it is installed, directly where it is not,
//! and either way with proof that no index was silently left out.

use std::collections::BTreeMap;

use http::StatusCode;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::Request;
use super::facts::Reading;
use super::identity::Identity;
use super::search::Hits;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub enum Plugin {
    Alerting,
    AnomalyDetection,
}

impl Plugin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Alerting => "Alerting",
            Self::AnomalyDetection => "Anomaly Detection",
        }
    }

    pub fn filter_setting(self) -> &'static str {
        match self {
            Self::Alerting => "plugins.alerting.filter_by_backend_roles",
            Self::AnomalyDetection => "plugins.anomaly_detection.filter_by_backend_roles",
        }
    }
}

/// Indexes that a plugin keeps, and its route for searching them.
pub struct Family {
    pub plugin: Plugin,
    pub route: &'static str,
    pub pattern: &'static str,
}

/// The finding that a family's indexes were all open and visible.
pub struct Survey {
    /// Closing an index changes how many shards a search reports, which outdates the survey.
    shards: u32,
    /// Set when the caller may not list indexes.
    unchecked: bool,
}

pub struct Searched<T> {
    pub hits: Hits<T>,
    pub through_plugin: bool,
    /// Whether a closed index could have been missed.
    pub unchecked: bool,
}

pub const UNCHECKED_NOTE: &str =
    "Could not check for closed indexes, which searches skip: that needs cluster:monitor/state.";

impl Reading<'_> {
    pub async fn search_family<T: DeserializeOwned>(
        &self,
        family: &Family,
        body: &Value,
    ) -> Result<Searched<T>> {
        let (hits, through_plugin) = match self.search_through_plugin(family, body).await? {
            Some(hits) => (hits, true),
            None => {
                self.permit_direct_reads(family.plugin).await?;
                (self.search_directly(family.pattern, body).await?, false)
            }
        };
        let surveys = &self.facts().survey;
        let survey = match self.recall(surveys, family.pattern).filter(|survey| survey.shards == hits.shards)
        {
            Some(survey) => survey,
            None => {
                Box::pin(self.learn(
                    surveys,
                    family.pattern,
                    self.survey(family, hits.shards, through_plugin),
                ))
                .await?
            }
        };
        if hits.total == 0 && !through_plugin {
            self.distrust_if_secured(family.pattern).await?;
        }
        Ok(Searched { hits, through_plugin, unchecked: survey.unchecked })
    }

    /// `None` only if the plugin is absent. After any other failure, going round it would bypass
    /// its access rules.
    async fn search_through_plugin<T: DeserializeOwned>(
        &self,
        family: &Family,
        body: &Value,
    ) -> Result<Option<Hits<T>>> {
        let (absent, name) = (&self.facts().absent_plugin, family.plugin.name());
        if self.knows_absent(family.plugin) {
            return Ok(None);
        }
        match self.session.search(family.route, body).await {
            Ok(hits) => Ok(Some(hits)),
            Err(error) if error.is_absent_route() => {
                self.learn(absent, name, async { Ok(()) }).await.map(|_| None)
            }
            Err(error)
                if error.is_missing_index() || error.message.contains("Configured indices are not found") =>
            {
                Ok(Some(Hits::none()))
            }
            // The plugins keep the cause of a failed search to themselves.
            Err(error) if error.status == StatusCode::INTERNAL_SERVER_ERROR || is_index_fault(&error) => {
                Err(Box::pin(self.index_fault(family.pattern)).await.unwrap_or(error))
            }
            Err(error) => Err(error),
        }
    }

    /// What limits this caller's view of something that was searched.
    pub async fn notes_on<T>(&self, family: &Family, searched: &Searched<T>) -> Result<Vec<String>> {
        let view = if searched.through_plugin {
            self.view(family.plugin).await?.note()
        } else {
            self.direct_read_note().await?
        };
        Ok(view
            .into_iter()
            .chain((searched.unchecked && searched.hits.total == 0).then(|| UNCHECKED_NOTE.to_owned()))
            .collect())
    }

    /// Security can drop an index from a pattern, and from its statistics, without a trace.
    pub async fn direct_read_note(&self) -> Result<Option<String>> {
        let doubtful = self.session.cluster.options.direct_reads && self.identity().await?.is_secured();
        Ok(doubtful.then(|| {
            "The indexes were read directly, so any that the caller may not read could be missing.".to_owned()
        }))
    }

    pub fn knows_absent(&self, plugin: Plugin) -> bool {
        self.recall(&self.facts().absent_plugin, plugin.name()).is_some()
    }

    async fn permit_direct_reads(&self, plugin: Plugin) -> Result<()> {
        if self.session.cluster.options.direct_reads || matches!(*self.identity().await?, Identity::Unsecured)
        {
            return Ok(());
        }
        Err(Error::with_status(
            StatusCode::NOT_IMPLEMENTED,
            format!(
                "The {} plugin is not installed. On a secured cluster its indexes may be protected, so masthand \
                 reads them only when started with --direct-reads.",
                plugin.name()
            ),
        ))
    }

    /// Security can answer a refused search exactly as it answers one that found nothing.
    pub async fn distrust_if_secured(&self, indexes: &str) -> Result<()> {
        match *self.identity().await? {
            Identity::Unsecured => Ok(()),
            Identity::User(_) => Err(Error::forbidden(format!(
                "A direct search of [{indexes}] found nothing, but on a secured cluster a protected index looks \
                 the same, so the answer is unknown."
            ))),
        }
    }

    /// `indexes` is already escaped. With `expand_wildcards=all` a closed index fails the search.
    pub async fn search_directly<T: DeserializeOwned>(&self, indexes: &str, body: &Value) -> Result<Hits<T>> {
        match self.session.search(&format!("{indexes}/_search?expand_wildcards=all"), body).await {
            Err(error) if error.is_missing_index() => Ok(Hits::none()),
            Err(error) if is_index_fault(&error) => {
                Err(Box::pin(self.index_fault(indexes)).await.unwrap_or(error))
            }
            other => other,
        }
    }

    async fn survey(&self, family: &Family, shards: u32, through_plugin: bool) -> Result<Survey> {
        if !through_plugin {
            if shards > 0 {
                self.require_visible(family.pattern).await?;
            }
            return Ok(Survey { shards, unchecked: false });
        }
        match self.index_states(family.pattern).await {
            Ok(states) => first_fault(&states).map_or(Ok(Survey { shards, unchecked: false }), Err),
            Err(error) if error.is_forbidden() => Ok(Survey { shards, unchecked: true }),
            Err(error) => Err(error),
        }
    }

    /// Statistics still count the documents that a protected index hides from searches.
    pub async fn require_visible(&self, indexes: &str) -> Result<()> {
        let target =
            format!("{indexes}/_stats/docs?expand_wildcards=all&filter_path=indices.*.primaries.docs.count");
        let stats: Value = self
            .session
            .fetch(Request::get(target))
            .await
            .map_err(|error| error.during(format!("Cannot tell whether [{indexes}] is protected")))?;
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

    /// Each matching index with its state. Asked of the node itself, so that it works without a
    /// cluster manager, and it needs no rights on the indexes.
    pub async fn index_states(&self, indexes: &str) -> Result<BTreeMap<String, IndexState>> {
        let target = format!(
            "_cluster/state/metadata,routing_table/{indexes}?local=true&expand_wildcards=all&ignore_unavailable=true\
             &filter_path=metadata.indices.*.state,routing_table.indices.*.shards.*.state"
        );
        let state: Value = self.session.fetch(Request::get(target)).await?;
        let states = state["metadata"]["indices"].as_object().into_iter().flatten().map(|(name, index)| {
            let mut shards =
                state["routing_table"]["indices"][name]["shards"].as_object().into_iter().flatten();
            let serves = |copy: &Value| copy["state"] == "STARTED" || copy["state"] == "RELOCATING";
            let lost = shards.any(|(_, copies)| !copies.as_array().into_iter().flatten().any(serves));
            let state = match (index["state"] == "close", lost) {
                (true, _) => IndexState::Closed,
                (_, true) => IndexState::ShardLost,
                _ => IndexState::Open,
            };
            (name.clone(), state)
        });
        Ok(states.collect())
    }

    /// Why a search of these indexes failed, if their state explains it.
    async fn index_fault(&self, indexes: &str) -> Option<Error> {
        first_fault(&self.index_states(indexes).await.ok()?)
    }
}

fn is_index_fault(error: &Error) -> bool {
    error.kind == "index_closed_exception"
        || (error.status == StatusCode::SERVICE_UNAVAILABLE && error.kind != "connect_exception")
}

pub enum IndexState {
    Open,
    Closed,
    ShardLost,
}

fn first_fault(states: &BTreeMap<String, IndexState>) -> Option<Error> {
    states.iter().find_map(|(index, state)| {
        let (kind, message) = match state {
            IndexState::Open => return None,
            IndexState::Closed => (
                "index_closed_exception",
                format!("Index [{index}] is closed. Open it with POST {index}/_open."),
            ),
            IndexState::ShardLost => (
                "no_shard_available_action_exception",
                format!("Index [{index}] has lost a shard. GET _cluster/allocation/explain says why."),
            ),
        };
        Some(Error::new(StatusCode::SERVICE_UNAVAILABLE, kind, message))
    })
}
