//! A second process that puts back what a run has set if the first is killed. It waits for its standard input
//! to close, which the kernel does however the first one ends.

use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::repair::Repairs;

/// The guard is the same command again, with the run's ID in this variable.
const GUARDED_RUN: &str = "MASTHAND_GUARDED_RUN";

pub struct Guard(Child);

impl Guard {
    pub fn start(run: &str) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(std::env::args_os().skip(1))
            .env(GUARDED_RUN, run)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // A signal to the terminal's processes must not take the guard along.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command
            .spawn()
            .map(Self)
            .context("cannot start the process that would put things back if this one were killed")
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = self.0.kill();
            let _ = self.0.wait();
        }
    }
}

/// Does a guard's work if this process is one, and returns whether it is.
pub async fn stand_by(repairs: &Repairs<'_>) -> Result<bool> {
    let Ok(run) = std::env::var(GUARDED_RUN) else { return Ok(false) };
    tokio::task::block_in_place(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink()))?;
    repairs.tidy_up_after(repairs.run(&run).await?, true).await?;
    Ok(true)
}
