//! Answers a question about a period. Any part of it that was not seen comes back as a gap.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::History;
use super::entry::{Entry, select};
use super::episode::{Episode, Event, Version};
use super::gap::TimedGap;
use super::journal::{Journal, LEAD_UP_MILLIS};
use super::period::Period;
use super::series::{OF_NODES, OF_STREAMS, Point, Series};
use crate::core::error::Result;
use crate::core::gap::{Gap, Notes};
use crate::time::{Time, TimeRange};
use crate::triage::change::Change;
use crate::triage::words::count;
use crate::triage::{DiskOutlook, Finding, Severity};

pub struct Question<'a> {
    pub cluster: &'a str,
    pub period: Period,
    /// Each list has at most this many entries, which are its newest.
    pub most: usize,
    pub with_series: bool,
    /// With this, the series are that stream's, and not the nodes'.
    pub stream: Option<&'a str>,
    /// With this, only the findings of that incident are listed.
    pub incident: Option<&'a str>,
}

/// The lists are in order of time.
#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub cluster: String,
    pub since: Time,
    pub until: Time,
    /// Nothing is known of the time after this.
    pub last_sample: Option<Time>,
    /// The findings that have not ended, in a line each, which survive a cut that the full list does not.
    pub still_open: Vec<String>,
    pub findings: Vec<PastFinding>,
    pub changes: Vec<Change>,
    pub gaps: Vec<TimedGap>,
    /// This is when the cluster last gave its state and its statistics.
    #[serde(default)]
    pub last_good_sample: Option<Time>,
    /// These are as of that sample, and are given only if the period reaches the last one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disks: Vec<DiskOutlook>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub series: Option<Vec<Point>>,
}

#[derive(Serialize, Deserialize)]
pub struct PastFinding {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<String>,
    pub opened: Time,
    pub closed: Option<Time>,
    pub last_seen: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub muted: Option<String>,
    /// This is set if it was nothing but routine work, and says which.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work_in_progress: Option<String>,
    /// This is the finding at its worst, or its worst within the moment that was asked about.
    #[serde(flatten)]
    pub finding: Finding,
    pub events: Vec<PastEvent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub events_omitted: Option<usize>,
}

/// A closing has the evidence that was last seen.
#[derive(Serialize, Deserialize)]
pub struct PastEvent {
    pub event: Event,
    pub at: Time,
    /// This is set if the event was noticed after a gap, so that it may be as old as this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Time>,
    pub severity: Severity,
    pub summary: String,
    pub subjects: IndexSet<String>,
    pub evidence: IndexSet<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub harms_clients: bool,
    /// These say what clients were seen to lose.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub losses: Vec<String>,
}

impl PastEvent {
    fn new(event: Event, at: Time, not_before: Option<Time>, finding: &Finding) -> Self {
        let Finding { check, severity, summary, subjects, evidence, effects, harms_clients, .. } =
            finding.clone();
        let parts = [(check, summary.clone())]
            .into_iter()
            .chain(effects.into_iter().map(|effect| (effect.check, effect.summary)));
        let losses = Vec::from_iter(parts.filter(|(check, _)| check.is_a_loss()).map(|(_, summary)| summary));
        Self {
            event,
            at,
            not_before,
            severity,
            summary,
            subjects,
            evidence,
            harms_clients: harms_clients || !losses.is_empty(),
            losses,
        }
    }
}

impl PastFinding {
    /// Whether it was muted or routine work, so that nobody was notified.
    pub fn is_quiet(&self) -> bool {
        self.muted.is_some() || self.work_in_progress.is_some()
    }

    /// Returns the `closed` event, if the finding has ended.
    pub fn ending(&self) -> Option<&PastEvent> {
        self.events.last().filter(|event| event.event == Event::Closed)
    }

