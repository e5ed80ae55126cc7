//! Keeps a conversation as whole messages, with their images and their calls of tools. A client
//! that runs a tool itself can therefore send just the result.

use std::sync::Arc;

use super::lookup;
use crate::core::error::Result;
use crate::core::gap::Notes;
use crate::core::work;
use crate::llm::chat::{ChatCall, size_of_messages};
use crate::llm::{ChatMessage, Role};
use crate::resources::memories::{Content, Outcome, Recorder, Structured, Thread};
use crate::runtime::runs::event::{Event, EventKind};
use crate::tools::{Entry, Reply};

/// A run starts at least this many microseconds after the newest message, even if its own clock is behind.
const ROOM_FOR_A_RUN: i64 = 1000;

pub struct Chat {
    thread: Arc<dyn Thread>,
    recorder: Recorder,
    next_number: i64,
    /// Where the next message stands in the thread's order, in epoch microseconds. A run's messages follow
    /// each other closely, so that those of a concurrent run do not come between a call and its result.
    next_position: i64,
    /// An AG-UI client is shown the notes beneath the answer, and has to find them there when it reopens the thread.
    has_client: bool,
    answer: Option<String>,
    /// These say what the history lacks.
    notes: Notes,
}

/// How much of the history to read.
pub struct HistorySize {
    pub messages: usize,
    pub bytes: usize,
}

impl Chat {
    /// Records what is new in `sent`, and returns the whole conversation. An AG-UI client may send all of it each time.
    pub async fn open(
        thread: Arc<dyn Thread>,
        sent: Vec<ChatMessage>,
        has_client: bool,
        size: HistorySize,
    ) -> Result<(Self, Vec<ChatMessage>)> {
        let recent = lookup::recent(&*thread, size.messages, size.bytes, &[]).await?;
        let last_answer = sent.iter().rposition(|message| message.role == Role::Assistant);
        let repeated =
            last_answer.filter(|_| has_client && !recent.messages.is_empty()).map_or(0, |last| last + 1);
        let now = thread.new_message(Content::default()).created;
        let recorder = Recorder::start(thread.clone(), None);
        let mut chat = Self {
            thread,
            recorder,
            next_number: recent.next_number,
            next_position: now.max(recent.newest_position.saturating_add(ROOM_FOR_A_RUN)),
            has_client,
            answer: None,
            notes: recent.notes,
        };
        work::linear(size_of_messages(&sent[repeated..]), || {
            for message in sent[repeated..].iter().filter(|message| message.role != Role::System) {
                chat.add(message.clone());
            }
        });
        let holds_history = sent[..repeated].iter().any(|message| message.role == Role::User);
        let conversation =
            if holds_history { sent } else { [&recent.messages[..], &sent[repeated..]].concat() };
        Ok((chat, conversation))
    }

    pub fn memory_id(&self) -> &str {
        self.thread.id()
    }

    pub fn observe(&mut self, event: &Event) {
        match &event.kind {
            EventKind::ModelReplied(reply) if !reply.calls.is_empty() => {
                let tool_calls = reply.calls.iter().map(ChatCall::from).collect();
                self.add(ChatMessage { tool_calls, ..ChatMessage::of_text(Role::Assistant, &reply.text) });
            }
            EventKind::StepEnded(ended) if ended.step.call_id.is_some() => {
                let tool_call_id = ended.step.call_id.clone();
                self.add(ChatMessage {
                    tool_call_id,
                    ..ChatMessage::of_text(Role::Tool, &ended.output.text)
                });
            }
            EventKind::Answered(answer) => self.answer = Some(answer.clone()),
            _ => {}
        }
    }

    /// An answer that cannot be recorded is still given, with a note.
    pub async fn close(mut self, mut ended: Result<Reply>) -> Result<Reply> {
        if let Ok(reply) = &mut ended {
            reply.notes.append(std::mem::take(&mut self.notes));
        }
        if let Some(mut answer) = self.answer.take() {
            if let (true, Ok(reply)) = (self.has_client, &ended) {
                answer += &reply.notes.beneath_an_answer();
            }
            self.add(ChatMessage::of_text(Role::Assistant, answer));
        }
        if let Err(error) = &ended {
            self.add(ChatMessage::of_text(Role::Assistant, format!("Agent execution failed: {error}")));
        }
        let recorded = self.recorder.finish(Outcome::Answered { response: None, info: None }).await;
        let mut reply = ended?;
        if let Err(error) = recorded {
            reply.notes.hint(format!("The run was not saved to its memory, or not yet: {error}"));
        }
        reply.entries.insert(0, Entry::text("memory_id", self.thread.id()));
        Ok(reply)
    }

    fn add(&mut self, message: ChatMessage) {
        // The memory routes show only these fields.
        let mut content = Content { origin: Some(message.role.name().to_owned()), ..Content::default() };
        if message.role == Role::User {
            content.input = Some(message.text());
        } else {
            content.response = Some(message.text());
        }
        let mut record = self.thread.new_message(content);
        record.created = self.next_position;
        record.body.structured = Some(Structured { number: self.next_number, message });
        self.next_position = self.next_position.saturating_add(1);
        self.next_number = self.next_number.saturating_add(1);
        self.recorder.add(record);
    }
}
