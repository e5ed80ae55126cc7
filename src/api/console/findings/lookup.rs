//! Finds a finding by its ID: in the cluster as it is now, and in the history.

use super::cards::mute_reason;
use crate::api::console::parts::typed_time;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::history::{PastFinding, Reading};
use crate::time::Time;
use crate::triage::{Check, Finding, Report};
use crate::views::Reader;

/// What triage says of a finding at this moment.
pub enum Standing {
    Open,
    Advice,
    /// It holds the mute's reason.
    Muted(String),
    /// It holds the routine work that the finding is part of.
    InProgress(&'static str),
    /// Triage does not list it, which does not prove that it is over.
    NotListed,
}

pub struct Sighting {
    pub finding: Finding,
    pub standing: Standing,
    /// The watcher's record of it, if there is one.
    pub episode: Option<PastFinding>,
    /// Whether `finding` is as the history has it, and so may be out of date.
    pub is_from_history: bool,
    /// Why triage could not look for it, if it does not list it.
    pub unchecked_because: Vec<String>,
    /// This is when the cluster was read, unless that was for this page.
    pub read_at: Option<i64>,
}

/// Returns the finding to show for a link to an incident, with a moment at which it was open. One that is
/// still going on is preferred to the one that the link names.
pub async fn within_incident(reader: &Reader<'_>, incident: &str, id: &str) -> Result<(String, Option<i64>)> {
    let (reading, _) = reader.ask::<Reading>("HistoryTool", &[("incident", Some(incident))]).await?;
    let rank = |past: &PastFinding| (past.closed.is_some(), past.finding.id != id, past.finding.severity);
    let past = reading.findings.into_iter().rev().min_by_key(rank);
    let past = past.ok_or_else(|| Error::not_found("The history has no finding of that incident."))?;
    Ok((past.finding.id, past.closed.map(|_| past.opened.millis())))
}

/// With `at`, this looks for the episode that was open then. Otherwise it takes the latest.
pub async fn find(reader: &Reader<'_>, id: &str, since: Option<i64>, at: Option<i64>) -> Result<Sighting> {
    let moment = at.map_or("now".to_owned(), typed_time);
    let at_the_moment = [("at", Some(moment.as_str()))];
    let (report, recorded) = tokio::join!(reader.triage(since), latest_episode(reader, id, &at_the_moment));
    let current = report.as_ref().ok().and_then(|report| listed(report, id));
    let recorded = match recorded {
        Ok(None) if current.is_none() => {
            latest_episode(reader, id, &[("since", Some("0")), ("size", Some("10000"))]).await
        }
        other => other,
    };
    let (episode, history_error) = match recorded {
        Ok(episode) => (episode, None),
        Err(error) => (None, Some(error)),
    };

    let (finding, standing, is_from_history) = match (current, &episode) {
        (Some((_, standing)), Some(past)) if past.closed.is_some() => (past.finding.clone(), standing, true),
        (Some((finding, standing)), _) => (finding, standing, false),
        (None, Some(past)) => (past.finding.clone(), Standing::NotListed, true),
        (None, None) => return Err(not_found(report?, history_error)),
    };
    let unchecked_because = match standing {
        Standing::NotListed => obstacles(&report, finding.check),
        _ => Vec::new(),
    };
    let read_at = report.ok().and_then(|report| Some(Time::now().millis() - report.age_millis?));
    Ok(Sighting { finding, standing, episode, is_from_history, unchecked_because, read_at })
}

/// Returns what kept triage from making one of its checks.
fn obstacles(report: &Result<Report>, check: Check) -> Vec<String> {
    match report {
        Ok(report) => Notes::from_iter(report.gaps.get(&check).into_iter().flatten().cloned()).sentences(),
        Err(error) => vec![error.message.clone()],
    }
}

/// Returns the changes and the gaps of the time that led up to a moment.
pub async fn lead_up(reader: &Reader<'_>, time: Time) -> Result<(Reading, Notes)> {
    reader.ask("HistoryTool", &[("at", Some(&typed_time(time.millis())))]).await
}

async fn latest_episode(
    reader: &Reader<'_>,
    id: &str,
    period: &[(&str, Option<&str>)],
) -> Result<Option<PastFinding>> {
    let (reading, _) = reader.ask::<Reading>("HistoryTool", period).await?;
    Ok(reading.findings.into_iter().rfind(|past| past.finding.id == id))
}

fn listed(report: &Report, id: &str) -> Option<(Finding, Standing)> {
    let among = |findings: &[Finding]| findings.iter().find(|finding| finding.id == id).cloned();
    if let Some(finding) = among(&report.findings) {
        return Some((finding, Standing::Open));
    }
    if let Some(muted) = report.muted.iter().find(|muted| muted.finding.id == id) {
        return Some((muted.finding.clone(), Standing::Muted(mute_reason(muted))));
    }
    if let Some(work) = report.in_progress.iter().find(|work| work.finding.id == id) {
        return Some((work.finding.clone(), Standing::InProgress(work.work)));
    }
    among(&report.advice).map(|advice| (advice, Standing::Advice))
}

fn not_found(report: Report, history_error: Option<Error>) -> Error {
    let mut notes =
        vec![format!("The cluster's status is now {}: {}.", report.status.word(), report.headline())];
    for (_, reason) in report.reasons_for_not_checking() {
        notes.push(format!("Not checked: {reason}"));
    }
    let history = match history_error {
        Some(error) => {
            notes.push(error.message);
            "the history could not be read"
        }
        None => "the history does not have it",
    };
    let message = format!(
        "Triage does not list this finding now, and {history}. It may have ended, be listed under another, \
         or be hidden from you."
    );
    Error::not_found(message).after_notes(notes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::triage::testing::{healthy, refused};

    #[test]
    fn a_check_that_was_not_made_is_not_taken_for_one_that_found_nothing() {
        let mut facts = healthy();
        facts.pending_tasks = refused();
        let report = Ok(facts.report());
        assert_eq!(obstacles(&report, Check::PendingTasks), ["no permissions"]);
        assert!(obstacles(&report, Check::Disk).is_empty());
        assert_eq!(obstacles(&Err(Error::invalid("Too many runs.")), Check::Disk), ["Too many runs."]);
    }
}
