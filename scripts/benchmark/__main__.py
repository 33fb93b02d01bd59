"""Measures Waypost's redirects beside nginx, its link API on a large workspace, its stats, URL maps and files."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import files
import large_workspace
import maps
import redirects
import servers
import stats

STORES = ["redis", "sqlite"]
PARTS = ["redirects", "workspace", "stats", "maps", "files"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--store", choices=STORES, help="default: each in turn")
    parser.add_argument("--part", choices=PARTS, help="default: each in turn")
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=5, metavar="1..20", help="default: 5")
    parser.add_argument("--seconds", type=int, choices=range(1, 61), default=4, metavar="1..60", help="default: 4")
    arguments = parser.parse_args()
    if len(servers.CORES) < 2:
        raise SystemExit("The benchmark needs two cores.")
    faults = []
    for part in [arguments.part] if arguments.part else PARTS:
        for store in [arguments.store] if arguments.store else STORES:
            # Not in /tmp, which may be in memory and would flatter the stores.
            with TemporaryDirectory(prefix="waypost-bench-", dir="/var/tmp") as folder:
                if part == "redirects":
                    found = redirects.measure(store, arguments.rounds, arguments.seconds, Path(folder))
                elif part == "workspace":
                    found = large_workspace.measure(store, Path(folder))
                elif part == "stats":
                    found = stats.measure(store, Path(folder))
                elif part == "files":
                    found = files.measure(store, Path(folder))
                else:
                    found = maps.measure(store, arguments.rounds, arguments.seconds, Path(folder))
            faults += [f"On {store}: {fault}." for fault in found]
    if faults:
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    main()
