//! Checks the settings. Flags beat `MASTHAND_*` variables, which beat the TOML file.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio_rustls::TlsAcceptor;
use url::Url;

use super::access::{self, Account};
use super::flags::{Flags, NamedCluster};
use super::models::ModelOptions;
use super::watch::WatchSettings;
use crate::api::Keys;
use crate::cluster::{Credentials, Options};
use crate::core::limits::{self, Limits};
use crate::store::cipher::Cipher;
use crate::store::{OpenSearch, Sqlite, Store};
use crate::time;
use crate::triage::{Mute, USUAL_PATIENCE};

pub struct Settings {
    pub listen: String,
    pub tls: Option<TlsAcceptor>,
    pub json_logs: bool,
    pub allowed_hosts: Vec<String>,
    pub agent_roles: Vec<String>,
    pub reader_roles: Vec<String>,
    pub history_roles: Vec<String>,
    /// This is set when masthand has an account of its own, even if there are no keys.
    pub keys: Option<Keys>,
    pub cluster: Options,
    pub named_clusters: BTreeMap<String, Options>,
    pub store: StoreSettings,
    pub retention: Option<Duration>,
    pub agents: Option<PathBuf>,
    pub models: ModelOptions,
    pub mutes: Vec<Mute>,
    pub limits: Limits,
    pub watch: WatchSettings,
}

pub enum StoreSettings {
    Sqlite(PathBuf),
    OpenSearch { options: Box<Options>, cipher: Option<Cipher> },
}

impl StoreSettings {
    pub fn folder(&self) -> Option<&Path> {
        match self {
            Self::Sqlite(folder) => Some(folder),
            Self::OpenSearch { .. } => None,
        }
    }

    /// Opens the store for a command that may run beside a server.
    pub fn attach(self) -> Result<Arc<dyn Store>> {
        let Some(folder) = self.folder() else { return self.open() };
        Ok(Arc::new(
            Sqlite::attach(folder)
                .with_context(|| format!("cannot use the data folder {}", folder.display()))?,
        ))
    }

    /// Does the same as [`Self::attach`], for a command whose records have to be kept.
    pub fn share(self) -> Result<Arc<dyn Store>> {
        let Some(folder) = self.folder() else { return self.open() };
        Ok(Arc::new(
            Sqlite::share(folder)
                .with_context(|| format!("cannot use the data folder {}", folder.display()))?,
        ))
    }

    /// Opens the store for reading alone. A data folder that has no database yet reads as empty.
    pub fn peek(self) -> Result<Arc<dyn Store>> {
        let Some(folder) = self.folder() else { return self.open() };
        let store = if Sqlite::exists(folder) { Sqlite::snapshot(folder) } else { Sqlite::in_memory() };
        Ok(Arc::new(store.with_context(|| format!("cannot read the data folder {}", folder.display()))?))
    }

    pub fn open(self) -> Result<Arc<dyn Store>> {
        Ok(match self {
            Self::Sqlite(folder) => Arc::new(
                Sqlite::open(&folder)
                    .with_context(|| format!("cannot use the data folder {}", folder.display()))?,
            ),
            Self::OpenSearch { options, cipher } => Arc::new(OpenSearch::new(*options, cipher)?),
        })
    }
}

