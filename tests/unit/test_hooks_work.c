/* What the hooks tell the shim about launches, copies and memsets. */
#include "tests/preload/interpose/forms.h"
#include "tests/preload/interpose/spy.h"

#include <stdio.h>
#include <string.h>

#define SUBMITTED "begin on 0; driver; end"
#define D MOCK_DEVICE_MEMORY

static char values[4][128];
static void *parameters[] = {values[0], values[1], values[2], values[3]};

static CUresult launch(const struct mock_kernel *kernel, void **list, void **extra)
{
    return CALL("cuLaunchKernel", WORD(kernel), 1, 2, 3, 4, 5, 6, 7, 0, WORD(list), WORD(extra));
}

static void assert_forwarded(const char *name, const uintptr_t *word, int count)
{
    const struct mock_call *call = mock_latest(mock, name);

    assert_non_null(call);
    for (int n = 0; n < count; n++)
        assert_int_equal((uint32_t)call->word[n], (uint32_t)word[n]);
}

static void check_form(const struct copy_form *form, const char *name, CUstream given,
                       CUstream expected)
{
    uintptr_t word[MOCK_WORDS];

    memcpy(word, form->word, sizeof word);
    if (given)
        word[form->stream_word] = WORD(given);
    assert_int_equal(spy_call(name, word), CUDA_SUCCESS);
    assert_story(SUBMITTED);
    assert_forwarded(name, word, form->word_count);
    assert_ptr_equal(spy.work.stream, expected);
    assert_false(spy.work.is_kernel);
    assert_int_equal(spy.work.copy_count, form->copy_count);
    for (size_t n = 0; n < form->copy_count; n++) {
        const struct ts_copy *copy = &form->copy[n];
        assert_span(spy.copies[n].to, copy->to.address, copy->to.bytes);
        assert_span(spy.copies[n].from, copy->from.address, copy->from.bytes);
        assert_int_equal(spy.copies[n].to_tier, copy->to_tier);
        assert_int_equal(spy.copies[n].from_tier, copy->from_tier);
        assert_int_equal(spy.copies[n].bytes, copy->bytes);
    }
}

static void every_copy_is_described(void **state)
{
    (void)state;
    for (const struct copy_form *form = copy_forms(); form->name; form++) {
        check_form(form, form->name, NULL, CU_STREAM_LEGACY);
        check_form(form, form->per_thread, NULL, CU_STREAM_PER_THREAD);
        if (form->stream_word >= 0)
            check_form(form, form->per_thread, MOCK_STREAM(0), MOCK_STREAM(0));
    }
}

static void only_readable_sources_are_called_cpu(void **state)
{
    static const struct {
        uint64_t address;
        enum ts_tier tier;
    } sources[] = {{MOCK_PINNED_MEMORY, TS_TIER_CPU},
                   {MOCK_DEVICE_ONLY_HOST_MEMORY, TS_TIER_COUNT},
                   {MOCK_DEVICE_MEMORY, TS_TIER_HBM},
                   {SPY_ADDRESS + 8, TS_TIER_HBM}};

    (void)state;
    for (size_t n = 0; n < sizeof sources / sizeof *sources; n++) {
        CALL("cuMemcpy", D, sources[n].address, 8);
        assert_int_equal(spy.copies[0].from_tier, sources[n].tier);
        CALL("cuMemcpyHtoD_v2", D, sources[n].address, 8);
        assert_int_equal(spy.copies[0].from_tier, sources[n].tier);
    }
    spy_fail("cuPointerGetAttributes", CUDA_ERROR_INVALID_CONTEXT, -1);
    CALL("cuMemcpy", D, WORD(values), 8);
    assert_int_equal(spy.copies[0].from_tier, TS_TIER_COUNT);
}

static void impossible_copies_name_no_memory(void **state)
{
    CUDA_MEMCPY2D huge = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = values,
                          .srcPitch = SIZE_MAX / 2,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .WidthInBytes = 1,
                          .Height = 4};

    (void)state;
    CALL("cuMemcpyHtoD_v2", D, 0, 8);
    assert_span(spy.copies[0].from, 0, 0);
    CALL("cuMemcpyHtoD_v2", D, WORD(values), SIZE_MAX);
    assert_span(spy.copies[0].from, 0, 0);
    CALL("cuMemcpy2D_v2", WORD(&huge));
    assert_span(spy.copies[0].from, 0, 0);
    CALL("cuMemcpy3D_v2", 0);
    assert_story("driver");
    CALL("cuMemcpyBatchAsync_v2", 0, 0, 0, 2);
    assert_story("driver");
}

