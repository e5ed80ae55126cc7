//! One run's place in a conversation: its message, the history before it, and what it leaves.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::lookup::{self, ThreadRequest, history_limit, missing_question};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::expr::parameters::{Parameters, given, parse_optional_flag};
use crate::llm::ChatMessage;
use crate::resources::Caller;
use crate::resources::agents::{AgentType, MemoryKind};
use crate::resources::memories::{Content, Info, Outcome, Question, Recorder, Thread};
use crate::runtime::Engine;
use crate::runtime::agents::agent::Agent;
use crate::runtime::runs::event::{Event, EventKind, StepEnded};
use crate::runtime::runs::reply::add_returned_output;
use crate::tools::{Entry, Reply};

const ASSISTANT_APP_TYPE: &str = "os_chat";

/// The message of a `flow`. A flow writes no response, so the first agent that it calls answers
/// this message and starts none of its own. The root agent of Dashboards' assistant relies on that.
pub struct SharedMessage {
    memory_id: String,
    message_id: String,
    /// The ID of the message that is being regenerated, which is no part of the history.
    replaced_id: Option<String>,
    is_taken: AtomicBool,
}

pub struct Turn {
    pub memory_id: String,
    pub message_id: String,
    question: String,
    /// A `flow` keeps no history or traces. If it has several steps, it keeps the outputs that it returns.
    agent_type: AgentType,
    has_one_step: bool,
    keeps_traces: bool,
    /// Dashboards' assistant shows only the stored response, so the notes have to be part of it.
    stores_notes: bool,
    pub shared: Option<Arc<SharedMessage>>,
    recorder: Recorder,
    answer: Option<String>,
    returned: Info,
    /// These say what the history lacks.
    notes: Notes,
}

impl Turn {
    /// Finds or creates the run's memory and message. Returns the turn with the history before it, or
    /// `None` if the agent has no memory.
    pub async fn open(
        engine: &Engine,
        agent: &Agent,
        parameters: &mut Parameters,
        outer: Option<&SharedMessage>,
        caller: &Caller,
    ) -> Result<Option<(Self, Vec<ChatMessage>)>> {
        let is_in_memory_index = agent.definition.memory_kind() == Some(MemoryKind::ConversationIndex);
        let outer = outer.filter(|outer| {
            is_in_memory_index && given(parameters, "memory_id").is_none_or(|id| id == outer.memory_id)
        });
        if let Some(outer) = outer {
            parameters.insert("memory_id".to_owned(), outer.memory_id.clone());
            if !outer.is_taken.swap(true, Ordering::Relaxed) {
                parameters.insert("parent_interaction_id".to_owned(), outer.message_id.clone());
            }
        }
        let is_flow = agent.agent_type == AgentType::Flow;
        let keeps_traces = !parse_optional_flag(given(parameters, "disable_trace"))? && !is_flow;
        let history_limit = history_limit(&agent.definition, parameters)?;
        require_one_earlier_message(parameters)?;
        let title = given(parameters, "question");
        let request = ThreadRequest { agent: &agent.definition, parameters, title, is_id_chosen: false };
        let Some(thread) = engine.open_thread(request, caller).await? else { return Ok(None) };
        let (stored, question) = place(&thread, parameters).await?;
        let limits = caller.cluster.limits();

        let replaced_id = stored.replaced.as_ref().map(|message| &message.id);
        let replaced_id = replaced_id.or(outer.and_then(|outer| outer.replaced_id.as_ref())).cloned();

        // A memory that this run has just created has no history to read.
        let mut recent = lookup::Recent::default();
        if !is_flow && given(parameters, "memory_id").is_some() {
            let left_out: Vec<_> =
                [&stored.message.id].into_iter().chain(&replaced_id).map(String::as_str).collect();
            recent = lookup::recent(&*thread, history_limit, limits.model_budget, &left_out).await?;
        }
        parameters.insert("question".to_owned(), question.clone());

        let steps = agent.selected_steps(parameters, limits, &mut Default::default());
        let (memory_id, message_id) = (thread.id().to_owned(), stored.message.id.clone());
        let shared = (is_flow && is_in_memory_index).then(|| {
            Arc::new(SharedMessage {
                memory_id: memory_id.clone(),
                message_id: message_id.clone(),
                replaced_id,
                is_taken: AtomicBool::new(false),
            })
        });
        let turn = Self {
            memory_id,
            message_id,
            shared,
            stores_notes: agent.definition.app_type.as_deref() == Some(ASSISTANT_APP_TYPE),
            question,
            agent_type: agent.agent_type,
            has_one_step: steps.is_ok_and(|steps| steps.len() == 1),
            keeps_traces,
            recorder: Recorder::start(thread, Some(stored)),
            answer: None,
            returned: Info::new(),
            notes: recent.notes,
        };
        Ok(Some((turn, recent.messages)))
    }

