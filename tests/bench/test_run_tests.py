"""scripts/run-tests.sh, on programs that only print what cmocka and the sanitizers would."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "scripts" / "run-tests.sh"

PASSES = "[ RUN      ] fine\n[       OK ] fine\n"
ASSERTS = (
    "[ RUN      ] sums\n[  ERROR   ] --- 0x1 != 0x2\n[   LINE   ] --- sums.c:7: error: Failure!\n"
    f"[  FAILED  ] sums\n{PASSES}[  FAILED  ] 1 test(s), listed below:\n[  FAILED  ] sums\n"
)
ABORTS = f"{PASSES}[ RUN      ] frees\n    #0 free\nSUMMARY: AddressSanitizer: double-free\n"


class Failures(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.failures = self.folder / "failures"

    def program(self, name, output, ending):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\ncat >&2 <<END\n{output}END\n{ending}\n")
        path.chmod(0o755)
        return path

    def run_tests(self, *programs, limit=60):
        environment = {"TS_FAILURES": str(self.failures), "TS_TEST_TIMEOUT": str(limit)}
        return subprocess.run(
            [SCRIPT, *programs],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )

    def test_the_output_ends_with_each_failed_case_and_its_reason(self):
        asserts = self.program("asserts", ASSERTS, "exit 1")
        aborts = self.program("aborts", ABORTS, "exit 134")
        run = self.run_tests(asserts, aborts, self.program("passes", PASSES, "exit 0"))
        summary = (
            f"FAILED {asserts}: exit status 1\n"
            "    [  ERROR   ] --- 0x1 != 0x2\n"
            "    [   LINE   ] --- sums.c:7: error: Failure!\n"
            "    in sums\n"
            f"FAILED {aborts}: exit status 134\n"
            "    SUMMARY: AddressSanitizer: double-free\n"
            "    cut off in frees\n"
        )
        self.assertEqual(run.returncode, 1)
        self.assertIn(ABORTS, run.stdout)
        self.assertTrue(run.stdout.endswith(f"{summary}programs: 1 passed, 2 failed, 0 skipped\n"))
        self.assertEqual(self.failures.read_text(), summary)

    def test_a_program_that_hangs_is_named(self):
        run = self.run_tests(self.program("hangs", "", "exec sleep 600"), limit=1)
        self.assertEqual(run.returncode, 1)
        self.assertIn("hangs: still running after 1 s\n", self.failures.read_text())

    def test_a_run_that_passes_keeps_the_failures_of_earlier_ones(self):
        self.failures.write_text("earlier\n")
        run = self.run_tests(self.program("passes", PASSES, ""), self.program("no", "", "exit 77"))
        self.assertEqual(run.returncode, 0)
        self.assertIn("programs: 1 passed, 0 failed, 1 skipped", run.stdout)
        self.assertEqual(self.failures.read_text(), "earlier\n")
