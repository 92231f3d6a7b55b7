"""The idle check tells a sleeping process from one that polls or spins."""

import threading
import time
import unittest
from pathlib import Path

import idle


class Idle(unittest.TestCase):
    def beside(self, turn):
        stop = threading.Event()

        def work():
            Path("/proc/thread-self/comm").write_text("watched")
            while not stop.is_set():
                turn(stop)

        thread = threading.Thread(target=work)
        thread.start()
        try:
            return idle.measure(0.8)
        finally:
            stop.set()
            thread.join()

    def test_a_thread_that_waits_costs_nothing(self):
        found = self.beside(lambda stop: stop.wait())
        self.assertLess(found["cpu_seconds"], 0.02)
        self.assertLess(found["switches"].get("watched", 0), 5)

    def test_a_thread_that_polls_is_named(self):
        self.assertGreater(self.beside(lambda _: time.sleep(0.001))["switches"]["watched"], 20)

    def test_a_thread_that_spins_takes_cpu_time(self):
        self.assertGreater(self.beside(lambda _: None)["cpu_seconds"], 0.02)
