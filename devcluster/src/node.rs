//! Real OpenSearch nodes on free loopback ports, alone or as a cluster.

use std::fs::{self, File};
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::distribution::Distribution;
use crate::{Api, Supervised};

/// The quick compiler alone starts a node sooner.
const SHORT_LIVED: &str = "-Xms512m\n-Xmx512m\n-XX:TieredStopAtLevel=1";
const NOBODY: u32 = 65534;
const START_DEADLINE: Duration = Duration::from_secs(240);

const SETTINGS: &str = "\
cluster.name: devcluster
network.host: 127.0.0.1
transport.port: 0
node.portsfile: true
# A developer's disk is often fuller than the default watermarks allow.
cluster.routing.allocation.disk.threshold_enabled: false
cluster.routing.allocation.disk.watermark.enable_for_single_data_node: true
";

pub struct Node {
    pub api: Api,
    pub name: String,
    /// `None` while the node is killed.
    process: Option<Supervised>,
    folder: PathBuf,
    /// Removes the folder in the end, so that it outlasts a restart.
    _folder_owner: Supervised,
}

impl Node {
    /// Starts an empty node, downloading OpenSearch first if need be, and waits until it is ready.
    pub fn start() -> Result<Self> {
        Self::start_with("", SHORT_LIVED)
    }

    /// The same, with more lines of `opensearch.yml` and this much heap, such as `256m`.
    pub fn start_configured(settings: &str, heap: &str) -> Result<Self> {
        Self::start_with(settings, &format!("{SHORT_LIVED}\n-Xms{heap}\n-Xmx{heap}"))
    }

    /// A node with a larger heap and the full compiler.
    pub fn start_for_benchmark() -> Result<Self> {
        Self::start_with("", "-Xms2g\n-Xmx2g")
    }

    fn start_with(settings: &str, java_options: &str) -> Result<Self> {
        let mut node =
            Self::launch("node-1", &format!("discovery.type: single-node\n{settings}"), java_options)?;
        node.wait_until_ready(1)?;
        Ok(node)
    }

    /// Starts `node-1`, `node-2` and so on, in the zones `zone-1`, `zone-2` and so on, all at the site `north`.
    pub fn start_cluster(size: usize) -> Result<Vec<Self>> {
        let names: Vec<_> = (1..=size).map(|n| format!("node-{n}")).collect();
        let launch = |name: &String| {
            let zone = name.replace("node", "zone");
            let settings = format!(
                "discovery.seed_providers: file\ncluster.initial_cluster_manager_nodes: {names:?}\nnode.attr.zone: {zone}\nnode.attr.site: north\n"
            );
            Self::launch(name, &settings, SHORT_LIVED)
        };
        let mut nodes = names.iter().map(launch).collect::<Result<Vec<_>>>()?;
        let seeds = nodes.iter_mut().map(|node| node.address("transport")).collect::<Result<Vec<_>>>()?;
        for node in &nodes {
            fs::write(node.folder.join("config/unicast_hosts.txt"), seeds.join("\n"))?;
        }
        nodes.iter_mut().try_for_each(|node| node.wait_until_ready(size))?;
        Ok(nodes)
    }

    fn launch(name: &str, settings: &str, java_options: &str) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("devcluster-").tempdir()?;
        let folder = scratch.path().to_owned();
        write_config(
            &Distribution::get()?.home,
            &folder,
            &format!("node.name: {name}\n{settings}"),
            java_options,
        )?;
        let _folder_owner = Supervised::spawn(&mut Command::new("true"), Some(scratch))?;
        let process = Some(spawn(&folder, 0)?);
        Ok(Self {
            api: Api::new("http://127.0.0.1:0")?,
            name: name.to_owned(),
            process,
            folder,
            _folder_owner,
        })
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Starts a killed node again, on the same port and with the same data, and waits for it to answer.
    pub fn restart(&mut self) -> Result<()> {
        let port = url::Url::parse(self.api.url())?.port().unwrap_or(0);
        self.process = Some(spawn(&self.folder, port)?);
        self.wait_for(|node| node.api.ok("GET", "", &Value::Null).ok()).map(drop)
    }

