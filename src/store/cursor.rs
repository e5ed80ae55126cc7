//! Reads a selection of any size, while holding only one page of it.

use super::backend::Store;
use super::record::{Collection, RawRecord, Record};
use super::selection::{LISTING_LENGTH, Listed, Selection, take_page};
use crate::core::error::Result;

/// A cursor meets each record that exists for the whole read exactly once. It may or may not meet
/// those that are created or deleted meanwhile.
pub struct Cursor<'a> {
    store: &'a dyn Store,
    /// What has not been listed yet. It is `None` once the last listing has been made.
    unlisted: Option<Selection>,
    collection: Collection,
    /// What has been listed, but not read.
    listing: Vec<Listed>,
    /// What has been read, but not returned.
    page: std::vec::IntoIter<RawRecord>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(store: &'a dyn Store, selection: Selection) -> Self {
        Self {
            store,
            collection: selection.collection,
            unlisted: Some(selection),
            listing: Vec::new(),
            page: Vec::new().into_iter(),
        }
    }

    pub async fn next(&mut self) -> Result<Option<Record>> {
        if self.page.len() == 0 {
            self.page = self.next_page().await?.unwrap_or_default().into_iter();
        }
        self.page.next().map(|raw| raw.parse()).transpose()
    }

    /// Returns at least one record and at most `PAGE_BYTES`, or `None` at the end.
    pub async fn next_page(&mut self) -> Result<Option<Vec<RawRecord>>> {
        let mut page: Vec<_> = self.page.by_ref().collect();
        // Every record of a page may have been deleted since it was listed.
        while page.is_empty() {
            if self.listing.is_empty() {
                let Some(listing) = self.next_listing().await? else { return Ok(None) };
                self.listing = listing;
            }
            page = self.store.read(self.collection, take_page(&mut self.listing)).await?;
        }
        Ok(Some(page))
    }

    /// Returns at least one entry, or `None` at the end.
    pub(super) async fn next_listing(&mut self) -> Result<Option<Vec<Listed>>> {
        let Some(selection) = &mut self.unlisted else { return Ok(None) };
        let listing = self.store.list(selection).await?;
        match listing.get(LISTING_LENGTH - 1) {
            Some(last) => selection.after = Some(last.position.clone()),
            None => self.unlisted = None,
        }
        Ok(if listing.is_empty() { None } else { Some(listing) })
    }
}
