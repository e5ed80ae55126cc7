//! Takes each acknowledged inference to its end, even if the server that began it has stopped.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tracing::Instrument;

use super::OpenContainer;
use crate::cluster::Session;
use crate::core::error::{Error, Result};
use crate::core::memory;
use crate::core::work::within_run_timeout;
use crate::resources::containers::{PendingInference, WorkingMemory};
use crate::resources::{Caller, HistoryAccess, Role};
use crate::runtime::Engine;
use crate::store::Record;

const RENEW_EVERY: Duration = Duration::from_secs(5);
const TAKE_OVER_EVERY: Duration = Duration::from_secs(10);
/// An inference may be what stops its server, so it is not started for ever.
const MOST_ATTEMPTS: u32 = 3;

impl Engine {
    /// Never returns. `cluster` has no caller's credentials, because those are never stored. A model that
    /// the cluster shows only to the caller therefore fails, and the history says so.
    pub async fn take_over_inferences(self: Arc<Self>, cluster: Session) {
        let mut has_warned = false;
        loop {
            let outcome = self.take_over_abandoned(&cluster).await;
            if let (Err(error), false) = (&outcome, has_warned) {
                tracing::warn!(%error, "cannot look for unfinished inferences now, and will try again");
            }
            has_warned = outcome.is_err();
            tokio::time::sleep(TAKE_OVER_EVERY).await;
        }
    }

    async fn take_over_abandoned(self: &Arc<Self>, cluster: &Session) -> Result<()> {
        for mut pending in self.containers.abandoned_inferences(&self.node_id).await? {
            // The rest wait for the next round, or for another replica.
            let Ok(slot) = self.take_slot() else { break };
            pending.body.attempts = pending.body.attempts.saturating_add(1);
            if self.containers.lease_inference(&mut pending, &self.node_id).await? {
                let owner = pending.owner.clone();
                let caller = Caller::new(cluster.for_request(), owner, Role::Member, HistoryAccess::Denied);
                self.spawn_inference(pending, caller, slot);
            }
        }
        Ok(())
    }

    pub(super) fn spawn_inference(
        self: &Arc<Self>,
        mut pending: Record<PendingInference>,
        caller: Caller,
        slot: OwnedSemaphorePermit,
    ) {
        let engine = self.clone();
        let work = async move {
            let _slot = slot;
            let inference = pending.body.clone();
            let outcome = tokio::select! {
                outcome = within_run_timeout(engine.limits.run_time, engine.infer(&inference, &caller)) => outcome,
                () = engine.hold_lease(&mut pending) => return,
            };
            let container = &inference.memory_container_id;
            if let Err(error) = &outcome {
                tracing::warn!(container, %error, "long-term memories could not be drawn from a conversation");
            }
            if let Err(error) = engine.containers.end_inference(&pending, outcome).await {
                tracing::warn!(container, %error, "an inference's end was not stored, so it will be run again");
            }
        };
        tokio::spawn(memory::carry(work.in_current_span()));
    }

    /// Returns once another server has the lease. A store that is down does not stop the inference.
    async fn hold_lease(&self, pending: &mut Record<PendingInference>) {
        loop {
            tokio::time::sleep(RENEW_EVERY).await;
            if let Ok(false) = self.containers.lease_inference(pending, &self.node_id).await {
                return;
            }
        }
    }

    /// A conversation that has been deleted needs no inference, and leaves no failure.
    async fn infer(&self, pending: &PendingInference, caller: &Caller) -> Result<()> {
        let PendingInference { memory_container_id, working_memory_id, attempts, .. } = pending;
        let source = || self.containers.working_memory(memory_container_id, working_memory_id);
        let Some((container, memory)) = source().await? else { return Ok(()) };
        if *attempts > MOST_ATTEMPTS {
            return Err(Error::internal(format!(
                "masthand stopped {MOST_ATTEMPTS} times before the inference had ended. Add the conversation again."
            )));
        }
        let open = OpenContainer { engine: self, container: &container, caller };
        let outcome = open.infer(&memory.typed::<WorkingMemory>()?).await;
        if outcome.is_err() && source().await?.is_none() { Ok(()) } else { outcome }
    }
}
