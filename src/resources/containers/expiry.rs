//! Deletes the memories that a container's `retention_policy`, or `--retention`, no longer keeps.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::configuration::Retention;
use super::documents::MemoryType;
use super::{Container, Containers};
use crate::core::error::Result;
use crate::store::{Collection, Selection};
use crate::time::{DAY, now_in_millis};

impl Containers {
    /// Applies each container's policy. Sessions that have been idle since `cutoff` go too. A pinned
    /// memory stays, and a session takes its working memories with it. Returns how many memories went.
    pub async fn expire(&self, cutoff: Option<Timestamp>) -> Result<usize> {
        let mut deleted = 0;
        let mut containers = self.store.select(Selection::of(Collection::Containers));
        while let Some(record) = containers.next().await? {
            let policy = record.typed::<Container>()?.body.configuration.retention_policy;
            let (sessions, long_term, history) =
                policy.map(|policy| (policy.sessions, policy.long_term, policy.history)).unwrap_or_default();
            deleted += self.apply(&record.id, MemoryType::Sessions, sessions, cutoff).await?;
            deleted += self.apply(&record.id, MemoryType::LongTerm, long_term, None).await?;
            deleted += self.apply(&record.id, MemoryType::History, history, None).await?;
        }
        Ok(deleted)
    }

    async fn apply(
        &self,
        container_id: &str,
        memory_type: MemoryType,
        retention: Option<Retention>,
        cutoff: Option<Timestamp>,
    ) -> Result<usize> {
        if retention.is_none() && cutoff.is_none() {
            return Ok(0);
        }
        let days = retention.and_then(|retention| retention.retention_days);
        let by_policy = days.map(|days| now_in_millis() - i64::from(days.get()) * DAY);
        let oldest_kept = by_policy.max(cutoff.map(|cutoff| cutoff.as_millisecond())).unwrap_or(i64::MIN);
        let most = retention.and_then(|retention| retention.max_count).map_or(usize::MAX, usize::from);

        let mut unpinned = Vec::new();
        let mut cursor = self.store.select(memory_type.selection(container_id));
        while let Some(memory) = cursor.next().await? {
            if memory.body["pinned"] != true {
                let used = memory.body["last_updated_time"].as_i64().unwrap_or(memory.created / 1000);
                unpinned.push((Reverse(used), memory.id));
            }
        }
        unpinned.sort();
        let mut deleted = 0;
        for (position, (Reverse(used), id)) in unpinned.into_iter().enumerate() {
            if position < most && used >= oldest_kept {
                continue;
            }
            if memory_type == MemoryType::Sessions {
                deleted += self
                    .store
                    .delete_selected(Selection::of(Collection::WorkingMemories).children_of(&id))
                    .await?;
            }
            deleted += usize::from(self.store.delete(memory_type.collection(), &id).await?.is_some());
        }
        Ok(deleted)
    }
}
