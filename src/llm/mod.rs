//! The providers' ways of offering tools, asking for them and hearing back, as pure conversions.
//! Each provider is one module.

mod anthropic;
mod bedrock;
pub mod chat;
mod deepseek;
mod gemini;
mod gemini_schema;
mod message;
mod oddities;
mod openai;
mod provider;
#[cfg(test)]
mod tests;
pub mod text;

pub use chat::{Block, ChatMessage, Role};
pub use message::{
    Media, MediaKind, MediaSource, Message, ModelResponse, ToolCall, ToolDefinition, ToolResult, Usage,
};
pub use oddities::{error_status, read_other_than_json};
pub use provider::{Provider, StreamAssembler};
use serde_json::Value;

use crate::core::error::{Code, Error, Result, excerpt};
use crate::expr::json::to_text;

/// Returns the text of a reply to a plain prompt, whichever provider's it is. A filter that leaves a
/// model's text has turned that into the reply itself if it was a JSON object.
pub fn text_of(reply: &Value) -> String {
    let known_format = [Interface::OpenAi, Interface::Bedrock, Interface::Gemini, Interface::Anthropic]
        .into_iter()
        .filter_map(|interface| interface.provider().read(reply))
        .find(|response| !response.text.is_empty() || reply.get("content").is_none());
    let whole = match known_format {
        Some(response) => response.text,
        None => to_text(reply.get("response").or(reply.get("completion")).unwrap_or(reply)),
    };
    text::without_reasoning(&whole).to_owned()
}

/// Does the same, unless an author's own path has found the text in the reply already.
pub fn found_or_text_of(found: Option<Value>, reply: &Value) -> String {
    match found {
        Some(found) => text::without_reasoning(&to_text(&found)).to_owned(),
        None => text_of(reply),
    }
}

/// A provider's format, which an agent or a connector names in `_llm_interface`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Interface {
    OpenAi,
    Bedrock,
    DeepSeek,
    Gemini,
    Anthropic,
}

impl Interface {
    const ALL: [Self; 5] = [Self::OpenAi, Self::Bedrock, Self::DeepSeek, Self::Gemini, Self::Anthropic];

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai/v1/chat/completions",
            Self::Bedrock => "bedrock/converse/claude",
            Self::DeepSeek => "bedrock/converse/deepseek_r1",
            Self::Gemini => "gemini/v1beta/generatecontent",
            Self::Anthropic => "anthropic/v1/messages",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            Error::invalid(format!("Invalid _llm_interface: [{}] is not one of [{known}]", excerpt(name)))
        })
    }

    pub fn provider(self) -> &'static dyn Provider {
        match self {
            Self::OpenAi => &openai::OpenAi,
            Self::Bedrock => &bedrock::Bedrock,
            Self::DeepSeek => &deepseek::DeepSeek,
            Self::Gemini => &gemini::Gemini,
            Self::Anthropic => &anthropic::Anthropic,
        }
    }

    /// A reply in another format is an error, because an empty answer would read as "nothing found".
    pub fn read(self, reply: &Value) -> Result<ModelResponse> {
        self.provider().read(reply).ok_or_else(|| {
            let quoted = excerpt(&reply.to_string()).into_owned();
            Error::new(
                Code::BadReply,
                format!("The model's reply is not in the format {}: {quoted}", self.name()),
            )
        })
    }
}
