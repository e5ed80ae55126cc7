//! Runs a `conversational` agent: a model picks tools until it can answer.

mod dialogue;
mod tool_set;
mod transcript;

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesOrdered;

use self::dialogue::Dialogue;
use self::tool_set::{ResolvedCall, ToolSet};
use super::agent::{Agent, require_few_enough};
use super::event::{EventKind, EventLog, ModelIdentity, ModelReplied, StepEnded, StepStarted};
use super::evidence::Evidence;
use super::gate;
use super::runner::{Runner, timed};
use super::scope::ModelScope;
use super::shaping::StepOutput;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::expr::parameters::parse_whole;
use crate::llm::{ModelResponse, ToolCall, ToolResult};
use crate::tools::{RunParameters, budget};

const CALL_A_TOOL: &str =
    "No tool has given you any facts yet. Call one now, without the parameters that you are unsure of.";
const USUAL_TURNS: usize = 10;
/// In the summary of an unfinished run, each call's output gets at least this many bytes.
const LEAST_SHARE: usize = 512;

pub struct Conversation<'a> {
    pub agent_id: &'a str,
    pub agent: &'a Agent,
    pub request: &'a RunParameters,
    /// The earlier questions and their answers, the oldest first.
    pub history: &'a [(String, String)],
    pub runner: &'a Runner<'a>,
    /// Whether someone is waiting for each word.
    pub streams_words: bool,
}

impl<'a> Conversation<'a> {
    fn scope(&self) -> ModelScope<'a> {
        ModelScope { agent: &self.agent.definition, request: self.request }
    }

    pub async fn run(&self, log: &mut EventLog<'_>) -> Result<()> {
        self.runner.mark_model_asked();
        let most_turns = self.most_turns()?;
        let model_id = self.agent.definition.llm.as_ref().map_or("", |llm| &llm.model_id);
        let model = self.runner.engine.models.callable(model_id, self.runner.caller).await?;
        let identity = Arc::new(ModelIdentity {
            id: model_id.to_owned(),
            name: model.name.clone(),
            url: model.url().to_owned(),
        });
        let mut notes = Notes::default();
        let tools = ToolSet::gather(self, &mut notes).await?;
        let mut dialogue = Dialogue::open(self, &model, &tools.definitions(), &mut notes)?;
        log.note(notes);

        let mut findings = Vec::new();
        let mut evidence = Evidence::default();
        dialogue.givens().iter().for_each(|text| evidence.add_source(text));
        let mut may_send_back = self.agent.guidance.insists_on_tools;
        for _ in 0..most_turns {
            let needs_tool = self.agent.guidance.insists_on_tools && !evidence.has_success();
            let (raw, response) = dialogue.ask(log).await?;
            let calls = response.calls.clone();
            log.emit(EventKind::ModelReplied(ModelReplied {
                model: identity.clone(),
                raw,
                calls,
                usage: response.usage,
            }));
            if response.calls.is_empty() {
                if needs_tool && std::mem::take(&mut may_send_back) && !response.text.trim().is_empty() {
                    dialogue.send_back(&response.text, CALL_A_TOOL);
                    continue;
                }
                // An agent without tools is not meant to know anything of the cluster.
                let has_tools = !tools.definitions().is_empty();
                let notes = if has_tools { evidence.notes_on(&response.text) } else { Notes::default() };
                return answer(response, notes, log);
            }
            if let Some(reason) = &response.cut_short {
                let message = format!(
                    "The model was stopped while it was calling a tool ({reason}), so nothing was run."
                );
                return Err(Error::new(Code::BadReply, message));
            }
            require_few_enough(response.calls.len(), self.runner.limits())?;
            let results = call_tools(&response.calls, &tools, &dialogue, &mut evidence, log).await;
            for ToolResult { call, output, .. } in &results {
                findings
                    .push((format!("{} {}", excerpt(&call.name), excerpt(&call.arguments)), output.clone()));
            }
            dialogue.record(&response, &results)?;
        }
        let summary = self.unfinished(most_turns, &findings);
        log.emit(EventKind::Words(summary.clone()));
        log.emit(EventKind::Answered(summary));
        Ok(())
    }

    fn most_turns(&self) -> Result<usize> {
        let limit = self.runner.limits().steps;
        let turns = self
            .scope()
            .option("max_iteration")
            .map_or(Ok(USUAL_TURNS), |text| parse_whole("max_iteration", text))?;
        if !(1..=limit).contains(&turns) {
            return Err(Error::bad_parameter(
                "max_iteration",
                &turns.to_string(),
                format!("expected 1 to {limit} (--max-steps)"),
            ));
        }
        Ok(turns)
    }

    /// masthand writes this summary itself, because the model has just shown that it cannot conclude.
    fn unfinished(&self, turns: usize, findings: &[(String, String)]) -> String {
        let share = (self.runner.limits().model_budget / findings.len().max(1)).max(LEAST_SHARE);
        // Nobody registered the agent behind `ask`, so nobody can change its parameters.
        let advice =
            if self.agent.guidance.insists_on_tools { "" } else { "; raise max_iteration to let it go on" };
        let mut summary = format!(
            "Agent reached maximum iterations ({turns}) without completing the task. The model was still asking for \
             tools{advice}. Found so far:"
        );
        for (call, output) in findings {
            summary +=
                &format!("\n- {call}: {}", budget::fit(output, &[], "The trace has all of it.", share));
        }
        summary
    }
}

