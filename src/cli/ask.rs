//! `masthand ask`. The answer goes to standard output, and what it rests on goes beneath it.

use anyhow::Result;
use serde_json::{Value, json};

use super::local::Local;
use super::terminal::{Paint, one_line, plain, plain_json, print, print_notes};
use crate::core::error::excerpt;
use crate::expr::parameters::Parameters;
use crate::runtime::{Briefing, Event, EventKind, Evidence, StepEnded};

#[derive(clap::Args)]
#[group(skip)]
pub struct Ask {
    #[arg(required = true)]
    question: Vec<String>,
    /// Offer a local model every tool that only reads, as a hosted one is. That takes a capable model, and --llm-context
    #[arg(long)]
    all_tools: bool,
    /// Print the answer, the evidence and the tools' outputs as one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn ask(Local { engine, caller }: Local, Ask { question, all_tools, json }: Ask) -> Result<()> {
    let agent = engine.assistant(all_tools, &caller).await?;
    let parameters = Parameters::from([("question".to_owned(), question.join(" "))]);
    let mut progress = Progress { is_shown: !json, ..Progress::default() };
    let started = engine.start("ask", agent, parameters, &caller).await?;
    let outcome = engine.finish(started, &caller, Some(&mut |event| progress.observe(event))).await;

    let Progress { evidence, tools, .. } = progress;
    let answer = outcome.as_ref().ok().and_then(|reply| reply.entries.last()?.result.as_deref());
    if let Some(answer) = answer.filter(|_| !json) {
        print(&plain(answer))?;
    }
    let mut notes = outcome.as_ref().map(|reply| reply.notes.sentences()).unwrap_or_default();
    let (triage, verdict) = match engine.briefing(&caller).await {
        Ok(Briefing { headline, verdict, notes: unseen }) => {
            notes.extend(unseen.into_iter().filter(|note| !notes.contains(note)).collect::<Vec<_>>());
            (Some(headline), Some(verdict))
        }
        Err(error) => {
            notes.push(format!("Triage could not be run: {}", error.message));
            (None, None)
        }
    };
    if json {
        let report = json!({
            "answer": answer,
            "evidence": evidence.calls,
            // No number in an answer is a model's, but programs read this member.
            "unsupported_numbers": [],
            "triage": triage,
            "triage_verdict": verdict,
            "tools": tools,
            "notes": notes,
        });
        print(&plain_json(&report.to_string()))?;
    } else {
        let mut lines = Vec::from_iter(evidence.calls.iter().map(ToString::to_string));
        lines.extend(triage.map(|line| format!("Triage, which masthand ran itself: {line}")));
        lines.extend(verdict.map(|verdict| format!("Triage's verdict is {verdict}.")));
        if !lines.is_empty() {
            let lines: String = lines.iter().map(|line| format!("\n  {}", one_line(line))).collect();
            print(&format!("\n{}{lines}", Paint::Bold.apply("Evidence")))?;
        }
        print_notes(&notes);
    }
    outcome?;
    Ok(())
}

#[derive(Default)]
struct Progress {
    is_shown: bool,
    evidence: Evidence,
    tools: Vec<Value>,
}

impl Progress {
    fn observe(&mut self, event: &Event) {
        let EventKind::StepEnded(ended) = &event.kind else { return };
        self.evidence.add_call(ended);
        let StepEnded { step, output, failed, took, .. } = ended;
        let input = step.input.as_deref().unwrap_or_default();
        let took = took.as_millis();
        self.tools.push(json!({"tool": step.name, "input": input, "output": output.text, "failed": failed, "took_ms": took}));
        if self.is_shown {
            let outcome = if *failed { "failed, " } else { "" };
            eprintln!("[{} {}: {outcome}{took} ms]", one_line(&step.name), one_line(&excerpt(input)));
        }
    }
}
