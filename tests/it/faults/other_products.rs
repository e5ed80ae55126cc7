//! Servers that are not OpenSearch, or whose users the Security plugin does not know. The replies have
//! the shapes that these products' users have published.

use serde_json::Value;

use super::*;

const AUTHINFO: &str = "GET /_plugins/_security/authinfo";
const ELASTIC_HEADER: &str = "X-elastic-product: Elasticsearch\r\n";
const REFUSED: &str = "which is not supported";

fn reply(status: u16, headers: &str, body: &Value) -> String {
    Mock::http(status, &body.to_string()).replacen("\r\n", &format!("\r\n{headers}"), 1)
}

fn error(status: u16, headers: &str, kind: &str, reason: &str) -> String {
    reply(status, headers, &json!({"error": {"type": kind, "reason": reason}, "status": status}))
}

fn no_handler(headers: &str) -> String {
    reply(
        400,
        headers,
        &json!({"error": "no handler found for uri [/_plugins/_security/authinfo] and method [GET]"}),
    )
}

fn root(version: &str, tagline: &str) -> String {
    reply(200, "", &json!({"version": {"number": version}, "tagline": tagline}))
}

/// The server answers every other request as a healthy cluster would.
fn server(at_authinfo: String, at_root: String) -> Mock {
    Mock::by(move |request| match request {
        _ if request.starts_with(AUTHINFO) => at_authinfo.clone(),
        _ if request.starts_with("GET / ") => at_root.clone(),
        _ => reply(200, "", &json!({"cluster_name": "theirs", "status": "green"})),
    })
}

