//! Writes that fail, for whatever reason, as the nodes' own counters show them.

use super::streams::refused::{self, Victims};
use super::write_aliases;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::expr::glob;
use crate::triage::case::Case;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::indexes::is_internal;
use crate::triage::facts::sample::{ShardStats, ShardWork};
use crate::triage::facts::streams::Stream;
use crate::triage::facts::watched::WriteTally;
use crate::triage::facts::window::Window;
use crate::triage::remedy::{Outcome, Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::{count, some_of};

const ROOT: &str = "failing writes";
/// Writes are failing once one in this many does.
const ONE_IN: u64 = 100;
/// A shard and the node that was asked count a document up to this many seconds apart, in either order.
const STRADDLE: f64 = 0.25;
/// However short a window is, no more than this share of its documents is taken to straddle its ends.
const MOST_STRADDLING: f64 = 0.25;
const PRESSURE: &str = "shard_indexing_pressure.enabled";
/// No document takes more tasks on write threads than this, besides one for each copy that stores it.
const MOST_TASKS_OF_A_DOCUMENT: u64 = 4;

/// How the documents of a window fared.
struct Outcomes {
    succeeded: u64,
    /// These got a status of 5xx.
    broken: u64,
    /// These got a 4xx that is not known to be a version conflict or a missing document.
    refused: u64,
    harmless: u64,
    /// These updates found no document, and are among the harmless ones.
    missed_updates: u64,
}

impl Outcomes {
    /// The nodes count every 4xx alike, so the harmless ones are taken from the shards' counters.
    fn of(window: &Window) -> Self {
        let succeeded = window.growth(Counter::WritesSucceeded);
        let work_of = |fits: fn(&ShardStats) -> bool| {
            let shards = window.nodes().flat_map(|node| node.shards()).filter(|(shard, _)| fits(shard));
            shards.fold(ShardWork::default(), |sum, (_, work)| sum.plus(work))
        };
        let on_replicas = work_of(|shard| !shard.primary);
        // Plugins look documents up for themselves, also when masthand asks them something.
        let on_no_clients_primary = work_of(|shard| !shard.primary || is_internal(&shard.index));

        let applied = window.growth(Counter::Indexed).saturating_add(window.growth(Counter::Deleted));
        // A document that Lucene refuses counts as a conflict does, but leaves an entry in the translog.
        let refused_by_lucene = window.growth(Counter::TranslogOperations).saturating_sub(applied);
        let conflicts = window.growth(Counter::IndexFailures).saturating_sub(refused_by_lucene);
        let applied_once = applied.saturating_sub(on_replicas.indexed).saturating_sub(on_replicas.deleted);
        let deleted = window.growth(Counter::Deleted).saturating_sub(on_replicas.deleted);
        let deletes_of_nothing = deleted.min(applied_once.saturating_sub(succeeded));

        // An update looks its document up on a write thread, whereas a plain GET has a pool of its own.
        // One task of an `_mget` looks up any number, so beside those only the requests to `_update` count.
        let updates = window.growth(Counter::SingleUpdates).min(window.completed("write"));
        let mut lookups = window.growth(Counter::Gets).saturating_sub(window.completed("get"));
        let is_known = window.lacking(Counter::MultipleLookups).is_empty();
        let has_mgets =
            window.growth(Counter::MultipleLookups) > 0 || (!is_known && window.completed("get") > 0);
        if has_mgets {
            lookups = lookups.min(updates);
        }
        let mut missed_updates = window
            .growth(Counter::MissingGets)
            .saturating_sub(on_no_clients_primary.missed_lookups)
            .min(lookups);
        // An upsert misses too, and then succeeds. More misses than failures show that such are among them.
        let all_refused = window.growth(Counter::WritesRefused);
        if missed_updates > all_refused.saturating_add(all_refused / 4 + 2) {
            let shards = window.nodes().flat_map(|node| node.shards());
            let certain = shards.map(|(_, work)| work.missed_lookups.saturating_sub(work.indexed));
            missed_updates =
                if has_mgets { 0 } else { certain.fold(0, u64::saturating_add).min(missed_updates) };
        }
        // An `_update` with a stale `if_seq_no` ends before its lookup.
        let stale_updates = updates.saturating_sub(lookups);

        let harmless = [conflicts, deletes_of_nothing, missed_updates, stale_updates]
            .into_iter()
            .fold(0, u64::saturating_add);
        let unexplained = all_refused.saturating_sub(harmless);
        // The deletes of nothing are worked out from the successes, so they have the error of those too.
        let doubtful_deletes = deletes_of_nothing.min(deleted - deletes_of_nothing);
        let refused =
            if unexplained as f64 > straddling(window, harmless, doubtful_deletes) { unexplained } else { 0 };
        Self { succeeded, broken: window.growth(Counter::WritesBroken), refused, harmless, missed_updates }
    }

    fn failed(&self) -> u64 {
        self.broken.saturating_add(self.refused)
    }

    fn total(&self) -> u64 {
        self.failed().saturating_add(self.succeeded).saturating_add(self.harmless)
    }
}

/// Returns how many harmless failures a node may have counted within the window, and its shards before or after it.
fn straddling(window: &Window, harmless: u64, doubtful_deletes: u64) -> f64 {
    let share = (2.0 * STRADDLE / window.length().as_secs_f64()).min(MOST_STRADDLING);
    let succeeded = window.growth(Counter::WritesSucceeded) as f64;
    let in_flight = window.nodes().filter_map(|node| node.earlier.counters.get(&Counter::WriteBytesInFlight));
    let share_in_flight = in_flight.map(|bytes| *bytes as f64).sum::<f64>()
        / window.growth(Counter::WriteBytesReceived).max(1) as f64;
    let waiting = (share_in_flight * (succeeded + harmless as f64)).min(harmless as f64);
    harmless as f64 * share + waiting.max((succeeded * share).min(doubtful_deletes as f64))
}

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(case.facts)?;
    let lacking = window.lacking(Counter::WritesSucceeded);
    if !lacking.is_empty() {
        let sentence = format!(
            "Whether writes succeed: the version on {} does not count them by status.",
            some_of(&lacking)
        );
        let saw_writes = window.growth(Counter::WriteBytesReceived) > 0;
        report.gap(if saw_writes { Gap::Unchecked(sentence) } else { Gap::MissingDetails(sentence) });
    }
    let uncounted = refused::of_writes(case, &window, None, 0);
    if let Some(finding) = vanishing(&window, &uncounted) {
        report.add_symptom(Harm::FailsWrites, ROOT, refused::naming(case, &uncounted, finding));
        return Ok(());
    }

    let outcomes = Outcomes::of(&window);
    let failed = outcomes.failed();
    let were_turned_away = share_short_of_shards(&window) > 0.0 || window.completed("write") == 0;
    let harm = match report.cause_of(Harm::FailsWrites) {
        None if were_turned_away => Harm::TurnsWritesAway,
        _ => Harm::FailsWrites,
    };
    let has_known_cause = report.cause_of(harm).is_some();
    let extent =
        format!("{failed} of {} in {:?}", count(outcomes.total() as usize, "document"), window.length());
    let victims = if failed >= 2 {
        refused::of_writes(case, &window, Some(failed), outcomes.missed_updates)
    } else {
        Victims::new()
    };
    // A stream that loses its documents is not excused by the success of busier ones.
    if is_failing(WriteTally { failed, total: outcomes.total() }) || !victims.is_empty() {
        let share = refused::worst_share(&victims).max(failed as f64 / outcomes.total().max(1) as f64);
        let severity = if window.is_steady(failed) { Severity::of_loss(share) } else { Severity::Warning };
        let to = if victims.is_empty() { String::new() } else { format!(" to {}", some_of(victims.keys())) };
        let summary = format!("Writes{to} are failing: {extent}");
        let mut finding = refused::naming(case, &victims, Finding::new(severity, summary, ""));
        if let Some(cause) = report.cause_touching(&finding).map(str::to_owned) {
            report.add_effect(&cause, ROOT, finding);
            return Ok(());
        }
        if !has_known_cause {
            finding = without_known_cause(case, &window, &outcomes, &victims, finding);
            if victims.is_empty() {
                finding = finding.fixed_by(counting_by_index(case));
            }
        }
        report.add_symptom(harm, ROOT, finding);
    } else if let Some(finding) =
        case.facts.watched.optional().and_then(|watched| failing_now_and_then(&watched.recent_writes))
    {
        report.add_symptom(harm, ROOT, finding);
    } else if failed > 0 {
        report.remarks.push(format!("A few writes failed: {extent}."));
    } else if outcomes.harmless > 0 && outcomes.succeeded == 0 {
        report.remarks.push(format!(
            "Every write in {:?} met a version conflict or a missing document.",
            window.length()
        ));
    }
    Ok(())
}

