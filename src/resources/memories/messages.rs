//! The messages of a memory, and their traces.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Info, Memories, Memory, merge_info, messages_of, not_found, now, unless_empty};
use crate::core::error::{Code, Result};
use crate::core::owner::Owner;
use crate::expr::query::{Kind, Mapping};
use crate::llm::ChatMessage;
use crate::resources::{Caller, imported};
use crate::store::{Collection, Cursor, Matches, Order, Record, Revision, SearchRequest, Shortlist, Window};

const MAPPING: Mapping = &[
    ("memory_id", Kind::Keyword),
    ("input", Kind::Text),
    ("prompt_template", Kind::Text),
    ("response", Kind::Text),
    ("origin", Kind::Keyword),
    ("parent_message_id", Kind::Keyword),
    ("trace_number", Kind::Number),
    ("create_time", Kind::Date),
    ("updated_time", Kind::Date),
    ("additional_info", Kind::Flat),
];

/// A message as it is stored, and as searches see it. Its times are in ISO 8601.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    pub memory_id: String,
    pub create_time: String,
    pub updated_time: String,
    /// A trace names the message whose run it comes from.
    pub parent_message_id: Option<String>,
    pub trace_number: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured: Option<Structured>,
    #[serde(flatten)]
    pub content: Content,
}

/// One message of a chat, whole, where a question with its answer would lose images and calls of tools.
#[derive(Debug, Serialize, Deserialize)]
pub struct Structured {
    /// This counts a conversation's messages from 0.
    pub number: i64,
    pub message: ChatMessage,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt_template: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub additional_info: Option<Info>,
}

impl Content {
    pub fn without_empty_text(self) -> Self {
        Self {
            input: unless_empty(self.input),
            prompt_template: unless_empty(self.prompt_template),
            response: unless_empty(self.response),
            origin: unless_empty(self.origin),
            additional_info: self.additional_info,
        }
    }
}

impl Message {
    pub(in crate::resources) fn new_record(memory_id: &str, owner: &Owner, content: Content) -> Record<Self> {
        let time = now();
        let message = Self {
            memory_id: memory_id.to_owned(),
            create_time: time.clone(),
            updated_time: time,
            content: content.without_empty_text(),
            ..Self::default()
        };
        Record { parent: Some(memory_id.to_owned()), owner: owner.clone(), ..Record::new(message) }
    }
}

impl Record<Memory> {
    /// Returns a message that is not stored yet. It belongs to this memory's owner.
    pub fn new_message(&self, content: Content) -> Record<Message> {
        Message::new_record(&self.id, &self.owner, content)
    }
}

impl Memories {
    /// Stores new messages of one memory. After an error, it is safe to call again with the same ones.
    pub async fn append(&self, memory_id: &str, messages: &[Record<Message>]) -> Result<()> {
        let records = messages.iter().map(|message| message.with_body(json!(message.body).to_string()));
        self.store.create_all(Collection::Messages, records.collect()).await?;
        match self.change(memory_id, |_| ()).await {
            // The memory was deleted meanwhile, and nothing of it may stay behind.
            Err(error) if error.code == Code::MemoryNotFound => {
                self.store.delete_selected(messages_of(memory_id)).await?;
                Err(error)
            }
            other => other.map(drop),
        }
    }

    /// Someone else's message is not found, so that IDs reveal nothing.
    pub async fn message(&self, id: &str, caller: &Caller) -> Result<Record<Message>> {
        match self.store.get(Collection::Messages, id).await? {
            Some(record) if caller.owns(&record.owner) => record.typed(),
            _ => {
                let kind = (Collection::Messages, "memory/message");
                Err(imported::with_advice(&*self.store, not_found("Message", id), kind, id, caller).await)
            }
        }
    }

    /// Lists the messages that are not traces, oldest first.
    pub async fn messages(
        &self,
        memory_id: &str,
        window: Window,
        caller: &Caller,
    ) -> Result<Vec<Record<Message>>> {
        self.get(memory_id, caller).await?;
        let mut shortlist = Shortlist::new(window, <()>::cmp);
        let mut cursor = self.store.select(messages_of(memory_id).in_order(Order::OldestFirst));
        while shortlist.offered() < window.end()
            && let Some(record) = cursor.next().await?
        {
            if record.typed::<Message>()?.body.parent_message_id.is_none() {
                shortlist.offer(record, ());
            }
        }
        shortlist.into_page(&*self.store, Collection::Messages).await
    }

    /// Reads a memory's messages and traces, newest first.
    pub(super) fn latest(&self, memory: &Record<Memory>) -> Cursor<'_> {
        self.store.select(messages_of(&memory.id).in_order(Order::NewestFirst))
    }

    /// Lists a message's traces by their numbers.
    pub async fn traces(&self, id: &str, window: Window, caller: &Caller) -> Result<Vec<Record<Message>>> {
        let memory_id = self.message(id, caller).await?.parent.unwrap_or_default();
        let mut shortlist = Shortlist::new(window, Option::cmp);
        let mut cursor = self.store.select(messages_of(&memory_id));
        while let Some(record) = cursor.next().await? {
            let message = record.typed::<Message>()?.body;
            if message.parent_message_id.as_deref() == Some(id) {
                shortlist.offer(record, message.trace_number);
            }
        }
        shortlist.into_page(&*self.store, Collection::Messages).await
    }

    pub async fn search_messages(&self, memory_id: &str, body: &Value, caller: &Caller) -> Result<Matches> {
        self.get(memory_id, caller).await?;
        let selection = messages_of(memory_id);
        let time_limit = caller.cluster.limits().run_time;
        self.store.search(SearchRequest { selection, body, mapping: MAPPING, time_limit }, Some).await
    }

    /// Replaces a message's response, and adds to its `additional_info` key by key.
    pub async fn answer(
        &self,
        message: &Record<Message>,
        response: Option<&str>,
        info: Option<&Info>,
    ) -> Result<Revision> {
        let updated = self.store.update_typed(Collection::Messages, &message.id, |message: &mut Message| {
            if let Some(response) = response {
                message.content.response = Some(response.to_owned());
            }
            merge_info(&mut message.content.additional_info, info);
            message.updated_time = now();
        });
        updated.await?.ok_or_else(|| not_found("Message", &message.id))
    }

    /// Deletes a message and its traces.
    pub(super) async fn delete_message(&self, message: &Record<Message>) -> Result<()> {
        let mut ids = Vec::new();
        let mut cursor = self.store.select(messages_of(message.parent.as_deref().unwrap_or_default()));
        while let Some(record) = cursor.next().await? {
            if record.typed::<Message>()?.body.parent_message_id.as_ref() == Some(&message.id) {
                ids.push(record.id);
            }
        }
        ids.push(message.id.clone());
        self.store.delete_all(Collection::Messages, &ids).await.map(drop)
    }
}
