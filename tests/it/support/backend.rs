use std::sync::Arc;

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use waypost::{
    config::Config,
    store::{self, OpenError, Store},
};

use super::{postgres::Postgres, redis::Redis};

/// An empty store of one kind.
pub enum Backend {
    Sqlite(TempDir),
    Postgres(Box<Postgres>),
    /// One server, or the nodes of a Cluster.
    Redis(Vec<Redis>),
}

impl Backend {
    pub fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    pub fn postgres() -> Self {
        Self::Postgres(Postgres::start().into())
    }

    pub fn redis() -> Self {
        Self::Redis(vec![Redis::start(&[])])
    }

    pub fn cluster() -> Self {
        Self::Redis(Redis::start_cluster())
    }

    /// The variable that points Waypost at this store.
    pub fn setting(&self) -> (&'static str, String) {
        match self {
            Self::Sqlite(folder) => {
                ("DATABASE_URL", format!("sqlite://{}/links.db", folder.path().display()))
            }
            Self::Postgres(postgres) => ("DATABASE_URL", postgres.url()),
            Self::Redis(nodes) if nodes.len() == 1 => ("REDIS_URL", nodes[0].url()),
            Self::Redis(nodes) => {
                let addresses: Vec<_> = nodes.iter().map(Redis::address).collect();
                ("REDIS_URL", format!("redis+cluster://{}", addresses.join(",")))
            }
        }
    }

    pub async fn try_open(&self) -> Result<Arc<dyn Store>, OpenError> {
        store::open(&Config::read(&[self.setting()].into_iter().collect()).unwrap().store).await
    }

    pub async fn open(&self) -> Arc<dyn Store> {
        self.try_open().await.unwrap()
    }

    pub fn nodes(&self) -> &[Redis] {
        match self {
            Self::Redis(nodes) => nodes,
            _ => &[],
        }
    }

    /// A line for each link and record in SQLite, less what looking at a page or housekeeping changes.
    pub async fn dump(&self) -> Vec<String> {
        const LINES: &str = "SELECT concat_ws(' ', code, revision, url, details) FROM links UNION ALL \
            SELECT concat_ws(' ', collection, name, json_remove(value, '$.last_workspace')) FROM records \
            WHERE collection != 'stats_merged' ORDER BY 1";
        let mut connection = SqliteConnection::connect(&self.setting().1).await.unwrap();
        sqlx::query_scalar(LINES).fetch_all(&mut connection).await.unwrap()
    }

    /// Changes the stored data behind Waypost's back, with whichever text suits the store.
    pub async fn write(&self, sql: &str, redis: &str) {
        // The samples are SQLite's dumps, and PostgreSQL spells its bytewise order otherwise.
        let sql = if let Self::Postgres(_) = self {
            sql.replace("COLLATE BINARY", r#"COLLATE "C""#)
        } else {
            sql.to_owned()
        };
        let url = self.setting().1;
        let sql = sqlx::raw_sql(AssertSqlSafe(sql));
        match self {
            Self::Sqlite(_) => {
                let mut connection = SqliteConnection::connect(&format!("{url}?mode=rwc")).await.unwrap();
                sql.execute(&mut connection).await.unwrap();
                connection.close().await.unwrap();
            }
            Self::Postgres(_) => {
                _ = sql.execute(&mut PgConnection::connect(&url).await.unwrap()).await.unwrap()
            }
            Self::Redis(nodes) => assert!(!nodes[0].run(redis).contains("ERR")),
        }
    }
}
