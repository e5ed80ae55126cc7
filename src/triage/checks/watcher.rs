//! The operator's own runbooks, and whatever keeps the watcher from seeing or from telling anyone.

use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::{MINUTE, span};
use crate::triage::case::Case;
use crate::triage::facts::indexes::CANARY_INDEX;
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::{count, shortened};

/// A check that is blind for less than this is only a gap in the history.
const LASTING_MILLIS: i64 = 5 * MINUTE;

pub fn runbooks(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(watched) = report.read(&case.facts.watched) else { return Ok(()) };
    for runbook in &watched.runbooks {
        let name = &runbook.name;
        for unmet in &runbook.unmet {
            let summary =
                format!("The runbook {name} did not get what it expects from its step {}", unmet.step);
            let finding = Finding::new(
                Severity::critical_if(runbook.is_critical),
                summary,
                shortened(&unmet.to_string()),
            );
            report.add(
                format!("runbook {name} {}", unmet.step),
                finding.about([name]).involving([&unmet.step]),
            );
        }
        if let Some(reason) = &runbook.unjudged {
            report.gap(Gap::Unchecked(format!("The runbook {name} could not judge everything: {reason}")));
        }
    }
    Ok(())
}

pub fn canary(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    if let Some(reason) = report.read(&case.facts.watched).and_then(|watched| watched.canary_failure.as_ref())
    {
        let finding =
            Finding::critical("The canary document was not written, found and deleted", shortened(reason));
        // A cluster that gives no answer at all has its own finding.
        if case.facts.total_failure().is_none() {
            report.add_symptom(Harm::FailsWrites, "canary", finding.about([CANARY_INDEX]));
        }
    }
    Ok(())
}

pub fn notifications(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(watched) = report.read(&case.facts.watched) else { return Ok(()) };
    for receiver in &watched.failing_receivers {
        let summary = format!("The receiver {} takes no notifications", receiver.name);
        let evidence = format!(
            "It has failed for {}, with {} waiting. Sending is tried until it succeeds.",
            span(case.now - receiver.since),
            count(receiver.waiting, "message")
        );
        let finding =
            Finding::new(Severity::critical_if(receiver.misses_critical), summary, &receiver.reason);
        report
            .add(format!("receiver {}", receiver.name), finding.about([&receiver.name]).shown_by([evidence]));
    }
    Ok(())
}

/// This finds nothing, but makes changes that go unrecorded a gap like any other.
pub fn changes(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(watched) = report.read(&case.facts.watched) else { return Ok(()) };
    for reason in &watched.unseen_changes {
        report.gap(Gap::Unchecked(reason.clone()));
    }
    Ok(())
}

/// People take the watcher's silence for good news, so it has to say when it is silent for another reason.
pub fn itself(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(watched) = report.read(&case.facts.watched) else { return Ok(()) };
    if let Some(reason) = &watched.store_failure {
        let finding = Finding::warning("The watcher cannot store its history", shortened(reason))
            .shown_by(["It goes on from memory, so a restart now loses what it has seen since."]);
        report.add("watcher's store", finding.about(["store"]));
    }
    if let Some(reason) = &watched.refusal {
        let finding = Finding::critical("The watcher cannot read the cluster", shortened(reason))
            .shown_by(["Check the cluster, any proxy in front of it, and [watch_account] in the settings."]);
        report.add("watcher refused", finding.about(["access"]));
    }
    let is_outage = case.facts.total_failure().is_some()
        || case.facts.state.optional().is_some_and(|state| !state.has_manager())
        || case.facts.sample.optional().is_some_and(|sample| sample.unresponsive().next().is_some());
    let lasting = watched.blind_since.iter().filter(|(_, since)| case.now - **since >= LASTING_MILLIS);
    let blind: Vec<_> = lasting
        .filter_map(|(check, _)| Some((check.name(), report.hiding_gap(*check)?.to_string())))
        .collect();
    for (check, reason) in blind {
        if is_outage {
            // The outage has been told, and a second message about it would only be noise.
            report.gap(Gap::Skipped(
                "Blind checks are put down to the outage for as long as it lasts.".to_owned(),
            ));
            break;
        }
        let finding =
            Finding::warning("Some of the watcher's checks cannot see", "A fault there would go untold.");
        report.add("blind checks", finding.about([check]).shown_by([reason]));
    }
    Ok(())
}
