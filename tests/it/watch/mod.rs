//! The watcher on real nodes, from a fault to its messages and its history.

mod access;
mod history;
mod notifications;
mod outages;
mod prometheus;

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use devcluster::Api;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Masthand, Printed, Settings, eventually};

/// A receiver that keeps what it accepts.
pub struct Hook {
    pub url: String,
    status: Arc<AtomicU16>,
    accepted: Arc<Mutex<Vec<Value>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Hook {
    pub fn start() -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/s3cret", listener.local_addr().unwrap());
        let (status, accepted) = (Arc::new(AtomicU16::new(200)), Arc::new(Mutex::new(Vec::new())));
        let (answer, kept) = (status.clone(), accepted.clone());
        let receive = async move |body: String| {
            let status = http::StatusCode::from_u16(answer.load(Ordering::SeqCst)).unwrap();
            if status.is_success() {
                kept.lock().unwrap().push(serde_json::from_str(&body).unwrap_or_default());
            }
            status
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        Self { url, status, accepted, _runtime: runtime }
    }

    fn answer(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    fn messages(&self) -> Vec<Value> {
        self.accepted.lock().unwrap().clone()
    }

    /// Returns the events of one check's findings, in the order in which they arrived.
    fn events_of(&self, check: &str) -> Vec<String> {
        let messages = self.messages().into_iter().filter(|message| message["finding"]["check"] == check);
        messages.map(|message| message["event"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub fn await_message(&self, words: &[&str]) -> Value {
        let find = || {
            self.messages()
                .into_iter()
                .find(|message| words.iter().all(|word| message.to_string().contains(word)))
        };
        eventually(&format!("a message had {words:?}"), || find().is_some());
        find().unwrap()
    }

    #[track_caller]
    pub fn await_event(&self, event: &str, check: &str) -> Value {
        self.await_message(&[&format!(r#""event":"{event}""#), &format!(r#""check":"{check}""#)])
    }
}

/// The settings of a watcher, with a data folder that outlasts its servers.
struct Post {
    settings: Settings,
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Post {
    /// `more` is TOML, and each receiver is a kind with its URL.
    fn new(cluster: &str, more: &str, receivers: &[(&str, &str)]) -> Self {
        let mut toml = format!("cluster = '{cluster}'\nwatch = '300ms'\n{more}\n");
        let mut variables = Vec::new();
        for (number, (kind, url)) in receivers.iter().enumerate() {
            toml += &format!("[[notify]]\nkind = '{kind}'\nurl = {{ env = 'HOOK{number}' }}\n");
            variables.push((format!("HOOK{number}"), (*url).to_owned()));
        }
        Self { settings: Settings::new(&toml), folder: TempDir::new().unwrap(), variables }
    }

    fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    fn command(&self, name: &str) -> std::process::Command {
        let mut command = self.settings.command(name);
        command.arg("--data-dir").arg(self.folder.path()).envs(self.variables.clone());
        command
    }

    /// Starts a server, and waits until it has a sample to compare later ones with.
    fn serve(&self) -> Masthand {
        let masthand = Masthand::spawn(&mut self.command("serve"));
        self.await_samples(2);
        masthand
    }

    fn history(&self, arguments: &[&str]) -> Value {
        let printed = Printed::by(self.command("history").arg("--json").args(arguments));
        serde_json::from_str(&printed.out).unwrap_or_else(|_| panic!("{printed:?}"))
    }

    fn await_samples(&self, count: usize) {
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
    fn await_entry(&self, list: &str, words: &[&str]) -> Value {
        let find = || {
            let entries = self.history(&[])[list].as_array().unwrap().clone();
            entries.into_iter().find(|entry| words.iter().all(|word| entry.to_string().contains(word)))
        };
        eventually(&format!("the {list} had {words:?}"), || find().is_some());
        find().unwrap()
    }
}

fn create(cluster: &Api, index: &str) {
    cluster.ok("PUT", index, &json!({"settings": {"number_of_replicas": 0}})).unwrap();
}

fn block(cluster: &Api, index: &str, is_blocked: bool) {
    cluster
        .ok("PUT", &format!("{index}/_settings"), &json!({"index.blocks.write": is_blocked.then_some(true)}))
        .unwrap();
}

fn metrics(masthand: &Masthand) -> String {
    masthand.api.send("GET", "_masthand/metrics", &Value::Null).unwrap().text
}
