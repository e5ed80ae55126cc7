//! Finds the ways in which a reply with status 200 is incomplete, before a filter can hide them.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{path_of, query_parameter};
use crate::cluster::Session;
use crate::cluster::coverage::{RemoteClusters, Shards};
use crate::cluster::remotes::Placed;
use crate::core::error::{Error, Result, excerpt};
use crate::core::gap::{Gap, Notes};
use crate::core::work;
use crate::expr::json::RawJson;

/// The failures of an `_msearch` beyond this many are only counted.
const MAX_LISTED_FAILURES: usize = 20;

/// The members by which a reply says that it is incomplete. Any API's reply is read as this, and
/// one API's member of another type must not hide the rest.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Reported<'a> {
    #[serde(deserialize_with = "if_it_fits")]
    timed_out: bool,
    #[serde(deserialize_with = "if_it_fits")]
    acknowledged: Option<bool>,
    #[serde(deserialize_with = "if_it_fits")]
    _shards: Option<Shards>,
    #[serde(deserialize_with = "if_it_fits")]
    _clusters: Option<RemoteClusters>,
    #[serde(deserialize_with = "if_it_fits")]
    _nodes: Option<Nodes>,
    #[serde(deserialize_with = "if_it_fits")]
    errors: bool,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
    #[serde(deserialize_with = "if_it_fits")]
    failures: Vec<IgnoredAny>,
    #[serde(deserialize_with = "if_it_fits")]
    node_failures: Vec<IgnoredAny>,
    #[serde(deserialize_with = "if_it_fits")]
    task_failures: Vec<IgnoredAny>,
    /// These are the searches of an `_msearch`.
    responses: Option<&'a RawValue>,
    /// These are the documents of an `_mget`.
    docs: Option<&'a RawValue>,
    #[serde(deserialize_with = "if_it_fits")]
    count: Option<u64>,
    #[serde(deserialize_with = "if_it_fits")]
    hits: Option<HitCount<'a>>,
}

/// Unlike `serde_with::DefaultOnError`, this does not copy a large member before it reads it.
fn if_it_fits<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(member: D) -> Result<T, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(member)?.get()).unwrap_or_default())
}

#[derive(Deserialize)]
struct HitCount<'a> {
    #[serde(borrow)]
    total: Option<&'a RawValue>,
    #[serde(borrow)]
    hits: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Nodes {
    total: u32,
    failed: u32,
}

/// Returns what the reply to `target` lacks. A partial search is an error, unless the URI asks for
/// partial results.
pub async fn gaps(reply: &str, target: &str, cluster: &Session) -> Result<Notes> {
    let reported = work::linear(reply.len(), || Reported::read(reply));
    let path = path_of(target);
    let has_segment = |names: &[&str]| path.split('/').any(|segment| names.contains(&segment));
    let mut notes = work::linear(reply.len(), || reported.gaps_of_any_api());
    let remote = Placed::of(indexes_named_by(path)).remote;
    if has_segment(&["_search", "_count", "_msearch"]) {
        notes.append(work::linear(reply.len(), || reported.gaps_of_search(target))?);
        if let Some(shards) = reported._shards.as_ref().filter(|_| reported.found_nothing()) {
            notes.append(Box::pin(cluster.skipped_indexes(path, shards.total)).await?);
            notes.extend(Box::pin(cluster.protected_index(path, shards.total)).await?);
        } else if !remote.is_empty() || may_skip_closed_indexes(target) {
            let shards = reported._shards.as_ref().map_or(1, |shards| shards.total);
            notes.append(Box::pin(cluster.skipped_indexes(path, shards)).await?);
        }
        notes.judge(reported.found_nothing())?;
        return Ok(notes);
    }
    if !remote.is_empty() && has_segment(&["_field_caps", "_resolve"]) {
        notes.append(Box::pin(cluster.skipped_on_remotes(&remote)).await);
    } else if !remote.is_empty() {
        notes.gap(Gap::Skipped(format!(
            "This API does not reach remote clusters, so it says nothing of [{}]. ListIndexTool, IndexMappingTool and searches do.",
            excerpt(&remote.replace("%3A", ":"))
        )));
    }
    // Cluster health says `timed_out` when the state that it waited for did not come, and is whole.
    if reported.timed_out && !has_segment(&["health"]) {
        notes.gap(Gap::Skipped(
            "The request timed out inside the cluster, so only part of it was done.".to_owned(),
        ));
    }
    let is_filtered = query_parameter(target, "filter_path").is_some()
        && reported._shards.is_none()
        && reported._nodes.is_none();
    if is_filtered && has_segment(&["_stats", "_segments", "_nodes", "stats"]) {
        let sentence = "The filter_path leaves out _shards and _nodes, so a shard or a node that did not answer would go unnoticed.";
        notes.gap(Gap::Unchecked(sentence.to_owned()));
    }
    if let Some(shards) = &reported._shards {
        if shards.failed > 0 {
            let cause = shards.first_failure().map_or(String::new(), |cause| format!(": {cause}"));
            notes.gap(Gap::Skipped(format!("{} of {} shards failed{cause}.", shards.failed, shards.total)));
        }
        if shards.successful < shards.total && has_segment(&["_stats", "_segments"]) {
            notes.extend(Box::pin(cluster.lost_shards(path)).await);
        }
    }
    Ok(notes)
}

