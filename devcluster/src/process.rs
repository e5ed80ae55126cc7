//! Child processes that cannot outlive their owner.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

/// Waits for its standard input to close, which the kernel does however the owner ends.
const WATCHDOG: &str =
    r#"read -r _; kill -s KILL -- "-$1"; [ -z "$2" ] || rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#;

/// A process that is killed, with its children and its scratch folder, when this value is dropped
/// or its owner dies, even by `kill -9`.
pub struct Supervised {
    pub child: Child,
    watchdog: Child,
}

impl Supervised {
    pub fn spawn(command: &mut Command, scratch: Option<TempDir>) -> Result<Self> {
        let child = command
            .stdin(Stdio::null())
            .process_group(0)
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        // In a group of its own, so that a signal to the owner's group does not take it along.
        let watchdog = Command::new("sh")
            .args(["-c", WATCHDOG, "watchdog", &child.id().to_string()])
            .arg(scratch.map(TempDir::keep).unwrap_or_default())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start the watchdog")?;
        Ok(Self { child, watchdog })
    }

    /// Stops every thread of the process, or lets them go on, as a long pause for garbage would.
    pub fn set_frozen(&self, frozen: bool) -> Result<()> {
        Ok(kill_process_group(
            Pid::from_child(&self.child),
            if frozen { Signal::STOP } else { Signal::CONT },
        )?)
    }

    /// Ends the process at once, as `kill -9` does.
    pub fn kill(&self) -> Result<()> {
        Ok(kill_process_group(Pid::from_child(&self.child), Signal::KILL)?)
    }

    pub fn hang_up(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), Signal::HUP)?)
    }

    /// Asks the process to shut down, as a service manager would.
    pub fn terminate(&self) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), Signal::TERM)?)
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // `wait` closes the watchdog's input first.
        let _ = self.watchdog.wait();
        let _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read};
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn losing_the_owner_ends_the_whole_family_and_removes_its_folder() {
        let scratch = TempDir::new().unwrap();
        let folder = scratch.path().to_owned();
        let mut family = Command::new("sh");
        family.args(["-c", "sleep 600 & echo started; wait"]).stdout(Stdio::piped());
        let mut process = Supervised::spawn(&mut family, Some(scratch)).unwrap();
        let mut output = BufReader::new(process.child.stdout.take().unwrap());
        output.read_line(&mut String::new()).unwrap();

        // All that the watchdog sees of a killed owner.
        drop(process.watchdog.stdin.take());

        // The pipe ends only when the grandchild, which shares it, is gone too.
        output.read_to_end(&mut Vec::new()).unwrap();
        assert_eq!(process.child.wait().unwrap().signal(), Some(9));
        process.watchdog.wait().unwrap();
        assert!(!folder.exists());
    }
}
