//! The tools that say what changed in the logs.

use serde_json::{Value, json};

use crate::support::{Masthand, Scratch, minutes_ago, sample_node, scratch_node, with};

const HOUR: i64 = 3_600_000;
/// 2025-06-15 10:00:00 UTC. The baseline is that hour, and the selection the next.
const TEN: i64 = 1_749_981_600_000;

fn ranges(more: Value) -> Value {
    let ranges = json!({
        "index": "app",
        "baselineTimeRangeStart": "2025-06-15 10:00:00", "baselineTimeRangeEnd": "2025-06-15 10:59:59",
        "selectionTimeRangeStart": "2025-06-15T11:00:00Z", "selectionTimeRangeEnd": "2025-06-15 11:59:59",
    });
    with(ranges, more)
}

/// Lines in the order of their times. `line` is given whether it is in the selection, and its number there.
fn load(node: &Scratch, counts: [i64; 2], line: impl Fn(bool, i64) -> Value) {
    let mappings = json!({"properties": {"@timestamp": {"type": "date"}}});
    node.api
        .ok(
            "PUT",
            "app",
            &json!({"settings": {"number_of_replicas": 0, "number_of_shards": 2}, "mappings": mappings}),
        )
        .unwrap();
    let hour = |hour: i64| (0..counts[hour as usize]).map(move |n| (hour, n));
    let document = |(hour, n)| json!({"_index": "app", "_source": with(json!({"@timestamp": TEN + hour * HOUR + 1 + n * 100}), line(hour == 1, n))});
    node.api.load(hour(0).chain(hour(1)).map(document)).unwrap();
}

#[test]
fn patterns_are_mined_from_every_line_that_fits() {
    let masthand = Masthand::start(sample_node().url());
    let errors = json!({"query": {"term": {"level": "ERROR"}}, "aggs": {"x": {"max": {"field": "status"}}}});
    let answer =
        masthand.tool("LogPatternTool", json!({"index": "shop-logs", "input": errors, "sample_log_size": 1}));
    let expected = json!([{"pattern": "order <*> not saved: db-<*> has no space left on device", "total count": 37, "sample logs": ["order 48498 not saved: db-2 has no space left on device"]}]);
    assert_eq!((answer.data(), answer.warnings()), (expected, String::new()));

    let ask = |more| masthand.tool("LogPatternTool", with(json!({"index": "shop-logs"}), more));
    assert_eq!(
        ask(json!({"input": {"query": {"match_none": {}}}})).text(),
        "Can not get any match from search result."
    );
    ask(json!({"pattern_field": "nope"})).fails(400, "does not have a field named nope");
    assert_eq!(ask(json!({"input": {"match": {"level": "ERROR"}}})).data()[0]["total count"], 37);
    ask(json!({"input": {"mach": {"level": "ERROR"}}})).fails(400, "[mach]");
    ask(json!({"ppl": "source=shop-logs"})).fails(501, "needs the SQL plugin");
}

