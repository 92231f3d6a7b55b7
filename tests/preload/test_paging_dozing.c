/* Launches that go unread lose nothing by it. tests/programs/dozing.c has the scenarios. */
#include "tests/support/paging.h"

PAGING_CASE(only_launches_in_the_one_context_go_unread)
{
    run_paged(child, STRINGS("dozing", "unusual_launches"), NULL);
    child_assert_status(child, 0);
    assert_said(child, "at first: read\nlater: unread\non a stream: unread\n", 1);
    assert_said(child, "in another context: read\n", 1);
}

PAGING_CASE(an_unread_launch_is_tried_again_for_lack_of_memory_and_counted_once)
{
    run_paged(child, STRINGS("dozing", "unusual_launches"), NULL);
    assert_said(child, "out of memory once: 0\nrefused: 701\n", 1);
    /* The ticker's filling, the ticks, and the new kernels but for the refused one. */
    assert_int_equal(child_log_number(child, "/launches"), 1 + 3000 + 5);
}

/* The journal is filled never, once and several times. */
PAGING_CASE(the_ledger_learns_which_tensors_outlived_a_doze)
{
    const char *const runs[][2] = {{"1", "900"}, {"2", "70000"}, {"3", "127000"}, {"4", "200000"}};

    for (size_t i = 0; i < COUNT(runs); i++) {
        run_right(child, STRINGS("dozing", "churn", runs[i][0], runs[i][1]), NULL);
        assert_said(child, "after the churn: unread\n", 1);
        assert_said(child, "do not add up", 0);
        assert_true(child_moved(child, "hbm", "host") > 0);
    }
}

PAGING_CASE(a_segment_whose_first_tensor_died_in_a_doze_is_dropped_as_dead)
{
    run_paged(child, STRINGS("dozing", "brief_first_tensor"), NULL);
    child_assert_status(child, 0);
    assert_said(child, "after its death: unread\n", 1);
    assert_said(child, "segment: unmapped\n", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(only_launches_in_the_one_context_go_unread),
        PAGING_TEST(an_unread_launch_is_tried_again_for_lack_of_memory_and_counted_once),
        PAGING_TEST(the_ledger_learns_which_tensors_outlived_a_doze),
        PAGING_TEST(a_segment_whose_first_tensor_died_in_a_doze_is_dropped_as_dead),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
