//! Orders the alerts that the sort leaves tied by their IDs. Monitors rewrite their alerts on every run, so nothing
//! else keeps pages stable, and to have the cluster sort by `_id` would load every ID into its heap.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::AlertSearch;
use super::document::Alert;
use crate::cluster::plugin_indexes::PluginHits;
use crate::cluster::search::{Hit, MAX_WINDOW, Page, Sort};
use crate::core::error::Result;

/// A page is read with this many alerts on either side, and with more as long as a tie reaches past those.
const MARGINS: [u32; 3] = [1, 30, 1000];
/// A tie that is longer than all of these is read to its end, or up to this many alerts.
const MOST_READ: usize = 50_000;

/// Only the alerts of one run of one monitor are tied in both fields.
fn sorts(sort: Sort) -> Vec<Value> {
    let (field, kind) =
        if sort.field == "start_time" { ("monitor_id", "keyword") } else { ("start_time", "date") };
    vec![sort.to_json(), Sort { field, kind, descending: false }.to_json()]
}

fn are_tied(one: Option<&Hit<Alert>>, other: Option<&Hit<Alert>>) -> bool {
    one.zip(other).is_some_and(|(one, other)| one.sort.get(..2) == other.sort.get(..2))
}

/// Orders each tie by ID, and leaves only a page of the hits.
fn cut(mut searched: PluginHits<Alert>, page: Page) -> PluginHits<Alert> {
    let mut hits = std::mem::take(&mut searched.hits.hits);
    for tied in hits.chunk_by_mut(|one, other| are_tied(Some(one), Some(other))) {
        tied.sort_by(|one, other| one.id.cmp(&other.id));
    }
    searched.hits.hits = page.of(hits);
    searched
}

impl AlertSearch<'_> {
    /// `named` are the indexes to search in place of the plugin's own.
    pub(super) async fn search_page(&self, named: Option<&str>) -> Result<PluginHits<Alert>> {
        let (page, mut sorts) = (self.query.page, sorts(self.query.sort));
        let end = page.from.saturating_add(page.size);
        // A page past the cluster's window is left for the cluster to refuse.
        if page.size == 0 || end > MAX_WINDOW {
            return self.search(named, &self.body(page, &sorts)).await;
        }
        for margin in MARGINS {
            let from = page.from.saturating_sub(margin);
            let size = (end + margin).min(MAX_WINDOW) - from;
            let searched = self.search(named, &self.body(Page { from, size }, &sorts)).await?;
            let (hits, first, last) = (&searched.hits.hits, page.from - from, end - from - 1);
            let has_more = searched.hits.total > u64::from(from + size);
            let may_start_earlier = from > 0 && are_tied(hits.get(first as usize), hits.first());
            let may_end_later = has_more && are_tied(hits.get(last as usize), hits.last());
            if !may_start_earlier && !may_end_later {
                return Ok(cut(searched, Page { from: first, ..page }));
            }
        }

        sorts.push(json!({"_seq_no": "asc"}));
        let mut body = self.body(Page { from: 0, size: MAX_WINDOW }, &sorts);
        let mut searched = self.search(named, &body).await?;
        let hits = &mut searched.hits.hits;
        while hits.len() < MOST_READ.min(searched.hits.total as usize)
            && are_tied(hits.get(end as usize - 1), hits.last())
        {
            body["search_after"] = json!(hits.last().map(|hit| &hit.sort));
            let more = self.search(named, &body).await?.hits.hits;
            if more.is_empty() {
                break;
            }
            // An alert that is rewritten between two requests comes twice.
            let newer: HashSet<_> = more.iter().map(|hit| &hit.id).collect();
            hits.retain(|hit| !newer.contains(&hit.id));
            hits.extend(more);
        }
        Ok(cut(searched, page))
    }
}
