/* Stream-ordered allocation and its pools. tiershim stands in for these, so the same cases also run
 * under it: see tests/preload/test_paging_pools.c. */
#include "tests/emu/fixture.h"

#include <pthread.h>

#define ODD_BYTES (3 * MIB + 8)

static CUmemoryPool new_pool(int device, size_t max_bytes)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device},
                                 .maxSize = max_bytes};
    CUmemoryPool pool;

    assert_cuda(cuMemPoolCreate(&pool, &properties));
    return pool;
}

static CUdeviceptr from_pool(CUmemoryPool pool, size_t bytes, CUstream stream)
{
    CUdeviceptr address;

    assert_cuda(pool ? cuMemAllocFromPoolAsync(&address, bytes, pool, stream)
                     : cuMemAllocAsync(&address, bytes, stream));
    return address;
}

static uint64_t figure(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    cuuint64_t value;

    assert_cuda(cuMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

#define USED(pool) figure(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT)
#define RESERVED(pool) figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)

static CUresult set(CUmemoryPool pool, CUmemPool_attribute attribute, cuuint64_t value)
{
    return cuMemPoolSetAttribute(pool, attribute, &value);
}

static uint64_t about(CUdeviceptr address, CUpointer_attribute attribute)
{
    uint64_t value = 0;

    assert_cuda(cuPointerGetAttribute(&value, attribute, address));
    return value;
}

static void free_and_wait(CUdeviceptr address)
{
    assert_cuda(cuMemFreeAsync(address, NULL));
    assert_cuda(cuStreamSynchronize(NULL));
}

/* ---- Streams ---- */

static unsigned long long id_of(CUstream stream)
{
    unsigned long long id;

    assert_cuda(cuStreamGetId(stream, &id));
    return id;
}

static void *read_own_id(void *id)
{
    bool failed = cuCtxSetCurrent(fixture_context) || cuStreamGetId(CU_STREAM_PER_THREAD, id);

    return failed ? NULL : id;
}

TEST_CASE(stream_ids_tell_apart_what_handles_do_not)
{
    unsigned long long ids[6] = {id_of(CU_STREAM_LEGACY), id_of(CU_STREAM_PER_THREAD)};
    pthread_t thread;
    void *outcome;

    for (int i = 2; i < 4; i++) {
        CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);

        ids[i] = id_of(stream);
        assert_cuda(cuStreamDestroy_v2(stream));
        assert_int_equal(pthread_create(&thread, NULL, read_own_id, &ids[i + 2]), 0);
        assert_int_equal(pthread_join(thread, &outcome), 0);
        assert_non_null(outcome);
    }
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < i; j++)
            assert_int_not_equal(ids[i], ids[j]);
    assert_int_equal(id_of(NULL), ids[0]);
    assert_int_equal(id_of(CU_STREAM_PER_THREAD), ids[1]);
}

/* Each of these is asked at every allocation, whatever other streams are doing. */
TEST_CASE(asking_about_streams_and_pools_does_not_spoil_a_capture)
{
    CUstream capturing = new_stream(CU_STREAM_NON_BLOCKING);
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    CUmemoryPool pool;
    CUcontext context;
    CUgraph graph;
    int count;

    assert_cuda(cuStreamBeginCapture_v2(capturing, CU_STREAM_CAPTURE_MODE_GLOBAL));
    id_of(other);
    assert_cuda(cuStreamGetCtx(other, &context));
    assert_cuda(cuDeviceGetCount(&count));
    assert_cuda(cuDeviceGetMemPool(&pool, 0));
    assert_cuda(cuDeviceGetDefaultMemPool(&pool, 0));
    assert_cuda(cuStreamEndCapture(capturing, &graph));
    assert_cuda(cuGraphDestroy(graph));
}

TEST_CASE(a_pending_free_is_not_given_to_another_stream_early)
{
    CUstream slow = new_stream(CU_STREAM_NON_BLOCKING), fast = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr first = from_pool(NULL, ODD_BYTES, slow);

    gate_shut(slow);
    assert_cuda(cuMemsetD32Async(first, 1, 1, slow));
    assert_cuda(cuMemFreeAsync(first, slow));

    CUdeviceptr second = from_pool(NULL, ODD_BYTES, fast);
    assert_cuda(cuMemsetD32Async(second, 2, 1, fast));
    gate_open();
    assert_cuda(cuCtxSynchronize());
    assert_int_equal(read_word(second), 2);
    free_and_wait(second);
}

