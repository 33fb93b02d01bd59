"""Times imports and exports of links, through the API and the commands, and the redirects during an upload."""

import http.client
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import quantiles
from typing import Any

import processes
import report
import servers
from servers import DESTINATION, ROOT_DOMAIN, Api, Server

UPLOAD_LINKS = 100_000
UPLOAD_GOAL_SECONDS = 10
COMMAND_LINKS = 1_000_000
COMMAND_GOAL_SECONDS = 120
MAX_COMMAND_MB = 256
MAX_EXPORT_GROWTH_MB = 20


@dataclass
class CommandResult:
    seconds: float
    peak_mb: float
    output: str


@dataclass
class UploadResult:
    seconds: float
    response: Any
    # How long each redirect took that was requested during the upload.
    redirect_times_ms: list[float]


def imported_clicks(row: int) -> int:
    """The click total that write_links_csv gives a row."""
    return row % 977


def write_links_csv(path: Path, count: int, code_prefix: str | None) -> Path:
    """With no prefix, the rows have no codes."""
    with path.open("w") as file:
        file.write("code,url,title,tags,clicks,created_at\n")
        for n in range(count):
            code = f"{code_prefix}{n}" if code_prefix else ""
            file.write(f'{code},{DESTINATION}{n},Item {n},"spring, print",{imported_clicks(n)},2024-03-01 10:00:00\n')
    return path


def run_command(waypost: Server, *arguments: str) -> CommandResult:
    """Runs a waypost command with the server's settings, on the server's core."""
    start = time.perf_counter()
    command = ["taskset", "-c", str(processes.SERVER_CORE), servers.binary(), *arguments]
    environment = {"PATH": os.environ["PATH"], **waypost.settings}
    output_path = waypost.folder / "command-output"
    peak_mb = 0.0
    with (
        output_path.open("w") as output,
        subprocess.Popen(command, cwd=waypost.folder, env=environment, stdout=output) as process,
    ):
        # The peak is polled, because the one reported at exit includes this script's memory from before the exec.
        while process.poll() is None:
            with suppress(IndexError, OSError):
                peak_mb = processes.peak_mb(process.pid)
            time.sleep(0.02)
    if process.returncode != 0:
        raise SystemExit(f"waypost {arguments[0]} failed: {output_path.read_text():.500}")
    return CommandResult(time.perf_counter() - start, peak_mb, output_path.read_text())


def upload(waypost: Server, key: str, file: Path) -> UploadResult:
    """Imports the file through the API, and keeps visiting a cached link until the import has finished."""

    def send_file() -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", waypost.port, timeout=120)) as connection:
            connection.request("POST", "/v1/links/import", file.read_bytes(), Api(waypost, key).headers)
            return json.load(connection.getresponse())

    redirect_times_ms = []
    start = time.perf_counter()
    with ThreadPoolExecutor() as pool, closing(http.client.HTTPConnection("127.0.0.1", waypost.port)) as visitor:
        sending = pool.submit(send_file)
        while not sending.done():
            visit_start = time.perf_counter()
            visitor.request("GET", "/warm", headers={"Host": ROOT_DOMAIN})
            with visitor.getresponse() as response:
                if response.status != 302:
                    raise SystemExit(f"A visit during an import got the status {response.status}.")
            redirect_times_ms.append((time.perf_counter() - visit_start) * 1000)
            time.sleep(0.005)
        return UploadResult(time.perf_counter() - start, sending.result(), redirect_times_ms)


def measure(store: str, folder: Path) -> list[str]:
    """Prints one store's figures, and returns the failures."""
    report.print_heading("Files", store)
    report.print_table_head("Task", "Links", "Seconds", "Peak memory, MB", "Redirect time during the upload")
    checks = {}
    with servers.waypost(store, folder) as waypost:
        keys = {workspace: waypost.create_workspace(workspace) for workspace in ["coded", "plain", "large"]}
        Api(waypost, keys["large"]).create_links([{"code": "warm", "url": DESTINATION}])
        for task, workspace, code_prefix, expected_outcome in [
            ("Upload", "coded", "a", "created"),
            ("The same upload again", "coded", "a", "unchanged"),
            ("Upload with no codes", "plain", None, "created"),
        ]:
            file = write_links_csv(folder / "links.csv", UPLOAD_LINKS, code_prefix)
            uploaded = upload(waypost, keys[workspace], file)
            times_ms = uploaded.redirect_times_ms
            report.print_row(
                task,
                f"{UPLOAD_LINKS:,}",
                f"{uploaded.seconds:.1f}",
                f"{waypost.peak_mb():.0f}",
                f"median {quantiles(times_ms)[1]:.1f} ms, longest {max(times_ms):.0f} ms",
            )
            checks[f"'{task}' takes over {UPLOAD_GOAL_SECONDS} s"] = uploaded.seconds > UPLOAD_GOAL_SECONDS
            checks[f"'{task}' leaves out links"] = uploaded.response.get(expected_outcome) != UPLOAD_LINKS

        file = write_links_csv(folder / "all.csv", COMMAND_LINKS, "b")
        imported = run_command(waypost, "import", "large", str(file))
        print_command_row("import", COMMAND_LINKS, imported)
        checks["waypost import leaves out links"] = json.loads(imported.output)["created"] != COMMAND_LINKS
        checks[f"waypost import takes over {COMMAND_GOAL_SECONDS} s"] = imported.seconds > COMMAND_GOAL_SECONDS
        checks[f"waypost import uses over {MAX_COMMAND_MB} MB"] = imported.peak_mb > MAX_COMMAND_MB

        export_mb = {}
        for workspace, count in [("coded", UPLOAD_LINKS), ("large", COMMAND_LINKS + 1)]:
            exported = run_command(waypost, "export", workspace, "export.csv")
            print_command_row("export", count, exported)
            with (folder / "export.csv").open() as lines:
                checks[f"the export of '{workspace}' leaves out links"] = sum(1 for _ in lines) != count + 1
            export_mb[workspace] = exported.peak_mb
        checks["a larger export uses more memory"] = export_mb["large"] - export_mb["coded"] > MAX_EXPORT_GROWTH_MB
    return report.failures_among(checks)


def print_command_row(command: str, links: int, result: CommandResult) -> None:
    report.print_row(f"`waypost {command}`", f"{links:,}", f"{result.seconds:.1f}", f"{result.peak_mb:.0f}", "")
