//! Marks the records that masthand has taken over from a cluster's own ML Commons. The cluster keeps its
//! originals, and the marks keep those from standing in for records that were changed or deleted here.

use std::collections::HashSet;

use super::caller::Caller;
use crate::core::error::{Error, Result};
use crate::core::id::of_content;
use crate::store::{Collection, RawRecord, Selection, Store};

/// A mark is an empty record among the settings. Its ID is a hash, so it tells nothing of what was deleted.
fn mark_id(collection: Collection, id: &str) -> String {
    format!("{}:{}", marks_parent(collection), of_content(id))
}

fn marks_parent(collection: Collection) -> String {
    format!("imported-{}", collection.name())
}

pub async fn mark(store: &(dyn Store + 'static), collection: Collection, ids: &[String]) -> Result<()> {
    let new_mark = |id: &String| RawRecord {
        id: mark_id(collection, id),
        parent: Some(marks_parent(collection)),
        ..RawRecord::new("{}".to_owned())
    };
    store.create_all(Collection::Settings, ids.iter().map(new_mark).collect()).await.map(drop)
}

/// Returns those of the IDs that are marked.
pub async fn marked(
    store: &(dyn Store + 'static),
    collection: Collection,
    ids: &[String],
) -> Result<HashSet<String>> {
    let wanted: Vec<_> = ids.iter().map(|id| mark_id(collection, id)).collect();
    let found = store.existing(Collection::Settings, &wanted).await?;
    Ok(ids.iter().zip(&wanted).filter(|(_, mark)| found.contains(*mark)).map(|(id, _)| id.clone()).collect())
}

pub async fn is_marked(store: &dyn Store, collection: Collection, id: &str) -> Result<bool> {
    Ok(store.read_one(Collection::Settings, &mark_id(collection, id)).await?.is_some())
}

pub async fn has_marks(store: &dyn Store, collection: Collection) -> Result<bool> {
    let marks = Selection::of(Collection::Settings).children_of(&marks_parent(collection));
    Ok(!store.list(&marks).await?.is_empty())
}

/// Adds to an error that a record is missing how to import it, unless it has been imported before.
/// `kind` starts its route in ML Commons.
pub async fn with_advice(
    store: &dyn Store,
    missing: Error,
    (collection, kind): (Collection, &str),
    id: &str,
    caller: &Caller,
) -> Error {
    match is_marked(store, collection, id).await {
        Ok(true) => missing,
        Ok(false) => caller.advise_import(missing, kind, id).await,
        Err(error) => error,
    }
}
