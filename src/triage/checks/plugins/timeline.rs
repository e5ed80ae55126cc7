//! Joins the alerts and anomalies that share an index and a time into incidents.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;

use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::expr::glob;
use crate::time::{MINUTE, Time};
use crate::triage::case::Case;
use crate::triage::facts::plugins::alerting::{is_firing, source_of};
use crate::triage::report::{Incident, ReportBuilder};
use crate::triage::words::count;

/// A monitor or a detector notices an event up to an interval after it.
const SLACK: i64 = 10 * MINUTE;
const MOST_INCIDENTS: usize = 10;
/// Every event is compared with every incident, so a storm is cut to its newest events.
const MOST_EVENTS: usize = 1000;
const STILL_OPEN: i64 = i64::MAX;

#[derive(Default)]
struct Event<'a> {
    start: i64,
    end: i64,
    patterns: IndexSet<&'a str>,
    monitors: IndexSet<&'a str>,
    detectors: IndexSet<&'a str>,
}

impl<'a> Event<'a> {
    fn new((start, end): (i64, i64), patterns: Option<&'a Vec<String>>) -> Self {
        let patterns = patterns.into_iter().flatten().map(String::as_str).collect();
        Self { start, end, patterns, ..Self::default() }
    }

    fn absorb(&mut self, other: Self) {
        self.start = self.start.min(other.start);
        self.end = self.end.max(other.end);
        self.patterns.extend(other.patterns);
        self.monitors.extend(other.monitors);
        self.detectors.extend(other.detectors);
    }

    fn into_incident(self) -> Incident {
        let time = |millis| Time::at(millis).to_string();
        let owned = |names: IndexSet<&str>| names.into_iter().map(str::to_owned).collect();
        Incident {
            start: time(self.start),
            end: (self.end != STILL_OPEN).then(|| time(self.end)),
            indices: owned(self.patterns),
            alerts: owned(self.monitors),
            anomalies: owned(self.detectors),
        }
    }
}

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let mut events = alert_events(case, report);
    events.extend(anomaly_events(case));
    events.sort_by_key(|event| event.start);
    if events.len() > MOST_EVENTS {
        events.drain(..events.len() - MOST_EVENTS);
        report.gap(Gap::MissingDetails(format!("The timeline has only the newest {MOST_EVENTS} events.")));
    }
    let overlaps = overlaps(case, events.iter().flat_map(|event| event.patterns.iter().copied()).collect());
    let mut incidents: Vec<Event> = Vec::new();
    for event in events {
        let belongs = |incident: &&mut Event| {
            let same_index =
                incident.patterns.iter().any(|a| event.patterns.iter().any(|b| overlaps.contains(&(a, b))));
            let same_source = !incident.monitors.is_disjoint(&event.monitors)
                || !incident.detectors.is_disjoint(&event.detectors);
            (same_index || same_source) && event.start <= incident.end.saturating_add(SLACK)
        };
        match incidents.iter_mut().rev().find(belongs) {
            Some(incident) => incident.absorb(event),
            None => incidents.push(event),
        }
    }
    if incidents.len() > MOST_INCIDENTS {
        // An incident that both a monitor and a detector noticed is the likeliest to matter.
        incidents.sort_by_key(|incident| {
            (incident.monitors.is_empty() || incident.detectors.is_empty(), Reverse(incident.start))
        });
        let unlisted = incidents.split_off(MOST_INCIDENTS).len();
        report.gap(Gap::MissingDetails(format!("{} not listed.", count(unlisted, "more incident"))));
        incidents.sort_by_key(|incident| incident.start);
    }
    report.timeline = incidents.into_iter().map(Event::into_incident).collect();
    Ok(())
}

fn alert_events<'a>(case: &'a Case, report: &mut ReportBuilder) -> Vec<Event<'a>> {
    let alerting = &case.facts.plugins.alerting;
    let event = |period, monitor_id: &str, source| Event {
        monitors: IndexSet::from([source]),
        ..Event::new(period, alerting.monitor(monitor_id).map(|monitor| &monitor.indices))
    };
    let mut events = Vec::new();
    for alerts in alerting.open_alerts.optional().into_iter().flatten() {
        if let Some(start) = alerts.first_start
            && (is_firing(alerts) || alerts.state == "ACKNOWLEDGED")
        {
            events.push(event((start, STILL_OPEN), &alerts.monitor_id, source_of(alerts)));
        }
    }
    for alert in report.read(&alerting.ended_alerts).into_iter().flatten() {
        events.push(event((alert.start, alert.end), &alert.monitor_id, &alert.source));
    }
    events
}

fn anomaly_events<'a>(case: &'a Case) -> Vec<Event<'a>> {
    let detection = &case.facts.plugins.detection;
    let mut events = Vec::new();
    for anomalies in detection.anomalies.optional().into_iter().flatten() {
        let indexes = detection.detector(&anomalies.detector_id).map(|detector| &detector.indices);
        // Of more anomalies than were listed, only the first and the last time are known.
        let periods = if anomalies.count > anomalies.worst.len() as u64 {
            Vec::from_iter(anomalies.period)
        } else {
            anomalies.worst.iter().filter_map(|anomaly| anomaly.period).collect()
        };
        for period in periods {
            let detectors = IndexSet::from([anomalies.detector_name.as_str()]);
            events.push(Event { detectors, ..Event::new(period, indexes) });
        }
    }
    events
}

/// Returns the pairs of names and patterns that have an index in common.
fn overlaps<'a>(case: &Case, patterns: BTreeSet<&'a str>) -> BTreeSet<(&'a str, &'a str)> {
    let resolve =
        |pattern| case.facts.names.optional().map(|names| names.resolve(pattern)).unwrap_or_default();
    let resolved: BTreeMap<_, _> = patterns.into_iter().map(|pattern| (pattern, resolve(pattern))).collect();
    let mut pairs = BTreeSet::new();
    for (a, behind_a) in &resolved {
        for (b, behind_b) in &resolved {
            if glob::matches(a, b) || glob::matches(b, a) || !behind_a.is_disjoint(behind_b) {
                pairs.insert((*a, *b));
            }
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use crate::triage::checks::plugins::testing::*;

    #[test]
    fn events_on_one_index_join_only_when_they_are_close_in_time() {
        let mut facts = monitored();
        facts.monitor().indices = vec!["logs-0*".to_owned()];
        facts.raise("ACTIVE", None);
        facts.detect(12, 11);
        assert_eq!(facts.report().timeline.len(), 1);
        facts.plugins.detection.anomalies.edit().clear();
        facts.detect(50, 49);
        let is_over = Vec::from_iter(facts.report().timeline.iter().map(|incident| incident.end.is_some()));
        assert_eq!(is_over, [true, false]);
    }
}
