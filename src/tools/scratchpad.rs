//! `WriteToScratchPadTool` and `ReadFromScratchPadTool`. The notes so far arrive as a parameter,
//! so in a flow each step starts with an empty pad.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, listing};
use super::{Arguments, Context, Output, Runnable, Typed, parse};
use crate::error::{Error, Result};

/// Writes a note to the scratchpad and repeats it.
#[derive(Deserialize, JsonSchema)]
pub struct Write {
    /// The note.
    #[schemars(required)]
    #[expect(dead_code, reason = "a note is read as it was written, with its spaces and placeholders")]
    notes: Option<String>,
    /// Repeat every note, not only this one.
    return_history: Option<bool>,
    /// The notes so far.
    _scratchpad_notes: Option<Vec<String>>,
}

pub(super) struct WriteTool;

#[async_trait]
impl Runnable for WriteTool {
    async fn run(&self, arguments: &Arguments<'_>, _: &Context<'_>) -> Result<Output> {
        let note = arguments.raw("notes").filter(|note| !note.is_empty());
        let note =
            note.ok_or_else(|| Error::invalid("Parameter 'notes' is required for WriteToScratchPadTool."))?;
        let Write { return_history, _scratchpad_notes: earlier, .. } =
            parse::all(&arguments.without(["notes"]))?;
        let notes: Vec<_> = earlier.into_iter().flatten().chain([note.to_owned()]).collect();
        let text = match return_history {
            Some(true) => bulleted("Scratchpad updated. Full content:", &notes),
            _ => format!("Wrote to scratchpad: {note}"),
        };
        Ok(Output::new(Pad { text, notes }, Vec::new()))
    }
}

/// Gives the notes on the scratchpad.
#[derive(Deserialize, JsonSchema)]
pub struct Read {
    /// A note to add first, unless it is there already.
    persistent_notes: Option<String>,
    /// The notes so far.
    _scratchpad_notes: Option<Vec<String>>,
}

impl Typed for Read {
    async fn run(self, _: &Context<'_>) -> Result<Output> {
        let mut notes = self._scratchpad_notes.unwrap_or_default();
        let new = self.persistent_notes.filter(|note| !notes.contains(note));
        notes.extend(new);
        let text = if notes.is_empty() {
            "Scratchpad is empty.".to_owned()
        } else {
            bulleted("Notes from scratchpad:", &notes)
        };
        Ok(Output::new(Pad { text, notes }, Vec::new()))
    }
}

fn bulleted(heading: &str, notes: &[String]) -> String {
    format!("{heading}\n- {}", notes.join("\n- "))
}

struct Pad {
    text: String,
    notes: Vec<String>,
}

impl Answer for Pad {
    fn text(&self) -> Content {
        Content::Text(self.text.clone())
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.notes.len() as u64, "scratchpad", &self.notes, notes)
    }
}
