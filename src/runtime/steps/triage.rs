//! Triage for one caller: the cluster's facts, with as much of the watcher's record as that caller may see.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::sharing::ReadBy;
use crate::cluster::Session;
use crate::core::error::Result;
use crate::history::{Journal, WatcherRecord};
use crate::repair::Ledger;
use crate::resources::Caller;
use crate::runtime::Engine;
use crate::time::{now_in_millis, span};
use crate::triage::facts::{ClusterFacts, GatherOptions};
use crate::triage::{self, Report};

/// The cluster as one caller may see it.
pub struct Look {
    pub facts: Arc<ClusterFacts>,
    record: WatcherRecord,
    read_by: ReadBy,
}

impl Look {
    /// Says how old the facts are, unless they were read for this caller.
    pub fn age(&self) -> Option<String> {
        let reader = match self.read_by {
            ReadBy::Oneself => return None,
            ReadBy::Another => "for someone with the same rights",
            ReadBy::Watcher => "by the watcher",
        };
        Some(format!(
            "The cluster was read {} ago, {reader}.",
            span(now_in_millis() - self.facts.gathered_at)
        ))
    }
}

impl Engine {
    /// Returns the watcher's journal, and whether the caller may see it.
    async fn journal_for(&self, caller: &Caller, session: &Session) -> (Result<Option<Journal>>, bool) {
        let journal = self.history.journal(session.cluster_name()).await;
        let is_shown = match &journal {
            Ok(Some(journal)) => caller.history_access.require(session, journal.is_secured).await.is_ok(),
            Ok(None) | Err(_) => false,
        };
        (journal, is_shown)
    }

    /// Reads the cluster now, whoever else is doing so.
    pub fn gather<'a>(
        &'a self,
        caller: &'a Caller,
        session: &'a Session,
        options: &'a GatherOptions,
    ) -> BoxFuture<'a, (ClusterFacts, WatcherRecord)> {
        self.gather_showing(true, caller, session, options)
    }

    /// Without `history`, the facts are fit for anyone who may not see it, whatever this caller may.
    fn gather_showing<'a>(
        &'a self,
        history: bool,
        caller: &'a Caller,
        session: &'a Session,
        options: &'a GatherOptions,
    ) -> BoxFuture<'a, (ClusterFacts, WatcherRecord)> {
        Box::pin(async move {
            let (mut facts, (journal, is_shown), ledger) = tokio::join!(
                Box::pin(ClusterFacts::gather(session, options)),
                self.journal_for(caller, session),
                Ledger::read(&self.history)
            );
            facts.runs = Ledger::fact(ledger, &facts);
            let record = WatcherRecord::new(journal, history && is_shown, &facts);
            facts.watched = record.fact();
            (facts, record)
        })
    }

    /// Reads the cluster, unless a read that serves this caller as well is under way or is recent enough.
    pub fn look<'a>(
        &'a self,
        caller: &'a Caller,
        session: &'a Session,
        options: &'a GatherOptions,
    ) -> BoxFuture<'a, Look> {
        Box::pin(async move {
            // A store or a cluster that is silent gets its whole time from the read itself, and not once more here.
            let Ok((journal, is_shown)) =
                tokio::time::timeout(Duration::from_secs(1), self.journal_for(caller, session)).await
            else {
                let (facts, record) = self.gather(caller, session, options).await;
                return Look { facts: Arc::new(facts), record, read_by: ReadBy::Oneself };
            };
            // A role that may see the history may still not see all that the watcher's account does.
            let is_open = matches!(&journal, Ok(Some(journal)) if !journal.is_secured);
            if is_shown
                && (is_open || session.is_known_to_be_unrestricted())
                && let Some(facts) = self.shared_reads.watchers_sample(session.cluster_name(), options)
            {
                return Look {
                    record: WatcherRecord::new(journal, is_shown, &facts),
                    facts,
                    read_by: ReadBy::Watcher,
                };
            }
            let read = Box::pin(async { self.gather_showing(is_shown, caller, session, options).await.0 });
            let (facts, read_by) = self.shared_reads.get_or_read(session, is_shown, options, read).await;
            Look { record: WatcherRecord::new(journal, is_shown, &facts), facts, read_by }
        })
    }

    /// `stuck` is how long a task may run before it counts as stuck.
    pub async fn triage(
        &self,
        caller: &Caller,
        session: &Session,
        options: &GatherOptions,
        stuck: Duration,
    ) -> Report {
        let look = self.look(caller, session, options).await;
        let mut report = self.examine(session, &look.facts, &look.record, stuck).await;
        if let Some(age) = look.age() {
            report.remarks.insert(0, age);
            report.age_millis = Some(now_in_millis() - look.facts.gathered_at);
        }
        report
    }

    pub(super) async fn examine(
        &self,
        session: &Session,
        facts: &ClusterFacts,
        record: &WatcherRecord,
        stuck: Duration,
    ) -> Report {
        let mut mutes = self.mutes.get().to_vec();
        // Mutes that cannot be read hide nothing, and the watcher's record then has the same failure as a gap.
        if !record.is_of_another_cluster() && facts.watched.error().is_none() {
            mutes.extend(self.history.mutes(session.cluster_name()).await.unwrap_or_default());
        }
        let mut report = triage::examine(facts, stuck, &mutes);
        record.add_changes(&mut report);
        report
    }
}
