//! Writes and searches that fail.

use crate::triage::facts::ClusterFacts;
use crate::triage::facts::counters::Counter::{self, *};
use crate::triage::report::{Severity, Status};
use crate::triage::testing::healthy;

fn with_growth(growth: &[(Counter, u64)]) -> ClusterFacts {
    let mut facts = healthy();
    for (counter, by) in growth {
        facts.grow(*counter, *by);
    }
    facts
}

#[test]
fn writes_that_fail_for_no_known_cause() {
    let all = with_growth(&[(WritesRefused, 40)]).only_finding("failing_writes", "40 of 40 documents");
    assert_eq!(all.severity, Severity::Critical);
    let some =
        with_growth(&[(WritesBroken, 20), (WritesSucceeded, 980)]).only_finding("failing_writes", "5xx");
    assert_eq!(some.severity, Severity::Warning);
    with_growth(&[(WritesRefused, 5), (WritesSucceeded, 995)]).is_quiet("failing_writes");
    with_growth(&[(WritesRefused, 1)]).is_quiet("failing_writes");
}

#[test]
fn conflicts_and_missing_documents_are_no_outage() {
    with_growth(&[(WritesRefused, 50), (IndexFailures, 50)]).is_quiet("failing_writes");
    with_growth(&[(WritesRefused, 50), (Deleted, 50), (TranslogOperations, 50)]).is_quiet("failing_writes");
    with_growth(&[(WritesRefused, 50), (Gets, 50), (MissingGets, 50)]).is_quiet("failing_writes");
}

fn within_two_seconds(growth: &[(Counter, u64)]) -> ClusterFacts {
    let mut facts = with_growth(growth);
    facts.earlier_sample.edit().at = facts.sample.edit().at - 2000;
    facts
}

/// The quiet windows have the counts of real ones, in which no write was lost.
#[test]
fn requests_that_straddle_the_ends_of_a_window_are_no_outage() {
    let amid_conflicts = |refused| within_two_seconds(&[(WritesRefused, refused), (IndexFailures, 28)]);
    amid_conflicts(32).is_quiet("failing_writes");
    amid_conflicts(40).only_finding("failing_writes", "12 of 40");

    let amid_deletes = |refused| {
        let applied = [(Indexed, 122), (Deleted, 29), (TranslogOperations, 151)];
        within_two_seconds(&[&applied[..], &[(WritesSucceeded, 139), (WritesRefused, refused)]].concat())
    };
    amid_deletes(24).is_quiet("failing_writes");
    amid_deletes(36).only_finding("failing_writes", "24 of 175");
}

#[test]
fn failures_that_look_like_harmless_ones_are_found() {
    with_growth(&[(WritesRefused, 50), (IndexFailures, 50), (TranslogOperations, 50)])
        .only_finding("failing_writes", "50 of 50");
    with_growth(&[(WritesRefused, 50), (WritesSucceeded, 50), (Deleted, 50)])
        .only_finding("failing_writes", "50 of 100");
    let mut beside_lookups = with_growth(&[(WritesRefused, 50), (Gets, 900), (MissingGets, 900)]);
    beside_lookups.node("node-1").pools.get_mut("get").unwrap().completed += 900;
    beside_lookups.only_finding("failing_writes", "50 of 50");
    with_growth(&[(WritesRefused, 50), (Gets, 900), (MissingGets, 900), (MultipleLookups, 9)])
        .only_finding("failing_writes", "50 of 50");
}

#[test]
fn upserts_excuse_no_refused_write() {
    let upserts = [(Gets, 200), (MissingGets, 200), (WritesSucceeded, 200), (Indexed, 200)];
    let mut facts = with_growth(&upserts);
    let work = &mut facts.primary("orders").work;
    (work.missed_lookups, work.indexed) = (work.missed_lookups + 200, work.indexed + 200);
    facts.is_quiet("failing_writes");
    facts.grow(WritesRefused, 100).only_finding("failing_writes", "100 of 300");
}

#[test]
fn failing_writes_are_an_effect_of_their_cause() {
    let mut facts = with_growth(&[(WritesRefused, 40)]);
    let finding = facts.block("orders", "8").only_finding("blocks", "index.blocks.write");
    assert_eq!((finding.severity, finding.effects[0].check.name()), (Severity::Critical, "failing_writes"));
}

