"""The training script, with its smallest model on the CPU."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from json_file import read_json
from run import HERE

PYTHON = os.environ.get("TS_PYTHON", "python3")


def has_pytorch():
    script = (
        "import importlib.util as u; assert u.find_spec('torch') and u.find_spec('transformers')"
    )
    return subprocess.run([PYTHON, "-c", script], capture_output=True).returncode == 0


def train(*options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result.json")
        command = [PYTHON, HERE / "train.py", "tiny", "--device=cpu", "--deterministic"]
        subprocess.run(
            [*command, "--steps=3", "--json", path, *options], check=True, stdout=subprocess.DEVNULL
        )
        return read_json(path)


@unittest.skipUnless(has_pytorch(), f"{PYTHON} lacks torch or transformers; set TS_PYTHON")
class Training(unittest.TestCase):
    def test_the_seed_alone_decides_losses_and_weights(self):
        first, again, other = train(), train(), train("--seed=1")
        self.assertEqual(len(first["step_seconds"]), 3)
        for field in ("losses", "weights_digest"):
            self.assertEqual(first[field], again[field])
            self.assertNotEqual(first[field], other[field])
