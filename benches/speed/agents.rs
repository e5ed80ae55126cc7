//! Agents, each with the requests that a person would send in its place.

use anyhow::{Context, Result, ensure};
use devcluster::Api;
use serde_json::{Value, json};

use crate::data::{ALERTS, ANOMALIES};
use crate::load::{Calls, Request};
use crate::race::{Contender, Race, start_table};
use crate::relay::Relay;
use crate::server::Server;

/// One step of an agent.
#[derive(Clone)]
pub struct Step {
    tool: Value,
    bare: Request,
    /// Whether the step's result agrees with the bare reply.
    agrees: fn(&str, &Value) -> bool,
}

fn dynamic(uri: &str, filter: &str) -> Value {
    json!({"type": "DynamicTool", "parameters": {"method": "GET", "uri": uri, "response_filter": filter}})
}

pub fn health() -> Step {
    let uri = "_cluster/health?wait_for_status=yellow&timeout=50s";
    Step {
        tool: dynamic(uri, "$.active_primary_shards"),
        bare: Request::get(uri),
        agrees: |result, bare| result.parse().ok() == bare["active_primary_shards"].as_u64(),
    }
}

fn node_stats() -> Step {
    Step {
        tool: dynamic("/_nodes/${node_id}/stats", "$.thread_pool.index_searcher"),
        bare: Request::get("_nodes/_local/stats"),
        agrees: |result, bare| {
            let mut nodes = bare["nodes"].as_object().into_iter().flatten();
            let names =
                |pool: &Value| pool.as_object().map(|members| Vec::from_iter(members.keys().cloned()));
            let pool = serde_json::from_str(result).ok().and_then(|pool| names(&pool));
            pool.is_some() && nodes.any(|(_, node)| names(&node["thread_pool"]["index_searcher"]) == pool)
        },
    }
}

/// Whether `result` lists as many items as the search has hits, and has counted at least as far.
fn lists(result: &str, item: &str, bare: &Value) -> bool {
    let total = result.rsplit('=').next().and_then(|total| total.parse::<u64>().ok());
    Some(result.matches(item).count()) == bare["hits"]["hits"].as_array().map(Vec::len)
        && total >= bare["hits"]["total"]["value"].as_u64()
}

/// Returns the search that ML Commons sends, which stops counting at 10,000 and breaks no ties.
fn search(indexes: &str, query: Value, sort_field: &str) -> Request {
    Request::post(
        &format!("{indexes}/_search?expand_wildcards=all"),
        &json!({"query": query, "sort": [{sort_field: "asc"}], "size": 20}),
    )
}

pub fn alerts() -> Step {
    let query = json!({"bool": {"must_not": {"term": {"state": "AUDIT"}}}});
    Step {
        tool: json!({"type": "SearchAlertsTool"}),
        bare: search(".opendistro-alerting-alert*", query, "monitor_name.keyword"),
        agrees: |result, bare| lists(result, "Alert(id=", bare),
    }
}

pub fn anomalies() -> Step {
    let query = json!({"bool": {"filter": {"range": {"anomaly_grade": {"gt": 0}}}}});
    Step {
        tool: json!({"type": "SearchAnomalyResultsTool"}),
        bare: search(".opendistro-anomaly-results*", query, "data_start_time"),
        agrees: |result, bare| lists(result, "{detectorId=", bare),
    }
}

fn shard_count() -> Step {
    let uri = "_cat/shards?format=json";
    Step {
        tool: dynamic(uri, "$.length()"),
        bare: Request::get(uri),
        agrees: |result, bare| result.parse().ok() == bare.as_array().map(Vec::len),
    }
}

/// A real read of 20 ms: the cluster waits that long for nodes that never come.
fn slow_read() -> Step {
    let uri = "_cluster/health?wait_for_nodes=99&timeout=20ms";
    let mut bare = Request::get(uri);
    bare.status = 408;
    Step {
        tool: dynamic(uri, "$.timed_out"),
        bare,
        agrees: |result, bare| result == "true" && bare["timed_out"] == true,
    }
}

pub fn bare(cluster: &Api, steps: &[Step]) -> Contender<'static> {
    let requests = steps.iter().map(|step| step.bare.clone()).collect();
    Contender { name: "bare", calls: Calls::new(cluster.url(), vec![requests]), server: None }
}

