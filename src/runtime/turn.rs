//! One run's place in a conversation: its message, the history before it, and what it leaves.

use serde_json::{Map, Value, json};

use crate::core::error::{Error, Result};

use crate::expr::parameters::{Parameters, given, parse_flag, parse_whole};
use crate::resources::Caller;
use crate::resources::agents::AgentType;
use crate::resources::memories::{Memories, not_found};
use crate::runtime::agent::Agent;
use crate::runtime::event::{Event, EventKind};
use crate::runtime::reply::add_returned_output;
use crate::store::Collection::Messages as MESSAGES;
use crate::store::Record;
use crate::tools::{Entry, Reply, budget};

pub struct Turn {
    pub memory_id: String,
    pub message_id: String,
    question: String,
    /// A `flow` keeps no history or traces, and only notes its outputs.
    kind: AgentType,
    has_one_step: bool,
    traced: bool,
    /// The latest questions and their answers, oldest first.
    pub history: Vec<(String, String)>,
    /// Each trace's origin, input and response.
    traces: Vec<[String; 3]>,
    answer: Option<String>,
    returned: Map<String, Value>,
}

impl Turn {
    pub fn observe(&mut self, event: &Event) {
        let mut trace = |origin: &str, input: Option<&str>, response: &str| {
            self.traces.push([origin, input.unwrap_or(&self.question), response].map(str::to_owned))
        };
        match &event.kind {
            EventKind::StepEnded(ended) if self.kind == AgentType::Flow => {
                if ended.returned && !self.has_one_step {
                    self.returned
                        .insert(format!("{}.output", ended.step.name), ended.output.text.as_str().into());
                }
            }
            EventKind::StepEnded(ended) if ended.failed && self.kind != AgentType::Conversational => {}
            EventKind::StepEnded(ended) => {
                trace(&ended.step.name, ended.step.input.as_deref(), &ended.output.text);
                self.answer = Some(ended.output.text.clone());
                if self.kind == AgentType::Conversational {
                    add_returned_output(ended, &mut self.returned);
                }
            }
            EventKind::ModelReplied(reply) if !reply.calls.is_empty() => trace("LLM", None, &reply.raw),
            EventKind::Answered(answer) => {
                trace("LLM", None, answer);
                self.answer = Some(answer.clone());
            }
            _ => {}
        }
    }
}

impl Memories {
    /// Finds or makes the run's memory and message, and adds `chat_history` to its parameters.
    pub async fn open_turn(
        &self,
        agent: &Agent,
        parameters: &mut Parameters,
        caller: &Caller,
    ) -> Result<Turn> {
        let [memory_id, reused, regenerated] =
            ["memory_id", "parent_interaction_id", "regenerate_interaction_id"]
                .map(|name| given(parameters, name));
        if regenerated.is_some() && memory_id.is_none() {
            return Err(Error::invalid("A memory ID must be provided to regenerate."));
        }
        if regenerated.is_some() && reused.is_some() {
            return Err(Error::invalid(
                "Give [parent_interaction_id] to update a message or [regenerate_interaction_id] to replace one, not both.",
            ));
        }
        let traced = !given(parameters, "disable_trace").map_or(Ok(false), parse_flag)?;
        let limit = given(parameters, "message_history_limit")
            .map_or(Ok(10), |text| parse_whole("message_history_limit", text))?;

        let known = match memory_id {
            Some(id) => Some(self.find(id, caller).await?),
            None => None,
        };
        let earlier = match known.as_ref().zip(reused.or(regenerated)) {
            Some((memory, id)) => Some(self.message_of(memory, id, caller).await?),
            None => None,
        };
        let asked_before = earlier.as_ref().and_then(|message| message.body["input"].as_str());
        let question = regenerated.and(asked_before).or(given(parameters, "question")).or(asked_before);
        let question = question
            .ok_or_else(|| Error::invalid("An agent with memory needs a [question] among its parameters."))?
            .to_owned();
        let memory = match known {
            Some(memory) => memory,
            None => {
                self.find(
                    &self
                        .create(
                            &json!({"name": question, "application_type": agent.definition.app_type}),
                            caller,
                        )
                        .await?,
                    caller,
                )
                .await?
            }
        };
        let message_id = match &earlier {
            Some(message) if regenerated.is_none() => message.id.clone(),
            _ => self.append(&memory, &json!({"input": question})).await?,
        };
        if let Some(id) = regenerated {
            for trace in self.children(&memory.id, Some(id)).await? {
                self.store.delete(MESSAGES, &trace.id).await?;
            }
            self.store.delete(MESSAGES, id).await?;
        }

        let history = if agent.agent_type == AgentType::Flow {
            Vec::new()
        } else {
            self.history(&memory.id, &message_id, limit, caller.cluster.limits().model_budget).await?
        };
        if !history.is_empty() {
            let exchanges: String = history
                .iter()
                .map(|(asked, answer)| format!("Human:{asked}\nAssistant:{answer}\n"))
                .collect();
            parameters.insert(
                "chat_history".to_owned(),
                format!("The conversation so far, oldest first:\n{exchanges}"),
            );
        }
        parameters.insert("question".to_owned(), question.clone());
        Ok(Turn {
            memory_id: memory.id,
            message_id,
            question,
            kind: agent.agent_type,
            has_one_step: agent
                .selected_steps(parameters, caller.cluster.limits(), &mut Default::default())
                .is_ok_and(|steps| steps.len() == 1),
            traced: traced && agent.agent_type != AgentType::Flow,
            history,
            traces: Vec::new(),
            answer: None,
            returned: Map::new(),
        })
    }

