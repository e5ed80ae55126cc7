//! Runs a `plan_execute_and_reflect` agent: a model plans steps, another agent carries out the first,
//! and the model plans again with its result.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use super::clock;
use crate::connectors::{payload, select};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::expr::json::to_text;
use crate::expr::parameters::{Parameters, given, parse_whole};
use crate::expr::template::{Origin, Variables};
use crate::llm::{self, ChatMessage, Interface, text};
use crate::resources::agents::EXECUTOR_ID;
use crate::resources::models::CallableModel;
use crate::runtime::agents::agent::Agent;
use crate::runtime::runs::event::{
    Event, EventKind, EventLog, ModelIdentity, ModelReplied, StepEnded, StepStarted,
};
use crate::runtime::runs::request::Opening;
use crate::runtime::steps::runner::{Runner, timed};
use crate::runtime::steps::shaping::StepOutput;
use crate::tools::{Reply, RunParameters, budget};

/// Upstream's traces give this as the origin of each step.
const STEP_ORIGIN: &str = "PlanExecuteReflect Agent";
const USUAL_STEPS: usize = 20;

/// The templates that an agent's parameters of the same names replace.
const TEMPLATES: [(&str, &str); 7] = [
    (
        "system_prompt",
        "You plan investigations of an OpenSearch cluster. Another agent carries out your steps with its tools.",
    ),
    (
        "plan_execute_reflect_response_format",
        "Reply with one JSON object and nothing else. While there is more to find out: \
         {\"steps\": [\"a step that makes sense by itself\"], \"result\": \"\"}. \
         Once you can answer: {\"steps\": [], \"result\": \"the answer, and what could not be checked\"}.",
    ),
    ("planner_prompt", "Make a short plan for this objective. Rely on the tools for every fact."),
    ("reflect_prompt", "Answer if the results are enough. Otherwise list only the steps that remain."),
    (
        "planner_prompt_template",
        "${parameters.tools_prompt}\n${parameters.planner_prompt}\nObjective: ${parameters.user_prompt}\n\n\
         ${parameters.plan_execute_reflect_response_format}",
    ),
    (
        "planner_with_history_template",
        "${parameters.tools_prompt}\n${parameters.planner_prompt}\nEarlier in this conversation: ${parameters.completed_steps}\n\
         Objective: ${parameters.user_prompt}\n\n${parameters.plan_execute_reflect_response_format}",
    ),
    (
        "reflect_prompt_template",
        "${parameters.tools_prompt}\nObjective: ${parameters.user_prompt}\nYour last plan: ${parameters.steps}\n\
         Done so far: ${parameters.completed_steps}\n${parameters.reflect_prompt}\n\n${parameters.plan_execute_reflect_response_format}",
    ),
];
const EXECUTOR_PROMPT: &str = "Carry out this one step of an investigation of an OpenSearch cluster. Get facts from the tools, \
and report them with their names and numbers. If a tool fails, or its answer has notes or is truncated, say so.";
const SUMMARY_PROMPT: &str =
    "An investigation was stopped before its end. Say what its steps found, and what is still open.";

/// These steer the planner's own run, so the executor must not get them.
const PLANNER_ONLY: [&str; 9] = [
    "question",
    "prompt",
    "memory_id",
    "parent_interaction_id",
    "regenerate_interaction_id",
    "chat_history",
    "verbose",
    "include_token_usage",
    EXECUTOR_ID,
];

pub struct Planner<'a> {
    pub agent_id: &'a str,
    pub agent: &'a Agent,
    pub request: &'a RunParameters,
    pub opening: &'a Opening,
    pub runner: &'a Runner<'a>,
}

enum Plan {
    Steps(Vec<String>),
    Result(String),
}

/// What the steps so far have left.
#[derive(Default)]
struct Progress {
    /// The earlier messages, and then each step and its result, as the planner is told them.
    completed: Vec<String>,
    executor_memory_id: Option<String>,
    /// Whether the executor has got anything from a tool.
    has_facts: bool,
}

