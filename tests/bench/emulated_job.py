"""Runs launcher.c as a job of hook_cost.py: `emulated_job.py LIBRARY [FAULT...]`."""

import ctypes
import sys

import hook_timing

LINKED, FROM_TABLE, HIDDEN = 60, 40, 5


def main() -> None:
    library, faults = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL), sys.argv[2:]
    library.launcher_start()

    def unit() -> None:
        library.launcher_step(LINKED, FROM_TABLE, HIDDEN if "hides" in faults else 0)
        if "leaks" in faults:
            library.launcher_leak()

    hook_timing.measure(unit, int if "denies" in faults else library.launcher_live_bytes)


if __name__ == "__main__":
    main()
