//! The console. What needs a browser is in `tests/python/test_console.py`.

use devcluster::Api;
use devcluster::double::{Security, Setup, User};
use devcluster::sample::alert;
use serde_json::{Value, json};

use crate::commands::RUNBOOKS;
use crate::support::{Masthand, NOWHERE, behind_double, minutes_ago, sample_node, scratch_node};

#[test]
#[ignore = "needs PYTHON to name a Python that has tests/python/requirements.txt, and Chromium"]
fn python_drives_chromium() {
    let node = scratch_node().with_sample();
    let markup = "<img src=x onerror=alert(1)></svg><b>bold";
    node.api.load([alert("marked", "ACTIVE", minutes_ago(3), json!({"monitor_name": markup}))]).unwrap();
    node.call("PUT", "host-metrics-1");
    let masthand = Masthand::start_with(node.api.url(), &["--agents", RUNBOOKS]);
    crate::python::run("test_console", &[("MASTHAND_URL", masthand.api.url()), ("MARKUP", markup)]);
}

#[test]
fn a_cluster_that_is_down_never_looks_quiet() {
    let masthand = Masthand::start(NOWHERE);
    for page in ["", "alerts", "anomalies"] {
        let text = masthand.api.send("GET", &format!("_masthand/{page}"), &Value::Null).unwrap().text;
        assert!(text.contains("Cannot connect") && !text.contains(" found"), "{text}");
    }
}

#[test]
fn it_asks_for_a_login_and_shows_what_that_allows() {
    let users = vec![User {
        name: "reader",
        roles: &["alerting_read_access", "cluster_monitor"],
        backend_roles: &[],
    }];
    let (mut masthand, _double) =
        behind_double(sample_node(), Setup::secured(Security { users, ..Security::default() }));
    let refused = masthand.api.send("GET", "_masthand/", &Value::Null).unwrap();
    assert!(refused.status == 401 && refused.headers.contains_key("www-authenticate"));
    masthand.login("reader");
    let page = |name: &str| masthand.api.send("GET", &format!("_masthand/{name}"), &Value::Null).unwrap();
    assert!(
        page("alerts").text.contains("checkout 5xx rate")
            && page("anomalies").text.contains("no permissions")
    );
    assert_eq!([page("agents").status, page("agents/any").status], [403, 403]);
}

#[test]
fn another_site_may_link_to_a_page_and_do_nothing_more() {
    let masthand = Masthand::start_with(NOWHERE, &["--agents", RUNBOOKS]);
    let from_elsewhere = |method, uri, destination| {
        let request = masthand.api.request(method, uri, &Value::Null).unwrap();
        Api::finish(request.header("sec-fetch-site", "cross-site").header("sec-fetch-dest", destination))
            .unwrap()
            .status
    };
    assert_eq!(from_elsewhere("GET", "_masthand/agents/last-hour", "document"), 200);
    assert_eq!(from_elsewhere("GET", "_masthand/agents/last-hour", "iframe"), 403);
    assert_eq!(from_elsewhere("POST", "_masthand/agents/last-hour", "document"), 403);
    assert_eq!(from_elsewhere("GET", "_masthand/_flush", "document"), 403);
}
