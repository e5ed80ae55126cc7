//! Remembers facts about a cluster for a few seconds, apart for each caller.

use std::any::{Any, TypeId};
use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::sync::Cache;

const LIFETIME: Duration = Duration::from_secs(5);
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
