//! Which requests can change the cluster. The route decides, because the verb misleads both ways.
//!
//! The tables follow OpenSearch's API specification, and the plugins' source for routes that it
//! lacks. In them, `*` is any one segment, and `_plugins` also stands for the older `_opendistro`.

use http::Method;
use percent_encoding::percent_decode_str;

use crate::core::effect::Effect;

/// A GET acts if any segment of its path is one of these.
const ACTING_SEGMENTS: &[&str] = &["_flush", "_refresh", "_forcemerge", "_reload_search_analyzers"];

/// A GET acts if its path starts with one of these.
const ACTING_GETS: &[&str] = &[
    // It sends a message to a channel, which may page someone.
    "_plugins/_notifications/feature/test",
    // It loads an index's vectors into memory, and may evict those of another.
    "_plugins/_knn/warmup",
    // It takes a job's lock, which keeps the job from running.
    "_plugins/_job_scheduler/_lock",
    // It claims a pending report.
    "_plugins/_reports/poll_instance",
    // It opens an MCP session.
    "_plugins/_ml/mcp/sse",
];

/// A POST to one of these only reads, with or without indexes in front.
const READING_INDEX_POSTS: &[&str] = &[
    "_analyze",
    "_count",
    "_explain/*",
    "_field_caps",
    "_mget",
    "_msearch",
    "_msearch/template",
    "_mtermvectors",
    "_rank_eval",
    "_search",
    "_search/template",
    "_search_shards",
    "_termvectors",
    "_termvectors/*",
    "_validate/query",
];

/// A POST to one of these only reads. `_plugins/_sql` is not among them, because before 3.0 it
/// also runs `DELETE`. Nor is `_plugins/_asynchronous_search`, which stores its results.
const READING_POSTS: &[&str] = &[
    // OpenSearch itself
    "_cluster/allocation/explain",
    "_index_template/_simulate",
    "_index_template/_simulate/*",
    "_index_template/_simulate_index/*",
    "_ingest/pipeline/_simulate",
    "_ingest/pipeline/*/_simulate",
    "_render/template",
    "_render/template/*",
    "_scripts/painless/_execute",
    "_search/scroll",
    "_search/scroll/*",
    // Alerting
    "_plugins/_alerting/destinations/email_accounts/_search",
    "_plugins/_alerting/destinations/email_groups/_search",
    "_plugins/_alerting/monitors/_search",
    // Anomaly Detection and forecasting
    "_plugins/_anomaly_detection/detectors/_search",
    "_plugins/_anomaly_detection/detectors/_validate",
    "_plugins/_anomaly_detection/detectors/*/results/_topAnomalies",
    "_plugins/_anomaly_detection/detectors/results/_search",
    "_plugins/_anomaly_detection/detectors/results/_search/*",
    "_plugins/_anomaly_detection/detectors/tasks/_search",
    "_plugins/_forecast/forecasters/_search",
    "_plugins/_forecast/forecasters/*/results/_topForecasts",
    // Flow Framework
    "_plugins/_flow_framework/workflow/_search",
    "_plugins/_flow_framework/workflow/state/_search",
    // Index Management
    "_plugins/_ism/explain",
    "_plugins/_ism/explain/*",
    "_plugins/_transform/_preview",
    // k-NN
    "_plugins/_knn/models/_search",
    // ML Commons
    "_plugins/_ml/agents/_search",
    "_plugins/_ml/connectors/_search",
    "_plugins/_ml/memory/_search",
    "_plugins/_ml/memory/*/_search",
    "_plugins/_ml/memory_containers/_search",
    "_plugins/_ml/memory_containers/*/memories/*/_search",
    "_plugins/_ml/model_groups/_search",
    "_plugins/_ml/models/_search",
    "_plugins/_ml/tasks/_search",
    // Security
    "_plugins/_security/dashboardsinfo",
    // Security Analytics
    "_plugins/_security_analytics/detectors/_search",
    "_plugins/_security_analytics/rules/_search",
    // SQL and PPL
    "_plugins/_ppl",
    "_plugins/_ppl/_explain",
    "_plugins/_ppl/stats",
    "_plugins/_sql/_explain",
    "_plugins/_sql/stats",
];

/// `path` is as it is sent, still escaped. A GET reads unless it is known to act, a POST writes
/// unless it is known to read, and any other method writes.
pub fn effect(method: &Method, path: &str) -> Effect {
    let reads = match *method {
        Method::GET | Method::HEAD | Method::OPTIONS => !get_acts(path),
        Method::POST => post_reads(path),
        _ => false,
    };
    if reads { Effect::Reads } else { Effect::Writes }
}

/// A proxy on the way may decode the path, merge its slashes or resolve its dots, so it is also
/// read as such a proxy would pass it on.
fn get_acts(path: &str) -> bool {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let segments: Vec<_> = decoded.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    let mut resolved = Vec::new();
    for segment in &segments {
        if *segment == ".." {
            resolved.pop();
        } else {
            resolved.push(*segment);
        }
    }
    let is_acting = |segments: &[&str]| ACTING_GETS.iter().any(|route| remainder(route, segments).is_some());
    segments.iter().any(|segment| ACTING_SEGMENTS.contains(segment))
        || is_acting(&segments)
        || is_acting(&resolved)
}

