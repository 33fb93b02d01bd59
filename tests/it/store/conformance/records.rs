//! Records, and the typed tables on top of them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use waypost::store::{Change, Collection, StoreError, Swap, Table};

use super::race;
use crate::support::backend::Backend;

on_every_store!(
    a_record_changes_only_from_the_expected_value,
    records_are_scanned_in_byte_order_within_their_collection,
    no_racing_update_of_a_record_is_lost,
    a_long_list_of_mixed_swaps_is_answered_in_order,
    writes_keep_the_fields_that_a_newer_release_stored,
);

async fn a_record_changes_only_from_the_expected_value(backend: Backend) {
    let store = backend.open().await;
    let things = Collection { is_announced: true, ..Collection::named("things") };
    let keys = ["a key".to_owned(), "absent".to_owned()];
    for (expected, wanted, after) in [
        (Some("x"), Some("a"), None),
        (None, Some("a"), Some("a")),
        (None, Some("a"), Some("a")),
        (None, Some("b"), Some("a")),
        (Some("x"), None, Some("a")),
        (Some("a"), Some("b"), Some("b")),
        (Some("b"), None, None),
        (Some("b"), None, None),
    ] {
        let swap =
            Swap { key: keys[0].clone(), expected: expected.map(Into::into), wanted: wanted.map(Into::into) };
        assert_eq!(
            store.swap(&things, &[swap]).await.unwrap(),
            [wanted == after],
            "{expected:?} to {wanted:?}"
        );
        assert_eq!(store.records(&things, &keys).await.unwrap(), [after.map(Into::into), None]);
        assert_eq!(store.count(&things).await.unwrap(), u64::from(after.is_some()));
    }
    let changes = store.changes_from(1, 100).await.unwrap();
    let change = Change::Record { collection: "things".to_owned(), key: keys[0].clone() };
    assert!(changes.len() >= 3 && changes.iter().all(|(_, seen)| *seen == change), "{changes:?}");
}

async fn records_are_scanned_in_byte_order_within_their_collection(backend: Backend) {
    let store = backend.open().await;
    let table =
        |workspace: i64| Table::<usize>::new(&*store, Collection::named(&format!("things:{workspace}")));
    let mut keys: Vec<_> = ["1/B", "1/a", "1/a-b", "1/a.b", "1/ab", "1/é", "10/a"].map(String::from).into();
    keys.extend((0..1100).map(|index| format!("2/{index:04}")));
    table(1)
        .swap(keys.iter().enumerate().rev().map(|(index, key)| (key.clone(), None, Some(index))))
        .await
        .unwrap();
    table(2).insert("1/a", 99).await.unwrap();

    assert_eq!(table(1).values("1/").await.unwrap(), [0, 1, 2, 3, 4, 5]);
    assert_eq!(
        table(1).page("1/", "1/a", 2).await.unwrap(),
        [("1/a-b".to_owned(), 2), ("1/a.b".to_owned(), 3)]
    );
    assert_eq!(table(1).values("").await.unwrap(), Vec::from_iter(0..keys.len()));
    assert_eq!(table(1).get_many(&keys).await.unwrap(), Vec::from_iter((0..keys.len()).map(Some)));
    assert_eq!(table(2).count().await.unwrap(), 1);
    assert!(table(3).values("").await.unwrap().is_empty());
    assert_eq!(store.latest_change().await.unwrap(), 0, "these collections are not followed");
}

async fn no_racing_update_of_a_record_is_lost(backend: Backend) {
    race(&backend, 20, async |store, index| {
        let add = |all: Option<Vec<usize>>| {
            Ok::<_, StoreError>(Some([all.unwrap_or_default(), vec![index]].concat()))
        };
        Table::new(&*store, Collection::named("lists")).update("one", add).await.unwrap();
    })
    .await;
    let all = Table::<HashSet<usize>>::new(&*backend.open().await, Collection::named("lists"))
        .get("one")
        .await
        .unwrap();
    assert_eq!(all, Some((0..20).collect()));
}

