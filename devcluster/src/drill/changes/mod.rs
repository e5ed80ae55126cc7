//! The things that people and accidents do to a cluster. None is marked as harmful: only the clients can say.

mod definitions;
mod nodes;
mod pipelines;

use fastrand::Rng;
use serde_json::{Value, json};

use super::case::{Behaviour, Change, Layout, Step, Stream};
use super::draw::pick;
use super::judge::{REPOSITORY, SNAPSHOT};
use super::settings::{self, Settings};

pub fn draw(stream: &Stream, nodes: usize, settings: &Settings, random: &mut Rng) -> Change {
    if nodes > 1 && random.bool() {
        return nodes::draw(nodes, random);
    }
    match random.u8(..100) {
        0..12 => {
            let (name, value) = settings::draw(&settings.of_indexes, random);
            let step = Step::send("PUT", "{live}/_settings", json!({&name: value}));
            of_stream(stream, format!("set {name}={value}"), &[&name], vec![step])
        }
        12..22 => {
            let (name, value) = settings::draw(&settings.of_cluster, random);
            let step = Step::send("PUT", "_cluster/settings", json!({"transient": {&name: value}}));
            of_cluster(&format!("set {name}={value}"), &[&name], step)
        }
        22..44 => pipelines::of_ingest(stream, random),
        44..49 => pipelines::of_search(stream, random),
        49..60 if stream.has_read_alias() => definitions::of_alias(stream, random),
        49..70 => definitions::of_template(stream, random),
        70..73 => definitions::of_mapping(stream, random),
        73..83 => of_index(stream, random),
        83..94 => of_client(stream, random),
        94..99 => of_files(stream, random),
        _ => {
            let roles =
                pick(random, &[&["cluster_manager", "data"][..], &["cluster_manager", "data", "ingest"]]);
            let step = Step::SetRoles(roles.iter().map(ToString::to_string).collect());
            of_cluster(&format!("restart with the roles {roles:?}"), &[], step)
        }
    }
}

fn of_cluster(about: &str, names: &[&str], step: Step) -> Change {
    let names = names.iter().map(ToString::to_string).collect();
    Change { about: about.to_owned(), stream: None, names, steps: vec![step] }
}

fn of_stream(stream: &Stream, about: impl Into<String>, names: &[&str], steps: Vec<Step>) -> Change {
    let names = names.iter().map(ToString::to_string).collect();
    Change { about: about.into(), stream: Some(stream.name.clone()), names, steps }
}

fn of_index(stream: &Stream, random: &mut Rng) -> Change {
    let name = &stream.name;
    let send = |method, uri: &str| Step::send(method, uri, Value::Null);
    let delete_matching = |query: Value| {
        Step::send("POST", "{live}/_delete_by_query?conflicts=proceed", json!({"query": query}))
    };
    let live = if stream.layout == Layout::DataStream {
        format!("_data_stream/{name}")
    } else {
        "{live}".to_owned()
    };
    let copy = json!({"source": {"index": "{live}"}, "dest": {"index": "copy"}});
    let renamed =
        json!({"indices": "sessions,import", "rename_pattern": "(.+)", "rename_replacement": "earlier-$1"});
    let mut choices = vec![
        ("delete the live index", "deleted", send("DELETE", &live)),
        ("delete every document", "deleted", delete_matching(json!({"match_all": {}}))),
        (
            "delete a few old documents",
            "deleted",
            Step::send(
                "POST",
                "{live}/_delete_by_query?max_docs=10",
                json!({"query": {"term": {"host": "retired"}}}),
            ),
        ),
        ("merge the live index", "merge", send("POST", "{live}/_forcemerge?max_num_segments=1")),
        ("copy the live index", "reindex", Step::send("POST", "_reindex", copy)),
        (
            "restore the snapshot under new names",
            "restor",
            Step::send("POST", format!("_snapshot/{REPOSITORY}/{SNAPSHOT}/_restore"), renamed),
        ),
        ("take a snapshot", "snapshot", send("PUT", &format!("_snapshot/{REPOSITORY}/manual-1"))),
    ];
    if stream.layout != Layout::DataStream {
        choices.push(("close the live index", "close", send("POST", "{live}/_close")));
    }
    if stream.rolls_over() {
        choices.extend([
            ("roll over", "created", Step::RollOver),
            ("delete the oldest index", "deleted", send("DELETE", "{old}")),
            ("close the oldest index", "close", send("POST", "{old}/_close")),
            ("block writes to the oldest index", "block", send("PUT", "{old}/_block/write")),
        ]);
    }
    let (about, word, step) = pick(random, &choices);
    of_stream(stream, about, &[word], vec![step])
}

fn of_client(stream: &Stream, random: &mut Rng) -> Change {
    if random.u8(..6) == 0 {
        let additions = [
            json!({"sort": "message"}),
            json!({"sort": "@timestamp"}),
            json!({"size": 20_000}),
            json!({"aggs": {"by_host": {"terms": {"field": "host"}}}}),
        ];
        let additions = pick(random, &additions);
        return of_stream(stream, format!("the reader adds {additions}"), &[], vec![Step::Reader(additions)]);
    }
    let behaviours = [
        Behaviour::Sends(json!({"amount": "many"})),
        Behaviour::Sends(json!({"amount": "12"})),
        Behaviour::Sends(json!({"message": {"text": "Order placed"}})),
        Behaviour::Sends(json!({"@timestamp": "31/12/2026 10:00"})),
        Behaviour::Sends(json!({"region": "eu"})),
        Behaviour::Stops,
        Behaviour::NewFields,
        Behaviour::Skewed(-7200),
        Behaviour::Skewed(3600),
        Behaviour::SameId,
        Behaviour::Query("pipeline=absent".to_owned()),
        Behaviour::Query("refresh=true".to_owned()),
        Behaviour::Faster,
    ];
    let (hosts, behaviour) = (pick(random, &[1, stream.hosts]), pick(random, &behaviours));
    let names: &[&str] = match behaviour {
        Behaviour::Stops if hosts < stream.hosts => &["web-1"],
        Behaviour::NewFields => &["labels"],
        _ => &[],
    };
    let about = format!("{hosts} of {} shippers: {}", stream.hosts, json!(behaviour));
    of_stream(stream, about, names, vec![Step::Shippers { hosts, behaviour }])
}

fn of_files(stream: &Stream, random: &mut Rng) -> Change {
    let remove = |part: &str| Step::RemoveBackupFiles(part.to_owned());
    let delete = |uri: String| Step::send("DELETE", uri, Value::Null);
    if stream.layout != Layout::DataStream && random.u8(..3) == 0 {
        let extension = pick(random, &["tlog", "cfs"]);
        let steps = vec![Step::Truncate(extension.to_owned())];
        return of_stream(stream, format!("truncate the .{extension} files"), &["corrupt", "damaged"], steps);
    }
    let choices = [
        ("remove the repository's folder", remove("")),
        ("remove the repository's indices folder", remove("indices/")),
        ("remove the repository's data files", remove("/__")),
        ("delete the snapshot", delete(format!("_snapshot/{REPOSITORY}/{SNAPSHOT}"))),
        ("unregister the repository", delete(format!("_snapshot/{REPOSITORY}"))),
    ];
    let (about, step) = pick(random, &choices);
    of_cluster(about, &[REPOSITORY], step)
}
