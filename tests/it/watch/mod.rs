//! The watcher on real nodes, from a fault to its messages and its history.

mod access;
mod drill;
mod history;
mod incidents;
mod mutes;
mod notifications;
mod outages;
mod prometheus;
mod storage;
mod streams;
mod triage;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::response::{IntoResponse, Response};
use devcluster::Api;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Masthand, Printed, Settings, eventually};

/// This returns the answer to a message that is refused.
type Refusal = Box<dyn Fn(&str) -> Option<Response> + Send>;

/// A receiver that keeps what it accepts.
pub struct Hook {
    pub url: String,
    received: Arc<Received>,
    _runtime: tokio::runtime::Runtime,
}

#[derive(Default)]
struct Received {
    refusal: Mutex<Option<Refusal>>,
    attempts: AtomicUsize,
    accepted: Mutex<Vec<Value>>,
}

impl Hook {
    pub fn start() -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/s3cret", listener.local_addr().unwrap());
        let received = Arc::new(Received::default());
        let shared = received.clone();
        let receive = async move |body: String| {
            shared.attempts.fetch_add(1, Ordering::SeqCst);
            let refused = shared.refusal.lock().unwrap().as_ref().and_then(|refusal| refusal(&body));
            if refused.is_none() {
                shared.accepted.lock().unwrap().push(serde_json::from_str(&body).unwrap_or_default());
            }
            refused.unwrap_or_default()
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        Self { url, received, _runtime: runtime }
    }

    fn answer(&self, status: u16) {
        let status = http::StatusCode::from_u16(status).unwrap();
        self.refuse(move |_| (!status.is_success()).then(|| status.into_response()));
    }

    fn refuse(&self, refusal: impl Fn(&str) -> Option<Response> + Send + 'static) {
        *self.received.refusal.lock().unwrap() = Some(Box::new(refusal));
    }

    fn messages(&self) -> Vec<Value> {
        self.received.accepted.lock().unwrap().clone()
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
struct Deployment {
    settings: Settings,
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Deployment {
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

    /// The first word is the command.
    fn run(&self, words: &[&str]) -> Printed {
        Printed::by(self.command(words[0]).args(&words[1..]))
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

/// Writes the runbook `status`, which expects the text of one document to be `fine`. Returns its settings.
fn status_runbook(folder: &TempDir) -> String {
    let runbook = "name: status\ntype: flow\ntools:\n  - type: DynamicTool\n    name: text\n    expect: fine\n    \
        parameters: {method: GET, uri: status/_doc/1, response_filter: $._source.text}\n";
    std::fs::write(folder.path().join("status.yaml"), runbook).unwrap();
    format!("agents = '{}'\nwatch_runbooks = ['status:critical']", folder.path().display())
}

fn metrics(masthand: &Masthand) -> String {
    masthand.api.send("GET", "_masthand/metrics", &Value::Null).unwrap().text
}
