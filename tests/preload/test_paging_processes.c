/* A job that is spilling starts other processes, is unwound, ends suddenly, or loses its files.
 * tests/programs/processes.c and tests/rig/unwinding.c have the scenarios. A deadlock shows as the
 * child's timeout. */
#include "cli/trace_reader.h"
#include "tests/support/paging.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#define PROCESSES(...) STRINGS("processes", __VA_ARGS__)
#define UNWINDING(...) STRINGS("tests/rig/unwinding", __VA_ARGS__)
#define SMALL "TSEMU_HBM=20M"

enum { OWN_STATUS = 42 };

static void run_spilling(struct child *child, const char *const *argv)
{
    run_right(child, argv, STRINGS(SMALL));
    assert_true(log_says_spilled(child));
}

/* Each of `count` processes left a summary that parses, and a trace that is at worst cut short.
 * Returns how many of the traces are complete. */
static size_t read_all_logs(const struct child *child, size_t count)
{
    char path[PATH_MAX + 16];
    size_t complete = 0;
    glob_t found;

    snprintf(path, sizeof path, "%s/*.json", child->log_dir);
    assert_int_equal(glob(path, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = found.gl_pathv[i];
        struct json_object *summary = json_object_from_file(name);
        struct ts_trace_record record;
        enum ts_read_result result;

        assert_non_null(json_object_object_get(summary, "moves"));
        json_object_put(summary);
        snprintf(path, sizeof path, "%.*s.trace", (int)(strlen(name) - strlen(".json")), name);

        struct ts_trace_reader *reader = ts_trace_open(path);

        assert_int_equal(ts_trace_read(reader, &record), TS_READ_RECORD);
        while ((result = ts_trace_read(reader, &record)) == TS_READ_RECORD)
            continue;
        assert_true(result == TS_READ_END || result == TS_READ_CUT);
        complete += result == TS_READ_END;
        ts_trace_close(reader);
    }
    globfree(&found);
    return complete;
}

/* ---- Children ---- */

/* Those that exec print how many descriptors they were left. */
PAGING_CASE(children_started_during_moves_inherit_no_slab_and_no_descriptor)
{
    run_spilling(child, PROCESSES("children", "3"));
    assert_said(child, "the worker has no slab\n", 3);
    assert_said(child, "tiershim: logs:", 1);
}

PAGING_CASE(a_child_that_ran_no_fork_handler_can_exit)
{
    if (is_sanitized())
        skip(); /* their own exit handlers cannot */
    run_spilling(child, PROCESSES("raw_fork"));
    assert_said(child, "tiershim: logs:", 1);
}

PAGING_CASE(children_forked_before_the_first_use_page_and_keep_their_own_logs)
{
    run_paged(child, PROCESSES("fork_first"), STRINGS(SMALL));
    assert_as_unlimited(child, PROCESSES("fork_first"));
    assert_said(child, "is full", 2);
    assert_int_equal(read_all_logs(child, 2), 2);
}

/* ---- Ends ---- */

PAGING_CASE(killed_siblings_harm_nobody_and_leave_readable_logs)
{
    const char *const *argv = PROCESSES("killed_siblings", "0", "10100", "20300");

    run_rigged(child, argv, STRINGS(SMALL));
    assert_as_unlimited(child, argv);
    assert_int_equal(read_all_logs(child, 4), 1);
}

PAGING_CASE(an_end_without_handlers_leaves_readable_logs)
{
    run_paged(child, PROCESSES("without_handlers"), STRINGS(SMALL));
    child_assert_status(child, OWN_STATUS);
    assert_int_equal(read_all_logs(child, 1), 0);
}

PAGING_CASE(another_thread_may_exit_during_launches)
{
    for (const char *const *delay = STRINGS("0", "1500", "7000"); *delay; delay++) {
        run_paged(child, PROCESSES("exit_on_another_thread", *delay), STRINGS(SMALL));
        child_assert_status(child, OWN_STATUS);
        assert_int_equal(read_all_logs(child, 1), 1);
    }
}

PAGING_CASE(a_signal_handler_may_exit_from_inside_the_pager)
{
    run_rigged(child, PROCESSES("exit_in_a_signal_handler"), STRINGS(SMALL));
    child_assert_status(child, OWN_STATUS);
    assert_int_equal(read_all_logs(child, 1), 1);
}

PAGING_CASE(a_destructor_that_runs_after_ours_can_launch_copy_and_free)
{
    run_spilling(child, UNWINDING("late_destructor"));
}

PAGING_CASE(after_the_drivers_shutdown_every_call_says_so)
{
    run_spilling(child, UNWINDING("dead_driver", "4", "1"));
    child_assert_contains(child, child->out, "free: 4\n");
}

PAGING_CASE(after_a_kernels_failure_every_call_gives_its_code)
{
    run_spilling(child, UNWINDING("dead_driver", "710", "0"));
    child_assert_contains(child, child->out, "allocation: 710\n");
    run_right(child, UNWINDING("dead_while_idle", "710", "0"), STRINGS(SMALL));
}

/* ---- Unwinding ---- */

PAGING_CASE(exceptions_and_pthread_exit_leave_nothing_held)
{
    run_spilling(child, UNWINDING("unwinding"));
    child_assert_contains(child, child->out, "caught: 1\nreturned: 0\n");
    /* An open ticket would stop evictions, and everything would end up in place. */
    assert_true(child_moved(child, "host", "hbm") > 0);
}

PAGING_CASE(nor_does_a_cancellation)
{
    run_spilling(child, UNWINDING("cancellation"));
    child_assert_contains(child, child->out, "returned: 0\n");
}

/* The emulated device keeps errno by itself, and tiershim's reading of absent files would not. */
PAGING_CASE(errno_and_dlerror_stay_as_they_were)
{
    run_spilling(child, PROCESSES("errors_kept"));
    assert_said(child, "errno changed 0 times, and dlerror says no-such-library.so", 1);
}

/* ---- Files ---- */

/* Not even root can write there. */
PAGING_CASE(a_log_folder_that_cannot_be_written_gets_one_warning)
{
    run_right(child, PROCESSES("whole_job"), STRINGS(SMALL, "TIERSHIM_LOG_DIR=/proc/self/logs"));
    assert_said(child, "cannot write logs", 1);
    assert_said(child, "tiershim: spilled", 1);
}

PAGING_CASE(a_deleted_log_folder_comes_back_with_the_summary)
{
    run_spilling(child, PROCESSES("deleted_logs"));
}

PAGING_CASE(a_file_size_limit_raises_no_signal)
{
    run_paged(child, PROCESSES("file_size_limit"), STRINGS(SMALL));
    child_assert_status(child, 0);
    assert_said(child, "is full", 1);
    assert_said(child, "tiershim: spilled", 0);
    read_all_logs(child, 1);
}

PAGING_CASE(nor_does_a_broken_pipe_on_stderr)
{
    run_spilling(child, PROCESSES("broken_stderr"));
}

PAGING_CASE(no_message_goes_into_a_file_that_took_the_number_of_stderr)
{
    run_spilling(child, PROCESSES("stderr_reused"));
    run_spilling(child, PROCESSES("stderr_never_open"));
}

PAGING_CASE(the_limit_counts_memory_that_the_driver_is_still_making_or_freeing)
{
    for (const char *const *name = STRINGS("slow_free", "slow_release", "slow_frame"); *name;
         name++) {
        run_right(child, UNWINDING(*name),
                  STRINGS("TIERSHIM_HBM_LIMIT=32M", "TSEMU_SCRUB_US=999999"));
        assert_in_range(child_emulator_figure(child, "peak_hbm_bytes"), 1, TS_MIB(32));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PAGING_TEST(children_started_during_moves_inherit_no_slab_and_no_descriptor),
        PAGING_TEST(a_child_that_ran_no_fork_handler_can_exit),
        PAGING_TEST(children_forked_before_the_first_use_page_and_keep_their_own_logs),
        PAGING_TEST(killed_siblings_harm_nobody_and_leave_readable_logs),
        PAGING_TEST(an_end_without_handlers_leaves_readable_logs),
        PAGING_TEST(another_thread_may_exit_during_launches),
        PAGING_TEST(a_signal_handler_may_exit_from_inside_the_pager),
        PAGING_TEST(a_destructor_that_runs_after_ours_can_launch_copy_and_free),
        PAGING_TEST(after_the_drivers_shutdown_every_call_says_so),
        PAGING_TEST(after_a_kernels_failure_every_call_gives_its_code),
        PAGING_TEST(exceptions_and_pthread_exit_leave_nothing_held),
        PAGING_TEST(nor_does_a_cancellation),
        PAGING_TEST(errno_and_dlerror_stay_as_they_were),
        PAGING_TEST(a_log_folder_that_cannot_be_written_gets_one_warning),
        PAGING_TEST(a_deleted_log_folder_comes_back_with_the_summary),
        PAGING_TEST(a_file_size_limit_raises_no_signal),
        PAGING_TEST(nor_does_a_broken_pipe_on_stderr),
        PAGING_TEST(no_message_goes_into_a_file_that_took_the_number_of_stderr),
        PAGING_TEST(the_limit_counts_memory_that_the_driver_is_still_making_or_freeing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
