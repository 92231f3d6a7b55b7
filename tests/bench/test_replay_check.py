"""The check of replay's predictions, on stand-ins for the benchmark and the command."""

import contextlib
import io
import json
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import replay_check

GIB = 1 << 30


def results(step_seconds, each_way_gib):
    ways = (("hbm", "host"), ("host", "hbm"))
    log = {
        "devices": [{"limit_bytes": GIB}],
        "spilled": True,
        "settings": {"hbm_limit": {"bytes": GIB}},
        "moves": [{"from": a, "to": b, "bytes": each_way_gib * GIB} for a, b in ways],
        "tiers": {},
        "in_place": {"bytes": 0},
    }
    return {"cases": [{"runs": [{"train": {"step_seconds": [9, step_seconds]}, "log": log}]}]}


def check(step_seconds, each_way_gib, failure=None):
    """Every prediction is a step of 1 s and 100 GiB each way."""
    calls = []

    def output_of(*command):
        words = list(map(str, command))
        if words[1] == "replay":
            calls.append(f"replay {words[4]}")
            whole = {"loaded_bytes": 100 * GIB, "evicted_bytes": 100 * GIB}
            prediction = {"failure": failure, "step": {"seconds": 1}, "whole": whole}
            return json.dumps({"predictions": [prediction], "notes": []})
        calls.append(f"{words[1]} {words[words.index('--limit-gib') + 1]}")
        output = Path(words[-1])
        output.write_text(json.dumps(results(step_seconds, each_way_gib)))
        (output.parent / "run/tiershim-logs").mkdir(parents=True)
        (output.parent / "run/tiershim-logs/a.trace").touch()
        return ""

    with (
        tempfile.TemporaryDirectory() as build,
        mock.patch.object(replay_check, "output_of", output_of),
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        Path(build, "tiershim").touch()
        return replay_check.main(["--build", build]), out.getvalue(), calls


class Check(unittest.TestCase):
    def test_every_prediction_comes_before_the_runs_that_judge_it(self):
        status, output, calls = check(1.1, 105)
        self.assertEqual(status, 0)
        self.assertIn("1.100 s measured (-9.1%)", output)
        runs = ["TIERSHIM_TRACE=moves 44", "TIERSHIM_TRACE=moves 64"]
        self.assertEqual(calls, ["TIERSHIM_TRACE=full 56", "replay 45056M", "replay 65536M", *runs])

    def test_either_goal_can_be_missed(self):
        self.assertEqual(check(1.2, 100)[0], 1)
        self.assertEqual(check(1, 90)[0], 1)
        self.assertEqual(check(1, 0)[0], 1)

    def test_a_job_that_would_not_run_is_no_prediction(self):
        with self.assertRaisesRegex(SystemExit, "no step is predicted at 45056M: too large"):
            check(1, 100, failure="too large")
