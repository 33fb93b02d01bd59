"""Imports and exports of links, by the API and by the command, and the redirects meanwhile."""

import http.client
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from statistics import quantiles
from typing import Any

import servers
from processes import SERVER_CORE, Process
from servers import DESTINATION, Api, Server

UPLOADED, MOST = 100_000, 1_000_000
AIM_SECONDS = {UPLOADED: 10, MOST: 120}
CLICKS_UNDER = 977
MOST_MB, MOST_EXPORT_GROWTH_MB = 256, 20


def write_links(path: Path, count: int, code_prefix: str | None) -> Path:
    with path.open("w") as file:
        file.write("code,url,title,tags,clicks,created_at\n")
        for n in range(count):
            code = f"{code_prefix}{n}" if code_prefix else ""
            file.write(f'{code},{DESTINATION}{n},Item {n},"spring, print",{n % CLICKS_UNDER},2024-03-01 10:00:00\n')
    return path


def command(waypost: Server, *words: str) -> tuple[float, float, str]:
    """Its seconds, its peak memory and its output. It shares the server's core."""
    start, pinned = time.perf_counter(), ["taskset", "-c", str(SERVER_CORE), servers.binary(), *words]
    settings = {"PATH": os.environ["PATH"], **waypost.settings}
    printed, peak_mb = waypost.folder / "printed", 0.0
    with printed.open("w") as output, subprocess.Popen(pinned, cwd=waypost.folder, env=settings, stdout=output) as run:
        # Not from its exit status, whose peak includes this script's from before the exec.
        while run.poll() is None:
            with suppress(IndexError, OSError):
                peak_mb = Process(0, run.pid, waypost.folder, settings, start).peak_mb()
            time.sleep(0.02)
    if run.returncode != 0:
        raise SystemExit(f"waypost {words[0]} failed: {printed.read_text():.500}")
    return time.perf_counter() - start, peak_mb, printed.read_text()


def upload(waypost: Server, key: str, file: Path) -> tuple[float, Any, list[float]]:
    """Its seconds, its answer, and the milliseconds of each redirect that was asked for meanwhile."""

    def send() -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", waypost.port, timeout=120)) as connection:
            connection.request("POST", "/v1/links/import", file.read_bytes(), Api(waypost, key).headers)
            return json.load(connection.getresponse())

    waits, start = [], time.perf_counter()
    with ThreadPoolExecutor() as pool, closing(http.client.HTTPConnection("127.0.0.1", waypost.port)) as visitor:
        answer = pool.submit(send)
        while not answer.done():
            asked = time.perf_counter()
            visitor.request("GET", "/warm", headers={"Host": "sho.example"})
            with visitor.getresponse() as response:
                if response.status != 302:
                    raise SystemExit(f"A redirect during an import answered {response.status}")
            waits.append((time.perf_counter() - asked) * 1000)
            time.sleep(0.005)
        return time.perf_counter() - start, answer.result(), waits


def measure(store: str, folder: Path) -> list[str]:
    """Prints one store's figures, and returns what fell short."""
    print(f"\n## Files on {store}\n\n| Work | Links | Seconds | Peak MB | Redirects meanwhile |\n|---|---|---|---|---|")
    checks = {}
    with servers.waypost(store, folder) as waypost:
        names = ["coded", "plain", "large"]
        keys = {name: waypost.admin("create-workspace", name, "--owner", "o@example.com")["api_key"] for name in names}
        Api(waypost, keys["large"]).create([{"code": "warm", "url": DESTINATION}])
        for work, name, prefix, field in [
            ("Upload", "coded", "a", "created"),
            ("The same upload again", "coded", "a", "unchanged"),
            ("Upload with no codes", "plain", None, "created"),
        ]:
            seconds, answer, waits = upload(waypost, keys[name], write_links(folder / "links.csv", UPLOADED, prefix))
            meanwhile = f"median {quantiles(waits)[1]:.1f} ms, longest {max(waits):.0f} ms"
            print(f"| {work} | {UPLOADED:,} | {seconds:.1f} | {waypost.peak_mb():.0f} | {meanwhile} |")
            checks[f"'{work}' takes over {AIM_SECONDS[UPLOADED]} s"] = seconds > AIM_SECONDS[UPLOADED]
            checks[f"'{work}' misses links"] = answer.get(field) != UPLOADED

        seconds, peak_mb, output = command(waypost, "import", "large", str(write_links(folder / "all.csv", MOST, "b")))
        print(f"| `waypost import` | {MOST:,} | {seconds:.1f} | {peak_mb:.0f} | |")
        checks["the command misses links"] = json.loads(output)["created"] != MOST
        checks[f"the command takes over {AIM_SECONDS[MOST]} s"] = seconds > AIM_SECONDS[MOST]
        checks[f"the command takes over {MOST_MB} MB"] = peak_mb > MOST_MB

        peaks = []
        for name, count in [("coded", UPLOADED), ("large", MOST + 1)]:
            seconds, peak_mb, _ = command(waypost, "export", name, "export.csv")
            print(f"| `waypost export` | {count:,} | {seconds:.1f} | {peak_mb:.0f} | |")
            with (folder / "export.csv").open() as file:
                checks[f"the export of {name} misses links"] = sum(1 for _ in file) != count + 1
            peaks.append(peak_mb)
        checks["an export's memory grows"] = peaks[1] - peaks[0] > MOST_EXPORT_GROWTH_MB
    return [fault for fault, is_found in checks.items() if is_found]
