//! Redis as a cache of a database's links. It never fails a call: when it is away, it has nothing.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use deadpool_redis::redis::Cmd;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{Connection, Keys, RedisSettings};
use crate::{
    model::{Link, LinkKey},
    store::{StoreError, StoreResult},
    telemetry::{LogThrottle, counters},
};

const LIFE_SECONDS: u64 = 60 * 60;
/// After this the database is asked instead.
const PATIENCE: Duration = Duration::from_millis(250);
const BETWEEN_PROBES: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub struct RedisCacheEntry {
    /// The database had all changes up to this number when the link was read.
    pub as_of: u64,
    #[serde(rename = "era")]
    pub database_start: i64,
    pub link: Link,
}

pub struct RedisCache {
    redis: Connection,
    keys: Keys,
    /// Of the database, so that another that is put behind the same Redis gets none of these links.
    identity: i64,
    is_away: AtomicBool,
}

impl RedisCache {
    pub(in crate::store) async fn open(settings: &RedisSettings, identity: i64) -> StoreResult<Arc<Self>> {
        let redis = Connection::new(&settings.address)?;
        let keys = Keys::new(&settings.key_prefix);
        let cache = Arc::new(Self { redis, keys, identity, is_away: true.into() });
        // The start does not wait for a Redis that is slow or away.
        _ = timeout(PATIENCE, tokio::spawn(Arc::clone(&cache).wait_for_it())).await;
        Ok(cache)
    }

    pub async fn get(self: &Arc<Self>, key: &LinkKey) -> Option<RedisCacheEntry> {
        if self.is_away.load(Ordering::Relaxed) {
            return None;
        }
        let answer = timeout(PATIENCE, self.redis.query::<Option<Vec<u8>>>(&Cmd::get(self.key(key)))).await;
        match answer.unwrap_or_else(|_| Err(StoreError::new("it is slow to answer"))) {
            Ok(text) => serde_json::from_slice(&text?).ok(),
            Err(error) => {
                report(&error);
                if !self.is_away.swap(true, Ordering::Relaxed) {
                    let cache = Arc::clone(self);
                    tokio::spawn(async move {
                        sleep(BETWEEN_PROBES).await;
                        cache.wait_for_it().await;
                    });
                }
                None
            }
        }
    }

    pub fn put(self: &Arc<Self>, entry: &RedisCacheEntry) {
        let set = serde_json::to_string(entry)
            .map(|text| Cmd::set_ex(self.key(&entry.link.key), text, LIFE_SECONDS));
        self.send_later(set.into_iter().collect());
    }

    pub fn remove(self: &Arc<Self>, keys: &[LinkKey]) {
        self.send_later(keys.iter().map(|key| Cmd::del(self.key(key))).collect());
    }

    fn send_later(self: &Arc<Self>, commands: Vec<Cmd>) {
        if !commands.is_empty() && !self.is_away.load(Ordering::Relaxed) {
            let cache = Arc::clone(self);
            tokio::spawn(async move {
                _ = cache.redis.query_all::<()>(commands).await.inspect_err(report);
            });
        }
    }

    async fn wait_for_it(self: Arc<Self>) {
        while let Err(error) = self.redis.query::<()>(&Cmd::exists(self.keys.format())).await {
            report(&error);
            sleep(BETWEEN_PROBES).await;
        }
        self.is_away.store(false, Ordering::Relaxed);
    }

    fn key(&self, key: &LinkKey) -> String {
        self.keys.cached_link(self.identity, key)
    }
}

fn report(error: &StoreError) {
    static LOG_THROTTLE: LogThrottle = LogThrottle::new();
    counters::REDIS_CACHE_ERRORS.add(1);
    if LOG_THROTTLE.allow() {
        log::warn!(cause:% = error; "the Redis cache failed, so the database answers in its place");
    }
}
