//! The watcher: runs triage at an interval, keeps the history, and tells receivers what it finds.

mod backups;
mod baselines;
mod canary;
mod clock;
mod delivery;
mod incidents;
mod inventory;
mod lease;
mod liveness;
mod options;
mod outbox;
pub mod receivers;
mod recorder;
mod runbooks;
mod sampler;
mod state;
mod steady_clock;
#[cfg(test)]
mod tests;
mod trend;

use std::sync::Arc;
use std::time::Duration;

use delivery::Delivery;
use futures_util::future::{OptionFuture, join_all};
use http::HeaderValue;
use lease::{Election, Lease};
use liveness::Liveness;
pub use options::WatchOptions;
pub use runbooks::Runbook;
use sampler::Sampler;
use tokio::sync::watch;

use crate::cluster::{Clusters, Session};
use crate::runtime::Engine;
use crate::store::Store;

const LAST_MESSAGES_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Watcher {
    pub engine: Arc<Engine>,
    pub store: Arc<dyn Store>,
    /// These are the clusters as the watcher's own accounts reach them.
    pub clusters: Arc<Clusters>,
    /// A reload sends new options, which have the same interval.
    pub options: watch::Receiver<Arc<WatchOptions>>,
}

impl Watcher {
    /// Watches every cluster until `stop` changes, and then hands each over to any other replica.
    pub async fn run(self, stop: watch::Receiver<()>) {
        let mut session = self.unrestricted_session();
        session.permit.restrict_to_reads("the watcher only reads");
        let sessions: Vec<_> =
            session.cluster_names().into_iter().flat_map(|name| session.on(name)).collect();
        let clusters: Vec<_> = sessions
            .iter()
            .map(|session| Liveness::new(session.cluster_name(), &self.engine.metrics))
            .collect();
        let watches = sessions
            .iter()
            .zip(&clusters)
            .map(|(session, liveness)| self.watch(session, liveness, stop.clone()));
        tokio::select! {
            _ = join_all(watches) => {}
            () = self.send_heartbeats(&clusters) => {}
        }
    }

    async fn send_heartbeats(&self, clusters: &[Liveness<'_>]) {
        let mut reloads = self.options.clone();
        loop {
            let options = reloads.borrow_and_update().clone();
            tokio::select! {
                () = liveness::send_heartbeats(clusters, &options) => {}
                Ok(()) = reloads.changed() => {}
            }
        }
    }

    fn unrestricted_session(&self) -> Session {
        self.clusters.session(None, Some(HeaderValue::from_static("masthand-watcher")))
    }

    async fn watch(&self, session: &Session, liveness: &Liveness<'_>, mut stop: watch::Receiver<()>) {
        let cluster = session.cluster_name();
        let interval = self.options.borrow().interval;
        let election = Election::new(&*self.store, cluster, &self.engine.node_id, interval);
        loop {
            let lease = tokio::select! {
                lease = election.acquire(|state| liveness.show(state, false)) => lease,
                _ = stop.changed() => return,
            };
            tracing::info!(cluster, "watching every {interval:?}");
            // A message that is cut off on its way would be sent again by the next watcher.
            let stopped = async {
                let _ = stop.changed().await;
                drop(tokio::time::timeout(LAST_MESSAGES_TIMEOUT, lease.sending.write()).await);
            };
            tokio::select! {
                () = lease.keep_renewing() => tracing::warn!(cluster, "another replica has taken over the watch"),
                () = self.work(session, &lease, liveness) => {}
                () = stopped => break lease.release().await,
            }
        }
    }

    /// Never returns.
    async fn work(&self, session: &Session, lease: &Lease<'_>, liveness: &Liveness<'_>) {
        let (sampled, news) = watch::channel(());
        let sampler =
            Sampler::new(&self.engine, session, self.unrestricted_session(), lease, self.options.clone());
        let writing = self.unrestricted_session().on(session.cluster_name()).ok();
        let verifying = OptionFuture::from(
            writing.map(|session| backups::keep_verifying(&self.engine, session, self.options.clone())),
        );
        tokio::join!(Box::pin(sampler.run(liveness, &sampled)), self.deliver(lease, news), verifying);
    }

    /// Never returns. Each receiver is served by itself, so a slow one holds up neither samples nor others.
    async fn deliver(&self, lease: &Lease<'_>, news: watch::Receiver<()>) {
        let mut reloads = self.options.clone();
        loop {
            let options = reloads.borrow_and_update().clone();
            let deliveries = options
                .receivers
                .iter()
                .map(|receiver| Delivery { receiver, links: &options.links, lease }.run(news.clone()));
            let deliver = async {
                join_all(deliveries).await;
                std::future::pending().await
            };
            let reloaded = async {
                if reloads.changed().await.is_err() {
                    std::future::pending::<()>().await;
                }
                drop(tokio::time::timeout(LAST_MESSAGES_TIMEOUT, lease.sending.write()).await);
            };
            tokio::select! {
                () = deliver => {}
                () = reloaded => {}
            }
        }
    }
}
