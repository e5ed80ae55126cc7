//! One suite, which every store has to pass.

use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Collection::{Agents, Memories, Messages, Tasks};
use super::cipher::Cipher;
use super::*;
use crate::cluster::{Credentials, Options};
use crate::core::owner::Owner;

type AnyStore = dyn Store + 'static;

async fn passes_the_suite(store: &AnyStore) {
    an_empty_store_has_nothing(store).await;
    a_write_is_read_back_whole_at_once(store).await;
    conflicting_updates_all_land(store).await;
    selections_are_read_in_order_across_listings(store).await;
    pages_are_bounded_by_bytes(store).await;
}

#[tokio::test]
async fn sqlite() {
    let folder = TempDir::new().unwrap();
    passes_the_suite(&Sqlite::open(folder.path()).unwrap()).await;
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
        limits: Default::default(),
    };
    // With a key, the suite covers both plain and encrypted collections.
    let store = OpenSearch::new(options, Some(Cipher::new(&"key".into()))).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(passes_the_suite(&store));
}

async fn bodies(store: &AnyStore, selection: Selection) -> Vec<Value> {
    let mut cursor = store.select(selection);
    let mut bodies = Vec::new();
    while let Some(record) = cursor.next().await.unwrap() {
        bodies.push(record.body);
    }
    bodies
}

async fn an_empty_store_has_nothing(store: &AnyStore) {
    store.prepare().await.unwrap();
    for id in ["absent", "_search", "..", "a/b"] {
        assert_eq!(store.get(Agents, id).await.unwrap(), None);
        assert_eq!(store.delete(Agents, id).await.unwrap(), None);
    }
    assert!(bodies(store, Selection::of(Agents).in_order(Order::NewestFirst)).await.is_empty());
    assert_eq!(store.delete_selected(Selection::of(Messages).children_of("absent")).await.unwrap(), 0);
}

async fn a_write_is_read_back_whole_at_once(store: &AnyStore) {
    for collection in [Agents, Memories] {
        let body = json!({"z": 0.9403051246569198, "a": ["é\0\n", null], "": {"a.b": 1}});
        let mut record = Record {
            id: "_odd/id ?\"\n".into(),
            owner: Owner::User("ana".into()),
            parent: Some("p".into()),
            ..Record::new(body)
        };
        record.revision = store.create(collection, &record).await.unwrap().unwrap();
        assert_eq!(store.create(collection, &record).await.unwrap(), None);
        assert_eq!(store.get(collection, &record.id).await.unwrap().as_ref(), Some(&record));
        let mut children = store.select(Selection::of(collection).children_of("p"));
        assert_eq!(children.next_page().await.unwrap().unwrap(), [record.to_raw()]);

        assert_eq!(store.delete(collection, &record.id).await.unwrap().unwrap().version, 2);
        assert_eq!(store.write_one(collection, Change::Replace(record.to_raw())).await.unwrap(), None);
        assert_eq!(store.delete(collection, &record.id).await.unwrap(), None);
        assert_eq!(store.count(Selection::of(collection)).await.unwrap(), 0);
    }
}

async fn conflicting_updates_all_land(store: &AnyStore) {
    let id = store.insert(Agents, Record::new(json!(0))).await.unwrap();
    let stale = store.get(Agents, &id).await.unwrap().unwrap();
    let increments = (0..20).map(|_| store.update_typed(Agents, &id, |count: &mut u32| *count += 1));
    futures_util::future::try_join_all(increments).await.unwrap();
    assert_eq!(store.write_one(Agents, Change::Replace(stale.to_raw())).await.unwrap(), None);
    assert_eq!(store.get(Agents, &id).await.unwrap().unwrap().body, 20);
}

