/* Copies that are written ahead of an eviction. tests/programs/ahead.c has the scenarios, in each
 * step of which four pieces could be. A busy machine can make the mover miss any of them. */
#include "tests/support/paging.h"

#include <inttypes.h>
#include <stdio.h>

#define AHEAD(...) STRINGS("ahead", __VA_ARGS__)

static uint64_t pieces(struct child *child, const char *tier, const char *figure)
{
    return child_tier_tally(child, tier, figure, "calls");
}

static void assert_written_ahead(struct child *child, const char *tier)
{
    assert_true(pieces(child, tier, "written_ahead") > 0);
    assert_true(pieces(child, tier, "unchanged") > 0);
}

PAGING_CASE(state_whose_last_use_is_a_read_leaves_without_a_copy)
{
    run_right(child, AHEAD("reads_last", "8"), NULL);
    assert_written_ahead(child, "host");

    run_right(child, AHEAD("reads_last", "8"),
              STRINGS("TIERSHIM_CXL_NODES=0", "TIERSHIM_SPILL=cxl"));
    assert_written_ahead(child, "cxl");
    assert_int_equal(pieces(child, "host", "written_ahead"), 0);

    run_right(child, AHEAD("reads_last", "8"), STRINGS("TIERSHIM_SKIP_UNCHANGED=0"));
    assert_int_equal(pieces(child, "host", "written_ahead"), 0);
}

PAGING_CASE(exports_and_comparisons_show_it)
{
    struct child *other = child_new(), *reader = child_new();
    char row[64];

    run_right(child, AHEAD("reads_last", "8"), NULL);
    assert_written_ahead(child, "host");
    snprintf(row, sizeof row, "written_ahead_bytes_total,%" PRIu64 ",",
             child_tier_tally(child, "host", "written_ahead", "bytes"));
    child_run(reader, .argv = STRINGS("tiershim", "report", "--csv", child->log_dir));
    child_assert_contains(reader, reader->out, row);

    run_right(other, AHEAD("reads_last", "8"), STRINGS("TIERSHIM_SKIP_UNCHANGED=0"));
    child_run(reader, .argv = STRINGS("tiershim", "diff", other->log_dir, child->log_dir));
    child_assert_contains(reader, reader->out, "written ahead to host");
    child_free(other);
    child_free(reader);
}

PAGING_CASE(where_it_is_a_write_the_trials_become_rare)
{
    run_right(child, AHEAD("writes_last", "12"), NULL);
    assert_in_range(pieces(child, "host", "written_ahead"), 1, 4 * 12 / 2);
}

PAGING_CASE(a_change_after_the_copy_is_written_back)
{
    run_right(child, AHEAD("sometimes_writes_last", "10"), STRINGS("TSEMU_JITTER_US=100"));
    assert_written_ahead(child, "host");
}

PAGING_CASE(a_piece_stays_whole_when_its_hash_or_a_call_fails)
{
    for (const char *const *name = STRINGS("hashes_go_missing", "calls_fail"); *name; name++) {
        run_right(child, AHEAD(*name, "12"), NULL);
        assert_written_ahead(child, "host");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(state_whose_last_use_is_a_read_leaves_without_a_copy),
        PAGING_TEST(exports_and_comparisons_show_it),
        PAGING_TEST(where_it_is_a_write_the_trials_become_rare),
        PAGING_TEST(a_change_after_the_copy_is_written_back),
        PAGING_TEST(a_piece_stays_whole_when_its_hash_or_a_call_fails),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
