"""The figures and their tables, from made-up results."""

import unittest

import figures
import report
from cases import GIB
from made_up import LOG, NATIVE, PAGED, a_run, column, one_file, results
from process import OUT_OF_MEMORY


class Speed(unittest.TestCase):
    def test_the_steady_step_ignores_early_steps_and_outliers(self):
        self.assertEqual(figures.steady_seconds(a_run("native", [9, 9, 9, 2, 50, 1])), 2)

    def test_a_case_has_one_row_with_its_peers(self):
        peer = a_run("fsdp2", [10, 10]) | {"stepping_driver_bytes": 40 * GIB}
        made = results(NATIVE, PAGED, peer)
        self.assertEqual(column("Native", made), ["1.000 (74.0, 1.0)"])
        self.assertEqual(column("tiershim", made), ["4.000 (51.0, 1.0)"])
        self.assertEqual(column("Peers", made), ["FSDP2: 10.000 (40.0, 1.0)"])

    def test_the_bound_is_the_slower_of_link_and_native(self):
        self.assertEqual(column("Bound", results(NATIVE, PAGED)), ["2.000"])
        self.assertEqual(column("Bound", results(NATIVE, PAGED, each_way=40 * GIB)), ["1.000"])

    def test_the_sweep_borrows_native_from_its_own_file_alone(self):
        base, swept = results(NATIVE), results(PAGED, name="swept", baseline="case")
        self.assertEqual(column("Native", one_file(base, swept))[1], "1.000 (74.0, 1.0)")
        self.assertEqual(column("Native", base, swept)[1], "-")

    def test_unusual_conditions_are_noted(self):
        settings = {"TIERSHIM_HBM_LIMIT": "1M", "TIERSHIM_TRACE": "full"}
        cramped = a_run("native", [1], allocator_retries=3)
        text = report.render([results(cramped, PAGED | {"settings": settings}, card_bytes=GIB)])
        self.assertIn("only 1.0 GiB of the card was free.", text)
        self.assertIn("tiershim: `TIERSHIM_TRACE=full`.", text)
        self.assertIn("native: cache flushes for lack of memory: 3.", text)

    def test_when_native_does_not_fit_the_overflow_is_tiershims(self):
        dead = a_run("native", [], OUT_OF_MEMORY, peak_allocated_bytes=55 * GIB)
        made = results(dead, PAGED)
        self.assertIn("native: **out of memory**", report.render([made]))
        self.assertEqual(column("Live - limit = overflow, GiB", made), ["70.0 - 50.0 = 20.0"])
        self.assertEqual(column("Bound", made), ["2.000 (no native)"])

    def test_without_a_limit_the_overflow_is_over_what_the_card_gave(self):
        tiers = LOG["tiers"] | {"hbm": {"pinned_peak_bytes": 0, "peak_bytes": 40 * GIB}}
        log = LOG | {"settings": {"hbm_limit": None}, "tiers": tiers}
        made = results(PAGED | {"log": log})
        self.assertEqual(column("Live - limit = overflow, GiB", made), ["70.0 - 40.0 = 30.0"])

    def test_runs_that_left_nothing_give_no_figures(self):
        crashed = {**a_run("tiershim", [], "killed by SIGSEGV"), "train": {}, "log": {}}
        for goal in ("speed", "overhead", "identity"):
            made = results(NATIVE, crashed, name="llama1b", goal=goal)
            self.assertIn("tiershim: **killed by SIGSEGV**", report.render([made]))
            self.assertEqual(set(column("Verdict", made)), {"not measured"})
            self.assertIsNone(column("Check", made))


class Verdicts(unittest.TestCase):
    def test_other_allocators_are_set_against_the_native_one(self):
        near, far = a_run("tiershim-expandable", [4.5]), a_run("tiershim-async", [4.7])
        made = results(PAGED, near, far)
        self.assertEqual([cell[-6:] for cell in column("Result", made)], ["+12.5%", "+17.5%"])
        self.assertEqual(column("Verdict", made), ["met", "**missed**"])
        self.assertIsNone(column("Bound", made))
        self.assertIsNone(column("Check", results(NATIVE, PAGED)))

    def test_another_tier_has_its_own_margin(self):
        for second, verdict in ((4.2, "met"), (4.4, "**missed**")):
            made = results(PAGED, a_run("tiershim-cxl", [4.1]), a_run("tiershim-cxl", [second]))
            self.assertEqual(column("Verdict", made), [verdict])

    def test_recording_is_set_against_runs_that_leave_no_log(self):
        silent = [a_run("tiershim-unrecorded", [step]) | {"log": {}} for step in (3.1, 3.3)]
        made = results(PAGED, *silent)
        self.assertEqual(column("Result", made), ["4.0000 s against 3.2000 s: +25.0%"])

    def test_an_allocator_that_escapes_the_limit_does_not_pass(self):
        escaped = a_run("tiershim-expandable", [1]) | {"log": LOG | {"moves": []}}
        self.assertEqual(column("Verdict", results(PAGED, escaped)), ["**nothing was paged**"])

    def test_the_least_difference_is_reported(self):
        loss = a_run("tiershim", [1], losses=[2.5, 1.5000000000000002])
        weights = a_run("tiershim", [1], weights_digest="ab")
        made = results(NATIVE, PAGED, loss, weights, goal="identity")
        self.assertEqual(
            column("Result", made),
            ["bit-identical", "differs in the loss of step 2", "differs in the final weights"],
        )
        self.assertEqual(column("Verdict", made), ["met", "**missed**", "**missed**"])


class Pages(unittest.TestCase):
    def test_a_later_file_replaces_a_case_whole(self):
        files = results(NATIVE, PAGED), results(NATIVE, name="other"), results(PAGED)
        self.assertEqual(column("Case", *files), ["`case`", "`other`"])
        self.assertEqual(column("Native", *files), ["-", "1.000 (74.0, 1.0)"])

    def test_splicing_keeps_the_prose_and_can_be_repeated(self):
        page = f"above\n{report.BEGIN}\nold\n{report.END}\nbelow\n"
        spliced = report.splice(page, "new\n")
        self.assertEqual(spliced, f"above\n{report.BEGIN}\n\nnew\n\n{report.END}\nbelow\n")
        self.assertEqual(report.splice(spliced, "new\n"), spliced)

    def test_a_page_without_both_markers_in_order_is_refused(self):
        for page in ("", report.BEGIN, report.END + report.BEGIN):
            with self.assertRaisesRegex(ValueError, "needs the line"):
                report.splice(page, "new\n")
