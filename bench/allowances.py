"""What paging may cost any workload beside its steady step: warm-up, traffic and pinned memory."""

from typing import NamedTuple

from cases import GIB
from measured import Measured
from table import VERDICTS, Row, gib

WARM_UP_SECONDS = 6
WARM_UP_SECONDS_PER_BYTE = 1 / (10 * GIB)
TRAFFIC_FACTOR = 1.15
PINNED_FACTOR = 1.25
PINNED_BYTES = 2 * GIB

TITLES = ("Warm-up, s", "Loaded in a step, GiB", "Pinned, GiB")
CAPTION = (
    f"**Costs of paging**, each as measured / allowed. Warm-up may take {WARM_UP_SECONDS} s and "
    f"1 s for each 10 GiB of overflow, loads {TRAFFIC_FACTOR} times the lower bound, and pinned "
    f"memory {PINNED_FACTOR} times the overflow and {PINNED_BYTES // GIB} GiB. The lower bound is "
    "taken to be the step's overflow, except that † marks the traffic model's own from a `full` "
    "trace."
)


class Cost(NamedTuple):
    figures: str
    is_met: bool | None

    @property
    def cell(self) -> str:
        return self.figures if self.is_met else f"{self.figures} {VERDICTS[self.is_met]}".strip()


UNKNOWN = Cost("", None)


def costs_of(measured: Measured) -> tuple[Cost, Cost, Cost]:
    """In the order of TITLES."""
    paging = measured.paging()
    if not paging:
        return UNKNOWN, UNKNOWN, UNKNOWN

    warm_up = UNKNOWN
    if paging.warm_up_seconds is not None:
        seconds = WARM_UP_SECONDS + WARM_UP_SECONDS_PER_BYTE * paging.overflow_bytes
        is_brief = paging.warm_up_seconds < seconds
        warm_up = Cost(f"{paging.warm_up_seconds:.1f} / {seconds:.1f}", is_brief)

    traffic = UNKNOWN
    if paging.loaded_bytes is not None:
        bound = measured.model_bound_bytes()
        most = TRAFFIC_FACTOR * (paging.step_overflow_bytes if bound is None else bound)
        text = f"{gib(paging.loaded_bytes)} / {gib(most)}{'' if bound is None else '†'}"
        traffic = Cost(text, paging.loaded_bytes <= most)
        # What kernels read in place is traffic too, and no trace has it.
        if traffic.is_met and paging.log.in_place_bytes:
            traffic = Cost(f"{text}, use in place", None)

    pinned, room = paging.log.pinned_bytes, PINNED_FACTOR * paging.overflow_bytes + PINNED_BYTES
    return warm_up, traffic, Cost(f"{gib(pinned)} / {gib(room)}", pinned < room)


def row_of(measured: Measured) -> Row:
    cells = (cost.cell for cost in costs_of(measured))
    return {"Case": f"`{measured.name}`"} | dict(zip(TITLES, cells, strict=True))
