//! Finding and correcting a store's own bookkeeping of a collection.

use waypost::store::{Collection, Store, Table};

use super::race;
use crate::support::backend::Backend;

on_every_store!(
    wrong_bookkeeping_is_reported_by_a_dry_run_and_corrected_by_a_real_one,
    a_collection_without_records_or_without_bookkeeping_is_found,
    recounts_are_exact_beside_writers_and_other_recounts,
);

/// This is more than one step of a recount on Redis.
const RECORDS: usize = 700;

fn things() -> Collection {
    Collection::named("things")
}

async fn insert_records(store: &dyn Store) {
    let records = (0..RECORDS).map(|index| (format!("{index:03}"), None, Some(index)));
    Table::new(store, things()).swap(records).await.unwrap();
}

async fn assert_recount_corrects_it(store: &dyn Store, expected_records: usize) {
    assert_eq!(store.collections().await.unwrap(), ["things"]);
    for _ in 0..2 {
        assert!(store.recount(&things(), true).await.unwrap(), "a dry run must change nothing");
    }
    assert!(store.recount(&things(), false).await.unwrap());
    assert_bookkeeping_is_right(store, expected_records).await;
}

async fn assert_bookkeeping_is_right(store: &dyn Store, expected_records: usize) {
    assert!(!store.recount(&things(), true).await.unwrap());
    let table = Table::<usize>::new(store, things());
    assert_eq!(table.count().await.unwrap(), expected_records as u64);
    assert_eq!(table.values("").await.unwrap(), Vec::from_iter(0..expected_records));
}

async fn wrong_bookkeeping_is_reported_by_a_dry_run_and_corrected_by_a_real_one(backend: Backend) {
    let store = backend.open().await;
    assert_bookkeeping_is_right(&*store, 0).await;
    insert_records(&*store).await;
    assert_bookkeeping_is_right(&*store, RECORDS).await;

    for (sql, redis) in [
        ("UPDATE collections SET size = size - 2", "ZREM ufus:order:{things} 007 650"),
        ("UPDATE collections SET size = size + 1", "ZADD ufus:order:{things} 0 extra"),
        ("UPDATE collections SET size = -5", "ZADD ufus:order:{things} 9 300"),
    ] {
        backend.write(sql, redis).await;
        assert_recount_corrects_it(&*store, RECORDS).await;
    }
}

async fn a_collection_without_records_or_without_bookkeeping_is_found(backend: Backend) {
    let store = backend.open().await;
    insert_records(&*store).await;
    backend.write("DELETE FROM collections", "DEL ufus:order:{things}").await;
    assert_recount_corrects_it(&*store, RECORDS).await;

    backend.write("DELETE FROM records", "DEL ufus:records:{things}").await;
    assert_recount_corrects_it(&*store, 0).await;
    assert!(store.collections().await.unwrap().is_empty());
}

async fn recounts_are_exact_beside_writers_and_other_recounts(backend: Backend) {
    const TASKS: usize = 12;
    let store = backend.open().await;
    insert_records(&*store).await;
    backend.write("UPDATE collections SET size = 3", "DEL ufus:order:{things}").await;

    race(&backend, TASKS, async |store, task| {
        let table = Table::new(&*store, things());
        let index = RECORDS + task;
        let temporary_key = format!("temporary-{task}");
        table.insert(&temporary_key, 0).await.unwrap();
        store.recount(&things(), false).await.unwrap();
        table.insert(&index.to_string(), index).await.unwrap();
        table.remove(&temporary_key).await.unwrap();
    })
    .await;
    assert_bookkeeping_is_right(&*store, RECORDS + TASKS).await;
}
