//! What stands between a document and its shard: ingest pipelines and aliases.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::core::error::Result;
use crate::expr::uri;
use crate::triage::case::Case;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::indexes::IndexSettings;
use crate::triage::facts::sample::{NodeStats, Pipeline};
use crate::triage::facts::window::Window;
use crate::triage::remedy::{Action, Remedy, Risk, owned};
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::{count, some_of};

const INGEST_SETTINGS: [&str; 2] = ["index.default_pipeline", "index.final_pipeline"];
const SEARCH_SETTING: &str = "index.search.default_pipeline";
const ROLLOVER_ALIAS_SETTINGS: [&str; 2] = [
    "index.plugins.index_state_management.rollover_alias",
    "index.opendistro.index_state_management.rollover_alias",
];
/// A pipeline is reported once it fails one document in this many.
const ONE_IN: u64 = 100;

pub fn pipelines(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let nodes = &case.facts.sample.required()?.nodes;
    let settings = case.facts.index_settings.required();
    if let Ok(settings) = settings {
        let ingest: Vec<_> = nodes.values().filter_map(|node| node.ingest_pipelines.as_ref()).collect();
        let exists = |name: &str| ingest.is_empty() || ingest.iter().any(|all| all.contains_key(name));
        for setting in INGEST_SETTINGS {
            for (name, mut indexes) in missing(case, settings, setting, exists) {
                indexes.retain(|index| case.catalog.may_take_writes(index));
                report_missing(case, setting, name, &indexes, report);
            }
        }
        let search: Vec<_> = nodes.values().filter_map(|node| node.search_pipelines.as_ref()).collect();
        let exists = |name: &str| search.is_empty() || search.iter().any(|all| all.contains(name));
        for (name, indexes) in missing(case, settings, SEARCH_SETTING, exists) {
            report_missing(case, SEARCH_SETTING, name, &indexes, report);
        }
    }
    failing_pipelines(case, &case.facts.window()?, report);
    settings.map(drop)
}

/// Returns each pipeline that an open index names in this setting but that does not exist.
fn missing<'a>(
    case: &Case,
    settings: &'a IndexSettings,
    setting: &str,
    exists: impl Fn(&str) -> bool,
) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut missing: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (index, own) in settings.iter() {
        if let Some(name) = own.get(setting).filter(|name| *name != "_none" && !exists(name))
            && !case.facts.state.optional().is_some_and(|state| state.is_closed(index))
        {
            missing.entry(name).or_default().insert(index);
        }
    }
    missing
}

fn report_missing(
    case: &Case,
    setting: &str,
    name: &str,
    indexes: &BTreeSet<&str>,
    report: &mut ReportBuilder,
) {
    if indexes.is_empty() {
        return;
    }
    let (what, route, harm) = match setting {
        SEARCH_SETTING => ("search of", "_search/pipeline", Harm::FailsSearches),
        _ => ("write to", "_ingest/pipeline", Harm::FailsWrites),
    };
    let summary =
        format!("Every {what} {} fails: the pipeline {name} does not exist", count(indexes.len(), "index"));
    let cause = format!(
        "{setting}={name}, but there is no such pipeline. Create it again with PUT {route}/{name}, if you have its definition."
    );
    let why = "Lets requests through without the pipeline, and so without whatever it added, removed or masked. Prefer to create it again.";
    let finding = Finding::critical(summary, cause)
        .about(indexes.iter().copied())
        .involving([name])
        .fixed_by(Remedy::index_settings(
            Risk::Irreversible,
            case.facts,
            indexes,
            json!({setting: Value::Null}),
            why,
        ))
        .causing([harm]);
    report.add(format!("missing {route} {name}"), finding);
}

/// Returns what each pipeline did during the window, on all nodes together.
fn pipeline_growth<'a>(window: &Window<'a>) -> BTreeMap<&'a str, Pipeline> {
    let of = |node: &'a NodeStats| node.ingest_pipelines.iter().flatten();
    let mut sums: BTreeMap<_, Pipeline> = BTreeMap::new();
    for node in window.nodes() {
        for (name, latest) in of(node.latest) {
            let earlier = node
                .earlier
                .ingest_pipelines
                .as_ref()
                .and_then(|all| all.get(name))
                .cloned()
                .unwrap_or_default();
            let sum = sums.entry(name.as_str()).or_default();
            sum.documents = sum.documents.saturating_add(latest.documents.saturating_sub(earlier.documents));
            sum.failed = sum.failed.saturating_add(latest.failed.saturating_sub(earlier.failed));
            for (position, processor) in latest.processors.iter().enumerate() {
                if processor.failed > earlier.processors.get(position).map_or(0, |before| before.failed) {
                    sum.processors.push(processor.clone());
                }
            }
        }
    }
    sums
}

