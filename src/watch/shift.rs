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

/// The store may be on the cluster that is down, and that has to be told all the same.
const STORE_PATIENCE: Duration = Duration::from_secs(5);
const LONGEST_BEAT: Duration = Duration::from_secs(30);

pub async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| {
        Err(Error::new(
            Code::StoreUnavailable,
            format!("masthand's store gave no answer within {STORE_PATIENCE:?}."),
        ))
    };
    timeout(STORE_PATIENCE, work).await.unwrap_or_else(late)
}

pub struct Roster<'a> {
    pub store: &'a (dyn Store + 'static),
    pub cluster: &'a str,
    replica: &'a str,
    /// The state is saved about this often.
    beat: Duration,
}

pub struct Shift<'a> {
    pub roster: &'a Roster<'a>,
    held: Mutex<Held>,
    replaced: Notify,
    /// Each message holds this for reading, from when it is sent until its delivery has been saved.
    pub sending: RwLock<()>,
}

pub struct Held {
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

impl Held {
    fn new(stored: Option<(State, Revision)>) -> Self {
        let (mut state, revision) =
            stored.map_or_else(Default::default, |(state, revision)| (state, Some(revision)));
        state.journal.is_interrupted = true;
        Self { state, failure: None, revision, tried_at: Instant::now() }
    }
}

impl<'a> Roster<'a> {
    pub fn new(
        store: &'a (dyn Store + 'static),
        cluster: &'a str,
        replica: &'a str,
        interval: Duration,
    ) -> Self {
        Self { store, cluster, replica, beat: interval.min(LONGEST_BEAT) }
    }

    fn lease(&self) -> Duration {
        2 * self.beat + Duration::from_secs(2)
    }

    /// Stands by until nobody else holds the lease. `show` is given the state of the one who does.
    pub async fn wait_for_turn(&self, show: impl Fn(&State)) -> Shift<'_> {
        let started = Instant::now();
        let mut has_seen_another = false;
        // The holder cannot renew its lease while the store is down, so it gets a whole lease to do so afterwards.
        let mut holder_is_due = started;
        loop {
            let failure = match in_time(self.load()).await {
                Ok(Some((state, _))) if self.is_taken(&state) => {
                    has_seen_another = true;
                    show(&state);
                    None
                }
                Ok(_) if Instant::now() < holder_is_due => None,
                Ok(stored) => {
                    let mut held = Held::new(stored);
                    match self.save(&mut held).await {
                        Saving::Done => return self.shift(held),
                        Saving::Failed if !has_seen_another => return self.shift(held),
                        Saving::Failed | Saving::Replaced => held.failure,
                    }
                }
                // Two replicas that both tell of an outage do less harm than none.
                Err(error) if !has_seen_another && started.elapsed() >= self.lease().min(STORE_PATIENCE) => {
                    return self.shift(Held { failure: Some(error.message), ..Held::new(None) });
                }
                Err(error) => Some(error.message),
            };
            if let Some(error) = failure {
                tracing::warn!(cluster = self.cluster, error, "cannot tell who watches");
                if has_seen_another {
                    holder_is_due = Instant::now() + self.lease();
                }
            }
            sleep((self.beat / 4).max(Duration::from_millis(250))).await;
        }
    }

    fn shift(&self, held: Held) -> Shift<'_> {
        Shift { roster: self, held: Mutex::new(held), replaced: Notify::new(), sending: RwLock::new(()) }
    }

    /// A store that is not shared has one server, so any other holder there is an earlier run of it.
    fn is_taken(&self, state: &State) -> bool {
        self.store.is_shared() && state.holder != self.replica && state.journal.is_running(Time::now())
    }

    async fn load(&self) -> Result<Option<(State, Revision)>> {
        let record = self.store.read_one(Collection::Watches, &state_id(self.cluster)).await?;
        record.map(|record| Ok((record.parse_as()?, record.revision))).transpose()
    }

    /// Saves the state and renews the lease.
    async fn save(&self, held: &mut Held) -> Saving {
        let outcome = in_time(self.write(held, Some(self.lease()))).await;
        held.tried_at = Instant::now();
        if let (Err(error), None) = (&outcome, &held.failure) {
            tracing::warn!(cluster = self.cluster, %error, "cannot save the watcher's state");
        }
        held.failure = outcome.as_ref().err().map(ToString::to_string);
        outcome.unwrap_or(Saving::Failed)
    }

    async fn write(&self, held: &mut Held, lease: Option<Duration>) -> Result<Saving> {
        held.state.holder = self.replica.to_owned();
        held.state.journal.running_until =
            lease.map(|lease| Time::at(Time::now().millis() + lease.as_millis() as i64));
        loop {
            let record = Record::with_id(state_id(self.cluster), &held.state)?;
            if let Some(revision) = self.store.put(Collection::Watches, record, held.revision).await? {
                held.revision = Some(revision);
                return Ok(Saving::Done);
            }
            held.revision = match self.load().await? {
                None => None,
                // An earlier write arrived although its reply did not.
                Some((stored, revision)) if stored.holder == self.replica => Some(revision),
                Some((stored, revision)) if held.revision.is_none() && !self.is_taken(&stored) => {
                    held.state.continue_from(stored);
                    Some(revision)
                }
                Some(_) => return Ok(Saving::Replaced),
            };
        }
    }
}

impl Shift<'_> {
    pub async fn lock(&self) -> MutexGuard<'_, Held> {
        self.held.lock().await
    }

    /// If another replica has taken over, this ends the shift and never returns, so nothing more is sent.
    pub async fn save(&self, held: &mut Held) {
        if self.roster.save(held).await == Saving::Replaced {
            self.replaced.notify_one();
            std::future::pending().await
        }
    }

    /// Returns the state once it is known to be still this replica's, as it may not be after a long pause.
    pub async fn confirm(&self) -> MutexGuard<'_, Held> {
        let mut held = self.lock().await;
        if held.tried_at.elapsed() > self.roster.beat * 5 / 4 {
            self.save(&mut held).await;
        }
        held
    }

    /// Renews the lease while a slow sample does not. Returns once another replica has taken over.
    pub async fn keep(&self) {
        let renew = async {
            loop {
                sleep(self.roster.beat / 4).await;
                drop(self.confirm().await);
            }
        };
        tokio::select! {
            () = self.replaced.notified() => {}
            () = renew => {}
        }
    }

    /// Ends the lease, so that another replica need not wait for it to run out.
    pub async fn hand_over(&self) {
        if let Err(error) = in_time(self.roster.write(&mut *self.lock().await, None)).await {
            tracing::warn!(cluster = self.roster.cluster, %error, "cannot save the watcher's state");
        }
    }
}
