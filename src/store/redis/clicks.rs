use async_trait::async_trait;
use deadpool_redis::redis::Cmd;
use jiff::Timestamp;

use super::{RedisStore, script};
use crate::store::{ClickBatch, ClickStore, LinkRef, Partition, StoreResult};

#[async_trait]
impl ClickStore for RedisStore {
    fn partition(&self, link: &LinkRef) -> Partition {
        Partition(self.redis.is_cluster().then(|| self.keys.slot_tag(&link.key)).flatten())
    }

    async fn add_clicks(&self, batches: &[&ClickBatch]) -> Vec<StoreResult<()>> {
        self.redis.query_each(&batches.iter().map(|batch| self.addition(batch)).collect::<Vec<_>>()).await
    }

    async fn take_click(&self, link: &LinkRef, cap: u64, now: Timestamp) -> StoreResult<bool> {
        let keys = (self.keys.link(&link.key), self.keys.click_receipt(&link.key, rand::random()));
        self.redis.query(script::TAKE_CLICK.on(keys).arg((link.id.0, cap, now.as_millisecond()))).await
    }
}

impl RedisStore {
    fn addition(&self, batch: &ClickBatch) -> Cmd {
        let links: Vec<_> = batch.counts.iter().map(|(link, _)| self.keys.link(&link.key)).collect();
        let mut add = script::ADD_CLICKS.on((self.keys.batch_marker(batch.writer, batch.partition.0), links));
        add.arg((batch.number, ClickBatch::MEMORY.as_secs()));
        for (link, clicks) in &batch.counts {
            add.arg((
                link.id.0,
                clicks.people,
                clicks.bots,
                clicks.last.map_or(0, Timestamp::as_millisecond),
            ));
        }
        add
    }
}
