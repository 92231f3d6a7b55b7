/* The device operations for CUDA, where they do more than pass a call on. */
#include "hooks/cuda/driver.h"
#include "tests/preload/interpose/spy.h"

static const struct ts_vendor *const cuda = &ts_cuda_vendor;

static struct ts_fence *record(CUstream stream)
{
    struct ts_fence *fence = NULL;

    mock->calls = 0;
    assert_int_equal(cuda->fence_record(stream, &fence), TS_OK);
    return fence;
}

static void visits_nest_and_restore_the_thread(void **state)
{
    struct ts_visit outer, inner;

    (void)state;
    mock->capture_mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    assert_int_equal(cuda->enter(MOCK_CONTEXT(1), &outer), TS_OK);
    assert_int_equal(cuda->enter(MOCK_CONTEXT(1), &inner), TS_OK);
    cuda->leave(&inner);
    assert_ptr_equal(mock->current, MOCK_CONTEXT(1));
    assert_int_equal(mock->capture_mode, CU_STREAM_CAPTURE_MODE_RELAXED);
    cuda->leave(&outer);
    assert_ptr_equal(mock->current, MOCK_CONTEXT(0));
    assert_int_equal(mock->capture_mode, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static void failures_keep_their_kind_and_name(void **state)
{
    (void)state;
    spy_fail("cuMemMap", CUDA_ERROR_OUT_OF_MEMORY, 1);
    assert_int_equal(cuda->map(0, 0, 0), TS_FULL);
    spy_fail("cuCtxSynchronize", CUDA_ERROR_ILLEGAL_ADDRESS, 1);
    assert_int_equal(cuda->synchronize(), TS_FAULT);
    spy_fail("cuMemUnmap", CUDA_ERROR_NOT_PERMITTED, 1);
    assert_int_equal(cuda->unmap(0, 0), TS_FAILED);
    assert_string_equal(cuda->last_error(), "NOT_PERMITTED");
    assert_story("");
}

static void a_machine_without_numa_uses_node_0(void **state)
{
    struct ts_device_facts facts;
    uint64_t handle;

    (void)state;
    mock->numa_node = -1;
    assert_int_equal(cuda->describe(1, &facts), TS_OK);
    assert_int_equal(facts.numa_node, 0);
    assert_true(facts.can_remap && facts.can_map_host);
    assert_int_equal(facts.granularity, TS_MIB(2));

    assert_int_equal(cuda->create(1, TS_TIER_HOST, TS_MIB(2), &handle), TS_OK);
    assert_int_equal(mock->created.location.type, CU_MEM_LOCATION_TYPE_HOST_NUMA);
    assert_int_equal(mock->created.location.id, 0);
    assert_false(mock->created.allocFlags.gpuDirectRDMACapable);
}

static void device_memory_is_ready_for_rdma_where_supported(void **state)
{
    uint64_t handle;

    (void)state;
    assert_int_equal(cuda->create(1, TS_TIER_HBM, TS_MIB(2), &handle), TS_OK);
    assert_int_equal(mock->created.location.id, 1);
    assert_true(mock->created.allocFlags.gpuDirectRDMACapable);

    spy_fail("cuDeviceGetAttribute", CUDA_ERROR_INVALID_VALUE, -1);
    assert_int_equal(cuda->create(1, TS_TIER_HBM, TS_MIB(2), &handle), TS_OK);
    assert_false(mock->created.allocFlags.gpuDirectRDMACapable);
}

static void memory_is_exportable_unless_the_driver_refuses(void **state)
{
    uint64_t handle;

    (void)state;
    assert_int_equal(cuda->create(1, TS_TIER_HOST, TS_MIB(2), &handle), TS_OK);
    assert_int_equal(mock->created.requestedHandleTypes, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);

    spy_fail("cuMemCreate", CUDA_ERROR_NOT_SUPPORTED, 1);
    assert_int_equal(cuda->create(1, TS_TIER_HBM, TS_MIB(2), &handle), TS_OK);
    assert_int_equal(mock->created.requestedHandleTypes, CU_MEM_HANDLE_TYPE_NONE);

    spy_fail("cuMemCreate", CUDA_ERROR_OUT_OF_MEMORY, 1);
    assert_int_equal(cuda->create(1, TS_TIER_HBM, TS_MIB(2), &handle), TS_FULL);
}

static void a_registration_without_an_address_is_undone(void **state)
{
    uint64_t address;

    spy_fail("cuMemHostGetDevicePointer", CUDA_ERROR_INVALID_VALUE, 1);
    assert_int_equal(cuda->host_register(state, 8, &address), TS_FAILED);
    assert_non_null(mock_latest(mock, "cuMemHostUnregister"));
}

static void events_are_reused(void **state)
{
    (void)state;
    cuda->fence_release(record(CU_STREAM_LEGACY));
    struct ts_fence *fence = record(CU_STREAM_LEGACY);
    assert_null(mock_latest(mock, "cuEventCreate"));

    spy_fail("cuEventQuery", CUDA_ERROR_NOT_READY, 1);
    assert_int_equal(cuda->fence_query(fence), TS_PENDING);
    assert_int_equal(cuda->fence_query(fence), TS_OK);
    assert_int_equal(mock->mode_of_query, CU_STREAM_CAPTURE_MODE_RELAXED);
    assert_int_equal(mock->capture_mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cuda->fence_release(fence);
}

static void a_fence_follows_its_stream_to_another_context(void **state)
{
    (void)state;
    cuda->fence_release(record(MOCK_STREAM(1)));
    assert_ptr_equal(mock->current, MOCK_CONTEXT(0));
}

static void fences_outlive_their_context(void **state)
{
    (void)state;
    mock->current = MOCK_CONTEXT(4);
    struct ts_fence *old = record(CU_STREAM_LEGACY);
    cuda->fence_release(record(CU_STREAM_LEGACY));
    CALL("cuCtxDestroy_v2", WORD(MOCK_CONTEXT(4)));

    /* A new context at the same address gets none of the old events. */
    struct ts_fence *first = record(CU_STREAM_LEGACY);
    assert_non_null(mock_latest(mock, "cuEventCreate"));
    assert_int_equal(cuda->fence_query(old), TS_OK);
    assert_null(mock_latest(mock, "cuEventQuery"));
    cuda->fence_release(old);
    cuda->fence_release(record(CU_STREAM_LEGACY));
    assert_non_null(mock_latest(mock, "cuEventCreate"));
    cuda->fence_release(first);
}

static void an_old_driver_waits_instead_of_marking_all_streams(void **state)
{
    struct ts_fence *fence;

    (void)state;
    assert_int_equal(cuda->fence_record_all(&fence), TS_OK);
    assert_non_null(mock_latest(mock, "cuCtxRecordEvent"));
    assert_null(mock_latest(mock, "cuCtxSynchronize"));
    cuda->fence_release(fence);

    spy_fail("cuCtxRecordEvent", CUDA_ERROR_NOT_SUPPORTED, 1);
    assert_int_equal(cuda->fence_record_all(&fence), TS_OK);
    assert_non_null(mock_latest(mock, "cuCtxSynchronize"));
    assert_int_equal(cuda->fence_query(fence), TS_OK);
    cuda->fence_release(fence);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spy_test(visits_nest_and_restore_the_thread),
        spy_test(failures_keep_their_kind_and_name),
        spy_test(a_machine_without_numa_uses_node_0),
        spy_test(device_memory_is_ready_for_rdma_where_supported),
        spy_test(memory_is_exportable_unless_the_driver_refuses),
        spy_test(a_registration_without_an_address_is_undone),
        spy_test(events_are_reused),
        spy_test(a_fence_follows_its_stream_to_another_context),
        spy_test(fences_outlive_their_context),
        spy_test(an_old_driver_waits_instead_of_marking_all_streams),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
