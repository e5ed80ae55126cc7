//! Which replica watches a cluster. The one that does holds a lease, which it renews each time that it
//! saves the state. Saving is conditional, so a replica that has been replaced cannot overwrite it.

use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, Notify, RwLock};
use tokio::time::{Instant, sleep, timeout};

use super::state::State;
use crate::core::error::{Code, Error, Result};
use crate::history::state_id;
use crate::store::{Collection, Record, Revision, Store};
use crate::time::Time;

/// The store may be on the cluster that is down, and receivers must still be told of that outage.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);
const LONGEST_RENEWAL_INTERVAL: Duration = Duration::from_secs(30);

pub async fn with_timeout<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| {
        Err(Error::new(
            Code::StoreUnavailable,
            format!("masthand's store gave no answer within {STORE_TIMEOUT:?}."),
        ))
    };
    timeout(STORE_TIMEOUT, work).await.unwrap_or_else(late)
}

/// The replicas that watch one cluster compete through this for its lease.
pub struct Election<'a> {
    pub store: &'a (dyn Store + 'static),
    pub cluster: &'a str,
    replica: &'a str,
    /// The state is saved about this often.
    renew_every: Duration,
}

/// The replica that holds this samples the cluster and notifies.
pub struct Lease<'a> {
    pub election: &'a Election<'a>,
    leased: Mutex<LeasedState>,
    replaced: Notify,
    /// Each message holds this for reading, from when it is sent until its delivery has been saved.
    pub sending: RwLock<()>,
}

/// This is the state in memory, with how it stands to the stored one.
pub struct LeasedState {
    pub state: State,
    /// Why the state could not be saved, the last time that it was tried.
    pub failure: Option<String>,
    /// This is `None` as long as the state has never been in the store.
    revision: Option<Revision>,
    tried_at: Instant,
}

#[derive(PartialEq)]
enum Saving {
    Done,
    /// The store is down, so the watch goes on from memory.
    Failed,
    /// Another replica has taken over.
    Replaced,
}

impl LeasedState {
    fn new(stored: Option<(State, Revision)>) -> Self {
        let (mut state, revision) =
            stored.map_or_else(Default::default, |(state, revision)| (state, Some(revision)));
        state.journal.is_interrupted = true;
        Self { state, failure: None, revision, tried_at: Instant::now() }
    }

    pub fn require_saved(&self) -> Result<()> {
        match &self.failure {
            Some(failure) => Err(Error::new(Code::StoreUnavailable, failure)),
            None => Ok(()),
        }
    }
}

