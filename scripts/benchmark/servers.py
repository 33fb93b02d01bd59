"""Starts the servers under test on loopback, each on one core, and stops them again."""

import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORES = sorted(os.sched_getaffinity(0))
DESTINATION = "https://shop.example.com/collections/spring?utm_source=newsletter&utm_campaign=launch&item="
SERVER_CORE, CLIENT_CORE = CORES[0], CORES[-1]

NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid;
events {{ worker_connections 1024; }}
http {{
  access_log off; keepalive_requests 1000000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
{body}
}}
"""
REDIRECTS = """
  map_hash_max_size 262144; map_hash_bucket_size 128;
  map $uri $target {{ {entries} }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      if ($target = "") {{ return 404; }}
      add_header Cache-Control no-store;
      return 302 $target;
    }}
  }}
"""


@dataclass
class Server:
    port: int
    pid: int
    folder: Path
    settings: dict[str, str]

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def peak_mb(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def admin(self, *words: str) -> Any:
        command = [binary(), "admin", *words]
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=self.settings))


class Api:
    """Calls Waypost's API over one connection."""

    def __init__(self, server: Server, key: str = "") -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
        self.headers = {"Host": "api.sho.example", "Content-Type": "application/json", "Authorization": f"Bearer {key}"}
        self.last_call_ms = 0.0

    def call(self, path: str, body: object = None, method: str = "POST") -> Any:
        sent = None if body is None else json.dumps(body).encode()
        start = time.perf_counter()
        self.connection.request(method if sent else "GET", path, sent, self.headers)
        response = self.connection.getresponse()
        answer = response.read()
        self.last_call_ms = (time.perf_counter() - start) * 1000
        if response.status != 200:
            raise SystemExit(f"{path} answered {response.status}: {response.getheader('X-Error', answer)!r}")
        return json.loads(answer)

    def create(self, links: list[dict[str, Any]]) -> list[Any]:
        return [result["link"] for result in self.call("/v1/links/bulk", {"links": links})["results"]]

    def pages(self, query: str) -> Iterator[list[Any]]:
        cursor = ""
        while cursor is not None:
            page = self.call(f"/v1/links?{query}&cursor={cursor}")
            cursor = page["next_cursor"]
            yield page["data"]


def binary() -> str:
    return str(Path(os.environ["WAYPOST_BIN"]).resolve())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(
    command: list[str], port: int, folder: Path, settings: dict[str, str], core: int = SERVER_CORE
) -> Iterator[Server]:
    log = folder / f"{port}.log"
    pinned = ["taskset", "-c", str(core), *command]
    environment = {"PATH": os.environ["PATH"], **settings}
    with (
        log.open("w") as output,
        subprocess.Popen(pinned, cwd=folder, env=environment, stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + 10
            while not accepts(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield Server(port, process.pid, folder, settings)
        finally:
            process.terminate()


@contextmanager
def waypost(store: str, folder: Path, **further: str) -> Iterator[Server]:
    settings = {"BIND": "127.0.0.1", "BASE_URL": "https://sho.example", "RATE_LIMIT_ANONYMOUS": "0", **further}
    with ExitStack() as stack:
        if store == "redis":
            port = free_port()
            flags = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", "yes"]
            stack.enter_context(running(["redis-server", *flags], port, folder, {}))
            settings["REDIS_URL"] = f"redis://127.0.0.1:{port}"
        port = free_port()
        yield stack.enter_context(running([binary()], port, folder, {**settings, "PORT": str(port)}))


@contextmanager
def nginx(config: str, folder: Path, core: int = SERVER_CORE, **values: object) -> Iterator[Server]:
    """`config` goes inside `http`, with `values` and the port filled in."""
    port = free_port()
    (folder / f"{port}.conf").write_text(NGINX_CONFIG.format(body=config.format(port=port, **values)))
    command = ["nginx", "-p", str(folder), "-c", f"{port}.conf", "-e", "stderr"]
    with running(command, port, folder, {}, core) as server:
        yield server


def nginx_redirecting(links: dict[str, str], folder: Path) -> AbstractContextManager[Server]:
    # nginx compares map keys without letter case, and refuses two that differ only in it.
    folded = {code.lower(): url for code, url in links.items()}
    return nginx(REDIRECTS, folder, entries="\n".join(f'/{code} "{url}";' for code, url in folded.items()))
