//! The fields that the indexes have. A search on one that they lack finds nothing without saying
//! why, so names are checked here.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::source::Source;
use crate::cluster::Request;
use crate::core::error::{Code, Error, Result, excerpt, nearest};
use crate::core::gap::{Gap, Notes};

pub const TEXT_TYPES: &[&str] = &["text", "match_only_text", "keyword", "wildcard"];
pub const DATE_TYPES: &[&str] = &["date", "date_nanos"];
pub const TIME_TYPES: &[&str] = &["date", "date_nanos", "long"];
pub const ANALYSED_TYPES: &[&str] = &["text", "match_only_text"];
const WHOLE_NUMBER_TYPES: &[&str] = &["long", "integer", "short", "byte", "unsigned_long"];
const FRACTION_TYPES: &[&str] = &["double", "float", "half_float", "scaled_float"];
const LABEL_TYPES: &[&str] = &["keyword", "constant_keyword", "wildcard", "boolean", "ip"];
const CONTAINER_TYPES: &[&str] = &["object", "nested"];

/// No more fields than this are counted, because each costs the cluster a pass over the range.
const MOST_FIELDS: usize = 200;
const MOST_SUGGESTED: usize = 15;

#[derive(Deserialize)]
pub struct Fields {
    indices: Vec<String>,
    /// A pattern of indexes can give one field several types.
    #[serde(rename = "fields")]
    types_by_name: BTreeMap<String, BTreeMap<String, Capability>>,
}

#[derive(Deserialize)]
struct Capability {
    aggregatable: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ValueType {
    Label,
    WholeNumber,
    Fraction,
}

/// A field whose values the cluster can count.
pub struct CountableField {
    pub name: String,
    /// A text field is counted as its `.keyword`.
    pub counted_as: String,
    pub value_type: ValueType,
}

impl Fields {
    pub async fn read(source: &Source<'_>) -> Result<Self> {
        let target = format!("{}/_field_caps?fields=*", source.segment);
        let fields: Self = source.session.fetch(Request::get(target)).await?;
        if !fields.indices.is_empty() {
            return Ok(fields);
        }
        // The route answers in the same way to a refusal, lost shards and a remote cluster that is down. A search tells them apart.
        let (reply, _) = source.search(&json!({"size": 0, "terminate_after": 1})).await?;
        if reply["_shards"]["total"] != 0 {
            return Err(Error::forbidden(format!(
                "The cluster lists no fields for [{}], although it can be searched. The caller needs indices:data/read/field_caps* on it.",
                source.name
            )));
        }
        Ok(fields)
    }

    pub fn is_of_no_index(&self) -> bool {
        self.indices.is_empty()
    }

    /// Fails if the fields are those of no index, which is how a pattern that matches nothing answers.
    pub fn require_index(self, source: &Source<'_>) -> Result<Self> {
        if self.is_of_no_index() {
            let message =
                format!("no such index [{}] that is open and that the caller can search", source.name);
            return Err(Error::new(Code::IndexMissing, message));
        }
        Ok(self)
    }

    /// Whether a query on `name`, which may hold `*`, has any field to search.
    pub fn has(&self, name: &str) -> bool {
        if let Some((start, _)) = name.split_once('*') {
            return self.types_by_name.keys().any(|known| known.starts_with(start));
        }
        // The cluster does not list what a flat object holds.
        let is_in_flat_object = |(dot, _): (usize, &str)| self.has_type(&name[..dot], &["flat_object"]);
        self.types_by_name.contains_key(name) || name.match_indices('.').any(is_in_flat_object)
    }

    pub fn has_type(&self, name: &str, types: &[&str]) -> bool {
        self.types_by_name
            .get(name)
            .is_some_and(|known| types.iter().any(|wanted| known.contains_key(*wanted)))
    }

    pub fn holds_only_fields(&self, name: &str) -> bool {
        let known = self.types_by_name.get(name);
        known.is_some_and(|known| known.keys().all(|found| CONTAINER_TYPES.contains(&found.as_str())))
    }

