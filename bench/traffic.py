#!/usr/bin/env python3
"""Reads from tiershim's trace what each step moved.

run.py does this after each run. As a command, it does it again for a whole results file.
"""

import argparse
import bisect
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import link_use
from figures import steady_seconds
from json_file import Json, read_json, write_json
from process import FINISHED

BUILD = Path(__file__).resolve().parent.parent / "build"
TIMEOUT_SECONDS = 60
# Replay finds the steps by itself. If its step is further from the job's, it found something else.
STEP_TOLERANCE = 0.25


class Move(NamedTuple):
    end_ns: int  # on the monotonic clock
    size: int
    source: str
    target: str
    duration_ns: int = 0


def answer_of(tiershim: Path, *words: str | Path) -> Json:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TIERSHIM_")}
    done = subprocess.run(
        [tiershim.resolve(), *words], env=environment, capture_output=True, timeout=TIMEOUT_SECONDS
    )
    # 1 is a report too, of a run that broke one of the traffic model's laws.
    if done.returncode not in (0, 1) or not done.stdout:
        raise ValueError(f"tiershim {words[0]} failed: {done.stderr.decode(errors='replace')}")
    answer: Json = json.loads(done.stdout)
    return answer


def moves_in(events: Sequence[Json], start_ns: int) -> Iterator[Move]:
    """In the Perfetto export, only its track's name gives a move's direction."""
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    for event in events:
        if (event["ph"], event["name"]) == ("X", "move"):
            source, _, target = tracks[event["tid"]].partition(": ")[2].partition(" to ")
            end_ns = start_ns + 1000 * (event["ts"] + event["dur"])
            yield Move(end_ns, event["args"]["bytes"], source, target, 1000 * event["dur"])


def by_step(moves: Sequence[Move], spans_ns: Sequence[Sequence[int]]) -> Json:
    """A move counts toward the step in which it ended, if any."""
    starts = [start for start, _ in spans_ns]
    loaded, written = [0] * len(starts), [0] * len(starts)
    for move in moves:
        step = bisect.bisect_right(starts, move.end_ns) - 1
        if step >= 0 and move.end_ns < spans_ns[step][1]:
            loaded[step] += move.size if move.target == "hbm" else 0
            written[step] += move.size if move.source == "hbm" else 0
    return {"loaded_bytes": loaded, "written_bytes": written}


def link_by_step(moves: Sequence[Move], spans_ns: Sequence[Sequence[int]]) -> list[list[float]]:
    inward = [(m.end_ns - m.duration_ns, m.end_ns) for m in moves if m.target == "hbm"]
    outward = [(m.end_ns - m.duration_ns, m.end_ns) for m in moves if m.source == "hbm"]
    return [link_use.seconds_in(step, inward, outward) for step in spans_ns]


def step_traffic(run: Json, trace: Path, tiershim: Path) -> Json:
    log = run["log"]
    events = answer_of(tiershim, "report", trace, "--perfetto", "-")["traceEvents"]
    moves = list(moves_in(events, log["process"]["start_monotonic_ns"]))
    traced, total = sum(move.size for move in moves), sum(move["bytes"] for move in log["moves"])
    if traced < total:
        raise ValueError(f"the trace has only {traced} of the {total} bytes that moved")
    spans_ns = run["train"]["step_spans_ns"]
    return by_step(moves, spans_ns) | {"link_seconds": link_by_step(moves, spans_ns)}


def model_bound(run: Json, trace: Path, tiershim: Path) -> int:
    """The least that any plan reads in a steady step. This takes a `full` trace."""
    answer = answer_of(tiershim, "replay", "--json", trace)
    step, seconds = answer["predictions"][0].get("step"), answer["recorded"].get("step_seconds")
    if not step or not seconds or abs(seconds / steady_seconds(run) - 1) > STEP_TOLERANCE:
        raise ValueError("tiershim replay did not find the job's steps")
    return int(step["bound_bytes"])


def add_to(run: Json, folder: Path, tiershim: Path) -> None:
    """Adds the figures, or why there are none. It never raises: more runs may be waiting."""
    trace = next(folder.glob("tiershim-logs/*.trace"), None)
    if not trace or run["status"] != FINISHED:
        return
    run.pop("traffic_error", None)
    try:
        run["traffic"] = step_traffic(run, trace, tiershim)
        if run["log"]["trace"]["level"] == "full" and not run["train"].get("steps_vary"):
            run["traffic"]["bound_bytes"] = model_bound(run, trace, tiershim)
    except Exception as error:
        run["traffic_error"] = f"{type(error).__name__}: {error}"
        print(f"cannot read {trace}: {run['traffic_error']}", file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="updated in place")
    parser.add_argument("--logs", type=Path, default=BUILD / "bench", help="as given to run.py")
    parser.add_argument("--tiershim", type=Path, default=BUILD / "tiershim")
    arguments = parser.parse_args()
    try:
        results = read_json(arguments.results)
        runs = [run for case in results["cases"] for run in case["runs"] if run["log"]]
        for run in runs:
            folder = arguments.logs / run["folder"]
            if not folder.is_dir():
                sys.exit(f"{folder} does not exist: give --logs")
            add_to(run, folder, arguments.tiershim)
        write_json(arguments.results, results)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"cannot update {arguments.results}: {error!r}")
    return int(any("traffic_error" in run for run in runs))


if __name__ == "__main__":
    sys.exit(main())
