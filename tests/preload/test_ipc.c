/* CUDA IPC between processes. tests/programs/ipc.c has the scenarios. */
#include "tests/support/paging.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define IPC(...) STRINGS("ipc", __VA_ARGS__)

PAGING_CASE(a_tensor_that_is_paged_out_is_shared_and_stays_though_reported_dead)
{
    run_right(child, IPC("tensor"), STRINGS("TIERSHIM_STRESS=1", "TSEMU_JITTER_US=500"));
    assert_said(child, "victim: unmapped\n", 1);
    assert_said(child, "shared: hbm\n", 1);
}

PAGING_CASE(the_receiver_need_not_be_paging)
{
    for (const char *const *change =
             STRINGS("GUEST_ENV=TIERSHIM_MODE=off", "GUEST_ENV=TIERSHIM_MODE=observe");
         *change; change++)
        run_right(child, IPC("block", "34"), STRINGS(*change));
    assert_said(child, "capable: 1\n", 1);
}

PAGING_CASE(pieces_in_place_are_shared_too)
{
    run_right(child, IPC("block", "70"), NULL);
    assert_said(child, "block: mixed\n", 1);
    assert_said(child, "capable: 0\n", 1);
}

PAGING_CASE(more_pieces_than_one_message_takes)
{
    run_right(child, IPC("block", "512"), STRINGS("TSEMU_HBM=1G"));
}

PAGING_CASE(fewer_free_descriptors_than_pieces)
{
    run_right(child, IPC("few_descriptors"), STRINGS("TSEMU_HBM=1G"));
}

PAGING_CASE(memory_that_its_exporter_frees_is_not_reused_under_an_importer)
{
    run_right(child, IPC("freed"), NULL);
    assert_said(child, "has freed it", 1);
}

PAGING_CASE(the_end_of_a_context_closes_what_it_opened)
{
    run_right(child, IPC("context_end"), NULL);
    run_right(child, IPC("context_end"), STRINGS("GUEST_ENV=TIERSHIM_MODE=off"));
}

PAGING_CASE(a_close_waits_for_work_without_spoiling_a_capture)
{
    run_paged(child, IPC("close_beside_a_capture"), STRINGS("TSEMU_JITTER_US=5000"));
    child_assert_status(child, 0);
    assert_said(child, "faulted", 0);
}

PAGING_CASE(a_killed_exporter_leaves_no_socket_even_in_its_child)
{
    run_right(child, IPC("killed_exporter"), NULL);
    assert_said(child, "has ended", 1);
}

PAGING_CASE(threads_may_open_and_close_while_the_exporter_frees)
{
    run_paged(child, IPC("race_with_free"), NULL);
    child_assert_status(child, 0);
}

PAGING_CASE(peers_reach_what_was_opened)
{
    run_right(child, IPC("peers"), NULL);
    run_right(child, IPC("peers"), STRINGS("GUEST_ENV=TIERSHIM_MODE=off"));
}

PAGING_CASE(a_receiver_without_tiershim_gets_an_error_unless_a_rule_avoids_it)
{
    const char *const *env = STRINGS("GUEST_ENV=LD_PRELOAD");

    run_right(child, IPC("offer"), env);
    assert_said(child, "get: 0\nopen: 1\n", 1);

    child_write_file(child, "tiershim.conf", "[rule shared]\nplace = hbm\n");
    run_right(child, IPC("offer"), env);
    assert_said(child, "get: 0\nopen: 0\n", 1);
}

static void assert_refusal_names_the_rule(struct child *child, const char *const *env,
                                          const char *cause)
{
    run_paged(child, IPC("offer"), env);
    child_assert_status(child, 0);
    assert_said(child, "get: 1\n", 1);
    assert_said(child, cause, 1);
    assert_said(child, "`place = hbm`", 1);
}

PAGING_CASE(what_cannot_be_shared_is_refused_with_the_remedy)
{
    assert_refusal_names_the_rule(child, STRINGS("TSEMU_FAIL=cuMemExportToShareableHandle:1-:801"),
                                  "NOT_SUPPORTED");
    /* The frame is made without the handle type, at the second attempt. */
    assert_refusal_names_the_rule(child, STRINGS("TSEMU_FAIL=cuMemCreate:1:801"), "INVALID_VALUE");

    child_write_file(child, "tiershim.conf", "[rule far]\nplace = host\n");
    assert_refusal_names_the_rule(child, NULL, "placed in the host");
}

PAGING_CASE(a_failure_in_the_importer_is_the_drivers_own)
{
    for (const char *const *call = STRINGS("cuMemAddressReserve", "cuMemImportFromShareableHandle",
                                           "cuMemMap", "cuMemSetAccess");
         *call; call++) {
        char change[128];

        snprintf(change, sizeof change, "GUEST_ENV=TSEMU_FAIL=%s:1:800", *call);
        run_right(child, IPC("offer"), STRINGS(change));
        assert_said(child, "open: 800\n", 1);
    }
}

PAGING_CASE(only_what_the_driver_would_share_is_shared)
{
    run_right(child, IPC("other_routes"), NULL);
    assert_said(child, "place = hbm", 0);
}

PAGING_CASE(the_server_starts_with_the_first_export_and_survives_bad_requests)
{
    run_paged(child, IPC("bad_requests"), NULL);
    child_assert_status(child, 0);
    child_assert_contains(child, child->out,
                          "new threads 1, files 1, inherited 0\n"
                          "short -1\nguessed 1\nnewer 2\nbeyond 3\ngood 0\n");
}

PAGING_CASE(neither_side_deals_with_another_user)
{
    if (geteuid() != 0) {
        print_message("only root can change its user\n");
        skip();
    }
    run_paged(child, IPC("another_user"), NULL);
    child_assert_status(child, 0);
    child_assert_contains(child, child->out, "open: 400\nanswered: 0\n");
    assert_said(child, "belongs to another user", 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(a_tensor_that_is_paged_out_is_shared_and_stays_though_reported_dead),
        PAGING_TEST(the_receiver_need_not_be_paging),
        PAGING_TEST(pieces_in_place_are_shared_too),
        PAGING_TEST(more_pieces_than_one_message_takes),
        PAGING_TEST(fewer_free_descriptors_than_pieces),
        PAGING_TEST(memory_that_its_exporter_frees_is_not_reused_under_an_importer),
        PAGING_TEST(the_end_of_a_context_closes_what_it_opened),
        PAGING_TEST(a_close_waits_for_work_without_spoiling_a_capture),
        PAGING_TEST(a_killed_exporter_leaves_no_socket_even_in_its_child),
        PAGING_TEST(threads_may_open_and_close_while_the_exporter_frees),
        PAGING_TEST(peers_reach_what_was_opened),
        PAGING_TEST(a_receiver_without_tiershim_gets_an_error_unless_a_rule_avoids_it),
        PAGING_TEST(what_cannot_be_shared_is_refused_with_the_remedy),
        PAGING_TEST(a_failure_in_the_importer_is_the_drivers_own),
        PAGING_TEST(only_what_the_driver_would_share_is_shared),
        PAGING_TEST(the_server_starts_with_the_first_export_and_survives_bad_requests),
        PAGING_TEST(neither_side_deals_with_another_user),
    };

    /* Or each of the many short processes would sleep for a second at its exit. */
    setenv("TSAN_OPTIONS", "atexit_sleep_ms=0", 0);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
