#!/usr/bin/env python3
"""Renders the results of run.py as Markdown.

A case in a later file replaces the same case in an earlier one, whole, so that every comparison
is within one run.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import allowances
import figures
import link_use
import targets
import variants
from cases import PRELOADED, WHOLE_CARD, Goal
from json_file import Json, read_json
from measured import NAMES, Measured, latest_cases
from process import FINISHED
from table import ABSENT, Row, gib, section
from workloads import PEERS

# compat_report.py builds its tables from these too.
__all__ = ["ABSENT", "Row", "gib", "section"]

FORMAT = 1
BEGIN, END = "<!-- results: begin -->", "<!-- results: end -->"
STEPS_CAPTION = (
    "**Steady step**, in seconds. In brackets are the peaks of device and host memory, in GiB."
)

Renderer = Callable[[Sequence[Json]], str]


def link_text(machine: Json) -> str:
    rates = machine["link_bytes_per_second"]
    return " / ".join(f"{rates[way] / 1e9:.1f}" for way in ("to_device", "to_host", "each_way"))


def machine_row(number: int, results: Json) -> Row:
    machine = results["machine"]
    versions: dict[str, str] = {"driver": machine["driver"]}
    for case in results["cases"]:
        for run in case["runs"]:
            versions |= run["train"].get("versions", {})
    return {
        "Run": str(number),
        "Date": results["date"],
        "Machine": f"{machine['gpu']}, {gib(machine['total_bytes'])} GiB, {machine['cores']} CPUs",
        "Software": ", ".join(f"{name} {version}" for name, version in versions.items()),
        "Link in / out / each way at once, GB/s": link_text(machine),
    }


def step_cell(runs: Sequence[Json]) -> str:
    if not runs:
        return ABSENT
    device = max(map(figures.driver_bytes, runs))
    host = max(run["peak_rss_bytes"] for run in runs)
    return f"{figures.mean_steady_seconds(runs):.3f} ({gib(device)}, {gib(host)})"


def step_row(measured: Measured) -> Row:
    paging = measured.paging()
    overflow = bound = ABSENT
    if paging:
        live, limit = gib(paging.live_bytes), gib(paging.log.limit_bytes)
        overflow = f"{live} - {limit} = {gib(paging.overflow_bytes)}"
        bound = f"{paging.bound_seconds:.3f}{'' if measured.natives() else ' (no native)'}"
    peers = (
        f"{NAMES.get(peer, peer)}: {step_cell(runs)}"
        for peer in PEERS
        if (runs := measured.runs(peer))
    )
    return {
        "Case": f"`{measured.name}`",
        "Run": str(measured.run_number),
        "Live - limit = overflow, GiB": overflow,
        "Native": step_cell(measured.natives()),
        "Bound": bound,
        "tiershim": step_cell(measured.runs("tiershim")),
        "Peers": "; ".join(peers) or ABSENT,
    }


def is_told_elsewhere(measured: Measured) -> bool:
    """Whether the case has a row among the targets or the other checks that says it all."""
    runners = {run["runner"] for run in measured.case["runs"]}
    has_only_variants = runners <= PRELOADED.keys() and any(variants.rows(measured))
    return measured.goal is Goal.OVERHEAD or has_only_variants


def remarks_on(run: Json) -> Iterator[str]:
    if run["status"] != FINISHED:
        yield f"**{run['status']}**"
    usual = {"TIERSHIM_HBM_LIMIT", *PRELOADED.get(run["runner"], ())}
    for name in sorted(run["settings"].keys() - usual):
        yield f"`{name}={run['settings'][name]}`"
    # A job that only just fits is slowed by these, and then makes a flattering baseline.
    if retries := run["train"].get("allocator_retries"):
        yield f"cache flushes for lack of memory: {retries}"


def notes_on(measured: Measured) -> Iterator[str]:
    """Whatever a reader of the tables would not assume."""
    case, title = measured.case, f"- `{measured.name}`"
    if "card_bytes" in case:
        exception = ", but for native's baseline" if measured.runs(WHOLE_CARD) else ""
        yield f"{title}: only {gib(case['card_bytes'])} GiB of the card was free{exception}.\n"
    if case.get("resized"):
        yield f"{title}: the limit or card was not the case's own, so it meets no target.\n"
    for run in case["runs"]:
        if remarks := ", ".join(remarks_on(run)):
            yield f"{title}, {NAMES.get(run['runner'], run['runner'])}: {remarks}.\n"


def render(files: Sequence[Json]) -> str:
    cases = latest_cases(files)
    timed = [each for each in cases.values() if not is_told_elsewhere(each)]
    paged = [each for each in timed if each.goal is Goal.SPEED and each.paging()]
    sections = [
        section(targets.CAPTION, targets.rows(cases)),
        section(STEPS_CAPTION, [step_row(each) for each in timed]),
        "".join(dict.fromkeys(note for each in cases.values() for note in notes_on(each))),
        section(allowances.CAPTION, [allowances.row_of(each) for each in paged]),
        section(link_use.CAPTION, [row for each in paged for row in link_use.rows(each)]),
        section(variants.CAPTION, [row for each in cases.values() for row in variants.rows(each)]),
        section("**Runs.**", [machine_row(*numbered) for numbered in enumerate(files, 1)]),
    ]
    return "\n".join(filter(None, sections))


def splice(page: str, tables: str) -> str:
    before, _, rest = page.partition(BEGIN)
    _, has_end, after = rest.partition(END)
    if not has_end:
        raise ValueError(f"the page needs the line {BEGIN} and, below it, {END}")
    return f"{before}{BEGIN}\n\n{tables}\n{END}{after}"


def read_results(path: Path, writer: str, field: str) -> Json:
    try:
        results = read_json(path)
    except ValueError as error:
        raise ValueError(f"{path} is not JSON: {error}") from None
    if not isinstance(results, dict) or results.get("format") != FORMAT or field not in results:
        raise ValueError(f"{path} does not hold results of {writer} in format {FORMAT}")
    return results


def main(description: str, render: Renderer, writer: str, field: str) -> None:
    """`field` is one that only the results of `writer` have."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("results", nargs="+", type=Path)
    parser.add_argument(
        "--into", type=Path, metavar="PAGE", help=f"replace what lies between {BEGIN} and {END}"
    )
    arguments = parser.parse_args()
    try:
        tables = render([read_results(path, writer, field) for path in arguments.results])
        if arguments.into:
            arguments.into.write_text(splice(arguments.into.read_text(), tables))
        else:
            print(tables, end="")
    except (OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(__doc__, render, "run.py", "cases")
