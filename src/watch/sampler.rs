//! Takes one cluster's samples, one after another, and brings the watcher's state up to date with each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::clock::SampleTime;
use super::inventory::{ChangeId, Inventory};
use super::lease::Lease;
use super::liveness::Liveness;
use super::options::WatchOptions;
use super::recorder::Recorder;
use super::{canary, runbooks, trend};
use crate::cluster::Session;
use crate::core::error::{Code, Error};
use crate::history::mutes;
use crate::repair::Ledger;
use crate::runtime::Engine;
use crate::time::{HOUR, Time};
use crate::triage::Mute;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::definitions::Definitions;
use crate::triage::facts::sampling;
use crate::triage::facts::{Carried, ClusterFacts, Fact, GatherOptions};

pub struct Sampler<'a> {
    engine: &'a Engine,
    session: &'a Session,
    /// This session may write, and is used only if the canary is on.
    unrestricted: Session,
    lease: &'a Lease<'a>,
    reloads: watch::Receiver<Arc<WatchOptions>>,
    /// These are the options as the current sample began.
    options: Arc<WatchOptions>,
    /// These are the last sample's facts, which callers may share.
    previous: Option<Arc<ClusterFacts>>,
    /// These are each node's counters of searches once that sample had made its own.
    searches: BTreeMap<String, BTreeMap<Counter, u64>>,
    inventory: Inventory,
    inventory_is_saved: bool,
    /// The last watcher recorded these changes, and stopped before it had saved them in the inventory.
    already_recorded: BTreeSet<ChangeId>,
    /// The cluster's state as of which all definitions were read. They are part of it, so they need no
    /// reading until it changes.
    defined_at: Option<String>,
    write_failure: Option<String>,
    /// These are the stored mutes as they were last read, so that they outlast an outage of the store.
    stored_mutes: Vec<Mute>,
}

impl<'a> Sampler<'a> {
    pub fn new(
        engine: &'a Engine,
        session: &'a Session,
        unrestricted: Session,
        lease: &'a Lease<'a>,
        reloads: watch::Receiver<Arc<WatchOptions>>,
    ) -> Self {
        let options = reloads.borrow().clone();
        Self {
            engine,
            session,
            unrestricted,
            lease,
            reloads,
            options,
            previous: None,
            searches: BTreeMap::new(),
            inventory: Inventory::default(),
            inventory_is_saved: true,
            already_recorded: BTreeSet::new(),
            defined_at: None,
            write_failure: None,
            stored_mutes: Vec::new(),
        }
    }

    /// Never returns. `sampled` is told each time that a sample's outcome has been saved.
    pub async fn run(mut self, liveness: &Liveness<'_>, sampled: &watch::Sender<()>) {
        let mut recorder = Recorder::new(self.lease, self.options.retention).await;
        self.inventory = recorder.stored_inventory().await;
        let leased = self.lease.lock().await;
        self.already_recorded = leased.state.ahead_of_inventory.clone();
        let mut clock = leased.state.clock(self.options.retention, Time::now(), Instant::now().into_std());
        drop(leased);
        loop {
            let started = Instant::now();
            self.options = self.reloads.borrow().clone();
            let time = clock.read(Time::now(), started.into_std());
            let (shared_reads, cluster) = (&self.engine.shared_reads, self.session.cluster_name());
            shared_reads.withdraw_sample(cluster);
            let facts = Arc::new(Box::pin(self.take_sample(time, liveness)).await);
            shared_reads.share_sample(cluster, &facts);
            sampled.send_replace(());
            let points = [trend::point_of(&facts), trend::point_of_streams(&facts)];
            self.remember(facts).await;
            let unsaved = Some(&self.inventory).filter(|_| !self.inventory_is_saved);
            match recorder.write(&points, unsaved).await {
                Ok(()) => {
                    (self.inventory_is_saved, self.write_failure) = (true, None);
                    self.lease.lock().await.state.ahead_of_inventory = self.already_recorded.clone();
                }
                Err(error) => self.write_failure = Some(error.message),
            }
            // A cluster that took long to answer gets a rest before it is asked again.
            let interval = self.options.interval;
            sleep_until((started + interval).max(Instant::now() + interval / 2)).await;
        }
    }

