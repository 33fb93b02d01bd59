"""A year's stats of 10,000 links, and what a million different referrers leave behind."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path
from statistics import median

import wrk
from redirects import stats_clicks, waypost_behind_a_cdn
from servers import DESTINATION, Api, Server

LINKS = 10_000
DAYS = 365
CALLS = 20
AIM_MS = 200
REFERRERS = 1_000_000
# A few records of at most 100 names each.
MOST_STORED_BYTES = 100_000
ROOT = "sho.example"


class Records:
    """One collection, read and written behind the server's back. docs/storage.md has the layout."""

    def __init__(self, server: Server, name: str) -> None:
        self.server, self.name = server, name
        self.redis_url = server.settings.get("REDIS_URL")
        self.hash, self.order = (f"ufus:{part}:{{{name}}}" for part in ("records", "order"))

    def read(self) -> dict[str, str]:
        if self.redis_url:
            lines = self.redis("HGETALL", self.hash).splitlines()
            return dict(zip(lines[::2], lines[1::2], strict=False))
        return dict(self.sql("SELECT name, value FROM records WHERE collection = ?", self.name))

    def write(self, key: str, value: str) -> None:
        if self.redis_url:
            self.redis("-x", "HSET", self.hash, key, last_word=value)
            self.redis("ZADD", self.order, "0", key)
        else:
            self.sql("REPLACE INTO records (collection, name, value) VALUES (?, ?, ?)", self.name, key, value)

    def redis(self, *words: str, last_word: str = "") -> str:
        command = ["redis-cli", "-e", "--raw", "-u", str(self.redis_url), *words]
        return subprocess.check_output(command, input=last_word, text=True)

    def sql(self, statement: str, *values: str) -> list[tuple[str, str]]:
        with closing(sqlite3.connect(self.server.folder / "data/waypost.db", isolation_level=None)) as database:
            return database.execute(statement, values).fetchall()


def workspace(server: Server, name: str) -> tuple[str, Records, Records]:
    """A new workspace's key, its days and its rankings."""
    key = server.admin("create-workspace", name, "--owner", "owner@example.com")["api_key"]
    number = Records(server, "workspace_names").read()[name]
    return key, Records(server, f"stats:{number}"), Records(server, f"top_links:{number}")


def measure(store: str, folder: Path) -> list[str]:
    """Prints one store's figures, and returns what fell short."""
    print(f"\n## Stats on {store}\n")
    faults = []
    for part in (a_year, many_referrers):
        (folder / part.__name__).mkdir()
        with waypost_behind_a_cdn(store, folder / part.__name__) as waypost:
            faults += part(waypost)
    return faults


def a_year(waypost: Server) -> list[str]:
    key, days, rankings = workspace(waypost, "acme")
    rows = [{"code": f"item-{n}", "url": f"{DESTINATION}{n}"} for n in range(LINKS)]
    for start in range(0, LINKS, 1000):
        Api(waypost, key).create(rows[start : start + 1000])

    # Visits are at random, so each round goes to the links that have none yet.
    paths, sent = waypost.folder / "paths", 0
    while unclicked := [link for page in Api(waypost, key).pages("limit=1000") for link in page if not link["clicks"]]:
        paths.write_text("".join(f"/{link['code']}\n" for link in unclicked))
        sent += wrk.run(waypost, 2, "visit", ROOT, str(paths)).sent
    if stats_clicks(Api(waypost, key), sent) != sent:
        return ["the stats do not add up"]

    today = datetime.now(timezone.utc).date()
    # The ranking is the last record of a batch to be written.
    deadline = time.monotonic() + 15
    while sum(clicks for _, clicks in json.loads(rankings.read().get(str(today), "{}")).get("links", [])) != sent:
        if time.monotonic() > deadline:
            return ["today's ranking lacks clicks (if UTC midnight has just passed, run it again)"]
        time.sleep(0.25)
    day, ranking = days.read()[f"{today}/all"], rankings.read()[str(today)]
    dates = [today - timedelta(days=ago) for ago in range(DAYS)]
    for date in dates:
        days.write(f"{date}/all", day)
    for name in {*map(str, dates), *(f"{date:%Y-%m}" for date in dates)}:
        rankings.write(name, ranking)

    api, times = Api(waypost, key), []
    for _ in range(CALLS):
        answer = api.call(f"/v1/stats?from={dates[-1]}&to={today}")
        times.append(api.last_call_ms)
        if (answer["clicks"], len(answer["links"])) != (sent * DAYS, 100):
            return ["the year's stats do not add up"]
    print(f"{DAYS} days of {LINKS:,} links, each clicked every day, in {CALLS} calls:", end=" ")
    print(f"median {median(times):.0f} ms, slowest {max(times):.0f} ms; the aim is {AIM_MS} ms.")
    return [f"a year's stats take over {AIM_MS} ms"] * (median(times) > AIM_MS)


def many_referrers(waypost: Server) -> list[str]:
    key, days, rankings = workspace(waypost, "acme")
    Api(waypost, key).create([{"code": "hot", "url": DESTINATION}])
    before_mb, sent = waypost.resident_mb(), 0
    while sent < REFERRERS:
        sent += wrk.run(waypost, 4, "refer", ROOT, "/hot", f"site-{sent}-").sent
    api = Api(waypost, key)
    stats_clicks(api, sent)
    counted = sum(row["clicks"] for row in api.call("/v1/stats")["referrers"])
    stored = sum(len(value) for records in (days, rankings) for value in records.read().values())
    print(f"{sent:,} different referrers on one link: {counted:,} counted, in {stored:,} stored bytes.")
    print(f"Resident memory: {before_mb:.0f} MB before, {waypost.peak_mb():.0f} MB at most,", end=" ")
    print(f"{waypost.resident_mb():.0f} MB after.")
    checks = {"the referrers do not add up": counted != sent, "the stored stats grow": stored > MOST_STORED_BYTES}
    return [fault for fault, is_found in checks.items() if is_found]