async fn a_long_list_of_mixed_swaps_is_answered_in_order(backend: Backend) {
    let store = backend.open().await;
    let table = Table::<u8>::new(&*store, Collection::named("things"));
    struct Case {
        before: Option<u8>,
        /// Each swap has the expected value, the wanted value, and whether it must succeed.
        swaps: Vec<(Option<u8>, Option<u8>, bool)>,
        after: Option<u8>,
    }
    let case = |before, swaps, after| Case { before, swaps, after };
    let cases = [
        case(None, vec![(None, Some(1), true)], Some(1)),
        case(Some(1), vec![(Some(1), Some(2), true)], Some(2)),
        case(Some(1), vec![(Some(1), None, true)], None),
        case(Some(1), vec![(Some(9), Some(2), false)], Some(1)),
        case(Some(1), vec![(Some(9), None, false)], Some(1)),
        case(Some(1), vec![(None, Some(2), false)], Some(1)),
        case(None, vec![(Some(1), Some(2), false)], None),
        case(Some(2), vec![(Some(1), Some(2), true)], Some(2)),
        case(None, vec![(None, Some(1), true), (None, Some(2), false)], Some(1)),
        case(Some(1), vec![(Some(1), Some(2), true), (Some(1), Some(3), false)], Some(2)),
    ];
    // The keys are shuffled, because a store may sort them and must still answer in the caller's order.
    let keys: Vec<_> = (0..720).map(|index| format!("{:03}", index * 7 % 720)).collect();
    let keyed_cases = || keys.iter().zip(cases.iter().cycle());
    table.swap(keyed_cases().map(|(key, case)| (key.clone(), None, case.before))).await.unwrap();

    let mut swaps = Vec::new();
    let mut expected_results = Vec::new();
    for (key, case) in keyed_cases() {
        for &(expected, wanted, must_succeed) in &case.swaps {
            swaps.push((key.clone(), expected, wanted));
            expected_results.push(must_succeed);
        }
    }
    assert_eq!(table.swap(swaps).await.unwrap(), expected_results);
    let expected_values: Vec<_> = keyed_cases().map(|(_, case)| case.after).collect();
    assert_eq!(table.get_many(&keys).await.unwrap(), expected_values);
    assert_eq!(table.count().await.unwrap(), expected_values.iter().flatten().count() as u64);
}

async fn writes_keep_the_fields_that_a_newer_release_stored(backend: Backend) {
    #[derive(Clone, Serialize, Deserialize)]
    struct Counter {
        count: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    }
    let store = backend.open().await;
    let collection = Collection::named("counters");
    let table = Table::<Counter>::new(&*store, collection.clone());
    let keys = ["key".to_owned()];
    let stored_json = async || Table::<Value>::new(&*store, collection.clone()).get("key").await.unwrap();
    let counter = |count| Some(Counter { count, note: None });
    let swap = async |expected, wanted| table.swap([(keys[0].clone(), expected, wanted)]).await.unwrap()[0];
    let from_newer_release = json!({"count": 1, "note": "old", "new": {"a": 1}});
    Table::new(&*store, collection.clone()).insert("key", from_newer_release).await.unwrap();

    table.update("key", |_| Ok::<_, StoreError>(counter(2))).await.unwrap();
    assert_eq!(stored_json().await, Some(json!({"count": 2, "new": {"a": 1}})));
    table.update_many(&keys, |_, _| counter(3)).await.unwrap();
    assert_eq!(stored_json().await, Some(json!({"count": 3, "new": {"a": 1}})));

    assert!(!swap(counter(9), counter(4)).await);
    assert!(swap(counter(3), counter(4)).await);
    assert!(swap(counter(3), counter(4)).await, "a swap is safe to repeat");
    assert_eq!(stored_json().await, Some(json!({"count": 4, "new": {"a": 1}})));
    assert!(swap(counter(4), None).await);
    assert_eq!(stored_json().await, None);
}