#[test]
fn what_comes_late_in_a_large_range_is_not_missed() {
    let node = scratch_node();
    load(&node, [3000, 14_000], |selected, n| {
        let late = selected && n >= 10_500;
        let message = match n {
            13_990.. => format!("write failed: quota of tenant {} reached", 5000 + n),
            _ if late => format!("queue drained after {} ms", 1000 + n),
            _ if !selected && n % 10 == 0 => "heartbeat sent".to_owned(),
            _ => format!("request {} served", 1000 + n),
        };
        json!({"message": message, "http.method": if late { "PUT" } else { "GET" }, "took": if late { 900 } else { 100 }, "wait": if late { 7 } else { 0 }, "size": n % 1000})
    });
    let masthand = Masthand::start(node.api.url());

    let answer = masthand
        .tool("LogPatternTool", json!({"index": "app", "pattern_field": "message", "sample_log_size": 1}));
    let second = &answer.data()[1];
    assert_eq!(
        (&second["pattern"], &second["sampled"]),
        (&json!("queue drained after <*> ms"), &json!("1000 of 17000 lines, chosen at random"))
    );
    assert!(
        (2500..4500).contains(&second["estimated total"].as_u64().unwrap())
            && answer.warnings().contains("sample")
    );

    let changes = masthand.tool("LogPatternAnalysisTool", ranges(json!({}))).data();
    let [drained, failed] = &changes["patternMapDifference"].as_array().unwrap()[..] else {
        panic!("{changes:#}")
    };
    assert!(
        drained["pattern"] == "queue drained after <*> ms"
            && (drained["selection"].as_f64().unwrap() - 0.25).abs() < 0.02
    );
    assert_eq!(
        failed,
        &json!({"pattern": "write failed: quota of tenant <*> reached", "base": 0.0, "selection": 10.0 / 14_000.0, "lift": null})
    );
    assert_eq!(changes["vanishedPatterns"][0]["pattern"], "heartbeat sent");
    assert!(changes["notes"][0].as_str().unwrap().contains("random sample of 10000 of the 13990"));

    let spreads = masthand.tool("DataDistributionTool", ranges(json!({"size": 10}))).data();
    let method = spreads["comparisonAnalysis"]
        .as_array()
        .unwrap()
        .iter()
        .find(|spread| spread["field"] == "http.method")
        .unwrap();
    assert_eq!(
        (&method["divergence"], &method["topChanges"][1]),
        (&json!(0.25), &json!({"value": "PUT", "selectionPercentage": 0.25, "baselinePercentage": 0.0}))
    );

    let metrics = masthand.tool("MetricChangeAnalysisTool", ranges(json!({"topN": 2}))).data();
    let [wait, took] = &metrics["percentileAnalysis"].as_array().unwrap()[..] else { panic!("{metrics:#}") };
    assert_eq!(
        (&wait["field"], &wait["changeScore"]),
        (&json!("wait"), &json!(10.0)),
        "a rise from zero is the largest change"
    );
    assert_eq!(
        (&took["selectionPercentiles"], &took["changeScore"]),
        (&json!({"p50": 100.0, "p90": 900.0}), &json!(9f64.ln() / 2.0))
    );
}

#[test]
fn numbers_are_binned_and_filters_apply() {
    let node = scratch_node();
    load(
        &node,
        [50, 50],
        |selected, n| json!({"ms": n + if selected { 51 } else { 0 }, "odd": n % 2 == 1, "request_id": format!("r{n}"), "ratio": 0.1}),
    );
    let masthand = Masthand::start(node.api.url());
    let spreads = masthand.tool("DataDistributionTool", ranges(json!({}))).data();
    let [ms] = &spreads["comparisonAnalysis"].as_array().unwrap()[..] else { panic!("{spreads:#}") };
    assert_eq!(
        ms["topChanges"][0],
        json!({"value": "80.0-100.0", "selectionPercentage": 0.42, "baselinePercentage": 0.0})
    );

    for filter in [
        json!({"filter": "odd = true and ms < 55"}),
        json!({"filter": ["{'term':{'odd':true}}", "{'range':{'ms':{'lt':55}}}"]}),
    ] {
        let alone =
            ranges(with(json!({"baselineTimeRangeStart": null, "baselineTimeRangeEnd": null}), filter));
        let spreads = masthand.tool("DataDistributionTool", alone).data();
        let tops: Vec<_> = spreads["singleAnalysis"]
            .as_array()
            .unwrap()
            .iter()
            .map(|spread| spread["topChanges"][0]["value"].as_str().unwrap())
            .collect();
        assert_eq!(tops, ["true", "0.1", "52", "r1"]);
    }
}

#[test]
fn a_trace_that_is_like_no_earlier_one() {
    let node = scratch_node();
    load(&node, [60, 12_000], |selected, n| {
        let steps = if selected && n / 3 % 2 == 1 {
            ["session opened", "lock is held elsewhere", "gave up waiting for it"]
        } else {
            ["session opened", "cart was priced", "session has now been closed"]
        };
        json!({"message": steps[n as usize % 3], "trace": format!("{selected}-{}", n / 3)})
    });
    let traces = Masthand::start(node.api.url())
        .tool("LogPatternAnalysisTool", ranges(json!({"traceFieldName": "trace"})))
        .data();
    let sequences = |side: &str| traces[side].as_object().unwrap().values().cloned().collect::<Vec<_>>();
    assert_eq!(
        sequences("EXCEPTIONAL"),
        ["session opened -> lock is held elsewhere -> gave up waiting for it"]
    );
    assert_eq!(sequences("BASE"), ["session opened -> cart was priced -> session has now been closed"]);
    assert!(traces["notes"][0].as_str().unwrap().contains("random sample"));
}

