//! Which requests can change the cluster. The route decides, because the verb misleads both ways.

use http::Method;
use percent_encoding::percent_decode_str;

use crate::core::effect::Effect;

/// These act even on a GET.
const ACTIONS: [&str; 4] = ["_flush", "_refresh", "_forcemerge", "_reload_search_analyzers"];

/// Reads that take a POST, with or without an index in front. `*` is any one segment.
const INDEX_READS: [&str; 17] = [
    "_search",
    "_search/template",
    "_msearch",
    "_msearch/template",
    "_count",
    "_mget",
    "_field_caps",
    "_validate/query",
    "_analyze",
    "_search_shards",
    "_rank_eval",
    "_explain/*",
    "_termvectors",
    "_termvectors/*",
    "_mtermvectors",
    "_render/template",
    "_render/template/*",
];

const CLUSTER_READS: [&str; 23] = [
    "_search/scroll",
    "_search/scroll/*",
    "_cluster/allocation/explain",
    "_ingest/pipeline/_simulate",
    "_ingest/pipeline/*/_simulate",
    "_index_template/_simulate",
    "_index_template/_simulate/*",
    "_index_template/_simulate_index/*",
    "_plugins/_ppl",
    "_plugins/_ppl/_explain",
    "_plugins/_sql/_explain",
    "_plugins/_ism/explain/*",
    "_plugins/_alerting/monitors/_search",
    "_plugins/_anomaly_detection/detectors/_search",
    "_plugins/_anomaly_detection/detectors/tasks/_search",
    "_plugins/_anomaly_detection/detectors/results/_search",
    "_plugins/_anomaly_detection/detectors/results/_search/*",
    "_plugins/_anomaly_detection/detectors/*/results/_topAnomalies",
    "_plugins/_ml/models/_search",
    "_plugins/_ml/model_groups/_search",
    "_plugins/_ml/connectors/_search",
    "_plugins/_security_analytics/detectors/_search",
    "_plugins/_security_analytics/rules/_search",
];

/// `path` is as sent, still escaped. A route that is not known to read is taken to write.
pub fn effect(method: &Method, path: &str) -> Effect {
    if writes(method, path) { Effect::Writes } else { Effect::Reads }
}

fn writes(method: &Method, path: &str) -> bool {
    let path = path.strip_prefix('/').unwrap_or(path);
    let segments: Vec<_> = path.strip_suffix('/').unwrap_or(path).split('/').collect();
    match *method {
        // Decoded, because a proxy on the way might decode it.
        Method::GET | Method::HEAD | Method::OPTIONS => {
            percent_decode_str(path).decode_utf8_lossy().split('/').any(|segment| ACTIONS.contains(&segment))
        }
        Method::POST => {
            let after_index = match segments[..] {
                [index, ref rest @ ..] if names_indexes(index) => rest,
                ref all => all,
            };
            !is_one_of(&INDEX_READS, after_index) && !is_one_of(&CLUSTER_READS, &segments)
        }
        _ => true,
    }
}

fn names_indexes(segment: &str) -> bool {
    let name = percent_decode_str(segment).decode_utf8_lossy();
    name == "_all" || !(name.is_empty() || name.starts_with('_'))
}

fn is_one_of(routes: &[&str], segments: &[&str]) -> bool {
    routes.iter().any(|route| {
        route.split('/').count() == segments.len()
            && route.split('/').zip(segments).all(|(wanted, segment)| wanted == "*" || wanted == *segment)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line_writes(line: &str) -> bool {
        let (method, path) = line.split_once(' ').unwrap();
        writes(&method.parse().unwrap(), path)
    }

    #[test]
    fn reads_are_known_by_route() {
        for line in [
            "GET /",
            "GET /_cluster/health",
            "HEAD /logs",
            "POST /_search",
            "POST /logs-*,web/_search/",
            "POST /_all/_count",
            "POST /%5Fall/_msearch",
            "POST /_cluster/allocation/explain",
            "POST /_plugins/_alerting/monitors/_search",
        ] {
            assert!(!line_writes(line), "{line}");
        }
    }

    #[test]
    fn everything_else_writes() {
        for line in [
            "GET /_flush",
            "GET /logs/_refresh",
            "GET /logs/%5Fflush",
            "POST /logs/_doc/_search",
            "POST /_scripts/_search",
            "POST /_snapshot/_count",
            "POST /logs/_delete_by_query",
            "POST /_new_api",
            "PUT /_search/pipeline/p",
            "POST /logs/_search/point_in_time",
            "DELETE /_search/scroll",
            "POST /_plugins/_ism/add/_search",
            "POST /",
        ] {
            assert!(line_writes(line), "{line}");
        }
    }
}