/// OpenSearch chooses a route before it decodes the path, and ignores slashes at the end.
fn post_reads(path: &str) -> bool {
    let path = path.strip_prefix('/').unwrap_or(path).trim_end_matches('/');
    let segments: Vec<_> = path.split('/').collect();
    if segments.iter().any(|segment| may_change_route(segment)) {
        return false;
    }
    let after_indexes = match &segments[..] {
        [first, rest @ ..] if names_indexes(first) => rest,
        all => all,
    };
    let is_among = |routes: &[&str], segments: &[&str]| {
        routes.iter().any(|route| remainder(route, segments).is_some_and(<[_]>::is_empty))
    };
    is_among(READING_INDEX_POSTS, after_indexes) || is_among(READING_POSTS, &segments)
}

/// Whether a proxy that tidies paths could turn this segment into another route. An escaped slash
/// alone does not count, because the date math in an index's name has one.
fn may_change_route(segment: &str) -> bool {
    let decoded = percent_decode_str(segment).decode_utf8_lossy();
    segment.is_empty() || decoded.contains("/_") || decoded.split('/').any(|part| matches!(part, "." | ".."))
}

fn names_indexes(segment: &str) -> bool {
    let name = percent_decode_str(segment).decode_utf8_lossy();
    name == "_all" || !name.starts_with('_')
}

/// Returns the segments that follow `route`, if they start with it.
fn remainder<'a>(route: &str, mut segments: &'a [&'a str]) -> Option<&'a [&'a str]> {
    for wanted in route.split('/') {
        let (segment, rest) = segments.split_first()?;
        if wanted != "*" && wanted != *segment && (wanted, *segment) != ("_plugins", "_opendistro") {
            return None;
        }
        segments = rest;
    }
    Some(segments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_all(expected: Effect, lines: &[&str]) {
        for line in lines {
            let (method, path) = line.split_once(' ').unwrap();
            assert_eq!(effect(&method.parse().unwrap(), path), expected, "{line}");
        }
    }

    #[test]
    fn a_get_reads_unless_it_is_known_to_act() {
        assert_all(
            Effect::Reads,
            &[
                "GET /",
                "GET /_cluster/health",
                "HEAD /logs",
                "GET /logs/_stats/refresh",
                "GET /_plugins/_notifications/features",
                "GET /_plugins/_notifications/configs/test",
                "GET /_plugins/_knn/stats",
                "GET /_plugins/_ml/mcp/tools/_list",
            ],
        );
        assert_all(
            Effect::Writes,
            &[
                "GET /_flush",
                "GET /logs/_flush/synced",
                "GET /logs/_refresh",
                "GET /_plugins/_notifications/feature/test/pager",
                "GET /_plugins/_knn/warmup/a,b",
                "GET /_plugins/_job_scheduler/_lock",
                "GET /_plugins/_reports/poll_instance",
                "GET /_plugins/_ml/mcp/sse",
            ],
        );
    }

    #[test]
    fn no_spelling_hides_a_get_that_acts() {
        assert_all(
            Effect::Writes,
            &[
                "GET /logs/%5Fflush",
                "GET /logs%2F_refresh",
                "GET _opendistro/_knn/warmup/a",
                "HEAD /_plugins/_notifications/feature/test/pager",
                "GET /_plugins/_notifications/feature/test/pager//",
                "GET //_plugins//_notifications/feature/test/pager",
                "GET /%5fplugins/_notifications/feature%2Ftes%74/pager",
                "GET /_plugins/_notifications/./configs/..%2Ffeature/test/pager",
                "GET /_plugins/_knn/warmup/a,b%2F..%2F..",
            ],
        );
    }

    #[test]
    fn a_post_that_only_reads_is_known_by_its_route() {
        assert_all(
            Effect::Reads,
            &[
                "POST /_search",
                "POST /logs-*,web/_search//",
                "POST /_all/_count",
                "POST /%5Fall/_msearch",
                "POST /%3Clogs-%7Bnow%2Fd%7D%3E/_search",
                "POST /_cluster/allocation/explain",
                "POST /_plugins/_ppl",
                "POST /_opendistro/_ppl/_explain",
                "POST /_opendistro/_alerting/monitors/_search",
                "POST /_plugins/_ml/agents/_search",
                "POST /_plugins/_ml/memory/m1/_search",
            ],
        );
    }

    #[test]
    fn every_other_request_writes() {
        assert_all(
            Effect::Writes,
            &[
                "POST /",
                "POST /_new_api",
                "POST /logs/_doc/_search",
                "POST /logs/_delete_by_query",
                "POST /logs/_search/point_in_time",
                "POST /logs/_plugins/_ppl",
                "POST /_scripts/_search",
                "POST /_snapshot/_count",
                "POST /_plugins/_sql",
                "POST /_plugins/_asynchronous_search",
                "POST /_plugins/_ism/add/_search",
                "POST /_plugins/_ml/models/m1/_predict",
                "POST /_plugins/_alerting/monitors/_execute",
                "POST /_plugins/_alerting/monitors/%5Fsearch",
                "POST /_ingest/pipeline//_simulate",
                "POST /logs%2F_doc/_search",
                "POST /_plugins/_ism/explain/..%2Fremove%2Flogs",
                "PUT /_search/pipeline/p",
                "DELETE /_search/scroll",
            ],
        );
    }
}
