//! Whether the cluster answers, has a manager, and hears from all of its nodes.

use super::words::count;
use super::{Case, Finding, ReportBuilder, Severity, known};
use crate::core::error::Result;

pub fn check(Case { vitals, .. }: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    if let (Err(error), Err(_)) = (&vitals.health, &vitals.state)
        && error.is_silence()
    {
        sheet.add(
            "unreachable",
            Finding::new(Severity::Critical, "The cluster cannot be reached", &error.message),
        );
    }
    let state = known(&vitals.state)?;
    if !state.has_manager() {
        let cause = "No cluster manager is elected: too few of the nodes that can be one are running, or they cannot reach \
            each other. Start the missing nodes. The nodes' logs name them, after \"cluster-manager not discovered\".";
        let finding = Finding::new(
            Severity::Critical,
            "The cluster has no cluster manager, so it takes no writes",
            cause,
        );
        let caveat = "What follows is the last state that the node which was asked had heard of.";
        sheet
            .add("no manager", finding.about(state.nodes.values().map(|node| &node.name)).shown_by([caveat]));
    }
    let silent = vitals.load.as_ref().map_or(&[][..], |load| &load.silent);
    if !silent.is_empty() {
        let names = silent.iter().map(|id| state.nodes.get(id).map_or(id, |node| &node.name));
        let cause = "They are in the cluster's state but gave no statistics. They may be stopped, cut off, or paused for garbage collection.";
        let finding = Finding::new(
            Severity::Critical,
            format!("No answer from {}", count(silent.len(), "node")),
            cause,
        );
        sheet.add(if state.has_manager() { "silent nodes" } else { "no manager" }, finding.about(names));
    }
    Ok(())
}
