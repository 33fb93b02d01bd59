"""Runs the load generator wrk for a fixed time against a server on loopback."""

import json
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from processes import CLIENT_CORE, SERVER_CORE, Process

CONNECTIONS = 64
# Waypost writes its clicks once a second. The pause after a run keeps that write out of the next run.
SECONDS_TO_SETTLE = 1.5


@dataclass
class Run:
    sent: int
    per_second: float
    p99_ms: float
    errors: int
    server_core_busy: float


def core_ticks() -> tuple[int, int]:
    """Returns the idle time and the total time of the servers' core since boot."""
    lines = Path("/proc/stat").read_text().splitlines()
    ticks = [int(tick) for line in lines if line.startswith(f"cpu{SERVER_CORE} ") for tick in line.split()[1:9]]
    idle = ticks[3]
    waiting_for_io = ticks[4]
    return idle + waiting_for_io, sum(ticks)


def run(server: Process, seconds: int, *workload: str) -> Run:
    """`workload` is the arguments of load.lua."""
    script = str(Path(__file__).with_name("load.lua"))
    command = ["taskset", "-c", str(CLIENT_CORE), "wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "-s", script]
    idle_before, total_before = core_ticks()
    output = subprocess.check_output([*command, f"http://127.0.0.1:{server.port}", "--", *workload], text=True)
    idle_after, total_after = core_ticks()
    busy = 1 - (idle_after - idle_before) / (total_after - total_before)
    result = Run(**json.loads(output.splitlines()[-1]), server_core_busy=busy)
    if result.errors:
        raise SystemExit(f"{result.errors} requests failed:\n{output}")
    time.sleep(SECONDS_TO_SETTLE)
    return result
