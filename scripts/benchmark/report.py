"""Prints results as Markdown, in the wording of docs/performance.md."""

from dataclasses import dataclass
from statistics import median

from wrk import Run

STORE_NAMES = {"redis": "Redis", "sqlite": "SQLite", "postgres": "PostgreSQL", "cluster": "Cluster"}


@dataclass
class Comparison:
    """One round's run of a workload, and the run that it is compared with."""

    measured: Run
    baseline: Run


# The comparisons of all rounds, by the name of the workload.
Results = dict[str, list[Comparison]]

NGINX_COLUMNS = [
    "Workload",
    "Ratio to nginx (range)",
    "Waypost requests/s",
    "nginx requests/s",
    "p99 ms, Waypost / nginx",
    "Core busy",
]


def print_heading(topic: str, store: str) -> None:
    print(f"\n### {topic} on {STORE_NAMES[store]}")


def print_table_head(*columns: str) -> None:
    print()
    print_row(*columns)
    print("|---" * len(columns) + "|")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def rate_ratios(rounds: list[Comparison]) -> list[float]:
    return [comparison.measured.per_second / comparison.baseline.per_second for comparison in rounds]


def print_comparisons(columns: list[str], results: Results) -> None:
    """Prints a table with the same six figures as NGINX_COLUMNS."""
    print_table_head(*columns)
    for workload, rounds in results.items():
        ratios = rate_ratios(rounds)
        measured = [comparison.measured for comparison in rounds]
        baseline = [comparison.baseline for comparison in rounds]
        print_row(
            workload,
            f"{median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})",
            *(f"{median(run.per_second for run in runs):,.0f}" for runs in (measured, baseline)),
            " / ".join(f"{median(run.p99_ms for run in runs):.1f}" for runs in (measured, baseline)),
            " / ".join(f"{median(run.server_core_busy for run in runs):.0%}" for runs in (measured, baseline)),
        )


def failures_among(checks: dict[str, bool]) -> list[str]:
    """Takes descriptions of failures, each with whether it has happened. Returns those that have."""
    return [failure for failure, has_happened in checks.items() if has_happened]
