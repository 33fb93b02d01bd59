//! The shop's database. It is only read, and every value comes as text.

use std::{path::Path, time::Duration};

use futures_util::TryStreamExt;
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Executor, MySqlConnection, PgConnection, Row, SqliteConnection,
    mysql::MySqlConnectOptions, postgres::PgConnectOptions, raw_sql, sqlite::SqliteConnectOptions,
};

const TIME_TO_CONNECT: Duration = Duration::from_secs(15);

pub(super) enum Database {
    Sqlite(Box<SqliteConnectOptions>),
    Postgres(Box<PgConnectOptions>),
    MySql(Box<MySqlConnectOptions>),
}

pub(super) enum Connection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

/// The wanted columns of one row.
pub(super) struct Values<'a>(Vec<(&'a str, sqlx::Result<Option<String>>)>);

impl Values<'_> {
    pub fn get(&self, column: &str) -> Result<&str, String> {
        match self.0.iter().find(|(name, _)| *name == column).map(|(_, value)| value) {
            Some(Ok(Some(value))) if !value.trim().is_empty() => Ok(value.trim()),
            Some(Ok(Some(_))) => Err(format!("{column} is empty")),
            Some(Err(_)) => Err(format!("{column} is not UTF-8 text")),
            Some(Ok(None)) | None => Err(format!("{column} is NULL")),
        }
    }
}

/// Fills in each `${NAME}` from the environment.
fn expand(text: &str) -> Result<String, String> {
    let mut pieces = text.split("${");
    let start = pieces.next().unwrap_or("").to_owned();
    pieces.try_fold(start, |done, piece| {
        let (name, after) = piece.split_once('}').ok_or("has a ${ with no }")?;
        let value =
            std::env::var(name).map_err(|_| format!("needs the variable {name}, which is not set"))?;
        Ok(done + &value + after)
    })
}

impl Database {
    /// A SQLite file is looked for beside the catalog.
    pub fn parse(url: &str, catalog: &Path) -> Result<Self, String> {
        let (url, unreadable) =
            (expand(url)?, |error: sqlx::Error| format!("is not a database address ({error})"));
        match url.split_once(':') {
            Some(("sqlite", _)) => {
                let options: SqliteConnectOptions = url.parse().map_err(unreadable)?;
                let file = catalog.parent().unwrap_or(catalog).join(options.get_filename());
                Ok(Self::Sqlite(options.filename(file).create_if_missing(false).read_only(true).into()))
            }
            Some(("postgres" | "postgresql", _)) => {
                Ok(Self::Postgres(Box::new(url.parse().map_err(unreadable)?)))
            }
            Some(("mysql" | "mariadb", _)) => Ok(Self::MySql(Box::new(url.parse().map_err(unreadable)?))),
            _ => Err("must start with sqlite://, postgres:// or mysql://".to_owned()),
        }
    }

    /// In one read-only transaction, so that all the queries see the same shop.
    pub async fn connect(&self) -> Result<Connection, String> {
        macro_rules! begin {
            ($options:expr, $statement:literal) => {{
                let mut connection = $options.connect().await?;
                Executor::execute(&mut connection, $statement).await?;
                connection
            }};
        }
        let connect = async {
            Ok::<_, sqlx::Error>(match self {
                Self::Sqlite(options) => Connection::Sqlite(begin!(options, "BEGIN")),
                Self::Postgres(options) => {
                    Connection::Postgres(begin!(options, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))
                }
                Self::MySql(options) => Connection::MySql(begin!(options, "START TRANSACTION READ ONLY")),
            })
        };
        let place = match self {
            Self::Sqlite(options) => options.get_filename().display().to_string(),
            Self::Postgres(options) => options.get_host().to_owned(),
            Self::MySql(options) => options.get_host().to_owned(),
        };
        let outcome = tokio::time::timeout(TIME_TO_CONNECT, connect)
            .await
            .map_err(|_| format!("{place} does not answer"))?;
        outcome.map_err(|error| format!("cannot open {place}: {error}"))
    }
}

impl Connection {
    pub async fn each_row<'a>(
        &mut self,
        query: &str,
        columns: &[&'a str],
        mut take: impl FnMut(Values<'a>),
    ) -> Result<(), String> {
        // A statement that is not prepared gets its values as text, whatever their types.
        macro_rules! read {
            ($connection:expr) => {{
                let (mut rows, mut places) =
                    (raw_sql(AssertSqlSafe(query)).fetch($connection), None::<Vec<usize>>);
                while let Some(row) =
                    rows.try_next().await.map_err(|error| format!("the query failed: {error}"))?
                {
                    let places = match &places {
                        Some(places) => places,
                        None => places.insert(find(
                            columns,
                            &row.columns().iter().map(Column::name).collect::<Vec<_>>(),
                        )?),
                    };
                    take(Values(
                        columns
                            .iter()
                            .zip(places)
                            .map(|(name, place)| (*name, row.try_get_unchecked(*place)))
                            .collect(),
                    ));
                }
            }};
        }
        match self {
            Self::Sqlite(connection) => read!(connection),
            Self::Postgres(connection) => read!(connection),
            Self::MySql(connection) => read!(connection),
        }
        Ok(())
    }
}

/// In any letter case, since PostgreSQL lowers a name that is not quoted.
fn find(wanted: &[&str], given: &[&str]) -> Result<Vec<usize>, String> {
    let place = |name: &&str| {
        let place = given.iter().position(|other| other.eq_ignore_ascii_case(name));
        place.ok_or_else(|| format!("the query has no column {name}, only {}", given.join(", ")))
    };
    wanted.iter().map(place).collect()
}
