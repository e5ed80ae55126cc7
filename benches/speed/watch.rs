//! The watcher on a node with 2,000 shards, and a month of its history.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use devcluster::Api;
use serde_json::{Value, json};

use crate::server::{Server, masthand};

const INTERVAL: Duration = Duration::from_secs(2);
const FAULTS: u32 = 8;
const MEASURED: Duration = Duration::from_secs(150);
const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// Starts a webhook, which passes on each message with the time of its arrival.
fn webhook() -> Result<(String, Receiver<(Instant, String)>)> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    let (sender, messages) = channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
            let request: String = BufReader::new(stream).lines().map_while(Result::ok).collect();
            let _ = sender.send((Instant::now(), request));
        }
    });
    Ok((url, messages))
}

fn watcher(cluster: &Api, interval: Duration, hook: &str, data: &Path) -> Result<Server> {
    let settings = data.join("settings.toml");
    std::fs::write(&settings, "[[notify]]\nkind = 'webhook'\nurl = { env = 'HOOK' }")?;
    Server::start(|port, _| {
        let mut command = masthand();
        command.args(["serve", "--cluster", cluster.url(), "--listen", &format!("127.0.0.1:{port}")]);
        command.args(["--watch", &format!("{}ms", interval.as_millis())]).env("HOOK", hook);
        command.arg("--data-dir").arg(data).arg("--config").arg(settings);
        command
    })
}

fn cluster_cpu(cluster: &Api) -> Result<Duration> {
    let stats = cluster.ok("GET", "_nodes/stats/process", &Value::Null)?;
    let node = stats["nodes"].as_object().and_then(|nodes| nodes.values().next()).context("no node")?;
    Ok(Duration::from_millis(node["process"]["cpu"]["total_in_millis"].as_u64().context("no CPU time")?))
}

/// The cluster has to hold the shards and the incident of triage's benchmark.
pub fn measure(cluster: &Api) -> Result<()> {
    println!("\n## The watcher\n\n| Measure | Figure |\n|---|--:|");
    let data = tempfile::tempdir()?;
    time_to_tell(cluster, data.path())?;
    cost(cluster)?;
    a_month(data.path())
}

fn time_to_tell(cluster: &Api, data: &Path) -> Result<()> {
    let (hook, messages) = webhook()?;
    let _watcher = watcher(cluster, INTERVAL, &hook, data)?;
    let mut times = Vec::new();
    for fault in 0..FAULTS {
        // Each fault comes at another point between two samples.
        sleep(3 * INTERVAL + INTERVAL * fault / FAULTS);
        let index = format!("planted-{fault}");
        let impossible = json!({"index.routing.allocation.require._name": format!("nowhere-{fault}"), "index.number_of_replicas": 0});
        let planted = Instant::now();
        cluster.ok("PUT", &format!("{index}?wait_for_active_shards=0"), &json!({"settings": impossible}))?;
        loop {
            let (arrived, message) = messages.recv_timeout(Duration::from_secs(60))?;
            if message.contains(&index) {
                break times.push(arrived - planted);
            }
        }
        cluster.ok("DELETE", &index, &Value::Null)?;
    }
    times.sort();
    println!(
        "| From a fault to its message at {INTERVAL:?}: quickest; slowest of {FAULTS} | {:.1?}; {:.1?} |",
        times[0],
        times[times.len() - 1]
    );
    Ok(())
}

fn cost(cluster: &Api) -> Result<()> {
    let percent = |cpu: Duration| 100.0 * cpu.as_secs_f64() / MEASURED.as_secs_f64();
    let ((hook, _messages), data) = (webhook()?, tempfile::tempdir()?);
    let watcher = watcher(cluster, Duration::from_secs(30), &hook, data.path())?;
    // The first sample reads everything, which later ones do only after a change.
    sleep(Duration::from_secs(15));
    let (own_before, cluster_before) = (watcher.coarse_cpu_time()?, cluster_cpu(cluster)?);
    sleep(MEASURED);
    let (own, watched) = (watcher.coarse_cpu_time()? - own_before, cluster_cpu(cluster)? - cluster_before);
    let peak = watcher.peak_mebibytes()?;
    drop(watcher);
    let before = cluster_cpu(cluster)?;
    sleep(MEASURED);
    let alone = cluster_cpu(cluster)? - before;
    println!("| masthand at 30s: share of a core; peak | {:.2}%; {peak:.0} MiB |", percent(own));
    println!(
        "| The cluster's share of a core: watched; alone | {:.2}%; {:.2}% |",
        percent(watched),
        percent(alone)
    );
    Ok(())
}

