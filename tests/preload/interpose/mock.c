#include "tests/preload/interpose/mock.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

MOCK_EXPORT struct mock mock;

extern const struct mock_function *first_function[] __asm__("__start_mock_functions");
extern const struct mock_function *end_of_functions[] __asm__("__stop_mock_functions");

#define OUT(type, index) (*(type *)word[index])

static void *function_named(const char *name, const char *version, const char *variant)
{
    char full[128];

    snprintf(full, sizeof full, "%s%s%s", name, version, variant);
    for (const struct mock_function **row = first_function; row < end_of_functions; row++)
        if (strcmp((*row)->name, full) == 0)
            return (*row)->address;
    return NULL;
}

/* Like the driver's, succeeds with NULL for a name that it does not know. */
static CUresult resolve(const char *name, void **function, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *status)
{
    static const struct {
        const char *name, *suffix;
        int since;
    } revisions[] = {{"cuGetProcAddress", "_v2", 12000},
                     {"cuMemAlloc", "_v2", 3020},
                     {"cuCtxSynchronize", "_v2", 13000},
                     {"cuMemcpyBatchAsync", "_v2", 13000},
                     {"cuLaunchKernel", "_v9", MOCK_FUTURE_VERSION}};
    const char *suffix = "";

    for (size_t n = 0; n < sizeof revisions / sizeof *revisions; n++)
        if (strcmp(revisions[n].name, name) == 0 && version >= revisions[n].since)
            suffix = revisions[n].suffix;

    *function = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                    ? function_named(name, suffix, "_ptsz")
                    : NULL;
    if (!*function)
        *function = function_named(name, suffix, "");
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

static CUresult parameter_info(const uintptr_t *word, bool of_cukernel)
{
    const struct mock_kernel *kernel = (const struct mock_kernel *)word[0];

    if (kernel->is_cukernel != of_cukernel)
        return CUDA_ERROR_INVALID_HANDLE;
    if (word[1] >= kernel->count)
        return CUDA_ERROR_INVALID_VALUE;
    OUT(size_t, 3) = kernel->bytes[word[1]];
    return CUDA_SUCCESS;
}

static bool within(uint64_t address, uint64_t region)
{
    return address - region < MOCK_REGION_BYTES;
}

/* Flags are of two widths here, as nothing says that the driver's are alike. */
static void pointer_attribute(CUpointer_attribute attribute, void *answer, uint64_t address)
{
    bool device = within(address, MOCK_DEVICE_MEMORY), pinned = within(address, MOCK_PINNED_MEMORY);
    bool host = pinned || within(address, MOCK_DEVICE_ONLY_HOST_MEMORY);

    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)answer = device ? CU_MEMORYTYPE_DEVICE : host ? CU_MEMORYTYPE_HOST : 0;
    else if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER)
        *(uint64_t *)answer = host ? address : 0;
    else if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)answer = device || pinned ? MOCK_CONTEXT(0) : NULL;
    else if (attribute == CU_POINTER_ATTRIBUTE_MAPPED)
        *(bool *)answer = device || host;
    else
        *(int *)answer = 0;
}

static int device_attribute(CUdevice_attribute attribute)
{
    return attribute == CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID ? mock.numa_node : 1;
}

static void swap_capture_mode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode former = mock.capture_mode;

    mock.capture_mode = *mode;
    *mode = former;
}