    async fn message_of(&self, memory: &Record, id: &str, caller: &Caller) -> Result<Record> {
        let message = self.find_message(id, caller).await?;
        if message.parent.as_ref() == Some(&memory.id) { Ok(message) } else { Err(not_found("Message", id)) }
    }

    /// As many of the last `limit` exchanges as fit a model's budget, and at least part of the last.
    async fn history(
        &self,
        memory_id: &str,
        current: &str,
        limit: usize,
        most: usize,
    ) -> Result<Vec<(String, String)>> {
        let mut used = 0;
        let mut recent = Vec::new();
        for message in
            self.children(memory_id, None).await?.iter().rev().filter(|message| message.id != current)
        {
            let [asked, answer] = ["input", "response"]
                .map(|name| budget::fit(message.body[name].as_str().unwrap_or_default(), &[], "", most / 2));
            if answer.is_empty() {
                continue;
            }
            used += asked.len() + answer.len();
            if recent.len() == limit || used > most {
                break;
            }
            recent.insert(0, (asked, answer));
        }
        Ok(recent)
    }

    /// Records the run. An answer that cannot be recorded is still given, with a note.
    pub async fn close_turn(&self, turn: Turn, outcome: Result<Reply>, caller: &Caller) -> Result<Reply> {
        let recorded = self.record(&turn, &outcome, caller).await;
        let mut reply = outcome?;
        if let Err(error) = recorded {
            reply.notes.hint(format!("The run was not saved to its memory: {error}"));
        }
        if turn.kind != AgentType::Flow {
            reply.entries.splice(
                0..0,
                [
                    Entry::text("memory_id", turn.memory_id),
                    Entry::text(
                        if turn.kind == AgentType::Conversational {
                            "parent_interaction_id"
                        } else {
                            "parent_message_id"
                        },
                        turn.message_id,
                    ),
                ],
            );
        }
        Ok(reply)
    }

    async fn record(&self, turn: &Turn, outcome: &Result<Reply>, caller: &Caller) -> Result<()> {
        let memory = self.find(&turn.memory_id, caller).await?;
        for ([name, input, output], number) in turn.traces.iter().filter(|_| turn.traced).zip(1u32..) {
            let trace = json!({"input": input, "response": output, "origin": name, "parent_message_id": turn.message_id, "trace_number": number});
            self.append(&memory, &trace).await?;
        }
        let (response, info) = match outcome {
            Err(error) => (Some(format!("Agent execution failed: {error}")), None),
            Ok(_) if turn.kind == AgentType::Flow && turn.returned.is_empty() => return Ok(()),
            Ok(_) => (turn.answer.clone(), Some(&turn.returned)),
        };
        self.answer(&turn.message_id, response.as_deref(), info).await.map(drop)
    }
}
