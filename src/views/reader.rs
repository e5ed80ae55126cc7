//! Reads one cluster for a view, as the caller and under the limits and the audit log of any run.

use serde::de::DeserializeOwned;

use crate::cluster::Session;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::expr::parameters::Parameters;
use crate::resources::Caller;
use crate::runtime::{Audit, Engine, Look};
use crate::triage::facts::GatherOptions;
use crate::triage::{Report, STUCK_AFTER};

pub struct Reader<'a> {
    engine: &'a Engine,
    caller: &'a Caller,
    pub session: Session,
}

impl<'a> Reader<'a> {
    pub fn new(engine: &'a Engine, caller: &'a Caller) -> Self {
        Self { engine, caller, session: caller.cluster.clone() }
    }

    /// Returns a reader for each cluster in the settings.
    pub fn of_every_cluster(&self) -> Vec<Self> {
        let sessions = self.session.cluster_names().into_iter().flat_map(|name| self.session.on(name));
        sessions.map(|session| Self { session, ..*self }).collect()
    }

    pub fn cluster(&self) -> &str {
        self.session.cluster_name()
    }

    /// Runs a tool, and returns its answer as JSON text.
    pub async fn ask_for_text(&self, tool: &str, mut parameters: Parameters) -> Result<(String, Notes)> {
        parameters.insert("cluster".to_owned(), self.cluster().to_owned());
        Box::pin(self.engine.ask_tool(tool, parameters, self.caller)).await
    }

    /// Runs a tool with those of the parameters that have a value.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        tool: &str,
        given: &[(&str, Option<&str>)],
    ) -> Result<(T, Notes)> {
        let given = given.iter().filter_map(|(name, value)| Some(((*name).to_owned(), (*value)?.to_owned())));
        let parameters = given.collect();
        let (json, notes) = self.ask_for_text(tool, parameters).await?;
        Ok((parse(&json)?, notes))
    }

    /// `since` is where recent anomalies begin, in epoch milliseconds.
    pub async fn triage(&self, since: Option<i64>) -> Result<Report> {
        let options = GatherOptions::new(since, None, None, self.session.limits())?;
        let examine =
            async |session| Ok(self.engine.triage(self.caller, &session, &options, STUCK_AFTER).await);
        self.read("TriageTool", examine).await
    }

    /// Returns the facts that triage rests on, so that every page shares a read with it.
    pub async fn look(&self) -> Result<Look> {
        let options = GatherOptions::new(None, None, None, self.session.limits())?;
        self.read("indexes", async |session| Ok(self.engine.look(self.caller, &session, &options).await))
            .await
    }

    /// Does reads that no tool offers. `view` stands for the tool's name in the audit log.
    pub async fn read<T, Work>(&self, view: &str, work: impl FnOnce(Session) -> Work) -> Result<T>
    where
        Work: Future<Output = Result<T>>,
    {
        let mut session = self.session.for_step();
        session.permit.restrict_to_reads("a view only reads");
        let permit = session.permit.clone();
        let audit = Audit::new(Some(&self.caller.owner), view, &permit);
        audit.record(self.engine.as_run(Box::pin(work(session)))).await
    }
}

pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::internal(error.to_string()))
}
