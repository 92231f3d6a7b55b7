/* Each driver call that the pager makes fails, once or for good. The program then gets the right
 * bytes or an error: never wrong bytes, a fault, a crash or a hang. */
#include "tests/support/paging.h"

#include <stdio.h>
#include <string.h>

#define CHURN STRINGS("tiers", "churn")

enum { NO_MEMORY = 2, UNKNOWN = 999, POSITIONS = 3 };

/* The job makes each of these calls at least as often as its positions say, whatever the timing. */
static const struct call {
    const char *name;
    int code;
    unsigned positions[POSITIONS];
} calls[] = {
    {"cuMemCreate", NO_MEMORY, {7, 1, 10}},
    {"cuMemCreate", UNKNOWN, {6, 9}},
    {"cuMemAddressReserve", NO_MEMORY, {7, 2, 11}},
    {"cuMemMap", NO_MEMORY, {12, 6, 21}},
    {"cuMemSetAccess", NO_MEMORY, {13, 6, 22}},
    {"cuMemUnmap", UNKNOWN, {5, 1, 14}},
    {"cuMemRelease", UNKNOWN, {1, 4}},
    {"cuMemAddressFree", UNKNOWN, {1}},
    {"cuMemGetInfo_v2", UNKNOWN, {1, 6}},
    {"cuMemHostRegister_v2", NO_MEMORY, {1}},
    {"cuMemHostGetDevicePointer_v2", UNKNOWN, {1}},
    {"cuStreamCreate", NO_MEMORY, {2, 1}},
    {"cuMemcpyAsync", UNKNOWN, {6, 1, 13}},
    {"cuEventCreate", NO_MEMORY, {2, 1}},
    {"cuEventRecord", UNKNOWN, {40, 1, 90}},
    {"cuCtxRecordEvent", UNKNOWN, {1}},
    {"cuEventQuery", UNKNOWN, {40, 1, 90}},
    {"cuCtxPushCurrent_v2", UNKNOWN, {2, 1}},
    {"cuCtxSynchronize", UNKNOWN, {1}},
};

/* Returns whether the program finished. */
static bool run_failing(struct child *child, const struct call *call, unsigned position,
                        const char *onwards)
{
    char setting[96];

    snprintf(setting, sizeof setting, "TSEMU_FAIL=%s:%u%s:%d", call->name, position, onwards,
             call->code);
    run_paged(child, CHURN, STRINGS("TSEMU_HBM=20M", setting));
    if (child->status == DRIVER_ERROR || child->status == OUT_OF_MEMORY) {
        assert_said(child, "tiers: ", 1);
        assert_said(child, "faulted", 0);
    } else {
        assert_as_unlimited(child, CHURN);
    }
    if (child_emulator_calls(child, call->name) < position)
        fail_msg("%s: the job never got that far", setting);
    return child->status == 0;
}

PAGING_CASE(the_job_makes_every_kind_of_move)
{
    run_right(child, CHURN, STRINGS("TSEMU_HBM=20M"));
    assert_true(child_moved(child, "hbm", "host") > 0);
    assert_true(child_moved(child, "host", "hbm") > 0);
    assert_true(child_log_number(child, "/drops/bytes") > 0);
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
}

PAGING_CASE(a_call_fails_once)
{
    size_t positions = is_sanitized() ? 1 : POSITIONS, runs = 0, finished = 0;

    for (const struct call *call = calls; call < calls + COUNT(calls); call++)
        for (size_t i = 0; i < positions && call->positions[i]; i++, runs++)
            finished += run_failing(child, call, call->positions[i], "");
    /* Only a failure inside the program's own allocation or free has to reach the program. */
    assert_in_range(finished, runs * 3 / 4, runs);
}

PAGING_CASE(a_call_fails_for_good)
{
    for (const struct call *call = calls; call < calls + COUNT(calls); call++)
        run_failing(child, call, call->positions[0], "-");
}

/* The program checks its data after each failure. A leaked frame must not shrink the device. */
static void fail_calls_during(struct child *child, const char *move, const char *mode,
                              const char *const *surely_failed)
{
    const char *argv[8] = {"faults", "failing_calls", move, is_sanitized() ? "1" : "2"};

    for (size_t i = 0; surely_failed[i]; i++) {
        assert_true(4 + i + 1 < COUNT(argv));
        argv[4 + i] = surely_failed[i];
    }
    run_rigged(child, argv, STRINGS("TSEMU_HBM=1G", "TIERSHIM_HBM_LIMIT=16M", mode));
    assert_as_unlimited(child, argv);
    for (; *surely_failed; surely_failed++)
        child_assert_contains(child, child->err, *surely_failed);
}

