/* The few types and constants of cufile.h that tiershim needs, under the vendor's names. */
#ifndef TS_HOOKS_CUFILE_ABI_H
#define TS_HOOKS_CUFILE_ABI_H

#include "hooks/cuda/abi.h"

#include <sys/types.h>

typedef void *CUfileHandle_t;
typedef void *CUfileBatchHandle_t;

typedef enum {
    CU_FILE_SUCCESS = 0,
    CU_FILE_DRIVER_NOT_INITIALIZED = 5001,
    CU_FILE_GPU_MEMORY_PINNING_FAILED = 5036
} CUfileOpError;

typedef struct {
    CUfileOpError err;
    CUresult cu_err;
} CUfileError_t;

typedef enum { CUFILE_BATCH = 1 } CUfileBatchMode_t;

typedef struct {
    CUfileBatchMode_t mode;
    union {
        struct {
            void *devPtr_base;
            off_t file_offset, devPtr_offset;
            size_t size;
        } batch;
    } u;
    CUfileHandle_t fh;
    unsigned opcode;
    void *cookie;
} CUfileIOParams_t;

#endif
