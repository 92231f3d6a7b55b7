/* Modules, libraries, launches, and finding the driver's functions. */
#include "tests/emu/fixture.h"
#include "tests/emu/kernel.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

static const char ptx[] =
    PTX_HEADER "// .entry add_up(.param .u8 decoy)\n"
               ".visible .entry add_up(.param .u8 p_small, .param .u64 p_out,\n"
               "                       .param .align 4 .b8 p_triple[12], .param .u32 p_last) {\n"
               "  .reg .u32 sum, term;\n"
               "  .reg .u64 out;\n"
               "  ld.param.u8 sum, [p_small];\n"
               "  ld.param.u32 term, [p_triple+8];\n"
               "  add.u32 sum, sum, term;\n"
               "  ld.param.u32 term, [p_last];\n"
               "  add.u32 sum, sum, term;\n"
               "  ld.param.u64 out, [p_out];\n"
               "  st.global.u32 [out], sum;\n"
               "  ret;\n"
               "}\n";

static struct terms {
    uint8_t small;
    CUdeviceptr out;
    uint32_t triple[3], last;
} terms = {1, 0, {0, 0, 20}, 0};

static void *parameters[] = {&terms.small, &terms.out, terms.triple, &terms.last};
static CUmodule module;
static CUfunction function;

EMU_KERNEL(add_up)
{
    const struct terms *given = launch->parameters;
    *(uint32_t *)emu_write(launch, given->out, 4) = given->small + given->triple[2] + given->last;
}

static int start(void **state)
{
    fixture_start(state);
    module = gpu_module(ptx);
    function = gpu_function(module, "add_up");
    terms.out = new_memory(4);
    return 0;
}

/* Changes the terms afterwards, so that each launch has another sum. */
static void assert_added_up(CUresult launched)
{
    uint32_t sum = 21 + terms.last++;

    assert_cuda(launched);
    assert_int_equal(read_word(terms.out), sum);
}

TEST_CASE(parameters_are_laid_out_like_a_struct)
{
    const size_t offsets[] = {0, 8, 16, 28}, sizes[] = {1, 8, 12, 4};
    size_t offset, bytes;

    for (size_t i = 0; i < 4; i++) {
        assert_cuda(cuFuncGetParamInfo(function, i, &offset, &bytes));
        assert_int_equal(offset, offsets[i]);
        assert_int_equal(bytes, sizes[i]);
    }
    assert_refused(cuFuncGetParamInfo(function, 4, &offset, &bytes), INVALID_VALUE);
}

TEST_CASE(every_form_of_launch_passes_the_parameters)
{
    size_t bytes = sizeof terms;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &terms, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                     CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = NULL};

    assert_added_up(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    assert_added_up(cuLaunchKernel_ptsz(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
    assert_added_up(cuLaunchKernelEx(&config, function, parameters, NULL));
    assert_added_up(cuLaunchKernelEx_ptsz(&config, function, NULL, extra));
    assert_added_up(cuLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, parameters));
    assert_refused(cuLaunchKernelEx(&config, function, parameters, extra), INVALID_VALUE);
    assert_refused(cuLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL),
                   INVALID_VALUE);
}