static void check_touch(const char *name, const uintptr_t *word, CUstream stream, uint64_t bytes)
{
    assert_int_equal(spy_call(name, word), CUDA_SUCCESS);
    assert_story(SUBMITTED);
    assert_ptr_equal(spy.work.stream, stream);
    assert_int_equal(spy.work.touched_count, 1);
    assert_span(spy.spans[0], D, bytes);
}

static void memsets_touch_their_range(void **state)
{
    const uintptr_t stream = WORD(MOCK_STREAM(0));
    char name[64];

    (void)state;
    for (int bytes = 1; bytes <= 4; bytes *= 2) {
        snprintf(name, sizeof name, "cuMemsetD%d_v2_ptds", 8 * bytes);
        check_touch(name, WORDS(D, 7, 10), CU_STREAM_PER_THREAD, 10 * bytes);
        snprintf(name, sizeof name, "cuMemsetD%dAsync", 8 * bytes);
        check_touch(name, WORDS(D, 7, 10, stream), MOCK_STREAM(0), 10 * bytes);
        snprintf(name, sizeof name, "cuMemsetD2D%d_v2", 8 * bytes);
        check_touch(name, WORDS(D, 100, 7, 10, 3), CU_STREAM_LEGACY, 200 + 10 * bytes);
        snprintf(name, sizeof name, "cuMemsetD2D%dAsync_ptsz", 8 * bytes);
        check_touch(name, WORDS(D, 100, 7, 10, 3), CU_STREAM_PER_THREAD, 200 + 10 * bytes);
    }
}

static void stream_memory_operations_touch_their_words(void **state)
{
    CUstreamBatchMemOpParams ops[] = {
        {.waitValue = {.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32, .address = D}},
        {.operation = CU_STREAM_MEM_OP_BARRIER},
        {.writeValue = {.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64, .address = D + 64}}};
    CUmemDecompressParams unpack = {.srcNumBytes = 30,
                                    .src = (void *)D,
                                    .dstActBytes = (cuuint32_t *)(D + 64),
                                    .dst = (void *)(SPY_ADDRESS + 100)};

    (void)state;
    check_touch("cuStreamWaitValue32", WORDS(0, D, 1), CU_STREAM_LEGACY, 4);
    check_touch("cuStreamWaitValue64_v2", WORDS(0, D, 1), CU_STREAM_LEGACY, 8);
    check_touch("cuStreamWriteValue32_v2_ptsz", WORDS(0, D, 1), CU_STREAM_PER_THREAD, 4);
    check_touch("cuStreamWriteValue64_ptsz", WORDS(0, D, 1), CU_STREAM_PER_THREAD, 8);

    CALL("cuStreamBatchMemOp_v2", 0, 3, WORD(ops));
    assert_int_equal(spy.work.touched_count, 2);
    assert_span(spy.spans[0], D, 4);
    assert_span(spy.spans[1], D + 64, 8);

    CALL("cuMemBatchDecompressAsync", WORD(&unpack), 1);
    assert_int_equal(spy.work.touched_count, 3);
    assert_span(spy.spans[0], D, 30);
    assert_span(spy.spans[2], SPY_ADDRESS + 100, SPY_BYTES - 100);
}

static void assert_large_parameters(void)
{
    assert_true(spy.work.is_kernel);
    assert_false(spy.work.arguments_unknown);
    assert_int_equal(spy.work.argument_count, 2);
    assert_span(spy.spans[0], WORD(values[1]), 8);
    assert_span(spy.spans[1], WORD(values[3]), 128);
}

