/* The routes into the driver, under the real LD_PRELOAD. interpose/probe.c has the scenarios. */
#include "tests/preload/interpose/forms.h"
#include "tests/support/child.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `script` runs the probe, "$0", from a shell that already has the environment. */
static void probe_through(struct child *child, bool preload, const char *script,
                          const char *scenario, const char *argument)
{
    char folder[PATH_MAX], program[PATH_MAX], libraries[3 * PATH_MAX];

    child_build_path("tests/interpose", folder);
    child_build_path("tests/interpose/probe", program);
    snprintf(libraries, sizeof libraries, "LD_LIBRARY_PATH=%s:%s/driver", folder, folder);
    child_run(child, .preload = preload, .env = STRINGS(libraries),
              .argv = script ? STRINGS("bash", "-c", script, program, scenario, argument)
                             : STRINGS(program, scenario, argument));
    child_assert_status(child, 0);
}

static void probe(struct child *child, const char *scenario, const char *argument)
{
    probe_through(child, true, NULL, scenario, argument);
}

static void probe_without_starting(struct child *child, const char *scenario, const char *argument)
{
    probe(child, scenario, argument);
    assert_string_equal(child->err, "");
    assert_int_equal(child_log_files(child, "", NULL), 0);
}

static void lookups_without_a_driver_are_as_native(void **state)
{
    struct child *child = *state;

    probe_through(child, false, NULL, "lookups", NULL);
    child_assert_contains(child, child->out, "library's next only_in_bystander: nothing");
    child_assert_contains(child, child->out, "library's default cuLaunchGrid: libbystander.so");
    child_assert_contains(child, child->out, "driver loaded: 0");
    char *native = strdup(child->out);

    probe_without_starting(child, "lookups", NULL);
    assert_string_equal(child->out, native);

    probe_through(child, true,
                  "LD_PRELOAD=${LD_PRELOAD%/*}/tests/interpose/unoptimised/libtiershim.so "
                  "exec \"$0\" \"$@\"",
                  "lookups", NULL);
    assert_string_equal(child->err, "");
    assert_string_equal(child->out, native);
    free(native);
}

static void every_hook_is_reached_by_every_route(void **state)
{
    struct child *child = *state;

    char exports[PATH_MAX];

    probe_without_starting(child, "every_hook",
                           child_build_path("tests/interpose/exports.txt", exports));
    assert_true(strtol(child->out, NULL, 10) > 100);
}

static void the_resolver_keeps_versions_and_variants_apart(void **state)
{
    probe_without_starting(*state, "resolver", NULL);
}

static void a_private_driver_is_found_and_stays_private(void **state)
{
    probe_without_starting(*state, "private_driver", NULL);
}

static void the_driver_finds_its_own_functions(void **state)
{
    probe_without_starting(*state, "own_lookups", NULL);
}

static void a_later_preload_runs_once(void **state)
{
    probe_through(*state, true, "LD_PRELOAD=$LD_PRELOAD:liblater.so exec \"$0\" \"$@\"",
                  "later_preload", NULL);
}

/* tiershim is the last in LD_PRELOAD, after any sanitizer. */
static void probe_beside_neighbours(struct child *child, const char *order)
{
    for (const char *const *route = STRINGS("linking", "resolver", "dlsym"); *route; route++) {
        char script[256];

        snprintf(script, sizeof script,
                 "ours=${LD_PRELOAD##*:} theirs=libneighbour-$2.so;"
                 "LD_PRELOAD=${LD_PRELOAD%%\"$ours\"}%s exec \"$0\" \"$@\"",
                 order);
        probe_through(child, true, script, "neighbour", *route);
        assert_string_equal(child->out, "1\n");
        assert_int_equal(child_log_number(child, "/launches"), 3);
    }
}

static void an_earlier_preload_and_ours_both_see_a_launch_by_any_route(void **state)
{
    probe_beside_neighbours(*state, "$theirs:$ours");
}

