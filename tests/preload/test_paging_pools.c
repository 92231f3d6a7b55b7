/* Stream-ordered allocation under the preload. programs/pools.c has the scenarios. */
#include "tests/support/paging.h"

#include <stdlib.h>
#include <string.h>

#define POOLS(...) STRINGS("pools", __VA_ARGS__)

/* The training loop's tensors are just under the default. */
#define PAGE_ITS_TENSORS "TIERSHIM_MANAGE_ABOVE=1M"

static uint64_t number_said(const struct child *child, const char *label)
{
    assert_said(child, label, 1);
    return strtoull(strstr(child->err, label) + strlen(label), NULL, 10);
}

static uint64_t served_by_the_driver(const struct child *child)
{
    return child_emulator_calls(child, "cuMemAllocAsync");
}

PAGING_CASE(our_pools_pass_the_drivers_conformance_cases)
{
    run_paged(child, STRINGS("tests/emu/test_pools"), NULL);
    child_assert_status(child, 0);
    assert_int_equal(served_by_the_driver(child), 0);
}

/* ---- A training loop ---- */

PAGING_CASE(an_oversized_loop_is_paged)
{
    run_right(child, POOLS("training", "24", "3", "0"), STRINGS(PAGE_ITS_TENSORS));
    assert_true(child_moved(child, "host", "hbm") >= TS_MIB(3 * 32));
    assert_int_equal(child_log_number(child, "/in_place/bytes"), 0);
    assert_said(child, "addresses: repeat", 1);
    assert_int_equal(served_by_the_driver(child), 0);

    run_right(child, POOLS("training", "24", "3", "0"),
              STRINGS(PAGE_ITS_TENSORS, "TIERSHIM_MODE=safe"));
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
}

PAGING_CASE(an_oversized_loop_may_release_its_memory_at_each_step)
{
    run_right(child, POOLS("training", "20", "2", "1"), STRINGS(PAGE_ITS_TENSORS));
    assert_true(log_says_spilled(child));
    assert_int_equal(number_said(child, "reserved: "), 20 * 2 + 2);
}

PAGING_CASE(a_loop_that_fits_moves_nothing_and_only_asks_the_driver_questions)
{
    run_right(child, POOLS("training", "6", "2", "0"), STRINGS(PAGE_ITS_TENSORS));
    uint64_t creations = child_emulator_calls(child, "cuMemCreate");

    run_right(child, POOLS("training", "6", "5", "0"), STRINGS(PAGE_ITS_TENSORS));
    assert_nothing_spilled(child);
    assert_int_equal(child_emulator_calls(child, "cuMemCreate"), creations);
    assert_int_equal(child_emulator_calls(child, "cuEventCreate"), 0);
    assert_int_equal(number_said(child, "reserved: "), 6 * 4 + 6);
    assert_in_range(number_said(child, "driver calls: "), 1, 7);
    /* The loss, the weights, each step's input and three for each layer, and the last one. */
    assert_int_equal(child_tier_allocations(child, "hbm"), 1 + 6 + 5 * (1 + 6 * 3) + 1);
}

/* ---- Stream order ---- */

PAGING_CASE(only_the_freeing_stream_gets_memory_whose_free_is_pending)
{
    for (const char *const *bytes = STRINGS("4096", "4194304"); *bytes; bytes++) {
        run_right(child, POOLS("slow_stream", *bytes), NULL);
        assert_said(child, ": fresh", 5);
        assert_said(child, "same stream: reused", 1);
        assert_said(child, "after its own wait: reused", 1);
    }
}

PAGING_CASE(a_pipeline_between_streams_stops_growing)
{
    for (const char *const *pace = STRINGS("0", "1", "3"); *pace; pace++) {
        run_right(child, POOLS("pipeline", *pace, "4194304"), NULL);
        assert_in_range(number_said(child, "most reserved: "), 4, 16);
        run_right(child, POOLS("pipeline", *pace, "500000"), NULL);
        assert_in_range(number_said(child, "most reserved: "), 2, 8);
    }
    run_right(child, POOLS("pipeline", "1", "4194304"), STRINGS("TSEMU_HIDE=cuCtxRecordEvent"));
    assert_in_range(number_said(child, "most reserved: "), 4, 16);
}

PAGING_CASE(running_ahead_of_the_freeing_stream_does_not_spill)
{
    run_right(child, POOLS("pipeline", "2", "4194304"), STRINGS("TSEMU_JITTER_US=1000"));
    assert_nothing_spilled(child);
    assert_in_range(number_said(child, "most reserved: "), 4, 64);
}