fn failing_pipelines(case: &Case, window: &Window, report: &mut ReportBuilder) {
    // A pipeline counts a failure even if the pipeline that called it handles that. The total does not.
    if window.growth(Counter::IngestFailures) == 0 {
        return;
    }
    for (name, Pipeline { documents, failed, processors }) in pipeline_growth(window) {
        if failed == 0 || failed.saturating_mul(ONE_IN) < documents {
            continue;
        }
        let settings = case.facts.index_settings.optional().into_iter().flat_map(IndexSettings::iter);
        let users = settings.filter(|(index, own)| {
            case.catalog.may_take_writes(index)
                && INGEST_SETTINGS.iter().any(|setting| own.get(setting) == Some(name))
        });
        let processors: BTreeSet<_> = processors.iter().map(|processor| &processor.name).collect();
        let summary = format!(
            "Writes are failing in the pipeline {name}: {failed} of {} in {:?}",
            count(documents.max(failed) as usize, "document"),
            window.length()
        );
        let cause = format!(
            "The processor {} of the pipeline {name} fails, and nothing handles that, so the documents are refused.",
            some_of(processors)
        );
        let why = "Shows the pipeline. Mend the processor or give it an on_failure; POST _simulate with a refused document gives the error.";
        let finding =
            Finding::new(Severity::critical_if(failed.saturating_mul(2) >= documents), summary, cause)
                .about([name])
                .involving(users.map(|(index, _)| index))
                .fixed_by(
                    uri::segment(name).map(|name| Remedy::look(format!("/_ingest/pipeline/{name}"), why)),
                );
        report.add(format!("failing pipeline {name}"), finding);
    }
}

/// An alias of several indexes that refuses writes, because none of them is its write index.
pub struct UnwritableAlias<'a> {
    pub name: &'a str,
    /// Whether it is known to be for writing. Most such aliases are only ever searched.
    is_for_writing: bool,
    pub fix: Option<Remedy>,
}

pub fn unwritable_aliases<'a>(case: &'a Case) -> Result<Vec<UnwritableAlias<'a>>> {
    let definitions = case.facts.aliases.required()?;
    let settings = case.facts.index_settings.required()?;
    let mut unwritable = Vec::new();
    for alias in &case.facts.names.required()?.aliases {
        let Some(definition) = definitions.get(&alias.name) else { continue };
        let former = &definition.former_write_indexes;
        let is_blocked =
            |index: &String| case.facts.state.optional().is_some_and(|state| state.hides_metadata(index));
        // An alias of one index writes to that index, unless it is told not to.
        if definition.write_index.is_some()
            || (alias.indices.len() < 2 && former.is_empty())
            || alias.indices.iter().any(is_blocked)
        {
            continue;
        }
        let names_it = |index: &String| {
            ROLLOVER_ALIAS_SETTINGS.iter().any(|setting| settings.value(index, setting) == Some(&alias.name))
        };
        // An alias for reading can refuse writes on purpose, beside another that takes them.
        let is_written_elsewhere = definitions
            .values()
            .filter_map(|other| other.write_index.as_ref())
            .any(|index| alias.indices.contains(index));
        let was_rolled_over = !is_written_elsewhere
            && former.iter().any(|index| index.ends_with(|letter: char| letter.is_ascii_digit()));
        let newest = alias
            .indices
            .iter()
            .max_by_key(|index| (case.catalog.may_take_writes(index), settings.created(index)));
        let fix = newest.filter(|_| !definition.has_options).map(|index| {
            let why = format!(
                "If clients write to {}: makes its newest index, {index}, the write index.",
                alias.name
            );
            Remedy::new(
                Risk::Reversible,
                Action::SetWriteIndex { alias: alias.name.clone(), index: index.clone() },
                why,
            )
        });
        unwritable.push(UnwritableAlias {
            name: &alias.name,
            is_for_writing: was_rolled_over || alias.indices.iter().any(names_it),
            fix,
        });
    }
    Ok(unwritable)
}

pub fn aliases(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    for alias in unwritable_aliases(case)?.into_iter().filter(|alias| alias.is_for_writing) {
        let summary = format!("The alias {} has no write index, so every write to it fails", alias.name);
        let cause = "It is used for rollover, but none of its indexes has is_write_index=true. The write index may have been deleted.";
        let finding = Finding::warning(summary, cause)
            .about([alias.name])
            .fixed_by(alias.fix)
            .causing([Harm::FailsWrites]);
        report.add(format!("no write index for {}", alias.name), finding);
    }
    let state = case.facts.state.required()?;
    for (name, alias) in case.facts.aliases.required()? {
        let Some(index) = alias.write_index.as_deref().filter(|index| state.is_closed(index)) else {
            continue;
        };
        let summary = format!("The write index of the alias {name} is closed, so every write to it fails");
        let why = "Opens the index. If the series has been retired, remove the alias instead.";
        let finding = Finding::critical(summary, format!("{index} has is_write_index=true, and is closed."))
            .about([name])
            .involving([index])
            .fixed_by([Remedy::new(Risk::Reversible, Action::Open(owned([index])), why)])
            .causing([Harm::FailsWrites, Harm::FailsSearches]);
        report.add(format!("closed write index for {name}"), finding);
    }
    Ok(())
}
