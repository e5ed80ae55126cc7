//! `masthand serve`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::OptionFuture;
use tokio::net::TcpListener;

use super::reload::Reloader;
use super::signals;
use crate::api::{self, Admission, App, HostPolicy, Keys};
use crate::cluster::Clusters;
use crate::config::flags::Flags;
use crate::config::settings::{Settings, StoreSettings};
use crate::core::owner::Owner;
use crate::core::reloadable::Reloadable;
use crate::repair::Ledger;
use crate::resources::{Caller, HistoryAccess, Role, retention};
use crate::runtime::{AgentFile, Engine, Looking};
use crate::store::Store;
use crate::watch::Watcher;

pub async fn serve(flags: Flags) -> Result<()> {
    let Settings {
        listen,
        tls,
        json_logs,
        allowed_hosts,
        agent_roles,
        reader_roles,
        history_roles,
        keys,
        cluster,
        named_clusters,
        store,
        retention,
        agents,
        models,
        mutes,
        limits,
        watch,
    } = flags.clone().resolve()?;
    super::logging::start(json_logs, "warn,rmcp=off,masthand=info,audit=info");
    // The usual soft limit of 1,024 would let idle connections shut others out.
    let _ = rlimit::increase_nofile_limit(1 << 20);

    let nodes = cluster.nodes.iter().map(|node| node.as_str()).collect::<Vec<_>>().join(",");
    let grace = cluster.timeout;
    let folder = store.folder().map(std::path::Path::to_owned);
    let files =
        agents.map(|folder| AgentFile::read_folder(&folder, &limits)).transpose()?.unwrap_or_default();
    let mut watching = None;
    if let Some(interval) = watch.interval {
        watching =
            Some((watch.clusters(&cluster, &named_clusters)?, watch.options(interval, &files, &limits)?));
    }
    let clusters = Clusters::new(cluster, named_clusters).context("cannot set up the cluster's client")?;
    let file_notes: Vec<_> = files.iter().map(|file| (file.id.clone(), file.notes())).collect();
    let lacks_key = matches!(store, StoreSettings::OpenSearch { cipher: None, .. });
    let store = store.open()?;
    // A disk that is too full for the database has no room for a new key either, and the watcher needs neither.
    let has_room = folder.is_none() || store.prepare().await.is_ok();
    let models = models.into_settings(folder.as_deref(), has_room)?;
    let mut engine = Engine::new(store.clone(), files, models, mutes, limits, api::render_entries);

    let addresses = addresses(&listen, keys.as_ref()).await?;
    let on_loopback = is_loopback(&addresses);
    let listener = TcpListener::bind(&addresses[..]).await.with_context(|| cannot_listen(&listen))?;
    let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr()?);
    let mut links = watch.links()?;
    links.fall_back_to(&url);
    engine.public_url = links.server().map(str::to_owned);
    let engine = Arc::new(engine);
    tokio::spawn(keep_tidying_up(engine.clone(), clusters.clone()));
    let app = App {
        engine: engine.clone(),
        admission: match keys {
            Some(keys) => Admission::by_key(keys, &history_roles),
            None => Admission::by_cluster(agent_roles, reader_roles, history_roles, on_loopback),
        },
        clusters: clusters.clone(),
        hosts: if on_loopback { HostPolicy::LocalAnd(allowed_hosts) } else { HostPolicy::Any },
    };

    let tls = tls.map(|tls| Arc::new(Reloadable::new(tls)));
    let watching = watching.map(|(clusters, mut options)| {
        options.links.fall_back_to(&url);
        (clusters, tokio::sync::watch::Sender::new(Arc::new(options)))
    });
    let reloader = Reloader {
        flags,
        engine: engine.clone(),
        clusters,
        tls: tls.clone(),
        watcher: watching.clone(),
        url: url.clone(),
    };
    signals::on_hangup(move || reloader.reload())?;
    let mut signals = signals::Stop::listen()?;
    let (stop, mut stopped) = tokio::sync::watch::channel(());
    tracing::info!(cluster = nodes, "listening on {url}");
    for (agent, notes) in file_notes {
        for note in notes {
            tracing::warn!(agent, "{note}");
        }
    }
    if lacks_key {
        tracing::warn!(
            "tasks, memories and the history are not encrypted, so whoever can read the store's indexes can \
             read every question, answer and finding. Set MASTHAND_SECRET_KEY"
        );
    }
    if watching.is_none()
        && (!watch.notify.is_empty() || watch.heartbeat.is_some() || !watch.runbooks.is_empty())
    {
        tracing::warn!("nothing is watched and nobody is notified, because --watch is off");
    }
    let watcher = watching.map(|(clusters, options)| {
        let options = options.subscribe();
        tokio::spawn(
            Watcher { engine: engine.clone(), store: store.clone(), clusters, options }.run(stopped.clone()),
        )
    });
    tokio::spawn(prepare_store(store));
    tokio::spawn(async move {
        retention::enforce(retention, &engine.tasks, &engine.memories, &engine.containers).await
    });

    let give_up = async {
        signals.next().await;
        tracing::info!("shutting down once the requests in flight are answered");
        let _ = stop.send(());
        // A second signal, or a client that never finishes its request, must not hold the exit.
        let _ = tokio::time::timeout(grace + Duration::from_secs(1), signals.next()).await;
    };
    let finish = async {
        let serving = async {
            api::serve(app, listener, tls, async { drop(stopped.changed().await) }).await;
            Ok(())
        };
        // A server that only seemed to be watching would be worse than none.
        let watching = async { OptionFuture::from(watcher).await.transpose().context("the watcher failed") };
        tokio::try_join!(serving, watching)
    };
    tokio::select! {
        outcome = finish => {
            outcome?;
        }
        () = give_up => tracing::warn!("stopped with requests still in flight"),
    }
    Ok(())
}

