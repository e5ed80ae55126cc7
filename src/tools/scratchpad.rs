//! `WriteToScratchPadTool` and `ReadFromScratchPadTool`. A conversational agent's calls share one
//! pad. In a flow each step has its own, which `_scratchpad_notes` can fill.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

use super::output::{Answer, Content, listing};
use super::{Arguments, Context, Output, Runnable, Typed, parse};
use crate::core::effect::Effect;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;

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
    /// The scratchpad ends with the run, so writing to it changes nothing.
    fn effect(&self) -> Effect {
        Effect::Reads
    }

    async fn run(&self, arguments: &Arguments<'_>, context: &Context<'_>) -> Result<Output> {
        let note = arguments.raw("notes").filter(|note| !note.is_empty());
        let note =
            note.ok_or_else(|| Error::invalid("Parameter 'notes' is required for WriteToScratchPadTool."))?;
        let Write { return_history, _scratchpad_notes: earlier, .. } =
            parse::all(&arguments.hiding(["notes"]))?;
        let mut scratchpad = context.scratchpad.open(earlier);
        scratchpad.push(note.to_owned());
        let notes = scratchpad.clone();
        let text = match return_history {
            Some(true) => bulleted("Scratchpad updated. Full content:", &notes),
            _ => format!("Wrote to scratchpad: {note}"),
        };
        Ok(Output::new(Shown { text, notes }, Notes::default()))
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
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, context: &Context<'_>) -> Result<Output> {
        let mut scratchpad = context.scratchpad.open(self._scratchpad_notes);
        if let Some(note) = self.persistent_notes.filter(|note| !scratchpad.contains(note)) {
            scratchpad.push(note);
        }
        let notes = scratchpad.clone();
        let text = if notes.is_empty() {
            "Scratchpad is empty.".to_owned()
        } else {
            bulleted("Notes from scratchpad:", &notes)
        };
        Ok(Output::new(Shown { text, notes }, Notes::default()))
    }
}

fn bulleted(heading: &str, notes: &[String]) -> String {
    format!("{heading}\n- {}", notes.join("\n- "))
}

struct Shown {
    text: String,
    notes: Vec<String>,
}

impl Answer for Shown {
    fn text(&self) -> Content {
        Content::Text(self.text.clone())
    }

    fn json(&self, notes: &[String]) -> String {
        listing(self.notes.len() as u64, "scratchpad", &self.notes, notes)
    }
}
