/* A training job that needs twice its device, and the same job where it fits. */
#include "tests/support/paging.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEPS (is_sanitized() ? "--steps=3" : "--steps=4")
#define TRAIN(...) STRINGS("train_loop", "--layers=16", STEPS, "--segment=4", __VA_ARGS__)
#define PLAIN TRAIN("--scale=100")
#define JITTER "TSEMU_JITTER_US=300"

#define DEVICE_BYTES TS_MIB(64)

static void assert_paged(struct child *child)
{
    assert_said(child, "is full", 1);
    assert_said(child, "idle memory now spills to host", 1);
    assert_true(log_says_spilled(child));
    assert_true(child_moved(child, "hbm", "host") > 0);
    assert_true(child_moved(child, "host", "hbm") > 0);
}

static void assert_pages_right(struct child *child, const char *const *argv)
{
    run_right(child, argv, STRINGS(JITTER));
    assert_paged(child);
}

static uint64_t figure_of_job(const char *name)
{
    const char *line = strstr(unlimited_output(TRAIN("--figures")), name);

    assert_non_null(line);
    return line ? strtoull(line + strlen(name), NULL, 10) : 0;
}

PAGING_CASE(the_job_needs_twice_the_device_and_dies_without_tiershim)
{
    assert_true(figure_of_job("peak_live_bytes") >= 2 * DEVICE_BYTES * 95 / 100);
    child_run(child, .argv = PLAIN, .env = STRINGS("TSEMU_HBM=64M"));
    child_assert_status(child, OUT_OF_MEMORY);
}

PAGING_CASE(it_finishes_with_the_same_bytes_and_says_what_that_cost)
{
    uint64_t overflow = figure_of_job("peak_reserved_bytes") - DEVICE_BYTES;

    run_right(child, PLAIN, NULL);
    assert_paged(child);

    /* Hashes would add launches, and kept copies an allowance that is vast at this scale. */
    run_right(child, PLAIN, STRINGS("TIERSHIM_SKIP_UNCHANGED=0"));
    assert_paged(child);
    assert_said(child, "tiershim: spilled: at most", 1);
    assert_said(child, "tiershim: moved", 1);
    assert_said(child, "tiershim: launches waited", 1);
    assert_true(child_log_number(child, "/drops/bytes") > 0);
    assert_true(child_log_number(child, "/waits/count") > 0);
    assert_int_equal(child_log_number(child, "/launches"),
                     child_emulator_calls(child, "cuLaunchKernel"));
    assert_int_equal(child_log_number(child, "/tiers/host/held_bytes"), 0);

    /* The store grows by 32 MiB, which is much at this scale. */
    uint64_t pinned = child_emulator_figure(child, "peak_host_bytes");
    assert_in_range(pinned, overflow / 2, overflow * 3 / 2 + TS_MIB(32));
    assert_in_range(child_log_number(child, "/tiers/host/pinned_peak_bytes"),
                    child_tier_peak(child, "host"), pinned);
}

PAGING_CASE(timing_does_not_change_the_result)
{
    for (int seed = 2; seed < (is_sanitized() ? 3 : 5); seed++) {
        char setting[32];

        snprintf(setting, sizeof setting, "TSEMU_SEED=%d", seed);
        run_right(child, PLAIN, STRINGS("TSEMU_JITTER_US=1000", setting));
        assert_paged(child);
    }
}

PAGING_CASE(hbm_limit_holds_in_bytes_and_in_percent)
{
    for (const char *const *limit = STRINGS("TIERSHIM_HBM_LIMIT=64M", "TIERSHIM_HBM_LIMIT=25%");
         *limit; limit++) {
        run_right(child, PLAIN, STRINGS("TSEMU_HBM=256M", *limit));
        assert_paged(child);
        assert_int_equal(child_log_number(child, "/devices/0/limit_bytes"), DEVICE_BYTES);
        assert_in_range(child_emulator_figure(child, "peak_hbm_bytes"), DEVICE_BYTES * 3 / 4,
                        DEVICE_BYTES);
        assert_in_range(child_tier_peak(child, "hbm"), DEVICE_BYTES * 3 / 4, DEVICE_BYTES);
    }
}

