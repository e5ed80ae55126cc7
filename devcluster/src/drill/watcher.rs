//! masthand's watcher, and the pager that it sends to.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{Api, Supervised};

pub const INTERVAL: Duration = Duration::from_secs(2);

/// A finding that the pager was told of as new or changed.
#[derive(Clone)]
pub struct Page {
    pub at: Instant,
    pub finding: Value,
    /// Whether an incident was opened with this finding, rather than got worse.
    pub is_opening: bool,
}

pub struct Watcher {
    process: Supervised,
    binary: PathBuf,
    /// These flags lead a command to the same cluster and store.
    flags: [OsString; 4],
    pages: Arc<Mutex<Vec<Page>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Watcher {
    pub fn start(binary: &Path, nodes: &[Api]) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let pager = format!("http://{}/", listener.local_addr()?);
        let pages = Arc::new(Mutex::new(Vec::new()));
        let received = pages.clone();
        let receive = async move |body: String| {
            let mut message: Value = serde_json::from_str(&body).unwrap_or_default();
            // Whoever is paged reads the summaries of the incident's other findings too.
            let related = message["related"].clone();
            if let Some(finding) = message.get_mut("finding").and_then(Value::as_object_mut) {
                finding.insert("related".to_owned(), related);
            }
            if message["event"] != "closed" {
                let findings = [&message["finding"]]
                    .into_iter()
                    .chain(message["others"].as_array().into_iter().flatten());
                let pages = findings.map(|finding| Page {
                    at: Instant::now(),
                    finding: finding.clone(),
                    is_opening: message["event"] == "opened",
                });
                received.lock().unwrap_or_else(PoisonError::into_inner).extend(pages);
            }
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());

        let folder = tempfile::tempdir()?;
        let settings = folder.path().join("masthand.toml");
        fs::write(&settings, "[[notify]]\nkind = 'webhook'\nurl = { env = 'PAGER' }\n")?;
        let cluster = Vec::from_iter(nodes.iter().map(Api::url)).join(",");
        let mut command = Command::new(binary);
        command
            .env_clear()
            .env("PAGER", pager)
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .stderr(Stdio::null());
        let flags =
            ["--cluster".into(), cluster.into(), "--data-dir".into(), folder.path().join("data").into()];
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--watch", &format!("{INTERVAL:?}")])
            .args(&flags)
            .arg("--config")
            .arg(settings);
        Ok(Self {
            process: Supervised::spawn(&mut command, Some(folder))?,
            binary: binary.to_owned(),
            flags,
            pages,
            _runtime: runtime,
        })
    }

    pub fn pages(&self) -> Vec<Page> {
        self.pages.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// One that has died would pass for one that was rightly silent.
    pub fn require_running(&mut self) -> Result<()> {
        ensure!(self.process.child.try_wait()?.is_none(), "the watcher ended by itself");
        Ok(())
    }

    /// Applies a finding's first fix as a person would. Returns false if it has none that changes anything, or if that is refused.
    pub fn apply_first_fix(&self, finding: &Value) -> Result<bool> {
        let Some(id) = finding["id"]
            .as_str()
            .filter(|_| finding["fix"][0]["method"].as_str().is_some_and(|method| method != "GET"))
        else {
            return Ok(false);
        };
        let mut command = Command::new(&self.binary);
        command
            .env_clear()
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .args(["fix", id, "--yes", "--wait", "10s"])
            .args(&self.flags);
        Ok(command.output()?.status.code() != Some(2))
    }
}
