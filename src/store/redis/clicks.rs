use std::{collections::HashMap, sync::LazyLock};

use async_trait::async_trait;
use deadpool_redis::redis::{Script, cluster_routing::Slot};
use futures_util::future::try_join_all;

use super::RedisStore;
use crate::store::{ClickBatch, ClickStore, StoreResult};

static ADD_CLICKS: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/add_clicks.lua")));

#[async_trait]
impl ClickStore for RedisStore {
    async fn add_clicks(&self, batch: &ClickBatch) -> StoreResult<()> {
        let mut calls = HashMap::new();
        for (target, count) in &batch.counts {
            let link = self.keys.link(&target.key);
            let slot = self.redis.is_cluster().then(|| Slot::for_key(&link));
            let call = calls.entry(slot).or_insert_with(|| {
                let mut call = ADD_CLICKS.key(self.keys.batch_marker(batch.writer, slot));
                call.arg(batch.number).arg(ClickBatch::MEMORY.as_secs());
                call
            });
            call.key(link).arg(target.id.0).arg(count);
        }
        try_join_all(calls.values().map(|call| self.redis.invoke::<()>(call))).await?;
        Ok(())
    }
}
