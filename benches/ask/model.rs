//! A small model on llama.cpp. Both are fetched once, and kept in Cargo's folder for temporary files.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use devcluster::{Api, Supervised};
use serde_json::Value;

pub const NAME: &str = "ibm-granite/granite-4.0-350m";

/// Returns the server's URL, and the process, which ends when it is dropped.
pub fn start() -> Result<(String, Supervised)> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ask");
    fs::create_dir_all(&folder)?;
    let (server, weights) = (folder.join("llama/bin/llama-server"), folder.join("model.gguf"));
    if !server.exists() {
        let mut install = Command::new("micromamba");
        install.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ]);
        run(install.arg(folder.join("llama")).arg("llama.cpp=*=cpu*"))?;
    }
    if !weights.exists() {
        let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/ask");
        let (python, unfinished) = (folder.join("python"), folder.join("unfinished.gguf"));
        run(Command::new("python3").args(["-m", "venv"]).arg(&python))?;
        let mut install = Command::new(python.join("bin/pip"));
        run(install.args(["install", "--quiet", "--requirement"]).arg(sources.join("requirements.txt")))?;
        let mut convert = Command::new(python.join("bin/python"));
        run(convert.arg(sources.join("convert_model.py")).arg(NAME).arg(&unfinished))?;
        fs::rename(unfinished, &weights)?;
    }

    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let log_path = folder.join("llama.log");
    let log = File::create(&log_path)?;
    let mut command = Command::new(server);
    command.args([
        "--host",
        "127.0.0.1",
        "--port",
        &port,
        "--jinja",
        "--ctx-size",
        "4096",
        "--parallel",
        "1",
    ]);
    command.args(["--threads", "2", "--model"]).arg(weights).stdout(log.try_clone()?).stderr(log);
    let mut process = Supervised::spawn(&mut command, None)?;
    let api = Api::new(&format!("http://127.0.0.1:{port}"))?;
    while api.ok("GET", "health", &Value::Null).is_err() {
        ensure!(process.child.try_wait()?.is_none(), "llama.cpp did not start: see {}", log_path.display());
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok((api.url().to_owned(), process))
}

fn run(command: &mut Command) -> Result<()> {
    let status =
        command.status().with_context(|| format!("cannot start {}", command.get_program().display()))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}
