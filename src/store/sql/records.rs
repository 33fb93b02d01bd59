use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use sqlx::{Connection, QueryBuilder, query, query_as, query_scalar};

use super::{Pool, SqlStore, WRITES_IN_A_TRANSACTION, is_usual_length};
use crate::store::{Collection, RecordStore, StoreResult, Swap, prefix_end};

const SCAN: &str = "SELECT name, value FROM records WHERE collection = $1 AND name > $2 AND name < $3 ORDER BY name LIMIT $4";

/// A list of swaps follows, and then one of the writes below, which ends in the collection.
const ITEMS: &str = "WITH item (item_name, expected, wanted) AS (";
const INSERT: [&str; 2] = [
    ") INSERT INTO records (collection, name, value) SELECT ",
    ", item_name, wanted FROM item WHERE TRUE ON CONFLICT DO NOTHING",
];
/// The `IN` keeps SQLite from reading the whole collection.
const UPDATE: [&str; 2] = [
    ") UPDATE records SET value = wanted FROM item WHERE collection = ",
    " AND name IN (SELECT item_name FROM item) AND name = item_name AND value = expected",
];
const DELETE: [&str; 2] = [
    ") DELETE FROM records WHERE collection = ",
    " AND name IN (SELECT item_name FROM item) AND (name, value) IN (SELECT item_name, expected FROM item)",
];

const RESIZE: &str = "INSERT INTO collections (name, size) VALUES ($1, $2)
                      ON CONFLICT (name) DO UPDATE SET size = collections.size + $2";

/// PostgreSQL locks a statement's rows in no fixed order, so lists of swaps take turns.
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(1, hashtext($1))";

#[async_trait]
impl RecordStore for SqlStore {
    async fn records(&self, collection: &Collection, keys: &[String]) -> StoreResult<Vec<Option<String>>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let select = with_rows!(
            self,
            "SELECT name, records.value FROM ",
            " CROSS JOIN records WHERE collection = $2 AND name = item.value ->> 0"
        );
        let wanted = serde_json::to_string(&keys.iter().map(|key| [key]).collect::<Vec<_>>())?;
        let rows: Vec<(String, String)> = on_pool!(&self.readers, |connection| query_as(select)
            .bind(&wanted)
            .bind(&collection.name)
            .fetch_all(connection)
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
        on_pool!(&self.readers, |connection| {
            query_as(SCAN)
                .bind(&collection.name)
                .bind(after)
                .bind(before)
                .bind(i64::from(limit))
                .fetch_all(connection)
                .await?
        })
    }

    async fn first_by_prefix(
        &self,
        collection: &Collection,
        prefixes: &[String],
    ) -> StoreResult<Vec<Option<String>>> {
        let mut firsts = vec![None; prefixes.len()];
        if prefixes.is_empty() {
            return Ok(firsts);
        }
        let select = with_rows!(
            self,
            "SELECT CAST(item.value ->> 0 AS BIGINT),
                    (SELECT records.value FROM records
                     WHERE collection = $2 AND name > item.value ->> 1 AND name < item.value ->> 2 ORDER BY name LIMIT 1)
             FROM ",
            ""
        );
        let wanted: Vec<_> =
            prefixes.iter().enumerate().map(|(place, prefix)| (place, prefix, prefix_end(prefix))).collect();
        let wanted = serde_json::to_string(&wanted)?;
        let rows: Vec<(i64, Option<String>)> = on_pool!(&self.readers, |connection| query_as(select)
            .bind(&wanted)
            .bind(&collection.name)
            .fetch_all(connection)
            .await?)?;
        rows.into_iter().for_each(|(place, value)| firsts[place as usize] = value);
        Ok(firsts)
    }

    async fn count(&self, collection: &Collection) -> StoreResult<u64> {
        let size: Option<i64> = on_pool!(&self.readers, |connection| {
            query_scalar("SELECT size FROM collections WHERE name = $1")
                .bind(&collection.name)
                .fetch_optional(connection)
                .await?
        })?;
        Ok(size.unwrap_or(0).max(0).cast_unsigned())
    }

