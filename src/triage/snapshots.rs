//! Snapshots that failed, and that no later one has made up for.

use std::collections::BTreeSet;

use serde_json::json;

use super::fix::Fix;
use super::words::{shortened, some_of, span};
use super::{Case, Finding, ReportBuilder, Severity, known};
use crate::core::error::Result;
use crate::expr::uri;
use crate::triage::facts::{Repository, Snapshot};

pub fn check(case: &Case, sheet: &mut ReportBuilder) -> Result<()> {
    for Repository { name, snapshots } in known(&case.vitals.repositories)? {
        match snapshots {
            Ok(snapshots) => {
                let failed = snapshots
                    .iter()
                    .filter(|snapshot| snapshot.has_failed() && !is_made_up_for(case, snapshot, snapshots));
                if let Some(latest) = failed.max_by_key(|snapshot| snapshot.start_time_in_millis) {
                    sheet.add(format!("repository {name}"), failure(case, name, latest));
                }
            }
            // Any other failure, such as a refusal or a time-out, says nothing about the repository.
            Err(error) if error.status == http::StatusCode::INTERNAL_SERVER_ERROR => {
                let finding = Finding::new(
                    Severity::Warning,
                    format!("The snapshot repository {name} cannot be read"),
                    shortened(&error.message),
                );
                sheet.add(format!("repository {name}"), finding.about([name]));
            }
            Err(error) => sheet.could_not_check(&error.clone().during(format!("Repository [{name}]"))),
        }
    }
    Ok(())
}

/// The indexes that a snapshot missed, and that still exist.
fn missed<'a>(case: &Case, snapshot: &'a Snapshot) -> BTreeSet<&'a str> {
    let mut indexes: BTreeSet<_> = snapshot.failures.iter().map(|failure| failure.index.as_str()).collect();
    if indexes.is_empty() {
        indexes.extend(snapshot.indices.iter().map(String::as_str));
    }
    indexes.retain(|index| case.vitals.state.as_ref().map_or(true, |state| state.has_index(index)));
    indexes
}

fn is_made_up_for(case: &Case, failed: &Snapshot, all: &[Snapshot]) -> bool {
    let later: Vec<_> = all
        .iter()
        .filter(|other| other.state == "SUCCESS" && other.start_time_in_millis >= failed.start_time_in_millis)
        .collect();
    let saved: BTreeSet<_> = later.iter().flat_map(|other| &other.indices).map(String::as_str).collect();
    !later.is_empty() && missed(case, failed).is_subset(&saved)
}

fn failure(case: &Case, repository: &str, snapshot: &Snapshot) -> Finding {
    let reasons: BTreeSet<_> =
        snapshot.reason.iter().chain(snapshot.failures.iter().map(|failure| &failure.reason)).collect();
    let summary = format!(
        "The snapshot {} in {repository} ended as {}, and no later one makes up for it",
        snapshot.name, snapshot.state
    );
    let missed = missed(case, snapshot);
    let can_succeed = case
        .vitals
        .state
        .as_ref()
        .is_ok_and(|state| missed.iter().all(|index| state.has_every_primary(index)));
    let retry = uri::segment(repository)
        .zip(uri::segment(&format!("{}-retry-{}", snapshot.name, case.now / 1000)))
        .filter(|_| can_succeed);
    let only_missed = (1..=50).contains(&missed.len()).then(|| json!({"indices": missed}));
    let cause = if reasons.is_empty() {
        "The repository gives no reason.".to_owned()
    } else {
        shortened(&some_of(reasons))
    };
    Finding::new(Severity::Warning, summary, cause)
        .about([repository, &snapshot.name])
        .about(missed)
        .shown_by([format!(
            "It started {} ago.",
            span(case.now.saturating_sub(snapshot.start_time_in_millis))
        )])
        .fixed_by(retry.map(|(repository, name)| {
            Fix::new(
                "PUT",
                format!("/_snapshot/{repository}/{name}"),
                only_missed,
                "Takes a new snapshot of what was missed.",
            )
        }))
}
