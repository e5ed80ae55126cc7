//! The indexes that monitors and detectors watch. One that is gone is one finding, however many watch it.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::detectors::State;
use crate::triage::case::Case;
use crate::triage::facts::indexes::Names;
use crate::triage::remedy::{Action, Remedy, Risk, owned};
use crate::triage::report::{Finding, Harm, ReportBuilder};
use crate::triage::words::{count, some_of};

/// The names in a list of indexes that keep a search of it from seeing anything.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unsearchable<'a> {
    pub names: Vec<&'a str>,
    /// The closed indexes behind those names. Without any, the names match nothing at all.
    closed: BTreeSet<&'a str>,
}

impl Unsearchable<'_> {
    fn root(&self) -> String {
        format!("unsearchable {}", self.names.join(","))
    }

    pub fn cause(&self) -> String {
        let state = if self.closed.is_empty() { "does not exist" } else { "is closed" };
        format!("The index {} {state}.", some_of(&self.names))
    }
}

/// What is wrong with each list of indexes that something watches.
#[derive(Default)]
pub struct Sources<'a> {
    unsearchable: BTreeMap<&'a [String], Option<Unsearchable<'a>>>,
}

impl<'a> Sources<'a> {
    /// Reports the running monitors and detectors that have nothing to watch.
    pub fn check(case: &Case<'a>, report: &mut ReportBuilder) -> Self {
        let plugins = &case.facts.plugins;
        // Each has a kind, a name and indexes, and says whether it runs.
        let mut watchers = Vec::new();
        for monitor in plugins.alerting.running_monitors().into_values() {
            watchers.push(("monitor", &monitor.name, &monitor.indices[..], true));
        }
        for detector in plugins.detection.detectors.optional().into_iter().flat_map(|listed| listed.values())
        {
            if detector.state != State::Disabled {
                watchers.push((
                    "detector",
                    &detector.name,
                    &detector.indices[..],
                    detector.state != State::Failed,
                ));
            }
        }
        watchers.retain(|(_, _, indexes, _)| !indexes.is_empty());

        let mut sources = Self::default();
        let mut blinded: BTreeMap<Unsearchable, Vec<_>> = BTreeMap::new();
        for (kind, name, indexes, is_running) in watchers {
            let names = match case.facts.names.required() {
                Ok(names) => names,
                Err(error) => {
                    report.unread(&error.during("Cannot tell whether the watched indexes exist"));
                    break;
                }
            };
            let fault =
                sources.unsearchable.entry(indexes).or_insert_with(|| unsearchable(case, names, indexes));
            if let Some(fault) = fault
                && is_running
            {
                blinded.entry(fault.clone()).or_default().push((kind, name));
            }
        }
        for (fault, watchers) in blinded {
            let summary = match watchers[..] {
                [(kind, name)] => format!("The {kind} {name} has nothing to watch"),
                _ => format!("{} have nothing to watch", counted(watchers.iter().map(|(kind, _)| *kind))),
            };
            let mut finding = Finding::warning(summary, fault.cause())
                .about(watchers.iter().map(|(_, name)| *name))
                .involving(fault.names.iter().copied());
            if !fault.closed.is_empty() {
                let why = "Opens it. If it was closed on purpose, change what watches it instead.";
                finding = finding.fixed_by([Remedy::new(
                    Risk::Reversible,
                    Action::Open(owned(&fault.closed)),
                    why,
                )]);
            }
            report.add(fault.root(), finding);
        }
        sources
    }

    pub fn fault_of(&self, indexes: &'a [String]) -> Option<&Unsearchable<'a>> {
        self.unsearchable.get(indexes)?.as_ref()
    }

    /// Reports the failure of something that watches these indexes: under the finding about them if
    /// they are gone or have lost a shard, and otherwise by itself.
    pub fn add_failure(
        &self,
        case: &Case,
        report: &mut ReportBuilder,
        indexes: &'a [String],
        root: String,
        failure: Finding,
    ) {
        if let Some(fault) = self.fault_of(indexes) {
            let reason = failure.cause.clone();
            report.add_effect(&fault.root(), root, failure.shown_by([reason]));
        } else if has_lost_a_shard(case, indexes) {
            report.add_symptom(Harm::FailsSearches, root, failure);
        } else {
            report.add(root, failure);
        }
    }
}

/// Writes, for example, `2 monitors and 1 detector`.
fn counted<'a>(kinds: impl Iterator<Item = &'a str> + Clone) -> String {
    let mut parts = Vec::new();
    for kind in ["monitor", "detector"] {
        match kinds.clone().filter(|other| *other == kind).count() {
            0 => {}
            number => parts.push(count(number, kind)),
        }
    }
    parts.join(" and ")
}

