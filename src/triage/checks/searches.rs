//! Searches that fail, for whatever reason, as the nodes' own counters show them.

use super::streams::refused;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::triage::case::Case;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::window::Window;
use crate::triage::remedy::{Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::{count, some_of};

const ROOT: &str = "failing searches";
const EXPENSIVE: &str = "search.allow_expensive_queries";
/// People mistype queries and index names all the time, so it takes more of those to mean an outage.
const BROKEN_PERCENT: u64 = 1;
const REFUSED_PERCENT: u64 = 10;
const NOT_FOUND_PERCENT: u64 = 70;
/// Beside searches that are prefiltered, the counters do not tell the last two kinds apart.
const EITHER_PERCENT: u64 = 25;

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(case.facts)?;
    let lacking = window.lacking(Counter::SearchesSucceeded);
    if !lacking.is_empty() {
        without_counters(&window, &lacking, report);
    }
    let succeeded = window.growth(Counter::SearchesSucceeded);
    let broken = window.growth(Counter::SearchesBroken);
    let all_refused = window.growth(Counter::SearchesRefused);
    let refused = failed_at_shards(&window).min(all_refused);
    // Most of these named an index that does not exist.
    let not_found = all_refused - refused;
    let failed = broken.saturating_add(all_refused);
    let total = failed.saturating_add(succeeded);

    let least = if succeeded == 0 { 2 } else { 3 };
    let is_many = |failures: u64, percent: u64| {
        failures >= least && failures.saturating_mul(100) >= total.saturating_mul(percent)
    };
    // A stream whose searches fail is not excused by the success of others.
    let victims = if failed >= 2 { refused::of_searches(case) } else { refused::Victims::new() };
    let is_many = |failures: u64, percent: u64| {
        is_many(failures, percent) || (!victims.is_empty() && failures.saturating_mul(2) >= failed)
    };
    let cause = if is_many(broken, BROKEN_PERCENT) {
        Some(
            "The cluster fails them with a status of 5xx, as for too many buckets, or a shard that cannot answer.",
        )
    } else if is_many(refused, REFUSED_PERCENT) {
        Some(
            "The shards refuse them with a status of 4xx, as for a script that fails, a sort on text, or a limit that a query passes.",
        )
    } else if window.growth(Counter::PrefilteredSearches) > 0 && is_many(all_refused, EITHER_PERCENT) {
        Some(
            "They get a status of 4xx, as for a sort on text, a limit that a query passes, or an index that is missing or closed.",
        )
    } else if is_many(not_found, NOT_FOUND_PERCENT) {
        Some("They fail before they reach a shard, as when an index or an alias is missing or closed.")
    } else {
        None
    };
    let extent = format!("{failed} of {total} in {:?}", window.length());
    let is_an_outage =
        failed >= least && (failed.saturating_mul(2) >= total || broken.saturating_mul(10) >= total);
    let severity = Severity::critical_if(window.is_steady(failed) && (is_an_outage || !victims.is_empty()));
    let of = if victims.is_empty() { String::new() } else { format!(" of {}", some_of(victims.keys())) };
    let finding = refused::naming(
        case,
        &victims,
        Finding::new(severity, format!("Searches{of} are failing: {extent}"), ""),
    );
    if let Some(cause) = report.cause_touching(&finding).map(str::to_owned) {
        report.add_effect(&cause, ROOT, finding);
    } else if is_many(failed, BROKEN_PERCENT) && report.cause_of(Harm::FailsSearches).is_some() {
        report.add_symptom(Harm::FailsSearches, ROOT, finding);
    } else if let Some(cause) = cause {
        let finding =
            finding.because(format!("{cause} The clients' replies have the reason.")).shown_by([format!(
                "{broken} got a status of 5xx and {all_refused} of 4xx; {succeeded} succeeded."
            )]);
        report.add(ROOT, with_suspects(case, &window, not_found > refused, finding));
    } else {
        partial_results(&window, broken.saturating_add(refused), report);
        if failed > 0 {
            report.remarks.push(format!(
                "Some searches failed, most likely on a missing index or a bad query: {extent}."
            ));
        }
    }
    Ok(())
}

