//! The indexes' names, the settings that bear on triage, and how many fields each has.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures_util::future::try_join_all;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Flat, Probe, State};
use crate::core::error::{Error, Result};
use crate::expr::{glob, uri};

const SETTINGS: &str = "index.routing.allocation.*,index.number_of_*,index.auto_expand_replicas,\
    index.mapping.total_fields.limit,index.unassigned.*,index.allocation.*,index.creation_date";
/// Mappings can be megabytes each.
const MOST_MAPPINGS: usize = 300;
/// OpenSearch refuses a request line over 4 KB.
const LONGEST_LIST: usize = 3000;

#[derive(Deserialize)]
pub struct IndexSettings(BTreeMap<String, OfIndex>);

#[derive(Deserialize)]
struct OfIndex {
    settings: Flat,
}

impl IndexSettings {
    pub fn of(&self, index: &str) -> Option<&Flat> {
        self.0.get(index).map(|index| &index.settings)
    }

    pub fn value(&self, index: &str, name: &str) -> Option<&str> {
        self.of(index)?.get(name)
    }
}

/// Everything that an index pattern can match.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Names {
    indices: Vec<Named>,
    aliases: Vec<Named>,
    data_streams: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
    /// What an alias or a data stream stands for.
    #[serde(default, alias = "backing_indices")]
    indices: Vec<String>,
}

impl Names {
    pub fn all(&self) -> impl Iterator<Item = &str> {
        [&self.indices, &self.aliases, &self.data_streams]
            .into_iter()
            .flatten()
            .map(|named| named.name.as_str())
    }

    /// The indexes behind a name or a pattern.
    pub fn resolve(&self, pattern: &str) -> BTreeSet<&str> {
        let fits = |named: &&Named| pattern == "_all" || glob::matches(pattern, &named.name);
        let behind =
            self.aliases.iter().chain(&self.data_streams).filter(fits).flat_map(|named| &named.indices);
        self.indices.iter().filter(fits).map(|index| &index.name).chain(behind).map(String::as_str).collect()
    }
}

pub struct FieldCounts {
    pub by_index: BTreeMap<String, usize>,
    /// How many indexes were passed over.
    pub skipped: usize,
}

#[derive(Deserialize)]
struct Mapped {
    #[serde(default)]
    mappings: Field,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Field {
    properties: BTreeMap<String, Field>,
    fields: BTreeMap<String, IgnoredAny>,
}

impl Field {
    /// Objects and multi-fields count towards the limit too.
    fn count(&self) -> usize {
        self.fields.len() + self.properties.values().map(|field| 1 + field.count()).sum::<usize>()
    }
}

impl Probe {
    pub(super) async fn index_settings(&self) -> Result<IndexSettings> {
        #[derive(Deserialize)]
        struct InState {
            metadata: Option<Metadata>,
        }
        #[derive(Deserialize)]
        struct Metadata {
            indices: IndexSettings,
        }
        match self
            .get(format!("_all/_settings/{SETTINGS}?local=true&flat_settings=true&expand_wildcards=all"))
            .await
        {
            // One blocked or forbidden index fails that request. The state is slower, but has them all.
            Err(error) if error.is_forbidden() => {
                let target = "_cluster/state/metadata?local=true&flat_settings=true&filter_path=metadata.indices.*.settings";
                let InState { metadata } = self.get(target).await?;
                Ok(metadata.map_or(IndexSettings(BTreeMap::new()), |metadata| metadata.indices))
            }
            other => other,
        }
    }

    pub(super) async fn names(&self) -> Result<Names> {
        let target = "_resolve/index/*?expand_wildcards=all&filter_path=*.name,*.indices,*.backing_indices";
        let (names, doubts) = tokio::try_join!(
            self.get(target),
            self.in_time(async {
                Ok(self.session.hidden_indexes().await?.iter().map(ToString::to_string).collect::<Vec<_>>())
            })
        )?;
        doubts.into_iter().next().map_or(Ok(names), |doubt| Err(Error::forbidden(doubt)))
    }

    pub(super) async fn field_counts(
        &self,
        state: Option<&State>,
        settings: &Result<IndexSettings>,
    ) -> Result<FieldCounts> {
        let settings = settings.as_ref().map_err(Error::clone)?;
        let takes_documents = |index: &&str| {
            let of_the_system = index.starts_with('.') && !index.starts_with(".ds-");
            !of_the_system && state.is_none_or(|state| !state.is_closed(index) && !state.hides_mapping(index))
        };
        let mut indexes: Vec<_> = settings.0.keys().map(String::as_str).filter(takes_documents).collect();
        // Of `logs-1`, `logs-2` and so on, the newest is the one that is still growing.
        indexes.sort_by_key(|index| std::cmp::Reverse(settings.value(index, "index.creation_date")));
        let mut series = HashSet::new();
        let (mut indexes, older): (Vec<_>, Vec<_>) = indexes
            .into_iter()
            .partition(|index| series.insert(index.replace(|letter: char| letter.is_ascii_digit(), "")));
        indexes.extend(older);
        let skipped = indexes.drain(MOST_MAPPINGS.min(indexes.len())..).count();

        let mut lists: Vec<String> = Vec::new();
        for name in indexes.into_iter().filter_map(uri::segment) {
            match lists.last_mut().filter(|list| list.len() + name.len() < LONGEST_LIST) {
                Some(list) => list.extend([",", &name]),
                None => lists.push(name),
            }
        }
        let read = |list| {
            self.get::<BTreeMap<String, Mapped>>(format!(
                "{list}/_mapping?local=true&ignore_unavailable=true"
            ))
        };
        let mapped = try_join_all(lists.iter().map(read)).await?.into_iter().flatten();
        Ok(FieldCounts {
            by_index: mapped.map(|(index, mapped)| (index, mapped.mappings.count())).collect(),
            skipped,
        })
    }
}
