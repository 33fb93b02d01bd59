use std::{fs, os::unix::process::CommandExt, process::Command};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, Uid, User, chown},
};
use tempfile::TempDir;

use super::child::{Child, free_port, program};

pub struct Postgres {
    pub child: Child,
    port: u16,
    command: Command,
    _folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let port = free_port();
        // Debian keeps these programs off PATH.
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let initdb = program(&["initdb"], versions.map(|version| version.path().join("bin")));
        let initdb = initdb.canonicalize().unwrap();
        let command = |name: &str| {
            let mut command = Command::new(initdb.with_file_name(name));
            command.current_dir(&folder).env("LC_ALL", "C").args(["-D", "db"]);
            // PostgreSQL refuses to run as root.
            if Uid::effective().is_root() {
                let user = User::from_name("nobody").unwrap().unwrap();
                chown(folder.path(), Some(user.uid), Some(user.gid)).unwrap();
                command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            }
            command
        };
        let mut setup = Child::spawn(command("initdb").args([
            "-U",
            "postgres",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]));
        assert!(setup.wait_for_exit().success(), "{}", setup.output());

        let mut command = command("postgres");
        command.args(["-h", "127.0.0.1", "-p", &port.to_string(), "-k", "", "-c", "fsync=off"]);
        Self { child: ready(&mut command), port, command, _folder: folder }
    }

    pub fn restart(&mut self) {
        self.child = ready(&mut self.command);
    }

    /// Each connection has a process of its own.
    pub fn signal_all(&self, signal: Signal) {
        self.child.signal(signal);
        let children = Command::new("pgrep").args(["-P", &self.child.pid().to_string()]).output().unwrap();
        for pid in String::from_utf8(children.stdout).unwrap().lines() {
            _ = kill(Pid::from_raw(pid.parse().unwrap()), signal);
        }
    }

    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }
}

fn ready(command: &mut Command) -> Child {
    let mut child = Child::spawn(command).ended_by(Signal::SIGQUIT);
    child.wait_for_line("ready to accept connections");
    child
}
