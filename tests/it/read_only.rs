//! Routes whose verb misleads, by each way in that may only read.

use devcluster::double::{Double, Setup};
use serde_json::{Value, json};

use crate::support::{Masthand, dynamic, sample_node};

const NOTIFICATION_TESTS: [&str; 4] = [
    "_plugins/_notifications/feature/test/pager",
    "_plugins/_notifications/feature/test/pager/",
    "_plugins//_notifications/feature/%74est/pager",
    "_opendistro/_notifications/feature/test/pager",
];

#[test]
fn a_get_that_pages_someone_is_refused_and_a_post_that_reads_is_sent() {
    let double = Double::start(sample_node().url(), Setup::plugins()).unwrap();
    let ordinary = Masthand::start(double.api.url());
    let read_only = Masthand::start_with(double.api.url(), &["--read-only"]);
    let was_sent = |route: &str| double.take_seen().iter().any(|seen| seen.uri.contains(route));

    for uri in NOTIFICATION_TESTS {
        ordinary.tool("ReadApiTool", json!({"uri": uri})).fails(403, "this tool only reads");
        read_only.run(json!([dynamic("GET", uri)]), json!({})).fails(403, "--read-only");
        let passed_through = read_only.api.send("GET", &format!("/{uri}"), &Value::Null).unwrap();
        assert_eq!(passed_through.status, 403, "{uri}");
    }
    assert!(!was_sent("_notifications"));

    // The node lacks these plugins, so all that can be seen is that the requests reach it.
    ordinary.run(json!([dynamic("GET", NOTIFICATION_TESTS[0])]), json!({}));
    assert!(was_sent("_notifications"));
    for uri in ["_plugins/_ppl", "_opendistro/_ppl", "_plugins/_ml/tasks/_search"] {
        read_only.tool("ReadApiTool", json!({"method": "POST", "uri": uri, "body": {}}));
        assert!(was_sent(uri), "{uri}");
    }
}
