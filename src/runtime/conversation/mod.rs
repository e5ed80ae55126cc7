//! The `conversational` agent: a model picks tools until it can answer.

mod dialogue;
mod tool_set;
mod transcript;

use futures_util::future::join_all;

use self::dialogue::Dialogue;
use self::tool_set::ToolSet;
use self::transcript::Transcript;
use super::event::{Event, Observer, StepEnded};
use super::flow::{Agent, require_few_enough};
use super::run::Runner;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::limits;
use crate::expr::fields::{self, Parameters, parse_flag, parse_whole};
use crate::llm::ModelResponse;
use crate::tools::{Given, Reply, budget};

pub struct Conversation<'a> {
    pub id: &'a str,
    pub agent: &'a Agent,
    pub given: &'a Given,
    pub history: &'a [(String, String)],
    pub runner: &'a Runner<'a>,
    /// Whether someone is waiting for each word.
    pub live: bool,
}

impl Conversation<'_> {
    /// The layers of registered parameters, the lowest first.
    fn registered(&self) -> impl DoubleEndedIterator<Item = &Parameters> {
        let definition = &self.agent.definition;
        definition.llm.iter().map(|llm| &llm.parameters).chain([&definition.parameters])
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.registered().chain([&self.given.parameters]).rev().find_map(|layer| fields::given(layer, name))
    }

    fn flag(&self, name: &str) -> Result<bool> {
        self.option(name).map_or(Ok(false), parse_flag)
    }

    pub async fn run(self, observe: Observer<'_>) -> Result<Reply> {
        let most_turns =
            self.option("max_iteration").map_or(Ok(10), |text| parse_whole("max_iteration", text))?;
        if !(1..=limits::get().steps).contains(&most_turns) {
            return Err(Error::bad_parameter(
                "max_iteration",
                &most_turns.to_string(),
                format!("expected 1 to {} (--max-steps)", limits::get().steps),
            ));
        }
        let model_id = self.agent.definition.llm.as_ref().map_or("", |llm| &llm.model_id);
        let model = self.runner.engine.models.ready(model_id, self.runner.caller).await?;
        let mut notes = Vec::new();
        let tool_set = ToolSet::gather(&self, &mut notes).await?;
        let mut dialogue = Dialogue::open(&self, &model, &tool_set.offers(), &mut notes)?;
        let mut transcript = Transcript::new(self.flag("verbose")?, self.flag("include_token_usage")?);
        let mut emit = |event: &Event| {
            transcript.observe(event);
            observe(event);
        };

        let (mut answer, mut findings) = (None, Vec::new());
        for _ in 0..most_turns {
            let (raw, said) = dialogue.ask(&mut emit).await?;
            emit(&Event::ModelReplied { raw: &raw, calls: &said.calls, usage: said.usage });
            if said.calls.is_empty() {
                answer = Some(final_answer(said, &mut notes)?);
                break;
            }
            require_few_enough(said.calls.len())?;
            let outcomes = join_all(said.calls.iter().map(|call| tool_set.call(call))).await;
            let mut results = Vec::new();
            for (call, outcome) in said.calls.iter().zip(outcomes) {
                let failed = outcome.result.is_err();
                let output = outcome.result.unwrap_or_else(|error| dialogue.failure(&outcome.name, &error));
                let ended = StepEnded {
                    name: &outcome.name,
                    input: Some(&call.arguments),
                    output: &output,
                    failed,
                    returned: outcome.returned && !failed,
                    alone: false,
                    took: outcome.took,
                };
                emit(&Event::StepEnded(ended));
                // The model may pass over these in silence, so the caller hears of them too.
                notes.extend(outcome.notes.into_iter().chain(failed.then(|| excerpt(&output).into_owned())));
                findings.push((format!("{} {}", outcome.name, excerpt(&call.arguments)), output.clone()));
                results.push((output, failed));
            }
            dialogue.record(&said, &results)?;
        }
        let answer = answer.unwrap_or_else(|| {
            let summary = unfinished(most_turns, &findings);
            emit(&Event::Words(&summary));
            summary
        });
        emit(&Event::Answered(&answer));
        Ok(Reply { entries: transcript.into_entries(model_id, &model), notes })
    }
}

/// Silence would read as "nothing found".
fn final_answer(said: ModelResponse, notes: &mut Vec<String>) -> Result<String> {
    if said.text.trim().is_empty() {
        let why = if said.cut_short { ": it ran out of tokens, or was stopped by a filter" } else { "" };
        return Err(Error::new(Code::BadReply, format!("The model gave an empty answer{why}.")));
    }
    notes.extend(
        said.cut_short
            .then(|| "The model's answer was cut short, by its token limit or a filter.".to_owned()),
    );
    Ok(said.text)
}

/// Written here rather than by the model, which has just shown that it cannot conclude.
fn unfinished(turns: usize, findings: &[(String, String)]) -> String {
    let share = (limits::get().model_budget / findings.len().max(1)).max(512);
    let found: String = findings
        .iter()
        .map(|(call, output)| {
            format!("\n- {call}: {}", budget::fit(output, &[], "The trace has all of it.", share))
        })
        .collect();
    format!(
        "Agent reached maximum iterations ({turns}) without completing the task. The model was still asking for tools; raise max_iteration to let it go on. Found so far:{found}"
    )
}
