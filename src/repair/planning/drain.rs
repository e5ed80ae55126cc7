//! The plans that empty a node, and that let it take shards again.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::refusal;
use crate::cluster::Request;
use crate::cluster::hosting::Hosting;
use crate::core::error::Result;
use crate::expr::json::to_text;
use crate::repair::Repairs;
use crate::repair::plan::{Act, Job, Plan, Step};
use crate::repair::target::Target;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::layout::Layout;
use crate::triage::facts::settings::{ALLOCATION_SWITCH, ClusterSettings, EXCLUDE};
use crate::triage::facts::state::{CopyState, ShardCopy};
use crate::triage::gates::select_nodes;
use crate::triage::remedy::{Move, Risk};
use crate::triage::words::{count, first_of, shortened};

/// A shard that has to leave, with the nodes that may yet take it, the roomiest last.
struct Leaving<'a> {
    index: &'a str,
    shard: u32,
    candidates: Vec<&'a String>,
    obstacle: String,
}

/// Returns the setting that can name just this node, and the node's name in it.
fn exclusion<'a>(id: &'a str, name: &'a str) -> (String, &'a str) {
    if name.contains(['*', ',']) || name.trim() != name {
        (format!("{EXCLUDE}_id"), id)
    } else {
        (format!("{EXCLUDE}_name"), name)
    }
}

fn excluded<'a>(settings: &'a ClusterSettings, setting: &str) -> Vec<&'a str> {
    settings
        .get(setting)
        .unwrap_or_default()
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .collect()
}

fn one_node(facts: &ClusterFacts, name: &str) -> Result<String> {
    let mut ids = select_nodes(facts, &[name.to_owned()])?;
    let several = || refusal(format!("[{name}] stands for several nodes. Drain one at a time, by its ID."));
    ids.pop_first().filter(|_| ids.is_empty()).ok_or_else(several)
}

/// An index whose replicas follow the number of nodes gives up its copy, and does not move it.
fn drops_its_copy(facts: &ClusterFacts, index: &str, copies: &[ShardCopy], other_nodes: usize) -> bool {
    let range = facts
        .index_settings
        .optional()
        .and_then(|settings| settings.value(index, "index.auto_expand_replicas"));
    let fewest = range.and_then(|range| range.split_once('-')?.0.parse::<usize>().ok());
    let serving = copies.iter().filter(|copy| copy.is_serving()).count();
    fewest.is_some_and(|fewest| serving > other_nodes && fewest < other_nodes)
}

