//! The indexes' names, their aliases, and the settings that bear on triage.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fact::Fact;
use super::probe::{Probe, name_lists};
use super::settings::Flat;
use super::state::State;
use crate::core::error::{Code, Error, Result};
use crate::core::id::of_content;
use crate::expr::glob;

pub const INGEST_PIPELINES: [&str; 2] = ["index.default_pipeline", "index.final_pipeline"];
pub const SEARCH_PIPELINE: &str = "index.search.default_pipeline";
pub const REFRESH_INTERVAL: &str = "index.refresh_interval";
pub const ACTIVE_SHARDS: &str = "index.write.wait_for_active_shards";
/// The copies that a check of a backup restores have names that start with this.
pub const SCRATCH_PREFIX: &str = "masthand-verify-";
/// The watcher's canary is written to this index.
pub const CANARY_INDEX: &str = "masthand-canary";

/// The checks need only these.
pub(super) const SETTINGS: [&str; 26] = [
    "archived.*",
    "index.allocation.*",
    "index.auto_expand_replicas",
    "index.blocks.ultrawarm_allow_delete",
    "index.creation_date",
    "index.default_pipeline",
    "index.final_pipeline",
    "index.knn.algo_param.ef_construction",
    "index.knn.algo_param.m",
    "index.knn.space_type",
    "index.mapping.total_fields.limit",
    "index.number_of_*",
    "index.*.index_state_management.*",
    "index.refresh_interval",
    "index.remote_store.enabled",
    "index.replication.type",
    "index.resize.source.name",
    "index.routing.allocation.*",
    "index.search.default_pipeline",
    "index.store.hybrid.mmap.extensions",
    "index.store.type",
    "index.translog.durability",
    "index.unassigned.*",
    "index.version.created",
    "index.warm",
    ACTIVE_SHARDS,
];

#[derive(Default, Serialize, Deserialize)]
pub struct IndexSettings(pub BTreeMap<String, Flat>);

impl IndexSettings {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Flat)> {
        self.0.iter().map(|(index, settings)| (index.as_str(), settings))
    }

    pub fn of(&self, index: &str) -> Option<&Flat> {
        self.0.get(index)
    }

    pub fn value(&self, index: &str, name: &str) -> Option<&str> {
        self.of(index)?.get(name)
    }

    /// Returns when an index was created, in epoch milliseconds.
    pub fn created(&self, index: &str) -> Option<i64> {
        self.value(index, "index.creation_date")?.parse().ok()
    }

    /// Whether the index's data stays in a repository, as a searchable snapshot's does.
    pub fn is_remote(&self, index: &str) -> bool {
        self.value(index, "index.store.type") == Some("remote_snapshot")
            || self.value(index, "index.warm") == Some("true")
    }
}

/// Whether OpenSearch, a plugin or the watcher keeps the index for itself.
pub fn is_internal(index: &str) -> bool {
    let of_plugins = ["security-auditlog-", "top_queries-", CANARY_INDEX, SCRATCH_PREFIX];
    (index.starts_with('.') && !index.starts_with(".ds-"))
        || of_plugins.iter().any(|start| index.starts_with(start))
}

/// This request is answered with [`Names`].
pub const ALL_NAMES: &str =
    "_resolve/index/*?expand_wildcards=all&filter_path=*.name,*.indices,*.backing_indices";

/// Everything that an index pattern can match.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Names {
    pub indices: Vec<Named>,
    pub aliases: Vec<Named>,
    pub data_streams: Vec<Named>,
}

#[derive(Serialize, Deserialize)]
pub struct Named {
    pub name: String,
    /// The indexes that an alias or a data stream stands for.
    #[serde(default, alias = "backing_indices", skip_serializing_if = "Vec::is_empty")]
    pub indices: Vec<String>,
}

impl Names {
    pub fn all(&self) -> impl Iterator<Item = &str> {
        [&self.indices, &self.aliases, &self.data_streams]
            .into_iter()
            .flatten()
            .map(|named| named.name.as_str())
    }

    /// Returns the indexes behind a name or a pattern.
    pub fn resolve(&self, pattern: &str) -> BTreeSet<&str> {
        let fits = |named: &&Named| pattern == "_all" || glob::matches(pattern, &named.name);
        let behind =
            self.aliases.iter().chain(&self.data_streams).filter(fits).flat_map(|named| &named.indices);
        self.indices.iter().filter(fits).map(|index| &index.name).chain(behind).map(String::as_str).collect()
    }
}

/// What decides where the writes to an alias go.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Alias {
    pub write_index: Option<String>,
    /// The indexes with `is_write_index: false`, which is how a rollover leaves the old index.
    pub former_write_indexes: BTreeSet<String>,
    /// Whether it has no write index although none of those was rolled over, so that someone made it for reading.
    pub is_for_reading: bool,
    /// Whether it has a filter, routing or the like, which adding it again would remove.
    pub has_options: bool,
    /// For each index that has such options, this names them and has their digest.
    pub options: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct WithSettings {
    settings: Flat,
}

