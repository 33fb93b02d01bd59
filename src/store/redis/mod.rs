//! The store on one Redis or on Redis Cluster, with the keys of ufus.
//!
//! Those keys fall in different Cluster slots, so no step here touches two of them, apart from
//! a batch of clicks on a single Redis.

mod address;
mod clicks;
mod connection;
mod feed;
mod keys;
mod links;
mod records;
mod startup;

pub use address::RedisAddress;
use connection::Connection;
use deadpool_redis::redis::cmd;
use futures_util::future::try_join_all;
use keys::Keys;

use super::StoreResult;

/// Few enough that the last of them is answered well within the deadline.
const COMMANDS_AT_ONCE: usize = 500;
const KEYS_IN_A_STEP: usize = 2000;

pub struct RedisSettings {
    pub address: RedisAddress,
    pub key_prefix: String,
}

pub(super) struct RedisStore {
    redis: Connection,
    keys: Keys,
}

impl RedisStore {
    /// A step of `SCAN` over each primary in turn. The cursor is a primary's place and its own cursor.
    async fn walk_keys(&self, pattern: &str, cursor: &str) -> StoreResult<(Vec<Vec<u8>>, Option<String>)> {
        let numbers =
            cursor.split_once('-').and_then(|(place, at)| Some((place.parse().ok()?, at.parse().ok()?)));
        let (place, at): (usize, u64) = numbers.unwrap_or_default();
        let primaries = self.redis.primaries().await?;
        let Some(primary) = primaries.get(place) else {
            return Ok((Vec::new(), None));
        };
        let mut scan = cmd("SCAN");
        scan.arg(at).arg(("MATCH", pattern, "COUNT", KEYS_IN_A_STEP));
        let (next, keys): (u64, _) = self.redis.query_on(primary, &scan).await?;
        let place = place + usize::from(next == 0);
        Ok((keys, (place < primaries.len()).then(|| format!("{place}-{next}"))))
    }
}

/// Sends a command for each item without waiting for the one before. A pipeline cannot span slots.
async fn each<'a, I, T, F>(items: &'a [I], send: impl Fn(&'a I) -> F) -> StoreResult<Vec<T>>
where
    F: Future<Output = StoreResult<T>>,
{
    let mut answers = Vec::with_capacity(items.len());
    for items in items.chunks(COMMANDS_AT_ONCE) {
        answers.extend(try_join_all(items.iter().map(&send)).await?);
    }
    Ok(answers)
}
