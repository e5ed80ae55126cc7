//! What a tool may use while it runs.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::arguments::RunParameters;
use super::output::{Entry, Reply};
use crate::cluster::Session;
use crate::connectors::Web;
use crate::core::error::Result;
use crate::core::limits::Limits;
use crate::expr::template::Variables;
use crate::history::{History, Journal};
use crate::repair::{Job, Plan};
use crate::triage::Report;
use crate::triage::facts::GatherOptions;

pub struct Context<'a> {
    pub cluster: &'a Session,
    pub host: &'a dyn Host,
    /// The name that the tool goes by in this run.
    pub step: &'a str,
    /// Whether a model will read the output.
    pub for_model: bool,
    /// The ID of the model of the tool's agent, if it has one.
    pub agent_model: Option<&'a str>,
    pub scratchpad: &'a Scratchpad,
}

impl Context<'_> {
    pub fn limits(&self) -> &Limits {
        self.cluster.limits()
    }
}

/// Lets a tool reach the history, and the registered agents, models and connectors, as the same caller.
#[async_trait]
pub trait Host: Sync {
    /// Returns the journal of a session's cluster, or `None` if it has never been watched. Fails
    /// unless the caller may see its history.
    async fn journal(&self, cluster: &Session) -> Result<Option<Journal>>;

    /// Only a caller who was given a cluster's journal may be shown the rest of its history.
    fn history(&self) -> &History;

    async fn triage(&self, cluster: &Session, options: &GatherOptions, stuck: Duration) -> Report;

    /// A tool can have a plan made, and has no way to have one run.
    async fn plan(&self, cluster: &Session, job: &Job) -> Result<Plan>;
    fn public_url(&self) -> Option<&str>;
    async fn run_agent(&self, id: &str, parameters: RunParameters) -> Result<Reply>;

    /// Returns entries as the text that later steps and filters see of them.
    fn entries_as_text(&self, entries: &[Entry]) -> String;

    async fn predict(&self, model: &str, variables: &Variables<'_>, session: &Session) -> Result<Value>;

    /// Returns a text's embedding, or `None` if the model is not one of masthand's.
    async fn embed_with_own_model(
        &self,
        model: &str,
        text: &str,
        is_sparse: bool,
        session: &Session,
    ) -> Result<Option<Value>>;

    /// `connectors` is the agent's `mcp_connectors`.
    async fn call_mcp_tool(
        &self,
        connectors: Option<&str>,
        name: &str,
        arguments: &str,
        session: &Session,
    ) -> Result<String>;

    async fn web(&self) -> Result<Web>;

    async fn require_index_insight(&self) -> Result<()>;

    async fn call_connector(
        &self,
        id: &str,
        action: &str,
        variables: &Variables<'_>,
        session: &Session,
    ) -> Result<Value>;

    /// Returns the method and URL that a connector's action would be sent with, or `None` for a GET.
    async fn connector_write_target(
        &self,
        id: &str,
        action: &str,
        variables: &Variables<'_>,
    ) -> Result<Option<String>>;
}

/// The notes that the scratchpad tools keep during a run.
#[derive(Default)]
pub struct Scratchpad(Mutex<Vec<String>>);

impl Scratchpad {
    /// Returns the notes, which start as `earlier` if there are none yet.
    pub(super) fn open(&self, earlier: Option<Vec<String>>) -> MutexGuard<'_, Vec<String>> {
        let mut notes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if notes.is_empty() {
            *notes = earlier.unwrap_or_default();
        }
        notes
    }
}
