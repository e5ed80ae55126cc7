//! A server under measurement, and what its process costs.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use devcluster::{Api, Supervised};
use serde_json::{Value, json};

use crate::load::{Calls, Request};
use crate::race::Contender;

/// This is set if another build is measured than the one that Cargo made for the benchmark.
pub static BINARY: OnceLock<PathBuf> = OnceLock::new();

/// Returns masthand's command, untouched by the developer's own settings.
pub fn masthand() -> Command {
    let mut command = Command::new(BINARY.get_or_init(|| env!("CARGO_BIN_EXE_masthand").into()));
    command.env_clear();
    command
}

pub struct Server {
    pub api: Api,
    /// From the start of the process until it took a connection.
    pub start_up: Duration,
    process: Supervised,
}

impl Server {
    /// With default settings, so the audit log is on. It goes to a file.
    pub fn masthand(cluster: &Api) -> Result<Self> {
        Self::masthand_with(cluster, &[])
    }

    pub fn masthand_with(cluster: &Api, flags: &[&str]) -> Result<Self> {
        Self::start(|port, folder| {
            let mut command = masthand();
            command
                .args([
                    "serve",
                    "--cluster",
                    cluster.url(),
                    "--listen",
                    &format!("127.0.0.1:{port}"),
                    "--data-dir",
                ])
                .arg(folder)
                .args(flags);
            command
        })
    }

    /// `command` is given a free port and an empty folder.
    pub fn start(command: impl FnOnce(u16, &Path) -> Command) -> Result<Self> {
        let (address, folder) = (TcpListener::bind("127.0.0.1:0")?.local_addr()?, tempfile::tempdir()?);
        let log_path = folder.path().join("log");
        let (mut command, log) = (command(address.port(), folder.path()), File::create(&log_path)?);
        let started = Instant::now();
        let mut process = Supervised::spawn(command.stdout(log.try_clone()?).stderr(log), Some(folder))?;
        while TcpStream::connect(address).is_err() {
            ensure!(
                process.child.try_wait()?.is_none() && started.elapsed().as_secs() < 600,
                "{} did not start:\n{}",
                command.get_program().display(),
                fs::read_to_string(&log_path)?
            );
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(Self { start_up: started.elapsed(), api: Api::new(&format!("http://{address}"))?, process })
    }

    pub fn contender<'a>(
        &'a self,
        name: &'a str,
        requests: impl IntoIterator<Item = Request>,
    ) -> Contender<'a> {
        let calls = requests.into_iter().map(|request| vec![request]).collect();
        Contender { name, calls: Calls::new(self.api.url(), calls), server: Some(self) }
    }

    pub fn result_of(&self, tool: &str, parameters: Value) -> Result<String> {
        let route = format!("_plugins/_ml/tools/_execute/{tool}");
        let reply = self.api.ok("POST", &route, &json!({"parameters": parameters}))?;
        Ok(reply["inference_results"][0]["output"][0]["result"].as_str().context("no result")?.to_owned())
    }

    /// Of the threads that are alive. `stat` would count the others too, but only in hundredths of a second.
    pub fn cpu_time(&self) -> Result<Duration> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.child.id()))?;
        let nanoseconds = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
        };
        Ok(Duration::from_nanos(threads.flatten().filter_map(nanoseconds).sum()))
    }

    /// This includes the threads that have ended, as idle ones do between a watcher's samples.
    pub fn coarse_cpu_time(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.child.id()))?;
        let after_name = stat.rsplit_once(") ").context("no process name")?.1;
        let mut hundredths = 0;
        for user_or_system in after_name.split(' ').skip(11).take(2) {
            hundredths += user_or_system.parse::<u64>()?;
        }
        Ok(Duration::from_millis(10 * hundredths))
    }

    pub fn peak_mebibytes(&self) -> Result<f64> {
        peak_mebibytes(self.process.child.id())
    }
}

pub fn peak_mebibytes(process_id: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process_id}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("no VmHWM")?.trim().parse::<f64>()? / 1024.0)
}
