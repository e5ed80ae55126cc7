//! What the store keeps: records, in named collections.

use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::core::error::{Error, Result, excerpt};
use crate::core::id::new_id;
use crate::core::owner::Owner;

/// A body wraps values that may be as deep as the JSON parser allows, so it may be this much deeper.
const EXTRA_DEPTH: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Collection {
    Agents,
    Tasks,
    Memories,
    Messages,
    Connectors,
    Models,
    ModelGroups,
    McpTools,
    Settings,
    /// The watcher's state for each cluster.
    Watches,
    History,
    Containers,
    Sessions,
    WorkingMemories,
    LongTermMemories,
    /// The changes to long-term memories.
    MemoryHistory,
    ContextTemplates,
    /// The runs of fixes and of jobs such as a drain.
    Runs,
}

impl Collection {
    pub const ALL: [Self; 18] = [
        Self::Agents,
        Self::Tasks,
        Self::Memories,
        Self::Messages,
        Self::Connectors,
        Self::Models,
        Self::ModelGroups,
        Self::McpTools,
        Self::Settings,
        Self::Watches,
        Self::History,
        Self::Containers,
        Self::Sessions,
        Self::WorkingMemories,
        Self::LongTermMemories,
        Self::MemoryHistory,
        Self::ContextTemplates,
        Self::Runs,
    ];

    /// The names are part of the stored format.
    pub fn name(self) -> &'static str {
        match self {
            Self::Agents => "agents",
            Self::Tasks => "tasks",
            Self::Memories => "memories",
            Self::Messages => "messages",
            Self::Connectors => "connectors",
            Self::Models => "models",
            Self::ModelGroups => "model-groups",
            Self::McpTools => "mcp-tools",
            Self::Settings => "settings",
            Self::Watches => "watches",
            Self::History => "history",
            Self::Containers => "containers",
            Self::Sessions => "sessions",
            Self::WorkingMemories => "working-memories",
            Self::LongTermMemories => "long-term-memories",
            Self::MemoryHistory => "memory-history",
            Self::ContextTemplates => "context-templates",
            Self::Runs => "runs",
        }
    }

    /// Whether its records can hold a question, a tool's output or a finding, which not everyone may see.
    pub(super) fn is_confidential(self) -> bool {
        match self {
            Self::Tasks
            | Self::Memories
            | Self::Messages
            | Self::Watches
            | Self::History
            | Self::Runs
            | Self::Sessions
            | Self::WorkingMemories
            | Self::LongTermMemories
            | Self::MemoryHistory => true,
            Self::Agents
            | Self::Connectors
            | Self::Models
            | Self::ModelGroups
            | Self::McpTools
            | Self::Settings
            | Self::Containers
            | Self::ContextTemplates => false,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Record<Body = Value> {
    pub id: String,
    /// The record of another collection that this one belongs to.
    pub parent: Option<String>,
    pub owner: Owner,
    /// The time in epoch microseconds by which records are ordered and selected. It never changes.
    pub created: i64,
    pub revision: Revision,
    pub body: Body,
}

/// A record whose body is JSON text, as it is stored.
pub type RawRecord = Record<String>;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Revision {
    /// This counts the writes to one record.
    pub version: i64,
    /// This counts the writes to the store.
    pub seq_no: i64,
    pub primary_term: i64,
}

impl<Body> Record<Body> {
    /// Returns a record that is not stored yet, with a new ID.
    pub fn new(body: Body) -> Self {
        Self {
            id: new_id(),
            parent: None,
            owner: Owner::Operator,
            created: jiff::Timestamp::now().as_microsecond(),
            revision: Revision::default(),
            body,
        }
    }

    pub fn with_body<Other>(&self, body: Other) -> Record<Other> {
        Record {
            id: self.id.clone(),
            parent: self.parent.clone(),
            owner: self.owner.clone(),
            created: self.created,
            revision: self.revision,
            body,
        }
    }

    /// An ID that is unique only within its parent is stored as `<parent>:<ID>`. This returns it without the parent.
    pub fn short_id(&self) -> &str {
        let within_parent = |parent: &String| self.id.strip_prefix(parent)?.strip_prefix(':');
        self.parent.as_ref().and_then(within_parent).unwrap_or(&self.id)
    }

    fn unreadable(&self, error: serde_json::Error) -> Error {
        Error::internal(format!("The stored record [{}] cannot be read: {error}", excerpt(&self.id)))
    }
}

impl Record {
    pub fn to_raw(&self) -> RawRecord {
        self.with_body(self.body.to_string())
    }

    /// Reads the body as the type that the record's collection holds.
    pub fn typed<Body: DeserializeOwned>(&self) -> Result<Record<Body>> {
        Ok(self.with_body(Body::deserialize(&self.body).map_err(|error| self.unreadable(error))?))
    }
}

impl RawRecord {
    /// Returns a record that is not stored yet. No tree is built of its body, which may be large.
    pub fn with_id(id: String, body: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_string(body).map_err(|error| Error::internal(error.to_string()))?;
        Ok(Self { id, ..Self::new(body) })
    }

    /// Reads the body as the type that the record's collection holds, without building a tree of it.
    pub fn parse_as<Body: DeserializeOwned>(&self) -> Result<Body> {
        serde_json::from_str(&self.body).map_err(|error| self.unreadable(error))
    }

    pub fn parse(&self) -> Result<Record> {
        Ok(self.with_body(parse_deep(&self.body, EXTRA_DEPTH).map_err(|error| self.unreadable(error))?))
    }
}

/// Parses JSON that is too deep for the parser by taking its outer levels off one at a time. What is
/// still too deep after `levels` of them becomes a string of JSON, which protects the stack.
fn parse_deep(text: &str, levels: usize) -> serde_json::Result<Value> {
    let error = match serde_json::from_str(text) {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    match text.trim_start().as_bytes().first() {
        Some(b'{' | b'[') if levels == 0 => Ok(text.into()),
        Some(b'{') => {
            let members: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
            members
                .into_iter()
                .map(|(key, member)| Ok((key, parse_deep(member.get(), levels - 1)?)))
                .collect()
        }
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            items.into_iter().map(|item| parse_deep(item.get(), levels - 1)).collect()
        }
        _ => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nested(depth: usize) -> String {
        format!("{}0.5{}", r#"{"z":1,"a":["#.repeat(depth / 2), "]}".repeat(depth / 2))
    }

    #[test]
    fn a_body_that_is_too_deep_for_the_parser_is_read_whole() {
        for depth in [2, 126, 128, 130, 190] {
            let raw = Record::new(nested(depth));
            assert_eq!(raw.parse().unwrap().to_raw(), raw, "{depth}");
        }
    }

    #[test]
    fn a_body_of_any_depth_is_read_without_using_up_the_stack() {
        let body = Record::new(nested(10_000)).parse().unwrap().body;
        let innermost = body.pointer(&"/a/0".repeat(EXTRA_DEPTH / 2)).unwrap();
        assert_eq!(*innermost, nested(10_000 - EXTRA_DEPTH));
    }

    #[test]
    fn a_body_that_is_not_json_is_an_error_that_names_its_record() {
        for text in ["", "{", r#"{"a":[1,]}"#, "nope"] {
            let raw = Record::new(text.to_owned());
            assert!(raw.parse().unwrap_err().message.contains(&raw.id), "{text}");
        }
    }
}
