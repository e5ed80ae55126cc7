//! Cluster health over MCP, from masthand and from OpenSearch's own MCP server.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use devcluster::Api;
use serde_json::{Value, json};

use crate::load::{Calls, Request};
use crate::race::{Contender, Race, start_table};
use crate::server::Server;

const PACKAGE: &str = "opensearch-mcp-server-py";
const VERSION: &str = "0.12.0";

fn official_server(cluster: &Api) -> Result<Server> {
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{PACKAGE}-{VERSION}"));
    let run = |command: &mut Command| {
        ensure!(command.status()?.success(), "{command:?} failed");
        Ok(())
    };
    run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    run(Command::new(environment.join("bin/pip")).args([
        "install",
        "--quiet",
        &format!("{PACKAGE}=={VERSION}"),
    ]))?;
    Server::start(|port, folder| {
        let mut command = Command::new(environment.join("bin").join(PACKAGE));
        command
            .args(["--transport", "stream", "--host", "127.0.0.1", "--port", &port.to_string()])
            .env_clear()
            .envs([
                ("OPENSEARCH_URL", cluster.url()),
                ("OPENSEARCH_NO_AUTH", "true"),
                ("AWS_EC2_METADATA_DISABLED", "true"),
            ])
            .env("HOME", folder);
        command
    })
}

fn calling<'a>(server: &'a Server, name: &'a str, tool: &str, arguments: Value) -> Result<Contender<'a>> {
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
    let contender = server.contender(name, [Request::post("mcp", &call)]);
    // The reply is JSON, or one event that holds it.
    let reply = contender.calls.replies()?.remove(0);
    let reply: Value = serde_json::from_str(&reply[reply.find('{').context("no JSON")?..])?;
    let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_default();
    ensure!(
        reply["result"]["isError"] != true && text.contains("active_primary_shards"),
        "{name} answered {reply}"
    );
    Ok(contender)
}

pub fn against_the_official_server(race: &Race, cluster: &Api) -> Result<()> {
    let (official, masthand) = (official_server(cluster)?, Server::masthand(cluster)?);
    let contenders = [
        calling(&official, PACKAGE, "GenericOpenSearchApiTool", json!({"path": "/_cluster/health"}))?,
        calling(&masthand, "masthand", "ReadApiTool", json!({"uri": "_cluster/health"}))?,
        Contender {
            name: "bare",
            calls: Calls::new(cluster.url(), vec![vec![Request::get("_cluster/health")]]),
            server: None,
        },
    ];
    start_table("MCP");
    race.run("Health", &[1, 16], &contenders)?;
    println!("\nmasthand started in {:.0?}, and {PACKAGE} in {:.1?}.", masthand.start_up, official.start_up);
    Ok(())
}
