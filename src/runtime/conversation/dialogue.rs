//! What the model is sent at each turn, in its provider's format or in the text protocol.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::context_management::{History, ModelContext};
use super::transcript::Transcript;
use super::{Conversation, clock};
use crate::connectors::payload;
use crate::connectors::presets::{CONTEXT_TOKENS, QUESTION_MESSAGE};
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::core::work;
use crate::expr::parameters::parse_whole;
use crate::expr::template::{Origin, Variables};
use crate::llm::{
    ChatMessage, Interface, ModelResponse, Provider, Role, ToolDefinition, ToolResult, chat, text,
};
use crate::resources::models::CallableModel;
use crate::runtime::runs::event::{EventKind, EventLog};
use crate::runtime::steps::gate::Audit;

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
    /// How many characters the prompts have before any call is made.
    prompt_length: usize,
    history: History,
    transcript: Transcript,
    /// A question's images come in this message before it, if the connector has no place for them.
    media_message: Option<Value>,
}

impl<'a> Dialogue<'a> {
    /// The model is told the `notes` so far, which say what tools are missing.
    pub fn open(
        conversation: &'a Conversation<'a>,
        model: &'a CallableModel,
        tools: &[ToolDefinition],
        notes: &Notes,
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
        variables.set(Origin::Step, "chat_history", "");
        scope.add_to(&mut variables);
        let opening = conversation.opening;
        if !opening.client.context.is_empty() {
            let question =
                format!("{}{}", opening.client.context, scope.option("question").unwrap_or_default());
            variables.set(Origin::Caller, "question", question);
        }
        let names: Vec<_> = tools.iter().map(|tool| format!("{},", tool.name)).collect();
        variables.set(Origin::Step, "tool_names", names.join(" "));
        variables.set(Origin::Step, "tool_descriptions", text::descriptions(tools));
        variables.set(Origin::Step, "scratchpad", "");

        let provider = interface.map(Interface::provider);
        let tools: Vec<_> =
            provider.iter().flat_map(|provider| tools.iter().map(|tool| provider.tool(tool))).collect();
        if provider.is_some() {
            variables.set(Origin::Fragment, "_tools", joined(&tools));
        }

        let mut system_prompt = payload::filled(&variables, "system_prompt")?;
        for line in opening.instructions.iter().chain(&notes.sentences()) {
            system_prompt += &format!("\n{line}");
        }
        if let Some(time) = clock::current_time(|name| scope.option(name))? {
            system_prompt += &format!("\n\n{time}");
        }
        let told = option(CONTEXT_TOKENS).map(|text| parse_whole(CONTEXT_TOKENS, text)).transpose()?;
        let context_tokens = told.or(conversation.agent.guidance.context_tokens);
        let mut members = String::new();
        if let Some(provider) = provider {
            system_prompt += &provider.tool_instructions(&tools);
            let several_calls_at_once = option("parallel_tool_calls") == Some("true");
            members = tool_members(provider, &tools, several_calls_at_once);
        }
        variables.set(Origin::Step, "system_prompt", system_prompt);
        let mut dialogue = Self {
            conversation,
            model,
            interface,
            variables,
            tool_members: members,
            context_tokens,
            prompt_length: 0,
            history: History::new(opening.history.clone()),
            transcript: Transcript::new(context_tokens),
            media_message: None,
        };
        dialogue.place_media()?;
        dialogue.prompt_length = dialogue.prompts().iter().map(|prompt| prompt.chars().count()).sum();
        work::linear(chat::size_of_messages(&opening.resumed), || dialogue.resume(&opening.resumed))?;
        Ok(dialogue)
    }

    fn place_media(&mut self) -> Result<()> {
        let media = &self.conversation.opening.media;
        if media.is_empty() {
            return Ok(());
        }
        let provider = self.interface.map(Interface::provider).ok_or_else(|| {
            Error::invalid("Images, videos and documents need the agent's _llm_interface, to know the provider's format.")
        })?;
        let is_made_for_agent = self.conversation.agent.definition.model.is_some() && !self.model.is_own();
        if is_made_for_agent || self.model.connector_parameter(QUESTION_MESSAGE).is_some() {
            let question = chat::user_message(provider, &payload::filled(&self.variables, "prompt")?, media)?;
            self.variables.set(Origin::Fragment, QUESTION_MESSAGE, question.to_string());
        } else {
            self.media_message =
                Some(chat::user_message(provider, "This goes with my next message.", media)?);
        }
        Ok(())
    }

