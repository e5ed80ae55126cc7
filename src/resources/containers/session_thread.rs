//! A container's session as an agent's conversation. Each message and trace is a working memory.

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::documents::{MemoryType, NewSession, WorkingMemory};
use super::memories::within;
use super::{Container, Containers};
use crate::core::error::{Code, Error, Result};
use crate::core::id::{new_id, of_content};
use crate::core::owner::Owner;
use crate::expr::json::to_text;
use crate::expr::parameters::Parameters;
use crate::resources::caller::Caller;
use crate::resources::memories::{Content, Info, Message, Structured, Thread, message_not_found};
use crate::store::{Collection, Cursor, Order, Record, Selection};
use crate::time::now_in_millis;

pub struct SessionThread {
    containers: Containers,
    container_id: String,
    session_id: String,
    owner: Owner,
    keeps_sessions: bool,
    /// When the session was created, or the container if it keeps none, in epoch microseconds. An ID may be
    /// used again after a delete, and anything older belongs to that earlier conversation.
    since: i64,
}

impl Containers {
    /// Opens a session, and with a `summary` creates it if need be. Without an ID, it is a new one.
    pub async fn thread(
        &self,
        container: &Record<Container>,
        session_id: Option<&str>,
        summary: Option<&str>,
        caller: &Caller,
    ) -> Result<SessionThread> {
        let session_id = session_id.map_or_else(new_id, str::to_owned);
        let mut owner = caller.owner.clone();
        let mut since = container.created;
        let keeps_sessions = container.body.configuration.keeps_sessions();
        if keeps_sessions {
            if let Some(summary) = summary {
                let (session_id, summary) = (Some(session_id.clone()), Some(summary.to_owned()));
                self.create_session(
                    container,
                    NewSession { session_id, summary, ..NewSession::default() },
                    caller,
                )
                .await?;
            }
            let session = self.stored_memory(&container.id, MemoryType::Sessions, &session_id).await?;
            let own = session.filter(|session| caller.owns(&session.owner));
            let session = own.ok_or_else(not_found)?;
            (owner, since) = (session.owner, session.created);
        }
        let (containers, container_id) = (self.clone(), container.id.clone());
        Ok(SessionThread { containers, container_id, session_id, owner, keeps_sessions, since })
    }
}

impl SessionThread {
    fn selection(&self) -> Selection {
        let all = Selection::of(Collection::WorkingMemories)
            .children_of(&within(&self.container_id, &self.session_id))
            .created_in(self.since..i64::MAX);
        // Without sessions nothing reserves an ID, so two users may have chosen the same one.
        Selection { owner: Some(self.owner.clone()), ..all }
    }

    /// Returns the ID of the record that counts the conversation's messages. That record is stored with
    /// them, and no route shows it, because it names no container.
    fn counter_id(&self) -> String {
        let thread = json!([self.container_id, self.session_id, self.owner.to_stored(), self.since]);
        format!("counter:{}", of_content(&thread.to_string()))
    }

    /// Renews the session, and returns whether the conversation still exists.
    async fn renew(&self) -> Result<bool> {
        let created = if self.keeps_sessions {
            self.containers.renew_session(&self.container_id, &self.session_id).await?
        } else {
            let container =
                self.containers.store.read_one(Collection::Containers, &self.container_id).await?;
            container.map(|container| container.created)
        };
        Ok(created == Some(self.since))
    }

    fn to_record(&self, record: &Record<Message>) -> Record {
        let Message {
            create_time, updated_time, parent_message_id, trace_number, content, structured, ..
        } = &record.body;
        let mut blob = json!({"create_time": create_time, "updated_time": updated_time});
        let mut metadata = Parameters::new();
        let mut message_id = None;
        let mut label = |name: &str, value: String| metadata.insert(name.to_owned(), value);
        if let Some(Structured { number, message }) = structured {
            label("type", "structured_message".to_owned());
            label("role", message.role.name().to_owned());
            blob["message"] = json!(message);
            message_id = Some(*number);
        } else {
            blob["input"] = content.input.as_deref().unwrap_or_default().into();
            blob["response"] = content.response.as_deref().unwrap_or_default().into();
            label("type", if parent_message_id.is_some() { "trace" } else { "message" }.to_owned());
        }
        if let (Some(parent), Some(number), Some(origin)) = (parent_message_id, trace_number, &content.origin)
        {
            for (name, value) in [
                ("parent_message_id", json!(parent)),
                ("trace_number", json!(number)),
                ("origin", json!(origin)),
            ] {
                label(name, to_text(&value));
                blob[name] = value;
            }
            message_id = Some(*number);
        }
        let memory = WorkingMemory {
            payload_type: Some("conversational".to_owned()),
            message_id,
            structured_data_blob: blob.as_object().cloned(),
            namespace: Some(Parameters::from([("session_id".to_owned(), self.session_id.clone())])),
            infer: Some(false),
            metadata: Some(metadata),
            ..WorkingMemory::default()
        };
        let mut stored = MemoryType::Working.new_record(&self.container_id, &record.id, &self.owner, &memory);
        stored.created = record.created;
        if let Ok(time) = create_time.parse::<jiff::Timestamp>() {
            stored.body["created_time"] = time.as_millisecond().into();
        }
        stored
    }
}

