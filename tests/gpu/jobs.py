"""Runs the programs of the hardware tests, with and without tiershim."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("TS_BUILD", HERE.parent.parent / "build")).resolve()
TIMEOUT_SECONDS = int(os.environ.get("TS_TEST_TIMEOUT", "75"))


@dataclass(frozen=True)
class Job:
    program: str  # a function in scenarios.py, or a .cu file
    variables: tuple = ()
    preload: bool = True

    def native(self):
        return Job(self.program, preload=False)

    def __str__(self):
        return " ".join(
            [self.program, *(f"{name}={Path(value).name}" for name, value in self.variables)]
        )


def job(program, environment=(), **options):
    """Decorates a test. Its `run` is then the program under tiershim, and `native` without."""
    variables = {f"TIERSHIM_{key.upper()}": str(value) for key, value in options.items()}
    made = Job(program, tuple({**variables, **dict(environment)}.items()))
    return pytest.mark.parametrize("job", [made], ids=str)


@dataclass(frozen=True)
class Run:
    results: object
    peak_bytes: int | None  # of live tensors
    stderr: str
    log: dict | None

    @property
    def moved_bytes(self):
        return sum(move["bytes"] for move in self.log["moves"])

    def tier(self, name, field):
        return self.log["tiers"].get(name, {}).get(field, 0)


def command_for(program, folder):
    if not program.endswith(".cu"):
        if not importlib.util.find_spec("torch"):
            pytest.skip("PyTorch is not installed")
        return [sys.executable, HERE / "scenarios.py", program]
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    binary = folder / "program"
    subprocess.run(
        ["nvcc", "-O2", "-arch=native", "-cudart=static", HERE / program, "-o", binary], check=True
    )
    return [binary]


def execute(job, folder):
    foreign = ("TIERSHIM_", "PYTORCH_", "LD_PRELOAD")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
    environment |= {"XDG_CONFIG_HOME": str(folder), **dict(job.variables)}
    if job.preload:
        environment["LD_PRELOAD"] = str(BUILD / "libtiershim.so")
    command = command_for(job.program, folder)
    try:
        child = subprocess.run(
            command, env=environment, cwd=folder, capture_output=True, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired as error:
        stderr = (error.stderr or b"").decode(errors="replace")
        pytest.fail(f"{job}: still running after {TIMEOUT_SECONDS} s\n{stderr}", pytrace=False)
    stderr = child.stderr.decode(errors="replace")
    if child.returncode != 0:
        pytest.fail(f"{job}: exit status {child.returncode}\n{stderr}", pytrace=False)

    printed = json.loads(child.stdout)
    logs = [json.loads(path.read_text()) for path in folder.glob("tiershim-logs/*.json")]
    assert len(logs) <= 1
    return Run(printed["results"], printed.get("peak_bytes"), stderr, logs[0] if logs else None)