fn cannot_listen(listen: &str) -> String {
    format!("cannot listen on {listen}; choose another --listen")
}

fn is_loopback(addresses: &[SocketAddr]) -> bool {
    addresses.iter().all(|address| address.ip().is_loopback())
}

/// Returns the addresses of `--listen`, unless listening there would hand out masthand's account.
pub async fn addresses(listen: &str, keys: Option<&Keys>) -> Result<Vec<SocketAddr>> {
    let addresses: Vec<_> =
        tokio::net::lookup_host(listen).await.with_context(|| cannot_listen(listen))?.collect();
    ensure!(
        is_loopback(&addresses) || keys.is_none_or(|keys| !keys.is_empty()),
        "with an [account] and no [[api_keys]], masthand listens on loopback only: anyone who reached it could use that account"
    );
    Ok(addresses)
}

/// This happens while the server is already answering, because the store may be down at start.
async fn prepare_store(store: Arc<dyn Store>) {
    while let Err(error) = store.prepare().await {
        tracing::warn!(%error, "the store cannot be fully used");
        tokio::time::sleep(Duration::from_secs(60)).await;
    }
}

/// Puts back what runs have left that were cut off. A cluster that wants a person's own login refuses
/// this, and what is left there stays a finding.
async fn keep_tidying_up(engine: Arc<Engine>, clusters: Arc<Clusters>) {
    loop {
        tokio::time::sleep(Duration::from_secs(15)).await;
        if !Ledger::read(&engine.history).await.is_ok_and(|ledger| ledger.has_anything_abandoned()) {
            continue;
        }
        let caller = Caller::new(
            clusters.session(None, None),
            Owner::Operator,
            Role::Admin,
            HistoryAccess::Everywhere,
        );
        for session in caller.cluster.cluster_names().into_iter().flat_map(|name| caller.cluster.on(name)) {
            let tidy = async {
                engine.repairs(&caller, &session, Looking::usual(&session)?).tidy_up(|_| true).await
            };
            match tidy.await {
                Ok(runs) => runs.iter().for_each(|run| tracing::info!(run = run.id, "{}", run.message)),
                Err(error) => {
                    tracing::debug!(cluster = session.cluster_name(), %error, "cannot tidy up after a run")
                }
            }
        }
    }
}