pub fn tally(window: &Window) -> WriteTally {
    let outcomes = Outcomes::of(window);
    WriteTally { failed: outcomes.failed(), total: outcomes.total() }
}

fn counting_by_index(case: &Case) -> Option<Remedy> {
    let settings =
        case.facts.settings.optional().filter(|settings| settings.get(PRESSURE) != Some("true"))?;
    let why = "Has the nodes count the bytes that arrive at each shard, so that triage can name the index. It refuses nothing.";
    Some(
        Remedy::set(Risk::Reversible, settings, [(PRESSURE, true.into())], why)
            .ending_with(Outcome::FindingRemains),
    )
}

fn is_failing(WriteTally { failed, total }: WriteTally) -> bool {
    let least = if failed == total { 2 } else { 3 };
    failed >= least && failed.saturating_mul(ONE_IN) >= total
}

/// A client that writes rarely never fails often enough in one window, but the watcher remembers several.
fn failing_now_and_then(recent: &[WriteTally]) -> Option<Finding> {
    // A window that was a finding by itself is over when the next one is clean.
    let since_outage = recent.rsplit(|tally| is_failing(*tally)).next()?;
    let failing: Vec<_> = (0..since_outage.len()).filter(|&at| since_outage[at].failed > 0).collect();
    let longest_pause = failing.windows(2).map(|pair| pair[1] - pair[0]).max()?;
    let is_going_on = since_outage.len() - failing.last()? <= longest_pause + 1;
    let sum = |part: fn(&WriteTally) -> u64| since_outage.iter().map(part).fold(0, u64::saturating_add);
    let (failed, total) = (sum(|tally| tally.failed), sum(|tally| tally.total));
    if failing.len() < 3 || !is_going_on || !is_failing(WriteTally { failed, total }) {
        return None;
    }
    let summary =
        format!("Writes are failing now and then: {failed} of {total} in {} samples", since_outage.len());
    Some(Finding::warning(summary, "The nodes do not record why, but the clients' replies do."))
}

