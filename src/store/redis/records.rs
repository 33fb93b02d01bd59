//! A collection is a hash of its values and a sorted set of its keys, in one slot.

use std::sync::LazyLock;

use async_trait::async_trait;
use deadpool_redis::redis::{Cmd, Script};

use super::{RedisStore, each};
use crate::store::{Collection, RecordStore, StoreResult, Swap};

static SCAN: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/scan.lua")));
static SWAP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/swap.lua")));

#[async_trait]
impl RecordStore for RedisStore {
    async fn records(&self, collection: &Collection, keys: &[String]) -> StoreResult<Vec<Option<String>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        self.redis.query(&Cmd::hmget(self.keys.collection(collection).0, keys)).await
    }

    async fn scan(
        &self,
        collection: &Collection,
        after: &str,
        before: &str,
        limit: u16,
    ) -> StoreResult<Vec<(String, String)>> {
        let (keys, values): (Vec<String>, Vec<String>) =
            self.redis.invoke(SCAN.key(self.keys.collection(collection)).arg((after, before, limit))).await?;
        Ok(keys.into_iter().zip(values).collect())
    }

    async fn count(&self, collection: &Collection) -> StoreResult<u64> {
        self.redis.query(&Cmd::hlen(self.keys.collection(collection).0)).await
    }

    async fn swap(&self, collection: &Collection, swaps: &[Swap]) -> StoreResult<Vec<bool>> {
        each(swaps, |swap| self.swap_one(collection, swap)).await
    }
}

impl RedisStore {
    async fn swap_one(&self, collection: &Collection, swap: &Swap) -> StoreResult<bool> {
        let values = [&swap.expected, &swap.wanted].map(|value| value.as_deref().unwrap_or(""));
        let swapped =
            self.redis.invoke(SWAP.key(self.keys.collection(collection)).arg(&swap.key).arg(&values)).await?;
        if let Some(change) = collection.change(&swap.key).filter(|_| swapped) {
            self.announce(&change).await;
        }
        Ok(swapped)
    }
}
