//! Applies an agent's context managers, which shorten what its model is sent.

use std::sync::OnceLock;

use serde_json::Value;

use super::Conversation;
use super::transcript::Transcript;
use crate::core::error::{Error, Result};
use crate::core::gap::{Gap, Notes};
use crate::core::work;
use crate::expr::json::to_text;
use crate::expr::parameters::{given, whole_number};
use crate::expr::template::{Origin, Variables};
use crate::llm::chat::{as_prose, exchanges, size_of_messages};
use crate::llm::{self, ChatMessage, Role};
use crate::resources::context_templates::{
    ManagerSpec, POST_MEMORY, POST_TOOL, PRE_LLM, SLIDING_WINDOW, SUMMARIZATION, TRUNCATION,
};

const SUMMARY_PROMPT: &str = "Summarise this part of a conversation for the assistant who carries it on. Keep every \
name, number, error and open question, and say what could not be checked.";
const CHARACTERS_PER_TOKEN: usize = 4;

pub struct ContextManagers<'a> {
    conversation: &'a Conversation<'a>,
    /// Each manager comes with its hook's name in upper case.
    managers: Vec<(String, ManagerSpec)>,
}

/// What the managers look at, and may shorten.
pub struct ModelContext<'a> {
    pub prompt_length: usize,
    pub history: &'a mut History,
    pub transcript: &'a mut Transcript,
}

/// The messages before the question. Every manager asks for their length after every call, so it is kept.
pub struct History {
    messages: Vec<ChatMessage>,
    prose_length: OnceLock<usize>,
    is_shortened: bool,
}

impl History {
    pub fn new(messages: Vec<ChatMessage>) -> Self {
        Self { messages, prose_length: OnceLock::new(), is_shortened: false }
    }

    pub fn messages(&self) -> &[ChatMessage] {
        &self.messages
    }

    pub fn is_shortened(&self) -> bool {
        self.is_shortened
    }

    fn prose_length(&self) -> usize {
        let count = || as_prose(&self.messages).chars().count();
        *self.prose_length.get_or_init(|| work::linear(size_of_messages(&self.messages), count))
    }

    fn replace_oldest(&mut self, count: usize, replacement: Vec<ChatMessage>) {
        self.messages.splice(..count, replacement);
        self.prose_length.take();
        self.is_shortened = true;
    }
}

impl<'a> ContextManagers<'a> {
    /// A template that the request names outranks the agent's own.
    pub async fn load(conversation: &'a Conversation<'a>) -> Result<Self> {
        let Conversation { agent, request, runner, .. } = conversation;
        let name = given(&request.values, "context_management_name")
            .or(agent.definition.context_management_name.as_deref());
        let template = match name {
            Some(name) => runner.engine.context_templates.get(name, runner.caller).await?,
            None => agent.definition.context_management.clone().unwrap_or_default(),
        };
        let mut managers = Vec::new();
        for (hook, specs) in template.hooks {
            managers.extend(specs.into_iter().map(|spec| (hook.to_ascii_uppercase(), spec)));
        }
        Ok(Self { conversation, managers })
    }

    /// Cuts a tool's output, and notes that for the caller.
    pub fn truncate(&self, output: &mut String, context: &ModelContext, notes: &mut Notes) {
        for spec in self.at(POST_TOOL).filter(|spec| is_of_type(spec, TRUNCATION)) {
            let most = whole(spec, "max_output_length").filter(|most| *most > 0).unwrap_or(40_000);
            let length = output.chars().count();
            if let Some((end, _)) =
                output.char_indices().nth(most).filter(|_| is_active(spec, context, length))
            {
                output.replace_range(
                    end..,
                    &format!("... [Output truncated - original length: {length} characters]"),
                );
                notes.gap(Gap::Capped(format!(
                    "The model was given only the first {most} characters of a tool's output."
                )));
            }
        }
    }

    pub async fn after_memory(&self, context: &mut ModelContext<'_>, notes: &mut Notes) {
        for spec in self.at(POST_MEMORY) {
            if is_active(spec, context, 0) {
                skip_on_failure(self.shorten_history(spec, context.history).await, notes);
            }
        }
    }

    /// As upstream does, this leaves a history of questions and answers to the hook `POST_MEMORY`.
    pub async fn before_model(&self, context: &mut ModelContext<'_>, notes: &mut Notes) {
        for spec in self.at(POST_TOOL).chain(self.at(PRE_LLM)) {
            if !is_active(spec, context, 0) {
                continue;
            }
            skip_on_failure(self.shorten_transcript(spec, context.transcript).await, notes);
            if self.conversation.opening.is_chat {
                skip_on_failure(self.shorten_history(spec, context.history).await, notes);
            }
        }
    }

    fn at(&self, hook: &str) -> impl Iterator<Item = &ManagerSpec> {
        self.managers.iter().filter(move |(own_hook, _)| own_hook == hook).map(|(_, spec)| spec)
    }

