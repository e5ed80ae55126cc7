//! A container's session as an agent's conversation. Each message and trace is a working memory.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::documents::{MemoryType, NewSession, WorkingMemory};
use super::memories::within;
use super::{Container, Containers};
use crate::core::error::{Code, Error, Result};
use crate::core::id::new_id;
use crate::core::owner::Owner;
use crate::expr::json::to_text;
use crate::expr::parameters::Parameters;
use crate::resources::caller::Caller;
use crate::resources::memories::{Info, Message, Structured, Thread, message_not_found};
use crate::store::{Collection, Cursor, Order, Record, Selection};
use crate::time::now_in_millis;

pub struct SessionThread {
    containers: Containers,
    container_id: String,
    session_id: String,
    owner: Owner,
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
        if container.body.configuration.keeps_sessions() {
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
            owner = own.ok_or_else(|| Error::new(Code::MemoryNotFound, "Memory not found"))?.owner;
        }
        Ok(SessionThread { containers: self.clone(), container_id: container.id.clone(), session_id, owner })
    }
}

impl SessionThread {
    fn selection(&self) -> Selection {
        let all = Selection::of(Collection::WorkingMemories)
            .children_of(&within(&self.container_id, &self.session_id));
        // Without sessions nothing reserves an ID, so two users may have chosen the same one.
        Selection { owner: Some(self.owner.clone()), ..all }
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
        stored.body["created_time"] = (record.created / 1000).into();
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
        Ok(match record.body["metadata"]["type"].as_str() {
            Some("message" | "trace") => Message::deserialize(blob).ok(),
            Some("structured_message") => Deserialize::deserialize(&blob["message"]).ok().map(|message| {
                let number = record.body["message_id"].as_i64().unwrap_or(0);
                Message { structured: Some(Structured { number, message }), ..Message::default() }
            }),
            _ => None,
        })
    }

    async fn message(&self, id: &str) -> Result<Record<Message>> {
        let record = self.containers.stored_memory(&self.container_id, MemoryType::Working, id).await?;
        let record =
            record.filter(|record| record.parent == self.selection().parent && record.owner == self.owner);
        let record = record.ok_or_else(|| message_not_found(id))?;
        Ok(record.with_body(self.read(&record)?.ok_or_else(|| message_not_found(id))?))
    }

    async fn append(&self, messages: &[Record<Message>]) -> Result<()> {
        let records = messages.iter().map(|message| self.to_record(message).to_raw()).collect();
        self.containers.store.create_all(Collection::WorkingMemories, records).await?;
        self.containers.renew_session(&self.container_id, &self.session_id).await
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
