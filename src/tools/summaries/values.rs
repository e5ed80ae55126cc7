//! An index's fields with their commonest values, which is what the words of a question are matched against.

use serde_json::{Value, json};

use super::indexes::Named;
use crate::cluster::Session;
use crate::core::error::Result;
use crate::expr::json::to_text;
use crate::logs::{ANALYSED_TYPES, ValueType};

const MOST_FIELDS: usize = 30;
const MOST_VALUES: usize = 100;

pub struct IndexValues {
    pub fields: Vec<FieldValues>,
}

pub struct FieldValues {
    pub name: String,
    pub is_numeric: bool,
    pub is_text: bool,
    /// A number is listed only if the field has so few that they are codes rather than amounts.
    pub values: Vec<String>,
}

impl IndexValues {
    /// The fields that are `preferred` come first, because only so many can be counted.
    pub async fn read(session: &Session, index: &str, is_preferred: impl Fn(&str) -> bool) -> Result<Self> {
        let Named { segment, fields, .. } = Named::read(session, index).await?;
        let (mut counted, _) = fields.all_countable("", &[ValueType::Label, ValueType::WholeNumber]);
        counted.sort_by_key(|field| !is_preferred(&field.name));
        counted.truncate(MOST_FIELDS);
        let mut aggregations = json!({});
        for (position, field) in counted.iter().enumerate() {
            let size = if field.value_type == ValueType::Label { MOST_VALUES } else { MOST_VALUES / 5 };
            aggregations[position.to_string()] = json!({"terms": {"field": field.counted_as, "size": size}});
        }
        let body = json!({"size": 0, "aggs": aggregations});
        // The summary that follows searches the same index, and reports the same gaps.
        let (reply, _) = session.search_indexes::<Value>(&format!("{segment}/_search"), &body).await?;

        let mut all = Vec::new();
        for (name, _) in fields.with_types() {
            let is_numeric = fields.countable(name).is_some_and(|field| field.value_type != ValueType::Label);
            let mut values = Vec::new();
            if let Some(position) = counted.iter().position(|field| field.name == name) {
                let terms = &reply["aggregations"][position.to_string()];
                if !is_numeric || terms["sum_other_doc_count"] == 0 {
                    values.extend(terms["buckets"].as_array().into_iter().flatten().map(key_of));
                }
            }
            let is_text = fields.has_type(name, ANALYSED_TYPES);
            all.push(FieldValues { name: name.to_owned(), is_numeric, is_text, values });
        }
        Ok(Self { fields: all })
    }
}

pub(super) fn key_of(bucket: &Value) -> String {
    to_text(bucket.get("key_as_string").unwrap_or(&bucket["key"]))
}