fn with_write_tasks(tasks: i64, growth: &[(Counter, u64)]) -> ClusterFacts {
    let mut facts = healthy();
    for sample in [&mut facts.earlier_sample, &mut facts.sample] {
        for node in sample.edit().nodes.values_mut() {
            node.counters.insert(WriteBytesAtPrimaries, 0);
        }
    }
    facts.node("node-1").pools.get_mut("write").unwrap().completed += tasks;
    for (counter, by) in growth {
        facts.grow(*counter, *by);
    }
    facts
}

#[test]
fn writes_that_vanish_are_found_beside_writes_that_succeed() {
    let mixed =
        [(WriteBytesReceived, 40_000), (WriteBytesAtPrimaries, 1200), (WritesSucceeded, 4), (Indexed, 4)];
    with_write_tasks(34, &mixed).only_finding("failing_writes", "a pipeline that does not exist");
    with_write_tasks(34, &mixed)
        .grow(IngestedDocuments, 4)
        .only_finding("failing_writes", "97% of their bytes");
    with_write_tasks(8, &mixed).grow(IngestedDocuments, 4).is_quiet("failing_writes");
    with_write_tasks(4, &mixed).grow(WriteBytesInFlight, 39_000).is_quiet("failing_writes");
}

#[test]
fn updates_with_a_stale_sequence_number_are_no_outage() {
    let stale =
        [(WritesRefused, 30), (WritesSucceeded, 3), (WriteBytesReceived, 576), (WriteBytesAtPrimaries, 864)];
    with_write_tasks(33, &stale).grow(SingleUpdates, 30).is_quiet("failing_writes");
    // These looked their documents up, so it was their script that failed.
    with_write_tasks(33, &stale)
        .grow(SingleUpdates, 30)
        .grow(Gets, 30)
        .only_finding("failing_writes", "30 of 33");
}

#[test]
fn a_block_is_not_blamed_for_writes_that_reach_other_shards() {
    let mut facts = with_write_tasks(
        20,
        &[(WritesRefused, 20), (WriteBytesReceived, 3880), (WriteBytesAtPrimaries, 5800)],
    );
    let findings = facts.block("orders", "8").report().findings;
    assert_eq!(
        Vec::from_iter(findings.iter().map(|finding| finding.check.name())),
        ["failing_writes", "blocks"]
    );
    assert!(findings[0].cause.contains("a mapping") && !format!("{:?}", findings[0].fix).contains("blocks"));
}

#[test]
fn a_pipeline_that_fails_and_one_whose_failures_are_handled() {
    let mut facts = healthy();
    let pipeline = facts.node("node-1").ingest_pipelines.as_mut().unwrap().get_mut("enrich").unwrap();
    pipeline.documents += 30;
    pipeline.failed += 30;
    pipeline.processors[0].failed += 30;
    facts.is_quiet("pipelines");
    let finding = facts.grow(IngestFailures, 30).only_finding("pipelines", "The processor set (number 1)");
    assert_eq!(Vec::from_iter(finding.subjects), ["enrich", "logs-000003"]);
}

#[test]
fn a_pipeline_that_does_not_exist() {
    healthy()
        .set_on("logs-000003", "index.final_pipeline", "gone")
        .only_finding("pipelines", "index.final_pipeline=gone");
    healthy()
        .set_on("orders", "index.search.default_pipeline", "gone")
        .only_finding("pipelines", "Every search");
    healthy().set_on("logs-000001", "index.default_pipeline", "gone").is_quiet("pipelines");
    healthy().set_on("orders", "index.default_pipeline", "_none").is_quiet("pipelines");
}