PAGING_CASE(data_outlasts_failing_evictions_and_loads)
{
    fail_calls_during(child, "0", NULL, STRINGS("cuMemMap", "cuMemUnmap", "cuMemcpyAsync"));
}

PAGING_CASE(and_drops)
{
    fail_calls_during(child, "1", NULL, STRINGS("cuMemMap", "cuMemUnmap"));
    assert_true(child_log_number(child, "/drops/bytes") > 0);
}

PAGING_CASE(and_moves_into_place_and_back)
{
    fail_calls_during(child, "2", NULL, STRINGS("cuMemCreate", "cuMemMap", "cuMemcpyAsync"));
}

PAGING_CASE(and_the_exchanges_of_safe_mode)
{
    fail_calls_during(child, "2", "TIERSHIM_MODE=safe", STRINGS("cuMemCreate", "cuMemUnmap"));
}

PAGING_CASE(and_allocations_and_frees)
{
    fail_calls_during(child, "3", NULL, STRINGS("cuMemAddressReserve", "cuMemAddressFree"));
}

/* From each place where tiershim asks for them in turn. */
PAGING_CASE(the_c_library_has_no_memory_or_thread_to_give)
{
    const char *const *argv = STRINGS("faults", "short_job");
    unsigned place = 1;

    for (bool was_reached = true; was_reached; place++) {
        char setting[32];

        snprintf(setting, sizeof setting, "TSRIG_FAIL=%u%s", place, place % 3 ? "" : "-");
        run_rigged(child, argv, STRINGS("TSEMU_HBM=20M", setting));
        if (child->status == OUT_OF_MEMORY)
            assert_said(child, "faults: ", 1);
        else
            assert_as_unlimited(child, argv);
        was_reached = strstr(child->err, "rig: failed");
    }
    assert_true(place > 20);
}

PAGING_CASE(a_lowered_cgroup_limit_gives_out_of_memory_and_is_never_reached)
{
    const char *const *argv = STRINGS("faults", "lowered_limit");

    run_rigged(child, argv, STRINGS("TSEMU_HBM=20M"));
    assert_as_unlimited(child, argv);
    assert_said(child, "refused below the limit", 1);
    assert_said(child, "cgroup limits included", 1);
}

/* As on a NUMA node without processors. Two blocks fit HBM. */
PAGING_CASE(a_driver_that_refuses_host_memory_is_named)
{
    run_paged(child, STRINGS("tiers", "blocks", "8192", "8192", "8192"),
              STRINGS("TSEMU_HBM=20M", "TSEMU_FAIL=cuMemCreate:3-:1"));
    child_assert_status(child, OUT_OF_MEMORY);
    assert_said(child, "cannot map host memory of NUMA node 0 (CUDA_ERROR_INVALID_VALUE)", 1);
}

PAGING_CASE(free_memory_does_not_rise_with_a_move)
{
    for (const char *const *mode = STRINGS("TIERSHIM_MODE=auto", "TIERSHIM_MODE=safe"); *mode;
         mode++) {
        run_right(child, STRINGS("faults", "free_memory"), STRINGS("TSEMU_HBM=20M", *mode));
        assert_true(log_says_spilled(child));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(the_job_makes_every_kind_of_move),
        PAGING_TEST(a_call_fails_once),
        PAGING_TEST(a_call_fails_for_good),
        PAGING_TEST(data_outlasts_failing_evictions_and_loads),
        PAGING_TEST(and_drops),
        PAGING_TEST(and_moves_into_place_and_back),
        PAGING_TEST(and_the_exchanges_of_safe_mode),
        PAGING_TEST(and_allocations_and_frees),
        PAGING_TEST(the_c_library_has_no_memory_or_thread_to_give),
        PAGING_TEST(a_lowered_cgroup_limit_gives_out_of_memory_and_is_never_reached),
        PAGING_TEST(a_driver_that_refuses_host_memory_is_named),
        PAGING_TEST(free_memory_does_not_rise_with_a_move),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
