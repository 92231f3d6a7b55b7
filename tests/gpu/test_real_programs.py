"""Real programs under the preload, on a real GPU."""

from jobs import ALLOCATORS, HERE, job

MIB = 1 << 20
GIB = 1 << 30


@job("training", ALLOCATORS, hbm_limit="1G")
def test_training_at_half_its_memory_is_bit_identical(run, native):
    assert native.peak_bytes >= 2 * GIB
    assert run.results == native.results
    assert run.moved_bytes > native.peak_bytes
    assert run.tier("hbm", "peak_bytes") <= GIB
    assert "not tiered" not in run.stderr


@job("training", ALLOCATORS)
def test_a_job_that_fits_moves_nothing(run, native):
    assert run.results == native.results
    assert run.moved_bytes == 0
    assert run.tier("host", "peak_bytes") == 0
    assert run.tier("hbm", "peak_bytes") >= run.peak_bytes
    assert run.log["managed"]["bytes"] >= 2 * GIB


@job("two_passes", hbm_limit="1G")
def test_state_that_is_written_ahead_keeps_its_last_change(run, native):
    assert run.results == native.results
    assert run.log["tiers"]["host"]["written_ahead"]["bytes"] > 0


@job("inference", hbm_limit="1G")
def test_weights_are_written_back_only_when_a_bit_has_changed(run, native):
    assert run.results == native.results
    written = sum(move["bytes"] for move in run.log["moves"] if move["from"] == "hbm")
    assert run.log["tiers"]["host"]["unchanged"]["bytes"] > written


@job("brief_training", mode="safe", hbm_limit="1G")
def test_safe_mode_keeps_the_limit(run, native):
    assert run.results == native.results
    assert run.tier("hbm", "peak_bytes") <= GIB
    assert run.tier("host", "peak_bytes") >= native.peak_bytes - GIB


@job("brief_training", mode="observe", hbm_limit="1G")
def test_observe_mode_only_records(run, native):
    assert run.results == native.results
    assert run.moved_bytes == 0
    assert run.tier("hbm", "peak_bytes") >= native.peak_bytes


@job("brief_training", mode="off", hbm_limit="1G")
def test_off_mode_leaves_no_sign(run, native):
    assert run.results == native.results
    assert run.log is None
    assert run.stderr == native.stderr


@job("brief_training", policy=HERE / "place-host.conf")
def test_a_rule_places_memory_on_the_host(run, native):
    assert run.results == native.results
    assert run.moved_bytes == 0
    # Only segments up to manage_above stay in HBM.
    assert run.tier("hbm", "peak_bytes") < 64 * MIB
    assert run.tier("host", "peak_bytes") > native.peak_bytes - 64 * MIB


@job("one_large_tensor", hbm_limit="256M")
def test_a_tensor_larger_than_the_limit_is_used_in_place(run, native):
    assert run.results == native.results
    assert run.tier("hbm", "peak_bytes") <= 256 * MIB
    assert run.log["in_place"]["bytes"] >= 512 * MIB


@job("hidden_pointers", hbm_limit="512M")
def test_operators_with_hidden_pointers_survive_pressure(run, native):
    assert run.results == native.results
    assert run.moved_bytes > GIB


def assert_explained_fault(ended):
    assert ended.status not in (0, None)
    assert "illegal memory access" in ended.stderr
    assert "unmapped address" in ended.stderr
    assert "set TIERSHIM_MODE=safe" in ended.stderr


@job("pointer_that_cannot_be_seen", hbm_limit="768M")
def test_a_hidden_pointer_faults_and_the_remedy_is_named(ended):
    assert_explained_fault(ended)


@job("pointer_that_cannot_be_seen", ALLOCATORS, stress=1)
def test_the_stress_setting_exposes_a_hidden_pointer_in_a_job_that_fits(ended):
    assert_explained_fault(ended)


@job("pointer_that_cannot_be_seen", mode="safe", hbm_limit="768M")
def test_safe_mode_serves_a_hidden_pointer(run):
    assert run.results == list(range(1, 17))
    assert run.tier("hbm", "peak_bytes") <= 768 * MIB


@job("large_graph", hbm_limit="512M")
def test_a_graph_that_needs_more_than_the_limit_keeps_it(run, native):
    assert run.results == native.results
    assert run.tier("hbm", "peak_bytes") <= 512 * MIB
    assert run.log["in_place"]["bytes"] >= 512 * MIB


@job("small_graph", hbm_limit="896M")
def test_paging_goes_on_between_replays(run, native):
    assert run.results == native.results
    assert run.tier("hbm", "peak_bytes") <= 896 * MIB
    # Each of the 12 rounds uses at least 128 MiB more than fits.
    assert run.moved_bytes > 2 * GIB


@job("exhaustion", hbm_limit="512M", host_limit="1G")
def test_full_tiers_raise_an_error_that_the_program_survives(run):
    assert run.results["refused"]
    assert 512 * MIB < len(run.results["intact"]) * 64 * MIB <= 512 * MIB + GIB
    assert all(run.results["intact"])
    assert run.results["afterwards"] == 6


@job("exhaustion_in_training", ALLOCATORS, hbm_limit="2G", host_limit="3G")
def test_training_goes_on_after_every_tier_was_full(run, native):
    assert run.results["refused"] == [True, True]
    assert 3.5 * GIB < run.results["held"] <= 5 * GIB
    assert all(run.results["intact"])
    assert run.results["training"] == native.results["training"]


@job("arrays.cu", hbm_limit="512M")
def test_a_program_without_tensors_spills_in_safe_mode(run, native):
    assert run.results == native.results
    assert run.tier("hbm", "peak_bytes") <= 512 * MIB
    assert "safe" in run.stderr


@job("arrays.cu", mode="page", hbm_limit="512M")
def test_a_program_without_tensors_is_paged_on_request(run, native):
    assert run.results == native.results
    assert run.tier("hbm", "peak_bytes") <= 512 * MIB
    assert run.moved_bytes > GIB
