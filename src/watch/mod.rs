//! The watcher: runs triage at an interval, keeps the history, and tells receivers what it finds.

mod alarms;
mod delivery;
mod habits;
mod inventory;
mod options;
mod outbox;
mod pulse;
pub mod receivers;
mod recorder;
mod runbooks;
mod sampler;
mod shift;
mod state;
#[cfg(test)]
mod tests;
mod trend;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http::HeaderValue;
pub use options::WatchOptions;
use pulse::Pulse;
pub use runbooks::Runbook;
use sampler::Sampler;
use shift::{Roster, Shift};
use tokio::sync::watch;

use crate::cluster::{Clusters, Session};
use crate::runtime::Engine;
use crate::store::Store;

const LAST_MESSAGES_PATIENCE: Duration = Duration::from_secs(5);

pub struct Watcher {
    pub engine: Arc<Engine>,
    pub store: Arc<dyn Store>,
    /// These are the clusters as the watcher's own accounts reach them.
    pub clusters: Arc<Clusters>,
    pub options: WatchOptions,
}

impl Watcher {
    /// Watches every cluster until `stop` changes, and then hands each over to any other replica.
    pub async fn run(self, stop: watch::Receiver<()>) {
        let mut session = self.clusters.session(None, Some(HeaderValue::from_static("masthand-watcher")));
        session.permit.restrict_to_reads("the watcher only reads");
        let sessions: Vec<_> =
            session.cluster_names().into_iter().flat_map(|name| session.on(name)).collect();
        let pulses: Vec<_> =
            sessions.iter().map(|session| Pulse::new(session.cluster_name(), &self.engine.metrics)).collect();
        let watches =
            sessions.iter().zip(&pulses).map(|(session, pulse)| self.watch(session, pulse, stop.clone()));
        tokio::select! {
            _ = join_all(watches) => {}
            () = pulse::send_heartbeats(&pulses, &self.options) => {}
        }
    }

    async fn watch(&self, session: &Session, pulse: &Pulse<'_>, mut stop: watch::Receiver<()>) {
        let cluster = session.cluster_name();
        let roster = Roster::new(&*self.store, cluster, &self.engine.node_id, self.options.interval);
        loop {
            let shift = tokio::select! {
                shift = roster.wait_for_turn(|state| pulse.show(state, false)) => shift,
                _ = stop.changed() => return,
            };
            tracing::info!(cluster, "watching every {:?}", self.options.interval);
            // A message that is cut off on its way would be sent again by the next watcher.
            let stopped = async {
                let _ = stop.changed().await;
                drop(tokio::time::timeout(LAST_MESSAGES_PATIENCE, shift.sending.write()).await);
            };
            tokio::select! {
                () = shift.keep() => tracing::warn!(cluster, "another replica has taken over the watch"),
                () = self.work(session, &shift, pulse) => {}
                () = stopped => break shift.hand_over().await,
            }
        }
    }

    /// Never returns. Each receiver is served by itself, so a slow one holds up neither samples nor others.
    async fn work(&self, session: &Session, shift: &Shift<'_>, pulse: &Pulse<'_>) {
        let (sampled, news) = watch::channel(());
        let receivers = self.options.receivers.iter();
        let deliveries =
            receivers.map(|receiver| delivery::serve(receiver, &self.options.links, shift, news.clone()));
        let sampler = Sampler::new(&self.engine, session, shift, &self.options);
        tokio::join!(Box::pin(sampler.run(pulse, &sampled)), join_all(deliveries));
    }
}
