//! The store on SQLite or PostgreSQL. The two share their query text.

/// Runs a block on whichever database the store has, within the deadline. sqlx types each query
/// by its database, so the block is compiled once for each.
macro_rules! on_pool {
    ($pool:expr, |$name:ident| $body:expr) => {
        $crate::store::within_deadline::<_, sqlx::Error>(async {
            match $pool {
                $crate::store::sql::Pool::Sqlite($name) => Ok($body),
                $crate::store::sql::Pool::Postgres($name) => Ok($body),
            }
        })
        .await
    };
}

/// Appends to the change feed inside a transaction. The number comes from a row, not from a
/// sequence: its lock makes the numbers commit in order and without gaps.
macro_rules! announce {
    ($transaction:expr, $change:expr) => {{
        let number: i64 = sqlx::query_scalar($crate::store::sql::NEXT_VALUE)
            .bind("changes")
            .fetch_one(&mut *$transaction)
            .await?;
        sqlx::query("INSERT INTO changes (number, change) VALUES ($1, $2)")
            .bind(number)
            .bind($change.to_string())
            .execute(&mut *$transaction)
            .await?;
        if number % 100 == 0 {
            sqlx::query("DELETE FROM changes WHERE number <= $1")
                .bind(number - $crate::store::FEED_LENGTH.cast_signed())
                .execute(&mut *$transaction)
                .await?;
        }
    }};
}

mod clicks;
mod database;
mod feed;
mod links;
mod migrate;

pub use database::Database;
use sqlx::{PgPool, SqlitePool};

use super::{OpenError, StoreError, StoreResult};

const NEXT_VALUE: &str = "UPDATE counters SET value = value + 1 WHERE name = $1 RETURNING value";

#[derive(Clone)]
enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

/// Every transaction begins with a write: SQLite waits for the write lock then, but fails at
/// once if a transaction that has read asks for it.
pub(super) struct SqlStore {
    readers: Pool,
    writers: Pool,
}

impl SqlStore {
    pub async fn open(database: &Database) -> Result<Self, OpenError> {
        let unusable = |error: sqlx::Error| database.unusable(error.into());
        let store = database.connect().await.map_err(unusable)?;
        let found = migrate::run(&store.writers).await.map_err(unusable)?;
        OpenError::check_format(database.setting(), found)?;
        Ok(store)
    }

    pub async fn holds_links(&self) -> StoreResult<bool> {
        on_pool!(&self.readers, |pool| sqlx::query("SELECT 1 FROM links LIMIT 1")
            .fetch_optional(pool)
            .await?
            .is_some())
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::new(error)
    }
}
