//! The engine for a command that talks straight to a cluster, with no server.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::logging;
use super::usage::as_mistake;
use crate::api::render_entries;
use crate::cluster::Clusters;
use crate::config::access::Account;
use crate::config::settings::Settings;
use crate::core::error::{Code, Error};
use crate::core::owner::Owner;
use crate::expr::parameters::Parameters;
use crate::resources::{Caller, HistoryAccess, Role};
use crate::runtime::{AgentFile, Engine};
use crate::store::{Sqlite, Store};

#[derive(Clone, Copy, PartialEq)]
enum StoreUse {
    Full,
    Records,
    History,
    HistoryIfReadable,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct On {
    /// The name of a cluster in the settings [default: the one that --cluster names]
    #[arg(long, value_name = "NAME")]
    on: Option<String>,
}

pub struct Local {
    pub engine: Arc<Engine>,
    pub caller: Caller,
}

impl Local {
    /// Opens an engine that has the store's agents and models.
    pub fn with_store(settings: Settings) -> Result<Self> {
        Self::open(settings, StoreUse::Full)
    }

    /// Opens an engine that records what a person does.
    pub fn with_records(settings: Settings) -> Result<Self> {
        Self::open(settings, StoreUse::Records)
    }

    pub fn on(mut self, cluster: &On) -> Result<Self> {
        if let Some(name) = &cluster.on {
            self.caller.cluster = self.caller.cluster.on(name).map_err(as_mistake)?;
        }
        Ok(self)
    }

    /// Returns the name by which the history knows whoever runs the command.
    pub fn person() -> String {
        let names = ["MASTHAND_USER", "SUDO_USER", "USER", "USERNAME"].map(std::env::var);
        names.into_iter().flatten().find(|name| !name.is_empty()).unwrap_or_else(|| "the operator".to_owned())
    }

    /// Opens an engine that only reads the store.
    pub fn with_history(settings: Settings) -> Result<Self> {
        Self::open(settings, StoreUse::History)
    }

    /// Opens an engine that does not need the store, which may be what is broken.
    pub fn bare(settings: Settings) -> Result<Self> {
        Self::open(settings, StoreUse::HistoryIfReadable)
    }

    /// Returns a tool's answer as JSON text, and the notes on it.
    pub async fn ask_tool(&self, tool: &str, parameters: Parameters) -> Result<(String, Vec<String>)> {
        let (json, notes) = self.engine.ask_tool(tool, parameters, &self.caller).await.map_err(as_mistake)?;
        Ok((json, notes.sentences()))
    }

    fn open(settings: Settings, store_use: StoreUse) -> Result<Self> {
        let uses_store = store_use == StoreUse::Full;
        // A command that changes a cluster has no server to keep its audit log.
        logging::start(
            settings.json_logs,
            if store_use == StoreUse::Records { "warn,rmcp=off,audit=info" } else { "warn,rmcp=off" },
        );
        let links = settings.watch.links()?;
        let limits = settings.limits;
        let models = settings.models.into_settings(settings.store.folder().filter(|_| uses_store), false)?;
        let opened = match store_use {
            StoreUse::Full => settings.store.attach(),
            StoreUse::Records => settings.store.share(),
            StoreUse::History | StoreUse::HistoryIfReadable => settings.store.peek(),
        };
        let (store, store_failure): (Arc<dyn Store>, _) = match opened {
            Err(error) if store_use == StoreUse::HistoryIfReadable => {
                (Arc::new(Sqlite::in_memory()?), Some(error))
            }
            opened => (opened?, None),
        };
        let files = match &settings.agents {
            Some(folder) if uses_store => AgentFile::read_folder(folder, &limits)?,
            _ => Vec::new(),
        };
        let clusters = Clusters::new(settings.cluster, settings.named_clusters)
            .context("cannot set up the cluster's client")?;
        // Whoever can read the store's files or settings already has all that an admin has of it.
        let session = clusters.session(Account::of_person()?, None);
        let caller = Caller::new(session, Owner::Operator, Role::Admin, HistoryAccess::Everywhere);
        let mut engine = Engine::new(store, files, models, settings.mutes, limits, render_entries);
        engine.public_url = links.server().map(str::to_owned);
        if let Some(error) = store_failure {
            engine.history.set_unreadable(Error::new(Code::StoreUnavailable, format!("{error:#}")));
        }
        Ok(Self { engine: Arc::new(engine), caller })
    }
}
