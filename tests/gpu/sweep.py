"""Runs many operators in one process, and goes on in a new one when an operator ends it."""

import ast
import json
from dataclasses import dataclass

from jobs import HERE, TIMEOUT_SECONDS, execute

# Each takes long to start, and when this many were lost the rest would probably add nothing.
MOST_PROCESSES = 4
TOLERANCE = 1e-4


def operator_names():
    """From the source, as importing PyTorch would hold up every test's start."""
    statements = ast.parse((HERE / "operators.py").read_text()).body
    return [each.name for each in statements if getattr(each, "decorator_list", None)]


@dataclass(frozen=True)
class Outcome:
    error: str | None = None
    digest: str | None = None
    sketch: list | None = None  # only where results may differ by rounding
    moved_bytes: int | None = None  # by the whole process, if its log is complete


def sweep(job, names, folder, execute=execute):
    """Returns each name's Outcome."""
    outcomes = {}
    for attempt in range(MOST_PROCESSES):
        left = [name for name in names if name not in outcomes]
        if not left:
            break
        own_folder = folder / str(attempt)
        own_folder.mkdir()
        run = execute(job, own_folder, left, 3 * TIMEOUT_SECONDS)
        lines = [json.loads(line[2:]) for line in run.stdout.splitlines() if line.startswith("@ ")]
        if run.status != 0:
            # It died in the next operator, or else at its exit.
            lines.append({"name": left[min(len(lines), len(left) - 1)], "error": run.account})
        moved_bytes = None if run.status != 0 else run.moved_bytes if run.log else 0
        outcomes |= {line.pop("name"): Outcome(**line, moved_bytes=moved_bytes) for line in lines}
    abandoned = Outcome(f"not run: {MOST_PROCESSES} processes were lost to earlier operators")
    return {name: outcomes.get(name, abandoned) for name in names}


def difference(native, other):
    """None if the results agree, and otherwise how they differ."""
    if native.digest == other.digest:
        return None
    if not native.sketch:
        return "the results are not bit-identical"
    worst = max(
        abs(ours - theirs) / (expected[1] or 1)
        for expected, found in zip(native.sketch, other.sketch, strict=True)
        for ours, theirs in zip(expected, found, strict=True)
    )
    return None if worst <= TOLERANCE else f"part of a result differs by {worst:.1e} of its size"
