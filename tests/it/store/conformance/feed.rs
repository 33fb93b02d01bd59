//! The change feed.

use waypost::store::{Change, FEED_LENGTH};

use super::{URL, insert_links, race};
use crate::support::{backend::Backend, insert_link, key, link, remove_link};

on_every_store!(the_feed_has_no_gaps_while_writers_race, the_feed_is_trimmed,);

async fn the_feed_has_no_gaps_while_writers_race(backend: Backend) {
    let store = backend.open().await;
    assert_eq!(store.latest_change().await.unwrap(), 0);
    assert_eq!(store.changes_from(0, 10).await.unwrap(), []);
    let write = race(&backend, 12, async |store, index| {
        for round in 0..5 {
            let link = link(&format!("é-{}", index * 5 + round), URL);
            insert_link(&*store, &link).await;
            remove_link(&*store, &link).await;
        }
    });
    let follow = async {
        let mut seen = Vec::new();
        while seen.len() < 60 {
            for (number, change) in store.changes_from(seen.len() as u64 + 1, 7).await.unwrap() {
                seen.push(change);
                assert_eq!(number, seen.len() as u64);
            }
        }
        seen
    };
    let (_, seen) = tokio::join!(write, follow);
    assert!((0..60).all(|index| seen.contains(&Change::Link(key(&format!("é-{index}"))))));
    assert_eq!(store.latest_change().await.unwrap(), 60);
}

async fn the_feed_is_trimmed(backend: Backend) {
    let store = backend.open().await;
    let change_count = FEED_LENGTH + 290;
    let sql = format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {change_count})
         INSERT INTO changes SELECT i, 'from a later release' FROM n;
         UPDATE counters SET value = {change_count} WHERE name = 'changes'"
    );
    let redis = format!(
        "EVAL \"for i = 1, {change_count} do redis.call('XADD', KEYS[1], '0-*', 'change', 'later') end\" 1 ufus:changes"
    );
    backend.write(&sql, &redis).await;
    for link in insert_links(&*store, 10).await {
        remove_link(&*store, &link).await;
    }

    let (oldest, change) = store.changes_from(0, 1).await.unwrap().remove(0);
    assert!((2..=301).contains(&oldest), "{oldest}");
    assert_eq!(change, Change::Everything);
}
