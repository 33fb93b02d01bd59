use async_trait::async_trait;
use deadpool_redis::redis::Cmd;
use jiff::Timestamp;

use super::{RedisStore, Traffic, script};
use crate::store::{ClickBatch, ClickStore, LinkRef, Partition, StoreResult};

#[async_trait]
impl ClickStore for RedisStore {
    fn partition(&self, link: &LinkRef) -> Partition {
        if self.redis.is_cluster() { Partition(self.keys.slot_tag(&link.key)) } else { Partition::default() }
    }

    async fn add_clicks(&self, batches: &[&ClickBatch]) -> Vec<StoreResult<()>> {
        let commands: Vec<_> = batches.iter().map(|batch| self.add_clicks_command(batch)).collect();
        self.redis.query_each(Traffic::Bulk, &commands).await
    }

    async fn add_capped_click(&self, link: &LinkRef, cap: u64, now: Timestamp) -> StoreResult<bool> {
        let keys = (self.keys.link(&link.key), self.keys.click_receipt(&link.key, rand::random()));
        self.redis
            .query(script::ADD_CAPPED_CLICK.command(keys).arg((link.id.0, cap, now.as_millisecond())))
            .await
    }
}

impl RedisStore {
    fn add_clicks_command(&self, batch: &ClickBatch) -> Cmd {
        let last_batch_key = self.keys.last_batch(batch.writer, batch.partition.0);
        let link_keys: Vec<_> = batch.counts.iter().map(|(link, _)| self.keys.link(&link.key)).collect();
        let mut command = script::ADD_CLICKS.command((last_batch_key, link_keys));
        command.arg(batch.number).arg(ClickBatch::RETRY_WINDOW.as_secs());
        for (link, clicks) in &batch.counts {
            let last_clicked_at = clicks.last.map_or(0, Timestamp::as_millisecond);
            command.arg(link.id.0).arg(clicks.people).arg(clicks.bots).arg(last_clicked_at);
        }
        command
    }
}
