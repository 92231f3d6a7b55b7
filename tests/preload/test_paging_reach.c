/* Whichever way a program reaches its memory, it finds the right bytes or is told why not.
 * tests/programs/reach.c has the scenarios. */
#include "tests/support/paging.h"

#define REACH(...) STRINGS("reach", __VA_ARGS__)

static void run_with_victim_paged_out(struct child *child, const char *const *argv)
{
    run_right(child, argv, NULL);
    assert_said(child, "victim: unmapped\n", 1);
}

PAGING_CASE(a_block_stays_for_eight_more_launches)
{
    run_with_victim_paged_out(child, REACH("hidden_use", "8", "0"));
    /* The eighth did want its HBM. */
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
}

PAGING_CASE(launches_that_name_nothing_do_not_count)
{
    run_with_victim_paged_out(child, REACH("hidden_use", "8", "50"));
}

PAGING_CASE(an_unforeseeable_access_faults_and_safe_mode_is_the_remedy)
{
    const char *const *argv = REACH("hidden_use", "40", "0");

    run_paged(child, argv, NULL);
    child_assert_status(child, DRIVER_ERROR);
    assert_string_equal(child->out, "");
    assert_said(child, "CUDA_ERROR_ILLEGAL_ADDRESS", 1);
    assert_said(child, "TIERSHIM_MODE=safe", 1);

    run_right(child, argv, STRINGS("TIERSHIM_MODE=safe"));
    assert_true(log_says_spilled(child));
    assert_said(child, "unmapped", 0);
}

PAGING_CASE(an_uploaded_table_names_its_targets_for_life)
{
    run_with_victim_paged_out(child, REACH("uploaded_table"));
}

PAGING_CASE(a_tensor_can_be_used_just_after_its_death)
{
    run_with_victim_paged_out(child, REACH("use_after_death", "0"));
    run_with_victim_paged_out(child, REACH("use_after_death", "1"));
}

PAGING_CASE(births_and_deaths_outlast_the_thinning_of_the_journal)
{
    run_with_victim_paged_out(child, REACH("short_after_a_long_fit", "0"));
    assert_int_equal(child_moved(child, "hbm", "host"), TS_MIB(8));
}

PAGING_CASE(the_window_outlasts_the_thinning_of_the_journal)
{
    run_right(child, REACH("short_after_a_long_fit", "1"), NULL);
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
}

PAGING_CASE(a_job_with_room_to_spare_is_not_read_and_can_still_run_short)
{
    for (const char *const *relies = STRINGS("0", "1"); *relies; relies++) {
        run_right(child, REACH("short_after_a_doze", *relies), NULL);
        assert_said(child, **relies == '1' ? "victim: hbm\n" : "victim: unmapped\n", 1);
        /* Its context and the launch: nothing about its parameters. */
        assert_said(child, "calls for a new kernel: 2\n", 1);
        assert_said(child, "do not add up", 0);
    }
}

PAGING_CASE(a_librarys_launches_on_its_workspace_alone_do_not_count)
{
    run_right(child, REACH("library_routine", "0"), STRINGS("TIERSHIM_STRESS=1"));
    run_right(child, REACH("library_routine", "0"), NULL);
    run_paged(child, REACH("library_routine", "1"), NULL);
    assert_said(child, "TIERSHIM_MODE=safe", 1);
}

PAGING_CASE(a_stale_pointer_loads_nothing)
{
    run_with_victim_paged_out(child, REACH("stale_pointer"));
    assert_said(child, "dead space: unmapped\n", 1);
    assert_int_equal(child_moved(child, "host", "hbm"), 0);
}

PAGING_CASE(reports_that_do_not_add_up_end_dropping)
{
    run_with_victim_paged_out(child, REACH("missed_birth"));
    assert_said(child, "do not add up", 1);
    assert_int_equal(child_log_number(child, "/drops/bytes"), 0);
}

PAGING_CASE(a_block_without_tensors_stays_put_among_those_with)
{
    run_right(child, REACH("library_block"), NULL);
    assert_true(log_says_spilled(child));
    assert_said(child, "library block: hbm\n", 1);
}

PAGING_CASE(an_escape_brings_a_block_back_for_good)
{
    for (const char *const *way = STRINGS("0", "1", "2", "3"); *way; way++) {
        run_with_victim_paged_out(child, REACH("escape", *way));
        assert_said(child, "shared: hbm\ncrowded: hbm\n", 1);
    }
}

PAGING_CASE(copies_and_memsets_load_what_they_touch)
{
    run_right(child, REACH("copies"), STRINGS("TSEMU_JITTER_US=200"));
    assert_said(child, "victim: unmapped\n", 9);
    assert_int_equal(child_copied(child, "cpu", NULL), 24);
    assert_int_equal(child_copied(child, NULL, "cpu"), 10 * TS_MIB(8));
}

PAGING_CASE(queries_do_not_show_that_memory_is_paged_out)
{
    run_right(child, REACH("queries"), STRINGS("TSEMU_HBM=1G", "TIERSHIM_HBM_LIMIT=64M"));
    assert_said(child, "victim: unmapped\n", 1);
}

PAGING_CASE(report_memory_makes_a_small_device_look_large)
{
    run_right(child, REACH("queries"), STRINGS("TIERSHIM_REPORT_MEMORY=1G"));
    child_assert_contains(child, child->out, "free 918 of 1024 MiB; device 1024 MiB\n");

    run_paged(child, REACH("queries"), NULL);
    child_assert_status(child, 0);
    child_assert_contains(child, child->out, "free 12 of 64 MiB; device 64 MiB\n");
    child_assert_contains(child, child->out, "free 0 of 64 MiB; device 64 MiB\n");
}

PAGING_CASE(a_graph_captured_while_spilled_is_right)
{
    run_with_victim_paged_out(child, REACH("graph"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(a_block_stays_for_eight_more_launches),
        PAGING_TEST(launches_that_name_nothing_do_not_count),
        PAGING_TEST(an_unforeseeable_access_faults_and_safe_mode_is_the_remedy),
        PAGING_TEST(an_uploaded_table_names_its_targets_for_life),
        PAGING_TEST(a_tensor_can_be_used_just_after_its_death),
        PAGING_TEST(births_and_deaths_outlast_the_thinning_of_the_journal),
        PAGING_TEST(the_window_outlasts_the_thinning_of_the_journal),
        PAGING_TEST(a_job_with_room_to_spare_is_not_read_and_can_still_run_short),
        PAGING_TEST(a_librarys_launches_on_its_workspace_alone_do_not_count),
        PAGING_TEST(a_stale_pointer_loads_nothing),
        PAGING_TEST(reports_that_do_not_add_up_end_dropping),
        PAGING_TEST(a_block_without_tensors_stays_put_among_those_with),
        PAGING_TEST(an_escape_brings_a_block_back_for_good),
        PAGING_TEST(copies_and_memsets_load_what_they_touch),
        PAGING_TEST(queries_do_not_show_that_memory_is_paged_out),
        PAGING_TEST(report_memory_makes_a_small_device_look_large),
        PAGING_TEST(a_graph_captured_while_spilled_is_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
