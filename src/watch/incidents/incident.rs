//! The findings that follow from one cause, from its first symptom to its recovery.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::picture::Picture;
use super::told::{News, SETTLING, Told};
use crate::core::id::{new_id, of_content};
use crate::history::{Episode, Event, Journal, Observation};
use crate::time::Time;
use crate::triage::{Check, Coverage, Finding, RECOVERING};
use crate::watch::receivers::{Notice, Receiver};

/// An incident has to stay away for longer each time that it has come back, so one that flaps stays open.
const SAMPLES_TO_CLOSE: [u32; 3] = [2, 8, 20];

#[derive(Serialize, Deserialize)]
pub struct Incident {
    pub id: String,
    pub opened: Time,
    /// The keys are the findings' IDs. A finding that has ended stays until the incident does.
    pub members: IndexMap<String, Member>,
    /// When a finding last came or went, other than one that is only presumed to belong.
    pub stirred: Time,
    /// This is what the last sample that showed the incident had, unless that was all routine work.
    pub last_picture: Option<Picture>,
    pub samples: u32,
    pub relapses: usize,
    /// The keys are the receivers' names.
    pub told: BTreeMap<String, Told>,
    /// Receivers were told of the same fault under these too, while the store was down. They end with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub superseded: Vec<Incident>,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub finding: Finding,
    /// These are the gaps that existed when the finding was last seen. It was found despite them, so
    /// they cannot be hiding it now.
    #[serde(rename = "sight")]
    pub coverage: Coverage,
    pub is_muted: bool,
    #[serde(default)]
    is_routine: bool,
    /// Whether nothing but its time ties it to the incident.
    #[serde(default)]
    is_presumed: bool,
    /// Whether the last sample showed it.
    #[serde(default)]
    is_seen: bool,
    /// These are the IDs of the findings that triage has listed under it.
    #[serde(default)]
    folded: BTreeSet<String>,
    /// This many samples in a row have shown the finding gone, the first of them at `gone_at`.
    absences: u32,
    gone_at: Option<Time>,
    /// This is set if a gap came before `gone_at`, and is when the finding was last seen.
    #[serde(default)]
    gone_not_before: Option<Time>,
}

/// How firmly a finding belongs to an incident, the firmest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kinship {
    Member,
    Certain,
    Presumed,
}

impl Member {
    fn needs_someone(&self) -> bool {
        self.is_seen && !self.is_muted && !self.is_routine
    }

    fn shares_a_subject_with(&self, finding: &Finding) -> bool {
        finding.subjects.iter().any(|subject| self.finding.is_about(subject))
    }
}

impl Incident {
    pub fn new(now: Time, relapses: usize) -> Self {
        Self {
            id: format!("inc-{}", &of_content(&new_id())[..10]),
            opened: now,
            members: IndexMap::new(),
            stirred: now,
            last_picture: None,
            samples: 0,
            relapses,
            told: BTreeMap::new(),
            superseded: Vec::new(),
        }
    }

    fn is_outage(&self) -> bool {
        self.members.values().any(|member| member.finding.is_outage())
    }

    /// Whether this finding is all that the incident has, and no receiver knows of it yet.
    pub fn is_untold_and_only(&self, finding: &Finding) -> bool {
        self.told.is_empty() && self.members.len() == 1 && self.members.contains_key(&finding.id)
    }

    fn has_settled(&self, now: Time) -> bool {
        now.millis() - self.stirred.millis() > SETTLING
    }

    /// Notes which members the sample has, and lets go of those that turn out to be faults of their own.
    pub fn begin_sample(&mut self, now: Time, is_seen: impl Fn(&String) -> bool) {
        for (id, member) in &mut self.members {
            if std::mem::replace(&mut member.is_seen, is_seen(id)) != member.is_seen && !member.is_presumed {
                self.stirred = now;
            }
        }
        if self.has_settled(now) {
            self.members.retain(|_, member| !member.is_presumed);
        }
    }

