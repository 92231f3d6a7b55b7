"""Each target's verdict, on both sides of its threshold."""

import unittest

from cases import GIB
from made_up import LOG, NATIVE, PAGED, a_run, column, one_file, results

MET, MISSED, LACKING = "met", "**missed**", "not measured"


def finding(case, words, *files):
    """What the targets' table says of one case, in its row with those words."""
    columns = (column(title, *files) for title in ("Case", "Target", "Measured", "Verdict"))
    for cases, target, measured, verdict in zip(*columns, strict=True):
        names = [title.split("`")[1] if "`" in title else title for title in cases.split("; ")]
        if case in names and words in target:
            place, verdicts = names.index(case), verdict.split("; ")
            return measured.split("; ")[place], verdicts[place % len(verdicts)]
    return None


def moving(loaded_gib, written_bytes=(0, 0), **train):
    traffic = {"loaded_bytes": [n * GIB for n in loaded_gib], "written_bytes": written_bytes}
    return a_run("tiershim", [4] * len(loaded_gib), **train) | {"traffic": traffic}


class Speed(unittest.TestCase):
    def test_each_threshold(self):
        # Native takes 0.25 s, a peer 6 s, and the overflow 2 s each way or 0.5 s inward.
        for case, words, peer, slowest in (
            ("llama3b", "torchao", "torchao", 6 / 1.5),
            ("llama3b-accum", "native", "fsdp2", 0.25 / 0.9),
            ("llama1b", "native speed", "fsdp2", 0.25 / 0.75),
            ("llama7b", "bound", "fsdp2", 2 * 1.3),
            ("conv", "bound", "fsdp2", 2 * 1.4),
            ("long", "bound", "fsdp2", 2 * 1.4),
            ("long", "save_on_cpu", "save-on-cpu", 6),
            ("decode-1", "bound", "accelerate", 0.5 / 0.85),
            ("decode-32", "pinned", "accelerate", 3),
            ("decode-32", "as shipped", "accelerate-pageable", 3),
        ):
            for factor, verdict in ((0.999, MET), (1.001, MISSED)):
                ours = a_run("tiershim", [slowest * factor])
                made = results(a_run("native", [0.25]), ours, a_run(peer, [6]), name=case)
                with self.subTest(case=case, words=words):
                    self.assertEqual(finding(case, words, made)[1], verdict)

    def test_one_accelerate_does_not_stand_for_the_other(self):
        made = results(PAGED, a_run("accelerate-pageable", [10]), name="decode-1")
        self.assertEqual(finding("decode-1", "as shipped", made), ("2.50", MET))
        self.assertEqual(finding("decode-1", "pinned", made), ("-", LACKING))

    def test_the_extra_case_is_labelled_and_replaces_none(self):
        made = results(NATIVE, PAGED, name="decode-1-flash", workload="decode-1")
        self.assertIn("`decode-1`; `decode-32`; `decode-1-flash` (extra)", column("Case", made))
        self.assertEqual(finding("decode-1-flash", "bound", made), ("25.0%", MISSED))
        self.assertEqual(finding("decode-1", "bound", made), ("-", LACKING))

    def test_cases_are_compared_only_within_a_file(self):
        base = results(PAGED, a_run("torchao", [6]), name="llama3b")
        later = results(a_run("tiershim", [50]), a_run("torchao", [1]), name="llama3b")
        for case, steps, expected in (
            ("llama3b-foreach", [5], ("1.20", MET)),
            ("llama3b-foreach", [5.3], ("1.13", MISSED)),
            ("ragged", [9, 9, 9, 3, 3, 5.7], ("0.97", MET)),
            ("ragged", [1, 1, 1, 3, 3, 9], ("1.25", MISSED)),
        ):
            made = results(a_run("tiershim", steps, steps_vary=True), name=case)
            self.assertEqual(finding(case, "llama3b", one_file(base, made), later), expected)
            self.assertEqual(finding(case, "llama3b", base, made), ("-", LACKING))

    def test_the_bound_needs_a_native_run_and_prefers_the_whole_cards(self):
        whole, cramped = a_run("native-whole-card", [2.5]), a_run("native", [4])
        made = results(cramped, whole, PAGED, name="llama7b")
        self.assertEqual(finding("llama7b", "bound", made), ("1.60", MISSED))
        self.assertEqual(finding("llama7b", "bound", results(PAGED, name="llama7b"))[1], LACKING)

    def test_an_easier_job_meets_nothing(self):
        fast = a_run("tiershim", [1])
        resized = results(NATIVE, fast, name="llama1b", resized=True)
        escaped = results(NATIVE, fast | {"log": LOG | {"moves": []}}, name="llama1b")
        for made in (resized, escaped):
            self.assertEqual(finding("llama1b", "native speed", made)[1], LACKING)

    def test_only_steady_writes_count_and_the_least_shows(self):
        for written, expected in (([GIB, 0], ("0 B", MET)), ([0, 4096], ("4.0 KiB", MISSED))):
            made = results(moving([20, 20], written), name="decode-1")
            self.assertEqual(finding("decode-1", "written", made), expected)