TEST_CASE(a_library_kernel_launches_but_is_not_a_function)
{
    CUlibrary library;
    CUkernel kernel;
    CUfunction in_context;
    size_t offset, bytes;

    assert_cuda(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    assert_cuda(cuLibraryGetKernel(&kernel, library, "add_up"));
    assert_added_up(
        cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    assert_refused(cuFuncGetParamInfo((CUfunction)kernel, 1, &offset, &bytes), INVALID_HANDLE);
    assert_cuda(cuKernelGetParamInfo(kernel, 1, &offset, &bytes));
    assert_int_equal(offset, 8);
    assert_cuda(cuKernelGetFunction(&in_context, kernel));
    assert_cuda(cuFuncGetParamInfo(in_context, 2, &offset, &bytes));
    assert_int_equal(offset, 16);
    assert_cuda(cuLibraryUnload(library));
}

TEST_CASE(images_load_from_files)
{
    char path[] = "/tmp/ts-XXXXXX.ptx";
    int file = mkstemps(path, sizeof ".ptx" - 1);
    CUmodule modules[2];
    CUlibrary library;

    assert_int_equal(write(file, ptx, sizeof ptx - 1), sizeof ptx - 1);
    close(file);
    assert_cuda(cuModuleLoad(&modules[0], path));
    assert_cuda(cuLibraryLoadFromFile(&library, path, NULL, NULL, 0, NULL, NULL, 0));
    assert_cuda(cuLibraryGetModule(&modules[1], library));
    unlink(path);
    for (size_t i = 0; i < 2; i++) {
        CUfunction loaded = gpu_function(modules[i], "add_up");
        assert_cuda(cuFuncLoad(loaded));
        assert_added_up(cuLaunchKernel(loaded, 1, 1, 1, 1, 1, 1, 0, NULL, parameters, NULL));
    }
    assert_cuda(cuModuleUnload(modules[0]));
    assert_cuda(cuLibraryUnload(library));
    assert_refused(cuModuleLoad(&modules[0], path), FILE_NOT_FOUND);
}

TEST_CASE(bad_images_and_names_are_refused)
{
    CUmodule bad;
    CUfunction missing;

    assert_int_not_equal(cuModuleLoadData(&bad, "this is not PTX"), CUDA_SUCCESS);
    assert_refused(cuModuleGetFunction(&missing, module, "add"), NOT_FOUND);
}

/* On a real device this shows that the test programs' PTX does what their C does. */
TEST_CASE(blend_kernels_agree_with_the_host)
{
    enum { WORDS = 700001, SHORT = 300007, TINY = 5 };
    static uint64_t long_words[WORDS], short_words[SHORT], found[SHORT];
    const struct tensor longer = {new_memory(sizeof long_words), WORDS};
    const struct tensor shorter = {new_memory(sizeof short_words), SHORT};
    const struct tensor inputs[] = {{longer.address, TINY}, longer};
    const struct tensor table = {new_memory(sizeof inputs), sizeof inputs / (sizeof(uint64_t))};
    const struct tensor spare = {new_memory(sizeof(uint64_t)), 1}, nothing = {0};

    blend(NULL, longer, BLEND_OVERWRITE, nothing, nothing, 1);
    blend_words(long_words, WORDS, BLEND_OVERWRITE, NULL, 0, 1);

    blend(NULL, shorter, BLEND_OVERWRITE, inputs[0], longer, 2);
    blend_words(short_words, SHORT, BLEND_OVERWRITE, long_words, TINY, 2);
    blend_words(short_words, SHORT, BLEND_UPDATE, long_words, WORDS, 2);

    blend_many(NULL,
               (struct blend_pairs){2, BLEND_UPDATE, 3, {{spare, nothing}, {longer, shorter}}});
    blend_words(long_words, WORDS, BLEND_UPDATE, short_words, SHORT, 3);

    assert_cuda(cuMemcpyHtoD_v2(table.address, inputs, sizeof inputs));
    blend_indirect(NULL, shorter, table, 4);
    blend_words(short_words, SHORT, BLEND_UPDATE, long_words, TINY, 4);
    blend_words(short_words, SHORT, BLEND_UPDATE, long_words, WORDS, 4);

    assert_cuda(cuMemcpyDtoH_v2(found, shorter.address, sizeof found));
    assert_memory_equal(found, short_words, sizeof found);
}

TEST_CASE(the_resolver_chooses_by_version_and_flags_and_agrees_with_dlsym)
{
    enum {
        LEGACY = CU_GET_PROC_ADDRESS_LEGACY_STREAM,
        PER_THREAD = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
    };
    static const struct {
        const char *symbol;
        int version;
        cuuint64_t flags;
        const char *export;
    } cases[] = {
        {"cuMemAlloc", 12000, 0, "cuMemAlloc_v2"},
        {"cuMemAlloc", 12000, PER_THREAD, "cuMemAlloc_v2"},
        {"cuMemcpyHtoD", 12000, LEGACY, "cuMemcpyHtoD_v2"},
        {"cuMemcpyHtoD", 12000, PER_THREAD, "cuMemcpyHtoD_v2_ptds"},
        {"cuLaunchKernel", 12000, 0, "cuLaunchKernel"},
        {"cuLaunchKernel", 12000, PER_THREAD, "cuLaunchKernel_ptsz"},
        {"cuGetProcAddress", 11030, 0, "cuGetProcAddress"},
        {"cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"},
        {"cuCtxSynchronize", 2000, 0, "cuCtxSynchronize"},
        {"cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"},
        {"cuMemcpyBatchAsync", 12080, PER_THREAD, "cuMemcpyBatchAsync_ptsz"},
        {"cuMemcpyBatchAsync", 13000, 0, "cuMemcpyBatchAsync_v2"},
        {"cuFuncGetParamInfo", 12040, 0, "cuFuncGetParamInfo"},
    };
    int driver_version;

    assert_cuda(cuDriverGetVersion(&driver_version));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        void *older, *newer;
        if (cases[i].version > driver_version)
            continue;
        assert_cuda(cuGetProcAddress(cases[i].symbol, &older, cases[i].version, cases[i].flags));
        assert_cuda(
            cuGetProcAddress_v2(cases[i].symbol, &newer, cases[i].version, cases[i].flags, NULL));
        if (!older || older != newer || older != dlsym(RTLD_DEFAULT, cases[i].export))
            fail_msg("%s at %d is not %s", cases[i].symbol, cases[i].version, cases[i].export);
    }
}

TEST_CASE(the_resolver_says_why_it_found_nothing)
{
    CUdriverProcAddressQueryResult status;
    void *found = &found;

    assert_cuda(cuGetProcAddress_v2("cuNothing", &found, 12000, 0, &status));
    assert_null(found);
    assert_int_equal(status, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    assert_cuda(cuGetProcAddress_v2("cuMemCreate", &found, 10000, 0, &status));
    assert_null(found);
    assert_int_equal(status, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
}

TEST_CASE(errors_have_names)
{
    const char *name;

    assert_cuda(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name));
    assert_string_equal(name, "CUDA_ERROR_OUT_OF_MEMORY");
    assert_refused(cuGetErrorName((CUresult)998, &name), INVALID_VALUE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DEVICE_TEST(parameters_are_laid_out_like_a_struct),
        DEVICE_TEST(every_form_of_launch_passes_the_parameters),
        DEVICE_TEST(a_library_kernel_launches_but_is_not_a_function),
        DEVICE_TEST(images_load_from_files),
        DEVICE_TEST(bad_images_and_names_are_refused),
        DEVICE_TEST(blend_kernels_agree_with_the_host),
        DEVICE_TEST(the_resolver_chooses_by_version_and_flags_and_agrees_with_dlsym),
        DEVICE_TEST(the_resolver_says_why_it_found_nothing),
        DEVICE_TEST(errors_have_names),
    };
    return cmocka_run_group_tests(tests, start, NULL);
}
