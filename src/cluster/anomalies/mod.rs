//! Finds anomalies in the default and the custom result indexes, as one sorted list.

mod activity;
mod document;
mod groups;
mod layout;

use std::cmp::Ordering;
use std::sync::Arc;

pub use activity::{AnomalyActivity, Burst};
pub use document::Anomaly;
use document::StoredResult;
use futures_util::future::{join, join_all};
pub use groups::{AnomalyGroup, WORST_FIRST};
use layout::{CustomIndex, Layout};
use serde_json::{Value, json};

use super::clause::Clause;
use super::counts::{self, Counts};
use super::index_faults::{Bearings, Fault};
use super::lookup::CachedLookup;
use super::name_words::{did_you_mean, meant};
use super::plugin_indexes::is_index_fault;
use super::search::{Found, Hit, Hits, Page, Sort};
use super::session::Session;
use crate::core::error::{Result, excerpt};
use crate::core::gap::{Gap, Notes};

#[derive(Debug, Clone)]
pub struct AnomalyQuery {
    /// This is a detector's ID or its name.
    pub detector: Option<String>,
    pub real_time: Option<bool>,
    /// The bound is inclusive if it is above zero. A grade of zero is never an anomaly.
    pub min_grade: f64,
    /// These bound `data_start_time`, in epoch milliseconds.
    pub from: Option<i64>,
    pub until: Option<i64>,
    pub sort: Sort,
    /// The anomalies that are sorted ahead of this value are left out. A time is in epoch milliseconds.
    pub sort_start: Option<f64>,
    pub page: Page,
    pub counted: bool,
}

impl AnomalyQuery {
    /// Asks for every anomaly.
    pub fn new(sort: Sort, page: Page) -> Self {
        Self {
            detector: None,
            real_time: None,
            min_grade: 0.0,
            from: None,
            until: None,
            sort,
            sort_start: None,
            page,
            counted: false,
        }
    }
}

/// What the searches of the default and the custom indexes found together.
struct Searched {
    found: Found<Anomaly>,
    /// Each search has its own aggregations.
    aggregations: Vec<Value>,
    layout: Arc<Layout>,
}

impl Session {
    pub async fn anomalies(&self, query: &AnomalyQuery) -> Result<Found<Anomaly>> {
        let by_detector = query.counted.then(|| counts::aggregations(&[("detector", "detector_id")]));
        let Searched { found, aggregations, layout } = search(self, query, by_detector.as_ref()).await?;
        let name_of = |id: String| layout.detectors.get(&id).map_or(id, |detector| detector.name.clone());
        Ok(Found { counts: Counts::of(&aggregations, name_of), ..found })
    }
}

async fn search(session: &Session, query: &AnomalyQuery, aggregations: Option<&Value>) -> Result<Searched> {
    let lookup = CachedLookup::new(session);
    let searched = match attempt(lookup, query, aggregations).await {
        Ok(searched) if searched.found.total > 0 => Ok(searched),
        Ok(_) => Box::pin(look_again(lookup.afresh(), query, aggregations)).await,
        Err(error) => Err(error),
    };
    searched.map_err(|error| error.during("Cannot read the anomalies"))
}

/// Repeats a search that found nothing, with fresh facts, and looks for reasons to doubt it.
async fn look_again(
    lookup: CachedLookup<'_>,
    query: &AnomalyQuery,
    aggregations: Option<&Value>,
) -> Result<Searched> {
    let mut searched = attempt(lookup, query, aggregations).await?;
    if searched.found.total > 0 {
        return Ok(searched);
    }
    let Searched { found, layout, .. } = &mut searched;
    found.notes.judge(true)?;
    if let Some(wanted) = query.detector.as_ref().filter(|wanted| detector_ids(wanted, layout).is_empty()) {
        lookup.require_own("_plugins/_anomaly_detection/detectors", wanted).await?;
        if let Some(error) = &layout.detectors_error {
            return Err(error.clone().during(format!(
                "No result has the detector ID [{}], and names cannot be looked up",
                excerpt(wanted)
            )));
        }
        found
            .notes
            .hint(format!("No detector that this caller can see has the ID or name [{}].", excerpt(wanted)));
        let names = Vec::from_iter(layout.detectors.values().map(|detector| detector.name.as_str()));
        if let Some(question) = did_you_mean("detector", &meant(wanted, &names)) {
            found.notes.hint(question);
        }
    }
    Ok(searched)
}