impl<'a> Election<'a> {
    pub fn new(
        store: &'a (dyn Store + 'static),
        cluster: &'a str,
        replica: &'a str,
        interval: Duration,
    ) -> Self {
        Self { store, cluster, replica, renew_every: interval.min(LONGEST_RENEWAL_INTERVAL) }
    }

    fn duration(&self) -> Duration {
        2 * self.renew_every + Duration::from_secs(2)
    }

    /// Stands by until nobody else holds the lease. `show` is given the state of the one who does.
    ///
    /// A lease has expired when its record has stayed the same for its whole duration. This replica times
    /// that on its monotonic clock, so no clock that is wrong can take or keep a lease.
    pub async fn acquire(&self, show: impl Fn(&State)) -> Lease<'_> {
        let started = Instant::now();
        let mut has_seen_holder = false;
        let (mut last_revision, mut unchanged_since) = (None, started);
        loop {
            let loaded = with_timeout(self.load()).await;
            if let Ok(Some((state, revision))) = &loaded {
                let is_renewed = last_revision.replace(*revision).is_some_and(|last| last != *revision);
                if is_renewed {
                    unchanged_since = Instant::now();
                }
                has_seen_holder |= self.seems_held(state) || (is_renewed && self.is_claimed(state));
            }
            let failure = match loaded {
                Ok(Some((state, _)))
                    if self.is_claimed(&state) && !self.has_expired(&state, unchanged_since) =>
                {
                    show(&state);
                    None
                }
                Ok(stored) => {
                    let mut leased = LeasedState::new(stored);
                    match self.save(&mut leased).await {
                        Saving::Done => return self.lease(leased),
                        Saving::Failed if !has_seen_holder => return self.lease(leased),
                        Saving::Failed | Saving::Replaced => leased.failure,
                    }
                }
                // Two replicas that both tell of an outage do less harm than none.
                Err(error) if !has_seen_holder && started.elapsed() >= self.duration().min(STORE_TIMEOUT) => {
                    return self
                        .lease(LeasedState { failure: Some(error.message), ..LeasedState::new(None) });
                }
                Err(error) => Some(error.message),
            };
            if let Some(error) = failure {
                tracing::warn!(cluster = self.cluster, error, "cannot tell who watches");
                // The holder cannot renew its lease while the store is down, so it gets a whole lease afterwards.
                unchanged_since = Instant::now();
            }
            sleep((self.renew_every / 4).max(Duration::from_millis(250))).await;
        }
    }

    fn lease(&self, leased: LeasedState) -> Lease<'_> {
        Lease {
            election: self,
            leased: Mutex::new(leased),
            replaced: Notify::new(),
            sending: RwLock::new(()),
        }
    }

    /// A store that is not shared has one server, so any other holder there is an earlier run of it.
    fn is_claimed(&self, state: &State) -> bool {
        self.store.is_shared() && state.holder != self.replica && state.journal.running_until.is_some()
    }

    fn has_expired(&self, state: &State, unchanged_since: Instant) -> bool {
        unchanged_since.elapsed() >= state.lease_millis.map_or(self.duration(), Duration::from_millis)
    }

    /// This judges by the machine's clock, for when there is no time to wait for a renewal.
    fn seems_held(&self, state: &State) -> bool {
        self.is_claimed(state) && state.journal.is_running(Time::now())
    }

    async fn load(&self) -> Result<Option<(State, Revision)>> {
        let record = self.store.read_one(Collection::Watches, &state_id(self.cluster)).await?;
        record.map(|record| Ok((record.parse_as()?, record.revision))).transpose()
    }

    /// Saves the state and renews the lease.
    async fn save(&self, leased: &mut LeasedState) -> Saving {
        let outcome = with_timeout(self.write(leased, Some(self.duration()))).await;
        leased.tried_at = Instant::now();
        if let (Err(error), None) = (&outcome, &leased.failure) {
            tracing::warn!(cluster = self.cluster, %error, "cannot save the watcher's state");
        }
        leased.failure = outcome.as_ref().err().map(ToString::to_string);
        outcome.unwrap_or(Saving::Failed)
    }

    async fn write(&self, leased: &mut LeasedState, lease: Option<Duration>) -> Result<Saving> {
        leased.state.holder = self.replica.to_owned();
        leased.state.lease_millis = lease.map(|lease| lease.as_millis() as u64);
        leased.state.journal.running_until =
            lease.map(|lease| Time::at(Time::now().millis() + lease.as_millis() as i64));
        loop {
            let record = Record::with_id(state_id(self.cluster), &leased.state)?;
            if let Some(revision) = self.store.put(Collection::Watches, record, leased.revision).await? {
                leased.revision = Some(revision);
                return Ok(Saving::Done);
            }
            leased.revision = match self.load().await? {
                None => None,
                // An earlier write arrived although its reply did not.
                Some((stored, revision)) if stored.holder == self.replica => Some(revision),
                Some((stored, revision)) if leased.revision.is_none() && !self.seems_held(&stored) => {
                    leased.state.continue_from(stored);
                    Some(revision)
                }
                Some(_) => return Ok(Saving::Replaced),
            };
        }
    }
}

impl Lease<'_> {
    pub async fn lock(&self) -> MutexGuard<'_, LeasedState> {
        self.leased.lock().await
    }

    /// If another replica has taken over, this gives up the lease and never returns, so nothing more is sent.
    pub async fn save(&self, leased: &mut LeasedState) {
        if self.election.save(leased).await == Saving::Replaced {
            self.replaced.notify_one();
            std::future::pending().await
        }
    }

    /// Returns the state once it is known to be still this replica's, as it may not be after a long pause.
    pub async fn confirm(&self) -> MutexGuard<'_, LeasedState> {
        let mut leased = self.lock().await;
        if leased.tried_at.elapsed() > self.election.renew_every * 5 / 4 {
            self.save(&mut leased).await;
        }
        leased
    }

    /// Renews the lease while a slow sample does not. Returns once another replica has taken over.
    pub async fn keep_renewing(&self) {
        let renew = async {
            loop {
                sleep(self.election.renew_every / 4).await;
                drop(self.confirm().await);
            }
        };
        tokio::select! {
            () = self.replaced.notified() => {}
            () = renew => {}
        }
    }

    /// Ends the lease, so that another replica need not wait for it to run out.
    pub async fn release(&self) {
        if let Err(error) = with_timeout(self.election.write(&mut *self.lock().await, None)).await {
            tracing::warn!(cluster = self.election.cluster, %error, "cannot save the watcher's state");
        }
    }
}
