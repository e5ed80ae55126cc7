//! What masthand reads on a cluster, and the Security plugin's actions that each read needs. The role that `init`
//! writes, the requests that `check` tries and the table in the manual all come from this one table.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::{Body, Request, Session};
use crate::core::error::{Code, Error};

/// The Security plugin refuses a request before anything looks for what it names, so these need not exist.
const ABSENT: &str = "absent-for-masthand-check";
const SYSTEM_INDEX_ACTION: &str = "system:admin/system_index";
/// With system index permissions on, Anomaly Detection's own routes refuse whoever lacks that action on these.
const SYSTEM_INDEXES: [&str; 3] =
    [".opendistro-anomaly-results*", ".opendistro-anomaly-detectors", ".opendistro-anomaly-detection-state"];

pub struct Right {
    pub purpose: &'static str,
    /// This is a cheap request that changes nothing and needs the right. `{}` stands for a name that does not exist.
    request: &'static str,
    /// These are the plugin's `cluster_permissions`.
    pub on_the_cluster: &'static [&'static str],
    /// These are its `allowed_actions` on every index.
    pub on_indexes: &'static [&'static str],
}

pub enum Trial {
    Granted,
    /// The cluster lacks the plugin, or its host does not offer the route.
    Absent,
    Refused(Error),
    Failed(Error),
}

const fn cluster(purpose: &'static str, request: &'static str, actions: &'static [&'static str]) -> Right {
    Right { purpose, request, on_the_cluster: actions, on_indexes: &[] }
}

const fn indexes(purpose: &'static str, request: &'static str, actions: &'static [&'static str]) -> Right {
    Right { purpose, request, on_the_cluster: &[], on_indexes: actions }
}

