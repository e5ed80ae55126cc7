//! Lifecycle policies that have stopped moving their indexes on. Such an index is neither rolled over
//! nor deleted, and grows until the disk is full.

mod rollover;
mod unmanaged;

use std::collections::BTreeMap;

pub use unmanaged::check as unmanaged;

use super::{is_off, switch_on};
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::{HOUR, span};
use crate::triage::case::Case;
use crate::triage::facts::plugins::lifecycle::{Lifecycle, ManagedIndex};
use crate::triage::remedy::{Action, Remedy, Risk, Step, owned};
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::{count, shortened, some_of};

const SWITCH: &str = "plugins.index_state_management.enabled";
const LONGEST_ACTION: i64 = 24 * HOUR;
/// These wait for a condition, which may rightly take months.
const WAITING_ACTIONS: [&str; 2] = ["rollover", "transition"];

/// Indexes by name, which are at the same action of the same policy.
type Group<'a> = BTreeMap<&'a str, &'a ManagedIndex>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Failed,
    /// A step failed in a way that one of the plugin's own retries may get past.
    Retrying,
    Stuck,
    Disabled,
}

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(lifecycle) = report.read(&case.facts.plugins.lifecycle) else { return Ok(()) };
    if lifecycle.total > lifecycle.managed.len() {
        let listed = lifecycle.managed.len();
        report.gap(Gap::Capped(format!(
            "The plugin listed only {listed} of {} managed indexes.",
            lifecycle.total
        )));
    }
    let is_switched_off = is_off(&case.facts.settings, SWITCH);
    paused(case, lifecycle, is_switched_off, report);

    let mut groups: BTreeMap<_, Group> = BTreeMap::new();
    for (index, managed) in &lifecycle.managed {
        // While the plugin is off, only a failure is an index's own trouble.
        if let Some(trouble) = trouble(case, index, managed)
            && (trouble == Trouble::Failed || !is_switched_off)
        {
            groups
                .entry((trouble, &managed.policy_id, &managed.action.name))
                .or_default()
                .insert(index, managed);
        }
    }
    for ((trouble, policy, action), group) in groups {
        let indexes = count(group.len(), "index");
        let root = format!("lifecycle {policy} {action}");
        match trouble {
            Trouble::Failed => {
                let what =
                    if action.is_empty() { "to start".to_owned() } else { format!("at its {action} action") };
                let finding =
                    described(format!("The policy {policy} has failed {what} on {indexes}"), &group);
                report.add(root, finding.fixed_by(repair_and_retry(case, lifecycle, policy, action, &group)));
            }
            Trouble::Stuck => {
                let since =
                    group.values().filter_map(|managed| managed.action.start_time).min().unwrap_or(case.now);
                let how_long = span(case.now.saturating_sub(since));
                let summary = format!(
                    "The policy {policy} has been at its {action} action for {how_long} on {indexes}"
                );
                report.add(root, described(summary, &group));
            }
            Trouble::Retrying => {
                report.advise(
                    root,
                    described(
                        format!("The policy {policy} is retrying its {action} action on {indexes}"),
                        &group,
                    ),
                );
            }
            Trouble::Disabled => {
                let cause =
                    format!("Its job has neither failed nor finished, but is disabled. Check {SWITCH}.");
                let finding =
                    Finding::warning(format!("The policy {policy} does not run on {indexes}"), cause);
                report.advise(format!("lifecycle {policy} disabled"), finding.about(group.into_keys()));
            }
        }
    }
    Ok(())
}

