//! Batches of clicks, and click caps.

use std::sync::Arc;

use waypost::{
    model::{Clicks, Link, LinkId},
    store::{ClickBatch, Store},
};

use super::{URL, add_batch, batch, insert_links, race, timestamp};
use crate::support::{backend::Backend, insert_link, link, now, remove_link};

on_every_store!(
    a_batch_counts_once_however_often_it_arrives,
    a_batch_skips_links_that_are_gone_or_replaced,
    racing_batches_lose_nothing,
    a_click_cap_is_exact_when_nodes_race,
    bots_are_counted_separately_and_the_latest_click_time_wins,
);

async fn clicks(store: &dyn Store, link: &Link) -> u64 {
    store.link(&link.key).await.unwrap().unwrap().clicks.people
}

async fn a_batch_counts_once_however_often_it_arrives(backend: Backend) {
    let store = backend.open().await;
    let links = insert_links(&*store, 500).await;
    // Writer 1 sends its first batch twice, then its second, and then a delayed copy of the first arrives.
    for (writer, number, count) in [(1, 1, 1), (1, 1, 1), (1, 2, 10), (1, 1, 1), (2, 1, 100)] {
        add_batch(&*store, &batch(writer, number, &links, count)).await;
    }
    for link in &links {
        assert_eq!(clicks(&*store, link).await, 111, "{:?}", link.key);
    }
}

async fn a_batch_skips_links_that_are_gone_or_replaced(backend: Backend) {
    let store = backend.open().await;
    let links = insert_links(&*store, 3).await;
    let later_link = link("link-1", URL);
    remove_link(&*store, &links[0]).await;
    remove_link(&*store, &links[1]).await;
    insert_link(&*store, &later_link).await;
    let gone_from_ufus = Link { id: LinkId::UFUS, ..link("old", URL) };

    add_batch(&*store, &batch(1, 1, &[&links[..], &[gone_from_ufus]].concat(), 4)).await;
    assert_eq!([clicks(&*store, &later_link).await, clicks(&*store, &links[2]).await], [0, 4]);
    for code in ["link-0", "old"] {
        assert!(insert_link(&*store, &link(code, URL)).await, "the batch left something at {code}");
    }
}

async fn racing_batches_lose_nothing(backend: Backend) {
    let store = backend.open().await;
    let links = Arc::new(insert_links(&*store, 30).await);
    // Each writer's batch is sent by two tasks, as when a retry overtakes the first attempt.
    race(&backend, 16, |store, index| {
        let batch = batch(index as i64 / 2, 1, &links, 1);
        async move { add_batch(&*store, &batch).await }
    })
    .await;
    for link in links.iter() {
        assert_eq!(clicks(&*store, link).await, 8);
    }
}

async fn a_click_cap_is_exact_when_nodes_race(backend: Backend) {
    let store = backend.open().await;
    let capped = link("capped", URL);
    assert!(
        !store.add_capped_click(&(&capped).into(), 10, now()).await.unwrap(),
        "the link does not exist yet"
    );
    insert_link(&*store, &capped).await;
    assert!(
        !store.add_capped_click(&(&link("capped", URL)).into(), 10, now()).await.unwrap(),
        "this link has another id"
    );

    let taken = race(&backend, 40, |store, _| {
        let link = (&capped).into();
        async move { store.add_capped_click(&link, 10, now()).await.unwrap() }
    });
    assert_eq!(taken.await.into_iter().filter(|taken| *taken).count(), 10);
    let clicks = store.link(&capped.key).await.unwrap().unwrap().clicks;
    assert_eq!(clicks.people, 10);
    assert!(clicks.last.is_some());
}

async fn bots_are_counted_separately_and_the_latest_click_time_wins(backend: Backend) {
    let store = backend.open().await;
    let sale = link("sale", URL);
    insert_link(&*store, &sale).await;
    for (writer, people, bots, last) in
        [(1, 0, 2, None), (2, 1, 0, timestamp(2000)), (3, 1, 1, timestamp(1000)), (4, 0, 1, None)]
    {
        add_batch(
            &*store,
            &ClickBatch {
                counts: vec![((&sale).into(), Clicks { people, bots, last })],
                ..batch(writer, 1, &[], 0)
            },
        )
        .await;
    }
    assert_eq!(
        store.link(&sale.key).await.unwrap().unwrap().clicks,
        Clicks { people: 2, bots: 4, last: timestamp(2000) }
    );
}
