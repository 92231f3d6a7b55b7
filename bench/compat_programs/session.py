"""How a program talks to compat.py: orders come on stdin, and answers go to stdout.

  Order        What the program does                  Answer, as JSON after "@ "
  none yet     Its imports, without using the device  {}
  check        Sets up, and takes its first steps     digest, peak_bytes
  a number     Takes that many more steps             seconds
  end of file  Exits

With --tiny a program is small and runs on the CPU, which is for trying it without a GPU.
"""

import json
import sys
import time
from collections.abc import Callable

TINY = "--tiny" in sys.argv[1:]
# tiershim takes three or four steps to learn a job, and then moves memory ahead of its use.
CHECKED_STEPS = 6


class Session:
    def __init__(self, synchronize: Callable[[], object]) -> None:
        """Waits for the order to use the device."""
        self.synchronize = synchronize
        self.steps_left = 0
        self.started: float | None = None
        self.answer()
        if self.next_order() != "check":
            sys.exit(0)

    def answer(self, **fields: object) -> None:
        print(f"\n@ {json.dumps(fields)}", flush=True)

    def next_order(self) -> str:
        return sys.stdin.readline().strip()

    def report(self, digest: str, peak_bytes: int) -> None:
        self.synchronize()
        self.answer(digest=digest, peak_bytes=peak_bytes)

    def wants_step(self) -> bool:
        """Call before each step after the report. Between timed blocks it waits for an order."""
        if not self.steps_left:
            if self.started is not None:
                self.synchronize()
                self.answer(seconds=time.perf_counter() - self.started)
            order = self.next_order()
            if not order:
                return False
            self.steps_left, self.started = int(order), time.perf_counter()
        self.steps_left -= 1
        return True

    def repeat(self, step: Callable[[], object]) -> None:
        while self.wants_step():
            step()