fn trouble(case: &Case, index: &str, managed: &ManagedIndex) -> Option<Trouble> {
    let action = &managed.action;
    let status = managed.step.step_status.as_str();
    if managed.policy_completed {
        return None;
    }
    if managed.has_given_up() {
        return Some(Trouble::Failed);
    }
    if managed.is_retrying() {
        let is_hopeless = action.name == "rollover" && rollover::obstacle(case, index).is_some();
        return Some(if is_hopeless { Trouble::Failed } else { Trouble::Retrying });
    }
    // An index that awaits a retry has no step, and is disabled until its next run.
    if status.is_empty() {
        return None;
    }
    if managed.enabled == Some(false) {
        return Some(Trouble::Disabled);
    }
    let is_old = action.start_time.is_some_and(|start| case.now.saturating_sub(start) > LONGEST_ACTION);
    let is_unfinished = status != "completed" && !WAITING_ACTIONS.contains(&action.name.as_str());
    (is_old && is_unfinished).then_some(Trouble::Stuck)
}

/// Reports what halts every policy at once.
fn paused(case: &Case, lifecycle: &Lifecycle, is_switched_off: bool, report: &mut ReportBuilder) {
    let under_way =
        lifecycle.managed.iter().filter(|(_, managed)| !managed.policy_completed && !managed.has_given_up());
    let indexes: Vec<_> = under_way.map(|(index, _)| index).collect();
    if indexes.is_empty() {
        return;
    }
    let number = count(indexes.len(), "index");
    if is_switched_off {
        let summary = format!("Index State Management is switched off, so policies have halted on {number}");
        let (risk, why) =
            if lifecycle.managed.values().any(|managed| lifecycle.may_delete(&managed.policy_id)) {
                (
                    Risk::MayLoseData,
                    "Switches it on again. Each policy then catches up, which includes deleting what is due.",
                )
            } else {
                (Risk::Irreversible, "Switches it on again. Each policy then catches up.")
            };
        let finding = Finding::warning(summary, format!("{SWITCH} is false.")).about(indexes);
        report.add(SWITCH, finding.fixed_by([switch_on(risk, &case.facts.settings, SWITCH, why)]));
    } else if case.facts.health.optional().is_some_and(|health| health.status == "red") {
        report.remarks.push(format!(
            "While the cluster is red, lifecycle policies neither roll over nor delete ({number})."
        ));
    }
}

/// The cause is the first index's reason. Other reasons are evidence.
fn described(summary: String, group: &Group) -> Finding {
    let mut by_wording = BTreeMap::new();
    let mut first = None;
    for (index, managed) in group {
        let reason = managed.info.reason().unwrap_or_else(|| "The plugin gives no reason.".to_owned());
        let wording = reason.replace(index, "");
        match &first {
            None => first = Some((wording, reason)),
            Some((same, _)) if *same == wording => {}
            Some(_) => _ = by_wording.entry(wording).or_insert(reason),
        }
    }
    let cause = first.map(|(_, reason)| shortened(&reason)).unwrap_or_default();
    Finding::warning(summary, cause).about(group.keys().copied()).shown_by(by_wording.into_values())
}

