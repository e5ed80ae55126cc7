//! `masthand ask`: the answer goes to standard output as it comes, and the tools used to standard error.

use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::local::Local;
use super::terminal::{plain, print, print_notes};
use crate::core::error::excerpt;
use crate::expr::parameters::Parameters;
use crate::runtime::{Event, EventKind, StepEnded};

pub async fn ask(Local { engine, caller }: Local, question: String, as_json: bool) -> Result<()> {
    let parameters = Parameters::from([("question".to_owned(), question)]);
    let started = engine.start("ask", engine.assistant(&caller)?, parameters, &caller).await?;
    let mut tools = Vec::new();
    let mut progress = Progress::default();
    let mut listener = |event: &Event| {
        if let EventKind::StepEnded(ended) = &event.kind {
            tools.push(described(ended));
        }
        if !as_json {
            progress.show(event);
        }
    };
    let reply = engine.finish(started, &caller, Some(&mut listener)).await?;
    let notes = reply.notes.sentences();
    if as_json {
        let answer = reply.entries.last().and_then(|entry| entry.result.as_deref()).unwrap_or_default();
        return print(&json!({"answer": answer, "tools": tools, "notes": notes}).to_string());
    }
    print_notes(&notes);
    if tools.is_empty() {
        eprintln!("Note: The model used no tool, so this answer does not come from your cluster.");
    }
    Ok(())
}

fn described(ended: &StepEnded) -> Value {
    json!({
        "tool": ended.step.name,
        "input": ended.step.input.as_deref().unwrap_or_default(),
        "output": ended.output.text,
        "failed": ended.failed,
        "took_ms": ended.took.as_millis(),
    })
}

#[derive(Default)]
struct Progress {
    /// Whether the model's last words left a line unfinished.
    line_is_open: bool,
}

impl Progress {
    fn show(&mut self, event: &Event) {
        match &event.kind {
            EventKind::Words(words) => self.write(&plain(words)),
            EventKind::ModelReplied(_) | EventKind::Answered(_) if self.line_is_open => self.write("\n"),
            EventKind::StepEnded(StepEnded { step, failed, took, .. }) => {
                let input = excerpt(step.input.as_deref().unwrap_or_default());
                let outcome = if *failed { "failed, " } else { "" };
                eprintln!("[{} {}: {outcome}{} ms]", plain(&step.name), plain(&input), took.as_millis());
            }
            _ => {}
        }
    }

    fn write(&mut self, text: &str) {
        let mut out = std::io::stdout();
        // A reader such as `head` may have stopped, which is no reason to end the run.
        let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
        self.line_is_open = !text.ends_with('\n');
    }
}
