//! The nodes on which rounds are played, and the steps that change them.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::case::{Case, Step};
use super::clients::{Balancer, Clients};
use super::judge::{REPOSITORY, SNAPSHOT};
use crate::node::files_in;
use crate::{Api, Node};

/// A node that is about to be stopped gets this long to answer the requests that it has.
const LAST_REQUESTS: Duration = Duration::from_secs(1);

/// The nodes are kept from one round to the next, as long as they can be wiped.
#[derive(Default)]
pub struct Site {
    pub(super) balancer: Arc<Balancer>,
    nodes: Vec<Node>,
    repository: PathBuf,
    rounds: usize,
}

impl Site {
    /// Returns empty nodes.
    fn clean(&mut self, size: usize) -> Result<Vec<Api>> {
        if self.nodes.len() != size || self.wipe().is_err() {
            self.nodes.clear();
            self.nodes = if size == 1 { vec![Node::start()?] } else { Node::start_cluster(size)? };
        }
        Ok(self.nodes.iter().map(|node| node.api.clone()).collect())
    }

    pub fn discard(&mut self) {
        self.nodes.clear();
    }

    fn wipe(&self) -> Result<()> {
        self.nodes.iter().try_for_each(|node| node.set_frozen(false))?;
        let first = self.nodes.first().context("there is no node")?;
        first.wipe()?;
        for made in ["_component_template/*", "_search/pipeline/*"] {
            first.api.ok("DELETE", made, &Value::Null)?;
        }
        first
            .api
            .ok("GET", &format!("_cluster/health?wait_for_nodes={}", self.nodes.len()), &Value::Null)
            .map(drop)
    }

    /// Makes the case's streams, and a snapshot of them.
    pub fn set_up(&mut self, case: &Case) -> Result<Vec<Api>> {
        let nodes = self.clean(case.nodes)?;
        let put = |uri: &str, body: Value| nodes[0].ok("PUT", uri, &body).map(drop);
        // The developer's own disk may be nearly full.
        let watermarks = json!({"low": "3b", "high": "2b", "flood_stage": "1b"});
        put(
            "_cluster/settings",
            json!({"persistent": {"cluster.routing.allocation.disk.watermark": watermarks}}),
        )?;
        let replicas = usize::from(case.nodes > 1);
        // An index that a change makes, or that a client's write makes again, would otherwise be yellow on one node.
        put("_cluster/settings", json!({"persistent": {"cluster.default_number_of_replicas": replicas}}))?;
        put("sessions", json!({}))?;
        put("import", json!({"settings": {"refresh_interval": -1}}))?;
        for stream in &case.streams {
            stream.set_up(&nodes[0])?;
        }
        settle(&nodes[0])?;
        self.rounds += 1;
        self.repository = self.nodes[0].snapshots_folder().join(format!("round-{}", self.rounds));
        put(
            &format!("_snapshot/{REPOSITORY}"),
            json!({"type": "fs", "settings": {"location": self.repository}}),
        )?;
        put(&format!("_snapshot/{REPOSITORY}/{SNAPSHOT}?wait_for_completion=true"), json!({}))?;
        Ok(nodes)
    }

    /// `clients` are those of the stream that the change is aimed at.
    pub fn take(&mut self, step: &Step, clients: Option<&Clients>) -> Result<()> {
        let api = self.nodes.first().context("there is no node")?.api.clone();
        let last = self.nodes.last_mut().context("there is no node")?;
        let aimed = || clients.context("the step needs a stream");
        let index = |age: i64| clients.map(|clients| clients.stream.index(clients.state().generation - age));
        let filled = |text: &str| {
            text.replace("{live}", &index(0).unwrap_or_default())
                .replace("{old}", &index(1).unwrap_or_default())
        };
        match step {
            Step::Send { method, uri, body } => {
                api.ok(method, &filled(uri), &serde_json::from_str(&filled(&body.to_string()))?)?;
            }
            Step::RollOver => {
                aimed()?.stream.roll_over(&api)?;
                aimed()?.state().generation += 1;
            }
            Step::Shippers { hosts, behaviour } => {
                for own in aimed()?.state().behaviours.iter_mut().take(*hosts) {
                    *own = behaviour.clone();
                }
            }
            Step::Reader(additions) => aimed()?.state().search_additions = additions.clone(),
            Step::RemoveBackupFiles(part) if part.is_empty() => fs::remove_dir_all(&self.repository)?,
            Step::RemoveBackupFiles(part) => {
                for file in files_in(&self.repository)? {
                    if file.strip_prefix(&self.repository)?.to_string_lossy().contains(part) {
                        fs::remove_file(file)?;
                    }
                }
            }
            Step::Truncate(extension) => self.truncate(&filled("{live}"), extension)?,
            Step::FreezeNode => last.set_frozen(true)?,
            Step::KillNode => last.kill(),
            Step::ThawNode => {
                let size = self.nodes.len();
                self.nodes[0].wait_until_ready(size - 1)?;
                std::thread::sleep(3 * super::watcher::INTERVAL);
                self.nodes.iter().try_for_each(|node| node.set_frozen(false))?;
                self.nodes[0].wait_until_ready(size)?;
            }
            Step::RollingRestart => self.restart_in_turn()?,
            Step::Settle => settle(&api)?,
            Step::SetRoles(roles) => {
                last.kill();
                last.add_settings(&format!("node.roles: {roles:?}"))?;
                last.restart()?;
            }
        }
        Ok(())
    }

    fn restart_in_turn(&mut self) -> Result<()> {
        let all = Vec::from_iter(self.nodes.iter().map(|node| node.api.clone()));
        let allocate = |api: &Api, which: Value| {
            api.ok(
                "PUT",
                "_cluster/settings",
                &json!({"persistent": {"cluster.routing.allocation.enable": which}}),
            )
        };
        for node in &mut self.nodes {
            allocate(&node.api, "primaries".into())?;
            node.api.send("POST", "_flush", &Value::Null)?;
            self.balancer.set_nodes(all.iter().filter(|api| api.url() != node.api.url()).cloned().collect());
            std::thread::sleep(LAST_REQUESTS);
            node.stop()?;
            node.restart()?;
            node.wait_until_ready(all.len())?;
            self.balancer.set_nodes(all.clone());
            allocate(&node.api, Value::Null)?;
            settle(&node.api)?;
        }
        Ok(())
    }

    fn truncate(&self, index: &str, extension: &str) -> Result<()> {
        let api = &self.nodes[0].api;
        api.ok("POST", &format!("{index}/_close"), &Value::Null)?;
        for node in &self.nodes {
            node.damage(index, extension)?;
        }
        api.ok("POST", &format!("{index}/_open?wait_for_active_shards=0"), &Value::Null).map(drop)
    }
}

fn settle(api: &Api) -> Result<()> {
    let settled = "wait_for_status=green&wait_for_no_relocating_shards&wait_for_events=languid&timeout=100s";
    api.ok("GET", &format!("_cluster/health?{settled}"), &Value::Null).map(drop)
}
