//! A real `masthand serve` process, and its answers.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use devcluster::{Api, Reply, Supervised};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Masthand {
    pub api: Api,
    pub process: Supervised,
    pub log: std::sync::Mutex<Receiver<String>>,
}

/// The binary, untouched by the developer's own settings.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_masthand"));
    command.env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
    command
}

/// What a command left when it ended.
#[derive(Debug)]
pub struct Printed {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Printed {
    pub fn by(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), out, err }
    }
}

/// A settings file.
pub struct Settings(tempfile::NamedTempFile);

impl Settings {
    pub fn new(toml: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, toml).unwrap();
        Self(file)
    }

    pub fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = command();
        command.arg(subcommand).arg("--config").arg(self.0.path());
        command
    }

    pub fn serve(&self, variables: &[(&str, &str)]) -> Masthand {
        Masthand::spawn(self.command("serve").envs(variables.iter().copied()))
    }
}

impl Masthand {
    pub fn start(cluster: &str) -> Self {
        Self::start_with(cluster, &[])
    }

    pub fn start_with(cluster: &str, flags: &[&str]) -> Self {
        Self::spawn(command().args(["serve", "--cluster", cluster]).args(flags))
    }

    /// Listens on a free port, with a new data folder unless the command names one.
    pub fn spawn(command: &mut Command) -> Self {
        let data_dir = TempDir::new().unwrap();
        command
            .env("MASTHAND_LISTEN", "127.0.0.1:0")
            .env("MASTHAND_DATA_DIR", data_dir.path())
            .stderr(Stdio::piped());
        let mut process = Supervised::spawn(command, Some(data_dir)).unwrap();
        let mut lines = BufReader::new(process.child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first = lines.next().unwrap_or_default();
        let (_, rest) =
            first.split_once("listening on ").unwrap_or_else(|| panic!("masthand did not start: {first}"));
        let api = Api::new(rest.split([' ', '"']).next().unwrap()).unwrap();
        let (sender, log) = channel();
        std::thread::spawn(move || lines.for_each(|line| drop(sender.send(line))));
        Self { api, process, log: log.into() }
    }

    pub fn login(&mut self, user: &str) -> &Self {
        self.api = self.api.with_login(user, devcluster::double::User::PASSWORD);
        self
    }

    /// `route` follows `/_plugins/_ml/`.
    pub fn ml(&self, method: &str, route: &str, body: Value) -> Answer {
        Answer(self.api.send(method, &format!("_plugins/_ml/{route}"), &body).unwrap())
    }

    pub fn try_register(&self, tools: Value) -> Answer {
        self.ml("POST", "agents/_register", json!({"name": "test", "type": "flow", "tools": tools}))
    }

    #[track_caller]
    pub fn register(&self, tools: Value) -> String {
        self.try_register(tools).id("agent_id")
    }

    pub fn execute(&self, agent: &str, parameters: Value) -> Answer {
        self.ml("POST", &format!("agents/{agent}/_execute"), json!({"parameters": parameters}))
    }

    /// Registers a flow and runs it once.
    #[track_caller]
    pub fn run(&self, tools: Value, parameters: Value) -> Answer {
        self.execute(&self.register(tools), parameters)
    }

    pub fn tool(&self, kind: &str, parameters: Value) -> Answer {
        self.ml("POST", &format!("tools/_execute/{kind}"), json!({"parameters": parameters}))
    }

    pub fn alerts(&self, parameters: Value) -> Answer {
        self.tool("SearchAlertsTool", super::with(json!({"format": "json"}), parameters))
    }

    pub fn anomalies(&self, parameters: Value) -> Answer {
        self.tool("SearchAnomalyResultsTool", super::with(json!({"format": "json"}), parameters))
    }

    pub fn health(&self) -> Answer {
        self.tool(
            "DynamicTool",
            json!({"method": "GET", "uri": "_cluster/health", "response_filter": "$.cluster_name"}),
        )
    }

    /// Shuts down gracefully and returns everything that was logged after starting.
    pub fn stop(mut self) -> String {
        self.process.terminate().unwrap();
        assert!(self.process.child.wait().unwrap().success());
        self.log.into_inner().unwrap().iter().collect::<Vec<_>>().join("\n")
    }
}

#[derive(Debug)]
pub struct Answer(pub Reply);

impl Answer {
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.0.status, 200, "{}", self.0.text);
        self.0.json()
    }

    #[track_caller]
    pub fn id(&self, field: &str) -> String {
        self.ok()[field].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn entries(&self) -> Value {
        self.ok()["inference_results"][0]["output"].take()
    }

    /// The last entry's result.
    #[track_caller]
    pub fn text(&self) -> String {
        self.entries().as_array().unwrap().last().unwrap()["result"].as_str().unwrap().to_owned()
    }

    /// The last entry's result, which is JSON.
    #[track_caller]
    pub fn data(&self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// One field of each item of a JSON listing, joined by spaces.
    #[track_caller]
    pub fn column(&self, field: &str) -> String {
        let data = self.data();
        let items = data.as_object().unwrap().values().nth(1).unwrap().as_array().unwrap();
        let cell = |item: &Value| item[field].as_str().map_or_else(|| item[field].to_string(), str::to_owned);
        items.iter().map(cell).collect::<Vec<_>>().join(" ")
    }

    pub fn warnings(&self) -> String {
        self.0
            .headers
            .get_all("warning")
            .iter()
            .map(|value| value.to_str().unwrap())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Requires a failure with this status, in either envelope, whose message holds `words`.
    #[track_caller]
    pub fn fails(&self, status: u16, words: &str) -> Value {
        let body = self.0.json();
        let error = &body["error"];
        let message =
            error["details"].as_str().or(error["reason"].as_str()).or(error.as_str()).unwrap_or_default();
        assert!(
            self.0.status == status && message.contains(words),
            "wanted {status} with [{words}], got {} {body}",
            self.0.status
        );
        error.clone()
    }
}
