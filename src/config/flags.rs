//! The settings as they are written. Each is a flag, a `MASTHAND_*` variable and a key of the TOML
//! file, apart from those with secrets or structure, which only the file has.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use serde::Deserialize;

use super::access::{Account, ApiKey};
use super::mutes::MuteTable;
use super::watch::NotifyTable;
use crate::core::secret::SecretSource;

#[derive(clap::Args, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flags {
    /// The cluster: one URL, or several of its nodes with commas [default: http://127.0.0.1:9200]
    #[arg(long, env = "MASTHAND_CLUSTER", value_name = "URLS", hide_env_values = true)]
    pub cluster: Option<String>,

    /// The address to listen on [default: 127.0.0.1:9292]
    #[arg(long, env = "MASTHAND_LISTEN", value_name = "ADDRESS")]
    pub listen: Option<String>,

    /// Where state is kept: sqlite, or the URLs of an OpenSearch cluster [default: sqlite]
    #[arg(long, env = "MASTHAND_STORE", value_name = "STORE", hide_env_values = true)]
    pub store: Option<String>,

    /// The folder of the SQLite store [default: masthand in the user's data folder]
    #[arg(long, env = "MASTHAND_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,

    /// How long tasks and memories are kept after their last change, such as 30d [default: off, which keeps them]
    #[arg(long, env = "MASTHAND_RETENTION", value_name = "TIME")]
    pub retention: Option<String>,

    /// A folder of agents as YAML or JSON files. Each file's name is its agent's ID
    #[arg(long, env = "MASTHAND_AGENTS", value_name = "DIR")]
    pub agents: Option<PathBuf>,
    /// A TOML file of settings. Its keys are these flags, with _ in place of -
    #[arg(long, env = "MASTHAND_CONFIG", value_name = "FILE")]
    #[serde(skip)]
    pub config: Option<PathBuf>,

    /// Refuse every request that can change a cluster, and every connector's action but a prediction
    #[arg(long, env = "MASTHAND_READ_ONLY", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub read_only: Option<bool>,

    /// How long each call to a cluster may take [default: 30s]
    #[arg(long, env = "MASTHAND_CLUSTER_TIMEOUT", value_name = "TIME")]
    pub cluster_timeout: Option<String>,

    /// How long a request that is passed through to the cluster may take [default: 10m]
    #[arg(long, env = "MASTHAND_PASS_THROUGH_TIMEOUT", value_name = "TIME")]
    pub pass_through_timeout: Option<String>,

    /// A PEM file of the authorities to trust for the cluster, in place of the system's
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

    /// The roles on the cluster that allow a user agents, tasks and memories [default: all_access,ml_full_access]
    #[arg(long, env = "MASTHAND_AGENT_ROLES", value_name = "ROLES", value_delimiter = ',')]
    pub agent_roles: Option<Vec<String>>,

    /// The roles on the cluster that allow a user to read models, connectors, and their own tasks and memories [default: ml_read_access]
    #[arg(long, env = "MASTHAND_READER_ROLES", value_name = "ROLES", value_delimiter = ',')]
    pub reader_roles: Option<Vec<String>>,

    /// Who keeps new connectors, models and model groups: masthand, or the cluster's own ML Commons [default: masthand]
    #[arg(long, env = "MASTHAND_MODELS", value_name = "masthand|cluster")]
    pub models: Option<String>,

    /// The host names, besides localhost, that a server on loopback answers for
    #[arg(long, env = "MASTHAND_ALLOWED_HOSTS", value_name = "NAMES", value_delimiter = ',')]
    pub allowed_hosts: Option<Vec<String>>,

    /// The PEM certificate chain for masthand's own port
    #[arg(long, env = "MASTHAND_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,

    /// The PEM private key for --tls-cert
    #[arg(long, env = "MASTHAND_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,

    /// The format of the log: text or json [default: text]
    #[arg(long, env = "MASTHAND_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<String>,

    /// Run triage on every cluster at this interval, such as 30s, keep the history and notify [default: off]
    #[arg(long, env = "MASTHAND_WATCH", value_name = "TIME", help_heading = "Watcher")]
    pub watch: Option<String>,

    /// The deadline for gathering the facts of one sample [default: 10s]
    #[arg(long, env = "MASTHAND_WATCH_TIMEOUT", value_name = "TIME", help_heading = "Watcher")]
    pub watch_timeout: Option<String>,

    /// How long routine work, such as a rolling restart, may make no progress before it is a finding [default: 10m]
    #[arg(long, env = "MASTHAND_WATCH_OVERRUN", value_name = "TIME", help_heading = "Watcher")]
    pub watch_overrun: Option<String>,

    /// With each sample, write a document to the index masthand-canary, find it and delete it
    #[arg(long, env = "MASTHAND_WATCH_CANARY", value_name = "BOOL", value_parser = BoolishValueParser::new(), help_heading = "Watcher")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub watch_canary: Option<bool>,

    /// Restore the newest snapshot's smallest indexes under scratch names this often, such as 1d, and page if that fails [default: off]
    #[arg(long, env = "MASTHAND_WATCH_VERIFY_BACKUP", value_name = "TIME", help_heading = "Watcher")]
    pub watch_verify_backup: Option<String>,

    /// Agents to run with each sample, as files or as IDs in --agents. NAME:critical makes a failed expectation critical
    #[arg(
        long,
        env = "MASTHAND_WATCH_RUNBOOKS",
        value_name = "NAMES",
        value_delimiter = ',',
        help_heading = "Watcher"
    )]
    pub watch_runbooks: Option<Vec<String>>,

    /// How long the history is kept, or off to keep it for ever [default: 30d]
    #[arg(long, env = "MASTHAND_HISTORY_RETENTION", value_name = "TIME", help_heading = "Watcher")]
    pub history_retention: Option<String>,

    /// The URL at which people reach this server, for the links in notifications [default: that of --listen]
    #[arg(long, env = "MASTHAND_PUBLIC_URL", value_name = "URL", help_heading = "Watcher")]
    pub public_url: Option<String>,

    /// The roles that may see the history, besides admins: roles on the cluster, or read for API keys
    #[arg(
        long,
        env = "MASTHAND_HISTORY_ROLES",
        value_name = "ROLES",
        value_delimiter = ',',
        help_heading = "Watcher"
    )]
    pub history_roles: Option<Vec<String>>,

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

    /// How many tokens that model's context holds [default: 4096 on Ollama's port, and for ask on any server without TLS]
    #[arg(long, env = "MASTHAND_LLM_CONTEXT", value_name = "TOKENS", help_heading = "Models")]
    pub llm_context: Option<usize>,

    /// Fields to add to each request to that model, such as {"reasoning_effort": "none"}. A null removes its field
    #[arg(long, env = "MASTHAND_LLM_REQUEST", value_name = "JSON", help_heading = "Models")]
    #[serde(deserialize_with = "json_or_table")]
    pub llm_request: Option<String>,

    /// A regular expression for the URLs that connectors may call. It may be given more than once [default: the main providers]
    #[arg(long, env = "MASTHAND_TRUSTED_ENDPOINTS", value_name = "REGEX", help_heading = "Models")]
    pub trusted_endpoints: Option<Vec<String>>,

    /// Let connectors call private and loopback addresses
    #[arg(long, env = "MASTHAND_PRIVATE_ENDPOINTS", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true", help_heading = "Models")]
    pub private_endpoints: Option<bool>,

    /// The most bytes of one tool's output that a model receives [default: 16KB]
    #[arg(long, env = "MASTHAND_MODEL_BUDGET", value_name = "SIZE", help_heading = "Limits")]
    pub model_budget: Option<String>,

    /// The largest body of a request, after decompression [default: 10MB]
    #[arg(long, env = "MASTHAND_MAX_REQUEST_SIZE", value_name = "SIZE", help_heading = "Limits")]
    pub max_request_size: Option<String>,

    /// How deep JSON and filters may nest, up to 128 [default: 128]
    #[arg(long, env = "MASTHAND_MAX_DEPTH", value_name = "N", help_heading = "Limits")]
    pub max_depth: Option<usize>,

    /// The most steps that an agent may have [default: 100]
    #[arg(long, env = "MASTHAND_MAX_STEPS", value_name = "N", help_heading = "Limits")]
    pub max_steps: Option<usize>,

    /// The largest that a template may be once it is filled [default: 10MB]
    #[arg(long, env = "MASTHAND_MAX_TEMPLATE_SIZE", value_name = "SIZE", help_heading = "Limits")]
    pub max_template_size: Option<String>,

    /// The largest reply that a tool accepts from a cluster or a connector [default: 100MB]
    #[arg(long, env = "MASTHAND_MAX_REPLY_SIZE", value_name = "SIZE", help_heading = "Limits")]
    pub max_reply_size: Option<String>,

    /// The most memory that all requests together may hold, past which they wait or get 429 [default: 1GB]
    #[arg(long, env = "MASTHAND_MAX_MEMORY", value_name = "SIZE", help_heading = "Limits")]
    pub max_memory: Option<String>,

    /// The most runs and tasks that may be under way at once [default: 256]
    #[arg(long, env = "MASTHAND_MAX_RUNS", value_name = "N", help_heading = "Limits")]
    pub max_runs: Option<u32>,

    /// How long a whole run may take [default: 2m]
    #[arg(long, env = "MASTHAND_RUN_TIMEOUT", value_name = "TIME", help_heading = "Limits")]
    pub run_timeout: Option<String>,

    /// How long a client may be idle, take to send a request, or leave a reply unread [default: 30s]
    #[arg(long, env = "MASTHAND_CLIENT_TIMEOUT", value_name = "TIME", help_heading = "Limits")]
    pub client_timeout: Option<String>,

    #[arg(skip)]
    pub account: Option<Account>,

    #[arg(skip)]
    pub store_account: Option<Account>,
    #[arg(skip)]
    pub watch_account: Option<Account>,
    #[arg(skip)]
    pub notify: Vec<NotifyTable>,
    #[arg(skip)]
    pub heartbeat: Option<SecretSource>,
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

/// The file may have JSON as text, or a table of its own.
fn json_or_table<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(crate::expr::json::to_text(&serde_json::Value::deserialize(deserializer)?)))
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedCluster {
    pub url: String,
    pub ca: Option<PathBuf>,
    #[serde(default)]
    pub insecure: bool,
    pub account: Option<Account>,
    pub watch_account: Option<Account>,
}