/* ---- Statistics ---- */

TEST_CASE(used_memory_is_counted_as_requested_and_at_the_call)
{
    CUmemoryPool pool = new_pool(0, 0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr large = from_pool(pool, ODD_BYTES, stream), small = from_pool(pool, 100, stream);

    assert_int_equal(USED(pool), ODD_BYTES + 100);
    assert_true(RESERVED(pool) >= USED(pool));
    gate_shut(stream);
    assert_cuda(cuMemFreeAsync(large, stream));
    assert_int_equal(USED(pool), 100);
    assert_int_equal(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), ODD_BYTES + 100);
    assert_cuda(cuMemFreeAsync(small, stream));
    assert_cuda(cuMemPoolDestroy(pool));
}

TEST_CASE(a_high_mark_is_reset_to_the_present_level)
{
    CUmemoryPool pool = new_pool(0, 0);
    CUdeviceptr kept = from_pool(pool, 4096, NULL);

    free_and_wait(from_pool(pool, 40 * MIB, NULL));
    assert_true(figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) >= 40 * MIB);
    assert_refused(set(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, 1), INVALID_VALUE);
    assert_refused(set(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, 0), INVALID_VALUE);
    assert_int_equal(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 40 * MIB + 4096);

    assert_cuda(set(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0));
    assert_cuda(set(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, 0));
    assert_int_equal(figure(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH), 4096);
    assert_int_equal(figure(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), RESERVED(pool));
    free_and_wait(kept);
    assert_cuda(cuMemPoolDestroy(pool));
}

TEST_CASE(by_default_each_kind_of_wait_releases_idle_memory)
{
    CUmemoryPool pool = new_pool(0, 0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();

    assert_int_equal(figure(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD), 0);
    for (int kind = 0; kind < 3; kind++) {
        assert_cuda(cuMemFreeAsync(from_pool(pool, ODD_BYTES, stream), stream));
        assert_true(RESERVED(pool) >= ODD_BYTES);
        assert_cuda(cuEventRecord(event, stream));
        assert_cuda(kind == 0   ? cuStreamSynchronize(stream)
                    : kind == 1 ? cuCtxSynchronize()
                                : cuEventSynchronize(event));
        assert_int_equal(RESERVED(pool), 0);
    }
    assert_cuda(cuMemPoolDestroy(pool));
}

TEST_CASE(a_threshold_keeps_memory_until_it_is_trimmed)
{
    CUmemoryPool pool = new_pool(0, 0);

    assert_cuda(set(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, UINT64_MAX));
    assert_int_equal(figure(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD), UINT64_MAX);
    free_and_wait(from_pool(pool, ODD_BYTES, NULL));
    assert_true(RESERVED(pool) >= ODD_BYTES);
    assert_cuda(cuMemPoolTrimTo(pool, MIB));
    assert_true(RESERVED(pool) >= MIB);
    assert_cuda(cuMemPoolTrimTo(pool, 0));
    assert_int_equal(RESERVED(pool), 0);
    assert_cuda(cuMemPoolDestroy(pool));
}

TEST_CASE(the_maximum_size_is_rounded_up_to_32_mib)
{
    CUmemoryPool pool = new_pool(0, 4 * MIB);
    CUdeviceptr most = from_pool(pool, 30 * MIB, NULL), refused;

    assert_refused(cuMemAllocFromPoolAsync(&refused, 4 * MIB, pool, NULL), OUT_OF_MEMORY);
    assert_cuda(cuMemFreeAsync(most, NULL));
    most = from_pool(pool, 32 * MIB, NULL);
    assert_int_equal(RESERVED(pool), 32 * MIB);
    free_and_wait(most);
    assert_cuda(cuMemPoolDestroy(pool));
}

/* ---- Pools ---- */

static CUmemoryPool pool_in_use(void)
{
    CUdeviceptr address = from_pool(NULL, 64, NULL);
    CUmemoryPool pool = (CUmemoryPool)about(address, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE);

    assert_int_equal(USED(pool), 64);
    free_and_wait(address);
    return pool;
}

TEST_CASE(the_current_pool_serves_until_it_is_destroyed)
{
    CUmemoryPool original, pool = new_pool(0, 0);

    assert_cuda(cuDeviceGetDefaultMemPool(&original, 0));
    assert_refused(cuMemPoolDestroy(original), INVALID_VALUE);
    assert_ptr_equal(pool_in_use(), original);
    assert_cuda(cuDeviceSetMemPool(0, pool));
    assert_ptr_equal(pool_in_use(), pool);
    assert_cuda(cuMemPoolDestroy(pool));
    assert_ptr_equal(pool_in_use(), original);
}

TEST_CASE(the_current_pool_can_be_set_by_location)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemoryPool current;

    if (!cuMemSetMemPool) {
        skip();
        return;
    }

    CUmemoryPool pool = new_pool(0, 0);
    assert_cuda(cuMemSetMemPool(&location, CU_MEM_ALLOCATION_TYPE_PINNED, pool));
    assert_cuda(cuDeviceGetMemPool(&current, 0));
    assert_ptr_equal(current, pool);
    assert_ptr_equal(pool_in_use(), pool);
    assert_cuda(cuMemPoolDestroy(pool));
}

