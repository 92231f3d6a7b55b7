"""Real programs under the preload, on a real GPU."""

from jobs import HERE, job

MIB = 1 << 20
GIB = 1 << 30


@job("training", hbm_limit="1G")
def test_training_at_half_its_memory_is_bit_identical(run, native):
    assert native.peak_bytes >= 2 * GIB
    assert run.results == native.results
    assert run.moved_bytes > native.peak_bytes
    assert run.tier("hbm", "peak_bytes") <= GIB


@job("training")
def test_a_job_that_fits_moves_nothing(run, native):
    assert run.results == native.results
    assert run.moved_bytes == 0
    assert run.tier("host", "peak_bytes") == 0
    assert run.tier("hbm", "peak_bytes") >= native.peak_bytes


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


@job("graph", hbm_limit="512M")
def test_a_graph_is_correct_and_not_tiered(run, native):
    assert run.results == native.results
    assert "not tiered" in run.stderr


@job("brief_training", {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}, hbm_limit="1G")
def test_expandable_segments_are_correct_and_not_tiered(run, native):
    assert run.results == native.results
    assert "not tiered" in run.stderr


@job("exhaustion", hbm_limit="512M", host_limit="1G")
def test_full_tiers_raise_an_error_that_the_program_survives(run):
    assert run.results["refused"]
    assert 512 * MIB < len(run.results["intact"]) * 64 * MIB <= 512 * MIB + GIB
    assert all(run.results["intact"])
    assert run.results["afterwards"] == 6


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
