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

pub enum Content {
    Text(String),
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
    pub fn text(name: impl Into<String>, result: impl Into<String>) -> Self {
        Self { name: name.into(), result: Some(result.into()), data: None }
    }

    pub fn data(name: impl Into<String>, data: Value) -> Self {
        Self { name: name.into(), result: None, data: Some(data) }
    }
}

/// `{"total": N, "<name>": [...]}`, and `notes` if there are any.
pub fn listing(total: u64, name: &str, items: impl Serialize, notes: &[String]) -> String {
    let mut listing = serde_json::json!({"total": total, name: items});
    if !notes.is_empty() {
        listing["notes"] = notes.into();
    }
    listing.to_string()
}
