/* Tensors of 64-bit words, from the stand-in caching allocator. Failures end the program. */
#ifndef TS_TESTS_PROGRAMS_COMMON_TENSOR_H
#define TS_TESTS_PROGRAMS_COMMON_TENSOR_H

#include "tests/programs/common/gpu.h"
#include "tests/programs/framework/allocator.h"

struct tensor {
    CUdeviceptr address;
    uint64_t words;
};

/* Loads the allocator and libc10.so privately, as Python does. Call it before the rest. */
const struct allocator *tensors_start(struct allocator_settings settings);

/* Holds garbage. Running out of memory gives EXIT_OUT_OF_MEMORY. */
struct tensor tensor_new(uint64_t words, CUstream stream);
/* Leaves *tensor empty. `also_used_on` may be NULL: see struct allocator. */
void tensor_free(struct tensor *tensor, CUstream also_used_on);

/* See report_foreign in struct allocator. Starts the allocator if need be, because a program's own
 * weak reference to libc10.so's function would be NULL, also under tiershim. */
void tensor_report(CUdeviceptr address, int64_t bytes, size_t reserved);

static inline size_t tensor_bytes(struct tensor tensor)
{
    return tensor.words * sizeof(uint64_t);
}

#endif