    /// Returns `None` if the finding has nothing to do with this incident.
    pub fn kinship(&self, finding: &Finding, now: Time) -> Option<Kinship> {
        if self.members.contains_key(&finding.id) {
            return Some(Kinship::Member);
        }
        let is_outage = self.is_outage();
        // The rest of a check's findings are listed under one only because there are too many.
        let lists = |member: &Member| {
            member.finding.check != finding.check && finding.folded_ids.contains(&member.finding.id)
        };
        let is_listed_under =
            |member: &Member| member.finding.check != finding.check && member.folded.contains(&finding.id);
        if finding.is_outage() && is_outage {
            return Some(Kinship::Certain);
        }
        if self.has_settled(now) {
            // A cause that triage names late is still the cause.
            return self.members.values().any(lists).then_some(Kinship::Certain);
        }
        if is_outage {
            let may_follow = matches!(
                finding.check,
                Check::UnassignedShards | Check::ManagerElections | Check::FlappingManager | Check::Watcher
            );
            if finding.has_root(RECOVERING) {
                return Some(Kinship::Certain);
            }
            return (may_follow || finding.check.is_a_symptom()).then_some(Kinship::Presumed);
        }
        let is_related = |member: &Member| {
            let outlasts_a_full_disk = member.finding.check == Check::Disk
                && matches!(finding.check, Check::Blocks | Check::UnassignedShards);
            let ends_a_blockage =
                member.finding.check == Check::UnassignedShards && finding.has_root(RECOVERING);
            let explains_it = member.finding.check.is_a_symptom() && finding.harms_clients;
            let follows_from_it = finding.check.is_a_symptom()
                && (member.finding.check.is_a_symptom() || member.finding.harms_clients);
            // Fields that keep coming reach the limit, and writes then fail.
            let is_about_fields = [member.finding.check, finding.check]
                .iter()
                .all(|check| matches!(check, Check::NewFields | Check::FieldLimit | Check::FailingWrites));
            (outlasts_a_full_disk || ends_a_blockage || explains_it || follows_from_it || is_about_fields)
                && member.shares_a_subject_with(finding)
        };
        self.members
            .values()
            .any(|member| lists(member) || is_listed_under(member) || is_related(member))
            .then_some(Kinship::Certain)
    }

    pub fn take_in(&mut self, episode: &Episode, kinship: Kinship, now: Time) {
        let finding = &episode.latest.finding;
        let (is_presumed, mut folded) = match self.members.get_mut(&finding.id) {
            Some(known) => (known.is_presumed, std::mem::take(&mut known.folded)),
            None => (kinship == Kinship::Presumed, BTreeSet::new()),
        };
        if kinship == Kinship::Certain {
            self.stirred = now;
        }
        if self.members.is_empty() {
            self.opened = episode.opened;
        }
        folded.extend(finding.folded_ids.iter().cloned());
        let member = Member {
            finding: finding.clone(),
            coverage: episode.coverage.clone(),
            is_muted: episode.muted.is_some(),
            is_routine: episode.work.is_some(),
            is_presumed,
            is_seen: true,
            folded,
            absences: 0,
            gone_at: None,
            gone_not_before: None,
        };
        self.members.insert(finding.id.clone(), member);
    }

    /// Returns the messages that the sample calls for. Only what both it and the one before show counts as news.
    pub fn news(
        &mut self,
        now: Time,
        nodes: &BTreeSet<&String>,
        receivers: &[Receiver],
    ) -> Vec<(String, Notice)> {
        if !self.members.values().any(|member| member.is_seen) {
            return Vec::new();
        }
        self.samples = self.samples.saturating_add(1);
        let picture = |is_wanted: fn(&Member) -> bool| {
            let wanted = || self.members.values().filter(|member| is_wanted(member));
            // What is only presumed to belong is told by itself if it lasts, so until then only its severity counts.
            let certain = wanted().filter(|member| !member.is_presumed).map(|member| &member.finding);
            let severity = wanted().map(|member| member.finding.severity).min()?;
            Some(Picture { severity, ..Picture::of(certain, nodes) })
        };
        // A muted finding has been confirmed all along, and so is told as soon as its mute ends.
        let (current, with_muted) =
            (picture(Member::needs_someone), picture(|member| member.is_seen && !member.is_routine));
        let before = self.last_picture.clone();
        // A harm that shows only in every other sample has to be confirmed too, even amid routine work.
        if with_muted.is_some()
            || self.members.values().all(|member| member.is_routine || member.absences > 0)
        {
            self.last_picture = with_muted;
        }
        for told in self.told.values_mut() {
            let muted = self.members.iter().filter(|(_, member)| member.is_seen && member.is_muted);
            told.muted.extend(muted.map(|(id, _)| id.clone()));
        }
        let Some(((current, before), lead)) = current.zip(before).zip(self.lead().cloned()) else {
            return Vec::new();
        };
        let lasting = current.shared_with(&before);

        let mut notices = Vec::new();
        for receiver in receivers.iter().filter(|receiver| !lead.is_about_receiver(&receiver.name)) {
            let is_wanted = !receiver.least_severity.is_worse_than(lasting.severity);
            let (news, mut told) = match self.told.remove(&receiver.name) {
                None if !is_wanted => continue,
                None => (Some(News::Opened), Told::nothing_of(&lead, now)),
                Some(mut told) => {
                    (told.news_in(&lasting, self.is_outage(), self.samples, now).filter(|_| is_wanted), told)
                }
            };
            if let Some(news) = news {
                self.members.entry(told.first_id.clone()).and_modify(|first| first.is_presumed = false);
                told.catch_up(&current, news, self.samples, now);
                let event = if news == News::Opened { Event::Opened } else { Event::Changed };
                let caveat = (news == News::Unmuted).then(|| "It was muted, and no longer is.".to_owned());
                notices.push((
                    receiver.name.clone(),
                    Notice { caveat, ..self.notice(event, now, &lead, &told) },
                ));
            }
            self.told.insert(receiver.name.clone(), told);
        }
        notices
    }

