#!/usr/bin/env python3
"""Measures what tiershim's hooks cost a job that fits and is bound by its launches.

Two processes differ by more than that cost. So one preloaded process switches the hooks off and on
between units of work, in the order ABBA: short calls of `generate`, forward passes on one token, or
training steps. tiershim's own count of launches must show that the switch worked.

The exit status says whether the measurement is valid, and not whether the cost is low.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import compat
from compat_cases import NARROW, PROGRAMS
from compat_report import CONFIDENCE, median_and_bounds
from hook_timing import END_MARK, ORDERS_VARIABLE, RESULT_FILE
from json_file import Json, read_json, write_json
from run import BUILD, HERE, environment_for

JOBS = ("generate", "token", "training")
# The share of a unit's launches that may be on the wrong side of the switch.
STRAY_SHARE = 0.01
SETUP_SECONDS = 180


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help=f"default: all of {', '.join(JOBS)}")
    add("--seconds", type=float, default=40, help="of timed pairs for each job (default 40)")
    add("--tiny", action="store_true", help="try the jobs on the CPU, where nothing is launched")
    add("--library", type=Path, default=BUILD / "libtiershim.so")
    add("--output", type=Path, default=BUILD / "hook-cost/results.json", help="kept current")
    add("--logs", type=Path, default=BUILD / "hook-cost", help="gets a folder for each job")
    arguments = parser.parse_args(words)

    if not arguments.seconds > 0:
        parser.error("--seconds must be above 0")
    for name in arguments.jobs:
        if name not in JOBS:
            parser.error(f"no job '{name}'; there are: {', '.join(JOBS)}")
    if not arguments.library.is_file():
        parser.error(f"{arguments.library} does not exist: run make, or give --library")
    return arguments


def environment(arguments: argparse.Namespace) -> dict[str, str]:
    orders = {"library": str(arguments.library.resolve()), "seconds": arguments.seconds}
    paths = filter(None, (str(HERE), str(PROGRAMS), os.environ.get("PYTHONPATH")))
    inherited = compat.timing_environment(arguments.logs) | {
        ORDERS_VARIABLE: json.dumps(orders),
        "PYTHONPATH": os.pathsep.join(paths),
        "TIERSHIM_LOG_LEVEL": "warn",
        "TIERSHIM_LOG_WHEN": "always",
    }
    return environment_for("tiershim", None, arguments.library, inherited)


def faults_of(timing: Json, uses_device: bool) -> Iterator[str]:
    if not any(owner.startswith("libc10_cuda") for owner in timing["slots"]["tensors"]):
        yield "the tensor hook was not found in libc10_cuda"
    if not uses_device:
        return
    hooked, bypassed, pair = (timing["launches"][side] for side in ("hooked", "bypassed", "pair"))
    if not hooked:
        yield "tiershim counted no launches"
    if bypassed > STRAY_SHARE * hooked:
        yield f"{bypassed:g} of {hooked:g} launches still reach tiershim when it is bypassed"
    elif abs(pair - hooked) > STRAY_SHARE * hooked:
        yield f"tiershim counted {pair:g} launches in a timed pair, and {hooked:g} in a hooked unit"
    if timing["managed"][0] != timing["managed"][1]:
        yield "the job was still allocating"


def figures_of(timing: Json) -> Json:
    """Each estimate is a median, and then its bounds."""
    pairs, launches = timing["pairs"], timing["launches"]["hooked"]
    figures = {
        "unit_seconds": median(bypassed for bypassed, _ in pairs),
        "overhead": median_and_bounds([hooked / bypassed - 1 for bypassed, hooked in pairs]),
    }
    if launches:
        added = [1e9 * (hooked - bypassed) / launches for bypassed, hooked in pairs]
        figures["added_ns_per_launch"] = median_and_bounds(added)
    return figures


def measure(name: str, command: Sequence[str], arguments: argparse.Namespace) -> Json:
    arguments.logs.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=arguments.logs))
    problems = []
    with (folder / "stderr").open("w") as stderr:
        try:
            subprocess.run(
                command,
                env=environment(arguments),
                cwd=folder,
                stderr=stderr,
                timeout=SETUP_SECONDS + arguments.seconds,
                check=True,
            )
        except subprocess.SubprocessError as error:
            problems.append(f"{error}\n{(folder / 'stderr').read_text(errors='replace')[-2000:]}")
    said = (folder / "stderr").read_text(errors="replace").partition(END_MARK)[0]
    problems += [line for line in said.splitlines() if "tiershim: " in line]
    if not (folder / RESULT_FILE).exists():
        return {"name": name, "problems": problems or ["the job timed nothing"]}
    timing = read_json(folder / RESULT_FILE)
    problems += faults_of(timing, not arguments.tiny)
    return {"name": name, "problems": problems} | figures_of(timing) | timing


def lines_of(job: Json) -> Iterator[str]:
    yield f"{job['name']}:"
    if "pairs" in job:
        yield f"  {len(job['pairs'])} pairs of units of {1000 * job['unit_seconds']:.1f} ms"
        counts = "{hooked:g} hooked, {bypassed:g} bypassed, {pair:g} for a timed pair"
        yield f"  launches counted in a unit: {counts.format(**job['launches'])}"
        for kind, owners in job["slots"].items():
            yield f"  slots switched, {kind}: {json.dumps(owners)}"
        yield "  overhead: {:+.2%} ({:+.2%} to {:+.2%})".format(*job["overhead"])
    if "added_ns_per_launch" in job:
        yield "  added per launch: {:.0f} ns ({:.0f} to {:.0f})".format(*job["added_ns_per_launch"])
    yield from (f"  NOT VALID: {problem}" for problem in job["problems"])


def main() -> int:
    arguments = parse_arguments(sys.argv[1:])
    results: Json = {
        **compat.describe_setup(compat.describe_machine(arguments.tiny)),
        "confidence": CONFIDENCE,
        "jobs": [],
    }
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    # Every thread of the jobs inherits this.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-compat.TIMING_CORES :])
    for name in dict.fromkeys(arguments.jobs or JOBS):
        command = [sys.executable, str(HERE / "hook_jobs.py"), name, NARROW]
        job = measure(name, command + (["--tiny"] if arguments.tiny else []), arguments)
        results["jobs"].append(job)
        write_json(arguments.output, results)
        print(*lines_of(job), sep="\n", flush=True)
    print(f"Medians, with {CONFIDENCE:.0%} intervals. Results are in {arguments.output}")
    return int(any(job["problems"] for job in results["jobs"]))


if __name__ == "__main__":
    sys.exit(main())