impl Planner<'_> {
    pub async fn run(&self, log: &mut EventLog<'_>) -> Result<()> {
        self.runner.mark_model_asked();
        let most_steps =
            self.option("max_steps").map_or(Ok(USUAL_STEPS), |text| parse_whole("max_steps", text))?;
        let model_id = self.agent.model_id().unwrap_or_default();
        let model = self.runner.engine.models.callable(model_id, self.runner.caller).await?;
        let (executor_id, executor) = self.executor().await?;
        let mut variables = self.variables(&executor, log).await?;

        let mut progress = Progress {
            completed: self.opening.history.iter().map(ChatMessage::text).collect(),
            ..Progress::default()
        };
        let mut template = if progress.completed.is_empty() {
            "planner_prompt_template"
        } else {
            "planner_with_history_template"
        };
        for number in 1..=most_steps {
            variables.set(Origin::Model, "completed_steps", progress.completed.join(", "));
            variables.set(Origin::Author, "prompt", format!("${{parameters.{template}}}"));
            let steps = match read_plan(&self.ask(&model, &variables, log).await?)? {
                Plan::Steps(steps) => steps,
                Plan::Result(result) => {
                    if !progress.has_facts {
                        log.note(
                            Gap::Unchecked(
                                "No tool succeeded, so the answer does not come from the cluster.".to_owned(),
                            )
                            .into(),
                        );
                    }
                    log.answer(result);
                    return Ok(());
                }
            };
            self.execute(&executor_id, &executor, number, &steps[0], &mut progress, log).await?;
            variables.set(Origin::Model, "steps", steps.join(", "));
            template = "reflect_prompt_template";
        }
        let answer = self.unfinished(most_steps, &model, variables, &progress, log).await;
        log.note(Gap::Capped(format!("The plan was stopped after {most_steps} steps (max_steps).")).into());
        log.answer(answer);
        Ok(())
    }

    fn option(&self, name: &str) -> Option<&str> {
        given(&self.request.values, name).or(given(&self.agent.definition.parameters, name))
    }

    /// An agent from a file has no registered executor, and gets one made from itself.
    async fn executor(&self) -> Result<(String, Arc<Agent>)> {
        // A model that calls this agent must not choose what runs.
        let chosen = self.request.without_model.as_ref().unwrap_or(&self.request.values);
        match given(chosen, EXECUTOR_ID).or(given(&self.agent.definition.parameters, EXECUTOR_ID)) {
            Some(id) => {
                let loaded = self.runner.engine.agents.load(id, self.runner.caller).await;
                Ok((
                    id.to_owned(),
                    loaded.map_err(|error| error.during("The agent's executor cannot be run"))?,
                ))
            }
            None => {
                let built = Agent::build(self.agent.definition.executor(), self.runner.limits())?;
                Ok((self.agent_id.to_owned(), Arc::new(built)))
            }
        }
    }

    async fn variables(&self, executor: &Agent, log: &mut EventLog<'_>) -> Result<Variables<'_>> {
        let question = self.option("question");
        let question =
            question.ok_or_else(|| Error::invalid("This agent needs a [question] among its parameters."))?;
        let mut variables = Variables::new(self.runner.limits().template_size);
        for (name, template) in TEMPLATES {
            variables.set(Origin::Author, name, template);
        }
        variables.push(Origin::Author, Cow::Borrowed(&self.agent.definition.parameters));
        variables.push_with_prompts(&self.request.values);
        variables.set(Origin::Caller, "user_prompt", format!("{}{question}", self.opening.client.context));
        let mut notes = Notes::default();
        let tools = self.runner.tool_definitions(executor, &mut notes).await?;
        log.note(notes);
        let listed: String =
            tools.iter().map(|tool| format!("- {}: {}\n", tool.name, tool.description)).collect();
        variables.set(Origin::Step, "tools_prompt", format!("The executor has these tools:\n{listed}"));
        variables.set(Origin::Model, "steps", "");
        if let Some(time) = clock::current_time(|name| self.option(name))? {
            let system_prompt = payload::filled(&variables, "system_prompt")?;
            variables.set(Origin::Step, "system_prompt", format!("{system_prompt}\n\n{time}"));
        }
        Ok(variables)
    }

    /// Returns the planner's text.
    async fn ask(
        &self,
        model: &CallableModel,
        variables: &Variables<'_>,
        log: &mut EventLog<'_>,
    ) -> Result<String> {
        let reply = self.runner.ask_model(Some(self.agent_id), model, variables).await?;
        let interface = self.option("_llm_interface").or(model.connector_parameter("_llm_interface"));
        let response = interface.and_then(|name| Interface::named(name).ok()?.read(&reply).ok());
        let mut filtered = None;
        if let Some(path) = self.option("llm_response_filter") {
            filtered = select(reply.to_string(), "llm_response_filter", path, *self.runner.limits()).await?;
        }
        let text = llm::found_or_text_of(filtered, &reply);
        log.emit(EventKind::ModelReplied(ModelReplied {
            model: ModelIdentity::of(model),
            raw: reply.to_string(),
            text: text.clone(),
            calls: Vec::new(),
            usage: response.and_then(|response| response.usage),
        }));
        Ok(text)
    }

    async fn execute(
        &self,
        executor_id: &str,
        executor: &Arc<Agent>,
        number: usize,
        instruction: &str,
        progress: &mut Progress,
        log: &mut EventLog<'_>,
    ) -> Result<()> {
        let effect = if executor.may_write() { Effect::Writes } else { Effect::Reads };
        let step = StepStarted {
            name: STEP_ORIGIN.to_owned(),
            input: Some(instruction.to_owned()),
            effect,
            call_id: None,
        };
        let started = log.emit(EventKind::StepStarted(step.clone()));
        let parameters = self.executor_parameters(instruction, progress.executor_memory_id.as_deref());
        let mut notes = Notes::default();
        let mut observe = |event: &Event| match &event.kind {
            EventKind::ModelReplied(reply) => {
                log.emit(EventKind::ModelReplied(ModelReplied { calls: Vec::new(), ..reply.clone() }));
            }
            EventKind::StepEnded(ended) => {
                progress.has_facts |= !ended.failed;
                notes.append(ended.notes.clone());
            }
            EventKind::Unfinished => {
                notes.gap(Gap::Capped(format!("Step {number} was stopped at executor_max_iterations.")))
            }
            _ => {}
        };
        let running = self.runner.run_nested(executor_id, executor.clone(), parameters, Some(&mut observe));
        let (reply, took) = timed(running).await;
        let Reply { entries, notes: of_whole_run, .. } = reply?;

        let result_of = |name: &str| {
            entries.iter().find(|entry| entry.name == name).and_then(|entry| entry.result.clone())
        };
        if let Some(memory_id) = result_of("memory_id") {
            progress.executor_memory_id = Some(memory_id.clone());
            log.emit(EventKind::Delegated { memory_id, message_id: result_of("parent_interaction_id") });
        }
        let answer = entries
            .last()
            .and_then(|entry| entry.result.as_deref().or(entry.data.as_deref()))
            .unwrap_or_default();
        // The executor may pass over a tool's failure in silence, so the planner is told of it here.
        let gaps: Vec<_> = notes.gaps().map(Gap::to_string).collect();
        let answer = budget::fit(answer, &[], "", self.runner.limits().model_budget);
        let result = format!("{answer}\n<step-traces>\n{}\n</step-traces>\n", gaps.join("\n"));
        progress.completed.push(format!("\n<step-{number}>\n{instruction}\n</step-{number}>\n"));
        progress.completed.push(format!("\n<step-{number}-result>\n{result}\n</step-{number}-result>\n"));
        // A step that only reasons over earlier results rightly calls no tool.
        notes.append(of_whole_run.without(|gap| matches!(gap, Gap::Unchecked(_))));
        let output = StepOutput::plain(STEP_ORIGIN, result);
        log.emit(EventKind::StepEnded(StepEnded {
            started,
            step,
            output,
            notes,
            failed: false,
            skipped: false,
            returned: false,
            took,
        }));
        Ok(())
    }

    /// The step is a model's words, so the gate is given the parameters without it too.
    fn executor_parameters(&self, instruction: &str, memory_id: Option<&str>) -> RunParameters {
        let handed_on = |values: &Parameters| {
            let mut values = values.clone();
            values.retain(|name, _| !PLANNER_ONLY.contains(&name.as_str()));
            let usual_turns = USUAL_STEPS.min(self.runner.limits().steps).to_string();
            for (name, own_name, default) in [
                ("system_prompt", "executor_system_prompt", EXECUTOR_PROMPT),
                ("max_iteration", "executor_max_iterations", &usual_turns),
                ("message_history_limit", "executor_message_history_limit", "10"),
            ] {
                values.insert(name.to_owned(), self.option(own_name).unwrap_or(default).to_owned());
            }
            if let Some(memory_id) = memory_id {
                values.insert("memory_id".to_owned(), memory_id.to_owned());
            }
            values
        };
        let mut values = handed_on(&self.request.values);
        values.insert("question".to_owned(), instruction.to_owned());
        let without_model = handed_on(self.request.without_model.as_ref().unwrap_or(&self.request.values));
        RunParameters {
            values,
            unfilled: self.request.unfilled.clone(),
            without_model: Some(without_model),
            from_fields: self.request.from_fields.clone(),
        }
    }

    /// If the model gives no summary, the steps themselves are the answer.
    async fn unfinished(
        &self,
        steps: usize,
        model: &CallableModel,
        mut variables: Variables<'_>,
        progress: &Progress,
        log: &mut EventLog<'_>,
    ) -> String {
        let completed = progress.completed.concat();
        variables.set(Origin::Step, "system_prompt", SUMMARY_PROMPT);
        variables.set(Origin::Model, "completed_steps", &completed);
        variables.set(
            Origin::Author,
            "prompt",
            "Objective: ${parameters.user_prompt}\n${parameters.completed_steps}",
        );
        match self.ask(model, &variables, log).await {
            Ok(summary) if !summary.trim().is_empty() => {
                format!(
                    "Max Steps Limit ({steps}) Reached. Here's a summary of the steps completed so far:\n\n{summary}"
                )
            }
            _ => format!("Max Steps Limit ({steps}) Reached. These are the steps so far:\n{completed}"),
        }
    }
}

/// The first two messages are upstream's.
fn read_plan(reply: &str) -> Result<Plan> {
    let plan = text::first_object(reply)
        .ok_or_else(|| Error::internal("Failed to parse LLM output due to invalid JSON"))?;
    if plan.get("steps").is_none() && plan.get("result").is_none() {
        return Err(Error::invalid("Missing required fields 'steps' and 'result' in JSON response"));
    }
    let is_said = |value: &&Value| !value.is_null() && !to_text(value).trim().is_empty();
    if let Some(result) = plan.get("result").filter(is_said) {
        return Ok(Plan::Result(to_text(result)));
    }
    let listed = if plan["steps"].is_array() { plan["steps"].clone() } else { json!([plan["steps"]]) };
    let steps: Vec<_> = listed.as_array().into_iter().flatten().filter(is_said).map(to_text).collect();
    if steps.is_empty() {
        return Err(Error::invalid("The planner gave neither a step nor a result."));
    }
    Ok(Plan::Steps(steps))
}
