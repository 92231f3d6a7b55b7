/* A libcuda.so.1 that notes its calls. Every function is distinct, takes as many words as the
 * longest of the driver's, and succeeds without doing anything unless mock.c gives it more to do.
 * For one thread at a time. */
#ifndef TS_TESTS_INTERPOSE_MOCK_H
#define TS_TESTS_INTERPOSE_MOCK_H

#include "hooks/cuda/abi.h"

#include <stdbool.h>

#define MOCK_EXPORT __attribute__((visibility("default")))

enum { MOCK_WORDS = 11, MOCK_HISTORY = 256 };

#define MOCK_PARAMETERS                                                                        \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, \
        uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k

/* What pointer queries call device memory, host memory for devices alone, and pinned memory. */
#define MOCK_DEVICE_MEMORY UINT64_C(0x300000000000)
#define MOCK_DEVICE_ONLY_HOST_MEMORY UINT64_C(0x310000000000)
#define MOCK_PINNED_MEMORY UINT64_C(0x320000000000)
#define MOCK_REGION_BYTES UINT64_C(0x10000000000)

/* Both ABIs of cuMemAlloc are known to the resolver, and so is a cuLaunchKernel of the future. */
enum { MOCK_FUTURE_VERSION = 99000 };

/* Context n is on device n % 4. Those below 4 are primary. */
#define MOCK_CONTEXT(n) ((CUcontext)(uintptr_t)(0x1000 + (n)))
/* A stream of context n. */
#define MOCK_STREAM(n) ((CUstream)(uintptr_t)(0x2000 + (n)))

/* What a CUfunction or CUkernel points to. */
struct mock_kernel {
    bool is_cukernel;
    size_t count;
    size_t bytes[8];
};

struct mock_call {
    const char *name;
    uintptr_t word[MOCK_WORDS];
};

/* The library exports one, named `mock`. */
struct mock {
    /* Set by tests. */
    CUcontext current;
    bool capturing;
    bool primary_active;
    int numa_node;
    CUstreamCaptureMode capture_mode;
    struct {
        const char *prefix; /* of the names that fail */
        CUresult result;
        int times; /* negative: always */
    } failure[2];

    /* The latest calls; call n is at n % MOCK_HISTORY. */
    unsigned calls;
    struct mock_call history[MOCK_HISTORY];
    /* As they were during the latest call that takes them. */
    CUmemAllocationProp created;
    CUstreamCaptureMode mode_of_query;
};

CUresult mock_answer(const char *name, const uintptr_t word[MOCK_WORDS]);

struct mock_function {
    const char *name;
    void *address;
};

#define MOCK_FUNCTION(name)                                                        \
    MOCK_EXPORT CUresult name(MOCK_PARAMETERS)                                     \
    {                                                                              \
        return mock_answer(#name, (uintptr_t[]){a, b, c, d, e, f, g, h, i, j, k}); \
    }                                                                              \
    static const struct mock_function name##_entry = {#name, (void *)(name)};      \
    static const struct mock_function *name##_row                                  \
        __attribute__((section("mock_functions"), used)) = &name##_entry;

/* Calls any function of the driver. Both ABIs that tiershim supports ignore surplus words. */
static inline CUresult mock_invoke(void *function, const uintptr_t word[MOCK_WORDS])
{
    return ((CUresult(*)(MOCK_PARAMETERS))function)(word[0], word[1], word[2], word[3], word[4],
                                                    word[5], word[6], word[7], word[8], word[9],
                                                    word[10]);
}

#define WORD(value) ((uintptr_t)(value))
#define WORDS(...) ((const uintptr_t[MOCK_WORDS]){__VA_ARGS__})

/* The latest call of exactly that name, or NULL. */
static inline const struct mock_call *mock_latest(const struct mock *mock, const char *name)
{
    for (unsigned n = mock->calls; n > 0 && mock->calls - n < MOCK_HISTORY; n--)
        if (__builtin_strcmp(mock->history[(n - 1) % MOCK_HISTORY].name, name) == 0)
            return &mock->history[(n - 1) % MOCK_HISTORY];
    return NULL;
}

#endif
