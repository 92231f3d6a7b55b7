/* cuFile. A disk reaches a buffer by DMA, or through threads of the library's, whether or not the
 * buffer was registered, and the library may keep what it has set up for one. So any use pins it.
 */
#include "hooks/cufile/abi.h"
#include "hooks/escape.h"
#include "hooks/library_hook.h"

#define FAILURE(code) ((CUfileError_t){CU_FILE_##code, CUDA_SUCCESS})
#define CUFILE_HOOK(...) \
    TS_LIBRARY_HOOK(cufile, CUfileError_t, FAILURE(DRIVER_NOT_INITIALIZED), __VA_ARGS__)

static struct ts_library cufile = {.soname = "libcufile.so.0"};

static bool pin(const void *base, off_t offset, size_t bytes)
{
    return ts_hook_pin((const void *)((uintptr_t)base + (uintptr_t)offset), bytes);
}

CUFILE_HOOK(cuFileBufRegister, (const void *base, size_t bytes, int flags), (base, bytes, flags))
{
    return ts_hook_register(base, bytes) ? real(base, bytes, flags)
                                         : FAILURE(GPU_MEMORY_PINNING_FAILED);
}

/* The asynchronous form reads its size and offsets only when the stream gets there. */
#define TRANSFER_HOOKS(name, buffer_type)                                                        \
    TS_LIBRARY_HOOK(                                                                             \
        cufile, ssize_t, -CU_FILE_DRIVER_NOT_INITIALIZED, name,                                  \
        (CUfileHandle_t file, buffer_type base, size_t bytes, off_t position, off_t offset),     \
        (file, base, bytes, position, offset))                                                   \
    {                                                                                            \
        return pin(base, offset, bytes) ? real(file, base, bytes, position, offset)              \
                                        : -CU_FILE_GPU_MEMORY_PINNING_FAILED;                    \
    }                                                                                            \
    CUFILE_HOOK(name##Async,                                                                     \
                (CUfileHandle_t file, void *base, size_t *bytes, off_t *position, off_t *offset, \
                 ssize_t *done, CUstream stream),                                                \
                (file, base, bytes, position, offset, done, stream))                             \
    {                                                                                            \
        return ts_hook_escape((uintptr_t)base, 0) != TS_FULL                                     \
                   ? real(file, base, bytes, position, offset, done, stream)                     \
                   : FAILURE(GPU_MEMORY_PINNING_FAILED);                                         \
    }

TRANSFER_HOOKS(cuFileRead, void *)
TRANSFER_HOOKS(cuFileWrite, const void *)

CUFILE_HOOK(cuFileBatchIOSubmit,
            (CUfileBatchHandle_t batch, unsigned count, CUfileIOParams_t *list, unsigned flags),
            (batch, count, list, flags))
{
    for (unsigned i = 0; list && i < count; i++)
        if (list[i].mode == CUFILE_BATCH &&
            !pin(list[i].u.batch.devPtr_base, list[i].u.batch.devPtr_offset, list[i].u.batch.size))
            return FAILURE(GPU_MEMORY_PINNING_FAILED);
    return real(batch, count, list, flags);
}
