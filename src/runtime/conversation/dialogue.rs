//! What the model is sent at each turn, in its provider's format or in the text protocol.

use serde_json::Value;

use super::Conversation;
use super::transcript::Transcript;
use crate::connectors::payload;
use crate::connectors::presets::CONTEXT_TOKENS;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::expr::parameters::{parse_optional_flag, parse_whole};
use crate::expr::template::{Origin, Variables};
use crate::llm::{Interface, Message, ModelResponse, Provider, ToolDefinition, ToolResult, text};
use crate::resources::models::CallableModel;
use crate::runtime::event::{EventKind, EventLog};
use crate::runtime::gate::Audit;

const SYSTEM_PROMPT: &str = "You help the operator of an OpenSearch cluster. Get facts from the tools, and name the indexes, nodes and settings concerned. \
If a tool fails, or its answer has notes or is truncated, say so: never report that all is well when you could not check. Be brief.";

pub struct Dialogue<'a> {
    conversation: &'a Conversation<'a>,
    model: &'a CallableModel,
    /// This is `None` for the text protocol.
    interface: Option<Interface>,
    variables: Variables<'a>,
    /// The members of a request that offer the tools.
    tool_members: String,
    context_tokens: Option<usize>,
    transcript: Transcript,
    /// The text protocol has this prose in place of a transcript.
    scratchpad: String,
}

