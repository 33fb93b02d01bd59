use async_trait::async_trait;
use sqlx::{query_as, query_scalar};

use super::{Pool, SqlStore};
use crate::store::{Change, ChangeFeed, StoreResult};

#[async_trait]
impl ChangeFeed for SqlStore {
    async fn latest_change(&self) -> StoreResult<u64> {
        let latest: i64 = with_connection!(&self.readers, |connection| {
            query_scalar("SELECT COALESCE(MAX(number), 0) FROM changes").fetch_one(connection).await?
        })?;
        Ok(latest.cast_unsigned())
    }

    /// The start time changes when a standby takes over, and when the server recovers from a crash.
    async fn database_start(&self) -> StoreResult<i64> {
        const SELECT_START_TIME: &str =
            "SELECT CAST(EXTRACT(EPOCH FROM pg_postmaster_start_time()) * 1000000 AS BIGINT)";
        match self.readers {
            Pool::Sqlite(_) => Ok(0),
            Pool::Postgres(..) => {
                with_connection!(&self.readers, |connection| query_scalar(SELECT_START_TIME)
                    .fetch_one(connection)
                    .await?)
            }
        }
    }

    async fn changes_from(&self, first: u64, limit: u16) -> StoreResult<Vec<(u64, Change)>> {
        let rows: Vec<(i64, String)> = with_connection!(&self.readers, |connection| {
            query_as("SELECT number, change FROM changes WHERE number >= $1 ORDER BY number LIMIT $2")
                .bind(first.cast_signed())
                .bind(i64::from(limit))
                .fetch_all(connection)
                .await?
        })?;
        Ok(rows.iter().map(|(number, change)| (number.cast_unsigned(), Change::parse(change))).collect())
    }
}
