//! Keeps back the fixes that this cluster would refuse, and says what to do instead.

use indexmap::IndexSet;

use super::Fix;
use crate::cluster::hosting::Hosting;
use crate::cluster::system_indexes::is_system_index;
use crate::triage::facts::platform::Platform;
use crate::triage::words::some_of;

/// The cluster settings that every version of Amazon's service lets its customers change.
const AMAZON_SETTINGS: [&str; 6] = [
    "action.auto_create_index",
    "action.search.shard_count.limit",
    "cluster.max_shards_per_node",
    "indices.breaker.fielddata.limit",
    "indices.breaker.request.limit",
    "indices.breaker.total.limit",
];
const AMAZON_BLOCKED_ROUTES: [&str; 3] =
    ["/_cluster/reroute", "/_cluster/voting_config_exclusions", "/_remotestore"];

/// Whether the Security plugin refuses changes to the index, even from an admin.
pub fn is_protected(platform: &Platform, index: &str) -> bool {
    platform.is_secured && is_system_index(index)
}

/// Removes each fix that has a step which would be refused, and puts the reason first in the evidence.
pub fn withhold(platform: &Platform, fixes: &mut Vec<Fix>, evidence: &mut IndexSet<String>) {
    let mut alternatives: Vec<Vec<Fix>> = Vec::new();
    for fix in fixes.drain(..) {
        match alternatives.last_mut() {
            Some(steps) if fix.continues => steps.push(fix),
            _ => alternatives.push(vec![fix]),
        }
    }
    for steps in alternatives {
        match steps.iter().find_map(|step| refusal(platform, step)) {
            Some(reason) => _ = evidence.shift_insert(0, reason),
            None => fixes.extend(steps),
        }
    }
}

fn refusal(platform: &Platform, fix: &Fix) -> Option<String> {
    let route = fix.uri.split('?').next().unwrap_or_default();
    if !fix.protected_indexes.is_empty() {
        let change = fix.body.as_ref().map_or_else(|| format!("{} {route}", fix.method), ToString::to_string);
        return Some(format!(
            "The Security plugin lets not even an admin change {}. Send {change} with the admin certificate.",
            some_of(&fix.protected_indexes)
        ));
    }
    if platform.hosting == Hosting::SelfManaged {
        return None;
    }
    let advice = "Change the domain's configuration, or ask AWS Support.";
    if AMAZON_BLOCKED_ROUTES.iter().any(|blocked| route.starts_with(blocked)) {
        return Some(format!("Amazon's service refuses {route}, so that fix is not offered. {advice}"));
    }
    if route != "/_cluster/settings" {
        return None;
    }
    let layers = fix.body.as_ref()?.as_object()?.values().filter_map(|layer| layer.as_object());
    let mut names = layers.flat_map(|layer| layer.keys());
    // The plugins' own settings can be changed.
    let name =
        names.find(|name| !AMAZON_SETTINGS.contains(&name.as_str()) && !name.starts_with("plugins."))?;
    Some(format!("Amazon's service refuses a change of {name}, so that fix is not offered. {advice}"))
}