impl Repairs<'_> {
    pub(super) async fn plan_drain(&self, job: &Job, name: &str) -> Result<Plan> {
        // The cluster takes the dry run that proves the drain for a write.
        self.require_writing()?;
        let Layout { facts, .. } = Layout::read(self.session).await;
        let id = one_node(&facts, name)?;
        let (settings, name) = (facts.settings.required()?, facts.state.required()?.node_name(&id));
        if facts.platform.hosting != Hosting::SelfManaged {
            return Err(refusal(
                "Amazon's service drains nodes by itself, and refuses the setting that this needs.",
            ));
        }
        if let Some(value) = settings.allocation_switch() {
            return Err(refusal(format!(
                "{name} cannot be drained: no shard moves while {ALLOCATION_SWITCH} is {value}."
            )));
        }
        let shards = self.prove_that_shards_can_leave(&facts, &id).await?;

        let (setting, own) = exclusion(&id, name);
        let mut steps = Vec::new();
        if !excluded(settings, &setting).contains(&own) {
            let why =
                format!("Has the shards leave {name}. It stays excluded once it is empty, and only then.");
            steps.push(self.exclusion_step(settings, setting, own, true, why).await?);
        }
        steps.push(Step::new(
            Act::AwaitEmpty { node_id: id.clone() },
            format!("Waits until {name} holds no shard."),
        ));
        let proof = format!(
            "The cluster has confirmed a place on another node for all that has to move: {}.",
            count(shards, "shard")
        );
        Ok(Plan {
            notes: vec![proof],
            ..Plan::new(job.clone(), format!("Drain {name}"), Risk::Reversible, steps)
        })
    }

    /// Has the cluster judge the moves of all shards together, so that each counts against the room of the next.
    /// Returns how many there are.
    async fn prove_that_shards_can_leave(&self, facts: &ClusterFacts, id: &str) -> Result<usize> {
        let (state, sample) = (facts.state.required()?, facts.sample.required()?);
        let mut others =
            Vec::from_iter(sample.nodes.iter().filter(|(other, node)| *other != id && node.holds_shards()));
        others.sort_by_key(|(_, node)| node.disk.map(|disk| disk.free));
        let mut leaving = Vec::new();
        for (index, shard, copies) in state.shards() {
            let Some(own) = copies.iter().find(|copy| copy.node.as_deref() == Some(id)) else { continue };
            if own.state == CopyState::Initializing {
                return Err(refusal(format!(
                    "{index}[{shard}] is still recovering on that node. Wait for it."
                )));
            }
            if own.state == CopyState::Relocating || drops_its_copy(facts, index, copies, others.len()) {
                continue;
            }
            let is_free = |other: &&String| copies.iter().all(|copy| copy.node.as_ref() != Some(other));
            let mut candidates = Vec::from_iter(others.iter().map(|(other, _)| *other).filter(is_free));
            let mut obstacle = "every other node that holds shards has a copy already".to_owned();
            // A move that is asked for passes this switch, but one that the cluster makes by itself does not.
            let switch = facts.index_settings.required()?.value(index, "index.routing.allocation.enable");
            if let Some(value) = switch.filter(|value| !value.eq_ignore_ascii_case("all")) {
                (candidates, obstacle) = (Vec::new(), format!("index.routing.allocation.enable is {value}"));
            }
            leaving.push(Leaving { index, shard, candidates, obstacle });
        }
        while leaving.iter().all(|one| !one.candidates.is_empty()) {
            if !self.try_moves(&mut leaving, id, facts).await? {
                return Ok(leaving.len());
            }
        }
        let mut stuck: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for one in leaving.iter().filter(|one| one.candidates.is_empty()) {
            stuck.entry(&one.obstacle).or_default().push(format!("{}[{}]", one.index, one.shard));
        }
        let reasons = stuck
            .into_iter()
            .map(|(obstacle, shards)| format!("{} cannot move, because {obstacle}", first_of(10, shards)));
        Err(refusal(format!("{} cannot be drained: {}.", state.node_name(id), first_of(5, reasons))))
    }

    /// Tries each shard on its last candidate, and drops the candidates that are refused. Returns whether any was.
    async fn try_moves(&self, leaving: &mut [Leaving<'_>], from: &str, facts: &ClusterFacts) -> Result<bool> {
        let command = |one: &Leaving| {
            Some(
                Move {
                    index: one.index.to_owned(),
                    shard: one.shard,
                    from: from.to_owned(),
                    to: (*one.candidates.last()?).clone(),
                }
                .command(),
            )
        };
        let body = json!({"commands": Vec::from_iter(leaving.iter().filter_map(command))});
        let target =
            "_cluster/reroute?dry_run=true&explain=true&metric=none&filter_path=explanations.decisions";
        let reply: Value = self.session.fetch(Request::post(target, &body)).await?;
        let mut is_any_refused = false;
        for (position, one) in leaving.iter_mut().enumerate() {
            let decisions = reply["explanations"][position]["decisions"].as_array();
            let decisions =
                decisions.ok_or_else(|| refusal("The cluster did not say whether the shards can move."))?;
            if let Some(no) = decisions.iter().find(|decision| decision["decision"] == "NO")
                && let Some(node) = one.candidates.pop()
            {
                one.obstacle = format!(
                    "{} refuses it: {}",
                    facts.state.required()?.node_name(node),
                    shortened(&to_text(&no["explanation"]))
                );
                is_any_refused = true;
            }
        }
        Ok(is_any_refused)
    }

    async fn exclusion_step(
        &self,
        settings: &ClusterSettings,
        setting: String,
        name: &str,
        is_listed: bool,
        why: String,
    ) -> Result<Step> {
        let layers = settings.layers_of(&setting);
        let in_the_file = settings.defaults.get(&setting).filter(|list| !list.is_empty());
        if layers.is_empty() && in_the_file.is_some() {
            return Err(refusal(format!(
                "{setting} is set in opensearch.yml, and this would override it. Set it through the API first."
            )));
        }
        // To remove the setting would bring back the list of a lower layer.
        let vacant = if layers.len() > 1 || in_the_file.is_some() { "".into() } else { Value::Null };
        let layer = layers.first().map_or("persistent", |(layer, _)| layer).to_owned();
        let target = Target::Exclusion { layer, setting, name: name.to_owned(), vacant };
        let call =
            target.call(self.session, &is_listed.into(), &Default::default(), &Default::default()).await?;
        self.step_that_changes(call, target, Some([(name.to_owned(), is_listed.into())].into()), why).await
    }

    pub(super) async fn plan_end_of_drain(&self, job: &Job, name: &str) -> Result<Plan> {
        let Layout { facts, .. } = Layout::read(self.session).await;
        let (settings, state) = (facts.settings.required()?, facts.state.required()?);
        // A node that was drained has often been stopped since, and is then known only by its name in the setting.
        let id = one_node(&facts, name).unwrap_or_else(|_| name.trim().to_owned());
        let name = state.node_name(&id);
        let (setting, own) = exclusion(&id, name);
        if !excluded(settings, &setting).contains(&own) {
            return Err(refusal(format!("{name} is not being drained: {setting} does not name it.")));
        }
        let step = self
            .exclusion_step(settings, setting, own, false, format!("Lets {name} take shards again."))
            .await?;
        Ok(Plan::new(job.clone(), format!("End the drain of {name}"), Risk::Reversible, vec![step]))
    }
}
