//! The engine for a command that talks straight to a cluster, with no server.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::cluster::Clusters;
use crate::config::access::Account;
use crate::config::settings::Settings;
use crate::core::owner::Owner;
use crate::expr::fields::Parameters;
use crate::resources::{Caller, Role};
use crate::runtime::{AgentFiles, Engine};
use crate::store::{Sqlite, Store};

pub struct Local {
    pub engine: Arc<Engine>,
    pub caller: Caller,
}

impl Local {
    /// With the agents and models of the store.
    pub fn with_store(settings: Settings) -> Result<Self> {
        Self::open(settings, true)
    }

    /// Without touching the store, which may be what is broken.
    pub fn bare(settings: Settings) -> Result<Self> {
        Self::open(settings, false)
    }

    pub async fn ask_tool(&self, kind: &str, parameters: Parameters) -> Result<(String, Vec<String>)> {
        Ok(self.engine.ask_tool(kind, parameters, &self.caller).await?)
    }

    fn open(settings: Settings, stored: bool) -> Result<Self> {
        super::serve::start_logging(settings.json_logs, "warn,rmcp=off");
        let models = settings.models.into_settings(settings.store.folder().filter(|_| stored), false)?;
        let store: Arc<dyn Store> =
            if stored { settings.store.attach()? } else { Arc::new(Sqlite::in_memory()?) };
        let files = settings
            .agents
            .as_deref()
            .filter(|_| stored)
            .map(AgentFiles::read)
            .transpose()?
            .unwrap_or_default();
        let clusters = Clusters::new(settings.cluster, settings.named_clusters)
            .context("cannot set up the cluster's client")?;
        // Whoever can read the store's files or settings already has all that an admin has of it.
        let caller = Caller::new(clusters.session(Account::of_person()?, None), Owner::Operator, Role::Admin);
        Ok(Self { engine: Arc::new(Engine::new(store, files, models)), caller })
    }
}