/// Returns the least share of the bytes received that were dropped before they reached any shard.
fn share_short_of_shards(window: &Window) -> f64 {
    if !window.lacking(Counter::WriteBytesAtPrimaries).is_empty() {
        return 0.0;
    }
    let received = window.growth(Counter::WriteBytesReceived);
    let dropped = received
        .saturating_sub(window.growth(Counter::WriteBytesAtPrimaries))
        .saturating_sub(window.latest_sum(Counter::WriteBytesInFlight));
    dropped as f64 / received.max(1) as f64
}

/// A document whose pipeline does not exist is refused before any counter of documents sees it. Its
/// request still shows, as bytes that reach no shard and as a task that no counted document explains.
fn vanishing(window: &Window, victims: &Victims) -> Option<Finding> {
    let sum = |counters: &[Counter]| {
        counters.iter().map(|counter| window.growth(*counter)).fold(0, u64::saturating_add)
    };
    let failed = sum(&[Counter::WritesRefused, Counter::WritesBroken]);
    let ingested = window.growth(Counter::IngestedDocuments);
    let counted = window.growth(Counter::WritesSucceeded).saturating_add(failed).max(ingested);
    let stored = sum(&[Counter::Indexed, Counter::IndexFailures, Counter::Deleted]);
    let tasks = window.completed("write");
    let unexplained_tasks =
        tasks.saturating_sub(counted.saturating_mul(MOST_TASKS_OF_A_DOCUMENT)).saturating_sub(stored);
    let share = share_short_of_shards(window);
    // A pipeline may shrink or drop documents, and a counted failure may be what reached no shard.
    let is_unexplained = (ingested == 0 && failed == 0 && tasks >= 2) || unexplained_tasks >= 3;
    if share < 0.1 || !is_unexplained || !window.lacking(Counter::WritesSucceeded).is_empty() {
        return None;
    }
    let summary =
        format!("Writes are failing: at least {:.0}% of their bytes in {:?}", share * 100.0, window.length());
    let cause = "Requests arrive, but their documents are neither written nor counted. That happens when they name a pipeline that does \
        not exist, in the request itself or in an index template. The clients' replies have its name.";
    Some(Finding::new(Severity::of_loss(refused::worst_share(victims).max(share)), summary, cause))
}

