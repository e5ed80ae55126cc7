//! The list of agents, and running one from its form.

use devcluster::Api;
use devcluster::scripted::Exchange;
use serde_json::{Value, json};

use super::{Page, words_of};
use crate::commands::RUNBOOKS;
use crate::support::model::{says, with_model};
use crate::support::{
    Masthand, NOWHERE, Settings, dynamic, eventually, minutes_ago, sample_node, scratch_node, with,
};

/// Sends an agent's form, and returns the page of its result with that page's address.
fn submit(masthand: &Masthand, agent: &str, fields: &[(&str, &str)]) -> (Page, String) {
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    let request = masthand.api.request("POST", &format!("_masthand/agents/{agent}"), &Value::Null).unwrap();
    let address = request.body(body).send().unwrap().url().clone();
    let address = format!("{}?{}", address.path(), address.query().unwrap());
    eventually("the run ended", || !Page::open(masthand, &address).text.contains("still running"));
    (Page::open(masthand, &address), address)
}

fn cards(page: &Page) -> Vec<String> {
    page.all(r#"(?s)(<details class="card step.*?)</details>"#).iter().map(|card| words_of(card)).collect()
}

fn documents(node: &Api) -> Value {
    node.send("GET", "visits/_count", &Value::Null).unwrap().json()["count"].take()
}

#[test]
fn a_write_goes_to_the_chosen_cluster_once() {
    let node = scratch_node();
    let settings = Settings::new(&format!(
        "cluster = '{}'\n[clusters.eu]\nurl = '{}'",
        sample_node().url(),
        node.api.url()
    ));
    let masthand = settings.serve(&[]);
    let body = json!({"parameters": {"request_body": r#"{"by": "${parameters.by:-nobody}"}"#}});
    let agent = masthand.register(json!([with(dynamic("POST", "visits/_doc?refresh"), body)]));
    let form = Page::open(&masthand, &format!("agents/{agent}?cluster=eu"));
    assert!(form.html.contains("<option selected>eu") && form.html.contains(r#"name="by" value="nobody""#));

    let fields = [("}ticket", "one"), ("cluster", "eu"), ("}more", "by=me")];
    let (result, address) = submit(&masthand, &agent, &fields);
    result.says("Result on eu").says("created");
    Page::open(&masthand, &address).says("created");
    assert_eq!(
        submit(&masthand, &agent, &fields).1,
        address,
        "a form that is sent again leads to its result"
    );
    assert_eq!([documents(node.api), documents(sample_node())], [json!(1), Value::Null]);

    for (more, refusal) in [
        ("cluster=default", "but More parameters has"),
        ("bye=me", "Did you mean [by]?"),
        ("me", "name=value, unlike [me]"),
    ] {
        submit(&masthand, &agent, &[("cluster", "eu"), ("}more", more)]).0.says(refusal);
    }
    submit(&masthand, &agent, &[("}more", "cluster=eu")]).0.says("Result on eu");
    assert_eq!(documents(node.api), 2);
    Page::open(&masthand, &format!("agents/{agent}?run=lost")).says("nothing was run again");

    let at_home = with(
        dynamic("GET", "shop-logs/_count"),
        json!({"name": "home", "parameters": {"cluster": "default"}}),
    );
    let spanning = masthand.register(json!([at_home, dynamic("GET", "visits/_count")]));
    submit(&masthand, &spanning, &[("cluster", "eu")])
        .0
        .says("Result on default and eu")
        .says("done home on default");

    let calling =
        |inner: &str| masthand.register(json!([{"type": "AgentTool", "parameters": {"agent_id": inner}}]));
    let outermost = calling(&calling(&spanning));
    submit(&masthand, &outermost, &[("cluster", "eu")])
        .0
        .says("The step home of the agent")
        .says("Result on default and eu")
        .says("done AgentTool on default and eu");
    let count_on =
        |cluster: &str| with(dynamic("GET", "_count"), json!({"parameters": {"cluster": cluster}}));
    let follows = masthand.register(json!([count_on("${parameters.cluster:-default}")]));
    let pinned = masthand
        .register(json!([count_on("eu"), {"type": "AgentTool", "parameters": {"agent_id": follows}}]));
    submit(&masthand, &pinned, &[("cluster", "default")]).0.says("done DynamicTool on eu");
    submit(&masthand, &calling("${parameters.which}"), &[("which", &spanning), ("cluster", "eu")])
        .0
        .says("Result on eu and any cluster that an inner agent names");

    let chosen =
        with(dynamic("GET", "visits/_count"), json!({"parameters": {"cluster": "${parameters.cluster}"}}));
    for other in [dynamic("GET", "visits/_count"), chosen] {
        let usually_in_eu = register(&masthand, json!({"cluster": "eu"}), json!([at_home, other]));
        submit(&masthand, &usually_in_eu, &[("cluster", "eu")])
            .0
            .says("done home on default")
            .says("done DynamicTool on eu");
    }
}

fn register(masthand: &Masthand, defaults: Value, steps: Value) -> String {
    let agent = json!({"name": "a", "type": "flow", "parameters": defaults, "tools": steps});
    masthand.ml("POST", "agents/_register", agent).ok()["agent_id"].as_str().unwrap().to_owned()
}

#[test]
fn a_field_fills_its_placeholders_and_changes_no_other_step() {
    let node = scratch_node();
    for index in ["audit", "visits"] {
        node.api.ok("POST", &format!("{index}/_doc?refresh"), &json!({format!("of_{index}"): 1})).unwrap();
    }
    let masthand = Masthand::start(node.api.url());
    let mapping = |index: &str| json!({"type": "IndexMappingTool", "name": index.replace(['$', '{', '}', '.'], ""), "parameters": {"index": index}});
    let inner = masthand.register(json!([mapping("audit")]));
    let agent = masthand.register(json!([
        mapping("${parameters.index}"),
        mapping("audit"),
        {"type": "AgentTool", "parameters": {"agent_id": inner}},
        {"type": "IndexSummaryTool"},
        {"type": "IndexMappingTool"},
    ]));
    let cards = cards(&submit(&masthand, &agent, &[("index", "visits")]).0);
    let expected = ["of_visits", "of_audit", "of_audit", "Found 2 indexes", "of_visits"];
    assert_eq!(cards.len(), expected.len());
    for (card, words) in cards.iter().zip(expected) {
        assert!(card.starts_with("done") && card.contains(words), "{card}");
    }
    assert!(cards[1].contains("keeps its own index: audit"), "{cards:?}");
}

#[test]
fn a_cleared_field_is_said_to_have_its_default_and_stops_a_write() {
    let node = scratch_node();
    let masthand = Masthand::start(node.api.url());
    let writing = masthand.register(json!([with(
        dynamic("POST", "${parameters.to:-visits}/_doc?refresh"),
        json!({"parameters": {"request_body": "{}"}})
    )]));
    submit(&masthand, &writing, &[("to", " ")]).0.says("its default [visits]. Nothing was run");
    submit(&masthand, &writing, &[("}more", "to=")]).0.says("no value for [to]. Nothing was run");
    assert_eq!(documents(node.api), Value::Null);
    let reading =
        register(&masthand, json!({"of": "_all"}), json!([dynamic("GET", "${parameters.of}/_count")]));
    submit(&masthand, &reading, &[("of", "")]).0.says("[of] was left empty, so its default [_all] was used");
}

#[test]
fn a_run_that_is_under_way_cannot_be_started_again() {
    let (masthand, model) = with_model(NOWHERE, &[]);
    model.expect([Exchange { delay_ms: 12_000, ..says("Done.") }]);
    let step = json!({"type": "MLModelTool", "parameters": {"model_id": "default", "prompt": "Go"}});
    let agent = masthand.register(json!([step]));
    let send = |ticket: &str| {
        let request =
            masthand.api.request("POST", &format!("_masthand/agents/{agent}"), &Value::Null).unwrap();
        let reply = request.body(format!("}}ticket={ticket}")).send().unwrap();
        (reply.url().clone(), reply.text().unwrap())
    };
    let (address, page) = send("first");
    assert!(page.contains("still running") && page.contains("<button disabled>Running"), "{page}");
    assert_eq!(send("from-another-tab").0, address);
    submit(&masthand, &agent, &[("}ticket", "first")]).0.says("Done.").says("Run again");
    assert_eq!(send("from-another-tab").0, address);
    assert_eq!(model.received().len(), 1);
}

#[test]
fn a_start_in_the_future_is_noted_in_the_forms_own_words() {
    let masthand = Masthand::start(sample_node().url());
    let steps = json!([
        {"type": "SearchAlertsTool", "parameters": {"startTime": "${parameters.since}"}},
        {"type": "SearchAnomalyResultsTool", "parameters": {"dataStartTime": "${parameters.since}"}},
    ]);
    let (page, _) = submit(&masthand, &masthand.register(steps), &[("since", "now+2h")]);
    assert_eq!(page.text.matches("[since] is in the future").count(), 2, "{}", page.text);
}

#[test]
fn a_field_shows_a_default_only_if_the_run_would_use_it() {
    let masthand = Masthand::start(sample_node().url());
    let steps = json!([
        dynamic("GET", "${parameters.of:-shop-logs}/_count"),
        with(dynamic("GET", "${parameters.of:-shop-*}/_count"), json!({"name": "wider"})),
        {"type": "SearchAlertsTool"},
        {"type": "IndexMappingTool"},
    ]);
    let agent = register(&masthand, json!({"alertState": "ACTIVE", "index": "shop-logs"}), steps);
    let form = Page::open(&masthand, &format!("agents/{agent}"));
    assert_eq!(
        form.all(r#"<input name=("\w+"( value="[^"]*")?)"#),
        [r#""of" value="""#, r#""index" value="shop-logs""#]
    );
    submit(&masthand, &agent, &[("of", ""), ("index", "shop-logs")]).0.says("done IndexMappingTool");
}

#[test]
fn a_flow_that_fails_has_a_card_for_each_step() {
    let masthand = Masthand::start(sample_node().url());
    let named = |name: &str, step: Value| with(step, json!({"name": name}));
    let agent = masthand.register(json!([
        {"type": "SearchAlertsTool", "name": "first", "parameters": {"monitorId": "zzz"}},
        named("second", dynamic("GET", "absent/_count")),
        named("third", dynamic("GET", "_cluster/health")),
        named("fourth", dynamic("DELETE", "absent")),
    ]));
    let cards = cards(&submit(&masthand, &agent, &[]).0);
    let expected = [
        ("done first", "No monitor that this caller can see"),
        ("failed second", "no such index [absent]"),
        ("skipped third", "the step second failed"),
        ("skipped fourth", "the step second failed"),
    ];
    assert_eq!(cards.len(), expected.len());
    for (card, (start, words)) in cards.iter().zip(expected) {
        assert!(card.starts_with(start) && card.contains(words), "{card}");
    }
}

#[test]
fn runbooks_take_the_times_of_any_other_field_and_answer_in_their_own_terms() {
    let masthand = Masthand::start_with(sample_node().url(), &["--agents", RUNBOOKS]);
    submit(&masthand, "last-hour", &[("since", "2h")]).0.says("checkout-latency").lacks("failed");
    submit(&masthand, "last-hour", &[("since", "90")])
        .0
        .says("for parameter [since]: a length of time needs its unit");

    let form = Page::open(&masthand, "agents/what-changed");
    assert!(
        form.html.contains(r#"name="start" value="15m""#) && form.html.contains(r#"name="end" value="now""#)
    );
    let changed = |start: &str, end: &str| {
        submit(&masthand, "what-changed", &[("index", "shop-logs"), ("start", start), ("end", end)]).0
    };
    changed(&minutes_ago(38).to_string(), &minutes_ago(20).to_string()).says("no space left").lacks("failed");
    changed("26h", "25h").says("no log lines at all").lacks("failed");
    changed("1h", "2h").says("[start] is after [end]").lacks("TimeRange");
    changed("90", "now").says("[90] for parameter [start]").lacks("TimeRange");
}

#[test]
fn where_the_disk_went_includes_hidden_indexes() {
    let node = scratch_node();
    let masthand = Masthand::start_with(node.api.url(), &["--agents", RUNBOOKS]);
    submit(&masthand, "disk-space", &[]).0.says("done shards");
    node.api.ok("PUT", "big", &json!({"settings": {"hidden": true, "number_of_replicas": 0}})).unwrap();
    node.call("PUT", "small");
    node.call("PUT", "closed");
    node.call("POST", "closed/_close");
    node.api
        .load((0..500).map(|n| json!({"_index": "big", "_source": {"text": format!("line {n}")}})))
        .unwrap();
    let cards = cards(&submit(&masthand, "disk-space", &[]).0);
    for card in [&cards[1], &cards[3]] {
        let (before, _) = card.split_once(" big ").unwrap_or_else(|| panic!("{cards:?}"));
        assert!(before.contains("kb") && !before.contains("small"), "{cards:?}");
    }

    node.api
        .load((0..2000).map(|n| json!({"_index": ".own", "_source": {"text": format!("line {n}")}})))
        .unwrap();
    let summary = masthand.run(json!([{"type": "IndexSummaryTool"}]), json!({})).text();
    for words in ["The largest index on disk is big (", "\nA system index is larger still: .own"] {
        assert!(summary.contains(words), "{summary}");
    }
}

#[test]
fn agents_are_sorted_by_name_and_can_be_searched() {
    let masthand = Masthand::start_with(NOWHERE, &["--agents", RUNBOOKS]);
    for n in 0..112 {
        let name = format!("{} {:03}", ["Check", "backup"][n % 2], n * 37 % 112);
        let agent = json!({"name": name, "type": "flow", "tools": [dynamic("GET", "_cluster/health")]});
        masthand.ml("POST", "agents/_register", agent).ok();
    }
    let names = Page::open(&masthand, "agents").says("1–117 of 117 agents").all("<h4><a [^>]*>([^<]*)");
    assert!(names.len() == 117 && names.is_sorted_by_key(|name| name.to_lowercase()), "{names:?}");
    Page::open(&masthand, "agents?search=BACKUP").says("of 56 agents");
    Page::open(&masthand, "agents?search=disk went").says("Where the disk went").says("of 1 agent");
    Page::open(&masthand, "agents?search=no.such.word").says("No agent has all of these words");
}