/// A repair alone does nothing for an index that has given up, and neither does a retry alone.
fn repair_and_retry(
    case: &Case,
    lifecycle: &Lifecycle,
    policy: &str,
    action: &str,
    group: &Group,
) -> Option<Remedy> {
    let mut steps = Vec::new();
    if action == "rollover" {
        steps = rollover::repairs(case, group.keys().copied());
    }
    let given_up = owned(group.iter().filter(|(_, managed)| managed.has_given_up()).map(|(index, _)| index));
    if !given_up.is_empty() {
        let mut why = "Retries the action within minutes, which works once the cause is gone.".to_owned();
        let unrepaired =
            rollover::beyond_repair(case, group.keys().copied().filter(|_| action == "rollover"));
        if !unrepaired.is_empty() {
            why += &format!(
                " First give {} a write alias that its clients use, and name that in {}.",
                some_of(unrepaired),
                rollover::ALIAS_SETTING
            );
        }
        steps.push(Step::new(Action::RetryPolicy(given_up), why));
    }
    if action != "delete" && !lifecycle.may_delete(policy) {
        return (!steps.is_empty()).then(|| Remedy::of_steps(Risk::Irreversible, steps));
    }
    steps.last_mut()?.why += " The policy then goes on, and may delete an index that is due.";
    Some(Remedy::of_steps(Risk::MayLoseData, steps))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::checks::plugins::testing::*;
    use crate::triage::report::Status;

    #[test]
    fn indexes_that_wait_or_are_done_are_quiet() {
        let mut facts = healthy();
        facts.manage("logs-000003", "rollover", "condition_not_met", 90 * 24 * 60);
        facts.manage("logs-000002", "transition", "condition_not_met", 90 * 24 * 60);
        facts.manage("logs-000001", "force_merge", "condition_not_met", 60);
        facts.manage("orders", "rollover", "", 0).enabled = Some(false);
        let done = facts.manage("archive-2024", "", "", 0);
        done.policy_completed = true;
        done.enabled = Some(false);
        facts.is_quiet("lifecycle");
    }

    #[test]
    fn indexes_that_failed_alike_are_one_finding_with_one_retry() {
        let mut facts = healthy();
        for index in ["logs-000001", "logs-000002"] {
            let managed = facts.manage(index, "snapshot", "failed", 5);
            managed.action.failed = true;
            managed.info.cause = "[absent] missing".to_owned();
        }
        let finding = facts.only_finding("lifecycle", "[absent] missing");
        assert!(finding.evidence.is_empty());
        assert_eq!(finding.fix[0].uri, "/_plugins/_ism/retry/logs-000001,logs-000002");
    }

    #[test]
    fn retrying_a_deletion_loses_data() {
        let mut facts = healthy();
        facts.manage("logs-000001", "delete", "failed", 5);
        facts.advice("lifecycle", "is retrying its delete action");
        facts.manage("logs-000001", "delete", "failed", 5).retry_info.failed = true;
        assert!(facts.only_finding("lifecycle", "has failed").fix[0].loses_data);
    }

    #[test]
    fn a_day_at_one_action_is_stuck() {
        let mut facts = healthy();
        facts.manage("logs-000001", "force_merge", "condition_not_met", 25 * 60);
        facts.only_finding("lifecycle", "at its force_merge action for 25 h");
    }

    #[test]
    fn switching_the_plugin_off_matters_only_if_it_has_work() {
        let mut facts = healthy();
        facts.set(SWITCH, "false").is_quiet("lifecycle");
        facts.manage("logs-000003", "rollover", "condition_not_met", 5).enabled = Some(false);
        facts.only_finding("lifecycle", "switched off");
        facts.set(SWITCH, "true").advice("lifecycle", "does not run");
    }

    #[test]
    fn indexes_that_were_not_listed_rule_out_ok() {
        let mut facts = healthy();
        facts.plugins.lifecycle.edit().total = 10_001;
        assert_eq!(facts.report().status, Status::Unknown);
        facts.plugins.lifecycle = refused();
        assert_eq!(facts.report().status, Status::Unknown);
    }

    #[test]
    fn whatever_lets_a_policy_go_on_may_lose_data_unless_the_policy_is_known_not_to_delete() {
        for deletes in [Some(false), Some(true), None] {
            let mut facts = healthy();
            let policies = facts.plugins.lifecycle.edit().policies.edit();
            policies.extend(deletes.map(|deletes| {
                (
                    "logs".to_owned(),
                    crate::triage::facts::plugins::lifecycle::Policy { deletes, templates: Vec::new() },
                )
            }));
            facts.manage("logs-000001", "force_merge", "failed", 5).action.failed = true;
            assert_eq!(
                facts.only_finding("lifecycle", "has failed").fix[0].loses_data,
                deletes != Some(false)
            );

            facts.manage("logs-000001", "transition", "condition_not_met", 5);
            facts.set(super::SWITCH, "false");
            assert_eq!(
                facts.only_finding("lifecycle", "switched off").fix[0].loses_data,
                deletes != Some(false)
            );
        }
    }
}
