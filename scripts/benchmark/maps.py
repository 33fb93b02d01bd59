"""URL maps: a catalog's sync, a map's redirects beside short links, and the proxy beside nginx's."""

import http.client
import json
import sqlite3
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import repeat
from pathlib import Path
from statistics import median
from threading import Thread

import servers
import wrk
from processes import CLIENT_CORE
from redirects import Results, shares, stats_clicks, table
from servers import DESTINATION, Api, Server

SHOP = "shop.example"
ENTITIES, MOST_ENTITIES = 100_000, 1_000_000
# "About ten times as long" for ten times the entities.
AIM_SECONDS = {ENTITIES: 5, MOST_ENTITIES: 60}
VISITED, EXACT_REDIRECTS = 10_000, 1000
# As fast as a link, within the spread between rounds.
LEAST_SHARE_OF_LINKS = 0.9
LEAST_SHARE_OF_NGINX = 0.5
MEGABYTE, BODY_MB, MOST_GROWTH_MB = bytes(1_000_000), 1000, 20

CATALOG = f"""
domain = "{SHOP}"
database = "sqlite://shop.db"

[[source]]
query = "SELECT id, url_key FROM products"
entity = "product-{{id}}"
path = "/{{url_key}}/SKU{{id}}/p/"
target = "/catalog/product/{{id}}"
"""
ORIGIN = """
  server {{ listen 127.0.0.1:{port}; default_type text/html; return 200 "{page}"; }}
"""
PROXY = """
  upstream shop {{ server 127.0.0.1:{origin}; keepalive 128; keepalive_requests 1000000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://shop; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_set_header X-Forwarded-For $remote_addr; proxy_set_header X-Forwarded-Host $host;
      proxy_set_header X-Forwarded-Proto $scheme; proxy_set_header X-Original-URL $request_uri;
    }}
  }}
"""


class Shop:
    """A domain with a catalog of products."""

    def __init__(self, waypost: Server, products: int, origin_port: int | None) -> None:
        self.waypost = waypost
        self.key = waypost.admin("create-workspace", "acme", "--owner", "owner@example.com")["api_key"]
        origin = ["--origin", f"http://127.0.0.1:{origin_port}"] if origin_port else []
        waypost.admin("add-domain", "acme", SHOP, *origin)
        (waypost.folder / "catalog.toml").write_text(CATALOG)
        self.sql(
            f"CREATE TABLE products AS WITH n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT {products}) "
            "SELECT id, 'woollen-hat-' || id AS url_key FROM n"
        )

    def sql(self, statement: str) -> None:
        with closing(sqlite3.connect(self.waypost.folder / "shop.db", isolation_level=None)) as database:
            database.execute(statement)

    def sync(self, expected_writes: int) -> float:
        """The seconds that the whole command takes."""
        command, start = [servers.binary(), "map", "sync", "catalog.toml"], time.perf_counter()
        counts = json.loads(subprocess.check_output(command, cwd=self.waypost.folder, env=self.waypost.settings))
        if counts["written"] != expected_writes:
            raise SystemExit(f"A sync should write {expected_writes} entities, and says {counts}")
        return time.perf_counter() - start

    def visits(self, name: str, paths: list[str], status: int) -> list[str]:
        """A job for wrk, which by itself cannot tell one kind of answer from another."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.waypost.port, timeout=30)) as connection:
            connection.request("GET", paths[-1], headers={"Host": SHOP})
            if (seen := connection.getresponse().status) != status:
                raise SystemExit(f"{paths[-1]} answered {seen} and not {status}")
        (self.waypost.folder / name).write_text("".join(f"{path}\n" for path in paths))
        return ["visit", SHOP, str(self.waypost.folder / name)]


@contextmanager
def new_shop(store: str, folder: Path, products: int, origin_port: int | None = None) -> Iterator[Shop]:
    folder.mkdir()
    with servers.waypost(store, folder, TRUSTED_PROXY_HOPS="1") as waypost:
        shop = Shop(waypost, products, origin_port)
        time.sleep(wrk.SECONDS_TO_SETTLE)
        yield shop


@contextmanager
def write_counter(waypost: Server) -> Iterator[Callable[[], str]]:
    """Reads a number that any write to the store changes."""
    if url := waypost.settings.get("REDIS_URL"):
        command = ["redis-cli", "-u", url, "INFO", "persistence"]
        yield lambda: subprocess.check_output(command, text=True).split("rdb_changes_since_last_save:")[1].split()[0]
    else:
        with closing(sqlite3.connect(waypost.folder / "data/waypost.db")) as database:
            yield lambda: str(database.execute("PRAGMA data_version").fetchone())


def measure(store: str, rounds: int, seconds: int, folder: Path) -> list[str]:
    """Prints one store's figures, and returns what fell short."""
    print(f"\n## URL maps on {store}\n")
    return syncs(store, folder) + requests(store, rounds, seconds, folder) + large_bodies(store, folder)


def syncs(store: str, folder: Path) -> list[str]:
    print("| Entities | First sync s | Aim s | Unchanged s | One renamed s |\n|---|---|---|---|---|")
    faults = []
    for count, aim in AIM_SECONDS.items():
        with new_shop(store, folder / str(count), count) as shop, write_counter(shop.waypost) as writes:
            first, before = shop.sync(count), writes()
            unchanged, after = shop.sync(0), writes()
            shop.sql("UPDATE products SET url_key = 'renamed' WHERE id = 1")
            print(f"| {count:,} | {first:.2f} | {aim} | {unchanged:.2f} | {shop.sync(1):.2f} |")
            checks = {
                f"{count:,} entities take over {aim} s": first > aim,
                f"an unchanged sync of {count:,} entities writes": after != before,
                "the store's writes cannot be seen": writes() == after,
            }
        faults += [fault for fault, is_found in checks.items() if is_found]
    return faults


