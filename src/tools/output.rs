//! What a tool returns, and its renderings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::statement::Statements;
use crate::cluster::counts::Counts;
use crate::core::gap::Notes;

use crate::core::work;
use crate::expr::json::parse_tree;
use crate::llm::Usage;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    Json,
}

/// A tool's result as data.
pub trait Answer: Send {
    /// Returns the answer as upstream's tool prints it.
    fn text(&self) -> Content;

    /// Does the same, which spares an answer that is text already a copy of it.
    fn into_content(self: Box<Self>) -> Content {
        self.text()
    }

    /// Returns about how many bytes an answer has that may be large. Rendering that leaves the async threads.
    fn size(&self) -> usize {
        0
    }

    /// Returns compact JSON, with `notes` in it where its shape has room for them.
    fn json(&self, notes: &[String]) -> String;

    /// Returns what was found in a few words, which are shown beside a model's answer.
    fn gist(&self) -> Option<String> {
        None
    }

    /// Returns the answer as sentences that can each be shown alone, if it is made of such.
    fn statements(&self) -> Option<&Statements> {
        None
    }

    /// Returns what a model is told of the rows that the text does not list.
    fn overview(&self) -> Option<&Counts> {
        None
    }
}

pub struct Output {
    answer: Box<dyn Answer>,
    notes: Notes,
}

impl Output {
    /// `notes` say in what way the answer is, or may be, partial.
    pub fn new(answer: impl Answer + 'static, notes: Notes) -> Self {
        Self { answer: Box::new(answer), notes }
    }

    pub fn gist(&self) -> Option<String> {
        self.answer.gist()
    }

    pub fn statements(&self) -> Option<&Statements> {
        self.answer.statements()
    }

    /// Gives upstream's text if that fits a model's budget, and otherwise JSON, which is shorter and can be cut by rows.
    pub fn render_for_model(self, budget: usize) -> Rendered {
        let Self { answer, mut notes } = self;
        let content = work::linear(answer.size(), || match answer.text() {
            Content::Text(text) if text.len() > budget => {
                let json = answer.json(&notes.sentences());
                Content::Text(if json.starts_with('"') { text } else { json })
            }
            Content::Text(text) => {
                if let Some(counts) = answer.overview().filter(|counts| !counts.is_empty()) {
                    notes.hint(format!("Counts of all matches: {}", serde_json::json!(counts)));
                }
                Content::Text(text)
            }
            entries @ Content::Entries(_) => entries,
        });
        Rendered { content, notes, gist: None, statements: None }
    }

    pub fn render(self, format: Format) -> Rendered {
        let Self { answer, notes } = self;
        let content = work::linear(answer.size(), || match format {
            Format::Text => answer.into_content(),
            Format::Json => Content::Text(answer.json(&notes.sentences())),
        });
        Rendered { content, notes, gist: None, statements: None }
    }
}

pub struct Rendered {
    pub content: Content,
    pub notes: Notes,
    /// This and `statements` are set only for a model's call.
    pub gist: Option<String>,
    pub statements: Option<Statements>,
}

/// The result of running an agent.
#[derive(Default)]
pub struct Reply {
    pub entries: Vec<Entry>,
    /// The ways in which it is, or may be, partial.
    pub notes: Notes,
    /// This is set if the reply is a model's message, rather than a list of outputs.
    pub ending: Option<MessageEnding>,
}

#[derive(Clone, Copy)]
pub struct MessageEnding {
    /// Whether the model was stopped at its limit of turns.
    pub is_unfinished: bool,
    pub usage: Usage,
}

pub enum Content {
    Text(String),
    /// These go into the run's reply as they are.
    Entries(Vec<Entry>),
}

/// One named item of a run's reply, as text, as data or as both.
#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    pub result: Option<String>,
    /// This is valid, compact JSON. A tree of a large reply would take many times the memory.
    pub data: Option<String>,
}

impl Entry {
    /// Returns the content for a person to read, with JSON indented if there is the memory for that.
    pub fn readable(&self) -> String {
        let text = self.result.as_deref().or(self.data.as_deref()).unwrap_or_default();
        match parse_tree(text) {
            Ok(Some(tree @ (Value::Object(_) | Value::Array(_)))) => format!("{tree:#}"),
            _ => text.trim_end().to_owned(),
        }
    }

    pub fn size(&self) -> usize {
        [&self.result, &self.data].into_iter().flatten().map(String::len).sum()
    }

    pub fn text(name: impl Into<String>, result: impl Into<String>) -> Self {
        Self { name: name.into(), result: Some(result.into()), data: None }
    }

    pub fn data(name: impl Into<String>, data: Value) -> Self {
        Self::raw_data(name, data.to_string())
    }

    /// `json` has to be valid and compact.
    pub fn raw_data(name: impl Into<String>, json: String) -> Self {
        Self { name: name.into(), result: None, data: Some(json) }
    }
}

/// Returns `{"total": N, "<name>": [...]}`, and `notes` if there are any.
pub fn listing(total: u64, name: &str, items: impl Serialize, notes: &[String]) -> String {
    with_notes(serde_json::json!({"total": total, name: items}), notes)
}

/// Returns a [`listing`] with `counts`, if there are any.
pub fn counted_listing(
    total: u64,
    name: &str,
    items: impl Serialize,
    counts: &Counts,
    notes: &[String],
) -> String {
    let mut answer = serde_json::json!({"total": total, name: items});
    if !counts.is_empty() {
        answer["counts"] = serde_json::json!(counts);
    }
    with_notes(answer, notes)
}

pub fn with_notes(mut answer: Value, notes: &[String]) -> String {
    if let Some(members) = answer.as_object_mut().filter(|_| !notes.is_empty()) {
        members.insert("notes".to_owned(), notes.into());
    }
    answer.to_string()
}
