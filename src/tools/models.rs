//! `MLModelTool` and `ConnectorTool`. Each hands all of its step's parameters to a connector.

use std::borrow::Cow;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::output::{Answer, Output, with_notes};
use super::{Arguments, Content, Context, Entry, Runnable, budget, parse};

use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::expr::json::to_text;
use crate::expr::template::{Origin, Variables};

/// Asks a remote model. The step's other parameters, such as `prompt`, fill its connector's request.
#[derive(Deserialize, JsonSchema)]
pub struct AskModel {
    /// Required. A registered model, or `default` for the one in the settings.
    model_id: Option<String>,
    /// The member of the model's reply to give. Default `response`, or else the whole reply.
    response_field: Option<String>,
}

/// Calls an outside service. The step's other parameters fill its connector's request.
#[derive(Deserialize, JsonSchema)]
pub struct CallConnector {
    /// Required. A registered connector.
    connector_id: Option<String>,
    /// The action's name or type. Default `execute`.
    connector_action: Option<String>,
}

pub(super) struct ModelTool;

#[async_trait]
impl Runnable for ModelTool {
    fn effect(&self) -> Effect {
        Effect::CallsOutside
    }

    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let AskModel { model_id, response_field } = parse::all(arguments)?;
        let id = model_id.ok_or_else(|| Error::invalid("Model ID can't be null or empty"))?;
        let mut variables = for_connector(arguments);
        let notes = fit_earlier_outputs(arguments, &mut variables, context.limits().model_budget);
        let reply = context.host.predict(&id, &variables, context.cluster).await?;
        let text = to_text(reply.get(response_field.as_deref().unwrap_or("response")).unwrap_or(&reply));
        Ok(Output::new(Replied { text, reply, as_entry: false }, notes))
    }

    fn takes_any_parameter(&self) -> bool {
        true
    }

    fn inputs(&self) -> Option<Vec<String>> {
        Some(vec!["question".to_owned()])
    }
}

pub(super) struct ConnectorTool;

impl CallConnector {
    fn id_and_action(arguments: &Arguments) -> Result<(String, String)> {
        let Self { connector_id, connector_action } = parse::all(arguments)?;
        let id = connector_id.ok_or_else(|| Error::invalid("Connector ID can't be null or empty"))?;
        Ok((id, connector_action.unwrap_or_else(|| "execute".to_owned())))
    }
}

#[async_trait]
impl Runnable for ConnectorTool {
    fn effect(&self) -> Effect {
        Effect::Writes
    }

    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let (id, action) = CallConnector::id_and_action(arguments)?;
        let reply =
            context.host.call_connector(&id, &action, &for_connector(arguments), context.cluster).await?;
        let text = to_text(reply.get("response").unwrap_or(&reply));
        Ok(Output::new(Replied { text, reply, as_entry: !context.for_model }, Notes::default()))
    }

    async fn write_target(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Option<String>> {
        let (id, action) = CallConnector::id_and_action(arguments)?;
        let target = context.host.connector_write_target(&id, &action, &for_connector(arguments)).await?;
        Ok(target.map(|target| format!("{id} {action} {target}")))
    }

    fn takes_any_parameter(&self) -> bool {
        true
    }

    fn inputs(&self) -> Option<Vec<String>> {
        Some(vec!["input".to_owned()])
    }
}

/// Returns a step's arguments as the values of a connector's call.
pub(super) fn for_connector<'a>(arguments: &'a Arguments) -> Variables<'a> {
    let mut variables = Variables::new(arguments.variables.size_limit);
    variables.unfilled = arguments.variables.unfilled.clone();
    for (origin, values) in arguments.variables.layers() {
        if origin == Origin::Caller {
            variables.push_with_prompts(values);
        } else {
            variables.push(origin, Cow::Borrowed(values));
        }
    }
    // The step runs these itself, so the connector must not run them too.
    variables.remove("output_processors");
    variables
}

/// Cuts earlier steps' outputs to the model's budget, and adds their notes to them.
fn fit_earlier_outputs(arguments: &Arguments, variables: &mut Variables, budget: usize) -> Notes {
    let mut cuts = Notes::default();
    for name in arguments.names() {
        let (Some(step), Some((origin, output))) = (name.strip_suffix(".output"), arguments.winner(name))
        else {
            continue;
        };
        if output.len() > budget {
            cuts.gap(Gap::Capped(format!("The model can be given only part of [{name}] (--model-budget).")));
        }
        let notes = Vec::from_iter(arguments.raw(&format!("{step}.notes")).map(str::to_owned));
        let origin = if origin == Origin::Model { origin } else { Origin::Step };
        variables.set(origin, name, budget::fit(output, &notes, "Say that you saw only this part.", budget));
    }
    cuts
}

struct Replied {
    text: String,
    reply: Value,
    as_entry: bool,
}

impl Answer for Replied {
    fn text(&self) -> Content {
        if !self.as_entry {
            return Content::Text(self.text.clone());
        }
        Content::Entries(vec![Entry {
            data: Some(self.reply.to_string()),
            ..Entry::text("response", &self.text)
        }])
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(self.reply.clone(), notes)
    }
}
