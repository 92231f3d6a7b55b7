"""The plot's points, and its file."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import plot
from cases import GIB
from curves import Panel, panels_of
from json_file import write_json
from made_up import NATIVE, PAGED, a_run, one_file, results
from process import OUT_OF_MEMORY
from test_train import PYTHON, has_packages

PEER = a_run("fsdp2", [10]) | {"stepping_driver_bytes": 40 * GIB}
BASE = results(NATIVE, PAGED, PEER, a_run("torchao", [], OUT_OF_MEMORY), name="llama3b")
SMALL = a_run("tiershim", [8]) | {"peak_driver_bytes": 33 * GIB}
SWEPT = results(SMALL, name="llama3b-32g", baseline="llama3b")
SWEPT_APART = one_file(results(a_run("native", [2]), name="llama3b"), SWEPT)


class Points(unittest.TestCase):
    def test_the_sweep_joins_the_line(self):
        self.assertEqual(
            panels_of([one_file(BASE, SWEPT)]),
            [Panel("llama3b", (74, 100), [(33, 12.5), (51, 25)], {"FSDP2": (40, 10)}, [])],
        )

    def test_another_files_sweep_does_not(self):
        self.assertEqual(panels_of([BASE, SWEPT])[0].tiershim, [(51, 25)])

    def test_it_gets_a_line_of_its_own_against_its_own_native(self):
        self.assertEqual(panels_of([SWEPT_APART, BASE])[0].other_run, [(33, 25)])

    def test_without_a_native_it_gets_none(self):
        self.assertEqual(panels_of([SWEPT, BASE])[0].other_run, [])

    def test_a_case_without_native_has_no_panel(self):
        self.assertEqual(panels_of([results(PAGED, name="long")]), [])


@unittest.skipUnless(has_packages("matplotlib"), f"{PYTHON} lacks matplotlib; set TS_PYTHON")
class Drawing(unittest.TestCase):
    def test_the_same_results_give_the_same_small_file(self):
        with tempfile.TemporaryDirectory() as folder:
            inputs = [Path(folder, name) for name in ("swept.json", "rest.json")]
            write_json(inputs[0], SWEPT_APART)
            write_json(inputs[1], one_file(BASE, results(NATIVE, PAGED, name="long")))
            paths = [Path(folder, name) for name in ("a.svg", "b.svg")]
            for path in paths:
                command = [PYTHON, plot.__file__, *inputs, "--output", path]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            first, second = (path.read_text() for path in paths)
        self.assertEqual(first, second)
        self.assertIn(">FSDP2</text>", first)
        self.assertIn(">tiershim, another run</text>", first)
        self.assertLess(len(first), 50_000)
