//! The daily records stay correct and small, whatever visitors and the store do.

use std::sync::Arc;

use waypost::{
    model::WorkspaceId,
    stats::{Click, Subject},
};

use super::{NOW, Recorder, click, time};
use crate::support::fake_store::FakeStore;

const SUBJECTS: [Subject; 2] = [Subject::Workspace, Subject::Link(1)];

fn recorder() -> (Arc<FakeStore>, Recorder) {
    let store = FakeStore::with([]);
    (Arc::clone(&store), Recorder::new(store, WorkspaceId(1)))
}

fn largest_record_bytes(store: &FakeStore) -> usize {
    store.contents().records.values().map(String::len).max().unwrap()
}

#[tokio::test]
async fn a_batch_whose_answer_was_lost_counts_once() {
    // The first swap writes the daily records, and the second writes the rankings.
    for lost_swap in [1, 2] {
        let (store, mut recorder) = recorder();
        store.contents().swaps_until_a_lost_answer = lost_swap;
        recorder.add((0..3).map(|visitor| click(1, time(NOW), visitor)));
        recorder.writer.write().await.unwrap_err();
        assert_eq!(recorder.report(Subject::Workspace, "").await.clicks, 3, "the write itself arrived");
        // Another node writes before the retry.
        Recorder::new(store.clone(), WorkspaceId(1)).record([click(1, time(NOW), 0)]).await;
        recorder.add([click(1, time(NOW), 9)]);
        recorder.writer.finish().await;
        for subject in SUBJECTS {
            let report = recorder.report(subject, "").await;
            assert_eq!((report.clicks, report.visitors), (5, 4));
        }
        for key in ["2030-12", "2030-12-31"] {
            let ranking = store.contents().records[&("top_links:1".to_owned(), key.to_owned())].clone();
            assert!(ranking.contains(r#""links":[[1,5]]"#), "{ranking}");
        }
    }
}

#[tokio::test]
async fn a_flood_of_referrers_keeps_the_record_small_and_does_not_hide_a_popular_one() {
    let (store, mut recorder) = recorder();
    let base_click = click(1, time(NOW), 0);
    let click_from = |host: String| Click { referrer: Some(Arc::new(host)), ..base_click.clone() };
    for batch in 0..10 {
        let flood = (0..10_000).map(|n| click_from(format!("{batch}-{n}.example")));
        // This referrer starts late and its name sorts last, so only its clicks can keep it in the list.
        let popular = |n| (batch >= 5 && n % 20 == 0).then(|| click_from("zeitung.example".to_owned()));
        recorder.record(flood.enumerate().flat_map(|(n, click)| [Some(click), popular(n)]).flatten()).await;
    }
    assert!(largest_record_bytes(&store) < 5000, "{}", largest_record_bytes(&store));
    for subject in SUBJECTS {
        let report = recorder.report(subject, "").await;
        let list = report.lists.referrers.0;
        assert_eq!((report.clicks, list.iter().map(|row| row.1).sum(), list.len()), (102_500, 102_500, 100));
        assert_eq!([&*list[0].0, &list[1].0], ["other", "zeitung.example"]);
        assert!((2400..=2500).contains(&list[1].1), "{:?}", list[1]);
    }
}

#[tokio::test]
async fn many_visitors_keep_the_record_small() {
    let (store, mut recorder) = recorder();
    let now = time(NOW);
    recorder.record((0..50_000).map(|visitor| click(1, now, visitor))).await;
    for subject in SUBJECTS {
        // Each record's salt is random, so this allows twelve standard errors. The sketch's own test is
        // stricter.
        let visitors = recorder.report(subject, "").await.visitors;
        assert!(visitors.abs_diff(50_000) <= 5000, "{visitors}");
    }
    assert!(largest_record_bytes(&store) < 25_000, "{}", largest_record_bytes(&store));
}
