use serde_json::json;
use tempfile::TempDir;

use super::Collection::Agents;
use super::*;

#[tokio::test]
async fn a_record_is_read_back_whole_after_reopening() {
    let folder = TempDir::new().unwrap();
    let body = json!({"z": 0.9403051246569198, "a": ["é\0", null]});
    let mut record = Record { owner: Some("ana".into()), parent: Some("p".into()), ..Record::new(body) };
    record.revision = Sqlite::open(folder.path()).unwrap().create(Agents, &record).await.unwrap().unwrap();

    let store = Sqlite::open(folder.path()).unwrap();
    assert_eq!(store.create(Agents, &record).await.unwrap(), None);
    assert_eq!(store.get(Agents, &record.id).await.unwrap().as_ref(), Some(&record));
    assert_eq!(store.delete(Agents, &record.id).await.unwrap(), Some(Revision { version: 2, seq_no: 1 }));
    assert_eq!(store.delete(Agents, &record.id).await.unwrap(), None);
    assert_eq!(store.get(Agents, &record.id).await.unwrap(), None);
}

#[test]
fn a_folder_in_use_or_from_a_newer_release_is_refused() {
    let folder = TempDir::new().unwrap();
    let refusal = || Sqlite::open(folder.path()).err().unwrap().to_string();
    let first = Sqlite::open(folder.path()).unwrap();
    assert!(refusal().contains("another masthand"));
    drop(first);

    rusqlite::Connection::open(folder.path().join("masthand.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    assert!(refusal().contains("newer masthand"));
}

#[tokio::test(flavor = "multi_thread")]
async fn conflicting_updates_all_land() {
    let folder = TempDir::new().unwrap();
    let store: &dyn Store = &Sqlite::open(folder.path()).unwrap();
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

#[tokio::test]
async fn children_are_visited_across_batches_and_deleted_together() {
    let folder = TempDir::new().unwrap();
    let store: &dyn Store = &Sqlite::open(folder.path()).unwrap();
    for n in 0..250 {
        let parent = Some(if n < 240 { "a" } else { "b" }.to_owned());
        store.insert(Collection::Messages, Record { parent, ..Record::new(json!(n)) }).await.unwrap();
    }
    let count = async |parent| {
        let mut count = 0;
        store.for_each(Collection::Messages, parent, |_| count += 1).await.unwrap();
        count
    };
    assert_eq!((count(Some("a")).await, count(None).await), (240, 250));
    store.delete_children(Collection::Messages, "a").await.unwrap();
    assert_eq!(count(None).await, 10);
}