async fn selections_are_read_in_order_across_listings(store: &AnyStore) {
    // Seven records share each time, so that a listing ends among equals.
    let record = |n: i64| Record {
        id: format!("{:04}", n * 37 % 2100),
        parent: Some(if n % 10 == 0 { "few" } else { "many" }.to_owned()),
        owner: if n % 3 == 0 { Owner::Operator } else { Owner::Key("pager".into()) },
        created: 1_800_000_000_000_000 + n / 7,
        ..Record::new(json!(n))
    };
    let mut records: Vec<_> = (0..2100).map(record).collect();
    let raw: Vec<_> = records.iter().map(Record::to_raw).collect();
    assert_eq!(store.create_all(Messages, raw[..50].to_vec()).await.unwrap(), 50);
    assert_eq!(store.create_all(Messages, raw).await.unwrap(), 2050);
    let all = || Selection::of(Messages);
    let expected = |records: &[Record], is_selected: &dyn Fn(&Record) -> bool| -> Vec<Value> {
        records.iter().filter(|record| is_selected(record)).map(|record| record.body.clone()).collect()
    };

    records.sort_by_key(|record| record.id.clone());
    assert_eq!(bodies(store, all()).await, expected(&records, &|_| true));
    for owner in [Owner::Operator, Owner::Key("pager".into()), Owner::Guest(String::new())] {
        let owned = Selection { owner: Some(owner.clone()), ..all() };
        assert_eq!(bodies(store, owned).await, expected(&records, &|record| record.owner == owner));
    }

    records.sort_by_key(Record::position);
    let period = record(70).created..record(1400).created;
    let during = all().created_in(period.clone()).in_order(Order::OldestFirst);
    assert_eq!(bodies(store, during).await, expected(&records, &|record| period.contains(&record.created)));

    records.reverse();
    let latest = all().children_of("many").in_order(Order::NewestFirst);
    assert_eq!(
        bodies(store, latest).await,
        expected(&records, &|record| record.parent.as_deref() == Some("many"))
    );
    let rest = Selection { after: Some(records[2089].position()), ..all().in_order(Order::NewestFirst) };
    assert_eq!(bodies(store, rest).await, expected(&records[2090..], &|_| true));

    assert_eq!(store.delete_selected(all().created_in(i64::MIN..period.start)).await.unwrap(), 70);
    assert_eq!(store.delete_selected(all().children_of("many")).await.unwrap(), 1827);
    assert_eq!(store.count(all()).await.unwrap(), 203);
}

async fn pages_are_bounded_by_bytes(store: &AnyStore) {
    let sizes = [PAGE_BYTES / 3, PAGE_BYTES / 3, PAGE_BYTES + 1, 1, 1];
    let records = sizes
        .iter()
        .enumerate()
        .map(|(n, size)| Record { id: n.to_string(), ..Record::new("1".repeat(*size)) });
    // Agents are not encrypted, which takes long in a build without optimisation.
    store.delete_selected(Selection::of(Agents)).await.unwrap();
    store.create_all(Agents, records.collect()).await.unwrap();
    let mut cursor = store.select(Selection::of(Agents));
    let mut lengths = Vec::new();
    while let Some(page) = cursor.next_page().await.unwrap() {
        lengths.push(page.len());
    }
    assert_eq!(lengths, [2, 1, 2]);
}

#[tokio::test]
async fn winners_that_were_too_large_to_hold_are_read_again() {
    let store: &AnyStore = &Sqlite::in_memory().unwrap();
    let mut shortlist = Shortlist::new(Window { skip: 1, take: 2 }, |a: &usize, b: &usize| b.cmp(a));
    for rank in 0..20 {
        let record = Record::new(json!(rank));
        store.create(Tasks, &record).await.unwrap();
        // What is offered differs from what is stored, to show which of the two is returned.
        shortlist.offer(record.with_body(json!("x".repeat(12 << 20))), rank);
    }
    assert_eq!(shortlist.offered(), 20);
    let page = shortlist.into_page::<usize>(store, Tasks).await.unwrap();
    assert_eq!(page.iter().map(|record| record.body).collect::<Vec<_>>(), [18, 17]);
}

#[tokio::test]
async fn a_page_of_results_that_is_too_large_is_refused() {
    let store: &AnyStore = &Sqlite::in_memory().unwrap();
    let mut shortlist = Shortlist::new(Window { skip: 0, take: usize::MAX }, <()>::cmp);
    for _ in 0..8 {
        shortlist.offer(Record::new(Value::String("x".repeat(33 << 20))), ());
    }
    let error = shortlist.into_page::<Value>(store, Tasks).await.unwrap_err();
    assert_eq!(error.message, "These 8 results come to more than 256 MB. Ask for fewer at a time.");
}