/// The counters give no reason, so this lists what could be refusing the writes.
fn without_known_cause(
    case: &Case,
    window: &Window,
    outcomes: &Outcomes,
    victims: &Victims,
    mut finding: Finding,
) -> Finding {
    let asked = window
        .nodes()
        .filter(|node| node.growth(Counter::WritesRefused) > 0 || node.growth(Counter::WritesBroken) > 0);
    finding = finding.involving(asked.map(|node| node.name())).shown_by([format!(
        "{} got a status of 4xx and {} of 5xx; {} succeeded.",
        outcomes.refused, outcomes.broken, outcomes.succeeded
    )]);
    if outcomes.broken > outcomes.refused {
        finding.cause = "The cluster fails them with a status of 5xx, for no cause that shows here. A common one is \
            wait_for_active_shards above the copies that there are. The clients' replies and the nodes' logs have the reason."
            .to_owned();
        return finding;
    }
    // With no write succeeding, busy write threads can only be working on the refused documents.
    let reached_shards = window.completed("write") > 0;
    let mapping = "a mapping that refuses the documents, as with a wrong type, dynamic=strict or no @timestamp for a data stream";
    if reached_shards {
        finding = finding.shown_by([
            "A delete or a bulk update with a stale version is counted in the same way, and is harmless.",
        ]);
    }
    if reached_shards && outcomes.succeeded == 0 {
        finding.cause = format!(
            "The shards refuse them. The likely cause is {mapping}. The clients' replies name the index and the field."
        );
        return finding;
    }
    let mut suspects = Vec::new();
    let may_matter = |name: &str| {
        let is_a_victim = |stream: &&Stream| victims.contains_key(&stream.name);
        // A closed index is in no stream.
        victims.is_empty()
            || case.streams.touched_by(name).iter().any(is_a_victim)
            || victims.keys().any(|victim| glob::matches(victim, name))
    };
    let mut aliases = write_aliases::unwritable_aliases(case).unwrap_or_default();
    aliases.retain(|alias| may_matter(alias.name));
    if !aliases.is_empty() {
        suspects.push(format!(
            "the alias {}, which has no write index",
            some_of(aliases.iter().map(|alias| alias.name))
        ));
        finding = finding.involving(aliases.iter().map(|alias| alias.name));
        finding = finding.fixed_by(aliases.into_iter().filter_map(|alias| alias.fix).take(3));
    }
    if let Some(state) = case.facts.state.optional() {
        let blocked = state.blocks.indices.iter().filter(|(_, blocks)| {
            blocks.values().any(|block| block.levels.iter().any(|level| level == "write"))
        });
        let blocked: Vec<_> =
            blocked.map(|(index, _)| index).filter(|index| may_matter(index)).rev().collect();
        if !blocked.is_empty() {
            suspects.push(format!("the index {}, which is closed or read-only", some_of(blocked)));
        }
    }
    if let Some(settings) = case.facts.settings.optional()
        && let Some(value) = settings.get("action.auto_create_index").filter(|value| *value != "true")
    {
        suspects.push(format!("a missing index, since action.auto_create_index={value}"));
        let why = "If clients write to an index that is missing, create it. This shows which indexes exist.";
        finding = finding.fixed_by([Remedy::look("/_cat/indices?v&s=index", why)]);
    }
    suspects.push(
        if reached_shards { mapping } else { "a bad index name, or op_type=index on a data stream" }
            .to_owned(),
    );
    finding.cause = format!(
        "The nodes do not record why, but the clients' replies do. It may be {}.",
        suspects.join("; or ")
    );
    finding
}
