#!/usr/bin/env python3
"""Runs real programs natively and under tiershim, and compares their results and speed.

Each case always runs natively. The phases add to that:
  fits       its result under tiershim, with no limit
  speed      its overhead there, from blocks of steps that the two processes take in turn
  oversized  its result and slowdown at 70% of the live memory that the native run needed
  control    a second native process, compared and timed against the first
Where a result differs, a second native run is made anyway, to see whether that differs too.

Starting up takes most of the time, so many processes do it at once. They then wait, and use the
card in waves that fit it. Steps are timed while every other process waits.
compat_report.py turns the results into Markdown.
"""

import argparse
import contextlib
import datetime
import importlib.metadata
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import compat_report
import report
from cases import GIB
from compat_cases import CASES, Case
from compat_report import FITS, NATIVE, OVERSIZED, REPEAT
from json_file import Json, read_json, write_json
from process import FINISHED
from resident import ProgramError, Resident
from run import ALLOCATOR_VARIABLES, BUILD, card_process, environment_for

PHASES = ("fits", "speed", "oversized", "control")
OVERSIZED_SHARE = 0.7
CONTEXT_GIB = 1.25
TIMING_CORES = 4
FEWEST_PAIRS = 4
PACKAGES = ("torch", "transformers", "jax", "cupy-cuda13x")
# Those of the harness's own environment would change what a case means.
FOREIGN_VARIABLES = (*ALLOCATOR_VARIABLES, "XLA_")
LOG_FIELDS = ("tiers", "moves", "drops", "in_place", "waits", "launches", "managed", "untiered")
# Seconds, before --patience.
TIMEOUTS = {"start": 120, "check": 90, "compile": 150, "time": 30, "exit": 30}

Item = TypeVar("Item")


def parse_arguments(words: list[str], cases: Mapping[str, Case] = CASES) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(cases)}")
    add("--phases", default="fits,speed,oversized", help="default: %(default)s")
    add("--pairs", type=int, default=12, help="timed pairs for each case (default 12)")
    add(
        "--copies",
        type=int,
        default=1,
        help="processes on each side, which take the pairs in turn: two that are bound by the CPU "
        "can differ by several percent for as long as they live (default 1)",
    )
    add("--block-seconds", type=float, default=0.1, help="of one timed block (default 0.1)")
    add(
        "--pairs-seconds",
        type=float,
        help=f"a case with long steps stops at {FEWEST_PAIRS} pairs or after this long "
        "(default: twice what its blocks should take)",
    )
    add("--device-gib", type=float, default=70, help="of the card to use at once (default 70)")
    add("--patience", type=float, default=1, help="multiplies the time limit of each stage")
    add("--deadline", type=float, default=540, help="seconds for everything (default 540)")
    add("--tiny", action="store_true", help="try the Python programs on the CPU")
    add("--library", type=Path, default=BUILD / "libtiershim.so")
    add("--output", type=Path, default=BUILD / "compat/results.json", help="kept current")
    add("--logs", type=Path, default=BUILD / "compat", help="gets a folder for each run")
    arguments = parser.parse_args(words)

    for name, value in vars(arguments).items():
        if type(value) in (int, float) and not value > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    arguments.phases = set(arguments.phases.split(","))
    for kind, given, known in ("case", arguments.cases, cases), ("phase", arguments.phases, PHASES):
        for name in given:
            if name not in known:
                parser.error(f"no {kind} '{name}'; there are: {', '.join(known)}")
    arguments.cases = [cases[name] for name in dict.fromkeys(arguments.cases or cases)]
    if arguments.pairs_seconds is None:
        arguments.pairs_seconds = 4 * arguments.pairs * arguments.block_seconds
    return arguments


def in_waves(items: Sequence[Item], size: Callable[[Item], float], room: float) -> list[list[Item]]:
    """Each goes into the first wave that has room. One that is too large is alone."""
    waves: list[list[Item]] = []
    for item in items:
        wave = next((each for each in waves if sum(map(size, [*each, item])) <= room), None)
        if wave is None:
            waves.append([item])
        else:
            wave.append(item)
    return waves


def together(actions: Sequence[Callable[[], None]]) -> None:
    pool = ThreadPoolExecutor(len(actions))
    try:
        list(pool.map(lambda action: action(), actions))
    finally:
        # After an interruption, the threads end once their programs have been killed.
        pool.shutdown(wait=False)