    pub fn set_frozen(&self, frozen: bool) -> Result<()> {
        self.process.as_ref().context("the node is killed")?.set_frozen(frozen)
    }

    fn address(&mut self, kind: &str) -> Result<String> {
        self.wait_for(|node| {
            Some(
                fs::read_to_string(node.folder.join(format!("logs/{kind}.ports")))
                    .ok()?
                    .lines()
                    .next()?
                    .to_owned(),
            )
        })
    }

    /// Waits until the cluster has this many nodes and every primary shard.
    pub fn wait_until_ready(&mut self, nodes: usize) -> Result<()> {
        self.api = Api::new(&format!("http://{}", self.address("http")?))?;
        let health = format!("_cluster/health?wait_for_status=yellow&wait_for_nodes={nodes}&timeout=5s");
        self.wait_for(|node| node.api.ok("GET", &health, &Value::Null).ok()).map(drop)
    }

    fn wait_for<T>(&mut self, probe: impl Fn(&Self) -> Option<T>) -> Result<T> {
        let started = Instant::now();
        while self.process.as_mut().context("the node is killed")?.child.try_wait()?.is_none()
            && started.elapsed() < START_DEADLINE
        {
            if let Some(found) = probe(self) {
                return Ok(found);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        bail!(
            "OpenSearch did not start. It printed:\n{}",
            fs::read_to_string(self.folder.join("console.log"))?
        )
    }

    /// A folder that is removed with the node.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Removes every index, snapshot repository and cluster setting.
    pub fn wipe(&self) -> Result<()> {
        self.api.ok("DELETE", "*?expand_wildcards=all", &Value::Null)?;
        self.api.ok("DELETE", "_snapshot/*", &Value::Null)?;
        self.api.ok(
            "PUT",
            "_cluster/settings",
            &serde_json::json!({"transient": {"*": null}, "persistent": {"*": null}}),
        )?;
        Ok(())
    }
}

fn spawn(dir: &Path, http_port: u16) -> Result<Supervised> {
    let distribution = Distribution::get()?;
    let console = File::create(dir.join("console.log"))?;
    let mut command = Command::new(distribution.home.join("bin/opensearch"));
    command
        .arg(format!("-Ehttp.port={http_port}"))
        .current_dir(dir)
        .env("OPENSEARCH_PATH_CONF", dir.join("config"))
        .env("OPENSEARCH_TMPDIR", dir.join("tmp"))
        .env_remove("OPENSEARCH_JAVA_OPTS")
        .stdout(console.try_clone()?)
        .stderr(console);
    if let Some(java_home) = &distribution.java_home {
        command.env("OPENSEARCH_JAVA_HOME", java_home);
    }
    // OpenSearch refuses to run as root.
    if rustix::process::geteuid().is_root() {
        give_to_nobody(dir)?;
        command.uid(NOBODY).gid(NOBODY);
    }
    Supervised::spawn(&mut command, None)
}

fn write_config(home: &Path, dir: &Path, settings: &str, java_options: &str) -> Result<()> {
    for folder in ["config", "data", "logs", "tmp", "snapshots"] {
        fs::create_dir(dir.join(folder))?;
    }
    let paths = format!(
        "path.data: {:?}\npath.logs: {:?}\npath.repo: {:?}\n",
        dir.join("data"),
        dir.join("logs"),
        dir.join("snapshots")
    );
    fs::write(dir.join("config/opensearch.yml"), format!("{SETTINGS}{settings}{paths}"))?;
    fs::copy(home.join("config/log4j2.properties"), dir.join("config/log4j2.properties"))?;
    // The stock options write logs and heap dumps into the installation, which nodes share.
    let options = fs::read_to_string(home.join("config/jvm.options"))?;
    let kept: Vec<_> =
        options.lines().filter(|line| !line.contains("logs/") && !line.contains("HeapDump")).collect();
    Ok(fs::write(dir.join("config/jvm.options"), format!("{}\n{java_options}\n", kept.join("\n")))?)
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
