//! One suite, which every store has to pass.

use std::time::Duration;

use serde_json::json;
use tempfile::TempDir;

use super::Collection::{Agents, Messages};
use super::*;
use crate::cluster::{Clusters, Credentials, Options};

fn passes_the_suite(store: &(dyn Store + 'static)) {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        an_empty_store_has_nothing(store).await;
        a_write_is_read_back_whole_at_once(store).await;
        conflicting_updates_all_land(store).await;
        children_are_visited_across_batches_and_deleted_together(store).await;
    });
}

#[test]
fn sqlite() {
    let folder = TempDir::new().unwrap();
    passes_the_suite(&Sqlite::open(folder.path()).unwrap());
}

#[test]
fn opensearch() {
    let node = devcluster::Node::start().unwrap();
    let options = Options {
        nodes: vec![node.api.url().parse().unwrap()],
        timeout: Duration::from_secs(120),
        pass_through_timeout: Duration::ZERO,
        read_only: false,
        direct_reads: false,
        ca: None,
        insecure: false,
        credentials: Credentials::Own(None),
        certificate: None,
        mutes: Vec::new(),
        limits: Default::default(),
    };
    passes_the_suite(&OpenSearch(Clusters::new(options, Default::default()).unwrap().session(None, None)));
}

async fn an_empty_store_has_nothing(store: &(dyn Store + 'static)) {
    for id in ["absent", "_search", "..", "a/b"] {
        assert_eq!(store.get(Agents, id).await.unwrap(), None);
        assert_eq!(store.delete(Agents, id).await.unwrap(), None);
    }
    assert_eq!(store.scan(Agents, None, "").await.unwrap(), []);
    store.delete_children(Messages, "absent").await.unwrap();
}

async fn a_write_is_read_back_whole_at_once(store: &(dyn Store + 'static)) {
    let body = json!({"z": 0.9403051246569198, "a": ["é\0", null], "": {"a.b": 1}});
    let mut record = Record {
        id: "_odd/id ?".into(),
        owner: crate::core::owner::Owner::User("ana".into()),
        parent: Some("p".into()),
        ..Record::new(body)
    };
    record.revision = store.create(Agents, &record).await.unwrap().unwrap();
    assert_eq!(store.create(Agents, &record).await.unwrap(), None);
    assert_eq!(store.get(Agents, &record.id).await.unwrap().as_ref(), Some(&record));
    assert_eq!(store.scan(Agents, Some("p"), "").await.unwrap(), [record.clone()]);
    assert_eq!(store.delete(Agents, &record.id).await.unwrap().unwrap().version, 2);
    assert_eq!(store.replace(Agents, &record).await.unwrap(), None);
    assert_eq!(store.delete(Agents, &record.id).await.unwrap(), None);
    assert_eq!(store.scan(Agents, None, "").await.unwrap(), []);
}

async fn conflicting_updates_all_land(store: &(dyn Store + 'static)) {
    let id = store.insert(Agents, Record::new(json!(0))).await.unwrap();
    let stale = store.get(Agents, &id).await.unwrap().unwrap();
    let increment = |record: &mut Record| {
        record.body = (record.body.as_i64().unwrap() + 1).into();
        Ok(())
    };
    futures_util::future::try_join_all((0..20).map(|_| store.update(Agents, &id, increment))).await.unwrap();
    assert_eq!(store.replace(Agents, &stale).await.unwrap(), None);
    assert_eq!(store.get(Agents, &id).await.unwrap().unwrap().body, 20);
}

async fn children_are_visited_across_batches_and_deleted_together(store: &(dyn Store + 'static)) {
    let child =
        |n| Record { parent: Some(if n < 240 { "a" } else { "b" }.to_owned()), ..Record::new(json!(n)) };
    futures_util::future::try_join_all((0..250).map(|n| store.insert(Messages, child(n)))).await.unwrap();
    let count = async |parent| {
        let mut count = 0;
        store.for_each(Messages, parent, |_| count += 1).await.unwrap();
        count
    };
    assert_eq!((count(Some("a")).await, count(None).await), (240, 250));
    store.delete_children(Messages, "a").await.unwrap();
    assert_eq!(count(None).await, 10);
}
