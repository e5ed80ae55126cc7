//! `masthand ask`: the answer goes to standard output as it comes, and the tools used to standard error.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::local::Local;
use super::terminal::{plain, print_notes};
use crate::core::error::excerpt;
use crate::expr::fields::Parameters;
use crate::runtime::{Engine, Event};

pub async fn ask(Local { engine, caller }: Local, question: String, as_json: bool) -> Result<()> {
    let started = engine
        .start_unregistered(
            &Engine::assistant(&caller),
            Parameters::from([("question".to_owned(), question)]),
            &caller,
        )
        .await?;
    let (mut tools, mut answer, mut line_is_open) = (Vec::new(), String::new(), false);
    let mut watcher = |event: &Event| match event {
        Event::Words(words) if !as_json => {
            let mut out = std::io::stdout();
            let _ = write!(out, "{}", plain(words)).and_then(|()| out.flush());
            line_is_open = !words.ends_with('\n');
        }
        Event::ModelReplied { .. } | Event::Answered(_) if std::mem::take(&mut line_is_open) => {
            drop(writeln!(std::io::stdout()))
        }
        Event::StepEnded(step) => {
            let (input, millis) = (step.input.unwrap_or_default(), step.took.as_millis());
            tools.push(json!({"tool": step.name, "input": input, "output": step.output, "failed": step.failed, "took_ms": millis}));
            if !as_json {
                eprintln!(
                    "[{} {}: {}{millis} ms]",
                    plain(step.name),
                    plain(&excerpt(input)),
                    if step.failed { "failed, " } else { "" }
                );
            }
        }
        _ => {}
    };
    let reply = engine.watch(started, &caller, &mut watcher).await?;
    answer.extend(reply.entries.last().and_then(|entry| entry.result.as_deref()));
    if as_json {
        writeln!(std::io::stdout(), "{}", json!({"answer": answer, "tools": tools, "notes": reply.notes}))?;
    } else {
        print_notes(&reply.notes);
        if tools.is_empty() {
            eprintln!("Note: The model used no tool, so this answer does not come from your cluster.");
        }
    }
    Ok(())
}
