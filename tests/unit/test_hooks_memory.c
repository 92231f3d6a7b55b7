/* What the hooks tell the shim about allocations, pointers, contexts and tensors. */
#include "tests/preload/interpose/profiler.h"
#include "tests/preload/interpose/spy.h"

#include <string.h>

#define INSIDE (SPY_ADDRESS + 4096)

static CUdeviceptr address;

static void the_shim_decides_who_allocates(void **state)
{
    (void)state;
    mock->current = MOCK_CONTEXT(2);
    assert_int_equal(CALL("cuMemAlloc_v2", WORD(&address), 100), CUDA_SUCCESS);
    assert_story("allocate 100 on 2; driver; plain 100 on 2");

    spy.allocate = TS_FULL;
    assert_int_equal(CALL("cuMemAlloc_v2", WORD(&address), 100), CUDA_ERROR_OUT_OF_MEMORY);
    assert_int_equal(address, MOCK_DEVICE_MEMORY);

    spy.allocate = TS_OK;
    assert_int_equal(CALL("cuMemAlloc_v2", WORD(&address), 100), CUDA_SUCCESS);
    assert_story("allocate 100 on 2");
    assert_int_equal(address, SPY_ADDRESS);

    CALL("cuMemAlloc_v2", WORD(&address), 0);
    assert_story("driver");
}

static void other_routes_are_recorded(void **state)
{
    size_t pitch;

    (void)state;
    CALL("cuMemAllocPitch_v2", WORD(&address), WORD(&pitch), 100, 3, 4);
    assert_story("driver; pitched 1536 on 0");
    CALL("cuMemAllocManaged", WORD(&address), 100);
    assert_story("driver; managed 100 on 0");
}

static void created_memory_is_recorded_on_devices_only(void **state)
{
    CUmemAllocationProp properties = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 3}};

    (void)state;
    mock->current = NULL;
    CALL("cuMemCreate", WORD(&address), 100, WORD(&properties));
    assert_story("create 100 on 3; driver");

    properties.location.id = TS_MAX_DEVICES;
    CALL("cuMemCreate", WORD(&address), 100, WORD(&properties));
    assert_story("driver");
    properties.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
    CALL("cuMemCreate", WORD(&address), 100, WORD(&properties));
    assert_story("driver");
}

static void the_drivers_own_needs_make_room(void **state)
{
    (void)state;
    spy.room = 2;
    spy_fail("cuModuleLoadData", CUDA_ERROR_OUT_OF_MEMORY, 2);
    assert_int_equal(CALL("cuModuleLoadData", 0), CUDA_SUCCESS);
    assert_story("driver; room for 0 on 0; driver; room for 0 on 0; driver");

    spy_fail("cuMemAlloc_v2", CUDA_ERROR_OUT_OF_MEMORY, 1);
    assert_int_equal(CALL("cuMemAlloc_v2", WORD(&address), 100), CUDA_ERROR_OUT_OF_MEMORY);
    assert_story("allocate 100 on 0; driver; room for 100 on 0");
}

static void our_memory_never_reaches_the_drivers_free(void **state)
{
    (void)state;
    mock->current = NULL;
    assert_int_equal(CALL("cuMemFree_v2", SPY_ADDRESS), CUDA_SUCCESS);
    assert_story("free");

    CALL("cuMemFree_v2", MOCK_DEVICE_MEMORY);
    assert_story("free; driver");
}

static void memory_figures_are_adjusted(void **state)
{
    size_t free_bytes, total;

    (void)state;
    CALL("cuMemGetInfo_v2", WORD(&free_bytes), WORD(&total));
    assert_int_equal(free_bytes, TS_MIB(6) + 1);
    assert_int_equal(total, TS_MIB(8) + 2);
    assert_int_equal(CALL("cuMemGetInfo_v2", 0, 0), CUDA_SUCCESS);

    spy.started = false;
    mock->current = NULL;
    CALL("cuDeviceTotalMem_v2", WORD(&total), 3);
    assert_story("driver");
    assert_int_equal(total, TS_MIB(8) + 2);
}

/* `expected` shows which bytes were written too: the answer starts with every bit set. */
static void check_attribute(CUpointer_attribute attribute, uint64_t expected)
{
    uint64_t answer = UINT64_MAX;
    void *answers = &answer;

    assert_int_equal(CALL("cuPointerGetAttribute", WORD(&answer), attribute, INSIDE), CUDA_SUCCESS);
    assert_story("");
    assert_int_equal(answer, expected);

    answer = UINT64_MAX;
    assert_int_equal(CALL("cuPointerGetAttributes", 1, WORD(&attribute), WORD(&answers), INSIDE),
                     CUDA_SUCCESS);
    assert_int_equal(answer, expected);
}

static void our_pointers_look_like_device_memory(void **state)
{
    const uint64_t as_int = UINT64_MAX << 32, as_bool = UINT64_MAX << 8;
    size_t bytes;

    (void)state;
    mock->current = MOCK_CONTEXT(1);
    check_attribute(CU_POINTER_ATTRIBUTE_CONTEXT, WORD(MOCK_CONTEXT(1)));
    check_attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, as_int | CU_MEMORYTYPE_DEVICE);
    check_attribute(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, INSIDE);
    check_attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, as_int | 1);
    check_attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, SPY_ADDRESS);
    check_attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, SPY_BYTES);
    check_attribute(CU_POINTER_ATTRIBUTE_MAPPING_SIZE, TS_MIB(6));
    check_attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, UINT64_C(1) << 62 | SPY_ID);
    check_attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED, as_int);
    check_attribute(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, as_int);
    check_attribute(CU_POINTER_ATTRIBUTE_MAPPED, as_bool | 1);

    assert_int_equal(CALL("cuMemGetAddressRange_v2", WORD(&address), WORD(&bytes), INSIDE),
                     CUDA_SUCCESS);
    assert_int_equal(address, SPY_ADDRESS);
    assert_int_equal(bytes, SPY_BYTES);
    CALL("cuMemGetAddressRange_v2", WORD(&address), WORD(&bytes), SPY_ADDRESS + SPY_BYTES);
    assert_story("driver");
}

