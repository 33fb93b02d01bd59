use std::{
    io::Write,
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::child::{Child, free_port, program};

pub struct Redis {
    pub child: Child,
    pub port: u16,
    command: Command,
    _folder: TempDir,
}

impl Redis {
    /// Later flags win over the defaults here.
    pub fn start(flags: &[&str]) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let mut command = Command::new(program(&["redis-server"], []));
        command.current_dir(&folder).args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
        command.args(["--save", "", "--appendonly", "yes"]).args(flags);
        Self { child: ready(&mut command), port, command, _folder: folder }
    }

    /// Three primaries that share the slots.
    pub fn start_cluster() -> Vec<Self> {
        let node = |_| Self::start(&["--cluster-enabled", "yes", "--cluster-port", &free_port().to_string()]);
        let mut nodes: Vec<_> = (0..3).map(node).collect();
        let mut create = Command::new("redis-cli");
        create.args(["--cluster", "create", "--cluster-yes"]).args(nodes.iter().map(Self::address));
        Child::spawn(&mut create).wait_for_line("All 16384 slots covered");
        for node in &mut nodes {
            node.child.wait_for_line("Cluster state changed: ok");
        }
        nodes
    }

    /// After its process has ended, on the same port and files.
    pub fn restart(&mut self) {
        self.child = ready(&mut self.command);
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// Runs commands, one a line, as typed into redis-cli.
    pub fn run(&self, commands: &str) -> String {
        let mut cli = Command::new("redis-cli");
        cli.args(["-c", "--raw", "-p", &self.port.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut cli = cli.spawn().unwrap();
        cli.stdin.take().unwrap().write_all(commands.as_bytes()).unwrap();
        let output = String::from_utf8(cli.wait_with_output().unwrap().stdout).unwrap();
        output.lines().filter(|line| !line.starts_with("-> Redirected")).collect::<Vec<_>>().join("\n")
    }
}

fn ready(command: &mut Command) -> Child {
    let mut child = Child::spawn(command);
    child.wait_for_line("Ready to accept connections");
    child
}
