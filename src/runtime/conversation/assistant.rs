//! Runs the agent behind `masthand ask`. A model picks tools, and the answer is built from what they said.
//! None of the model's own words reach the caller.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;

use super::dialogue::{self, Dialogue};
use super::tool_set::{ResolvedCall, ToolSet};
use super::{Conversation, as_announced, require_whole_calls};
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::core::id::new_id;
use crate::expr::parameters::Parameters;
use crate::llm::{ModelResponse, Role, ToolCall, ToolResult};
use crate::runtime::questions::choice::{self, Choice, Consulted, NOTHING_ANSWERS};
use crate::runtime::questions::grounding::{self, Reading, SUMMARIES};
use crate::runtime::questions::question::{MOST_WORDS, Question};
use crate::runtime::runs::event::{EventKind, EventLog, ModelIdentity, ModelReplied, StepEnded, StepStarted};
use crate::runtime::steps::runner::timed;
use crate::runtime::steps::scope::input_members;
use crate::runtime::steps::shaping::StepOutput;
use crate::tools::Entry;

const CALL_A_TOOL: &str =
    "No tool has given you any facts yet. Call one now, without the parameters that you are unsure of.";
/// An answer shows this many bytes of an output that is not made of statements.
const MOST_QUOTED_BYTES: usize = 4000;

struct Assistant<'a> {
    conversation: &'a Conversation<'a>,
    tools: &'a ToolSet<'a>,
    dialogue: Dialogue<'a>,
    model: Arc<ModelIdentity>,
    question: Question,
    call_ids: HashSet<String>,
}

/// A call that has ended, and that listeners have not been told of yet.
struct Made {
    call: ToolCall,
    ended: StepEnded,
    failure: Option<Error>,
}

/// A call of a capable model's that failed, and that no later call has made up for.
struct Failure {
    tool: String,
    text: String,
    /// Whether the model named something wrongly, which its next call of the same tool may mend.
    is_a_slip: bool,
}

/// How a run ends.
enum Ending {
    Answer(String),
    /// This says why there is none.
    NoAnswer(String),
    /// The client has a call to make, and comes back with its result.
    HandedToClient,
}

pub async fn run(conversation: &Conversation<'_>, model_id: &str, log: &mut EventLog<'_>) -> Result<()> {
    let model = conversation.runner.engine.models.callable(model_id, conversation.runner.caller).await?;
    let mut notes = Notes::default();
    let tools = ToolSet::gather(conversation, &mut notes).await?;
    conversation.review_earlier_results(&mut notes);
    log.note(notes);
    let mut assistant = Assistant {
        conversation,
        tools: &tools,
        dialogue: Dialogue::open(conversation, &model, &tools.definitions(), &Notes::default())?,
        model: ModelIdentity::of(&model),
        question: Question::new(conversation.scope().option("question").unwrap_or_default()),
        call_ids: conversation.earlier_call_ids(),
    };
    let ending = if conversation.agent.guidance.is_for_small_model {
        Box::pin(assistant.with_small_model(log)).await?
    } else {
        Box::pin(assistant.with_capable_model(log)).await?
    };
    match ending {
        Ending::Answer(text) => log.answer(text),
        // A chat's client would show an error as a fault of the server.
        Ending::NoAnswer(why) if conversation.opening.is_chat => {
            log.answer(format!("There is no answer. {why}"))
        }
        Ending::NoAnswer(why) => return Err(Error::invalid(format!("There is no answer. {why}"))),
        Ending::HandedToClient => {}
    }
    Ok(())
}

