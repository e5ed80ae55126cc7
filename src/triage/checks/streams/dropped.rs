//! Documents that a pipeline takes in and that are not stored, although their clients are told of success.

use super::{add_loss, deviations, percent};
use crate::core::error::Result;
use crate::expr::uri;
use crate::triage::case::Case;
use crate::triage::checks::writes;
use crate::triage::facts::deviation::Kind;
use crate::triage::facts::flow::{Flow, Flows};
use crate::triage::facts::pipelines::{Fate, Pipelines};
use crate::triage::facts::sample::Pipeline;
use crate::triage::remedy::Remedy;
use crate::triage::report::{Finding, ReportBuilder, Severity};
use crate::triage::words::{count, some_of};

/// A pipeline that samples may keep nothing for a while. It has stopped once it should have kept this many.
const EXPECTED_TO_KEEP: f64 = 7.0;
/// A filter that has never let anything through is taken to be broken after this many documents.
const NEVER_KEPT: u64 = 20;
const DEEPEST: usize = 20;

/// A processor at which documents leave the way to their index.
struct Exit<'a> {
    pipeline: &'a str,
    position: usize,
    kind: &'a str,
    fate: Fate,
    is_on_failure: bool,
    /// Whether no condition stands between the start of the way and this fate.
    is_certain: bool,
    /// Whether the counters say how many left here, as opposed to how many may have.
    is_counted: bool,
    documents: f64,
}

impl Exit<'_> {
    fn described(&self) -> String {
        let Self { pipeline, kind, .. } = self;
        let processor =
            format!("The processor {kind} (number {}) of the pipeline {pipeline}", self.position + 1);
        let fate = if self.fate == Fate::Dropped { "drops them" } else { "sends them to another index" };
        if self.is_on_failure {
            format!("{processor} fails, and on_failure {fate}.")
        } else {
            format!("{processor} {fate}.")
        }
    }
}

/// Returns the exits on the way through a pipeline and all that it calls. `counters` picks a flow's figures.
fn exits<'a>(
    pipelines: &'a Pipelines,
    flows: &Flows,
    entry: &'a str,
    counters: for<'f> fn(&'f Flow) -> &'f Pipeline,
) -> Vec<Exit<'a>> {
    let mut exits = Vec::new();
    let mut waiting = vec![(entry, 1.0, true, 0)];
    while let Some((pipeline, share, is_reached, depth)) = waiting.pop() {
        let Some((outline, flow)) = pipelines.0.get(pipeline).zip(flows.0.get(pipeline)) else { continue };
        for (position, (processor, stats)) in
            outline.processors.iter().zip(&counters(flow).processors).enumerate()
        {
            let is_certain = is_reached && !processor.is_conditional;
            let mut add = |fate, is_on_failure, is_counted, documents: u64| {
                let (kind, documents) = (&processor.kind, documents as f64 * share);
                exits.push(Exit {
                    pipeline,
                    position,
                    kind,
                    fate,
                    is_on_failure,
                    is_certain,
                    is_counted,
                    documents,
                });
            };
            if processor.kind == "drop" {
                add(Fate::Dropped, false, true, stats.documents);
            } else if processor.redirects {
                add(Fate::Redirected, false, false, stats.documents);
            }
            let has_own_handlers = !processor.on_failure.is_empty();
            let handlers = if has_own_handlers { &processor.on_failure } else { &outline.on_failure };
            match pipelines.fate_in(handlers).filter(|_| !processor.ignores_failure) {
                // The nodes do not count the failures of a processor that has both a condition and handlers.
                Some((fate, _)) if processor.is_conditional && has_own_handlers => {
                    add(fate, true, false, stats.documents)
                }
                Some((fate, is_always)) => add(fate, true, is_always, stats.failed),
                None => {}
            }
            if let Some((name, called)) =
                processor.calls.as_deref().and_then(|name| flows.0.get(name).map(|flow| (name, flow)))
                && stats.documents > 0
                && depth < DEEPEST
            {
                let part = stats.documents as f64 / counters(called).documents.max(stats.documents) as f64;
                waiting.push((name, share * part, is_certain, depth + 1));
            }
        }
        // Pipelines that call each other in many ways would otherwise be walked for ever.
        if exits.len() + waiting.len() > 10_000 {
            break;
        }
    }
    exits.retain(|exit| exit.documents > 0.0);
    exits.sort_by(|one, other| other.documents.total_cmp(&one.documents));
    exits
}

/// Whether clients send documents to a pipeline, as opposed to only other pipelines.
fn is_an_entry(pipelines: &Pipelines, flows: &Flows, name: &str, flow: &Flow) -> bool {
    let mut calls: u64 = 0;
    for (outline, caller) in
        pipelines.0.iter().filter_map(|(name, outline)| Some((outline, flows.0.get(name.as_str())?)))
    {
        for (processor, stats) in outline.processors.iter().zip(&caller.growth.processors) {
            if processor.calls.as_deref() == Some(name) {
                calls = calls.saturating_add(stats.documents);
            } else if processor
                .on_failure
                .iter()
                .chain(&outline.on_failure)
                .any(|one| one.calls.as_deref() == Some(name))
            {
                calls = calls.saturating_add(stats.failed);
            }
        }
    }
    !flow.streams.is_empty() || flow.growth.documents > calls.saturating_mul(2)
}

