#!/usr/bin/env python3
"""Measures native PyTorch, tiershim and the offload libraries side by side.

Each run is train.py in a process of its own. TIERSHIM_ variables are passed on to tiershim's
runs, and recorded. report.py turns the results into Markdown.
"""

import argparse
import contextlib
import datetime
import importlib.util
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import report
import traffic
from cases import (
    CASES,
    DEFAULT_CASES,
    GIB,
    GROUPS,
    PRELOADED,
    RUNNERS,
    WHOLE_CARD,
    Case,
    Goal,
    select_cases,
)
from json_file import Json, read_json, write_json
from process import FINISHED, OUT_OF_MEMORY, supervise
from workloads import PEER_PACKAGES, PEERS, WEIGHT_PEERS, WORKLOADS, Convolution, Ragged

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
ALLOCATOR_VARIABLES = ("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF")
RECORDED_VARIABLES = ("TIERSHIM_", *ALLOCATOR_VARIABLES)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases",
        nargs="*",
        default=DEFAULT_CASES,
        metavar="CASE[:RUNNER,...]",
        help=f"cases: {', '.join([*CASES, *GROUPS])}; runners: {', '.join(RUNNERS)}; "
        f"default: {' '.join(DEFAULT_CASES)}",
    )
    add = parser.add_argument
    add("--steps", type=int, help="for tiershim, and for all runners in fits and identical")
    add("--baseline-steps", type=int, help="for the other runners")
    add("--limit-gib", type=float, help="HBM limit, in place of each case's own")
    add("--card-gib", type=float, help="let another process hold the rest of a larger card")
    add("--timeout", type=float, help="seconds for each process, in place of each case's own")
    add("--library", type=Path, default=BUILD / "libtiershim.so")
    add("--tiershim", type=Path, help="the command that reads traces (default: beside the library)")
    add("--output", type=Path, default=BUILD / "bench/results.json", help="kept current")
    add("--logs", type=Path, default=BUILD / "bench", help="gets a folder for each run")
    arguments = parser.parse_args(words)
    arguments.tiershim = arguments.tiershim or arguments.library.with_name("tiershim")

    for name, value in vars(arguments).items():
        if isinstance(value, int | float) and not value > 0:
            parser.error(f"--{name.replace('_', '-')} must be above 0")
    overrides = {
        "steps": arguments.steps,
        "baseline_steps": arguments.baseline_steps,
        "timeout_seconds": arguments.timeout,
        "limit_bytes": arguments.limit_gib and int(arguments.limit_gib * GIB),
        "card_bytes": arguments.card_gib and int(arguments.card_gib * GIB),
    }
    given = {name: value for name, value in overrides.items() if value}
    try:
        arguments.cases = [
            replace(case, **given) for text in arguments.cases for case in select_cases(text)
        ]
    except ValueError as error:
        parser.error(str(error))
    return arguments


def check_requirements(cases: list[Case], library: Path, tiershim: Path) -> None:
    """Fails before the first run, rather than in the last."""
    runners = {runner for case in cases for runner in case.runners}
    packages = {"torch": "torch", "transformers": "transformers", "pynvml": "nvidia-ml-py"}
    packages |= {name: name for peer, name in PEER_PACKAGES.items() if peer in runners}
    for kind, name in ((Ragged, "accelerate"), (Convolution, "torchvision")):
        if any(isinstance(WORKLOADS[case.workload], kind) for case in cases):
            packages[name] = name
    missing = [name for module, name in packages.items() if not importlib.util.find_spec(module)]
    if missing:
        sys.exit(f"missing Python packages: pip install {' '.join(missing)}")
    if runners & PRELOADED.keys() and not library.is_file():
        sys.exit(f"{library} does not exist: run make, or give --library")
    if runners & PRELOADED.keys() and not tiershim.is_file():
        print(f"{tiershim} does not exist: traffic.py can add the steps' traffic later", flush=True)


