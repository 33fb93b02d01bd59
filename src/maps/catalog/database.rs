//! The shop's database. It is only read, and every value comes as text.

use std::{path::Path, time::Duration};

use futures_util::TryStreamExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Executor, MySqlConnection, PgConnection, Row, SqlSafeStr,
    SqliteConnection, Statement, mysql::MySqlConnectOptions, postgres::PgConnectOptions, raw_sql,
    sqlite::SqliteConnectOptions,
};
use url::Url;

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

/// Fills in each `${NAME}` from the environment. A password is escaped, or part of it could pass for the host.
fn expand(mut rest: &str) -> Result<String, String> {
    let mut done = String::new();
    while let Some((before, variable)) = rest.split_once("${") {
        let (name, after) = variable.split_once('}').ok_or("has a ${ with no }")?;
        let value =
            std::env::var(name).map_err(|_| format!("needs the variable {name}, which is not set"))?;
        done.push_str(before);
        let is_past_user =
            done.split_once("://").is_some_and(|(_, start)| start.contains(':') && !start.contains('/'));
        match is_past_user && after.contains('@') || done.ends_with("password=") {
            true => done.extend(utf8_percent_encode(&value, NON_ALPHANUMERIC)),
            false => done.push_str(&value),
        }
        rest = after;
    }
    Ok(done + rest)
}

/// Whether a `/`, `?` or `#` in the password has ended the host before its `@`.
fn has_split_password(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| {
        url.path().contains('@')
            || url.fragment().is_some()
            || url.query_pairs().any(|(key, _)| key.contains('@'))
    })
}

/// PostgreSQL's own text ends in a line of the server's source code, which passes for one of the query.
fn describe(error: &sqlx::Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().to_owned())
}

impl Database {
    /// A SQLite file is looked for beside the catalog.
    pub fn parse(url: &str, catalog: &Path) -> Result<Self, String> {
        let url = expand(url)?;
        let unreadable = |error: sqlx::Error| format!("is not a database address ({error})");
        match url.split_once(':') {
            Some(("sqlite", _)) => {
                let options: SqliteConnectOptions = url.parse().map_err(unreadable)?;
                let file = catalog.parent().unwrap_or(catalog).join(options.get_filename());
                Ok(Self::Sqlite(options.filename(file).create_if_missing(false).read_only(true).into()))
            }
            _ if has_split_password(&url) => {
                Err("must have each /, ? and # of its password escaped, as %2F, %3F and %23".to_owned())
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
                // The session too, since a statement such as `CREATE` ends the transaction before it runs.
                Self::MySql(options) => Connection::MySql(begin!(
                    options,
                    "SET SESSION TRANSACTION READ ONLY; START TRANSACTION READ ONLY"
                )),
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
        outcome.map_err(|error| format!("cannot open {place}: {}", describe(&error)))
    }
}

impl Connection {
    pub async fn each_row<'a>(
        &mut self,
        query: &str,
        columns: &[&'a str],
        mut take: impl FnMut(Values<'a>),
    ) -> Result<(), String> {
        let failed = |error| format!("the query failed: {}", describe(&error));
        macro_rules! read {
            ($connection:expr) => {{
                // A server prepares only a single statement, so none can follow a `COMMIT`.
                let statement =
                    $connection.prepare(AssertSqlSafe(query).into_sql_str()).await.map_err(failed)?;
                // A statement that is not prepared gets its values as text, whatever their types.
                let mut rows = raw_sql(AssertSqlSafe(query)).fetch($connection);
                let mut places = None::<Vec<usize>>;
                while let Some(row) = rows.try_next().await.map_err(failed)? {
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
                if places.is_none() && statement.columns().is_empty() {
                    return Err("the query selects nothing".to_owned());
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
        let mut places = (0..given.len()).filter(|place| given[*place].eq_ignore_ascii_case(name));
        match (places.next(), places.next()) {
            (Some(place), None) => Ok(place),
            (Some(_), Some(_)) => Err(format!("the query has two columns named {name}. Rename one with AS")),
            (None, _) => Err(format!("the query has no column {name}, only {}", given.join(", "))),
        }
    };
    wanted.iter().map(place).collect()
}