/// Returns the share of a pipeline's documents that is lost, if its own counters show that to be a fault.
fn evident_loss(case: &Case, pipelines: &Pipelines, flows: &Flows, name: &str, flow: &Flow) -> Option<f64> {
    let passed = flow.growth.passed() as f64;
    if passed < 2.0 || !is_an_entry(pipelines, flows, name, flow) {
        return None;
    }
    let stored = flow.stored(&case.streams);
    let now = exits(pipelines, flows, name, |flow| &flow.growth);
    let sum = |exits: &[Exit], fits: &dyn Fn(&Exit) -> bool| {
        exits.iter().filter(|exit| fits(exit)).map(|exit| exit.documents).sum::<f64>()
    };
    let failed = sum(&now, &|exit| exit.is_on_failure && (exit.is_counted || stored == Some(0)));
    if failed * 2.0 >= passed {
        return Some(failed / passed);
    }
    let is_a_drop = |exit: &Exit| exit.fate == Fate::Dropped && exit.is_counted;
    if sum(&now, &is_a_drop) < passed * 0.99 {
        return None;
    }
    let lifetime = flow.lifetime.passed();
    let kept =
        1.0 - sum(&exits(pipelines, flows, name, |flow| &flow.lifetime), &is_a_drop) / lifetime.max(1) as f64;
    // Documents have presumably arrived at this rate ever since the last one was stored.
    let window = case.facts.window().ok()?;
    let indexes = Vec::from_iter(
        flow.streams.iter().filter_map(|name| case.streams.named(name)).map(|stream| stream.live),
    );
    let last_write = window
        .latest
        .primaries()
        .filter(|shard| indexes.contains(&shard.index.as_str()))
        .filter_map(|shard| shard.last_write)
        .max();
    let windows = last_write.map_or(1.0, |time| {
        window.latest.at.saturating_sub(time) as f64 / window.length().as_millis() as f64
    });
    let keeps_too_few = passed - sum(&now, &is_a_drop) <= passed * kept.max(0.0) / 10.0;
    let has_stopped = keeps_too_few
        && (passed * windows.max(1.0) * kept >= EXPECTED_TO_KEEP || (kept <= 0.0 && lifetime >= NEVER_KEPT));
    (has_stopped || now.iter().any(|exit| exit.is_certain && is_a_drop(exit) && !exit.is_on_failure))
        .then_some(1.0)
}

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(case.facts)?;
    let flows = Flows::new(&window, case.facts.index_settings.optional(), &case.streams);
    let deviations = deviations(case, report);
    let is_in_use = flows.0.values().any(|flow| flow.growth.documents > 0);
    let unknown = Pipelines::default();
    let pipelines =
        if is_in_use { report.read(&case.facts.pipelines) } else { case.facts.pipelines.optional() };
    let pipelines = pipelines.unwrap_or(&unknown);
    let refused = writes::tally(&window).failed as f64;
    for (name, flow) in &flows.0 {
        let fall = deviations.iter().find_map(|deviation| match deviation.kind {
            Kind::LowerYield { usual, now } if deviation.subject == *name => Some((usual, now)),
            _ => None,
        });
        let passed = flow.growth.passed();
        // What the shards refuse after the pipeline is not lost in silence, and has a check of its own.
        let fall = fall.filter(|(usual, now)| refused * 2.0 < (usual - now) * passed.max(1) as f64);
        let Some(lost) = evident_loss(case, pipelines, &flows, name, flow).or(fall.map(|(_, now)| 1.0 - now))
        else {
            continue;
        };

        let exits = exits(pipelines, &flows, name, |flow| &flow.growth);
        let streams = flows.streams_through(name, Some(pipelines), &case.streams);
        let of = if streams.is_empty() {
            String::new()
        } else {
            format!(" for {}", some_of(streams.iter().map(|stream| &stream.name)))
        };
        let summary = format!(
            "{} of the documents{of} enter the pipeline {name} and are not stored there",
            percent(lost)
        );
        let conflicts: u64 = streams.iter().map(|stream| stream.traffic.conflicts).sum();
        let cause = match exits.first() {
            _ if conflicts.saturating_mul(4) > passed => {
                "They get an ID that is taken, so their clients see version conflicts.".to_owned()
            }
            Some(exit) => format!("{} Their clients are told that all went well.", exit.described()),
            None => {
                "No processor counts them as dropped, so one may be sending them to another index.".to_owned()
            }
        };
        let culprit = exits.first().map_or(*name, |exit| exit.pipeline);
        let why = "Shows the pipeline. Mend the processor, and have the clients send again what they sent meanwhile.";
        let finding = Finding::new(Severity::of_loss(lost), summary, cause)
            .about([*name])
            .involving([culprit])
            .involving(streams.iter().flat_map(|stream| stream.known_as()))
            .shown_by([format!("It passed {} in {:?}.", count(passed as usize, "document"), window.length())])
            .shown_by(fall.map(|(usual, _)| format!("Usually {} of them are stored.", percent(usual))))
            .shown_by(exits.iter().skip(1).map(Exit::described))
            .fixed_by(
                uri::segment(culprit).map(|name| Remedy::look(format!("/_ingest/pipeline/{name}"), why)),
            );
        add_loss(report, format!("dropped by {name}"), finding);
    }
    Ok(())
}
