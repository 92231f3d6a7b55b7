"""Measures what the process does while its main thread sleeps."""

import contextlib
import time
from collections import Counter
from pathlib import Path

from json_file import Json

SWITCHES = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
# Work that the last step set off may end within this share of the sleep.
SETTLING_SHARE = 0.25


def switches_by_thread() -> dict[str, tuple[str, int]]:
    """Each thread's name and its context switches so far, by its id."""
    threads = {}
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # the thread has ended
            lines = (task / "status").read_text(errors="replace").splitlines()
            fields = dict(line.partition(":")[::2] for line in lines)
            count = sum(int(fields.get(kind, 0)) for kind in SWITCHES)
            threads[task.name] = fields["Name"].strip(), count
    return threads


def watch(seconds: float) -> Json:
    before = switches_by_thread()
    started, cpu_before = time.monotonic(), time.process_time()
    time.sleep(seconds)
    slept, cpu_seconds = time.monotonic() - started, time.process_time() - cpu_before
    switches: Counter[str] = Counter()
    for thread, (name, count) in switches_by_thread().items():
        switches[name] += count - (before[thread][1] if thread in before else 0)
    return {"seconds": slept, "cpu_seconds": cpu_seconds, "switches": dict(+switches)}


def measure(seconds: float) -> Json:
    settling = watch(seconds * SETTLING_SHARE)
    return watch(seconds * (1 - SETTLING_SHARE)) | {"settling": settling}