static void launches_name_parameters_that_can_hold_pointers(void **state)
{
    const struct mock_kernel kernels[] = {{false, 4, {4, 8, 1, 128}}, {true, 4, {4, 8, 1, 128}}};
    const CUlaunchConfig config = {.hStream = MOCK_STREAM(0)};

    (void)state;
    for (const struct mock_kernel *kernel = kernels; kernel < kernels + 2; kernel++) {
        launch(kernel, parameters, NULL);
        assert_story(SUBMITTED);
        assert_forwarded("cuLaunchKernel",
                         WORDS(WORD(kernel), 1, 2, 3, 4, 5, 6, 7, 0, WORD(parameters)), 11);
        assert_ptr_equal(spy.work.stream, CU_STREAM_LEGACY);
        assert_large_parameters();

        CALL("cuLaunchKernelEx_ptsz", WORD(&config), WORD(kernel), WORD(parameters));
        assert_ptr_equal(spy.work.stream, MOCK_STREAM(0));
        assert_large_parameters();

        CALL("cuLaunchCooperativeKernel_ptsz", WORD(kernel), [9] = WORD(parameters));
        assert_ptr_equal(spy.work.stream, CU_STREAM_PER_THREAD);
        assert_large_parameters();
    }
}

static void kernels_without_parameters_touch_nothing(void **state)
{
    const struct mock_kernel kernels[] = {{.is_cukernel = false}, {.is_cukernel = true}};

    (void)state;
    for (int n = 0; n < 4; n++) {
        launch(&kernels[n % 2], n < 2 ? parameters : NULL, NULL);
        assert_false(spy.work.arguments_unknown);
        assert_int_equal(spy.work.argument_count, 0);
    }
}

/* The manual does not say which error a query gives for the other kind of handle. */
static void a_refused_kernel_handle_is_not_an_empty_list(void **state)
{
    const struct mock_kernel kernel = {true, 4, {4, 8, 1, 128}};

    (void)state;
    spy_fail("cuFuncGetParamInfo", CUDA_ERROR_INVALID_VALUE, -1);
    launch(&kernel, parameters, NULL);
    assert_large_parameters();
}

static void extra_gives_one_buffer(void **state)
{
    const struct mock_kernel kernel = {0};
    size_t bytes = 40;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_BUFFER_POINTER, values,
                     CU_LAUNCH_PARAM_END};

    (void)state;
    launch(&kernel, NULL, extra);
    assert_false(spy.work.arguments_unknown);
    assert_int_equal(spy.work.argument_count, 1);
    assert_span(spy.spans[0], WORD(values), 40);

    extra[0] = (void *)9;
    launch(&kernel, NULL, extra);
    assert_true(spy.work.arguments_unknown);
}

static void unseen_arguments_are_unknown(void **state)
{
    const struct mock_kernel kernel = {false, 1, {8}};

    (void)state;
    CALL("cuLaunchGridAsync", WORD(&kernel), 1, 1, WORD(MOCK_STREAM(0)));
    assert_true(spy.work.is_kernel && spy.work.arguments_unknown);
    assert_ptr_equal(spy.work.stream, MOCK_STREAM(0));

    spy_fail("cuFuncGetParamInfo", CUDA_ERROR_NOT_SUPPORTED, 1);
    spy_fail("cuKernelGetParamInfo", CUDA_ERROR_NOT_SUPPORTED, 1);
    launch(&kernel, parameters, NULL);
    assert_true(spy.work.arguments_unknown);

    launch(&kernel, parameters, NULL);
    assert_false(spy.work.arguments_unknown);
}

static void layouts_are_cached_until_code_is_unloaded(void **state)
{
    static const char *const unloads[] = {"cuModuleUnload", "cuLibraryUnload", "cuCtxDestroy_v2"};
    struct mock_kernel kernel = {false, 1, {8}};

    (void)state;
    launch(&kernel, parameters, NULL);
    launch(&kernel, parameters, NULL);
    assert_null(mock_latest(mock, "cuFuncGetParamInfo"));
    for (int n = 0; n < 3; n++) {
        CALL(unloads[n], WORD(MOCK_CONTEXT(4)));
        kernel.bytes[0] += 8;
        launch(&kernel, parameters, NULL);
        assert_int_equal(spy.spans[0].bytes, kernel.bytes[0]);
    }
}