    /// Returns the innermost nested field that holds this one. Only a query or an aggregation
    /// with that `path` sees its values.
    pub fn nested_path<'a>(&self, name: &'a str) -> Option<&'a str> {
        let mut parents = name.rmatch_indices('.').map(|(dot, _)| &name[..dot]);
        parents.find(|parent| self.has_type(parent, &["nested"]))
    }

    /// Returns the names that documents have, which leaves out metadata and sub-fields.
    fn own_names(&self) -> impl Iterator<Item = &str> {
        let names = self.types_by_name.keys().map(String::as_str);
        names.filter(|name| !name.starts_with('_') && self.name_in_documents(name) == *name)
    }

    /// Returns each field that holds values, with its type or types.
    pub fn with_types(&self) -> Vec<(&str, String)> {
        let types = |name: &str| {
            self.types_by_name.get(name).into_iter().flat_map(BTreeMap::keys).cloned().collect::<Vec<_>>()
        };
        let names = self.own_names().filter(|name| !self.has_type(name, &["object"]));
        names.map(|name| (name, types(name).join(" or "))).collect()
    }

    pub fn of_type(&self, types: &[&str]) -> Vec<&str> {
        self.own_names().filter(|name| self.has_type(name, types)).collect()
    }

    /// Returns `message` for `message.keyword`, because documents do not hold sub-fields.
    pub fn name_in_documents<'a>(&self, name: &'a str) -> &'a str {
        match name.rsplit_once('.') {
            Some((parent, _))
                if self.types_by_name.contains_key(parent) && !self.has_type(parent, CONTAINER_TYPES) =>
            {
                parent
            }
            _ => name,
        }
    }

    /// Fails unless the field that `parameter` names has one of `types`.
    pub fn require(&self, parameter: &str, name: &str, types: &[&str]) -> Result<()> {
        if self.has_type(name, types) {
            return Ok(());
        }
        let problem =
            format!("the index has no such field of a fitting type. {}", suggest(name, &self.of_type(types)));
        Err(Error::bad_parameter(parameter, name, problem))
    }

    /// Returns a sentence that says what may have been meant by a name that no field has.
    pub fn suggest(&self, name: &str) -> String {
        if let Some(parent) = name.strip_suffix(".keyword").filter(|parent| self.has(parent)) {
            return format!("Did you mean [{parent}]?");
        }
        suggest(name, &self.own_names().collect::<Vec<_>>())
    }

    fn value_type(&self, name: &str) -> Option<ValueType> {
        let known = self.types_by_name.get(name)?;
        let all_among = |types: &[&str]| known.keys().all(|found| types.contains(&found.as_str()));
        if known.values().any(|capability| !capability.aggregatable) {
            None
        } else if all_among(WHOLE_NUMBER_TYPES) {
            Some(ValueType::WholeNumber)
        } else if all_among(&[WHOLE_NUMBER_TYPES, FRACTION_TYPES].concat()) {
            Some(ValueType::Fraction)
        } else {
            (known.len() == 1 && all_among(LABEL_TYPES)).then_some(ValueType::Label)
        }
    }

    pub fn countable(&self, name: &str) -> Option<CountableField> {
        [name.to_owned(), format!("{name}.keyword")].into_iter().find_map(|counted_as| {
            let value_type = self.value_type(&counted_as)?;
            Some(CountableField { name: name.to_owned(), counted_as, value_type })
        })
    }

    /// Returns the fields to analyse apart from `time_field`, with gaps for those that have to be left out.
    pub fn all_countable(&self, time_field: &str, wanted: &[ValueType]) -> (Vec<CountableField>, Notes) {
        let mut fields = Vec::new();
        let mut uncountable = Vec::new();
        let mut nested = Vec::new();
        for name in self.own_names().filter(|name| *name != time_field) {
            let has_several_types = self.types_by_name.get(name).is_some_and(|types| types.len() > 1);
            let is_wanted_text = self.has_type(name, ANALYSED_TYPES) && wanted.contains(&ValueType::Label);
            match self.countable(name) {
                Some(field) if wanted.contains(&field.value_type) && self.nested_path(name).is_some() => {
                    nested.push(name)
                }
                Some(field) if wanted.contains(&field.value_type) => fields.push(field),
                None if has_several_types || is_wanted_text => uncountable.push(name),
                _ => {}
            }
        }
        let mut notes = Notes::default();
        if !uncountable.is_empty() {
            let names = uncountable.join(", ");
            notes.gap(Gap::Skipped(format!(
                "Fields that are only text, or have several types, are left out: [{}].",
                excerpt(&names)
            )));
        }
        if !nested.is_empty() {
            let names = nested.join(", ");
            notes.gap(Gap::Skipped(format!("Nested fields are left out: [{}].", excerpt(&names))));
        }
        if fields.len() > MOST_FIELDS {
            let left_out = fields.len() - MOST_FIELDS;
            notes.gap(Gap::Capped(format!(
                "Only the first {MOST_FIELDS} fields by name were analysed; {left_out} more were not."
            )));
            fields.truncate(MOST_FIELDS);
        }
        (fields, notes)
    }
}

fn suggest(name: &str, known: &[&str]) -> String {
    // `service` is more likely to mean `service.name` or `app.service` than a name that is spelt alike.
    let holding =
        known.iter().copied().find(|known| known.split('.').any(|part| part == name) && *known != name);
    let listed = known[..known.len().min(MOST_SUGGESTED)].join(", ");
    let more = if known.len() > MOST_SUGGESTED { " and more" } else { "" };
    match holding.or_else(|| nearest(name, known.iter().copied())) {
        Some(meant) => format!("Did you mean [{meant}]? It has [{listed}]{more}."),
        None => format!("It has [{listed}]{more}."),
    }
}
