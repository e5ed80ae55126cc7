//! Real OpenSearch nodes on free loopback ports, alone or as a cluster.

use std::fs::{self, File};
use std::os::unix::fs::{lchown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::distribution::Distribution;
use crate::ports::Port;
use crate::{Api, Supervised};

/// A node starts sooner with the quick compiler alone, and without verifying classes or touching its heap.
const SHORT_LIVED: &str = "\
-Xms512m
-Xmx512m
-XX:TieredStopAtLevel=1
-XX:+UnlockDiagnosticVMOptions
-XX:-BytecodeVerificationRemote
-XX:-AlwaysPreTouch";
const NOBODY: u32 = 65534;
const START_DEADLINE: Duration = Duration::from_secs(240);

const SETTINGS: &str = "\
cluster.name: devcluster
network.host: 127.0.0.1
# A developer's disk is often fuller than the default watermarks allow.
cluster.routing.allocation.disk.threshold_enabled: false
cluster.routing.allocation.disk.watermark.enable_for_single_data_node: true
";

pub struct Node {
    pub api: Api,
    pub name: String,
    /// This is `None` while the node is killed.
    process: Option<Supervised>,
    folder: PathBuf,
    /// It removes the folder in the end, so that the data outlasts a restart.
    _folder_owner: Supervised,
    /// A restarted node listens where it did before, because that is where its peers look for it.
    _ports: [Port; 2],
}

impl Node {
    /// Starts an empty node, downloading OpenSearch first if need be, and waits until it is ready.
    pub fn start() -> Result<Self> {
        Self::start_with("", SHORT_LIVED, None)
    }

    /// Starts a node with the plugin in this zip file, which has to be for the node's version.
    pub fn start_with_plugin(plugin: &Path) -> Result<Self> {
        Self::start_with("", SHORT_LIVED, Some(plugin))
    }

    /// Starts a node with more lines of `opensearch.yml`, and with this much heap, such as `256m`.
    pub fn start_configured(settings: &str, heap: &str) -> Result<Self> {
        Self::start_with(settings, &format!("{SHORT_LIVED}\n-Xms{heap}\n-Xmx{heap}"), None)
    }

    /// Starts a node with a larger heap and the full compiler.
    pub fn start_for_benchmark() -> Result<Self> {
        Self::start_with("", "-Xms2g\n-Xmx2g", None)
    }

    fn start_with(settings: &str, java_options: &str, plugin: Option<&Path>) -> Result<Self> {
        let settings = format!("discovery.type: single-node\n{settings}");
        let mut node = Self::launch("node-1", Port::reserve()?, &settings, java_options, None, plugin)?;
        node.wait_until_ready(1)?;
        Ok(node)
    }

    /// Starts `node-1`, `node-2` and so on, in the zones `zone-1`, `zone-2` and so on, all at the site
    /// `north`. They share the first node's folder for snapshots.
    pub fn start_cluster(size: usize) -> Result<Vec<Self>> {
        Self::start_configured_cluster(size, "")
    }

    /// Starts a cluster whose nodes have more lines of `opensearch.yml`.
    pub fn start_configured_cluster(size: usize, more_settings: &str) -> Result<Vec<Self>> {
        let names: Vec<_> = (1..=size).map(|n| format!("node-{n}")).collect();
        let ports = names.iter().map(|_| Port::reserve()).collect::<Result<Vec<_>>>()?;
        let seeds: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{}", port.number)).collect();
        let mut nodes: Vec<Self> = Vec::new();
        for (name, port) in names.iter().zip(ports) {
            let zone = name.replace("node", "zone");
            let settings = format!(
                "discovery.seed_hosts: {seeds:?}\ncluster.initial_cluster_manager_nodes: {names:?}\n\
                 node.attr.zone: {zone}\nnode.attr.site: north\n{more_settings}"
            );
            let snapshots = nodes.first().map(Self::snapshots_folder);
            nodes.push(Self::launch(name, port, &settings, SHORT_LIVED, snapshots, None)?);
        }
        for node in &mut nodes {
            node.wait_until_ready(size)?;
        }
        Ok(nodes)
    }

    fn launch(
        name: &str,
        transport: Port,
        settings: &str,
        java_options: &str,
        snapshots: Option<PathBuf>,
        plugin: Option<&Path>,
    ) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("devcluster-").tempdir()?;
        let folder = scratch.path().to_owned();
        let http = Port::reserve()?;
        let settings = format!(
            "node.name: {name}\nhttp.port: {}\ntransport.port: {}\npath.repo: {:?}\n{settings}",
            http.number,
            transport.number,
            snapshots.unwrap_or_else(|| folder.join("snapshots"))
        );
        write_config(&Distribution::get()?.home, &folder, &settings, java_options)?;
        if let Some(plugin) = plugin {
            install(plugin, &folder).with_context(|| format!("cannot install {}", plugin.display()))?;
        }
        let _folder_owner = Supervised::spawn(&mut Command::new("true"), Some(scratch))?;
        Ok(Self {
            api: Api::new(&format!("http://127.0.0.1:{}", http.number))?,
            name: name.to_owned(),
            process: Some(spawn(&folder)?),
            folder,
            _folder_owner,
            _ports: [http, transport],
        })
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Shuts the node down as a service manager would, and waits until it has ended.
    pub fn stop(&mut self) -> Result<()> {
        if let Some(mut process) = self.process.take() {
            process.terminate()?;
            process.child.wait()?;
        }
        Ok(())
    }

    /// Starts a killed node again, on the same ports and with the same data, and waits for it to answer.
    pub fn restart(&mut self) -> Result<()> {
        self.process = Some(spawn(&self.folder)?);
        self.wait_for("")
    }

    /// Adds lines to `opensearch.yml`, for the next start.
    pub fn add_settings(&self, lines: &str) -> Result<()> {
        let file = self.folder.join("config/opensearch.yml");
        Ok(fs::write(&file, format!("{}{lines}\n", fs::read_to_string(&file)?))?)
    }

    /// Cuts in half each file of an index that has this extension.
    pub fn damage(&self, index: &str, extension: &str) -> Result<()> {
        let settings = self.api.ok("GET", &format!("{index}/_settings"), &Value::Null)?;
        let uuid = settings[index]["settings"]["index"]["uuid"].as_str().context("the index has no UUID")?;
        let is_wanted = |file: &PathBuf| {
            file.extension().is_some_and(|own| own == extension) && file.iter().any(|part| part == uuid)
        };
        for file in files_in(&self.folder.join("data"))?.into_iter().filter(is_wanted) {
            let file = File::options().write(true).open(file)?;
            file.set_len(file.metadata()?.len() / 2)?;
        }
        Ok(())
    }

    /// The node's own check of its disk writes a file in this folder.
    pub fn set_data_writable(&self, is_writable: bool) -> Result<()> {
        let mode = std::os::unix::fs::PermissionsExt::from_mode(if is_writable { 0o755 } else { 0o555 });
        Ok(fs::set_permissions(self.folder.join("data/nodes/0"), mode)?)
    }

    pub fn set_frozen(&self, frozen: bool) -> Result<()> {
        self.process.as_ref().context("the node is killed")?.set_frozen(frozen)
    }

    /// Waits until the cluster has this many nodes and every primary shard.
    pub fn wait_until_ready(&mut self, nodes: usize) -> Result<()> {
        self.wait_for(&format!("_cluster/health?wait_for_status=yellow&wait_for_nodes={nodes}&timeout=5s"))
    }

    /// Repeats a GET until it succeeds.
    fn wait_for(&mut self, uri: &str) -> Result<()> {
        let started = Instant::now();
        loop {
            let Err(error) = self.api.ok("GET", uri, &Value::Null) else { return Ok(()) };
            let has_ended = self.process.as_mut().context("the node is killed")?.child.try_wait()?.is_some();
            if has_ended || started.elapsed() > START_DEADLINE {
                let printed = fs::read_to_string(self.folder.join("console.log"))?;
                bail!("{} did not become ready: {error:#}\nIt printed:\n{printed}", self.name);
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Returns a folder that is removed with the node.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns the folder that holds the repositories of a single node, or of the cluster that it is the first of.
    pub fn snapshots_folder(&self) -> PathBuf {
        self.folder.join("snapshots")
    }

    /// Removes everything that a test can have made, even one that failed halfway.
    pub fn wipe(&self) -> Result<()> {
        let set = |layers: Value| self.api.ok("PUT", "_cluster/settings", &layers);
        let blocks = self.api.ok("GET", "_cluster/state/blocks", &Value::Null)?["blocks"].take();
        // A block refuses every request but one that lifts a single block and does nothing else.
        if blocks.get("global").is_some() {
            for layer in ["transient", "persistent"] {
                set(json!({layer: {"cluster.blocks.read_only": null}}))?;
                set(json!({layer: {"cluster.blocks.read_only_allow_delete": null}}))?;
            }
        }
        if blocks.get("indices").is_some() {
            for block in ["index.blocks.read_only", "index.blocks.metadata"] {
                self.api.ok("PUT", "*/_settings?expand_wildcards=all", &json!({block: null}))?;
            }
        }
        set(json!({"transient": {"*": null}, "persistent": {"*": null}}))?;
        self.api.ok("POST", "_tasks/_cancel?actions=indices:data/*", &Value::Null)?;
        for made in [
            "_data_stream/*",
            "*?expand_wildcards=all",
            "_snapshot/*",
            "_index_template/*",
            "_ingest/pipeline/*",
        ] {
            self.api.ok("DELETE", made, &Value::Null)?;
        }
        Ok(())
    }
}

pub(crate) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_in(&path)?);
        } else {
            files.push(path);
        }
    }
    Ok(files)
}

