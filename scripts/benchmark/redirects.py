"""Redirects and creates, as shares of nginx serving the same links from a static map."""

import sys
import time
from collections import defaultdict
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median

import servers
import wrk
from servers import DESTINATION, Api, Server

LINKS = 10_000
ROOT, TENANT = "sho.example", "go.acme.example"
RANDOM, HOT, CREATE = "10,000 links at random", "One hot link", "Creating links"
ANONYMOUS, SHORTEN = "10,000 anonymous links at random", "Creating anonymous links"
LEAST_SHARES = {RANDOM: 0.7, HOT: 0.85, CREATE: 0.05}
MOST_TIMES_THE_P99 = 5
# So that each visit has an address and a country to count.
BEHIND_A_CDN = {"TRUSTED_PROXY_HOPS": "1", "COUNTRY_HEADER": "CF-IPCountry"}

# For each kind of work, a pair of runs for each round: Waypost's and nginx's.
Results = dict[str, list[tuple[wrk.Run, wrk.Run]]]


def waypost_behind_a_cdn(store: str, folder: Path) -> AbstractContextManager[Server]:
    return servers.waypost(store, folder, **BEHIND_A_CDN)


def stats_clicks(api: Api, expected: int, seconds: int = 15) -> int:
    """The workspace's clicks in its stats, which may take 15 seconds to be current."""
    deadline = time.monotonic() + seconds
    while (clicks := int(api.call("/v1/stats")["clicks"])) < expected and time.monotonic() < deadline:
        time.sleep(0.25)
    # The links' own records follow the workspace's.
    time.sleep(wrk.SECONDS_TO_SETTLE)
    return clicks


def measure(store: str, rounds: int, seconds: int, folder: Path) -> list[str]:
    """Prints one store's figures, and returns what fell short."""
    with waypost_behind_a_cdn(store, folder) as waypost:
        idle_mb = waypost.resident_mb()
        key = waypost.admin("create-workspace", "acme", "--owner", "owner@example.com")["api_key"]
        waypost.admin("add-domain", "acme", TENANT)
        creator = waypost.admin("create-workspace", "busy", "--owner", "owner@example.com")["api_key"]
        api = Api(waypost, key)
        made = [api.call("/v1/shorten", {"long_url": f"{DESTINATION}{n}"}) for n in range(LINKS)]
        links = {link["hash"]: link["long_url"] for link in made}
        rows = [{"domain": TENANT, "code": code, "url": url} for code, url in links.items()]
        for start in range(0, LINKS, 1000):
            api.create(rows[start : start + 1000])
        every, one = folder / "every", folder / "one"
        every.write_text("".join(f"/{code}\n" for code in links))
        one.write_text(f"/{made[0]['hash']}\n")

        results: Results = defaultdict(list)
        with servers.nginx_redirecting(links, folder) as nginx:
            wrk.run(nginx, 2, "visit", ROOT, str(every))
            sent = {host: wrk.run(waypost, 2, "visit", host, str(every)).sent for host in (ROOT, TENANT)}
            stats_clicks(Api(waypost, key), sent[TENANT])
            for number in range(rounds):
                print(f"{store}: round {number + 1} of {rounds}", file=sys.stderr)
                for work, host, paths in ((RANDOM, TENANT, every), (HOT, TENANT, one), (ANONYMOUS, ROOT, every)):
                    theirs, ours = (wrk.run(server, seconds, "visit", host, str(paths)) for server in (nginx, waypost))
                    results[work].append((ours, theirs))
                    sent[host] += ours.sent
                    # The stats are written seconds later, which must not fall into nginx's turn.
                    stats_clicks(Api(waypost, key), sent[TENANT])
                for work, keys in ((CREATE, [creator]), (SHORTEN, [])):
                    creates = wrk.run(waypost, seconds, "create", f"{DESTINATION}{number}-", *keys)
                    results[work].append((creates, results[RANDOM][-1][1]))
            nginx_mb = nginx.resident_mb()
        memory = f"{idle_mb:.0f} MB idle, {waypost.resident_mb():.0f} MB after; nginx {nginx_mb:.0f} MB"
        api = Api(waypost, key)
        counted = sum(int(api.call(f"/v1/burst/{code}")["clicks"]) for code in links)
        counted += sum(link["clicks"] for page in api.pages("limit=1000") for link in page)
        in_stats = stats_clicks(api, sent[TENANT])

    print(f"\n## Redirects on {store}\n\n{table(results)}\n\nResident memory: {memory}.")
    print(f"Clicks: {sum(sent.values()):,} sent, {counted:,} counted.")
    print(f"The tenant's clicks: {sent[TENANT]:,} sent, {in_stats:,} in its stats.")
    faults = [
        f"{work} is under {least} of nginx"
        for work, least in LEAST_SHARES.items()
        if median(shares(results[work])) < least
    ]
    for work in (RANDOM, HOT):
        if median(ours.p99_ms / theirs.p99_ms for ours, theirs in results[work]) > MOST_TIMES_THE_P99:
            faults.append(f"the p99 of '{work}' is over {MOST_TIMES_THE_P99} times nginx's")
    if counted != sum(sent.values()):
        faults.append("the clicks do not add up")
    if in_stats != sent[TENANT]:
        faults.append("the stats do not add up")
    return faults


def shares(pairs: list[tuple[wrk.Run, wrk.Run]]) -> list[float]:
    return [ours.per_second / theirs.per_second for ours, theirs in pairs]


def table(results: Results, ours: str = "Waypost", theirs: str = "nginx") -> str:
    rates = f"{ours} a second | {theirs} a second"
    rows = [
        f"| Work | Share of {theirs} (range) | {rates} | p99 ms, {ours} / {theirs} | Core busy |",
        "|---|---|---|---|---|---|",
    ]
    for work, pairs in results.items():
        each = shares(pairs)
        sides = list(zip(*pairs, strict=True))
        cells = [
            work,
            f"{median(each):.3f} ({min(each):.3f} to {max(each):.3f})",
            *(f"{median(run.per_second for run in side):,.0f}" for side in sides),
            " / ".join(f"{median(run.p99_ms for run in side):.1f}" for side in sides),
            " / ".join(f"{median(run.server_core_busy for run in side):.0%}" for side in sides),
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)
