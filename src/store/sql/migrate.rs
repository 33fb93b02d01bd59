//! Brings a database up to the current format.

use sqlx::AssertSqlSafe;

use super::Pool;
use crate::store::FORMAT;

/// Entry `n` turns format `n` into format `n + 1`. A released entry never changes.
const MIGRATIONS: [&str; FORMAT as usize] = [include_str!("migrations/1.sql")];

/// Any fixed number will do for PostgreSQL's advisory lock; this one spells "waypost".
const LOCK: &str = "BEGIN; SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(33602696433857396)";

/// The one phrase of the migrations that SQLite spells otherwise.
const BYTEWISE: &str = r#"COLLATE "C""#;

/// One transaction under a lock, so that servers that start together migrate once.
macro_rules! migrate {
    ($pool:expr, $begin:expr, $bytewise:expr) => {{
        let mut transaction = $pool.begin_with($begin).await?;
        sqlx::raw_sql("CREATE TABLE IF NOT EXISTS waypost_format (version BIGINT PRIMARY KEY)")
            .execute(&mut *transaction)
            .await?;
        let found: i64 = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM waypost_format")
            .fetch_one(&mut *transaction)
            .await?;
        for (version, migration) in (1_i64..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
            sqlx::raw_sql(AssertSqlSafe(migration.replace(BYTEWISE, $bytewise)))
                .execute(&mut *transaction)
                .await?;
            sqlx::query("INSERT INTO waypost_format (version) VALUES ($1)")
                .bind(version)
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await?;
        Ok(found)
    }};
}

/// Returns the format that the database had; 0 for a new one. A newer one is left untouched.
pub(super) async fn run(pool: &Pool) -> sqlx::Result<i64> {
    match pool {
        Pool::Sqlite(pool) => migrate!(pool, "BEGIN IMMEDIATE", "COLLATE BINARY"),
        Pool::Postgres(pool, _) => migrate!(pool, LOCK, BYTEWISE),
    }
}