#[test]
fn failures_are_found_without_a_baseline_in_text_or_keywords() {
    let node = scratch_node();
    load(
        &node,
        [0, 20],
        |_, n| json!({"message": if n < 4 { format!("upload {} FAILED", 7000 + n) } else { "all is well".to_owned() }}),
    );
    node.api.ok("PUT", "app/_mapping", &json!({"properties": {"line": {"type": "keyword"}}})).unwrap();
    node.api
        .ok(
            "POST",
            "app/_update_by_query?refresh=true",
            &json!({"script": "ctx._source.line = ctx._source.message"}),
        )
        .unwrap();
    let masthand = Masthand::start(node.api.url());
    for field in ["message", "line"] {
        let alone = ranges(
            json!({"baselineTimeRangeStart": null, "baselineTimeRangeEnd": null, "logFieldName": field}),
        );
        let insights = &masthand.tool("LogPatternAnalysisTool", alone).data()["logInsights"];
        assert_eq!(
            (&insights[0]["pattern"], &insights[0]["count"], &insights[1]),
            (&json!("upload <*> FAILED"), &json!(4.0), &Value::Null)
        );
    }
}

#[test]
fn a_failure_is_found_in_the_plural_and_inside_a_longer_word() {
    let node = scratch_node();
    let failures = [
        "4 pin failures",
        "caught java.lang.NullPointerException",
        "ERROR:root:no disk",
        "could not reach it",
    ];
    load(&node, [0, 20], |_, n| json!({"message": failures.get(n as usize).unwrap_or(&"all is well")}));
    let alone = ranges(json!({"baselineTimeRangeStart": null, "baselineTimeRangeEnd": null}));
    let answer = Masthand::start(node.api.url()).tool("LogPatternAnalysisTool", alone).data();
    let insights = answer["logInsights"].as_array().unwrap();
    let mut found: Vec<_> =
        insights.iter().map(|insight| insight["sampleLogs"][0].as_str().unwrap()).collect();
    found.sort_by_key(|line| failures.iter().position(|failure| failure == line));
    assert_eq!(found, failures);
}

#[test]
fn a_few_new_lines_are_found_among_many() {
    let node = scratch_node();
    let rare =
        ["leader stepped aside", "cache is now cold", "switching to the spare link", "certificate renewed"];
    load(&node, [30_000, 30_000], |selected, n| {
        let message = match (n % 7500, n % 3) {
            (77, _) if selected => rare[n as usize / 7500].to_owned(),
            (78, _) => "compaction has begun".to_owned(),
            (_, 0) => format!("request {n} served in {} ms", n % 90),
            (_, 1) => format!("session=s{n} user_{n} signed in"),
            _ => "heartbeat sent".to_owned(),
        };
        json!({"message": message})
    });
    let masthand = Masthand::start(node.api.url());
    for field in ["message", "message.keyword"] {
        let changes = masthand.tool("LogPatternAnalysisTool", ranges(json!({"logFieldName": field}))).data();
        let new = changes["patternMapDifference"].as_array().unwrap();
        assert!(new.iter().all(|pattern| pattern["selection"] == 1.0 / 30_000.0), "{changes:#}");
        let mut found: Vec<_> = new.iter().map(|pattern| pattern["pattern"].as_str().unwrap()).collect();
        found.sort_by_key(|line| rare.iter().position(|rare| rare == line));
        assert_eq!(found, rare);
        assert_says(&changes["notes"].to_string(), &["has the words of a common one may be missing"]);
    }
}

#[test]
fn lines_that_are_too_long_for_a_keyword_are_said_to_be_unread() {
    let node = scratch_node();
    load(
        &node,
        [5, 5],
        |selected, n| json!({"message": "tick ".repeat(if selected && n == 0 { 100 } else { 1 })}),
    );
    let by_keyword = ranges(json!({"logFieldName": "message.keyword"}));
    let answer = Masthand::start(node.api.url()).tool("LogPatternAnalysisTool", by_keyword);
    assert_says(&answer.warnings(), &["1 documents in the selection range were not read"]);
}

#[test]
fn a_slip_is_never_taken_for_no_change() {
    let masthand = Masthand::start(sample_node().url());
    for tool in RANGE_TOOLS {
        let ask = |more| masthand.tool(tool, recent(more));
        ask(json!({})).ok();
        ask(json!({"timeField": "time"})).fails(400, "It has [@timestamp");
        ask(json!({"index": "nothing-*"})).fails(404, "no such index");
        ask(json!({"selectionTimeRangeEnd": minutes_ago(31)})).fails(400, "Swap them");
        ask(json!({"baselineTimeRangeEnd": ""})).fails(400, "both its start and its end");
        ask(json!({"filter": "level = 'ERROR' or status = 503"})).fails(400, "[filter]");
    }
}

