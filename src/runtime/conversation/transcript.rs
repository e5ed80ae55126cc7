//! A run's calls and their results so far, cut to fit the model's context. A server that is sent more
//! may drop the oldest messages in silence, and the question is among those.

use std::borrow::Cow;

use serde_json::Value;

use crate::core::error::{Error, Result};
use crate::llm::{Message, Provider, ToolCall, ToolResult};
use crate::tools::budget;

/// JSON, IDs and numbers take more tokens than prose does, so this is on the safe side for prose.
const BYTES_PER_TOKEN: usize = 3;
/// An output is not cut below this, which still holds its total and its notes.
const LEAST_OUTPUT: usize = 300;
const ADVICE: &str = "It did not fit the context. Ask about less at a time.";

pub struct Transcript {
    turns: Vec<Turn>,
    prose_length: usize,
    /// How many bytes a request may have, if that is known.
    room: Option<usize>,
}

enum Turn {
    Calls {
        message: Value,
        results: Vec<Outcome>,
        /// The same as the text protocol tells it.
        prose: String,
    },
    /// The model said something other than its answer, and was told to go on.
    SentBack { answer: String, reason: &'static str },
}

impl Turn {
    fn prose(&self) -> Cow<'_, str> {
        match self {
            Self::Calls { prose, .. } => prose.into(),
            Self::SentBack { answer, reason } => format!("{answer}\n{reason}\n\n").into(),
        }
    }
}

struct Outcome {
    call: ToolCall,
    output: String,
    failed: bool,
}

/// Returns how many of a context's tokens are kept free for the model's reply.
fn reply_tokens(context_tokens: usize) -> usize {
    (context_tokens / 4).min(4096)
}

impl Transcript {
    pub fn new(context_tokens: Option<usize>) -> Self {
        let room =
            context_tokens.map(|tokens| (tokens - reply_tokens(tokens)).saturating_mul(BYTES_PER_TOKEN));
        Self { turns: Vec::new(), prose_length: 0, room }
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.room.is_none_or(|room| bytes <= room)
    }

    pub fn add_calls(&mut self, message: Value, results: &[ToolResult], prose: String) {
        let owned = |result: &ToolResult| Outcome {
            call: result.call.clone(),
            // Providers refuse a result that is blank.
            output: if result.output.trim().is_empty() {
                "(no output)".to_owned()
            } else {
                result.output.clone()
            },
            failed: result.failed,
        };
        self.push(Turn::Calls { message, results: results.iter().map(owned).collect(), prose });
    }

    pub fn send_back(&mut self, answer: &str, reason: &'static str) {
        self.push(Turn::SentBack { answer: answer.to_owned(), reason });
    }

    pub fn messages_per_turn(&self) -> Vec<usize> {
        let count = |turn: &Turn| match turn {
            Turn::Calls { results, .. } => 1 + results.len(),
            Turn::SentBack { .. } => 1,
        };
        self.turns.iter().map(count).collect()
    }

    /// Returns the first so many turns as text.
    pub fn prose(&self, turns: usize) -> String {
        self.turns.iter().take(turns).map(Turn::prose).collect()
    }

    /// Returns how many characters all the turns have as text.
    pub fn prose_length(&self) -> usize {
        self.prose_length
    }

    pub fn replace_oldest(&mut self, turns: usize, summary: Option<String>) {
        self.turns.splice(..turns, summary.map(|answer| Turn::SentBack { answer, reason: "Go on." }));
        self.prose_length = self.turns.iter().map(|turn| turn.prose().chars().count()).sum();
    }

    fn push(&mut self, turn: Turn) {
        self.prose_length += turn.prose().chars().count();
        self.turns.push(turn);
    }

    /// Returns the provider's messages, each after a comma, in what `taken` bytes of the request leave.
    /// Also returns whether an output had to be cut for that. The oldest is cut first.
    pub fn fitted(&mut self, provider: &dyn Provider, taken: usize) -> Result<(String, bool)> {
        let mut has_cut = false;
        loop {
            let messages = self.messages(provider);
            let excess = self.room.map_or(0, |room| (taken + messages.len()).saturating_sub(room));
            if excess == 0 {
                return Ok((messages, has_cut));
            }
            if !self.cut_outputs(excess) && !self.drop_reasoning(excess) {
                return Err(Error::invalid(
                    "The question, the tools and their results do not fit in the model's context. \
                     Give the model a larger one, and say so with --llm-context or context_tokens.",
                ));
            }
            has_cut = true;
        }
    }

    /// Cuts outputs until about `excess` bytes are saved, and returns whether it cut any.
    fn cut_outputs(&mut self, excess: usize) -> bool {
        // An output takes as much of a request as it does as a JSON string.
        let size = |output: &str| Value::from(output).to_string().len();
        let mut saved = 0;
        for output in self.outputs().filter(|output| output.len() > LEAST_OUTPUT) {
            let room = output.len().saturating_sub(excess - saved).max(LEAST_OUTPUT);
            let shorter = budget::fit_again(output, ADVICE, room);
            if shorter.len() < output.len() {
                saved += size(output).saturating_sub(size(&shorter)).max(1);
                *output = shorter;
            }
            if saved >= excess {
                break;
            }
        }
        saved > 0
    }

    /// Does the same with the model's thoughts. Local servers give those unsigned, and do not need them back.
    fn drop_reasoning(&mut self, excess: usize) -> bool {
        let mut saved = 0;
        for turn in &mut self.turns {
            let Turn::Calls { message: Value::Object(message), .. } = turn else { continue };
            for name in ["reasoning", "reasoning_content"] {
                saved +=
                    message.shift_remove(name).map_or(0, |thoughts| name.len() + thoughts.to_string().len());
            }
            if saved >= excess {
                break;
            }
        }
        saved > 0
    }

    fn outputs(&mut self) -> impl Iterator<Item = &mut String> {
        let results = self.turns.iter_mut().flat_map(|turn| match turn {
            Turn::Calls { results, .. } => &mut results[..],
            Turn::SentBack { .. } => &mut [],
        });
        results.map(|result| &mut result.output)
    }

    fn messages(&self, provider: &dyn Provider) -> String {
        let mut messages = Vec::new();
        for turn in &self.turns {
            match turn {
                Turn::Calls { message, results, .. } => {
                    let results: Vec<_> = results
                        .iter()
                        .map(|result| ToolResult {
                            call: &result.call,
                            output: result.output.clone(),
                            failed: result.failed,
                        })
                        .collect();
                    messages.push(message.clone());
                    messages.extend(provider.results(&results));
                }
                Turn::SentBack { answer, reason } => {
                    messages.extend(
                        [Message::Assistant(answer), Message::User(reason)].map(|one| provider.message(one)),
                    );
                }
            }
        }
        messages.iter().map(|message| format!(", {message}")).collect()
    }
}
