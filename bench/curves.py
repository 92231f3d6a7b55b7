"""Speed against device memory: the points that plot.py draws."""

from collections.abc import Sequence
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


def point_of(runs: Sequence[Json], native_seconds: float) -> Point:
    seconds = figures.mean_steady_seconds(runs)
    assert seconds
    return Point(max(map(figures.driver_bytes, runs)) / GIB, 100 * native_seconds / seconds)


def panel_of(measured: Measured) -> Panel | None:
    """The line takes in the cases of the same file that vary this one's limit."""
    native = measured.native_seconds()
    if not native:
        return None
    siblings = latest_cases([measured.results]).values()
    line = [measured, *(each for each in siblings if each.case.get("baseline") == measured.name)]
    return Panel(
        measured.name,
        point_of(measured.natives(), native),
        sorted(point_of(runs, native) for each in line if (runs := each.runs("tiershim"))),
        {
            NAMES.get(peer, peer): point_of(runs, native)
            for peer in PEERS
            if (runs := measured.runs(peer))
        },
    )


def panels_of(files: Sequence[Json]) -> list[Panel]:
    cases = latest_cases(files)
    return [panel for name in PANELS if name in cases and (panel := panel_of(cases[name]))]
