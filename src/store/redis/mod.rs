//! The store on one Redis, behind Sentinel or on a Cluster, with the keys of ufus.
//!
//! Those keys fall in different Cluster slots, so no step here touches two of them, apart from
//! a batch of clicks on a single Redis.

mod address;
mod cache;
mod clicks;
mod connection;
mod feed;
mod format;
mod keys;
mod links;
mod node;
mod records;
mod routes;
mod script;
mod startup;

use std::sync::atomic::AtomicBool;

pub use address::RedisAddress;
pub use cache::{RedisCache, RedisCacheEntry};
use connection::Connection;
use deadpool_redis::redis::cmd;
use keys::Keys;

use super::{StoreError, StoreResult, UrlDigest, format::WriteSwitch};

const KEYS_IN_A_STEP: usize = 2000;

pub struct RedisSettings {
    pub address: RedisAddress,
    pub key_prefix: String,
}

pub(super) struct RedisStore {
    redis: Connection,
    keys: Keys,
    /// A write or its notice has failed, and the write may have been applied all the same.
    owes_notice: AtomicBool,
    write_switch: WriteSwitch,
}

impl RedisStore {
    /// A step of `SCAN` over each primary in turn. The cursor is a primary's place, its own cursor, and a
    /// digest of the routes: after a failover or a moved slot the walk could miss keys, so it fails.
    async fn walk_keys(&self, pattern: &str, cursor: &str) -> StoreResult<(Vec<Vec<u8>>, Option<String>)> {
        let table = self.redis.table().await?;
        let routes = UrlDigest::of(&format!("{:?}", table.slot_ranges));
        let (place, at): (usize, u64) = match cursor.split('-').collect::<Vec<_>>()[..] {
            [place, at, digest] if digest == routes.as_str() => {
                (place.parse().unwrap_or(0), at.parse().unwrap_or(0))
            }
            [""] => (0, 0),
            _ => {
                return Err(StoreError::new(
                    "Redis moved keys to another server while they were read. Start again",
                ));
            }
        };
        let Some(primary) = table.primaries.get(place) else {
            return Ok((Vec::new(), None));
        };
        let mut scan = cmd("SCAN");
        scan.arg(at).arg(("MATCH", pattern, "COUNT", KEYS_IN_A_STEP));
        let (next, keys): (u64, _) = self.redis.query_on(primary, &scan).await?;
        let place = place + usize::from(next == 0);
        Ok((keys, (place < table.primaries.len()).then(|| format!("{place}-{next}-{}", routes.as_str()))))
    }
}
