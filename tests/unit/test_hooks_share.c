/* What the hooks for sharing memory tell the shim. */
#include "tests/preload/interpose/spy.h"

#include <string.h>

#define INSIDE (SPY_ADDRESS + 100)

static CUdeviceptr address;

static void sharing_pins_first(void **state)
{
    (void)state;
    CALL("cuMemRetainAllocationHandle", WORD(&address), INSIDE);
    assert_story("escape; driver");
    CALL("cuMemGetHandleForAddressRange", WORD(&address), INSIDE, 4096);
    assert_story("escape; driver");
    CALL("cuMulticastBindAddr", 1, 0, INSIDE, 4096);
    assert_story("escape; driver");
    CALL("cuPointerSetAttribute", WORD(&address), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, INSIDE);
    assert_story("escape; driver");
    CALL("cuPointerGetAttribute", WORD(&address), CU_POINTER_ATTRIBUTE_P2P_TOKENS, INSIDE);
    assert_story("escape; driver");

    spy.escape = TS_FULL;
    assert_int_equal(CALL("cuMemRetainAllocationHandle", WORD(&address), INSIDE),
                     CUDA_ERROR_OUT_OF_MEMORY);
    assert_story("escape");
}

static void refused_ipc_names_the_rule_once(void **state)
{
    (void)state;
    spy_fail("cuIpcGetMemHandle", CUDA_ERROR_INVALID_VALUE, -1);
    CALL("cuIpcGetMemHandle", 0, MOCK_DEVICE_MEMORY);
    assert_story("escape; driver");
    assert_int_equal(CALL("cuIpcGetMemHandle", 0, SPY_ADDRESS), CUDA_ERROR_INVALID_VALUE);
    assert_non_null(strstr(spy.story, "place = hbm"));
    CALL("cuIpcGetMemHandle", 0, SPY_ADDRESS);
    assert_story("escape; driver");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spy_test(sharing_pins_first),
        spy_test(refused_ipc_names_the_rule_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