static void so_do_ours_and_a_later_one(void **state)
{
    probe_beside_neighbours(*state, "$ours:$theirs");
}

/* The loader relocates the last preload first, so ours must not bind such a function at once. */
static void an_earlier_preload_may_replace_strlen_indirectly(void **state)
{
    struct child *child = *state;

    probe_through(child, true,
                  "ours=${LD_PRELOAD##*:};"
                  "LD_PRELOAD=${LD_PRELOAD%\"$ours\"}libneighbour-indirect.so:$ours "
                  "exec \"$0\" \"$@\"",
                  "closed_driver", NULL);
    assert_int_equal(child_log_number(child, "/launches"), 2);
}

static void the_driver_can_be_closed_and_opened_again(void **state)
{
    probe(*state, "closed_driver", NULL);
    assert_int_equal(child_log_number(*state, "/launches"), 2);
}

static void a_launch_on_a_stream_is_seen_without_a_current_context(void **state)
{
    probe(*state, "stream_without_context", NULL);
    assert_int_equal(child_log_number(*state, "/launches"), 1);
}

static void tensor_reports_reach_a_private_profiler(void **state)
{
    probe_without_starting(*state, "tensor_report", NULL);
}

static void a_driver_without_a_context_starts_nothing(void **state)
{
    probe_without_starting(*state, "idle", NULL);
}

static void every_launch_is_counted(void **state)
{
    probe(*state, "launches", NULL);
    assert_int_equal(child_log_number(*state, "/launches"), 10);
}

static void every_copy_is_counted_exactly(void **state)
{
    struct child *child = *state;

    for (const struct copy_form *form = copy_forms(); form->name; form++) {
        uint64_t total = 0;

        probe(child, "copy", form->name);
        for (const struct ts_copy *copy = form->copy; copy < form->copy + form->copy_count;
             copy++) {
            uint64_t logged =
                child_copied(child, ts_tier_name(copy->from_tier), ts_tier_name(copy->to_tier));
            if (logged != 2 * copy->bytes)
                fail_msg("%s: logged %zu bytes, not %zu", form->name, logged, 2 * copy->bytes);
            total += logged;
        }
        assert_int_equal(child_copied(child, NULL, NULL), total);
    }
}

static void a_training_loop_is_unchanged_and_seen_whole(void **state)
{
    struct child *child = *state;
    const char *const *loop = STRINGS("train_loop", "--layers", "4", "--steps", "2");

    if (child_on_real_gpu())
        skip();
    child_run(child, .argv = loop);
    child_assert_status(child, 0);
    char *native = strdup(child->out);

    child_run(child, .argv = loop, .preload = true);
    child_assert_status(child, 0);
    assert_string_equal(child->out, native);
    free(native);
    uint64_t launches = child_emulator_calls(child, "cuLaunchKernel");
    assert_true(launches > 0);
    assert_int_equal(child_log_number(child, "/launches"), launches);
}

#define child_test(name) cmocka_unit_test_setup_teardown(name, child_setup, child_teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        child_test(lookups_without_a_driver_are_as_native),
        child_test(every_hook_is_reached_by_every_route),
        child_test(the_resolver_keeps_versions_and_variants_apart),
        child_test(a_private_driver_is_found_and_stays_private),
        child_test(the_driver_finds_its_own_functions),
        child_test(a_later_preload_runs_once),
        child_test(an_earlier_preload_and_ours_both_see_a_launch_by_any_route),
        child_test(so_do_ours_and_a_later_one),
        child_test(an_earlier_preload_may_replace_strlen_indirectly),
        child_test(the_driver_can_be_closed_and_opened_again),
        child_test(a_launch_on_a_stream_is_seen_without_a_current_context),
        child_test(tensor_reports_reach_a_private_profiler),
        child_test(a_driver_without_a_context_starts_nothing),
        child_test(every_launch_is_counted),
        child_test(every_copy_is_counted_exactly),
        child_test(a_training_loop_is_unchanged_and_seen_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