/// Returns the least number of times that a shard failed its part of a search. A shard counts only the queries
/// that it began to run, so one that it could not even set up shows as a task that nothing else accounts for.
fn failed_at_shards(window: &Window) -> u64 {
    let counted =
        window.work_by_index().values().map(|work| work.failed_queries).fold(0, u64::saturating_add);
    if window.growth(Counter::PrefilteredSearches) > 0 {
        return counted;
    }
    let queries = window.growth(Counter::Queries);
    // A search of one shard fetches within its query's task. Any other search has at least two queries.
    let of_one_shard = window.growth(Counter::SearchesSucceeded).saturating_mul(2).saturating_sub(queries);
    let separate_fetches = window.growth(Counter::Fetches).saturating_sub(of_one_shard);
    window
        .growth(Counter::ShardSearchTasks)
        .saturating_sub(queries)
        .saturating_sub(separate_fetches)
        .max(counted)
}

/// Before 3.4, an outage shows only as searches that end while no shard answers any.
fn without_counters(window: &Window, nodes: &[&str], report: &mut ReportBuilder) {
    report.gap(Gap::MissingDetails(format!(
        "The version on {} does not count searches by status, so failures show only if every search fails.",
        some_of(nodes)
    )));
    let ended = window.growth(Counter::SearchesEnded);
    if ended >= 3
        && [Counter::Queries, Counter::SearchesCompleted]
            .into_iter()
            .all(|counter| window.growth(counter) == 0)
    {
        let summary = format!("Searches are failing: all {ended} in {:?}", window.length());
        let cause = "They end, but no shard answers any. The clients' replies have the reason.";
        report.add_symptom(Harm::FailsSearches, ROOT, Finding::critical(summary, cause));
    }
}

fn with_suspects(case: &Case, window: &Window, missed_the_shards: bool, mut finding: Finding) -> Finding {
    for (index, work) in window.work_by_index().into_iter().filter(|(_, work)| work.failed_queries > 0) {
        finding = finding
            .about([index])
            .shown_by([format!("{index}: {} failed", count(work.failed_queries as usize, "shard query"))]);
    }
    if let Some(state) = case.facts.state.optional().filter(|_| missed_the_shards) {
        let closed: Vec<_> = state.blocks.indices.keys().filter(|index| state.is_closed(index)).collect();
        if !closed.is_empty() {
            finding = finding.shown_by([format!("Closed: {}.", some_of(closed))]);
        }
    }
    if let Some(settings) =
        case.facts.settings.optional().filter(|settings| settings.get(EXPENSIVE) == Some("false"))
    {
        let why = "If the replies name this setting, and those queries are wanted: allows them again.";
        finding = finding.shown_by([format!("{EXPENSIVE} is false.")]).fixed_by([Remedy::reset(
            Risk::Reversible,
            settings,
            [(EXPENSIVE, "true")],
            why,
        )]);
    }
    finding
}

/// A search counts as a success as long as one of its shards answers.
fn partial_results(window: &Window, failed_searches: u64, report: &mut ReportBuilder) {
    for (index, work) in window.work_by_index().into_iter().filter(|(_, work)| work.failed_queries > 0) {
        // A search that failed altogether may have failed on each of the index's shards.
        let shards = window.latest.primaries().filter(|shard| shard.index == index).count() as u64;
        if work.failed_queries.saturating_sub(failed_searches.saturating_mul(shards)) >= 3
            && work.failed_queries.saturating_mul(100) >= work.queries.saturating_mul(REFUSED_PERCENT)
        {
            let cause = "Shards fail their part of a search, which still answers 200. The reason is under _shards.failures in the replies.";
            let evidence = format!(
                "{index}: {} failed in {:?}",
                count(work.failed_queries as usize, "shard query"),
                window.length()
            );
            report.add(
                "partial results",
                Finding::warning("Searches return partial results", cause)
                    .about([index])
                    .shown_by([evidence]),
            );
        }
    }
}