/* An event is its context's number and a serial number. */
static CUresult check_event(uintptr_t event, uintptr_t stream)
{
    CUcontext owner =
        stream < WORD(MOCK_STREAM(0)) ? mock.current : MOCK_CONTEXT(stream - WORD(MOCK_STREAM(0)));

    return event >> 32 == WORD(owner) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

#define IS(text) (strcmp(name, text) == 0)
#define STARTS(text) (strncmp(name, text, strlen(text)) == 0)

static void fill_outputs(const char *name, const uintptr_t *word)
{
    static CUcontext stack[8];
    static unsigned depth, events;

    if (IS("cuCtxGetCurrent") || IS("cuCtxAttach")) {
        OUT(CUcontext, 0) = mock.current;
    } else if (IS("cuCtxGetDevice")) {
        OUT(CUdevice, 0) = (int)(WORD(mock.current) % 4);
    } else if (IS("cuCtxPushCurrent_v2")) {
        stack[depth++] = mock.current;
        mock.current = (CUcontext)word[0];
    } else if (IS("cuCtxPopCurrent_v2")) {
        mock.current = stack[--depth];
    } else if (IS("cuDevicePrimaryCtxRetain")) {
        OUT(CUcontext, 0) = MOCK_CONTEXT((int)word[1]);
    } else if (IS("cuDevicePrimaryCtxGetState")) {
        OUT(int, 2) = mock.primary_active;
    } else if (IS("cuStreamGetCtx")) {
        OUT(CUcontext, 1) = MOCK_CONTEXT(word[0] - WORD(MOCK_STREAM(0)));
    } else if (IS("cuStreamIsCapturing")) {
        OUT(CUstreamCaptureStatus, 1) = mock.capturing;
    } else if (IS("cuThreadExchangeStreamCaptureMode")) {
        swap_capture_mode((CUstreamCaptureMode *)word[0]);
    } else if (IS("cuEventCreate")) {
        OUT(uintptr_t, 0) = WORD(mock.current) << 32 | ++events;
    } else if (IS("cuEventQuery")) {
        mock.mode_of_query = mock.capture_mode;
    } else if (IS("cuDeviceGetAttribute")) {
        OUT(int, 0) = device_attribute((CUdevice_attribute)word[1]);
    } else if (IS("cuDeviceGetName")) {
        snprintf((char *)word[0], (int)word[1], "mock");
    } else if (IS("cuDeviceTotalMem_v2")) {
        OUT(size_t, 0) = 8 << 20;
    } else if (IS("cuMemGetInfo_v2")) {
        OUT(size_t, 0) = 6 << 20;
        OUT(size_t, 1) = 8 << 20;
    } else if (IS("cuMemGetAllocationGranularity")) {
        OUT(size_t, 0) = 2 << 20;
    } else if (IS("cuGetErrorName")) {
        OUT(const char *, 1) =
            (CUresult)word[0] == CUDA_ERROR_NOT_PERMITTED ? "NOT_PERMITTED" : "?";
    } else if (IS("cuArray3DGetDescriptor_v2")) {
        OUT(CUDA_ARRAY3D_DESCRIPTOR, 0) =
            (CUDA_ARRAY3D_DESCRIPTOR){.Format = CU_AD_FORMAT_HALF, .NumChannels = 4};
    } else if (IS("cuPointerGetAttributes")) {
        for (unsigned n = 0; n < (unsigned)word[0]; n++)
            pointer_attribute(((CUpointer_attribute *)word[1])[n], ((void **)word[2])[n], word[3]);
    } else if (IS("cuMemCreate")) {
        OUT(uint64_t, 0) = 77;
        mock.created = OUT(CUmemAllocationProp, 2);
    } else if (STARTS("cuMemAlloc")) {
        OUT(CUdeviceptr, 0) = MOCK_DEVICE_MEMORY;
        if (IS("cuMemAllocPitch_v2"))
            OUT(size_t, 1) = 512;
    }
}

CUresult mock_answer(const char *name, const uintptr_t word[MOCK_WORDS])
{
    struct mock_call *call = &mock.history[mock.calls++ % MOCK_HISTORY];

    call->name = name;
    memcpy(call->word, word, sizeof call->word);
    for (int n = 0; n < 2; n++) {
        if (mock.failure[n].times && STARTS(mock.failure[n].prefix)) {
            mock.failure[n].times -= mock.failure[n].times > 0;
            return mock.failure[n].result;
        }
    }

    if (STARTS("cuGetProcAddress"))
        return resolve((const char *)word[0], (void **)word[1], (int)word[2], word[3],
                       IS("cuGetProcAddress") ? NULL : (CUdriverProcAddressQueryResult *)word[4]);
    if (IS("cuFuncGetParamInfo") || IS("cuKernelGetParamInfo"))
        return parameter_info(word, IS("cuKernelGetParamInfo"));
    if (IS("cuStreamGetCtx") && word[0] - WORD(MOCK_STREAM(0)) >= WORD(MOCK_STREAM(0)))
        return CUDA_ERROR_INVALID_HANDLE;
    if (IS("cuEventRecord"))
        return check_event(word[0], word[1]);
    fill_outputs(name, word);
    return CUDA_SUCCESS;
}

/* As the driver on WSL does. */
MOCK_EXPORT void mock_look_up(void *handle, const char *name, void *volatile *found)
{
    *found = dlsym(handle, name);
}
