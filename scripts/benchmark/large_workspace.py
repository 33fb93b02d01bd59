"""The link API with 100,000 links in one workspace."""

from pathlib import Path
from statistics import median

import servers
from servers import DESTINATION, Api

LINKS = 100_000
BULK = 1000


def measure(store: str, folder: Path) -> list[str]:
    """Prints one store's figures, and returns what fell short."""
    with servers.waypost(store, folder) as waypost:
        api = Api(waypost, waypost.admin("create-workspace", "large", "--owner", "owner@example.com")["api_key"])
        bulk = []
        for start in range(0, LINKS, BULK):
            numbers = range(start, start + BULK)
            api.create([{"url": f"{DESTINATION}{n}", "title": f"Item {n}.", "external_id": str(n)} for n in numbers])
            bulk.append(api.last_call_ms)

        def time_pages(query: str, expected: int) -> list[float]:
            pages = [(len(page), api.last_call_ms) for page in api.pages(query)]
            if sum(count for count, _ in pages) != expected:
                raise SystemExit(f"{query} did not find {expected} links")
            return [ms for _, ms in pages]

        timings = [
            ("A bulk call of 1,000 links", bulk, 1000),
            ("A page of 50, at every depth", time_pages("limit=50", LINKS), 20),
            ("A page of a search for the oldest link", time_pages("q=ITEM+0.", 1), 300),
        ]

    print(f"\n## A large workspace on {store}\n\n| Call | Calls | Median ms | p99 ms | Slowest ms | Aim ms |")
    print("|---|---|---|---|---|---|")
    for call, times, aim in timings:
        print(f"| {call} | {len(times):,} | {median(times):.1f} | {p99(times):.1f} | {max(times):.1f} | {aim:,} |")
    return [f"{call} takes over {aim} ms" for call, times, aim in timings if p99(times) > aim]


def p99(times: list[float]) -> float:
    return sorted(times)[len(times) * 99 // 100]
