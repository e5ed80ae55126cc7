//! A reading of the history as a list of what happened, and its gaps and forecasts as sentences.

use std::collections::BTreeMap;

use crate::expr::number::{percentage, readable};
use crate::history::series::Measure;
use crate::history::{Event, PastEvent, PastFinding, Reading, TimedGap};
use crate::time::{Time, span};
use crate::triage::DiskOutlook;
use crate::triage::change::Change;
use crate::triage::words::some_of;

pub enum Happening<'a> {
    Gap(&'a TimedGap),
    Change(&'a Change),
    Finding(&'a PastFinding, &'a PastEvent),
}

/// Returns them in order of time. Within one sample, changes come before the findings that they may have caused.
pub fn happenings(reading: &Reading) -> Vec<(Time, Happening<'_>)> {
    let mut all = Vec::new();
    all.extend(reading.gaps.iter().map(|gap| (gap.start, Happening::Gap(gap))));
    all.extend(reading.changes.iter().map(|change| (change.at, Happening::Change(change))));
    for past in &reading.findings {
        all.extend(past.events.iter().map(|event| (event.at, Happening::Finding(past, event))));
    }
    all.sort_by_key(|(time, _)| *time);
    all
}

/// Returns a gap with its start, for a place that does not date it.
pub fn whole_blindness(gap: &TimedGap) -> String {
    blindness(gap).replacen("Until", &format!("From {} until", gap.start.to_the_second()), 1)
}

pub fn blindness(gap: &TimedGap) -> String {
    let end = gap.end.map_or("now".to_owned(), Time::to_the_second);
    let checks =
        if gap.checks.is_empty() { String::new() } else { format!(", for {}", some_of(&gap.checks)) };
    format!("Until {end}{checks}: {}", gap.gap)
}

/// Returns what changed, and how much earlier that may have been than it was seen.
pub fn change(change: &Change) -> String {
    match change.not_before {
        Some(time) => format!("{} It may have been as early as {}.", change.summary, time.to_the_second()),
        None => change.summary.clone(),
    }
}

/// Returns when a finding opened or ended, which is a range if a gap hid that.
pub fn time_of(event: &PastEvent) -> String {
    match event.not_before {
        Some(first) => format!("between {} and {}", first.to_the_second(), event.at.to_the_second()),
        None => event.at.to_the_second(),
    }
}

/// Returns the words that go before the summary of a finding's opening or ending.
pub fn lead_in(past: &PastFinding, event: &PastEvent) -> Option<String> {
    let length = span(event.not_before.unwrap_or(event.at).millis() - past.opened.millis());
    match (event.event, event.not_before) {
        (Event::Opened, None) => None,
        (Event::Opened, Some(_)) => Some(format!("Began {}:", time_of(event))),
        (Event::Changed, _) => Some("Became:".to_owned()),
        (Event::Closed, None) => Some(format!("After {length}:")),
        (Event::Closed, Some(_)) => Some(format!("Ended {}, after at least {length}:", time_of(event))),
    }
}

pub fn forecast(disk: &DiskOutlook) -> String {
    match (disk.reaches_high_watermark, disk.daily_growth_bytes) {
        (Some(time), _) => format!("It reaches the high watermark about {}.", time.to_the_second()),
        (None, Some(1..)) => "It is growing, with no date in sight for the high watermark.".to_owned(),
        (None, Some(_)) => "It is not filling up.".to_owned(),
        (None, None) => "A forecast takes more than a day of history.".to_owned(),
    }
}

/// One of the nodes' series, as people read it.
pub struct Gauge {
    pub label: &'static str,
    measure: Measure,
    unit: &'static str,
}

pub const GAUGES: [Gauge; 8] = [
    Gauge { label: "Disk", measure: Measure::DiskUsedBytes, unit: "%" },
    Gauge { label: "Old heap", measure: Measure::HeapPercent, unit: "%" },
    Gauge { label: "Process CPU", measure: Measure::CpuPercent, unit: "%" },
    Gauge { label: "Writes", measure: Measure::WritesPerSecond, unit: "/s" },
    Gauge { label: "Searches", measure: Measure::SearchesPerSecond, unit: "/s" },
    Gauge { label: "Write latency", measure: Measure::WriteMillis, unit: " ms" },
    Gauge { label: "Search latency", measure: Measure::SearchMillis, unit: " ms" },
    Gauge { label: "Failures", measure: Measure::FailuresPerSecond, unit: "/s" },
];

pub const GAUGES_OF_STREAMS: [Gauge; 4] = [
    Gauge { label: "Arrived", measure: Measure::ArrivedPerSecond, unit: "/s" },
    Gauge { label: "Stored", measure: Measure::StoredPerSecond, unit: "/s" },
    Gauge { label: "Visible", measure: Measure::VisibleDocuments, unit: " documents" },
    Gauge { label: "Age of the newest", measure: Measure::LagSeconds, unit: " s" },
];

impl Gauge {
    /// Returns its value among one node's. A disk is read in per cent.
    pub fn read(&self, measures: &BTreeMap<Measure, f64>) -> Option<f64> {
        let value = *measures.get(&self.measure)?;
        if self.measure != Measure::DiskUsedBytes {
            return Some(value);
        }
        let total = measures.get(&Measure::DiskTotalBytes).filter(|total| **total > 0.0)?;
        Some(100.0 * value / total)
    }

    pub fn is_percentage(&self) -> bool {
        self.unit == "%"
    }

    pub fn write(&self, value: f64) -> String {
        if self.is_percentage() {
            percentage(value / 100.0)
        } else {
            format!("{}{}", readable(value), self.unit)
        }
    }
}
