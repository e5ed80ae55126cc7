//! What a reader finds through each name of the streams that are in use. Only counts and times are read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fact::Fact;
use super::mappings::Mappings;
use super::probe::Probe;
use super::streams::{Stream, Streams};
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::triage::words::{count, some_of};

/// Counting stops here, so that a search costs little however large its indexes are.
const MOST_COUNTED: u64 = 10_000;
const MOST_STREAMS: usize = 50;
const MOST_ALIASES: usize = 4;
/// A series is searched by its newest indexes, because its pattern may match other streams too.
const NEWEST_INDEXES: usize = 2;
/// The hosts of a larger fleet come and go as a matter of course.
const MOST_HOSTS: usize = 50;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Visibility {
    /// The keys are the names of streams and aliases.
    pub names: BTreeMap<String, Visible>,
    /// For each stream, this has the time of each host's newest document. A capture holds no such values.
    #[serde(skip)]
    pub hosts: BTreeMap<String, BTreeMap<String, i64>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Visible {
    /// A search finds this many documents, of those that the shards hold. Both stop at a limit.
    pub found: u64,
    pub held: u64,
    /// This is the newest time of the last day that a document has, not counting the future.
    pub newest: Option<i64>,
    pub has_time_field: bool,
}

enum Question<'a> {
    Count(&'a str),
    Newest(&'a str),
    Hosts(&'a str),
}

/// A search wakes a shard that had stopped refreshing for lack of readers. So only the streams that clients
/// search are asked, and those that the watcher names in `also`.
fn chosen<'a>(streams: &'a Streams, also: Option<&BTreeSet<String>>) -> Vec<&'a Stream<'a>> {
    let is_wanted =
        |stream: &&Stream| stream.traffic.queries > 0 || also.is_some_and(|also| also.contains(&stream.name));
    let mut chosen = Vec::from_iter(streams.iter().filter(is_wanted));
    chosen.sort_by_key(|stream| Reverse((stream.traffic.stored, stream.traffic.queries)));
    chosen
}

pub(super) async fn read(
    probe: &Probe,
    streams: &Streams<'_>,
    mappings: Option<&Mappings>,
    window_millis: u128,
    also: Option<&BTreeSet<String>>,
) -> Result<Fact<Visibility>> {
    let mut chosen = chosen(streams, also);
    let mut gaps = Vec::new();
    if chosen.len() > MOST_STREAMS {
        let rest = count(chosen.split_off(MOST_STREAMS).len(), "quieter stream");
        gaps.push(Gap::MissingDetails(format!("What readers find was not tried in {rest}.")));
    }
    let mut visibility = Visibility::default();
    let (mut questions, mut searches) = (Vec::new(), Vec::new());
    for stream in chosen {
        let mapping = mappings.and_then(|mappings| mappings.indexes.get(stream.live));
        let time_field = mapping.and_then(|mapping| mapping.time_field.as_deref());
        let since = |start: String, field: &str| json!({"range": {field: {"gte": start, "lte": "now+1m"}}});
        let mut own = Vec::from_iter(stream.indexes.iter().rev().take(NEWEST_INDEXES).copied());
        own.extend(Some(stream.live).filter(|live| !own.contains(live)));
        let aliases = stream
            .aliases
            .iter()
            .take(MOST_ALIASES)
            .map(|alias| (*alias, vec![*alias], streams.behind(alias)));
        for (name, targets, indexes) in aliases.chain([(stream.name.as_str(), own.clone(), own)]) {
            let held = streams.traffic_of_all(indexes).documents.min(MOST_COUNTED);
            let visible = Visible { held, has_time_field: time_field.is_some(), ..Visible::default() };
            if visibility.names.insert(name.to_owned(), visible).is_some() {
                continue;
            }
            questions.push(Question::Count(name));
            searches.push((targets.clone(), json!({"size": 0, "track_total_hits": MOST_COUNTED})));
            if let Some(field) = time_field {
                let sort = json!({field: {"order": "desc", "unmapped_type": "date", "numeric_type": "date"}});
                let query = since("now-1d".to_owned(), field);
                questions.push(Question::Newest(name));
                searches.push((targets, json!({"size": 1, "_source": false, "track_total_hits": false, "query": query, "sort": sort})));
            }
        }
        // Only the watcher can know which hosts are missing.
        let host_field = mapping.and_then(|mapping| mapping.host_field.as_ref()).filter(|_| also.is_some());
        if let Some((host_field, field)) = host_field.zip(time_field).filter(|_| stream.traffic.stored > 0) {
            let terms = json!({"field": host_field, "size": MOST_HOSTS + 1, "execution_hint": "map"});
            let aggs = json!({"hosts": {"terms": terms, "aggs": {"newest": {"max": {"field": field}}}}});
            let query = since(format!("now-{}s", window_millis / 500 + 5), field);
            questions.push(Question::Hosts(&stream.name));
            searches.push((
                vec![stream.live],
                json!({"size": 0, "track_total_hits": false, "query": query, "aggs": aggs}),
            ));
        }
    }

    let mut unread = BTreeSet::new();
    for (question, response) in questions.into_iter().zip(probe.search_each(searches).await?) {
        match (question, response) {
            (Question::Count(name) | Question::Newest(name), None) => _ = unread.insert(name),
            (Question::Count(name), Some(response)) => {
                let found = response["hits"]["total"]["value"].as_u64().unwrap_or(0);
                visibility.names.entry(name.to_owned()).or_default().found = found;
            }
            (Question::Newest(name), Some(response)) => {
                visibility.names.entry(name.to_owned()).or_default().newest =
                    response["hits"]["hits"][0]["sort"][0].as_i64();
            }
            (Question::Hosts(name), response) => {
                visibility
                    .hosts
                    .extend(response.as_ref().and_then(hosts_in).map(|hosts| (name.to_owned(), hosts)));
            }
        }
    }
    if !unread.is_empty() {
        visibility.names.retain(|name, _| !unread.contains(name.as_str()));
        gaps.push(Gap::Skipped(format!("The search for what readers find failed in {}.", some_of(unread))));
    }
    Ok(Fact::Read(visibility, gaps))
}

fn hosts_in(response: &Value) -> Option<BTreeMap<String, i64>> {
    let buckets =
        response["aggregations"]["hosts"]["buckets"].as_array().filter(|all| all.len() <= MOST_HOSTS)?;
    buckets
        .iter()
        .map(|bucket| Some((bucket["key"].as_str()?.to_owned(), bucket["newest"]["value"].as_f64()? as i64)))
        .collect()
}
