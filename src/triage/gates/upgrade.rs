//! Whether the cluster can go to a version by a rolling upgrade.

use std::collections::BTreeSet;

use super::{Condition, Obstacle, Verdict, obstacle};
use crate::core::error::{Code, Error, Result};
use crate::triage::facts::ClusterFacts;
use crate::triage::words::{count, first_of, some_of};

/// OpenSearch sets this bit in a version's number, to tell it from Elasticsearch's.
const OPENSEARCH_BIT: u64 = 0x0800_0000;
/// A rolling upgrade to the next major version has to start from these.
const LAST_MINORS: [(u64, u64); 2] = [(1, 3), (2, 19)];
/// Nothing is known of what a later major version removes.
const LAST_KNOWN_MAJOR: u64 = 3;
const REMOVED_IN_3: [&str; 4] = [
    "index.knn.algo_param.ef_construction",
    "index.knn.algo_param.m",
    "index.knn.space_type",
    "index.store.hybrid.mmap.extensions",
];
const MOST_NAMED: usize = 10;

/// The parts that a person left out are `None`, as in `3` or `2.19`.
#[derive(Clone, Copy)]
struct Version {
    major: u64,
    minor: Option<u64>,
    patch: Option<u64>,
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_lowercase();
        let numbers = text.trim_start_matches('v').split('-').next()?.trim_end_matches(".x");
        let numbers: Vec<u64> =
            numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        (numbers.len() <= 3).then_some(Self {
            major: *numbers.first()?,
            minor: numbers.get(1).copied(),
            patch: numbers.get(2).copied(),
        })
    }

    /// A part that was left out stands for the newest.
    fn order(self) -> (u64, u64, u64) {
        (self.major, self.minor.unwrap_or(u64::MAX), self.patch.unwrap_or(u64::MAX))
    }
}

pub fn can_upgrade(facts: &ClusterFacts, version: &str) -> Result<Verdict> {
    let target = Version::parse(version)
        .ok_or_else(|| Error::bad_parameter("version", version, "expected a version such as 3.5.0"))?;
    let conditions = vec![
        Condition::judged(
            "path",
            "A rolling upgrade leads from every node's version to this one.",
            path(facts, target),
        ),
        Condition::judged("old_indexes", "That version can read every index.", old_indexes(facts, target)),
        Condition::judged(
            "removed_settings",
            "No index has a setting that that version removes.",
            removed_settings(facts, target),
        ),
        Condition::judged("node_roles", "Every node's roles mean the same there.", node_roles(facts, target)),
        Condition::judged(
            "archived_settings",
            "No setting is left over from an earlier upgrade.",
            archived_settings(facts),
        ),
        Condition::judged("health", "Every shard has a primary.", health(facts)),
    ];
    Ok(Verdict::of(format!("upgrade to {}", version.trim()), conditions))
}

fn versions(facts: &ClusterFacts) -> Result<Vec<(Version, &str)>> {
    let (nodes, state) = (facts.node_info.required()?, facts.state.required()?);
    let version = |id: &String| {
        let parsed =
            nodes.get(id).and_then(|node| Some((Version::parse(&node.version)?, node.version.as_str())));
        parsed.ok_or_else(|| {
            Error::new(Code::Timeout, format!("{} did not say its version.", state.node_name(id)))
        })
    };
    state.nodes.keys().map(version).collect()
}

fn crosses_into_3(facts: &ClusterFacts, target: Version) -> Result<bool> {
    Ok(target.major >= 3 && versions(facts)?.iter().any(|(own, _)| own.major < 3))
}

