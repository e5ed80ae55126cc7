//! The inferences that have been acknowledged and have not ended. Each is stored with a lease, so that
//! another server, or this one after a restart, can take it over.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use super::Containers;
use super::documents::{FailedInference, MAPPING, MemoryType, WorkingMemory};
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::expr::parameters::Parameters;
use crate::resources::caller::Caller;
use crate::resources::tasks::LOST_AFTER;
use crate::store::{Collection, Record, SearchRequest, Selection};
use crate::time::now_in_millis;

/// They are kept with the history, under a parent that no container can have as its ID.
const COLLECTION: Collection = Collection::MemoryHistory;
const PARENT: &str = ":pending";

#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingInference {
    pub memory_container_id: String,
    pub working_memory_id: String,
    namespace: Option<Parameters>,
    tags: Option<Parameters>,
    /// How many times a server has started it.
    pub attempts: u32,
    /// The ID of the server that holds the lease.
    holder: String,
    renewed_time: i64,
}

impl Containers {
    /// Stores that a working memory awaits its inference, with a lease for the server `holder`.
    pub async fn add_pending(
        &self,
        container_id: &str,
        working_memory_id: &str,
        memory: WorkingMemory,
        holder: &str,
        caller: &Caller,
    ) -> Result<Record<PendingInference>> {
        let pending = PendingInference {
            memory_container_id: container_id.to_owned(),
            working_memory_id: working_memory_id.to_owned(),
            namespace: memory.namespace,
            tags: memory.tags,
            attempts: 1,
            holder: holder.to_owned(),
            renewed_time: now_in_millis(),
        };
        let record = Record { parent: Some(PARENT.to_owned()), ..caller.record(json!(pending)) };
        let revision = self.store.create(COLLECTION, &record).await?;
        let revision = revision.ok_or_else(|| Error::internal("The new ID is taken. Try again."))?;
        Ok(Record { revision, ..record.with_body(pending) })
    }

    /// Returns the inferences whose servers have stopped, as the server `node_id` sees it.
    pub async fn abandoned_inferences(&self, node_id: &str) -> Result<Vec<Record<PendingInference>>> {
        let mut abandoned = Vec::new();
        let mut cursor = self.store.select(Selection::of(COLLECTION).children_of(PARENT));
        while let Some(record) = cursor.next().await? {
            let pending = record.typed::<PendingInference>()?;
            let is_from_before_restart = !self.store.is_shared() && pending.body.holder != node_id;
            // A clock that was ahead must not hold the lease until the others have caught up with it.
            let has_lapsed =
                u128::from(now_in_millis().abs_diff(pending.body.renewed_time)) >= LOST_AFTER.as_millis();
            if is_from_before_restart || has_lapsed {
                abandoned.push(pending);
            }
        }
        Ok(abandoned)
    }

    /// Takes or renews the lease. Returns `false` if another server has written the record meanwhile.
    pub async fn lease_inference(
        &self,
        pending: &mut Record<PendingInference>,
        holder: &str,
    ) -> Result<bool> {
        pending.body.holder = holder.to_owned();
        pending.body.renewed_time = now_in_millis();
        let record = pending.with_body(json!(pending.body).to_string());
        let Some(revision) = self.store.put(COLLECTION, record, Some(pending.revision)).await? else {
            return Ok(false);
        };
        pending.revision = revision;
        Ok(true)
    }

    /// A failure goes to the history, even with `disable_history`, because the entry holds nothing of the
    /// conversation. The entry's ID comes from the inference's, so ending one twice adds it once.
    pub async fn end_inference(&self, pending: &Record<PendingInference>, outcome: Result<()>) -> Result<()> {
        if let Err(error) = outcome {
            let PendingInference { memory_container_id, working_memory_id, namespace, tags, .. } =
                pending.body.clone();
            let failure = FailedInference { error: error.message, working_memory_id, namespace, tags };
            let id = format!("{}-failed", pending.id);
            let entry = MemoryType::History.new_record(&memory_container_id, &id, &pending.owner, &failure);
            self.store.create(MemoryType::History.collection(), &entry).await?;
        }
        self.store.delete(COLLECTION, &pending.id).await.map(drop)
    }

    /// Returns notes on the caller's conversations that pass `filter` and whose inference has not ended, or
    /// has failed. A search would otherwise say that nothing is known of them.
    pub async fn missing_inferences(
        &self,
        container_id: &str,
        filter: &[Value],
        caller: &Caller,
    ) -> Result<Notes> {
        let mut notes = Notes::default();
        // These are counted first, because an inference that fails meanwhile moves from them to the history.
        let in_container = json!({"term": {"memory_container_id": container_id}});
        let request = SearchRequest {
            selection: caller.own_records(COLLECTION).children_of(PARENT),
            body: &json!({"query": {"bool": {"filter": filter, "must": in_container}}}),
            mapping: MAPPING,
            time_limit: caller.cluster.limits().run_time,
        };
        let mut under_way = 0;
        self.store.visit_matches(request, |_| under_way += 1).await?;
        if under_way > 0 {
            notes.gap(Gap::Skipped(format!(
                "Long-term memories may be missing, because inference has not ended for {under_way} of the conversations."
            )));
        }

        let query = json!({"bool": {"filter": filter, "must": {"exists": {"field": "error"}}}});
        let mut failures = 0;
        self.visit_matches(container_id, MemoryType::History, &query, caller, |_| failures += 1).await?;
        if failures > 0 {
            notes.gap(Gap::Skipped(format!(
                "Long-term memories may be missing, because inference failed for {failures} of the conversations. \
                 The entries of the history that have an [error] say why, and deleting them ends this note."
            )));
        }
        Ok(notes)
    }
}
