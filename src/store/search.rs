//! Runs a search by reading its records a page at a time, and keeping only the best.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use super::backend::Store;
use super::record::Record;
use super::selection::Selection;
use super::shortlist::{Shortlist, Window};
use crate::core::error::{Code, Error, Result};
use crate::core::work;
use crate::expr::query::{Document, Mapping, Rank, Refusal, Search, Tally};

pub struct SearchRequest<'a> {
    pub selection: Selection,
    /// The body is in OpenSearch's query language.
    pub body: &'a Value,
    pub mapping: Mapping,
    pub time_limit: Duration,
}

impl SearchRequest<'_> {
    fn parse(&self) -> Result<Arc<Search>> {
        Search::parse(self.body, self.mapping).map(Arc::new).map_err(|refusal| match refusal {
            Refusal::Shape(message) => Error::new(Code::WrongShape, message),
            Refusal::Value(message) => Error::invalid(message),
        })
    }
}

pub struct Matches {
    pub total: u64,
    /// Each body is already cut to the request's `_source`, and is null if none was wanted.
    pub page: Vec<(Record, Rank)>,
    pub aggregations: Map<String, Value>,
}

/// A record that is searched together with the stored ones.
pub struct Unstored {
    pub record: Record,
    /// This is set if the record is already known to match, as one that a cluster found is.
    pub score: Option<f64>,
}

impl dyn Store {
    /// `view` returns a record as the caller may see it, or `None` if they may not.
    pub async fn search(
        &self,
        request: SearchRequest<'_>,
        view: impl Fn(Record) -> Option<Record> + Sync,
    ) -> Result<Matches> {
        self.search_with(Vec::new(), request, view).await
    }

    /// Searches some records that are not stored together with those that are.
    pub async fn search_with(
        &self,
        unstored: Vec<Unstored>,
        request: SearchRequest<'_>,
        view: impl Fn(Record) -> Option<Record> + Sync,
    ) -> Result<Matches> {
        let searching = self.run_search(request.parse()?, unstored, request.selection, &view);
        work::within_run_timeout(request.time_limit, searching).await
    }

    /// Calls `visit` with every record that matches, however many there are.
    pub async fn visit_matches(
        &self,
        request: SearchRequest<'_>,
        mut visit: impl FnMut(Record),
    ) -> Result<()> {
        let search = request.parse()?;
        let mut cursor = self.select(request.selection);
        let visiting = async {
            while let Some(page) = cursor.next_page().await? {
                let records = page.iter().map(|raw| Ok((raw.parse()?, None))).collect::<Result<_>>()?;
                for (record, _) in matching(&search, records).await? {
                    visit(record);
                }
            }
            Ok(())
        };
        work::within_run_timeout(request.time_limit, visiting).await
    }

    async fn run_search(
        &self,
        search: Arc<Search>,
        mut unstored: Vec<Unstored>,
        selection: Selection,
        view: &(dyn Fn(Record) -> Option<Record> + Sync),
    ) -> Result<Matches> {
        // A stored record takes the place of a cluster's that has its ID.
        let of_cluster = unstored.iter().filter(|found| found.score.is_some());
        let ids: Vec<_> = of_cluster.map(|found| found.record.id.clone()).collect();
        let stored = self.existing(selection.collection, &ids).await?;
        unstored.retain(|found| !stored.contains(&found.record.id));

        let window = Window { skip: search.from, take: search.size };
        let mut shortlist = Shortlist::new(window, |a: &Rank, b: &Rank| search.compare(a, b));
        let mut tally = Tally::default();
        let visible = |Unstored { record, score }| Some((view(record)?, score));
        for (record, mut rank) in
            matching(&search, unstored.into_iter().filter_map(visible).collect()).await?
        {
            rank.count_in(&mut tally);
            shortlist.offer_unstored(record, rank);
        }

        let collection = selection.collection;
        let mut cursor = self.select(selection);
        while let Some(page) = cursor.next_page().await? {
            let mut visible = Vec::new();
            for raw in page {
                if let Some(record) = view(raw.parse()?) {
                    visible.push((record, None));
                }
            }
            for (record, mut rank) in matching(&search, visible).await? {
                rank.count_in(&mut tally);
                shortlist.offer(record, rank);
            }
        }

        let total = shortlist.offered() as u64;
        let mut page = Vec::new();
        for winner in shortlist.into_winners()? {
            if let Some(record) = winner.record {
                page.push((record, winner.rank));
            } else if let Some(record) = self.get(collection, &winner.position.id).await?.and_then(&view) {
                // The record may have changed, so it has to match again.
                page.append(&mut matching(&search, vec![(record, None)]).await?);
            }
        }
        Ok(Matches { total, page, aggregations: search.aggregations(tally) })
    }
}

/// Returns the records that match, with their bodies cut to `_source`. One that comes with a score matches.
async fn matching(search: &Arc<Search>, records: Vec<(Record, Option<f64>)>) -> Result<Vec<(Record, Rank)>> {
    if records.is_empty() {
        return Ok(Vec::new());
    }
    let search = search.clone();
    work::run(move |stop| {
        let mut matches = Vec::new();
        for (mut record, score) in records {
            let document = Document { id: record.short_id(), body: &record.body };
            let rank = match score {
                Some(score) => Some(search.rank_of_match(document, score)),
                None => search.rank(document, stop)?,
            };
            if let Some(rank) = rank {
                record.body = search.source_of(record.body, stop)?;
                matches.push((record, rank));
            }
        }
        Ok(matches)
    })
    .await
}