static void more_kernels_than_the_cache_holds_keep_their_own_layouts(void **state)
{
    enum { KERNELS = 10000 };
    static struct mock_kernel kernels[KERNELS];

    (void)state;
    for (int n = 0; n < 2 * KERNELS; n++) {
        kernels[n % KERNELS] = (struct mock_kernel){false, 1, {8 + n % KERNELS}};
        launch(&kernels[n % KERNELS], parameters, NULL);
        assert_int_equal(spy.spans[0].bytes, 8 + n % KERNELS);
    }
}

static void a_launch_on_several_devices_holds_each(void **state)
{
    const struct mock_kernel kernel = {false, 4, {4, 8, 1, 128}};
    CUDA_LAUNCH_PARAMS parts[2];

    (void)state;
    for (int n = 0; n < 2; n++)
        parts[n] = (CUDA_LAUNCH_PARAMS){.function = (CUfunction)&kernel,
                                        .hStream = MOCK_STREAM(n + 1),
                                        .kernelParams = parameters};
    CALL("cuLaunchCooperativeKernelMultiDevice", WORD(parts), 2);
    assert_story("begin on 1; begin on 2; driver; end; end");
    assert_large_parameters();
    assert_ptr_equal(mock->current, MOCK_CONTEXT(0));
}

static void a_full_device_is_retried_while_room_can_be_made(void **state)
{
    (void)state;
    spy.room = 1;
    spy_fail("cuLaunchKernel", CUDA_ERROR_OUT_OF_MEMORY, 1);
    assert_int_equal(launch(NULL, NULL, NULL), CUDA_SUCCESS);
    assert_story("begin on 0; driver; abandon; room for 0 on 0; " SUBMITTED);

    spy_fail("cuLaunchKernel", CUDA_ERROR_OUT_OF_MEMORY, 1);
    assert_int_equal(launch(NULL, NULL, NULL), CUDA_ERROR_OUT_OF_MEMORY);

    spy.begin = TS_FULL;
    assert_int_equal(launch(NULL, NULL, NULL), CUDA_ERROR_OUT_OF_MEMORY);
    assert_story("begin on 0");
}

static void illegal_addresses_are_reported(void **state)
{
    static const char *const waits[] = {"cuCtxSynchronize", "cuCtxSynchronize_v2",
                                        "cuStreamSynchronize_ptsz", "cuEventSynchronize"};

    (void)state;
    for (int n = 0; n < 4; n++) {
        assert_int_equal(CALL(waits[n], 0), CUDA_SUCCESS);
        assert_story("driver");
        spy_fail(waits[n], CUDA_ERROR_ILLEGAL_ADDRESS, 1);
        assert_int_equal(CALL(waits[n], 0), CUDA_ERROR_ILLEGAL_ADDRESS);
        assert_story("driver; fault");
    }
    spy_fail("cuMemcpyDtoD_v2", CUDA_ERROR_ILLEGAL_ADDRESS, 1);
    CALL("cuMemcpyDtoD_v2", D, D + 8, 8);
    assert_story("begin on 0; driver; abandon; fault");
}

static void work_without_a_context_goes_straight_to_the_driver(void **state)
{
    (void)state;
    spy.started = false;
    mock->current = NULL;
    launch(NULL, NULL, NULL);
    assert_story("driver");
    CALL("cuMemcpy", D, D + 8, 8);
    assert_story("driver");
    CALL("cuGraphLaunch", 0);
    assert_story("driver");
    assert_false(spy.started);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spy_test(every_copy_is_described),
        spy_test(only_readable_sources_are_called_cpu),
        spy_test(impossible_copies_name_no_memory),
        spy_test(memsets_touch_their_range),
        spy_test(stream_memory_operations_touch_their_words),
        spy_test(launches_name_parameters_that_can_hold_pointers),
        spy_test(kernels_without_parameters_touch_nothing),
        spy_test(a_refused_kernel_handle_is_not_an_empty_list),
        spy_test(extra_gives_one_buffer),
        spy_test(unseen_arguments_are_unknown),
        spy_test(layouts_are_cached_until_code_is_unloaded),
        spy_test(more_kernels_than_the_cache_holds_keep_their_own_layouts),
        spy_test(a_launch_on_several_devices_holds_each),
        spy_test(a_full_device_is_retried_while_room_can_be_made),
        spy_test(illegal_addresses_are_reported),
        spy_test(work_without_a_context_goes_straight_to_the_driver),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
