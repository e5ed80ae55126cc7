//! What is done for speed changes no answer.

use std::io::Write;

use devcluster::double::Setup;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use crate::support::*;

/// A filter's answer, which has to be the same when a query keeps the request from being narrowed.
#[track_caller]
fn both_answers(masthand: &Masthand, uri: &str, filter: &str) -> (u16, Value) {
    let [narrowed, whole] = [uri.to_owned(), format!("{uri}?format=json")].map(|uri| {
        let reply =
            masthand.tool("DynamicTool", json!({"method": "GET", "uri": uri, "response_filter": filter})).0;
        (reply.status, reply.json())
    });
    assert_eq!(narrowed, whole, "{filter}");
    narrowed
}

#[test]
fn a_filter_that_is_pushed_down_picks_the_same_from_any_json() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    let leaf = prop_oneof![Just(Value::Null), Just(json!(1.5e-7)), Just(json!("é"))];
    let any_json = leaf.prop_recursive(4, 120, 3, |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((r"a|b|a|b|a\.b", inner), 0..4).prop_map(Value::from_iter),
        ]
    });
    let paths = prop::collection::vec(
        r"(\.[ab]|\.[ab]|\.\*|\.\*|\[(0|-1|'a\.b'|'b','a'|\?\(@\.a\))\]){1,4}(\.length\(\))?",
        25,
    );
    node.call("PUT", "holder");
    let found = std::cell::Cell::new(0);
    let config = Config {
        cases: 30,
        rng_seed: RngSeed::Fixed(9292),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    };
    let check = |(a, b, paths): (Value, Value, Vec<String>)| {
        node.api.ok("PUT", "holder/_mapping", &json!({"_meta": {"a": a, "b": b}})).unwrap();
        for path in paths {
            let filter = format!("$.metadata.indices.holder.mappings._doc._meta{path}");
            found.set(
                found.get()
                    + usize::from(both_answers(&masthand, "_cluster/state/metadata", &filter).0 == 200),
            );
        }
        Ok(())
    };
    TestRunner::new(config).run(&(any_json.clone(), any_json, paths), check).unwrap();
    assert!(found.get() > 250, "only {} of the paths led anywhere", found.get());
}

#[test]
fn each_section_of_node_statistics_is_the_same_when_asked_for_alone() {
    let (masthand, double) = behind_double(sample_node(), Setup::plugins());
    for section in [
        "indices",
        "os",
        "process",
        "jvm",
        "thread_pool",
        "fs",
        "transport",
        "http",
        "script",
        "discovery",
        "ingest",
    ] {
        double.take_seen();
        for filter in [format!("$.{section}.keys()"), format!("$.nodes.*.{section}.keys()")] {
            assert_eq!(both_answers(&masthand, "_nodes/_all/stats", &filter).0, 200);
        }
        let seen = double.take_seen();
        let count = |route: &str| seen.iter().filter(|seen| seen.uri.contains(route)).count();
        assert_eq!((count("/stats"), count(&format!("/stats/{section}?filter_path="))), (4, 2), "{section}");
    }
    for (uri, filter) in
        [("_nodes/stats", "$.jvm.nope"), ("_nodes/nobody/stats", "$.jvm"), ("absent/_stats", "$._all")]
    {
        assert!(both_answers(&masthand, uri, filter).0 >= 400);
    }
    assert_eq!(both_answers(&masthand, "_cluster/state", "$.name").0, 200);
}

#[test]
fn a_narrowed_reply_still_admits_what_it_lacks() {
    let partial = r#"{"_nodes": {"total": 2, "failed": 1}, "nodes": {"a": {"jvm": 1}}}"#;
    let cluster = Mock::replying(200, partial);
    let asked = json!({"method": "GET", "uri": "_nodes/stats", "response_filter": "$.nodes.*.jvm"});
    assert!(
        Masthand::start(&cluster.url)
            .tool("DynamicTool", asked)
            .warnings()
            .contains("1 of 2 nodes did not answer")
    );
    assert!(cluster.next().0.contains("filter_path=_nodes,"));
}

#[test]
fn reads_run_side_by_side_and_writes_in_their_turn() {
    let cluster = Mock::silent();
    let masthand = Masthand::start(&cluster.url);
    let step = |method, name| {
        with(dynamic(method, name), json!({"name": name, "include_output_in_agent_response": true}))
    };
    let agent = masthand.register(json!([
        step("GET", "a"),
        step("GET", "b"),
        step("GET", "c"),
        step("PUT", "d"),
        step("GET", "e")
    ]));
    let run = |statuses: &[&[(&str, u16)]]| {
        std::thread::scope(|scope| {
            let answer = scope.spawn(|| masthand.execute(&agent, json!({})));
            for group in statuses {
                // Nothing is answered until the whole group has been asked for.
                let mut asked: Vec<_> = group.iter().map(|_| cluster.next()).collect();
                for (name, status) in *group {
                    assert!(cluster.is_idle());
                    let (_, connection) = asked
                        .iter_mut()
                        .find(|(request, _)| request.contains(&format!(" /{name} ")))
                        .unwrap();
                    connection.write_all(Mock::http(*status, name).as_bytes()).unwrap();
                }
            }
            answer.join().unwrap()
        })
    };

    let entries = run(&[&[("c", 200), ("b", 200), ("a", 200)], &[("d", 200)], &[("e", 200)]]).entries();
    assert_eq!(
        entries,
        Value::from_iter(["a", "b", "c", "d", "e"].map(|name| json!({"name": name, "result": name})))
    );
    run(&[&[("c", 404), ("a", 200), ("b", 409)]]).fails(409, "[b]");
    assert!(cluster.is_idle(), "the write ran after a failure");
}
