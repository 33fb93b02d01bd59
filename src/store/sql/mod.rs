//! The store on SQLite or PostgreSQL. The two share their query text.

/// Runs a block on whichever database the store has, within the deadline. sqlx types each query
/// by its database, so the block is compiled once for each.
macro_rules! on_pool {
    ($pool:expr, |$name:ident| $body:expr) => {
        $crate::store::within_deadline::<_, sqlx::Error>(async {
            match $pool {
                $crate::store::sql::Pool::Sqlite(pool) => {
                    let $name = &mut *pool.acquire().await?;
                    Ok($body)
                }
                $crate::store::sql::Pool::Postgres(pool, home) => {
                    let mut guard = $crate::store::sql::ConnectionGuard::take(pool, home).await?;
                    let $name = &mut **guard.connection.as_mut().ok_or(sqlx::Error::PoolClosed)?;
                    let outcome = async { Ok($body) }.await;
                    guard.connection.take();
                    outcome
                }
            }
        })
        .await
    };
}

/// A query over a list bound to `$1` as a JSON array of arrays. Each is a row `item`, with its
/// fields at `item.value ->> 0` and so on. Only the function's name differs between the databases.
macro_rules! with_rows {
    ($store:expr, $before:literal, $after:literal) => {
        match $store.readers {
            $crate::store::sql::Pool::Sqlite(_) => concat!($before, "json_each($1) AS item", $after),
            $crate::store::sql::Pool::Postgres(..) => {
                concat!($before, "jsonb_array_elements(CAST($1 AS jsonb)) AS item", $after)
            }
        }
    };
}

/// Appends to the change feed, as a transaction's last step. The numbers come from a row, not from
/// a sequence: its lock makes them commit in order and without gaps.
macro_rules! announce {
    ($transaction:expr, $changes:expr) => {
        if !$changes.is_empty() {
            let advance =
                sqlx::query_scalar($crate::store::sql::ADVANCE).bind("changes").bind($changes.len() as i64);
            let before: i64 = advance.fetch_one(&mut *$transaction).await?;
            let mut insert = sqlx::QueryBuilder::new("INSERT INTO changes (number, change) ");
            insert.push_values((before + 1..).zip($changes), |mut row, (number, change)| {
                row.push_bind(number).push_bind(change.to_string());
            });
            insert.build().persistent(false).execute(&mut *$transaction).await?;
            let trim = sqlx::query("DELETE FROM changes WHERE number <= $1");
            trim.bind(before - $crate::store::FEED_LENGTH.cast_signed()).execute(&mut *$transaction).await?;
        }
    };
}

mod clicks;
mod database;
mod feed;
mod links;
mod records;
mod schema;

use std::{future::poll_fn, pin::pin, sync::Arc};

pub use database::Database;
use database::IfMissing;
use sqlx::{PgPool, Postgres, SqlitePool, pool::PoolConnection};
use tokio::runtime::Handle;

use super::{Batcher, FormatStore, OpenError, StoreError, StoreResult, format::WriteSwitch};
use crate::model::{Link, LinkKey};

/// Returns the value from before.
const ADVANCE: &str = "UPDATE counters SET value = value + $2 WHERE name = $1 RETURNING value - $2";

/// Enough to share the cost of a commit, and few enough to end well within the deadline.
const WRITES_IN_A_TRANSACTION: usize = 500;

#[derive(Clone)]
enum Pool {
    Sqlite(SqlitePool),
    /// With the runtime that opened the store.
    Postgres(PgPool, Handle),
}

/// Closes a connection whose call was given up. The pool would wait for it to answer, for minutes if
/// its server is gone, and have no room for one to the server that took over.
struct ConnectionGuard {
    connection: Option<PoolConnection<Postgres>>,
}

impl ConnectionGuard {
    /// A socket dies with the runtime that opened it. So it is not the caller's: one worker stops
    /// while another still uses the pool.
    async fn take(pool: &PgPool, home: &Handle) -> sqlx::Result<Self> {
        let mut acquire = pin!(pool.acquire());
        let at_home = poll_fn(|context| {
            let _entered = home.enter();
            acquire.as_mut().poll(context)
        });
        Ok(Self { connection: Some(at_home.await?) })
    }
}

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        drop(self.connection.take().map(PoolConnection::detach));
    }
}

/// Every transaction begins with a write: SQLite waits for the write lock then, but fails at
/// once if a transaction that has read asks for it.
#[derive(Clone)]
pub(super) struct SqlStore {
    readers: Pool,
    writers: Pool,
    /// A query costs far more than one more row in it.
    link_reads: Arc<Batcher<(), LinkKey, StoreResult<Option<Link>>>>,
    write_switch: Arc<WriteSwitch>,
}

impl SqlStore {
    /// Creates the database file and the tables if they are missing.
    pub async fn open(database: &Database) -> Result<Self, OpenError> {
        let store = Self::connect(database, IfMissing::Create).await?;
        store.create_tables().await.map_err(|cause| database.unusable(cause))?;
        store.check_format(database).await?;
        Ok(store)
    }

    pub async fn open_existing(database: &Database) -> Result<Self, OpenError> {
        let not_created = OpenError::NotCreated { setting: database.setting() };
        if database.is_missing_file() {
            return Err(not_created);
        }
        let store = Self::connect(database, IfMissing::Fail).await?;
        if !store.has_tables().await.map_err(|cause| database.unusable(cause))? {
            return Err(not_created);
        }
        store.check_format(database).await?;
        Ok(store)
    }

    async fn connect(database: &Database, if_missing: IfMissing) -> Result<Self, OpenError> {
        let pools = database.connect(if_missing).await.map_err(|error| database.unusable(error.into()))?;
        Ok(Self {
            readers: pools.readers,
            writers: pools.writers,
            link_reads: Arc::default(),
            write_switch: Arc::default(),
        })
    }

    async fn check_format(&self, database: &Database) -> Result<(), OpenError> {
        let format = self.format().await.map_err(|cause| database.unusable(cause))?;
        OpenError::check_format(database.setting(), format)
    }

    /// How a transaction begins. One that is not synced is on the disk once a later one is, since the log is
    /// written in order. That is enough for the writes that only prepare another.
    fn begin(&self, is_synced: bool) -> &'static str {
        match (&self.writers, is_synced) {
            (Pool::Sqlite(_), true) => "PRAGMA synchronous = FULL; BEGIN",
            (Pool::Sqlite(_), false) => "PRAGMA synchronous = NORMAL; BEGIN",
            (Pool::Postgres(..), true) => "BEGIN",
            (Pool::Postgres(..), false) => "BEGIN; SET LOCAL synchronous_commit = off",
        }
    }

    pub async fn has_links(&self) -> StoreResult<bool> {
        on_pool!(&self.readers, |connection| sqlx::query("SELECT 1 FROM links LIMIT 1")
            .fetch_optional(connection)
            .await?
            .is_some())
    }
}

/// Whether a statement with this many rows is worth keeping prepared. Each length is another statement.
fn is_usual_length(rows: usize) -> bool {
    rows <= 4 || rows == WRITES_IN_A_TRANSACTION
}

/// The items' places, sorted by key. Transactions that lock rows in one order cannot deadlock.
fn in_key_order<T, K: Ord>(items: &[T], key: impl Fn(&T) -> &K) -> Vec<usize> {
    let mut places: Vec<_> = (0..items.len()).collect();
    places.sort_by_key(|&place| key(&items[place]));
    places
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::new(error)
    }
}
