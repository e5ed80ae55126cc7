//! The AG-UI protocol, which OpenSearch Dashboards' chat speaks: messages in, a stream of events out.

mod events;
mod input;

use axum::extract::State;
use axum::response::Response;
use http::Uri;
use serde_json::Value;

use self::events::Translator;
use self::input::RunInput;
pub use self::input::is_run_input;
use super::request::{Body, Query, Sender};
use super::{Shared, event_stream};
use crate::cluster::Session;
use crate::core::error::{Error, Result, excerpt};
use crate::resources::Caller;

/// The ready agent answers here.
pub const PATH: &str = "/_masthand/ag-ui";

/// Chats with the settings' model, which has the tools that only read. It keeps no memory.
pub async fn ready_agent(
    State(app): State<Shared>,
    sender: Sender,
    uri: Uri,
    body: Body,
) -> Result<Response> {
    let mut caller = sender.into_member(&app).await?;
    caller.cluster.permit.restrict_to_reads("the chat's agent only reads");
    run(app, None, &uri, &body.required()?, caller).await
}

/// Runs the agent with this ID, or else the ready one. A request without messages asks for the thread's history.
pub async fn run(
    app: Shared,
    agent_id: Option<&str>,
    uri: &Uri,
    body: &Value,
    mut caller: Caller,
) -> Result<Response> {
    let mut input = RunInput::read(body)?;
    let (thread_id, run_id) = (input.thread_id.clone(), input.run_id.clone());
    let data_source = input.data_source_id.take().filter(|id| !id.is_empty());
    let mut request = input.into_request()?;
    if let Some(id) = data_source.filter(|_| !request.messages.is_empty()) {
        match cluster_of(&id, uri, &caller.cluster) {
            Ok(cluster) => caller.cluster = cluster,
            // Dashboards shows the text of an event, but only the status of a refused request.
            Err(error) => {
                return Ok(event_stream::respond(|sender| async move {
                    Translator::start(sender, thread_id, run_id).finish(Err(error))
                }));
            }
        }
        if caller.cluster.cluster_names().len() > 1 {
            let line = format!("The user is looking at the cluster [{}].\n", caller.cluster.cluster_name());
            request.client.get_or_insert_default().context.insert_str(0, &line);
        }
    }
    let agent = match agent_id {
        Some(id) => app.engine.agents.load(id, &caller).await?,
        None => app.engine.assistant(false, &caller).await?,
    };
    if request.messages.is_empty() {
        let messages =
            app.engine.recent_messages(&agent.definition, &request.parameters.values, &caller).await?;
        return Ok(event_stream::respond(|sender| async move {
            Translator::start(sender, thread_id, run_id).snapshot(&messages)
        }));
    }
    let started = app.engine.start(agent_id.unwrap_or("chat"), agent, request, &caller).await?;
    Ok(event_stream::respond(|sender| async move {
        let mut translator = Translator::start(sender, thread_id, run_id);
        let outcome =
            app.engine.finish(started, &caller, Some(&mut |event| translator.translate(event))).await;
        translator.finish(outcome);
    }))
}

/// Dashboards sends only its own ID for a data source, so the URL in its settings says which cluster that is.
fn cluster_of(data_source: &str, uri: &Uri, session: &Session) -> Result<Session> {
    if let Some(name) = Query::of(uri).get(&format!("data_source.{data_source}")) {
        return session.on(name);
    }
    session.on(data_source).map_err(|_| {
        let (id, known) = (excerpt(data_source), session.cluster_names().join(", "));
        Error::invalid(format!(
            "masthand does not know which cluster the data source [{id}] is, so it has read none. Add \
             data_source.{id}=NAME to the query of chat.agUiUrl, where NAME is one of [{known}]."
        ))
    })
}
