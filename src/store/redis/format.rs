use async_trait::async_trait;
use deadpool_redis::redis::Cmd;

use super::{RedisStore, script};
use crate::store::{FORMAT, FormatStore, StoreResult, format::FIRST_FORMAT};

#[async_trait]
impl FormatStore for RedisStore {
    /// A Redis without the format key is empty or comes from ufus. Both are valid in the first format.
    async fn format(&self) -> StoreResult<i64> {
        let stored: Option<i64> = self.redis.query(&Cmd::get(self.keys.format())).await?;
        Ok(stored.unwrap_or(FIRST_FORMAT))
    }

    async fn raise_format(&self) -> StoreResult<()> {
        // A replica refuses the script even when there is nothing to write.
        if self.format().await? >= FORMAT {
            return Ok(());
        }
        self.redis.query(script::RAISE_FORMAT.command(self.keys.format()).arg(FORMAT)).await
    }

    fn stop_writes(&self) {
        self.write_switch.stop();
    }
}
