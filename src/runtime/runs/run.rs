//! One run of an agent, from opening its conversation to recording how it ended.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::event::{Event, EventLog, Listener};
use super::reply::{self, ReplyStyle};
use super::request::{Opening, RunRequest};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::expr::parameters::{Parameters, given, parse_optional_flag};
use crate::llm::chat::as_prose;
use crate::llm::{ChatMessage, Role};
use crate::resources::agents::AgentType;
use crate::runtime::agents::agent::Agent;
use crate::runtime::conversation::Conversation;
use crate::runtime::conversation::planner::Planner;
use crate::runtime::flow::Flow;
use crate::runtime::steps::runner::{Runner, deadline};
use crate::runtime::steps::scope::ModelScope;
use crate::runtime::threads::chat::{Chat, HistorySize};
use crate::runtime::threads::lookup::{ThreadRequest, history_limit};
use crate::runtime::threads::turn::Turn;
use crate::tools::{Reply, RunParameters};

const CHAT_HISTORY: &str = "chat_history";

/// A run whose agent exists and whose memory, if it has one, is ready.
pub struct Run {
    agent_id: String,
    agent: Arc<Agent>,
    request: RunParameters,
    opening: Opening,
    style: ReplyStyle,
    memory: Option<RunMemory>,
}

/// How a run is written to its conversation.
enum RunMemory {
    Turn(Box<Turn>),
    Chat(Box<Chat>),
}

