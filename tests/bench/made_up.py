"""Made-up results whose figures are easy to check, and a reader of the rendered tables."""

import report
from cases import GIB
from process import FINISHED

LOG = {
    "spilled": True,
    "settings": {"hbm_limit": {"bytes": 50 * GIB}},
    "devices": [{"limit_bytes": 50 * GIB}],
    "tiers": {"hbm": {"pinned_peak_bytes": 0}, "host": {"pinned_peak_bytes": 25 * GIB}},
    "moves": [
        {"from": "hbm", "to": "host", "bytes": 7 * GIB},
        {"from": "host", "to": "hbm", "bytes": 5 * GIB},
    ],
    "in_place": {"bytes": 0},
}


def a_run(runner, steps, status=FINISHED, **train):
    """Under tiershim it overflows by 20 GiB."""
    return {
        "runner": runner,
        "status": status,
        "settings": {},
        "peak_rss_bytes": GIB,
        "peak_driver_bytes": (51 if runner == "tiershim" else 74) * GIB,
        "log": LOG if runner.startswith("tiershim") else {},
        "train": {
            "build_seconds": 1.0,
            "step_seconds": steps,
            "losses": [2.5, 1.5],
            "weights_digest": "aa",
            "peak_allocated_bytes": 70 * GIB,
            "peak_reserved_bytes": 72 * GIB,
            **train,
        },
    }


def results(*runs, name="case", goal="speed", each_way=10 * GIB, **case):
    rates = {"to_device": 40 * GIB, "to_host": 5e10, "each_way": each_way}
    machine = {"gpu": "G", "driver": "1", "cores": 2, "total_bytes": GIB}
    return {
        "format": report.FORMAT,
        "date": "2000-01-01",
        "machine": {**machine, "link_bytes_per_second": rates},
        "cases": [{"name": name, "workload": name, "goal": goal, "runs": list(runs), **case}],
    }


def one_file(*files):
    return files[0] | {"cases": [case for each in files for case in each["cases"]]}


def column(title, *files):
    """The cells under a title, in the first rendered table that has it."""
    for block in report.render(files).split("\n\n"):
        header, *rows = (line[2:-2].split(" | ") for line in block.splitlines())
        if title in header:
            return [row[header.index(title)] for row in rows[1:]]
    return None


NATIVE = a_run("native", [3, 1, 1, 1])
PAGED = a_run("tiershim", [12, 6, 4, 4, 4, 4])