async fn attempt(
    lookup: CachedLookup<'_>,
    query: &AnomalyQuery,
    aggregations: Option<&Value>,
) -> Result<Searched> {
    let layout = lookup.anomaly_layout().await?;
    let wanted = query.detector.as_ref().map(|wanted| match detector_ids(wanted, &layout) {
        // Results outlive their detector.
        ids if ids.is_empty() => vec![wanted.clone()],
        ids => ids,
    });
    let custom: Vec<_> = layout.custom.iter().filter(|index| may_hold(index, wanted.as_deref())).collect();
    // Pages from several searches can be merged only if each starts at the top.
    let Page { from, size } = query.page;
    let (page, skip) = if custom.is_empty() || size == 0 {
        (query.page, 0)
    } else {
        (Page { from: 0, size: from + size }, from)
    };
    let body = |only: Option<&Vec<String>>| search_body(query, page, wanted.iter().chain(only), aggregations);

    let default_body = body(None);
    let bearings = |fault: &Fault| layout.bearing_of(fault, wanted.as_deref(), query.from);
    let others = custom
        .iter()
        .map(|index| search_custom(lookup, index, body(index.only_detectors.as_ref()), &bearings));
    let default = lookup.search_plugin_despite::<StoredResult>(layout.main, &default_body, &bearings);
    let (default, others) = join(default, join_all(others)).await;
    let default = default?;

    let mut notes = lookup.gaps_in(layout.main.plugin, &default).await?;
    let mut total = default.hits.total;
    let mut hits = default.hits.hits;
    let mut aggregated = vec![default.hits.aggregations];
    for (index, other) in custom.iter().zip(others) {
        match other {
            Ok((other, more_notes)) => {
                notes.append(more_notes);
                total += other.total;
                hits.extend(other.hits);
                aggregated.push(other.aggregations);
            }
            Err(error) if error.is_forbidden() || is_index_fault(&error) => {
                notes.gap(Gap::Unread(error.during(format!("Index [{}] was not read", index.name))));
            }
            Err(error) => return Err(error.during(format!("Index [{}]", index.name))),
        }
    }
    // The sort is stable, so ties stay in the order of their sources, which is the same on every page.
    hits.sort_by(|a, b| compare(a, b, query.sort.descending));

    if let Some(error) = &layout.detectors_error {
        if layout.custom_needs_detectors {
            let activity = "Custom result indexes were not searched, because the detectors cannot be listed";
            notes.gap(Gap::Unread(error.clone().during(activity)));
        } else if total > 0 {
            notes.gap(Gap::MissingDetails(format!("Detector names are missing: {error}")));
        }
    }
    if layout.custom_needs_detectors && lookup.security_setting_is_on("resource_sharing_enabled").await? {
        let sentence = "Resource sharing is on, so custom result indexes of detectors not shared with the caller were not searched.";
        notes.gap(Gap::PartialView(sentence.to_owned()));
    }

    let items = hits.into_iter().skip(skip as usize).take(size as usize).map(|hit| {
        let detector = layout.detectors.get(hit.source.detector_id());
        hit.source.into_anomaly(hit.id, detector)
    });
    let found = Found { total, ..Found::whole(items.collect(), notes) };
    Ok(Searched { found, aggregations: aggregated, layout })
}

