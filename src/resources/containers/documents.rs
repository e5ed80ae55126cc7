//! The four types of memory in a container, as they are stored and returned.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::{serde_as, skip_serializing_none};

use crate::core::error::{Error, Result, excerpt};
use crate::expr::lenient::{self, List, Object, Text, TextMap};
use crate::expr::parameters::Parameters;
use crate::expr::query::{Kind, Mapping};
use crate::store::Collection;

/// The types differ in few of the fields that can be searched, so they share one mapping.
pub(super) const MAPPING: Mapping = &[
    ("memory_container_id", Kind::Keyword),
    ("owner_id", Kind::Keyword),
    ("created_time", Kind::Date),
    ("last_updated_time", Kind::Date),
    ("namespace", Kind::Flat),
    ("namespace_size", Kind::Number),
    ("tags", Kind::Flat),
    ("metadata", Kind::Flat),
    ("pinned", Kind::Keyword),
    ("summary", Kind::Text),
    ("agents", Kind::Flat),
    ("additional_info", Kind::Flat),
    ("payload_type", Kind::Keyword),
    ("message_id", Kind::Number),
    ("checkpoint_id", Kind::Keyword),
    ("infer", Kind::Keyword),
    ("messages", Kind::Flat),
    ("structured_data", Kind::Flat),
    ("memory", Kind::Text),
    ("strategy_type", Kind::Keyword),
    ("strategy_id", Kind::Keyword),
    ("memory_id", Kind::Keyword),
    ("action", Kind::Keyword),
    ("before", Kind::Flat),
    ("after", Kind::Flat),
    ("error", Kind::Text),
];

#[derive(Clone, Copy, PartialEq)]
pub enum MemoryType {
    Sessions,
    Working,
    LongTerm,
    History,
}

/// A session's own fields.
#[serde_as]
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct NewSession {
    #[serde_as(deserialize_as = "Option<Text>")]
    #[serde(skip_serializing)]
    pub session_id: Option<String>,
    #[serde_as(deserialize_as = "Option<Text>")]
    pub summary: Option<String>,
    pub metadata: Option<Map<String, Value>>,
    pub agents: Option<Map<String, Value>>,
    pub additional_info: Option<Map<String, Value>>,
    #[serde_as(deserialize_as = "Option<TextMap>")]
    pub namespace: Option<Parameters>,
    pub pinned: Option<bool>,
}

#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkingMemory {
    #[serde_as(deserialize_as = "Option<Text>")]
    pub payload_type: Option<String>,
    #[serde_as(deserialize_as = "Option<List<Object>>")]
    pub messages: Option<Vec<WorkingMessage>>,
    #[serde_as(deserialize_as = "Option<serde_with::PickFirst<(_, serde_with::DisplayFromStr)>>")]
    pub message_id: Option<i64>,
    pub checkpoint_id: Option<String>,
    pub binary_data: Option<String>,
    pub structured_data: Option<Map<String, Value>>,
    pub structured_data_blob: Option<Map<String, Value>>,
    #[serde_as(deserialize_as = "Option<TextMap>")]
    pub namespace: Option<Parameters>,
    #[serde_as(deserialize_as = "Option<serde_with::PickFirst<(_, serde_with::DisplayFromStr)>>")]
    pub infer: Option<bool>,
    #[serde_as(deserialize_as = "Option<TextMap>")]
    pub metadata: Option<Parameters>,
    #[serde_as(deserialize_as = "Option<TextMap>")]
    pub tags: Option<Parameters>,
    /// This is read only to be refused.
    #[serde(skip_serializing)]
    pub pinned: Option<bool>,
}

#[serde_as]
#[derive(Clone, Serialize, Deserialize)]
pub struct WorkingMessage {
    role: Option<String>,
    #[serde_as(deserialize_as = "Option<List<Object>>")]
    #[serde(default)]
    content: Option<Vec<Map<String, Value>>>,
}

