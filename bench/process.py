"""Runs one measured process, and watches it from outside."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.05
FINISHED = "finished"
OUT_OF_MEMORY = "out of memory"


@dataclass(frozen=True)
class Outcome:
    status: str
    wall_seconds: float
    peak_rss_bytes: int
    peak_sample: int


def describe_exit(code: int, output: str) -> str:
    if code == 0:
        return FINISHED
    if code < 0:
        return f"killed by {signal.Signals(-code).name}"
    # The allocator may warn about memory and carry on, so only the fatal error counts.
    fatal = output.rpartition("Traceback (most recent call last)")[2]
    if re.search("out of memory|CUBLAS_STATUS_ALLOC_FAILED", fatal):
        return OUT_OF_MEMORY
    return f"failed with status {code}"


def supervise(
    command: Sequence[str],
    environment: Mapping[str, str],
    folder: Path,
    timeout_seconds: float,
    sample: Callable[[], int],
) -> Outcome:
    """Runs the command in `folder`, and both shows its output and keeps it there."""
    path = folder / "output.txt"
    started = time.monotonic()
    peak_sample, timed_out = 0, False
    with path.open("wb") as sink, path.open(errors="replace") as source:
        child = subprocess.Popen(
            command, env=environment, cwd=folder, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink
        )
        try:
            while child.returncode is None:
                time.sleep(POLL_SECONDS)
                peak_sample = max(peak_sample, sample())
                # Popen's own ways to wait, and to kill, would discard the resource usage.
                ended, wait_status, usage = os.wait4(child.pid, os.WNOHANG)
                if ended:
                    child.returncode = os.waitstatus_to_exitcode(wait_status)
                elif time.monotonic() - started > timeout_seconds:
                    timed_out = True
                    os.kill(child.pid, signal.SIGKILL)
                print(source.read(), end="", flush=True)
        finally:
            child.kill()
    return Outcome(
        status=f"stopped after {timeout_seconds:g} s"
        if timed_out
        else describe_exit(child.returncode, path.read_text(errors="replace")),
        wall_seconds=time.monotonic() - started,
        peak_rss_bytes=usage.ru_maxrss * 1024,
        peak_sample=peak_sample,
    )