fn elasticsearches() -> Vec<(&'static str, Mock)> {
    let own_root = |version| root(version, "You Know, for Search");
    let as_document = |headers| error(404, headers, "index_not_found_exception", "no such index [_plugins]");
    let forbidden = |headers, reason| error(403, headers, "security_exception", reason);
    let login = |realm: &str| {
        let challenge = format!("WWW-Authenticate: Basic realm={realm}\r\n");
        let refusal = error(401, &challenge, "security_exception", "missing authentication credentials");
        server(refusal.clone(), refusal)
    };
    let unauthorized = "action [cluster:monitor/main] is unauthorized for user [ana]";
    let blocked = json!({"Message": "Your request: '/_plugins/_security/authinfo' is not allowed."});
    vec![
        ("6.8", server(as_document(""), own_root("6.8.23"))),
        ("7.10", server(as_document(""), own_root("7.10.2"))),
        ("7.10 at Amazon", server(reply(401, "", &blocked), own_root("7.10.2"))),
        ("7.17", server(as_document(ELASTIC_HEADER), own_root("7.17.9"))),
        ("7 with a login", login(r#""security" charset="UTF-8""#)),
        ("Open Distro with a login", login(r#""Open Distro Security""#)),
        (
            "Open Distro for a user with few rights",
            server(
                forbidden("", "no permissions for [indices:data/read/get] and User [name=ana]"),
                forbidden("", "no permissions for [cluster:monitor/main] and User [name=ana]"),
            ),
        ),
        ("8", server(no_handler(ELASTIC_HEADER), own_root("8.15.0"))),
        ("8 for a user with few rights", server(no_handler(""), forbidden("", unauthorized))),
        ("9 behind a proxy that drops headers", server(no_handler(""), own_root("9.1.0"))),
        ("9 with a login", login(r#""security", charset="UTF-8""#)),
    ]
}

fn assert_only_asked_what_it_is(cluster: &Mock, name: &str) {
    let lines = cluster.take_lines();
    assert!(
        !lines.is_empty() && lines.iter().all(|line| line == AUTHINFO || line == "GET /"),
        "{name}: {lines:?}"
    );
}

fn run(arguments: &[&str], cluster: &Mock) -> Printed {
    let folder = tempfile::tempdir().unwrap();
    Printed::by(
        command().args(arguments).args(["--cluster", &cluster.url]).env("MASTHAND_DATA_DIR", folder.path()),
    )
}

#[test]
fn elasticsearch_admits_nobody_and_is_sent_nothing() {
    for (name, cluster) in elasticsearches() {
        println!("{name}");
        let masthand = Masthand::start(&cluster.url);
        masthand.try_register(json!([])).fails(502, "is Elasticsearch");
        every_tool_fails(&masthand, 502, REFUSED);
        masthand.tool("TriageTool", json!({})).fails(502, REFUSED);
        let listing = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
        assert!(masthand.ml("POST", "mcp", listing).0.text.contains(REFUSED));
        Answer(masthand.api.send("DELETE", "logs", &Value::Null).unwrap()).fails(502, REFUSED);
        assert_only_asked_what_it_is(&cluster, name);
    }
}

#[test]
fn commands_say_that_elasticsearch_is_not_supported() {
    for (name, cluster) in elasticsearches() {
        let report: Value = serde_json::from_str(&run(&["triage", "--json"], &cluster).out).unwrap();
        assert!(report["status"] == "unknown" && report.to_string().contains(REFUSED), "{name}: {report}");
        for list in ["findings", "advice"] {
            assert!(report[list].as_array().is_none_or(Vec::is_empty), "{name}: {report}");
        }
        for arguments in [&["alerts"][..], &["run", "DynamicTool", "method=DELETE", "uri=logs"]] {
            let printed = run(arguments, &cluster);
            let said = printed.out + &printed.err;
            assert!(
                printed.code != 0 && said.contains(REFUSED) && !said.contains("A write may"),
                "{name}: {said}"
            );
        }
        assert_only_asked_what_it_is(&cluster, name);
    }
}

#[test]
fn an_account_a_named_cluster_and_the_store_refuse_elasticsearch_too() {
    let (name, cluster) = elasticsearches().remove(1);
    let settings = format!("cluster = {:?}\naccount.token.env = 'TOKEN'", cluster.url);
    every_tool_fails(&Settings::new(&settings).serve(&[("TOKEN", "t0ken")]), 502, REFUSED);

    let opensearch = Mock::replying(200, "{}");
    let settings = format!("cluster = {:?}\nclusters.old.url = {:?}", opensearch.url, cluster.url);
    Settings::new(&settings).serve(&[]).alerts(json!({"cluster": "old"})).fails(502, REFUSED);

    let refused = Masthand::start_with(&opensearch.url, &["--store", &cluster.url]).try_register(json!([])).0;
    assert!(refused.status >= 500 && refused.text.contains(REFUSED), "{refused:?}");
    assert_only_asked_what_it_is(&cluster, name);
}

#[test]
fn the_watcher_tells_its_receivers_that_it_cannot_watch_elasticsearch() {
    let ((name, cluster), hook) = (elasticsearches().remove(1), crate::support::Hook::start());
    let receiver = "notify = [{kind = 'webhook', url = {env = 'HOOK'}}]";
    let settings = Settings::new(&format!("cluster = {:?}\nwatch = '300ms'\n{receiver}", cluster.url));
    let _masthand = settings.serve(&[("HOOK", &hook.url)]);
    hook.await_message(&[REFUSED]);
    assert_only_asked_what_it_is(&cluster, name);
}

#[test]
fn opensearch_is_recognised_under_elasticsearchs_version_and_only_once() {
    for headers in ["", ELASTIC_HEADER, "x-amzn-requestid: 1\r\n"] {
        let cluster =
            server(no_handler(headers), root("7.10.2", "The OpenSearch Project: https://opensearch.org/"));
        let masthand = Masthand::start(&cluster.url);
        assert_eq!(masthand.health().text(), "theirs");
        masthand
            .api
            .ok(
                "PUT",
                "_cluster/settings",
                &json!({"persistent": {"plugins.ml_commons.mcp_server_enabled": false}}),
            )
            .unwrap();
        // Only an admin's setting is taken.
        assert!(masthand.ml("GET", "mcp/tools/_list", Value::Null).0.text.contains("not enabled"));
        let roots = cluster.take_lines().into_iter().filter(|line| line == "GET /").count();
        assert!(roots == 1 || headers == ELASTIC_HEADER, "{roots}");
    }
    let absent = Mock::http(404, "").replacen("\r\n", "\r\nserver: aoss-amazon-m\r\n", 1);
    let serverless = server(absent.clone(), absent);
    assert_eq!(run(&["run", "DynamicTool", "method=GET", "uri=logs/_search"], &serverless).code, 0);
    assert_eq!(serverless.take_lines(), [AUTHINFO, "GET /logs/_search"]);
}

#[test]
fn a_missing_security_route_alone_makes_nobody_an_admin() {
    let with_login = |is_in_front: bool| {
        Mock::by(move |request| {
            let is_stranger = !request.contains("authorization:");
            match request.starts_with(AUTHINFO) {
                true if !(is_stranger && is_in_front) => no_handler(""),
                _ if is_stranger => Mock::http(401, "Unauthorized"),
                _ => reply(200, "", &json!({"version": {"distribution": "opensearch"}})),
            }
        })
    };
    let (plugin, proxy) = (with_login(false), with_login(true));
    let mut masthand = Masthand::start(&plugin.url);
    masthand.try_register(json!([])).fails(401, "Authorization header");
    masthand.login("ana").try_register(json!([])).fails(403, "not through OpenSearch's Security plugin");
    Masthand::start(&proxy.url).login("ana").try_register(json!([])).ok();

    let other = server(no_handler(""), root("0.4.10", "Search, made simple"));
    Masthand::start(&other.url).try_register(json!([])).fails(502, "another product");
}
