"""The checks that set one set-up against another: allocators, tiers, logs, and exact results."""

from collections.abc import Iterator

import figures
from cases import Goal
from measured import Measured
from process import FINISHED
from table import ABSENT, VERDICTS, Row

CAPTION = "**Other checks.** A step is the mean over that runner's processes."
# What sets each runner apart, and how much slower than plain tiershim that may make it.
VARIANTS = {
    "tiershim-expandable": ("`expandable_segments:True`", 0.15),
    "tiershim-async": ("`backend:cudaMallocAsync`", 0.15),
    "tiershim-cxl": ("Spilling to `cxl`, played by an ordinary node,", 0.05),
}


def row(measured: Measured, check: str, result: str, verdict: str) -> Row:
    return {"Case": f"`{measured.name}`", "Check": check, "Result": result, "Verdict": verdict}


def difference(seconds: float, usual: float) -> str:
    return f"{seconds:.4f} s against {usual:.4f} s: {seconds / usual - 1:+.1%}"


def speed_rows(measured: Measured) -> Iterator[Row]:
    usual = measured.seconds("tiershim")
    if not usual:
        return
    for runner, (title, allowed) in VARIANTS.items():
        if seconds := measured.seconds(runner):
            verdict = VERDICTS[seconds <= usual * (1 + allowed)]
            # An allocator that escapes tiershim ignores the limit, and so runs at native speed.
            logs = map(figures.log_of, measured.runs(runner))
            if not all(log and log.moved_out_bytes for log in logs):
                verdict = "**nothing was paged**"
            check = f"{title} costs at most {allowed:.0%}"
            yield row(measured, check, difference(seconds, usual), verdict)
    if without := measured.seconds("tiershim-unrecorded"):
        yield row(measured, "The default logs, against none", difference(usual, without), ABSENT)


def identity_rows(measured: Measured) -> Iterator[Row]:
    finished = [run for run in measured.case["runs"] if run["status"] == FINISHED]
    if not finished or finished[0] is not measured.case["runs"][0]:
        return
    reference, *others = finished
    for run in others:
        where = figures.first_difference(reference, run)
        steps = len(run["train"]["losses"])
        check = f"Losses and weights of {steps} steps under {run['runner']} equal native's"
        result = f"differs in {where}" if where else "bit-identical"
        yield row(measured, check, result, VERDICTS[not where])


def rows(measured: Measured) -> Iterator[Row]:
    return identity_rows(measured) if measured.goal is Goal.IDENTITY else speed_rows(measured)
