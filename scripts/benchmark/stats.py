"""Times a year's stats of 10,000 links, and measures the storage and memory for a million different referrers."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path
from statistics import median

import report
import servers
import wrk
from servers import BULK_SIZE, DESTINATION, ROOT_DOMAIN, Api, Server, wait_for_stats

LINKS = 10_000
DAYS = 365
CALLS = 20
GOAL_MS = 200
REFERRERS = 1_000_000
# The stats should take a few records, each with at most 100 names in a breakdown.
MAX_STORED_BYTES = 100_000


class Collection:
    """Reads and writes one collection directly in the store. docs/storage.md describes the layout."""

    def __init__(self, server: Server, name: str) -> None:
        self.server = server
        self.name = name
        self.redis_url = server.settings.get("REDIS_URL")
        self.records_key = f"ufus:records:{{{name}}}"
        self.order_key = f"ufus:order:{{{name}}}"

    def read(self) -> dict[str, str]:
        if self.redis_url:
            lines = self.run_redis("HGETALL", self.records_key).splitlines()
            return dict(zip(lines[::2], lines[1::2], strict=False))
        return dict(self.run_sql("SELECT name, value FROM records WHERE collection = ?", self.name))

    def write(self, key: str, value: str) -> None:
        if self.redis_url:
            # With -x, redis-cli reads the last argument from standard input, so it can be of any length.
            self.run_redis("-x", "HSET", self.records_key, key, stdin=value)
            self.run_redis("ZADD", self.order_key, "0", key)
        else:
            self.run_sql("REPLACE INTO records (collection, name, value) VALUES (?, ?, ?)", self.name, key, value)

    def run_redis(self, *arguments: str, stdin: str = "") -> str:
        command = ["redis-cli", "-e", "--raw", "-u", str(self.redis_url), *arguments]
        return subprocess.check_output(command, input=stdin, text=True)

    def run_sql(self, statement: str, *values: str) -> list[tuple[str, str]]:
        with closing(sqlite3.connect(self.server.folder / "data/waypost.db", isolation_level=None)) as database:
            return database.execute(statement, values).fetchall()


class Workspace:
    """A new workspace, and the collections of its stats."""

    def __init__(self, server: Server) -> None:
        self.key = server.create_workspace("acme")
        workspace_id = Collection(server, "workspace_names").read()["acme"]
        self.daily_stats = Collection(server, f"stats:{workspace_id}")
        self.top_links = Collection(server, f"top_links:{workspace_id}")

    def clicks_in_top_links(self, date: str) -> int:
        record = json.loads(self.top_links.read().get(date, "{}"))
        return sum(clicks for _, clicks in record.get("links", []))


def measure(store: str, folder: Path) -> list[str]:
    """Prints one store's figures, and returns the failures."""
    report.print_heading("Stats", store)
    print()
    failures = []
    for step in (measure_a_year, measure_many_referrers):
        subfolder = folder / step.__name__
        subfolder.mkdir()
        with servers.waypost(store, subfolder, **servers.BEHIND_A_CDN) as waypost:
            failures += step(waypost)
    return failures


def unclicked_codes(api: Api) -> list[str]:
    return [link["code"] for page in api.link_pages("limit=1000") for link in page if not link["clicks"]]


def measure_a_year(waypost: Server) -> list[str]:
    """Records one real day of clicks, and copies it to fill a year."""
    workspace = Workspace(waypost)
    new_links = [{"code": f"item-{n}", "url": f"{DESTINATION}{n}"} for n in range(LINKS)]
    for start in range(0, LINKS, BULK_SIZE):
        Api(waypost, workspace.key).create_links(new_links[start : start + BULK_SIZE])

    # wrk picks links at random, so each run visits only the links that have no click yet.
    paths = waypost.folder / "paths"
    visits = 0
    while codes := unclicked_codes(Api(waypost, workspace.key)):
        paths.write_text("".join(f"/{code}\n" for code in codes))
        visits += wrk.run(waypost, 2, "visit", ROOT_DOMAIN, str(paths)).sent
    if wait_for_stats(Api(waypost, workspace.key), visits) != visits:
        return ["the stats differ from the visits"]

    today = datetime.now(timezone.utc).date()
    # Waypost writes the top links after the other records of a batch.
    deadline = time.monotonic() + 15
    while workspace.clicks_in_top_links(str(today)) != visits:
        if time.monotonic() > deadline:
            return ["today's top links lack clicks (if midnight UTC has just passed, run the benchmark again)"]
        time.sleep(0.25)
    daily_record = workspace.daily_stats.read()[f"{today}/all"]
    top_links_record = workspace.top_links.read()[str(today)]
    dates = [today - timedelta(days=days_ago) for days_ago in range(DAYS)]
    for date in dates:
        workspace.daily_stats.write(f"{date}/all", daily_record)
    months = {f"{date:%Y-%m}" for date in dates}
    for day_or_month in {*map(str, dates), *months}:
        workspace.top_links.write(day_or_month, top_links_record)

    api = Api(waypost, workspace.key)
    times_ms = []
    for _ in range(CALLS):
        stats = api.call(f"/v1/stats?from={dates[-1]}&to={today}")
        times_ms.append(api.last_call_ms)
        if stats["clicks"] != visits * DAYS or len(stats["links"]) != 100:
            return ["the year's stats differ from the sum of its days"]
    print(
        f"- The median call for a year of stats took {median(times_ms):.0f} ms, "
        f"and the slowest took {max(times_ms):.0f} ms. The goal is {GOAL_MS} ms."
    )
    return report.failures_among({f"a year of stats takes over {GOAL_MS} ms": median(times_ms) > GOAL_MS})


def measure_many_referrers(waypost: Server) -> list[str]:
    workspace = Workspace(waypost)
    Api(waypost, workspace.key).create_links([{"code": "hot", "url": DESTINATION}])
    before_mb = waypost.resident_mb()
    visits = 0
    while visits < REFERRERS:
        visits += wrk.run(waypost, 4, "refer", ROOT_DOMAIN, "/hot", f"site-{visits}-").sent
    api = Api(waypost, workspace.key)
    wait_for_stats(api, visits)
    clicks = sum(referrer["clicks"] for referrer in api.call("/v1/stats")["referrers"])
    records = [*workspace.daily_stats.read().values(), *workspace.top_links.read().values()]
    stored_bytes = sum(map(len, records))
    print(
        f"- One link was visited from {visits:,} different referrers. "
        f"The stats counted {clicks:,} clicks and stored them in {stored_bytes:,} bytes.\n"
        f"- Waypost used {before_mb:.0f} MB of memory before those visits, {waypost.peak_mb():.0f} MB at the peak, "
        f"and {waypost.resident_mb():.0f} MB afterwards."
    )
    return report.failures_among(
        {
            "the referrers' clicks differ from the visits": clicks != visits,
            f"the stats take over {MAX_STORED_BYTES:,} bytes": stored_bytes > MAX_STORED_BYTES,
        }
    )
