//! The settings as they are written. Each is a flag, a `MASTHAND_*` variable and a key of the TOML
//! file, apart from those with secrets or structure, which only the file has.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use serde::Deserialize;

use super::access::{Account, ApiKey};
use super::mutes::MuteTable;
use crate::core::secret::SecretSource;

#[derive(clap::Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flags {
    /// The cluster: one URL, or several of its nodes with commas [default: http://127.0.0.1:9200]
    #[arg(long, env = "MASTHAND_CLUSTER", value_name = "URLS", hide_env_values = true)]
    pub cluster: Option<String>,

    /// Address to listen on [default: 127.0.0.1:9292]
    #[arg(long, env = "MASTHAND_LISTEN", value_name = "ADDRESS")]
    pub listen: Option<String>,

    /// Where state is kept: sqlite, or the URLs of an OpenSearch cluster [default: sqlite]
    #[arg(long, env = "MASTHAND_STORE", value_name = "STORE", hide_env_values = true)]
    pub store: Option<String>,

    /// Folder for the SQLite store [default: masthand in the user's data folder]
    #[arg(long, env = "MASTHAND_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,

    /// Folder of agents as YAML or JSON files. Each file's name is its agent's ID
    #[arg(long, env = "MASTHAND_AGENTS", value_name = "DIR")]
    pub agents: Option<PathBuf>,
    /// TOML file of settings, named like these flags with _ for -
    #[arg(long, env = "MASTHAND_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    /// Refuse every request that can change a cluster
    #[arg(long, env = "MASTHAND_READ_ONLY", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub read_only: Option<bool>,

    /// Deadline for each call to a cluster [default: 30s]
    #[arg(long, env = "MASTHAND_CLUSTER_TIMEOUT", value_name = "TIME")]
    pub cluster_timeout: Option<String>,

    /// Deadline for a request that is passed through to the cluster [default: 10m]
    #[arg(long, env = "MASTHAND_PASS_THROUGH_TIMEOUT", value_name = "TIME")]
    pub pass_through_timeout: Option<String>,

    /// PEM file of the authorities to trust for the cluster, in place of the system's
    #[arg(long, env = "MASTHAND_CLUSTER_CA", value_name = "FILE")]
    pub cluster_ca: Option<PathBuf>,

    /// Do not verify the cluster's certificate
    #[arg(long, env = "MASTHAND_INSECURE", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub insecure: Option<bool>,

    /// On a secured cluster without the Alerting or Anomaly Detection plugin, read their indexes
    #[arg(long, env = "MASTHAND_DIRECT_READS", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub direct_reads: Option<bool>,

    /// Cluster roles that allow agents, tasks and memories [default: all_access,ml_full_access]
    #[arg(long, env = "MASTHAND_AGENT_ROLES", value_name = "ROLES", value_delimiter = ',')]
    pub agent_roles: Option<Vec<String>>,

    /// Host names, besides localhost, that a server on loopback answers for
    #[arg(long, env = "MASTHAND_ALLOWED_HOSTS", value_name = "NAMES", value_delimiter = ',')]
    pub allowed_hosts: Option<Vec<String>>,

    /// PEM certificate chain for masthand's own port
    #[arg(long, env = "MASTHAND_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// PEM private key for --tls-cert
    #[arg(long, env = "MASTHAND_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// text or json [default: text]
    #[arg(long, env = "MASTHAND_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<String>,

    /// The default model's server, such as http://127.0.0.1:11434. Its key comes from MASTHAND_LLM_KEY
    #[arg(
        long,
        env = "MASTHAND_LLM_URL",
        value_name = "URL",
        hide_env_values = true,
        help_heading = "Models"
    )]
    pub llm_url: Option<String>,

    /// The default model's name on that server
    #[arg(long, env = "MASTHAND_LLM_MODEL", value_name = "NAME", help_heading = "Models")]
    pub llm_model: Option<String>,

    /// That server's format: openai, anthropic or gemini [default: openai]
    #[arg(long, env = "MASTHAND_LLM_PROVIDER", value_name = "NAME", help_heading = "Models")]
    pub llm_provider: Option<String>,

    /// Regular expression for the URLs that connectors may call; repeatable [default: the main providers]
    #[arg(long, env = "MASTHAND_TRUSTED_ENDPOINTS", value_name = "REGEX", help_heading = "Models")]
    pub trusted_endpoints: Option<Vec<String>>,

    /// Let connectors call private and loopback addresses
    #[arg(long, env = "MASTHAND_PRIVATE_ENDPOINTS", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Models")]
    pub private_endpoints: Option<bool>,

    /// Of a tool's output on its way to a model [default: 16KB]
    #[arg(long, env = "MASTHAND_MODEL_BUDGET", value_name = "SIZE", help_heading = "Limits")]
    pub model_budget: Option<String>,

    /// Of a body, after decompression [default: 10MB]
    #[arg(long, env = "MASTHAND_MAX_REQUEST_SIZE", value_name = "SIZE", help_heading = "Limits")]
    pub max_request_size: Option<String>,

    /// Nesting of JSON and of filters, at most 128 [default: 128]
    #[arg(long, env = "MASTHAND_MAX_DEPTH", value_name = "N", help_heading = "Limits")]
    pub max_depth: Option<usize>,

    /// Steps in an agent [default: 100]
    #[arg(long, env = "MASTHAND_MAX_STEPS", value_name = "N", help_heading = "Limits")]
    pub max_steps: Option<usize>,

    /// Of a filled template [default: 10MB]
    #[arg(long, env = "MASTHAND_MAX_TEMPLATE_SIZE", value_name = "SIZE", help_heading = "Limits")]
    pub max_template_size: Option<String>,

    /// Of a cluster's reply to a tool [default: 100MB]
    #[arg(long, env = "MASTHAND_MAX_REPLY_SIZE", value_name = "SIZE", help_heading = "Limits")]
    pub max_reply_size: Option<String>,

    /// Runs and tasks at once [default: 256]
    #[arg(long, env = "MASTHAND_MAX_RUNS", value_name = "N", help_heading = "Limits")]
    pub max_runs: Option<u32>,

    /// Deadline for a whole run [default: 2m]
    #[arg(long, env = "MASTHAND_RUN_TIMEOUT", value_name = "TIME", help_heading = "Limits")]
    pub run_timeout: Option<String>,

    /// How long a client may be idle, or take to send a request [default: 30s]
    #[arg(long, env = "MASTHAND_CLIENT_TIMEOUT", value_name = "TIME", help_heading = "Limits")]
    pub client_timeout: Option<String>,

    #[arg(skip)]
    pub account: Option<Account>,

    #[arg(skip)]
    pub store_account: Option<Account>,
    #[arg(skip)]
    pub llm_key: Option<SecretSource>,
    #[arg(skip)]
    pub secret_key: Option<SecretSource>,

    #[arg(skip)]
    pub api_keys: Vec<ApiKey>,

    #[arg(skip)]
    pub mute: Vec<MuteTable>,

    #[arg(skip)]
    pub clusters: BTreeMap<String, NamedCluster>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedCluster {
    pub url: String,
    pub ca: Option<PathBuf>,
    #[serde(default)]
    pub insecure: bool,
    pub account: Option<Account>,
}
