//! Work that ended badly while nobody was waiting for it.

use crate::core::error::Result;
use crate::expr::uri;
use crate::time::span;
use crate::triage::case::Case;
use crate::triage::remedy::Remedy;
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::{count, some_of};

pub fn unfinished_runs(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    if let Some(error) = case.facts.runs.error() {
        return Err(error.clone());
    }
    for (run, left) in case.facts.runs.optional().into_iter().flat_map(|runs| &runs.left_behind) {
        let cause = format!(
            "The run was cut off before it had put back what it set. This does that: masthand undo {run}"
        );
        let finding = Finding::warning(format!("A run of masthand left behind {}", some_of(left)), cause);
        report.add(format!("run {run}"), finding.about([run]));
    }
    Ok(())
}

pub fn failed_tasks(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    for task in case.facts.failed_tasks.required()? {
        let summary = format!("A background task ended with failures: {}", task.description);
        let cause = format!(
            "It stopped {} ago with {}, after {} of {}.",
            span(case.now.saturating_sub(task.ended)),
            task.error_type,
            task.done,
            count(task.total as usize, "document")
        );
        let indexes =
            task.description.split(['[', ']', ',', ' ']).filter(|word| case.streams.of_index(word).is_some());
        let why = "Shows its failures. Mend their cause, and run it again.";
        let fix = uri::segment(&task.id).map(|id| Remedy::look(format!("/_tasks/{id}"), why));
        report.advise(
            format!("failed task {}", task.id),
            Finding::warning(summary, cause).about(indexes).involving([&task.id]).fixed_by(fix),
        );
    }
    Ok(())
}

pub fn dangling_indexes(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(dangling) = report.read(&case.facts.dangling_indexes).filter(|all| !all.is_empty()) else {
        return Ok(());
    };
    let summary =
        format!("The nodes hold {} that the cluster does not know", count(dangling.len(), "dangling index"));
    let cause = "A node brought them from before it joined, or from before they were deleted. Their documents cannot be searched, and take up disk.";
    let why = "Lists them. POST _dangling/UUID?accept_data_loss=true imports one as it is on disk, and DELETE removes it for good.";
    let advice = Finding::warning(summary, cause)
        .about(dangling.iter().map(|index| &index.index_name))
        .shown_by(
            dangling.iter().map(|index| format!("{} has the UUID {}.", index.index_name, index.index_uuid)),
        )
        .fixed_by([Remedy::look("/_dangling", why)]);
    report.advise("dangling indexes", advice);
    Ok(())
}
