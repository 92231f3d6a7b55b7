/* Each form of copy and memset puts the right bytes in the right place, and nowhere else. */
#include "tests/emu/fixture.h"

#include <string.h>

enum { BYTES = 4096, PITCH = 64, ROWS = 8 };

/* `source` holds `pattern`. `target` starts each case as zeros, and must end it as `expected`. */
static unsigned char pattern[BYTES], expected[BYTES];
static CUdeviceptr source, target;
static CUstream stream;

static int start(void **state)
{
    fixture_start(state);
    for (size_t i = 0; i < BYTES; i++)
        pattern[i] = (unsigned char)(1 + i % 251);
    source = new_memory(BYTES);
    target = new_memory(BYTES);
    stream = new_stream(0);
    return cuMemcpyHtoD_v2(source, pattern, BYTES) || cuMemsetD8_v2(target, 0, BYTES);
}

static void expect_box(size_t to, size_t to_pitch, size_t from, size_t from_pitch, size_t row_bytes,
                       size_t rows)
{
    for (size_t row = 0; row < rows; row++)
        memcpy(expected + to + row * to_pitch, pattern + from + row * from_pitch, row_bytes);
}

static void expect(size_t to, size_t from, size_t bytes)
{
    expect_box(to, 0, from, 0, bytes, 1);
}

static void check_and_clear(void)
{
    unsigned char found[BYTES], wanted[BYTES];

    memcpy(wanted, expected, BYTES);
    memset(expected, 0, BYTES);
    assert_cuda(cuMemcpyDtoH_v2(found, target, BYTES));
    assert_cuda(cuMemsetD8_v2(target, 0, BYTES));
    assert_memory_equal(found, wanted, BYTES);
}

TEST_CASE(linear_copies)
{
    unsigned char on_host[10];

    assert_cuda(cuMemcpy(target, (uintptr_t)pattern, 10));
    assert_cuda(cuMemcpyDtoD_v2_ptds(target + 10, source + 10, 10));
    assert_cuda(cuMemcpyAsync(target + 20, source + 20, 10, stream));
    assert_cuda(
        cuMemcpyPeerAsync(target + 30, fixture_context, source + 30, fixture_context, 10, stream));
    assert_cuda(cuMemcpyDtoHAsync_v2(on_host, source + 40, 10, stream));
    assert_cuda(cuStreamSynchronize(stream));
    assert_cuda(cuMemcpyHtoDAsync_v2_ptsz(target + 40, on_host, 10, NULL));
    assert_cuda(cuMemcpyDtoD_v2(target + 50, source + 50, 0));
    expect(0, 0, 50);
    check_and_clear();
}

TEST_CASE(a_copy_beyond_its_allocation_is_refused_at_once)
{
    CUdeviceptr reserved = new_reservation(GRANULE);

    assert_refused(cuMemcpyDtoD_v2(target + 1, source, BYTES), INVALID_VALUE);
    assert_refused(cuMemsetD8_v2(target, 1, BYTES + 1), INVALID_VALUE);
    assert_refused(cuMemsetD32_v2(target + 2, 1, 1), INVALID_VALUE);
    assert_refused(cuMemcpyHtoD_v2(reserved, pattern, BYTES), INVALID_VALUE);
    assert_cuda(cuMemAddressFree(reserved, GRANULE));
    check_and_clear();
}

TEST_CASE(copies_in_two_dimensions)
{
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = pattern,
                          .srcPitch = 32,
                          .srcXInBytes = 3,
                          .srcY = 1,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = target,
                          .dstPitch = PITCH,
                          .dstXInBytes = 5,
                          .dstY = 2,
                          .WidthInBytes = 20,
                          .Height = 3};

    assert_cuda(cuMemcpy2D_v2(&copy));
    expect_box(2 * PITCH + 5, PITCH, 32 + 3, 32, 20, 3);
    copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.srcDevice = source;
    copy.dstY = 10;
    assert_cuda(cuMemcpy2DAsync_v2(&copy, stream));
    expect_box(10 * PITCH + 5, PITCH, 32 + 3, 32, 20, 3);
    check_and_clear();
}

