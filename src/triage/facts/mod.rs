//! The facts that triage rests on, read side by side under one deadline. Each is a `Result` of its
//! own, so that a broken cluster still gives all that it can.

mod allocation;
mod indexes;
mod load;
mod monitoring;
mod settings;
mod snapshots;
mod state;
mod tasks;

use std::time::Duration;

pub use allocation::{Allocation, Explanation, Group, Verdict, Waiting};
pub use indexes::{FieldCounts, IndexSettings, Names};
pub use load::{Load, Node};
pub use monitoring::{Monitoring, Scheduler};
use serde::de::DeserializeOwned;
pub use settings::{ClusterSettings, Flat};
pub use snapshots::{Repository, Snapshot};
pub use state::{Health, State};
pub use tasks::{PendingTask, RunningTasks, Task};
use tokio::time::Instant;

use crate::cluster::{Request, Session};
use crate::core::error::{Code, Error, Result};

pub struct ClusterFacts {
    pub state: Result<State>,
    pub health: Result<Health>,
    pub settings: Result<ClusterSettings>,
    pub index_settings: Result<IndexSettings>,
    pub names: Result<Names>,
    pub allocation: Result<Allocation>,
    pub field_counts: Result<FieldCounts>,
    pub load: Result<Load>,
    pub pending: Result<Vec<PendingTask>>,
    pub tasks: Result<RunningTasks>,
    pub repositories: Result<Vec<Repository>>,
    pub monitoring: Monitoring,
}

/// A session that has until a deadline.
struct Probe {
    session: Session,
    allowed: Duration,
    deadline: Instant,
}

impl Probe {
    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout_at(self.deadline, Box::pin(work)).await.unwrap_or_else(|_| {
            let message = format!("The cluster gave no answer within {:?}.", self.allowed);
            Err(Error::new(Code::Timeout, message))
        })
    }

    async fn get<T: DeserializeOwned>(&self, target: impl Into<String>) -> Result<T> {
        self.in_time(self.session.fetch(Request::get(target))).await
    }

    /// For a request that fans out, so that one silent node cannot cost the answers of the rest.
    fn node_timeout(&self) -> String {
        format!("timeout={}ms", self.allowed.as_millis() / 4)
    }

    /// What only the cluster manager knows. Without one, the request would wait for an election.
    async fn ask_manager<T>(
        &self,
        state: &Result<State>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if state.as_ref().is_ok_and(|state| !state.has_manager()) {
            return Err(Error::new(Code::NoClusterManager, "The cluster has no cluster manager."));
        }
        self.in_time(work).await
    }
}

impl ClusterFacts {
    /// `since` is where recent alerts and anomalies begin, in epoch milliseconds.
    pub async fn gather(session: &Session, since: i64, allowed: Duration) -> ClusterFacts {
        let probe = Probe {
            session: session.failing_over_within(allowed),
            allowed,
            deadline: Instant::now() + allowed,
        };
        let about_shards = async {
            let (state, health, index_settings) =
                tokio::join!(probe.state(), probe.health(), probe.index_settings());
            let (allocation, field_counts, pending, repositories) = tokio::join!(
                probe.allocation(&state, health.as_ref().ok(), index_settings.as_ref().ok()),
                probe.field_counts(state.as_ref().ok(), &index_settings),
                probe.ask_manager(&state, probe.pending_tasks()),
                probe.ask_manager(&state, probe.repositories()),
            );
            (state, health, index_settings, allocation, field_counts, pending, repositories)
        };
        let (about_shards, settings, names, load, tasks, monitoring) = tokio::join!(
            about_shards,
            probe.settings(),
            probe.names(),
            probe.load(),
            probe.running_tasks(),
            probe.monitoring(since),
        );
        let (state, health, index_settings, allocation, field_counts, pending, repositories) = about_shards;
        ClusterFacts {
            state,
            health,
            settings,
            index_settings,
            names,
            allocation,
            field_counts,
            load,
            pending,
            tasks,
            repositories,
            monitoring,
        }
    }
}
