//! Snapshots that failed, and backups that are missing or old.

use std::collections::BTreeSet;

use crate::core::error::Result;
use crate::time::{HOUR, span};
use crate::triage::case::Case;
use crate::triage::facts::Fact;
use crate::triage::facts::deviation::Kind;
use crate::triage::facts::indexes::is_internal;
use crate::triage::facts::runs::{BackupCheck, BrokenBackup};
use crate::triage::facts::snapshots::{Repository, Snapshot};
use crate::triage::remedy::{Action, Remedy, Risk, owned};
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::{count, shortened, some_of};

const OLDEST_BACKUP_MILLIS: i64 = 48 * HOUR;
/// A retry names the indexes that were missed, unless there are more than this.
const MOST_NAMED: usize = 50;

/// A name with the very second in it would make each plan stale before anyone could approve it.
fn start_of_the_hour(case: &Case) -> i64 {
    case.now / HOUR * HOUR / 1000
}

/// Tells of each backup that failed its check, until a later check has passed or its repository is gone.
fn unverified(case: &Case, report: &mut ReportBuilder) {
    let Some(runs) = case.facts.runs.optional() else { return };
    let ago = |at: &i64| span(case.now.saturating_sub(*at));
    for (repository, BrokenBackup { at, snapshot, index, reason }) in &runs.broken_backups {
        let lacks_it = |own: &Repository| {
            own.name != *repository || own.snapshots.complete().is_some_and(|all| all.is_empty())
        };
        if case.facts.repositories.complete().is_some_and(|all| all.iter().all(lacks_it)) {
            continue;
        }
        let evidence = format!(
            "That was {} ago. Once it is mended, run masthand verify-backup --repository {repository}",
            ago(at)
        );
        let finding = Finding::critical(
            format!("The snapshot {snapshot} in {repository} cannot be restored"),
            shortened(reason),
        );
        report.add(
            format!("broken backup in {repository}"),
            finding.about([repository]).involving(index).shown_by([evidence]),
        );
    }
    if let Some(BackupCheck { at, obstacle: Some(obstacle) }) = &runs.backup_check {
        let evidence = format!("That was {} ago. Once it is mended, run masthand verify-backup", ago(at));
        report.add(
            "unverified backup",
            Finding::warning("The backup could not be verified", shortened(obstacle)).shown_by([evidence]),
        );
    }
}

pub fn failures(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    unverified(case, report);
    for deviation in case.facts.watched.optional().into_iter().flat_map(|watched| &watched.deviations) {
        if let Kind::BackupGone { snapshot, taken } = &deviation.kind {
            let age = span(case.now.saturating_sub(*taken));
            let cause = format!(
                "It held {snapshot}, from {age} ago, and no other repository has one as new. It was emptied or unregistered."
            );
            report.add(format!("repository {}", deviation.subject), lost(&deviation.subject, cause));
        }
    }
    for Repository { name, snapshots, damage, .. } in case.facts.repositories.required()? {
        let root = format!("repository {name}");
        if let Some(damage) = damage {
            report.add(
                root,
                lost(name, format!("{damage} Its folder or bucket was emptied, or is no longer mounted.")),
            );
            continue;
        }
        match snapshots {
            Fact::Read(snapshots, _) => {
                let failed = snapshots
                    .iter()
                    .filter(|snapshot| snapshot.has_failed() && !is_made_up_for(case, snapshot, snapshots));
                if let Some(latest) = failed.max_by_key(|snapshot| snapshot.start_time_in_millis) {
                    report.add(root, failure(case, name, latest));
                }
            }
            // Any other failure, such as a refusal or a time-out, says nothing about the repository.
            Fact::Failed(error) if error.status == http::StatusCode::INTERNAL_SERVER_ERROR => {
                let finding = Finding::warning(
                    format!("The snapshot repository {name} cannot be read"),
                    shortened(&error.message),
                );
                report.add(root, finding.about([name]));
            }
            Fact::Failed(error) => report.unread(&error.clone().during(format!("Repository [{name}]"))),
            Fact::NotApplicable | Fact::NotCollected => _ = report.read(snapshots),
        }
    }
    Ok(())
}

fn lost(repository: &str, cause: String) -> Finding {
    let why = "Bring back its folder or bucket, or register a repository and take a snapshot. This shows the repositories.";
    Finding::critical(format!("The backups in {repository} are gone"), cause)
        .about([repository])
        .fixed_by([Remedy::look("/_snapshot", why)])
}

/// Returns the indexes that a snapshot missed, and that still exist.
fn missed<'a>(case: &Case, snapshot: &'a Snapshot) -> BTreeSet<&'a str> {
    let mut indexes = snapshot.missed();
    indexes.retain(|index| case.facts.state.optional().is_none_or(|state| state.has_index(index)));
    indexes
}