fn detector_ids(wanted: &str, layout: &Layout) -> Vec<String> {
    if layout.detectors.contains_key(wanted) {
        return vec![wanted.to_owned()];
    }
    layout
        .detectors
        .iter()
        .filter(|(_, detector)| detector.name == wanted)
        .map(|(id, _)| id.clone())
        .collect()
}

fn may_hold(index: &CustomIndex, wanted: Option<&[String]>) -> bool {
    match (&index.only_detectors, wanted) {
        (Some(held), Some(wanted)) => wanted.iter().any(|id| held.contains(id)),
        _ => true,
    }
}

fn search_body<'a>(
    query: &AnomalyQuery,
    page: Page,
    detector_lists: impl Iterator<Item = &'a Vec<String>>,
    aggregations: Option<&Value>,
) -> Value {
    let bound = if query.min_grade > 0.0 { "gte" } else { "gt" };
    let mut filters = vec![json!({"range": {"anomaly_grade": {bound: query.min_grade}}})];
    let historical = Clause::Exists("task_id");
    match query.real_time {
        Some(true) => filters.push(historical.negated().to_dsl()),
        Some(false) => filters.push(historical.to_dsl()),
        None => {}
    }
    if let Some(from) = query.from {
        filters.push(Clause::From("data_start_time", from).to_dsl());
    }
    if let Some(until) = query.until {
        filters.push(Clause::Until("data_start_time", until).to_dsl());
    }
    if let Some(start) = query.sort_start {
        let Sort { field, kind, descending } = query.sort;
        let bound = if descending { "gt" } else { "lt" };
        let ahead = if kind == "date" {
            json!({bound: start as i64, "format": "epoch_millis"})
        } else {
            json!({bound: start})
        };
        filters.push(json!({"bool": {"must_not": {"range": {field: ahead}}}}));
    }
    for ids in detector_lists {
        filters.push(Clause::OneOf("detector_id", ids.clone()).to_dsl());
    }
    // There is no `_source` filter, because the cluster takes longer to leave fields out than it takes to skip them here.
    let mut body = json!({
        "query": {"bool": {"filter": filters}},
        // Results are never rewritten, so `_seq_no` orders ties alike on every replica. Sorting on
        // `_id` would load millions of IDs into the cluster's heap.
        "sort": [query.sort.to_json(), {"_seq_no": "asc"}],
        "from": page.from,
        "size": page.size,
        "track_total_hits": true,
    });
    if let Some(aggregations) = aggregations {
        body["aggs"] = aggregations.clone();
    }
    body
}

/// Searches custom result indexes directly, because the plugin's route drops some of their names silently.
async fn search_custom(
    lookup: CachedLookup<'_>,
    index: &CustomIndex,
    body: Value,
    bearings: Bearings<'_>,
) -> Result<(Hits<StoredResult>, Notes)> {
    match index.only_detectors {
        None => lookup.search_directly_despite(&index.name, &body, bearings).await,
        Some(_) => lookup.search_result_index(&index.name, &body, bearings).await,
    }
}

/// Orders hits as the cluster does. A missing keyword sorts last; a missing number arrives as an
/// extreme value, which for a double is the string `Infinity`.
fn compare<T>(a: &Hit<T>, b: &Hit<T>, descending: bool) -> Ordering {
    let number = |value: &Value| {
        value.as_f64().or_else(|| value.as_str().filter(|text| text.ends_with("Infinity"))?.parse().ok())
    };
    let ascending = match (a.sort.first().unwrap_or(&Value::Null), b.sort.first().unwrap_or(&Value::Null)) {
        (a, b) if a.is_null() || b.is_null() => return a.is_null().cmp(&b.is_null()),
        (a, b) => match (number(a), number(b)) {
            (Some(a), Some(b)) => a.total_cmp(&b),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => a.as_str().cmp(&b.as_str()),
        },
    };
    if descending { ascending.reverse() } else { ascending }
}
