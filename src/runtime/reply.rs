//! Makes a run's reply out of its events.

use serde_json::{Map, Value, json};

use super::event::{Event, EventKind, ModelIdentity, ModelReplied, StepEnded};
use crate::core::gap::Notes;
use crate::llm::Usage;
use crate::tools::Entry;

#[derive(Clone, Copy)]
pub enum ReplyStyle {
    /// The reply lists the outputs that are returned.
    Outputs,
    /// The reply is a model's answer.
    Answer { with_turns: bool, with_usage: bool },
}

/// Returns the notes of every step and of the run itself, whether or not the run ended well.
pub fn notes(events: &[Event]) -> Notes {
    let mut all = Notes::default();
    for event in events {
        if let EventKind::Noted(notes) | EventKind::StepEnded(StepEnded { notes, .. }) = &event.kind {
            all.append(notes.clone());
        }
    }
    all
}

pub fn entries(events: Vec<Event>, style: ReplyStyle) -> Vec<Entry> {
    let ReplyStyle::Answer { with_turns, with_usage } = style else { return returned_outputs(events) };
    let mut entries = if with_turns { turns(&events) } else { vec![answer(&events)] };
    if with_usage {
        entries.extend(token_usage(&events));
    }
    entries
}

fn returned_outputs(events: Vec<Event>) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut unmet = Vec::new();
    for event in events {
        let EventKind::StepEnded(ended) = event.kind else { continue };
        unmet.extend(ended.notes.unmet_expectations().cloned());
        if ended.returned {
            entries.extend(ended.output.into_entries());
        }
    }
    if !unmet.is_empty() {
        entries.push(Entry::text("failed_expectations", json!(unmet).to_string()));
    }
    entries
}

fn answer(events: &[Event]) -> Entry {
    let mut answer = "";
    let mut returned = Map::new();
    for event in events {
        match &event.kind {
            EventKind::Answered(text) => answer = text,
            EventKind::StepEnded(ended) => add_returned_output(ended, &mut returned),
            _ => {}
        }
    }
    Entry {
        data: Some(json!({"response": answer, "additional_info": returned}).to_string()),
        ..Entry::text("response", answer)
    }
}

/// Adds a step's output to a conversational agent's `additional_info`, if it is one that is returned.
pub fn add_returned_output(ended: &StepEnded, info: &mut Map<String, Value>) {
    if ended.returned
        && let Value::Array(outputs) = info.entry(format!("{}.output", ended.step.name)).or_insert(json!([]))
    {
        outputs.push(ended.output.text.as_str().into());
    }
}

/// Returns each choice of tools, each output and the answer.
fn turns(events: &[Event]) -> Vec<Entry> {
    let mut entries = Vec::new();
    for event in events {
        let text = match &event.kind {
            EventKind::ModelReplied(reply) if !reply.calls.is_empty() => &reply.raw,
            EventKind::StepEnded(ended) => &ended.output.text,
            EventKind::Answered(answer) => answer,
            _ => continue,
        };
        entries.push(Entry::text("response", text));
    }
    entries
}

fn token_usage(events: &[Event]) -> Option<Entry> {
    let mut model = None;
    let mut turns = Vec::new();
    let mut total = Usage::default();
    for event in events {
        let EventKind::ModelReplied(ModelReplied { model: asked, usage, .. }) = &event.kind else { continue };
        model = Some(asked);
        if let Some(usage) = usage {
            turns.push(usage_item("turn", turns.len() + 1, asked, *usage));
            total.input_tokens = total.input_tokens.saturating_add(usage.input_tokens);
            total.output_tokens = total.output_tokens.saturating_add(usage.output_tokens);
        }
    }
    let per_model = [usage_item("call_count", turns.len(), model?, total)];
    Some(Entry::data("token_usage", json!({"per_turn_usage": turns, "per_model_usage": per_model})))
}

fn usage_item(label: &str, number: usize, model: &ModelIdentity, usage: Usage) -> Value {
    json!({
        label: number,
        "model_id": model.id,
        "model_name": model.name,
        "model_url": model.url,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens.saturating_add(usage.output_tokens),
    })
}
