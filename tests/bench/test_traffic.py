"""Each step's traffic, from made-up moves and from a real trace."""

import contextlib
import io
import os
import shutil
import tempfile
import unittest
from pathlib import Path

import traffic
from cases import GIB
from made_up import a_run
from traffic import Move

TIERSHIM = Path(os.environ.get("TS_BUILD", traffic.BUILD), "tiershim")
TRACE = Path(__file__).resolve().parent.parent / "data/llama3b.trace"
START_NS = 10**15


class Steps(unittest.TestCase):
    def test_moves_outside_the_steps_and_between_slow_tiers_do_not_count(self):
        moves = [Move(at, at, "host", "hbm") for at in (9, 10, 19, 20, 30, 45, 50)]
        moves += [Move(25, 7, "hbm", "cxl"), Move(25, 1000, "host", "cxl")]
        self.assertEqual(
            traffic.by_step(moves, [[10, 20], [20, 30], [40, 50]]),
            {"loaded_bytes": [29, 20, 45], "written_bytes": [0, 7, 0]},
        )

    def test_the_links_time_is_shared_out_once_and_cut_at_the_steps_ends(self):
        s = 10**9
        moves = [Move(end * s, 1, "host", "hbm", 4 * s) for end in (12, 13)]
        moves += [Move(21 * s, 1, "hbm", "host", 9 * s), Move(30 * s, 1, "host", "cxl", 5 * s)]
        self.assertEqual(
            traffic.link_by_step(moves, [[10 * s, 20 * s], [20 * s, 30 * s]]),
            [[0, 2, 7, 1], [9, 0, 1, 0]],
        )


@unittest.skipUnless(TIERSHIM.is_file(), f"{TIERSHIM} is not built")
class RealTrace(unittest.TestCase):
    def read(self, step_seconds=0.75, summary_bytes=0):
        run = a_run("tiershim", [step_seconds])
        run["train"]["step_spans_ns"] = [[0, START_NS], [START_NS, 2 * START_NS]]
        run["log"] = {
            "process": {"start_monotonic_ns": START_NS},
            "moves": [{"bytes": summary_bytes}],
            "trace": {"level": "full"},
        }
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
            Path(folder, "tiershim-logs").mkdir()
            shutil.copy(TRACE, Path(folder, "tiershim-logs"))
            traffic.add_to(run, Path(folder), TIERSHIM)
        return run

    def test_the_moves_add_up_to_the_reports_totals(self):
        moves = traffic.answer_of(TIERSHIM, "report", "--json", TRACE)["moves"]
        totals = {move["to"]: move["bytes"] for move in moves}
        found = self.read()["traffic"]
        self.assertEqual(found["loaded_bytes"], [0, totals["hbm"]])
        self.assertEqual(found["written_bytes"], [0, totals["host"]])
        self.assertAlmostEqual(found["bound_bytes"] / GIB, 19.9, delta=0.2)

    def test_a_bound_on_some_other_period_is_refused(self):
        run = self.read(step_seconds=6)
        self.assertNotIn("bound_bytes", run["traffic"])
        self.assertIn("did not find the job's steps", run["traffic_error"])

    def test_a_trace_that_lacks_moves_gives_no_figure(self):
        run = self.read(summary_bytes=1 << 50)
        self.assertNotIn("traffic", run)
        self.assertIn("the trace has only", run["traffic_error"])
