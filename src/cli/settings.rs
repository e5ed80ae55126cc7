//! Settings. Flags beat `MASTHAND_*` variables, which beat the TOML file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use reqwest::Certificate;
use serde::Deserialize;
use url::Url;

use crate::cluster;

/// Each field is a flag, a variable and a key of the file.
#[derive(clap::Args, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flags {
    /// Address to listen on [default: 127.0.0.1:9292]
    #[arg(long, env = "MASTHAND_LISTEN", value_name = "ADDRESS")]
    listen: Option<String>,

    /// The OpenSearch cluster [default: http://127.0.0.1:9200]
    #[arg(long, env = "MASTHAND_CLUSTER", value_name = "URL", hide_env_values = true)]
    cluster: Option<String>,

    /// Folder for the database of agents [default: masthand in the user's data folder]
    #[arg(long, env = "MASTHAND_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// TOML file of settings, named like these flags with _ for -
    #[arg(long, env = "MASTHAND_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,

    /// Refuse every request that can change the cluster
    #[arg(long, env = "MASTHAND_READ_ONLY", num_args = 0..=1, default_missing_value = "true", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    read_only: Option<bool>,

    /// Deadline for each call to the cluster [default: 30s]
    #[arg(long, env = "MASTHAND_CLUSTER_TIMEOUT", value_name = "TIME")]
    cluster_timeout: Option<String>,

    /// Deadline for a request that is passed through to the cluster [default: 10m]
    #[arg(long, env = "MASTHAND_PASS_THROUGH_TIMEOUT", value_name = "TIME")]
    pass_through_timeout: Option<String>,

    /// Cluster roles that allow agents, tasks and memories [default: all_access,ml_full_access]
    #[arg(long, env = "MASTHAND_AGENT_ROLES", value_name = "ROLES", value_delimiter = ',')]
    agent_roles: Option<Vec<String>>,

    /// PEM file of the authorities to trust for the cluster, in place of the system's
    #[arg(long, env = "MASTHAND_CLUSTER_CA", value_name = "FILE")]
    cluster_ca: Option<PathBuf>,

    /// Do not verify the cluster's certificate
    #[arg(long, env = "MASTHAND_INSECURE", num_args = 0..=1, default_missing_value = "true", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    insecure: Option<bool>,

    /// On a secured cluster without the Alerting or Anomaly Detection plugin, read their indexes
    #[arg(long, env = "MASTHAND_DIRECT_READS", num_args = 0..=1, default_missing_value = "true", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    direct_reads: Option<bool>,

    /// Host names, besides localhost, that a server on loopback answers for
    #[arg(long, env = "MASTHAND_ALLOWED_HOSTS", value_name = "NAMES", value_delimiter = ',')]
    allowed_hosts: Option<Vec<String>>,
}

pub struct Settings {
    pub listen: String,
    pub data_dir: PathBuf,
    pub allowed_hosts: Vec<String>,
    pub agent_roles: Vec<String>,
    pub cluster: cluster::Options,
}

impl Flags {
    pub fn resolve(self) -> Result<Settings> {
        let file = self.file()?;
        let data_dir = self.data_dir.or(file.data_dir).or_else(|| Some(dirs::data_dir()?.join("masthand")));
        let timeout = self.cluster_timeout.or(file.cluster_timeout);
        Ok(Settings {
            listen: self.listen.or(file.listen).unwrap_or_else(|| "127.0.0.1:9292".to_owned()),
            data_dir: data_dir.context("this user has no data folder: give --data-dir")?,
            allowed_hosts: self.allowed_hosts.or(file.allowed_hosts).unwrap_or_default(),
            agent_roles: self
                .agent_roles
                .or(file.agent_roles)
                .unwrap_or_else(|| vec!["all_access".to_owned(), "ml_full_access".to_owned()]),
            cluster: cluster::Options {
                pass_through_timeout: duration(
                    self.pass_through_timeout.or(file.pass_through_timeout).as_deref().unwrap_or("10m"),
                )
                .context("--pass-through-timeout")?,
                url: cluster_url(
                    self.cluster.or(file.cluster).as_deref().unwrap_or("http://127.0.0.1:9200"),
                )?,
                timeout: duration(timeout.as_deref().unwrap_or("30s")).context("--cluster-timeout")?,
                read_only: self.read_only.or(file.read_only).unwrap_or(false),
                direct_reads: self.direct_reads.or(file.direct_reads).unwrap_or(false),
                ca: self.cluster_ca.or(file.cluster_ca).map(authorities).transpose()?,
                insecure: self.insecure.or(file.insecure).unwrap_or(false),
            },
        })
    }

    fn file(&self) -> Result<Self> {
        let Some(path) = &self.config else { return Ok(Self::default()) };
        let source = config::File::from(path.as_path()).format(config::FileFormat::Toml);
        let file =
            config::Config::builder().add_source(source).build().and_then(config::Config::try_deserialize);
        file.with_context(|| format!("cannot read the settings in {}", path.display()))
    }
}

/// No message repeats the text, which may hold a password.
fn cluster_url(text: &str) -> Result<Url> {
    let text = text.trim();
    let url = Url::parse(&if text.contains("://") { text.to_owned() } else { format!("http://{text}") })
        .context("--cluster is not a URL such as http://127.0.0.1:9200")?;
    ensure!(matches!(url.scheme(), "http" | "https"), "--cluster must start with http:// or https://");
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "--cluster must not hold credentials: masthand forwards each caller's Authorization header"
    );
    ensure!(
        url.query().is_none() && url.fragment().is_none(),
        "--cluster must not have a query or a fragment"
    );
    Ok(url)
}

fn duration(text: &str) -> Result<Duration> {
    let parsed = text
        .trim()
        .to_lowercase()
        .parse::<jiff::SignedDuration>()
        .ok()
        .filter(jiff::SignedDuration::is_positive);
    parsed
        .map(|duration| duration.unsigned_abs())
        .with_context(|| format!("[{text}] is not a time with a unit, such as 30s or 2m"))
}

fn authorities(path: PathBuf) -> Result<Vec<Certificate>> {
    let pem = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
    certificates.with_context(|| format!("{} holds no PEM certificate", path.display()))
}
