//! Creates and upgrades the tables, and keeps the two version numbers of a database.
//!
//! `waypost_format` has the data format, which every release checks when it starts. `waypost_schema`
//! has the number of migrations that were applied. A release can therefore add a table or an index
//! without locking out the release before it.

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, Executor, query, query_scalar, raw_sql};

use super::{Pool, SqlStore};
use crate::store::{FORMAT, FormatStore, StoreResult, format::FIRST_FORMAT};

/// The migration at index `n` turns schema `n` into schema `n + 1`. A released migration never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

/// Every release must take the same advisory lock. Its number spells "waypost".
const BEGIN_LOCKED_ON_POSTGRES: &str =
    "BEGIN; SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(33602696433857396)";

/// The only phrase of the migrations that the two databases spell differently.
const BYTE_ORDER_ON_POSTGRES: &str = r#"COLLATE "C""#;
const BYTE_ORDER_ON_SQLITE: &str = "COLLATE BINARY";

const CREATE_FORMAT_TABLE: &str = "CREATE TABLE IF NOT EXISTS waypost_format (version BIGINT PRIMARY KEY)";
const SELECT_FORMAT: &str = "SELECT COALESCE(MAX(version), 0) FROM waypost_format";
const INSERT_FORMAT: &str = "INSERT INTO waypost_format (version) VALUES ($1) ON CONFLICT DO NOTHING";

const CREATE_SCHEMA_TABLE: &str = "CREATE TABLE IF NOT EXISTS waypost_schema (version BIGINT PRIMARY KEY)";
/// The first release kept no schema version. Its databases have a data format, and count as schema 1.
const SELECT_SCHEMA: &str = "
    SELECT COALESCE(MAX(version), (SELECT COUNT(*) FROM waypost_format WHERE version = 1))
    FROM waypost_schema";
const INSERT_SCHEMA: &str = "INSERT INTO waypost_schema (version) VALUES ($1)";

#[derive(Clone, Copy)]
enum Migration {
    /// Creates the tables of an empty database, and leaves any other database alone.
    Create,
    /// Brings the schema and the data format up to date, unless the format is newer than this release.
    Upgrade,
}

/// Runs in one transaction under a lock, so that nodes that start together migrate only once.
macro_rules! migrate {
    ($pool:expr, $migration:expr, $begin_locked:expr, $byte_order:expr) => {{
        let mut transaction = $pool.begin_with($begin_locked).await?;
        transaction.execute(CREATE_FORMAT_TABLE).await?;
        let stored_format: i64 = query_scalar(SELECT_FORMAT).fetch_one(&mut *transaction).await?;
        let new_format = match $migration {
            Migration::Create if stored_format == 0 => FIRST_FORMAT,
            Migration::Upgrade if stored_format <= FORMAT => FORMAT,
            _ => return transaction.rollback().await,
        };

        transaction.execute(CREATE_SCHEMA_TABLE).await?;
        let stored_schema: i64 = query_scalar(SELECT_SCHEMA).fetch_one(&mut *transaction).await?;
        for (version, statements) in (1_i64..).zip(MIGRATIONS) {
            if version > stored_schema {
                let statements = statements.replace(BYTE_ORDER_ON_POSTGRES, $byte_order);
                transaction.execute(raw_sql(AssertSqlSafe(statements))).await?;
                query(INSERT_SCHEMA).bind(version).execute(&mut *transaction).await?;
            }
        }
        query(INSERT_FORMAT).bind(new_format).execute(&mut *transaction).await?;
        transaction.commit().await
    }};
}

impl SqlStore {
    pub(super) async fn has_tables(&self) -> StoreResult<bool> {
        let select = match self.readers {
            Pool::Sqlite(_) => "SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'waypost_format')",
            Pool::Postgres(..) => "SELECT to_regclass('waypost_format') IS NOT NULL",
        };
        with_connection!(&self.readers, |connection| query_scalar(select).fetch_one(connection).await?)
    }

    /// Does nothing to a database that has its tables already.
    pub(super) async fn create_tables(&self) -> StoreResult<()> {
        Ok(self.migrate(Migration::Create).await?)
    }

    async fn migrate(&self, migration: Migration) -> sqlx::Result<()> {
        match &self.writers {
            Pool::Sqlite(pool) => migrate!(pool, migration, "BEGIN IMMEDIATE", BYTE_ORDER_ON_SQLITE),
            Pool::Postgres(pool, _) => {
                migrate!(pool, migration, BEGIN_LOCKED_ON_POSTGRES, BYTE_ORDER_ON_POSTGRES)
            }
        }
    }
}

#[async_trait]
impl FormatStore for SqlStore {
    async fn format(&self) -> StoreResult<i64> {
        with_connection!(&self.readers, |connection| query_scalar(SELECT_FORMAT)
            .fetch_one(connection)
            .await?)
    }

    async fn raise_format(&self) -> StoreResult<()> {
        Ok(self.migrate(Migration::Upgrade).await?)
    }

    fn stop_writes(&self) {
        self.write_switch.stop();
    }
}
