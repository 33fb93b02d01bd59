"""Times the link API with 100,000 links in one workspace."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

import report
import servers
from servers import BULK_SIZE, DESTINATION, Api

LINKS = 100_000


@dataclass
class Timing:
    call: str
    times_ms: list[float]
    goal_ms: int

    def p99_ms(self) -> float:
        return sorted(self.times_ms)[len(self.times_ms) * 99 // 100]


def time_pages(api: Api, query: str, expected_links: int) -> list[float]:
    """Reads every page of a list, and returns the milliseconds that each took."""
    times_ms = []
    found = 0
    for page in api.link_pages(query):
        times_ms.append(api.last_call_ms)
        found += len(page)
    if found != expected_links:
        raise SystemExit(f"The query {query} should find {expected_links}, but found {found}.")
    return times_ms


def measure(store: str, folder: Path) -> list[str]:
    """Prints one store's figures, and returns the failures."""
    with servers.waypost(store, folder) as waypost:
        api = Api(waypost, waypost.create_workspace("large"))
        bulk_times_ms = []
        for start in range(0, LINKS, BULK_SIZE):
            numbers = range(start, start + BULK_SIZE)
            links = [{"url": f"{DESTINATION}{n}", "title": f"Item {n}.", "external_id": str(n)} for n in numbers]
            api.create_links(links)
            bulk_times_ms.append(api.last_call_ms)
        timings = [
            Timing("A bulk call of 1,000 links", bulk_times_ms, goal_ms=1000),
            Timing(
                "A page of 50 links, from the first page to the last", time_pages(api, "limit=50", LINKS), goal_ms=20
            ),
            Timing("A page of a search for the oldest link", time_pages(api, "q=ITEM+0.", 1), goal_ms=300),
        ]

    report.print_heading("A large workspace", store)
    report.print_table_head("Call", "Number of calls", "Median ms", "p99 ms", "Slowest ms", "Goal ms")
    for timing in timings:
        report.print_row(
            timing.call,
            f"{len(timing.times_ms):,}",
            f"{median(timing.times_ms):.1f}",
            f"{timing.p99_ms():.1f}",
            f"{max(timing.times_ms):.1f}",
            f"{timing.goal_ms:,}",
        )
    return [f"'{timing.call}' takes over {timing.goal_ms} ms" for timing in timings if timing.p99_ms() > timing.goal_ms]