    pub fn observe(&mut self, event: &Event) {
        match &event.kind {
            EventKind::StepStarted(step) if self.keeps_traces && step.effect != Effect::Reads => {
                let input = step.input.as_deref().unwrap_or(&self.question);
                self.recorder.write_started(event.id, &step.name, input);
            }
            EventKind::StepEnded(ended) => {
                self.recorder.write_ended(ended.started);
                self.step_ended(ended);
            }
            EventKind::ModelReplied(reply) if !reply.calls.is_empty() => self.trace("LLM", None, &reply.raw),
            EventKind::Answered(answer) => {
                if self.agent_type != AgentType::PlanExecuteAndReflect {
                    self.trace("LLM", None, answer);
                }
                self.answer = Some(answer.clone());
            }
            _ => {}
        }
    }

    fn step_ended(&mut self, ended: &StepEnded) {
        let StepEnded { step, output, .. } = ended;
        match self.agent_type {
            AgentType::Flow => {
                if ended.returned && !self.has_one_step {
                    self.returned.insert(format!("{}.output", step.name), output.text.as_str().into());
                }
            }
            AgentType::Conversational => {
                self.trace(&step.name, step.input.as_deref(), &output.text);
                add_returned_output(ended, &mut self.returned);
            }
            // The failure ends the run, and becomes the message's response.
            _ if ended.failed => {}
            _ => {
                self.trace(&step.name, step.input.as_deref(), &output.text);
                self.answer = Some(output.text.clone());
            }
        }
    }

    /// A trace without an input of its own repeats the question.
    fn trace(&mut self, origin: &str, input: Option<&str>, response: &str) {
        if self.keeps_traces {
            self.recorder.trace(origin, input.unwrap_or(&self.question), response);
        }
    }

    /// Records how the run ended. An answer that cannot be recorded is still given, with a note.
    pub async fn close(mut self, mut ended: Result<Reply>) -> Result<Reply> {
        if let Ok(reply) = &mut ended {
            reply.notes.append(self.notes);
        }
        if let (true, Some(answer), Ok(reply)) = (self.stores_notes, &mut self.answer, &ended) {
            *answer += &reply.notes.beneath_an_answer();
        }
        let is_flow = self.agent_type == AgentType::Flow;
        let outcome = match &ended {
            Err(error) => Outcome::Failed(error.message.clone()),
            Ok(_) if is_flow && self.returned.is_empty() => Outcome::Answered { response: None, info: None },
            Ok(_) if self.agent_type == AgentType::PlanExecuteAndReflect => {
                Outcome::Answered { response: self.answer, info: None }
            }
            Ok(_) => Outcome::Answered { response: self.answer, info: Some(self.returned) },
        };
        let recorded = self.recorder.finish(outcome).await;

        let mut reply = ended?;
        if let Err(error) = recorded {
            reply.notes.hint(format!("The run was not saved to its memory, or not yet: {error}"));
        }
        if !is_flow {
            let message_entry =
                if self.agent_type.is_led_by_model() { "parent_interaction_id" } else { "parent_message_id" };
            let ids = [Entry::text("memory_id", self.memory_id), Entry::text(message_entry, self.message_id)];
            reply.entries.splice(0..0, ids);
        }
        Ok(reply)
    }
}

fn require_one_earlier_message(parameters: &Parameters) -> Result<()> {
    if given(parameters, "regenerate_interaction_id").is_none() {
        return Ok(());
    }
    if given(parameters, "memory_id").is_none() {
        return Err(Error::invalid("A memory ID must be provided to regenerate."));
    }
    if given(parameters, "parent_interaction_id").is_some() {
        return Err(Error::invalid(
            "Give [parent_interaction_id] to update a message or [regenerate_interaction_id] to replace one, not both.",
        ));
    }
    Ok(())
}

/// Returns the message that the run answers, which is stored now unless it is an earlier one, and its question.
async fn place(thread: &Arc<dyn Thread>, parameters: &Parameters) -> Result<(Question, String)> {
    let reused_id = given(parameters, "parent_interaction_id");
    let regenerated_id = given(parameters, "regenerate_interaction_id");
    let mut earlier = None;
    if let Some(id) = reused_id.or(regenerated_id).filter(|_| given(parameters, "memory_id").is_some()) {
        earlier = Some(thread.message(id).await?);
    }
    let asked_now = given(parameters, "question");
    let asked_before = earlier.as_ref().and_then(|message| message.body.content.input.as_deref());
    let question =
        if regenerated_id.is_some() { asked_before.or(asked_now) } else { asked_now.or(asked_before) };
    let question = question.map(str::to_owned).ok_or_else(missing_question)?;
    match earlier {
        Some(message) if reused_id.is_some() => Ok((Question { message, replaced: None }, question)),
        replaced => {
            let message = thread.new_message(Content { input: Some(question.clone()), ..Content::default() });
            thread.append(std::slice::from_ref(&message)).await?;
            Ok((Question { message, replaced }, question))
        }
    }
}
