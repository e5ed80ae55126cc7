//! Edits of ingest pipelines and search pipelines.

use fastrand::Rng;
use serde_json::{Value, json};

use super::of_stream;
use crate::drill::case::{Change, Pipeline, Step, Stream};
use crate::drill::draw::pick;

fn any_processor(random: &mut Rng) -> Value {
    let shifted =
        "ctx['@timestamp'] = ZonedDateTime.parse(ctx['@timestamp']).minusHours(5).toInstant().toString()";
    pick(
        random,
        &[
            json!({"append": {"field": "tags", "value": "seen"}}),
            json!({"bytes": {"field": "message"}}),
            json!({"convert": {"field": "amount", "type": "string"}}),
            json!({"convert": {"field": "message", "type": "integer"}}),
            json!({"date": {"field": "@timestamp", "formats": ["dd/MM/yyyy"]}}),
            json!({"date": {"field": "@timestamp", "formats": ["ISO8601"]}}),
            json!({"date": {"field": "@timestamp", "formats": ["yyyy-MM-dd'T'HH:mm:ss.SSS'Z'"], "timezone": "America/Chicago"}}),
            json!({"dissect": {"field": "message", "pattern": "%{noun} %{verb}"}}),
            json!({"drop": {}}),
            json!({"drop": {"if": "ctx.amount >= 0"}}),
            json!({"drop": {"if": "ctx.amount < 0"}}),
            json!({"drop": {"if": "ctx.host == 'web-1'"}}),
            json!({"fail": {"message": "not allowed", "if": "ctx.amount % 2 == 0"}}),
            json!({"grok": {"field": "message", "patterns": ["%{IP:client}"]}}),
            json!({"gsub": {"field": "message", "pattern": "e", "replacement": "3"}}),
            json!({"json": {"field": "message"}}),
            json!({"pipeline": {"name": "absent"}}),
            json!({"remove": {"field": "@timestamp"}}),
            json!({"remove": {"field": "message"}}),
            json!({"rename": {"field": "@timestamp", "target_field": "time"}}),
            json!({"script": {"source": shifted}}),
            json!({"script": {"source": "ctx.total = ctx.amount * 2"}}),
            json!({"set": {"field": "amount", "value": "unknown"}}),
            json!({"set": {"field": "_index", "value": "elsewhere"}}),
            json!({"set": {"field": "_id", "value": "{{level}}"}}),
            json!({"split": {"field": "message", "separator": " "}}),
            json!({"uppercase": {"field": "level"}}),
        ],
    )
}

pub fn of_ingest(stream: &Stream, random: &mut Rng) -> Change {
    let is_inner = stream.pipeline == Pipeline::Nested && random.bool();
    let (name, mut processors) = if is_inner {
        (stream.inner_pipeline(), stream.inner_processors())
    } else {
        (stream.outer_pipeline(), stream.outer_processors())
    };
    let uri = format!("_ingest/pipeline/{name}");
    if stream.pipeline != Pipeline::None && random.u8(..12) == 0 {
        return of_stream(
            stream,
            format!("delete the pipeline {name}"),
            &[&name],
            vec![Step::send("DELETE", uri, Value::Null)],
        );
    }
    let mut processor = any_processor(random);
    let mut body = json!({});
    let handlers = [
        json!([{"drop": {}}]),
        json!([{"set": {"field": "_index", "value": "dead-letters"}}]),
        json!([{"set": {"field": "error", "value": "yes"}}]),
    ];
    let handler = pick(random, &handlers);
    for options in processor.as_object_mut().into_iter().flat_map(|processor| processor.values_mut()) {
        match random.u8(..8) {
            0 => options["ignore_failure"] = true.into(),
            1 | 2 => options["on_failure"] = handler.clone(),
            3 => body["on_failure"] = handler.clone(),
            _ => {}
        }
    }
    let about = format!("add {processor} to {name}, with {body}");
    processors.insert(random.usize(..=processors.len()), processor);
    body["processors"] = processors.into();
    let mut steps = vec![Step::send("PUT", uri, body)];
    if stream.pipeline == Pipeline::None {
        steps.push(Step::send("PUT", "{live}/_settings", json!({"index.default_pipeline": name})));
    }
    of_stream(stream, about, &[&name], steps)
}

pub fn of_search(stream: &Stream, random: &mut Rng) -> Change {
    let filter = |query: Value| json!({"request_processors": [{"filter_query": {"query": query}}]});
    let bodies = [
        filter(json!({"term": {"level": "public"}})),
        filter(json!({"term": {"level": "info"}})),
        filter(json!({"exists": {"field": "level"}})),
        json!({"request_processors": [{"script": {"source": "ctx._source['explain'] = false"}}]}),
        json!({"request_processors": [{"script": {"source": "ctx._source['size'] = ctx._source['absent'].length()"}}]}),
    ];
    let body = pick(random, &bodies);
    let about = format!("search through {body}");
    let steps = vec![
        Step::send("PUT", "_search/pipeline/screen", body),
        Step::send("PUT", "{live},{old}/_settings", json!({"index.search.default_pipeline": "screen"})),
    ];
    of_stream(stream, about, &["screen"], steps)
}
