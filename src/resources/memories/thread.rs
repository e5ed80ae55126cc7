//! One conversation as a run reads and writes it, whether a memory or a container's session holds it.

use std::sync::atomic::{AtomicI64, Ordering};

use async_trait::async_trait;

use super::{Content, Info, Memories, Memory, Message, not_found};
use crate::core::error::{Error, Result};
use crate::core::owner::Owner;
use crate::store::{Collection, Cursor, Record};

#[async_trait]
pub trait Thread: Send + Sync {
    /// Returns the `memory_id` that callers know it by.
    fn id(&self) -> &str;

    fn owner(&self) -> &Owner;

    /// Returns its stored records, newest first.
    fn latest(&self) -> Cursor<'_>;

    /// Returns the message or trace that one of its records holds, if it holds one.
    fn read(&self, record: &Record) -> Result<Option<Message>>;

    async fn message(&self, id: &str) -> Result<Record<Message>>;

    /// After an error, it is safe to call this again with the same messages.
    async fn append(&self, messages: &[Record<Message>]) -> Result<()>;

    /// Returns the first of `count` numbers for a chat's messages. No other run gets them, and none is below `least`.
    async fn reserve_numbers(&self, least: i64, count: i64) -> Result<i64>;

    async fn answer(
        &self,
        message: &Record<Message>,
        response: Option<&str>,
        info: Option<&Info>,
    ) -> Result<()>;

    /// Deletes a message and its traces.
    async fn delete_message(&self, message: &Record<Message>) -> Result<()>;

    /// Returns a message that is not stored yet.
    fn new_message(&self, content: Content) -> Record<Message> {
        Message::new_record(self.id(), self.owner(), content)
    }
}

pub fn message_not_found(id: &str) -> Error {
    not_found("Message", id)
}

pub struct MemoryThread {
    pub memories: Memories,
    pub memory: Record<Memory>,
}

#[async_trait]
impl Thread for MemoryThread {
    fn id(&self) -> &str {
        &self.memory.id
    }

    fn owner(&self) -> &Owner {
        &self.memory.owner
    }

    fn latest(&self) -> Cursor<'_> {
        self.memories.latest(&self.memory)
    }

    fn read(&self, record: &Record) -> Result<Option<Message>> {
        Ok(Some(record.typed()?.body))
    }

    async fn message(&self, id: &str) -> Result<Record<Message>> {
        let record = self.memories.store.get(Collection::Messages, id).await?;
        record
            .filter(|record| record.parent.as_deref() == Some(self.id()))
            .ok_or_else(|| message_not_found(id))?
            .typed()
    }

    async fn append(&self, messages: &[Record<Message>]) -> Result<()> {
        self.memories.append(self.id(), messages).await
    }

    async fn reserve_numbers(&self, least: i64, count: i64) -> Result<i64> {
        let first = AtomicI64::new(least);
        let reserve = |memory: &mut Memory| {
            let next = memory.next_number.unwrap_or(0).max(least);
            first.store(next, Ordering::Relaxed);
            memory.next_number = Some(next.saturating_add(count));
        };
        self.memories.change(self.id(), reserve).await?;
        Ok(first.into_inner())
    }

    async fn answer(
        &self,
        message: &Record<Message>,
        response: Option<&str>,
        info: Option<&Info>,
    ) -> Result<()> {
        self.memories.answer(message, response, info).await.map(drop)
    }

    async fn delete_message(&self, message: &Record<Message>) -> Result<()> {
        self.memories.delete_message(message).await
    }
}