PAGING_CASE(safe_mode_uses_host_memory_in_place)
{
    run_right(child, PLAIN, STRINGS("TIERSHIM_MODE=safe", JITTER));
    assert_said(child, "is full", 1);
    assert_said(child, "(safe mode)", 1);
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
    assert_int_equal(child_log_number(child, "/drops/bytes"), 0);
}

PAGING_CASE(it_works_without_context_events)
{
    run_right(child, PLAIN, STRINGS("TSEMU_HIDE=cuCtxRecordEvent", JITTER));
    assert_paged(child);
    assert_int_equal(child_emulator_calls(child, "cuCtxRecordEvent"), 0);
}

PAGING_CASE(it_works_without_parameter_info_and_says_that_this_is_slow)
{
    run_right(child, PLAIN, STRINGS("TSEMU_HIDE=cuFuncGetParamInfo,cuKernelGetParamInfo"));
    assert_said(child, "cannot describe a kernel's arguments", 1);
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
}

PAGING_CASE(a_job_that_fits_moves_nothing_and_is_not_fenced)
{
    for (const char *const *mode =
             STRINGS("TIERSHIM_MODE=auto", "TIERSHIM_MODE=page", "TIERSHIM_MODE=safe");
         *mode; mode++) {
        run_right(child, PLAIN, STRINGS("TSEMU_HBM=256M", *mode));
        assert_nothing_spilled(child);
        assert_said(child, "\n", 1);
        assert_true(child_log_number(child, "/managed/allocations") > 0);
        assert_int_equal(child_log_number(child, "/drops/bytes"), 0);
        assert_int_equal(child_log_number(child, "/waits/count"), 0);
        for (const char *const *call =
                 STRINGS("cuEventRecord", "cuCtxRecordEvent", "cuEventQuery", "cuStreamCreate");
             *call; call++)
            assert_int_equal(child_emulator_calls(child, *call), 0);
        assert_int_equal(child_emulator_figure(child, "hbm_bytes"), 0);
        assert_int_equal(child_emulator_figure(child, "live_reservations"), 0);
    }
}

PAGING_CASE(observe_records_and_changes_nothing)
{
    run_right(child, PLAIN,
              STRINGS("TIERSHIM_MODE=observe", "TSEMU_HBM=256M", "TIERSHIM_HBM_LIMIT=64M"));
    assert_nothing_spilled(child);
    assert_int_equal(child_emulator_calls(child, "cuMemCreate"), 0);
    assert_int_equal(child_tier_allocations(child, "hbm"),
                     child_emulator_calls(child, "cuMemAlloc_v2"));
    assert_int_equal(child_tier_peak(child, "hbm"), child_emulator_figure(child, "peak_hbm_bytes"));
    assert_true(child_copied(child, "hbm", "cpu") > 0);

    run_paged(child, PLAIN, STRINGS("TIERSHIM_MODE=observe"));
    child_assert_status(child, OUT_OF_MEMORY);
}

PAGING_CASE(off_does_nothing)
{
    run_right(child, PLAIN,
              STRINGS("TIERSHIM_MODE=off", "TSEMU_HBM=256M", "TIERSHIM_HBM_LIMIT=64M"));
    assert_string_equal(child->err, "");
    assert_int_equal(child_log_files(child, "", NULL), 0);
    assert_int_equal(child_emulator_calls(child, "cuMemCreate"), 0);

    run_paged(child, PLAIN, STRINGS("TIERSHIM_MODE=off"));
    child_assert_status(child, OUT_OF_MEMORY);
}

/* These options change the layout and the streams, and not the hash. */

