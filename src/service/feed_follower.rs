//! Follows the change feed, so that what one node writes shows on the others.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use crate::{
    links::LinkCache,
    maps::Maps,
    store::{Change, Store, StoreError, StoreResult},
    tenants::Directory,
};

const INTERVAL: Duration = Duration::from_millis(250);
const PAGE: u16 = 1000;
/// Mends a notice that the feed lost, as the links' maximum age does.
const DIRECTORY_MAX_AGE: Duration = Duration::from_secs(60);

pub struct FeedFollower {
    feed: Arc<dyn Store>,
    cache: Arc<LinkCache>,
    directory: Arc<Directory>,
    maps: Arc<Maps>,
    directory_loaded: Instant,
    /// The number of the last change seen.
    place: u64,
}

impl FeedFollower {
    /// `place` is from before anything was read into memory, so that no change falls between the two.
    pub async fn start(
        feed: Arc<dyn Store>,
        place: u64,
        cache: Arc<LinkCache>,
        directory: Arc<Directory>,
        maps: Arc<Maps>,
    ) -> StoreResult<Self> {
        directory.load().await?;
        Ok(Self { feed, cache, directory, maps, directory_loaded: Instant::now(), place })
    }

    /// Since it asks all the time, it is also what notices an outage and its end.
    pub async fn keep_following(&mut self) -> Infallible {
        let mut was_failing = false;
        loop {
            sleep(INTERVAL).await;
            let outcome = self.catch_up().await;
            match &outcome {
                Err(error) => error.report(),
                Ok(()) if was_failing => {
                    StoreError::report_recovery();
                    // A Cluster takes writes while the shard with the feed is dead, and their notices are lost.
                    self.cache.mark_all_stale();
                    self.load_directory().await.unwrap_or_else(|error| error.report());
                }
                Ok(()) => {}
            }
            was_failing = outcome.is_err();
        }
    }

    pub async fn catch_up(&mut self) -> StoreResult<()> {
        let cache = Arc::clone(&self.cache);
        let shared = cache.shared.as_ref();
        let database_start = if shared.is_some() { self.feed.database_start().await? } else { 0 };
        let is_same_era = shared.is_none_or(|shared| shared.begin_round(database_start));
        loop {
            // Reading the last seen change again shows whether the feed was trimmed past it or reset.
            let mut changes = self.feed.changes_from(self.place, PAGE).await?;
            let kept_place =
                changes.first().map_or(self.place == 0, |(first, _)| *first == self.place.max(1));
            if !kept_place || !is_same_era {
                let latest = self.feed.latest_change().await?;
                shared.inspect(|shared| shared.start_over(database_start, latest));
                self.distrust_everything().await?;
                self.place = latest;
                return Ok(());
            }
            let is_last_page = changes.len() < usize::from(PAGE);
            changes.retain(|(number, _)| *number > self.place);
            shared.inspect(|shared| shared.learn(&changes));
            // Links first, since a record may be on a Cluster node that is dead.
            for (_, change) in &changes {
                if let Change::Link(key) = change {
                    cache.invalidate_from_feed(key);
                }
            }
            let reached = changes.last().map_or(self.place, |(last, _)| *last);
            let mut changed_collections = HashSet::new();
            for (_, change) in changes {
                match change {
                    change if change.invalidates_everything() => self.distrust_everything().await?,
                    Change::Record { collection, key } => {
                        self.directory.refresh(&collection, &key).await?;
                        changed_collections.insert(collection);
                    }
                    Change::Link(_) | Change::Everything => {}
                }
            }
            // Once for a run of changes, since a large map has a large head.
            for collection in changed_collections {
                self.maps.follow(&collection).await?;
            }
            self.place = reached;
            if is_last_page {
                break;
            }
        }
        shared.inspect(|shared| shared.end_round());
        if self.directory_loaded.elapsed() >= DIRECTORY_MAX_AGE {
            self.load_directory().await?;
        }
        Ok(())
    }

    async fn distrust_everything(&mut self) -> StoreResult<()> {
        self.cache.mark_all_stale();
        self.load_directory().await
    }

    async fn load_directory(&mut self) -> StoreResult<()> {
        self.directory.load().await?;
        self.directory_loaded = Instant::now();
        // One map on a dead Cluster node must not keep the feed from being followed.
        self.maps.reload_all().await.unwrap_or_else(|error| error.report());
        Ok(())
    }
}
