//! The engine for a command that talks straight to a cluster, with no server.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::logging;
use super::usage::as_mistake;
use crate::api::render_entries;
use crate::cluster::Clusters;
use crate::config::access::Account;
use crate::config::settings::Settings;
use crate::core::owner::Owner;
use crate::expr::parameters::Parameters;
use crate::resources::{Caller, Role};
use crate::runtime::{AgentFile, Engine};
use crate::store::{Sqlite, Store};

pub struct Local {
    pub engine: Arc<Engine>,
    pub caller: Caller,
}

impl Local {
    /// Opens an engine that has the store's agents and models.
    pub fn with_store(settings: Settings) -> Result<Self> {
        Self::open(settings, true)
    }

    /// Opens an engine that does not touch the store, which may be what is broken.
    pub fn bare(settings: Settings) -> Result<Self> {
        Self::open(settings, false)
    }

    /// Returns a tool's answer as JSON text, and the notes on it.
    pub async fn ask_tool(&self, tool: &str, parameters: Parameters) -> Result<(String, Vec<String>)> {
        let (json, notes) = self.engine.ask_tool(tool, parameters, &self.caller).await.map_err(as_mistake)?;
        Ok((json, notes.sentences()))
    }

    fn open(settings: Settings, uses_store: bool) -> Result<Self> {
        logging::start(settings.json_logs, "warn,rmcp=off");
        let limits = settings.limits;
        let models = settings.models.into_settings(settings.store.folder().filter(|_| uses_store), false)?;
        let store: Arc<dyn Store> =
            if uses_store { settings.store.attach()? } else { Arc::new(Sqlite::in_memory()?) };
        let files = match &settings.agents {
            Some(folder) if uses_store => AgentFile::read_folder(folder, &limits)?,
            _ => Vec::new(),
        };
        let clusters = Clusters::new(settings.cluster, settings.named_clusters)
            .context("cannot set up the cluster's client")?;
        // Whoever can read the store's files or settings already has all that an admin has of it.
        let caller = Caller::new(clusters.session(Account::of_person()?, None), Owner::Operator, Role::Admin);
        Ok(Self { engine: Arc::new(Engine::new(store, files, models, limits, render_entries)), caller })
    }
}
