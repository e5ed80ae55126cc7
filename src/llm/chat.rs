//! A conversation as its clients and memories hold it, and how it becomes a provider's messages.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::message::{Media, MediaSource, Message, ToolCall, ToolResult};
use super::provider::Provider;
use crate::core::error::{Error, Result};

const NO_RESULT: &str = "The call gave no result.";

/// It is stored in this shape. Upstream's differs in its blocks, whose spellings are read too.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatMessage {
    pub role: Role,
    #[serde(default)]
    pub content: Vec<Block>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ChatCall>,
    /// A tool's message names the call that it answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Block {
    #[serde(alias = "TEXT")]
    Text { text: String },
    #[serde(untagged)]
    Media(Media),
}

/// A call of a tool, as OpenAI, AG-UI and upstream all write it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename = "function")]
pub struct ChatCall {
    pub id: String,
    pub function: Function,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    #[serde(default)]
    pub arguments: String,
}

/// An assistant's calls, each with what it gave.
pub struct AnsweredCalls {
    pub text: String,
    pub calls: Vec<ToolCall>,
    outputs: Vec<String>,
}

impl Role {
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "system" | "developer" => Some(Self::System),
            "user" => Some(Self::User),
            "assistant" => Some(Self::Assistant),
            "tool" => Some(Self::Tool),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
        }
    }
}

impl ChatMessage {
    pub fn of_text(role: Role, text: impl Into<String>) -> Self {
        Self::of_blocks(role, vec![Block::Text { text: text.into() }])
    }

    pub fn of_blocks(role: Role, content: Vec<Block>) -> Self {
        Self { role, content, tool_calls: Vec::new(), tool_call_id: None }
    }

    pub fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|block| match block {
            Block::Text { text } => Some(text.as_str()),
            Block::Media(_) => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    pub fn media(&self) -> Vec<Media> {
        let media = self.content.iter().filter_map(|block| match block {
            Block::Media(media) => Some(media.clone()),
            Block::Text { .. } => None,
        });
        media.collect()
    }

    /// Pairs this message's calls with their results among the messages that follow it. Providers refuse
    /// a call that has none, which happens when a run is broken off, so one is made up that says so.
    pub fn answered_calls(&self, following: &[Self]) -> AnsweredCalls {
        let mut results = HashMap::new();
        for result in following.iter().take_while(|message| message.role == Role::Tool) {
            results.entry(result.tool_call_id.as_deref()).or_insert_with(VecDeque::new).push_back(result);
        }
        let mut answered = AnsweredCalls { text: self.text(), calls: Vec::new(), outputs: Vec::new() };
        for ChatCall { id, function } in &self.tool_calls {
            // Each result answers one call, so calls that share an ID cannot multiply a large one.
            let result = results.get_mut(&Some(id.as_str())).and_then(VecDeque::pop_front);
            let output = result.map(Self::text).filter(|text| !text.trim().is_empty());
            answered.outputs.push(output.unwrap_or_else(|| NO_RESULT.to_owned()));
            answered.calls.push(ToolCall {
                id: Some(id.clone()),
                name: function.name.clone(),
                arguments: function.arguments.clone(),
            });
        }
        answered
    }
}

impl From<&ToolCall> for ChatCall {
    fn from(call: &ToolCall) -> Self {
        let function = Function { name: call.name.clone(), arguments: call.arguments.clone() };
        Self { id: call.id.clone().unwrap_or_default(), function }
    }
}

impl AnsweredCalls {
    pub fn results(&self) -> Vec<ToolResult<'_>> {
        let pairs = self.calls.iter().zip(&self.outputs);
        pairs.map(|(call, output)| ToolResult { call, output: output.clone(), failed: false }).collect()
    }
}

/// Returns about how many bytes a conversation has, without copying any.
pub fn size_of_messages(conversation: &[ChatMessage]) -> usize {
    let mut size = 0;
    for message in conversation {
        size += message.role.name().len();
        for block in &message.content {
            size += match block {
                Block::Text { text } => text.len(),
                Block::Media(Media {
                    source: MediaSource::Base64 { data, .. } | MediaSource::Url { data, .. },
                    ..
                }) => data.len(),
            };
        }
        for ChatCall { function, .. } in &message.tool_calls {
            size += function.name.len() + function.arguments.len();
        }
    }
    size
}

/// Splits a conversation where each message from the user begins an exchange.
pub fn exchanges(conversation: &[ChatMessage]) -> impl DoubleEndedIterator<Item = &[ChatMessage]> {
    conversation.chunk_by(|_, next| next.role != Role::User)
}

/// Returns a user's message with its images, videos and documents.
pub fn user_message(provider: &dyn Provider, text: &str, media: &[Media]) -> Result<Value> {
    if media.is_empty() {
        return Ok(provider.message(Message::User(text)));
    }
    let mut blocks = Vec::new();
    for (position, one) in media.iter().enumerate() {
        blocks.push(provider.media(one, position).ok_or_else(|| {
            Error::invalid(format!("This model's provider takes no {} in that form.", one.kind.name()))
        })?);
    }
    Ok(provider.message_with_media(text, blocks))
}

/// Returns a conversation in a provider's format. A tool's message that answers no call is left out.
pub fn provider_messages(provider: &dyn Provider, conversation: &[ChatMessage]) -> Result<Vec<Value>> {
    let mut messages = Vec::new();
    for (position, message) in conversation.iter().enumerate() {
        let text = message.text();
        match message.role {
            Role::User => messages.push(user_message(provider, &text, &message.media())?),
            Role::Assistant if !message.tool_calls.is_empty() => {
                let answered = message.answered_calls(&conversation[position + 1..]);
                messages.push(provider.message_with_calls(&text, &answered.calls));
                messages.extend(provider.results(&answered.results()));
            }
            Role::Assistant if !text.trim().is_empty() => {
                messages.push(provider.message(Message::Assistant(&text)))
            }
            Role::Assistant | Role::Tool | Role::System => {}
        }
    }
    Ok(messages)
}

/// Returns a conversation as prose, for a prompt.
pub fn as_prose(conversation: &[ChatMessage]) -> String {
    let mut prose = String::new();
    for message in conversation {
        let speaker = match message.role {
            Role::User | Role::System => "Human",
            Role::Assistant => "Assistant",
            Role::Tool => "Tool",
        };
        prose += &format!("{speaker}:{}", message.text());
        for ChatCall { function, .. } in &message.tool_calls {
            prose += &format!(" (calls {} with {})", function.name, function.arguments);
        }
        prose.push('\n');
    }
    prose
}