TEST_CASE(allocations_outlive_their_pool_and_their_context)
{
    CUmemoryPool pool = new_pool(0, 0);
    CUcontext context;

    assert_cuda(cuCtxCreate_v2(&context, 0, 0));
    CUdeviceptr address = from_pool(pool, ODD_BYTES, NULL);
    assert_cuda(cuMemsetD32Async(address, 7, 1, NULL));
    assert_cuda(cuStreamSynchronize(NULL));
    assert_cuda(cuMemPoolDestroy(pool));
    assert_cuda(cuCtxDestroy_v2(context));

    pool = new_pool(0, 0);
    assert_int_equal(read_word(address), 7);
    free_and_wait(address);
    assert_int_equal(USED(pool), 0);
    assert_cuda(cuMemPoolDestroy(pool));
}

TEST_CASE(a_pool_serves_the_streams_of_other_devices)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

    need_two_devices();
    gpu_open(1);
    CUstream far = new_stream(CU_STREAM_NON_BLOCKING);
    CUmemoryPool pool = new_pool(1, 0);
    assert_cuda(cuCtxSetCurrent(fixture_context));

    CUdeviceptr by_stream = from_pool(NULL, ODD_BYTES, far);
    CUdeviceptr before = from_pool(pool, ODD_BYTES, NULL);
    assert_cuda(cuMemPoolSetAccess(pool, &access, 1));
    CUdeviceptr after = from_pool(pool, ODD_BYTES, NULL);

    assert_int_equal(about(by_stream, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL), 1);
    assert_int_equal(about(before, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL), 1);
    assert_int_equal(about(after, CU_POINTER_ATTRIBUTE_DEVICE_POINTER), after);
    launch_store(NULL, before, 1);
    launch_store(NULL, after, 1);
    assert_cuda(cuMemFreeAsync(by_stream, far));
    free_and_wait(before);
    free_and_wait(after);
    assert_cuda(cuMemPoolDestroy(pool));
}

/* ---- Pointers ---- */

