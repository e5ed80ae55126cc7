//! Runs a `conversational` agent: a model picks tools until it can answer.

mod assistant;
mod clock;
mod context_management;
mod dialogue;
pub mod mcp_sources;
pub mod planner;
mod tool_set;
mod tool_turn;
mod transcript;

use std::collections::HashSet;

use self::context_management::ContextManagers;
use self::dialogue::Dialogue;
use self::tool_set::{ResolvedCall, ToolSet};
use self::tool_turn::ToolTurn;
use super::agents::agent::{Agent, require_few_enough};
use super::runs::event::{EventKind, EventLog, ModelIdentity, ModelReplied};
use super::runs::evidence::Evidence;
use super::runs::request::Opening;
use super::steps::runner::Runner;
use super::steps::scope::ModelScope;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::core::id::new_id;
use crate::expr::parameters::parse_whole;
use crate::llm::{ModelResponse, Role, ToolCall, ToolDefinition, ToolResult};
use crate::resources::agents::AgentType;
use crate::tools::{RunParameters, budget};

const USUAL_TURNS: usize = 10;
const USUAL_TURNS_OF_V2: usize = 5;
/// In the summary of an unfinished run, each call's output gets at least this many bytes.
const LEAST_SHARE: usize = 512;
/// A client can send anything as an earlier result, so only this many notes are taken from each.
const MOST_EARLIER_NOTES: usize = 10;

pub struct Conversation<'a> {
    pub agent_id: &'a str,
    pub agent: &'a Agent,
    pub request: &'a RunParameters,
    pub opening: &'a Opening,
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
        let model_id =
            self.agent.model_id().ok_or_else(|| Error::invalid("This agent has no [llm] or [model]."))?;
        if self.agent.guidance.is_assistant {
            return Box::pin(assistant::run(self, model_id, log)).await;
        }
        let model = self.runner.engine.models.callable(model_id, self.runner.caller).await?;
        let identity = ModelIdentity::of(&model);
        let managers = ContextManagers::load(self).await?;
        let mut notes = Notes::default();
        let tools = ToolSet::gather(self, &mut notes).await?;
        let mut dialogue = Dialogue::open(self, &model, &tools.definitions(), &notes)?;
        let mut evidence = Evidence::default();
        dialogue.givens().iter().for_each(|text| evidence.add_source(text));
        managers.after_memory(&mut dialogue.context(), &mut notes).await;

        let mut findings = Vec::new();
        let mut call_ids = self.earlier_call_ids();
        let has_earlier_facts = self.review_earlier_results(&mut notes);
        for _ in 0..most_turns {
            managers.before_model(&mut dialogue.context(), &mut notes).await;
            log.note(std::mem::take(&mut notes));
            let (raw, response) = dialogue.ask(false, log).await?;
            if !response.calls.is_empty() {
                require_whole_calls(&response, self.runner)?;
            }
            let resolved: Vec<_> = response.calls.iter().map(|call| tools.resolve(call)).collect();
            let calls = as_announced(&response.calls, &resolved, &mut call_ids);
            let (text, usage) = (response.text.clone(), response.usage);
            log.emit(EventKind::ModelReplied(ModelReplied {
                model: identity.clone(),
                raw,
                text,
                calls: calls.clone(),
                usage,
            }));
            if calls.is_empty() {
                // An agent without tools is not meant to know anything of the cluster.
                let expects_evidence =
                    !tools.definitions().is_empty() && (!has_earlier_facts || !evidence.calls.is_empty());
                let notes =
                    if expects_evidence { evidence.notes_on(&response.text) } else { Notes::default() };
                return answer(response, notes, log);
            }
            let turn = ToolTurn {
                tools: &tools,
                managers: &managers,
                dialogue: &mut dialogue,
                evidence: &mut evidence,
            };
            let outputs = turn.run(&resolved, &calls, log).await;
            if resolved.iter().any(ResolvedCall::is_for_client) {
                return Ok(());
            }
            let mut results = Vec::new();
            for (call, (output, failed)) in response.calls.iter().zip(outputs) {
                findings
                    .push((format!("{} {}", excerpt(&call.name), excerpt(&call.arguments)), output.clone()));
                results.push(ToolResult { call, output, failed });
            }
            dialogue.record(&response.message, &results)?;
        }
        log.emit(EventKind::Unfinished);
        log.answer(self.unfinished(most_turns, &findings));
        Ok(())
    }

    /// A run that ended at a client's call could not say what its tools had missed, so the run that goes
    /// on from it does. Returns whether any of those calls succeeded.
    fn review_earlier_results(&self, notes: &mut Notes) -> bool {
        let mut has_facts = false;
        for result in self.opening.resumed.iter().filter(|message| message.role == Role::Tool) {
            let text = result.text();
            if let Some(failure) = dialogue::failure_in(&text) {
                notes.gap(Gap::Unchecked(excerpt(failure).into_owned()));
            } else {
                has_facts = true;
                notes
                    .extend(budget::notes_in(&text).into_iter().take(MOST_EARLIER_NOTES).map(Gap::Unchecked));
            }
        }
        has_facts
    }

    fn earlier_call_ids(&self) -> HashSet<String> {
        let messages = self.opening.history.iter().chain(&self.opening.resumed);
        messages.flat_map(|message| &message.tool_calls).map(|call| call.id.clone()).collect()
    }

    fn most_turns(&self) -> Result<usize> {
        let limit = self.runner.limits().steps;
        let usual = if self.agent.agent_type == AgentType::ConversationalV2 {
            USUAL_TURNS_OF_V2
        } else {
            USUAL_TURNS
        };
        let turns = self
            .scope()
            .option("max_iteration")
            .map_or(Ok(usual), |text| parse_whole("max_iteration", text))?;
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
        let mut summary = format!(
            "Agent reached maximum iterations ({turns}) without completing the task. The model was still asking for \
             tools; raise max_iteration to let it go on. Found so far:"
        );
        for (call, output) in findings {
            summary +=
                &format!("\n- {call}: {}", budget::fit(output, &[], "The trace has all of it.", share));
        }
        summary
    }
}

impl Runner<'_> {
    /// Returns the tools that an agent's model would be offered.
    pub async fn tool_definitions(&self, agent: &Agent, notes: &mut Notes) -> Result<Vec<ToolDefinition>> {
        let (request, opening) = (&RunParameters::default(), &Opening::default());
        let conversation =
            Conversation { agent_id: "", agent, request, opening, runner: self, streams_words: false };
        Ok(ToolSet::gather(&conversation, notes).await?.definitions())
    }
}

fn require_whole_calls(response: &ModelResponse, runner: &Runner) -> Result<()> {
    if let Some(reason) = &response.cut_short {
        let message =
            format!("The model was stopped while it was calling a tool ({reason}), so nothing was run.");
        return Err(Error::new(Code::BadReply, message));
    }
    require_few_enough(response.calls.len(), runner.limits())
}

/// Returns the calls as listeners are told of them. Some models give no IDs, or the same ones in each
/// turn, and a client knows its own tools only by its own names.
fn as_announced(calls: &[ToolCall], resolved: &[ResolvedCall], taken: &mut HashSet<String>) -> Vec<ToolCall> {
    let mut announced = calls.to_vec();
    for (call, resolved) in announced.iter_mut().zip(resolved) {
        let id = call.id.take().filter(|id| !id.is_empty() && !taken.contains(id)).unwrap_or_else(new_id);
        taken.insert(id.clone());
        call.id = Some(id);
        if resolved.is_for_client() {
            call.name = resolved.name.clone();
        }
    }
    announced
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