    /// A turn is a call with its results, so no cut parts them.
    async fn shorten_transcript(&self, spec: &ManagerSpec, transcript: &mut Transcript) -> Result<()> {
        let sizes = transcript.messages_per_turn();
        let count = pieces_to_remove(spec, &sizes).min(sizes.len().saturating_sub(1));
        if count == 0 {
            return Ok(());
        }
        let mut summary = None;
        if is_of_type(spec, SUMMARIZATION) {
            summary = Some(self.summarize(spec, transcript.prose(count)).await?);
        }
        transcript.replace_oldest(count, summary);
        Ok(())
    }

    /// The history is cut only where an exchange begins.
    async fn shorten_history(&self, spec: &ManagerSpec, history: &mut History) -> Result<()> {
        // A template may have any number of managers, and the run's deadline has to get in between them.
        tokio::task::yield_now().await;
        let sizes: Vec<_> = exchanges(&history.messages).map(<[_]>::len).collect();
        let end = sizes[..pieces_to_remove(spec, &sizes)].iter().sum();
        if end == 0 {
            return Ok(());
        }
        let mut replacement = Vec::new();
        if is_of_type(spec, SUMMARIZATION) {
            let summary = self.summarize(spec, as_prose(&history.messages[..end])).await?;
            replacement.push(ChatMessage::of_text(Role::User, "Summarise our conversation so far."));
            replacement.push(ChatMessage::of_text(Role::Assistant, summary));
        }
        history.replace_oldest(end, replacement);
        Ok(())
    }

    async fn summarize(&self, spec: &ManagerSpec, prose: String) -> Result<String> {
        let Conversation { agent_id, agent, runner, .. } = *self.conversation;
        let own_model = agent.definition.llm.as_ref().map(|llm| llm.model_id.clone());
        let model_id = setting(spec, "summarization_model_id").or(own_model).unwrap_or_default();
        let model = runner.engine.models.callable(&model_id, runner.caller).await?;
        let mut variables = Variables::new(runner.limits().template_size);
        if let Some(interface) = self.conversation.scope().option("_llm_interface") {
            variables.set(Origin::Step, "_llm_interface", interface);
        }
        let system_prompt = setting(spec, "summarization_system_prompt");
        variables.set(Origin::Step, "system_prompt", system_prompt.as_deref().unwrap_or(SUMMARY_PROMPT));
        variables.set(Origin::Model, "prompt", prose);
        let summary = llm::text_of(&runner.ask_model(Some(agent_id), &model, &variables).await?);
        if summary.trim().is_empty() {
            return Err(Error::invalid("The model's summary is empty."));
        }
        Ok(format!("A summary of what came before: {summary}"))
    }
}

/// Returns how many of the oldest pieces a manager takes away, given how many messages each has.
fn pieces_to_remove(spec: &ManagerSpec, sizes: &[usize]) -> usize {
    let total: usize = sizes.iter().sum();
    let running_totals = sizes.iter().scan(0, |sum, size| {
        *sum += size;
        Some(*sum)
    });
    if is_of_type(spec, SLIDING_WINDOW) {
        let excess = total.saturating_sub(whole(spec, "max_messages").filter(|most| *most > 0).unwrap_or(20));
        return if excess == 0 {
            0
        } else {
            running_totals.take_while(|removed| *removed < excess).count() + 1
        };
    }
    if !is_of_type(spec, SUMMARIZATION) {
        return 0;
    }
    let ratio = setting(spec, "summary_ratio").and_then(|text| text.parse().ok());
    let share = (total as f64 * ratio.filter(|ratio| (0.1..=0.8).contains(ratio)).unwrap_or(0.3)) as usize;
    let removable = total.saturating_sub(whole(spec, "preserve_recent_messages").unwrap_or(10));
    // The share is rounded up to one whole piece, as long as the recent messages stay.
    let most = share.max(sizes.first().copied().unwrap_or(0)).min(removable);
    running_totals.take_while(|removed| *removed <= most).count()
}

/// `more` is the length of an output that is about to be added.
fn is_active(spec: &ManagerSpec, context: &ModelContext, more: usize) -> bool {
    let in_config = spec.config.as_ref().and_then(|config| config.get("activation"));
    let Some(rules) = in_config.or(spec.activation.as_ref()) else { return true };
    let exceeds = |rule: &str, amount: usize| {
        whole_number(&to_text(&rules[rule])).is_none_or(|limit| amount as u64 > limit)
    };
    let length =
        context.prompt_length + more + context.history.prose_length() + context.transcript.prose_length();
    exceeds("tokens_exceed", length.div_ceil(CHARACTERS_PER_TOKEN))
        && exceeds("message_count_exceed", context.history.messages.len())
}

fn skip_on_failure(outcome: Result<()>, notes: &mut Notes) {
    if let Err(error) = outcome {
        notes.hint(format!("The context was not summarised: {error}"));
    }
}

fn is_of_type(spec: &ManagerSpec, type_name: &str) -> bool {
    spec.type_name.eq_ignore_ascii_case(type_name)
}

fn setting(spec: &ManagerSpec, name: &str) -> Option<String> {
    spec.config.as_ref()?.get(name).filter(|value| **value != Value::Null).map(to_text)
}

fn whole(spec: &ManagerSpec, name: &str) -> Option<usize> {
    usize::try_from(whole_number(&setting(spec, name)?)?).ok()
}
