//! Asks the cluster for only what a `response_filter` will pick.
//!
//! This is for statistics and the cluster's state. Elsewhere it would show: `filter_path` writes a
//! document's `_source` anew, and with that the spelling of its numbers.

use crate::expr::jsonpath::JsonPath;

/// These members say whether a reply is partial.
const COVERAGE_MEMBERS: &str = "_nodes,_shards";
/// A path that starts with any other name is meant for one node.
const TOP_LEVEL_MEMBERS: [&str; 3] = ["_nodes", "cluster_name", "nodes"];

/// The sections of a node's statistics that can be asked for by their own name.
const METRICS: [&str; 11] = [
    "indices",
    "os",
    "process",
    "jvm",
    "thread_pool",
    "fs",
    "transport",
    "http",
    "script",
    "discovery",
    "ingest",
];

/// A request whose reply gives the same selection, if it gives any.
pub struct Narrowed {
    pub target: String,
    /// Whether the filter is meant for the only entry in `nodes`.
    pub within_node: bool,
}

/// Narrows a GET of `target`, if it can. One with a query is sent as its author wrote it.
pub fn narrow(target: &str, filter: &JsonPath) -> Option<Narrowed> {
    let segments: Vec<_> = target.split('/').collect();
    let of_nodes = match segments[..] {
        _ if target.contains('?') || segments.iter().any(|part| part.contains("threads")) => return None,
        ["_nodes", ..] => true,
        ["_stats", ..] | [_, "_stats"] | ["_cluster", "stats" | "state", ..] => false,
        [index, "_stats", _] if !index.starts_with('_') => false,
        _ => return None,
    };
    let first = filter.name_at(0)?;
    let mut paths = filter.filter_paths()?;
    let within_node = of_nodes && !TOP_LEVEL_MEMBERS.contains(&first);
    if within_node {
        for path in &mut paths {
            path.insert_str(0, "nodes.*.");
        }
        // Every node keeps its entry, or one of several could pass for the only one.
        paths.push("nodes.*.name".to_owned());
    }
    let section = if within_node { Some(first) } else { filter.name_at(2).filter(|_| first == "nodes") };
    let metric = match (&segments[..], section) {
        (["_nodes", "stats"] | ["_nodes", _, "stats"], Some(section)) if METRICS.contains(&section) => {
            format!("/{section}")
        }
        _ => String::new(),
    };
    Some(Narrowed {
        target: format!("{target}{metric}?filter_path={COVERAGE_MEMBERS},{}", paths.join(",")),
        within_node,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(target: &str, filter: &str) -> Option<String> {
        narrow(target, &JsonPath::parse(filter, &Default::default(), &mut Default::default()).unwrap())
            .map(|narrowed| narrowed.target.replace("filter_path=_nodes,_shards,", ""))
    }

    #[test]
    fn statistics_are_asked_for_in_part() {
        let cases = [
            (
                "_nodes/n/stats",
                "$.thread_pool.search",
                "_nodes/n/stats/thread_pool?nodes.*.thread_pool.search,nodes.*.name",
            ),
            ("_nodes/stats", "$.nodes.*.jvm.mem", "_nodes/stats/jvm?nodes.jvm.mem,nodes.*.jvm.mem"),
            ("_nodes/stats/os", "$.nodes.*.jvm", "_nodes/stats/os?nodes.jvm,nodes.*.jvm"),
            ("logs/_stats", "$.indices['a.b'].total", "logs/_stats?indices"),
            ("_cluster/state", "$.nodes.*", "_cluster/state?nodes"),
        ];
        for (target, filter, expected) in cases {
            assert_eq!(narrowed(target, filter).as_deref(), Some(expected));
        }
    }

    #[test]
    fn everything_else_is_sent_as_written() {
        for target in [
            "logs/_search",
            "logs/_doc/_stats",
            "_nodes/hot_threads",
            "_nodes/stats?level=shards",
            "_cat/nodes",
        ] {
            assert_eq!(narrowed(target, "$.a"), None, "{target}");
        }
        for filter in ["$..a", "$.*", "$['a,b']", "$['-a']", "$['a&b=c']", "$.length()"] {
            assert_eq!(narrowed("_nodes/stats", filter), None, "{filter}");
        }
    }
}
