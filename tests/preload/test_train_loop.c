/* The pager's tests trust train_loop's hash. These check, without tiershim, that they may. */
#include "tests/support/child.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum { OUT_OF_MEMORY = 3, HASH_LINE = 32 };

#define TRAIN(...) STRINGS("train_loop", "--layers", "6", "--steps", "3", __VA_ARGS__)

static char *hash_of(struct child *child, const char *const *argv, const char *const *env,
                     char line[HASH_LINE])
{
    child_run(child, .argv = argv, .env = env);
    child_assert_status(child, 0);
    assert_int_equal(sscanf(child->out, "hash %16s", line), 1);
    return line;
}

static void the_hash_ignores_timing_and_layout(void **state)
{
    char plain[HASH_LINE], other[HASH_LINE];

    hash_of(*state, TRAIN("--ragged", "--threads=2"), NULL, plain);
    hash_of(*state,
            TRAIN("--ragged", "--threads=2", "--side-stream", "--segment=20", "--no-reports"),
            STRINGS("TSEMU_JITTER_US=2000", "TSEMU_SEED=7"), other);
    assert_string_equal(plain, other);
    assert_string_not_equal(
        plain, hash_of(*state, TRAIN("--ragged", "--threads=2", "--accumulate=2"), NULL, other));
}

static void a_full_device_flushes_the_cache_and_then_fails_clearly(void **state)
{
    struct child *child = *state;
    char plain[HASH_LINE], flushed[HASH_LINE];

    if (child_on_real_gpu())
        skip();
    hash_of(child, TRAIN("--figures"), NULL, plain);
    assert_in_range(child_emulator_figure(child, "peak_hbm_bytes"), 32 << 20, 128 << 20);
    assert_int_equal(child_emulator_figure(child, "hbm_bytes"), 0);
    assert_int_equal(child_emulator_calls(child, "cuMemAlloc_v2"),
                     child_emulator_calls(child, "cuMemFree_v2"));

    hash_of(child, TRAIN("--figures"), STRINGS("TSEMU_FAIL=cuMemAlloc:4:2"), flushed);
    child_assert_contains(child, child->out, "flushes 1\n");
    assert_string_equal(plain, flushed);

    child_run(child, .argv = TRAIN("--figures"), .env = STRINGS("TSEMU_HBM=32M"));
    child_assert_status(child, OUT_OF_MEMORY);
    child_assert_contains(child, child->err, "out of memory");
    assert_string_equal(child->out, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_hash_ignores_timing_and_layout, child_setup,
                                        child_teardown),
        cmocka_unit_test_setup_teardown(a_full_device_flushes_the_cache_and_then_fails_clearly,
                                        child_setup, child_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
