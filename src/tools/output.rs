//! What a tool returns, and its renderings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    Json,
}

/// A tool's result as data.
pub trait Answer: Send {
    /// As upstream's tool prints it.
    fn text(&self) -> Content;

    /// Compact JSON, with `notes` in it where its shape has room for them.
    fn json(&self, notes: &[String]) -> String;
}

pub struct Output {
    answer: Box<dyn Answer>,
    notes: Vec<String>,
}

impl Output {
    /// `notes` say in what way the answer is, or may be, partial.
    pub fn new(answer: impl Answer + 'static, notes: Vec<String>) -> Self {
        Self { answer: Box::new(answer), notes }
    }

    pub fn render(self, format: Format) -> Rendered {
        let content = match format {
            Format::Text => self.answer.text(),
            Format::Json => Content::Text(self.answer.json(&self.notes)),
        };
        Rendered { content, notes: self.notes }
    }
}

pub struct Rendered {
    pub content: Content,
    pub notes: Vec<String>,
}

/// The result of running an agent.
#[derive(Default)]
pub struct Reply {
    pub entries: Vec<Entry>,
    /// The ways in which it is, or may be, partial.
    pub notes: Vec<String>,
}

pub enum Content {
    Text(String),
    /// Goes into the reply as it is.
    Entries(Vec<Entry>),
}

/// One item of an execution's reply.
#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    #[serde(rename = "dataAsMap", skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Entry {
    /// The body of an execution's reply, which is also what filters see of entries.
    pub fn envelope(entries: &[Self]) -> Value {
        serde_json::json!({"inference_results": [{"output": entries}]})
    }

    pub fn text(name: impl Into<String>, result: impl Into<String>) -> Self {
        Self { name: name.into(), result: Some(result.into()), data: None }
    }

    pub fn data(name: impl Into<String>, data: Value) -> Self {
        Self { name: name.into(), result: None, data: Some(data) }
    }
}

/// `{"total": N, "<name>": [...]}`, and `notes` if there are any.
pub fn listing(total: u64, name: &str, items: impl Serialize, notes: &[String]) -> String {
    with_notes(serde_json::json!({"total": total, name: items}), notes)
}

pub fn with_notes(mut answer: Value, notes: &[String]) -> String {
    if let Some(members) = answer.as_object_mut().filter(|_| !notes.is_empty()) {
        members.insert("notes".to_owned(), notes.into());
    }
    answer.to_string()
}
