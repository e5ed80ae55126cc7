//! Facts about the cluster, remembered briefly for each caller so that the usual answer costs one
//! call. An empty answer never rests on a remembered fact.

use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::sync::Cache;

use super::Session;
use super::anomalies::Layout;
use super::identity::{Identity, View};
use super::watched::Survey;
use crate::error::Result;

const LIFETIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Facts {
    pub identity: Recent<Identity>,
    pub security_switches: Recent<serde_json::Value>,
    pub view: Recent<View>,
    pub survey: Recent<Survey>,
    pub anomaly_layout: Recent<Layout>,
    pub absent_plugin: Recent<()>,
}

type Key = ([u8; 32], &'static str);

pub struct Recent<T>(Cache<Key, (Instant, Arc<T>)>);

impl<T: Send + Sync + 'static> Default for Recent<T> {
    fn default() -> Self {
        Self(Cache::builder().max_capacity(1024).time_to_live(LIFETIME).build())
    }
}

/// One attempt at an answer, and how old a fact it may rest on.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub session: &'a Session,
    started: Instant,
    fresh_only: bool,
}

impl<'a> Reading<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, started: Instant::now(), fresh_only: false }
    }

    /// The same reading, trusting only what was learnt since it started.
    pub fn afresh(self) -> Self {
        Self { fresh_only: true, ..self }
    }

    pub fn facts(&self) -> &'a Facts {
        &self.session.cluster.facts
    }

    pub fn recall<T: Send + Sync + 'static>(&self, facts: &Recent<T>, topic: &'static str) -> Option<Arc<T>> {
        let (learnt, fact) = facts.0.get(&(self.session.fingerprint(), topic))?;
        (!self.fresh_only || learnt >= self.started).then_some(fact)
    }

    pub async fn learn<T: Send + Sync + 'static>(
        &self,
        facts: &Recent<T>,
        topic: &'static str,
        ask: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        let (key, asked) = ((self.session.fingerprint(), topic), Instant::now());
        let fact = Arc::new(ask.await.inspect_err(|_| facts.0.invalidate(&key))?);
        facts.0.insert(key, (asked, fact.clone()));
        Ok(fact)
    }

    pub async fn recall_or_learn<T: Send + Sync + 'static>(
        &self,
        facts: &Recent<T>,
        topic: &'static str,
        ask: impl Future<Output = Result<T>>,
    ) -> Result<Arc<T>> {
        match self.recall(facts, topic) {
            Some(fact) => Ok(fact),
            // Boxed, so that the rare path does not weigh on every caller's future.
            None => Box::pin(self.learn(facts, topic, ask)).await,
        }
    }
}
