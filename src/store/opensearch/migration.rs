//! Makes the first release's documents searchable by time, owner and size.
//!
//! That release indexed only `id` and `parent`. A field that is mapped later is indexed only in the
//! documents written after that, so each older one is written again with its body untouched. This
//! can be interrupted, and can run on several replicas at once.

use serde_json::json;

use super::index::{Index, Operation};
use crate::core::error::Result;
use crate::store::selection::{PAGE_BYTES, take_page};

/// This costs one search if there is nothing to do.
pub async fn migrate(index: &Index<'_>) -> Result<()> {
    let outdated = json!({"query": {"bool": {"must_not": {"exists": {"field": "bytes"}}}}, "sort": "_doc"});
    loop {
        let mut listing = index.list(outdated.clone()).await?;
        if listing.is_empty() {
            return Ok(());
        }
        index.update_mappings().await?;

        let mut batch = Vec::new();
        let mut bytes = 0;
        while !listing.is_empty() {
            for mut document in index.get_all(&take_page(&mut listing)).await? {
                document.source.bytes = document.source.body.len();
                bytes += document.source.bytes;
                batch.push(Operation::Replace(document));
                if bytes >= PAGE_BYTES {
                    index.write(&std::mem::take(&mut batch)).await?;
                    bytes = 0;
                }
            }
        }
        if !batch.is_empty() {
            index.write(&batch).await?;
        }
    }
}