class Costs(unittest.TestCase):
    def loads(self, *runs):
        return column("Loaded in a step, GiB", results(*runs))[0]

    def test_warm_up_is_net_of_natives_own(self):
        brief = a_run("tiershim", [11.9, 6, 4, 4, 4, 4])
        self.assertEqual(column("Warm-up, s", results(NATIVE, brief)), ["7.9 / 8.0"])
        self.assertEqual(column("Warm-up, s", results(NATIVE, PAGED)), [f"8.0 / 8.0 {MISSED}"])
        self.assertEqual(column("Warm-up, s", results(PAGED)), [LACKING])

    def test_pinned_memory(self):
        self.assertEqual(column("Pinned, GiB", results(PAGED)), ["25.0 / 27.0"])
        smaller = a_run("tiershim", [1], peak_allocated_bytes=68 * GIB)
        self.assertEqual(column("Pinned, GiB", results(smaller)), [f"25.0 / 24.5 {MISSED}"])

    def test_loads_are_those_of_the_steady_steps(self):
        self.assertEqual(self.loads(moving([90, 90, 22, 23])), "22.5 / 23.0")
        self.assertEqual(self.loads(moving([0, 0, 23, 24])), f"23.5 / 23.0 {MISSED}")
        self.assertEqual(self.loads(PAGED), LACKING)

    def test_steps_that_vary_each_have_their_own_bound(self):
        peaks = [n * GIB for n in (70, 70, 70, 40)]
        run = moving([0, 0, 22, 2], step_peak_bytes=peaks)
        self.assertEqual(self.loads(run), f"12.0 / 11.5 {MISSED}")

    def test_a_full_traces_bound_replaces_the_overflow(self):
        traced = a_run("tiershim-traced", [5]) | {"traffic": {"bound_bytes": 18 * GIB}}
        self.assertEqual(self.loads(moving([22, 22]), traced), f"22.0 / 20.7† {MISSED}")

    def test_use_in_place_does_not_pass_for_little_traffic(self):
        run = moving([1, 1]) | {"log": LOG | {"in_place": {"bytes": GIB}}}
        self.assertTrue(self.loads(run).endswith(LACKING))

    def test_the_costs_are_counted_among_the_targets(self):
        for run, expected in (
            (moving([20, 20]), ("3 met, 0 missed, 27 not measured", LACKING)),
            (moving([30, 30]), ("2 met, 1 missed, 27 not measured", MISSED)),
        ):
            made = results(NATIVE, run, name="conv")
            self.assertEqual(finding("Each of those", "costs", made), expected)


class Fitting(unittest.TestCase):
    def fitting(self, runner, seconds, cpu_seconds=0.0, switches=2):
        idle = {"seconds": 2, "cpu_seconds": cpu_seconds, "switches": {"a": switches, "b": 2}}
        return a_run(runner, [seconds], idle=idle) | {"log": LOG | {"moves": []}}

    def finding(self, words, *ours):
        runs = self.fitting("native", 1.9), *ours, self.fitting("native", 2.1)
        return finding("fits", words, results(*runs, name="fits", goal="overhead"))

    def test_overhead_averages_the_pairs(self):
        near, far = self.fitting("tiershim", 2.01), self.fitting("tiershim", 2.05)
        self.assertEqual(self.finding("slower", near), ("+0.50% on 2.0000 s", MET))
        self.assertEqual(self.finding("slower", near, far), ("+1.50% on 2.0000 s", MISSED))

    def test_a_job_that_fits_must_move_nothing(self):
        self.assertEqual(self.finding("slower", a_run("tiershim", [2]))[1], MISSED)

    def test_one_busy_or_polling_process_is_a_miss(self):
        calm = self.fitting("tiershim", 2, cpu_seconds=0.002, switches=8)
        self.assertEqual(self.finding("Idle", calm), ("0.10% and 5 (native 0.00% and 2)", MET))
        for busy in ({"cpu_seconds": 0.03}, {"switches": 110}):
            self.assertEqual(
                self.finding("Idle", calm, self.fitting("tiershim", 2, **busy))[1], MISSED
            )
