//! Changes in what a stream's clients send: none at all, none from one host, or ever new fields.

use super::{add_loss, deviations, with_streams};
use crate::core::error::Result;
use crate::expr::uri;
use crate::time::{DAY, HOUR, span};
use crate::triage::case::Case;
use crate::triage::facts::deviation::{Deviation, Kind};
use crate::triage::facts::watched::Silence;
use crate::triage::remedy::Remedy;
use crate::triage::report::{Finding, Harm, ReportBuilder};
use crate::triage::words::{count, some_of};

/// A stream that pauses for this long may well pause for a whole weekend too.
const NIGHTLY_PAUSE: i64 = 4 * HOUR;

pub fn silences(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let Some(watched) = report.read(&case.facts.watched) else { return Ok(()) };
    for Silence { stream, length, longest_pause, habit, is_busy } in &watched.silences {
        let summary = format!("{stream} has received no documents for {}", span(*length));
        let cause = format!(
            "In the {} before that, it never paused for more than {}. Check whatever ships to it.",
            span(*habit),
            span(*longest_pause)
        );
        let finding = with_streams(case, stream, Finding::warning(summary, cause).about([stream]));
        let habit_needed = if *longest_pause < NIGHTLY_PAUSE { DAY } else { 7 * DAY };
        let root = format!("silent {stream}");
        if !is_busy && *habit < habit_needed {
            report.advise(format!("stopped {stream}"), finding);
        } else if report.cause_touching(&finding).is_some() {
            add_loss(report, root, finding);
        } else {
            report.add_symptom(Harm::FailsWrites, root, finding);
        }
    }
    for Deviation { subject: stream, kind, .. } in &watched.deviations {
        let Kind::SilentHosts { hosts, others } = kind else { continue };
        let names = || hosts.iter().map(|(host, _)| host);
        let summary = format!("{stream} gets no new documents from {}", some_of(names()));
        let cause = format!(
            "It still gets them from {}. Check the shipper there, and its clock.",
            count(*others, "other host")
        );
        let evidence =
            hosts.iter().map(|(host, length)| format!("{host} has been silent for {}.", span(*length)));
        let finding = Finding::warning(summary, cause).about(names()).involving([stream]).shown_by(evidence);
        add_loss(report, format!("silent hosts of {stream}"), with_streams(case, stream, finding));
    }
    Ok(())
}

pub fn new_fields(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    for Deviation { subject: stream, kind, .. } in deviations(case, report) {
        let Kind::NewFields { prefix, gained, within } = kind else { continue };
        let summary = format!("{stream} keeps gaining fields named {prefix}*");
        let cause = format!(
            "It gained {gained} of them in {}, so a client makes up field names from its data. At the field limit, its documents will be refused.",
            span(*within)
        );
        let why = "Shows the new fields. Have the client send those names as values, or map their object as flat_object in the template and roll over.";
        let live = case.streams.named(stream).and_then(|stream| uri::segment(stream.live));
        let fields = uri::segment(&format!("{prefix}*"));
        let fix = live
            .zip(fields)
            .map(|(index, fields)| Remedy::look(format!("/{index}/_mapping/field/{fields}"), why));
        let finding =
            with_streams(case, stream, Finding::warning(summary, cause).about([stream]).fixed_by(fix));
        let cause = report.cause_touching(&finding).unwrap_or_default().to_owned();
        report.add_effect(&cause, format!("new fields in {stream}"), finding);
    }
    Ok(())
}
