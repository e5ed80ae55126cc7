//! One run of an agent, from opening its conversation to recording how it ended.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::agent::Agent;
use super::conversation::Conversation;
use super::event::{Event, EventLog, Listener};
use super::flow::Flow;
use super::reply::{self, ReplyStyle};
use super::runner::{Runner, deadline};
use super::scope::ModelScope;
use super::turn::{CHAT_HISTORY, Turn};
use crate::cluster::Session;
use crate::connectors::payload;
use crate::core::effect::Effect;
use crate::core::error::{Code, Error, Result};
use crate::expr::parameters::parse_optional_flag;
use crate::expr::template::Variables;
use crate::history::{History, Journal};
use crate::resources::agents::AgentType;
use crate::tools::{Entry, Host, Reply, RunParameters};

/// A run whose agent exists and whose memory, if it has one, is ready.
pub struct Run {
    agent_id: String,
    agent: Arc<Agent>,
    request: RunParameters,
    style: ReplyStyle,
    pub turn: Option<Turn>,
}

impl Runner<'_> {
    pub async fn prepare(
        &self,
        agent_id: &str,
        agent: Arc<Agent>,
        mut request: RunParameters,
    ) -> Result<Run> {
        agent.require_runnable()?;
        let style = if agent.agent_type == AgentType::Conversational {
            let scope = ModelScope { agent: &agent.definition, request: &request };
            ReplyStyle::Answer {
                with_turns: parse_optional_flag(scope.option("verbose"))?,
                with_usage: parse_optional_flag(scope.option("include_token_usage"))?,
            }
        } else {
            ReplyStyle::Outputs
        };
        let mut turn = None;
        if agent.definition.has_memory() {
            turn = Some(
                Box::pin(Turn::open(&self.engine.memories, &agent, &mut request.values, self.caller)).await?,
            );
        }
        // Earlier answers may be a model's words, so the gate has to see a write without them.
        let writes_history = agent.steps.iter().any(|step| {
            step.tool.effect() == Effect::Writes
                && step.placeholders().iter().any(|name| name == CHAT_HISTORY)
        });
        if writes_history && request.values.contains_key(CHAT_HISTORY) {
            request.without_model.get_or_insert_with(|| request.values.clone()).shift_remove(CHAT_HISTORY);
        }
        Ok(Run { agent_id: agent_id.to_owned(), agent, request, style, turn })
    }

    /// Runs to the end, or until `interrupt` gives the error to stop with. If there is a `listener`,
    /// models stream their words for it.
    pub async fn finish(
        &self,
        run: Run,
        mut listener: Option<Listener<'_>>,
        interrupt: impl Future<Output = Error>,
    ) -> Result<Reply> {
        let Run { agent_id, agent, request, style, mut turn } = run;
        let streams_words = listener.is_some();
        let history = turn.as_mut().map(|turn| std::mem::take(&mut turn.history)).unwrap_or_default();
        let mut tell_all = |event: &Event| {
            if let Some(turn) = &mut turn {
                turn.observe(event);
            }
            if let Some(listener) = &mut listener {
                listener(event);
            }
        };
        let mut log = EventLog::new(&mut tell_all);
        log.note(agent.notes.clone());

        let (agent_id, agent, request) = (agent_id.as_str(), &*agent, &request);
        let work = async {
            if agent.agent_type == AgentType::Conversational {
                let conversation =
                    Conversation { agent_id, agent, request, history: &history, runner: self, streams_words };
                Box::pin(conversation.run(&mut log)).await
            } else {
                Flow { agent_id, agent, request, runner: self }.run(&mut log).await
            }
        };
        let ended = tokio::select! {
            biased;
            error = interrupt => Err(error),
            ended = work => ended,
        };

        let events = log.into_events();
        let notes = reply::notes(&events);
        let outcome = match ended {
            Ok(()) => Ok(Reply { entries: reply::entries(events, style), notes }),
            Err(error) => Err(error.after_notes(notes.sentences())),
        };
        match turn {
            Some(turn) => Box::pin(turn.close(outcome)).await,
            None => outcome,
        }
    }
}

#[async_trait]
impl Host for Runner<'_> {
    async fn journal(&self, cluster: &Session) -> Result<Option<Journal>> {
        let journal = self.engine.history.journal(cluster.cluster_name()).await?;
        let is_secured = journal.as_ref().is_some_and(|journal| journal.is_secured);
        self.caller.history_access.require(cluster, is_secured).await?;
        Ok(journal)
    }

    fn history(&self) -> &History {
        &self.engine.history
    }

    async fn run_agent(&self, id: &str, parameters: RunParameters) -> Result<Reply> {
        let inner = self.nested(id)?;
        let run = inner.prepare(id, self.engine.agents.load(id, self.caller).await?, parameters).await?;
        inner.finish(run, None, deadline(self.limits())).await
    }

    fn entries_as_text(&self, entries: &[Entry]) -> String {
        (self.engine.render_entries)(entries)
    }

    async fn predict(&self, model: &str, variables: &Variables<'_>, session: &Session) -> Result<Value> {
        self.mark_model_asked();
        self.engine.models.callable(model, self.caller).await?.ask(variables, session).await
    }

    async fn call_connector(
        &self,
        id: &str,
        action: &str,
        variables: &Variables<'_>,
        session: &Session,
    ) -> Result<Value> {
        let (reply, is_from_model) =
            self.engine.models.call_connector(id, action, variables, session, self.caller).await?;
        if is_from_model {
            self.mark_model_asked();
        }
        Ok(reply)
    }

    async fn connector_write_target(
        &self,
        id: &str,
        action: &str,
        variables: &Variables<'_>,
    ) -> Result<Option<String>> {
        match self.engine.models.remote(id, self.caller).await {
            // The URL of one of the cluster's connectors is not known here, so any value may be part of it.
            Err(error) if error.code == Code::NotFound => {
                Ok(Some(format!("{:?}", payload::filled_where_possible(variables)?)))
            }
            remote => remote?.write_target(action, variables),
        }
    }
}