/// `wanted` are names of settings, or patterns.
pub(super) async fn read_settings(probe: &Probe, wanted: &[&str]) -> Result<IndexSettings> {
    let target =
        format!("_all/_settings/{}?local=true&flat_settings=true&expand_wildcards=all", wanted.join(","));
    let indexes: BTreeMap<String, WithSettings> = match probe.get_large(target).await {
        // One blocked or forbidden index fails that request. The state is slower, but has them all.
        Err(error) if error.is_forbidden() || error.code == Code::RouteBlocked => {
            read_settings_from_state(probe, wanted).await?
        }
        reply => reply?,
    };
    Ok(IndexSettings(indexes.into_iter().map(|(index, found)| (index, found.settings)).collect()))
}

/// Returns what a request for the cluster's metadata gives for each index.
async fn read_metadata<T: DeserializeOwned>(probe: &Probe, target: &str) -> Result<BTreeMap<String, T>> {
    #[derive(Deserialize)]
    struct Reply<T> {
        metadata: Option<Metadata<T>>,
    }
    #[derive(Deserialize)]
    struct Metadata<T> {
        indices: BTreeMap<String, T>,
    }
    Ok(probe.get::<Reply<T>>(target).await?.metadata.map(|metadata| metadata.indices).unwrap_or_default())
}

async fn read_settings_from_state(probe: &Probe, wanted: &[&str]) -> Result<BTreeMap<String, WithSettings>> {
    let target =
        "_cluster/state/metadata?local=true&flat_settings=true&filter_path=metadata.indices.*.settings";
    let mut indexes = read_metadata::<WithSettings>(probe, target).await?;
    for index in indexes.values_mut() {
        index.settings.0.retain(|name, _| wanted.iter().any(|pattern| glob::matches(pattern, name)));
    }
    Ok(indexes)
}

pub(super) async fn read_names(probe: &Probe) -> Result<Names> {
    let (names, hidden) =
        tokio::try_join!(probe.get(ALL_NAMES), probe.in_time(probe.session.hidden_indexes()))?;
    match hidden {
        Some(gap) => Err(Error::forbidden(gap.to_string())),
        None => Ok(names),
    }
}

/// Reads how each alias is defined. The keys are the aliases' names.
pub(super) async fn read_aliases(
    probe: &Probe,
    names: &Fact<Names>,
    state: Option<&State>,
) -> Result<BTreeMap<String, Alias>> {
    #[derive(Deserialize)]
    struct WithAliases {
        #[serde(default)]
        aliases: BTreeMap<String, serde_json::Map<String, Value>>,
    }
    let behind_aliases =
        names.required()?.aliases.iter().flat_map(|alias| &alias.indices).map(String::as_str);
    let is_readable =
        |index: &&str| !is_internal(index) && state.is_none_or(|state| !state.hides_metadata(index));
    let indexes: BTreeSet<_> = behind_aliases.filter(is_readable).collect();
    let read = |list| {
        probe
            .get::<BTreeMap<String, WithAliases>>(format!("{list}/_alias?local=true&ignore_unavailable=true"))
    };
    let mut aliases: BTreeMap<String, Alias> = BTreeMap::new();
    for (index, of_index) in
        try_join_all(name_lists(indexes).into_iter().map(read)).await?.into_iter().flatten()
    {
        for (name, mut definition) in of_index.aliases {
            let alias = aliases.entry(name).or_default();
            match definition.remove("is_write_index") {
                Some(Value::Bool(true)) => alias.write_index = Some(index.clone()),
                Some(Value::Bool(false)) => _ = alias.former_write_indexes.insert(index.clone()),
                _ => {}
            }
            if !definition.is_empty() {
                let names = Vec::from_iter(definition.keys().map(String::as_str)).join(", ");
                let digest = of_content(&Value::Object(definition).to_string());
                alias.options.insert(index.clone(), format!("{names} (digest {})", &digest[..8]));
                alias.has_options = true;
            }
        }
    }
    // If this fails, each of those aliases is taken to have lost its write index.
    let _ = mark_aliases_for_reading(probe, &mut aliases).await;
    Ok(aliases)
}

/// An index remembers the aliases by which it was rolled over.
async fn mark_aliases_for_reading(probe: &Probe, aliases: &mut BTreeMap<String, Alias>) -> Result<()> {
    #[derive(Deserialize)]
    struct WithRollovers {
        rollover_info: BTreeMap<String, IgnoredAny>,
    }
    let is_in_doubt = |alias: &Alias| alias.write_index.is_none() && !alias.former_write_indexes.is_empty();
    let indexes =
        aliases.values().filter(|alias| is_in_doubt(alias)).flat_map(|alias| &alias.former_write_indexes);
    let mut rolled_over = BTreeSet::new();
    for list in name_lists(BTreeSet::from_iter(indexes.map(String::as_str))) {
        let target = format!(
            "_cluster/state/metadata/{list}?local=true&ignore_unavailable=true&filter_path=metadata.indices.*.rollover_info.*.time"
        );
        for index in read_metadata::<WithRollovers>(probe, &target).await?.into_values() {
            rolled_over.extend(index.rollover_info.into_keys());
        }
    }
    for (name, alias) in aliases {
        alias.is_for_reading = is_in_doubt(alias) && !rolled_over.contains(name);
    }
    Ok(())
}
