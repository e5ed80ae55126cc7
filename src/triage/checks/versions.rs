//! An upgrade that was not finished.

use std::collections::{BTreeMap, BTreeSet};

use crate::core::error::Result;
use crate::triage::case::Case;
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::some_of;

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
