"""The training script, with its smallest models on the CPU."""

import os
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from json_file import read_json
from run import HERE
from workloads import WORKLOADS

PYTHON = os.environ.get("TS_PYTHON", "python3")

# Plays the CUDA allocator's statistics, in which an evaluation has the highest peak.
PEAKS = """
from unittest import mock
import record

held = []
cuda = mock.Mock(
    max_memory_allocated=lambda: max(held, default=0),
    max_memory_reserved=lambda: 2 * max(held, default=0),
    reset_peak_memory_stats=held.clear,
)
made = record.Record("cpu", None, 3, 0)
made.result["steps_vary"] = True
with mock.patch.object(record.torch, "cuda", cuda):
    for peak, end in zip((6, 5, 3, 9, 4), ("built", "step", "step", "pause", "step")):
        held.append(peak)
        getattr(made, end)(*{"built": (), "step": (1.0,), "pause": ("evaluation",)}[end])
    made.save_with_peaks()
assert made.result["step_peak_bytes"] == [5, 3, 4], made.result
assert (made.result["peak_allocated_bytes"], made.result["peak_reserved_bytes"]) == (9, 18)
"""


def has_packages(*names: str) -> bool:
    script = f"import importlib.util as u; assert all(map(u.find_spec, {names}))"
    return subprocess.run([PYTHON, "-c", script], capture_output=True).returncode == 0


def has_pytorch(*others: str) -> bool:
    return has_packages("torch", "transformers", *others)


def train(*options, workload="tiny", exact=True):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result.json")
        command = [PYTHON, HERE / "train.py", workload, "--device=cpu"]
        command += ["--deterministic"] if exact else []
        subprocess.run(
            [*command, "--steps=3", "--json", path, *options],
            check=True,
            stdout=subprocess.DEVNULL,
            cwd=folder,
        )
        assert list(Path(folder).iterdir()) == [path]
        return read_json(path)


@unittest.skipUnless(has_pytorch(), f"{PYTHON} lacks torch or transformers; set TS_PYTHON")
class Training(unittest.TestCase):
    def test_the_seed_alone_decides_losses_and_weights(self):
        first, again, other = train(), train(), train("--seed=1")
        self.assertEqual(len(first["step_seconds"]), 3)
        for field in ("losses", "weights_digest"):
            self.assertEqual(first[field], again[field])
            self.assertNotEqual(first[field], other[field])

    def test_decoding_takes_a_step_for_each_token(self):
        result = train(workload="tiny-decode")
        self.assertEqual(len(set(result["losses"])), 3)

    def test_steps_are_placed_on_the_shared_clock_and_the_sleep_is_in_none(self):
        before = time.monotonic_ns()
        result = train("--idle=0.4")
        moments = [before, *(at for span in result["step_spans_ns"] for at in span)]
        moments.append(time.monotonic_ns() - 400_000_000)
        self.assertEqual(moments, sorted(moments))
        seconds = [(end - start) / 1e9 for start, end in result["step_spans_ns"]]
        self.assertEqual(seconds, result["step_seconds"])
        self.assertGreaterEqual(result["idle"]["seconds"], 0.3)

    def test_cudnns_attention_can_be_turned_off(self):
        for options, is_on in (((), True), (("--no-cudnn-attention",), False)):
            result = train(*options, workload="tiny-decode", exact=False)
            self.assertEqual(result["cudnn_attention"], is_on)

    def test_each_ragged_step_has_its_own_peak_and_the_run_keeps_the_highest(self):
        subprocess.run([PYTHON, "-c", PEAKS], check=True, cwd=HERE, stdout=subprocess.DEVNULL)

    @unittest.skipUnless(has_pytorch("accelerate"), f"{PYTHON} lacks accelerate")
    def test_evaluations_and_checkpoints_are_timed_apart_from_steps(self):
        result = train("--steps=5", workload="tiny-ragged")
        self.assertEqual(len(result["step_seconds"]), 5)
        self.assertEqual(len(result["step_peak_bytes"]), 5)
        pauses = {purpose: len(laps) for purpose, laps in result["pause_seconds"].items()}
        self.assertEqual(pauses, {"evaluation": 2, "checkpoint": 2})

    @unittest.skipUnless(has_pytorch("torchvision"), f"{PYTHON} lacks torchvision")
    def test_a_convolutional_network_trains(self):
        self.assertEqual(len(set(train(workload="tiny-conv")["losses"])), 3)


class Sizes(unittest.TestCase):
    def test_the_7b_model_has_llama_2s_parameters(self):
        self.assertEqual(WORKLOADS["decode-1"].weight_bytes, 2 * 6_738_415_616)
