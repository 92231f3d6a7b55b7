/* A graph's memory is paged like any other, and every replay finds the right bytes.
 * tests/programs/graphs.c has the scenarios. */
#include "tests/support/paging.h"

#define GRAPHS(...) STRINGS("graphs", __VA_ARGS__)
#define JITTER STRINGS("TSEMU_JITTER_US=200")

PAGING_CASE(a_replay_loads_what_was_paged_out)
{
    run_right(child, GRAPHS("paged_out"), JITTER);
    assert_said(child, "before: unmapped\nafter: hbm\n", 3);
}

PAGING_CASE(a_job_with_graphs_that_fits_moves_nothing)
{
    run_right(child, GRAPHS("rings", "2", "3"), NULL);
    assert_nothing_spilled(child);
    assert_int_equal(child_emulator_calls(child, "cuEventRecord"), 0);
}

PAGING_CASE(a_graph_larger_than_the_device_runs_partly_in_place)
{
    run_right(child, GRAPHS("rings", "1", "9"), NULL);
    assert_said(child, "replayed: unmapped", 0);
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
}

PAGING_CASE(room_for_the_driver_is_made_once_another_threads_capture_has_ended)
{
    run_right(child, GRAPHS("room_beside_capture"), STRINGS("TIERSHIM_MODE=safe"));
    assert_true(child_moved(child, "hbm", "host") > 0);
}

PAGING_CASE(graphs_that_fit_one_at_a_time_are_paged)
{
    run_right(child, GRAPHS("rings", "2", "5"), NULL);
    assert_said(child, "replayed: hbm\n", 2 * 5 * 3);
    assert_int_equal(child_log_number(child, "/in_place/bytes"), 0);
}

PAGING_CASE(a_long_capture_survives_the_moves_that_are_due)
{
    run_right(child, GRAPHS("many_launches"), STRINGS("TSEMU_JITTER_US=20"));
    assert_true(child_moved(child, "host", "hbm") >= 4 * TS_MIB(8));
}

PAGING_CASE(copies_count_at_each_replay_and_not_at_capture)
{
    run_right(child, GRAPHS("copies"), NULL);
    assert_said(child, "victim: unmapped\n", 3);
    assert_int_equal(child_copied(child, "cpu", "hbm"), 3 * 24);
    assert_int_equal(child_copied(child, "hbm", "hbm"), 3 * 1000);
    assert_int_equal(child_copied(child, "hbm", "cpu"), 3 * 48 + 3 * TS_MIB(8));
}

PAGING_CASE(activations_that_look_dead_survive_between_replays)
{
    run_right(child, GRAPHS("graphed_callable"), JITTER);
    assert_said(child, "activation: unmapped\n", 3);
}

PAGING_CASE(clones_and_parents_keep_what_died_in_the_capture)
{
    const char *const *const lines[] = {GRAPHS("descendant"), GRAPHS("descendant", "0"),
                                        GRAPHS("descendant", "1"),
                                        GRAPHS("descendant", "1", "1", "0")};

    for (size_t i = 0; i < COUNT(lines); i++) {
        run_right(child, lines[i], NULL);
        assert_said(child, "input: unmapped\n", 1);
    }
}

PAGING_CASE(dead_memory_is_dropped_once_graph_and_executable_are_gone)
{
    run_right(child, GRAPHS("destroyed", "1", "0"), NULL);
    assert_int_equal(child_moved(child, "hbm", "host"), TS_MIB(8));
    run_right(child, GRAPHS("destroyed", "0", "1"), NULL);
    assert_int_equal(child_moved(child, "hbm", "host"), TS_MIB(8));
    run_right(child, GRAPHS("destroyed", "1", "1"), NULL);
    assert_said(child, "input: unmapped\n", 1);
    assert_int_equal(child_moved(child, "hbm", "host"), 0);
}

PAGING_CASE(allocating_spilling_and_freeing_do_not_spoil_a_capture)
{
    for (const char *const *action = STRINGS("0", "1", "2"); *action; action++) {
        for (const char *const *thread = STRINGS("0", "1"); *thread; thread++) {
            run_right(child, GRAPHS("during_capture", *action, *thread), NULL);
            assert_int_equal(log_says_spilled(child), **action == '1');
        }
    }
}