impl Assistant<'_> {
    /// The model is asked once. Several readings of the question are tried, and listeners are told of those
    /// that the answer rests on.
    async fn with_small_model(&mut self, log: &mut EventLog<'_>) -> Result<Ending> {
        if self.question.is_too_long {
            return Ok(Ending::NoAnswer(format!("A question has at most {MOST_WORDS} words.")));
        }
        let (raw, response) = self.dialogue.ask(true, log).await?;
        let tools = self.tools;
        let resolved = Vec::from_iter(response.calls.iter().map(|call| tools.resolve(call)));
        if resolved.iter().any(ResolvedCall::is_for_client) {
            let mut calls = as_announced(&response.calls, &resolved, &mut self.call_ids);
            let mut is_for_client = resolved.iter().map(ResolvedCall::is_for_client);
            calls.retain(|_| is_for_client.next() == Some(true));
            self.announce(raw, &response, calls, log);
            return Ok(Ending::HandedToClient);
        }
        if self.question.is_an_order() {
            return Ok(Ending::NoAnswer("This only reads, and has changed nothing.".to_owned()));
        }

        let picks = resolved
            .iter()
            .map(|call| (call.name.clone(), input_members(call.arguments).unwrap_or_default()));
        let (cluster, readings) = self.readings(&Vec::from_iter(picks)).await?;
        let made = join_all(readings.iter().map(async |reading| {
            let arguments = Value::from(reading.arguments.clone()).to_string();
            let call = ToolCall { id: Some(new_id()), name: reading.tool.name.to_owned(), arguments };
            self.make(call, reading.failure.clone()).await
        }))
        .await;
        let consulted =
            Vec::from_iter(readings.into_iter().zip(&made).map(|(reading, made)| made.consulted(reading)));
        let Choice { answer, calls } = choice::choose(&self.question, &consulted);

        let used = made.into_iter().enumerate().filter(|(position, _)| calls.contains(position));
        let used = Vec::from_iter(used.map(|(_, made)| made));
        self.announce(raw, &response, used.iter().map(|made| made.call.clone()).collect(), log);
        used.into_iter().for_each(|made| made.tell(log));
        Ok(match (answer, self.earlier_result()) {
            (Ok(text), _) => Ending::Answer(text + &cluster),
            (Err(_), Some(result)) if response.calls.is_empty() => Ending::Answer(result),
            (Err(why), _) => Ending::NoAnswer(why),
        })
    }

    /// Returns the readings, after a line that says which cluster they are of, if there are several.
    async fn readings(&self, picks: &[(String, Parameters)]) -> Result<(String, Vec<Reading>)> {
        let usual = &self.conversation.runner.caller.cluster;
        let clusters = usual.cluster_names();
        let named = grounding::cluster(&self.question, &clusters);
        let given = self.conversation.request.values.get("cluster").map(String::as_str);
        let session =
            usual.on(given.or(named.as_ref().map(|(name, _)| *name)).unwrap_or(usual.cluster_name()))?;
        let mut readings = Box::pin(grounding::readings(&self.question, picks, &session)).await;
        if clusters.len() == 1 {
            return Ok((String::new(), readings));
        }
        for reading in &mut readings {
            reading.arguments.insert("cluster".to_owned(), session.cluster_name().into());
            reading.used.extend(
                named
                    .iter()
                    .filter(|(name, _)| *name == session.cluster_name())
                    .map(|(_, span)| span.clone()),
            );
        }
        Ok((format!("\nThis is about the cluster {}.", session.cluster_name()), readings))
    }

    /// The model calls tools until it has enough, and then quotes the lines that answer.
    async fn with_capable_model(&mut self, log: &mut EventLog<'_>) -> Result<Ending> {
        let tools = self.tools;
        let (mut consulted, mut last) = (Vec::new(), self.earlier_result());
        let mut failures: Vec<Failure> = Vec::new();
        let offered = tools.definitions();
        let is_offered = |name: &str| offered.iter().any(|tool| tool.name == name);
        let mut may_send_back = last.is_none();
        for _ in 0..self.conversation.most_turns()? {
            let (raw, response) = self.dialogue.ask(true, log).await?;
            if !response.calls.is_empty() {
                require_whole_calls(&response, self.conversation.runner)?;
            }
            let resolved = Vec::from_iter(response.calls.iter().map(|call| tools.resolve(call)));
            let calls = as_announced(&response.calls, &resolved, &mut self.call_ids);
            self.announce(raw, &response, calls.clone(), log);
            if calls.is_empty() {
                if may_send_back && last.is_none() && consulted.is_empty() && !response.text.trim().is_empty()
                {
                    may_send_back = false;
                    self.dialogue.send_back(&response.text, CALL_A_TOOL);
                    continue;
                }
                return Ok(self.conclude(&response.text, &consulted, last, &failures));
            }

            let own = calls.into_iter().zip(&resolved).filter(|(_, resolved)| !resolved.is_for_client());
            let mut outputs = Vec::new();
            for made in join_all(own.map(|(call, _)| self.make(call, None))).await {
                let summary = SUMMARIES.iter().find(|summary| summary.name == made.ended.step.name);
                let tool = &made.ended.step.name;
                if let Some(error) = &made.failure {
                    let is_a_slip = matches!(error.status.as_u16(), 400 | 404);
                    failures.push(Failure {
                        tool: tool.clone(),
                        text: made.ended.output.text.clone(),
                        is_a_slip,
                    });
                } else {
                    failures.retain(|failure| {
                        !failure.is_a_slip || (failure.tool != *tool && is_offered(&failure.tool))
                    });
                    last = summary.is_none().then(|| made.quoted());
                    consulted.extend(summary.map(|summary| made.consulted(Reading::new(summary, true))));
                }
                outputs.push((made.ended.output.text.clone(), made.ended.failed));
                made.tell(log);
            }
            if resolved.iter().any(ResolvedCall::is_for_client) {
                return Ok(Ending::HandedToClient);
            }
            let results = response.calls.iter().zip(outputs).map(|(call, (output, failed))| ToolResult {
                call,
                output,
                failed,
            });
            self.dialogue.record(&response.message, &Vec::from_iter(results))?;
        }
        Ok(Ending::NoAnswer("The model was still calling tools at its limit of turns.".to_owned()))
    }

    /// `last` is what the last call that succeeded gave, unless that was a summary.
    fn conclude(
        &self,
        closing_words: &str,
        consulted: &[Consulted],
        last: Option<String>,
        failures: &[Failure],
    ) -> Ending {
        if let Some(text) = choice::quoted(closing_words, consulted) {
            let limits = failures.iter().map(|failure| {
                format!(
                    "
This may not be all: {}",
                    excerpt(&failure.text)
                )
            });
            return Ending::Answer(text + &String::from_iter(limits));
        }
        // Another tool must not answer in place of one that failed.
        if let Some(failure) = failures.last() {
            return Ending::NoAnswer(failure.text.clone());
        }
        let answer = last.or_else(|| choice::best(&self.question, consulted));
        match answer.filter(|_| !closing_words.contains(NOTHING_ANSWERS)) {
            Some(text) => Ending::Answer(text),
            None if consulted.is_empty() && !closing_words.contains(NOTHING_ANSWERS) => {
                Ending::NoAnswer("The model called no tool.".to_owned())
            }
            None => Ending::NoAnswer("The model found nothing about that in what the tools said.".to_owned()),
        }
    }

    /// Returns the last result that a client brought back for this question, unless that is a failure.
    fn earlier_result(&self) -> Option<String> {
        let result =
            self.conversation.opening.resumed.iter().rfind(|message| message.role == Role::Tool)?.text();
        dialogue::failure_in(&result).is_none().then(|| shortened(&result))
    }

    fn announce(&self, raw: String, response: &ModelResponse, calls: Vec<ToolCall>, log: &mut EventLog<'_>) {
        let (model, usage) = (self.model.clone(), response.usage);
        log.emit(EventKind::ModelReplied(ModelReplied { model, raw, text: String::new(), calls, usage }));
    }

    /// A call that is known to fail is not made.
    async fn make(&self, call: ToolCall, known_failure: Option<Error>) -> Made {
        let resolved = self.tools.resolve(&call);
        let (outcome, took) = match known_failure {
            Some(error) => (Err(error), Duration::ZERO),
            None => timed(Box::pin(self.tools.call(&resolved))).await,
        };
        let (name, effect) = (resolved.name, resolved.effect);
        let (output, notes, failure) = match outcome {
            Ok((output, notes)) => (output, notes, None),
            Err(error) => {
                let text = self.dialogue.failure(&name, &error);
                let notes =
                    Gap::Unread(Error { message: excerpt(&text).into_owned(), ..error.clone() }).into();
                (StepOutput::plain(&name, text), notes, Some(error))
            }
        };
        let step =
            StepStarted { name, input: Some(call.arguments.clone()), effect, call_id: call.id.clone() };
        let failed = failure.is_some();
        let ended =
            StepEnded { started: 0, step, output, notes, failed, skipped: false, returned: false, took };
        Made { call, ended, failure }
    }
}

