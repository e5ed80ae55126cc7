//! The AG-UI protocol, which OpenSearch Dashboards' chat speaks: messages in, a stream of events out.

mod events;
mod input;

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use serde_json::Value;

use self::events::Translator;
use self::input::RunInput;
pub use self::input::is_run_input;
use super::request::{Body, Sender};
use super::{Shared, event_stream};
use crate::core::error::Result;
use crate::resources::Caller;
use crate::runtime::Agent;

/// The ready agent answers here.
pub const PATH: &str = "/_masthand/ag-ui";

/// Chats with the settings' model, which has the tools that only read. It keeps no memory.
pub async fn ready_agent(State(app): State<Shared>, sender: Sender, body: Body) -> Result<Response> {
    let mut caller = sender.into_member(&app).await?;
    caller.cluster.permit.restrict_to_reads("the chat's agent only reads");
    let agent = app.engine.assistant(false, &caller).await?;
    run(app, "chat", agent, &body.required()?, caller).await
}

/// A request without messages asks for the thread's history.
pub async fn run(
    app: Shared,
    agent_id: &str,
    agent: Arc<Agent>,
    body: &Value,
    caller: Caller,
) -> Result<Response> {
    let input = RunInput::read(body)?;
    let (thread_id, run_id) = (input.thread_id.clone(), input.run_id.clone());
    let request = input.into_request()?;
    if request.messages.is_empty() {
        let messages =
            app.engine.recent_messages(&agent.definition, &request.parameters.values, &caller).await?;
        return Ok(event_stream::respond(|sender| async move {
            Translator::start(sender, thread_id, run_id).snapshot(&messages)
        }));
    }
    let started = app.engine.start(agent_id, agent, request, &caller).await?;
    Ok(event_stream::respond(|sender| async move {
        let mut translator = Translator::start(sender, thread_id, run_id);
        let outcome =
            app.engine.finish(started, &caller, Some(&mut |event| translator.translate(event))).await;
        translator.finish(outcome);
    }))
}
