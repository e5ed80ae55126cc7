//! What triage needs from the mappings, which are too large to keep.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::fact::Fact;
use super::indexes::{IndexSettings, is_internal};
use super::probe::{Probe, REQUESTS_AT_ONCE, name_lists};
use super::series::Catalog;
use super::state::State;
use crate::core::error::{Code, Error, Result};
use crate::core::id::of_content;
use crate::time::now_in_millis;

/// After the cluster has changed, one sample reads this many mappings again, and the next ones read the rest.
const MOST_READ_AGAIN: usize = 2500;
/// Retired indexes are read only to compare their fields' types.
const MOST_RETIRED: usize = 300;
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
    /// A mapping that was read before this time may be out of date.
    #[serde(skip)]
    changed_at: i64,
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
    #[serde(skip)]
    read_at: i64,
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
        read_at: now_in_millis(),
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

/// For each series and field, this has each type with one index as its example.
#[derive(Default)]
struct FieldTypes<'a> {
    types: BTreeMap<(&'a str, String), BTreeMap<String, String>>,
    /// These pairs of a series and a mapping's digest have been added.
    known: HashSet<(&'a str, String)>,
}

impl Mappings {
    pub(super) fn expire(&mut self) {
        self.changed_at = now_in_millis();
    }

    /// Most indexes share their mapping with others, so each distinct one is parsed once.
    fn add<'a>(
        &mut self,
        reply: &BTreeMap<String, Box<RawValue>>,
        series_of: &HashMap<&str, &'a str>,
        types: &mut FieldTypes<'a>,
    ) -> Result<()> {
        let mut by_text: BTreeMap<&str, Vec<&String>> = BTreeMap::new();
        for (index, text) in reply {
            by_text.entry(text.get()).or_default().push(index);
        }
        for (text, indexes) in by_text {
            let unreadable = |error| Error::new(Code::BadReply, format!("A mapping cannot be read: {error}"));
            let WithMapping { mappings: root } = serde_json::from_str(text).map_err(unreadable)?;
            let mut fields = Vec::new();
            root.flatten("", &mut fields);
            let summary = summarise(&root, &fields);
            for index in indexes {
                if let Some(&series) = series_of.get(index.as_str())
                    && types.known.insert((series, summary.digest.clone()))
                {
                    for (name, field) in &fields {
                        let of_field = types.types.entry((series, name.clone())).or_default();
                        of_field.entry(field.type_name().to_owned()).or_insert_with(|| index.clone());
                    }
                }
                self.indexes.insert(index.clone(), summary.clone());
            }
        }
        Ok(())
    }
}

/// Returns nothing once the deadline is near.
async fn read_list(probe: &Probe, list: String) -> Result<BTreeMap<String, Box<RawValue>>> {
    if !probe.has_time() {
        return Ok(BTreeMap::new());
    }
    probe.get(format!("{list}/_mapping?local=true&ignore_unavailable=true")).await
}

/// Brings `mappings`, which may be empty, up to date. The newest indexes are read first.
pub(super) async fn read(
    probe: &Probe,
    mut mappings: Mappings,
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
    let mut due = Vec::from_iter(live.iter().chain(retired.iter().take(MOST_RETIRED)).copied());
    let wanted = HashSet::<&str>::from_iter(due.iter().copied());
    mappings.indexes.retain(|index, _| wanted.contains(index.as_str()));
    let read_at = |index: &str| mappings.indexes.get(index).map(|summary| summary.read_at);
    due.retain(|index| read_at(index) <= Some(mappings.changed_at));
    due.sort_by_cached_key(|index| read_at(index));
    due.truncate(wanted.len() - mappings.indexes.len() + MOST_READ_AGAIN);

    // Types are compared within a series, so its members are read together.
    let (mut due, mut series_of) = (IndexSet::<&str>::from_iter(due), HashMap::new());
    let mut unchanged = HashSet::new();
    for series in &catalog.series {
        let members = Vec::from_iter(series.members.iter().copied().filter(|index| wanted.contains(index)));
        if members.len() < 2 {
            continue;
        }
        if members.iter().any(|index| due.contains(index)) {
            series_of.extend(members.iter().map(|index| (*index, series.name.as_str())));
            due.extend(members);
        } else {
            unchanged.insert(series.name.as_str());
        }
    }
    let (mut types, began) = (FieldTypes::default(), now_in_millis());
    let mut requests = Vec::new();
    for list in name_lists(due.iter().copied()) {
        requests.push(read_list(probe, list));
    }
    let mut replies = stream::iter(requests).buffered(REQUESTS_AT_ONCE);
    while let Some(reply) = replies.try_next().await? {
        mappings.add(&reply, &series_of, &mut types)?;
    }
    // An index that was deleted meanwhile is missing too, and is no gap.
    let is_unread = |index: &&&str| {
        due.contains(**index) && mappings.indexes.get(**index).is_none_or(|summary| summary.read_at < began)
    };
    let unread_live = if probe.has_time() { 0 } else { live.iter().filter(is_unread).count() };
    (mappings.unread_live, mappings.unread_retired) =
        (unread_live, retired.len().saturating_sub(MOST_RETIRED));
    mappings.conflicts.retain(|conflict| unchanged.contains(conflict.series.as_str()));
    for ((series, field), types) in types.types.into_iter().filter(|(_, types)| types.len() > 1) {
        mappings.conflicts.push(TypeConflict { series: series.to_owned(), field, types });
    }
    Ok(mappings)
}
