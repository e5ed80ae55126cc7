//! The actions that a cluster would refuse, and what to do instead.

use super::action::{Action, OPEN_ALERTS};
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

/// Whether the Security plugin refuses changes to the index, even from an admin.
pub fn is_protected(platform: &Platform, index: &str) -> bool {
    platform.is_secured && is_system_index(index)
}

pub(super) fn refusal(platform: &Platform, action: &Action) -> Option<String> {
    let request = action.request(None)?;
    let route = request.uri.split('?').next().unwrap_or_default();
    if let Action::ChangeIndexSettings { indexes, .. }
    | Action::Open(indexes)
    | Action::Close(indexes)
    | Action::ExpungeDeletes(indexes) = action
    {
        let protected: Vec<_> = indexes.iter().filter(|index| is_protected(platform, index)).collect();
        if !protected.is_empty() {
            let change =
                request.body.map_or_else(|| format!("{} {route}", request.method), |body| body.to_string());
            return Some(format!(
                "The Security plugin lets not even an admin change {}. Send {change} with the admin certificate.",
                some_of(protected)
            ));
        }
    }
    if matches!(action, Action::AcknowledgeAllAlerts { .. } | Action::DeleteAlerts(_))
        && is_protected(platform, OPEN_ALERTS)
    {
        return Some(format!(
            "The Security plugin lets not even an admin change {OPEN_ALERTS}. With the admin certificate, send {} {} {}",
            request.method,
            request.uri,
            request.body.unwrap_or_default()
        ));
    }
    if platform.hosting == Hosting::SelfManaged {
        return None;
    }
    let refused = match action {
        Action::RetryAllocation
        | Action::ForcePrimaries(_)
        | Action::MoveShards(_)
        | Action::ClearVotingExclusions
        | Action::RestoreFromRemoteStore(_) => route.to_owned(),
        Action::ChangeClusterSettings(changes) => {
            let mut names = changes.iter().map(|change| change.name.as_str());
            // The plugins' own settings can be changed.
            format!(
                "a change of {}",
                names.find(|name| !AMAZON_SETTINGS.contains(name) && !name.starts_with("plugins."))?
            )
        }
        _ => return None,
    };
    Some(format!(
        "Amazon's service refuses {refused}, so that fix is not offered. Change the domain's configuration, or ask AWS Support."
    ))
}
