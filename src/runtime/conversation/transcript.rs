//! A run's calls and their results so far, cut to fit the model's context. A server that is sent more
//! may drop the oldest messages in silence, and the question is among those.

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
        Self { turns: Vec::new(), room }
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
        self.turns.push(Turn::Calls { message, results: results.iter().map(owned).collect(), prose });
    }

    pub fn send_back(&mut self, answer: &str, reason: &'static str) {
        self.turns.push(Turn::SentBack { answer: answer.to_owned(), reason });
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
        let mut all = String::new();
        for turn in self.turns.iter().take(turns) {
            match turn {
                Turn::Calls { prose, .. } => all += prose,
                Turn::SentBack { answer, reason } => all += &format!("{answer}\n{reason}\n\n"),
            }
        }
        all
    }

    pub fn replace_oldest(&mut self, turns: usize, summary: Option<String>) {
        self.turns.splice(..turns, summary.map(|answer| Turn::SentBack { answer, reason: "Go on." }));
    }

    /// Returns the provider's messages, each after a comma, in what `taken` bytes of the request leave.
    /// Also returns whether an output had to be cut for that. The oldest is cut first.
    pub fn fitted(&mut self, provider: &dyn Provider, taken: usize) -> Result<(String, bool)> {
        let mut has_cut = false;
        loop {
            let messages = self.messages(provider);
            let Some(excess) =
                self.room.and_then(|room| (taken + messages.len()).checked_sub(room.saturating_add(1)))
            else {
                return Ok((messages, has_cut));
            };
            let shorten = |output: &mut String| {
                let shorter = budget::fit_again(
                    output,
                    ADVICE,
                    output.len().saturating_sub(excess + 1).max(LEAST_OUTPUT),
                );
                (shorter.len() < output.len()).then(|| *output = shorter)
            };
            let shortened = self.outputs().find_map(shorten);
            shortened.or_else(|| self.drop_oldest_reasoning()).ok_or_else(|| {
                Error::invalid(
                    "The question, the tools and their results do not fit in the model's context. \
                     Give the model a larger one, and say so with --llm-context or context_tokens.",
                )
            })?;
            has_cut = true;
        }
    }

    /// Local servers give a model's thoughts unsigned, and do not need them back.
    fn drop_oldest_reasoning(&mut self) -> Option<()> {
        self.turns.iter_mut().find_map(|turn| {
            let Turn::Calls { message: Value::Object(message), .. } = turn else { return None };
            ["reasoning", "reasoning_content"]
                .into_iter()
                .find_map(|name| message.shift_remove(name))
                .map(drop)
        })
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