/// Copies the records that the watcher has just written into a month's worth, for 20 nodes and the most streams that are kept.
fn a_month(data: &Path) -> Result<()> {
    let export = masthand().args(["export", "--data-dir"]).arg(data).output()?.stdout;
    let real: Vec<Value> =
        export.lines().map(|line| Ok(serde_json::from_str(&line?)?)).collect::<Result<_>>()?;
    let body_of = |parent: &str| -> Result<Value> {
        let record = real.iter().rfind(|record| record["parent"] == parent).context("no such record")?;
        Ok(serde_json::from_str(record["body"].as_str().unwrap_or_default())?)
    };
    let mut point = body_of("default/samples")?;
    let node = point["nodes"]["node-1"].take();
    point["nodes"] = (0..20).map(|number| (format!("data-node-{number}"), node.clone())).collect();
    let mut of_streams = point.clone();
    let stream = json!({"arrived_per_second": 1234.56, "stored_per_second": 1234.56, "visible_documents": 123456789.0, "lag_seconds": 12.34});
    of_streams["nodes"] =
        (0..150).map(|number| (format!("logs-checkout-{number}-production-*"), stream.clone())).collect();

    let now = jiff::Timestamp::now().as_millisecond();
    let mut lines = Vec::from_iter(real.iter().filter(|record| record["collection"] == "watches").cloned());
    for (list, body, step, kept_for) in [
        ("samples", point.clone(), 30_000, 6 * HOUR),
        ("five-minutes", point.clone(), 5 * MINUTE, 7 * DAY),
        ("hours", point, HOUR, 30 * DAY),
        ("stream-samples", of_streams.clone(), 30_000, 6 * HOUR),
        ("stream-five-minutes", of_streams.clone(), 5 * MINUTE, 7 * DAY),
        ("stream-hours", of_streams, HOUR, 30 * DAY),
        ("findings", body_of("default/findings")?, HOUR / 2, 30 * DAY),
        ("changes", body_of("default/changes")?, 3 * MINUTE, 30 * DAY),
    ] {
        for time in (now - kept_for..now).step_by(step as usize) {
            let mut body = body.clone();
            for pointer in ["/at", "/change/at", "/finding/opened", "/finding/closed"] {
                if let Some(field) = body.pointer_mut(pointer) {
                    *field = time.into();
                }
            }
            let parent = format!("default/{list}");
            lines.push(json!({"collection": "history", "id": format!("{parent}/{time}"), "parent": parent, "created": time * 1000, "body": body.to_string()}));
        }
    }
    let month = tempfile::tempdir()?;
    let (file, folder) = (month.path().join("export"), month.path().join("data"));
    let records: String = lines.iter().map(|line| format!("{line}\n")).collect();
    std::fs::write(&file, format!("{}\n{records}{}\n", real[0], json!({"records": lines.len()})))?;
    let imported = masthand().arg("import").arg(&file).arg("--data-dir").arg(&folder).output()?;
    ensure!(imported.status.success(), "{}", String::from_utf8_lossy(&imported.stderr));
    let bytes: u64 =
        std::fs::read_dir(&folder)?.flatten().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
    println!(
        "| 30 days of 20 nodes and 150 streams, with 48 findings and 480 changes a day | {} MB |",
        bytes / 1_000_000
    );

    let server = Server::start(|port, _| {
        let mut command = masthand();
        command
            .args([
                "serve",
                "--cluster",
                "127.0.0.1:1",
                "--listen",
                &format!("127.0.0.1:{port}"),
                "--data-dir",
            ])
            .arg(&folder);
        command
    })?;
    for (name, parameters) in [
        ("The last day", json!({})),
        ("The last day, with its series", json!({"series": true})),
        ("The oldest day", json!({"since": "now-30d", "until": "now-29d"})),
    ] {
        let mut times = Vec::new();
        for _ in 0..15 {
            let started = Instant::now();
            let answer = server.result_of("HistoryTool", parameters.clone())?;
            times.push(started.elapsed());
            ensure!(answer.matches("last_seen").count() >= 47, "the history said {answer}");
        }
        times.sort();
        println!("| {name}: median; slowest | {:.0?}; {:.0?} |", times[7], times[14]);
    }
    Ok(())
}
