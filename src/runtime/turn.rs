//! One run's place in a conversation: its message, the history before it, and what it leaves.

use super::agent::Agent;
use super::event::{Event, EventKind, StepEnded};
use super::reply::add_returned_output;
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::expr::parameters::{Parameters, given, parse_optional_flag, parse_whole};
use crate::resources::Caller;
use crate::resources::agents::AgentType;
use crate::resources::memories::{Content, Info, Memories, Memory, Message, NewMemory, Outcome, Recorder};
use crate::store::Record;
use crate::tools::{Entry, Reply, budget};

pub const CHAT_HISTORY: &str = "chat_history";
const DEFAULT_HISTORY_LIMIT: usize = 10;

pub struct Turn {
    pub memory_id: String,
    pub message_id: String,
    /// The latest questions and their answers, oldest first.
    pub history: Vec<(String, String)>,
    question: String,
    /// A `flow` keeps no history or traces. If it has several steps, it keeps the outputs that it returns.
    agent_type: AgentType,
    has_one_step: bool,
    keeps_traces: bool,
    recorder: Recorder,
    answer: Option<String>,
    returned: Info,
}

/// The stored records that a run's parameters lead to.
struct Placement {
    memory: Record<Memory>,
    message: Record<Message>,
    /// The message that is being regenerated. It stays until the run has succeeded.
    replaced: Option<Record<Message>>,
    question: String,
}

impl Turn {
    /// Finds or creates the run's memory and message, and adds `chat_history` to its parameters.
    pub async fn open(
        memories: &Memories,
        agent: &Agent,
        parameters: &mut Parameters,
        caller: &Caller,
    ) -> Result<Self> {
        let is_flow = agent.agent_type == AgentType::Flow;
        let keeps_traces = !parse_optional_flag(given(parameters, "disable_trace"))? && !is_flow;
        let history_limit = match given(parameters, "message_history_limit") {
            Some(text) => parse_whole("message_history_limit", text)?,
            None => DEFAULT_HISTORY_LIMIT,
        };
        let placement = Placement::find(memories, agent, parameters, caller).await?;
        let limits = caller.cluster.limits();

        // A memory that this run has just created has no history to read.
        let mut history = Vec::new();
        if !is_flow && given(parameters, "memory_id").is_some() {
            history = placement.history(memories, history_limit, limits.model_budget).await?;
        }
        if !history.is_empty() {
            let mut text = "The conversation so far, oldest first:\n".to_owned();
            for (question, answer) in &history {
                text += &format!("Human:{question}\nAssistant:{answer}\n");
            }
            parameters.insert(CHAT_HISTORY.to_owned(), text);
        }
        let Placement { memory, message, replaced, question } = placement;
        parameters.insert("question".to_owned(), question.clone());

        let steps = agent.selected_steps(parameters, limits, &mut Default::default());
        Ok(Self {
            memory_id: memory.id.clone(),
            message_id: message.id.clone(),
            history,
            question,
            agent_type: agent.agent_type,
            has_one_step: steps.is_ok_and(|steps| steps.len() == 1),
            keeps_traces,
            recorder: Recorder::start(memories.clone(), memory, message, replaced),
            answer: None,
            returned: Info::new(),
        })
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
                self.trace("LLM", None, answer);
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
    pub async fn close(self, ended: Result<Reply>) -> Result<Reply> {
        let is_flow = self.agent_type == AgentType::Flow;
        let outcome = match &ended {
            Err(error) => Outcome::Failed(error.message.clone()),
            Ok(_) if is_flow && self.returned.is_empty() => Outcome::Answered { response: None, info: None },
            Ok(_) => Outcome::Answered { response: self.answer, info: Some(self.returned) },
        };
        let recorded = self.recorder.finish(outcome).await;

        let mut reply = ended?;
        if let Err(error) = recorded {
            reply.notes.hint(format!("The run was not saved to its memory, or not yet: {error}"));
        }
        if !is_flow {
            let message_entry = match self.agent_type {
                AgentType::Conversational => "parent_interaction_id",
                _ => "parent_message_id",
            };
            let ids = [Entry::text("memory_id", self.memory_id), Entry::text(message_entry, self.message_id)];
            reply.entries.splice(0..0, ids);
        }
        Ok(reply)
    }
}

impl Placement {
    async fn find(
        memories: &Memories,
        agent: &Agent,
        parameters: &Parameters,
        caller: &Caller,
    ) -> Result<Self> {
        let memory_id = given(parameters, "memory_id");
        let reused_id = given(parameters, "parent_interaction_id");
        let regenerated_id = given(parameters, "regenerate_interaction_id");
        if regenerated_id.is_some() && memory_id.is_none() {
            return Err(Error::invalid("A memory ID must be provided to regenerate."));
        }
        if regenerated_id.is_some() && reused_id.is_some() {
            return Err(Error::invalid(
                "Give [parent_interaction_id] to update a message or [regenerate_interaction_id] to replace one, not both.",
            ));
        }

        let mut memory = None;
        let mut earlier = None;
        if let Some(memory_id) = memory_id {
            memory = Some(memories.get(memory_id, caller).await?);
            if let Some(id) = reused_id.or(regenerated_id) {
                earlier = Some(memories.message_in(memory_id, id, caller).await?);
            }
        }
        let asked_now = given(parameters, "question");
        let asked_before = earlier.as_ref().and_then(|message| message.body.content.input.as_deref());
        let question =
            if regenerated_id.is_some() { asked_before.or(asked_now) } else { asked_now.or(asked_before) };
        let Some(question) = question.map(str::to_owned) else {
            return Err(Error::invalid("An agent with memory needs a [question] among its parameters."));
        };

        let memory = match memory {
            Some(memory) => memory,
            None => {
                let name = Some(question.clone());
                let application_type = agent.definition.app_type.clone();
                memories.create(NewMemory { name, application_type, additional_info: None }, caller).await?
            }
        };
        match earlier {
            Some(message) if reused_id.is_some() => Ok(Self { memory, message, replaced: None, question }),
            replaced => {
                let message =
                    memory.new_message(Content { input: Some(question.clone()), ..Content::default() });
                memories.append(&memory.id, std::slice::from_ref(&message)).await?;
                Ok(Self { memory, message, replaced, question })
            }
        }
    }

    /// Returns as many of the last `limit` exchanges as fit into `most_bytes`, shortening long ones.
    async fn history(
        &self,
        memories: &Memories,
        limit: usize,
        most_bytes: usize,
    ) -> Result<Vec<(String, String)>> {
        let shorten = |text: Option<String>| budget::fit(&text.unwrap_or_default(), &[], "", most_bytes / 2);
        let mut history = Vec::new();
        let mut bytes = 0;
        let mut latest = memories.latest(&self.memory);
        while history.len() < limit
            && let Some(record) = latest.next().await?
        {
            let Message { parent_message_id, content, .. } = record.typed()?.body;
            let is_replaced = self.replaced.as_ref().is_some_and(|replaced| replaced.id == record.id);
            if parent_message_id.is_some() || record.id == self.message.id || is_replaced {
                continue;
            }
            let question = shorten(content.input);
            let answer = shorten(content.response);
            if answer.is_empty() {
                continue;
            }
            bytes += question.len() + answer.len();
            if bytes > most_bytes {
                break;
            }
            history.push((question, answer));
        }
        history.reverse();
        Ok(history)
    }
}
