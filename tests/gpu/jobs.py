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
ALLOCATORS = {
    "native": {},
    "expandable": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    "async": {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
}


@dataclass(frozen=True)
class Job:
    program: str  # a function in scenarios.py, or a .py or .cu file
    variables: tuple = ()
    preload: bool = True

    def native(self):
        return Job(self.program, preload=False)

    def __str__(self):
        return " ".join(
            [self.program, *(f"{name}={Path(value).name}" for name, value in self.variables)]
        )


def job(program, allocators=("native",), **options):
    """Decorates a test. Its `run` is then the program under tiershim, and `native` without."""
    variables = {f"TIERSHIM_{key.upper()}": str(value) for key, value in options.items()}
    jobs = [Job(program, tuple((variables | ALLOCATORS[name]).items())) for name in allocators]
    return pytest.mark.parametrize("job", jobs, ids=str)


@dataclass(frozen=True)
class Run:
    status: int | None  # None if it had to be stopped
    stdout: str
    stderr: str
    log: dict | None

    @property
    def account(self):
        """How it ended, all that tiershim said, and the last words."""
        ending = "ran out of time" if self.status is None else f"ended with status {self.status}"
        earlier, last = self.stderr[:-2500], self.stderr[-2500:]
        said = [line for line in earlier.splitlines() if line.startswith("tiershim:")]
        return "\n".join([f"The process {ending}.", *said, last])

    @property
    def results(self):
        return json.loads(self.stdout)["results"]

    @property
    def peak_bytes(self):
        """Of live tensors."""
        return json.loads(self.stdout)["peak_bytes"]

    @property
    def moved_bytes(self):
        return sum(move["bytes"] for move in self.log["moves"])

    def tier(self, name, field):
        return self.log["tiers"].get(name, {}).get(field, 0)


def command_for(program, folder):
    if not program.endswith(".cu"):
        if not importlib.util.find_spec("torch"):
            pytest.skip("PyTorch is not installed")
        script = [HERE / program] if program.endswith(".py") else [HERE / "scenarios.py", program]
        return [sys.executable, *script]
    if not shutil.which("nvcc"):
        pytest.skip("nvcc is not installed")
    binary = folder / "program"
    subprocess.run(
        ["nvcc", "-O2", "-arch=native", "-cudart=static", HERE / program, "-o", binary], check=True
    )
    return [binary]


def execute(job, folder, arguments=(), timeout_seconds=TIMEOUT_SECONDS):
    foreign = ("TIERSHIM_", "PYTORCH_", "LD_PRELOAD")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
    environment |= {"XDG_CONFIG_HOME": str(folder), **dict(job.variables)}
    if job.preload:
        environment["LD_PRELOAD"] = str(BUILD / "libtiershim.so")
    command = [*command_for(job.program, folder), *arguments]
    try:
        child = subprocess.run(
            command, env=environment, cwd=folder, capture_output=True, timeout=timeout_seconds
        )
        status, outputs = child.returncode, (child.stdout, child.stderr)
    except subprocess.TimeoutExpired as error:
        status, outputs = None, (error.stdout, error.stderr)
    stdout, stderr = ((output or b"").decode(errors="replace") for output in outputs)

    logs = [json.loads(path.read_text()) for path in folder.glob("tiershim-logs/*.json")]
    # A compiler that the program starts may look at the device too.
    return Run(status, stdout, stderr, max(logs, key=lambda log: log["launches"], default=None))
