"""The servers under test, Waypost and nginx, and a client of the API."""

import http.client
import json
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import stores
from processes import SERVER_CORE, Process, free_port, running

DESTINATION = "https://shop.example.com/collections/spring?utm_source=newsletter&utm_campaign=launch&item="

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


class Server(Process):
    def admin(self, *words: str) -> Any:
        command = [binary(), "admin", *words]
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=self.settings))


class Api:
    """Calls Waypost's API over one connection."""

    def __init__(self, server: Server, key: str = "") -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
        self.headers = {"Host": "api.sho.example", "Content-Type": "application/json", "Authorization": f"Bearer {key}"}
        self.last_call_ms = 0.0

    def call(self, path: str, body: object = None, method: str = "POST", expected: int = 200) -> Any:
        sent = None if body is None else json.dumps(body).encode()
        start = time.perf_counter()
        self.connection.request(method if sent else "GET", path, sent, self.headers)
        response = self.connection.getresponse()
        answer = response.read()
        self.last_call_ms = (time.perf_counter() - start) * 1000
        if response.status // 100 != 2 and response.status != expected:
            raise SystemExit(f"{path} answered {response.status}: {response.getheader('X-Error', answer)!r}")
        return json.loads(answer or "null")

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


@contextmanager
def node(store: dict[str, str], folder: Path, **further: str) -> Iterator[Server]:
    """Waypost on a store that runs already."""
    port = free_port()
    settings = {"BIND": "127.0.0.1", "PORT": str(port), "BASE_URL": "https://sho.example", **store, **further}
    with running([binary()], port, folder, {"RATE_LIMIT_ANONYMOUS": "0", "RATE_LIMIT_KEY": "0", **settings}) as process:
        yield Server(**vars(process))


@contextmanager
def waypost(store: str, folder: Path, **further: str) -> Iterator[Server]:
    with stores.running(store, folder) as settings, node(settings, folder, **further) as server:
        yield server


@contextmanager
def nginx(config: str, folder: Path, core: int = SERVER_CORE, **values: object) -> Iterator[Process]:
    """`config` goes inside `http`, with `values` and the port filled in."""
    port = free_port()
    (folder / f"{port}.conf").write_text(NGINX_CONFIG.format(body=config.format(port=port, **values)))
    command = ["nginx", "-p", str(folder), "-c", f"{port}.conf", "-e", "stderr"]
    with running(command, port, folder, {}, core) as server:
        yield server


def nginx_redirecting(links: dict[str, str], folder: Path) -> AbstractContextManager[Process]:
    # nginx compares map keys without letter case, and refuses two that differ only in it.
    folded = {code.lower(): url for code, url in links.items()}
    return nginx(REDIRECTS, folder, entries="\n".join(f'/{code} "{url}";' for code, url in folded.items()))
