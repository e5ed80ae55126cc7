//! What masthand itself costs when there is much more of something.

use std::time::Instant;

use anyhow::{Result, ensure};
use devcluster::Api;
use serde_json::{Value, json};

use crate::agents::{self, alerts, anomalies, bare, health, served};
use crate::data;
use crate::race::{Race, start_table};
use crate::server::Server;

const STORED_AGENTS: usize = 10_000;

pub fn large_reply(cluster: &Api) -> Result<()> {
    let uri = "wide/_search?size=10000&sort=_seq_no";
    data::load_wide_documents(cluster, "wide")?;
    let size = cluster.send("GET", uri, &Value::Null)?.text.len();
    println!(
        "\n## One value from a reply of {:.1} MB\n\n| Filter | Time, ms | Peak MB |\n|---|--:|--:|",
        size as f64 / 1e6
    );
    let filters = [
        ("$.hits.total.value", "10000"),
        ("$.hits.hits[-1]._id", "9999"),
        ("$.hits.hits.length()", "10000"),
        ("$.hits.hits[?(@._id == '7')]._source.field1", "[1.5]"),
        ("$..relation", r#"["eq"]"#),
    ];
    for (filter, expected) in filters {
        let (masthand, started) = (Server::masthand(cluster)?, Instant::now());
        let result = masthand
            .result_of("DynamicTool", json!({"method": "GET", "uri": uri, "response_filter": filter}))?;
        ensure!(result == expected, "{filter} gave {result}");
        println!(
            "| `{filter}` | {} | {:.0} |",
            started.elapsed().as_millis(),
            masthand.peak_mebibytes()? * 1.048_576
        );
    }
    cluster.ok("DELETE", "wide", &Value::Null).map(drop)
}

pub fn growth(race: &Race, cluster: &Api) -> Result<()> {
    let (lonely, crowded, rotating) =
        (Server::masthand(cluster)?, Server::masthand(cluster)?, Server::masthand(cluster)?);
    let fill = |masthand: &Server| {
        (1..STORED_AGENTS).map(|_| agents::register(&masthand.api, &[health()])).collect::<Result<Vec<_>>>()
    };
    fill(&crowded)?;
    let all = fill(&rotating)?;
    let mut contenders = [
        served(&lonely, cluster, &[health()])?,
        served(&crowded, cluster, &[health()])?,
        served(&rotating, cluster, &[health()])?,
    ];
    (contenders[0].name, contenders[1].name) = ("1 agent", "1 of 10,000");
    contenders[2] =
        rotating.contender("10,000 in turn", all.iter().map(|agent| agents::execution(agent, "")));
    start_table("Growth");
    race.run("Health", &[16], &contenders)?;

    for times in [1, 10] {
        if times > 1 {
            data::grow_tenfold(cluster)?;
        }
        agents::require_totals(&Server::masthand(cluster)?, times)?;
        for (name, steps) in [("Alerts", [alerts()]), ("Anomalies", [anomalies()])] {
            let masthand = Server::masthand(cluster)?;
            race.run(
                &format!("{name}, data x{times}"),
                &[1],
                &[bare(cluster, &steps), served(&masthand, cluster, &steps)?],
            )?;
        }
    }
    Ok(())
}