fn spawn(dir: &Path) -> Result<Supervised> {
    let console = File::create(dir.join("console.log"))?;
    Supervised::spawn(script("opensearch", dir)?.stdout(console.try_clone()?).stderr(console), None)
}

/// Gives a node a home of its own, which links to the shared installation for everything but its plugins.
fn install(plugin: &Path, dir: &Path) -> Result<()> {
    let home = dir.join("home");
    fs::create_dir_all(home.join("plugins"))?;
    for entry in fs::read_dir(Distribution::get()?.home)? {
        let entry = entry?;
        if entry.file_name() != "plugins" {
            symlink(entry.path(), home.join(entry.file_name()))?;
        }
    }
    // The node's user may be unable to read the file where it is.
    let copy = dir.join("plugin.zip");
    fs::copy(plugin, &copy)?;
    let url = url::Url::from_file_path(&copy).ok().context("the node's folder has no URL")?;
    let output = script("opensearch-plugin", dir)?.args(["install", "--batch", url.as_str()]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// Returns a command that runs one of OpenSearch's scripts for the node in `dir`.
fn script(name: &str, dir: &Path) -> Result<Command> {
    let distribution = Distribution::get()?;
    let mut command = Command::new(distribution.home.join("bin").join(name));
    let own_home = dir.join("home");
    command
        .current_dir(dir)
        .env("OPENSEARCH_HOME", if own_home.exists() { &own_home } else { &distribution.home })
        .env("OPENSEARCH_PATH_CONF", dir.join("config"))
        .env("OPENSEARCH_TMPDIR", dir.join("tmp"))
        .env_remove("OPENSEARCH_JAVA_OPTS");
    if let Some(java_home) = &distribution.java_home {
        command.env("OPENSEARCH_JAVA_HOME", java_home);
    }
    // OpenSearch refuses to run as root.
    if rustix::process::geteuid().is_root() {
        give_to_nobody(dir)?;
        command.uid(NOBODY).gid(NOBODY);
    }
    Ok(command)
}

fn write_config(home: &Path, dir: &Path, settings: &str, java_options: &str) -> Result<()> {
    for folder in ["config", "data", "logs", "tmp", "snapshots"] {
        fs::create_dir(dir.join(folder))?;
    }
    let paths = format!("path.data: {:?}\npath.logs: {:?}\n", dir.join("data"), dir.join("logs"));
    fs::write(dir.join("config/opensearch.yml"), format!("{SETTINGS}{settings}{paths}"))?;
    fs::copy(home.join("config/log4j2.properties"), dir.join("config/log4j2.properties"))?;
    // The stock options write logs and heap dumps into the installation, which nodes share.
    let options = fs::read_to_string(home.join("config/jvm.options"))?;
    let kept: Vec<_> =
        options.lines().filter(|line| !line.contains("logs/") && !line.contains("HeapDump")).collect();
    Ok(fs::write(dir.join("config/jvm.options"), format!("{}\n{java_options}\n", kept.join("\n")))?)
}

fn give_to_nobody(path: &Path) -> Result<()> {
    lchown(path, Some(NOBODY), Some(NOBODY))?;
    // A link leads into the installation, which nodes share.
    if path.is_dir() && !path.is_symlink() {
        for entry in fs::read_dir(path)? {
            give_to_nobody(&entry?.path())?;
        }
    }
    Ok(())
}
