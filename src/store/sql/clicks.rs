use async_trait::async_trait;
use futures_util::future::join_all;
use jiff::Timestamp;
use sqlx::{Connection, query};

use super::{Durability, SqlStore};
use crate::{
    store::{ClickBatch, ClickStore, LinkRef, StoreResult},
    support::clock::Clock,
};

/// Records a writer's last batch. It changes no row if the batch was applied before.
const RECORD_BATCH: &str = "
    INSERT INTO click_writers (writer, last_batch, written_at) VALUES ($1, $2, $3)
    ON CONFLICT (writer) DO UPDATE SET last_batch = $2, written_at = $3
    WHERE click_writers.last_batch < $2";

const DELETE_OLD_WRITERS: &str = "DELETE FROM click_writers WHERE written_at < $1";

const ADD_CAPPED_CLICK: &str = "
    UPDATE links SET clicks = clicks + 1, last_clicked_at = $5
    WHERE domain_id = $1 AND code = $2 AND id = $3 AND clicks < $4";

#[async_trait]
impl ClickStore for SqlStore {
    async fn add_clicks(&self, batches: &[&ClickBatch]) -> Vec<StoreResult<()>> {
        join_all(batches.iter().map(|batch| self.add_batch(batch))).await
    }

    async fn add_capped_click(
        &self,
        LinkRef { key, id }: &LinkRef,
        cap: u64,
        now: Timestamp,
    ) -> StoreResult<bool> {
        with_connection!(&self.writers, |connection| {
            let mut transaction = connection.begin_with(self.begin_statement(Durability::Synced)).await?;
            let take = query(ADD_CAPPED_CLICK).bind(key.domain.0).bind(key.code.as_str()).bind(id.0);
            let take = take.bind(cap.cast_signed()).bind(now.as_millisecond());
            let is_taken = take.execute(&mut *transaction).await?.rows_affected() == 1;
            transaction.commit().await?;
            is_taken
        })
    }
}

impl SqlStore {
    async fn add_batch(&self, batch: &ClickBatch) -> StoreResult<()> {
        let add_to_totals = query_over_list!(
            self,
            "UPDATE links
             SET clicks = clicks + CAST(item.value ->> 3 AS BIGINT),
                 bot_clicks = bot_clicks + CAST(item.value ->> 4 AS BIGINT),
                 last_clicked_at = CASE WHEN CAST(item.value ->> 5 AS BIGINT) > COALESCE(last_clicked_at, 0)
                                   THEN CAST(item.value ->> 5 AS BIGINT) ELSE last_clicked_at END
             FROM ",
            " WHERE domain_id = CAST(item.value ->> 0 AS BIGINT) AND code = item.value ->> 1
                AND links.id = CAST(item.value ->> 2 AS BIGINT)"
        );
        // The query reads the fields of each row by their index.
        let rows = batch.counts.iter().map(|(LinkRef { key, id }, clicks)| {
            (
                key.domain,
                &key.code,
                id,
                clicks.people,
                clicks.bots,
                clicks.last.map(Timestamp::as_millisecond),
            )
        });
        let list = serde_json::to_string(&rows.collect::<Vec<_>>())?;
        // Like the expiry of a Redis key, the retry window runs on real time.
        let now = Clock::system().now();

        with_connection!(&self.writers, |connection| {
            let mut transaction = connection.begin_with(self.begin_statement(Durability::Synced)).await?;
            let record_batch =
                query(RECORD_BATCH).bind(batch.writer).bind(batch.number).bind(now.as_millisecond());
            if record_batch.execute(&mut *transaction).await?.rows_affected() == 1 {
                query(add_to_totals).bind(&list).execute(&mut *transaction).await?;
            }
            // Each start of a node adds one writer, so its first batch is often enough to delete old ones.
            if batch.number == 1 {
                query(DELETE_OLD_WRITERS)
                    .bind((now - ClickBatch::RETRY_WINDOW).as_millisecond())
                    .execute(&mut *transaction)
                    .await?;
            }
            transaction.commit().await?;
        })
    }
}
