//! What triage needs from the mappings, which are too large to keep.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fact::Fact;
use super::indexes::{IndexSettings, is_internal};
use super::probe::{Probe, name_lists};
use super::series::Catalog;
use super::state::State;
use crate::core::error::Result;
use crate::core::id::of_content;

/// A mapping can be megabytes, so only this many are read of the indexes that may take writes.
const MOST_LIVE: usize = 2000;
/// Retired indexes are read only to compare their fields' types.
const MOST_RETIRED: usize = 300;
const REQUESTS_AT_ONCE: usize = 4;
const USUAL_TIME_FIELDS: [&str; 3] = ["@timestamp", "timestamp", "time"];
const USUAL_HOST_FIELDS: [&str; 8] = [
    "host.name",
    "host.hostname",
    "host",
    "hostname",
    "agent.name",
    "agent.hostname",
    "resource.host.name",
    "shipper",
];
const FEWEST_IN_A_CROWD: usize = 10;
const MOST_CROWDS: usize = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Mappings {
    pub indexes: BTreeMap<String, MappingSummary>,
    pub conflicts: Vec<TypeConflict>,
    /// How many indexes that may take writes were not read, and how many retired ones.
    pub unread_live: usize,
    pub unread_retired: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MappingSummary {
    /// Objects and multi-fields count too, as they do towards the limit.
    pub fields: usize,
    pub time_field: Option<String>,
    /// The text fields with `fielddata: true`.
    pub fielddata_fields: Vec<String>,
    /// This keyword field says which machine a document is from.
    pub host_field: Option<String>,
    /// These starts of names have the most fields, such as `labels.` or `attr_`.
    pub crowded_prefixes: BTreeMap<String, usize>,
    /// These are the parameters of the whole mapping, such as `dynamic`, without its `_meta`.
    #[serde(skip)]
    pub parameters: BTreeMap<String, Value>,
    /// This changes with any field's name, type or parameters.
    #[serde(skip)]
    pub digest: String,
}

/// A field with more than one type in a series.
#[derive(Serialize, Deserialize)]
pub struct TypeConflict {
    pub series: String,
    pub field: String,
    /// Each type has one index as its example.
    pub types: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct WithMapping {
    #[serde(default)]
    mappings: RawField,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawField {
    #[serde(rename = "type")]
    type_name: Option<String>,
    fielddata: bool,
    properties: BTreeMap<String, RawField>,
    fields: BTreeMap<String, RawField>,
    #[serde(flatten)]
    parameters: BTreeMap<String, Value>,
}

impl RawField {
    /// Adds every field under this one to `all`, with its dotted name.
    fn flatten<'a>(&'a self, prefix: &str, all: &mut Vec<(String, &'a Self)>) {
        for (name, field) in self.properties.iter().chain(&self.fields) {
            let path = format!("{prefix}{name}");
            if !field.properties.is_empty() || !field.fields.is_empty() {
                field.flatten(&format!("{path}."), all);
            }
            all.push((path, field));
        }
    }

    fn type_name(&self) -> &str {
        self.type_name.as_deref().unwrap_or("object")
    }
}

/// A field counts towards its parent, and towards the part of its name before a digit or its last underscore.
fn crowded_prefixes(fields: &[(String, &RawField)]) -> BTreeMap<String, usize> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for (path, _) in fields {
        let start = path.rfind('.').map_or(0, |dot| dot + 1);
        let name = &path[start..];
        let stem = name.find(|letter: char| letter.is_ascii_digit()).or(name.rfind('_').map(|last| last + 1));
        for end in [start].into_iter().chain(stem.filter(|length| *length > 0).map(|length| start + length)) {
            *counts.entry(&path[..end]).or_default() += 1;
        }
    }
    let mut crowded = Vec::from_iter(counts.into_iter().filter(|(_, count)| *count >= FEWEST_IN_A_CROWD));
    crowded.sort_by_key(|(prefix, count)| std::cmp::Reverse((*count, prefix.len())));
    crowded.into_iter().take(MOST_CROWDS).map(|(prefix, count)| (prefix.to_owned(), count)).collect()
}

fn summarise(root: &RawField, fields: &[(String, &RawField)]) -> MappingSummary {
    let dates = fields.iter().filter(|(_, field)| matches!(field.type_name(), "date" | "date_nanos"));
    let dates: Vec<_> = dates.map(|(name, _)| name.as_str()).collect();
    let time_field = match dates[..] {
        [only] => Some(only),
        _ => USUAL_TIME_FIELDS.into_iter().find(|name| dates.contains(name)),
    };
    let is_keyword =
        |name: &String| fields.iter().any(|(path, field)| path == name && field.type_name() == "keyword");
    let mut host_fields =
        USUAL_HOST_FIELDS.into_iter().flat_map(|name| [name.to_owned(), format!("{name}.keyword")]);
    let described: String = fields
        .iter()
        .map(|(path, field)| format!("{path} {:?} {:?}", field.type_name, field.parameters))
        .collect();
    let mut parameters = root.parameters.clone();
    parameters.remove("_meta");
    MappingSummary {
        host_field: host_fields.find(is_keyword),
        crowded_prefixes: crowded_prefixes(fields),
        parameters,
        digest: of_content(&described),
        fields: fields.len(),
        time_field: time_field.map(str::to_owned),
        fielddata_fields: fields
            .iter()
            .filter(|(_, field)| field.fielddata)
            .map(|(name, _)| name.clone())
            .collect(),
    }
}

pub(super) async fn read(
    probe: &Probe,
    settings: &Fact<IndexSettings>,
    catalog: &Catalog<'_>,
    state: Option<&State>,
) -> Result<Mappings> {
    let settings = settings.required()?;
    let is_readable = |index: &&str| {
        !is_internal(index)
            && state.is_none_or(|state| !state.is_closed(index) && !state.hides_metadata(index))
    };
    let mut indexes: Vec<_> = settings.iter().map(|(index, _)| index).filter(is_readable).collect();
    indexes.sort_by_cached_key(|index| std::cmp::Reverse(settings.created(index)));
    let (live, retired): (Vec<_>, Vec<_>) =
        indexes.into_iter().partition(|index| catalog.may_take_writes(index));
    let mut mappings = Mappings {
        unread_live: live.len().saturating_sub(MOST_LIVE),
        unread_retired: retired.len().saturating_sub(MOST_RETIRED),
        ..Mappings::default()
    };
    let wanted: BTreeSet<_> =
        live.into_iter().take(MOST_LIVE).chain(retired.into_iter().take(MOST_RETIRED)).collect();

    let mut series_of = BTreeMap::new();
    for series in &catalog.series {
        series_of.extend(series.members.iter().map(|index| (*index, series.name.as_str())));
    }
    let mut types: BTreeMap<(&str, String), BTreeMap<String, String>> = BTreeMap::new();
    let read = |list: String| {
        probe.get::<BTreeMap<String, WithMapping>>(format!(
            "{list}/_mapping?local=true&ignore_unavailable=true"
        ))
    };
    let requests: Vec<_> = name_lists(wanted).into_iter().map(read).collect();
    let mut replies = stream::iter(requests).buffered(REQUESTS_AT_ONCE);
    while let Some(reply) = replies.try_next().await? {
        for (index, WithMapping { mappings: root }) in reply {
            let mut fields = Vec::new();
            root.flatten("", &mut fields);
            let summary = summarise(&root, &fields);
            if let Some(series) = series_of.get(index.as_str()) {
                for (name, field) in fields {
                    let of_field = types.entry((series, name)).or_default();
                    of_field.entry(field.type_name().to_owned()).or_insert_with(|| index.clone());
                }
            }
            mappings.indexes.insert(index, summary);
        }
    }
    for ((series, field), types) in types {
        if types.len() > 1 {
            mappings.conflicts.push(TypeConflict { series: series.to_owned(), field, types });
        }
    }
    Ok(mappings)
}
