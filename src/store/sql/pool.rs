//! A pool of connections to either database.

use std::{future::poll_fn, pin::pin};

use sqlx::{PgConnection, PgPool, Postgres, SqlitePool, pool::PoolConnection};
use tokio::runtime::Handle;

#[derive(Clone)]
pub(super) enum Pool {
    Sqlite(SqlitePool),
    /// The handle is that of the runtime that opened the store.
    Postgres(PgPool, Handle),
}

/// Closes a connection whose call was cancelled. The pool would wait for that connection to answer, for
/// minutes if its server is gone, and meanwhile have no room for a connection to the server that took over.
pub(super) struct ConnectionGuard {
    connection: Option<PoolConnection<Postgres>>,
}

impl ConnectionGuard {
    /// Opens any new connection on `runtime` and not on the caller's. A socket stops working when its
    /// runtime ends, and one worker may stop while another still uses the pool.
    pub async fn acquire(pool: &PgPool, runtime: &Handle) -> sqlx::Result<Self> {
        let mut acquire = pin!(pool.acquire());
        let acquire_on_runtime = poll_fn(|context| {
            let _entered = runtime.enter();
            acquire.as_mut().poll(context)
        });
        Ok(Self { connection: Some(acquire_on_runtime.await?) })
    }

    pub fn connection(&mut self) -> sqlx::Result<&mut PgConnection> {
        self.connection.as_deref_mut().ok_or(sqlx::Error::PoolClosed)
    }

    pub fn return_to_pool(mut self) {
        drop(self.connection.take());
    }
}

impl Drop for ConnectionGuard {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            drop(connection.detach());
        }
    }
}
