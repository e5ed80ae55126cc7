//! One run's place in a conversation: its message, the history before it, and what it leaves.

use serde_json::{Map, Value, json};

use super::{MESSAGES, Memories, not_found};
use crate::agent::Caller;
use crate::agent::definition::Kind;
use crate::agent::fields::{given, parse_flag, parse_whole};
use crate::agent::flow::{Agent, StepEnded};
use crate::error::{Error, Result};
use crate::store::Record;
use crate::tools::{Entry, Parameters, Reply};

pub struct Turn {
    pub memory_id: String,
    pub message_id: String,
    question: String,
    /// A `conversational_flow` keeps history and traces. A `flow` only notes its outputs.
    conversational: bool,
    traced: bool,
    /// Each step's name and output.
    steps: Vec<(String, String)>,
    returned: Map<String, Value>,
}

impl Turn {
    pub fn observe(&mut self, step: &StepEnded) {
        if self.conversational {
            self.steps.push((step.name.to_owned(), step.output.to_owned()));
        } else if step.returned && !step.alone {
            self.returned.insert(format!("{}.output", step.name), step.output.into());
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

        let conversational = agent.kind == Kind::ConversationalFlow;
        if conversational && let Some(history) = self.history(&memory.id, &message_id, limit).await? {
            parameters.insert("chat_history".to_owned(), history);
        }
        parameters.insert("question".to_owned(), question.clone());
        Ok(Turn {
            memory_id: memory.id,
            message_id,
            question,
            conversational,
            traced,
            steps: Vec::new(),
            returned: Map::new(),
        })
    }

    async fn message_of(&self, memory: &Record, id: &str, caller: &Caller) -> Result<Record> {
        let message = self.find_message(id, caller).await?;
        if message.parent.as_ref() == Some(&memory.id) { Ok(message) } else { Err(not_found("Message", id)) }
    }

    async fn history(&self, memory_id: &str, current: &str, limit: usize) -> Result<Option<String>> {
        let messages = self.children(memory_id, None).await?;
        let exchange = |message: &Record| {
            let response = message.body["response"]
                .as_str()
                .filter(|response| !response.is_empty() && message.id != current)?;
            Some(format!(
                "Human:{}\nAssistant:{response}\n",
                message.body["input"].as_str().unwrap_or_default()
            ))
        };
        let answered: Vec<_> = messages.iter().filter_map(exchange).collect();
        let recent = answered[answered.len().saturating_sub(limit)..].concat();
        Ok((!recent.is_empty()).then(|| format!("The conversation so far, oldest first:\n{recent}")))
    }

    /// Records the run. An answer that cannot be recorded is still given, with a note.
    pub async fn close_turn(&self, turn: Turn, outcome: Result<Reply>, caller: &Caller) -> Result<Reply> {
        let recorded = self.record(&turn, &outcome, caller).await;
        let mut reply = outcome?;
        reply
            .notes
            .extend(recorded.err().map(|error| format!("The run was not saved to its memory: {error}")));
        if turn.conversational {
            reply.entries.splice(
                0..0,
                [Entry::text("memory_id", turn.memory_id), Entry::text("parent_message_id", turn.message_id)],
            );
        }
        Ok(reply)
    }

    async fn record(&self, turn: &Turn, outcome: &Result<Reply>, caller: &Caller) -> Result<()> {
        let memory = self.find(&turn.memory_id, caller).await?;
        for ((name, output), number) in turn.steps.iter().filter(|_| turn.traced).zip(1u32..) {
            let trace = json!({"input": turn.question, "response": output, "origin": name, "parent_message_id": turn.message_id, "trace_number": number});
            self.append(&memory, &trace).await?;
        }
        let (response, info) = match outcome {
            Err(error) => (Some(format!("Agent execution failed: {error}")), None),
            Ok(_) if !turn.conversational && turn.returned.is_empty() => return Ok(()),
            Ok(_) => (turn.steps.last().map(|(_, output)| output.clone()), Some(&turn.returned)),
        };
        self.answer(&turn.message_id, response.as_deref(), info).await.map(drop)
    }
}
