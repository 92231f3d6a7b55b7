#include "tests/programs/libraries/libraries.h"

static CUfileError_t check(const void *base, off_t offset, size_t bytes)
{
    bool is_mapped = is_all_mapped((const char *)base + offset, bytes);

    return (CUfileError_t){is_mapped ? CU_FILE_SUCCESS : CU_FILE_GPU_MEMORY_PINNING_FAILED,
                           CUDA_SUCCESS};
}

CUfileError_t cuFileBufRegister(const void *base, size_t bytes, int flags)
{
    (void)flags;
    return check(base, 0, bytes);
}

#define TRANSFERS(name, buffer_type)                                                           \
    ssize_t name(CUfileHandle_t file, buffer_type base, size_t bytes, off_t position,          \
                 off_t offset)                                                                 \
    {                                                                                          \
        (void)file, (void)position;                                                            \
        return check(base, offset, bytes).err ? -1 : (ssize_t)bytes;                           \
    }                                                                                          \
    CUfileError_t name##Async(CUfileHandle_t file, void *base, size_t *bytes, off_t *position, \
                              off_t *offset, ssize_t *done, CUstream stream)                   \
    {                                                                                          \
        (void)file, (void)position, (void)stream;                                              \
        *done = (ssize_t)*bytes;                                                               \
        return check(base, *offset, *bytes);                                                   \
    }

TRANSFERS(cuFileRead, void *)
TRANSFERS(cuFileWrite, const void *)

CUfileError_t cuFileBatchIOSubmit(CUfileBatchHandle_t batch, unsigned count, CUfileIOParams_t *list,
                                  unsigned flags)
{
    CUfileError_t result = {CU_FILE_SUCCESS, CUDA_SUCCESS};

    (void)batch, (void)flags;
    for (unsigned i = 0; i < count && !result.err; i++)
        result =
            check(list[i].u.batch.devPtr_base, list[i].u.batch.devPtr_offset, list[i].u.batch.size);
    return result;
}
