use std::sync::LazyLock;

use async_trait::async_trait;
use deadpool_redis::redis::Script;

use jiff::Timestamp;

use super::RedisStore;
use crate::store::{ClickBatch, ClickStore, Lane, LinkRef, StoreResult};

static ADD_CLICKS: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/add_clicks.lua")));
static TAKE_CLICK: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("scripts/take_click.lua")));

#[async_trait]
impl ClickStore for RedisStore {
    fn lane(&self, link: &LinkRef) -> Lane {
        Lane(self.redis.is_cluster().then(|| self.keys.slot_tag(&link.key)).flatten())
    }

    async fn add_clicks(&self, batch: &ClickBatch) -> StoreResult<()> {
        let mut add = ADD_CLICKS.key(self.keys.batch_marker(batch.writer, batch.lane.0));
        add.arg((batch.number, ClickBatch::MEMORY.as_secs()));
        for (link, clicks) in &batch.counts {
            let last = clicks.last.map_or(0, Timestamp::as_millisecond);
            add.key(self.keys.link(&link.key)).arg((link.id.0, clicks.people, clicks.bots, last));
        }
        self.redis.invoke(&add).await
    }

    async fn take_click(&self, link: &LinkRef, cap: u64) -> StoreResult<bool> {
        let keys = (self.keys.link(&link.key), self.keys.click_receipt(&link.key, rand::random()));
        self.redis.invoke(TAKE_CLICK.key(keys).arg((link.id.0, cap, Timestamp::now().as_millisecond()))).await
    }
}
