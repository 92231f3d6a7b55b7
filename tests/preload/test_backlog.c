/* The pager keeps its promises when the device lags, and when others have a hand in its memory.
 * tests/programs/backlog.c has the scenarios. */
#include "tests/support/paging.h"

#define BACKLOG(name) STRINGS("backlog", name)

PAGING_CASE(a_long_kernel_does_not_make_a_job_spill)
{
    run_right(child, BACKLOG("fits_after_a_long_kernel"), NULL);
    assert_nothing_spilled(child);
}

PAGING_CASE(a_long_kernel_does_not_fail_an_allocation)
{
    run_right(child, BACKLOG("small_allocation_on_a_busy_device"),
              STRINGS("TSEMU_HBM=1G", "TIERSHIM_HBM_LIMIT=64M"));
    assert_in_range(child_emulator_figure(child, "peak_hbm_bytes"), 1, TS_MIB(64));
}

PAGING_CASE(the_first_eviction_waits_for_other_contexts)
{
    child_run(child, .argv = BACKLOG("read_by_a_peer_when_hbm_first_runs_short"), .preload = true,
              .env = STRINGS("TSEMU_HBM=64M", "TSEMU_DEVICES=2"));
    child_assert_status(child, 0);
    assert_said(child, "victim: unmapped\n", 1);
}

PAGING_CASE(a_tensor_in_a_borrowed_pool_does_not_make_the_rest_dead)
{
    run_right(child, BACKLOG("borrowed_pool"), NULL);
    assert_true(log_says_spilled(child));
    assert_int_equal(child_log_number(child, "/drops/bytes"), 0);
}

PAGING_CASE(nor_when_its_first_report_is_long_past)
{
    run_right(child, STRINGS("backlog", "borrowed_pool", "70000"), NULL);
    assert_true(log_says_spilled(child));
    assert_int_equal(child_log_number(child, "/drops/bytes"), 0);
}

PAGING_CASE(the_first_demotion_goes_by_the_uses_before_it)
{
    for (int hot = 0; hot < 2; hot++) {
        run_right(child, STRINGS("backlog", "first_demotion", hot ? "1" : "0"),
                  STRINGS("TSEMU_HBM=1G", "TIERSHIM_HBM_LIMIT=64M", "TIERSHIM_MODE=safe"));
        assert_said(child, "idle: host\n", 1);
    }
}

PAGING_CASE(contexts_can_end_while_others_allocate)
{
    run_right(child, BACKLOG("contexts_end_while_others_allocate"), NULL);
    assert_int_equal(child_emulator_figure(child, "live_handles"), 0);
}

PAGING_CASE(memory_that_a_passing_failure_put_in_place_comes_back)
{
    run_right(child, BACKLOG("returns_to_hbm"), STRINGS("TSEMU_FAIL=cuMemCreate:1-4:999"));
    assert_int_equal(child_moved(child, "host", "hbm"), TS_MIB(8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(a_long_kernel_does_not_make_a_job_spill),
        PAGING_TEST(a_long_kernel_does_not_fail_an_allocation),
        PAGING_TEST(the_first_eviction_waits_for_other_contexts),
        PAGING_TEST(a_tensor_in_a_borrowed_pool_does_not_make_the_rest_dead),
        PAGING_TEST(nor_when_its_first_report_is_long_past),
        PAGING_TEST(the_first_demotion_goes_by_the_uses_before_it),
        PAGING_TEST(contexts_can_end_while_others_allocate),
        PAGING_TEST(memory_that_a_passing_failure_put_in_place_comes_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
