//! Reads the settings again for a running server. All of them are checked before any takes effect.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::cluster::Clusters;
use crate::config::flags::Flags;
use crate::core::reloadable::Reloadable;
use crate::runtime::{AgentFile, Engine};
use crate::watch::WatchOptions;

/// The parts of a server that a reload changes.
pub struct Reloader {
    pub flags: Flags,
    pub engine: Arc<Engine>,
    pub clusters: Arc<Clusters>,
    pub tls: Option<Arc<Reloadable<TlsAcceptor>>>,
    pub watcher: Option<(Arc<Clusters>, watch::Sender<Arc<WatchOptions>>)>,
    pub url: String,
}

impl Reloader {
    pub fn reload(&self) {
        match self.try_to_reload() {
            Ok(()) => tracing::info!("reloaded the mutes, receivers, runbooks, agent files and certificates"),
            Err(error) => tracing::error!(
                error = format!("{error:#}"),
                "cannot reload, so the settings from before stay in force"
            ),
        }
    }

    fn try_to_reload(&self) -> Result<()> {
        let settings = self.flags.clone().resolve()?;
        let limits = &self.engine.limits;
        ensure!(settings.tls.is_some() == self.tls.is_some(), "switching TLS on or off takes a restart");
        let files = settings
            .agents
            .map(|folder| AgentFile::read_folder(&folder, limits))
            .transpose()?
            .unwrap_or_default();
        let mut watching = None;
        if let Some((_, sender)) = &self.watcher {
            let interval = sender.borrow().interval;
            let mut options = settings.watch.options(interval, &files, limits)?;
            options.links.fall_back_to(&self.url);
            watching = Some((settings.watch.clusters(&settings.cluster, &settings.named_clusters)?, options));
        }
        let clusters = Clusters::new(settings.cluster, settings.named_clusters)
            .context("cannot set up the cluster's client")?;

        if settings.watch.interval != watching.as_ref().map(|(_, options)| options.interval) {
            tracing::warn!("a change of --watch takes a restart");
        }
        if let Some(((own_clusters, sender), (clusters, options))) = self.watcher.as_ref().zip(watching) {
            own_clusters.adopt_certificates(&clusters);
            sender.send_replace(Arc::new(options));
        }
        if let Some((own, reloaded)) = self.tls.as_ref().zip(settings.tls) {
            own.set(reloaded);
        }
        self.clusters.adopt_certificates(&clusters);
        self.engine.mutes.set(settings.mutes);
        log_notes(&files);
        self.engine.agents.set_files(files);
        Ok(())
    }
}

fn log_notes(files: &[AgentFile]) {
    for file in files {
        for note in file.notes() {
            tracing::warn!(agent = file.id, "{note}");
        }
    }
}
