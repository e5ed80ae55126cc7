//! Writes that fail, for whatever reason, as the nodes' own counters show them.

use super::write_path;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::triage::case::Case;
use crate::triage::facts::counters::Counter;
use crate::triage::facts::watched::WriteTally;
use crate::triage::facts::window::Window;
use crate::triage::remedy::Remedy;
use crate::triage::report::{Finding, Harm, ReportBuilder, Severity};
use crate::triage::words::{count, some_of};

const ROOT: &str = "failing writes";
/// Writes are failing once one in this many does.
const ONE_IN: u64 = 100;
/// A node measures no document's request as smaller than this.
const SMALLEST_REQUEST_BYTES: u64 = 100;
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
}

impl Outcomes {
    /// The nodes count every 4xx alike, so the harmless ones are taken from the shards' counters.
    fn of(window: &Window) -> Self {
        let succeeded = window.growth(Counter::WritesSucceeded);
        let deleted = window.growth(Counter::Deleted);
        let applied = window.growth(Counter::Indexed).saturating_add(deleted);
        // A document that Lucene refuses counts as a conflict does, but leaves an entry in the translog.
        let refused_by_lucene = window.growth(Counter::TranslogOperations).saturating_sub(applied);
        let conflicts = window.growth(Counter::IndexFailures).saturating_sub(refused_by_lucene);
        let deletes_of_nothing = deleted.min(applied.saturating_sub(succeeded));
        // An update looks its document up on a write thread, whereas a plain GET has a pool of its own.
        let lookups = window.growth(Counter::Gets).saturating_sub(window.completed("get"));
        let updates_of_nothing = window.growth(Counter::MissingGets).min(lookups);
        // An `_update` with a stale `if_seq_no` ends on a write thread, with no lookup and no bytes counted.
        let most_received = window.growth(Counter::WriteBytesReceived) / SMALLEST_REQUEST_BYTES;
        let counted = succeeded.saturating_add(window.growth(Counter::WritesRefused));
        let stale_updates =
            counted.saturating_sub(most_received).min(window.completed("write")).saturating_sub(lookups);
        let harmless = [conflicts, deletes_of_nothing, updates_of_nothing, stale_updates]
            .into_iter()
            .fold(0, u64::saturating_add);
        let unexplained = window.growth(Counter::WritesRefused).saturating_sub(harmless);
        // A shard counts a document before the node that was asked does, so a bulk can straddle a sample.
        let refused = if unexplained > harmless / 4 { unexplained } else { 0 };
        Self { succeeded, broken: window.growth(Counter::WritesBroken), refused, harmless }
    }

    fn failed(&self) -> u64 {
        self.broken.saturating_add(self.refused)
    }

    fn total(&self) -> u64 {
        self.failed().saturating_add(self.succeeded).saturating_add(self.harmless)
    }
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
    if let Some(finding) = vanishing(&window) {
        report.add_symptom(Harm::FailsWrites, ROOT, finding);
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
    if is_failing(WriteTally { failed, total: outcomes.total() }) {
        let severity =
            Severity::critical_if(window.is_steady(failed) && failed.saturating_mul(2) >= outcomes.total());
        let summary = format!("Writes are failing: {extent}");
        let finding = if has_known_cause {
            Finding::new(severity, summary, "")
        } else {
            without_known_cause(case, &window, &outcomes, Finding::new(severity, summary, ""))
        };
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
fn vanishing(window: &Window) -> Option<Finding> {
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
    Some(Finding::new(Severity::critical_if(share >= 0.5), summary, cause))
}

/// The counters name no index, so this lists what could be refusing the writes.
fn without_known_cause(case: &Case, window: &Window, outcomes: &Outcomes, mut finding: Finding) -> Finding {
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
    let aliases = write_path::unwritable_aliases(case).unwrap_or_default();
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
        let blocked: Vec<_> = blocked.map(|(index, _)| index).rev().collect();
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
