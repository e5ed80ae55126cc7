//! The agents of the three documentation pages, with the fields and values that those pages use.

use devcluster::sample::{self, indexes};
use serde_json::{Value, json};

use crate::support::*;

fn documented(masthand: &Masthand, tool: Value, question: Value) -> Value {
    let agent = json!({"name": "Test_Agent", "type": "flow", "description": "a test", "memory": {"type": "demo"}, "tools": [tool]});
    masthand.execute(&masthand.ml("POST", "agents/_register", agent).id("agent_id"), question).ok()
}

fn response(result: &str) -> Value {
    json!({"inference_results": [{"output": [{"name": "response", "result": result}]}]})
}

fn ask_both(masthand: &Masthand) -> [Value; 2] {
    [("SearchAlertsTool", "Do I have any alerts?"), ("SearchAnomalyResultsTool", "Do I have any anomalies?")]
        .map(|(kind, question)| {
            documented(
                masthand,
                json!({"type": kind, "name": format!("Demo{kind}"), "parameters": {}}),
                json!({"question": question}),
            )
        })
}

#[test]
fn a_cluster_with_no_alerts_or_anomalies() {
    let node = scratch_node();
    let none = [response("Alerts=[]TotalAlerts=0"), response("AnomalyResults=[]TotalAnomalyResults=0")];
    both_ways(node.api, |masthand| assert_eq!(ask_both(masthand), none));
    indexes::create_all(node.api).unwrap();
    both_ways(node.api, |masthand| assert_eq!(ask_both(masthand), none));
}

#[test]
fn one_alert_and_two_anomalies_print_exactly() {
    let node = scratch_node();
    let owner = json!({"name": "admin", "backend_roles": ["admin"], "roles": ["own_index", "all_access"]});
    let alert = sample::alert(
        "a1",
        "ACTIVE",
        1706752998420,
        json!({"monitor_user": owner, "last_notification_time": 1706776578000i64}),
    );
    node.create(indexes::LIVE_ALERTS, [with(alert, json!({"_version": 394}))]);
    let result = |detector, time, confidence: f64| {
        with(
            sample::result(indexes::RESULTS, detector, time, 1.0),
            json!({"_source": {"confidence": confidence}}),
        )
    };
    node.create(indexes::RESULTS, [result("old", 1000, 0.00012), result("new", 2000, 0.9403051246569198)]);

    let alerts = "Alerts=[Alert(id=a1, version=394, schemaVersion=5, monitorId=m-1, workflowId=, workflowName=, \
        monitorName=monitor, monitorVersion=1, monitorUser=User[name=admin, backend_roles=[admin], \
        roles=[own_index, all_access], custom_attribute_names=[], user_requested_tenant=null], triggerId=t-1, \
        triggerName=trigger, findingIds=[], relatedDocIds=[], state=ACTIVE, startTime=2024-02-01T02:03:18.420Z, \
        endTime=null, lastNotificationTime=2024-02-01T08:36:18Z, acknowledgedTime=null, errorMessage=null, \
        errorHistory=[], severity=1, actionExecutionResults=[], aggregationResultBucket=null, executionId=run-a1, \
        associatedAlertIds=[])]TotalAlerts=1";
    let anomalies = "AnomalyResults=[{detectorId=new,grade=1.0,confidence=0.9403051246569198}\
        {detectorId=old,grade=1.0,confidence=1.2E-4}]TotalAnomalyResults=2";
    both_ways(node.api, |masthand| assert_eq!(ask_both(masthand), [response(alerts), response(anomalies)]));
}

#[test]
fn cluster_health() {
    let tool = with(
        dynamic("GET", "_cluster/health?wait_for_status=yellow&timeout=50s"),
        json!({"name": "ClusterHealthTool", "parameters": {"response_filter": "$.active_primary_shards"}}),
    );
    let shards = sample_node().ok("GET", "_cluster/health", &Value::Null).unwrap()["active_primary_shards"]
        .to_string();
    assert_eq!(
        documented(&Masthand::start(sample_node().url()), tool, json!({"question": "How many?"})),
        response(&shards)
    );
}

#[test]
fn node_stats() {
    let masthand = Masthand::start(sample_node().url());
    let tool = with(
        dynamic("GET", "/_nodes/${node_id}/stats"),
        json!({"parameters": {"response_filter": "$.thread_pool.index_searcher"}}),
    );
    let nodes = sample_node().ok("GET", "_cat/nodes?format=json&full_id&h=id", &Value::Null).unwrap();
    let agent = masthand.register(json!([tool]));

    let pool = masthand.execute(&agent, json!({"question": "How busy?", "node_id": nodes[0]["id"]})).data();
    let keys: Vec<_> = pool.as_object().unwrap().keys().collect();
    assert_eq!(
        keys,
        ["threads", "queue", "active", "rejected", "largest", "completed", "total_wait_time_in_nanos"]
    );
    masthand.execute(&agent, json!({"node_id": "-bi3Rw1OTA6-jK4Uh5_Thg"})).fails(400, "no node answered");
}
