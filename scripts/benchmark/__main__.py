"""Measures Waypost. docs/performance.md says what each part does."""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import files
import large_workspace
import maps
import processes
import redirects
import scale
import stats
import stores

USUAL = ["redis", "sqlite"]

# Each part's stores, and how it is run with a store, the rounds, their seconds and a folder.
PARTS: dict[str, tuple[list[str], Callable[[str, int, int, Path], list[str]]]] = {
    "redirects": (USUAL, redirects.measure),
    "workspace": (USUAL, lambda store, _rounds, _seconds, folder: large_workspace.measure(store, folder)),
    "stats": (USUAL, lambda store, _rounds, _seconds, folder: stats.measure(store, folder)),
    "maps": (USUAL, maps.measure),
    "files": (USUAL, lambda store, _rounds, _seconds, folder: files.measure(store, folder)),
    "stores": (["redis"], lambda _store, rounds, seconds, folder: scale.beside_one_redis(rounds, seconds, folder)),
    "million": (stores.KINDS, lambda store, _rounds, seconds, folder: scale.a_million_links(store, seconds, folder)),
    "tenants": (USUAL, lambda store, _rounds, seconds, folder: scale.many_tenants(store, seconds, folder)),
    "endurance": (USUAL, lambda store, _rounds, _seconds, folder: scale.endurance(store, folder)),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--store", choices=stores.KINDS, help="default: each of the part's in turn")
    parser.add_argument("--part", choices=PARTS, action="append", help="may be repeated; default: each in turn")
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=5, metavar="1..20", help="default: 5")
    parser.add_argument("--seconds", type=int, choices=range(1, 61), default=4, metavar="1..60", help="default: 4")
    arguments = parser.parse_args()
    if len(processes.CORES) < 2:
        raise SystemExit("The benchmark needs two cores.")
    faults = []
    for part in arguments.part or PARTS:
        kinds, measure = PARTS[part]
        for store in [kind for kind in kinds if arguments.store in (None, kind)]:
            # Not in /tmp, which may be in memory and would flatter the stores.
            with TemporaryDirectory(prefix="waypost-bench-", dir="/var/tmp") as folder:
                found = measure(store, arguments.rounds, arguments.seconds, Path(folder))
            faults += [f"On {store}: {fault}." for fault in found]
    if faults:
        raise SystemExit("\n".join(faults))


if __name__ == "__main__":
    main()