impl<'a> Dialogue<'a> {
    /// The model is told the `notes` so far, which say what tools are missing.
    pub fn open(
        conversation: &'a Conversation<'a>,
        model: &'a CallableModel,
        tools: &[ToolDefinition],
        notes: &mut Notes,
    ) -> Result<Self> {
        let scope = conversation.scope();
        let option = |name| scope.option(name).or(model.connector_parameter(name));
        let interface = option("_llm_interface").map(Interface::named).transpose()?;

        let mut variables = Variables::new(conversation.runner.limits().template_size);
        for (name, template) in text::TEMPLATES {
            variables.set(Origin::Author, name, template);
        }
        if interface.is_some() {
            variables.set(Origin::Author, "prompt", "${parameters.question}");
        }
        variables.set(Origin::Author, "system_prompt", option("system_prompt").unwrap_or(SYSTEM_PROMPT));
        for name in ["stop", "stop_sequences"] {
            if option(name).is_none() {
                variables.set(Origin::Author, name, r#"["\nObservation:"]"#);
            }
        }
        scope.add_to(&mut variables);
        let names: Vec<_> = tools.iter().map(|tool| format!("{},", tool.name)).collect();
        variables.set(Origin::Step, "tool_names", names.join(" "));
        variables.set(Origin::Step, "tool_descriptions", text::descriptions(tools));
        variables.set(Origin::Step, "scratchpad", "");

        let mut system_prompt = payload::filled(&variables, "system_prompt")?;
        for note in notes.sentences() {
            system_prompt += &format!("\n{note}");
        }
        if parse_optional_flag(scope.option("inject_datetime"))? {
            system_prompt += &format!("\n\nCurrent date and time: {:.0}", jiff::Timestamp::now());
            if option("datetime_format").is_some() {
                notes.hint("[datetime_format] is not applied: the model is told the time in ISO 8601.");
            }
        }
        let told = option(CONTEXT_TOKENS).map(|text| parse_whole(CONTEXT_TOKENS, text)).transpose()?;
        let context_tokens = told.or(conversation.agent.guidance.context_tokens);
        let mut members = String::new();
        if let Some(provider) = interface.map(Interface::provider) {
            let tools: Vec<_> = tools.iter().map(|tool| provider.tool(tool)).collect();
            system_prompt += &provider.tool_instructions(&tools);
            let several_calls_at_once = option("parallel_tool_calls") == Some("true");
            members = tool_members(provider, &tools, several_calls_at_once);
            variables.set(Origin::Fragment, "_tools", joined(&tools));
        }
        variables.set(Origin::Step, "system_prompt", system_prompt);
        Ok(Self {
            conversation,
            model,
            interface,
            variables,
            tool_members: members,
            context_tokens,
            transcript: Transcript::new(context_tokens),
            scratchpad: String::new(),
        })
    }

    /// Returns what the model is told before it calls anything, apart from its own earlier answers.
    pub fn givens(&self) -> Vec<String> {
        let history = self.conversation.history.iter().map(|(question, _)| question.clone());
        self.prompts().into_iter().chain(history).collect()
    }

    fn prompts(&self) -> [String; 2] {
        ["system_prompt", "prompt"].map(|name| payload::filled(&self.variables, name).unwrap_or_default())
    }

    /// Puts the next request's parts in place, within the model's context. Earlier exchanges give way first.
    fn prepare(&mut self, provider: &dyn Provider, log: &mut EventLog<'_>) -> Result<()> {
        let mut members = self.tool_members.clone();
        if self.conversation.agent.guidance.is_for_small_model && self.interface == Some(Interface::OpenAi) {
            // A small model answers best without chance, and may otherwise repeat itself until its context is full.
            members += r#", "temperature":0"#;
            members.extend(self.context_tokens.map(|tokens| format!(r#", "max_tokens":{}"#, tokens / 2)));
        }
        let taken = members.len() + self.prompts().iter().map(String::len).sum::<usize>();
        let (interactions, has_cut) = self.transcript.fitted(provider, taken)?;
        let mut history = self.conversation.history;
        while let [_, later @ ..] = history
            && !self
                .transcript
                .has_room_for(taken + interactions.len() + earlier_messages(provider, history).len())
        {
            history = later;
        }
        if has_cut || history.len() < self.conversation.history.len() {
            log.note(
                Gap::Capped("Outputs or earlier exchanges were cut to fit the model's context.".to_owned())
                    .into(),
            );
        }
        self.variables.set(Origin::Fragment, "tool_configs", members);
        self.variables.set(Origin::Fragment, "_chat_history", earlier_messages(provider, history));
        self.variables.set(Origin::Fragment, "_interactions", interactions);
        Ok(())
    }

    /// Adds an answer, and the reason why it is not accepted, to what the model is sent next.
    pub fn send_back(&mut self, answer: &str, reason: &'static str) {
        self.transcript.send_back(answer, reason);
    }

    /// Returns the model's reply as it came, and what it says.
    pub async fn ask(&mut self, log: &mut EventLog<'_>) -> Result<(String, ModelResponse)> {
        if let Some(interface) = self.interface {
            self.prepare(interface.provider(), log)?;
        }
        let Conversation { agent_id, runner, streams_words, .. } = *self.conversation;
        let session = runner.caller.cluster.for_step();
        let audit =
            Audit::new(Some(&runner.caller.owner), "_predict", &session.permit).in_agent(Some(agent_id));
        let mut has_streamed = false;
        let reply = match self.interface.filter(|_| streams_words) {
            Some(interface) => {
                let mut on_words = |words: &str| {
                    has_streamed = true;
                    log.emit(EventKind::Words(words.to_owned()));
                };
                let admitted = self.model.admit_call()?;
                audit
                    .record(self.model.ask_streaming(
                        admitted,
                        &self.variables,
                        &session,
                        interface,
                        &mut on_words,
                    ))
                    .await?
            }
            None => audit.record(self.model.ask(&self.variables, &session)).await?,
        };
        // A `response_filter` that leaves only the model's text means the text protocol.
        let only_member = reply.as_object().filter(|members| members.len() == 1);
        let only_text = only_member.and_then(|members| members.get("response")?.as_str());
        let is_set = |name| self.variables.get(name).is_some();
        if only_text.is_some()
            && (is_set("response_filter") || is_set("output_processors") || self.model.may_filter_replies())
        {
            self.interface = None;
        }
        let response = match self.interface {
            Some(interface) => interface.read(&reply)?,
            None => text::read(&reply),
        };
        if !has_streamed && response.calls.is_empty() {
            log.emit(EventKind::Words(response.text.clone()));
        }
        Ok((only_text.map_or_else(|| reply.to_string(), str::to_owned), response))
    }

    /// Returns what the model is told in place of a failed tool's output.
    pub fn failure(&self, tool: &str, error: &Error) -> String {
        let room = self.conversation.runner.limits().model_budget / 2;
        let message = &error.message[..error.message.floor_char_boundary(room)];
        match self.interface {
            Some(_) => format!("Tool {tool} failed: {message}"),
            None => format!("Failed to run the tool {tool} with the error message {message}."),
        }
    }

    /// Adds a turn's calls and their results to what the model is sent next.
    pub fn record(&mut self, response: &ModelResponse, results: &[ToolResult]) -> Result<()> {
        if self.interface.is_some() {
            self.transcript.add_calls(response.message.clone(), results);
            return Ok(());
        }
        for ToolResult { call, output, .. } in results {
            self.variables.set(
                Origin::Model,
                "llm_tool_selection_response",
                response.message.as_str().unwrap_or_default(),
            );
            self.variables.set(Origin::Model, "tool_name", &call.name);
            self.variables.set(Origin::Model, "tool_input", &call.arguments);
            self.variables.set(Origin::Model, "observation", output);
            self.scratchpad += &format!("{}\n\n", payload::filled(&self.variables, "prompt.tool_response")?);
        }
        self.variables.set(Origin::Model, "scratchpad", &self.scratchpad);
        Ok(())
    }
}

fn joined(values: &[Value]) -> String {
    values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")
}

/// Returns the members that offer tools, each after a comma, because they follow others in the request.
fn tool_members(provider: &dyn Provider, tools: &[Value], several_calls_at_once: bool) -> String {
    // Providers refuse an empty list.
    if tools.is_empty() {
        return String::new();
    }
    let members = provider.tool_members(tools, several_calls_at_once);
    members.as_object().into_iter().flatten().map(|(name, value)| format!(", \"{name}\":{value}")).collect()
}

/// Returns the earlier exchanges as messages, each before a comma, because the question follows them.
fn earlier_messages(provider: &dyn Provider, history: &[(String, String)]) -> String {
    let mut messages = String::new();
    for (question, answer) in history {
        messages += &format!(
            "{}, {}, ",
            provider.message(Message::User(question)),
            provider.message(Message::Assistant(answer))
        );
    }
    messages
}
