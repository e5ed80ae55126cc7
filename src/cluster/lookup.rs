//! Looks facts about the cluster up through its cache, so that the usual answer costs one call.
//! An empty answer never rests on a cached fact.

use std::sync::Arc;
use std::time::Instant;

use super::session::Session;
use crate::core::error::Result;

/// Looks up facts about the cluster for one attempt at an answer, from the cache if they are fresh enough.
#[derive(Clone, Copy)]
pub struct CachedLookup<'a> {
    pub session: &'a Session,
    started: Instant,
    fresh_only: bool,
}

impl<'a> CachedLookup<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, started: Instant::now(), fresh_only: false }
    }

    /// Returns the same look-up, trusting only the facts that were fetched since it started.
    pub fn afresh(self) -> Self {
        Self { fresh_only: true, ..self }
    }

    pub(super) fn cached<T: Send + Sync + 'static>(&self, topic: &'static str) -> Option<Arc<T>> {
        let (asked, fact) = self.session.cluster.facts.get(self.session.fingerprint(), topic)?;
        (!self.fresh_only || asked >= self.started).then_some(fact)
    }

    /// Fetches a fact and caches it. If that fails, the old one is forgotten too.
    pub(super) async fn refresh<T: Send + Sync + 'static>(
        &self,
        topic: &'static str,
        fetch: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        let facts = &self.session.cluster.facts;
        let caller = self.session.fingerprint();
        let asked = Instant::now();
        let fact = Arc::new(fetch.await.inspect_err(|_| facts.forget::<T>(caller, topic))?);
        facts.insert(caller, topic, asked, fact.clone());
        Ok(fact)
    }

    pub(super) async fn cached_or_fetch<T: Send + Sync + 'static>(
        &self,
        topic: &'static str,
        fetch: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        match self.cached(topic) {
            Some(fact) => Ok(fact),
            // The rare path is boxed, so that it does not add to the size of every caller's future.
            None => Box::pin(self.refresh(topic, fetch)).await,
        }
    }
}