#[async_trait]
impl Thread for SessionThread {
    fn id(&self) -> &str {
        &self.session_id
    }

    fn owner(&self) -> &Owner {
        &self.owner
    }

    fn latest(&self) -> Cursor<'_> {
        self.containers.store.select(self.selection().in_order(Order::NewestFirst))
    }

    /// A client may keep working memories of its own in the session, which are no part of the conversation.
    fn read(&self, record: &Record) -> Result<Option<Message>> {
        let blob = &record.body["structured_data_blob"];
        match record.body["metadata"]["type"].as_str() {
            Some("message" | "trace") => Ok(Some(record.with_body(blob.clone()).typed()?.body)),
            Some("structured_message") => {
                let message = record.with_body(blob["message"].clone()).typed()?.body;
                let number = record.body["message_id"].as_i64().unwrap_or(0);
                Ok(Some(Message { structured: Some(Structured { number, message }), ..Message::default() }))
            }
            _ => Ok(None),
        }
    }

    async fn message(&self, id: &str) -> Result<Record<Message>> {
        let record = self.containers.stored_memory(&self.container_id, MemoryType::Working, id).await?;
        let record =
            record.filter(|record| record.parent == self.selection().parent && record.owner == self.owner);
        let record =
            record.filter(|record| record.created >= self.since).ok_or_else(|| message_not_found(id))?;
        Ok(record.with_body(self.read(&record)?.ok_or_else(|| message_not_found(id))?))
    }

    async fn append(&self, messages: &[Record<Message>]) -> Result<()> {
        let records = messages.iter().map(|message| self.to_record(message).to_raw()).collect();
        self.containers.store.create_all(Collection::WorkingMemories, records).await?;
        if self.renew().await? {
            return Ok(());
        }
        // The conversation was deleted meanwhile, and nothing of it may stay behind.
        let ids: Vec<_> =
            messages.iter().map(|message| message.id.clone()).chain([self.counter_id()]).collect();
        self.containers.store.delete_all(Collection::WorkingMemories, &ids).await?;
        Err(not_found())
    }

    async fn reserve_numbers(&self, least: i64, count: i64) -> Result<i64> {
        let store = &self.containers.store;
        let id = self.counter_id();
        loop {
            let stored = store.get(Collection::WorkingMemories, &id).await?;
            let first =
                stored.as_ref().and_then(|counter| counter.body["next"].as_i64()).unwrap_or(0).max(least);
            let body = json!({"next": first.saturating_add(count), "last_updated_time": now_in_millis()});
            let counter = Record {
                id: id.clone(),
                parent: self.selection().parent,
                owner: self.owner.clone(),
                created: self.since,
                ..Record::new(body.to_string())
            };
            let over = stored.map(|counter| counter.revision);
            if store.put(Collection::WorkingMemories, counter, over).await?.is_some() {
                return Ok(first);
            }
        }
    }

    /// Another replica may have created the session by a clock that is ahead of this one.
    fn new_message(&self, content: Content) -> Record<Message> {
        let message = Message::new_record(&self.session_id, &self.owner, content);
        Record { created: message.created.max(self.since), ..message }
    }

    async fn answer(
        &self,
        message: &Record<Message>,
        response: Option<&str>,
        info: Option<&Info>,
    ) -> Result<()> {
        let change = |record: &mut Record| {
            let Some(Value::Object(blob)) = record.body.get_mut("structured_data_blob") else {
                return Err(Error::invalid("The message is not one that an agent wrote."));
            };
            if let Some(response) = response {
                blob.insert("response".to_owned(), response.into());
            }
            blob.insert("additional_info".to_owned(), info.cloned().unwrap_or_else(Map::new).into());
            blob.insert("final_answer".to_owned(), true.into());
            blob.insert("updated_time".to_owned(), jiff::Timestamp::now().to_string().into());
            record.body["last_updated_time"] = now_in_millis().into();
            Ok(())
        };
        let updated = self.containers.store.update(Collection::WorkingMemories, &message.id, change).await?;
        updated.map(drop).ok_or_else(|| message_not_found(&message.id))
    }

    async fn delete_message(&self, message: &Record<Message>) -> Result<()> {
        let mut ids = Vec::new();
        let mut cursor = self.latest();
        while let Some(record) = cursor.next().await? {
            if record.body["metadata"]["parent_message_id"] == message.id {
                ids.push(record.id);
            }
        }
        ids.push(message.id.clone());
        self.containers.store.delete_all(Collection::WorkingMemories, &ids).await.map(drop)
    }
}

fn not_found() -> Error {
    Error::new(Code::MemoryNotFound, "Memory not found")
}
