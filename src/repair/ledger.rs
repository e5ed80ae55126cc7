//! Which run is under way on each cluster, and what runs have left there. It is one record, which every replica
//! and every command with the same store changes conditionally.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::core::error::{Code, Error, Result};
use crate::core::id::new_id;
use crate::history::History;
use crate::store::{Collection, Record, Store};
use crate::time::Time;
use crate::triage::facts::runs::Runs;
use crate::triage::facts::{ClusterFacts, Fact};

const RECORD: &str = "runs/ledger";
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// A holder that has not renewed the lock for this long has died.
pub(super) const LEASE: Duration = Duration::from_secs(10);
/// Whoever only puts things back is soon done, and so is waited for.
const PATIENCE_WITH_TIDYING: Duration = Duration::from_secs(60);

/// The keys are the clusters' UUIDs, because two people may know one cluster by different names.
#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    clusters: BTreeMap<String, Entry>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Entry {
    holder: Option<Holder>,
    runs: Runs,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Holder {
    token: String,
    /// This is `None` for someone who only puts things back.
    run: Option<String>,
    by: String,
    renewed: Time,
}

impl Holder {
    fn seems_alive(&self) -> bool {
        (Time::now().millis() - self.renewed.millis()).unsigned_abs() < LEASE.as_millis() as u64
    }
}

impl Ledger {
    pub async fn read(history: &History) -> Result<Self> {
        Ok(history.read_record(RECORD).await?.unwrap_or_default())
    }

    /// Returns the fact for triage. What a living run has set is not left behind.
    pub fn fact(read: Result<Self>, facts: &ClusterFacts) -> Fact<Runs> {
        let uuid = facts.state.optional().and_then(|state| state.cluster_uuid.as_deref());
        read.map(|ledger| uuid.map(|uuid| ledger.abandoned_on(uuid)).unwrap_or_default()).into()
    }

    pub(super) fn abandoned_on(&self, cluster_uuid: &str) -> Runs {
        let mut runs = self.runs_on(cluster_uuid);
        runs.left_behind.retain(|run, _| !self.is_running(cluster_uuid, run));
        runs
    }

    pub(super) fn runs_on(&self, cluster_uuid: &str) -> Runs {
        self.clusters.get(cluster_uuid).map(|entry| entry.runs.clone()).unwrap_or_default()
    }

    pub fn is_running(&self, cluster_uuid: &str, run: &str) -> bool {
        let holder = self.clusters.get(cluster_uuid).and_then(|entry| entry.holder.as_ref());
        holder.is_some_and(|holder| holder.run.as_deref() == Some(run) && holder.seems_alive())
    }

    pub(super) fn is_running_anywhere(&self, run: &str) -> bool {
        self.clusters.keys().any(|cluster_uuid| self.is_running(cluster_uuid, run))
    }

    pub(super) fn is_held(&self, cluster_uuid: &str) -> bool {
        self.clusters
            .get(cluster_uuid)
            .and_then(|entry| entry.holder.as_ref())
            .is_some_and(Holder::seems_alive)
    }

    pub fn has_anything_abandoned(&self) -> bool {
        self.clusters.keys().any(|cluster_uuid| !self.abandoned_on(cluster_uuid).left_behind.is_empty())
    }
}

