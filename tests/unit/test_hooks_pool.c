/* What the hooks for stream-ordered allocation tell the shim. */
#include "tests/preload/interpose/spy.h"

#include <string.h>

static CUdeviceptr address;

static void allocations_are_recorded(void **state)
{
    (void)state;
    CALL("cuMemAllocAsync", WORD(&address), 100);
    assert_story("driver; ordered 100 on 0");
    CALL("cuMemAllocFromPoolAsync_ptsz", WORD(&address), 100);
    assert_story("driver; ordered 100 on 0");

    mock->capturing = true;
    CALL("cuMemAllocAsync", WORD(&address), 100);
    assert_story("driver");
}

static void a_captured_free_is_left_to_the_driver(void **state)
{
    (void)state;
    mock->capturing = true;
    CALL("cuMemFreeAsync", SPY_ADDRESS);
    assert_story("driver");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spy_test(allocations_are_recorded),
        spy_test(a_captured_free_is_left_to_the_driver),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
