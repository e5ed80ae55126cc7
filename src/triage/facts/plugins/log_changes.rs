//! The log lines that appeared or vanished when an alert or an anomaly began.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::time::{Instant, timeout_at};

use super::alerting::{Alerting, is_firing};
use super::detection::Detection;
use crate::core::error::{Code, Error, Result};
use crate::core::gap::Gap;
use crate::logs::{self, ChangeQuestion, PatternCount};
use crate::time::{MINUTE, TimeRange};
use crate::triage::facts::Fact;
use crate::triage::facts::probe::Probe;

/// A fault writes its first lines some time before a monitor or a detector notices it.
const NOTICED_WITHIN: i64 = 15 * MINUTE;
/// Only the start of a long alert is compared, because that is when something changed.
const LONGEST_WINDOW: i64 = 60 * MINUTE;
const SHORTEST_WINDOW: i64 = 5 * MINUTE;
const MOST_COMPARISONS: usize = 8;
const AT_ONCE: usize = 2;
const MOST_LINES: usize = 3;

pub struct LogChanges {
    /// The IDs of the monitors and detectors that noticed something in these indexes at this time.
    pub noticed_by: Vec<String>,
    pub indexes: Vec<String>,
    pub new: Vec<PatternCount>,
    pub vanished: Vec<PatternCount>,
    /// Whether the counts come from a sample.
    pub estimated: bool,
}

/// Something that one or more monitors and detectors noticed. Times are epoch milliseconds.
struct Onset<'a> {
    noticed_by: Vec<String>,
    indexes: &'a [String],
    time_field: Option<&'a str>,
    start: i64,
    end: i64,
    /// How long before `start` its first lines may have been written.
    lead: i64,
}

/// The lines explain findings and never make one, so they get only part of the time allowed, and
/// no gap here rules out `ok`.
pub(super) async fn read(
    probe: &Probe,
    alerting: &Alerting,
    detection: &Detection,
    now: i64,
    allowed: Duration,
) -> Fact<Vec<LogChanges>> {
    let (mut found, mut gaps) = (Vec::new(), Vec::new());
    let mut onsets = onsets(alerting, detection, now);
    if onsets.len() > MOST_COMPARISONS {
        onsets.truncate(MOST_COMPARISONS);
        let sentence =
            format!("Logs were compared only for the {MOST_COMPARISONS} most urgent alerts and anomalies.");
        gaps.push(Gap::MissingDetails(sentence));
    }
    let deadline = Instant::now() + allowed / 2;
    let comparisons: Vec<_> =
        onsets.iter().map(|onset| timeout_at(deadline, probe.in_time(compare(probe, onset)))).collect();
    let results: Vec<_> = stream::iter(comparisons).buffered(AT_ONCE).collect().await;
    for (onset, result) in onsets.iter().zip(results) {
        match result.unwrap_or_else(|_| Err(Error::new(Code::Timeout, "There was not enough time."))) {
            Ok(changes) => found.extend(changes),
            Err(error) if matches!(error.code, Code::IndexMissing | Code::IndexClosed) => {}
            Err(error) => {
                let indexes = onset.indexes.join(",");
                gaps.push(Gap::MissingDetails(format!("The logs in {indexes} were not compared: {error}")));
            }
        }
    }
    Fact::Read(found, gaps)
}

/// Returns the most urgent first. Those that share their indexes and their time are joined.
fn onsets<'a>(alerting: &'a Alerting, detection: &'a Detection, now: i64) -> Vec<Onset<'a>> {
    let open_alerts = alerting.open_alerts.optional().into_iter().flatten();
    let mut firing: Vec<_> =
        open_alerts.filter(|alerts| is_firing(alerts) && !alerting.has_stopped(alerts)).collect();
    firing.sort_by_key(|alerts| (&alerts.severity, std::cmp::Reverse(alerts.first_start)));
    let of_alerts = firing.into_iter().filter_map(|alerts| {
        let monitor = alerting.monitor(&alerts.monitor_id)?;
        Some(Onset {
            noticed_by: vec![alerts.monitor_id.clone()],
            indexes: &monitor.indices,
            time_field: None,
            start: alerts.first_start?,
            end: now,
            lead: NOTICED_WITHIN + monitor.interval.unwrap_or(0).min(LONGEST_WINDOW),
        })
    });
    let anomalies = detection.anomalies.optional().into_iter().flatten();
    let of_anomalies = anomalies.filter_map(|anomalies| {
        let detector = detection.detector(&anomalies.detector_id)?;
        let (start, end) = anomalies.period?;
        Some(Onset {
            noticed_by: vec![anomalies.detector_id.clone()],
            indexes: &detector.indices,
            time_field: detector.time_field.as_deref(),
            start,
            end: end.max(start + SHORTEST_WINDOW).min(now),
            lead: NOTICED_WITHIN,
        })
    });

    let mut joined: Vec<Onset> = Vec::new();
    for onset in of_alerts.chain(of_anomalies).filter(|onset| !onset.indexes.is_empty()) {
        let is_same = |other: &&mut Onset| {
            other.indexes == onset.indexes && (other.start - onset.start).abs() <= NOTICED_WITHIN
        };
        match joined.iter_mut().find(is_same) {
            Some(same) => {
                same.noticed_by.extend(onset.noticed_by);
                same.time_field = same.time_field.or(onset.time_field);
                same.start = same.start.min(onset.start);
                same.end = same.end.max(onset.end);
            }
            None => joined.push(onset),
        }
    }
    joined
}

/// A line that caused an alert was first written before it, and a line that vanished was last written
/// before it too. So new lines are looked for in a window that starts earlier.
async fn compare(probe: &Probe, onset: &Onset<'_>) -> Result<Option<LogChanges>> {
    let last = onset.end.clamp(onset.start, onset.start + LONGEST_WINDOW);
    let changes_from = async |first| {
        let question = ChangeQuestion {
            indexes: onset.indexes,
            window: TimeRange { first, last },
            time_field: onset.time_field,
            text_field: None,
            most: MOST_LINES,
        };
        logs::changes(&probe.session, question).await.map(|(changes, _)| changes)
    };
    let (Some(with_lead), Some(exact)) =
        tokio::try_join!(changes_from(onset.start - onset.lead), changes_from(onset.start))?
    else {
        return Ok(None);
    };
    Ok(Some(LogChanges {
        noticed_by: onset.noticed_by.clone(),
        indexes: onset.indexes.to_vec(),
        estimated: with_lead.estimated || exact.estimated,
        // A young index may have no lines to compare the longer window with.
        new: if with_lead.new.is_empty() { exact.new } else { with_lead.new },
        vanished: exact.vanished,
    }))
}