/// Makes a turn's calls in the model's order. Neighbours run together if neither may write.
async fn call_tools<'c>(
    calls: &'c [ToolCall],
    tools: &ToolSet<'_>,
    dialogue: &Dialogue<'_>,
    evidence: &mut Evidence,
    log: &mut EventLog<'_>,
) -> Vec<ToolResult<'c>> {
    let resolved: Vec<ResolvedCall> = calls.iter().map(|call| tools.resolve(call)).collect();
    let mut results = Vec::new();
    for group in resolved.chunk_by(|earlier, later| gate::may_overlap(earlier.effect, later.effect)) {
        let mut running = FuturesOrdered::new();
        for call in group {
            let step = StepStarted {
                name: call.name.clone(),
                input: Some(call.arguments.to_owned()),
                effect: call.effect,
            };
            let started = log.emit(EventKind::StepStarted(step.clone()));
            running
                .push_back(async move { (timed(tools.call(call)).await, started, step, call.is_returned) });
        }
        while let Some(((outcome, took), started, step, is_returned)) = running.next().await {
            let failed = outcome.is_err();
            let (output, notes) = outcome.unwrap_or_else(|error| {
                // The model may pass over a failure in silence, so the caller is told of it too.
                let text = dialogue.failure(&step.name, &error);
                let mut notes: Notes = error.notes.iter().cloned().map(Gap::Unchecked).collect();
                notes.gap(Gap::Unread(Error { message: excerpt(&text).into_owned(), ..error }));
                (StepOutput::plain(&step.name, text), notes)
            });
            results.push(ToolResult { call: &calls[results.len()], output: output.text.clone(), failed });
            let ended = StepEnded {
                started,
                step,
                output,
                notes,
                failed,
                skipped: false,
                returned: is_returned && !failed,
                took,
            };
            evidence.add_call(&ended);
            log.emit(EventKind::StepEnded(ended));
        }
    }
    results
}

/// An empty answer is an error, because it would read as "nothing found".
fn answer(response: ModelResponse, mut notes: Notes, log: &mut EventLog) -> Result<()> {
    if response.text.trim().is_empty() {
        let why = response
            .cut_short
            .map_or(String::new(), |reason| format!(", and was stopped for the reason [{reason}]"));
        return Err(Error::new(Code::BadReply, format!("The model gave an empty answer{why}.")));
    }
    if let Some(gap) = response.gap() {
        notes.gap(gap);
    }
    log.note(notes);
    log.emit(EventKind::Answered(response.text));
    Ok(())
}
