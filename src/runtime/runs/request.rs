//! What a run is asked: its parameters, and any messages that stand in for its `question`.

use crate::core::error::{Error, Result};
use crate::expr::parameters::Parameters;
use crate::llm::{ChatMessage, Media, Role, ToolDefinition};
use crate::tools::RunParameters;

#[derive(Default)]
pub struct RunRequest {
    pub parameters: RunParameters,
    pub messages: Vec<ChatMessage>,
    pub client: Option<ChatClient>,
}

/// What a chat's client, such as a page in a browser, brings to a run.
#[derive(Default)]
pub struct ChatClient {
    /// The client runs these itself. A call of one ends the run, and its result comes with the next.
    pub tools: Vec<ToolDefinition>,
    /// This goes in front of the question, and is not kept in the memory.
    pub context: String,
}

impl From<RunParameters> for RunRequest {
    fn from(parameters: RunParameters) -> Self {
        Self { parameters, ..Self::default() }
    }
}

impl From<Parameters> for RunRequest {
    fn from(values: Parameters) -> Self {
        RunParameters::from(values).into()
    }
}

/// Where a model finds the conversation when a run starts.
#[derive(Default)]
pub struct Opening {
    /// The messages before the question, the oldest first.
    pub history: Vec<ChatMessage>,
    /// What the question shows.
    pub media: Vec<Media>,
    /// The calls that the question has already led to, with their results.
    pub resumed: Vec<ChatMessage>,
    /// The text of the conversation's system messages.
    pub instructions: Vec<String>,
    pub client: ChatClient,
    /// Whether the history holds whole messages rather than questions with their answers.
    pub is_chat: bool,
}

impl Opening {
    /// Splits a conversation at its last message from the user, whose text becomes the `question`.
    pub fn of(conversation: Vec<ChatMessage>, parameters: &mut Parameters) -> Result<Self> {
        if conversation.is_empty() {
            return Ok(Self::default());
        }
        let (instructions, mut history): (Vec<_>, Vec<_>) =
            conversation.into_iter().partition(|message| message.role == Role::System);
        let position = history.iter().rposition(|message| message.role == Role::User);
        let position =
            position.ok_or_else(|| Error::invalid("The conversation has no message from the user."))?;
        let resumed = history.split_off(position + 1);
        let question = history.remove(position);
        parameters.insert("question".to_owned(), question.text());
        let instructions = instructions.iter().map(ChatMessage::text).collect();
        Ok(Self { history, media: question.media(), resumed, instructions, ..Self::default() })
    }
}
