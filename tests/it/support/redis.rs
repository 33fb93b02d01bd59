use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::{
    PATIENCE,
    child::{Child, free_port, program},
};

pub struct Redis {
    pub child: Child,
    pub port: u16,
    command: Command,
    tls: Option<String>,
    _folder: TempDir,
}

impl Redis {
    /// Later flags win over the defaults here.
    pub fn start(flags: &[&str]) -> Self {
        Self::launch("", None, flags)
    }

    pub fn start_with_tls(certificate: &Certificate, flags: &[&str]) -> Self {
        Self::launch("", Some(certificate.config()), flags)
    }

    /// It calls the primary `main`, and has TLS if that does. A failover that finds the replica slow is
    /// tried again after twice its timeout, which must be within a test's patience.
    pub fn start_sentinel(primary: &Self, lines: &str) -> Self {
        let watch = format!(
            "sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 1500\n\
             sentinel failover-timeout main 10000\n",
            primary.port
        );
        Self::launch(&format!("{watch}{lines}"), primary.tls.clone(), &["--sentinel"])
    }

    fn launch(lines: &str, tls: Option<String>, flags: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let port = free_port();
        let listen =
            tls.as_ref().map_or(format!("port {port}"), |tls| format!("port 0\ntls-port {port}\n{tls}"));
        let persist = if lines.is_empty() { "save \"\"\nappendonly yes" } else { lines };
        fs::write(folder.path().join("redis.conf"), format!("bind 127.0.0.1\n{listen}\n{persist}\n"))
            .unwrap();
        let mut command = Command::new(program(&["redis-server"], []));
        command.current_dir(&folder).arg("redis.conf").args(flags);
        Self { child: ready(&mut command), port, command, tls, _folder: folder }
    }

    /// Three primaries that share the slots.
    pub fn start_cluster() -> Vec<Self> {
        let node = |_| {
            let bus = free_port().to_string();
            Self::start(&[
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                &bus,
                "--cluster-require-full-coverage",
                "no",
            ])
        };
        Self::join((0..3).map(node).collect(), &[])
    }

    pub fn join(mut nodes: Vec<Self>, client_flags: &[&str]) -> Vec<Self> {
        let mut create = Command::new("redis-cli");
        create
            .args(client_flags)
            .args(["--cluster", "create", "--cluster-yes"])
            .args(nodes.iter().map(Self::address));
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

    /// Until the replica has all that came before the commands of `write`. After its first sync, Redis may
    /// send it nothing for a second.
    pub fn wait_for_replica(&self, write: &str) {
        let answers = self.run(&format!("{write}\nWAIT 1 {}", PATIENCE.as_millis()));
        assert!(answers.ends_with("OK\n1"), "{answers}");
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
    let is_sentinel = command.get_args().any(|argument| argument == "--sentinel");
    child.wait_for_line(if is_sentinel { "+monitor" } else { "Ready to accept connections" });
    child
}

/// Self-signed, for 127.0.0.1.
pub struct Certificate(TempDir);

impl Certificate {
    pub fn new() -> Self {
        let own = Self(TempDir::new().unwrap());
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(own.file("crt"), made.cert.pem()).unwrap();
        fs::write(own.file("key"), made.signing_key.serialize_pem()).unwrap();
        own
    }

    pub fn file(&self, extension: &str) -> String {
        self.0.path().join("redis").with_extension(extension).display().to_string()
    }

    fn config(&self) -> String {
        let certificate = self.file("crt");
        let key = self.file("key");
        format!(
            "tls-cert-file {certificate}\ntls-ca-cert-file {certificate}\ntls-key-file {key}\ntls-auth-clients no\ntls-replication yes"
        )
    }
}