#[rustfmt::skip]
pub const RIGHTS: &[Right] = &[
    cluster("Nodes and shards", "GET _cluster/health?local=true", &["cluster:monitor/health"]),
    cluster("Nodes and shards", "GET _cluster/state/version?local=true", &["cluster:monitor/state"]),
    cluster("Nodes and shards", "GET _nodes/_local/stats/os", &["cluster:monitor/nodes/stats"]),
    cluster("Nodes and shards", "GET _nodes/_local/os", &["cluster:monitor/nodes/info"]),
    cluster("Nodes and shards", "GET _nodes/_local/usage/rest_actions", &["cluster:monitor/nodes/usage"]),
    cluster("Nodes and shards", "GET _nodes/_local/hot_threads?interval=1ms&snapshots=1", &["cluster:monitor/nodes/hot_threads"]),
    cluster("Nodes and shards", "GET _tasks?nodes=_local&actions={}", &["cluster:monitor/tasks/lists"]),
    cluster("Nodes and shards", "GET _cluster/pending_tasks", &["cluster:monitor/task"]),
    cluster("Nodes and shards", "GET _cluster/allocation/explain", &["cluster:monitor/allocation/explain"]),
    cluster("Nodes and shards", "GET _cat/shards/{}", &["cluster:monitor/shards"]),
    cluster("Nodes and shards", "GET _remote/info", &["cluster:monitor/remote/info"]),
    cluster("Nodes and shards", "GET _dangling", &["cluster:admin/indices/dangling/list"]),
    indexes("Nodes and shards", "GET {}/_stats/docs", &["indices:monitor/stats"]),
    indexes("Nodes and shards", "GET {}/_recovery", &["indices:monitor/recovery"]),
    indexes("Nodes and shards", "GET {}/_shard_stores", &["indices:monitor/shard_stores"]),
    indexes("Nodes and shards", "GET _cat/segment_replication/{}", &["indices:monitor/segment_replication"]),
    indexes("Indexes and streams", "GET {}/_settings", &["indices:monitor/settings/get"]),
    indexes("Indexes and streams", "GET {}/_mapping", &["indices:admin/mappings/get"]),
    indexes("Indexes and streams", "GET {}/_alias", &["indices:admin/aliases/get"]),
    indexes("Indexes and streams", "GET _resolve/index/{}", &["indices:admin/resolve/index"]),
    indexes("Indexes and streams", "GET {}/_search", &["indices:data/read/search"]),
    // Without the asterisk, the action for each index is refused in silence, and no field is found.
    indexes("Indexes and streams", "GET {}/_field_caps?fields=a", &["indices:data/read/field_caps*"]),
    cluster("Indexes and streams", "POST {}/_msearch", &["indices:data/read/msearch"]),
    cluster("Indexes and streams", "GET _ingest/pipeline/{}", &["cluster:admin/ingest/pipeline/get"]),
    cluster("Indexes and streams", "GET _search/pipeline/{}", &["cluster:admin/search/pipeline/get"]),
    cluster("Indexes and streams", "GET _template/{}", &["indices:admin/template/get"]),
    cluster("Indexes and streams", "GET _index_template/{}", &["indices:admin/index_template/get"]),
    cluster("Indexes and streams", "GET _component_template/{}", &["cluster:admin/component_template/get"]),
    cluster("Snapshots", "GET _snapshot/{}", &["cluster:admin/repository/get"]),
    cluster("Snapshots", "GET _snapshot/{}/_all", &["cluster:admin/snapshot/get"]),
    cluster("Snapshots", "GET _snapshot/_status", &["cluster:admin/snapshot/status*"]),
    cluster("Alerting", "GET _plugins/_alerting/monitors/alerts?size=0", &["cluster:admin/opendistro/alerting/alerts/get"]),
    cluster("Alerting", "POST _plugins/_alerting/monitors/_search", &["cluster:admin/opendistro/alerting/monitor/search"]),
    cluster("Alerting", "GET _plugins/_alerting/monitors/{}", &["cluster:admin/opendistro/alerting/monitor/get"]),
    cluster("Alerting", "GET _plugins/_alerting/stats", &["cluster:admin/opendistro/_scheduled_jobs/stats"]),
    cluster("Anomaly Detection", "POST _plugins/_anomaly_detection/detectors/_search", &["cluster:admin/opendistro/ad/detector/search"]),
    cluster("Anomaly Detection", "GET _plugins/_anomaly_detection/detectors/{}", &["cluster:admin/opendistro/ad/detectors/get"]),
    cluster("Anomaly Detection", "POST _plugins/_anomaly_detection/detectors/results/_search", &["cluster:admin/opendistro/ad/result/search"]),
    cluster("Anomaly Detection", "POST _plugins/_anomaly_detection/detectors/tasks/_search", &["cluster:admin/opendistro/ad/tasks/search"]),
    Right {
        on_indexes: &["indices:admin/opensearch/ism/managedindex"],
        ..cluster("Index Management", "GET _plugins/_ism/explain?size=0", &["cluster:admin/opendistro/ism/managedindex/explain"])
    },
    cluster("Index Management", "GET _plugins/_ism/policies?size=0", &["cluster:admin/opendistro/ism/policy/search"]),
    cluster("Index Management", "GET _plugins/_sm/policies?size=0", &["cluster:admin/opensearch/snapshot_management/policy/search"]),
    cluster("Index Management", "GET _plugins/_sm/policies/*/_explain", &["cluster:admin/opensearch/snapshot_management/policy/explain"]),
    cluster("k-NN", "GET _plugins/_knn/stats/circuit_breaker_triggered", &["cluster:admin/knn_stats_action"]),
    cluster("Query Insights", "GET _insights/top_queries?type=latency", &["cluster:admin/opensearch/insights/top_queries"]),
];

impl Right {
    fn request(&self) -> Request {
        let line = self.request.replace("{}", ABSENT);
        match line.strip_prefix("POST ") {
            Some(target) if target.ends_with("_msearch") => Request {
                body: Some(Body::Lines("{}\n{}\n".to_owned())),
                ..Request::new(Method::POST, target, None)
            },
            Some(target) => Request::post(target, &json!({"size": 0, "query": {"bool": {}}})),
            None => Request::get(line.trim_start_matches("GET ")),
        }
    }

