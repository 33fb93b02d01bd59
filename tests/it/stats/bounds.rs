//! The sums stay right and small, whatever visitors and the store do.

use std::sync::Arc;

use serde_json::{Value, json};
use waypost::{
    model::WorkspaceId,
    stats::{Click, Subject},
};

use super::{NOW, Recorder, click, time};
use crate::support::fake_store::FakeStore;

const BOTH: [Subject; 2] = [Subject::Workspace, Subject::Link(1)];

fn recorder() -> (Arc<FakeStore>, Recorder) {
    let store = FakeStore::with([]);
    (Arc::clone(&store), Recorder::new(store, WorkspaceId(1)))
}

fn largest_record(store: &FakeStore) -> usize {
    store.contents().records.values().map(String::len).max().unwrap()
}

#[tokio::test]
async fn a_batch_whose_answer_was_lost_counts_once() {
    // The first swap holds the days, and the second the rankings.
    for lost_swap in [1, 2] {
        let (store, mut recorder) = recorder();
        store.contents().swaps_until_a_lost_answer = lost_swap;
        recorder.add((0..3).map(|visitor| click(1, time(NOW), visitor)));
        recorder.writer.write().await.unwrap_err();
        assert_eq!(recorder.report(Subject::Workspace, "").await.clicks, 3, "the write itself arrived");
        // Another node writes before the next try.
        Recorder::new(store.clone(), WorkspaceId(1)).record([click(1, time(NOW), 0)]).await;
        recorder.add([click(1, time(NOW), 9)]);
        recorder.writer.finish().await;
        for subject in BOTH {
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
async fn a_flood_of_referrers_keeps_the_record_small_the_sum_right_and_a_large_one_on_top() {
    let (store, mut recorder) = recorder();
    let one = click(1, time(NOW), 0);
    let from = |host: String| Click { referrer: Some(Arc::new(host)), ..one.clone() };
    for batch in 0..10 {
        let flood = (0..10_000).map(|n| from(format!("{batch}-{n}.example")));
        // It comes late, and its name sorts last, so only its clicks can keep it in the list.
        let large = |n| (batch >= 5 && n % 20 == 0).then(|| from("zeitung.example".to_owned()));
        recorder.record(flood.enumerate().flat_map(|(n, entry)| [Some(entry), large(n)]).flatten()).await;
    }
    assert!(largest_record(&store) < 5000, "{}", largest_record(&store));
    for subject in BOTH {
        let report = recorder.report(subject, "").await;
        let list = report.lists.referrers.0;
        assert_eq!((report.clicks, list.iter().map(|row| row.1).sum(), list.len()), (102_500, 102_500, 100));
        assert_eq!([&*list[0].0, &list[1].0], ["other", "zeitung.example"]);
        assert!((2400..=2500).contains(&list[1].1), "{:?}", list[1]);
    }
}

#[tokio::test]
async fn visitors_are_exact_while_few_and_within_three_percent_when_many() {
    let (store, mut recorder) = recorder();
    let now = time(NOW);
    // The error depends on each record's random salt, so the test chooses that.
    recorder.record([click(1, now, 0)]).await;
    for (salt, key) in ["2030-12-31/all", "2030-12-31/000000000001"].into_iter().enumerate() {
        let records = &mut store.contents().records;
        let text = records.get_mut(&("stats:1".to_owned(), key.to_owned())).unwrap();
        let mut day: Value = text.parse().unwrap();
        day["sketch"] = json!({"salt": salt, "hashes": ""});
        *text = day.to_string();
    }
    // Each round brings all the earlier visitors back.
    for (visitors, leeway) in [(300, 0), (5000, 150), (50_000, 1500)] {
        recorder.record((0..visitors).map(|visitor| click(1, now, visitor))).await;
        for subject in BOTH {
            let counted = recorder.report(subject, "").await.visitors;
            assert!(counted.abs_diff(visitors.into()) <= leeway, "{counted} for {visitors}");
        }
    }
    assert!(largest_record(&store) < 25_000, "{}", largest_record(&store));
}
