//! Pipelines that are missing, that fail, or that no node can run.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::core::error::Result;
use crate::expr::uri;
use crate::triage::case::Case;
use crate::triage::facts::ClusterFacts;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::flow::Flows;
use crate::triage::facts::indexes::{INGEST_PIPELINES, IndexSettings, SEARCH_PIPELINE};
use crate::triage::facts::sample::Sample;
use crate::triage::facts::templates::Template;
use crate::triage::facts::window::Window;
use crate::triage::remedy::{Action, Remedy, Risk, Step};
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::{count, some_of};

/// A pipeline is reported once it fails one document in this many.
const ONE_IN: u64 = 100;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let sample = case.facts.sample.required()?;
    let settings = case.facts.index_settings.required();
    if let Ok(settings) = settings {
        for setting in INGEST_PIPELINES.into_iter().chain([SEARCH_PIPELINE]) {
            for (name, indexes) in indexes_by_pipeline(case, settings, setting) {
                if let Some(missing) = missing_on_the_way(case.facts, setting, name) {
                    report_missing(case, setting, [name, missing], &indexes, report);
                } else if setting != SEARCH_PIPELINE {
                    require_an_ingest_node(sample, name, &indexes, report);
                }
            }
        }
    }
    failing(case, &case.facts.window()?, report);
    settings.map(drop)
}

/// Returns the pipeline for whose lack every request fails, if `setting` names this one.
pub fn missing_on_the_way<'a>(facts: &'a ClusterFacts, setting: &str, name: &'a str) -> Option<&'a str> {
    let mut known = Vec::new();
    for node in facts.sample.optional()?.nodes.values() {
        known.extend(match setting {
            SEARCH_PIPELINE => node.search_pipelines.as_ref().map(|all| all.contains(name)),
            _ => node.ingest_pipelines.as_ref().map(|all| all.contains_key(name)),
        });
    }
    match (name, known.contains(&true)) {
        ("_none", _) => None,
        (_, false) => Some(name).filter(|_| !known.is_empty()),
        (_, true) if setting == SEARCH_PIPELINE => None,
        (_, true) => facts.pipelines.optional()?.missing_from(name).filter(|missing| *missing != name),
    }
}

/// Returns the step that takes the missing pipeline out of a template.
pub fn mending(template: &Template) -> Option<Step> {
    let route = template.kind.route();
    let action = Action::PutTemplate { route, name: template.name.clone(), body: template.mended.clone()? };
    Some(Step::new(
        action,
        format!(
            "Takes the pipeline out of the template {}, so that the next index does without whatever it added, removed or masked.",
            template.name
        ),
    ))
}

/// Returns each pipeline that this setting names, with the open indexes to whose requests it applies.
fn indexes_by_pipeline<'a>(
    case: &Case,
    settings: &'a IndexSettings,
    setting: &str,
) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut by_pipeline: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (index, own) in settings.iter() {
        if let Some(name) = own.get(setting).filter(|name| *name != "_none")
            && !case.facts.state.optional().is_some_and(|state| state.is_closed(index))
            && (setting == SEARCH_PIPELINE || case.catalog.may_take_writes(index))
        {
            by_pipeline.entry(name).or_default().insert(index);
        }
    }
    by_pipeline
}

