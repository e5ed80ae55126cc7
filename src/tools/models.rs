//! `MLModelTool` and `ConnectorTool`. Each hands all of its step's parameters to a connector.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::output::{Answer, Output, with_notes};
use super::{Arguments, Content, Context, Entry, Origin, Runnable, budget, parse};
use crate::connectors::Values;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::core::limits;
use crate::expr::json::to_text;

/// Asks a remote model. The step's other parameters, such as `prompt`, fill its connector's request.
#[derive(Deserialize, JsonSchema)]
pub struct Model {
    /// Required. A registered model, or `default` for the one in the settings.
    model_id: Option<String>,
    /// The member of the model's reply to give. Default `response`, or else the whole reply.
    response_field: Option<String>,
}

/// Calls an outside service. The step's other parameters fill its connector's request.
#[derive(Deserialize, JsonSchema)]
pub struct Connector {
    /// Required. A registered connector.
    connector_id: Option<String>,
    /// The action's name or type. Default `execute`.
    connector_action: Option<String>,
}

pub(super) struct ModelTool;

#[async_trait]
impl Runnable for ModelTool {
    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let Model { model_id, response_field } = parse::all(arguments)?;
        let id = model_id.ok_or_else(|| Error::invalid("Model ID can't be null or empty"))?;
        let mut values = values(arguments);
        let notes = fit_outputs(arguments, &mut values);
        let reply = context.host.predict(&id, &values).await?;
        let text = to_text(reply.get(response_field.as_deref().unwrap_or("response")).unwrap_or(&reply));
        Ok(Output::new(Replied { text, reply, as_entry: false }, notes))
    }

    fn inputs(&self) -> Option<Vec<String>> {
        Some(vec!["question".to_owned()])
    }
}

pub(super) struct ConnectorTool;

#[async_trait]
impl Runnable for ConnectorTool {
    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let Connector { connector_id, connector_action } = parse::all(arguments)?;
        let id = connector_id.ok_or_else(|| Error::invalid("Connector ID can't be null or empty"))?;
        let reply = context
            .host
            .call_connector(&id, connector_action.as_deref().unwrap_or("execute"), &values(arguments))
            .await?;
        let text = to_text(reply.get("response").unwrap_or(&reply));
        Ok(Output::new(Replied { text, reply, as_entry: !context.for_model }, Notes::default()))
    }

    fn may_write(&self) -> bool {
        true
    }

    fn inputs(&self) -> Option<Vec<String>> {
        Some(vec!["input".to_owned()])
    }
}

fn values(arguments: &Arguments) -> Values {
    let mut values = Values::default();
    values.unfilled = arguments.unfilled().to_vec();
    for (origin, layer) in arguments.layers() {
        match origin {
            Origin::Registered | Origin::Fallback => {
                layer.iter().for_each(|(name, text)| values.template(name, text))
            }
            Origin::Given => values.requested(layer),
            Origin::Model => layer.iter().for_each(|(name, text)| values.text(name, text)),
        }
    }
    // The step runs them, once.
    values.remove("output_processors");
    values
}

/// Earlier steps' outputs go to the model within its budget, and with their notes.
fn fit_outputs(arguments: &Arguments, values: &mut Values) -> Notes {
    let (most, mut cut) = (limits::get().model_budget, Notes::default());
    for (name, step) in arguments.names().filter_map(|name| Some((name, name.strip_suffix(".output")?))) {
        let output = arguments.raw(name).unwrap_or_default();
        let notes = Vec::from_iter(arguments.raw(&format!("{step}.notes")).map(str::to_owned));
        cut.extend(
            (output.len() > most).then(|| {
                Gap::Capped(format!("The model can be given only part of [{name}] (--model-budget)."))
            }),
        );
        values.text(name, budget::fit(output, &notes, "Say that you saw only this part.", most));
    }
    cut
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
            data: Some(self.reply.clone()),
            ..Entry::text("response", &self.text)
        }])
    }

    fn json(&self, notes: &[String]) -> String {
        with_notes(self.reply.clone(), notes)
    }
}
