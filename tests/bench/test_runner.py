"""Choosing cases, and starting and watching their processes."""

import contextlib
import io
import itertools
import shutil
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import run
from cases import CASES, GIB
from json_file import read_json
from process import FINISHED, OUT_OF_MEMORY, Outcome, supervise


class Arguments(unittest.TestCase):
    def refusal(self, *words):
        with contextlib.redirect_stderr(io.StringIO()) as stderr, self.assertRaises(SystemExit):
            run.parse_arguments(list(words))
        return stderr.getvalue().splitlines()[-1]

    def test_runners_and_settings_can_be_chosen(self):
        words = ["llama3b:tiershim,fsdp2", "llama7b", "--steps", "5", "--card-gib", "40"]
        first, second = run.parse_arguments(words).cases
        self.assertEqual(first.runners, ("tiershim", "fsdp2"))
        self.assertEqual((first.limit_bytes, second.limit_bytes), (56 * GIB, None))
        self.assertEqual((first.steps, second.card_bytes), (5, 40 * GIB))

    def test_mistakes_are_refused_before_any_run(self):
        self.assertIn("no case 'llama2b'", self.refusal("llama2b"))
        self.assertIn("no runner 'torch'", self.refusal("llama3b:native,torch"))
        self.assertIn("no runner ''", self.refusal("llama3b:"))
        self.assertIn("must start with native", self.refusal("identical:tiershim"))
        self.assertIn("accumulates", self.refusal("llama3b-accum:torchao-gradients"))
        self.assertIn("accelerate cannot run llama3b", self.refusal("llama3b:accelerate"))
        self.assertIn("fsdp2 cannot run conv", self.refusal("conv:fsdp2"))
        self.assertIn("--steps must be above 0", self.refusal("--steps", "0"))

    def test_deterministic_runs_take_the_same_steps(self):
        command = run.command_for(CASES["identical"], "native")
        self.assertIn("--deterministic", command)
        self.assertEqual(command, run.command_for(CASES["identical"], "tiershim"))

    def test_a_group_stands_for_its_cases(self):
        cases = run.parse_arguments(["sweep:tiershim-async"]).cases
        self.assertEqual([case.limit_bytes // GIB for case in cases], [32, 44, 68])
        self.assertEqual({case.runners for case in cases}, {("tiershim-async",)})

    def test_each_case_has_its_own_timeout_unless_one_is_given(self):
        ragged, usual = run.parse_arguments(["ragged", "conv"]).cases
        self.assertGreater(ragged.timeout_seconds, usual.timeout_seconds)
        self.assertEqual(run.parse_arguments(["ragged", "--timeout=9"]).cases[0].timeout_seconds, 9)

    def test_the_extra_decoding_case_differs_in_attention_alone(self):
        for runner in CASES["decode-1"].runners:
            self.assertEqual(
                run.command_for(CASES["decode-1-flash"], runner),
                [*run.command_for(CASES["decode-1"], runner), "--no-cudnn-attention"],
            )


class Running(unittest.TestCase):
    """With stand-ins for the card and for the job, which leaves a trace that cannot be read."""

    @contextlib.contextmanager
    def hold(self, *options):
        self.events.append("hold")
        yield {"free_bytes": GIB}
        self.events.append("release")

    def job(self, command, environment, folder, timeout, sample):
        self.events.append("job")
        (folder / "train.json").write_text('{"step_seconds": [1]}')
        (folder / "tiershim-logs").mkdir()
        (folder / "tiershim-logs/a.trace").touch()
        (folder / "tiershim-logs/a.json").write_text("{")
        return Outcome(FINISHED, 1, 1, 1)

    def run_case(self, *words):
        self.events = []
        folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, folder)
        self.output = Path(folder, "results.json")
        arguments = run.parse_arguments([*words, f"--logs={folder}", f"--output={self.output}"])
        results = {"machine": {"total_bytes": 140 * GIB}, "cases": []}
        with (
            mock.patch.multiple(run, card_process=self.hold, supervise=self.job),
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            run.run_case(arguments.cases[0], results, mock.Mock(), arguments)
        return read_json(self.output)["cases"][0]

    def test_only_the_whole_cards_native_runs_without_the_holder(self):
        self.run_case("llama7b")
        self.assertEqual(self.events, ["job", "hold", "job", "release"])
        self.run_case("llama7b:native,tiershim,native-whole-card")
        self.assertEqual(self.events, ["hold", "job", "job", "release", "job"])

    def test_another_limit_is_recorded(self):
        self.assertFalse(self.run_case("conv")["resized"])
        self.assertTrue(self.run_case("conv", "--limit-gib=70")["resized"])

    def test_unreadable_logs_stop_no_run(self):
        first, second = self.run_case("conv:tiershim,tiershim")["runs"]
        self.assertIn("traffic_error", first)
        self.assertEqual(second["train"], {"step_seconds": [1]})

    def test_a_run_is_saved_before_its_trace_is_read(self):
        with (
            mock.patch.object(run.traffic, "add_to", side_effect=KeyboardInterrupt),
            self.assertRaises(KeyboardInterrupt),
        ):
            self.run_case("conv:tiershim")
        self.assertEqual(read_json(self.output)["cases"][0]["runs"][0]["status"], FINISHED)

    def test_the_drivers_peak_in_the_steps_leaves_out_the_building(self):
        train = {"step_spans_ns": [[10, 20], [20, 30]]}
        self.assertEqual(run.peak_during_steps([(5, 99), (15, 7), (25, 8), (35, 9)], train), 8)
        self.assertIsNone(run.peak_during_steps([(5, 99)], train))


class Environment(unittest.TestCase):
    def test_without_a_limit_only_the_preload_is_set(self):
        made = run.environment_for("tiershim", None, Path("/lib.so"), {"HOME": "/h"})
        self.assertEqual(made, {"HOME": "/h", "LD_PRELOAD": "/lib.so"})

    def test_settings_reach_tiershim_alone(self):
        inherited = {"TIERSHIM_TRACE": "full", "TIERSHIM_LOG_DIR": "/x", "LD_PRELOAD": "old.so"}
        self.assertEqual(run.environment_for("native", GIB, Path("/lib.so"), inherited), {})
        self.assertEqual(
            run.environment_for("tiershim", GIB, Path("/lib.so"), inherited),
            {"TIERSHIM_TRACE": "full", "TIERSHIM_HBM_LIMIT": "1024M", "LD_PRELOAD": "/lib.so"},
        )

    def test_a_runners_own_allocator_replaces_the_inherited_one(self):
        inherited = {"PYTORCH_ALLOC_CONF": "backend:native"}
        self.assertEqual(
            run.environment_for("tiershim-expandable", None, Path("/lib.so"), inherited),
            {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True", "LD_PRELOAD": "/lib.so"},
        )


class Supervision(unittest.TestCase):
    def supervise(self, script, timeout=60, sample=lambda: 0):
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.redirect_stdout(io.StringIO()) as self.shown,
        ):
            return supervise([sys.executable, "-c", script], {}, Path(folder), timeout, sample)

    def test_output_is_shown_and_peaks_are_kept(self):
        samples = itertools.chain([9], itertools.repeat(2))
        outcome = self.supervise("print(len(b'x' * (200 << 20)))", sample=lambda: next(samples))
        self.assertEqual((outcome.status, outcome.peak_sample), (FINISHED, 9))
        self.assertEqual(self.shown.getvalue(), f"{200 << 20}\n")
        self.assertGreater(outcome.peak_rss_bytes, 200 << 20)

    def test_a_hung_process_is_stopped(self):
        outcome = self.supervise("import signal; signal.pause()", timeout=0.1)
        self.assertEqual(outcome.status, "stopped after 0.1 s")

    def test_each_way_to_die_is_told_apart(self):
        for script, status in {
            "raise RuntimeError('CUDA out of memory')": OUT_OF_MEMORY,
            "print('out of memory, retrying', flush=True); 1 / 0": "failed with status 1",
            "import os; os.kill(os.getpid(), 9)": "killed by SIGKILL",
        }.items():
            self.assertEqual(self.supervise(script).status, status)