/// Splits lists such as `a,b*,-b1`, and leaves out what they exclude.
fn included(indexes: &[String]) -> impl Iterator<Item = &str> {
    indexes.iter().flat_map(|list| list.split(',')).map(str::trim).filter(|name| !name.starts_with('-'))
}

fn unsearchable<'a>(case: &Case<'a>, names: &'a Names, indexes: &'a [String]) -> Option<Unsearchable<'a>> {
    let is_closed = |index: &&str| case.facts.state.optional().is_some_and(|state| state.is_closed(index));
    let mut fault = Unsearchable { names: Vec::new(), closed: BTreeSet::new() };
    // Other clusters' indexes and date math cannot be looked up here.
    for name in included(indexes).filter(|name| !name.contains([':', '<'])) {
        let behind = names.resolve(name);
        if behind.iter().all(is_closed) {
            fault.names.push(name);
            fault.closed.extend(behind);
        }
    }
    // One missing name fails the search. A pattern without matches only adds nothing to it.
    let fails = fault.names.iter().any(|name| !name.contains('*'));
    let finds_nothing = !fault.names.is_empty() && fault.names.len() == included(indexes).count();
    (fails || finds_nothing).then_some(fault)
}

fn has_lost_a_shard(case: &Case, indexes: &[String]) -> bool {
    let (Some(names), Some(state)) = (case.facts.names.optional(), case.facts.state.optional()) else {
        return false;
    };
    included(indexes).flat_map(|name| names.resolve(name)).any(|index| !state.has_every_primary(index))
}

#[cfg(test)]
mod tests {
    use crate::cluster::detectors::State;
    use crate::triage::checks::plugins::testing::*;
    use crate::triage::report::Status;

    fn watching(indexes: &str) -> ClusterFacts {
        let mut facts = monitored();
        facts.monitor().indices = vec![indexes.to_owned()];
        facts
    }

    #[test]
    fn only_a_list_that_cannot_be_searched_is_a_finding() {
        for indexes in
            ["logs", "metrics", "orders,later-*", "logs-*,-logs-000001", "east:logs", "<logs-{now/d}>"]
        {
            watching(indexes).is_quiet("blind_spots");
        }
        for indexes in ["gone", "gone-*", "orders, gone"] {
            watching(indexes).only_finding("blind_spots", "does not exist");
        }
    }

    #[test]
    fn a_closed_index_can_be_opened() {
        let mut facts = watching("archive-2024");
        facts.block("archive-2024", "4");
        assert_eq!(facts.only_finding("blind_spots", "is closed").fix[0].uri, "/archive-2024/_open");
    }

    #[test]
    fn everything_that_a_missing_index_breaks_is_one_finding() {
        let mut facts = watching("gone");
        facts.raise("ERROR", Some("no such index [gone]"));
        facts.detector().indices = vec!["gone".to_owned()];
        facts.detector().state = State::Failing;
        let finding = facts.only_finding("blind_spots", "1 monitor and 1 detector have nothing to watch");
        assert_eq!(finding.effects.len(), 2);
    }

    #[test]
    fn a_disabled_monitor_needs_its_index_only_while_a_workflow_runs_it() {
        let mut facts = with_workflow();
        facts.monitor().indices = vec!["gone".to_owned()];
        facts.only_finding("blind_spots", "The monitor errors has nothing to watch");
        facts.workflow().enabled = false;
        facts.is_quiet("blind_spots");
    }

    #[test]
    fn without_the_names_of_indexes_the_status_is_unknown() {
        let mut facts = monitored();
        facts.names = refused();
        let report = facts.report();
        assert!(
            report.status == Status::Unknown
                && report.not_checked.iter().any(|gap| gap.check.name() == "blind_spots")
        );
    }
}