    /// Returns the finding that says most of those that need someone: the worst, and a cause before a symptom.
    fn lead(&self) -> Option<&Finding> {
        let findings =
            self.members.values().filter(|member| member.needs_someone()).map(|member| &member.finding);
        findings.min_by_key(|finding| (finding.severity, !finding.is_outage(), finding.check.is_a_symptom()))
    }

    fn notice(&self, event: Event, at: Time, finding: &Finding, told: &Told) -> Notice {
        let others =
            self.members.values().filter(|member| member.needs_someone() && member.finding.id != finding.id);
        let mut known_as = finding.clone();
        known_as.id.clone_from(&told.first_id);
        Notice {
            id: new_id(),
            incident: Some(self.id.clone()),
            event,
            at,
            opened: self.opened,
            finding: known_as,
            related: others.map(|member| member.finding.summary.clone()).collect(),
            first_check: told.first_check,
            highest_severity: told.severity,
            former_severity: told.former_severity,
            not_before: None,
            caveat: None,
        }
    }

    pub fn count_absences(&mut self, now: Time, journal: &Journal, observation: &Observation) {
        for (id, member) in &mut self.members {
            if !journal.open.contains_key(id) && !observation.may_hide(&member.finding, &member.coverage) {
                member.absences = member.absences.saturating_add(1);
                if member.gone_at.is_none() {
                    member.gone_at = Some(now);
                    member.gone_not_before =
                        journal.ended_episode(id).and_then(|ended| ended.closed_not_before);
                }
            }
        }
    }

    pub fn is_over(&self) -> bool {
        let needed = SAMPLES_TO_CLOSE[self.relapses.min(SAMPLES_TO_CLOSE.len() - 1)];
        self.members.values().all(|member| member.absences >= needed)
    }

    /// Returns the message of its end for each receiver that was told of it.
    pub fn endings(&self, now: Time, journal: &Journal) -> Vec<(String, Notice)> {
        let Some(last) = self.members.values().max_by_key(|member| member.gone_at) else { return Vec::new() };
        let mut endings = Vec::new();
        for incident in self.superseded.iter().chain([self]) {
            for (receiver, told) in &incident.told {
                let first = &self.members.get(&told.first_id).unwrap_or(last).finding;
                let notice = Notice {
                    not_before: last.gone_not_before,
                    caveat: journal.caveat_on_ending(first, self.opened),
                    ..incident.notice(Event::Closed, last.gone_at.unwrap_or(now), first, told)
                };
                endings.push((receiver.clone(), notice));
            }
        }
        endings
    }

    /// Returns the incident as a receiver has to hear it again, if that receiver was told. One that is muted has ended.
    pub fn repeat(&self, receiver: &str, now: Time) -> Option<Notice> {
        let told = self.told.get(receiver)?;
        let finding = self.lead().or(self.members.get(&told.first_id).map(|member| &member.finding))?;
        let mut present =
            self.members.values().filter(|member| member.absences == 0 && !member.is_routine).peekable();
        let is_muted = present.peek().is_some() && present.all(|member| member.is_muted);
        Some(self.notice(if is_muted { Event::Closed } else { Event::Opened }, now, finding, told))
    }

    /// Moves each time that is after `limit` back to that.
    pub fn clamp_times(&mut self, limit: Time) {
        let of_members =
            self.members.values_mut().flat_map(|member| [&mut member.gone_at, &mut member.gone_not_before]);
        let of_receivers = self.told.values_mut().map(|told| &mut told.at);
        for time in of_members.flatten().chain(of_receivers).chain([&mut self.opened, &mut self.stirred]) {
            *time = limit.min(*time);
        }
    }
}