    fn new(episode: Episode, period: &Period) -> Self {
        let mut events = Vec::new();
        for Version { at, finding } in &episode.versions {
            let (event, not_before) = if events.is_empty() {
                (Event::Opened, episode.opened_not_before)
            } else {
                (Event::Changed, None)
            };
            events.push(PastEvent::new(event, *at, not_before, finding));
        }
        if let Some(at) = episode.closed {
            events.push(PastEvent::new(
                Event::Closed,
                at,
                episode.closed_not_before,
                &episode.latest.finding,
            ));
        }
        let finding = if period.is_moment { episode.worst_in(period.range) } else { episode.worst() };
        Self {
            incident: episode.incident.clone(),
            opened: episode.opened,
            closed: episode.closed,
            last_seen: episode.latest.at,
            finding: finding.clone(),
            events,
            events_omitted: Some(episode.omitted_versions).filter(|omitted| *omitted > 0),
            muted: episode.muted,
            work_in_progress: episode.work.filter(|_| episode.is_routine),
        }
    }
}

impl Entry {
    fn answers(&self, question: &Question) -> bool {
        let is_of_another = |id| matches!(self, Self::Finding(episode) if !episode.belongs_to(id));
        self.overlaps(&question.period) && !question.incident.is_some_and(is_of_another)
    }

    fn overlaps(&self, period: &Period) -> bool {
        match self {
            Self::Finding(episode) => {
                // A finding that is dated after now was opened by a clock that was ahead, and is open all the same.
                let is_misdated = episode.closed.is_none() && episode.opened > Time::now();
                let has_opened = is_misdated || episode.opened.millis() <= period.range.last;
                has_opened && episode.closed.is_none_or(|closed| closed.millis() >= period.range.first)
            }
            Self::Change(change) => {
                let TimeRange { first, last } = period.with_lead_up();
                (first..=last).contains(&change.at.millis())
            }
            Self::Gap(gap) => gap.overlaps(period.with_lead_up()),
        }
    }
}

impl History {
    /// The `journal` has to be read before this is called, so that an entry which moves from it to
    /// its own record meanwhile is not missed.
    pub async fn read(&self, journal: Option<Journal>, question: &Question<'_>) -> Result<(Reading, Notes)> {
        let Question { cluster, period, most, with_series, .. } = *question;
        let now = Time::now();
        let mut journal = journal.unwrap_or_default();
        let mut notes = Notes::default();
        let mut reading = Reading {
            cluster: cluster.to_owned(),
            since: Time::at(period.with_lead_up().first),
            until: Time::at(period.range.last),
            last_sample: journal.last_sample,
            last_good_sample: journal.last_good_sample,
            still_open: Vec::new(),
            findings: Vec::new(),
            changes: Vec::new(),
            gaps: unrecorded(&journal, &period, now),
            disks: Vec::new(),
            series: None,
        };
        if journal.last_sample.is_some_and(|time| time <= reading.until) {
            reading.disks = std::mem::take(&mut journal.disks);
        }
        if with_series || question.stream.is_some() {
            let series = Series {
                store: &*self.store,
                cluster,
                tiers: question.stream.map_or(OF_NODES, |_| OF_STREAMS),
            };
            let mut points =
                series.read_range(period.with_lead_up().first, period.range.last, now.millis()).await?;
            for point in &mut points {
                point.nodes.retain(|name, _| question.stream.is_none_or(|stream| stream == name));
            }
            reading.series = Some(points);
        }

        let mut entries = Vec::new();
        for list in Entry::LISTS {
            let mut ended = self.read_list(list, &journal.unwritten, question).await?;
            if ended.len() > most {
                ended.truncate(most);
                let advice = "Ask for a shorter period, or for more.";
                notes.gap(Gap::Capped(format!("Of the {list}, only the newest {most} are listed. {advice}")));
            }
            entries.extend(ended);
        }
        entries.extend(journal.open.into_values().map(|episode| Entry::Finding(episode.into())));
        entries.extend([journal.open_gap, journal.clock_gap].into_iter().flatten().map(Entry::Gap));
        entries.retain(|entry| entry.answers(question));
        reading.add(entries, &period);
        if !reading.gaps.is_empty() {
            let gaps = count(reading.gaps.len(), "gap");
            notes.gap(Gap::Unchecked(format!(
                "The record of this period has {gaps}, in which anything may have happened."
            )));
        }
        Ok((reading, notes))
    }

