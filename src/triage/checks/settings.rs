//! Settings that were left behind, or that leave the cluster open to a mistake.

use std::collections::BTreeSet;

use crate::cluster::hosting::Hosting;
use crate::core::error::Result;
use crate::triage::case::Case;
use crate::triage::remedy::{Action, Precondition, Remedy, Risk};
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::{count, some_of};

const REQUIRES_NAME: &str = "action.destructive_requires_name";
/// Operators change these for a move or a restart. Each comes with its stock value and its effect.
const TEMPORARY: [(&str, &str, &str); 10] = [
    ("cluster.routing.allocation.exclude.", "", "keeps shards off nodes"),
    ("cluster.routing.allocation.disk.threshold_enabled", "true", "lets disks fill up"),
    ("cluster.routing.rebalance.enable", "all", "stops shards from being evened out"),
    ("cluster.routing.allocation.cluster_concurrent_rebalance", "2", "changes how many shards move at once"),
    (
        "cluster.routing.allocation.cluster_concurrent_recoveries",
        "-1",
        "changes how many shards move at once",
    ),
    ("cluster.routing.allocation.node_concurrent_recoveries", "2", "changes how many shards recover at once"),
    (
        "cluster.routing.allocation.node_concurrent_incoming_recoveries",
        "2",
        "changes how many shards recover at once",
    ),
    (
        "cluster.routing.allocation.node_concurrent_outgoing_recoveries",
        "2",
        "changes how many shards recover at once",
    ),
    (
        "cluster.routing.allocation.node_initial_primaries_recoveries",
        "4",
        "changes how many shards recover at once",
    ),
    ("indices.recovery.max_bytes_per_sec", "40mb", "changes how fast shards are copied"),
];

pub fn archived(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let settings = facts.settings.required()?;
    let archived = settings.under("archived.");
    if !archived.is_empty() {
        let cause = format!(
            "{} was archived, because the nodes no longer know it, as after an upgrade or the removal of a plugin.",
            some_of(archived.keys())
        );
        // The cluster refuses any change that leaves one behind, so they are all removed at once.
        let fix = Remedy::reset(
            Risk::Irreversible,
            settings,
            archived.keys().map(|name| (*name, "")),
            "Removes the archived settings, which have no effect.",
        );
        let finding =
            Finding::warning("Cluster settings cannot be changed until the archived ones are removed", cause);
        report.add("archived settings", finding.about(archived.keys().copied()).fixed_by([fix]));
    }
    let with_archived =
        facts.index_settings.required()?.iter().filter(|(_, own)| own.under("archived.").next().is_some());
    let indexes: BTreeSet<_> = with_archived.map(|(index, _)| index).collect();
    if !indexes.is_empty() {
        let summary = format!(
            "The settings of {} cannot be changed until the archived ones are removed",
            count(indexes.len(), "index")
        );
        let cause = "The nodes no longer know those settings. Close the index, set archived.* to null, and open it again.";
        report.add("archived index settings", Finding::warning(summary, cause).about(indexes));
    }
    Ok(())
}

pub fn leftovers(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let settings = facts.settings.required()?;
    // Amazon's service sets these itself.
    if facts.platform.hosting != Hosting::SelfManaged {
        return Ok(());
    }
    for (prefix, stock, effect) in TEMPORARY {
        for (name, value) in settings.under(prefix) {
            if settings.is_set(name) && !value.eq_ignore_ascii_case(stock) {
                let advice = Finding::warning(
                    format!("The setting {name} may have been left behind"),
                    format!("{name}={value} {effect}."),
                );
                report.advise(
                    name,
                    advice.about([name]).fixed_by([Remedy::reset(
                        Risk::Reversible,
                        settings,
                        [(name, stock)],
                        "Removes the setting.",
                    )
                    .only_if(Precondition::MaintenanceIsOver)]),
                );
            }
        }
    }
    let exclusions = &facts.coordination.required()?.exclusions;
    if !exclusions.is_empty() {
        let cause = "Voting exclusions are for taking nodes out of a cluster. An excluded node cannot help to elect a manager.";
        let why = "Clears the exclusions. Check first that the nodes have been removed, or are to stay.";
        let advice = Finding::warning("Voting exclusions may have been left behind", cause)
            .about(exclusions.iter().map(|exclusion| &exclusion.node_name))
            .fixed_by([Remedy::new(Risk::Reversible, Action::ClearVotingExclusions, why)]);
        report.advise("voting exclusions", advice);
    }
    Ok(())
}

pub fn wildcard_deletes(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let settings = facts.settings.required()?;
    if settings.get(REQUIRES_NAME) == Some("false") && facts.platform.hosting == Hosting::SelfManaged {
        let fix = Remedy::set(
            Risk::Reversible,
            settings,
            [(REQUIRES_NAME, true.into())],
            "Makes deleting, closing and opening take exact names.",
        );
        let advice = Finding::warning(
            "One DELETE with a wildcard can remove every index",
            format!("{REQUIRES_NAME} is false."),
        );
        report.advise(REQUIRES_NAME, advice.fixed_by([fix]));
    }
    Ok(())
}
