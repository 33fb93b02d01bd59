//! Follows the change feed, so that what one node writes shows on the others.

use std::{convert::Infallible, sync::Arc, time::Duration};

use super::LinkCache;
use crate::store::{Change, ChangeFeed, StoreResult};

const INTERVAL: Duration = Duration::from_millis(250);
const PAGE: u16 = 1000;

pub struct FeedFollower {
    feed: Arc<dyn ChangeFeed>,
    cache: Arc<LinkCache>,
    /// The number of the last change seen.
    place: u64,
}

impl FeedFollower {
    pub async fn start(feed: Arc<dyn ChangeFeed>, cache: Arc<LinkCache>) -> StoreResult<Self> {
        Ok(Self { place: feed.latest_change().await?, feed, cache })
    }

    /// Since it asks all the time, it is also what notices an outage and its end.
    pub async fn keep_following(&mut self) -> Infallible {
        let mut was_failing = false;
        loop {
            tokio::time::sleep(INTERVAL).await;
            let outcome = self.catch_up().await;
            match &outcome {
                Err(error) if !was_failing => error.report(),
                Ok(()) if was_failing => log::info!("the store answers again"),
                _ => {}
            }
            was_failing = outcome.is_err();
        }
    }

    pub async fn catch_up(&mut self) -> StoreResult<()> {
        loop {
            // Reading the last seen change again shows whether the feed was trimmed past it or reset.
            let changes = self.feed.changes_from(self.place, PAGE).await?;
            let kept_place =
                changes.first().map_or(self.place == 0, |(first, _)| *first == self.place.max(1));
            if !kept_place {
                self.place = self.feed.latest_change().await?;
                self.cache.mark_all_stale();
                return Ok(());
            }
            let is_last_page = changes.len() < usize::from(PAGE);
            let seen = self.place;
            for (number, change) in changes.into_iter().filter(|(number, _)| *number > seen) {
                match change {
                    Change::Link(key) => self.cache.forget(&key),
                    Change::Everything => self.cache.mark_all_stale(),
                }
                self.place = number;
            }
            if is_last_page {
                return Ok(());
            }
        }
    }
}
