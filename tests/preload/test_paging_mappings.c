/* The program's own mappings, expandable segments among them, and pitched memory.
 * tests/programs/mappings.c has the scenarios. */
#include "tests/support/paging.h"

#define MAPPINGS(...) STRINGS("mappings", __VA_ARGS__)
#define EXPANDABLE(...) STRINGS("train_loop", "--layers=16", "--steps=3", "--page=4", __VA_ARGS__)

/* For programs without a framework. */
static const char *const modes[] = {"TIERSHIM_MODE=page", "TIERSHIM_MODE=safe"};

static void assert_nothing_leaked(const struct child *child)
{
    for (const char *const *figure = STRINGS("live_reservations", "live_handles"); *figure;
         figure++)
        assert_int_equal(child_emulator_figure(child, *figure), 0);
}

PAGING_CASE(expandable_segments_are_paged_and_their_cache_is_dropped)
{
    run_right(child, EXPANDABLE("--ragged", "--side-stream"), STRINGS("TSEMU_JITTER_US=300"));
    assert_said(child, "idle memory now spills to host", 1);
    assert_said(child, "do not add up", 0);
    assert_true(child_moved(child, "host", "hbm") > 0);
    assert_true(child_log_number(child, "/drops/bytes") > 0);
    assert_int_equal(child_log_number(child, "/tiers/host/held_bytes"), 0);
}

PAGING_CASE(they_are_right_in_safe_mode_and_without_reports)
{
    run_right(child, EXPANDABLE("--scale=60"), STRINGS("TIERSHIM_MODE=safe"));
    assert_true(log_says_spilled(child));
    /* Nothing says how far a pointer reaches, so nothing may be unmapped. */
    run_right(child, EXPANDABLE("--scale=60", "--no-reports"), STRINGS("TIERSHIM_MODE=page"));
    assert_true(child_log_number(child, "/in_place/bytes") > 0);
}

PAGING_CASE(a_graph_reaches_all_pages_of_a_tensor_that_died_in_another_capture)
{
    run_right(child, MAPPINGS("dead_output_across_pages"), STRINGS("TIERSHIM_STRESS=1"));
    assert_said(child, "end: unmapped", 1);
}

PAGING_CASE(a_launch_reaches_a_replays_output_that_was_never_reported)
{
    for (const char *const *overlaid = STRINGS("0", "1"); *overlaid; overlaid++) {
        run_right(child, MAPPINGS("unreported_output", *overlaid), STRINGS("TIERSHIM_STRESS=1"));
        assert_said(child, "output: unmapped\n", 1);
    }
}

PAGING_CASE(a_replays_output_is_kept_on_a_page_that_was_renewed)
{
    run_right(child, MAPPINGS("page_renewed_under_a_graph"), STRINGS("TIERSHIM_STRESS=1"));
}

PAGING_CASE(freeing_a_plain_block_in_stream_order_does_not_wait)
{
    run_right(child, MAPPINGS("freed_in_stream_order"), STRINGS("TSEMU_JITTER_US=2000"));
    assert_false(log_says_spilled(child));
}

PAGING_CASE(where_they_fit_nothing_moves)
{
    run_right(child, EXPANDABLE("--scale=100"), STRINGS("TSEMU_HBM=256M"));
    assert_nothing_spilled(child);
    assert_true(child_log_number(child, "/managed/bytes") > TS_MIB(100));
    assert_int_equal(child_emulator_calls(child, "cuEventRecord"), 0);
}

PAGING_CASE(stress_unmaps_with_room_to_spare_and_shows_a_hidden_pointer)
{
    run_right(child, EXPANDABLE("--scale=60", "--layers=8"),
              STRINGS("TSEMU_HBM=256M", "TIERSHIM_STRESS=1"));
    assert_said(child, "stress is set", 1);
    assert_true(child_moved(child, "host", "hbm") > 0);

    run_right(child, STRINGS("reach", "hidden_use", "8", "0"),
              STRINGS("TSEMU_HBM=256M", "TIERSHIM_STRESS=1"));
    run_paged(child, STRINGS("reach", "hidden_use", "9", "0"),
              STRINGS("TSEMU_HBM=256M", "TIERSHIM_STRESS=1"));
    child_assert_status(child, DRIVER_ERROR);
    assert_said(child, "TIERSHIM_MODE=safe", 1);
}

PAGING_CASE(a_pointer_names_every_page_of_its_tensor)
{
    run_right(child, MAPPINGS("tensor_across_pages"), STRINGS("TIERSHIM_STRESS=1"));
    assert_said(child, "middle: unmapped\n", 1);
    assert_true(child_log_number(child, "/drops/bytes") >= TS_MIB(48));
}

PAGING_CASE(an_exported_page_stays_and_its_neighbours_still_move)
{
    run_right(child, MAPPINGS("export_of_a_page"), STRINGS("TIERSHIM_STRESS=1"));
    assert_said(child, "shared: hbm\n", 1);
    assert_said(child, "far end: unmapped\n", 1);
    assert_said(child, "do not add up", 0);
}