    /// Takes over the calls that an earlier run made for the same question, with their results.
    fn resume(&mut self, messages: &[ChatMessage]) -> Result<()> {
        for (position, message) in
            messages.iter().enumerate().filter(|(_, message)| !message.tool_calls.is_empty())
        {
            let answered = message.answered_calls(&messages[position + 1..]);
            let said = match self.interface {
                Some(interface) => interface.provider().message_with_calls(&answered.text, &answered.calls),
                None => answered.text.as_str().into(),
            };
            self.record(&said, &answered.results())?;
        }
        Ok(())
    }

    pub fn context(&mut self) -> ModelContext<'_> {
        ModelContext {
            prompt_length: self.prompt_length,
            history: &mut self.history,
            transcript: &mut self.transcript,
        }
    }

    /// Returns what the model is told before it calls anything, apart from its own earlier words.
    pub fn givens(&self) -> Vec<String> {
        let messages = self.history.messages().iter().chain(&self.conversation.opening.resumed);
        let told = messages.filter(|message| message.role != Role::Assistant).map(ChatMessage::text);
        self.prompts().into_iter().chain(told).collect()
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
        let (earlier, is_whole) = self.earlier_messages(provider, taken + interactions.len())?;
        if has_cut || !is_whole {
            log.note(
                Gap::Capped("Outputs or earlier exchanges were cut to fit the model's context.".to_owned())
                    .into(),
            );
        }
        self.variables.set(Origin::Fragment, "tool_configs", members);
        self.variables.set(Origin::Fragment, "_chat_history", earlier);
        self.variables.set(Origin::Fragment, "_interactions", interactions);
        Ok(())
    }

    /// Returns the latest exchanges that fit beside `taken` bytes, and whether those are all. Each message is
    /// before a comma, because the question follows them.
    fn earlier_messages(&self, provider: &dyn Provider, mut taken: usize) -> Result<(String, bool)> {
        let listed =
            |messages: &[Value]| messages.iter().map(|message| format!("{message}, ")).collect::<String>();
        let mut newest_first = vec![listed(self.media_message.as_slice())];
        taken += newest_first[0].len();
        let mut is_whole = true;
        for exchange in chat::exchanges(self.history.messages()).rev() {
            let messages = listed(&chat::provider_messages(provider, exchange)?);
            taken += messages.len();
            if !self.transcript.has_room_for(taken) {
                is_whole = false;
                break;
            }
            newest_first.push(messages);
        }
        Ok((newest_first.into_iter().rev().collect(), is_whole))
    }

    /// Adds an answer, and the reason why it is not accepted, to what the model is sent next.
    pub fn send_back(&mut self, answer: &str, reason: &'static str) {
        self.transcript.send_back(answer, reason);
    }

    /// Returns the model's reply as it came, and what it says. Words that may yet be sent back are not passed on.
    pub async fn ask(
        &mut self,
        may_be_sent_back: bool,
        log: &mut EventLog<'_>,
    ) -> Result<(String, ModelResponse)> {
        match self.interface {
            Some(interface) => {
                let size = chat::size_of_messages(self.history.messages()) + self.transcript.prose_length();
                work::linear(size, || self.prepare(interface.provider(), log))?;
            }
            None => self.variables.set(Origin::Model, "scratchpad", self.transcript.prose(usize::MAX)),
        }
        if self.history.is_shortened() {
            self.variables.set(Origin::Model, "chat_history", chat::as_prose(self.history.messages()));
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
                    if !may_be_sent_back {
                        log.emit(EventKind::Words(words.to_owned()));
                    }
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
        if !has_streamed && !may_be_sent_back && response.calls.is_empty() {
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
    pub fn record(&mut self, message: &Value, results: &[ToolResult]) -> Result<()> {
        let mut prose = String::new();
        for ToolResult { call, output, .. } in results {
            if self.interface.is_some() {
                prose += &format!("{} was called with {}, and gave: {output}\n\n", call.name, call.arguments);
                continue;
            }
            self.variables.set(
                Origin::Model,
                "llm_tool_selection_response",
                message.as_str().unwrap_or_default(),
            );
            self.variables.set(Origin::Model, "tool_name", &call.name);
            self.variables.set(Origin::Model, "tool_input", &call.arguments);
            self.variables.set(Origin::Model, "observation", output);
            prose += &format!("{}\n\n", payload::filled(&self.variables, "prompt.tool_response")?);
        }
        self.transcript.add_calls(message.clone(), results, prose);
        Ok(())
    }
}

/// Returns the failure that a result from an earlier run tells of. A client hands results back as plain
/// text, so the words of [`Dialogue::failure`], or those for a client's own failure, are all there is to go by.
pub fn failure_in(result: &str) -> Option<&str> {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^Tool \S+ failed: |^Failed to run the tool |(?m:^)The tool failed: ")
            .expect("a fixed pattern")
    });
    FAILURE.find(result).map(|found| &result[found.start()..])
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