TEST_CASE(pointer_queries_describe_the_allocation)
{
    CUmemoryPool pool = new_pool(0, 0);
    CUdeviceptr neighbour = from_pool(pool, 1000, NULL), address = from_pool(pool, 1000, NULL);
    CUdeviceptr inside = address + 999, base;
    size_t bytes;

    assert_int_equal(address % 256, 0);
    assert_cuda(cuMemGetAddressRange_v2(&base, &bytes, inside));
    assert_int_equal(base, address);
    assert_int_equal(bytes, 1000);
    assert_int_equal(about(inside, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR), address);
    assert_int_equal(about(inside, CU_POINTER_ATTRIBUTE_RANGE_SIZE), 1000);
    assert_int_equal(about(inside, CU_POINTER_ATTRIBUTE_MEMORY_TYPE), CU_MEMORYTYPE_DEVICE);
    assert_int_equal(about(inside, CU_POINTER_ATTRIBUTE_DEVICE_POINTER), inside);
    assert_int_equal(about(inside, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE), (uintptr_t)pool);
    assert_int_equal(about(inside, CU_POINTER_ATTRIBUTE_CONTEXT), 0);
    assert_int_equal(about(inside, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE), 0);
    assert_int_equal(about(inside, CU_POINTER_ATTRIBUTE_BUFFER_ID),
                     about(address, CU_POINTER_ATTRIBUTE_BUFFER_ID));
    assert_int_not_equal(about(neighbour, CU_POINTER_ATTRIBUTE_BUFFER_ID),
                         about(address, CU_POINTER_ATTRIBUTE_BUFFER_ID));
    free_and_wait(neighbour);
    free_and_wait(address);
    assert_cuda(cuMemPoolDestroy(pool));
}

TEST_CASE(either_free_takes_either_kind_of_memory)
{
    CUmemoryPool pool = new_pool(0, 0);
    CUstream busy = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr address = from_pool(pool, ODD_BYTES, NULL);

    free_and_wait(new_memory(ODD_BYTES));
    free_and_wait(new_memory(64));
    gate_shut(busy); /* a free that waited for the device would never return */
    assert_cuda(cuMemFree_v2(address));
    gate_open();
    assert_cuda(cuCtxSynchronize());
    /* Driver 580 goes on counting it as used. */
    if (on_emulator())
        assert_int_equal(USED(pool), 0);
    assert_cuda(cuMemPoolDestroy(pool));
}

TEST_CASE(bad_requests_are_refused_and_change_nothing)
{
    CUmemoryPool pool = new_pool(0, 0);
    CUdeviceptr freed = from_pool(pool, 4096, NULL), kept = from_pool(pool, 4096, NULL), none = 1;

    assert_cuda(cuMemsetD32Async(kept, 9, 1, NULL));
    assert_refused(cuMemFreeAsync(kept + 512, NULL), INVALID_VALUE);
    assert_refused(cuMemFree_v2(kept + 512), INVALID_VALUE);
    free_and_wait(freed);
    assert_refused(cuMemFreeAsync(freed, NULL), INVALID_VALUE);
    assert_refused(cuMemFree_v2(freed), INVALID_VALUE);
    assert_refused(cuMemAllocFromPoolAsync(&none, (size_t)1 << 50, pool, NULL), OUT_OF_MEMORY);
    assert_int_equal(from_pool(pool, 0, NULL), 0);
    assert_cuda(cuMemFreeAsync(0, NULL));

    assert_int_equal(USED(pool), 4096);
    assert_int_equal(read_word(kept), 9);
    free_and_wait(kept);
    assert_cuda(cuMemPoolDestroy(pool));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(stream_ids_tell_apart_what_handles_do_not),
        DEVICE_TEST(a_pending_free_is_not_given_to_another_stream_early),
        DEVICE_TEST(used_memory_is_counted_as_requested_and_at_the_call),
        DEVICE_TEST(a_high_mark_is_reset_to_the_present_level),
        DEVICE_TEST(by_default_each_kind_of_wait_releases_idle_memory),
        DEVICE_TEST(a_threshold_keeps_memory_until_it_is_trimmed),
        DEVICE_TEST(the_maximum_size_is_rounded_up_to_32_mib),
        DEVICE_TEST(the_current_pool_serves_until_it_is_destroyed),
        DEVICE_TEST(the_current_pool_can_be_set_by_location),
        DEVICE_TEST(a_pool_serves_the_streams_of_other_devices),
        DEVICE_TEST(pointer_queries_describe_the_allocation),
        DEVICE_TEST(either_free_takes_either_kind_of_memory),
        DEVICE_TEST(bad_requests_are_refused_and_change_nothing),
        DEVICE_TEST(asking_about_streams_and_pools_does_not_spoil_a_capture),
        /* Last, because driver 580 can crash in a later pool's calls. */
        DEVICE_TEST(allocations_outlive_their_pool_and_their_context),
    };

    return cmocka_run_group_tests(tests, fixture_start, NULL);
}
