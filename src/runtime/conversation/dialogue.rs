//! What the model is sent at each turn, in its provider's format or in the text protocol.

use serde_json::Value;

use super::Conversation;
use crate::connectors::Values;
use crate::core::error::{Error, Result};
use crate::llm::{Interface, ModelResponse, ToolOffer, text};
use crate::resources::models::Model;
use crate::runtime::event::{Event, Observer};

const SYSTEM_PROMPT: &str = "You help the operator of an OpenSearch cluster. Get facts from the tools, and name the indexes, nodes and settings concerned. \
    If a tool fails, or its answer has notes or is truncated, say so: never report that all is well when you could not check. Be brief.";
const WRITTEN_CALLS: &str = "\nTo use tools, reply with only this JSON: {\"stop_reason\": \"tool_use\", \"tool_calls\": [{\"id\": \"1\", \"tool_name\": \"its name\", \"input\": {}}]}\nThe tools: ";

pub struct Dialogue<'a> {
    model: &'a Model,
    /// `None` for the text protocol.
    interface: Option<Interface>,
    values: Values,
    live: bool,
    /// This run's calls and their results.
    interactions: String,
    scratchpad: String,
}

fn joined(messages: impl IntoIterator<Item = Value>) -> String {
    messages.into_iter().map(|message| message.to_string()).collect::<Vec<_>>().join(", ")
}

impl<'a> Dialogue<'a> {
    /// The model is told the `notes` so far, which say what tools are missing.
    pub fn open(
        conversation: &Conversation,
        model: &'a Model,
        tools: &[ToolOffer],
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let option = |name| {
            conversation.option(name).or(model.remote.connector.parameters.get(name).map(String::as_str))
        };
        let interface = option("_llm_interface").map(Interface::named).transpose()?;
        let mut values = Values::default();
        values.unfilled = conversation.given.unfilled.clone();
        text::TEMPLATES.iter().for_each(|(name, template)| values.template(name, *template));
        if interface.is_some() {
            values.template("prompt", "${parameters.question}");
        }
        values.template("system_prompt", option("system_prompt").unwrap_or(SYSTEM_PROMPT));
        for name in ["stop", "stop_sequences"].into_iter().filter(|name| option(name).is_none()) {
            values.text(name, r#"["\nObservation:"]"#);
        }
        conversation.registered().flatten().for_each(|(name, template)| values.template(name, template));
        values.requested(&conversation.given.parameters);
        values.text("scratchpad", "");
        values.text("tool_descriptions", text::descriptions(tools));
        values.text(
            "tool_names",
            tools.iter().map(|tool| format!("{},", tool.name)).collect::<Vec<_>>().join(" "),
        );

        let mut system_prompt = values.filled("system_prompt")?;
        system_prompt.extend(notes.iter().map(|note| format!("\n{note}")));
        if conversation.flag("inject_datetime")? {
            system_prompt += &format!("\n\nCurrent date and time: {:.0}", jiff::Timestamp::now());
            notes.extend(option("datetime_format").map(|_| {
                "[datetime_format] is not applied: the model is told the time in ISO 8601.".to_owned()
            }));
        }
        if let Some(interface) = interface {
            let definitions = joined(tools.iter().map(|tool| interface.definition(tool)));
            if interface == Interface::DeepSeek {
                system_prompt += &format!("{WRITTEN_CALLS}[{definitions}]");
            }
            values.fragment(
                "tool_configs",
                interface.tool_configs(&definitions, option("parallel_tool_calls") == Some("true")),
            );
            values.fragment("_tools", definitions);
            let earlier = conversation.history.iter().flat_map(|(asked, answer)| {
                [interface.message(true, asked), interface.message(false, answer)]
            });
            values
                .fragment("_chat_history", earlier.map(|message| format!("{message}, ")).collect::<String>());
            values.fragment("_interactions", "");
        }
        values.text("system_prompt", system_prompt);
        Ok(Self {
            model,
            interface,
            values,
            live: conversation.live,
            interactions: String::new(),
            scratchpad: String::new(),
        })
    }

    /// The reply as it came, and what it says.
    pub async fn ask(&mut self, emit: Observer<'_>) -> Result<(String, ModelResponse)> {
        self.model.admit_call()?;
        let (remote, mut streamed) = (&self.model.remote, false);
        let reply = match self.interface.filter(|_| self.live) {
            Some(interface) => {
                remote
                    .stream(&self.values, interface, &mut |words| {
                        streamed = true;
                        emit(&Event::Words(words));
                    })
                    .await?
            }
            None => remote.call("predict", &self.values).await?,
        };
        // A `response_filter` that leaves only the model's text means the text protocol.
        let only_text = reply
            .as_object()
            .filter(|members| members.len() == 1)
            .and_then(|members| members.get("response")?.as_str());
        self.interface = self.interface.filter(|_| only_text.is_none());
        let said =
            self.interface.map_or_else(|| Ok(text::read(&reply)), |interface| interface.read(&reply))?;
        if !streamed && said.calls.is_empty() {
            emit(&Event::Words(&said.text));
        }
        Ok((only_text.map_or_else(|| reply.to_string(), str::to_owned), said))
    }

    /// What the model is told in place of an output.
    pub fn failure(&self, tool: &str, error: &Error) -> String {
        let message =
            &error.message[..error.message.floor_char_boundary(crate::core::limits::get().model_budget / 2)];
        match self.interface {
            Some(_) => format!("Tool {tool} failed: {message}"),
            None => format!("Failed to run the tool {tool} with the error message {message}."),
        }
    }

    /// Each result is an output and whether it is a failure.
    pub fn record(&mut self, said: &ModelResponse, results: &[(String, bool)]) -> Result<()> {
        if let Some(interface) = self.interface {
            self.interactions +=
                &format!(", {}, {}", said.message, joined(interface.results(&said.calls, results)));
            self.values.fragment("_interactions", &self.interactions);
            return Ok(());
        }
        for (call, (output, _)) in said.calls.iter().zip(results) {
            self.values.text("llm_tool_selection_response", said.message.as_str().unwrap_or_default());
            self.values.text("tool_name", &call.name);
            self.values.text("tool_input", &call.arguments);
            self.values.text("observation", output);
            self.scratchpad += &format!("{}\n\n", self.values.filled("prompt.tool_response")?);
        }
        self.values.text("scratchpad", &self.scratchpad);
        Ok(())
    }
}
