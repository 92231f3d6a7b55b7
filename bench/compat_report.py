#!/usr/bin/env python3
"""Judges the results of compat.py, and renders them as Markdown.

A case in a later file replaces what it has measured of the same case in an earlier one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import report
from json_file import Json
from process import FINISHED
from report import ABSENT, Row, gib

# A case's runs. REPEAT is a second native one.
NATIVE, REPEAT, FITS, OVERSIZED = "native", "repeat", "fits", "oversized"
ALLOWED_OVERHEAD = 0.01
CONFIDENCE = 0.9


@dataclass(frozen=True)
class Overhead:
    """How much longer one side's blocks took than native's, pair by pair."""

    median: float
    low: float
    high: float
    pairs: int

    def __str__(self) -> str:
        return f"{self.median:+.1%} ({self.low:+.1%} to {self.high:+.1%}, {self.pairs} pairs)"


def median_and_bounds(values: Sequence[float]) -> tuple[float, float, float]:
    """The bounds are the sign test's interval for the median; with few values, their range."""
    ordered, count = sorted(values), len(values)
    # Of the 2**count ways to fall on either side of the median, `ways` leave exactly one more than
    # `outside` below it, and `tail` at most so many.
    outside, ways, tail, all_ways = 0, count, 1 + count, 1 << count
    while tail / all_ways <= (1 - CONFIDENCE) / 2:
        outside += 1
        ways = ways * (count - outside) // (outside + 1)
        tail += ways
    return median(ordered), ordered[outside], ordered[-1 - outside]


def overhead_of(pairs: Sequence[Sequence[float]]) -> Overhead | None:
    excesses = [other / native - 1 for native, other in pairs]
    return Overhead(*median_and_bounds(excesses), len(pairs)) if pairs else None


def moved_bytes(run: Json) -> int:
    return sum(move["bytes"] for log in run["logs"] for move in log["moves"])


def in_place_bytes(run: Json) -> int:
    return sum(log["in_place"]["bytes"] for log in run["logs"])


def peak_bytes(run: Json, tier: str) -> int:
    """The most that any one process had there."""
    return max((log["tiers"][tier]["peak_bytes"] for log in run["logs"]), default=0)


def differs(case: Json, side: str) -> bool:
    digests = [case["runs"].get(each, {}).get("digest") for each in (NATIVE, side)]
    return None not in digests and digests[0] != digests[1]


def is_unsupported(case: Json) -> bool:
    return bool(case["optional"]) and "digest" not in case["runs"].get(NATIVE, {})


def faults_of(case: Json, side: str) -> Iterator[str]:
    run, native = case["runs"][side], case["runs"].get(NATIVE, {})
    if run["status"] != FINISHED:
        yield run["status"]
    if differs(case, side):
        yield "differs, as do two native runs" if differs(case, REPEAT) else "differs from native"
    if run["status"] != FINISHED or side not in (FITS, OVERSIZED):
        return
    if "digest" not in native:
        yield "no native result to compare with"
        return
    # Small allocations and the libraries' own may stay with the vendor.
    managed = max((log["managed"]["bytes"] for log in run["logs"]), default=0)
    if not managed or managed < 0.9 * native["peak_bytes"]:
        yield f"tiershim managed only {gib(managed)} GiB"
    has_spilled = bool(moved_bytes(run) or in_place_bytes(run) or peak_bytes(run, "host"))
    if side == FITS and has_spilled:
        yield "memory left HBM"
    if side == OVERSIZED and not has_spilled:
        yield "no memory left HBM"
    if side == OVERSIZED and peak_bytes(run, "hbm") > run["limit_bytes"]:
        yield f"held {(peak_bytes(run, 'hbm') - run['limit_bytes']) >> 20} MiB over the limit"


def problems_of(case: Json) -> list[str]:
    if is_unsupported(case):
        return []
    problems = [f"{side}: {fault}" for side in case["runs"] for fault in faults_of(case, side)]
    overhead = overhead_of(case["pairs"].get(FITS, []))
    if overhead and overhead.median > ALLOWED_OVERHEAD:
        problems.append(f"{FITS}: slower by {overhead}")
    return problems if case["runs"] else ["not run"]


def result_text(case: Json, side: str) -> str:
    if side not in case["runs"] or is_unsupported(case):
        return ABSENT
    faults = "; ".join(faults_of(case, side))
    return f"**{faults}**" if faults else "bit-identical"


def step_seconds(run: Json) -> float | None:
    return median(run["step_seconds"]) if run.get("step_seconds") else None


def case_row(case: Json, run_number: int) -> Row:
    native, oversized = (case["runs"].get(side, {}) for side in (NATIVE, OVERSIZED))
    fast, slow = step_seconds(native), step_seconds(oversized)
    step_text = f"{1000 * fast:.0f}" if fast else ABSENT
    if native.get("status", FINISHED) != FINISHED:
        step_text = "cannot run here" if is_unsupported(case) else f"**{native['status']}**"
    return {
        "Case": case["title"],
        "Run": str(run_number),
        "Native step, ms": step_text,
        "Needs, GiB": gib(native.get("peak_bytes")),
        "When it fits": result_text(case, FITS),
        "Overhead": str(overhead_of(case["pairs"].get(FITS, [])) or ABSENT),
        "Native against native": str(overhead_of(case["pairs"].get(REPEAT, [])) or ABSENT),
        "Oversized": result_text(case, OVERSIZED),
        "Slowdown": f"{slow / fast:.1f}x" if fast and slow else ABSENT,
        "Moved / in place, GiB": f"{gib(moved_bytes(oversized))} / {gib(in_place_bytes(oversized))}"
        if oversized.get("logs")
        else ABSENT,
    }


def machine_row(number: int, results: Json) -> Row:
    row = report.machine_row(number, results | {"cases": []})
    versions = (f", {name} {version}" for name, version in results["versions"].items())
    return row | {"Software": row["Software"] + "".join(versions)}


def render(files: Sequence[Json]) -> str:
    latest: dict[str, Row] = {}
    for number, results in enumerate(files, 1):
        for case in results["programs"]:
            row, earlier = case_row(case, number), latest.get(case["name"], {})
            kept = {key: cell for key, cell in earlier.items() if row[key] == ABSENT != cell}
            # A run that has failed is not made up for by an earlier one.
            if kept and all(run["status"] == FINISHED for run in case["runs"].values()):
                row |= kept | {"Run": f"{earlier['Run']}, {number}"}
            latest[case["name"]] = row
    rows = list(latest.values())
    used = {title for row in rows for title, cell in row.items() if cell != ABSENT}
    sections = [
        report.section("**Runs.**", [machine_row(*numbered) for numbered in enumerate(files, 1)]),
        report.section(
            "**Cases.** Overhead is the median of interleaved pairs, with its "
            f"{CONFIDENCE:.0%} interval. An oversized process may hold 70% of the live memory "
            "that it needs natively. Moves cover the whole run.",
            [{title: cell for title, cell in row.items() if title in used} for row in rows],
        ),
    ]
    return "\n".join(sections)


if __name__ == "__main__":
    report.main(__doc__, render, "compat.py", "programs")
