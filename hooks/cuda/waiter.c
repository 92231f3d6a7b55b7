#include "hooks/cuda/waiter.h"

#include "shim/thread.h"

#include <stdlib.h>

/* The caller stays this long so that the wait has begun before the program can go on to begin a
 * capture, or to end the context. */
#define PATIENCE TS_MS(1000)

struct ts_cuda_waiter {
    CUcontext context;
    _Atomic CUresult result;
    atomic_uint owners;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* leaf */
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;

static void *wait_for_context(void *argument)
{
    struct ts_cuda_waiter *waiter = argument;
    struct ts_visit visit;
    CUresult result = CUDA_ERROR_INVALID_CONTEXT;

    if (ts_cuda_visit(waiter->context, &visit) == TS_OK) {
        result = TS_CU(cuCtxSynchronize);
        ts_cuda_end_visit(&visit);
    }
    pthread_mutex_lock(&lock);
    waiter->result = result;
    pthread_cond_broadcast(&ended);
    pthread_mutex_unlock(&lock);
    ts_cuda_waiter_release(waiter);
    return NULL;
}

CUresult ts_cuda_waiter_start(struct ts_cuda_waiter **started)
{
    struct ts_cuda_waiter *waiter = malloc(sizeof *waiter);
    pthread_t thread;

    if (!waiter)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *waiter = (struct ts_cuda_waiter){.result = CUDA_ERROR_NOT_READY, .owners = 2};

    CUresult result = TS_CU(cuCtxGetCurrent, &waiter->context);

    if (result == CUDA_SUCCESS &&
        ts_thread_start(&thread, "ts-wait", wait_for_context, waiter) != 0)
        result = CUDA_ERROR_OUT_OF_MEMORY;
    if (result != CUDA_SUCCESS) {
        free(waiter);
        return result;
    }
    pthread_detach(thread);
    pthread_mutex_lock(&lock);
    for (uint64_t due = ts_now() + PATIENCE;
         waiter->result == CUDA_ERROR_NOT_READY && ts_now() < due;)
        ts_wait(&ended, &lock, TS_MS(10));
    pthread_mutex_unlock(&lock);
    *started = waiter;
    return CUDA_SUCCESS;
}

CUresult ts_cuda_waiter_query(const struct ts_cuda_waiter *waiter)
{
    return waiter->result;
}

void ts_cuda_waiter_release(struct ts_cuda_waiter *waiter)
{
    if (atomic_fetch_sub(&waiter->owners, 1) == 1)
        free(waiter);
}