/// Gives the new agent's ID.
pub fn register(server: &Api, steps: &[Step]) -> Result<String> {
    let tool = |(n, step): (usize, &Step)| {
        let mut tool = step.tool.clone();
        tool["name"] = format!("step{n}").into();
        tool["include_output_in_agent_response"] = true.into();
        tool
    };
    let agent = json!({"name": "benchmark", "type": "flow", "tools": Vec::from_iter(steps.iter().enumerate().map(tool))});
    let reply = server.ok("POST", "_plugins/_ml/agents/_register", &agent)?;
    Ok(reply["agent_id"].as_str().context("no agent ID")?.to_owned())
}

pub fn execution(agent: &str, node: &str) -> Request {
    Request::post(
        &format!("_plugins/_ml/agents/{agent}/_execute"),
        &json!({"parameters": {"question": "How is it?", "node_id": node}}),
    )
}

/// The request that runs `agent`, once its answer has been held against the cluster's.
pub fn checked(server: &Api, agent: &str, cluster: &Api, steps: &[Step]) -> Result<Request> {
    let nodes = cluster.ok("GET", "_cat/nodes?format=json&full_id&h=id", &Value::Null)?;
    let request = execution(agent, nodes[0]["id"].as_str().context("no node")?);
    let reply: Value =
        serde_json::from_str(&Calls::new(server.url(), vec![vec![request.clone()]]).replies()?[0])?;
    for (n, (step, bare)) in steps.iter().zip(bare(cluster, steps).calls.replies()?).enumerate() {
        let result = reply["inference_results"][0]["output"][n]["result"].as_str().context("no result")?;
        ensure!((step.agrees)(result, &serde_json::from_str(&bare)?), "{} answered {result}", step.tool);
    }
    Ok(request)
}

pub fn served<'a>(masthand: &'a Server, cluster: &Api, steps: &[Step]) -> Result<Contender<'a>> {
    Ok(masthand
        .contender("masthand", [checked(&masthand.api, &register(&masthand.api, steps)?, cluster, steps)?]))
}

fn workloads() -> [(&'static str, Vec<Step>); 5] {
    [
        ("Health", vec![health()]),
        ("Node stats", vec![node_stats()]),
        ("Alerts", vec![alerts()]),
        ("Anomalies", vec![anomalies()]),
        ("Five steps", vec![node_stats(), shard_count(), alerts(), anomalies(), health()]),
    ]
}

/// Fails unless masthand counts every document that was loaded, both at first and on a repeat.
pub fn require_totals(masthand: &Server, times: i64) -> Result<()> {
    for (tool, loaded) in [("SearchAlertsTool", ALERTS), ("SearchAnomalyResultsTool", ANOMALIES)].repeat(2) {
        let result = masthand.result_of(tool, json!({}))?;
        ensure!(result.ends_with(&format!("={}", loaded * times)), "{tool} answered {result}");
    }
    Ok(())
}

pub fn against_bare_requests(race: &Race, cluster: &Api) -> Result<()> {
    let masthand = Server::masthand(cluster)?;
    require_totals(&masthand, 1)?;
    start_table("Agents");
    let relay = Relay::to(cluster.url())?;
    let relayed = Api::new(&relay.url)?;
    for (name, steps) in workloads() {
        let mut contenders = vec![bare(cluster, &steps), served(&masthand, cluster, &steps)?];
        contenders
            .extend((name == "Health").then(|| Contender { name: "TCP relay", ..bare(&relayed, &steps) }));
        race.run(name, &[1, 16], &contenders)?;
    }
    let slow = vec![slow_read(); 5];
    race.run("Five reads of 20 ms", &[1], &[bare(cluster, &slow), served(&masthand, cluster, &slow)?])
}

pub fn against_ml_commons(race: &Race, cluster: &Api) -> Result<()> {
    let (masthand, mut left_out) = (Server::masthand(cluster)?, Vec::new());
    start_table("On the cluster with ML Commons");
    for (name, steps) in workloads() {
        let mut contenders = vec![bare(cluster, &steps), served(&masthand, cluster, &steps)?];
        let agent = register(cluster, &steps).map_err(|error| error.to_string());
        match agent
            .clone()
            .and_then(|agent| checked(cluster, &agent, cluster, &steps).map_err(|error| error.to_string()))
        {
            Ok(request) => contenders.push(Contender {
                name: "ML Commons",
                calls: Calls::new(cluster.url(), vec![vec![request]]),
                server: None,
            }),
            Err(why) => left_out.push(format!("{name}: {why:.200}")),
        }
        let outcome = race.run(name, &[1, 16], &contenders);
        if let Ok(agent) = agent {
            cluster.ok("DELETE", &format!("_plugins/_ml/agents/{agent}"), &Value::Null)?;
        }
        outcome?;
    }
    left_out.iter().for_each(|why| println!("\nML Commons was not timed on {why}"));
    Ok(())
}