#[serde_as]
#[skip_serializing_none]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LongTermMemory {
    #[serde_as(deserialize_as = "Option<Text>")]
    pub memory: Option<String>,
    pub strategy_type: Option<String>,
    pub strategy_id: Option<String>,
    #[serde_as(deserialize_as = "Option<TextMap>")]
    pub namespace: Option<Parameters>,
    #[serde_as(deserialize_as = "Option<TextMap>")]
    pub tags: Option<Parameters>,
    /// This is a vector, or weights by token.
    pub memory_embedding: Option<Value>,
    pub pinned: Option<bool>,
}

/// One change to a long-term memory.
#[skip_serializing_none]
#[derive(Serialize)]
pub struct HistoryEntry {
    pub memory_id: String,
    pub action: &'static str,
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub namespace: Option<Parameters>,
    pub tags: Option<Parameters>,
}

/// The entry of the history for a conversation whose long-term memories are missing.
#[skip_serializing_none]
#[derive(Serialize)]
pub struct FailedInference {
    pub error: String,
    pub working_memory_id: String,
    pub namespace: Option<Parameters>,
    pub tags: Option<Parameters>,
}

impl MemoryType {
    pub const ALL: [Self; 4] = [Self::Sessions, Self::Working, Self::LongTerm, Self::History];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sessions => "sessions",
            Self::Working => "working",
            Self::LongTerm => "long-term",
            Self::History => "history",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            Error::invalid(format!("Invalid memory type: {}. Must be one of: {known}", excerpt(name)))
        })
    }

    pub fn collection(self) -> Collection {
        match self {
            Self::Sessions => Collection::Sessions,
            Self::Working => Collection::WorkingMemories,
            Self::LongTerm => Collection::LongTermMemories,
            Self::History => Collection::MemoryHistory,
        }
    }

    /// Returns the members of a request that may replace a stored memory's.
    pub fn changes_in(self, request: &Value) -> Result<Map<String, Value>> {
        let (read, changeable): (_, &[&str]) = match self {
            Self::Sessions => (
                serde_json::json!(lenient::read::<NewSession>(request)?),
                &["summary", "metadata", "agents", "additional_info", "pinned"],
            ),
            Self::Working => (
                serde_json::json!(lenient::read::<WorkingMemory>(request)?.checked()?),
                &["messages", "binary_data", "structured_data", "structured_data_blob", "metadata", "tags"],
            ),
            Self::LongTerm => {
                (serde_json::json!(lenient::read::<LongTermMemory>(request)?), &["memory", "tags", "pinned"])
            }
            Self::History => return Err(Error::not_found("Can't update memory history")),
        };
        Ok(changeable.iter().filter_map(|name| Some(((*name).to_owned(), read.get(name)?.clone()))).collect())
    }
}

impl WorkingMemory {
    /// Returns it as it is stored, with its defaults.
    pub fn checked(self) -> Result<Self> {
        let given = self.payload_type.as_deref().unwrap_or("conversational");
        let payload_type = given.trim().to_ascii_lowercase();
        if payload_type != "conversational" && payload_type != "data" {
            let given = excerpt(given);
            return Err(Error::invalid(format!(
                "Invalid working memory type: {given}. Must be one of: CONVERSATIONAL, DATA"
            )));
        }
        if self.messages.iter().flatten().any(|message| message.role.is_none() || message.content.is_none()) {
            return Err(Error::invalid("Message must have role and content"));
        }
        if self.pinned == Some(true) {
            return Err(Error::invalid("A working memory cannot be [pinned]. Pin its session instead."));
        }
        Ok(Self { payload_type: Some(payload_type), infer: self.infer.or(Some(false)), ..self })
    }

    pub fn session_id(&self) -> Option<&str> {
        self.namespace.as_ref()?.get("session_id").map(String::as_str)
    }

    pub fn is_conversation(&self) -> bool {
        self.payload_type.as_deref() == Some("conversational")
            && self.messages.as_ref().is_some_and(|all| !all.is_empty())
    }
}
