//! `masthand ask`. The answer goes to standard output as it comes, and what it rests on goes beneath it.

use std::io::Write;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::local::Local;
use super::terminal::{Paint, one_line, plain, plain_json, print, print_notes};
use crate::core::error::excerpt;
use crate::expr::parameters::Parameters;
use crate::runtime::{Event, EventKind, Evidence, StepEnded};

const NO_EVIDENCE: &str =
    "there is no answer, because none of the model's calls to a tool succeeded, or it made none";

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
    let (triage, verdict) =
        engine.briefing(&caller).await.map(|found| (found.headline, found.verdict)).unzip();
    let briefing = triage.as_ref().map_or(String::new(), |line| format!("({line})\n"));
    let parameters =
        Parameters::from([("question".to_owned(), question.join(" ")), ("briefing".to_owned(), briefing)]);

    let mut progress = Progress { is_shown: !json, ..Progress::default() };
    parameters.values().for_each(|text| progress.evidence.add_source(text));
    let started = engine.start("ask", agent, parameters, &caller).await?;
    let outcome = engine.finish(started, &caller, Some(&mut |event| progress.observe(event))).await;
    progress.end_line();

    let Progress { evidence, tools, .. } = progress;
    let reply = outcome.as_ref().ok().filter(|_| evidence.has_success());
    let answer = reply.and_then(|reply| reply.entries.last()?.result.as_deref());
    let notes = reply.map(|reply| reply.notes.without_evidence()).unwrap_or_default();
    if json {
        let report = json!({
            "answer": answer,
            "evidence": evidence.calls,
            "unsupported_numbers": evidence.unsupported_numbers(answer.unwrap_or_default()),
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
    let is_answered = answer.is_some();
    outcome?;
    if !is_answered {
        bail!(NO_EVIDENCE);
    }
    Ok(())
}

#[derive(Default)]
struct Progress {
    is_shown: bool,
    evidence: Evidence,
    tools: Vec<Value>,
    /// Whether the model's last words left a line unfinished.
    line_is_open: bool,
}

impl Progress {
    fn observe(&mut self, event: &Event) {
        match &event.kind {
            // Until a tool has succeeded, the model's words cannot be about the cluster.
            EventKind::Words(words) if self.evidence.has_success() => self.write(&plain(words)),
            EventKind::ModelReplied(_) | EventKind::Answered(_) => self.end_line(),
            EventKind::StepEnded(ended) => {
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
            _ => {}
        }
    }

    fn end_line(&mut self) {
        if self.line_is_open {
            self.write("\n");
        }
    }

    fn write(&mut self, text: &str) {
        if self.is_shown && !text.is_empty() {
            let mut out = std::io::stdout();
            // A reader such as `head` may have stopped, which is no reason to end the run.
            let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
            self.line_is_open = !text.ends_with('\n');
        }
    }
}
