#include "hooks/cuda/fence.h"

#include "hooks/cuda/waiter.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

/* The events of one context. A pool is never freed, as fences may outlive their context; it is
 * used again for a later one. */
struct pool {
    CUcontext _Atomic context; /* NULL while vacant */
    pthread_rwlock_t alive;    /* read: across a query, which the context must outlast */
    pthread_mutex_t lock;      /* leaf */
    unsigned generation;       /* written under both locks */
    struct ts_fence *idle;     /* under lock */
    struct pool *next;
};

struct ts_fence {
    struct ts_cuda_waiter *waiter; /* if set, in place of all the rest */
    CUevent event;
    struct pool *pool;
    unsigned generation; /* the pool's, while the event exists */
    struct ts_fence *next;
};

static pthread_mutex_t pools_lock = PTHREAD_MUTEX_INITIALIZER; /* leaf; only to add or reuse */
static struct pool *_Atomic pools;

static struct pool *find_pool(CUcontext context)
{
    struct pool *pool = pools;

    while (pool && pool->context != context)
        pool = pool->next;
    return pool;
}

static struct pool *pool_for(CUcontext context)
{
    struct pool *pool = find_pool(context);

    if (pool)
        return pool;

    pthread_mutex_lock(&pools_lock);
    pool = find_pool(context);
    if (!pool)
        pool = find_pool(NULL);
    if (!pool && (pool = calloc(1, sizeof *pool))) {
        pthread_rwlock_init(&pool->alive, NULL);
        pthread_mutex_init(&pool->lock, NULL);
        pool->next = pools;
        pools = pool;
    }
    if (pool)
        pool->context = context;
    pthread_mutex_unlock(&pools_lock);
    return pool;
}

/* A fence of the current context. */
static CUresult take(struct ts_fence **taken)
{
    CUcontext context = NULL;
    CUresult result = TS_CU(cuCtxGetCurrent, &context);

    if (result != CUDA_SUCCESS || !context)
        return result != CUDA_SUCCESS ? result : CUDA_ERROR_INVALID_CONTEXT;

    struct pool *pool = pool_for(context);
    if (!pool)
        return CUDA_ERROR_OUT_OF_MEMORY;

    pthread_mutex_lock(&pool->lock);
    unsigned generation = pool->generation;
    struct ts_fence *fence = pool->idle;
    if (fence)
        pool->idle = fence->next;
    pthread_mutex_unlock(&pool->lock);

    if (!fence) {
        fence = malloc(sizeof *fence);
        if (!fence)
            return CUDA_ERROR_OUT_OF_MEMORY;
        *fence = (struct ts_fence){.pool = pool, .generation = generation};
        result = TS_CU(cuEventCreate, &fence->event, CU_EVENT_DISABLE_TIMING);
        if (result != CUDA_SUCCESS) {
            free(fence);
            return result;
        }
    }
    *taken = fence;
    return CUDA_SUCCESS;
}

/* `stream` is NULL for the whole context. */
static CUresult record(CUstream stream, struct ts_fence **recorded)
{
    struct ts_fence *fence;
    CUresult result = take(&fence);

    if (result != CUDA_SUCCESS)
        return result;
    result = stream ? TS_CU(cuEventRecord, fence->event, stream)
                    : TS_CU(cuCtxRecordEvent, fence->pool->context, fence->event);
    if (result == CUDA_SUCCESS)
        *recorded = fence;
    else
        ts_cuda_fence_release(fence);
    return result;
}

enum ts_status ts_cuda_fence_record(void *stream, struct ts_fence **fence)
{
    CUresult result = record(stream, fence);
    CUcontext owner;
    struct ts_visit visit;

    /* Work may go to another context's stream, but an event may not. */
    if (result == CUDA_ERROR_INVALID_HANDLE &&
        TS_CU(cuStreamGetCtx, stream, &owner) == CUDA_SUCCESS &&
        ts_cuda_visit(owner, &visit) == TS_OK) {
        result = record(stream, fence);
        ts_cuda_end_visit(&visit);
    }
    return ts_cuda_status(result);
}

static CUresult start_waiter(struct ts_fence **started)
{
    struct ts_fence *fence = calloc(1, sizeof *fence);
    CUresult result = fence ? ts_cuda_waiter_start(&fence->waiter) : CUDA_ERROR_OUT_OF_MEMORY;

    if (result == CUDA_SUCCESS)
        *started = fence;
    else
        free(fence);
    return result;
}

enum ts_status ts_cuda_fence_record_all(struct ts_fence **fence)
{
    CUresult result = record(NULL, fence);

    return ts_cuda_status(result == CUDA_ERROR_NOT_SUPPORTED ? start_waiter(fence) : result);
}

/* In any mode but the relaxed one, a query would invalidate another thread's capture. */
static CUresult query_event(CUevent event)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool relaxed = TS_CU(cuThreadExchangeStreamCaptureMode, &mode) == CUDA_SUCCESS;
    CUresult result = TS_CU(cuEventQuery, event);

    if (relaxed)
        TS_CU(cuThreadExchangeStreamCaptureMode, &mode);
    return result;
}

enum ts_status ts_cuda_fence_query(struct ts_fence *fence)
{
    CUresult result = CUDA_SUCCESS;

    if (fence->waiter) {
        result = ts_cuda_waiter_query(fence->waiter);
    } else {
        pthread_rwlock_rdlock(&fence->pool->alive);
        if (fence->generation == fence->pool->generation)
            result = query_event(fence->event);
        pthread_rwlock_unlock(&fence->pool->alive);
    }

    if (result == CUDA_ERROR_NOT_READY)
        return TS_PENDING;
    if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_DEINITIALIZED)
        return TS_OK;
    return ts_cuda_status(result);
}

void ts_cuda_fence_release(struct ts_fence *fence)
{
    if (fence->waiter) {
        ts_cuda_waiter_release(fence->waiter);
        free(fence);
        return;
    }

    struct pool *pool = fence->pool;
    pthread_mutex_lock(&pool->lock);
    bool usable = fence->generation == pool->generation;
    if (usable)
        LL_PREPEND(pool->idle, fence);
    pthread_mutex_unlock(&pool->lock);
    if (!usable)
        free(fence);
}

void ts_cuda_forget_fences(CUcontext context)
{
    struct pool *pool = find_pool(context);
    struct ts_fence *idle, *fence, *next;

    if (!pool)
        return;

    pthread_rwlock_wrlock(&pool->alive);
    pthread_mutex_lock(&pool->lock);
    pool->generation++;
    idle = pool->idle;
    pool->idle = NULL;
    pool->context = NULL;
    pthread_mutex_unlock(&pool->lock);
    pthread_rwlock_unlock(&pool->alive);

    LL_FOREACH_SAFE (idle, fence, next)
        free(fence);
}