fn report_missing(
    case: &Case,
    setting: &str,
    [name, missing]: [&str; 2],
    indexes: &BTreeSet<&str>,
    report: &mut ReportBuilder,
) {
    let (what, route, harm) = match setting {
        SEARCH_PIPELINE => ("search of", "_search/pipeline", Harm::FailsSearches),
        _ => ("write to", "_ingest/pipeline", Harm::FailsWrites),
    };
    let summary = format!(
        "Every {what} {} fails: the pipeline {missing} does not exist",
        count(indexes.len(), "index")
    );
    let calls = if name == missing { String::new() } else { format!(" and that calls {missing},") };
    let cause = format!(
        "{setting}={name},{calls} but there is no such pipeline. Create it again with PUT {route}/{missing}, if you have its definition."
    );
    let mut sources = BTreeMap::new();
    for stream in indexes.iter().filter_map(|index| case.streams.of_index(index)) {
        let making = case
            .facts
            .templates
            .optional()
            .into_iter()
            .flat_map(|all| all.making(stream.name_for_templates()));
        let naming = making.filter(|template| template.pipelines.get(setting).is_some_and(|own| own == name));
        sources.extend(naming.map(|template| (&template.name, template)));
    }
    let why = "Lets requests through without the pipeline, and so without whatever it added, removed or masked. Prefer to create it again.";
    let fixes =
        Remedy::index_settings(Risk::Irreversible, case.facts, indexes, json!({setting: Value::Null}), why);
    let finding = Finding::critical(summary, cause)
        .about(indexes.iter().copied())
        .involving([missing])
        .involving(sources.keys().copied())
        .shown_by(
            sources
                .keys()
                .map(|template| format!("The template {template} gives each new index that setting.")),
        )
        .fixed_by(fixes.map(|fix| fix.followed_by(sources.values().copied().filter_map(mending))))
        .causing([harm]);
    report.add(format!("missing {route} {missing}"), finding);
}

/// The nodes count no write that fails for this.
fn require_an_ingest_node(sample: &Sample, name: &str, indexes: &BTreeSet<&str>, report: &mut ReportBuilder) {
    if sample.silent.is_empty() && sample.nodes.values().all(|node| !node.roles.contains("ingest")) {
        let cause = "A pipeline runs only on a node with the role ingest. Add that to node.roles on some node, and restart it.";
        let finding =
            Finding::critical("Every write through a pipeline fails: no node has the role ingest", cause)
                .about(indexes.iter().copied())
                .involving([name])
                .fixed_by([Remedy::look(
                    "/_cat/nodes?v&h=name,node.roles",
                    "Shows when a node has the role.",
                )]);
        report.add("no ingest node", finding.causing([Harm::FailsWrites]));
    }
}

fn failing(case: &Case, window: &Window, report: &mut ReportBuilder) {
    // A pipeline counts a failure even if the pipeline that called it handles that. The total does not.
    if window.growth(Counter::IngestFailures) == 0 {
        return;
    }
    let flows = Flows::new(window, case.facts.index_settings.optional(), &case.streams);
    for (name, flow) in &flows.0 {
        let (documents, failed) = (flow.growth.documents, flow.growth.failed);
        let failing = Vec::from_iter(
            flow.growth.processors.iter().zip(1..).filter(|(processor, _)| processor.failed > 0),
        );
        // The pipeline that is called has the finding, since that is where the fault is.
        let only_passes_it_on = failing.iter().all(|(processor, _)| {
            let called = processor.name.strip_prefix("pipeline:").and_then(|name| flows.0.get(name));
            called.is_some_and(|called| called.growth.failed > 0)
        });
        if failed == 0
            || failed.saturating_mul(ONE_IN) < documents
            || (only_passes_it_on && !failing.is_empty())
        {
            continue;
        }
        let summary = format!(
            "Writes are failing in the pipeline {name}: {failed} of {} in {:?}",
            count(documents.max(failed) as usize, "document"),
            window.length()
        );
        let cause = format!(
            "The processor {} of the pipeline {name} fails, and nothing handles that, so the documents are refused.",
            some_of(
                failing.iter().map(|(processor, number)| format!("{} (number {number})", processor.name))
            )
        );
        let why = "Shows the pipeline. Mend the processor or give it an on_failure; POST _simulate with a refused document gives the error.";
        let streams = flows.streams_through(name, case.facts.pipelines.optional(), &case.streams);
        let finding =
            Finding::new(Severity::of_loss(failed as f64 / documents.max(1) as f64), summary, cause)
                .about([*name])
                .involving(
                    streams
                        .iter()
                        .map(|stream| stream.live)
                        .filter(|index| case.catalog.may_take_writes(index)),
                )
                .fixed_by(
                    uri::segment(name).map(|name| Remedy::look(format!("/_ingest/pipeline/{name}"), why)),
                )
                .causing([Harm::LosesDocuments]);
        let cause = report.cause_touching(&finding).unwrap_or_default().to_owned();
        report.add_effect(&cause, format!("failing pipeline {name}"), finding);
    }
}
