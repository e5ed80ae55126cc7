//! The mappings of remote indexes, as far as `_field_caps` tells them. No other route reaches a remote cluster's.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::cluster::{Request, Session};
use crate::core::error::Result;

#[derive(Deserialize)]
struct Capabilities {
    indices: Vec<String>,
    /// Each field has its types by name. In this order, a field comes before those inside it.
    fields: BTreeMap<String, BTreeMap<String, Holders>>,
}

#[derive(Deserialize)]
struct Holders {
    /// This is left out if every index gives the field this type.
    indices: Option<Vec<String>>,
}

/// Returns a mapping of names and types for each open index that a segment of remote names stands for.
pub async fn read(session: &Session, remote: &str) -> Result<BTreeMap<String, Map<String, Value>>> {
    let target = format!("{remote}/_field_caps?fields=*&include_unmapped=true");
    let Capabilities { indices, fields } = session.fetch(Request::get(target)).await?;
    let mut mappings = BTreeMap::from_iter(indices.iter().map(|index| (index.clone(), Map::new())));
    for (field, types) in &fields {
        // The types of the cluster's own fields, such as `_id`, start with an underscore.
        for (name, holders) in types.iter().filter(|(name, _)| *name != "unmapped" && !name.starts_with('_'))
        {
            for index in holders.indices.as_ref().unwrap_or(&indices) {
                if let Some(mapping) = mappings.get_mut(index) {
                    add(mapping, field, name);
                }
            }
        }
    }
    Ok(mappings)
}

fn add(mut mapping: &mut Map<String, Value>, field: &str, type_name: &str) {
    for part in field.split('.') {
        let holds_values = mapping.get("type").is_some_and(|known| known != "object" && known != "nested");
        let children = mapping.entry(if holds_values { "fields" } else { "properties" }).or_insert(json!({}));
        let child = children.as_object_mut().map(|children| children.entry(part).or_insert(json!({})));
        let Some(Value::Object(child)) = child else { return };
        mapping = child;
    }
    mapping.insert("type".to_owned(), type_name.into());
}
