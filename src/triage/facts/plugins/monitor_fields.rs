//! The fields that bucket-level monitors aggregate on, and whether their indexes allow that. Such a
//! monitor writes no alert when its search fails.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cluster::monitors::Monitor;
use crate::core::error::{Code, Result};
use crate::core::gap::Gap;
use crate::expr::uri;
use crate::triage::facts::probe::Probe;
use crate::triage::facts::{ClusterFacts, Fact};

const AT_ONCE: usize = 8;
/// These aggregations take any field that has doc values.
const OF_ANY_TYPE: [&str; 7] =
    ["terms", "multi_terms", "rare_terms", "significant_terms", "cardinality", "value_count", "missing"];
/// These take only numbers and dates.
const OF_NUMBERS: [&str; 15] = [
    "avg",
    "sum",
    "min",
    "max",
    "stats",
    "extended_stats",
    "percentiles",
    "percentile_ranks",
    "median_absolute_deviation",
    "histogram",
    "variable_width_histogram",
    "date_histogram",
    "auto_date_histogram",
    "range",
    "date_range",
];
const NOT_NUMBERS: [&str; 6] = ["keyword", "constant_keyword", "wildcard", "text", "match_only_text", "ip"];
/// An aggregation on one of these finds nothing, but does not fail.
const CONTAINERS: [&str; 2] = ["object", "nested"];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BadField {
    pub monitor_id: String,
    pub field: String,
    pub aggregation: String,
    /// The type that the aggregation fails on. It is `None` if no index has the field.
    pub field_type: Option<String>,
    /// These are empty unless the field is fit for the aggregation in some of the monitor's indexes.
    pub unfit_in: BTreeSet<String>,
    pub fit_in: BTreeSet<String>,
}

/// An aggregation's type, and a field that it reads.
type FieldUse<'a> = (&'a str, &'a str);

#[derive(Deserialize)]
struct Capabilities {
    indices: Vec<String>,
    /// The inner keys are the types that a field has.
    fields: BTreeMap<String, BTreeMap<String, Capability>>,
}

#[derive(Deserialize)]
struct Capability {
    aggregatable: bool,
    /// This is left out if the field has only one type.
    indices: Option<Vec<String>>,
    /// This is left out if the indexes agree.
    non_aggregatable_indices: Option<Vec<String>>,
}

pub(super) async fn read(probe: &Probe, first: &ClusterFacts, running: &[&Monitor]) -> Fact<Vec<BadField>> {
    let mut by_indexes: BTreeMap<String, Vec<(&str, FieldUse)>> = BTreeMap::new();
    for monitor in running.iter().filter(|monitor| monitor.is_bucket_level()) {
        for field_use in field_uses(&monitor.aggregations) {
            by_indexes.entry(monitor.indices.join(",")).or_default().push((&monitor.id, field_use));
        }
    }
    let reads: Vec<_> =
        by_indexes.iter().map(|(indexes, uses)| read_capabilities(probe, indexes, uses)).collect();
    let replies: Vec<_> = stream::iter(reads).buffered(AT_ONCE).collect().await;
    let (mut found, mut gaps) = (Vec::new(), Vec::new());
    for ((indexes, uses), reply) in by_indexes.iter().zip(replies) {
        match reply {
            // When Security refuses the request's inner action, OpenSearch answers 200 with nothing.
            Ok(capabilities)
                if capabilities.indices.is_empty() && may_match_an_open_index(first, indexes) =>
            {
                gaps.push(Gap::Unchecked(format!(
                    "Cannot check the fields of bucket-level monitors: the cluster listed none for {indexes}. \
                     Under Security that takes indices:data/read/field_caps* on them, with the asterisk."
                )));
            }
            Ok(capabilities) => {
                found.extend(uses.iter().filter_map(|(id, field_use)| capabilities.judge(id, *field_use)));
            }
            Err(error) if error.code == Code::IndexMissing => {}
            Err(error) => {
                gaps.push(Gap::Unread(error.during("Cannot check the fields of bucket-level monitors")))
            }
        }
    }
    Fact::Read(found, gaps)
}