def requests(store: str, rounds: int, seconds: int, folder: Path) -> list[str]:
    # The origin shares wrk's core, so that each proxy has the other to itself.
    with (
        servers.nginx(ORIGIN, folder, CLIENT_CORE, page="x" * 2000) as origin,
        servers.nginx(PROXY, folder, origin=origin.port) as nginx,
        new_shop(store, folder / "requests", ENTITIES, origin.port) as shop,
    ):
        waypost, step = shop.waypost, ENTITIES // VISITED
        shop.sync(ENTITIES)
        shop.sql(f"UPDATE products SET url_key = 'felt-hat-' || id WHERE id % {step} = 0")
        shop.sync(VISITED)
        api, ids = Api(waypost, shop.key), range(step, ENTITIES + 1, step)
        rows = [{"domain": SHOP, "code": f"hat{n}", "url": f"{DESTINATION}{n}"} for n in ids]
        for start in range(0, VISITED, 1000):
            api.create(rows[start : start + 1000])
        exact = {f"/old/{n}.html": f"/new/{n}" for n in range(EXACT_REDIRECTS)}
        for source, to in {**exact, "/blog/*": "/news/:splat"}.items():
            api.call(f"/v1/domains/{SHOP}/map/redirects", {"from": source, "to": to}, "PUT")

        links = shop.visits("links", [f"/hat{n}" for n in ids], 302)
        pages = shop.visits("pages", [f"/felt-hat-{n}/SKU{n}/p/" for n in ids], 200)
        redirects = {
            "An entity's old path": shop.visits("old", [f"/woollen-hat-{n}/SKU{n}/p/" for n in ids], 301),
            "An exact redirect": shop.visits("exact", list(exact), 301),
            "A wildcard": shop.visits("wildcard", [f"/blog/2019/post-{n}" for n in ids], 301),
        }
        clicks = wrk.run(waypost, 2, *links).sent

        def warm_and_run(job: list[str]) -> wrk.Run:
            """That a path is no short link is known for a minute, which a round outlasts."""
            wrk.run(waypost, 2, *job)
            return wrk.run(waypost, seconds, *job)

        redirected: Results = defaultdict(list)
        proxied: Results = defaultdict(list)
        for number in range(rounds):
            print(f"{store}: round {number + 1} of {rounds}", file=sys.stderr)
            of_links = wrk.run(waypost, seconds, *links)
            clicks += of_links.sent
            # The stats are written seconds later, which must not fall into the next turn.
            stats_clicks(Api(waypost, shop.key), clicks)
            for work, job in redirects.items():
                redirected[work].append((warm_and_run(job), of_links))
            ours, theirs = warm_and_run(pages), wrk.run(nginx, seconds, *pages)
            proxied["An entity's page of 2 kB, proxied"].append((ours, theirs))

    print(f"\n{table(redirected, 'Map', 'links')}\n\n{table(proxied)}\n")
    aims = [(redirected, LEAST_SHARE_OF_LINKS, "a short link"), (proxied, LEAST_SHARE_OF_NGINX, "nginx")]
    return [
        f"{work} is under {least} of {other}"
        for results, least, other in aims
        for work, pairs in results.items()
        if median(shares(pairs)) < least
    ]


class Mirror(BaseHTTPRequestHandler):
    """Takes an upload whole, and then answers with as many bytes."""

    timeout = 30

    def do_PUT(self) -> None:
        megabytes = int(self.headers["Content-Length"]) // len(MEGABYTE)
        taken = sum(len(self.rfile.read(len(MEGABYTE))) for _ in range(megabytes))
        self.send_response_only(200)
        self.send_header("Content-Length", str(taken))
        self.end_headers()
        self.wfile.writelines(repeat(MEGABYTE, taken // len(MEGABYTE)))


def large_bodies(store: str, folder: Path) -> list[str]:
    with (
        HTTPServer(("127.0.0.1", 0), Mirror) as origin,
        new_shop(store, folder / "bodies", 1, origin.server_port) as shop,
    ):

        def there_and_back(megabytes: int) -> tuple[float, float]:
            Thread(target=origin.handle_request, daemon=True).start()
            length, start = megabytes * len(MEGABYTE), time.perf_counter()
            with closing(http.client.HTTPConnection("127.0.0.1", shop.waypost.port, timeout=30)) as connection:
                headers = {"Host": SHOP, "Content-Length": str(length)}
                connection.request("PUT", "/files/large", repeat(MEGABYTE, megabytes), headers)
                response, turn = connection.getresponse(), time.perf_counter()
                if sum(map(len, iter(lambda: response.read(len(MEGABYTE)), b""))) != length:
                    raise SystemExit(f"A body of {megabytes} MB did not come back whole")
            return turn - start, time.perf_counter() - turn

        # The first request makes the proxy's client, which is no cost of the body's.
        there_and_back(1)
        before_mb = shop.waypost.resident_mb()
        up, down = there_and_back(BODY_MB)
        peak_mb = shop.waypost.peak_mb()
    print(f"A body of {BODY_MB:,} MB through the proxy: {up:.1f} s up, {down:.1f} s down.")
    print(f"Resident memory: {before_mb:.0f} MB before, {peak_mb:.0f} MB at most.")
    return [f"a large body takes over {MOST_GROWTH_MB} MB"] * (peak_mb - before_mb > MOST_GROWTH_MB)
