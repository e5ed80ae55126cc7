//! What is said to a model and by it, in no provider's format.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::core::gap::Gap;
use crate::expr::json::to_text;

const LONGEST_NAME: usize = 64;

/// A tool as a model is told of it.
#[derive(Debug, Clone)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    pub schema: Value,
    pub strict: bool,
}

impl ToolDefinition {
    /// Returns the tool as every provider takes it, under a name for which `is_taken` is false.
    pub fn portable(self, is_taken: impl Fn(&str) -> bool) -> Self {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || letter == '_' || letter == '-';
        let mut stem = self.name.replace(|letter| !is_allowed(letter), "_");
        // Gemini wants a letter or an underscore first.
        if !stem.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
            stem.insert(0, '_');
        }
        stem.truncate(LONGEST_NAME);
        let numbered = (2..).map(|number| format!("{}_{number}", &stem[..stem.len().min(LONGEST_NAME - 6)]));
        let name =
            [stem.clone()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default();
        let description = if self.description.trim().is_empty() { self.name } else { self.description };
        Self { name, description, ..self }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolCall {
    pub id: Option<String>,
    pub name: String,
    /// The arguments as the model wrote them, which need not be JSON.
    pub arguments: String,
}

impl ToolCall {
    /// Providers give the arguments as an object or as its text, and leave them out if there are none.
    pub(super) fn from_parts(id: &Value, name: &Value, arguments: &Value) -> Self {
        let arguments = match arguments {
            Value::Null => "{}".to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        Self { id: id.as_str().map(str::to_owned), name: to_text(name), arguments }
    }

    /// Returns the arguments for a provider that takes only an object.
    pub(super) fn arguments_as_object(&self) -> Map<String, Value> {
        serde_json::from_str(&self.arguments).unwrap_or_default()
    }
}

/// An image, a video or a document in a user's message.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Media {
    #[serde(rename = "type")]
    pub kind: MediaKind,
    #[serde(alias = "image", alias = "video", alias = "document")]
    pub source: MediaSource,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MediaKind {
    #[serde(alias = "IMAGE")]
    Image,
    #[serde(alias = "VIDEO")]
    Video,
    #[serde(alias = "DOCUMENT")]
    Document,
}

/// A `format` is such as `png` or `pdf`. masthand fetches no URL: it hands it to the provider.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum MediaSource {
    #[serde(alias = "BASE64")]
    Base64 { format: String, data: String },
    #[serde(alias = "URL")]
    Url { format: String, data: String },
}

impl MediaKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Image => "image",
            Self::Video => "video",
            Self::Document => "document",
        }
    }
}

/// The formats of documents by their usual extensions, with their media types.
const DOCUMENT_TYPES: [(&str, &str); 8] = [
    ("txt", "text/plain"),
    ("md", "text/markdown"),
    ("csv", "text/csv"),
    ("html", "text/html"),
    ("doc", "application/msword"),
    ("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
    ("xls", "application/vnd.ms-excel"),
    ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
];

impl Media {
    /// Returns the usual extension, whether that or the end of a media type was given.
    pub(super) fn format(&self) -> &str {
        let (MediaSource::Base64 { format, .. } | MediaSource::Url { format, .. }) = &self.source;
        let ending = format!("/{format}");
        match DOCUMENT_TYPES.iter().find(|(_, media_type)| media_type.ends_with(&ending)) {
            Some((extension, _)) => extension,
            None if format == "jpg" => "jpeg",
            None => format,
        }
    }

    pub fn media_type(&self) -> String {
        let format = self.format();
        match DOCUMENT_TYPES.iter().find(|(extension, _)| *extension == format) {
            Some((_, media_type)) => (*media_type).to_owned(),
            None if self.kind == MediaKind::Document => format!("application/{format}"),
            None => format!("{}/{format}", self.kind.name()),
        }
    }
}

/// What a model is told of one of its calls.
pub struct ToolResult<'a> {
    pub call: &'a ToolCall,
    pub output: String,
    pub failed: bool,
}

#[derive(Clone, Copy)]
pub enum Message<'a> {
    User(&'a str),
    Assistant(&'a str),
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Usage {
    pub(super) fn from_counts(input: &Value, output: &Value) -> Option<Self> {
        Some(Self { input_tokens: input.as_u64()?, output_tokens: output.as_u64().unwrap_or(0) })
    }
}

/// What a model said in one reply. Without calls, its text is the answer.
#[derive(Debug, Default, PartialEq)]
pub struct ModelResponse {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// The provider's own message. It is sent back as it came, because providers sign parts of it.
    pub message: Value,
    pub usage: Option<Usage>,
    /// The provider's reason, if the model ran out of tokens, refused, or was stopped by a filter.
    pub cut_short: Option<String>,
}

impl ModelResponse {
    pub fn gap(&self) -> Option<Gap> {
        let reason = self.cut_short.as_ref()?;
        Some(Gap::Capped(format!(
            "The model's answer was cut short, or is a refusal. The reason is [{reason}]."
        )))
    }
}
