//! Turns a run's events into AG-UI's.

use serde_json::{Value, json};

use crate::api::event_stream::EventSender;
use crate::core::error::Result;
use crate::core::id::new_id;
use crate::llm::{Block, ChatMessage, MediaSource, ToolCall};
use crate::runtime::{Event, EventKind};
use crate::time::now_in_millis;
use crate::tools::Reply;

pub struct Translator {
    sender: EventSender,
    /// The IDs of the thread and of the run.
    run: Value,
    /// The ID of the assistant's message that has been started and not ended.
    open_message: Option<String>,
}

impl Translator {
    pub fn start(sender: EventSender, thread_id: String, run_id: String) -> Self {
        let translator =
            Self { sender, run: json!({"threadId": thread_id, "runId": run_id}), open_message: None };
        translator.send("RUN_STARTED", translator.run.clone());
        translator
    }

    pub fn snapshot(self, messages: &[ChatMessage]) {
        self.send("MESSAGES_SNAPSHOT", json!({"messages": messages.iter().map(shown).collect::<Value>()}));
        self.send("RUN_FINISHED", self.run.clone());
    }

    pub fn translate(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Words(words) => self.say(words),
            EventKind::ModelReplied(reply) if !reply.calls.is_empty() => {
                // A reply that came whole has had none of its text passed on.
                if self.open_message.is_none() {
                    self.say(&reply.text);
                }
                let message_id = self.end_message().unwrap_or_else(new_id);
                for ToolCall { id, name, arguments } in &reply.calls {
                    self.send(
                        "TOOL_CALL_START",
                        json!({"toolCallId": id, "toolCallName": name, "parentMessageId": message_id}),
                    );
                    self.send("TOOL_CALL_ARGS", json!({"toolCallId": id, "delta": arguments}));
                    self.send("TOOL_CALL_END", json!({"toolCallId": id}));
                }
            }
            EventKind::StepStarted(step) if step.call_id.is_none() => {
                self.send("STEP_STARTED", json!({"stepName": step.input}))
            }
            EventKind::StepEnded(ended) => match &ended.step.call_id {
                Some(id) => {
                    let result = json!({"messageId": new_id(), "toolCallId": id, "role": "tool", "content": ended.output.text});
                    self.send("TOOL_CALL_RESULT", result);
                }
                None => self.send("STEP_FINISHED", json!({"stepName": ended.step.input})),
            },
            _ => {}
        }
    }

    /// A chat shows no headers, so what could not be checked is said beneath the answer.
    pub fn finish(mut self, outcome: Result<Reply>) {
        let reply = match outcome {
            Ok(reply) => reply,
            Err(error) => {
                self.end_message();
                let message = [error.message].into_iter().chain(error.notes).collect::<Vec<_>>().join("\n");
                return self.send("RUN_ERROR", json!({"message": message, "code": error.type_name}));
            }
        };
        // A run that waits for the client says nothing more, because text would part a call from its result.
        if self.open_message.is_some() {
            self.say(&reply.notes.beneath_an_answer());
        }
        self.end_message();
        let usage = reply
            .entries
            .iter()
            .find(|entry| entry.name == "token_usage")
            .and_then(|entry| entry.data.as_deref());
        if let Some(Ok(usage)) = usage.map(serde_json::from_str::<Value>) {
            self.send("CUSTOM", json!({"name": "token_usage", "value": usage}));
        }
        self.send("RUN_FINISHED", self.run.clone());
    }

    /// The protocol forbids a piece of text that is empty.
    fn say(&mut self, words: &str) {
        if words.is_empty() {
            return;
        }
        if self.open_message.is_none() {
            self.open_message = Some(new_id());
            self.send("TEXT_MESSAGE_START", json!({"messageId": self.open_message, "role": "assistant"}));
        }
        self.send("TEXT_MESSAGE_CONTENT", json!({"messageId": self.open_message, "delta": words}));
    }

    fn end_message(&mut self) -> Option<String> {
        let id = self.open_message.take()?;
        self.send("TEXT_MESSAGE_END", json!({"messageId": id}));
        Some(id)
    }

    fn send(&self, event_type: &str, mut event: Value) {
        event["type"] = event_type.into();
        event["timestamp"] = now_in_millis().into();
        self.sender.send(event.to_string());
    }
}

fn shown(message: &ChatMessage) -> Value {
    let mut shown = json!({"id": new_id(), "role": message.role, "content": message.text()});
    if !message.media().is_empty() {
        shown["content"] = message.content.iter().map(shown_block).collect();
    }
    if !message.tool_calls.is_empty() {
        shown["toolCalls"] = json!(message.tool_calls);
    }
    if let Some(id) = &message.tool_call_id {
        shown["toolCallId"] = id.as_str().into();
    }
    shown
}

fn shown_block(block: &Block) -> Value {
    match block {
        Block::Text { text } => json!({"type": "text", "text": text}),
        Block::Media(media) => match &media.source {
            MediaSource::Base64 { data, .. } => {
                json!({"type": "binary", "mimeType": media.media_type(), "data": data})
            }
            MediaSource::Url { data, .. } => {
                json!({"type": "binary", "mimeType": media.media_type(), "url": data})
            }
        },
    }
}
