//! Triage for one caller: the cluster's facts, with as much of the watcher's record as that caller may see.

use std::time::Duration;

use crate::cluster::Session;
use crate::history::WatcherRecord;
use crate::repair::Ledger;
use crate::resources::Caller;
use crate::runtime::Engine;
use crate::triage::facts::{ClusterFacts, GatherOptions};
use crate::triage::{self, Report};

impl Engine {
    pub async fn gather(
        &self,
        caller: &Caller,
        session: &Session,
        options: &GatherOptions,
    ) -> (ClusterFacts, WatcherRecord) {
        let read_journal = async {
            let journal = self.history.journal(session.cluster_name()).await;
            let is_shown = match &journal {
                Ok(Some(journal)) => caller.history_access.require(session, journal.is_secured).await.is_ok(),
                Ok(None) | Err(_) => false,
            };
            (journal, is_shown)
        };
        let (mut facts, (journal, is_shown), ledger) = tokio::join!(
            Box::pin(ClusterFacts::gather(session, options)),
            read_journal,
            Ledger::read(&self.history)
        );
        facts.runs = Ledger::fact(ledger, &facts);
        let record = WatcherRecord::new(journal, is_shown, &facts);
        facts.watched = record.fact();
        (facts, record)
    }

    /// `stuck` is how long a task may run before it counts as stuck.
    pub async fn triage(
        &self,
        caller: &Caller,
        session: &Session,
        options: &GatherOptions,
        stuck: Duration,
    ) -> Report {
        self.examine(caller, session, options, stuck).await.1
    }

    pub(in crate::runtime) async fn examine(
        &self,
        caller: &Caller,
        session: &Session,
        options: &GatherOptions,
        stuck: Duration,
    ) -> (ClusterFacts, Report) {
        let ((facts, record), stored) = tokio::join!(
            Box::pin(self.gather(caller, session, options)),
            self.history.mutes(session.cluster_name())
        );
        let mut mutes = self.mutes.get().to_vec();
        // Mutes that cannot be read hide nothing, and the watcher's record then has the same failure as a gap.
        mutes.extend(stored.into_iter().flatten().filter(|_| !record.is_of_another_cluster()));
        let mut report = triage::examine(&facts, stuck, &mutes);
        record.add_changes(&mut report);
        (facts, report)
    }
}
