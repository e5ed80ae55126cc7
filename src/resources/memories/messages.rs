//! The messages of a memory, and their traces.

use serde_json::{Map, Value, json};

use super::{MESSAGES, Memories, Window, merge_info, not_found, now, with_fields};
use crate::core::error::{Error, Result};
use crate::expr::fields::Fields;
use crate::expr::query::{Kind, Mapping};
use crate::resources::Caller;
use crate::store::{Matches, Record, Revision};

const CONTENT: [&str; 5] = ["input", "prompt_template", "response", "origin", "additional_info"];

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

fn shown(record: &Record) -> Value {
    let names =
        [&["create_time", "updated_time"][..], &CONTENT, &["parent_message_id", "trace_number"]].concat();
    with_fields(json!({"memory_id": record.parent, "message_id": record.id}), &record.body, &names)
}

/// A message's `additional_info` holds only text.
fn info(fields: Fields) -> Result<Map<String, Value>> {
    Ok(fields.parameters("additional_info")?.into_iter().map(|(key, value)| (key, value.into())).collect())
}

impl Memories {
    pub async fn add_message(&self, memory_id: &str, request: &Value, caller: &Caller) -> Result<String> {
        let fields = Fields::of("the request body", request)?;
        let message = json!({
            "input": fields.text("input")?,
            "prompt_template": fields.text("prompt_template")?,
            "response": fields.text("response")?,
            "origin": fields.text("origin")?,
            "additional_info": Some(info(fields)?).filter(|info| !info.is_empty()),
            "parent_message_id": fields.text("parent_message_id")?,
            "trace_number": fields.integer("trace_number")?,
        });
        if with_fields(json!({}), &message, &CONTENT) == json!({}) {
            return Err(Error::invalid(format!(
                "At least one of the following parameters must be non-empty: {}",
                CONTENT.join(", ")
            )));
        }
        self.append(&self.find(memory_id, caller).await?, &message).await
    }

    /// A message belongs to the owner of its memory.
    pub async fn append(&self, memory: &Record, message: &Value) -> Result<String> {
        let time = now();
        let start = json!({
            "memory_id": memory.id,
            "create_time": time,
            "updated_time": time,
            "parent_message_id": message["parent_message_id"],
            "trace_number": message["trace_number"],
        });
        let record = Record {
            parent: Some(memory.id.clone()),
            owner: memory.owner.clone(),
            ..Record::new(with_fields(start, message, &CONTENT))
        };
        let id = self.store.insert(MESSAGES, record).await?;
        if let Err(error) = self.touch(&memory.id, |_| ()).await {
            self.store.delete(MESSAGES, &id).await?;
            return Err(error);
        }
        Ok(id)
    }

    pub async fn find_message(&self, id: &str, caller: &Caller) -> Result<Record> {
        self.store
            .get(MESSAGES, id)
            .await?
            .filter(|record| caller.owns(&record.owner))
            .ok_or_else(|| not_found("Message", id))
    }

    pub async fn message(&self, id: &str, caller: &Caller) -> Result<Value> {
        Ok(shown(&self.find_message(id, caller).await?))
    }

    /// The traces of `parent`, or without one the messages that are not traces, in order.
    pub async fn children(&self, memory_id: &str, parent: Option<&str>) -> Result<Vec<Record>> {
        let mut found = Vec::new();
        let visit = |record: Record| {
            found.extend((record.body["parent_message_id"].as_str() == parent).then_some(record))
        };
        self.store.for_each(MESSAGES, Some(memory_id), visit).await?;
        found.sort_by_key(|record| (parent.and(record.body["trace_number"].as_i64()), record.created));
        Ok(found)
    }

    pub async fn messages(&self, memory_id: &str, window: Window, caller: &Caller) -> Result<Vec<Value>> {
        self.find(memory_id, caller).await?;
        Ok(self
            .children(memory_id, None)
            .await?
            .iter()
            .skip(window.skip)
            .take(window.take)
            .map(shown)
            .collect())
    }

    pub async fn traces(&self, id: &str, window: Window, caller: &Caller) -> Result<Vec<Value>> {
        let memory_id = self.find_message(id, caller).await?.parent.unwrap_or_default();
        Ok(self
            .children(&memory_id, Some(id))
            .await?
            .iter()
            .skip(window.skip)
            .take(window.take)
            .map(shown)
            .collect())
    }

    pub async fn update_message(&self, id: &str, request: &Value, caller: &Caller) -> Result<Revision> {
        let fields = Fields::of("the request body", request)?;
        let (response, info) =
            (fields.text("response")?, fields.get("additional_info").map(|_| info(fields)).transpose()?);
        self.find_message(id, caller).await?;
        self.answer(id, response.as_deref(), info.as_ref()).await
    }

    pub async fn answer(
        &self,
        id: &str,
        response: Option<&str>,
        info: Option<&Map<String, Value>>,
    ) -> Result<Revision> {
        let updated = self.store.update(MESSAGES, id, |Record { body: message, .. }| {
            response.iter().for_each(|response| message["response"] = (*response).into());
            info.iter().for_each(|info| merge_info(message, info));
            message["updated_time"] = now();
            Ok(())
        });
        updated.await?.ok_or_else(|| not_found("Message", id))
    }

    pub async fn search_messages(
        &self,
        memory_id: &str,
        request: &Value,
        caller: &Caller,
    ) -> Result<Matches> {
        self.find(memory_id, caller).await?;
        self.store.search(MESSAGES, Some(memory_id), (request, MAPPING), Some).await
    }
}
