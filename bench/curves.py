"""Speed against device memory: the points that plot.py draws."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import figures
from cases import GIB
from json_file import Json
from measured import NAMES, Measured, latest_cases
from workloads import PEERS

PANELS = ("llama3b", "long", "decode-1")


class Point(NamedTuple):
    gib: float
    percent: float  # of native's speed


@dataclass(frozen=True)
class Panel:
    name: str
    native: Point
    tiershim: list[Point]
    peers: dict[str, Point]
    other_run: list[Point]  # tiershim at other limits, from the latest other file that has any


def point_of(runs: Sequence[Json], native_seconds: float) -> Point:
    seconds = figures.mean_steady_seconds(runs)
    assert seconds
    return Point(max(map(figures.driver_bytes, runs)) / GIB, 100 * native_seconds / seconds)


def line_of(cases: Iterable[Measured]) -> list[Point]:
    return sorted(
        point_of(runs, native)
        for each in cases
        if (runs := each.runs("tiershim")) and (native := each.native_seconds())
    )


def sweep_of(name: str, results: Json) -> list[Measured]:
    """The cases of one file that vary the named one's limit."""
    cases = latest_cases([results]).values()
    return [each for each in cases if each.case.get("baseline") == name]


def panel_of(measured: Measured, files: Sequence[Json]) -> Panel | None:
    """No line joins points of two files, since the link's speed differs between runs."""
    native = measured.native_seconds()
    if not native:
        return None
    others = (results for results in reversed(files) if results is not measured.results)
    other_lines = (line_of(sweep_of(measured.name, results)) for results in others)
    return Panel(
        measured.name,
        point_of(measured.natives(), native),
        line_of([measured, *sweep_of(measured.name, measured.results)]),
        {
            NAMES.get(peer, peer): point_of(runs, native)
            for peer in PEERS
            if (runs := measured.runs(peer))
        },
        next(filter(None, other_lines), []),
    )


def panels_of(files: Sequence[Json]) -> list[Panel]:
    cases = latest_cases(files)
    return [panel for name in PANELS if name in cases and (panel := panel_of(cases[name], files))]
