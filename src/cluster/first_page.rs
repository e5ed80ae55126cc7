//! Makes the first page of a large search cheap for the cluster when it is asked for again.
//!
//! The repeat asks for no hits, and for the page as an aggregation, so that the cluster's request cache
//! can serve it. Every refresh clears that cache, so the aggregation also sorts only the documents
//! that come no later than where the page last ended. Those are the start of the whole order, so if
//! they fill the page, it is the same page. If they do not, the search is sent as it was written.

use http::StatusCode;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::page_ends::PageEnd;
use super::search::{Hit, Hits, TopHits};
use super::session::Session;
use crate::core::error::{Code, Error, Result};

/// A search of fewer documents than this has little to gain.
const FEWEST_MATCHES: u64 = 1000;
/// An aggregation lists at most 100 hits by default, and one more than the page shows a tie at its edge.
const LARGEST_PAGE: u64 = 99;
/// A search with any other member is sent as it is, because the aggregation would leave that out.
const UNDERSTOOD: [&str; 7] = ["query", "sort", "from", "size", "version", "track_total_hits", "aggs"];

/// A search for the first page of a sorted list.
struct FirstPage<'a> {
    body: &'a Value,
    size: usize,
    sort_field: &'a str,
    sort_options: &'a Value,
}

enum Attempt<T> {
    Answered(Hits<T>),
    /// Documents have left the page, so it now ends later.
    FellShort,
    Unusable,
}

#[derive(Deserialize)]
#[serde(bound = "T: DeserializeOwned")]
struct Aggregations<T> {
    first_page: Candidates<T>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
struct Candidates<T> {
    best: TopHits<T>,
}

impl Session {
    /// Returns what [`Session::search`] returns.
    pub(super) async fn search_page<T: DeserializeOwned>(
        &self,
        target: &str,
        body: &Value,
    ) -> Result<Hits<T>> {
        let Some(page) = FirstPage::of(body) else { return self.search(target, body).await };
        let key = self.cluster.page_ends.key_of((self.fingerprint(), target, body));
        let by_search = &self.cluster.page_ends.by_search;
        let known = by_search.get(&key);
        let hits = match &known {
            None => self.search(target, body).await?,
            Some(PageEnd::Unusable) => return self.search(target, body).await,
            Some(PageEnd::At(end)) => match self.search_up_to(end, target, &page).await {
                Ok(Attempt::Answered(hits)) => hits,
                Ok(Attempt::FellShort) => {
                    let hits = self.search(target, body).await?;
                    // If the page has not moved, the range does not match what is sorted, as with a masked field.
                    if page.end_of(&hits) == known {
                        by_search.insert(key, PageEnd::Unusable);
                        return Ok(hits);
                    }
                    hits
                }
                Ok(Attempt::Unusable) => {
                    by_search.insert(key, PageEnd::Unusable);
                    return self.search(target, body).await;
                }
                Err(error) => {
                    by_search.insert(key, PageEnd::Unusable);
                    return Err(error);
                }
            },
        };
        match page.end_of(&hits) {
            end if end == known => {}
            Some(end) => by_search.insert(key, end),
            None => by_search.invalidate(&key),
        }
        Ok(hits)
    }

    async fn search_up_to<T: DeserializeOwned>(
        &self,
        end: &Value,
        target: &str,
        page: &FirstPage<'_>,
    ) -> Result<Attempt<T>> {
        let found = match self.aggregate::<T, Aggregations<T>>(target, &page.as_aggregation(end)).await {
            Ok(found) => found,
            Err(error) if is_cluster_in_trouble(&error) => return Err(error),
            Err(_) => return Ok(Attempt::Unusable),
        };
        let Some(Aggregations { first_page, others }) = found.aggregations else {
            return Ok(Attempt::FellShort);
        };
        let mut hits = first_page.best.into_hits();
        if hits.len() < page.size {
            return Ok(Attempt::FellShort);
        }
        // Only the order of the shards settles such a tie, and a search for hits may take them in another.
        if page.leaves_ties_to_the_cluster() && hits.windows(2).any(|pair| pair[0].sort == pair[1].sort) {
            return Ok(Attempt::Unusable);
        }
        hits.truncate(page.size);
        let aggregations = if others.is_empty() { Value::Null } else { others.into() };
        Ok(Attempt::Answered(Hits { total: found.total, hits, shards: found.shards, aggregations }))
    }
}

/// A cluster that is silent or overloaded is not sent a second, dearer search. The plugins report a timeout as 408.
fn is_cluster_in_trouble(error: &Error) -> bool {
    matches!(error.code, Code::Timeout | Code::Unreachable)
        || matches!(error.status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

impl<'a> FirstPage<'a> {
    fn of(body: &'a Value) -> Option<Self> {
        let size = body["size"].as_u64().filter(|size| (1..=LARGEST_PAGE).contains(size))?;
        let (sort_field, sort_options) = body["sort"][0].as_object()?.iter().next()?;
        let is_understood = body.as_object()?.keys().all(|member| UNDERSTOOD.contains(&member.as_str()))
            && sort_options["unmapped_type"].is_string();
        (is_understood && body["from"] == 0).then_some(Self {
            body,
            size: size as usize,
            sort_field,
            sort_options,
        })
    }

    /// A search that does not ask for this last resort orders its ties itself, as that of alerts does.
    fn leaves_ties_to_the_cluster(&self) -> bool {
        self.body["sort"].as_array().into_iter().flatten().any(|sort| sort.get("_seq_no").is_some())
    }

    /// A document without the field sorts last, by a null or an extreme number, which no range would match.
    fn end_of<T>(&self, found: &Hits<T>) -> Option<PageEnd> {
        let last: &Hit<T> = found.hits.get(self.size - 1).filter(|_| found.total >= FEWEST_MATCHES)?;
        let is_present = match last.sort.first()? {
            Value::String(_) => self.sort_options["unmapped_type"] == "keyword",
            Value::Number(number) => !matches!(number.as_i64(), Some(i64::MIN | i64::MAX)),
            _ => false,
        };
        is_present.then(|| PageEnd::At(last.sort[0].clone()))
    }

    fn as_aggregation(&self, end: &Value) -> Value {
        let bound = if self.sort_options["order"] == "desc" { "gte" } else { "lte" };
        let mut range = json!({bound: end});
        if self.sort_options["unmapped_type"] == "date" {
            range["format"] = "epoch_millis".into();
        }
        let best = json!({"size": self.size + 1, "sort": self.body["sort"], "version": self.body["version"] == true});
        let mut body = json!({"size": 0, "track_total_hits": true, "query": self.body["query"], "aggs": self.body["aggs"]});
        body["aggs"]["first_page"] =
            json!({"filter": {"range": {self.sort_field: range}}, "aggs": {"best": {"top_hits": best}}});
        body
    }
}
