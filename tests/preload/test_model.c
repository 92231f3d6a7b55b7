/* Short runs of tests/model: random programs, whose every result must be that of an unlimited run.
 * `make soak` is the long form. */
#include "tests/support/paging.h"

#include <stdlib.h>
#include <string.h>

#define STEPS (is_sanitized() ? "100" : "240")
#define ONE_DEVICE STRINGS("model", "--seed", "1", "--threads", "3", "--steps", STEPS)
#define TWO_DEVICES \
    STRINGS("model", "--seed", "2", "--threads", "4", "--devices", "2", "--steps", STEPS)

#define ROOMY "TSEMU_HBM=1G"
#define TIGHT ROOMY, "TIERSHIM_HBM_LIMIT=48M"
#define JITTER "TSEMU_JITTER_US=500"

/* The program saw for itself that memory from each route had left HBM. */
static void assert_found_away(const struct child *child, const char *const *routes)
{
    child_assert_contains(child, child->err, "found out of hbm:");
    for (const char *line = strstr(child->err, "found out of hbm:"); *routes; routes++) {
        const char *route = strstr(line, *routes);

        if (!route || strtoul(route + strlen(*routes), NULL, 10) == 0)
            fail_msg("no %s memory was %s", *routes, line);
    }
}

static void assert_paged(struct child *child)
{
    assert_true(child_moved(child, "hbm", "host") > 0);
    assert_true(child_moved(child, "host", "hbm") > 0);
    assert_true(child_log_number(child, "/drops/bytes") > 0);
    /* Distrust would keep the results right, and hide every mistake about dead memory. */
    assert_said(child, "do not add up", 0);
    assert_null(strstr(child->out, " 0 replays"));
}

static void assert_used_in_place(struct child *child)
{
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
}

PAGING_CASE(a_random_program_that_fits_is_left_alone)
{
    run_right(child, ONE_DEVICE, STRINGS(ROOMY));
    assert_false(log_says_spilled(child));
    assert_int_equal(child_moved(child, NULL, NULL), 0);
}

PAGING_CASE(a_random_program_is_right_in_auto_mode)
{
    run_right(child, ONE_DEVICE, STRINGS(TIGHT, JITTER));
    assert_paged(child);
    assert_used_in_place(child);
}

PAGING_CASE(a_random_program_is_right_in_safe_mode)
{
    run_right(child, ONE_DEVICE, STRINGS(TIGHT, JITTER, "TIERSHIM_MODE=safe"));
    assert_used_in_place(child);
    assert_int_equal(child_log_number(child, "/drops/bytes"), 0);
}

/* There is no lack of room, so the setting decides what moves, and it moves every route. */
PAGING_CASE(a_random_program_is_right_under_stress)
{
    run_right(child, ONE_DEVICE, STRINGS(ROOMY, JITTER, "TIERSHIM_MODE=page", "TIERSHIM_STRESS=1"));
    assert_paged(child);
    assert_found_away(child,
                      STRINGS("plain", "pitched", "tensor", "expandable", "pooled", "mapped"));
}

PAGING_CASE(a_random_program_is_right_in_page_mode_on_two_devices)
{
    run_right(child, TWO_DEVICES, STRINGS(TIGHT, JITTER, "TIERSHIM_MODE=page"));
    assert_paged(child);
}

/* Small allocations, which are the driver's, compete for the room. During a capture they have only
 * the reserve, whose default is next to nothing on so small a device. */
PAGING_CASE(a_random_program_is_right_on_two_full_devices)
{
    run_right(child, TWO_DEVICES, STRINGS("TSEMU_HBM=80M", "TIERSHIM_HBM_RESERVE=24M"));
    assert_paged(child);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(a_random_program_that_fits_is_left_alone),
        PAGING_TEST(a_random_program_is_right_in_auto_mode),
        PAGING_TEST(a_random_program_is_right_in_safe_mode),
        PAGING_TEST(a_random_program_is_right_under_stress),
        PAGING_TEST(a_random_program_is_right_in_page_mode_on_two_devices),
        PAGING_TEST(a_random_program_is_right_on_two_full_devices),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
