//! The tally and its writer, on a paused clock.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;
use waypost::{
    clicks::{TotalsBuffer, TotalsWriter, UnwrittenClicks},
    model::Clicks,
    store::LinkRef,
};

use crate::support::{fake_store::FakeStore, link};

const SECOND: Duration = Duration::from_secs(1);

const ONE: Clicks = Clicks { people: 1, bots: 0, last: None };

fn writer(totals_buffer: TotalsBuffer) -> (Arc<FakeStore>, Arc<TotalsBuffer>, TotalsWriter) {
    let store = FakeStore::with([]);
    let totals_buffer = Arc::new(totals_buffer);
    (Arc::clone(&store), Arc::clone(&totals_buffer), TotalsWriter::new(store, totals_buffer))
}

fn targets(count: usize) -> Vec<LinkRef> {
    (0..count).map(|n| (&link(&format!("link-{n}"), "https://example.com/")).into()).collect()
}

/// The number and the sum of each batch that reached the store.
fn arrived(store: &FakeStore) -> Vec<(i64, u64)> {
    store
        .contents()
        .batches
        .iter()
        .map(|batch| (batch.number, batch.counts.iter().map(|(_, clicks)| clicks.people).sum()))
        .collect()
}

#[tokio::test]
async fn the_workers_counts_are_merged_and_sent_in_chunks() {
    let (store, totals_buffer, mut writer) = writer(TotalsBuffer::default());
    let workers = [totals_buffer.add_worker(), totals_buffer.add_worker()];
    for target in &targets(1200) {
        workers.iter().for_each(|worker| worker.count(target, ONE));
    }
    writer.write().await.unwrap();
    writer.write().await.unwrap();
    assert_eq!(arrived(&store), [(1, 1000), (2, 1000), (3, 400)]);
}

#[tokio::test]
async fn a_failed_batch_is_sent_again_unchanged_before_newer_clicks() {
    let (store, totals_buffer, mut writer) = writer(TotalsBuffer::default());
    let worker = totals_buffer.add_worker();
    let link = &targets(1)[0];
    store.contents().loses_answers = true;
    for _ in 0..3 {
        worker.count(link, ONE);
        writer.write().await.unwrap_err();
    }
    store.contents().loses_answers = false;
    writer.finish(SECOND * 5).await.unwrap();
    assert_eq!(arrived(&store), [(1, 1), (1, 1), (1, 1), (1, 1), (2, 2)]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_in_the_middle_of_a_write_loses_nothing() {
    let (store, totals_buffer, mut writer) = writer(TotalsBuffer::default());
    let worker = totals_buffer.add_worker();
    let link = &targets(1)[0];
    store.contents().delay = SECOND;
    worker.count(link, ONE);
    timeout(SECOND / 2, writer.keep_writing()).await.unwrap_err();
    worker.count(link, ONE);
    writer.finish(SECOND * 5).await.unwrap();
    assert_eq!(arrived(&store), [(1, 1), (1, 1), (2, 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_during_an_outage_says_how_much_is_lost() {
    let (store, totals_buffer, mut writer) = writer(TotalsBuffer::default());
    let worker = totals_buffer.add_worker();
    let links = targets(2);
    store.contents().loses_answers = true;
    worker.count(&links[0], ONE);
    writer.write().await.unwrap_err();
    worker.count(&links[1], ONE);
    assert_eq!(writer.finish(SECOND * 5).await, Err(UnwrittenClicks(2)));
}

#[tokio::test]
async fn a_full_tally_takes_no_more_links_and_still_counts_those_it_has() {
    let (store, totals_buffer, mut writer) = writer(TotalsBuffer::with_limit(2));
    let worker = totals_buffer.add_worker();
    let links = targets(3);
    links.iter().chain(&links).for_each(|target| worker.count(target, ONE));
    writer.write().await.unwrap();
    assert_eq!(
        store.contents().batches[0].counts,
        [0, 1].map(|n| (links[n].clone(), Clicks { people: 2, ..ONE }))
    );
}

#[tokio::test(start_paused = true)]
async fn a_dead_lane_holds_up_only_its_own_links() {
    let (store, totals_buffer, mut writer) = writer(TotalsBuffer::default());
    let worker = totals_buffer.add_worker();
    let links = targets(2);
    let total = || arrived(&store).iter().map(|(_, sum)| sum).sum::<u64>();
    store.contents().dead_lane = Some("link-0");
    for round in 1..=3 {
        links.iter().for_each(|link| worker.count(link, ONE));
        writer.write().await.unwrap_err();
        assert_eq!(total(), round);
    }
    store.contents().dead_lane = None;
    writer.finish(SECOND).await.unwrap();
    assert_eq!(total(), 6);
}