fn path(facts: &ClusterFacts, target: Version) -> Result<Option<Obstacle>> {
    for (own, text) in versions(facts)? {
        let last_minor =
            LAST_MINORS.into_iter().find(|(major, _)| *major == own.major).map(|(_, minor)| minor);
        if own.order() > target.order() {
            return Ok(obstacle(
                format!("A node runs {text}, and no node can be downgraded."),
                "Reindex into a new cluster of the older version.",
            ));
        }
        if target.major > own.major.saturating_add(1) {
            let remedy = format!("Upgrade to the last release of {}.x first.", own.major + 1);
            return Ok(obstacle(
                format!("A node runs {text}, and an upgrade cannot skip a major version."),
                remedy,
            ));
        }
        if let Some(last) = last_minor.filter(|last| target.major > own.major && own.minor < Some(*last)) {
            let detail =
                format!("Nodes of {}.x do not join a cluster that has a node of {text}.", target.major);
            return Ok(obstacle(detail, format!("Upgrade to {}.{last} first.", own.major)));
        }
        if target.major > own.major.max(LAST_KNOWN_MAJOR) {
            return Err(Error::new(
                Code::Unsupported,
                format!("This masthand does not know what {}.0 requires or removes.", target.major),
            ));
        }
    }
    Ok(None)
}

/// Returns the major version of OpenSearch that made an index. Elasticsearch 7 counts as 1, and 6 as 0.
fn major_of(version_created: &str) -> Option<u64> {
    let number: u64 = version_created.parse().ok()?;
    Some(if number & OPENSEARCH_BIT == 0 {
        (number / 1_000_000).saturating_sub(6)
    } else {
        (number ^ OPENSEARCH_BIT) / 1_000_000
    })
}

fn old_indexes(facts: &ClusterFacts, target: Version) -> Result<Option<Obstacle>> {
    let oldest_readable = target.major.saturating_sub(1);
    let is_old = |version: &str| major_of(version).is_some_and(|major| major < oldest_readable);
    let all = facts.index_settings.required()?.iter();
    let old = Vec::from_iter(
        all.filter(|(_, own)| own.get("index.version.created").is_some_and(is_old)).map(|(index, _)| index),
    );
    if old.is_empty() {
        return Ok(None);
    }
    let detail = format!(
        "A node of {}.x does not start with {} created before {oldest_readable}.0: {}.",
        target.major,
        count(old.len(), "index"),
        first_of(MOST_NAMED, &old)
    );
    Ok(obstacle(detail, "Reindex or delete them. To close them does not help."))
}

fn removed_settings(facts: &ClusterFacts, target: Version) -> Result<Option<Obstacle>> {
    let mut found = Vec::new();
    if crosses_into_3(facts, target)? {
        for (index, own) in facts.index_settings.required()?.iter() {
            found.extend(
                REMOVED_IN_3
                    .into_iter()
                    .filter(|name| own.get(name).is_some())
                    .map(|name| format!("{name} in {index}")),
            );
        }
    }
    if found.is_empty() {
        return Ok(None);
    }
    Ok(obstacle(
        format!("3.0 removes {}.", first_of(MOST_NAMED, found)),
        "Reindex them without those settings.",
    ))
}

fn node_roles(facts: &ClusterFacts, target: Version) -> Result<Option<Obstacle>> {
    let settings = facts.index_settings.required()?;
    if !crosses_into_3(facts, target)? || !settings.iter().any(|(index, _)| settings.is_remote(index)) {
        return Ok(None);
    }
    if facts.sample.required()?.nodes.values().any(|node| node.roles.contains("warm")) {
        return Ok(None);
    }
    let detail = "From 3.0, searchable snapshots go only to nodes with the role warm, and no node has it.";
    Ok(obstacle(detail, "Change the role search to warm as each such node is upgraded."))
}

fn archived_settings(facts: &ClusterFacts) -> Result<Option<Obstacle>> {
    let archived = facts.settings.required()?.under("archived.");
    if archived.is_empty() {
        return Ok(None);
    }
    let detail = format!("Allocation cannot be switched off while {} is archived.", some_of(archived.keys()));
    Ok(obstacle(detail, "masthand triage has the fix that removes it."))
}

fn health(facts: &ClusterFacts) -> Result<Option<Obstacle>> {
    let state = facts.state.required()?;
    let red: BTreeSet<_> =
        state.routing_table.indices.keys().filter(|index| !state.has_every_primary(index)).collect();
    if !state.is_settled() {
        return Ok(obstacle("The cluster has no cluster manager.", "masthand triage says why."));
    }
    if red.is_empty() {
        return Ok(None);
    }
    Ok(obstacle(format!("{} lacks a primary shard.", some_of(red)), "masthand triage says why."))
}