TEST_CASE(copies_in_three_dimensions)
{
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = source,
                          .srcPitch = 32,
                          .srcHeight = 4,
                          .srcZ = 1,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = target,
                          .dstPitch = PITCH,
                          .dstHeight = ROWS,
                          .dstY = 1,
                          .WidthInBytes = 16,
                          .Height = 3,
                          .Depth = 2};

    assert_cuda(cuMemcpy3DAsync_v2(&copy, stream));
    for (size_t layer = 0; layer < 2; layer++)
        expect_box((layer * ROWS + 1) * PITCH, PITCH, (layer + 1) * 4 * 32, 32, 16, 3);
    check_and_clear();
}

TEST_CASE(copies_through_arrays)
{
    CUDA_ARRAY_DESCRIPTOR shape = {.Width = 64, .Format = CU_AD_FORMAT_FLOAT, .NumChannels = 1};
    CUarray one, other;

    assert_cuda(cuArrayCreate_v2(&one, &shape));
    assert_cuda(cuArrayCreate_v2(&other, &shape));
    assert_cuda(cuMemcpyHtoA_v2(one, 0, pattern, 128));
    assert_cuda(cuMemcpyDtoA_v2(one, 128, source + 128, 128));
    assert_cuda(cuMemcpyAtoA_v2(other, 16, one, 96, 64));
    assert_cuda(cuMemcpyAtoD_v2(target, other, 16, 64));
    expect(0, 96, 64);
    check_and_clear();
    assert_cuda(cuArrayDestroy(one));
    assert_cuda(cuArrayDestroy(other));
}

/* Older drivers lack the batch functions, so this program must not link to them. */
static void *needed(const char *name, int version)
{
    void *function = NULL;

    cuGetProcAddress_v2(name, &function, version, 0, NULL);
    if (!function)
        skip();
    return function;
}

TEST_CASE(batches_in_both_forms)
{
    CUdeviceptr to[] = {target, target + 100}, from[] = {source + 7, source + 9};
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    size_t bytes[] = {30, 40}, start = 0, failed;
    __typeof__(cuMemcpyBatchAsync) *older = needed("cuMemcpyBatchAsync", 12080);
    __typeof__(cuMemcpyBatchAsync_v2) *newer = needed("cuMemcpyBatchAsync", 13000);

    assert_cuda(older(to, from, bytes, 1, &attributes, &start, 1, &failed, stream));
    expect(0, 7, 30);
    check_and_clear();
    assert_refused(newer(to, from, bytes, 2, &attributes, &start, 1, NULL), INVALID_VALUE);
    assert_cuda(newer(to, from, bytes, 2, &attributes, &start, 1, stream));
    expect(0, 7, 30);
    expect(100, 9, 40);
    check_and_clear();
}

TEST_CASE(strided_batches)
{
    __typeof__(cuMemcpy3DBatchAsync_v2) *submit = needed("cuMemcpy3DBatchAsync", 13000);
    CUDA_MEMCPY3D_BATCH_OP copy = {
        .src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {.ptr = source}},
        .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {.ptr = target, .rowLength = PITCH}},
        .extent = {16, 3, 2},
        .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM,
    };

    assert_cuda(submit(1, &copy, 0, stream));
    expect_box(0, PITCH, 0, 16, 16, 3 * 2);
    check_and_clear();
}

TEST_CASE(memsets_of_each_width)
{
    assert_cuda(cuMemsetD8Async(target + 1, 0x11, 3, stream));
    memset(expected + 1, 0x11, 3);
    assert_cuda(cuMemsetD16_v2(target + 10, 0x0201, 1));
    expect(10, 0, 2);
    assert_cuda(cuMemsetD32_v2_ptds(target + 20, 0x04030201, 5));
    expect_box(20, 4, 0, 0, 4, 5);
    assert_cuda(cuMemsetD2D16Async(target + 512, 512, 0x0201, 3, 2, stream));
    expect_box(512, 2, 0, 0, 2, 3);
    expect_box(1024, 2, 0, 0, 2, 3);
    check_and_clear();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(linear_copies),
        DEVICE_TEST(a_copy_beyond_its_allocation_is_refused_at_once),
        DEVICE_TEST(copies_in_two_dimensions),
        DEVICE_TEST(copies_in_three_dimensions),
        DEVICE_TEST(copies_through_arrays),
        DEVICE_TEST(batches_in_both_forms),
        DEVICE_TEST(strided_batches),
        DEVICE_TEST(memsets_of_each_width),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