impl Made {
    fn consulted(&self, reading: Reading) -> Consulted {
        let statements = self.ended.output.statements.as_deref().cloned().unwrap_or_default();
        Consulted {
            reading,
            outcome: self.failure.clone().map_or(Ok((statements, self.ended.notes.clone())), Err),
        }
    }

    /// Returns an output that is not made of statements, after what was asked for it.
    fn quoted(&self) -> String {
        let StepEnded { step, output, .. } = &self.ended;
        let gist = output.gist.as_deref().unwrap_or_default();
        let asked = excerpt(&self.call.arguments);
        let heading = format!("{} {asked} gave: {gist}", step.name);
        format!("{}\n{}", heading.trim_end(), shortened(&Entry::text("", &output.text).readable()))
    }

    fn tell(self, log: &mut EventLog<'_>) {
        let started = log.emit(EventKind::StepStarted(self.ended.step.clone()));
        log.emit(EventKind::StepEnded(StepEnded { started, ..self.ended }));
    }
}

fn shortened(output: &str) -> String {
    let shown = &output[..output.floor_char_boundary(MOST_QUOTED_BYTES)];
    if shown.len() == output.len() {
        return output.to_owned();
    }
    format!("{shown}\nOnly the first {} of {} bytes are shown.", shown.len(), output.len())
}
