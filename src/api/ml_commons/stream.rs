//! The routes that answer with server-sent events.

use axum::extract::State;
use axum::response::Response;
use http::Uri;
use serde_json::{Value, json};

use super::{inference, input};
use crate::api::event_stream::{self, EventSender};
use crate::api::request::{Body, Id, Member};
use crate::api::{Shared, ag_ui};
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::expr::template::Variables;
use crate::llm::Interface;
use crate::runtime::{Audit, Event, EventKind};
use crate::tools::Entry;

#[derive(Clone)]
struct Frames {
    sender: EventSender,
    /// The entries that start each frame.
    ids: Vec<Entry>,
}

impl Frames {
    fn send_words(&self, words: &str) {
        self.send(json!({"content": words, "is_last": false}));
    }

    fn send_event(&self, event: &Event) {
        match &event.kind {
            EventKind::Words(words) => self.send_words(words),
            EventKind::ModelReplied(reply) => {
                for call in &reply.calls {
                    let content = json!({"tool": call.name, "input": call.arguments}).to_string();
                    self.send(json!({"content": content, "is_last": false, "calls": call.name}));
                }
            }
            EventKind::StepEnded(ended) => {
                let mut frame = json!({
                    "content": ended.output.text,
                    "is_last": false,
                    "step": ended.step.name,
                    "failed": ended.failed,
                    "took_ms": ended.took.as_micros() as f64 / 1000.0,
                });
                if ended.skipped {
                    frame["skipped"] = true.into();
                }
                self.send(frame);
            }
            _ => {}
        }
    }

    fn send_last(&self, outcome: Result<Notes>) {
        match outcome {
            Ok(notes) => self.send(with_notes(json!({"content": "", "is_last": true}), &notes.sentences())),
            Err(error) => {
                self.sender.send(with_notes(json!({"error": error.message}), &error.notes).to_string())
            }
        }
    }

    fn send(&self, data: Value) {
        let mut entries = self.ids.clone();
        entries.push(Entry::data("response", data));
        self.sender.send(inference::of_entries(&entries));
    }
}

fn with_notes(mut frame: Value, notes: &[String]) -> Value {
    if !notes.is_empty() {
        frame["notes"] = notes.into();
    }
    frame
}

/// `work` resolves with the notes for the last frame.
fn respond<F>(ids: Vec<Entry>, work: impl FnOnce(Frames) -> F) -> Response
where
    F: Future<Output = Result<Notes>> + Send + 'static,
{
    event_stream::respond(|sender| {
        let frames = Frames { sender, ids };
        let working = work(frames.clone());
        async move { frames.send_last(working.await) }
    })
}

pub async fn agent(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    uri: Uri,
    body: Body,
) -> Result<Response> {
    let body = body.required()?;
    if ag_ui::is_run_input(&body) {
        return ag_ui::run(app, Some(&id), &uri, &body, caller).await;
    }
    let request = input::read(&body)?.ok_or_else(|| Error::invalid("Agent input data can not be empty."))?;
    let agent = app.engine.agents.load(&id, &caller).await?;
    let started = app.engine.start(&id, agent, request, &caller).await?;
    let (memory, message) = started.memory().unwrap_or_default();
    let ids = vec![
        Entry::text("memory_id", memory),
        Entry::text("parent_interaction_id", message.unwrap_or_default()),
    ];
    Ok(respond(ids, |frames| async move {
        Ok(app.engine.finish(started, &caller, Some(&mut |event| frames.send_event(event))).await?.notes)
    }))
}

pub async fn predict(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Result<Response> {
    let parameters = input::parameters(&body.required()?)?.unwrap_or_default();
    let model = app.engine.models.own_callable(&id, &caller).await?;
    let named =
        parameters.get("_llm_interface").map(String::as_str).or(model.connector_parameter("_llm_interface"));
    let interface = Interface::named(named.ok_or_else(|| {
        Error::invalid("Streaming needs the parameter _llm_interface, to know the provider's format.")
    })?)?;
    let admitted = model.admit_call()?;
    Ok(respond(Vec::new(), |frames| async move {
        let mut variables = Variables::new(app.engine.limits.template_size);
        variables.push_with_prompts(&parameters);
        let mut has_streamed = false;
        let mut on_words = |words: &str| {
            has_streamed = true;
            frames.send_words(words);
        };
        let session = caller.cluster.for_step();
        let ask =
            app.engine.as_run(model.ask_streaming(admitted, &variables, &session, interface, &mut on_words));
        let reply = Audit::new(Some(&caller.owner), "_predict", &session.permit).record(ask).await?;
        let response = interface.read(&reply)?;
        if !has_streamed {
            frames.send_words(&response.text);
        }
        Ok(response.gap().into_iter().collect())
    }))
}