impl Flags {
    pub fn resolve(mut self) -> Result<Settings> {
        let mut file = self.file()?;
        let watch = watch(&mut self, &mut file)?;
        let limits = limits(&self, &file)?;
        let models = ModelOptions::read(&self, &file, limits)?;
        let has_account = file.account.is_some() || !file.api_keys.is_empty();
        let cluster = Options {
            nodes: nodes(self.cluster.or(file.cluster).as_deref().unwrap_or("http://127.0.0.1:9200"))
                .context("--cluster")?,
            timeout: duration(self.cluster_timeout.or(file.cluster_timeout), Duration::from_secs(30))
                .context("--cluster-timeout")?,
            pass_through_timeout: duration(
                self.pass_through_timeout.or(file.pass_through_timeout),
                Duration::from_secs(600),
            )
            .context("--pass-through-timeout")?,
            read_only: self.read_only.or(file.read_only).unwrap_or(false),
            direct_reads: self.direct_reads.or(file.direct_reads).unwrap_or(false),
            ca: self.cluster_ca.or(file.cluster_ca).as_deref().map(access::authorities).transpose()?,
            insecure: self.insecure.or(file.insecure).unwrap_or(false),
            credentials: Credentials::Forwarded,
            certificate: None,
            limits,
        };
        let mut cluster_names = HashSet::new();
        let named_clusters = file.clusters.into_iter().map(|(name, named)| {
            // A step's `cluster` is matched in any case, so it could reach the wrong one of two.
            ensure!(
                cluster_names.insert(name.to_ascii_lowercase()),
                "[clusters.{name}] differs from another cluster's name only in case"
            );
            ensure!(
                !name.eq_ignore_ascii_case("default"),
                "[clusters.default] is the one that --cluster names"
            );
            let options =
                named.resolve(&cluster, has_account).with_context(|| format!("[clusters.{name}]"))?;
            Ok((name, options))
        });
        let store = match self
            .store
            .or(file.store)
            .filter(|store| !store.trim().eq_ignore_ascii_case("sqlite"))
        {
            None => {
                let folder =
                    self.data_dir.or(file.data_dir).or_else(|| Some(dirs::data_dir()?.join("masthand")));
                StoreSettings::Sqlite(folder.context("this user has no data folder: give --data-dir")?)
            }
            Some(urls) => {
                ensure!(urls.contains(':'), "--store is sqlite, or a URL such as http://127.0.0.1:9200");
                let options =
                    Options { nodes: nodes(&urls).context("--store")?, read_only: false, ..cluster.clone() };
                let account =
                    file.store_account.or(file.account.clone().filter(|_| options.nodes == cluster.nodes));
                let options = Box::new(with_account(options, account).context("[store_account]")?);
                StoreSettings::OpenSearch { options, cipher: models.configured_cipher() }
            }
        };
        let log_format = self
            .log_format
            .or(file.log_format)
            .map_or("text".to_owned(), |format| format.to_ascii_lowercase());
        ensure!(log_format == "text" || log_format == "json", "--log-format is text or json");
        Ok(Settings {
            listen: self.listen.or(file.listen).unwrap_or_else(|| "127.0.0.1:9292".to_owned()),
            tls: access::acceptor(self.tls_cert.or(file.tls_cert), self.tls_key.or(file.tls_key))?,
            json_logs: log_format == "json",
            agents: self.agents.or(file.agents),
            allowed_hosts: self.allowed_hosts.or(file.allowed_hosts).unwrap_or_default(),
            agent_roles: self
                .agent_roles
                .or(file.agent_roles)
                .unwrap_or_else(|| vec!["all_access".to_owned(), "ml_full_access".to_owned()]),
            reader_roles: self
                .reader_roles
                .or(file.reader_roles)
                .unwrap_or_else(|| vec!["ml_read_access".to_owned()]),
            history_roles: self.history_roles.or(file.history_roles).unwrap_or_default(),
            keys: has_account.then(|| access::keys(&file.api_keys)).transpose()?,
            named_clusters: named_clusters.collect::<Result<_>>()?,
            cluster: if has_account {
                with_account(cluster, file.account).context("[account]")?
            } else {
                cluster
            },
            store,
            retention: length_unless_off(self.retention.or(file.retention)).context("--retention")?,
            models,
            mutes: super::mutes::resolve(file.mute)?,
            limits,
            watch,
        })
    }

    fn file(&self) -> Result<Self> {
        let Some(path) = &self.config else { return Ok(Self::default()) };
        read_file(path).with_context(|| format!("cannot read the settings in {}", path.display()))
    }
}

fn read_file(path: &Path) -> Result<Flags> {
    let text = std::fs::read_to_string(path)?;
    let text = text.trim_start_matches('\u{feff}');
    // The parser's own message quotes the line, where someone may have pasted a password.
    if let Err(error) = text.parse::<toml::Table>() {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        bail!("it is not valid TOML at line {line}, column {column}: {}", error.message().trim());
    }
    let source = config::File::from_str(text, config::FileFormat::Toml);
    Ok(config::Config::builder().add_source(source).build()?.try_deserialize()?)
}

impl NamedCluster {
    /// Nothing that authenticates to one cluster, or trusts it, carries over to another.
    fn resolve(self, default: &Options, has_account: bool) -> Result<Options> {
        let ca = self.ca.as_deref().map(access::authorities).transpose()?;
        let options = Options { nodes: nodes(&self.url)?, ca, insecure: self.insecure, ..default.clone() };
        ensure!(
            has_account || self.account.is_none(),
            "it can have an account only if there is an [account] or [[api_keys]] too"
        );
        if has_account { with_account(options, self.account) } else { Ok(options) }
    }
}

fn with_account(options: Options, account: Option<Account>) -> Result<Options> {
    let account = account.unwrap_or_default();
    Ok(Options { credentials: account.credentials()?, certificate: account.certificate()?, ..options })
}

