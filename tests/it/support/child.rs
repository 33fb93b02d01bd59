//! Starting and stopping the processes that the tests need.

use std::{
    env,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{self, Command, ExitStatus, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    thread,
    time::Instant,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::net::TcpSocket;

use super::{POLL_INTERVAL, WAIT_TIMEOUT};

/// Who uses a server, which decides when the server stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// One test uses the server, and may signal or restart it. The server stops when it is dropped.
    OneTest,
    /// Several tests use the server. It is kept in a static, which Rust never drops, so it runs under
    /// `supervise.sh`. That script stops the server when its standard input is closed, and the operating
    /// system closes that pipe however the test process ends.
    Shared,
}

impl Scope {
    /// A command that runs the server in `folder`. `stop_signal` ends a shared server.
    pub fn command(self, server: &Path, folder: &Path, stop_signal: Signal) -> Command {
        let mut command = Command::new(if self == Self::Shared { Path::new("bash") } else { server });
        command.current_dir(folder);
        if self == Self::Shared {
            command.args(["-c", include_str!("supervise.sh"), "supervise.sh"]);
            command.arg(folder).arg(stop_signal.as_str()).arg(server);
            // In its own process group, the script survives a Ctrl-C and can clean up after it.
            command.process_group(0);
        }
        command
    }

    /// Starts a command that [`Self::command`] has made.
    pub fn spawn(self, command: &mut Command) -> Child {
        match self {
            Self::OneTest => Child::spawn(command),
            Self::Shared => {
                // The script removes the output file together with the server's folder.
                let output = NamedTempFile::new_in(command.get_current_dir().unwrap()).unwrap();
                Child::start(command.stdin(Stdio::piped()), output, self)
            }
        }
    }
}

/// A process whose output is kept, and which is stopped when this value is dropped.
pub struct Child {
    process: process::Child,
    output: NamedTempFile,
    stop_signal: Signal,
    scope: Scope,
}

impl Child {
    pub fn spawn(command: &mut Command) -> Self {
        Self::start(command.stdin(Stdio::null()), NamedTempFile::new().unwrap(), Scope::OneTest)
    }

    fn start(command: &mut Command, output: NamedTempFile, scope: Scope) -> Self {
        let file = || File::options().append(true).open(output.path()).unwrap();
        let process = command.stdout(file()).stderr(file()).spawn();
        let process = process.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        Self { process, output, stop_signal: Signal::SIGKILL, scope }
    }

    /// Replaces SIGKILL as the signal that a drop sends, for a server that must stop its own children.
    pub fn with_stop_signal(mut self, signal: Signal) -> Self {
        self.stop_signal = signal;
        self
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path()).unwrap()).into_owned()
    }

    /// Returns the first complete line of output that contains `text`.
    pub fn wait_for_line(&mut self, text: &str) -> String {
        self.wait_until(text, |child| {
            let has_exited = child.process.try_wait().unwrap().is_some();
            let output = child.output();
            let line = output.split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n'));
            assert!(line.is_some() || !has_exited, "the process exited without printing {text:?}:\n{output}");
            line.map(str::to_owned)
        })
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.wait_until("its exit", |child| child.process.try_wait().unwrap())
    }

    pub fn wait_until<T>(&mut self, what: &str, mut check: impl FnMut(&mut Self) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = check(self) {
                return found;
            }
            assert!(start.elapsed() < WAIT_TIMEOUT, "gave up waiting for {what}:\n{}", self.output());
            thread::sleep(POLL_INTERVAL);
        }
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.scope == Scope::OneTest, "a test that signals a server must start its own");
        kill(self.pid(), signal).unwrap();
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait_for_exit()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id().cast_signed())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.scope == Scope::Shared {
            // `wait` closes the pipe first, which makes the script stop the server.
            _ = self.process.wait();
        } else if let Ok(None) = self.process.try_wait() {
            _ = kill(self.pid(), self.stop_signal);
            // A failed test may have left the process frozen.
            _ = kill(self.pid(), Signal::SIGCONT);
            _ = self.process.wait();
        }
    }
}

/// Returns a port for a server that has yet to start. The port is below the range that outgoing connections
/// use, so it stays free. It is above 10080, which Chromium refuses to connect to.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(rand::random_range(0..10_000)));
    // The probe does not listen. A process that another test is just starting would inherit the listener
    // for a moment, and block the port.
    let is_free = |port: &u16| {
        let probe = TcpSocket::new_v4().unwrap();
        probe.set_reuseaddr(true).unwrap();
        probe.bind(([127, 0, 0, 1], *port).into()).is_ok()
    };
    (0..10_000)
        .map(|_| 11_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 10_000) as u16)
        .find(is_free)
        .unwrap()
}

/// Finds the first of these programs that is on `PATH` or in one of `extra_folders`.
pub fn program(names: &[&str], extra_folders: impl IntoIterator<Item = PathBuf>) -> PathBuf {
    let folders = env::split_paths(&env::var_os("PATH").unwrap()).chain(extra_folders).collect::<Vec<_>>();
    let candidates = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    let found = candidates.into_iter().find(|path| Path::is_file(path));
    found.unwrap_or_else(|| panic!("{} is not installed; scripts/test installs it", names[0]))
}