/// Changes one cluster's entry, and starts over whenever someone else's change gets in between.
async fn change<T>(
    store: &(dyn Store + 'static),
    cluster_uuid: &str,
    edit: impl Fn(&mut Entry) -> T,
) -> Result<T> {
    loop {
        let stored = store.read_one(Collection::Watches, RECORD).await?;
        let mut ledger: Ledger =
            stored.as_ref().map(|record| record.parse_as()).transpose()?.unwrap_or_default();
        let outcome = edit(ledger.clusters.entry(cluster_uuid.to_owned()).or_default());
        let record = Record::with_id(RECORD.to_owned(), &ledger)?;
        let is_unchanged = stored.as_ref().is_some_and(|stored| stored.body == record.body);
        if is_unchanged
            || store.put(Collection::Watches, record, stored.map(|stored| stored.revision)).await?.is_some()
        {
            return Ok(outcome);
        }
    }
}

/// Changes what is known of a cluster's runs, which needs no lock.
pub(super) async fn note(
    store: &(dyn Store + 'static),
    cluster_uuid: &str,
    edit: impl Fn(&mut Runs),
) -> Result<()> {
    change(store, cluster_uuid, |entry| edit(&mut entry.runs)).await
}

/// The right to change one cluster. It is renewed until it is dropped.
pub(super) struct Lock {
    store: Arc<dyn Store>,
    cluster_uuid: String,
    token: String,
    renewal: JoinHandle<()>,
}

impl Lock {
    /// Fails if another run is under way. `dead_run` is one that is known to have died.
    ///
    /// A holder has died when its entry has stayed the same for a whole lease. That is timed here, so no clock that is wrong can take a lock.
    pub async fn acquire(
        store: Arc<dyn Store>,
        cluster_uuid: &str,
        run: Option<&str>,
        by: &str,
        dead_run: Option<&str>,
    ) -> Result<Self> {
        let (token, began) = (new_id(), Instant::now());
        let (mut last_seen, mut unchanged_since): (Option<Holder>, _) = (None, began);
        loop {
            let has_expired = unchanged_since.elapsed() >= LEASE;
            let claim = |entry: &mut Entry| {
                let is_dead = |holder: &Holder| {
                    (has_expired && Some(holder) == last_seen.as_ref())
                        || (dead_run.is_some() && holder.run.as_deref() == dead_run)
                };
                if entry.holder.as_ref().is_none_or(is_dead) {
                    entry.holder = Some(Holder {
                        token: token.clone(),
                        run: run.map(str::to_owned),
                        by: by.to_owned(),
                        renewed: Time::now(),
                    });
                }
                entry.holder.clone().filter(|holder| holder.token != token)
            };
            let Some(holder) = change(&*store, cluster_uuid, claim).await? else { break };
            if last_seen.as_ref().is_some_and(|last| *last != holder) {
                if holder.run.is_some() || began.elapsed() > PATIENCE_WITH_TIDYING {
                    let what = holder.run.map_or("A run".to_owned(), |run| format!("The run {run}"));
                    return Err(Error::new(
                        Code::InUse,
                        format!("{what} of {} is under way, and one runs at a time on a cluster.", holder.by),
                    ));
                }
                unchanged_since = Instant::now();
            }
            last_seen = Some(holder);
            sleep(RENEW_EVERY / 5).await;
        }
        let renewal = tokio::spawn(keep_renewing(store.clone(), cluster_uuid.to_owned(), token.clone()));
        Ok(Self { store, cluster_uuid: cluster_uuid.to_owned(), token, renewal })
    }

    /// Notes what a run would leave behind. Fails if the lock has been taken over, as after a long pause.
    pub async fn confirm(&self, run: &str, left_behind: &[String]) -> Result<()> {
        let note = |entry: &mut Entry| {
            let is_held = entry.holder.as_ref().is_some_and(|holder| holder.token == self.token);
            if is_held && left_behind.is_empty() {
                entry.runs.left_behind.remove(run);
            } else if is_held {
                entry.runs.left_behind.insert(run.to_owned(), left_behind.to_vec());
            }
            is_held
        };
        if change(&*self.store, &self.cluster_uuid, note).await? {
            return Ok(());
        }
        Err(Error::new(
            Code::InUse,
            "Another run has taken over the cluster, because this one was silent for too long.",
        ))
    }

    pub async fn release(self) {
        self.renewal.abort();
        let free = |entry: &mut Entry| drop(entry.holder.take_if(|holder| holder.token == self.token));
        if let Err(error) = change(&*self.store, &self.cluster_uuid, free).await {
            tracing::warn!(%error, "cannot release the cluster, so the next run waits for {LEASE:?}");
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}

async fn keep_renewing(store: Arc<dyn Store>, cluster_uuid: String, token: String) {
    loop {
        sleep(RENEW_EVERY).await;
        let renew = |entry: &mut Entry| {
            if let Some(holder) = entry.holder.as_mut().filter(|holder| holder.token == token) {
                holder.renewed = Time::now();
            }
        };
        // The store may be on a node that is being restarted. The next step finds out whether the lock was lost.
        let _ = change(&*store, &cluster_uuid, renew).await;
    }
}
