"""One bounded run of wrk against a server on loopback."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from processes import CLIENT_CORE, SERVER_CORE, Process

CONNECTIONS = 64
# Waypost writes its clicks once a second; that must not fall into the other server's turn.
SECONDS_TO_SETTLE = 1.5


@dataclass
class Run:
    sent: int
    per_second: float
    p99_ms: float
    errors: int
    server_core_busy: float


def core_ticks() -> tuple[int, int]:
    """The server core's idle and total time so far."""
    lines = Path("/proc/stat").read_text().splitlines()
    ticks = [int(tick) for line in lines if line.startswith(f"cpu{SERVER_CORE} ") for tick in line.split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def run(server: Process, seconds: int, *job: str) -> Run:
    script = str(Path(__file__).with_name("load.lua"))
    command = ["taskset", "-c", str(CLIENT_CORE), "wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script]
    idle_before, total_before = core_ticks()
    printed = subprocess.check_output([*command, f"http://127.0.0.1:{server.port}", "--", *job], text=True)
    idle, total = core_ticks()
    result = Run(
        **json.loads(printed.splitlines()[-1]), server_core_busy=1 - (idle - idle_before) / (total - total_before)
    )
    if result.errors:
        raise SystemExit(f"{result.errors} requests failed:\n{printed}")
    time.sleep(SECONDS_TO_SETTLE)
    return result
