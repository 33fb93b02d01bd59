//! MariaDB, as the source database of a catalog.

use std::process::Command;

use nix::unistd::Uid;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection};
use tempfile::TempDir;

use super::child::{Child, free_port, program};

/// A server with one empty database.
pub struct MariaDb {
    pub url: String,
    _child: Child,
    _folder: TempDir,
}

impl MariaDb {
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let port = free_port();
        let mut command = Command::new(program(&["mariadbd"], ["/usr/sbin".into()]));
        // Without accounts, MariaDB needs no system tables, which take seconds to install.
        command.args(["--no-defaults", "--skip-grant-tables", "--bind-address=127.0.0.1", "--socket=socket"]);
        command.args(["--innodb-log-file-size=4M", "--character-set-server=utf8mb4"]);
        command.arg(format!("--port={port}")).arg(format!("--datadir={}", folder.path().display()));
        command.args(Uid::effective().is_root().then_some("--user=root"));
        let mut child = Child::spawn(&mut command);
        child.wait_for_line("ready for connections");

        let mut server =
            Self { url: format!("mysql://root@127.0.0.1:{port}"), _child: child, _folder: folder };
        server.write("CREATE DATABASE shop").await;
        server.url.push_str("/shop");
        server
    }

    pub async fn write(&self, sql: &str) {
        let mut connection = MySqlConnection::connect(&self.url).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    }
}