    /// One step of the index for each, where `DISTINCT` would read every record.
    async fn collections(&self) -> StoreResult<Vec<String>> {
        let mut names: Vec<String> = Vec::new();
        loop {
            let select = "SELECT MIN(collection) FROM records WHERE collection > $1";
            let last = names.last();
            let next: Option<String> = on_pool!(&self.readers, |connection| {
                query_scalar(select).bind(last.map_or("", String::as_str)).fetch_one(connection).await?
            })?;
            let Some(name) = next else { break };
            names.push(name);
        }
        // PostgreSQL orders them by its locale.
        names.sort();
        Ok(names)
    }

    async fn swap(&self, collection: &Collection, swaps: &[Swap]) -> StoreResult<Vec<bool>> {
        let mut swapped = Vec::with_capacity(swaps.len());
        for swaps in swaps.chunks(WRITES_IN_A_TRANSACTION) {
            self.write_switch.check()?;
            // Of two swaps of one key, the first is tried.
            let mut keys = HashSet::new();
            let is_first: Vec<_> = swaps.iter().map(|swap| keys.insert(&swap.key)).collect();
            let firsts: Vec<_> =
                swaps.iter().zip(&is_first).filter_map(|(swap, is)| is.then_some(swap)).collect();
            let written = match self.write(collection, &firsts, false).await? {
                Some(all) => all,
                None => self.write(collection, &firsts, true).await?.unwrap_or_default(),
            };

            let is_written = |place: usize| is_first[place] && written.contains(&swaps[place].key);
            let others: Vec<_> =
                (0..swaps.len()).filter(|n| !is_written(*n)).map(|n| swaps[n].key.clone()).collect();
            let mut found = self.records(collection, &others).await?.into_iter();
            swapped
                .extend((0..swaps.len()).map(|n| is_written(n) || found.next().flatten() == swaps[n].wanted));
        }
        Ok(swapped)
    }
}

impl SqlStore {
    /// Returns the keys whose records were as expected. Listing them costs a switch of threads for each, so
    /// without `lists_keys` they are only counted, and if one is missing nothing is written.
    async fn write(
        &self,
        collection: &Collection,
        swaps: &[&Swap],
        lists_keys: bool,
    ) -> StoreResult<Option<HashSet<String>>> {
        let is_synced = !collection.is_unsynced || swaps.iter().any(|swap| swap.wanted.is_none());
        let statement = |swap: &Swap| match (&swap.expected, &swap.wanted) {
            (None, Some(_)) => INSERT,
            (Some(_), Some(_)) => UPDATE,
            (_, None) => DELETE,
        };
        on_pool!(&self.writers, |connection| {
            let mut transaction = connection.begin_with(self.begin(is_synced)).await?;
            if swaps.len() > 1 && matches!(self.writers, Pool::Postgres(..)) {
                query(TAKE_TURN).bind(&collection.name).execute(&mut *transaction).await?;
            }
            let mut written = Vec::<String>::new();
            let mut growth = 0;
            for (kind @ [before, after], growth_of_one) in [(INSERT, 1), (UPDATE, 0), (DELETE, -1)] {
                let written_before = written.len();
                let items: Vec<_> = swaps.iter().filter(|swap| statement(swap) == kind).collect();
                if !items.is_empty() {
                    let mut write = QueryBuilder::new(ITEMS);
                    write.push_values(&items, |mut row, swap| {
                        row.push_bind(&swap.key).push_bind(&swap.expected).push_bind(&swap.wanted);
                    });
                    write.push(before).push_bind(&collection.name).push(after);
                    if lists_keys {
                        let list =
                            write.push(" RETURNING name").build_query_scalar::<String>().persistent(false);
                        written.extend(list.fetch_all(&mut *transaction).await?);
                    } else if write
                        .build()
                        .persistent(is_usual_length(items.len()))
                        .execute(&mut *transaction)
                        .await?
                        .rows_affected()
                        == items.len() as u64
                    {
                        written.extend(items.iter().map(|swap| swap.key.clone()));
                    } else {
                        return transaction.rollback().await.map(|()| None);
                    }
                }
                growth += growth_of_one * (written.len() - written_before) as i64;
            }
            if growth != 0 {
                query(RESIZE).bind(&collection.name).bind(growth).execute(&mut *transaction).await?;
            }
            let changes: Vec<_> = written.iter().filter_map(|key| collection.change(key)).collect();
            announce!(transaction, changes);
            transaction.commit().await?;
            Some(written.into_iter().collect())
        })
    }
}