fn is_made_up_for(case: &Case, failed: &Snapshot, all: &[Snapshot]) -> bool {
    let later: Vec<_> = all
        .iter()
        .filter(|other| other.has_succeeded() && other.start_time_in_millis >= failed.start_time_in_millis)
        .collect();
    !later.is_empty() && missed(case, failed).iter().all(|index| later.iter().any(|other| other.holds(index)))
}

fn failure(case: &Case, repository: &str, snapshot: &Snapshot) -> Finding {
    let reasons: BTreeSet<_> =
        snapshot.reason.iter().chain(snapshot.failures.iter().map(|failure| &failure.reason)).collect();
    let summary = format!(
        "The snapshot {} in {repository} ended as {}, and no later one makes up for it",
        snapshot.name, snapshot.state
    );
    let cause = if reasons.is_empty() {
        "The repository gives no reason.".to_owned()
    } else {
        shortened(&some_of(reasons))
    };
    let missed = missed(case, snapshot);
    let mut finding = Finding::warning(summary, cause)
        .about([repository])
        .involving([&snapshot.name])
        .involving(missed.iter().copied())
        .shown_by([format!(
            "It started {} ago.",
            span(case.now.saturating_sub(snapshot.start_time_in_millis))
        )]);
    let can_succeed = case
        .facts
        .state
        .optional()
        .is_some_and(|state| missed.iter().all(|index| state.has_every_primary(index)));
    if can_succeed {
        let action = Action::TakeSnapshot {
            repository: repository.to_owned(),
            name: format!("{}-retry-{}", snapshot.name, start_of_the_hour(case)),
            indexes: (1..=MOST_NAMED).contains(&missed.len()).then(|| owned(&missed)),
        };
        finding = finding.fixed_by([Remedy::new(
            Risk::Reversible,
            action,
            "Takes a new snapshot of what was missed.",
        )]);
    }
    finding
}

pub fn age(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let repositories = case.facts.repositories.required()?;
    // That backups are gone is a finding, and to say that there are none would only weaken it.
    let mut deviations = case.facts.watched.optional().into_iter().flat_map(|watched| &watched.deviations);
    if deviations.any(|one| matches!(one.kind, Kind::BackupGone { .. }))
        || repositories.iter().any(|one| one.damage.is_some())
    {
        return Ok(());
    }
    let Some(first) = repositories.first() else {
        let cause = "No snapshot repository is registered. Replicas do not protect against a deletion, corruption or the loss of several nodes.";
        report.advise("backups", Finding::warning("The cluster has no backup", cause));
        return Ok(());
    };
    let mut taken = Vec::new();
    for repository in repositories {
        let usable = repository.snapshots.required()?.iter().filter(|snapshot| !snapshot.has_failed());
        taken
            .extend(usable.map(|snapshot| (snapshot.start_time_in_millis, &snapshot.name, &repository.name)));
    }
    let (advice, repository) = match taken.into_iter().max() {
        None => (
            Finding::warning("The cluster has no backup", "No repository holds a snapshot that succeeded."),
            &first.name,
        ),
        Some((started, ..)) if case.now.saturating_sub(started) < OLDEST_BACKUP_MILLIS => {
            return left_out(case, repositories, report);
        }
        Some((started, snapshot, repository)) => {
            let summary = format!("The newest backup is {} old", span(case.now.saturating_sub(started)));
            (
                Finding::warning(
                    summary,
                    format!("No snapshot has succeeded since {snapshot} in {repository}."),
                ),
                repository,
            )
        }
    };
    let name = format!("manual-{}", start_of_the_hour(case));
    let action = Action::TakeSnapshot { repository: repository.clone(), name, indexes: None };
    let take_one = [Remedy::new(
        Risk::Reversible,
        action,
        "Takes a snapshot now. Have a policy or a job take them regularly.",
    )];
    report.advise("backups", advice.about([repository]).fixed_by(take_one));
    Ok(())
}

/// Retired indexes are not judged, because an old snapshot that was not read may hold them.
fn left_out(case: &Case, repositories: &[Repository], report: &mut ReportBuilder) -> Result<()> {
    let settings = case.facts.index_settings.required()?;
    let mut indexes = Vec::new();
    for (index, _) in settings.iter() {
        let is_old = settings
            .created(index)
            .is_some_and(|created| case.now.saturating_sub(created) >= OLDEST_BACKUP_MILLIS);
        let is_unsaved = repositories.iter().all(|repository| repository.unsaved.contains(index));
        if is_old && is_unsaved && case.catalog.may_take_writes(index) && !is_internal(index) {
            indexes.push(index);
        }
    }
    if !indexes.is_empty() {
        let cause =
            "Snapshots are being taken, but not of these. Add them to the policy or the job that takes them.";
        let advice = Finding::warning(format!("No backup holds {}", count(indexes.len(), "index")), cause);
        report.advise("indexes without a backup", advice.about(indexes));
    }
    Ok(())
}
