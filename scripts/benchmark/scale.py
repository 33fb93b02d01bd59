"""Warm redirects on each store, a million links, many tenants, and ten minutes of mixed load."""

import hashlib
import http.client
import json
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import files
import servers
import stores
import wrk
from redirects import BEHIND_A_CDN, LINKS, ROOT, Results, shares, stats_clicks, table, waypost_behind_a_cdn
from servers import DESTINATION, Api, Server

MILLION, COLD_SECONDS = 1_000_000, 40
LEAST_SHARE_OF_REDIS, LEAST_COLD_RATE = 0.85, 3000
MOST_START_MS, MOST_IDLE_MB, MOST_MB = 200, 30, 256
TENANTS = [1000, 10_000]
MINUTES, MOST_GROWTH_MB = 10, 20


def fill(waypost: Server, count: int) -> str:
    """Makes a workspace with the links l0, l1 and so on, and returns its key."""
    key = str(waypost.admin("create-workspace", "acme", "--owner", "owner@example.com")["api_key"])
    files.command(waypost, "import", "acme", str(files.write_links(waypost.folder / "links.csv", count, "l")))
    return key


def visits(waypost: Server, count: int) -> list[str]:
    paths = waypost.folder / f"paths-{count}"
    paths.write_text("".join(f"/l{n}\n" for n in range(count)))
    return ["visit", ROOT, str(paths)]


def beside_one_redis(rounds: int, seconds: int, folder: Path) -> list[str]:
    with ExitStack() as stack:
        nodes, sent = {}, defaultdict[str, int](int)
        for store in ["redis", "postgres", "cluster"]:
            (folder / store).mkdir()
            waypost = stack.enter_context(waypost_behind_a_cdn(store, folder / store))
            nodes[store] = waypost, fill(waypost, LINKS)

        def run(store: str) -> wrk.Run:
            waypost, key = nodes[store]
            result = wrk.run(waypost, seconds, *visits(waypost, LINKS))
            sent[store] += result.sent
            if stats_clicks(Api(waypost, key), sent[store]) != sent[store]:
                raise SystemExit(f"The stats on {store} do not add up")
            return result

        results: Results = defaultdict(list)
        for number in range(rounds + 1):
            print(f"round {number} of {rounds}", file=sys.stderr)
            runs = {store: run(store) for store in nodes}
            # The first round warms them.
            for store in ["postgres", "cluster"] * (number > 0):
                results[store].append((runs[store], runs["redis"]))
    print(f"\n## Warm redirects beside one Redis\n\n{table(results, 'This store', 'Redis')}")
    slow = [store for store, pairs in results.items() if median(shares(pairs)) < LEAST_SHARE_OF_REDIS]
    return [f"{store} is under {LEAST_SHARE_OF_REDIS} of one Redis" for store in slow]


def first_redirect_ms(waypost: Server, host: str, path: str) -> float:
    """Since the process was started."""
    with closing(http.client.HTTPConnection("127.0.0.1", waypost.port, timeout=30)) as connection:
        connection.request("HEAD", path, headers={"Host": host})
        if (status := connection.getresponse().status) != 302:
            raise SystemExit(f"The first visit answered {status}")
    return (time.perf_counter() - waypost.started) * 1000


def a_million_links(store: str, seconds: int, folder: Path) -> list[str]:
    with stores.running(store, folder) as settings:
        with servers.node(settings, folder) as waypost:
            key = fill(waypost, MILLION)
        link_bytes = stores.used_bytes(settings, folder)
        with servers.node(settings, folder, **BEHIND_A_CDN) as waypost:
            start_ms, idle_mb = first_redirect_ms(waypost, ROOT, "/l7"), waypost.resident_mb()
            sent = wrk.run(waypost, 3, *visits(waypost, LINKS)).sent
            stats_clicks(Api(waypost, key), sent)
            warm = wrk.run(waypost, seconds, *visits(waypost, LINKS))
            stats_clicks(Api(waypost, key), sent + warm.sent)
            cold = wrk.run(waypost, COLD_SECONDS, *visits(waypost, MILLION))
            sent += warm.sent + cold.sent
            counted, peak_mb = stats_clicks(Api(waypost, key), sent, 60), waypost.peak_mb()
            backup_seconds, backup_mb, _ = files.command(waypost, "backup", "backup")
            # A link has one record for each day on which it is clicked.
            with (folder / "backup").open() as lines:
                days = sum(line.startswith('{"record":["stats:') for line in lines)
        day_bytes = (stores.used_bytes(settings, folder) - link_bytes) / days
        cached_bytes = stores.bytes_a_key(settings["REDIS_URL"]) if store == "postgres" else None
    (folder / "copy").mkdir()
    with servers.waypost(store, folder / "copy") as waypost:
        restore_seconds, restore_mb, _ = files.command(waypost, "restore", "../backup")
    print(f"\n## A million links on {store}\n")
    print(f"Stored: {link_bytes / MILLION:.0f} bytes a link, and {day_bytes:.0f} for a link's day of stats.")
    if cached_bytes:
        print(f"The Redis cache: {cached_bytes:.0f} bytes a link.")
    print(f"First redirect: {start_ms:.0f} ms after the start, in {idle_mb:.0f} MB.")
    print(f"Redirects a second: {warm.per_second:,.0f} on {LINKS:,} of them, {cold.per_second:,.0f} on all", end=" ")
    print(f"(p99 {cold.p99_ms:.0f} ms), in at most {peak_mb:.0f} MB.")
    print(
        f"Backup: {backup_seconds:.0f} s in {backup_mb:.0f} MB. Restore: {restore_seconds:.0f} s in {restore_mb:.0f} MB."
    )
    checks = {
        f"the first redirect takes over {MOST_START_MS} ms": start_ms > MOST_START_MS,
        f"it idles in over {MOST_IDLE_MB} MB": idle_mb > MOST_IDLE_MB,
        f"a million links are under {LEAST_COLD_RATE} a second": cold.per_second < LEAST_COLD_RATE,
        f"a million links take over {MOST_MB} MB": peak_mb > MOST_MB,
        "the stats do not add up": counted != sent,
    }
    return [fault for fault, is_found in checks.items() if is_found]