/// Takes the watcher's settings out of the flags and the file.
fn watch(flags: &mut Flags, file: &mut Flags) -> Result<WatchSettings> {
    let mut text = |field: fn(&mut Flags) -> &mut Option<String>| field(flags).take().or(field(file).take());
    let interval = text(|all| &mut all.watch).filter(|text| !text.trim().eq_ignore_ascii_case("off"));
    let interval =
        interval.map(|text| duration(Some(text), Duration::ZERO)).transpose().context("--watch")?;
    ensure!(
        interval.is_none_or(
            |interval| (Duration::from_millis(100)..=Duration::from_secs(3600)).contains(&interval)
        ),
        "--watch is from 100ms to 1h"
    );
    let timeout =
        duration(text(|all| &mut all.watch_timeout), Duration::from_secs(10)).context("--watch-timeout")?;
    let overrun =
        duration(text(|all| &mut all.watch_overrun), Duration::from_millis(USUAL_PATIENCE.unsigned_abs()))
            .context("--watch-overrun")?;
    let verify_backup_every =
        length_unless_off(text(|all| &mut all.watch_verify_backup)).context("--watch-verify-backup")?;
    let kept_for = text(|all| &mut all.history_retention).unwrap_or_else(|| "30d".to_owned());
    let named = file
        .clusters
        .iter_mut()
        .filter_map(|(name, named)| Some((name.clone(), named.watch_account.take()?)));
    let has_canary = flags.watch_canary.or(file.watch_canary).unwrap_or(false);
    let is_read_only = flags.read_only.or(file.read_only).unwrap_or(false);
    ensure!(
        !(has_canary && is_read_only),
        "--watch-canary writes a document, so it does not go with --read-only"
    );
    ensure!(
        !(verify_backup_every.is_some() && is_read_only),
        "--watch-verify-backup restores indexes, so it does not go with --read-only"
    );
    Ok(WatchSettings {
        verify_backup_every,
        has_canary,
        interval,
        timeout,
        overrun,
        retention: length_unless_off(Some(kept_for)).context("--history-retention")?,
        named_accounts: named.collect(),
        runbooks: flags.watch_runbooks.take().or(file.watch_runbooks.take()).unwrap_or_default(),
        notify: std::mem::take(&mut file.notify),
        heartbeat: file.heartbeat.take(),
        public_url: flags.public_url.take().or(file.public_url.take()),
        account: file.watch_account.take(),
    })
}

fn limits(flags: &Flags, file: &Flags) -> Result<Limits> {
    let usual = Limits::default();
    let text = |field: fn(&Flags) -> &Option<String>| field(flags).clone().or_else(|| field(file).clone());
    let limits = Limits {
        request_size: size(text(|all| &all.max_request_size), usual.request_size)
            .context("--max-request-size")?,
        template_size: size(text(|all| &all.max_template_size), usual.template_size)
            .context("--max-template-size")?,
        reply_size: size(text(|all| &all.max_reply_size), usual.reply_size).context("--max-reply-size")?,
        memory: size(text(|all| &all.max_memory), usual.memory).context("--max-memory")?,
        model_budget: size(text(|all| &all.model_budget), usual.model_budget).context("--model-budget")?,
        run_time: duration(text(|all| &all.run_timeout), usual.run_time).context("--run-timeout")?,
        client_time: duration(text(|all| &all.client_timeout), usual.client_time)
            .context("--client-timeout")?,
        depth: flags.max_depth.or(file.max_depth).unwrap_or(usual.depth),
        steps: flags.max_steps.or(file.max_steps).unwrap_or(usual.steps),
        runs: flags.max_runs.or(file.max_runs).unwrap_or(usual.runs),
    };
    ensure!((1..=limits::DEEPEST).contains(&limits.depth), "--max-depth is from 1 to {}", limits::DEEPEST);
    ensure!(limits.model_budget >= 1024, "--model-budget is at least 1KB");
    ensure!(limits.steps > 0 && limits.runs > 0, "--max-steps and --max-runs are at least 1");
    Ok(limits)
}

/// Parses a list of URLs. No error repeats the text, which may hold a password.
fn nodes(text: &str) -> Result<Vec<Url>> {
    let node = |text: &str| {
        let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") })
            .context("it is not a URL such as http://127.0.0.1:9200")?;
        ensure!(matches!(url.scheme(), "http" | "https"), "it must start with http:// or https://");
        ensure!(url.query().is_none() && url.fragment().is_none(), "it must not have a query or a fragment");
        Ok(url)
    };
    ensure!(
        !text.contains('@'),
        "it must not hold credentials: callers send their own, or the settings file has an [account]"
    );
    text.split(',').map(str::trim).map(node).collect()
}

pub fn duration(text: Option<String>, default: Duration) -> Result<Duration> {
    let Some(text) = text else { return Ok(default) };
    let parsed = text.trim().to_lowercase().parse::<jiff::SignedDuration>().ok();
    let sane = parsed.filter(|duration| duration.is_positive() && duration.as_hours() < 24 * 365);
    sane.map(|duration| duration.unsigned_abs())
        .with_context(|| format!("[{text}] is not a time with a unit, such as 30s or 2m"))
}

fn length_unless_off(text: Option<String>) -> Result<Option<Duration>> {
    let text = text.filter(|text| !text.trim().eq_ignore_ascii_case("off"));
    text.map(|text| time::length(&text).map_err(anyhow::Error::msg)).transpose()
}

/// `MB` is 1024 times 1024 bytes, as it is in OpenSearch's settings.
fn size(text: Option<String>, default: usize) -> Result<usize> {
    let Some(text) = text else { return Ok(default) };
    let binary = ["k", "m", "g"].iter().fold(text.trim().to_lowercase(), |text, unit| {
        text.replace(&format!("{unit}b"), &format!("{unit}ib"))
    });
    let bytes = binary
        .parse::<bytesize::ByteSize>()
        .ok()
        .and_then(|size| usize::try_from(size.0).ok())
        .filter(|bytes| *bytes > 0);
    bytes.with_context(|| format!("[{text}] is not a size, such as 10MB"))
}
