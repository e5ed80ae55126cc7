//! Indexes whose searches or writes are slow now.

use serde_json::json;

use crate::core::error::Result;
use crate::triage::case::Case;
use crate::triage::remedy::{Outcome, Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder};
use crate::triage::words::count;

const SLOW_QUERY_MILLIS: u64 = 250;
const VERY_SLOW_QUERY_MILLIS: u64 = 1000;
/// One heavy report is no reason to call anyone, so a finding takes this many slow queries.
const SEVERAL: u64 = 3;
const SLOW_DOCUMENT_MILLIS: u64 = 20;

pub fn searches(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(facts)?;
    for (index, work) in window.work_by_index() {
        let Some(mean) =
            work.query_millis.checked_div(work.queries).filter(|mean| *mean >= SLOW_QUERY_MILLIS)
        else {
            continue;
        };
        let cause = "Its queries are costly, or its nodes are short of CPU, disk speed or file cache.";
        let evidence =
            format!("{index}: {} took {mean} ms each", count(work.queries as usize, "shard query"));
        let why = "Logs each slow query with its source, in the nodes' slow logs.";
        let slow_log = json!({"index.search.slowlog.threshold.query.warn": format!("{SLOW_QUERY_MILLIS}ms")});
        let finding = Finding::warning(format!("Searches of {index} are slow"), cause)
            .about([index])
            .shown_by([evidence])
            .fixed_by(
                Remedy::index_settings(Risk::Reversible, facts, &[index].into(), slow_log, why)
                    .map(|remedy| remedy.ending_with(Outcome::FindingRemains)),
            );
        let root = format!("slow searches of {index}");
        if mean >= VERY_SLOW_QUERY_MILLIS && work.queries >= SEVERAL {
            report.add_symptom(Harm::TakesThreads, root, finding.causing([Harm::TakesThreads]));
        } else {
            report.advise(root, finding);
        }
    }
    Ok(())
}

pub fn indexing(Case { facts, .. }: &Case, report: &mut ReportBuilder) -> Result<()> {
    let window = report.window(facts)?;
    for shard in window.latest.shards().filter(|shard| shard.is_throttled) {
        let cause = "Merges or flushes cannot keep up, so the shard takes writes on one thread only. Refresh less often, or use faster disks.";
        let finding = Finding::warning("Indexing is being throttled", cause);
        report.add(
            "throttled indexing",
            finding
                .about([&shard.index])
                .shown_by([format!("{}[{}] is throttled", shard.index, shard.shard)]),
        );
    }
    for (index, work) in window.work_by_index() {
        if let Some(mean) =
            work.index_millis.checked_div(work.indexed).filter(|mean| *mean >= SLOW_DOCUMENT_MILLIS)
        {
            let cause =
                "Its documents are large or costly to analyse, or its nodes are short of CPU or disk speed.";
            let evidence =
                format!("{index}: {} took {mean} ms each", count(work.indexed as usize, "document"));
            report.advise(
                "slow indexing",
                Finding::warning("Indexing is slow", cause).about([index]).shown_by([evidence]),
            );
        }
    }
    Ok(())
}