@contextlib.contextmanager
def card_process(*options: str) -> Iterator[Json]:
    """Gives card.py's answer. The process lives until the block ends."""
    command = [sys.executable, str(HERE / "card.py"), *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout
        answer = child.stdout.readline()
        if not answer:
            sys.exit(1)  # it has said why
        yield json.loads(answer)


class DriverMemory:
    """The driver's own figure for the memory in use on the card, by all processes."""

    def __init__(self, uuid: str) -> None:
        import pynvml

        pynvml.nvmlInit()
        self.nvml = pynvml
        self.handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
        self.version: str = pynvml.nvmlSystemGetDriverVersion()

    def used(self) -> int:
        return int(self.nvml.nvmlDeviceGetMemoryInfo(self.handle).used)

    def used_once_settled(self) -> int:
        """The driver may still be freeing the memory of a process that has just ended."""
        before = self.used()
        while True:
            time.sleep(0.25)
            now = self.used()
            if now >= before:
                return now
            before = now


def environment_for(
    runner: str, limit_bytes: int | None, library: Path, inherited: Mapping[str, str]
) -> dict[str, str]:
    environment = dict(inherited)
    # With the default, the log lands in the run's own folder.
    environment.pop("TIERSHIM_LOG_DIR", None)
    if runner not in PRELOADED:
        ours = ("TIERSHIM_", "LD_PRELOAD")
        return {name: value for name, value in environment.items() if not name.startswith(ours)}
    if PRELOADED[runner]:
        for name in ALLOCATOR_VARIABLES:
            environment.pop(name, None)
        environment |= PRELOADED[runner]
    environment["LD_PRELOAD"] = str(library.resolve())
    if limit_bytes is not None:
        environment["TIERSHIM_HBM_LIMIT"] = f"{limit_bytes >> 20}M"
    return environment


def command_for(case: Case, runner: str) -> list[str]:
    command = [sys.executable, str(HERE / "train.py"), case.workload, "--json", "train.json"]
    command += ["--steps", str(case.steps_of(runner))]
    if runner in PEERS:
        command += ["--peer", runner]
    if runner in WEIGHT_PEERS:
        command += ["--limit-bytes", str(case.limit_bytes)]
    if case.goal is Goal.IDENTITY:
        command.append("--deterministic")
    if not case.cudnn_attention:
        command.append("--no-cudnn-attention")
    if case.idle_seconds:
        command += ["--idle", str(case.idle_seconds)]
    return command


def read_first(folder: Path, pattern: str) -> Json:
    path = next(folder.glob(pattern), None)
    try:
        return read_json(path) if path else {}
    except (OSError, ValueError) as error:
        print(f"cannot read {path}: {error}", file=sys.stderr, flush=True)
        return {}


def peak_during_steps(samples: Sequence[tuple[int, int]], train: Json) -> int | None:
    """Building may take more: a peer's model is made whole on the device, and then offloaded."""
    if not (spans := train.get("step_spans_ns")):
        return None
    return max((used for at, used in samples if spans[0][0] <= at <= spans[-1][1]), default=None)


def measure(case: Case, runner: str, memory: DriverMemory, arguments: argparse.Namespace) -> Json:
    folder = Path(tempfile.mkdtemp(prefix=f"{case.name}-{runner}-", dir=arguments.logs))
    environment = environment_for(runner, case.limit_bytes, arguments.library, os.environ)
    print(f"\n== {case.name}: {runner}, in {folder}", flush=True)
    used_by_others = memory.used_once_settled()
    samples: list[tuple[int, int]] = []

    def sample() -> int:
        samples.append((time.monotonic_ns(), memory.used() - used_by_others))
        return samples[-1][1]

    command = command_for(case, runner)
    outcome = supervise(command, environment, folder, case.timeout_seconds, sample)
    train = read_first(folder, "train.json")
    print(f"{outcome.status}; the process took {outcome.wall_seconds:.1f} s", flush=True)
    return {
        "runner": runner,
        "folder": folder.name,
        "status": outcome.status,
        "settings": {k: v for k, v in environment.items() if k.startswith(RECORDED_VARIABLES)},
        "wall_seconds": outcome.wall_seconds,
        "peak_rss_bytes": outcome.peak_rss_bytes,
        "peak_driver_bytes": outcome.peak_sample,
        "stepping_driver_bytes": peak_during_steps(samples, train),
        "train": train,
        "log": read_first(folder, "tiershim-logs/*.json"),
    }


def describe(case: Case) -> Json:
    defined = CASES[case.name]
    return {
        "name": case.name,
        "workload": case.workload,
        "goal": case.goal.value,
        "baseline": case.baseline,
        "resized": (case.limit_bytes, case.card_bytes) != (defined.limit_bytes, defined.card_bytes),
    }


@contextlib.contextmanager
def shrunk_card(card_bytes: int | None, machine: Json, record: Json) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if card_bytes and machine["total_bytes"] > card_bytes + GIB:
            held = stack.enter_context(card_process("--leave", str(card_bytes)))
            record["card_bytes"] = held["free_bytes"]
        yield


def run_case(
    case: Case, results: Json, memory: DriverMemory, arguments: argparse.Namespace
) -> None:
    runs: list[Json] = []
    record = describe(case) | {"runs": runs}
    results["cases"].append(record)
    for is_whole, runners in itertools.groupby(case.runners, lambda name: name == WHOLE_CARD):
        with shrunk_card(None if is_whole else case.card_bytes, results["machine"], record):
            for runner in runners:
                runs.append(run := measure(case, runner, memory, arguments))
                # The raw results are safe before anything is made of them.
                write_json(arguments.output, results)
                traffic.add_to(run, arguments.logs / run["folder"], arguments.tiershim)
                write_json(arguments.output, results)
                if case.goal is Goal.IDENTITY and case.limit_bytes is None:
                    if run["status"] != FINISHED:
                        return
                    case = replace(case, limit_bytes=run["train"]["peak_allocated_bytes"] // 2)


def went_wrong(run: Json) -> bool:
    """For any runner but tiershim, running out of memory is a result."""
    expected = (FINISHED,) if run["runner"] in PRELOADED else (FINISHED, OUT_OF_MEMORY)
    return run["status"] not in expected


def main() -> int:
    arguments = parse_arguments(sys.argv[1:])
    check_requirements(arguments.cases, arguments.library, arguments.tiershim)
    arguments.logs.mkdir(parents=True, exist_ok=True)
    arguments.output.parent.mkdir(parents=True, exist_ok=True)

    with card_process() as machine:
        memory = DriverMemory(machine.pop("uuid"))
    machine |= {"driver": memory.version, "cores": len(os.sched_getaffinity(0))}
    print(f"{machine['gpu']}: {report.link_text(machine)} GB/s in / out / each way", flush=True)

    date = datetime.datetime.now(datetime.timezone.utc).date().isoformat()
    results: Json = {"format": report.FORMAT, "date": date, "machine": machine, "cases": []}
    for case in arguments.cases:
        run_case(case, results, memory, arguments)

    print(f"\nResults are in {arguments.output}\n", flush=True)
    print(report.render([results]), end="")
    return int(any(went_wrong(run) for case in results["cases"] for run in case["runs"]))


if __name__ == "__main__":
    sys.exit(main())
