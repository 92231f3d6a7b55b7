"""The hooks can be switched inside a process, and a switch that fails is noticed."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import emulated_job
import hook_cost
from compat_report import median_and_bounds
from emulated_job import FROM_TABLE, HIDDEN, LINKED
from json_file import Json, read_json
from test_train import PYTHON, has_pytorch

BUILD = Path(os.environ.get("TS_BUILD", hook_cost.BUILD)).resolve()
OPTIONS = ["--seconds", "0.3", "--library", str(BUILD / "libtiershim.so")]


class Emulated(unittest.TestCase):
    def measure(self, *faults: str) -> Json:
        launcher = str(BUILD / "tests/bench/liblauncher.so")
        command = [sys.executable, emulated_job.__file__, launcher, *faults]
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.dict(os.environ, LD_LIBRARY_PATH=str(BUILD / "emu")),
        ):
            arguments = hook_cost.parse_arguments([*OPTIONS, "--logs", folder])
            return hook_cost.measure("job", command, arguments)

    def test_a_got_and_a_table_are_both_switched(self) -> None:
        job, launches = self.measure(), LINKED + FROM_TABLE
        self.assertEqual(job["problems"], [])
        self.assertEqual(job["launches"], {"hooked": launches, "bypassed": 0, "pair": launches})
        self.assertNotIn("libtiershim.so", job["slots"]["driver"])
        self.assertIn("added per launch", "".join(hook_cost.lines_of(job)))

    def test_launches_that_escape_the_switch_are_a_problem(self) -> None:
        (problem,) = self.measure("hides")["problems"]
        self.assertIn(f"{HIDDEN} of {LINKED + FROM_TABLE + HIDDEN} launches still reach", problem)

    def test_a_unit_that_keeps_a_tensor_is_a_problem(self) -> None:
        self.assertIn("changed the live tensor bytes", self.measure("leaks")["problems"][0])

    def test_a_warning_is_a_problem(self) -> None:
        self.assertIn("reports do not add up", self.measure("leaks", "denies")["problems"][0])


class Figures(unittest.TestCase):
    def test_the_added_time_is_shared_among_the_launches(self) -> None:
        timing = {"pairs": [(2, 2.5), (2, 3), (4, 4.25)], "launches": {"hooked": 1000}}
        figures = hook_cost.figures_of(timing)
        self.assertEqual(figures["overhead"], (0.25, 0.0625, 0.5))
        self.assertEqual(figures["added_ns_per_launch"], (500_000, 250_000, 1_000_000))

    def test_thousands_of_pairs_have_an_interval(self) -> None:
        # 1.645 standard deviations of the binomial distribution are 82 places.
        self.assertEqual(median_and_bounds(range(10_001)), (5000, 4917, 5083))


@unittest.skipUnless(has_pytorch(), f"{PYTHON} lacks torch or transformers; set TS_PYTHON")
class OnTheCpu(unittest.TestCase):
    def test_all_jobs_run_and_pytorchs_slot_is_found(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "results.json")
            files = ["--logs", folder, "--output", str(output)]
            command = [PYTHON, hook_cost.__file__, "--tiny", *OPTIONS, *files]
            ended = subprocess.run(command, capture_output=True, text=True)
            self.assertEqual(ended.returncode, 0, ended.stdout + ended.stderr)
            jobs = read_json(output)["jobs"]
        self.assertEqual([job["slots"]["tensors"]["libc10_cuda.so"] for job in jobs], [1] * 3)
