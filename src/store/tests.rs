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
