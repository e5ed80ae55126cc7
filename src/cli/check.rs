//! `masthand check`: tries what the settings name, and says what is missing. It changes nothing and pages nobody.

use std::process::ExitCode;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};

use super::serve;
use super::terminal::{Paint, one_line, print};
use crate::cluster::rights::{self, RIGHTS, Trial};
use crate::cluster::{Clusters, Identity, Request, Session};
use crate::config::access::Account;
use crate::config::flags::Flags;
use crate::config::settings::{Settings, StoreSettings};
use crate::config::watch::WatchSettings;
use crate::core::error::Code;
use crate::history::History;
use crate::runtime::AgentFile;
use crate::store::Collection;

/// Each line is printed as soon as it is known, because a cluster that is silent takes its time.
#[derive(Default)]
struct Checklist {
    missing: usize,
}

impl Checklist {
    fn line(paint: Paint, word: &str, subject: &str, text: &str) -> Result<()> {
        print(&format!("{} {}", paint.apply(&format!("{word:7}")), one_line(&format!("{subject}: {text}"))))
    }

    fn ok(&self, subject: &str, text: &str) -> Result<()> {
        Self::line(Paint::Good, "ok", subject, text)
    }

    fn note(&self, subject: &str, text: &str) -> Result<()> {
        Self::line(Paint::Doubtful, "note", subject, text)
    }

    fn missing(&mut self, subject: &str, text: &str) -> Result<()> {
        self.missing += 1;
        Self::line(Paint::Bad, "missing", subject, text)
    }

    /// Lists a failure as missing, so that the checks after it still run.
    fn require<T>(&mut self, subject: &str, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(error) => self.missing(subject, &format!("{error:#}")).map(|()| None),
        }
    }
}

pub async fn check(flags: Flags) -> Result<ExitCode> {
    let Settings { cluster, named_clusters, store, agents, limits, watch, listen, keys, .. } =
        flags.resolve()?;
    let mut list = Checklist::default();
    list.require("The server", serve::addresses(&listen, keys.as_ref()).await)?;
    let files = agents.map(|folder| AgentFile::read_folder(&folder, &limits)).transpose();
    let files = list.require("Agent files", files)?.flatten().unwrap_or_default();
    for file in &files {
        file.notes().iter().try_for_each(|note| list.note(&format!("Agent {}", file.id), note))?;
    }

    let mut logins = Vec::new();
    if watch.interval.is_some() {
        list.require("Runbooks", watch.runbooks(&files, &limits))?;
        if let Some(clusters) = list.require("The watcher", watch.clusters(&cluster, &named_clusters))? {
            logins.push(("for the watcher", clusters.session(None, None)));
        }
    }
    logins
        .push(("for callers", Clusters::new(cluster, named_clusters)?.session(Account::of_person()?, None)));
    for name in logins[0].1.cluster_names() {
        for (user, session) in &logins {
            if !check_cluster(&mut list, &format!("Cluster {name}"), user, &session.on(name)?).await? {
                break;
            }
        }
    }
    if watch.has_canary {
        list.note("The canary", "Its writes were not tried. They need indices:data/write/bulk, and indices_all on masthand-canary.")?;
    }
    if watch.verify_backup_every.is_some() {
        list.note("Backup tests", "They were not tried. They need cluster:admin/snapshot/restore, and indices_all on masthand-verify-*.")?;
    }
    check_store(&mut list, store).await?;
    check_receivers(&mut list, &watch).await?;

    if list.missing == 0 {
        print("\nNothing is missing.")?;
        return Ok(ExitCode::SUCCESS);
    }
    print(&format!("\nMissing: {}.", list.missing))?;
    Ok(ExitCode::FAILURE)
}