PAGING_CASE(a_second_mapping_keeps_to_the_limit)
{
    run_right(child, MAPPINGS("mapped_twice_when_full", "0"),
              STRINGS("TSEMU_HBM=128M", "TIERSHIM_HBM_LIMIT=80M", "TIERSHIM_MODE=page"));
    assert_true(child_tier_peak(child, "hbm") <= TS_MIB(80));
}

PAGING_CASE(tensors_that_outlive_their_mapping_are_not_taken_for_dead)
{
    run_right(child, MAPPINGS("tensors_outlive_their_mapping"), STRINGS("TIERSHIM_STRESS=1"));
}

PAGING_CASE(a_handle_keeps_its_data_while_it_is_unmapped)
{
    for (size_t i = 0; i < COUNT(modes); i++) {
        run_right(child, MAPPINGS("data_outlives_its_mapping"), STRINGS(modes[i]));
        assert_true(log_says_spilled(child));
        assert_int_equal(child_log_number(child, "/frees/calls"), 3);
        assert_nothing_leaked(child);
    }
}

PAGING_CASE(two_mappings_of_a_handle_show_the_same_bytes)
{
    for (const char *const *exported = STRINGS("0", "1"); *exported; exported++) {
        run_right(child, MAPPINGS("mapped_twice", *exported),
                  STRINGS("TSEMU_HBM=128M", "TSEMU_JITTER_US=2000"));
        assert_nothing_spilled(child);
        assert_nothing_leaked(child);
    }
}

PAGING_CASE(answers_and_refusals_are_the_drivers)
{
    run_right(child, MAPPINGS("answers"), STRINGS("TIERSHIM_STRESS=1"));
    assert_said(child, "victim: unmapped\n", 1);
}

PAGING_CASE(a_thread_needs_no_context_to_create_memory)
{
    run_right(child, MAPPINGS("created_on_a_bare_thread"), NULL);
    assert_true(log_says_spilled(child));
}

PAGING_CASE(mappings_outlive_a_reset)
{
    for (size_t i = 0; i < COUNT(modes); i++) {
        run_right(child, MAPPINGS("outlives_a_reset"), STRINGS(modes[i]));
        assert_true(log_says_spilled(child));
    }
}

PAGING_CASE(access_for_a_peer_survives_moves)
{
    run_right(child, MAPPINGS("open_to_a_peer"), STRINGS("TIERSHIM_STRESS=1"));
    assert_true(child_moved(child, "hbm", "host") >= TS_MIB(24));
}

PAGING_CASE(it_is_the_creation_that_runs_out_and_never_the_mapping)
{
    run_right(child, MAPPINGS("until_full", "20"), STRINGS("TIERSHIM_HOST_LIMIT=128M"));
    assert_said(child, "ran out\n", 1);
}

PAGING_CASE(small_handles_that_fill_the_limit_are_explained)
{
    run_right(child, MAPPINGS("until_full", "4"),
              STRINGS("TIERSHIM_MANAGE_ABOVE=4M", "TIERSHIM_HBM_LIMIT=32M"));
    assert_said(child, "ran out\n", 1);
    assert_said(child, "set TIERSHIM_MANAGE_ABOVE lower", 1);
}

PAGING_CASE(rules_place_handles_too)
{
    child_write_file(child, "tiershim.conf", "[rule all]\nplace = host\n");
    run_right(child, MAPPINGS("data_outlives_its_mapping"), NULL);
    assert_int_equal(child_tier_allocations(child, "host"), 3);
    assert_int_equal(child_copied(child, "host", "cpu"), TS_MIB(3 * 34));
    assert_int_equal(child_emulator_figure(child, "peak_hbm_bytes") > TS_MIB(2), false);
    assert_int_equal(child_log_number(child, "/tiers/host/pinned_bytes"), 0);

    child_write_file(child, "tiershim.conf", "[rule all]\nplace = hbm\n");
    run_right(child, MAPPINGS("mapped_twice", "0"), NULL);
    assert_int_equal(child_log_number(child, "/managed/allocations"), 0);
    assert_int_equal(child_tier_peak(child, "hbm"), TS_MIB(36));
    assert_int_equal(child_log_number(child, "/tiers/hbm/held_bytes"), 0);
}

PAGING_CASE(what_a_graph_writes_to_a_renewed_mapping_is_not_taken_for_dead)
{
    run_right(child, MAPPINGS("graph_outlives_its_mapping"), STRINGS("TIERSHIM_STRESS=1"));
}

PAGING_CASE(a_tensor_may_be_striped_over_devices)
{
    run_right(child, MAPPINGS("striped_over_devices"), STRINGS("TIERSHIM_STRESS=1"));
}

