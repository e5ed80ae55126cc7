//! Joins the alerts and anomalies that share an index and a time into incidents.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::alerts::source_of;
use super::anomalies::{detector_of, name_of, period_of};
use super::{Case, ReportBuilder};
use crate::core::error::Result;
use crate::expr::{glob, java};
use crate::triage::report::Incident;
use crate::triage::words::count;

/// A monitor or a detector notices an event up to an interval after it.
const SLACK: i64 = 10 * 60_000;
const MOST_INCIDENTS: usize = 10;

#[derive(Default)]
struct Event<'a> {
    start: i64,
    /// `i64::MAX` while it lasts.
    end: i64,
    patterns: IndexSet<&'a str>,
    monitors: IndexSet<&'a str>,
    detectors: IndexSet<&'a str>,
}

impl<'a> Event<'a> {
    fn absorb(&mut self, other: Self) {
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
        self.patterns.extend(other.patterns);
        self.monitors.extend(other.monitors);
        self.detectors.extend(other.detectors);
    }

    fn into_incident(self) -> Incident {
        let time = |millis| Timestamp::from_millisecond(millis).ok().map(java::instant);
        let owned = |names: IndexSet<&str>| names.into_iter().map(str::to_owned).collect();
        Incident {
            start: time(self.start).unwrap_or_default(),
            end: time(self.end),
            indices: owned(self.patterns),
            alerts: owned(self.monitors),
            anomalies: owned(self.detectors),
        }
    }
}

fn events<'a>(case: &'a Case, report: &mut ReportBuilder) -> Vec<Event<'a>> {
    let monitoring = &case.facts.plugins.monitoring;
    let monitors = monitoring.monitors.as_ref().map_or(&[][..], |found| &found.items);
    let alerts = super::seen(report, &monitoring.recent)
        .iter()
        .filter(|alert| alert.state != "ERROR")
        .filter_map(|alert| {
            let last_heard =
                alert.last_notification_time.or(alert.start_time).filter(|_| alert.state == "DELETED");
            let monitor = monitors.iter().find(|monitor| monitor.id == alert.monitor_id);
            Some(Event {
                start: alert.start_time?.millis(),
                end: alert.end_time.or(last_heard).map_or(i64::MAX, |time| time.millis()),
                patterns: monitor
                    .into_iter()
                    .flat_map(|monitor| &monitor.indices)
                    .map(String::as_str)
                    .collect(),
                monitors: [source_of(alert)].into(),
                ..Event::default()
            })
        });
    let anomalies = monitoring.anomalies.iter().flat_map(|found| &found.items).filter_map(|anomaly| {
        let (start, end) = period_of(anomaly)?;
        let patterns = detector_of(case, anomaly).into_iter().flat_map(|detector| &detector.indices);
        Some(Event {
            start,
            end,
            patterns: patterns.map(String::as_str).collect(),
            detectors: [name_of(anomaly)].into(),
            ..Event::default()
        })
    });
    alerts.chain(anomalies).collect()
}

/// The pairs of names and patterns that have an index in common.
fn overlaps<'a>(case: &Case, patterns: &BTreeSet<&'a str>) -> BTreeSet<(&'a str, &'a str)> {
    let resolve =
        |pattern| case.facts.names.optional().map(|names| names.resolve(pattern)).unwrap_or_default();
    let resolved: Vec<_> = patterns.iter().map(|pattern| (*pattern, resolve(pattern))).collect();
    let pairs = resolved.iter().flat_map(|a| resolved.iter().map(move |b| (a, b)));
    pairs
        .filter(|(a, b)| glob::matches(a.0, b.0) || glob::matches(b.0, a.0) || !a.1.is_disjoint(&b.1))
        .map(|(a, b)| (a.0, b.0))
        .collect()
}

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let mut events = events(case, report);
    events.sort_by_key(|event| event.start);
    let overlaps = overlaps(case, &events.iter().flat_map(|event| event.patterns.iter().copied()).collect());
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
        incidents.sort_by_key(|incident| {
            (incident.monitors.is_empty() || incident.detectors.is_empty(), std::cmp::Reverse(incident.start))
        });
        report.gap(crate::core::gap::Gap::Capped(format!(
            "{} not listed.",
            count(incidents.split_off(MOST_INCIDENTS).len(), "more incident")
        )));
        incidents.sort_by_key(|incident| incident.start);
    }
    report.timeline = incidents.into_iter().map(Event::into_incident).collect();
    Ok(())
}
