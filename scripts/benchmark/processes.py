"""Starts a server on loopback, on one core, and stops it again."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE = CORES[0]
CLIENT_CORE = CORES[-1]
START_TIMEOUT_SECONDS = 10


@dataclass
class Process:
    port: int
    pid: int
    folder: Path
    settings: dict[str, str]
    # A reading of time.perf_counter().
    started_at: float

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def peak_mb(self) -> float:
        return peak_mb(self.pid)


def peak_mb(pid: int) -> float:
    """The largest resident memory that the process has had."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(
    command: list[str], port: int, folder: Path, settings: dict[str, str], core: int = SERVER_CORE
) -> Iterator[Process]:
    log = folder / f"{port}.log"
    pinned_command = ["taskset", "-c", str(core), *command]
    environment = {"PATH": os.environ["PATH"], **settings}
    started_at = time.perf_counter()
    with (
        log.open("w") as output,
        subprocess.Popen(pinned_command, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            while not is_listening(port):
                if process.poll() is not None or time.perf_counter() > started_at + START_TIMEOUT_SECONDS:
                    raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.002)
            yield Process(port, process.pid, folder, settings, started_at)
        finally:
            process.terminate()
