//! Costly searches that have ended, and whose they were. They are over, but tend to come back.

use std::collections::BTreeMap;
use std::time::Duration;

use bytesize::ByteSize;

use crate::core::error::Result;
use crate::time::span;
use crate::triage::case::Case;
use crate::triage::facts::plugins::top_queries::TopQuery;
use crate::triage::report::{Finding, ReportBuilder};

const COSTLY: Duration = Duration::from_secs(30);

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let latency = |query: &TopQuery| query.measurements.latency.number as i64;
    let mut by_indexes: BTreeMap<String, Vec<&TopQuery>> = BTreeMap::new();
    for query in report.read(&case.facts.plugins.top_queries).into_iter().flatten() {
        if latency(query) >= case.patience(COSTLY) {
            let indexes =
                if query.indices.is_empty() { "every index".to_owned() } else { query.indices.join(",") };
            by_indexes.entry(indexes).or_default().push(query);
        }
    }
    for (indexes, mut queries) in by_indexes {
        queries.sort_by_key(|query| std::cmp::Reverse(latency(query)));
        let Some(slowest) = queries.first() else { continue };
        let summary = format!("A search of {indexes} took {}", span(latency(slowest)));
        let cause = "Query Insights lists it among the slowest. GET _insights/top_queries shows the query.";
        let evidence = queries.iter().map(|query| described(case, query));
        let advice = Finding::warning(summary, cause).about(&slowest.indices).shown_by(evidence);
        report.advise(format!("top queries of {indexes}"), advice);
    }
    Ok(())
}

fn described(case: &Case, query: &TopQuery) -> String {
    let cost = &query.measurements;
    format!(
        "Query {} ran {} ago for {}, with {} of CPU and {} of memory. Its X-Opaque-Id is {}.",
        query.id,
        span(case.now.saturating_sub(query.timestamp)),
        span(cost.latency.number as i64),
        span((cost.cpu.number / 1e6) as i64),
        ByteSize(cost.memory.number as u64),
        query.labels.opaque_id.as_deref().unwrap_or("not set"),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::triage::checks::plugins::testing::*;

    fn after_a_search_of(millis: u64) -> ClusterFacts {
        let mut facts = healthy();
        let query = json!({
            "indices": ["orders"], "labels": {"X-Opaque-Id": "weekly-report"},
            "measurements": {"latency": {"number": millis}, "cpu": {"number": 40e9}},
        });
        facts.plugins.top_queries.edit().push(serde_json::from_value(query).unwrap());
        facts
    }

    #[test]
    fn a_costly_search_is_advice_that_says_whose_it_was() {
        after_a_search_of(900).is_quiet("top_queries");
        let advice = after_a_search_of(45_000).advice("top_queries", "weekly-report");
        assert!(
            advice.summary == "A search of orders took 45 s" && advice.evidence[0].contains("40 s of CPU")
        );
    }
}
