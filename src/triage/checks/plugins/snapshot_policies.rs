//! Snapshot policies that fail, or have stalled, while they still say that they are enabled.

use crate::core::error::Result;
use crate::time::{MINUTE, span};
use crate::triage::case::Case;
use crate::triage::facts::plugins::snapshot_policies::{Schedule, SnapshotPolicy};
use crate::triage::report::{Finding, Harm, ReportBuilder};
use crate::triage::words::shortened;

/// A policy's job runs every minute, and moves the time of the next snapshot on even during a long one.
const LONGEST_DELAY: i64 = 5 * MINUTE;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    for policy in report.read(&case.facts.plugins.snapshot_policies).into_iter().flatten() {
        if !policy.enabled {
            report.remarks.push(format!("The snapshot policy {} is stopped.", policy.name));
        } else if let Some(repository) = missing_repository(case, policy, report) {
            without_repository(policy, repository, report);
        } else {
            failures(case, policy, report);
            stall(case, policy, report);
        }
    }
    Ok(())
}

fn root(policy: &SnapshotPolicy) -> String {
    format!("snapshot policy {}", policy.name)
}

fn has_failed(schedule: &Schedule) -> bool {
    matches!(schedule.latest_execution.status.as_str(), "FAILED" | "TIME_LIMIT_EXCEEDED")
}

fn is_retrying(schedule: &Schedule) -> bool {
    schedule.latest_execution.status == "RETRYING"
}

fn missing_repository<'a>(
    case: &Case,
    policy: &'a SnapshotPolicy,
    report: &mut ReportBuilder,
) -> Option<&'a str> {
    let registered = report.read(&case.facts.repositories)?;
    policy.repository.as_deref().filter(|name| registered.iter().all(|repository| repository.name != *name))
}

/// A run that has used up its retries keeps no reason, so the missing repository is named from the facts.
fn without_repository(policy: &SnapshotPolicy, repository: &str, report: &mut ReportBuilder) {
    let schedules = [&policy.creation, &policy.deletion];
    let summary = format!("Snapshot policies cannot write to {repository}");
    let cause = format!(
        "The repository {repository} does not exist. Register it again, or name another in the policy."
    );
    let finding = Finding::warning(summary, cause)
        .about([&policy.name])
        .involving([repository])
        .shown_by(schedules.iter().find_map(|schedule| schedule.latest_execution.info.reason()));
    let root = format!("missing repository {repository}");
    if schedules.iter().any(|schedule| has_failed(schedule) || is_retrying(schedule)) {
        report.add(root, finding);
    } else {
        report.advise(root, finding);
    }
}

fn failures(case: &Case, policy: &SnapshotPolicy, report: &mut ReportBuilder) {
    let name = &policy.name;
    // A run that has used up its retries keeps no reason.
    let mut repositories = case.facts.repositories.optional().into_iter().flatten();
    let read_only = repositories
        .find(|repository| repository.is_read_only && policy.repository.as_ref() == Some(&repository.name))
        .map(|repository| {
            format!(
                "The repository {} is registered as readonly, so nothing can be written to it.",
                repository.name
            )
        });
    for (schedule, task) in
        [(&policy.creation, "take a snapshot"), (&policy.deletion, "delete old snapshots")]
    {
        let run = &schedule.latest_execution;
        let cause = run
            .info
            .reason()
            .or(read_only.clone())
            .unwrap_or_else(|| format!("Its last run ended as {}, with no reason given.", run.status));
        let began = run
            .start_time
            .map(|start| format!("The run began {} ago.", span(case.now.saturating_sub(start))));
        let finding = |summary: String| {
            Finding::warning(summary, shortened(&cause))
                .about([name])
                .involving(&policy.repository)
                .shown_by(&began)
        };
        if has_failed(schedule) {
            report.add(root(policy), finding(format!("The snapshot policy {name} failed to {task}")));
        } else if is_retrying(schedule) {
            report.advise(
                root(policy),
                finding(format!("The snapshot policy {name} is trying again to {task}")),
            );
        }
    }
}

fn stall(case: &Case, policy: &SnapshotPolicy, report: &mut ReportBuilder) {
    let Some(due) = policy.creation.trigger.time else { return };
    // A policy that has just been started again still has its old time.
    let delay = case.now.saturating_sub(due.max(policy.enabled_time.unwrap_or(due)));
    if delay <= LONGEST_DELAY {
        return;
    }
    let summary = format!("The snapshot policy {} is {} overdue", policy.name, span(delay));
    let cause =
        "Its job is not running. A red cluster halts it, and it then stays locked for up to 30 minutes.";
    let finding = Finding::warning(summary, cause).about([&policy.name]);
    if case.facts.health.optional().is_some_and(|health| health.status == "red") {
        report.add_symptom(Harm::FailsSearches, root(policy), finding);
    } else {
        report.add(root(policy), finding);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::checks::plugins::testing::*;

    fn with_policy(repository: &str, status: &str, edit: impl Fn(&mut SnapshotPolicy, i64)) -> ClusterFacts {
        let mut facts = healthy();
        let repository = Some(repository.to_owned());
        let mut policy =
            SnapshotPolicy { name: "nightly".to_owned(), enabled: true, repository, ..Default::default() };
        policy.creation.latest_execution.status = status.to_owned();
        policy.creation.trigger.time = Some(facts.minutes_ago(1));
        edit(&mut policy, facts.gathered_at);
        facts.plugins.snapshot_policies.edit().push(policy);
        facts
    }

    #[test]
    fn a_run_that_failed_is_a_finding_and_one_that_is_retried_is_advice() {
        let in_status = |status| with_policy("backups", status, |_, _| {});
        for status in ["", "SUCCESS", "IN_PROGRESS"] {
            in_status(status).is_quiet("snapshot_policies");
        }
        in_status("RETRYING").advice("snapshot_policies", "trying again");
        in_status("FAILED").only_finding("snapshot_policies", "failed to take a snapshot");
        in_status("TIME_LIMIT_EXCEEDED").only_finding("snapshot_policies", "TIME_LIMIT_EXCEEDED");
        with_policy("backups", "SUCCESS", |policy, _| {
            policy.deletion.latest_execution.status = "FAILED".to_owned()
        })
        .only_finding("snapshot_policies", "failed to delete old snapshots");
        with_policy("backups", "FAILED", |policy, _| policy.enabled = false).is_quiet("snapshot_policies");
    }

    #[test]
    fn a_missing_repository_is_named_although_the_run_gives_no_reason() {
        for status in ["FAILED", "RETRYING"] {
            with_policy("gone", status, |_, _| {}).only_finding("snapshot_policies", "gone does not exist");
        }
        with_policy("gone", "SUCCESS", |_, _| {}).advice("snapshot_policies", "gone does not exist");
    }

    #[test]
    fn a_readonly_repository_is_named_although_the_run_gives_no_reason() {
        let mut facts = with_policy("backups", "FAILED", |_, _| {});
        facts.repositories.edit()[0].is_read_only = true;
        facts.only_finding("snapshot_policies", "backups is registered as readonly");
    }

    #[test]
    fn an_overdue_policy_has_stalled_unless_it_was_just_started() {
        let overdue =
            |policy: &mut SnapshotPolicy, now: i64| policy.creation.trigger.time = Some(now - 600_000);
        let mut facts = with_policy("backups", "IN_PROGRESS", overdue);
        facts.only_finding("snapshot_policies", "10 min overdue");
        facts.plugins.snapshot_policies.edit()[0].enabled_time = Some(facts.minutes_ago(1));
        facts.is_quiet("snapshot_policies");
    }
}
