//! Reads any page of a list, though the cluster pages no further than 10,000.

use super::filter::Filter;
use super::listing::Listing;
use super::reader::{Reader, parse};
use crate::cluster::search::MAX_WINDOW;
use crate::core::error::{Error, Result};
use crate::core::gap::Notes;
use crate::expr::json::to_text;

const WINDOW: u64 = MAX_WINDOW as u64;
/// Each leap is two searches, and passes up to 10,000 rows.
const MOST_LEAPS: usize = 100;

impl Filter {
    /// Returns `size` matches after the first `skip`. `size` is at most 10,000.
    pub async fn page(&self, reader: &Reader<'_>, skip: u64, size: u64) -> Result<(Listing, Notes)> {
        let page = self.page_at_any_depth(reader, skip, size).await;
        page.map_err(|error| Error { message: self.reworded(&error.message), ..error })
    }

    /// The list is started anew at the last row within reach, until the page is within reach too.
    async fn page_at_any_depth(&self, reader: &Reader<'_>, skip: u64, size: u64) -> Result<(Listing, Notes)> {
        let mut start: Option<String> = None;
        // This many rows are sorted ahead of `start`.
        let mut passed = 0;
        for _ in 0..MOST_LEAPS {
            let offset = skip.saturating_sub(passed);
            if offset.saturating_add(size) <= WINDOW {
                let (listing, notes) = self.ask(reader, start.as_deref(), offset, size).await?;
                return Ok((Listing { total: listing.total + passed, skipped: skip, ..listing }, notes));
            }
            let (farthest, notes) = self.ask(reader, start.as_deref(), offset.min(WINDOW - 1), 1).await?;
            let total = farthest.total + passed;
            let Some(row) = farthest.items.first().filter(|_| skip < total) else {
                return Ok((Listing { total, items: Vec::new(), skipped: skip }, notes));
            };
            if farthest.total <= WINDOW {
                let (listing, notes) = self.ask(reader, start.as_deref(), offset, WINDOW - offset).await?;
                return Ok((Listing { total, skipped: skip, ..listing }, notes));
            }
            let key = to_text(&row[self.order.listed_field]);
            let remaining = self.ask(reader, Some(&key), 0, 0).await?.0.total;
            if remaining >= farthest.total {
                return Err(self.out_of_reach(&format!("More than {WINDOW} of them are tied at {key}")));
            }
            start = Some(key);
            passed = total - remaining;
        }
        Err(self.out_of_reach("That is too far down the list"))
    }

    fn out_of_reach(&self, reason: &str) -> Error {
        let plural = self.subject.plural();
        Error::invalid(format!(
            "These {plural} cannot be reached. {reason}. Narrow the filters, or sort another way."
        ))
    }

    async fn ask(
        &self,
        reader: &Reader<'_>,
        start: Option<&str>,
        skip: u64,
        size: u64,
    ) -> Result<(Listing, Notes)> {
        let (json, notes) = self.ask_for_json(reader, start, skip, size).await?;
        Ok((parse(&json)?, notes))
    }

    /// Returns the tool's own JSON, for the first page.
    pub async fn json(&self, reader: &Reader<'_>, size: u64) -> Result<String> {
        match self.ask_for_json(reader, None, 0, size).await {
            Ok((json, _)) => Ok(json),
            Err(error) => Err(Error { message: self.reworded(&error.message), ..error }),
        }
    }

    async fn ask_for_json(
        &self,
        reader: &Reader<'_>,
        start: Option<&str>,
        skip: u64,
        size: u64,
    ) -> Result<(String, Notes)> {
        let mut parameters = self.parameters();
        parameters.insert("startIndex".to_owned(), skip.to_string());
        parameters.insert("size".to_owned(), size.to_string());
        if let Some(start) = start {
            parameters.insert("sortFrom".to_owned(), start.to_owned());
        }
        reader.ask_for_text(self.subject.tool(), parameters).await
    }
}
