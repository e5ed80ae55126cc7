//! Documents that were stored, and are no longer there.

use super::{add_loss, deviations, with_streams};
use crate::core::error::Result;
use crate::time::{HOUR, span};
use crate::triage::case::Case;
use crate::triage::facts::deviation::{Deviation, Kind};
use crate::triage::facts::snapshots::newest_holding;
use crate::triage::remedy::{Action, Remedy, Rename, Restore, Risk, owned};
use crate::triage::report::{Finding, Harm, ReportBuilder};
use crate::triage::words::count;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    for Deviation { subject: index, since, kind } in deviations(case, report) {
        let ago = span(case.now.saturating_sub(*since));
        let finding = match kind {
            Kind::Deleted { stream, documents, .. } => {
                let summary = format!(
                    "{index} was deleted while it took writes, with {}",
                    count(*documents as usize, "document")
                );
                let exists = case.streams.named(stream).is_some_and(|stream| stream.traffic.stored > 0);
                let now = if exists {
                    " Its clients write to a new index, which lacks the old documents."
                } else {
                    ""
                };
                let finding =
                    Finding::critical(summary, format!("It was deleted {ago} ago.{now}")).involving([stream]);
                let harms = if exists { &[][..] } else { &[Harm::FailsWrites, Harm::FailsSearches] };
                with_streams(case, stream, with_backup(case, index, *since, finding))
                    .causing(harms.iter().copied())
            }
            Kind::Emptied { documents } => {
                let summary =
                    format!("{index} has lost most of its {}", count(*documents as usize, "document"));
                let cause = format!(
                    "They were deleted {ago} ago, as by _delete_by_query. Until then it had only grown."
                );
                with_backup(case, index, *since, Finding::critical(summary, cause))
            }
            Kind::Overwritten { stored, gained } => {
                let summary = format!("New documents in {index} replace each other");
                let cause = "They have IDs that are taken, from their client or from a pipeline. Until now each write added a document.";
                Finding::critical(summary, cause)
                    .shown_by([format!("{stored} writes added {}.", count(*gained as usize, "document"))])
            }
            _ => continue,
        };
        add_loss(report, format!("lost from {index}"), with_streams(case, index, finding.about([index])));
    }
    if !case.is_watched() {
        replaced(case, report)?;
    }
    Ok(())
}

/// Without the watcher's record, a deletion shows as an index that is younger than a snapshot of it.
fn replaced(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    case.facts.window()?;
    let settings = case.facts.index_settings.required()?;
    for stream in case.streams.iter().filter(|stream| stream.traffic.stored > 0) {
        let Some(created) =
            settings.created(stream.live).filter(|created| case.now.saturating_sub(*created) < HOUR)
        else {
            continue;
        };
        let is_restored = settings.of(&format!("restored-{}", stream.live)).is_some();
        if !is_restored
            && case
                .facts
                .repositories
                .optional()
                .is_some_and(|all| newest_holding(all, stream.live, ..created).is_some())
        {
            let summary = format!("{} was deleted and created again, and takes writes", stream.live);
            let cause = format!(
                "It is {} old, but an older snapshot holds an index of that name.",
                span(case.now.saturating_sub(created))
            );
            let finding = with_backup(case, stream.live, created, Finding::warning(summary, cause));
            add_loss(
                report,
                format!("lost from {}", stream.live),
                finding.about([stream.live]).involving(stream.known_as()),
            );
        }
    }
    Ok(())
}

fn with_backup(case: &Case, index: &str, lost: i64, finding: Finding) -> Finding {
    let found = case.facts.repositories.optional().and_then(|all| newest_holding(all, index, ..lost));
    let Some((repository, snapshot)) = found else {
        return finding.shown_by([
            "None of each repository's three newest snapshots is known to hold it. An older one may.",
        ]);
    };
    let age = span(lost.saturating_sub(snapshot.start_time_in_millis));
    let restore = Restore {
        repository: repository.to_owned(),
        snapshot: snapshot.name.clone(),
        indexes: owned([index]),
        rename: Some(Rename::WithPrefix("restored-")),
    };
    let why = format!(
        "Restores it as restored-{index}, and overwrites nothing. A _reindex with op_type=create then brings its documents back."
    );
    finding
        .shown_by([format!(
            "The snapshot {} in {repository} holds it, as it was {age} before the loss.",
            snapshot.name
        )])
        .fixed_by([Remedy::new(Risk::Reversible, Action::Restore(restore), why)])
}
