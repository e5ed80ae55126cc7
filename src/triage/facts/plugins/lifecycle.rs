//! How far Index State Management has come with each index, and which indexes its policies are meant for.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_with::{As, DefaultOnNull};

use crate::cluster::search::MAX_WINDOW;
use crate::cluster::stored::text;
use crate::core::error::Result;
use crate::triage::facts::Fact;
use crate::triage::facts::probe::{Probe, REQUESTS_AT_ONCE, name_lists};
use crate::triage::facts::state::State;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lifecycle {
    /// There are more than are listed if the plugin hid some from the caller.
    pub total: usize,
    pub managed: BTreeMap<String, ManagedIndex>,
    /// The keys are the policies' IDs.
    pub policies: Fact<BTreeMap<String, Policy>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ManagedIndex {
    #[serde(deserialize_with = "text")]
    pub policy_id: String,
    pub enabled: Option<bool>,
    #[serde(with = "As::<DefaultOnNull>")]
    pub policy_completed: bool,
    #[serde(with = "As::<DefaultOnNull>")]
    pub action: Action,
    #[serde(with = "As::<DefaultOnNull>")]
    pub step: Step,
    #[serde(with = "As::<DefaultOnNull>")]
    pub retry_info: RetryInfo,
    #[serde(with = "As::<DefaultOnNull>")]
    pub info: Info,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Action {
    pub name: String,
    pub failed: bool,
    /// It is in epoch milliseconds. A retry clears it until the next run.
    pub start_time: Option<i64>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    pub step_status: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RetryInfo {
    pub failed: bool,
}

/// What the plugin says about its latest step, for lifecycle and snapshot policies alike.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    #[serde(deserialize_with = "text")]
    pub message: String,
    #[serde(deserialize_with = "text")]
    pub cause: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// Whether any of its states deletes the index.
    pub deletes: bool,
    pub templates: Vec<Template>,
}

/// The policy is attached to each new index that matches. The highest priority wins.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Template {
    pub index_patterns: Vec<String>,
    pub priority: i64,
}

impl Lifecycle {
    /// Whether a policy deletes indexes, or may for all that is known.
    pub fn may_delete(&self, policy: &str) -> bool {
        self.policies.optional().and_then(|policies| policies.get(policy)).is_none_or(|policy| policy.deletes)
    }
}

impl ManagedIndex {
    /// Whether its retries are used up, so that it waits for someone to ask for another.
    pub fn has_given_up(&self) -> bool {
        self.action.failed || self.retry_info.failed
    }

    pub fn is_retrying(&self) -> bool {
        self.step.step_status == "failed" && !self.has_given_up()
    }
}

impl Info {
    pub fn reason(&self) -> Option<String> {
        match (self.message.as_str(), self.cause.as_str()) {
            ("", "") => None,
            (only, "") | ("", only) => Some(only.to_owned()),
            (message, cause) => Some(format!("{}: {cause}", message.trim_end_matches('.'))),
        }
    }
}

#[derive(Default, Deserialize)]
struct Explained {
    total_managed_indices: usize,
    #[serde(flatten)]
    managed: BTreeMap<String, ManagedIndex>,
}

#[derive(Default, Deserialize)]
struct Policies {
    policies: Vec<ListedPolicy>,
}

#[derive(Deserialize)]
struct ListedPolicy {
    _id: String,
    policy: Value,
}

pub(super) async fn read(probe: &Probe, state: &Fact<State>) -> Fact<Lifecycle> {
    let (explained, policies) = tokio::join!(Box::pin(explain_all(probe, state)), read_policies(probe));
    Fact::of_plugin(explained).during("Cannot read the lifecycle of indexes").map(|explained| Lifecycle {
        total: explained.total_managed_indices,
        managed: explained.managed,
        policies: Fact::of_plugin(policies),
    })
}

/// The route's filter for failed indexes is applied after paging, so every index is read.
async fn explain_all(probe: &Probe, state: &Fact<State>) -> Result<Explained> {
    let mut all: Explained = probe.get_large(format!("_plugins/_ism/explain?size={MAX_WINDOW}")).await?;
    if all.total_managed_indices < MAX_WINDOW as usize {
        return Ok(all);
    }
    // Both the list and its total stop at this number, so the other indexes are asked for by name.
    let names = state.required()?.routing_table.indices.keys().map(String::as_str);
    let mut requests = Vec::new();
    for list in name_lists(names.filter(|name| !all.managed.contains_key(*name))) {
        requests.push(probe.get_large::<Explained>(format!("_plugins/_ism/explain/{list}")));
    }
    all.total_managed_indices = all.managed.len();
    let mut replies = stream::iter(requests).buffer_unordered(REQUESTS_AT_ONCE);
    while let Some(named) = replies.try_next().await? {
        all.total_managed_indices = all.total_managed_indices.saturating_add(named.total_managed_indices);
        all.managed.extend(named.managed.into_iter().filter(|(_, index)| !index.policy_id.is_empty()));
    }
    Ok(all)
}

async fn read_policies(probe: &Probe) -> Result<BTreeMap<String, Policy>> {
    let listed: Policies = probe.get(format!("_plugins/_ism/policies?size={MAX_WINDOW}")).await?;
    let mut policies = BTreeMap::new();
    for ListedPolicy { _id: id, policy } in listed.policies {
        let states = policy["states"].as_array().into_iter().flatten();
        let mut actions = states.filter_map(|state| state["actions"].as_array()).flatten();
        let deletes = actions.any(|action| action.get("delete").is_some());
        let templates = Vec::deserialize(&policy["ism_template"]).unwrap_or_default();
        policies.insert(id, Policy { deletes, templates });
    }
    Ok(policies)
}