/// Returns whether another login could come to another result.
async fn check_cluster(list: &mut Checklist, cluster: &str, user: &str, session: &Session) -> Result<bool> {
    let subject = &format!("{cluster}, {user}");
    let identity = match session.identity().await {
        Ok(identity) => identity,
        Err(error) if error.code == Code::Unauthenticated && session.authorization().is_none() => {
            list.note(
                subject,
                "Each brings their own login. To try one, set MASTHAND_USER and MASTHAND_PASSWORD.",
            )?;
            return Ok(true);
        }
        Err(error) => {
            list.missing(if error.is_silence() { cluster } else { subject }, &error.message)?;
            return Ok(!error.is_silence());
        }
    };
    let (subject, login) = match &*identity {
        Identity::Unsecured => (cluster, "has no Security plugin".to_owned()),
        Identity::User(user) => (subject.as_str(), format!("knows the user {}", user.user_name)),
    };
    list.ok(subject, &format!("{} answers, and {login}.", session.address()))?;

    let nodes = session.on_each_node();
    for (node, number) in nodes.iter().zip(1..).filter(|_| nodes.len() > 1) {
        if let Err(error) = node.send(Request::get("_cluster/health?local=true")).await {
            list.missing(subject, &format!("URL number {number} does not work. {error}"))?;
        }
    }

    let mut refused: IndexMap<&str, IndexSet<String>> = IndexMap::new();
    let [mut granted, mut absent, mut failed] = [(); 3].map(|()| IndexSet::new());
    let missing_before = list.missing;
    for right in RIGHTS {
        match right.try_on(session).await {
            Trial::Granted => _ = granted.insert(right.purpose),
            Trial::Absent => _ = absent.insert(right.purpose),
            Trial::Refused(error) => {
                _ = refused.entry(right.purpose).or_default().insert(rights::remedy(right, &error))
            }
            Trial::Failed(error) => {
                if failed.insert(right.purpose) {
                    list.missing(subject, &format!("{} could not be tried. {error}", right.purpose))?;
                }
                if error.is_silence() {
                    return Ok(false);
                }
            }
        }
    }
    for (purpose, actions) in &refused {
        list.missing(
            subject,
            &format!("{purpose} is refused. Grant {}", Vec::from_iter(actions.iter().cloned()).join(", ")),
        )?;
    }
    // This setting turns a refusal into an empty answer, so the trials prove nothing about indexes.
    if let Some(gap) = list.require(subject, session.hidden_indexes().await.map_err(Into::into))?.flatten() {
        list.note(subject, &format!("{gap} Check by hand that the role has its actions on every index."))?;
    } else if list.missing == missing_before {
        list.ok(
            subject,
            &format!("It allows all reads of {}.", Vec::from_iter(granted.iter().copied()).join(", ")),
        )?;
    }
    absent.retain(|purpose| !granted.contains(purpose) && !refused.contains_key(purpose));
    if !absent.is_empty() {
        list.note(subject, &format!("It does not have {}.", Vec::from_iter(absent).join(", ")))?;
    }
    Ok(identity.is_secured())
}

async fn check_store(list: &mut Checklist, store: StoreSettings) -> Result<()> {
    let place = store.folder().map_or("Its cluster".to_owned(), |folder| folder.display().to_string());
    let read = async {
        // The folder may not exist yet, and then the server has to be able to make it.
        if let Some(nearest) =
            store.folder().map(std::path::absolute).transpose()?.as_deref().and_then(nearest_existing)
        {
            tempfile::tempfile_in(nearest)
                .map_err(|error| anyhow::anyhow!("cannot write in {}: {error}", nearest.display()))?;
        }
        let is_remote = store.folder().is_none();
        let store = store.peek()?;
        // Deleting a record that does not exist takes the right to write, and changes nothing.
        if is_remote {
            store.delete(Collection::History, "absent-for-masthand-check").await?;
        }
        anyhow::Ok(History::new(store).journal("default").await?)
    };
    if list.require("Store", read.await)?.is_some() {
        list.ok("Store", &format!("{place} can be used."))?;
    }
    Ok(())
}

fn nearest_existing(folder: &std::path::Path) -> Option<&std::path::Path> {
    folder.ancestors().find(|folder| folder.exists())
}

async fn check_receivers(list: &mut Checklist, watch: &WatchSettings) -> Result<()> {
    if list.require("The watcher", watch.heartbeat())?.flatten().is_some() {
        list.note("The heartbeat", "It was not called, because that would say that the watcher is running.")?;
    }
    list.require("The watcher", watch.links())?;
    let Some(receivers) = list.require("Receivers", watch.receivers())? else { return Ok(()) };
    for receiver in &receivers {
        let subject = &format!("Receiver {}", receiver.name);
        match receiver.reach().await {
            Ok(()) => list.ok(subject, "It answers. To send it a message, run masthand test-notify.")?,
            Err(failure) => list.missing(subject, &failure.reason)?,
        }
    }
    match (watch.interval, receivers.is_empty()) {
        (Some(_), true) => list.note("Receivers", "There is no [[notify]], so the watcher pages nobody."),
        (None, false) => {
            list.missing("The watcher", "It is off, so no receiver is ever notified. Set watch = \"30s\".")
        }
        (None, true) => {
            list.note("The watcher", "It is off. To keep a history and be paged, set watch = \"30s\".")
        }
        (Some(_), false) => Ok(()),
    }
}
