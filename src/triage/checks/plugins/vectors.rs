//! The memory for k-NN's graphs. When it is full on one node, the whole cluster refuses new vectors.

use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::triage::case::Case;
use crate::triage::facts::plugins::vectors::{GraphCache, VectorMemory};
use crate::triage::remedy::{Action, Remedy, Risk};
use crate::triage::report::{Finding, Harm, ReportBuilder};

/// The plugin sets this itself, so it tells of a tripped breaker even if its statistics are refused.
const TRIPPED: &str = "knn.circuit_breaker.triggered";
const NEARLY_FULL: f64 = 90.0;
const ROOT: &str = "vector memory";

pub fn check(case: &Case, report: &mut ReportBuilder) -> Result<()> {
    let unknown = VectorMemory::default();
    let fact = &case.facts.plugins.vector_memory;
    let memory = match fact.error() {
        // Few roles have this right, and the cluster's settings show a tripped breaker too.
        Some(error) if error.is_forbidden() && case.facts.settings.optional().is_some() => {
            report.gap(Gap::MissingDetails(error.message.clone()));
            &unknown
        }
        _ => report.read(fact).unwrap_or(&unknown),
    };
    let is_full = |cache: &GraphCache| {
        cache.cache_capacity_reached || cache.graph_memory_usage_percentage >= NEARLY_FULL
    };
    let full: Vec<_> = memory.nodes.iter().filter(|(_, cache)| is_full(cache)).collect();
    let name_of =
        |id: &'_ str| case.facts.state.optional().map_or(id, |state| state.node_name(id)).to_owned();
    let nodes = full.iter().map(|(id, _)| name_of(id));
    let evidence = full
        .iter()
        .map(|(id, cache)| format!("{} uses {:.0}% of it", name_of(id), cache.graph_memory_usage_percentage));
    let remedy = "Add memory or nodes, or quantize the vectors.";

    let by_setting =
        case.facts.settings.optional().and_then(|settings| settings.get(TRIPPED)) == Some("true");
    if memory.circuit_breaker_triggered || by_setting {
        let cause = format!(
            "The graphs have reached knn.memory.circuit_breaker.limit, which tripped k-NN's breaker. {remedy}"
        );
        let finding =
            Finding::critical("Documents with vectors are refused", cause).about(nodes).shown_by(evidence);
        let fix = unload_largest(full.iter().map(|(_, cache)| *cache));
        report.add(ROOT, finding.fixed_by(fix).causing([Harm::FailsWrites]));
    } else if !full.is_empty() {
        let cause =
            format!("At knn.memory.circuit_breaker.limit, documents with vectors are refused. {remedy}");
        report.advise(
            ROOT,
            Finding::warning("The memory for vectors is nearly full", cause).about(nodes).shown_by(evidence),
        );
    }
    Ok(())
}

fn unload_largest<'a>(caches: impl Iterator<Item = &'a GraphCache>) -> Option<Remedy> {
    let cached = caches.flat_map(|cache| &cache.indices_in_cache);
    let (index, _) = cached
        .max_by(|a, b| a.1.graph_memory_usage_percentage.total_cmp(&b.1.graph_memory_usage_percentage))?;
    let why = format!(
        "Unloads the graphs of {index}, which take the most. The breaker resets once usage has fallen. \
         The next searches of {index} are slow, and load them again."
    );
    Some(Remedy::new(Risk::Reversible, Action::UnloadGraphs(index.clone()), why))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::triage::checks::plugins::testing::*;

    fn using(percent: f64, tripped: bool) -> ClusterFacts {
        let mut facts = healthy();
        let cached = json!({"faces": {"graph_memory_usage_percentage": 60}, "words": {"graph_memory_usage_percentage": 9}});
        let cache = json!({"graph_memory_usage_percentage": percent, "indices_in_cache": cached});
        let stats = json!({"circuit_breaker_triggered": tripped, "nodes": {facts.node_id("node-2"): cache}});
        *facts.plugins.vector_memory.edit() = serde_json::from_value(stats).unwrap();
        facts
    }

    #[test]
    fn nearly_full_is_advice_and_tripped_is_a_finding() {
        using(70.0, false).is_quiet("vector_memory");
        using(93.0, false).advice("vector_memory", "node-2 uses 93%");
        assert!(
            using(99.0, true).only_finding("vector_memory", "node-2").fix[0]
                .uri
                .ends_with("/clear_cache/faces")
        );
    }

    #[test]
    fn the_setting_tells_of_a_tripped_breaker_when_the_statistics_are_refused() {
        let mut facts = healthy();
        facts.plugins.vector_memory = refused();
        facts.is_quiet("vector_memory");
        facts.set(TRIPPED, "true").only_finding("vector_memory", "vectors are refused");
    }
}
