//! Remedies as a flat list of requests, which can be sent as they stand. This is what is shown and stored.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::{Action, Replaced};
use super::refusals::refusal;
use super::{Outcome, Remedy};
use crate::triage::facts::ClusterFacts;
use crate::triage::words::{count, some_of};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    pub method: String,
    pub uri: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
    pub why: String,
    /// Every step of a remedy that may lose data has this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub loses_data: bool,
    /// Whether it is the next step of the fix before it, as opposed to an alternative.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

/// Those that may lose data come last. One that the cluster would refuse is left out, and the reason is
/// put first in the evidence.
pub fn offered(remedies: Vec<Remedy>, facts: &ClusterFacts, evidence: &mut IndexSet<String>) -> Vec<Remedy> {
    let mut offered = Vec::new();
    for remedy in remedies {
        match remedy.steps.iter().find_map(|step| refusal(&facts.platform, &step.action)) {
            Some(reason) => _ = evidence.shift_insert(0, reason),
            None if requests_of(&remedy, facts).is_some_and(|fixes| !fixes.is_empty()) => {
                offered.push(remedy)
            }
            None => {}
        }
    }
    offered.sort_by_key(Remedy::may_lose_data);
    offered
}

pub fn render(remedies: &[Remedy], facts: &ClusterFacts) -> Vec<Fix> {
    remedies.iter().filter_map(|remedy| requests_of(remedy, facts)).flatten().collect()
}

/// Returns `None` if a step cannot be written as a request, because part of a sequence is no remedy.
fn requests_of(remedy: &Remedy, facts: &ClusterFacts) -> Option<Vec<Fix>> {
    let mut fixes = Vec::new();
    for (position, step) in remedy.steps.iter().enumerate() {
        let request = step.action.request(facts.names.complete())?;
        let mut sentences = Vec::from_iter(remedy.may_lose_data().then(|| "LOSES DATA.".to_owned()));
        sentences.push(step.why.clone());
        if position == 0 {
            sentences.extend(remedy.preconditions.iter().map(ToString::to_string));
        }
        sentences.extend(old_values(&step.action));
        if request.names_left_out > 0 {
            let rest = count(request.names_left_out, "more name");
            sentences.push(format!("One request cannot hold {rest}: run triage again for those."));
        }
        if position + 1 == remedy.steps.len() {
            match &remedy.outcome {
                Outcome::FindingIsGone => {}
                Outcome::PartRemains(rest) => sentences.push(format!("Run triage again for {rest}.")),
                Outcome::FindingRemains => sentences.push("This alone does not end the finding.".to_owned()),
            }
        }
        fixes.push(Fix {
            method: request.method.to_owned(),
            uri: request.uri,
            body: request.body,
            why: sentences.join(" "),
            loses_data: remedy.may_lose_data(),
            continues: position > 0,
        });
    }
    Some(fixes)
}

fn old_values(action: &Action) -> Option<String> {
    let replaced = action.replaced();
    if replaced.is_empty() {
        return None;
    }
    let only_removes = matches!(action, Action::ChangeClusterSettings(changes) if changes.iter().all(|change| change.value.is_null()));
    let described = replaced.into_iter().map(|Replaced { name, value, origin }| match origin {
        Some(origin) => format!("{name}={value} ({origin})"),
        None => format!("{name}={value}"),
    });
    Some(format!("It {} {}.", if only_removes { "removes" } else { "replaces" }, some_of(described)))
}