static void a_missing_pointer_fails_singly_and_is_null_in_a_list(void **state)
{
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_HOST_POINTER;
    void *answers = &address;

    (void)state;
    address = 1;
    assert_int_equal(CALL("cuPointerGetAttribute", WORD(&address), attribute, INSIDE),
                     CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(CALL("cuPointerGetAttributes", 1, WORD(&attribute), WORD(&answers), INSIDE),
                     CUDA_SUCCESS);
    assert_int_equal(address, 0);
}

static CUresult ask_device_pointer(void)
{
    return CALL("cuPointerGetAttribute", WORD(&address), CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                INSIDE);
}

static void peers_reach_our_memory_while_enabled(void **state)
{
    (void)state;
    assert_int_equal(ask_device_pointer(), CUDA_ERROR_INVALID_VALUE);
    spy_fail("cuCtxEnablePeerAccess", CUDA_ERROR_NOT_SUPPORTED, 1);
    CALL("cuCtxEnablePeerAccess", WORD(MOCK_CONTEXT(1)));
    assert_story("driver");

    CALL("cuCtxEnablePeerAccess", WORD(MOCK_CONTEXT(1)));
    assert_story("driver; cuda 0 reaches 1");
    assert_int_equal(ask_device_pointer(), CUDA_SUCCESS);
    CALL("cuCtxDisablePeerAccess", WORD(MOCK_CONTEXT(1)));
    assert_int_equal(ask_device_pointer(), CUDA_ERROR_INVALID_VALUE);
}

static void only_the_last_release_ends_a_primary_context(void **state)
{
    (void)state;
    CALL("cuDevicePrimaryCtxRetain", WORD(&address), 2);
    CALL("cuDevicePrimaryCtxRetain", WORD(&address), 2);
    CALL("cuCtxDestroy_v2", WORD(MOCK_CONTEXT(2)));
    assert_story("driver");
    CALL("cuDevicePrimaryCtxReset_v2", 2);
    assert_story("ending 2; driver");
    CALL("cuDevicePrimaryCtxRelease", 2);
    assert_story("driver");
    CALL("cuDevicePrimaryCtxRelease_v2", 2);
    assert_story("ending 2; driver");
    CALL("cuDevicePrimaryCtxRelease_v2", 2);
    assert_story("driver");
}

static void a_retain_that_was_not_seen_still_counts(void **state)
{
    (void)state;
    mock->primary_active = true;
    CALL("cuDevicePrimaryCtxRetain", WORD(&address), 3);
    CALL("cuDevicePrimaryCtxRelease_v2", 3);
    assert_story("driver");
}

static void created_contexts_end_by_destroy_or_the_last_detach(void **state)
{
    (void)state;
    CALL("cuCtxDestroy", WORD(MOCK_CONTEXT(4)));
    assert_story("ending 4; driver");

    mock->current = MOCK_CONTEXT(5);
    CALL("cuCtxAttach", WORD(&address));
    CALL("cuCtxDetach", WORD(MOCK_CONTEXT(5)));
    assert_story("driver");
    CALL("cuCtxDetach", WORD(MOCK_CONTEXT(5)));
    assert_story("ending 5; driver");
}

static void report(int64_t bytes, int type, int index)
{
    spy.story[0] = '\0';
    report_memory((void *)4096, bytes, 700, 800, (struct report_device){type, index});
}

static void device_tensors_are_reported(void **state)
{
    (void)state;
    report(512, 1, 2);
    assert_story("tensor 2 4096 512 700");
    report(-512, 1, 0);
    assert_story("tensor 0 4096 -512 700");
    report(512, 0, -1);
    assert_story("");
    report(512, 1, TS_MAX_DEVICES);
    assert_story("");
}

static void endings_and_reports_never_start_tiershim(void **state)
{
    (void)state;
    spy.started = false;
    report(512, 1, 0);
    CALL("cuDevicePrimaryCtxRetain", WORD(&address), 0);
    CALL("cuDevicePrimaryCtxReset_v2", 0);
    CALL("cuDevicePrimaryCtxRelease_v2", 0);
    CALL("cuCtxDestroy_v2", WORD(MOCK_CONTEXT(4)));
    CALL("cuMemFree_v2", MOCK_DEVICE_MEMORY);
    assert_false(spy.started);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spy_test(the_shim_decides_who_allocates),
        spy_test(other_routes_are_recorded),
        spy_test(created_memory_is_recorded_on_devices_only),
        spy_test(the_drivers_own_needs_make_room),
        spy_test(our_memory_never_reaches_the_drivers_free),
        spy_test(memory_figures_are_adjusted),
        spy_test(our_pointers_look_like_device_memory),
        spy_test(a_missing_pointer_fails_singly_and_is_null_in_a_list),
        spy_test(peers_reach_our_memory_while_enabled),
        spy_test(only_the_last_release_ends_a_primary_context),
        spy_test(a_retain_that_was_not_seen_still_counts),
        spy_test(created_contexts_end_by_destroy_or_the_last_detach),
        spy_test(device_tensors_are_reported),
        spy_test(endings_and_reports_never_start_tiershim),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
