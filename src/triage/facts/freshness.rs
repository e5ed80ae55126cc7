//! How old the newest document is in each series that took no write during the window.

use std::collections::BTreeMap;

use serde_json::json;

use super::fact::Fact;
use super::mappings::Mappings;
use super::probe::Probe;
use super::series::Catalog;
use super::window::Window;
use crate::core::error::Result;
use crate::core::gap::Gap;
use crate::triage::words::some_of;

const MOST_SEARCHES: usize = 200;

pub(super) async fn read(
    probe: &Probe,
    catalog: &Catalog<'_>,
    mappings: &Mappings,
    window: &Window<'_>,
) -> Result<Fact<BTreeMap<String, i64>>> {
    let work = window.work_by_index();
    let mut searches = Vec::new();
    for series in catalog.series.iter().filter(|series| series.is_certain) {
        // The newest index is empty if the series went on rolling over after its documents stopped.
        let latest_two: Vec<_> =
            series.members.iter().rev().skip_while(|index| **index != series.newest).take(2).collect();
        if latest_two.iter().all(|index| work.get(**index).is_some_and(|work| work.indexed == 0))
            && let Some(field) =
                latest_two.iter().find_map(|index| mappings.indexes.get(**index)?.time_field.as_ref())
        {
            let body =
                json!({"size": 0, "track_total_hits": false, "aggs": {"newest": {"max": {"field": field}}}});
            searches.push((series.newest, (latest_two.into_iter().copied().collect(), body)));
        }
    }
    let mut gaps = Vec::new();
    if searches.len() > MOST_SEARCHES {
        searches.truncate(MOST_SEARCHES);
        gaps.push(Gap::Capped(format!(
            "Only {MOST_SEARCHES} idle series were asked for their newest document."
        )));
    }
    let (indexes, searches): (Vec<_>, Vec<_>) = searches.into_iter().unzip();
    let mut newest = BTreeMap::new();
    let mut unread = Vec::new();
    for (index, response) in indexes.into_iter().zip(probe.search_each(searches).await?) {
        match response.map(|response| response["aggregations"]["newest"]["value"].as_f64()) {
            Some(time) => newest.extend(time.map(|time| (index.to_owned(), time as i64))),
            None => unread.push(index),
        }
    }
    if !unread.is_empty() {
        gaps.push(Gap::Skipped(format!("The search for the newest document failed in {}.", some_of(unread))));
    }
    Ok(Fact::Read(newest, gaps))
}
