//! Writes one document to an index of the watcher's own, finds it and deletes it.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use crate::cluster::{Request, Session};
use crate::core::error::{Code, Error, Result};
use crate::core::id::new_id;
use crate::triage::facts::indexes::CANARY_INDEX;
use crate::triage::facts::sample::OWN_SEARCHES;

/// Returns why the document did not come through, if it did not. `session` has to be one that may write.
pub async fn failure(session: &Session, timeout: Duration) -> Option<String> {
    let late = |_| Err(Error::new(Code::Timeout, format!("The cluster gave no answer within {timeout:?}.")));
    tokio::time::timeout(timeout, round_trip(&session.for_request()))
        .await
        .unwrap_or_else(late)
        .err()
        .map(|error| error.message)
}

async fn round_trip(session: &Session) -> Result<()> {
    let send = async |method: Method, route: String, body: Option<Value>| {
        session.fetch::<Value>(Request::new(method, format!("{CANARY_INDEX}{route}"), body.as_ref())).await
    };
    // A write would create the index too, but with a replica that a single node has no place for.
    match send(Method::GET, "/_settings/index.uuid?local=true".to_owned(), None).await {
        Err(error) if error.code == Code::IndexMissing => {
            // A template's pipelines are meant for other documents.
            let settings = json!({"number_of_shards": 1, "auto_expand_replicas": "0-1", "default_pipeline": "_none", "final_pipeline": "_none"});
            let body = json!({"settings": settings, "mappings": {"dynamic": false}});
            send(Method::PUT, String::new(), Some(body))
                .await
                .map_err(|error| error.during("Creating its index failed"))?;
        }
        known => drop(known.map_err(|error| error.during("Looking for its index failed"))?),
    }
    // The ID is always the same, so a document that could not be deleted is replaced by the next.
    let token = new_id();
    let written =
        send(Method::PUT, "/_doc/canary?refresh=true".to_owned(), Some(json!({"token": token}))).await;
    written.map_err(|error| error.during("Writing it failed"))?;
    // With segment replication, a refresh does not wait for the replica.
    let search = json!({"query": {"ids": {"values": ["canary"]}}, "stats": [OWN_SEARCHES]});
    let found = send(Method::POST, "/_search?preference=_primary".to_owned(), Some(search))
        .await
        .map_err(|error| error.during("Searching for it failed"))?;
    send(Method::DELETE, "/_doc/canary".to_owned(), None)
        .await
        .map_err(|error| error.during("Deleting it failed"))?;
    if found["hits"]["hits"][0]["_source"]["token"] != token {
        return Err(Error::new(Code::Failed, "It was written, but a search did not find it."));
    }
    Ok(())
}
