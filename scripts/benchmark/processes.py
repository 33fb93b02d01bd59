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
SERVER_CORE, CLIENT_CORE = CORES[0], CORES[-1]


@dataclass
class Process:
    port: int
    pid: int
    folder: Path
    settings: dict[str, str]
    started: float

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def peak_mb(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(
    command: list[str], port: int, folder: Path, settings: dict[str, str], core: int = SERVER_CORE
) -> Iterator[Process]:
    log = folder / f"{port}.log"
    pinned = ["taskset", "-c", str(core), *command]
    environment, started = {"PATH": os.environ["PATH"], **settings}, time.perf_counter()
    with (
        log.open("w") as output,
        subprocess.Popen(pinned, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            while not accepts(port):
                if process.poll() is not None or time.perf_counter() > started + 10:
                    raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.002)
            yield Process(port, process.pid, folder, settings, started)
        finally:
            process.terminate()
