//! Scans the keys of every primary, one primary after the other.

use std::fmt;

use deadpool_redis::redis::cmd;
use md5::{Digest, Md5};

use super::{RedisStore, Traffic};
use crate::store::{StoreError, StoreResult};

const KEYS_PER_STEP: usize = 2000;

/// How far a scan has come.
struct Cursor<'a> {
    primary_index: usize,
    /// The cursor of `SCAN` on that primary.
    redis_cursor: u64,
    /// A digest of the routes with which the scan began.
    routes_digest: &'a str,
}

impl<'a> Cursor<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.split('-');
        Some(Self {
            primary_index: parts.next()?.parse().ok()?,
            redis_cursor: parts.next()?.parse().ok()?,
            routes_digest: parts.next()?,
        })
    }
}

impl fmt::Display for Cursor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.primary_index, self.redis_cursor, self.routes_digest)
    }
}

impl RedisStore {
    /// Returns some keys that match the pattern, and the next cursor. A scan starts with `""` and ends at
    /// `None`. It fails after a failover or a moved slot, because it could then miss keys.
    pub(super) async fn scan_keys(
        &self,
        pattern: &str,
        cursor: &str,
    ) -> StoreResult<(Vec<Vec<u8>>, Option<String>)> {
        let table = self.redis.routing_table().await?;
        let routes_digest = &hex::encode(Md5::digest(format!("{:?}", table.slot_ranges)));
        let mut cursor = match Cursor::parse(cursor) {
            Some(cursor) if cursor.routes_digest == routes_digest => cursor,
            None if cursor.is_empty() => Cursor { primary_index: 0, redis_cursor: 0, routes_digest },
            _ => {
                return Err(StoreError::new(
                    "Redis moved keys to another server while they were read. Start again",
                ));
            }
        };
        let Some(primary) = table.primaries.get(cursor.primary_index) else {
            return Ok((Vec::new(), None));
        };
        let mut scan = cmd("SCAN");
        scan.arg(cursor.redis_cursor).arg(("MATCH", pattern, "COUNT", KEYS_PER_STEP));
        let (next, keys) = self.redis.query_on(primary, Traffic::Bulk, &scan).await?;
        cursor.redis_cursor = next;
        if next == 0 {
            cursor.primary_index += 1;
        }
        let has_more = cursor.primary_index < table.primaries.len();
        Ok((keys, has_more.then(|| cursor.to_string())))
    }
}
