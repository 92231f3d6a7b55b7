"""For how much of a step the link has work in each direction."""

from collections.abc import Sequence

import figures
from measured import Measured
from table import Row

# Indexed by 1 for inward plus 2 for outward.
TITLES = ("Idle", "Only in", "Only out", "Both ways")
CAPTION = (
    "**The link in a steady step**, in seconds. A direction counts as busy from when a move is "
    "queued until tiershim sees its end."
)

Span = Sequence[int]


def seconds_in(step: Span, inward: Sequence[Span], outward: Sequence[Span]) -> list[float]:
    """In the order of TITLES. Spans are a start and an end in nanoseconds, and may overlap."""
    began, ended = step
    changes = sorted(
        (min(max(time, began), ended), way, change)
        for way, spans in enumerate((inward, outward))
        for span in spans
        if span[0] < ended and span[1] > began
        for time, change in zip(span, (1, -1), strict=True)
    )
    total, under_way, last = [0] * len(TITLES), [0, 0], began
    for time, way, change in [*changes, (ended, 0, 0)]:
        total[bool(under_way[0]) + 2 * bool(under_way[1])] += time - last
        under_way[way] += change
        last = time
    return [ns / 1e9 for ns in total]


def rows(measured: Measured) -> list[Row]:
    for run in measured.runs("tiershim"):
        if steps := run.get("traffic", {}).get("link_seconds"):
            columns = (figures.steady_part(column) for column in zip(*steps, strict=True))
            cells = (f"{sum(column) / len(column):.3f}" for column in columns)
            return [{"Case": f"`{measured.name}`"} | dict(zip(TITLES, cells, strict=True))]
    return []