const RANGE_TOOLS: [&str; 3] = ["LogPatternAnalysisTool", "DataDistributionTool", "MetricChangeAnalysisTool"];

/// The last half hour of the sample, against an earlier one.
fn recent(more: Value) -> Value {
    let ranges = json!({
        "index": "shop-logs",
        "selectionTimeRangeStart": minutes_ago(30), "selectionTimeRangeEnd": "now",
        "baselineTimeRangeStart": minutes_ago(90), "baselineTimeRangeEnd": minutes_ago(60),
    });
    with(ranges, more)
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "{text}\ndoes not say: {phrase}");
    }
}

#[test]
fn a_filter_on_a_field_that_does_not_exist_names_it() {
    let masthand = Masthand::start(sample_node().url());
    let misspelt = "the field [servce], which the index does not have. Did you mean [service]?";
    let matching_nothing = [
        json!({"term": {"servce": "checkout"}}),
        json!({"bool": {"filter": [{"exists": {"field": "level"}}, {"match": {"servce": "checkout"}}]}}),
        json!({"query_string": {"query": "level:ERROR AND servce:checkout"}}),
    ];
    let excluding_nothing = json!({"bool": {"must_not": {"term": {"servce": "checkout"}}}});
    for tool in RANGE_TOOLS {
        let ask = |filter: &Value| masthand.tool(tool, recent(json!({"filter": filter})));
        ask(&json!("servce = 'checkout'")).fails(400, misspelt);
        for filter in &matching_nothing {
            ask(filter).fails(400, misspelt);
        }
        assert_says(&ask(&excluding_nothing).text(), &[misspelt]);
    }
    let ask = |query: &Value| {
        masthand.tool("LogPatternTool", json!({"index": "shop-logs", "input": {"query": query}}))
    };
    for query in &matching_nothing {
        ask(query).fails(400, misspelt);
    }
    assert_says(&ask(&excluding_nothing).warnings(), &[misspelt]);
    masthand
        .tool("LogPatternTool", json!({"index": "shop-logs", "pattern_field": "mesage"}))
        .fails(400, "Did you mean [message]?");
}

#[test]
fn a_filter_that_matches_nothing_says_so_and_shows_the_values_that_there_are() {
    let masthand = Masthand::start(sample_node().url());
    for tool in RANGE_TOOLS {
        let text = masthand.tool(tool, recent(json!({"filter": "service = 'chekout'"}))).text();
        assert_says(
            &text,
            &[
                "The filter matched none of the 1",
                "in the selection range",
                "Values of [service]",
                "checkout",
            ],
        );
        assert!(!text.contains("no log lines"), "{text}");

        let only_lately = masthand.tool(tool, recent(json!({"filter": "level = 'ERROR'"}))).text();
        assert_says(&only_lately, &["in the baseline range. Values of [level] there include [INFO]."]);
        assert!(!only_lately.contains("in the selection range"), "{only_lately}");
    }
    let exact = json!({"index": "shop-logs", "input": {"query": {"term": {"message": "GET"}}}});
    let answer = masthand.tool("LogPatternTool", exact);
    assert_eq!(answer.text(), "Can not get any match from search result.");
    assert_says(&answer.warnings(), &["The query matched none of the 720 documents", "try [match_phrase]"]);
}

#[test]
fn an_index_that_fell_silent_is_an_answer() {
    let node = scratch_node();
    load(&node, [20, 0], |_, n| json!({"message": format!("tick {n}"), "took": n}));
    let masthand = Masthand::start(node.api.url());
    let notes = json!([
        "The selection range has no log lines at all.",
        "By [@timestamp], the index has documents from 2025-06-15T10:00:00Z to 2025-06-15T10:00:01Z.",
    ]);
    for tool in RANGE_TOOLS {
        assert_eq!(masthand.tool(tool, ranges(json!({}))).data()["notes"], notes, "{tool}");
    }
    for field in ["message", "message.keyword"] {
        let changes = masthand.tool("LogPatternAnalysisTool", ranges(json!({"logFieldName": field}))).data();
        assert_eq!(changes["vanishedPatterns"][0]["pattern"], "tick <*>");
    }

    node.api
        .load([json!({"_index": "app", "_source": {"@timestamp": TEN + HOUR + 5, "msg": "renamed"}})])
        .unwrap();
    let renamed = masthand.tool("LogPatternAnalysisTool", ranges(json!({}))).data();
    assert_eq!(renamed["notes"], json!(["None of the 1 documents in the selection range has [message]."]));
}