#[test]
fn a_rollover_alias_without_a_write_index() {
    let mut facts = healthy();
    facts.aliases.edit().get_mut("logs").unwrap().write_index = None;
    let finding = facts.only_finding("write_aliases", "logs has no write index");
    assert_eq!(finding.fix[0].body.as_ref().unwrap()["actions"][0]["add"]["index"], "logs-000003");
    facts.aliases.edit().get_mut("logs").unwrap().has_options = true;
    assert_eq!(facts.only_finding("write_aliases", "logs").fix, [], "adding it again would drop its filter");

    facts.aliases.edit().get_mut("logs").unwrap().former_write_indexes.clear();
    facts.is_quiet("write_aliases");
    facts.grow(WritesRefused, 9).only_finding("failing_writes", "the alias logs, which has no write index");
}

#[test]
fn an_alias_for_reading_does_not_retire_its_index() {
    let mut facts = healthy();
    let alias = facts.aliases.edit().entry("reports".to_owned()).or_default();
    alias.former_write_indexes.insert("orders".to_owned());
    alias.is_for_reading = true;
    facts.block("orders", "8").advice("blocks", "orders");
}

#[test]
fn searches_that_fail_and_stray_ones_that_do_not_count() {
    with_growth(&[(SearchesBroken, 5), (SearchesSucceeded, 95)]).only_finding("failing_searches", "5xx");
    with_growth(&[(SearchesRefused, 30), (ShardSearchTasks, 30), (SearchesSucceeded, 70)])
        .only_finding("failing_searches", "The shards refuse");
    with_growth(&[(SearchesRefused, 30)]).only_finding("failing_searches", "missing or closed");
    with_growth(&[(SearchesRefused, 30), (SearchesSucceeded, 30)]).is_quiet("failing_searches");
    with_growth(&[(SearchesRefused, 30), (SearchesSucceeded, 30), (PrefilteredSearches, 1)])
        .only_finding("failing_searches", "30 of 60");
    with_growth(&[(SearchesRefused, 3), (SearchesSucceeded, 97)]).is_quiet("failing_searches");
}

#[test]
fn searches_that_answer_without_some_shards() {
    let mut facts = with_growth(&[(SearchesSucceeded, 20)]);
    facts.primary("orders").work.failed_queries += 1;
    facts.is_quiet("failing_searches");
    facts.primary("orders").work.failed_queries += 19;
    facts.only_finding("failing_searches", "partial results");
    facts.grow(SearchesRefused, 2).only_finding("failing_searches", "partial results");
}

#[test]
fn a_version_without_the_counters_says_so() {
    let mut facts = healthy();
    facts
        .node("node-2")
        .counters
        .retain(|counter, _| ![WritesSucceeded, SearchesSucceeded].contains(counter));
    let report = facts.report();
    let said = |check: &str| {
        report.not_checked.iter().any(|gap| gap.check.name() == check && gap.reason.contains("node-2"))
    };
    assert!(report.status == Status::Ok && said("failing_writes") && said("failing_searches"));
    assert_eq!(facts.grow(WriteBytesReceived, 500).report().status, Status::Unknown);
    facts.grow(SearchesEnded, 9).only_finding("failing_searches", "all 9");
}

#[test]
fn scrolls_and_points_in_time_near_their_limits() {
    let mut facts = healthy();
    facts.node("node-2").open_scrolls = 399;
    facts.is_quiet("search_contexts");
    facts.node("node-2").open_scrolls = 500;
    let finding = facts.only_finding("search_contexts", "search.max_open_scroll_context=500");
    assert_eq!((finding.severity, finding.fix[0].method.as_str()), (Severity::Critical, "PUT"));
    facts.node("node-2").open_scrolls = 0;
    facts.node("node-2").open_pits = 240;
    assert_eq!(facts.only_finding("search_contexts", "points in time").severity, Severity::Warning);
}

#[test]
fn backpressure_and_refused_scripts() {
    with_growth(&[(IndexingPressureRejections, 2)])
        .only_finding("backpressure", "indexing_pressure.memory.limit");
    with_growth(&[(ScriptCompilationsRefused, 2)]).only_finding("script_compilations", "params");
    let mut facts = with_growth(&[(BackpressureCancellations, 2), (AdmissionRejections, 2)]);
    facts.is_quiet("backpressure");
    facts.node("node-1").enforces_backpressure = true;
    facts.only_finding("backpressure", "cancelling searches");
    assert_eq!(facts.set("admission_control.transport.mode", "enforced").report().findings.len(), 2);
}