    /// Returns the entries of one list that overlap the period, the newest first. It stops once it has too many.
    async fn read_list(
        &self,
        list: &str,
        unwritten: &[Entry],
        question: &Question<'_>,
    ) -> Result<Vec<Entry>> {
        let Question { cluster, period, most, .. } = *question;
        let unwritten =
            unwritten.iter().rev().filter(|entry| entry.list() == list && entry.answers(question));
        let mut entries: Vec<_> = unwritten.cloned().collect();
        let known_ids: BTreeSet<_> = entries.iter().map(|entry| entry.to_record(cluster).id).collect();
        // Entries are stored by their ends, and a finding or a gap may have ended long after the period did.
        let last_end = if list == "changes" { period.range.last } else { i64::MAX };
        let mut cursor = self.store.select(select(cluster, list, period.with_lead_up().first, last_end));
        while entries.len() <= most
            && let Some(page) = cursor.next_page().await?
        {
            for record in page.iter().filter(|record| !known_ids.contains(&record.id)) {
                entries.extend(Some(record.parse_as::<Entry>()?).filter(|entry| entry.answers(question)));
            }
        }
        Ok(entries)
    }
}

impl Reading {
    /// Returns the gaps that touch any part of the moment that was asked about, and not only its lead-up.
    pub fn gaps_in_moment(&self) -> Vec<&TimedGap> {
        let moment = TimeRange { first: self.since.millis() + LEAD_UP_MILLIS, last: self.until.millis() };
        self.gaps.iter().filter(|gap| gap.overlaps(moment)).collect()
    }

    fn add(&mut self, entries: Vec<Entry>, period: &Period) {
        // An episode that has closed since the journal was read comes twice, the closed one first.
        let mut episodes = BTreeSet::new();
        for entry in entries {
            match entry {
                Entry::Finding(episode) => {
                    let latest = &episode.latest.finding;
                    if !episodes.insert((episode.opened, latest.id.clone())) {
                        continue;
                    }
                    if episode.closed.is_none() && episode.needs_someone() {
                        self.still_open.push(format!("{}: {}", latest.severity.word(), latest.summary));
                    }
                    self.findings.push(PastFinding::new(*episode, period));
                }
                Entry::Change(change) => self.changes.push(change),
                Entry::Gap(gap) => self.gaps.push(gap),
            }
        }
        self.still_open.sort();
        self.findings.sort_by_key(|past| (past.opened, past.finding.severity));
        self.changes
            .sort_by(|a, b| (a.at, a.kind, &a.subject, &a.field).cmp(&(b.at, b.kind, &b.subject, &b.field)));
        self.gaps.sort_by_key(|gap| gap.start);
    }
}

/// Returns the gaps that no watcher could write down: before its first sample, and after its last.
fn unrecorded(journal: &Journal, period: &Period, now: Time) -> Vec<TimedGap> {
    let start = Time::at(period.with_lead_up().first);
    let Some((recorded_since, last_sample)) = journal.recorded_since.zip(journal.last_sample) else {
        let reason =
            "This store holds no history of the cluster. The history is kept by: masthand serve --watch 30s";
        return vec![TimedGap::no_record(start, None, reason)];
    };
    let mut gaps = Vec::new();
    if start < recorded_since {
        gaps.push(TimedGap::no_record(start, Some(recorded_since), "The history does not go back this far."));
    }
    if (journal.is_interrupted || !journal.is_running(now))
        && (last_sample.millis() < period.range.last || last_sample > now)
    {
        gaps.push(TimedGap::not_running(last_sample.min(Time::at(period.range.last)), None));
    }
    gaps
}
