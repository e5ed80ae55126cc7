//! Limits that stop new indexes and new fields.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::fix::Fix;
use super::words::count;
use super::{Case, Finding, ReportBuilder, Severity, known};
use crate::core::error::Result;

const PER_NODE: &str = "cluster.max_shards_per_node";
const IN_ALL: &str = "cluster.routing.allocation.total_shards_limit";
const FIELDS: &str = "index.mapping.total_fields.limit";
/// Of both shards per node and fields.
const STOCK_LIMIT: usize = 1000;

fn is_near(used: usize, limit: usize) -> bool {
    used > 0 && used.saturating_mul(10) >= limit.saturating_mul(9)
}

fn with_room(used: usize) -> usize {
    (used + used / 4).max(used + 10)
}

pub fn shards(Case { vitals, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    let (state, settings) = (known(&vitals.state)?, known(&vitals.settings)?);
    let nodes = known(&vitals.health)?.number_of_data_nodes.max(1);
    let open: usize =
        state.shards().filter(|(index, ..)| !state.is_closed(index)).map(|(.., copies)| copies.len()).sum();
    for (setting, nodes, stock) in [(PER_NODE, nodes, "1000"), (IN_ALL, 1, "-1")] {
        let Ok(value) = settings.get(setting).unwrap_or(stock).parse::<usize>() else { continue };
        let limit = value.saturating_mul(nodes);
        if !is_near(open, limit) {
            continue;
        }
        // A new index has a primary and a replica, unless it asks for something else.
        let full = open + 2 > limit;
        let summary = format!(
            "{open} of {limit} shards allowed are in use: {}",
            if full { "no index can be created" } else { "the shard limit is near" }
        );
        let each =
            if setting == PER_NODE { format!(", on {}", count(nodes, "data node")) } else { String::new() };
        let fix = match setting == IN_ALL || !is_near(open, STOCK_LIMIT * nodes) {
            true => Fix::reset(settings, [(setting, stock)], "Restores the stock limit, which leaves room."),
            false => Fix::set(
                settings,
                [(setting, with_room(open).div_ceil(nodes).into())],
                "Only buys time, since each shard costs heap: delete old indexes or add nodes.",
            ),
        };
        sheet.add(
            setting,
            Finding::new(Severity::critical_if(full), summary, format!("{setting}={value}{each}."))
                .fixed_by([fix]),
        );
    }
    Ok(())
}

pub fn fields(Case { vitals, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    let (counts, settings) = (known(&vitals.field_counts)?, known(&vitals.index_settings)?);
    if counts.skipped > 0 {
        sheet.left_out(&format!(
            "The mappings of {} were not read, only those of the newest.",
            count(counts.skipped, "older index")
        ));
    }
    let mut by_limit: BTreeMap<usize, BTreeMap<&str, usize>> = BTreeMap::new();
    for (index, fields) in &counts.by_index {
        let limit = settings.value(index, FIELDS).and_then(|limit| limit.parse().ok()).unwrap_or(STOCK_LIMIT);
        if is_near(*fields, limit) {
            by_limit.entry(limit).or_default().insert(index, *fields);
        }
    }
    for (limit, crowded) in by_limit {
        let most = crowded.values().copied().max().unwrap_or(limit);
        // A new string is mapped as two fields.
        let full = most + 2 > limit;
        let effect = if full {
            "documents with a new field are rejected"
        } else {
            "documents with a new field will soon be rejected"
        };
        let indexes: BTreeSet<_> = crowded.keys().copied().collect();
        let why = "Only buys time, since each field costs heap: find what makes up field names, and map it as flat_object.";
        let finding = Finding::new(
            Severity::critical_if(full),
            format!("The field limit of {}: {effect}", count(indexes.len(), "index")),
            format!("{FIELDS}={limit}, and the mapping has {most} fields."),
        )
        .shown_by(crowded.iter().map(|(index, fields)| format!("{index}: {fields} of {limit} fields")))
        .fixed_by([Fix::index_settings(vitals, &indexes, json!({FIELDS: with_room(most)}), why)]);
        sheet.add(format!("{FIELDS}={limit}"), finding.about(indexes));
    }
    Ok(())
}