    async fn take_sample(&mut self, time: SampleTime, liveness: &Liveness<'_>) -> ClusterFacts {
        let (session, now) = (self.session.for_request(), time.now);
        let (engine, options) = (self.engine, &*self.options.clone());
        let also_searched = self.lease.lock().await.state.streams_to_search();
        let canary = self.unrestricted.on(session.cluster_name()).ok().filter(|_| options.has_canary);
        let try_canary = async { canary::failure(canary.as_ref()?, options.timeout).await };
        let (canary_failure, (mut facts, definitions), runbooks, is_secured, stored_mutes, ledger) = tokio::join!(
            Box::pin(try_canary),
            self.gather(&session, now, also_searched).boxed(),
            runbooks::run_all(engine, &session, &options.runbooks, options.timeout).boxed(),
            is_secured(&session, options.timeout),
            engine.history.mutes(session.cluster_name()),
            Ledger::read(&engine.history),
        );
        facts.runs = Ledger::fact(ledger, &facts);
        if let Ok(mutes) = stored_mutes {
            self.stored_mutes = mutes;
        }
        let mutes = [&engine.mutes.get()[..], &self.stored_mutes].concat();

        let mut leased = self.lease.lock().await;
        let store_failure = leased.failure.clone().or(self.write_failure.clone());
        let state = &mut leased.state;
        let expiries = mutes::expiries(&mutes, state.journal.last_sample.unwrap_or(now), now);
        state.begin_sample(time, options);
        let mut comparison = self.inventory.compare(&facts, definitions.as_ref());
        comparison.skip_repeats(&mut self.already_recorded);
        state.ahead_of_inventory.extend(comparison.changes.iter().map(ChangeId::of));
        for change in &mut comparison.changes {
            let last_look = state.compared_at.get(&change.kind).copied();
            let usual = 2 * self.options.interval.as_millis() as i64;
            change.not_before = last_look.filter(|time| now.millis() - time.millis() > usual);
        }
        state.compared_at.extend(comparison.compared.iter().map(|kind| (*kind, now)));
        self.inventory_is_saved &= !comparison.is_inventory_changed;
        if definitions.is_some() {
            let state_uuid = facts.state.optional().and_then(|state| state.state_uuid.clone());
            self.defined_at = state_uuid.filter(|_| comparison.unseen.is_empty());
        }

        let journal = &mut state.journal;
        journal.record_changes(now, [comparison.changes, expiries].concat());
        journal.cluster_uuid = self.inventory.cluster_uuid.clone();
        journal.is_secured = is_secured.unwrap_or(journal.is_secured);
        journal.watched.node_names = self.inventory.node_names();
        journal.watched.has_one_address = session.on_each_node().len() == 1;
        journal.watched.runbooks = runbooks;
        journal.watched.canary_failure = canary_failure;
        journal.watched.store_failure = store_failure;
        journal.watched.unseen_changes = comparison.unseen;
        state.advance(&mut facts, &mutes, options);
        self.lease.save(&mut leased).await;
        liveness.show(&leased.state, true);
        facts
    }

    async fn gather(
        &mut self,
        session: &Session,
        now: Time,
        also_searched: BTreeSet<String>,
    ) -> (ClusterFacts, Option<Definitions>) {
        let options = GatherOptions {
            since: now.millis() - HOUR,
            window: (self.options.interval / 2).min(self.options.timeout / 3).min(Duration::from_secs(1)),
            deadline: self.options.timeout,
            // Comparing logs with every sample would load the cluster, and send their lines to receivers.
            may_quote_documents: false,
            dry_run_monitors: false,
            also_searched: Some(also_searched),
        };
        // The nodes' counters are dated by the machine's clock.
        let longest_step = self.options.longest_step();
        let is_recent = |at: i64| (0..=longest_step).contains(&(Time::now().millis() - at));
        let carried =
            Carried::over(self.take_previous().await, std::mem::take(&mut self.searches), now.millis());
        let mut facts =
            ClusterFacts::gather_after(carried.with_sample_if(is_recent), session, &options).await;
        facts.gathered_at = now.millis();
        let length = facts.window().map(|window| window.latest.at - window.earlier.at);
        if length.is_ok_and(|length| !(0..=2 * longest_step).contains(&length)) {
            let message = "The watcher was paused, or its clock jumped, while it measured the rates.";
            facts.earlier_sample = Fact::Failed(Error::new(Code::Timeout, message));
        }
        let state = facts.state.optional().filter(|state| state.is_settled());
        let mut definitions = None;
        if state.is_some_and(|state| state.state_uuid.is_none() || state.state_uuid != self.defined_at) {
            definitions = Some(Definitions::read(session, self.options.timeout).await);
        }
        (facts, definitions)
    }

    async fn remember(&mut self, facts: Arc<ClusterFacts>) {
        if facts.sample.optional().is_some() {
            // If this fails, the next window only has a few more searches in it.
            self.searches = sampling::read_searches(&self.session.for_request(), self.options.timeout)
                .await
                .unwrap_or_default();
        }
        self.previous = Some(facts);
    }

    /// Callers hold the facts only while they work out an answer. If one takes too long, all is read anew.
    async fn take_previous(&mut self) -> ClusterFacts {
        let deadline = Instant::now() + self.options.timeout / 4;
        while self.previous.as_ref().is_some_and(|facts| Arc::strong_count(facts) > 1)
            && Instant::now() < deadline
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.previous.take().and_then(Arc::into_inner).unwrap_or_default()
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
