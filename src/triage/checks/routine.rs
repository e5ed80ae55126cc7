//! Recognises routine work, and says how far it has come.

use std::collections::BTreeSet;

use super::membership;
use crate::cluster::hosting::Hosting;
use crate::core::error::Result;
use crate::core::id::of_content;
use crate::expr::glob;
use crate::triage::case::Case;
use crate::triage::check::Check;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::series::Role;
use crate::triage::facts::settings::EXCLUDE;
use crate::triage::facts::state::{CopyState, Member, ShardCopy, block};
use crate::triage::remedy::{Precondition, Remedy, Risk};
use crate::triage::report::{Finding, ReportBuilder, Severity, UNREACHABLE, Work};
use crate::triage::words::{count, some_of};

/// This is followed by `name`, `id`, `ip` or `host`.
pub const PINNED: &str = "index.routing.allocation.require._";

/// Returns a text that changes when a node comes or goes, or when a shard that `is_followed` moves or is copied further.
pub fn stage(facts: &ClusterFacts, is_followed: impl Fn(&str, &ShardCopy) -> bool) -> String {
    let Some(state) = facts.state.optional() else { return String::new() };
    let (mut copies, mut indexes) = (Vec::new(), BTreeSet::new());
    for (index, number, all) in state.shards() {
        for copy in all.iter().filter(|copy| is_followed(index, copy)) {
            copies.push((index, number, &copy.node));
            indexes.insert(index);
        }
    }
    let recoveries =
        facts.recoveries.optional().into_iter().flatten().filter(|one| indexes.contains(one.index.as_str()));
    let copied =
        Vec::from_iter(recoveries.map(|one| (&one.stage, one.copied_bytes, one.replayed_operations)));
    of_content(&format!("{:?}", (state.nodes.keys(), copies, copied)))
}

/// Returns how far the copies have come that are being made. New indexes come all the time, and are no progress.
pub fn stage_of_recovery(facts: &ClusterFacts) -> String {
    let is_new =
        |copy: &ShardCopy| copy.unassigned_info.as_ref().is_some_and(|info| info.reason == "INDEX_CREATED");
    stage(facts, |_, copy| {
        matches!(copy.state, CopyState::Initializing | CopyState::Relocating) && !is_new(copy)
    })
}

/// Returns how far these indexes have come.
pub fn stage_of(facts: &ClusterFacts, indexes: &BTreeSet<&str>) -> String {
    stage(facts, |index, _| indexes.contains(index))
}

/// Whether an index is blocked and kept on one node, as a shrink requires, while no client is known to write to it.
pub fn is_ready_to_shrink(Case { facts, catalog, .. }: &Case, index: &str) -> bool {
    let settings = facts.index_settings.optional().and_then(|settings| settings.of(index));
    let is_pinned = settings.is_some_and(|settings| settings.under(PINNED).next().is_some());
    let is_blocked = facts.state.optional().is_some_and(|state| state.has_block(index, block::WRITE));
    let is_write_index = || {
        let mut aliases = facts.aliases.optional().into_iter().flat_map(|all| all.values());
        aliases.any(|alias| alias.write_index.as_deref() == Some(index))
            || (catalog.role(index) == Role::Live
                && catalog.series.iter().any(|series| series.newest == index))
    };
    is_pinned && is_blocked && !is_write_index()
}

/// Marks what nodes bring about by stopping and starting, if someone has announced that they will.
pub fn put_down_to_a_restart(Case { facts, .. }: &Case, is_announced: bool, finding: &mut Finding) {
    let watched = facts.running_watcher();
    let is_followed = |key: &str| watched.is_some_and(|watched| watched.progress.contains_key(key));
    let is_mild = finding.severity == Severity::Warning && !finding.harms_clients;
    let is_strain = |check: Check| {
        check.is_a_symptom() || matches!(check, Check::ManagerElections | Check::FlappingManager)
    };

    if finding.has_root(UNREACHABLE) {
        let may_have_others =
            watched.is_some_and(|watched| watched.has_one_address && watched.node_names.len() > 1);
        if may_have_others && (is_followed(Work::RESTART_KEY) || is_followed(&finding.id)) {
            finding.work = Some((Work::Blackout, String::new()));
        }
    } else if finding.check == Check::Cluster {
        let Some(state) =
            facts.state.optional().filter(|_| is_announced && finding.losses().next().is_none())
        else {
            return;
        };
        if state.routing_table.indices.keys().all(|index| state.has_every_primary(index)) {
            let members = Vec::from_iter(state.nodes.values().map(|node| &node.ephemeral_id));
            finding.work = Some((Work::Handover, of_content(&format!("{members:?}"))));
        }
    } else if finding.is_outage() {
        // A maintenance window covers absent nodes by itself, and only those that it names.
        if is_mild && facts.is_allocation_switched_off() && membership::absent_nodes(facts).len() <= 1 {
            finding.work = Some((Work::Restart, stage_of_recovery(facts)));
        }
    } else if is_mild && finding.checks().all(is_strain) && is_followed(Work::RESTART_KEY) {
        let was_there_before = watched.is_some_and(|watched| watched.opened.contains_key(&finding.id))
            && !is_followed(&finding.id);
        finding.work = (!was_there_before).then(|| (Work::Strain, stage_of_recovery(facts)));
    }
}

fn is_excluded(facts: &ClusterFacts, id: &str, node: &Member, attribute: &str, patterns: &str) -> bool {
    let value = match attribute {
        "_name" => Some(node.name.as_str()),
        "_id" => Some(id),
        "_ip" | "_host" | "_host_ip" | "_publish_ip" => {
            node.transport_address.as_deref().and_then(|address| Some(address.rsplit_once(':')?.0))
        }
        _ => facts
            .sample
            .optional()
            .and_then(|sample| Some(sample.nodes.get(id)?.attributes.get(attribute)?.as_str())),
    };
    value.is_some_and(|value| patterns.split(',').any(|pattern| glob::matches(pattern.trim(), value)))
}

pub fn drains(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    // Amazon's service drains nodes by itself.
    if facts.platform.hosting != Hosting::SelfManaged {
        return Ok(());
    }
    let (settings, state) = (facts.settings.required()?, facts.state.required()?);
    for (setting, patterns) in settings.under(EXCLUDE) {
        let attribute = setting.trim_start_matches(EXCLUDE);
        let excluded =
            state.nodes.iter().filter(|(id, node)| is_excluded(facts, id, node, attribute, patterns));
        let ids: BTreeSet<_> = excluded.map(|(id, _)| id).collect();
        let is_left = |copy: &ShardCopy| copy.node.as_ref().is_some_and(|id| ids.contains(id));
        let left =
            Vec::from_iter(state.shards().flat_map(|(.., copies)| copies).filter(|copy| is_left(copy)));
        if left.is_empty() {
            continue;
        }
        let names = Vec::from_iter(ids.iter().map(|id| state.node_name(id)));
        let moving = left.iter().filter(|copy| copy.state == CopyState::Relocating).count();
        let summary = format!(
            "{} is being drained: {} left, {moving} moving",
            some_of(&names),
            count(left.len(), "shard")
        );
        let cause =
            format!("{setting}={patterns} has the shards leave. One stays if no other node may take it.");
        let give_up = Remedy::reset(Risk::Reversible, settings, [(setting, "")], "Gives up the drain.");
        let finding = Finding::warning(summary, cause)
            .about(names)
            .fixed_by([give_up.only_if(Precondition::MaintenanceIsOver)])
            .part_of(Work::Drain, stage(facts, |_, copy| is_left(copy)));
        report.add(format!("drain by {setting}"), finding);
    }
    Ok(())
}
