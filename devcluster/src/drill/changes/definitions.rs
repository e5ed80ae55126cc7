//! Edits of aliases, templates and mappings.

use fastrand::Rng;
use serde_json::{Value, json};

use super::of_stream;
use crate::drill::case::{Change, Layout, Step, Stream};
use crate::drill::draw::pick;

pub fn of_alias(stream: &Stream, random: &mut Rng) -> Change {
    let alias = &stream.name;
    let act = |actions: Value| Step::send("POST", "_aliases", json!({"actions": actions}));
    let add_with = |name: &str, value: Value| {
        let mut add = json!({"index": "{live}", "alias": alias, name: value});
        if stream.layout == Layout::RolloverAlias && name != "is_write_index" {
            add["is_write_index"] = true.into();
        }
        vec![act(json!([{"add": add}]))]
    };
    let remove = |index: &str| json!({"remove": {"index": index, "alias": alias}});
    let next = format!("{alias}-v2");
    let moved = vec![
        Step::send("PUT", &next, json!({})),
        act(json!([remove("*"), {"add": {"index": next, "alias": alias}}])),
    ];
    let mut choices = vec![
        ("move the alias to an empty index", moved),
        ("take the alias off the live index", vec![act(json!([remove("{live}")]))]),
        (
            "filter the alias by a level that nothing has",
            add_with("filter", json!({"term": {"level": "public"}})),
        ),
        (
            "filter the alias to the past",
            add_with("filter", json!({"range": {"@timestamp": {"lt": "now-1d"}}})),
        ),
        (
            "filter the alias by what everything has",
            add_with("filter", json!({"exists": {"field": "level"}})),
        ),
        ("route the alias's searches", add_with("search_routing", json!("1"))),
        ("make the live index no write index", add_with("is_write_index", json!(false))),
        ("add a second alias", vec![act(json!([{"add": {"index": "{live}", "alias": "everything"}}]))]),
        (
            "add a filtered alias",
            vec![act(
                json!([{"add": {"index": "{live}", "alias": "errors", "filter": {"term": {"level": "error"}}}}]),
            )],
        ),
    ];
    if stream.rolls_over() {
        choices.push(("take the alias off the oldest index", vec![act(json!([remove("{old}")]))]));
    }
    let (about, steps) = pick(random, &choices);
    of_stream(stream, about, &[&format!("alias {alias}")], steps)
}

/// An edit of a template does nothing until the next index is made, so most are followed by a rollover.
pub fn of_template(stream: &Stream, random: &mut Rng) -> Change {
    let edits = [
        ("/settings/default_pipeline", json!("absent")),
        ("/settings/final_pipeline", json!("absent")),
        ("/settings/refresh_interval", json!("-1")),
        ("/settings/refresh_interval", json!("2s")),
        ("/settings/number_of_shards", json!(3)),
        ("/settings/codec", json!("best_compression")),
        ("/settings/routing.allocation.require.rack", json!("r9")),
        ("/settings/blocks.write", json!(true)),
        ("/mappings/properties/message", json!({"type": "long"})),
        ("/mappings/properties/amount", json!({"type": "keyword"})),
        ("/mappings/properties/@timestamp", json!({"type": "date", "format": "epoch_second"})),
        (
            "/mappings/properties/@timestamp",
            json!({"type": "date", "format": "epoch_second", "ignore_malformed": true}),
        ),
        ("/mappings/properties/region", json!({"type": "keyword"})),
        ("/mappings/dynamic", json!("strict")),
        ("/mappings/_routing", json!({"required": true})),
        ("/aliases", json!({})),
    ];
    let (path, value) = pick(random, &edits);
    let (name, uri, mut body) = if path.starts_with("/settings") && random.bool() {
        (stream.component(), "_component_template", stream.component_body())
    } else {
        (stream.template(), "_index_template", stream.template_body())
    };
    let mut about = format!("set {path} to {value} in {name}");
    *path.split('/').skip(1).fold(&mut body["template"], |part, key| &mut part[key]) = value;
    let mut steps = vec![Step::send("PUT", format!("{uri}/{name}"), body)];
    if stream.rolls_over() && random.u8(..5) > 0 {
        steps.push(Step::RollOver);
        about += ", and roll over";
    }
    of_stream(stream, about, &[&name], steps)
}

pub fn of_mapping(stream: &Stream, random: &mut Rng) -> Change {
    let bodies = [
        json!({"dynamic": "strict"}),
        json!({"dynamic": false}),
        json!({"properties": {"region": {"type": "keyword"}}}),
        json!({"properties": {"message": {"type": "text", "fields": {"number": {"type": "long"}}}}}),
        json!({"properties": {"level": {"type": "keyword", "fields": {"words": {"type": "text"}}}}}),
    ];
    let body = pick(random, &bodies);
    of_stream(
        stream,
        format!("map {body}"),
        &["mapping of"],
        vec![Step::send("PUT", "{live}/_mapping", body)],
    )
}
