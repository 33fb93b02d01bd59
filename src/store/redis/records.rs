//! A collection is a hash of its values and a sorted set of its keys, in one slot.

use std::collections::BTreeSet;

use async_trait::async_trait;
use deadpool_redis::redis::Cmd;

use super::{RedisStore, script};
use crate::store::{Collection, RecordStore, StoreResult, Swap, prefix_end};

/// Redis serves nobody else while a script runs.
const SWAPS_IN_A_SCRIPT: usize = 250;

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
        let (keys, values): (Vec<String>, Vec<String>) = self
            .redis
            .query(script::SCAN.on(self.keys.collection(collection)).arg((after, before, limit)))
            .await?;
        Ok(keys.into_iter().zip(values).collect())
    }

    async fn first_by_prefix(
        &self,
        collection: &Collection,
        prefixes: &[String],
    ) -> StoreResult<Vec<Option<String>>> {
        let order = self.keys.collection(collection).1;
        let first = |prefix: &String| {
            Cmd::zrangebylex_limit(&order, format!("({prefix}"), format!("({}", prefix_end(prefix)), 0, 1)
        };
        let found: Vec<Vec<String>> = self.redis.query_all(prefixes.iter().map(first)).await?;
        let mut values = self.records(collection, &found.concat()).await?.into_iter();
        Ok(found.iter().map(|keys| keys.first().and_then(|_| values.next().flatten())).collect())
    }

    async fn count(&self, collection: &Collection) -> StoreResult<u64> {
        self.redis.query(&Cmd::hlen(self.keys.collection(collection).0)).await
    }

    async fn collections(&self) -> StoreResult<Vec<String>> {
        let mut names = BTreeSet::new();
        let mut cursor = Some(String::new());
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
            self.write_switch.check()?;
            let mut script = script::SWAP.on(self.keys.collection(collection));
            swaps.iter().for_each(|swap| _ = script.arg(&swap.key));
            swaps.iter().for_each(|swap| _ = script.arg(swap.expected.as_deref().unwrap_or("")));
            swaps.iter().for_each(|swap| _ = script.arg(swap.wanted.as_deref().unwrap_or("")));
            let changes = |swapped: Option<&Vec<bool>>| {
                let may_be_done =
                    swaps.iter().enumerate().filter(|(place, _)| swapped.is_none_or(|done| done[*place]));
                may_be_done.filter_map(|(_, swap)| collection.change(&swap.key)).collect()
            };
            swapped.extend(self.announce_after(self.redis.query(&script).await, changes).await?);
        }
        Ok(swapped)
    }
}
