//! `masthand serve`.

use std::io::IsTerminal;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use super::settings::Settings;
use crate::agent::Engine;
use crate::cluster::Cluster;
use crate::server::{self, Admission, App, HostPolicy};
use crate::store::Sqlite;

pub fn serve(settings: Settings) -> Result<()> {
    let filter = EnvFilter::try_from_env("MASTHAND_LOG").unwrap_or_else(|_| "warn,masthand=info".into());
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    // A program that embeds masthand may have its own subscriber.
    let _ = logs.with_ansi(std::io::stderr().is_terminal()).try_init();
    tokio::runtime::Runtime::new()?.block_on(run(settings))
}

async fn run(settings: Settings) -> Result<()> {
    let Settings { listen, data_dir, allowed_hosts, agent_roles, cluster } = settings;
    let (cluster_url, grace) = (cluster.url.clone(), cluster.timeout);
    let cluster = Arc::new(Cluster::new(cluster).context("cannot set up the cluster's client")?);
    let store = Sqlite::open(&data_dir)
        .with_context(|| format!("cannot use the data folder {}", data_dir.display()))?;
    let listener = TcpListener::bind(&listen)
        .await
        .with_context(|| format!("cannot listen on {listen}; choose another --listen"))?;
    let address = listener.local_addr()?;
    let hosts =
        if address.ip().is_loopback() { HostPolicy::LocalAnd(allowed_hosts) } else { HostPolicy::Any };
    let app = App {
        engine: Arc::new(Engine::new(Arc::new(store))),
        admission: Admission::new(agent_roles, address.ip().is_loopback()),
        cluster,
        hosts,
    };

    let mut signals = Signals::listen()?;
    let (stop, stopped) = tokio::sync::oneshot::channel();
    tracing::info!(cluster = %cluster_url, data_dir = %data_dir.display(), "listening on http://{address}");
    let give_up = async {
        signals.next().await;
        tracing::info!("shutting down once the requests in flight are answered");
        let _ = stop.send(());
        // A second signal, or a client that never finishes its request, must not hold the exit.
        let _ = tokio::time::timeout(grace + std::time::Duration::from_secs(1), signals.next()).await;
    };
    tokio::select! {
        served = server::serve(app, listener, async { drop(stopped.await) }) => served?,
        () = give_up => tracing::warn!("stopped with requests still in flight"),
    }
    Ok(())
}

/// Ctrl-C, and a service manager's request to stop.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn listen() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
