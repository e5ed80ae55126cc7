//! What a run lets its tools reach, as the same caller.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::repairs::Looking;
use super::runner::Runner;
use crate::cluster::Session;
use crate::connectors::{Web, payload};
use crate::core::error::{Code, Result};
use crate::expr::template::Variables;
use crate::history::{History, Journal};
use crate::repair::{Job, Plan};
use crate::resources::models::Feature;
use crate::tools::{Entry, Host, Reply, RunParameters};
use crate::triage::Report;
use crate::triage::facts::GatherOptions;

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

    async fn triage(&self, cluster: &Session, options: &GatherOptions, stuck: Duration) -> Report {
        self.engine.triage(self.caller, cluster, options, stuck).await
    }

    async fn plan(&self, cluster: &Session, job: &Job) -> Result<Plan> {
        self.engine.repairs(self.caller, cluster, Looking::usual(cluster)?).plan(job).await
    }

    fn public_url(&self) -> Option<&str> {
        self.engine.public_url.as_deref()
    }

    async fn run_agent(&self, id: &str, parameters: RunParameters) -> Result<Reply> {
        self.run_nested(id, self.engine.agents.load(id, self.caller).await?, parameters, None).await
    }

    fn entries_as_text(&self, entries: &[Entry]) -> String {
        (self.engine.render_entries)(entries)
    }

    async fn predict(&self, model: &str, variables: &Variables<'_>, session: &Session) -> Result<Value> {
        self.mark_model_asked();
        self.engine.models.callable(model, self.caller).await?.ask(variables, session).await
    }

    async fn embed_with_own_model(
        &self,
        model: &str,
        text: &str,
        is_sparse: bool,
        session: &Session,
    ) -> Result<Option<Value>> {
        // Someone who may not use masthand's models may still search with the cluster's.
        if self.caller.require_stored_access().is_err() {
            return Ok(None);
        }
        let model = self.engine.models.callable(model, self.caller).await?;
        if !model.is_own() {
            return Ok(None);
        }
        Ok(model.embed(&[text.to_owned()], is_sparse, session).await?.pop())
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

    async fn call_mcp_tool(
        &self,
        connectors: Option<&str>,
        name: &str,
        arguments: &str,
        session: &Session,
    ) -> Result<String> {
        // Like a model's words, what an outside server says must not aim a later write.
        self.mark_model_asked();
        self.call_listed_mcp_tool(connectors, name, arguments, session).await
    }

    async fn web(&self) -> Result<Web> {
        self.mark_model_asked();
        self.engine.models.web(self.caller).await
    }

    async fn require_index_insight(&self) -> Result<()> {
        self.engine.models.require_switched_on(Feature::IndexInsight).await
    }
}