PAGING_CASE(without_reports_auto_is_safe_and_says_so)
{
    run_paged(child, TRAIN("--no-reports"), STRINGS(JITTER));
    assert_as_unlimited(child, PLAIN);
    assert_said(child, "is full", 1);
    assert_said(child, "reports no tensors", 1);
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
    assert_int_equal(child_log_number(child, "/drops/bytes"), 0);
}

PAGING_CASE(without_reports_page_mode_pages_whole_blocks)
{
    run_paged(child, TRAIN("--no-reports"), STRINGS("TIERSHIM_MODE=page", JITTER));
    assert_as_unlimited(child, PLAIN);
    assert_paged(child);
    assert_int_equal(child_log_number(child, "/drops/bytes"), 0);
}

PAGING_CASE(with_a_side_stream)
{
    run_paged(child, TRAIN("--side-stream"), STRINGS("TSEMU_JITTER_US=1000"));
    assert_as_unlimited(child, PLAIN);
    assert_paged(child);
}

PAGING_CASE(with_threads)
{
    assert_pages_right(child, TRAIN("--threads=3", "--side-stream"));
}

PAGING_CASE(with_ragged_batches)
{
    assert_pages_right(child, TRAIN("--ragged"));
}

/* Segments of many sizes, so that frames are released and made all the time. */
#define CHURNING TRAIN("--ragged", "--scale=200", "--segment=2", "--layers=12", "--steps=14")

PAGING_CASE(new_frames_learn_to_wait_for_the_drivers_wiping_and_reuse_addresses)
{
    run_right(child, CHURNING, STRINGS("TSEMU_SCRUB_US=100"));
    assert_paged(child);

    uint64_t created = child_emulator_calls(child, "cuMemCreate");
    uint64_t reserved_for_aliases = child_emulator_calls(child, "cuMemAddressReserve") -
                                    child_log_number(child, "/managed/allocations");

    assert_true(created > 200);
    assert_in_range(child_emulator_figure(child, "scrub_stalls"), 0, 24);
    assert_true(reserved_for_aliases < created / 4);
}

PAGING_CASE(with_accumulation)
{
    assert_pages_right(child, TRAIN("--accumulate=2", "--steps=2"));
}

PAGING_CASE(with_the_host_running_ahead)
{
    assert_pages_right(child, TRAIN("--no-sync"));
}

PAGING_CASE(with_tensors_of_several_pieces)
{
    run_right(child, TRAIN("--big=2", "--layers=8", "--steps=2"),
              STRINGS("TSEMU_HBM=232M", JITTER));
    assert_paged(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(the_job_needs_twice_the_device_and_dies_without_tiershim),
        PAGING_TEST(it_finishes_with_the_same_bytes_and_says_what_that_cost),
        PAGING_TEST(timing_does_not_change_the_result),
        PAGING_TEST(hbm_limit_holds_in_bytes_and_in_percent),
        PAGING_TEST(safe_mode_uses_host_memory_in_place),
        PAGING_TEST(it_works_without_context_events),
        PAGING_TEST(it_works_without_parameter_info_and_says_that_this_is_slow),
        PAGING_TEST(a_job_that_fits_moves_nothing_and_is_not_fenced),
        PAGING_TEST(observe_records_and_changes_nothing),
        PAGING_TEST(off_does_nothing),
        PAGING_TEST(without_reports_auto_is_safe_and_says_so),
        PAGING_TEST(without_reports_page_mode_pages_whole_blocks),
        PAGING_TEST(with_a_side_stream),
        PAGING_TEST(with_threads),
        PAGING_TEST(with_ragged_batches),
        PAGING_TEST(new_frames_learn_to_wait_for_the_drivers_wiping_and_reuse_addresses),
        PAGING_TEST(with_accumulation),
        PAGING_TEST(with_the_host_running_ahead),
        PAGING_TEST(with_tensors_of_several_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
