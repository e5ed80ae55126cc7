//! Counts of runs since the server started.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::core::error::Result;

#[derive(Default)]
pub struct Stats {
    pub agents: Counter,
    pub tools: Counter,
}

#[derive(Default)]
pub struct Counter {
    started: AtomicU64,
    failed: AtomicU64,
    running: AtomicU64,
}

/// Ends a run's count however the run ends, being dropped included.
struct Running<'a>(&'a AtomicU64);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Counter {
    pub async fn count<T>(&self, run: impl Future<Output = Result<T>>) -> Result<T> {
        self.started.fetch_add(1, Relaxed);
        self.running.fetch_add(1, Relaxed);
        let _running = Running(&self.running);
        let outcome = run.await;
        self.failed.fetch_add(outcome.is_err().into(), Relaxed);
        outcome
    }

    pub fn started(&self) -> u64 {
        self.started.load(Relaxed)
    }

    pub fn failed(&self) -> u64 {
        self.failed.load(Relaxed)
    }

    pub fn running(&self) -> u64 {
        self.running.load(Relaxed)
    }
}
