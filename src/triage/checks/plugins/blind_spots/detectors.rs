//! Detectors that detect nothing, although nobody stopped them.

use super::Sources;
use crate::cluster::detectors::State;
use crate::time::DAY;
use crate::triage::case::Case;
use crate::triage::checks::plugins::{is_off, switch_on};
use crate::triage::remedy::{Action, Precondition, Remedy, Risk};
use crate::triage::report::{Finding, ReportBuilder};
use crate::triage::words::shortened;

const SWITCH: &str = "plugins.anomaly_detection.enabled";

pub fn check<'a>(case: &Case<'a>, sources: &Sources<'a>, report: &mut ReportBuilder) {
    let detection = &case.facts.plugins.detection;
    let listed = detection.detectors.optional();
    if is_off(&case.facts.settings, SWITCH)
        && detection.detectors.complete().is_none_or(|all| !all.is_empty())
    {
        let summary = "Anomaly Detection is switched off, so no detector runs";
        let fix = switch_on(Risk::Reversible, &case.facts.settings, SWITCH, "Switches it on again.");
        report.add(SWITCH, Finding::critical(summary, format!("{SWITCH} is false.")).fixed_by([fix]));
    }
    for (id, detector) in listed.into_iter().flatten() {
        let how = match detector.state {
            State::Failing => "says RUNNING, but its newest result is an error",
            State::Failed => "has stopped with an error",
            State::Initializing if detector.error.is_some() => "cannot finish starting",
            State::Initializing | State::Running | State::Disabled => continue,
        };
        let cause = shortened(detector.error.as_deref().unwrap_or("Its task gives no reason."));
        let mut failure =
            Finding::warning(format!("The detector {} {how}", detector.name), cause).about([&detector.name]);
        if let Some(fault) = sources.fault_of(&detector.indices) {
            failure = failure.involving(fault.names.iter().copied()).shown_by([fault.cause()]);
        } else if detector.state == State::Failed && detection.is_installed {
            failure = failure.fixed_by([Remedy::new(
                Risk::Reversible,
                Action::StartDetector(id.clone()),
                "Starts it again.",
            )
            .only_if(Precondition::CauseIsGone)]);
        }
        if detector.state == State::Failed {
            // The plugin ignores a request to stop it again, so nobody can say that it is to stay stopped.
            if detector.state_since.is_some_and(|since| case.now.saturating_sub(since) > DAY) {
                report.advise(format!("detector {id}"), failure);
                continue;
            }
            failure = failure
                .shown_by(["If it is to stay stopped, mute this. It becomes advice a day after it stopped."]);
        }
        sources.add_failure(case, report, &detector.indices, format!("detector {id}"), failure);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::checks::plugins::testing::*;

    fn in_state(state: State, error: Option<&str>) -> ClusterFacts {
        let mut facts = monitored();
        facts.detector().state = state;
        facts.detector().error = error.map(str::to_owned);
        facts
    }

    #[test]
    fn an_error_counts_unless_the_operator_stopped_the_detector() {
        in_state(State::Failing, Some("No data")).only_finding("blind_spots", "says RUNNING");
        in_state(State::Initializing, Some("No data")).only_finding("blind_spots", "cannot finish starting");
        in_state(State::Initializing, None).is_quiet("blind_spots");
        in_state(State::Disabled, Some("No data")).is_quiet("blind_spots");
    }

    #[test]
    fn a_stopped_detector_is_started_only_if_its_index_is_there() {
        let mut facts = in_state(State::Failed, Some("Stopped analysis"));
        assert!(facts.only_finding("blind_spots", "has stopped").fix[0].uri.ends_with("/d/_start"));
        facts.detector().indices = vec!["gone".to_owned()];
        assert!(facts.only_finding("blind_spots", "gone does not exist").fix.is_empty());
    }

    #[test]
    fn a_detector_that_stopped_itself_long_ago_is_advice() {
        let mut facts = in_state(State::Failed, Some("Stopped analysis"));
        facts.detector().state_since = Some(facts.minutes_ago(23 * 60));
        facts.only_finding("blind_spots", "mute this");
        facts.detector().state_since = Some(facts.minutes_ago(25 * 60));
        facts.advice("blind_spots", "has stopped");
    }

    #[test]
    fn switching_detection_off_matters_only_if_there_are_detectors() {
        let mut facts = monitored();
        facts.set(SWITCH, "false").only_finding("blind_spots", "no detector runs");
        facts.plugins.detection.detectors.edit().clear();
        facts.is_quiet("blind_spots");
    }
}
