use std::collections::HashMap;

use async_trait::async_trait;
use sqlx::{query, query_as, query_scalar};

use super::{SqlStore, WRITES_IN_A_TRANSACTION, in_key_order};
use crate::store::{Collection, RecordStore, StoreResult, Swap};

const SCAN: &str = "SELECT name, value FROM records WHERE collection = $1 AND name > $2 AND name < $3 ORDER BY name LIMIT $4";
const SELECT: &str = "SELECT value FROM records WHERE collection = $1 AND name = $2";
const INSERT: &str =
    "INSERT INTO records (collection, name, value) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
const UPDATE: &str = "UPDATE records SET value = $4 WHERE collection = $1 AND name = $2 AND value = $3";
const DELETE: &str = "DELETE FROM records WHERE collection = $1 AND name = $2 AND value = $3";

#[async_trait]
impl RecordStore for SqlStore {
    async fn records(&self, collection: &Collection, keys: &[String]) -> StoreResult<Vec<Option<String>>> {
        let select = with_rows!(
            self,
            "SELECT name, records.value FROM ",
            " CROSS JOIN records WHERE collection = $2 AND name = item.value ->> 0"
        );
        let wanted = serde_json::to_string(&keys.iter().map(|key| [key]).collect::<Vec<_>>())?;
        let rows: Vec<(String, String)> = on_pool!(&self.readers, |pool| query_as(select)
            .bind(&wanted)
            .bind(&collection.name)
            .fetch_all(pool)
            .await?)?;
        let found: HashMap<_, _> = rows.into_iter().collect();
        Ok(keys.iter().map(|key| found.get(key).cloned()).collect())
    }

    async fn scan(
        &self,
        collection: &Collection,
        after: &str,
        before: &str,
        limit: u16,
    ) -> StoreResult<Vec<(String, String)>> {
        on_pool!(&self.readers, |pool| {
            query_as(SCAN)
                .bind(&collection.name)
                .bind(after)
                .bind(before)
                .bind(i64::from(limit))
                .fetch_all(pool)
                .await?
        })
    }

    async fn count(&self, collection: &Collection) -> StoreResult<u64> {
        let count: i64 = on_pool!(&self.readers, |pool| {
            query_scalar("SELECT COUNT(*) FROM records WHERE collection = $1")
                .bind(&collection.name)
                .fetch_one(pool)
                .await?
        })?;
        Ok(count.cast_unsigned())
    }

    async fn swap(&self, collection: &Collection, swaps: &[Swap]) -> StoreResult<Vec<bool>> {
        let mut swapped = vec![false; swaps.len()];
        for places in in_key_order(swaps, |swap| &swap.key).chunks(WRITES_IN_A_TRANSACTION) {
            on_pool!(&self.writers, |pool| {
                let mut transaction = pool.begin().await?;
                let mut changes = Vec::new();
                for &place in places {
                    let Swap { key, expected, wanted } = &swaps[place];
                    let on_record = |sql| query(sql).bind(&collection.name).bind(key);
                    let write = match (expected, wanted) {
                        (None, Some(_)) => on_record(INSERT).bind(wanted),
                        (Some(_), Some(_)) => on_record(UPDATE).bind(expected).bind(wanted),
                        (_, None) => on_record(DELETE).bind(expected),
                    };
                    if write.execute(&mut *transaction).await?.rows_affected() == 1 {
                        swapped[place] = true;
                        changes.extend(collection.change(key));
                    } else {
                        let select = query_scalar(SELECT).bind(&collection.name).bind(key);
                        swapped[place] = select.fetch_optional(&mut *transaction).await? == *wanted;
                    }
                }
                announce!(transaction, changes);
                transaction.commit().await?;
            })?;
        }
        Ok(swapped)
    }
}