PAGING_CASE(a_tensor_that_runs_into_a_borrowed_page_ends_dropping)
{
    run_right(child, MAPPINGS("half_in_a_borrowed_page"), STRINGS("TIERSHIM_STRESS=1"));
    assert_said(child, "do not add up", 1);
}

PAGING_CASE(a_framework_that_cannot_flush_is_served)
{
    for (const char *const *captures = STRINGS("1", "0"); *captures; captures++)
        run_right(child, MAPPINGS("cache_that_stays", *captures), STRINGS("TIERSHIM_MODE=safe"));
}

PAGING_CASE(a_second_mapping_gives_the_programs_own_handle)
{
    run_right(child, MAPPINGS("freed_by_address"), NULL);
    assert_nothing_leaked(child);
}

PAGING_CASE(an_export_never_replaces_pages_that_an_adapter_has)
{
    run_right(child, MAPPINGS("exported_after_registration", "20"), NULL);
    assert_said(child, "export: 0\n", 1);
    assert_int_equal(child_emulator_figure(child, "peak_hbm_bytes"), TS_MIB(20));
    assert_nothing_leaked(child);

    run_right(child, MAPPINGS("exported_after_registration", "36"), STRINGS("TSEMU_HBM=128M"));
    assert_said(child, "export: 0\n", 0);
    assert_said(child, "place = hbm", 1);
}

PAGING_CASE(a_graph_does_not_cost_its_kernels_times_its_pages)
{
    if (is_sanitized())
        skip();
    run_right(child, MAPPINGS("large_pool"), STRINGS("TSEMU_HBM=1100M"));
    assert_said(child, "the graph is small\n", 1);
}

PAGING_CASE(a_pitched_allocation_is_not_refused_for_a_flush)
{
    run_right(child, MAPPINGS("pitched_beside_a_cache"), STRINGS("TIERSHIM_MODE=safe"));
}

PAGING_CASE(a_call_is_repeated_if_someone_else_has_made_room)
{
    run_paged(child, MAPPINGS("refused_before_a_release", "1"), NULL);
    assert_as_unlimited(child, MAPPINGS("refused_before_a_release", "0"));
}

PAGING_CASE(pitched_memory_is_tiered)
{
    for (size_t i = 0; i < COUNT(modes); i++) {
        run_right(child, MAPPINGS("pitched"), STRINGS(modes[i]));
        assert_true(log_says_spilled(child));
        assert_int_equal(child_log_number(child, "/managed/allocations"), 12);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(expandable_segments_are_paged_and_their_cache_is_dropped),
        PAGING_TEST(they_are_right_in_safe_mode_and_without_reports),
        PAGING_TEST(a_graph_reaches_all_pages_of_a_tensor_that_died_in_another_capture),
        PAGING_TEST(a_launch_reaches_a_replays_output_that_was_never_reported),
        PAGING_TEST(a_replays_output_is_kept_on_a_page_that_was_renewed),
        PAGING_TEST(freeing_a_plain_block_in_stream_order_does_not_wait),
        PAGING_TEST(where_they_fit_nothing_moves),
        PAGING_TEST(stress_unmaps_with_room_to_spare_and_shows_a_hidden_pointer),
        PAGING_TEST(a_pointer_names_every_page_of_its_tensor),
        PAGING_TEST(an_exported_page_stays_and_its_neighbours_still_move),
        PAGING_TEST(a_second_mapping_keeps_to_the_limit),
        PAGING_TEST(tensors_that_outlive_their_mapping_are_not_taken_for_dead),
        PAGING_TEST(a_handle_keeps_its_data_while_it_is_unmapped),
        PAGING_TEST(two_mappings_of_a_handle_show_the_same_bytes),
        PAGING_TEST(answers_and_refusals_are_the_drivers),
        PAGING_TEST(a_thread_needs_no_context_to_create_memory),
        PAGING_TEST(mappings_outlive_a_reset),
        PAGING_TEST(access_for_a_peer_survives_moves),
        PAGING_TEST(it_is_the_creation_that_runs_out_and_never_the_mapping),
        PAGING_TEST(small_handles_that_fill_the_limit_are_explained),
        PAGING_TEST(rules_place_handles_too),
        PAGING_TEST(what_a_graph_writes_to_a_renewed_mapping_is_not_taken_for_dead),
        PAGING_TEST(a_tensor_may_be_striped_over_devices),
        PAGING_TEST(a_tensor_that_runs_into_a_borrowed_page_ends_dropping),
        PAGING_TEST(a_framework_that_cannot_flush_is_served),
        PAGING_TEST(a_second_mapping_gives_the_programs_own_handle),
        PAGING_TEST(an_export_never_replaces_pages_that_an_adapter_has),
        PAGING_TEST(a_graph_does_not_cost_its_kernels_times_its_pages),
        PAGING_TEST(a_pitched_allocation_is_not_refused_for_a_flush),
        PAGING_TEST(a_call_is_repeated_if_someone_else_has_made_room),
        PAGING_TEST(pitched_memory_is_tiered),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