PAGING_CASE(threads_share_a_pool)
{
    run_right(child, POOLS("threads"), STRINGS("TSEMU_JITTER_US=300"));
    run_right(child, POOLS("threads"), STRINGS("TSEMU_JITTER_US=300", "TIERSHIM_HBM_LIMIT=20M"));
    assert_true(log_says_spilled(child));
}

PAGING_CASE(allocating_beside_a_global_capture_does_not_spoil_it)
{
    run_right(child, POOLS("beside_capture"), NULL);
    assert_int_equal(served_by_the_driver(child), 0);
}

/* ---- Full memory ---- */

PAGING_CASE(a_program_goes_on_after_running_out_of_memory)
{
    for (const char *const *mode = STRINGS("TIERSHIM_MODE=auto", "TIERSHIM_MODE=safe"); *mode;
         mode++) {
        run_right(child, POOLS("out_of_memory"), STRINGS("TIERSHIM_HOST_LIMIT=128M", *mode));
        assert_said(child, "error 2 after more than the device holds", 3);
    }
}

PAGING_CASE(idle_memory_goes_before_anything_spills)
{
    for (const char *const *mode = STRINGS("TIERSHIM_MODE=auto", "TIERSHIM_MODE=safe"); *mode;
         mode++) {
        for (const char *const *plain = STRINGS("0", "1"); *plain; plain++) {
            run_right(child, POOLS("outgrown", *plain), STRINGS(*mode));
            assert_nothing_spilled(child);
        }
    }
}

/* ---- Placement and life cycle ---- */

PAGING_CASE(rules_match_each_allocations_own_size)
{
    child_write_file(child, "tiershim.conf",
                     "[rule tiny]\nmax_size = 8K\nplace = host\n"
                     "[rule large]\nmin_size = 8M\nplace = hbm\n");
    run_right(child, POOLS("sizes"), NULL);
    assert_said(child, "tiny: host", 1);
    assert_said(child, "middling: hbm", 1);
    assert_said(child, "not tiered", 0);
    assert_int_equal(served_by_the_driver(child), 2);
    assert_int_equal(child_tier_allocations(child, "host"), 2);
    assert_int_equal(child_tier_allocations(child, "hbm"), 4);
}

PAGING_CASE(what_we_cannot_serve_stays_with_the_driver_and_is_logged)
{
    for (const char *const *why = STRINGS("TIERSHIM_MODE=observe", "TSEMU_HIDE=cuStreamGetId");
         *why; why++) {
        run_right(child, POOLS("sizes"), STRINGS(*why));
        assert_int_equal(served_by_the_driver(child), 6);
        assert_int_equal(child_tier_allocations(child, "hbm"), 6);
    }
    run_right(child, POOLS("exportable"), NULL);
    assert_said(child, "not tiered", 1);
    assert_int_equal(served_by_the_driver(child), 6);
    assert_int_equal(child_tier_allocations(child, "hbm"), 6);
}

PAGING_CASE(allocations_survive_a_reset_and_idle_memory_does_not)
{
    run_right(child, POOLS("reset"), NULL);
    assert_true(log_says_spilled(child));
    assert_int_equal(number_said(child, "reserved: "), 20 * 4 + 2);
}

PAGING_CASE(host_memory_that_ended_with_its_context_is_not_handed_out_again)
{
    child_write_file(child, "tiershim.conf", "[rule tiny]\nmax_size = 8K\nplace = host\n");
    run_right(child, POOLS("leak_across_a_reset"), NULL);
    assert_said(child, "do not outlive their context", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(our_pools_pass_the_drivers_conformance_cases),
        PAGING_TEST(an_oversized_loop_is_paged),
        PAGING_TEST(an_oversized_loop_may_release_its_memory_at_each_step),
        PAGING_TEST(a_loop_that_fits_moves_nothing_and_only_asks_the_driver_questions),
        PAGING_TEST(only_the_freeing_stream_gets_memory_whose_free_is_pending),
        PAGING_TEST(a_pipeline_between_streams_stops_growing),
        PAGING_TEST(running_ahead_of_the_freeing_stream_does_not_spill),
        PAGING_TEST(threads_share_a_pool),
        PAGING_TEST(allocating_beside_a_global_capture_does_not_spoil_it),
        PAGING_TEST(a_program_goes_on_after_running_out_of_memory),
        PAGING_TEST(idle_memory_goes_before_anything_spills),
        PAGING_TEST(rules_match_each_allocations_own_size),
        PAGING_TEST(what_we_cannot_serve_stays_with_the_driver_and_is_logged),
        PAGING_TEST(allocations_survive_a_reset_and_idle_memory_does_not),
        PAGING_TEST(host_memory_that_ended_with_its_context_is_not_handed_out_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
