//! The ways in over HTTP and standard input, each in a folder of its own, and what they share.

mod ag_ui;
mod auth;
mod console;
mod event_stream;
mod listen;
mod mcp;
mod ml_commons;
mod mutes;
mod operations;
mod proxy;
mod reply_body;
mod request;
mod service;

use std::sync::Arc;

pub use auth::origin::HostPolicy;
pub use auth::{Admission, Keys};
pub use mcp::serve_stdio;
pub use ml_commons::inference::of_entries as render_entries;
use service::Service;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::cluster::Clusters;
use crate::core::reloadable::Reloadable;
use crate::runtime::Engine;

pub struct App {
    pub engine: Arc<Engine>,
    pub admission: Admission,
    pub clusters: Arc<Clusters>,
    pub hosts: HostPolicy,
}

type Shared = Arc<App>;

/// Serves until `shutdown` resolves, the requests in flight have been answered, and the running
/// tasks have ended.
pub async fn serve(
    app: App,
    listener: TcpListener,
    tls: Option<Arc<Reloadable<TlsAcceptor>>>,
    shutdown: impl Future<Output = ()>,
) {
    let engine = app.engine.clone();
    let taking_over = tokio::spawn(engine.clone().take_over_inferences(app.clusters.session(None, None)));
    listen::accept(listener, tls, Service::new(Arc::new(app)), shutdown).await;
    taking_over.abort();
    engine.drained().await;
}
