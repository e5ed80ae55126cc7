//! One real OpenSearch node on free loopback ports.

use std::fs::{self, File};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::distribution::Distribution;
use crate::{Api, Supervised};

const NOBODY: u32 = 65534;
const START_DEADLINE: Duration = Duration::from_secs(240);

const SETTINGS: &str = "\
cluster.name: devcluster
node.name: node-1
discovery.type: single-node
network.host: 127.0.0.1
http.port: 0
transport.port: 0
node.portsfile: true
# A developer's disk is often fuller than the default watermarks allow.
cluster.routing.allocation.disk.threshold_enabled: false
";

pub struct Node {
    pub api: Api,
    folder: PathBuf,
    _process: Supervised,
}

impl Node {
    /// Starts an empty node, downloading OpenSearch first if need be, and waits until it is ready.
    pub fn start() -> Result<Self> {
        let distribution = Distribution::get()?;
        let scratch = tempfile::Builder::new().prefix("devcluster-").tempdir()?;
        let dir = scratch.path().to_owned();
        write_config(&distribution.home, &dir)?;

        let console = File::create(dir.join("console.log"))?;
        let mut command = Command::new(distribution.home.join("bin/opensearch"));
        command
            .current_dir(&dir)
            .env("OPENSEARCH_PATH_CONF", dir.join("config"))
            .env("OPENSEARCH_TMPDIR", dir.join("tmp"))
            // The quick compiler alone starts a short-lived node sooner.
            .env("OPENSEARCH_JAVA_OPTS", "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1")
            .stdout(console.try_clone()?)
            .stderr(console);
        if let Some(java_home) = &distribution.java_home {
            command.env("OPENSEARCH_JAVA_HOME", java_home);
        }
        // OpenSearch refuses to run as root.
        if rustix::process::geteuid().is_root() {
            give_to_nobody(&dir)?;
            command.uid(NOBODY).gid(NOBODY);
        }
        let mut process = Supervised::spawn(&mut command, Some(scratch))?;
        let api = wait_until_ready(&mut process, &dir)?;
        Ok(Self { api, folder: dir, _process: process })
    }

    /// A folder that is removed with the node.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Removes every index and transient setting.
    pub fn wipe(&self) -> Result<()> {
        self.api.ok("DELETE", "*?expand_wildcards=all", &Value::Null)?;
        self.api.ok("PUT", "_cluster/settings", &serde_json::json!({"transient": {"*": null}}))?;
        Ok(())
    }
}

fn write_config(home: &Path, dir: &Path) -> Result<()> {
    for folder in ["config", "data", "logs", "tmp"] {
        fs::create_dir(dir.join(folder))?;
    }
    let paths = format!("path.data: {:?}\npath.logs: {:?}\n", dir.join("data"), dir.join("logs"));
    fs::write(dir.join("config/opensearch.yml"), format!("{SETTINGS}{paths}"))?;
    fs::copy(home.join("config/log4j2.properties"), dir.join("config/log4j2.properties"))?;
    // The stock options write logs and heap dumps into the installation, which nodes share.
    let options = fs::read_to_string(home.join("config/jvm.options"))?;
    let kept: Vec<_> =
        options.lines().filter(|line| !line.contains("logs/") && !line.contains("HeapDump")).collect();
    Ok(fs::write(dir.join("config/jvm.options"), kept.join("\n"))?)
}

fn give_to_nobody(path: &Path) -> Result<()> {
    chown(path, Some(NOBODY), Some(NOBODY))?;
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            give_to_nobody(&entry?.path())?;
        }
    }
    Ok(())
}

fn wait_until_ready(process: &mut Supervised, dir: &Path) -> Result<Api> {
    let started = Instant::now();
    while process.child.try_wait()?.is_none() && started.elapsed() < START_DEADLINE {
        let ports = fs::read_to_string(dir.join("logs/http.ports")).unwrap_or_default();
        if let Some(address) = ports.lines().next() {
            let api = Api::new(&format!("http://{address}"))?;
            if api.ok("GET", "_cluster/health?wait_for_status=green&timeout=5s", &Value::Null).is_ok() {
                return Ok(api);
            }
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    bail!("OpenSearch did not start. It printed:\n{}", fs::read_to_string(dir.join("console.log"))?)
}