def bytecode_variables(folder: Path) -> dict[str, str]:
    """Where packages were installed without bytecode, every process would compile them anew."""
    spec = importlib.util.find_spec("torch")
    if spec and spec.cached and Path(spec.cached).exists():
        return {}
    return {"PYTHONPYCACHEPREFIX": str(folder), "PYTHONDONTWRITEBYTECODE": ""}


def timing_environment(logs: Path) -> dict[str, str]:
    """What any timed program inherits."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN_VARIABLES)}
    return inherited | {
        **bytecode_variables(logs.resolve() / "bytecode"),
        "PYTHONFAULTHANDLER": "1",
        # Idle OpenMP threads spin, and no program computes on the CPU.
        "OMP_NUM_THREADS": "1",
        "HF_HUB_OFFLINE": "1",
    }


def describe_setup(machine: Json) -> Json:
    return {
        "date": datetime.datetime.now(datetime.timezone.utc).date().isoformat(),
        "machine": machine,
        "versions": installed_versions(),
        "settings": {k: v for k, v in os.environ.items() if k.startswith("TIERSHIM_")},
    }


def compile_program(source: str, cudart: str, binary: Path) -> None:
    nvcc = shutil.which("nvcc")
    if not nvcc:
        raise ProgramError("nvcc is not installed")
    libraries = Path(nvcc).resolve().parent.parent / "lib64"
    options = ["-O2", "-arch=native", f"-cudart={cudart}", f"-Xlinker=-rpath,{libraries}"]
    made = subprocess.run([nvcc, *options, source, "-o", binary], capture_output=True, text=True)
    if made.returncode:
        raise ProgramError(f"nvcc failed: {made.stderr[-300:]}")


@dataclass(eq=False)
class Run:
    case: Case
    side: str
    record: Json
    folder: Path
    resident: Resident | None = None  # while it can take orders
    is_started: bool = False
    start_lock: threading.Lock = field(default_factory=threading.Lock)


class Harness:
    def __init__(self, arguments: argparse.Namespace, machine: Json) -> None:
        self.arguments, self.machine = arguments, machine
        self.began = time.monotonic()
        self.deadline = self.began + arguments.deadline
        self.cores = sorted(os.sched_getaffinity(0))
        self.start_slots = threading.Semaphore(len(self.cores))
        self.saving = threading.RLock()
        self.runs: list[Run] = []
        arguments.logs.mkdir(parents=True, exist_ok=True)
        arguments.output.parent.mkdir(parents=True, exist_ok=True)
        self.records: dict[str, Json] = {
            case.name: {
                "name": case.name,
                "title": case.title,
                "optional": case.optional,
                "runs": {},
                "pairs": {},
            }
            for case in arguments.cases
        }
        self.results: Json = {
            "format": report.FORMAT,
            **describe_setup(machine),
            "programs": list(self.records.values()),
        }

    def note(self, record: Json, **fields: object) -> None:
        with self.saving:
            record.update(fields)
            write_json(self.arguments.output, self.results)

    def say(self, text: str) -> None:
        print(f"{time.monotonic() - self.began:4.0f} s  {text}\n", end="", flush=True)

    def timeout(self, stage: str) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise ProgramError("out of time")
        return float(min(TIMEOUTS[stage] * self.arguments.patience, left))

    def add_run(self, case: Case, side: str, copy: int = 1, **fields: object) -> Run:
        folder = tempfile.mkdtemp(prefix=f"{case.name}-{side}-", dir=self.arguments.logs)
        record: Json = {"status": "unfinished", "logs": [], "stage_seconds": {}, **fields}
        self.note(
            self.records[case.name]["runs"], **{f"{side} {copy}" if copy > 1 else side: record}
        )
        self.runs.append(Run(case, side, record, Path(folder).resolve()))
        return self.runs[-1]

    def environment(self, run: Run) -> dict[str, str]:
        shared = self.arguments.logs.resolve()
        inherited = timing_environment(shared) | {
            "PYTHONHASHSEED": "0",
            "TORCHINDUCTOR_CACHE_DIR": str(shared / "inductor"),
            "CUPY_CACHE_DIR": str(shared / "cupy"),
            **run.case.variables,
        }
        if run.case.preallocated_gib:
            share = run.case.preallocated_gib * GIB / self.machine["total_bytes"]
            inherited["XLA_CLIENT_MEM_FRACTION"] = f"{share:.4f}"
        runner = "tiershim" if run.side in (FITS, OVERSIZED) else "native"
        limit = run.record.get("limit_bytes")
        return environment_for(runner, limit, self.arguments.library, inherited)

    @contextlib.contextmanager
    def stage(self, run: Run, name: str) -> Iterator[None]:
        """A failure in it ends that run, and no other."""
        began = time.monotonic()
        try:
            yield
        except (ProgramError, OSError) as error:
            self.close(run, f"{error}, in its {name}")
        if name != "timing":
            self.note(run.record["stage_seconds"], **{name: round(time.monotonic() - began, 1)})

    def close(self, run: Run, status: str) -> None:
        resident, run.resident = run.resident, None
        if resident:
            resident.kill()
        logs = map(read_json, run.folder.glob("tiershim-logs/*.json"))
        self.note(
            run.record,
            status=status,
            stderr=resident.stderr_tail() if resident else "",
            logs=[{name: log[name] for name in LOG_FIELDS} for log in logs],
        )
        if status != FINISHED:
            self.say(f"{run.case.name}, {run.side}: {status}\n{run.record['stderr'][-800:]}")

    def start(self, run: Run) -> None:
        with run.start_lock:
            if run.is_started:
                return
            run.is_started = True
            with self.start_slots, self.stage(run, "start"):
                timeout, command = self.timeout("start"), list(run.case.command)
                if run.case.cudart:
                    compile_program(command[0], run.case.cudart, run.folder / "program")
                    command = [str(run.folder / "program")]
                command += ["--tiny"] if self.arguments.tiny else []
                run.resident = Resident(command, self.environment(run), run.folder)
                run.resident.ask(None, timeout)

    def check(self, run: Run) -> None:
        self.start(run)
        if run.resident:
            with self.stage(run, "check"):
                timeout = self.timeout("compile" if run.case.compiles else "check")
                self.note(run.record, **run.resident.ask("check", timeout))

    def finish(self, run: Run) -> None:
        if run.resident:
            with self.stage(run, "exit"):
                run.resident.finish(self.timeout("exit"))
                self.close(run, FINISHED)

    def time_block(self, run: Run, steps: int) -> float | None:
        """Seconds for each step, or None if the run has failed."""
        if run.resident:
            with self.stage(run, "timing"):
                return float(run.resident.ask(str(steps), self.timeout("time"))["seconds"]) / steps
        return None

    def time_alone(self, run: Run) -> None:
        """Up to five steps; fewer if they are slow. The first is left out if there are others."""
        seconds: list[float] = []
        while len(seconds) < 5 and sum(seconds) < 10 * self.arguments.block_seconds:
            step = self.time_block(run, 1)
            if step is None:
                return
            seconds.append(step)
        self.note(run.record, step_seconds=seconds[1:] or seconds)

    def time_pairs(self, natives: Sequence[Run], others: Sequence[Run]) -> None:
        """The order is ABBA, so that neither a drift nor going first favours a side."""
        step = None
        for run in (*others, *natives):
            if run.resident:
                run.resident.pin(self.cores[-TIMING_CORES:])
            # This also wakes the card, and settles the caches of the new cores.
            step = self.time_block(run, 1)
        if step is None:
            return
        steps = max(round(self.arguments.block_seconds / step), 1)
        pairs: list[tuple[float, float]] = []
        until = time.monotonic() + self.arguments.pairs_seconds
        while len(pairs) < self.arguments.pairs:
            is_even = len(pairs) % 2 == 0
            if is_even and len(pairs) >= FEWEST_PAIRS and time.monotonic() > until:
                break
            native, other = (side[len(pairs) // 2 % len(side)] for side in (natives, others))
            order = (native, other) if is_even else (other, native)
            seconds = {run: self.time_block(run, steps) for run in order}
            ours, theirs = seconds[native], seconds[other]
            if ours is None or theirs is None:
                break
            pairs.append((ours, theirs))
        if pairs:
            name, side = natives[0].case.name, others[0].side
            self.note(natives[0].record, step_seconds=[pair[0] for pair in pairs])
            self.note(self.records[name]["pairs"], **{side: pairs})
            self.say(f"{name}, {side}: {compat_report.overhead_of(pairs)}")

    def time_case(self, runs: Sequence[Run]) -> None:
        sides = dict.fromkeys(run.side for run in runs)
        first, *others = ([run for run in runs if run.side == side] for side in sides)
        for other in others:
            if other[0].side == REPEAT or "speed" in self.arguments.phases:
                self.time_pairs(first, other)
        if first[0].side != REPEAT and "step_seconds" not in first[0].record:
            self.time_alone(first[0])

    def run_in_waves(self, groups: Sequence[Sequence[Run]], gib: Callable[[Run], float]) -> None:
        """A group is one case's runs that are timed against each other."""
        waves = in_waves(groups, lambda group: sum(map(gib, group)), self.arguments.device_gib)
        waiting = [run for wave in waves for group in wave for run in group]
        for wave in waves:
            self.say(f"{wave[0][0].side}: {', '.join(group[0].case.name for group in wave)}")
            runs = [run for group in wave for run in group]
            # Later waves start up while the first warms up, and are then out of the timing's way.
            waiting = waiting[len(runs) :]
            together(
                [partial(self.check, run) for run in runs]
                + [partial(self.start, run) for run in waiting]
            )
            for group in wave:
                self.time_case(group)
            together([partial(self.finish, run) for run in runs])

    def run_all(self) -> None:
        phases, cases = self.arguments.phases, self.arguments.cases
        sides = [NATIVE]
        sides += [FITS] if phases & {"fits", "speed"} else []
        sides += [REPEAT] if "control" in phases else []
        copies = range(1, self.arguments.copies + 1)
        groups = [[self.add_run(case, side, n) for n in copies for side in sides] for case in cases]
        self.run_in_waves(groups, lambda run: run.case.device_gib)

        def repeats() -> list[list[Run]]:
            return [
                [self.add_run(case, REPEAT)]
                for case in cases
                if REPEAT not in self.records[case.name]["runs"]
                if any(compat_report.differs(self.records[case.name], s) for s in (FITS, OVERSIZED))
            ]

        oversized = [
            [self.add_run(native.case, OVERSIZED, limit_bytes=limit_for(native.record))]
            for native, *_ in groups
            if "oversized" in phases and "digest" in native.record
        ]
        self.run_in_waves(oversized + repeats(), device_gib_alone)
        self.run_in_waves(repeats(), device_gib_alone)

    def stop(self) -> None:
        self.deadline = 0
        for run in self.runs:
            if resident := run.resident:
                resident.kill()