/// Who is told of a run's events as they happen.
pub enum Audience<'a> {
    Nobody,
    Events(Listener<'a>),
    /// Models stream their words for this listener.
    EventsAndWords(Listener<'a>),
}

impl Run {
    /// Returns the ID of the run's memory, and of its message there if it has one.
    pub fn memory_ids(&self) -> Option<(&str, Option<&str>)> {
        Some(match self.memory.as_ref()? {
            RunMemory::Turn(turn) => (&turn.memory_id, Some(&turn.message_id)),
            RunMemory::Chat(chat) => (chat.memory_id(), None),
        })
    }
}

impl Runner<'_> {
    pub async fn prepare(&self, agent_id: &str, agent: Arc<Agent>, request: RunRequest) -> Result<Run> {
        let RunRequest { parameters: mut request, messages, client } = request;
        let style = reply_style(&agent, &request)?;
        let is_chat = client.is_some() || agent.agent_type == AgentType::ConversationalV2;
        let is_conversation =
            matches!(agent.agent_type, AgentType::Conversational | AgentType::ConversationalV2);
        if client.is_some() && !agent.agent_type.is_led_by_model() {
            return Err(Error::invalid(
                "A flow cannot hold a chat. Use an agent of the type ag_ui or conversational.",
            ));
        }
        if !is_conversation && messages.iter().any(|message| !message.media().is_empty()) {
            return Err(Error::invalid("Only a conversational agent takes images, videos and documents."));
        }
        let (mut opening, memory) = if is_chat {
            Box::pin(self.open_chat(&agent, &mut request.values, messages, client.is_some())).await?
        } else if agent.definition.memory_kind().is_some() {
            Box::pin(self.open_turn(&agent, &mut request.values, messages)).await?
        } else {
            (Opening::of(messages, &mut request.values)?, None)
        };
        opening.client = client.unwrap_or_default();
        opening.is_chat = is_chat;

        if !opening.history.is_empty() {
            let prose = format!("The conversation so far, oldest first:\n{}", as_prose(&opening.history));
            request.values.insert(CHAT_HISTORY.to_owned(), prose);
        }
        // Earlier answers may be a model's words, so the gate has to see a write without them.
        let writes_history = agent.steps.iter().any(|step| {
            step.tool.effect() == Effect::Writes
                && step.placeholders().iter().any(|name| name == CHAT_HISTORY)
        });
        if writes_history && request.values.contains_key(CHAT_HISTORY) {
            request.without_model.get_or_insert_with(|| request.values.clone()).shift_remove(CHAT_HISTORY);
        }
        Ok(Run { agent_id: agent_id.to_owned(), agent, request, opening, style, memory })
    }

    async fn open_turn(
        &self,
        agent: &Agent,
        parameters: &mut Parameters,
        messages: Vec<ChatMessage>,
    ) -> Result<(Opening, Option<RunMemory>)> {
        let mut opening = Opening::of(messages, parameters)?;
        let outer = self.shared_message.as_deref();
        let Some((turn, history)) = Turn::open(self.engine, agent, parameters, outer, self.caller).await?
        else {
            return Ok((opening, None));
        };
        opening.history.splice(0..0, history);
        Ok((opening, Some(RunMemory::Turn(Box::new(turn)))))
    }

    async fn open_chat(
        &self,
        agent: &Agent,
        parameters: &mut Parameters,
        mut messages: Vec<ChatMessage>,
        has_client: bool,
    ) -> Result<(Opening, Option<RunMemory>)> {
        if messages.is_empty() {
            let question = given(parameters, "question")
                .ok_or_else(|| Error::invalid("This agent needs an [input]."))?;
            messages.push(ChatMessage::of_text(Role::User, question));
        }
        let title = messages.iter().find(|message| message.role == Role::User).map(ChatMessage::text);
        let request = ThreadRequest {
            agent: &agent.definition,
            parameters,
            title: title.as_deref(),
            is_id_chosen: has_client,
        };
        let Some(thread) = self.engine.open_thread(request, self.caller).await? else {
            return Ok((Opening::of(messages, parameters)?, None));
        };
        let size = HistorySize {
            messages: history_limit(&agent.definition, parameters)?,
            bytes: self.limits().model_budget,
        };
        let (chat, conversation) = Chat::open(thread, messages, has_client, size).await?;
        Ok((Opening::of(conversation, parameters)?, Some(RunMemory::Chat(Box::new(chat)))))
    }

    /// Runs to the end, or until `interrupt` gives the error to stop with.
    pub async fn finish(
        &self,
        run: Run,
        mut audience: Audience<'_>,
        interrupt: impl Future<Output = Error>,
    ) -> Result<Reply> {
        let Run { agent_id, agent, request, opening, style, mut memory } = run;
        let streams_words = matches!(audience, Audience::EventsAndWords(_));
        let runner = &self.sharing(match &memory {
            Some(RunMemory::Turn(turn)) => turn.shared.clone(),
            _ => None,
        });
        let mut tell_all = |event: &Event| {
            match &mut memory {
                Some(RunMemory::Turn(turn)) => turn.observe(event),
                Some(RunMemory::Chat(chat)) => chat.observe(event),
                None => {}
            }
            if let Audience::Events(listener) | Audience::EventsAndWords(listener) = &mut audience {
                listener(event);
            }
        };
        let mut log = EventLog::new(&mut tell_all);
        log.note(agent.notes.clone());

        let (agent_id, agent, request, opening) = (agent_id.as_str(), &*agent, &request, &opening);
        let work = async {
            match agent.agent_type {
                AgentType::Flow | AgentType::ConversationalFlow => {
                    Flow { agent_id, agent, request, runner }.run(&mut log).await
                }
                AgentType::Conversational | AgentType::ConversationalV2 => {
                    let conversation =
                        Conversation { agent_id, agent, request, opening, runner, streams_words };
                    Box::pin(conversation.run(&mut log)).await
                }
                AgentType::PlanExecuteAndReflect => {
                    Box::pin(Planner { agent_id, agent, request, opening, runner }.run(&mut log)).await
                }
            }
        };
        let ended = tokio::select! {
            biased;
            error = interrupt => Err(error),
            ended = work => ended,
        };

        let events = log.into_events();
        let outcome = match ended {
            Ok(()) => Ok(reply::of(events, style)),
            Err(error) => Err(error.after_notes(reply::notes(&events).sentences())),
        };
        match memory {
            Some(RunMemory::Turn(turn)) => Box::pin(turn.close(outcome)).await,
            Some(RunMemory::Chat(chat)) => Box::pin(chat.close(outcome)).await,
            None => outcome,
        }
    }

    /// Runs an agent as a step of this run. The future is boxed, because that agent may do the same.
    pub fn run_nested<'a>(
        &'a self,
        id: &'a str,
        agent: Arc<Agent>,
        parameters: RunParameters,
        listener: Option<Listener<'a>>,
    ) -> BoxFuture<'a, Result<Reply>> {
        Box::pin(async move {
            let inner = self.nested(id)?;
            let run = inner.prepare(id, agent, parameters.into()).await?;
            inner
                .finish(run, listener.map_or(Audience::Nobody, Audience::Events), deadline(self.limits()))
                .await
        })
    }
}

fn reply_style(agent: &Agent, request: &RunParameters) -> Result<ReplyStyle> {
    let flag = |name| parse_optional_flag(ModelScope { agent: &agent.definition, request }.option(name));
    Ok(match agent.agent_type {
        AgentType::Flow | AgentType::ConversationalFlow => ReplyStyle::Outputs,
        AgentType::Conversational => {
            ReplyStyle::Answer { with_turns: flag("verbose")?, with_usage: flag("include_token_usage")? }
        }
        AgentType::ConversationalV2 => ReplyStyle::Message,
        AgentType::PlanExecuteAndReflect => {
            ReplyStyle::Conclusion { with_usage: flag("include_token_usage")? }
        }
    })
}
