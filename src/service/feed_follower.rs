//! Follows the change feed, and invalidates what this node has cached of other nodes' writes.

use std::{collections::HashSet, convert::Infallible, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};

use crate::{
    links::LinkCache,
    maps::Maps,
    store::{Change, Store, StoreError, StoreResult},
    tenants::Directory,
};

const INTERVAL: Duration = Duration::from_millis(250);
const PAGE_SIZE: u16 = 1000;
/// The directory is reloaded this often, in case the feed has lost a change.
const DIRECTORY_MAX_AGE: Duration = Duration::from_secs(60);

pub struct FeedFollower {
    feed: Arc<dyn Store>,
    cache: Arc<LinkCache>,
    directory: Arc<Directory>,
    maps: Arc<Maps>,
    directory_loaded_at: Instant,
    /// The number of the last change that was applied.
    last_change: u64,
}

impl FeedFollower {
    /// `last_change` must have been read before anything was cached, so that no change is missed.
    pub async fn start(
        feed: Arc<dyn Store>,
        last_change: u64,
        cache: Arc<LinkCache>,
        directory: Arc<Directory>,
        maps: Arc<Maps>,
    ) -> StoreResult<Self> {
        directory.load().await?;
        Ok(Self { feed, cache, directory, maps, directory_loaded_at: Instant::now(), last_change })
    }

    /// This loop calls the store all the time, so it also logs when an outage starts and ends.
    pub async fn keep_following(&mut self) -> Infallible {
        let mut was_failing = false;
        loop {
            sleep(INTERVAL).await;
            let outcome = self.catch_up().await;
            match &outcome {
                Err(error) => error.report(),
                Ok(()) if was_failing => {
                    StoreError::report_recovery();
                    // A Cluster accepts writes while the shard with the feed is dead, and the feed misses them.
                    self.invalidate_everything().await.unwrap_or_else(|error| error.report());
                }
                Ok(()) => {}
            }
            was_failing = outcome.is_err();
        }
    }

    /// Applies every change up to the end of the feed.
    pub async fn catch_up(&mut self) -> StoreResult<()> {
        let cache = Arc::clone(&self.cache);
        let shared_cache = cache.shared.as_ref();
        let database_start = if shared_cache.is_some() { self.feed.database_start().await? } else { 0 };
        let is_same_database_run = shared_cache.is_none_or(|shared| shared.begin_poll(database_start));
        loop {
            // The last applied change is read again. If it is gone, the feed was trimmed past it or reset.
            let mut changes = self.feed.changes_from(self.last_change, PAGE_SIZE).await?;
            let has_no_gap =
                changes.first().map_or(self.last_change == 0, |(first, _)| *first == self.last_change.max(1));
            if !has_no_gap || !is_same_database_run {
                let latest = self.feed.latest_change().await?;
                if let Some(shared) = shared_cache {
                    shared.reset_history(database_start, latest);
                }
                self.invalidate_everything().await?;
                self.last_change = latest;
                return Ok(());
            }
            let is_last_page = changes.len() < usize::from(PAGE_SIZE);
            changes.retain(|(number, _)| *number > self.last_change);
            if let Some(shared) = shared_cache {
                shared.add_changes(&changes);
            }
            self.apply(changes).await?;
            if is_last_page {
                break;
            }
        }
        if let Some(shared) = shared_cache {
            shared.end_poll();
        }
        if self.directory_loaded_at.elapsed() >= DIRECTORY_MAX_AGE {
            self.reload_directory_and_maps().await?;
        }
        Ok(())
    }

    async fn apply(&mut self, changes: Vec<(u64, Change)>) -> StoreResult<()> {
        let last_change = changes.last().map_or(self.last_change, |(number, _)| *number);
        // Links come first, because they need no read, and a record may be on a Cluster node that is dead.
        for (_, change) in &changes {
            if let Change::Link(key) = change {
                self.cache.invalidate_from_feed(key);
            }
        }
        let mut changed_collections = HashSet::new();
        for (_, change) in changes {
            match change {
                change if change.invalidates_everything() => self.invalidate_everything().await?,
                Change::Record { collection, key } => {
                    self.directory.refresh(&collection, &key).await?;
                    changed_collections.insert(collection);
                }
                Change::Link(_) | Change::Everything => {}
            }
        }
        // A map's head is read once for all of its changes, because a large map has a large head.
        for collection in changed_collections {
            self.maps.reload_if_map(&collection).await?;
        }
        self.last_change = last_change;
        Ok(())
    }

    async fn invalidate_everything(&mut self) -> StoreResult<()> {
        self.cache.mark_all_stale();
        self.reload_directory_and_maps().await
    }

    async fn reload_directory_and_maps(&mut self) -> StoreResult<()> {
        self.directory.load().await?;
        self.directory_loaded_at = Instant::now();
        // One map on a dead Cluster node must not stop this node from following the feed.
        self.maps.reload_cached_heads().await.unwrap_or_else(|error| error.report());
        Ok(())
    }
}
