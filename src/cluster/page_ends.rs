//! Remembers where the first pages of recent searches ended. A wrong entry costs a request, and
//! changes no answer.

use std::hash::{BuildHasher, Hash, RandomState};
use std::time::Duration;

use moka::sync::Cache;
use serde_json::Value;

const MOST_SEARCHES: u64 = 1024;
const LIFETIME: Duration = Duration::from_secs(300);

pub struct PageEnds {
    pub by_search: Cache<u64, PageEnd>,
    hasher: RandomState,
}

#[derive(Clone, PartialEq)]
pub enum PageEnd {
    /// This is the value by which the last hit was sorted.
    At(Value),
    /// The cluster refused the shortcut for this search, or could have ordered it differently.
    Unusable,
}

impl Default for PageEnds {
    fn default() -> Self {
        let by_search = Cache::builder().max_capacity(MOST_SEARCHES).time_to_live(LIFETIME).build();
        Self { by_search, hasher: RandomState::new() }
    }
}

impl PageEnds {
    pub fn key_of(&self, search: impl Hash) -> u64 {
        self.hasher.hash_one(search)
    }
}
