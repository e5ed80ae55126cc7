//! Takes one cluster's samples, one after another, and brings the watcher's state up to date with each.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::inventory::Inventory;
use super::options::WatchOptions;
use super::pulse::Pulse;
use super::recorder::Recorder;
use super::shift::Shift;
use super::{runbooks, trend};
use crate::cluster::Session;
use crate::core::error::Code;
use crate::runtime::Engine;
use crate::time::{HOUR, Time};
use crate::triage::facts::definitions::Definitions;
use crate::triage::facts::sample::{self, Sample};
use crate::triage::facts::{ClusterFacts, Fact, GatherOptions};

pub struct Sampler<'a> {
    engine: &'a Engine,
    session: &'a Session,
    shift: &'a Shift<'a>,
    options: &'a WatchOptions,
    previous: Option<Sample>,
    inventory: Inventory,
    inventory_is_saved: bool,
    /// The cluster's state as of which all definitions were read. They are part of it, so they need no
    /// reading until it changes.
    defined_at: Option<String>,
    write_failure: Option<String>,
}

impl<'a> Sampler<'a> {
    pub fn new(
        engine: &'a Engine,
        session: &'a Session,
        shift: &'a Shift<'a>,
        options: &'a WatchOptions,
    ) -> Self {
        Self {
            engine,
            session,
            shift,
            options,
            previous: None,
            inventory: Inventory::default(),
            inventory_is_saved: true,
            defined_at: None,
            write_failure: None,
        }
    }

    /// Never returns. `sampled` is told each time that a sample's outcome has been saved.
    pub async fn run(mut self, pulse: &Pulse<'_>, sampled: &watch::Sender<()>) {
        let mut recorder = Recorder::new(self.shift, self.options.retention).await;
        self.inventory = recorder.stored_inventory().await;
        loop {
            let started = Instant::now();
            let facts = self.take_sample(pulse).await;
            sampled.send_replace(());
            let point = trend::point_of(&facts);
            self.remember(facts).await;
            let unsaved = Some(&self.inventory).filter(|_| !self.inventory_is_saved);
            match recorder.write(&point, unsaved).await {
                Ok(()) => (self.inventory_is_saved, self.write_failure) = (true, None),
                Err(error) => self.write_failure = Some(error.message),
            }
            // A cluster that took long to answer gets a rest before it is asked again.
            let interval = self.options.interval;
            sleep_until((started + interval).max(Instant::now() + interval / 2)).await;
        }
    }

    async fn take_sample(&mut self, pulse: &Pulse<'_>) -> ClusterFacts {
        let session = self.session.for_request();
        let (engine, options) = (self.engine, self.options);
        let ((mut facts, definitions), runbooks, is_secured) = tokio::join!(
            Box::pin(self.gather(&session)),
            Box::pin(runbooks::run_all(engine, &session, &options.runbooks, options.timeout)),
            is_secured(&session, options.timeout),
        );
        let now = Time::at(facts.gathered_at);

        let mut held = self.shift.lock().await;
        let store_failure = held.failure.clone().or(self.write_failure.clone());
        let state = &mut held.state;
        let longest_step = self.options.longest_step();
        let was_paused =
            state.journal.last_sample.is_some_and(|last| now.millis() - last.millis() > longest_step);
        if state.journal.is_interrupted || was_paused {
            state.journal.record_absence(now);
        }
        let mut comparison = self.inventory.compare(&facts, definitions.as_ref());
        for change in &mut comparison.changes {
            let last_look = state.compared_at.get(&change.kind).copied();
            let usual = 2 * self.options.interval.as_millis() as i64;
            change.not_before = last_look.filter(|time| now.millis() - time.millis() > usual);
        }
        state.compared_at.extend(comparison.compared.iter().map(|kind| (*kind, now)));
        self.inventory_is_saved &= !comparison.has_learnt;
        if definitions.is_some() {
            let state_uuid = facts.state.optional().and_then(|state| state.state_uuid.clone());
            self.defined_at = state_uuid.filter(|_| comparison.unseen.is_empty());
        }

        let journal = &mut state.journal;
        journal.record_changes(now, comparison.changes);
        journal.cluster_uuid = self.inventory.cluster_uuid.clone();
        journal.is_secured = is_secured.unwrap_or(journal.is_secured);
        journal.watched.node_names = self.inventory.node_names();
        journal.watched.runbooks = runbooks;
        journal.watched.store_failure = store_failure;
        journal.watched.unseen_changes = comparison.unseen;
        state.advance(&mut facts, session.mutes(), self.options);
        self.shift.save(&mut held).await;
        pulse.show(&held.state, true);
        facts
    }

    async fn gather(&mut self, session: &Session) -> (ClusterFacts, Option<Definitions>) {
        let now = Time::now().millis();
        let options = GatherOptions {
            since: now - HOUR,
            window: (self.options.interval / 2).min(self.options.timeout / 3).min(Duration::from_secs(1)),
            deadline: self.options.timeout,
            // Comparing logs with every sample would load the cluster, and send their lines to receivers.
            may_quote_documents: false,
            dry_run_monitors: false,
        };
        let earlier = self.previous.take().filter(|sample| now - sample.at <= self.options.longest_step());
        let facts = ClusterFacts::gather_after(earlier, session, &options).await;
        let state = facts.state.optional().filter(|state| state.is_settled());
        let mut definitions = None;
        if state.is_some_and(|state| state.state_uuid.is_none() || state.state_uuid != self.defined_at) {
            definitions = Some(Definitions::read(session, self.options.timeout).await);
        }
        (facts, definitions)
    }

    /// Keeps the sample as the start of the next window, and lets go of the other facts.
    async fn remember(&mut self, facts: ClusterFacts) {
        let Fact::Read(mut latest, _) = facts.sample else { return };
        // If this fails, the window only has a few more searches in it.
        let _ =
            sample::skip_own_searches(&self.session.for_request(), self.options.timeout, &mut latest).await;
        self.previous = Some(latest);
    }
}

/// Returns whether the cluster keeps anyone out, or `None` if it did not say.
async fn is_secured(session: &Session, timeout: Duration) -> Option<bool> {
    if session.has_own_credentials() {
        return Some(true);
    }
    match tokio::time::timeout(timeout, session.identity()).await.ok()? {
        Ok(identity) => Some(identity.is_secured()),
        Err(error) => (error.is_forbidden() || error.code == Code::AccountRefused).then_some(true),
    }
}
