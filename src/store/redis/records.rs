//! A collection is a hash of its values and a sorted set of its keys, in one slot.

use std::{collections::BTreeSet, sync::LazyLock};

use async_trait::async_trait;
use deadpool_redis::redis::{Cmd, Script};
use futures_util::future::join_all;

use super::RedisStore;
use crate::store::{Collection, RecordStore, StoreResult, Swap};

/// Redis serves nobody else while a script runs.
const SWAPS_IN_A_SCRIPT: usize = 250;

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

    async fn collections(&self) -> StoreResult<Vec<String>> {
        let (mut names, mut cursor) = (BTreeSet::new(), Some(String::new()));
        while let Some(at) = cursor {
            let (keys, next) = self.walk_keys(&self.keys.every_collection(), &at).await?;
            names.extend(keys.iter().filter_map(|key| self.keys.collection_in(key)));
            cursor = next;
        }
        Ok(names.into_iter().collect())
    }

    async fn swap(&self, collection: &Collection, swaps: &[Swap]) -> StoreResult<Vec<bool>> {
        let mut swapped = Vec::with_capacity(swaps.len());
        for swaps in swaps.chunks(SWAPS_IN_A_SCRIPT) {
            let mut script = SWAP.key(self.keys.collection(collection));
            for Swap { key, expected, wanted } in swaps {
                script.arg(key).arg(&[expected, wanted].map(|value| value.as_deref().unwrap_or("")));
            }
            let outcomes: Vec<bool> = self.redis.invoke(&script).await?;
            let done = swaps.iter().zip(&outcomes).filter(|(_, is_done)| **is_done);
            let changes: Vec<_> = done.filter_map(|(swap, _)| collection.change(&swap.key)).collect();
            join_all(changes.iter().map(|change| self.announce(change))).await;
            swapped.extend(outcomes);
        }
        Ok(swapped)
    }
}
