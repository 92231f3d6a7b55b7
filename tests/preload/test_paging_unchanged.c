/* Evictions without a copy. tests/programs/unchanged.c has the scenarios. */
#include "tests/support/paging.h"

#define UNCHANGED(...) STRINGS("unchanged", __VA_ARGS__)
#define SMALL "TSEMU_HBM=32M"
#define NO_KERNEL "cannot run the kernel that finds unchanged memory"

/* All of the weights, and the least that a round over them must load. */
#define WEIGHTS TS_MIB(48)
#define OVERFLOW TS_MIB(16)

static uint64_t spared(struct child *child, const char *tier)
{
    return child_tier_tally(child, tier, "unchanged", "bytes");
}

/* A check that is late is given up, and a busy machine can make any of them late. So no case
 * counts on every one. */
PAGING_CASE(memory_that_is_only_read_stops_being_written_back)
{
    run_right(child, UNCHANGED("reading", "30"), STRINGS(SMALL));
    assert_true(child_moved(child, "host", "hbm") >= 30 * OVERFLOW);
    assert_true(spared(child, "host") > child_moved(child, "hbm", "host"));
    assert_said(child, " to host without a copy", 1);

    run_right(child, UNCHANGED("reading", "12"),
              STRINGS(SMALL, "TIERSHIM_CXL_NODES=0", "TIERSHIM_SPILL=cxl"));
    assert_true(spared(child, "cxl") > 0);
    assert_int_equal(spared(child, "host"), 0);
}

PAGING_CASE(the_setting_turns_it_off)
{
    run_right(child, UNCHANGED("reading", "12"), STRINGS(SMALL, "TIERSHIM_SKIP_UNCHANGED=0"));
    assert_int_equal(spared(child, "host"), 0);
    assert_true(child_moved(child, "hbm", "host") >= 12 * OVERFLOW);
    assert_int_equal(child_emulator_calls(child, "cuStreamCreateWithPriority"), 0);
}

PAGING_CASE(memory_that_keeps_changing_is_soon_left_unhashed)
{
    const char *const *argv = UNCHANGED("writing", "30");

    run_right(child, argv, STRINGS(SMALL, "TIERSHIM_SKIP_UNCHANGED=0"));

    uint64_t own_launches = child_emulator_calls(child, "cuLaunchKernel");

    run_right(child, argv, STRINGS(SMALL));
    assert_int_equal(child_log_number(child, "/launches"), own_launches);
    /* Reading the weights back at the end changes none. */
    assert_true(spared(child, "host") <= WEIGHTS);
    assert_in_range(child_emulator_calls(child, "cuLaunchKernel") - own_launches, 1,
                    child_moved(child, "hbm", "host") / TS_MIB(4) / 3);
}

PAGING_CASE(a_change_of_one_byte_by_any_route_is_written_back)
{
    run_right(child, UNCHANGED("small_changes"), STRINGS(SMALL));
    assert_true(spared(child, "host") > 0);
    run_right(child, UNCHANGED("small_changes"), STRINGS(SMALL, "TSEMU_JITTER_US=300"));
}

/* One more tensor would be refused, with or without kept copies. */
PAGING_CASE(kept_copies_give_way_to_new_tensors_and_to_the_limit)
{
    run_right(child, UNCHANGED("replacing", "18"), STRINGS(SMALL, "TIERSHIM_HOST_LIMIT=192M"));
    assert_true(spared(child, "host") > 0);
    assert_true(child_log_number(child, "/tiers/host/pinned_peak_bytes") <= TS_MIB(192));
}

PAGING_CASE(a_kernel_that_cannot_be_loaded_or_fails_its_trial_is_not_used)
{
    run_right(child, UNCHANGED("reading", "8"),
              STRINGS(SMALL, "TSEMU_FAIL=cuStreamCreateWithPriority:1-:2"));
    assert_said(child, NO_KERNEL, 1);
    assert_int_equal(spared(child, "host"), 0);

    run_right(child, UNCHANGED("miscompiled", "0"), STRINGS(SMALL));
    assert_said(child, NO_KERNEL " (its trial run failed)", 1);
    assert_int_equal(spared(child, "host"), 0);
}

/* The mover can be the first to hear of a program's fault, as it loads the kernel or pins memory
 * for a slab or for the kernel's results. */
PAGING_CASE(a_fault_is_not_blamed_on_the_kernel_or_on_pinning)
{
    for (const char *const *fault = STRINGS("TSEMU_FAIL=cuStreamCreateWithPriority:1-:700",
                                            "TSEMU_FAIL=cuMemHostRegister_v2:1:700",
                                            "TSEMU_FAIL=cuMemHostRegister_v2:2:700",
                                            "TSEMU_FAIL=cuMemHostRegister_v2:3:700");
         *fault; fault++) {
        run_right(child, UNCHANGED("reading", "8"), STRINGS(SMALL, *fault));
        assert_said(child, "cannot", 0);
    }
}

PAGING_CASE(a_kernel_that_gives_no_whole_answer_in_time_means_a_copy)
{
    const char *const ailments[] = {"silent", "half_done", "late"};

    for (size_t i = 0; i < COUNT(ailments); i++) {
        run_right(child, UNCHANGED(ailments[i], "8"), STRINGS(SMALL));
        assert_true(spared(child, "host") > 0);
    }
}

/* The control for the cases above: no real kernel changes after its trial. */
PAGING_CASE(the_scenarios_show_a_lost_write)
{
    const char *const *argv = UNCHANGED("miscompiled", "8");

    run_paged(child, argv, STRINGS(SMALL));
    child_assert_status(child, 0);
    assert_string_not_equal(child->out, unlimited_output(argv));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(memory_that_is_only_read_stops_being_written_back),
        PAGING_TEST(the_setting_turns_it_off),
        PAGING_TEST(memory_that_keeps_changing_is_soon_left_unhashed),
        PAGING_TEST(a_change_of_one_byte_by_any_route_is_written_back),
        PAGING_TEST(kept_copies_give_way_to_new_tensors_and_to_the_limit),
        PAGING_TEST(a_kernel_that_cannot_be_loaded_or_fails_its_trial_is_not_used),
        PAGING_TEST(a_fault_is_not_blamed_on_the_kernel_or_on_pinning),
        PAGING_TEST(a_kernel_that_gives_no_whole_answer_in_time_means_a_copy),
        PAGING_TEST(the_scenarios_show_a_lost_write),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
