"""How the hardware tests' operator sweep recovers and compares, with made-up processes."""

import json
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

with (
    mock.patch.dict(sys.modules, pytest=mock.Mock()),
    mock.patch.object(sys, "path", [*sys.path, str(Path(__file__).parent.parent / "gpu")]),
):
    import sweep


def pretend(job, folder, names, timeout_seconds):
    """A name says what its operator does."""
    lines, status = ["chatter"], 0
    for name in names:
        if not name.startswith("crashes"):
            outcome = {"error": "raised"} if name == "raises" else {"digest": name, "sketch": []}
            lines.append(f"@ {json.dumps({'name': name, **outcome})}")
        if name.startswith(("crashes", "spoils-exit")):
            status = 1
            break
    stdout = "\n".join(lines)
    return SimpleNamespace(status=status, stdout=stdout, account="died", log=True, moved_bytes=7)


def errors_of(*names):
    with tempfile.TemporaryDirectory() as folder:
        outcomes = sweep.sweep(None, names, Path(folder), pretend)
    assert tuple(outcomes) == names
    return {name: outcome.error for name, outcome in outcomes.items() if outcome.error}


class Sweep(unittest.TestCase):
    def test_only_the_operator_at_fault_is_blamed(self):
        self.assertEqual(
            errors_of("a", "raises", "crashes", "b", "crashes-too", "c", "spoils-exit"),
            {"raises": "raised", "crashes": "died", "crashes-too": "died", "spoils-exit": "died"},
        )

    def test_what_was_never_run_does_not_pass(self):
        crashes = [f"crashes-{index}" for index in range(sweep.MOST_PROCESSES)]
        self.assertIn("not run", errors_of(*crashes, "a")["a"])

    def test_only_inexact_operators_may_differ_and_only_by_rounding(self):
        def difference(ours, theirs):
            return sweep.difference(
                sweep.Outcome(None, "a", ours), sweep.Outcome(None, "b", theirs)
            )

        self.assertIn("not bit-identical", difference([], []))
        self.assertIsNone(difference([[1, 1000], [0, 0]], [[1.01, 1000], [0, 0]]))
        self.assertIn("2.0e-03", difference([[1, 1000]], [[-1, 1000]]))

    def test_the_operators_are_found_without_pytorch(self):
        names = sweep.operator_names()
        self.assertLessEqual({"convolution", "attention_flex", "table_of_pointers"}, set(names))
        self.assertNotIn("trained", names)
