//! Runs a search over a collection by reading it through, keeping only the best page.

use serde_json::Value;

use super::{Collection, Record, Store};
use crate::core::error::{Code, Error, Result};
use crate::core::work::Stop;
use crate::expr::query::{Document, Mapping, Rank, Refusal, Search};

pub struct Matches {
    pub total: u64,
    /// Each body is already cut to the request's `_source`, and is null if none was wanted.
    pub page: Vec<(Record, Rank)>,
}

impl dyn Store {
    /// `view` gives a record as the caller may see it, if at all.
    pub async fn search(
        &self,
        collection: Collection,
        parent: Option<&str>,
        request: (&Value, Mapping),
        view: impl Fn(Record) -> Option<Record>,
    ) -> Result<Matches> {
        self.search_with([], collection, parent, request, view).await
    }

    /// The same over the stored records and some `more`.
    pub async fn search_with(
        &self,
        more: impl IntoIterator<Item = Record>,
        collection: Collection,
        parent: Option<&str>,
        (request, mapping): (&Value, Mapping),
        view: impl Fn(Record) -> Option<Record>,
    ) -> Result<Matches> {
        let search = Search::parse(request, mapping).map_err(|refusal| match refusal {
            Refusal::Shape(message) => Error::new(Code::WrongShape, message),
            Refusal::Value(message) => Error::invalid(message),
        })?;
        let wanted = search.from + search.size;
        let keep_best = |best: &mut Vec<(Record, Rank)>| {
            best.sort_by(|(a, a_rank), (b, b_rank)| {
                search.compare(a_rank, b_rank).then_with(|| (a.created, &a.id).cmp(&(b.created, &b.id)))
            });
            best.truncate(wanted);
        };
        let (mut total, mut best) = (0, Vec::new());
        let mut consider = |record| {
            let Some(record) = view(record) else { return };
            let Ok(Some(rank)) = search.rank(Document { id: &record.id, body: &record.body }, &Stop::NEVER)
            else {
                return;
            };
            total += 1;
            best.push((record, rank));
            if best.len() > wanted * 2 + 100 {
                keep_best(&mut best);
            }
        };
        more.into_iter().for_each(&mut consider);
        self.for_each(collection, parent, consider).await?;
        keep_best(&mut best);
        let page = best.into_iter().skip(search.from).map(|(mut record, rank)| {
            record.body = search.source_of(record.body.take(), &Stop::NEVER).unwrap_or_default();
            (record, rank)
        });
        Ok(Matches { total, page: page.collect() })
    }
}
