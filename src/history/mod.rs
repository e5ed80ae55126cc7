//! What the watcher saw: how it is stored, and how it is read. It also has what people did through masthand, such as mutes.

mod entry;
mod episode;
mod examination;
mod gap;
mod incident;
mod journal;
pub mod mutes;
mod observation;
mod period;
mod reading;
pub mod series;

use std::sync::Arc;
use std::time::Duration;

pub use entry::{Entry, select};
pub use episode::{Episode, Event};
pub use examination::WatcherRecord;
pub use gap::TimedGap;
pub use journal::Journal;
pub use observation::Observation;
pub use period::Period;
pub use reading::{PastEvent, PastFinding, Question, Reading};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::core::error::{Code, Error, Result};
use crate::store::{Collection, Store};
use crate::triage::change::Change;

/// The store may be on the very cluster that is down, and triage must not wait for it.
const STORE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct History {
    store: Arc<dyn Store>,
    /// Why the real store could not be opened, if `store` only stands in for it.
    failure: Option<Error>,
}

/// Returns the ID of the record in which the watcher keeps its state for a cluster.
pub fn state_id(cluster: &str) -> String {
    format!("{}/state", cluster.to_lowercase())
}

impl History {
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, failure: None }
    }

    /// Makes every read fail, so that a store which cannot be opened never passes for an empty one.
    pub fn set_unreadable(&mut self, failure: Error) {
        self.failure = Some(failure);
    }

    /// Returns `None` if the cluster has never been watched.
    pub async fn journal(&self, cluster: &str) -> Result<Option<Journal>> {
        /// The rest of the state is the watcher's own business.
        #[derive(Deserialize)]
        struct State {
            journal: Journal,
        }
        Ok(self.read_record::<State>(&state_id(cluster)).await?.map(|state| state.journal))
    }

    /// Adds something that a person did.
    pub async fn record(&self, cluster: &str, change: Change) -> Result<()> {
        self.store.create(Collection::History, &Entry::Change(change).to_record(cluster)).await.map(drop)
    }

    /// Reads one of the records that triage needs, and gives up soon.
    pub async fn read_record<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let read = tokio::time::timeout(STORE_TIMEOUT, self.store.read_one(Collection::Watches, id)).await;
        let late = |_| {
            Error::new(
                Code::StoreUnavailable,
                format!("masthand's store gave no answer within {STORE_TIMEOUT:?}."),
            )
        };
        read.map_err(late)??.map(|record| record.parse_as()).transpose()
    }
}
