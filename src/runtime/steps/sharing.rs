//! Lets everyone who looks at a cluster at once share one read of it.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use moka::sync::Cache;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::cluster::Session;
use crate::time::{MINUTE, now_in_millis};
use crate::triage::facts::{ClusterFacts, GatherOptions};

/// A smaller cluster is cheap to read, so whoever comes after a read has ended gets a new one.
const MANY_SHARDS: usize = 2500;
const LIFETIME_FOR_EACH_SHARD: Duration = Duration::from_millis(3);
const LONGEST_LIFETIME: Duration = Duration::from_secs(30);
/// This is long enough to last from one sample to the next, at the usual interval.
const LIFETIME_OF_A_SAMPLE: Duration = Duration::from_secs(45);

/// Whoever reads the cluster holds this meanwhile, and the others wait for it.
type Slot = Arc<Mutex<Option<Read>>>;

struct Read {
    facts: Arc<ClusterFacts>,
    ended: Instant,
    lifetime: Duration,
}

/// Two callers whose keys are equal would get the same facts.
#[derive(Hash, PartialEq, Eq)]
struct Key {
    cluster: String,
    /// This is `None` for everyone whom the cluster does not restrict.
    credentials: Option<[u8; 32]>,
    sees_the_history: bool,
    options: String,
}

pub struct SharedReads {
    by_callers: Cache<Key, Slot>,
    /// The keys are the names of the large clusters that this replica watches.
    by_watcher: RwLock<HashMap<String, Read>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ReadBy {
    Oneself,
    Another,
    Watcher,
}

fn shards_in(facts: &ClusterFacts) -> usize {
    facts.state.optional().map_or(0, |state| state.shards().map(|(.., copies)| copies.len()).sum())
}

impl Read {
    fn serving(&self, options: &GatherOptions, asked: Instant) -> Option<Arc<ClusterFacts>> {
        let age = now_in_millis() - self.facts.gathered_at;
        let has_the_same_range = (options.since - self.facts.since).abs() <= age + 1000;
        (has_the_same_range && self.ended + self.lifetime >= asked).then(|| self.facts.clone())
    }
}

impl Default for SharedReads {
    fn default() -> Self {
        Self {
            by_callers: Cache::builder().time_to_idle(Duration::from_secs(300)).build(),
            by_watcher: RwLock::default(),
        }
    }
}

impl SharedReads {
    /// Nobody waits for a sample that is being taken, because the watcher's own runbooks may be who asks.
    pub(super) fn watchers_sample(
        &self,
        cluster: &str,
        options: &GatherOptions,
    ) -> Option<Arc<ClusterFacts>> {
        let samples = self.by_watcher.read().unwrap_or_else(PoisonError::into_inner);
        samples.get(cluster).filter(|_| options.is_usual())?.serving(options, Instant::now())
    }

    pub(super) async fn get_or_read(
        &self,
        session: &Session,
        sees_the_history: bool,
        options: &GatherOptions,
        read: impl Future<Output = ClusterFacts>,
    ) -> (Arc<ClusterFacts>, ReadBy) {
        let (asked, cluster) = (Instant::now(), session.cluster_name().to_owned());
        let minutes = (now_in_millis() - options.since + MINUTE / 2) / MINUTE;
        let key = Key {
            cluster,
            credentials: Some(session.fingerprint()).filter(|_| !session.is_known_to_be_unrestricted()),
            sees_the_history,
            options: format!(
                "{:?}",
                (
                    minutes,
                    options.window,
                    options.deadline,
                    options.may_quote_documents,
                    options.dry_run_monitors
                )
            ),
        };
        let slot = self.by_callers.get_with(key, Slot::default);
        let mut turn = slot.lock().await;
        if let Some(facts) = turn.as_ref().and_then(|read| read.serving(options, asked)) {
            return (facts, ReadBy::Another);
        }
        *turn = None;
        let facts = Arc::new(read.await);
        let shards = Some(shards_in(&facts)).filter(|shards| *shards >= MANY_SHARDS).unwrap_or(0);
        let (ended, lifetime) =
            (Instant::now(), LIFETIME_FOR_EACH_SHARD.mul_f64(shards as f64).min(LONGEST_LIFETIME));
        *turn = Some(Read { facts: facts.clone(), ended, lifetime });
        // The lock is fair, so those who are waiting get the facts before their memory is given back.
        let expiring = slot.clone();
        tokio::spawn(async move {
            tokio::time::sleep(lifetime).await;
            expiring.lock().await.take_if(|read| read.ended == ended);
        });
        (facts, ReadBy::Oneself)
    }

    /// The watcher takes its last sample back, so that the next can reuse its memory.
    pub fn withdraw_sample(&self, cluster: &str) {
        self.by_watcher.write().unwrap_or_else(PoisonError::into_inner).remove(cluster);
    }

    pub fn share_sample(&self, cluster: &str, facts: &Arc<ClusterFacts>) {
        if shards_in(facts) >= MANY_SHARDS {
            let read = Read { facts: facts.clone(), ended: Instant::now(), lifetime: LIFETIME_OF_A_SAMPLE };
            self.by_watcher.write().unwrap_or_else(PoisonError::into_inner).insert(cluster.to_owned(), read);
        }
    }
}