def limit_for(native: Json) -> int:
    """In whole MiB, as it is passed on."""
    return int(OVERSIZED_SHARE * native["peak_bytes"]) >> 20 << 20


def device_gib_alone(run: Run) -> float:
    if run.side != OVERSIZED:
        return run.case.device_gib
    return float(run.case.device_processes * (run.record["limit_bytes"] / GIB + CONTEXT_GIB))


def installed_versions() -> dict[str, str]:
    versions = {}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return versions


def describe_machine(tiny: bool) -> Json:
    machine: Json = {"cores": len(os.sched_getaffinity(0))}
    if tiny:
        rates = dict.fromkeys(("to_device", "to_host", "each_way"), 0)
        card = {"gpu": "no GPU", "total_bytes": 80 * GIB, "link_bytes_per_second": rates}
        return machine | card | {"driver": "none"}
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    with card_process() as card:
        del card["uuid"]
        return machine | card | {"driver": subprocess.check_output(query, text=True).split()[0]}


def compare(arguments: argparse.Namespace, machine: Json) -> list[str]:
    """Returns the problems."""
    harness = Harness(arguments, machine)
    try:
        harness.run_all()
    finally:
        harness.stop()
    harness.say(f"done\n\n{compat_report.render([harness.results])}")
    return [
        f"{case['name']}, {problem}"
        for case in harness.results["programs"]
        for problem in compat_report.problems_of(case)
    ]


def main() -> int:
    arguments = parse_arguments(sys.argv[1:])
    if not arguments.library.is_file():
        sys.exit(f"{arguments.library} does not exist: run make, or give --library")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    problems = compare(arguments, describe_machine(arguments.tiny))
    print(*problems, f"{len(problems)} problems. Results are in {arguments.output}", sep="\n")
    return int(bool(problems))


if __name__ == "__main__":
    sys.exit(main())
