//! The routes that answer with server-sent events. The work is part of the stream, so a caller
//! who hangs up ends it.

use std::convert::Infallible;

use axum::extract::State;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tracing::Instrument;

use super::execute;
use crate::api::Shared;
use crate::api::request::{Body, Id, Member};
use crate::connectors::Values;
use crate::core::error::{Error, Result};
use crate::llm::Interface;
use crate::runtime::Event;
use crate::tools::Entry;

#[derive(Clone)]
struct Frames {
    sender: UnboundedSender<Value>,
    /// The entries that start each frame.
    ids: Vec<Entry>,
}

impl Frames {
    /// `more` holds what masthand adds to upstream's frame.
    fn send(&self, content: &str, is_last: bool, more: Value) {
        let mut data = json!({"content": content, "is_last": is_last});
        more.as_object().into_iter().flatten().for_each(|(name, value)| data[name] = value.clone());
        let _ =
            self.sender.send(Entry::envelope(&[&self.ids[..], &[Entry::data("response", data)]].concat()));
    }
}

/// `work` resolves with the notes for the last frame.
fn respond<F>(ids: Vec<Entry>, work: impl FnOnce(Frames) -> F) -> Response
where
    F: Future<Output = Result<Vec<String>>> + Send + 'static,
{
    let (sender, mut receiver) = unbounded_channel();
    let frames = Frames { sender, ids };
    let working = work(frames.clone()).in_current_span();
    let ended = stream::once(async move {
        match working.await {
            Ok(notes) => {
                frames.send("", true, if notes.is_empty() { Value::Null } else { json!({"notes": notes}) })
            }
            Err(error) => drop(frames.sender.send(json!({"error": error.message}))),
        }
    });
    let all = stream::select(
        stream::poll_fn(move |context| receiver.poll_recv(context)),
        ended.filter_map(async |()| None),
    );
    Sse::new(all.map(|frame| Ok::<_, Infallible>(sse::Event::default().data(frame.to_string()))))
        .keep_alive(KeepAlive::default())
        .into_response()
}

pub async fn agent(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Result<Response> {
    let parameters =
        execute::parameters(body)?.ok_or_else(|| Error::invalid("Agent input data can not be empty."))?;
    let started = app.engine.start(&id, parameters, &caller).await?;
    let (memory, message) = started.memory().unwrap_or_default();
    let ids = vec![Entry::text("memory_id", memory), Entry::text("parent_interaction_id", message)];
    Ok(respond(ids, |frames| async move {
        let mut watcher = |event: &Event| {
            match event {
Event::Words(words) => frames.send(words, false, Value::Null),
Event::ModelReplied { calls, .. } => calls.iter().for_each(|call| frames.send(&json!({"tool": call.name, "input": call.arguments}).to_string(), false, json!({"calls": call.name}))),
Event::StepEnded(step) => frames.send(step.output, false, json!({"step": step.name, "failed": step.failed, "took_ms": step.took.as_micros() as f64 / 1000.0})),
Event::Answered(_) => {}
}
        };
        Ok(app.engine.watch(started, &caller, &mut watcher).await?.notes)
    }))
}

pub async fn predict(
    State(app): State<Shared>,
    Member(caller): Member,
    Id(id): Id,
    body: Body,
) -> Result<Response> {
    let (parameters, model) =
        (execute::parameters(body)?.unwrap_or_default(), app.engine.models.ready(&id, &caller).await?);
    let named = parameters.get("_llm_interface").or(model.remote.connector.parameters.get("_llm_interface"));
    let interface = Interface::named(named.ok_or_else(|| {
        Error::invalid("Streaming needs the parameter _llm_interface, to know the provider's format.")
    })?)?;
    model.admit_call()?;
    Ok(respond(Vec::new(), |frames| async move {
        let (mut values, mut streamed) = (Values::default(), false);
        values.requested(&parameters);
        let mut on_words = |words: &str| {
            streamed = true;
            frames.send(words, false, Value::Null);
        };
        let reply = app.engine.as_run(model.remote.stream(&values, interface, &mut on_words)).await?;
        if !streamed {
            frames.send(&interface.read(&reply)?.text, false, Value::Null);
        }
        Ok(Vec::new())
    }))
}
