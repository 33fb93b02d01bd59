//! Which database to use, and how to connect to it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use sqlx::{
    ConnectOptions, Connection, Executor,
    postgres::{PgConnectOptions, PgPoolOptions, PgSslMode},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::pool::Pool;
use crate::{
    model::Host,
    store::{OpenError, StoreError},
};

/// Heroku's smallest plans allow 20 connections, and two sets of dynos run during a deploy.
const POSTGRES_CONNECTIONS: u32 = 5;
const SQLITE_READERS: u32 = 2;
const FIRST_CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

/// With these timeouts, a node that hangs loses its locks, and no statement waits for another node's locks
/// beyond the deadline.
const SET_TIMEOUTS: &str = "SET idle_in_transaction_session_timeout = '5s'; SET statement_timeout = '1900ms'";

pub enum Database {
    Sqlite { file: PathBuf, setting: &'static str },
    Postgres(Box<PgConnectOptions>),
}

/// What to do when SQLite's file does not exist.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfMissing {
    Create,
    Fail,
}

/// On PostgreSQL, both fields are the same pool.
pub(super) struct Pools {
    pub readers: Pool,
    pub writers: Pool,
}

impl Database {
    pub fn in_folder(folder: &Path) -> Self {
        Self::Sqlite { file: folder.join("waypost.db"), setting: "DATA_DIR" }
    }

    /// With `requires_tls`, a PostgreSQL on another machine must use TLS unless the URL has an `sslmode`.
    pub fn parse(url: &str, requires_tls: bool) -> Result<Self, String> {
        let invalid = |error: sqlx::Error| format!("is not a database address ({error})");
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => {
                let mut options: PgConnectOptions = url.parse().map_err(invalid)?;
                let is_remote = Host::parse(options.get_host()).is_ok_and(|host| !host.is_loopback());
                if requires_tls && is_remote && !url.contains("sslmode=") {
                    options = options.ssl_mode(PgSslMode::Require);
                }
                Ok(Self::Postgres(Box::new(options)))
            }
            Some(("sqlite", path)) => {
                let file = url.parse::<SqliteConnectOptions>().map_err(invalid)?.get_filename().to_owned();
                if file.as_os_str().is_empty() || path.contains(":memory:") || path.contains("mode=memory") {
                    return Err("must name a file, such as sqlite://links.db".to_owned());
                }
                Ok(Self::Sqlite { file, setting: "DATABASE_URL" })
            }
            _ => Err("must start with postgres:// or sqlite://".to_owned()),
        }
    }

    pub(in crate::store) fn describe(&self) -> String {
        match self {
            Self::Sqlite { file, .. } => format!("sqlite:{}", file.display()),
            Self::Postgres(_) => "postgres".to_owned(),
        }
    }

    pub(in crate::store) fn unusable(&self, cause: StoreError) -> OpenError {
        OpenError::Unusable { setting: self.setting(), cause }
    }

    pub(super) fn setting(&self) -> &'static str {
        match self {
            Self::Sqlite { setting, .. } => setting,
            Self::Postgres(_) => "DATABASE_URL",
        }
    }

    pub(super) fn is_missing_file(&self) -> bool {
        matches!(self, Self::Sqlite { file, .. } if matches!(file.try_exists(), Ok(false)))
    }

    pub(super) async fn connect(&self, if_missing: IfMissing) -> sqlx::Result<Pools> {
        match self {
            Self::Sqlite { file, .. } => connect_sqlite(file, if_missing).await,
            Self::Postgres(options) => connect_postgres(options).await,
        }
    }
}

async fn connect_sqlite(file: &Path, if_missing: IfMissing) -> sqlx::Result<Pools> {
    let may_create = if_missing == IfMissing::Create;
    if may_create && let Some(folder) = file.parent() {
        let describe_error =
            |error| std::io::Error::other(format!("cannot make the folder {}: {error}", folder.display()));
        std::fs::create_dir_all(folder).map_err(describe_error)?;
    }
    let options = SqliteConnectOptions::new()
        .filename(file)
        .create_if_missing(may_create)
        .synchronous(SqliteSynchronous::Full)
        .row_buffer_size(1000)
        .pragma("temp_store", "MEMORY")
        // With 8 MB of cache and 32 MB of log, a page of an index is not written back for each new link.
        .pragma("cache_size", "-8000")
        .pragma("wal_autocheckpoint", "8000");
    if may_create {
        switch_to_wal(&options).await?;
    }
    let new_pool = |size| {
        let pool = SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
        Pool::Sqlite(pool.connect_lazy_with(options.clone()))
    };
    // With a single writer, callers queue in the pool. On SQLite's own lock they would have to poll.
    Ok(Pools { readers: new_pool(SQLITE_READERS), writers: new_pool(1) })
}

/// Switches to the write-ahead log. The switch ignores SQLite's busy timeout, so nodes that start together
/// have to retry it.
async fn switch_to_wal(options: &SqliteConnectOptions) -> sqlx::Result<()> {
    const SQLITE_BUSY: &str = "5";
    let options = options.clone().journal_mode(SqliteJournalMode::Wal);
    let deadline = tokio::time::Instant::now() + FIRST_CONNECTION_TIMEOUT;
    loop {
        match options.connect().await {
            Err(sqlx::Error::Database(error))
                if error.code().as_deref() == Some(SQLITE_BUSY) && tokio::time::Instant::now() < deadline =>
            {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            result => return result?.close().await,
        }
    }
}

async fn connect_postgres(options: &PgConnectOptions) -> sqlx::Result<Pools> {
    // A pool retries a refused connection and then reports only a timeout. A direct attempt reports the cause.
    let first_attempt = tokio::time::timeout(FIRST_CONNECTION_TIMEOUT, options.connect()).await;
    first_attempt.map_err(std::io::Error::from)??.close().await?;
    let pool = Pool::Postgres(
        PgPoolOptions::new()
            .max_connections(POSTGRES_CONNECTIONS)
            .after_connect(|connection, _| {
                Box::pin(async { connection.execute(SET_TIMEOUTS).await.map(drop) })
            })
            .connect_lazy_with(options.clone()),
        tokio::runtime::Handle::current(),
    );
    Ok(Pools { readers: pool.clone(), writers: pool })
}
