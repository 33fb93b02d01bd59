//! The cache in Redis that all nodes share, in front of a database.
//!
//! No writer has to reach it. Each entry says up to which change it was read, and each node knows from the
//! change feed which links have changed since. So a fill that races a change, or a cache that was away when
//! the change was made, leaves an entry that nobody believes.

use std::{mem, sync::Arc};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

use crate::{
    model::{Link, LinkKey},
    store::{Change, FEED_LENGTH, LinkStore, RedisCache, RedisCacheEntry, Store, StoreResult},
    telemetry::counters,
};

/// Of changed links. Past it the older half is forgotten, and entries from before those are read again.
const MAX_REMEMBERED: usize = 100_000;

pub struct SharedCache {
    redis: Arc<RedisCache>,
    known: Mutex<Knowledge>,
}

/// All the changes after `horizon`, up to `place`.
#[derive(Default)]
struct Knowledge {
    database_start: i64,
    horizon: u64,
    place: u64,
    last_change: HashMap<LinkKey, u64>,
    /// Written by this node, and perhaps not met in the feed yet: since this round of the follower began, and before.
    written: [HashSet<LinkKey>; 2],
}

impl Knowledge {
    fn learn(&mut self, changes: &[(u64, Change)]) {
        for (number, change) in changes {
            match change {
                Change::Link(key) => _ = self.last_change.insert(key.clone(), *number),
                change if change.invalidates_everything() => self.horizon = *number,
                _ => {}
            }
            self.place = *number;
        }
        if self.last_change.len() > MAX_REMEMBERED {
            self.horizon = self.horizon.max(self.place.saturating_sub(MAX_REMEMBERED as u64 / 2));
            self.last_change.retain(|_, number| *number > self.horizon);
        }
    }

    fn believes(
        &self,
        key: &LinkKey,
        &RedisCacheEntry { as_of, database_start, .. }: &RedisCacheEntry,
    ) -> bool {
        database_start == self.database_start
            && (self.horizon..=self.place).contains(&as_of)
            && self.last_change.get(key).is_none_or(|number| *number <= as_of)
            && !self.written.iter().any(|keys| keys.contains(key))
    }
}

impl SharedCache {
    /// Reads the feed's past up to `place`, so that a new node can use what the others have filled.
    pub async fn start(redis: Arc<RedisCache>, feed: &dyn Store, place: u64) -> StoreResult<Self> {
        let mut past = feed.changes_from(place.saturating_sub(FEED_LENGTH) + 1, FEED_LENGTH as u16).await?;
        past.retain(|(number, _)| *number <= place);
        let horizon = past.first().map_or(place, |(first, _)| first - 1);
        let mut known = Knowledge {
            database_start: feed.database_start().await?,
            horizon,
            place,
            ..Knowledge::default()
        };
        known.learn(&past);
        Ok(Self { redis, known: known.into() })
    }

    /// Its clicks may be old.
    pub(super) async fn link(&self, key: &LinkKey, store: &dyn LinkStore) -> StoreResult<Option<Link>> {
        if let Some(entry) = self.redis.get(key).await.filter(|entry| self.known.lock().believes(key, entry))
        {
            counters::REDIS_CACHE_HITS.add(1);
            return Ok(Some(entry.link));
        }
        counters::REDIS_CACHE_MISSES.add(1);
        let (as_of, database_start) = {
            let known = self.known.lock();
            (known.place, known.database_start)
        };
        let entry = store.link(key).await?.map(|link| RedisCacheEntry { as_of, database_start, link });
        Ok(entry.inspect(|entry| self.redis.put(entry)).map(|entry| entry.link))
    }

    pub(super) fn note_own_write(&self, key: &LinkKey) {
        self.known.lock().written[0].insert(key.clone());
    }

    /// False if the store's era has changed.
    pub fn begin_round(&self, database_start: i64) -> bool {
        let mut known = self.known.lock();
        let recent = mem::take(&mut known.written[0]);
        known.written[1].extend(recent);
        known.database_start == database_start
    }

    /// The follower has read to the end of the feed, and so past all that was written before it began.
    pub fn end_round(&self) {
        self.known.lock().written[1] = HashSet::default();
    }

    pub fn learn(&self, changes: &[(u64, Change)]) {
        self.known.lock().learn(changes);
        // Only so that what was deleted does not linger.
        let key = |(_, change): &(u64, Change)| {
            if let Change::Link(key) = change { Some(key.clone()) } else { None }
        };
        self.redis.remove(&changes.iter().filter_map(key).collect::<Vec<_>>());
    }

    /// For a node that has lost its place in the feed.
    pub fn start_over(&self, database_start: i64, place: u64) {
        let mut known = self.known.lock();
        (known.database_start, known.horizon, known.place, known.last_change) =
            (database_start, place, place, HashMap::default());
    }
}