/// Whether a search has a pattern, and leaves it to the cluster's default which indexes that covers.
fn may_skip_closed_indexes(target: &str) -> bool {
    indexes_named_by(path_of(target)).contains('*') && query_parameter(target, "expand_wildcards").is_none()
}

/// Returns the segment of a path that names indexes, which is empty if there is none.
fn indexes_named_by(path: &str) -> &str {
    match Vec::from_iter(path.split('/'))[..] {
        ["_cat", "indices" | "shards" | "segments" | "count" | "recovery", indexes]
        | ["_cluster", "health", indexes]
        | ["_cluster", "state", _, indexes]
        | ["_list", "indices" | "shards", indexes]
        | ["_resolve", "index", indexes] => indexes,
        [first, ..] if !first.starts_with('_') => first,
        _ => "",
    }
}

/// Goes through a list where it lies, because the list may be long.
fn elements(list: Option<&RawValue>) -> impl Iterator<Item = RawJson<'_>> {
    list.into_iter().flat_map(|list| RawJson::from(list).elements())
}

impl<'a> Reported<'a> {
    fn read(reply: &'a str) -> Self {
        let is_object = reply.trim_start().starts_with('{');
        if is_object { serde_json::from_str(reply).unwrap_or_default() } else { Self::default() }
    }

    fn found_nothing(&self) -> bool {
        let Some(hits) = &self.hits else { return self.count == Some(0) };
        match hits.total.map(RawJson::from) {
            Some(total) => total.get("value").unwrap_or(total).text() == "0",
            None => elements(hits.hits).next().is_none(),
        }
    }

    fn gaps_of_any_api(&self) -> Notes {
        let mut notes = Notes::default();
        match self._nodes {
            Some(Nodes { total: 0, .. }) => notes.hint("No node has that ID or name."),
            Some(Nodes { total, failed: failed @ 1.. }) => {
                notes.gap(Gap::Skipped(format!("{failed} of {total} nodes did not answer.")));
            }
            _ => {}
        }
        if !self.node_failures.is_empty() || !self.task_failures.is_empty() {
            notes.gap(Gap::Skipped(
                "Some nodes or tasks did not answer; the reply's failures say which.".to_owned(),
            ));
        }
        if self.errors
            || !self.failures.is_empty()
            || elements(self.docs).any(|document| document.get("error").is_some_and(|error| !error.is_null()))
        {
            notes.gap(Gap::Skipped(
                "Some items of the request failed; the reply's items say which.".to_owned(),
            ));
        }
        if self.acknowledged == Some(false) {
            notes.hint("The cluster did not acknowledge the change in time. It may still be applied.");
        }
        notes
    }

    fn gaps_of_search(&self, target: &str) -> Result<Notes> {
        let mut notes = Notes::default();
        let allows_partial = query_parameter(target, "allow_partial_search_results");
        let searches = || elements(self.responses).map(|search| Self::read(search.text()));
        let shows_shards = self._shards.is_some() || searches().any(|search| search._shards.is_some());
        if !shows_shards && allows_partial != Some("false") {
            let sentence = "The reply does not show _shards, so a lost shard would go unnoticed.";
            notes.gap(Gap::Unchecked(sentence.to_owned()));
        }
        let names_a_remote = path_of(target).contains(':') || path_of(target).contains("%3A");
        if names_a_remote && !shows_shards && self._clusters.is_none() {
            let sentence =
                "The reply does not show _clusters, so a skipped remote cluster would go unnoticed.";
            notes.gap(Gap::Unchecked(sentence.to_owned()));
        }
        match self.require_complete_search() {
            Err(error) if allows_partial == Some("true") => notes.gap(Gap::Skipped(error.message)),
            other => other?,
        }
        notes.extend(self._clusters.as_ref().and_then(RemoteClusters::gap));
        // When one search of an `_msearch` fails, the others still have answers.
        let mut failures = 0;
        for search in searches() {
            if let Err(error) = search.require_complete_search() {
                failures += 1;
                if failures <= MAX_LISTED_FAILURES {
                    notes.gap(Gap::Skipped(error.message));
                }
            }
            if search._shards.as_ref().is_some_and(|shards| shards.total == 0) {
                notes.gap(Gap::Skipped(
                    "One of the searches names no open index that the caller can search.".to_owned(),
                ));
            }
            notes.extend(search._clusters.as_ref().and_then(RemoteClusters::gap));
        }
        if failures > MAX_LISTED_FAILURES {
            notes.gap(Gap::Skipped(format!("In all, {failures} of the searches failed.")));
        }
        Ok(notes)
    }

    fn require_complete_search(&self) -> Result<()> {
        if let Some(error) = self.error.map(RawJson::from) {
            let reason_of = |cause: RawJson<'a>| cause.get("reason")?.as_string();
            let root_cause = error.get("root_cause").and_then(|causes| causes.elements().next());
            let reason = root_cause.and_then(reason_of).or_else(|| reason_of(error)).unwrap_or_default();
            return Err(Error::invalid(format!("One of the searches failed: {reason}")));
        }
        self._shards.as_ref().map_or(Ok(()), |shards| shards.require_all(self.timed_out))
    }
}