def with_more_tenants(backup: str, count: int) -> str:
    """Copies the records of the workspace acme and its domain under other names and ids."""
    *lines, _ = backup.splitlines(keepends=True)
    own = [line for line in lines if json.loads(line).get("record", [""])[0] in ("workspaces", "claims", "holders")]
    workspace, claim = (json.loads(json.loads(line)["record"][2]) for line in (own[-1], own[0]))
    for template in own:
        for n in range(1, count):
            line = template.replace("acme", f"team{n}")
            for number in (workspace["id"], workspace["home"], claim["id"]):
                line = line.replace(str(number), str(number - n))
            lines.append(line)
    text = "".join(lines)
    return text + json.dumps({"sha256": hashlib.sha256(text.encode()).hexdigest()}) + "\n"


def many_tenants(store: str, seconds: int, folder: Path) -> list[str]:
    with servers.waypost(store, folder) as waypost:
        fill(waypost, LINKS)
        waypost.admin("add-domain", "acme", "go.acme.example")
        backup = subprocess.check_output([servers.binary(), "backup", "-"], cwd=folder, env=waypost.settings, text=True)
    print(f"\n## Many tenants on {store}\n\n| Tenants | First redirect ms | Idle MB | Warm redirects a second |")
    print("|---|---|---|---|")
    costs = []
    for count in TENANTS:
        (own := folder / str(count)).mkdir()
        (own / "backup").write_text(with_more_tenants(backup, count))
        with stores.running(store, own) as settings:
            subprocess.check_output([servers.binary(), "restore", "backup"], cwd=own, env=settings)
            with servers.node(settings, own, **BEHIND_A_CDN) as waypost:
                costs.append((first_redirect_ms(waypost, ROOT, "/l7"), waypost.resident_mb()))
                Api(waypost).call(f"/v1/tls-check?domain=go.team{count - 1}.example")
                rate = median(wrk.run(waypost, seconds, *visits(waypost, LINKS)).per_second for _ in range(5))
        print(f"| {count:,} | {costs[-1][0]:.0f} | {costs[-1][1]:.0f} | {rate:,.0f} |")
    return ["ten times the tenants cost over ten times as much"] * any(b > 10 * a for a, b in zip(*costs, strict=True))


def endurance(store: str, folder: Path) -> list[str]:
    """Visits at full speed, and beside them creates, changes, deletes, lists, stats and unknown paths."""
    with waypost_behind_a_cdn(store, folder) as waypost, ThreadPoolExecutor() as pool:
        key, before = fill(waypost, LINKS), sum(n % files.CLICKS_UNDER for n in range(LINKS))
        load, api = pool.submit(wrk.run, waypost, MINUTES * 60, *visits(waypost, LINKS)), Api(waypost, key)
        start, memory, calls = time.monotonic(), defaultdict(list), 0
        while not load.done():
            link = api.call("/v1/links", {"url": f"{DESTINATION}{calls}", "external_id": str(calls)})
            api.call(f"/v1/links/{link['id']}", {"title": "Changed"}, "PATCH")
            api.call("/v1/shorten", {"long_url": f"{DESTINATION}{calls}"})
            api.call("/v1/stats" if calls % 50 == 0 else "/v1/links?limit=20")
            api.call(f"/v1/links/{link['id']}", {}, "DELETE")
            api.call(f"/v1/burst/unknown{calls}", expected=404)
            calls += 6
            memory[int(time.monotonic() - start) // 60].append(waypost.resident_mb())
        sent, peaks = load.result().sent, [max(memory[minute]) for minute in range(MINUTES)]
        in_stats = stats_clicks(api, sent)
        counted = sum(link["clicks"] for page in api.pages("limit=1000") for link in page) - before
    print(
        f"\n## {MINUTES} minutes on {store}\n\nClicks: {sent:,} sent, {counted:,} counted, {in_stats:,} in the stats."
    )
    print(f"Other calls: {calls:,}. Most MB in each minute: {', '.join(f'{peak:.0f}' for peak in peaks)}.")
    checks = {
        "the clicks do not add up": not sent == counted == in_stats,
        "memory grows": max(peaks[MINUTES // 2 :]) - max(peaks[: MINUTES // 2]) > MOST_GROWTH_MB,
    }
    return [fault for fault, is_found in checks.items() if is_found]
