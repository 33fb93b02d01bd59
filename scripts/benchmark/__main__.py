"""Measures Waypost beside nginx serving the same links from a static map."""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import servers
import wrk

LINKS = 10_000
STORES = ["redis", "sqlite"]
RANDOM, HOT, CREATE = "10,000 links at random", "One hot link", "Creating links"
DESTINATION = "https://shop.example.com/collections/spring?utm_source=newsletter&utm_campaign=launch&item="

# For each kind of work, a pair of runs for each round: Waypost's and nginx's.
Results = dict[str, list[tuple[wrk.Run, wrk.Run]]]


def measure(store: str, rounds: int, seconds: int, folder: Path) -> bool:
    """Prints one store's figures. True if every click was counted once."""
    with servers.waypost(store, folder) as waypost:
        idle_mb = waypost.resident_mb()
        made = waypost.api("/v1/shorten", [{"long_url": f"{DESTINATION}{n}"} for n in range(LINKS)])
        links = {link["hash"]: link["long_url"] for link in made}
        paths = {RANDOM: folder / "all", HOT: folder / "one"}
        paths[RANDOM].write_text("".join(f"/{code}\n" for code in links))
        paths[HOT].write_text(f"/{made[0]['hash']}\n")

        results: Results = defaultdict(list)
        with servers.nginx(links, folder) as nginx:
            wrk.run(nginx, 2, "visit", str(paths[RANDOM]))
            sent = wrk.run(waypost, 2, "visit", str(paths[RANDOM])).sent
            for number in range(rounds):
                print(f"{store}: round {number + 1} of {rounds}", file=sys.stderr)
                for work, file in paths.items():
                    theirs, ours = (wrk.run(server, seconds, "visit", str(file)) for server in (nginx, waypost))
                    results[work].append((ours, theirs))
                    sent += ours.sent
                creates = wrk.run(waypost, seconds, "create", f"{DESTINATION}{number}-")
                results[CREATE].append((creates, results[RANDOM][-1][1]))
            memory = f"{idle_mb:.0f} MB idle, {waypost.resident_mb():.0f} MB after; nginx {nginx.resident_mb():.0f} MB"
        counted = sum(int(link["clicks"]) for link in waypost.api("/v1/burst", [{"short_url": code} for code in links]))

    print(f"\n## {store}\n\n{table(results)}\n\nResident memory: {memory}.")
    print(f"Clicks: {sent:,} sent, {counted:,} counted.")
    return counted == sent


def table(results: Results) -> str:
    rows = [
        "| Work | Share of nginx (range) | Waypost a second | nginx a second | p99 ms, Waypost / nginx | Core busy |",
        "|---|---|---|---|---|---|",
    ]
    for work, pairs in results.items():
        shares = [ours.per_second / theirs.per_second for ours, theirs in pairs]
        sides = list(zip(*pairs, strict=True))
        cells = [
            work,
            f"{median(shares):.3f} ({min(shares):.3f} to {max(shares):.3f})",
            *(f"{median(run.per_second for run in side):,.0f}" for side in sides),
            " / ".join(f"{median(run.p99_ms for run in side):.1f}" for side in sides),
            " / ".join(f"{median(run.server_core_busy for run in side):.0%}" for side in sides),
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--store", choices=STORES, help="default: each in turn")
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=5, metavar="1..20", help="default: 5")
    parser.add_argument(
        "--seconds", type=int, choices=range(1, 61), default=5, metavar="1..60", help="a run; default: 5"
    )
    arguments = parser.parse_args()
    if len(servers.CORES) < 2:
        raise SystemExit("The benchmark needs two cores.")
    for store in [arguments.store] if arguments.store else STORES:
        # Not in /tmp, which may be in memory and would flatter the stores.
        with TemporaryDirectory(prefix="waypost-bench-", dir="/var/tmp") as folder:
            if not measure(store, arguments.rounds, arguments.seconds, Path(folder)):
                raise SystemExit("The clicks do not add up.")


if __name__ == "__main__":
    main()
