use async_trait::async_trait;
use jiff::Timestamp;
use sqlx::query;

use super::{Pool, SqlStore};
use crate::store::{ClickBatch, ClickStore, StoreError, StoreResult};

/// Touches no row when the batch was applied before.
const MARK: &str = "
    INSERT INTO click_writers (writer, last_batch, written_at) VALUES ($1, $2, $3)
    ON CONFLICT (writer) DO UPDATE SET last_batch = $2, written_at = $3
    WHERE click_writers.last_batch < $2";

const FORGET_WRITERS: &str = "DELETE FROM click_writers WHERE written_at < $1";

/// One statement for a whole batch, which is bound as JSON: `[[domain, code, id, count], ...]`.
macro_rules! add_counts {
    ($rows:literal) => {
        concat!(
            "UPDATE links SET clicks = links.clicks + CAST(tally.value ->> 3 AS BIGINT) FROM ",
            $rows,
            " AS tally
             WHERE links.domain_id = CAST(tally.value ->> 0 AS BIGINT)
               AND links.code = tally.value ->> 1
               AND links.id = CAST(tally.value ->> 2 AS BIGINT)"
        )
    };
}

#[async_trait]
impl ClickStore for SqlStore {
    async fn add_clicks(&self, batch: &ClickBatch) -> StoreResult<()> {
        let add = match self.writers {
            Pool::Sqlite(_) => add_counts!("json_each($1)"),
            Pool::Postgres(_) => add_counts!("jsonb_array_elements(CAST($1 AS jsonb))"),
        };
        let rows = batch
            .counts
            .iter()
            .map(|(target, count)| (target.key.domain.0, target.key.code.as_str(), target.id.0, count));
        let rows = serde_json::to_string(&rows.collect::<Vec<_>>()).map_err(StoreError::new)?;
        let now = Timestamp::now();

        on_pool!(&self.writers, |pool| {
            let mut transaction = pool.begin().await?;
            let mark = query(MARK).bind(batch.writer).bind(batch.number).bind(now.as_millisecond());
            if mark.execute(&mut *transaction).await?.rows_affected() == 1 {
                query(add).bind(&rows).execute(&mut *transaction).await?;
            }
            // Each run of a server adds one row, so that is often enough to tidy up.
            if batch.number == 1 {
                query(FORGET_WRITERS)
                    .bind((now - ClickBatch::MEMORY).as_millisecond())
                    .execute(&mut *transaction)
                    .await?;
            }
            transaction.commit().await?;
        })
    }
}