fn may_match_an_open_index(first: &ClusterFacts, indexes: &str) -> bool {
    let (Some(names), Some(state)) = (first.names.complete(), first.state.optional()) else { return true };
    let mut included = indexes.split(',').map(str::trim).filter(|name| !name.starts_with('-'));
    included.any(|name| {
        // Other clusters' indexes and date math cannot be looked up here.
        name.is_empty()
            || name.contains([':', '<'])
            || names.resolve(name).iter().any(|index| !state.is_closed(index))
    })
}

/// A missing or closed index is passed over, because another check names it.
async fn read_capabilities(
    probe: &Probe,
    indexes: &str,
    uses: &[(&str, FieldUse<'_>)],
) -> Result<Capabilities> {
    let fields: BTreeSet<_> = uses.iter().map(|(_, (_, field))| *field).collect();
    let target = format!(
        "{}/_field_caps?ignore_unavailable=true&include_unmapped=true&fields={}",
        uri::segment(indexes).unwrap_or_else(|| "_all".to_owned()),
        uri::query_value(&Vec::from_iter(fields).join(","))
    );
    probe.get(target).await
}

impl Capabilities {
    fn judge(&self, monitor_id: &str, (aggregation, field): FieldUse) -> Option<BadField> {
        if self.indices.is_empty() {
            return None;
        }
        let mut bad = BadField {
            monitor_id: monitor_id.to_owned(),
            field: field.to_owned(),
            aggregation: aggregation.to_owned(),
            ..BadField::default()
        };
        for (field_type, capability) in self.fields.get(field).into_iter().flatten() {
            if field_type == "unmapped" || CONTAINERS.contains(&field_type.as_str()) {
                continue;
            }
            let wrong_type = OF_NUMBERS.contains(&aggregation) && NOT_NUMBERS.contains(&field_type.as_str());
            for index in capability.indices.as_ref().unwrap_or(&self.indices) {
                let exceptions = capability.non_aggregatable_indices.as_ref();
                let is_aggregatable =
                    exceptions.map_or(capability.aggregatable, |listed| !listed.contains(index));
                if is_aggregatable && !wrong_type {
                    bad.fit_in.insert(index.clone());
                } else {
                    bad.unfit_in.insert(index.clone());
                    bad.field_type = Some(field_type.clone());
                }
            }
        }
        if bad.fit_in.is_empty() {
            bad.unfit_in.clear();
        } else if bad.unfit_in.is_empty() {
            return None;
        }
        Some(bad)
    }
}

/// Returns the fields that named aggregations read, at any depth.
fn field_uses(aggregations: &Value) -> BTreeSet<FieldUse<'_>> {
    let mut uses = BTreeSet::new();
    let definitions = aggregations.as_object().into_iter().flat_map(|named| named.values());
    for (kind, body) in definitions.filter_map(Value::as_object).flatten() {
        let listed = |name: &str| body[name].as_array().into_iter().flatten();
        match kind.as_str() {
            "aggs" | "aggregations" => uses.extend(field_uses(body)),
            // Each source is written like a named aggregation.
            "composite" => uses.extend(listed("sources").flat_map(field_uses)),
            kind if OF_ANY_TYPE.contains(&kind) || OF_NUMBERS.contains(&kind) => {
                // A script can make something else of a field's value.
                let inputs = listed("terms").chain([body]).filter(|input| input.get("script").is_none());
                uses.extend(inputs.filter_map(|input| Some((kind, input["field"].as_str()?))));
            }
            _ => {}
        }
    }
    uses
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_found_at_any_depth_but_not_in_queries() {
        let aggregations = json!({"by": {
            "composite": {"sources": [{"host": {"terms": {"field": "host"}}}]},
            "aggregations": {
                "errors": {"filter": {"exists": {"field": "trace"}}, "aggs": {"took": {"avg": {"field": "took"}}}},
                "pairs": {"multi_terms": {"terms": [{"field": "zone"}, {"field": "app"}]}},
                "words": {"significant_text": {"field": "message"}},
                "length": {"sum": {"field": "path", "script": "_value.length()"}},
            },
        }});
        assert_eq!(
            Vec::from_iter(field_uses(&aggregations)),
            [("avg", "took"), ("multi_terms", "app"), ("multi_terms", "zone"), ("terms", "host")]
        );
    }
}
