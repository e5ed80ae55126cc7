//! Ties a finding to the change that came just before it, by way of all that its streams' requests pass through.

use std::collections::BTreeSet;

use serde_json::json;

use crate::time::MINUTE;
use crate::triage::case::Case;
use crate::triage::change::{Change, Kind};
use crate::triage::remedy::{self, Precondition, Remedy, Risk, owned};
use crate::triage::report::Finding;

/// A finding about more things than this has its cause elsewhere.
const MOST_SUBJECTS: usize = 20;

fn undo(case: &Case, change: &Change) -> Vec<Remedy> {
    let why = "Undoes the change that came just before.";
    // A limit or a block that was lifted is not what refuses requests, and to put it back would do harm.
    let is_lifted = change.new.is_null() || (change.new == "false" && change.summary.contains(".blocks."));
    if change.hides_its_value() || is_lifted {
        return Vec::new();
    }
    let old = change.old.clone();
    let remedies = match (change.kind, &change.field) {
        (Kind::IndexSetting, Some(name)) if case.streams.of_index(&change.subject).is_some() => {
            let index = BTreeSet::from([change.subject.as_str()]);
            Remedy::index_settings(Risk::Reversible, case.facts, &index, json!({name: old}), why).collect()
        }
        (Kind::Index, Some(_)) if change.new == "closed" => {
            vec![Remedy::new(Risk::Reversible, remedy::Action::Open(owned([&change.subject])), why)]
        }
        (Kind::ClusterSetting, Some(layer)) => {
            Vec::from_iter(Remedy::put_back(layer, &change.subject, old, &change.new, why))
        }
        _ => Vec::new(),
    };
    remedies.into_iter().map(|remedy| remedy.only_if(Precondition::NotSetOnPurpose)).collect()
}

pub fn name_the_change(case: &Case, finding: &mut Finding) {
    let subjects = finding.subjects.iter().take(MOST_SUBJECTS);
    let streams = subjects.flat_map(|subject| case.streams.touched_by(subject));
    finding.on_its_way = streams.flat_map(|stream| case.facts.way_of(stream)).map(str::to_owned).collect();
    let Some(watched) = case.facts.watched.optional().filter(|_| finding.check.is_a_loss()) else { return };
    let began = watched.opened.get(&finding.id).copied().unwrap_or(case.now);
    let window = case.facts.window().map_or(0, |window| window.length().as_millis() as i64);
    let is_a_suspect = |change: &&Change| {
        let age = began.saturating_sub(change.at.millis());
        // Any of the cluster's settings is on every stream's way, so only its time can speak against it.
        let is_plausible = change.kind != Kind::ClusterSetting
            || (age <= MINUTE.max(2 * window) && !change.subject.starts_with("cluster.routing."));
        age >= 0 && is_plausible && finding.is_touched_by(change)
    };
    let rank = |change: &&Change| (!change.is_routine(), change.kind != Kind::ClusterSetting, change.at);
    let Some(change) = watched.changes.iter().filter(is_a_suspect).max_by_key(rank) else { return };
    finding.cause = format!("{} The likely cause came just before: {}", finding.cause, change.summary)
        .trim_start()
        .to_owned();
    finding.prefer(undo(case, change));
}
