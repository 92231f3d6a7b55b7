"""The compatibility harness, with a stand-in for the programs and for tiershim."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import compat
import compat_report
from cases import GIB
from compat_cases import PROGRAMS, Case
from json_file import read_json
from test_train import PYTHON, has_pytorch

STAND_IN = Path(__file__).with_name("stand_in.py")


class Harness(unittest.TestCase):
    def compare(self, behaviours, *words, **properties):
        """`behaviours` gives each case's name and its ways to misbehave. Returns the problems."""
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        variables = {"STAND_IN_EVENTS": str(self.folder / "events"), "PYTHONPATH": str(PROGRAMS)}
        cases = {
            name: Case(
                name,
                name,
                (sys.executable, "-S", str(STAND_IN), name, *ways.split()),
                10,
                variables,
                **properties,
            )
            for name, ways in behaviours.items()
        }
        output = self.folder / "results.json"
        options = [f"--logs={self.folder}", f"--output={output}", "--library=/no-library"]
        options += ["--pairs=4", *words]
        with contextlib.redirect_stdout(io.StringIO()):
            arguments = compat.parse_arguments(options, cases)
            problems = compat.compare(arguments, compat.describe_machine(tiny=True))
        self.results = read_json(output)
        self.cases = {case["name"]: case for case in self.results["programs"]}
        self.events = [line.split() for line in (self.folder / "events").read_text().splitlines()]
        return problems

    def row(self, name):
        return compat_report.case_row(self.cases[name], 1)

    def test_a_good_case_gets_all_its_figures(self):
        self.assertEqual(self.compare({"good": ""}), [])
        self.assertEqual(self.cases["good"]["runs"]["oversized"]["limit_bytes"], 7 * GIB)
        self.assertIn(
            "| good | 1 | 20 | 10.0 | bit-identical | +0.8% (+0.8% to +0.8%, 4 pairs) "
            "| bit-identical | 3.0x | 1.0 / 0.0 |",
            compat_report.render([self.results]),
        )

    def test_blocks_alternate_while_nothing_else_runs(self):
        self.compare({"a": "", "b": ""}, "--phases=speed")
        self.assertEqual([event for _, _, event in self.events[:4]], ["check"] * 4)
        blocks = [f"{name}-{side[0]}" for name, side, event in self.events if event == "steps=5"]
        self.assertEqual(blocks, [f"{name}-{side}" for name in "ab" for side in "nffnnffn"])
        self.assertEqual([event for _, _, event in self.events[-4:]], ["exit"] * 4)

    def test_copies_share_the_pairs_and_a_later_run_keeps_what_it_did_not_measure(self):
        self.compare({"good": ""})
        earlier = self.results
        self.assertEqual(
            self.compare({"good": ""}, "--phases=speed", "--copies=2", "--pairs=6"), []
        )
        self.assertEqual(list(self.cases["good"]["runs"]), ["native", "fits", "native 2", "fits 2"])
        self.assertEqual([event for _, _, event in self.events].count("steps=1"), 4)
        self.assertIn(
            "| good | 1, 2 | 20 | 10.0 | bit-identical | +0.8% (+0.8% to +0.8%, 6 pairs) "
            "| bit-identical | 3.0x | 1.0 / 0.0 |",
            compat_report.render([earlier, self.results]),
        )

    def test_no_more_use_the_card_at_once_than_fit_it(self):
        self.compare(dict.fromkeys("abc", ""), "--phases=fits", "--device-gib=45")
        active, most = 0, 0
        for _, _, event in self.events:
            active += {"check": 1, "exit": -1}.get(event, 0)
            most = max(most, active)
        self.assertEqual((most, len(self.cases["c"]["runs"])), (4, 2))

    def test_each_fault_is_named_and_costs_no_other_result(self):
        faults = {
            "fits-crashes": "fits: failed with status 1, in its check",
            "fits-dies-later": "fits: killed by SIGKILL, in its timing",
            "fits-exits-badly": "fits: failed with status 3, in its exit",
            "fits-wavers": "fits: differs from native",
            "fits-misplaces": "fits: memory left HBM",
            "fits-bypasses": "fits: tiershim managed only 1.0 GiB",
            "fits-lags": "fits: slower by +2.0% (+2.0% to +2.0%, 4 pairs)",
            "oversized-wavers": "oversized: differs from native",
            "oversized-misplaces": "oversized: no memory left HBM",
            "oversized-overflows": "oversized: held 3072 MiB over the limit",
        }
        problems = self.compare({"good": ""} | {way: way for way in faults})
        self.assertEqual(problems, [f"{way}, {problem}" for way, problem in faults.items()])
        self.assertIn("the last words", self.cases["fits-crashes"]["runs"]["fits"]["stderr"])
        self.assertEqual(self.row("fits-crashes")["Slowdown"], "3.0x")
        self.assertNotIn("repeat", self.cases["good"]["runs"])

    def test_a_program_that_varies_by_itself_is_told_apart(self):
        problems = self.compare({"a": "native-wavers"})
        self.assertIn("a, fits: differs, as do two native runs", problems)

    def test_the_control_times_native_against_itself(self):
        self.assertEqual(self.compare({"a": ""}, "--phases=control"), [])
        self.assertEqual(self.row("a")["Native against native"], "+0.0% (+0.0% to +0.0%, 4 pairs)")

    def test_a_hung_program_is_stopped_with_its_children(self):
        timeout = compat.Harness.timeout

        def once_hung(harness, stage):
            return 0 if stage == "compile" else timeout(harness, stage)

        def ask(resident, order, seconds, ask=compat.Resident.ask):
            if seconds or "fits" not in resident.output.parent.name:
                return ask(resident, order, 60)
            os.write(resident.child.stdin.fileno(), b"check\n")
            while not any(path.read_text() for path in self.folder.glob("child")):
                self.assertIsNone(resident.child.poll())
            return ask(resident, None, 0)

        with (
            mock.patch.object(compat.Harness, "timeout", once_hung),
            mock.patch.object(compat.Resident, "ask", ask),
        ):
            problems = self.compare({"a": "fits-hangs"}, compiles=True)
        self.assertEqual(problems, ["a, fits: stopped after 0 s, in its check"])
        self.assertEqual(self.row("a")["Oversized"], "bit-identical")
        with contextlib.suppress(OSError):
            status = Path("/proc", (self.folder / "child").read_text(), "status").read_text()
            self.assertNotIn("sleeping", status)

    def test_a_native_failure_is_a_problem_unless_the_case_is_optional(self):
        self.assertEqual(
            self.compare({"a": "native-crashes"}),
            [
                "a, native: failed with status 1, in its check",
                "a, fits: no native result to compare with",
            ],
        )
        self.assertEqual(self.compare({"a": "native-crashes"}, optional=True), [])
        self.assertEqual(self.row("a")["Native step, ms"], "cannot run here")

    def test_mistakes_are_refused_before_any_run(self):
        for word, cause in {
            "eagre": "no case 'eagre'",
            "--phases=fast": "no phase 'fast'",
            "--pairs=0": "--pairs must be above 0",
        }.items():
            with contextlib.redirect_stderr(io.StringIO()) as stderr, self.assertRaises(SystemExit):
                compat.parse_arguments([word])
            self.assertIn(cause, stderr.getvalue())


class Figures(unittest.TestCase):
    def test_the_interval_leaves_out_what_the_sign_test_allows(self):
        overhead = compat_report.overhead_of([(8, 8 + excess) for excess in range(12)])
        self.assertEqual(overhead, compat_report.Overhead(5.5 / 8, 2 / 8, 9 / 8, 12))


@unittest.skipUnless(has_pytorch(), f"{PYTHON} lacks torch or transformers; set TS_PYTHON")
class Programs(unittest.TestCase):
    def test_a_real_program_follows_its_orders(self):
        command = [PYTHON, PROGRAMS / "training.py", "whole_graph", "--tiny"]
        output = subprocess.check_output(command, input="check\n2\n1\n", text=True)
        answers = [line[2:].partition(":")[0] for line in output.splitlines() if line]
        self.assertEqual(answers, ["{}", '{"digest"', '{"seconds"', '{"seconds"'])
