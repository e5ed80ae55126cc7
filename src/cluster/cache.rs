//! Remembers facts about a cluster for a few seconds, apart for each caller, and what kind of
//! cluster it is for longer.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::sync::Cache;

const LIFETIME: Duration = Duration::from_secs(5);
const PROOF_LIFETIME: Duration = Duration::from_secs(300);
const MOST_FACTS: u64 = 8192;

/// A hash of a caller's credentials, which stands for them wherever they must not be kept.
pub type Fingerprint = [u8; 32];

/// A fact is known by its caller, its type and its topic.
type Key = (Fingerprint, TypeId, &'static str);

pub struct FactCache(Cache<Key, (Instant, Arc<dyn Any + Send + Sync>)>);

impl Default for FactCache {
    fn default() -> Self {
        Self(Cache::builder().max_capacity(MOST_FACTS).time_to_live(LIFETIME).build())
    }
}

impl FactCache {
    /// Returns the fact, and when the cluster was asked for it.
    pub fn get<T: Send + Sync + 'static>(
        &self,
        caller: Fingerprint,
        topic: &'static str,
    ) -> Option<(Instant, Arc<T>)> {
        let (asked, fact) = self.0.get(&(caller, TypeId::of::<T>(), topic))?;
        Some((asked, fact.downcast().ok()?))
    }

    pub fn insert<T: Send + Sync + 'static>(
        &self,
        caller: Fingerprint,
        topic: &'static str,
        asked: Instant,
        fact: Arc<T>,
    ) {
        self.0.insert((caller, TypeId::of::<T>(), topic), (asked, fact));
    }

    pub fn forget<T: 'static>(&self, caller: Fingerprint, topic: &'static str) {
        self.0.invalidate(&(caller, TypeId::of::<T>(), topic));
    }
}

/// Something that one caller's request has shown about a cluster, and that holds for every caller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Proof {
    OpenSearch,
    Unsecured,
}

pub struct Proofs(Cache<Proof, ()>);

impl Default for Proofs {
    fn default() -> Self {
        Self(Cache::builder().time_to_live(PROOF_LIFETIME).build())
    }
}

impl Proofs {
    pub fn holds(&self, proof: Proof) -> bool {
        self.0.contains_key(&proof)
    }

    pub fn add(&self, proof: Proof) {
        self.0.insert(proof, ());
    }

    pub fn clear(&self) {
        self.0.invalidate(&Proof::OpenSearch);
        self.0.invalidate(&Proof::Unsecured);
    }
}
