#include "tests/programs/common/gpu.h"
#include "tests/programs/libraries/libraries.h"

#include <stdlib.h>

enum { MOST_COMMUNICATORS = 4, MOST_OPERATIONS = 64 };

struct ncclComm {
    struct nccl_settings settings;
    CUcontext context;
    CUfunction kernel;
    struct collective collectives[MOST_OPERATIONS];
    CUstream streams[MOST_OPERATIONS];
    unsigned launched, queued, polls;
};

static struct ncclComm communicators[MOST_COMMUNICATORS];
static _Atomic unsigned communicator_count;

static __thread unsigned depth;
static __thread ncclComm_t grouped; /* a group takes one communicator */

static void must(CUresult result)
{
    if (result != CUDA_SUCCESS)
        abort();
}

ncclComm_t nccl_connect(struct nccl_settings settings)
{
    ncclComm_t communicator = &communicators[communicator_count++];

    communicator->settings = settings;
    must(cuCtxGetCurrent(&communicator->context));
    return communicator;
}

CUdeviceptr nccl_allocate(size_t bytes)
{
    CUdeviceptr address;

    must(cuMemAlloc_v2(&address, bytes));
    return address;
}

CUmemGenericAllocationHandle nccl_create(size_t bytes)
{
    CUmemGenericAllocationHandle handle;

    must(cuMemCreate(&handle, bytes, MEMORY_ON(0), 0));
    return handle;
}

static bool is_own(ncclComm_t communicator)
{
    return (uintptr_t)communicator - (uintptr_t)communicators < sizeof communicators;
}

static void load_kernel(ncclComm_t communicator)
{
    CUmodule module;

    must(cuModuleLoadData(&module,
                          PTX_HEADER ".visible .entry collective_kernel(.param .u64 p) { ret; }"));
    must(cuModuleGetFunction(&communicator->kernel, module, "collective_kernel"));
}

static ncclResult_t launch_queued(ncclComm_t communicator)
{
    CUresult result = CUDA_SUCCESS;

    must(cuCtxPushCurrent_v2(communicator->context));
    if (!communicator->kernel)
        load_kernel(communicator);
    for (; communicator->launched < communicator->queued && !result; communicator->launched++) {
        struct collective *collective = &communicator->collectives[communicator->launched];

        result = cuLaunchKernel(communicator->kernel, 1, 1, 1, 1, 1, 1, 0,
                                communicator->streams[communicator->launched],
                                (void *[]){&collective}, NULL);
    }
    must(cuCtxPopCurrent_v2(NULL));
    return result ? ncclUnhandledCudaError : ncclSuccess;
}

static ncclResult_t start(ncclComm_t communicator)
{
    communicator->polls = 0;
    if (communicator->settings.before_launch)
        communicator->settings.before_launch();
    return communicator->settings.is_non_blocking ? ncclInProgress : launch_queued(communicator);
}

/* Types beyond NCCL's own are of 8 bytes, as a later version might have it. */
static ncclResult_t enqueue(const void *from, size_t from_count, void *to, size_t to_count,
                            ncclDataType_t type, NCCL_TAIL)
{
    size_t size = type == ncclUint8 ? 1 : type == ncclBfloat16 ? 2 : type == ncclFloat32 ? 4 : 8;

    if (!is_own(communicator) || communicator->queued == MOST_OPERATIONS)
        return ncclInvalidUsage;
    communicator->streams[communicator->queued] = stream;
    communicator->collectives[communicator->queued++] = (struct collective){
        communicator->settings, (uintptr_t)from, from_count * size, (uintptr_t)to, to_count * size};
    grouped = depth ? communicator : NULL;
    return depth ? ncclSuccess : start(communicator);
}

#define IGNORED __attribute__((unused))
#define OPERATION(name, parameters, from, from_times, to, to_times)                        \
    ncclResult_t name parameters                                                           \
    {                                                                                      \
        return enqueue(from, (from_times)*count, to, (to_times)*count, type, communicator, \
                       stream);                                                            \
    }

OPERATION(ncclAllReduce, (NCCL_PAIR, IGNORED ncclRedOp_t how, NCCL_TAIL), from, 1, to, 1)
OPERATION(ncclReduce, (NCCL_PAIR, IGNORED ncclRedOp_t how, IGNORED int root, NCCL_TAIL), from, 1,
          to, 1)
OPERATION(ncclReduceScatter, (NCCL_PAIR, IGNORED ncclRedOp_t how, NCCL_TAIL), from, NCCL_RANKS, to,
          1)
OPERATION(ncclBroadcast, (NCCL_PAIR, IGNORED int root, NCCL_TAIL), from, 1, to, 1)
OPERATION(ncclAllGather, (NCCL_PAIR, NCCL_TAIL), from, 1, to, NCCL_RANKS)
OPERATION(ncclAlltoAll, (NCCL_PAIR, NCCL_TAIL), from, NCCL_RANKS, to, NCCL_RANKS)
OPERATION(ncclGather, (NCCL_PAIR, IGNORED int root, NCCL_TAIL), from, 1, to, NCCL_RANKS)
OPERATION(ncclScatter, (NCCL_PAIR, IGNORED int root, NCCL_TAIL), from, NCCL_RANKS, to, 1)
OPERATION(ncclSend,
          (const void *from, size_t count, ncclDataType_t type, IGNORED int peer, NCCL_TAIL), from,
          1, NULL, 0)
OPERATION(ncclRecv, (void *to, size_t count, ncclDataType_t type, IGNORED int peer, NCCL_TAIL),
          NULL, 0, to, 1)

/* Through the table of imports, as in the real library. */
ncclResult_t ncclBcast(void *data, size_t count, ncclDataType_t type, int root, NCCL_TAIL)
{
    return ncclBroadcast(data, data, count, type, root, communicator, stream);
}

ncclResult_t ncclGroupStart(void)
{
    depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    if (!depth)
        return ncclInvalidUsage;
    return --depth || !grouped ? ncclSuccess : start(grouped);
}

ncclResult_t ncclCommCount(ncclComm_t communicator, int *count)
{
    *count = NCCL_RANKS;
    return is_own(communicator) ? ncclSuccess : ncclInvalidUsage;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t *state)
{
    *state = communicator->polls++ ? launch_queued(communicator) : ncclInProgress;
    return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t communicator)
{
    communicator->queued = communicator->launched;
    return ncclSuccess;
}

ncclResult_t ncclCommRegister(ncclComm_t communicator, void *address, size_t bytes,
                              IGNORED void **handle)
{
    return is_own(communicator) && is_all_mapped(address, bytes) ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommWindowRegister(ncclComm_t communicator, void *address, size_t bytes,
                                    IGNORED ncclWindow_t *window, IGNORED int flags)
{
    return is_own(communicator) && is_all_mapped(address, bytes) ? ncclSuccess : ncclSystemError;
}
