//! Limits that refuse requests once they are reached.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::triage::case::Case;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::sample::NodeStats;
use crate::triage::facts::settings::ClusterSettings;
use crate::triage::remedy::{Action, Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::count;

const FIELDS: &str = "index.mapping.total_fields.limit";
/// This is the stock limit both of shards per node and of fields.
const STOCK_LIMIT: u64 = 1000;
const LUCENE_DOCUMENTS: u64 = 2_147_483_519;

fn reaches(percent: u64, used: u64, limit: u64) -> bool {
    used > 0 && used.saturating_mul(100) >= limit.saturating_mul(percent)
}

fn with_room(used: u64) -> u64 {
    used.saturating_add((used / 4).max(10))
}

/// Shards that count towards the same limits.
struct ShardPool {
    noun: &'static str,
    per_node_setting: &'static str,
    total_setting: &'static str,
    open: u64,
    nodes: u64,
}

pub fn shards(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let state = facts.state.required()?;
    let settings = facts.settings.required()?;
    let mut local = ShardPool {
        noun: "shards",
        per_node_setting: "cluster.max_shards_per_node",
        total_setting: "cluster.routing.allocation.total_shards_limit",
        open: 0,
        nodes: facts.health.required()?.number_of_data_nodes as u64,
    };
    let nodes = facts.sample.optional().into_iter().flat_map(|sample| sample.nodes.values());
    let mut remote = ShardPool {
        noun: "searchable snapshot shards",
        per_node_setting: "cluster.max_remote_capable_shards_per_node",
        total_setting: "cluster.routing.allocation.total_remote_capable_shards_limit",
        open: 0,
        nodes: nodes.filter(|node| node.roles.contains("warm")).count() as u64,
    };
    // Only versions that have this setting count searchable snapshots apart.
    let counts_apart = settings.get(remote.per_node_setting).is_some();
    for (index, _, copies) in state.shards().filter(|(index, ..)| !state.is_closed(index)) {
        let is_remote =
            counts_apart && facts.index_settings.optional().is_some_and(|all| all.is_remote(index));
        let pool = if is_remote { &mut remote } else { &mut local };
        pool.open += copies.len() as u64;
    }
    for pool in [local, remote].iter().filter(|pool| pool.nodes > 0) {
        pool.check(settings, report);
    }
    Ok(())
}

impl ShardPool {
    fn check(&self, settings: &ClusterSettings, report: &mut ReportBuilder) {
        let Self { noun, open, .. } = *self;
        for (setting, nodes, stock) in
            [(self.per_node_setting, self.nodes, "1000"), (self.total_setting, 1, "-1")]
        {
            let Ok(value) = settings.get(setting).unwrap_or(stock).parse::<u64>() else { continue };
            let limit = value.saturating_mul(nodes);
            if !reaches(90, open, limit) {
                continue;
            }
            let is_per_node = setting == self.per_node_setting;
            let fix = if is_per_node && reaches(90, open, STOCK_LIMIT.saturating_mul(nodes)) {
                let why = "Only buys time, since each shard costs heap: delete old indexes or add nodes.";
                Remedy::set(
                    Risk::Reversible,
                    settings,
                    [(setting, with_room(open).div_ceil(nodes).into())],
                    why,
                )
            } else {
                Remedy::reset(
                    Risk::Reversible,
                    settings,
                    [(setting, stock)],
                    "Restores the stock limit, which leaves room.",
                )
            };
            let each = if is_per_node {
                format!(", on {}", count(nodes as usize, "data node"))
            } else {
                String::new()
            };
            let cause = format!("{setting}={value}{each}.");
            // A new index has a primary and a replica, unless it asks for something else.
            let finding = if open + 2 > limit {
                Finding::critical(
                    format!("{open} of {limit} {noun} allowed are in use: no index can be created"),
                    cause,
                )
                .causing([Harm::FailsWrites])
            } else {
                Finding::warning(
                    format!("{open} of {limit} {noun} allowed are in use: the shard limit is near"),
                    cause,
                )
            };
            report.add(setting, finding.fixed_by([fix]));
        }
    }
}

pub fn fields(Case { facts, catalog, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let mappings = facts.mappings.required()?;
    let settings = facts.index_settings.required()?;
    if mappings.unread_live > 0 {
        let unread = count(mappings.unread_live, "older index");
        report.gap(Gap::Capped(format!(
            "The mappings of {unread} could not be read in time, only those of the newest."
        )));
    }
    let mut by_limit: BTreeMap<u64, BTreeMap<&str, u64>> = BTreeMap::new();
    for (index, mapping) in mappings.indexes.iter().filter(|(index, _)| catalog.may_take_writes(index)) {
        let limit = settings.value(index, FIELDS).and_then(|limit| limit.parse().ok()).unwrap_or(STOCK_LIMIT);
        if reaches(90, mapping.fields as u64, limit) {
            by_limit.entry(limit).or_default().insert(index, mapping.fields as u64);
        }
    }
    for (limit, crowded) in by_limit {
        let most = crowded.values().copied().max().unwrap_or(limit);
        let indexes: BTreeSet<_> = crowded.keys().copied().collect();
        let summary = |when| {
            format!(
                "The field limit of {}: documents with a new field {when} rejected",
                count(indexes.len(), "index")
            )
        };
        let cause = format!("{FIELDS}={limit}, and the mapping has {most} fields.");
        // A new string is mapped as two fields.
        let finding = if most.saturating_add(2) > limit {
            Finding::critical(summary("are"), cause).causing([Harm::FailsWrites])
        } else {
            Finding::warning(summary("will soon be"), cause)
        };
        let why = "Only buys time, since each field costs heap: find what makes up field names, and map it as flat_object.";
        let prefixes = indexes
            .iter()
            .filter_map(|index| mappings.indexes.get(*index))
            .flat_map(|mapping| &mapping.crowded_prefixes);
        let commonest = prefixes
            .filter(|(prefix, _)| !prefix.is_empty())
            .max_by_key(|(prefix, fields)| (**fields, prefix.len()));
        let finding = finding
            .shown_by(
                commonest.map(|(prefix, fields)| format!("{fields} of the fields are named {prefix}*.")),
            )
            .shown_by(crowded.iter().map(|(index, fields)| format!("{index}: {fields} of {limit} fields")))
            .fixed_by(Remedy::index_settings(
                Risk::Reversible,
                facts,
                &indexes,
                json!({FIELDS: with_room(most)}),
                why,
            ));
        report.add(format!("{FIELDS}={limit}"), finding.about(indexes));
    }
    Ok(())
}

pub fn documents(Case { facts, catalog, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    for shard in report.sample(facts)?.primaries().filter(|shard| catalog.may_take_writes(&shard.index)) {
        let held = shard.documents.saturating_add(shard.deleted_documents);
        if reaches(90, held, LUCENE_DOCUMENTS) {
            let cause = format!(
                "Lucene holds at most {LUCENE_DOCUMENTS} documents in a shard, deleted ones included. Roll the index over, or split it."
            );
            let is_full = reaches(99, held, LUCENE_DOCUMENTS);
            let mut finding = Finding::new(
                Severity::critical_if(is_full),
                "A shard is running out of room for documents",
                cause,
            )
            .about([&shard.index])
            .shown_by([format!("{}[{}]: {held} documents", shard.index, shard.shard)]);
            if is_full {
                finding = finding.causing([Harm::FailsWrites]);
            }
            report.add("document limit", finding);
        }
    }
    Ok(())
}

struct ContextLimit {
    noun: &'static str,
    setting: &'static str,
    stock: &'static str,
    clear_all: Action,
    open: fn(&NodeStats) -> u64,
}

const CONTEXT_LIMITS: [ContextLimit; 2] = [
    ContextLimit {
        noun: "scrolls",
        setting: "search.max_open_scroll_context",
        stock: "500",
        clear_all: Action::CloseScrolls,
        open: |node| node.open_scrolls,
    },
    ContextLimit {
        noun: "points in time",
        setting: "search.max_open_pit_context",
        stock: "300",
        clear_all: Action::ClosePointsInTime,
        open: |node| node.open_pits,
    },
];

pub fn search_contexts(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let sample = report.sample(facts)?;
    let settings = facts.settings.required()?;
    for ContextLimit { noun, setting, stock, clear_all, open } in CONTEXT_LIMITS {
        let Ok(limit) = settings.get(setting).unwrap_or(stock).parse::<u64>() else { continue };
        let crowded: Vec<_> = sample.nodes.values().filter(|node| reaches(80, open(node), limit)).collect();
        let Some(most) = crowded.iter().map(|node| open(node)).max() else { continue };
        let cause = format!(
            "{setting}={limit}, and a node has {most} open. A client may be opening them without clearing them."
        );
        let finding = if most >= limit {
            Finding::critical(format!("New {noun} are refused: too many are open"), cause)
                .causing([Harm::FailsSearches])
        } else {
            Finding::warning(format!("The open {noun} are near their limit"), cause)
        };
        let more_room = if stock.parse().is_ok_and(|stock| !reaches(80, most, stock)) {
            Remedy::reset(
                Risk::Reversible,
                settings,
                [(setting, stock)],
                "Restores the stock limit, which leaves room.",
            )
        } else {
            Remedy::set(
                Risk::Reversible,
                settings,
                [(setting, most.saturating_mul(2).into())],
                "Only buys time, since each one holds on to heap and old segments.",
            )
        };
        let clear = Remedy::new(
            Risk::Irreversible,
            clear_all,
            format!("Closes all {noun}, so any export or reindex that still uses one fails."),
        );
        let finding = finding
            .about(crowded.iter().map(|node| &node.name))
            .shown_by(crowded.iter().map(|node| format!("{}: {} of {limit}", node.name, open(node))));
        report.add(setting, finding.fixed_by([more_room, clear]));
    }
    Ok(())
}

pub fn file_descriptors(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    for node in report.sample(facts)?.nodes.values() {
        if let Some(limit) = node.most_files.filter(|limit| reaches(80, node.open_files, *limit)) {
            let cause = "At the limit, shards fail and connections are refused. Raise the limit (ulimit -n, or LimitNOFILE) to 65535 or more, and restart the node.";
            let severity = Severity::critical_if(reaches(95, node.open_files, limit));
            let finding = Finding::new(severity, "A node is running out of file descriptors", cause);
            let evidence = format!("{}: {} of {limit} are open", node.name, node.open_files);
            report.add("file descriptors", finding.about([&node.name]).shown_by([evidence]));
        }
    }
    Ok(())
}

pub fn script_compilations(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(facts)?;
    for node in window.nodes() {
        let refused = node.growth(Counter::ScriptCompilationsRefused);
        if refused > 0 {
            let cause = "More different scripts arrive than script.context.*.max_compilations_rate allows. \
                A client is probably writing values into its scripts: pass them as params.";
            let finding = Finding::warning("Requests with a new script are refused", cause)
                .about([node.name()])
                .shown_by([format!("{}: {refused} refused in {:?}", node.name(), window.length())])
                .causing([Harm::FailsSearches, Harm::FailsWrites]);
            report.add("script compilations", finding);
        }
    }
    Ok(())
}