PAGING_CASE(a_failed_capture_leaves_nothing_behind)
{
    for (const char *const *way = STRINGS("0", "1"); *way; way++) {
        run_right(child, GRAPHS("failed_capture", *way), NULL);
        assert_said(child, "victim: unmapped\n", 1);
        assert_int_equal(child_moved(child, "hbm", "host"), TS_MIB(8));
    }
}

PAGING_CASE(an_update_changes_what_a_replay_loads_unless_it_fails)
{
    run_right(child, GRAPHS("update", "0"), NULL);
    assert_said(child, "second: hbm\n", 1);
    run_right(child, GRAPHS("update", "1"), NULL);
    assert_said(child, "second: hbm\n", 1);
    run_right(child, GRAPHS("update", "2"), NULL);
    assert_said(child, "first: hbm\n", 1);
}

PAGING_CASE(every_call_that_checks_an_address_finds_it_mapped)
{
    run_right(child, GRAPHS("built"), NULL);
    assert_said(child, "victim: unmapped\n", 1);
}

PAGING_CASE(what_the_device_can_launch_stays_mapped)
{
    run_right(child, GRAPHS("device_launch"), NULL);
    assert_said(child, "victim: unmapped\ninstantiated: hbm\n", 1);
    assert_said(child, "crowded: hbm\n", 1);
}

PAGING_CASE(a_node_that_the_device_can_update_finds_everything_mapped)
{
    run_right(child, GRAPHS("device_update"), NULL);
    assert_said(child, "victim: unmapped\n", 1);
}

PAGING_CASE(a_graph_gets_room_to_allocate_and_the_program_frees_it)
{
    for (const char *const *in_order = STRINGS("0", "1"); *in_order; in_order++) {
        run_right(child, GRAPHS("own_memory", *in_order), NULL);
        assert_said(child, "freed: unmapped\n", 1);
        assert_true(child_emulator_calls(child, "cuGraphLaunch") > 3);
    }
}

PAGING_CASE(a_reset_ends_captures_and_executables)
{
    run_right(child, GRAPHS("reset"), STRINGS("TIERSHIM_MODE=page"));
    /* Beside an open capture, each launch would get one. */
    assert_int_equal(child_emulator_calls(child, "cuEventRecord"), 0);
    assert_int_equal(child_emulator_figure(child, "live_reservations"), 0);
}

PAGING_CASE(graphs_run_in_safe_mode)
{
    const char *const *const lines[] = {GRAPHS("graphed_callable"),
                                        GRAPHS("during_capture", "1", "1"),
                                        GRAPHS("rings", "2", "5"), GRAPHS("many_launches")};

    for (size_t i = 0; i < (is_sanitized() ? 2 : COUNT(lines)); i++) {
        run_right(child, lines[i], STRINGS("TIERSHIM_MODE=safe"));
        assert_true(log_says_spilled(child));
        assert_said(child, "unmapped", 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(a_replay_loads_what_was_paged_out),
        PAGING_TEST(a_job_with_graphs_that_fits_moves_nothing),
        PAGING_TEST(a_graph_larger_than_the_device_runs_partly_in_place),
        PAGING_TEST(room_for_the_driver_is_made_once_another_threads_capture_has_ended),
        PAGING_TEST(graphs_that_fit_one_at_a_time_are_paged),
        PAGING_TEST(a_long_capture_survives_the_moves_that_are_due),
        PAGING_TEST(copies_count_at_each_replay_and_not_at_capture),
        PAGING_TEST(activations_that_look_dead_survive_between_replays),
        PAGING_TEST(clones_and_parents_keep_what_died_in_the_capture),
        PAGING_TEST(dead_memory_is_dropped_once_graph_and_executable_are_gone),
        PAGING_TEST(allocating_spilling_and_freeing_do_not_spoil_a_capture),
        PAGING_TEST(a_failed_capture_leaves_nothing_behind),
        PAGING_TEST(an_update_changes_what_a_replay_loads_unless_it_fails),
        PAGING_TEST(every_call_that_checks_an_address_finds_it_mapped),
        PAGING_TEST(what_the_device_can_launch_stays_mapped),
        PAGING_TEST(a_node_that_the_device_can_update_finds_everything_mapped),
        PAGING_TEST(a_graph_gets_room_to_allocate_and_the_program_frees_it),
        PAGING_TEST(a_reset_ends_captures_and_executables),
        PAGING_TEST(graphs_run_in_safe_mode),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
