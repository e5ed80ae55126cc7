//! Adds what the watcher knows to triage that someone asks for.

use super::journal::Journal;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::time::{DAY, Time, span};
use crate::triage::facts::watched::Watched;
use crate::triage::facts::{ClusterFacts, Fact};
use crate::triage::words::some_of;
use crate::triage::{Finding, Report};

/// People rely on a watcher until they learn that it has stopped. After this long it is taken to be retired.
const MISSED_FOR: i64 = DAY;

/// The watcher's record of a cluster, as far as one caller may see it.
pub struct WatcherRecord {
    journal: Fact<Journal>,
    is_shown: bool,
    is_of_another_cluster: bool,
}

impl WatcherRecord {
    /// `journal` is `None` if nothing has been watched under the cluster's name.
    pub fn new(journal: Result<Option<Journal>>, is_shown: bool, facts: &ClusterFacts) -> Self {
        let uuid = facts.state.optional().and_then(|state| state.cluster_uuid.as_ref());
        let watched_uuid = journal.iter().flatten().find_map(|journal| journal.cluster_uuid.as_ref());
        let is_of_another_cluster = uuid.zip(watched_uuid).is_some_and(|(own, watched)| own != watched);
        let mut journal = match journal {
            // Without the cluster's state triage is not `ok` anyway, and the record may be of another cluster.
            Ok(Some(journal)) if uuid.is_some() && uuid == journal.cluster_uuid.as_ref() => {
                Fact::whole(journal)
            }
            Ok(_) => Fact::NotApplicable,
            Err(error) => Fact::Failed(error.during("Cannot read what the watcher has found")),
        };
        if let Fact::Read(journal, gaps) = &mut journal {
            let now = Time::at(facts.gathered_at);
            journal.forget_changes_before_lead_up(now);
            if !journal.is_running(now) {
                gaps.push(stopped(journal, now, is_shown));
                // Names stay true after the watcher has stopped. What it last saw going on may not.
                let node_names = std::mem::take(&mut journal.watched.node_names);
                journal.watched = Watched { node_names, ..Watched::default() };
                journal.open.clear();
            } else if !is_shown && only_the_watcher_sees(journal).next().is_some() {
                let sentence = "The watcher has found something that is shown only to admins, and to the roles in --history-roles.";
                gaps.push(Gap::PartialView(sentence.to_owned()));
            }
        }
        Self { journal, is_shown, is_of_another_cluster }
    }

    /// Whether the store's record under this name is known to be of some other cluster.
    pub fn is_of_another_cluster(&self) -> bool {
        self.is_of_another_cluster
    }

    pub fn fact(&self) -> Fact<Watched> {
        let shown = |journal: &Journal| {
            if self.is_shown {
                return journal.watched_with_changes();
            }
            // These name nothing, and without them work that has stalled would pass for work in progress.
            let Watched { progress, patience_for_work, .. } = &journal.watched;
            Watched {
                progress: progress.clone(),
                patience_for_work: *patience_for_work,
                ..Watched::default()
            }
        };
        self.journal.as_ref().map(shown)
    }

    /// Adds to each finding the changes that led up to it.
    pub fn add_changes(&self, report: &mut Report) {
        let Some(journal) = self.journal.optional().filter(|_| self.is_shown) else { return };
        for finding in &mut report.findings {
            finding.changes = journal.changes_before(finding);
        }
    }
}

/// Returns the open findings that a single look at the cluster cannot make.
fn only_the_watcher_sees(journal: &Journal) -> impl Iterator<Item = &Finding> {
    let unmuted = journal.open.values().filter(|episode| episode.needs_someone());
    unmuted.map(|episode| &episode.latest.finding).filter(|finding| finding.check.needs_the_watcher())
}

fn stopped(journal: &Journal, now: Time, is_shown: bool) -> Gap {
    let stopped_for = journal.last_sample.map_or(0, |last| now.millis().saturating_sub(last.millis()));
    let mut sentence = format!(
        "The watcher stopped {} ago, so its own checks are not made and nobody is notified.",
        span(stopped_for)
    );
    let open: Vec<_> = only_the_watcher_sees(journal).map(|finding| &finding.summary).collect();
    if open.is_empty() && stopped_for > MISSED_FOR {
        return Gap::MissingDetails(sentence);
    }
    if is_shown && !open.is_empty() {
        sentence += &format!(" It last had open: {}.", some_of(open));
    }
    Gap::Unchecked(sentence + " Start it again with serve --watch.")
}
