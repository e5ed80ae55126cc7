//! The two main searches with the cluster's request cache off, with writes that keep clearing it, and
//! with questions that are never repeated.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use devcluster::Api;
use devcluster::sample;
use devcluster::sample::indexes::{ALERT_HISTORY, LIVE_ALERTS, RESULTS};
use serde_json::{Value, json};

use crate::agents::{self, alerts, anomalies, bare, served};
use crate::data::{ALERTS, ANOMALIES, LATER};
use crate::load::Request;
use crate::race::{Race, start_table};
use crate::server::Server;

/// There are too many of these for any to be remembered until its next turn.
const NEW_QUESTIONS: i64 = 50_000;
const WRITE_INTERVAL: Duration = Duration::from_millis(100);
const WRITER: &str = "written-meanwhile";

pub fn without_the_cache(race: &Race, cluster: &Api) -> Result<()> {
    let masthand = Server::masthand(cluster)?;
    let race_both = |condition: &str| {
        for (name, steps) in [("Alerts", [alerts()]), ("Anomalies", [anomalies()])] {
            let contenders = [bare(cluster, &steps), served(&masthand, cluster, &steps)?];
            race.run(&format!("{name}, {condition}"), &[1, 16], &contenders)?;
        }
        Ok(())
    };
    start_table("Searches");

    let indexes = [LIVE_ALERTS, ALERT_HISTORY, RESULTS].join(",");
    let set_cache = |is_on: bool| {
        cluster.ok("PUT", &format!("{indexes}/_settings"), &json!({"index.requests.cache.enable": is_on}))
    };
    set_cache(false)?;
    race_both("cache off")?;
    set_cache(true)?;

    while_writing(cluster, || race_both("being written"))?;
    agents::require_totals(&masthand, 1)?;

    for (name, steps, end, total) in
        [("Alerts", [alerts()], "endTime", ALERTS), ("Anomalies", [anomalies()], "dataEndTime", ANOMALIES)]
    {
        let route = format!("_plugins/_ml/agents/{}/_execute", agents::register(&masthand.api, &steps)?);
        let question = |n| Request::post(&route, &json!({"parameters": {end: LATER + n}}));
        let contenders =
            [bare(cluster, &steps), masthand.contender("masthand", (0..NEW_QUESTIONS).map(question))];
        let answer = contenders[1].calls.replies()?.remove(0);
        ensure!(answer.contains(&format!("={total}")), "{name} were answered with {answer}");
        race.run(&format!("{name}, never repeated"), &[1, 16], &contenders)?;
    }
    Ok(())
}

/// Adds an alert and an anomaly ten times a second, each with a refresh, and removes them afterwards.
fn while_writing(cluster: &Api, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let is_over = AtomicBool::new(false);
    let write = || {
        for time in (LATER..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let monitor = json!({"monitor_id": WRITER, "monitor_name": format!("monitor {}", time % 500)});
            let alert = sample::alert(&format!("{WRITER}-{time}"), "ACTIVE", time, monitor);
            cluster.load([alert, sample::result(RESULTS, WRITER, time, 0.5)])?;
            std::thread::sleep(WRITE_INTERVAL);
        }
        anyhow::Ok(())
    };
    std::thread::scope(|scope| {
        let writer = scope.spawn(write);
        let outcome = work();
        is_over.store(true, Ordering::Relaxed);
        writer.join().map_err(|_| anyhow!("the writer panicked"))?.and(outcome)
    })?;
    for (index, field) in [(LIVE_ALERTS, "monitor_id"), (RESULTS, "detector_id")] {
        let written = json!({"query": {"term": {field: WRITER}}});
        cluster.ok("POST", &format!("{index}/_delete_by_query?refresh=true"), &written)?;
        cluster.ok("POST", &format!("{index}/_flush"), &Value::Null)?;
    }
    Ok(())
}
