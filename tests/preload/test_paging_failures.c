/* Each driver call that the pager makes fails, once or for good. The program then gets the right
 * bytes or an error: never wrong bytes, a fault, a crash or a hang. */
#include "tests/support/paging.h"

#include <stdio.h>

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(the_job_makes_every_kind_of_move),
        PAGING_TEST(a_call_fails_once),
        PAGING_TEST(a_call_fails_for_good),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