    pub async fn try_on(&self, session: &Session) -> Trial {
        let reply = match session.send(self.request()).await {
            Ok(reply) => reply,
            Err(error) if error.code == Code::RouteBlocked && !self.is_essential() => return Trial::Absent,
            Err(error) => return Trial::Failed(error),
        };
        // A proxy may answer in OpenSearch's place, with a login page or a 404 of its own.
        let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let is_own_refusal = json["error"].is_object() || json == json!({});
        let is_a_page = reply.body.trim_ascii_start().starts_with(b"<");
        let error = match reply.success() {
            Ok(_) if is_a_page => Error::new(Code::BadReply, "A web page answered in the cluster's place."),
            Ok(_) => return Trial::Granted,
            Err(error) => error,
        };
        match (error.code, error.status) {
            (Code::RouteAbsent, _) if !self.is_essential() => Trial::Absent,
            (_, StatusCode::FORBIDDEN) => Trial::Refused(error),
            // The request got past the Security plugin, and found nothing to answer about.
            (Code::IndexMissing, _) => Trial::Granted,
            (_, StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST) if is_own_refusal => Trial::Granted,
            _ => Trial::Failed(error),
        }
    }

    /// Whether masthand is of no use on a cluster that lacks this route.
    pub fn is_essential(&self) -> bool {
        self.on_the_cluster == ["cluster:monitor/health"]
    }

    pub fn actions(&self) -> impl Iterator<Item = &'static str> {
        self.on_the_cluster.iter().chain(self.on_indexes).copied()
    }
}

/// Returns a role as the Security plugin's API takes it.
pub fn role(rights: &[&Right], with_system_indexes: bool) -> Value {
    let on_indexes = Vec::from_iter(rights.iter().flat_map(|right| right.on_indexes));
    let mut index_permissions = vec![json!({"index_patterns": ["*"], "allowed_actions": on_indexes})];
    if with_system_indexes {
        index_permissions
            .push(json!({"index_patterns": SYSTEM_INDEXES, "allowed_actions": [SYSTEM_INDEX_ACTION]}));
    }
    json!({
        "description": "What masthand reads",
        "cluster_permissions": Vec::from_iter(rights.iter().flat_map(|right| right.on_the_cluster)),
        "index_permissions": index_permissions,
    })
}

/// Says what to grant for a refusal.
pub fn remedy(right: &Right, refusal: &Error) -> String {
    match refusal.code {
        Code::SystemIndexRefused => format!("{SYSTEM_INDEX_ACTION} on {}", SYSTEM_INDEXES.join(", ")),
        Code::ActionRefused | Code::MonitorSearchRefused => Vec::from_iter(right.actions()).join(", "),
        _ => format!("({})", refusal.message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::routes;
    use crate::core::effect::Effect;

    #[test]
    fn no_trial_can_change_a_cluster() {
        for right in RIGHTS {
            let Request { method, target, .. } = right.request();
            let path = format!("/{}", target.split('?').next().unwrap());
            assert!(routes::effect(&method, &path) == Effect::Reads, "{path}");
        }
    }

    #[test]
    fn the_table_of_rights_is_current() {
        let mut table = String::from("| For | On the cluster | On every index |\n|---|---|---|\n");
        for rights in RIGHTS.chunk_by(|one, next| one.purpose == next.purpose) {
            let list = |of: fn(&Right) -> &[&str]| {
                Vec::from_iter(rights.iter().flat_map(of).map(|action| format!("`{action}`"))).join(", ")
            };
            let (of_cluster, of_indexes) =
                (list(|right| right.on_the_cluster), list(|right| right.on_indexes));
            table += &format!("| {} | {of_cluster} | {of_indexes} |\n", rights[0].purpose);
        }
        crate::core::manual::assert_table("rights", &table);
    }
}
