//! Settings and a data folder that a server and the commands share.

use serde_json::Value;
use tempfile::TempDir;

use super::{Masthand, Printed, Settings, eventually};

/// The settings of a watcher, with a data folder that outlasts its servers.
pub struct Deployment {
    pub settings: Settings,
    pub folder: TempDir,
    pub variables: Vec<(String, String)>,
}

impl Deployment {
    /// `more` is TOML, and each receiver is a kind with its URL.
    pub fn new(cluster: &str, more: &str, receivers: &[(&str, &str)]) -> Self {
        let mut toml = format!("cluster = '{cluster}'\nwatch = '300ms'\n{more}\n");
        let mut variables = Vec::new();
        for (number, (kind, url)) in receivers.iter().enumerate() {
            toml += &format!("[[notify]]\nkind = '{kind}'\nurl = {{ env = 'HOOK{number}' }}\n");
            variables.push((format!("HOOK{number}"), (*url).to_owned()));
        }
        Self { settings: Settings::new(&toml), folder: TempDir::new().unwrap(), variables }
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn command(&self, name: &str) -> std::process::Command {
        let mut command = self.settings.command(name);
        command.arg("--data-dir").arg(self.folder.path()).envs(self.variables.clone());
        command
    }

    /// Starts a server, and waits until it has a sample to compare later ones with.
    pub fn serve(&self) -> Masthand {
        let masthand = Masthand::spawn(&mut self.command("serve"));
        self.await_samples(2);
        masthand
    }

    /// The first word is the command.
    pub fn run(&self, words: &[&str]) -> Printed {
        Printed::by(self.command(words[0]).args(&words[1..]))
    }

    /// Runs a command with `--json`, requires this exit code, and returns what it printed.
    #[track_caller]
    pub fn json(&self, code: i32, words: &[&str]) -> Value {
        let printed = self.run(&[words, &["--json"]].concat());
        assert_eq!(printed.code, code, "{words:?}: {printed:?}");
        serde_json::from_str(&printed.out).unwrap_or_else(|_| panic!("{printed:?}"))
    }

    pub fn history(&self, arguments: &[&str]) -> Value {
        let printed = Printed::by(self.command("history").arg("--json").args(arguments));
        serde_json::from_str(&printed.out).unwrap_or_else(|_| panic!("{printed:?}"))
    }

    pub fn await_samples(&self, count: usize) {
        for _ in 0..count {
            // A store in OpenSearch cannot be read in the moment in which its index is created.
            let last_sample = || {
                let printed = Printed::by(self.command("history").arg("--json"));
                serde_json::from_str::<Value>(&printed.out).unwrap_or_default()["last_sample"]
                    .as_str()
                    .map(str::to_owned)
            };
            let last = last_sample();
            eventually("a sample was taken", || last_sample().is_some_and(|time| Some(time) != last));
        }
    }

    /// Waits for an entry of one of the history's lists that has all of these words.
    #[track_caller]
    pub fn await_entry(&self, list: &str, words: &[&str]) -> Value {
        let find = || {
            let entries = self.history(&[])[list].as_array().unwrap().clone();
            entries.into_iter().find(|entry| words.iter().all(|word| entry.to_string().contains(word)))
        };
        eventually(&format!("the {list} had {words:?}"), || find().is_some());
        find().unwrap()
    }
}
