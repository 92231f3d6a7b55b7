/* Launches read a cache of pointers to layouts that never change or go away, so they need no
 * lock. Equal layouts of one address are stored once, which bounds what reloading can leak. */
#include "hooks/cuda/layout.h"

#include "hooks/cuda/driver.h"
#include "policy/hash.h"

#include <pthread.h>
#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

enum { SET_BITS = 11, SETS = 1 << SET_BITS, WAYS = 4 };
/* A kernel takes under 32 KiB of arguments. */
enum { MAX_PARAMETERS = 32 * 1024 };

struct stored {
    struct ts_cuda_layout *layout; /* also the key */
    UT_hash_handle hh;
};

typedef const struct ts_cuda_layout *_Atomic cache_slot;
static cache_slot cache[SETS][WAYS];
static atomic_bool cache_used;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* leaf */
static struct stored *store;                             /* under lock */

static cache_slot *set_of(CUfunction kernel)
{
    return cache[ts_hash((uintptr_t)kernel, SET_BITS)];
}

static size_t layout_bytes(size_t count)
{
    return sizeof(struct ts_cuda_layout) + count * sizeof(struct ts_cuda_parameter);
}

static CUresult parameter_size(CUfunction kernel, bool is_cukernel, size_t index, size_t *bytes)
{
    size_t offset;

    return is_cukernel ? TS_CU(cuKernelGetParamInfo, (CUkernel)kernel, index, &offset, bytes)
                       : TS_CU(cuFuncGetParamInfo, kernel, index, &offset, bytes);
}

/* Nothing tells the two kinds of handle apart but which query accepts it. A query says
 * CUDA_ERROR_INVALID_VALUE after the last parameter, so that proves nothing until both are tried.
 */
static CUresult find_kind(CUfunction kernel, bool *is_cukernel)
{
    size_t bytes;
    CUresult as_function = parameter_size(kernel, false, 0, &bytes);

    *is_cukernel = false;
    if (as_function == CUDA_SUCCESS || as_function == CUDA_ERROR_OUT_OF_MEMORY)
        return as_function;

    CUresult as_kernel = parameter_size(kernel, true, 0, &bytes);
    *is_cukernel = as_kernel != CUDA_ERROR_INVALID_HANDLE && as_kernel != CUDA_ERROR_NOT_SUPPORTED;
    CUresult result = *is_cukernel ? as_kernel : as_function;
    if (result == CUDA_ERROR_INVALID_VALUE && as_function != CUDA_ERROR_INVALID_VALUE &&
        as_function != CUDA_ERROR_INVALID_HANDLE)
        return as_function;
    return result == CUDA_ERROR_INVALID_VALUE ? CUDA_SUCCESS : result;
}

static CUresult ask_driver(CUfunction kernel, struct ts_cuda_layout **answer)
{
    bool is_cukernel;
    size_t bytes;
    uint32_t total = 0;
    CUresult result = find_kind(kernel, &is_cukernel);

    if (result != CUDA_SUCCESS)
        return result;
    while (total < MAX_PARAMETERS &&
           (result = parameter_size(kernel, is_cukernel, total, &bytes)) == CUDA_SUCCESS)
        total++;
    if (result != CUDA_ERROR_INVALID_VALUE)
        return result == CUDA_SUCCESS ? CUDA_ERROR_UNKNOWN : result;

    struct ts_cuda_layout *layout = calloc(1, layout_bytes(total));
    if (!layout)
        return CUDA_ERROR_UNKNOWN;
    layout->kernel = kernel;
    for (uint32_t index = 0; index < total; index++) {
        result = parameter_size(kernel, is_cukernel, index, &bytes);
        if (result != CUDA_SUCCESS) {
            free(layout);
            return result;
        }
        if (bytes >= sizeof(CUdeviceptr))
            layout->parameter[layout->count++] = (struct ts_cuda_parameter){index, bytes};
    }
    *answer = layout;
    return CUDA_SUCCESS;
}

/* Takes `layout` over, and returns its stored equal or, without memory, NULL. */
static const struct ts_cuda_layout *keep(struct ts_cuda_layout *layout)
{
    size_t bytes = layout_bytes(layout->count);
    struct stored *stored;

    pthread_mutex_lock(&lock);
    HASH_FIND(hh, store, layout, bytes, stored);
    if (!stored && (stored = calloc(1, sizeof *stored))) {
        stored->layout = layout;
        HASH_ADD_KEYPTR(hh, store, layout, bytes, stored);
        if (!stored->hh.tbl) {
            free(stored);
            stored = NULL;
        }
    }
    pthread_mutex_unlock(&lock);

    if (!stored || stored->layout != layout)
        free(layout);
    return stored ? stored->layout : NULL;
}

static void remember(const struct ts_cuda_layout *layout)
{
    static atomic_uint victim;
    cache_slot *set = set_of(layout->kernel);
    unsigned way = 0;

    while (way < WAYS && set[way])
        way++;
    cache_used = true;
    set[way < WAYS ? way : victim++ % WAYS] = layout;
}

CUresult ts_cuda_layout_of(CUfunction kernel, const struct ts_cuda_layout **layout)
{
    cache_slot *set = set_of(kernel);
    struct ts_cuda_layout *fresh;

    for (unsigned way = 0; way < WAYS; way++) {
        const struct ts_cuda_layout *cached = atomic_load_explicit(&set[way], memory_order_acquire);
        if (cached && cached->kernel == kernel) {
            *layout = cached;
            return CUDA_SUCCESS;
        }
    }

    CUresult result = ask_driver(kernel, &fresh);
    if (result != CUDA_SUCCESS)
        return result;
    *layout = keep(fresh);
    if (!*layout)
        return CUDA_ERROR_UNKNOWN;
    remember(*layout);
    return CUDA_SUCCESS;
}

/* A launch that races with this is of a kernel that stays, so what it puts back is right. */
void ts_cuda_forget_layouts(void)
{
    if (!cache_used)
        return;
    for (unsigned set = 0; set < SETS; set++)
        for (unsigned way = 0; way < WAYS; way++)
            if (atomic_load_explicit(&cache[set][way], memory_order_relaxed))
                cache[set][way] = NULL;
}
