#include "tests/support/paging.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VARIABLES = 16, TEXT_BYTES = 4096, HANG_S = 60 };

static const char two_devices[] = "TSEMU_DEVICES=2";

bool is_sanitized(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return true;
#else
    return false;
#endif
}

static const char *joined(const char *const *words, char text[TEXT_BYTES])
{
    size_t length = 0;

    for (*text = '\0'; words && *words; words++) {
        length += (size_t)snprintf(text + length, TEXT_BYTES - length, "%s ", *words);
        assert_true(length < TEXT_BYTES);
    }
    return text;
}

const char *unlimited_output(const char *const *argv)
{
    static char known[TEXT_BYTES], output[TEXT_BYTES];
    char command[TEXT_BYTES];

    if (strcmp(joined(argv, command), known) == 0)
        return output;

    struct child *child = child_new();

    child_run(child, .argv = argv, .env = STRINGS(two_devices), .timeout_s = HANG_S);
    child_assert_status(child, 0);
    child_assert_contains(child, child->out, "hash ");
    assert_true(snprintf(output, sizeof output, "%s", child->out) < TEXT_BYTES);
    memcpy(known, command, sizeof known);
    child_free(child);
    return output;
}

static char last_run[2][TEXT_BYTES];

static void run_under(struct child *child, const char *const *argv, const char *const *env,
                      bool rigged)
{
    const char *all[MOST_VARIABLES] = {two_devices, "TSEMU_HBM=64M"};

    joined(env, last_run[0]);
    joined(argv, last_run[1]);
    for (size_t count = 2; env && *env; count++) {
        assert_true(count + 1 < MOST_VARIABLES);
        all[count] = *env++;
    }
    child_run(child, .argv = argv, .env = all, .preload = true, .rigged = rigged,
              .timeout_s = HANG_S);
}

void run_paged(struct child *child, const char *const *argv, const char *const *env)
{
    run_under(child, argv, env, false);
}

void run_rigged(struct child *child, const char *const *argv, const char *const *env)
{
    run_under(child, argv, env, true);
}

/* Many cases loop over settings, so a failure has to say which it was. */
static void show_run(const struct child *child)
{
    fprintf(stderr, "--- %s%s---\n%s---\n", last_run[0], last_run[1], child->err);
}

void assert_as_unlimited(const struct child *child, const char *const *argv)
{
    const char *expected = unlimited_output(argv);

    if (child->status != 0 || strcmp(child->out, expected) != 0)
        show_run(child);
    assert_int_equal(child->status, 0);
    assert_string_equal(child->out, expected);
    assert_int_equal(child_emulator_figure(child, "faults"), 0);
}

void run_right(struct child *child, const char *const *argv, const char *const *env)
{
    run_paged(child, argv, env);
    assert_as_unlimited(child, argv);
}

void assert_said(const struct child *child, const char *text, size_t times)
{
    size_t found = 0;

    for (const char *at = child->err; (at = strstr(at, text)); at++)
        found++;
    if (found == times)
        return;
    show_run(child);
    fail_msg("stderr has \"%s\" %zu times, not %zu", text, found, times);
}

bool log_says_spilled(struct child *child)
{
    struct json_object *spilled = json_object_object_get(child_log(child), "spilled");

    assert_true(json_object_is_type(spilled, json_type_boolean));
    return json_object_get_boolean(spilled);
}

void assert_nothing_spilled(struct child *child)
{
    assert_said(child, "is full", 0);
    assert_said(child, "nothing spilled", 1);
    assert_false(log_says_spilled(child));
    assert_int_equal(child_moved(child, NULL, NULL), 0);
    assert_int_equal(child_log_number(child, "/in_place/bytes"), 0);
    assert_int_equal(child_emulator_figure(child, "peak_host_bytes"), 0);
}
