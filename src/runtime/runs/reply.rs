//! Makes a run's reply out of its events.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::event::{Event, EventKind, ModelIdentity, ModelReplied, StepEnded};
use crate::core::gap::Notes;
use crate::llm::Usage;
use crate::tools::{Entry, MessageEnding, Reply};

#[derive(Clone, Copy)]
pub enum ReplyStyle {
    /// The reply lists the outputs that are returned.
    Outputs,
    /// The reply is a model's answer.
    Answer { with_turns: bool, with_usage: bool },
    /// The reply is a model's message, with why it ended and the tokens that it took.
    Message,
    /// The reply is a planner's result, after the IDs of its executor's memory.
    Conclusion { with_usage: bool },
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

pub fn of(events: Vec<Event>, style: ReplyStyle) -> Reply {
    let mut reply = Reply { notes: notes(&events), ..Reply::default() };
    match style {
        ReplyStyle::Outputs => return Reply { entries: returned_outputs(events), ..reply },
        ReplyStyle::Answer { with_turns: true, .. } => reply.entries = turns(&events),
        ReplyStyle::Answer { .. } => reply.entries = vec![answer(&events)],
        ReplyStyle::Conclusion { .. } => reply.entries = conclusion(&events),
        ReplyStyle::Message => {
            let is_unfinished = events.iter().any(|event| matches!(event.kind, EventKind::Unfinished));
            reply.entries = vec![answer(&events)];
            reply.ending =
                Some(MessageEnding { is_unfinished, usage: total(usages(&events).map(|(_, usage)| usage)) });
        }
    }
    if let ReplyStyle::Answer { with_usage: true, .. } | ReplyStyle::Conclusion { with_usage: true } = style {
        reply.entries.push(token_usage(&events));
    }
    reply
}

fn conclusion(events: &[Event]) -> Vec<Entry> {
    let mut entries = Vec::new();
    for event in events {
        match &event.kind {
            EventKind::Delegated { memory_id, message_id } => {
                entries = vec![Entry::text("executor_agent_memory_id", memory_id)];
                if let Some(id) = message_id {
                    entries.push(Entry::text("executor_agent_parent_interaction_id", id));
                }
            }
            EventKind::Answered(result) => {
                entries.push(Entry {
                    data: Some(json!({"response": result}).to_string()),
                    ..Entry::text("response", result)
                });
            }
            _ => {}
        }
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

/// Returns each of the models' replies that said how many tokens it took.
fn usages(events: &[Event]) -> impl Iterator<Item = (&ModelIdentity, Usage)> {
    events.iter().filter_map(|event| match &event.kind {
        EventKind::ModelReplied(ModelReplied { model, usage, .. }) => Some((&**model, (*usage)?)),
        _ => None,
    })
}

fn total(usages: impl Iterator<Item = Usage>) -> Usage {
    usages.fold(Usage::default(), |sum, usage| Usage {
        input_tokens: sum.input_tokens.saturating_add(usage.input_tokens),
        output_tokens: sum.output_tokens.saturating_add(usage.output_tokens),
    })
}

fn token_usage(events: &[Event]) -> Entry {
    let mut models = IndexMap::new();
    for event in events {
        if let EventKind::ModelReplied(ModelReplied { model, .. }) = &event.kind {
            models.insert(&model.id, model);
        }
    }
    let mut per_model = Vec::new();
    for model in models.values() {
        let own: Vec<_> =
            usages(events).filter(|(asked, _)| asked.id == model.id).map(|(_, usage)| usage).collect();
        per_model.push(usage_item("call_count", own.len(), model, total(own.into_iter())));
    }
    let per_turn: Value = usages(events)
        .zip(1..)
        .map(|((model, usage), turn)| usage_item("turn", turn, model, usage))
        .collect();
    Entry::data("token_usage", json!({"per_turn_usage": per_turn, "per_model_usage": per_model}))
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
