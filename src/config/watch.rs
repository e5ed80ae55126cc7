//! The watcher's settings. Their secrets are read only by a command that needs them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::access::Account;
use crate::cluster::{Clusters, Credentials, Options};
use crate::core::limits::Limits;
use crate::core::secret::SecretSource;
use crate::runtime::{AgentFile, looks_like_agent_file};
use crate::triage::Severity;
use crate::watch::receivers::{Endpoint, Kind, Links, Receiver, pagerduty};
use crate::watch::{Runbook, WatchOptions};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotifyTable {
    kind: String,
    url: Option<SecretSource>,
    #[serde(alias = "integration_key", alias = "key")]
    routing_key: Option<SecretSource>,
    name: Option<String>,
    #[serde(alias = "least_severity", alias = "severity")]
    min_severity: Option<String>,
}

pub struct WatchSettings {
    /// The watcher is off if this is `None`.
    pub interval: Option<Duration>,
    pub timeout: Duration,
    pub overrun: Duration,
    pub retention: Option<Duration>,
    pub runbooks: Vec<String>,
    pub has_canary: bool,
    pub verify_backup_every: Option<Duration>,
    pub notify: Vec<NotifyTable>,
    pub heartbeat: Option<SecretSource>,
    pub public_url: Option<String>,
    pub account: Option<Account>,
    /// The keys are the names of the other clusters.
    pub named_accounts: BTreeMap<String, Account>,
}

impl WatchSettings {
    /// `files` are the agents of `--agents`.
    pub fn options(&self, interval: Duration, files: &[AgentFile], limits: &Limits) -> Result<WatchOptions> {
        Ok(WatchOptions {
            interval,
            timeout: self.timeout,
            overrun: self.overrun,
            has_canary: self.has_canary,
            verify_backup_every: self.verify_backup_every,
            retention: self.retention,
            receivers: self.receivers()?,
            heartbeat: self.heartbeat()?,
            links: self.links()?,
            runbooks: self.runbooks(files, limits)?,
        })
    }

    pub fn links(&self) -> Result<Links> {
        Links::to(self.public_url.as_deref()).context("--public-url")
    }

    pub fn runbooks(&self, files: &[AgentFile], limits: &Limits) -> Result<Vec<Runbook>> {
        let mut runbooks = Vec::new();
        for entry in self.runbooks.iter().filter(|entry| !entry.trim().is_empty()) {
            runbooks
                .push(runbook(entry, files, limits).with_context(|| format!("--watch-runbooks [{entry}]"))?);
        }
        Ok(runbooks)
    }

    pub fn receivers(&self) -> Result<Vec<Receiver>> {
        let mut receivers: Vec<Receiver> = Vec::new();
        for (table, number) in self.notify.iter().zip(1..) {
            let receiver =
                table.resolve(&receivers).with_context(|| format!("[[notify]] number {number}"))?;
            receivers.push(receiver);
        }
        Ok(receivers)
    }

    pub fn heartbeat(&self) -> Result<Option<Endpoint>> {
        self.heartbeat.as_ref().map(|url| Endpoint::new(&url.read()?)).transpose().context("heartbeat")
    }

    /// Returns clients of the watcher's own, so that no caller can ever act with its account.
    pub fn clusters(&self, default: &Options, named: &BTreeMap<String, Options>) -> Result<Arc<Clusters>> {
        let default = as_watcher(default, self.account.as_ref()).context("[watch_account]")?;
        let mut others = BTreeMap::new();
        for (name, options) in named {
            let options = as_watcher(options, self.named_accounts.get(name));
            others.insert(name.clone(), options.with_context(|| format!("[clusters.{name}.watch_account]"))?);
        }
        Ok(Clusters::new(default, others)?)
    }
}

/// Without an account of its own, the watcher uses masthand's, if there is one.
fn as_watcher(options: &Options, account: Option<&Account>) -> Result<Options> {
    let mut options = options.clone();
    if let Some(account) = account {
        (options.credentials, options.certificate) = (account.credentials()?, account.certificate()?);
    } else if matches!(options.credentials, Credentials::Forwarded) {
        options.credentials = Credentials::Own(None);
    }
    Ok(options)
}

impl NotifyTable {
    fn resolve(&self, earlier: &[Receiver]) -> Result<Receiver> {
        let kind_name = self.kind.trim().to_lowercase();
        let kind = match kind_name.as_str() {
            "webhook" => Kind::Webhook,
            "slack" => Kind::Slack,
            "alertmanager" => Kind::Alertmanager,
            "pagerduty" => {
                let key = self
                    .routing_key
                    .as_ref()
                    .context("it needs a routing_key, which is the integration's key")?;
                Kind::PagerDuty(key.read().context("routing_key")?)
            }
            _ => bail!("its kind is webhook, slack, alertmanager or pagerduty"),
        };
        let is_pagerduty = matches!(kind, Kind::PagerDuty(_));
        ensure!(is_pagerduty || self.routing_key.is_none(), "only the kind pagerduty has a routing_key");
        let url = match &self.url {
            Some(url) => url.read()?,
            None if is_pagerduty => pagerduty::USUAL_URL.into(),
            None => bail!("it needs a url"),
        };
        let is_free = |name: &String| earlier.iter().all(|receiver| receiver.name != *name);
        let name = match &self.name {
            Some(name) => name.trim().to_owned(),
            None => {
                let numbered = (2..).map(|number| format!("{kind_name}-{number}"));
                [kind_name.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
            }
        };
        ensure!(!name.is_empty() && is_free(&name), "its name is empty, or is the same as another's");
        let least =
            self.min_severity.as_deref().map_or(Ok(Severity::Warning), severity).context("min_severity")?;
        Ok(Receiver::new(name, kind, Endpoint::new(&url).context("url")?, least))
    }
}

fn severity(text: &str) -> Result<Severity> {
    let named = [Severity::Warning, Severity::Critical]
        .into_iter()
        .find(|one| one.word().eq_ignore_ascii_case(text.trim()));
    named.with_context(|| format!("[{text}] is neither warning nor critical"))
}

/// A registered agent cannot be a runbook, because its owner could then act with the watcher's account.
fn runbook(entry: &str, files: &[AgentFile], limits: &Limits) -> Result<Runbook> {
    let with_severity = entry.rsplit_once(':').and_then(|(name, word)| Some((name, severity(word).ok()?)));
    let (name, severity) = with_severity.unwrap_or((entry, Severity::Warning));
    let name = name.trim();
    let is_critical = severity == Severity::Critical;
    if let Some(file) = files.iter().find(|file| file.id == name) {
        return Runbook::new(file.id.clone(), file.agent.clone(), is_critical);
    }
    ensure!(
        looks_like_agent_file(Path::new(name)),
        "it is neither a YAML or JSON file, nor the ID of one in --agents"
    );
    let AgentFile { id, agent } = AgentFile::read(Path::new(name), limits)?;
    Runbook::new(id, agent, is_critical)
}
