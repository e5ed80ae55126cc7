//! Finds the conversation that a run belongs to, and reads its history.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::core::error::{Code, Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::expr::parameters::{Parameters, given, parse_whole};
use crate::llm::{ChatMessage, Role};
use crate::resources::agents::{Definition, MemoryKind};
use crate::resources::memories::{MemoryThread, Message, NewMemory, Thread};
use crate::resources::{Caller, imported};
use crate::runtime::Engine;
use crate::store::Collection;
use crate::tools::budget;

const USUAL_HISTORY_LIMIT: usize = 10;
const LONGEST_THREAD_ID: usize = 256;
/// A chat's history holds tools' outputs, so it may take this many times `--model-budget`.
const CHAT_BUDGET_FACTOR: usize = 4;

/// Which conversation to open.
pub struct ThreadRequest<'a> {
    pub agent: &'a Definition,
    /// These give `memory_id` and `memory_container_id`.
    pub parameters: &'a Parameters,
    /// The name of a conversation that has to be created. Without one, none is.
    pub title: Option<&'a str>,
    /// Whether the caller may make up a `memory_id`. In a container they always may.
    pub is_id_chosen: bool,
}

/// The latest messages of a conversation.
#[derive(Default)]
pub struct Recent {
    pub messages: Vec<ChatMessage>,
    /// The number that a chat's next message gets.
    pub next_number: i64,
    /// Where the newest record stands in the thread's order, in epoch microseconds.
    pub newest_position: i64,
    pub notes: Notes,
}

impl Engine {
    /// Returns `None` if the agent has no memory.
    pub(in crate::runtime) async fn open_thread(
        &self,
        request: ThreadRequest<'_>,
        caller: &Caller,
    ) -> Result<Option<Arc<dyn Thread>>> {
        let ThreadRequest { agent, parameters, title, is_id_chosen } = request;
        let Some(kind) = agent.memory_kind() else { return Ok(None) };
        let id = given(parameters, "memory_id");
        if id.is_none() && title.is_none() {
            return Err(missing_question());
        }
        if let Some(id) = id.filter(|id| is_id_chosen && id.len() > LONGEST_THREAD_ID) {
            return Err(Error::bad_parameter(
                "threadId",
                id,
                format!("expected at most {LONGEST_THREAD_ID} bytes"),
            ));
        }
        if kind == MemoryKind::Container {
            let registered = agent.memory.as_ref().and_then(|memory| memory.memory_container_id.as_deref());
            let container_id = given(parameters, "memory_container_id").or(registered).ok_or_else(|| {
                Error::invalid(
                    "Memory container ID is required for AgenticConversationMemory. \
                     Please provide 'memory_container_id' in the agent configuration.",
                )
            })?;
            let container = match self.containers.open(container_id, caller).await {
                Err(error) if error.code == Code::NotFound => {
                    let kind = (Collection::Containers, "memory_containers");
                    return Err(imported::with_advice(&*self.store, error, kind, container_id, caller).await);
                }
                container => container?,
            };
            return Ok(Some(Arc::new(self.containers.thread(&container, id, title, caller).await?)));
        }
        let memory = match id {
            Some(id) if !is_id_chosen || title.is_none() => self.memories.get(id, caller).await?,
            _ => {
                let new = NewMemory {
                    id: id.map(str::to_owned),
                    name: title.map(str::to_owned),
                    application_type: agent.app_type.clone(),
                    additional_info: None,
                };
                self.memories.create(new, caller).await?
            }
        };
        Ok(Some(Arc::new(MemoryThread { memories: self.memories.clone(), memory })))
    }

    /// Returns the latest messages of the conversation that `memory_id` names, which are none if it has not begun.
    pub fn recent_messages<'a>(
        &'a self,
        agent: &'a Definition,
        parameters: &'a Parameters,
        caller: &'a Caller,
    ) -> BoxFuture<'a, Result<Vec<ChatMessage>>> {
        Box::pin(async move {
            let request = ThreadRequest { agent, parameters, title: None, is_id_chosen: true };
            let thread = match self.open_thread(request, caller).await {
                Ok(Some(thread)) => thread,
                Err(error) if error.code != Code::MemoryNotFound => return Err(error),
                _ => return Ok(Vec::new()),
            };
            let Recent { mut messages, notes, .. } =
                recent(&*thread, history_limit(agent, parameters)?, self.limits.model_budget, &[]).await?;
            // A client shows a system message as a notice.
            messages
                .extend(notes.sentences().into_iter().map(|note| ChatMessage::of_text(Role::System, note)));
            Ok(messages)
        })
    }
}

pub fn missing_question() -> Error {
    Error::invalid("An agent with memory needs a [question] among its parameters.")
}

pub fn history_limit(agent: &Definition, parameters: &Parameters) -> Result<usize> {
    let name = "message_history_limit";
    let of_model = agent.llm.as_ref().and_then(|llm| given(&llm.parameters, name));
    let limit = given(parameters, name).or(given(&agent.parameters, name)).or(of_model);
    limit.map_or(Ok(USUAL_HISTORY_LIMIT), |text| parse_whole(name, text))
}

/// Returns as many of the last `limit` exchanges, or messages of a chat, as fit into `most_bytes`. A chat is read
/// on to the user's message that began its oldest exchange. The messages in `left_out` do not count.
pub async fn recent(
    thread: &dyn Thread,
    limit: usize,
    most_bytes: usize,
    left_out: &[&str],
) -> Result<Recent> {
    let shorten = |text: Option<String>| budget::fit(&text.unwrap_or_default(), &[], "", most_bytes / 2);
    let mut recent = Recent::default();
    let mut count = 0;
    let mut bytes = 0;
    let mut cursor = thread.latest();
    while let Some(record) = cursor.next().await? {
        recent.newest_position = recent.newest_position.max(record.created);
        let Ok(message) = thread.read(&record) else {
            let sentence = "Some of the conversation's stored messages cannot be read, and are left out.";
            recent.notes.gap(Gap::Skipped(sentence.to_owned()));
            continue;
        };
        let Some(Message { parent_message_id: None, structured, content, .. }) = message else { continue };
        if left_out.contains(&record.id.as_str()) {
            continue;
        }
        if let Some(structured) = &structured {
            recent.next_number = recent.next_number.max(structured.number.saturating_add(1));
        }
        let is_between_exchanges = recent.messages.last().is_none_or(|oldest| oldest.role == Role::User);
        if is_between_exchanges && (count >= limit || bytes > most_bytes.saturating_mul(CHAT_BUDGET_FACTOR)) {
            break;
        }
        if let Some(structured) = structured {
            bytes += structured.message.text().len();
            recent.messages.push(structured.message);
        } else {
            let question = shorten(content.input);
            let answer = shorten(content.response);
            if answer.is_empty() {
                continue;
            }
            bytes += question.len() + answer.len();
            if bytes > most_bytes {
                break;
            }
            recent.messages.push(ChatMessage::of_text(Role::Assistant, answer));
            recent.messages.push(ChatMessage::of_text(Role::User, question));
        }
        count += 1;
    }
    recent.messages.reverse();
    Ok(recent)
}
