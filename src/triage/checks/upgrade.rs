//! An upgrade that was not finished, and what would block the next one.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::error::Result;
use crate::triage::case::Case;
use crate::triage::facts::node_info::NodeInfo;
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::{count, some_of};

/// OpenSearch sets this bit in a version's number, to tell it from Elasticsearch's.
const OPENSEARCH_BIT: u64 = 0x0800_0000;
/// A rolling upgrade to the next major version has to start from these.
const LAST_MINORS: [(u64, u64); 2] = [(1, 3), (2, 19)];
const REMOVED_IN_3: [&str; 4] = [
    "index.knn.algo_param.ef_construction",
    "index.knn.algo_param.m",
    "index.knn.space_type",
    "index.store.hybrid.mmap.extensions",
];

pub fn mixed_versions(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let nodes = facts.node_info.required()?;
    let mut by_version: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in nodes.values() {
        by_version.entry((node.release(), &node.version)).or_default().push(&node.name);
    }
    if by_version.len() > 1 {
        let cause = "A shard cannot move from a newer node to an older one, so replicas may stay unassigned. Finish the upgrade.";
        let advice = Finding::warning("The nodes run different versions", cause)
            .about(by_version.values().rev().skip(1).flatten().copied())
            .shown_by(
                by_version.iter().map(|((_, version), names)| format!("{version}: {}", some_of(names))),
            );
        report.advise("mixed versions", advice);
    }
    let all_plugins: BTreeSet<_> = nodes.values().flat_map(|node| &node.plugins).cloned().collect();
    for node in nodes.values().filter(|node| node.plugins != all_plugins) {
        let cause = "A request or a shard that needs a plugin fails on the nodes that lack it.";
        let evidence = format!("{} lacks {}", node.name, some_of(all_plugins.difference(&node.plugins)));
        report.advise(
            "mixed plugins",
            Finding::warning("The nodes have different plugins", cause)
                .about([&node.name])
                .shown_by([evidence]),
        );
    }
    Ok(())
}

/// Returns the major version of OpenSearch that made an index. Elasticsearch 7 counts as 1, and 6 as 0.
fn major_of(version_created: &str) -> Option<u64> {
    let number: u64 = version_created.parse().ok()?;
    Some(if number & OPENSEARCH_BIT == 0 {
        (number / 1_000_000).saturating_sub(6)
    } else {
        (number ^ OPENSEARCH_BIT) / 1_000_000
    })
}

pub fn blockers(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let settings = facts.index_settings.required()?;
    let nodes = facts.node_info.required()?;
    let Some((major, minor)) = nodes.values().filter_map(NodeInfo::release).min() else { return Ok(()) };
    let next = major.saturating_add(1);

    let is_old = |index: &&str| {
        settings
            .value(index, "index.version.created")
            .and_then(major_of)
            .is_some_and(|made_by| made_by < major)
    };
    let old: Vec<_> = settings.iter().map(|(index, _)| index).filter(is_old).collect();
    if !old.is_empty() {
        let summary = format!("{} would block an upgrade to {next}.0", count(old.len(), "index"));
        let cause = format!(
            "They were created before {major}.0, and a node of {next}.x does not start with such an index. Reindex or delete them."
        );
        report.advise("old indexes", Finding::warning(summary, cause).about(old));
    }
    if let Some((_, last)) =
        LAST_MINORS.into_iter().find(|(of_major, last)| *of_major == major && minor < *last)
    {
        let summary = format!("A rolling upgrade to {next}.0 has to go through {major}.{last}");
        let cause = format!("Nodes of {next}.x do not join a cluster of {major}.{minor}.");
        report.advise("old minor version", Finding::warning(summary, cause));
    }
    if major != 2 {
        return Ok(());
    }
    for (index, own) in settings.iter() {
        for name in REMOVED_IN_3.into_iter().filter(|name| own.get(name).is_some()) {
            let advice = Finding::warning(
                "Indexes have settings that 3.0 removes",
                "Reindex them without those settings before the upgrade.",
            );
            report.advise("removed settings", advice.about([index]).shown_by([name]));
        }
    }
    if settings.iter().any(|(index, _)| settings.is_remote(index)) {
        let cause = "From 3.0, searchable snapshots go only to nodes with the role warm, no longer search. Change the role as each node is upgraded.";
        report.advise(
            "warm role",
            Finding::warning("Searchable snapshots need another node role after an upgrade to 3.0", cause),
        );
    }
    Ok(())
}
