/* Pools, and allocation from them.
 *
 * Each allocation is a region of its own that ends with its free, so that a late access faults.
 * What a pool has reserved is therefore only a figure, which rises and falls as a real pool's
 * would. */
#include "tests/emu/cuda/pool.h"

#include "tests/emu/core/graph_memory.h"

#include <stdlib.h>
#include <utlist.h>

#define RESERVATION_UNIT (32ULL << 20)

struct member {
    uint64_t address, bytes;
    struct member *prev, *next;
};

struct pool {
    bool exists;
    struct emu_context home; /* only names the device: pool memory belongs to no context */
    uint64_t max_bytes;
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
    uint64_t waits_seen;
    enum emu_access access[EMU_MAX_DEVICES];
    struct member *members;
    struct pool *next;
};

static struct pool *pools; /* never freed, but used again, as real handles are */
static struct pool *default_pools[EMU_MAX_DEVICES], *current_pools[EMU_MAX_DEVICES];

/* ---- The books ---- */

static void set_level(struct pool *pool, CUmemPool_attribute current, uint64_t bytes)
{
    uint64_t *high = &pool->attributes[current + 1];

    pool->attributes[current] = bytes;
    *high = bytes > *high ? bytes : *high;
}

static uint64_t needed(const struct pool *pool)
{
    return emu_round_up(pool->attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT], RESERVATION_UNIT);
}

static void trim(struct pool *pool, uint64_t keep)
{
    uint64_t *reserved = &pool->attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT];

    while (*reserved > needed(pool) && *reserved - RESERVATION_UNIT >= keep)
        *reserved -= RESERVATION_UNIT;
}

/* Comes before anything reads or changes the books. */
static void follow_waits(struct pool *pool)
{
    if (pool->waits_seen != emu_waits_ended())
        trim(pool, pool->attributes[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD]);
    pool->waits_seen = emu_waits_ended();
}

static void count_use(struct pool *pool, int64_t bytes)
{
    follow_waits(pool);
    set_level(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
              pool->attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] + (uint64_t)bytes);
    if (needed(pool) > pool->attributes[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT])
        set_level(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, needed(pool));
}

/* ---- Pools ---- */

static struct pool *new_pool(int device, uint64_t max_bytes)
{
    struct pool *pool = pools;

    while (pool && (pool->exists || pool->members))
        pool = pool->next;
    if (!pool) {
        pool = emu_calloc(sizeof *pool);
        LL_APPEND(pools, pool);
    }
    *pool = (struct pool){
        .exists = true,
        .home.device = device,
        .max_bytes = emu_round_up(max_bytes, RESERVATION_UNIT),
        .attributes = {[CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES] = 1,
                       [CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC] = 1,
                       [CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES] = 1},
        .next = pool->next,
    };
    pool->access[device] = EMU_READ_WRITE;
    return pool;
}

static CUresult find_pool(CUmemoryPool handle, struct pool **found)
{
    struct pool *pool = pools;

    while (pool && (CUmemoryPool)pool != handle)
        pool = pool->next;
    REQUIRE_VALID(pool && pool->exists);
    follow_waits(pool);
    *found = pool;
    return CUDA_SUCCESS;
}

static struct pool *default_pool(int device)
{
    if (!default_pools[device])
        default_pools[device] = new_pool(device, 0);
    return default_pools[device];
}

static struct pool *current_pool(int device)
{
    return current_pools[device] ? current_pools[device] : default_pool(device);
}

static CUresult get_pool(CUmemoryPool *handle, CUdevice device, struct pool *(*which)(int))
{
    REQUIRE_VALID(handle);
    EMU_TRY(cuda_check_device(device));
    *handle = (CUmemoryPool)which(device);
    return CUDA_SUCCESS;
}

static CUresult set_current_pool(CUdevice device, CUmemoryPool handle)
{
    struct pool *pool;

    EMU_TRY(find_pool(handle, &pool));
    REQUIRE_VALID(pool->home.device == device);
    current_pools[device] = pool;
    return CUDA_SUCCESS;
}

EXPORT(cuDeviceGetDefaultMemPool, 11020, NEEDS_INIT, (CUmemoryPool * pool, CUdevice device),
       get_pool(pool, device, default_pool))
EXPORT(cuDeviceGetMemPool, 11020, NEEDS_INIT, (CUmemoryPool * pool, CUdevice device),
       get_pool(pool, device, current_pool))
EXPORT(cuDeviceSetMemPool, 11020, NEEDS_INIT, (CUdevice device, CUmemoryPool pool),
       set_current_pool(device, pool))

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    ENTER(cuMemSetMemPool, 13000, NEEDS_INIT);
    REQUIRE_VALID(location && location->type == CU_MEM_LOCATION_TYPE_DEVICE &&
                  type == CU_MEM_ALLOCATION_TYPE_PINNED);
    return set_current_pool(location->id, pool);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    int location;

    ENTER(cuMemPoolCreate, 11020, NEEDS_INIT);
    REQUIRE_VALID(pool && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    EMU_TRY(cuda_find_location(properties->location, &location));
    REQUIRE(location != EMU_HOST, CUDA_ERROR_NOT_SUPPORTED);
    *pool = (CUmemoryPool)new_pool(location, properties->maxSize);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool handle)
{
    struct pool *pool;

    ENTER(cuMemPoolDestroy, 11020, NEEDS_INIT);
    EMU_TRY(find_pool(handle, &pool));
    REQUIRE_VALID(pool != default_pools[pool->home.device]);
    if (current_pools[pool->home.device] == pool)
        current_pools[pool->home.device] = NULL;
    pool->exists = false;
    return CUDA_SUCCESS;
}

static CUresult find_attribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value,
                               uint64_t **found)
{
    struct pool *pool;

    EMU_TRY(cuda_result(emu_capture_check_unsafe_call()));
    EMU_TRY(find_pool(handle, &pool));
    REQUIRE_VALID(value && attribute > 0 && attribute <= CU_MEMPOOL_ATTR_USED_MEM_HIGH);
    *found = &pool->attributes[attribute];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    uint64_t *kept;

    ENTER(cuMemPoolGetAttribute, 11020, NEEDS_INIT);
    EMU_TRY(find_attribute(pool, attribute, value, &kept));
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(int *)value = (int)*kept;
    else
        *(cuuint64_t *)value = *kept;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    uint64_t *kept;

    ENTER(cuMemPoolSetAttribute, 11020, NEEDS_INIT);
    EMU_TRY(find_attribute(pool, attribute, value, &kept));
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
        *kept = *(int *)value != 0;
    } else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
        *kept = *(cuuint64_t *)value;
    } else {
        REQUIRE_VALID((attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH ||
                       attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH) &&
                      !*(cuuint64_t *)value);
        *kept = kept[-1];
    }
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t bytes)
{
    struct pool *pool;

    ENTER(cuMemPoolTrimTo, 11020, NEEDS_INIT);
    EMU_TRY(find_pool(handle, &pool));
    trim(pool, bytes);
    return CUDA_SUCCESS;
}

static void apply_access(const struct pool *pool, const struct member *member)
{
    for (int device = 0; device < EMU_MAX_DEVICES; device++)
        emu_mapping_at(member->address)->access[device] = pool->access[device];
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *list, size_t count)
{
    const struct member *member;
    struct pool *pool;
    int device;

    ENTER(cuMemPoolSetAccess, 11020, NEEDS_INIT);
    EMU_TRY(find_pool(handle, &pool));
    REQUIRE_VALID(list);
    for (size_t i = 0; i < count; i++) {
        bool allowed = list[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;

        EMU_TRY(cuda_find_location(list[i].location, &device));
        REQUIRE_VALID(device != EMU_HOST);
        REQUIRE_VALID(allowed || (!list[i].flags && device != pool->home.device));
        pool->access[device] = allowed ? EMU_READ_WRITE : EMU_NO_ACCESS;
        DL_FOREACH (pool->members, member)
            apply_access(pool, member);
    }
    return CUDA_SUCCESS;
}

/* ---- Allocations ---- */

/* A NULL pool is the current one of the stream's device. */
static CUresult allocate_on_stream(CUdeviceptr *address, size_t bytes, CUmemoryPool pool_handle,
                                   CUstream stream_handle)
{
    struct emu_stream *stream;
    struct pool *pool;
    uint64_t made;

    EMU_TRY(cuda_find_stream(stream_handle, &stream));
    EMU_TRY(find_pool(
        pool_handle ? pool_handle : (CUmemoryPool)current_pool(stream->context->device), &pool));
    REQUIRE_VALID(address);
    if (stream->capture)
        return cuda_result(emu_graph_memory_capture(stream, bytes, (uint64_t *)address));
    if (!bytes) {
        *address = 0;
        return CUDA_SUCCESS;
    }
    REQUIRE(!pool->max_bytes ||
                bytes <= pool->max_bytes - pool->attributes[CU_MEMPOOL_ATTR_USED_MEM_CURRENT],
            CUDA_ERROR_OUT_OF_MEMORY);

    enum emu_status status = emu_allocate(&pool->home, EMU_POOLED, bytes, &made);
    if (status == EMU_FULL) {
        /* A real pool would reuse what this stream is about to free. */
        EMU_TRY(cuda_result(emu_stream_drain(stream)));
        status = emu_allocate(&pool->home, EMU_POOLED, bytes, &made);
    }
    EMU_TRY(cuda_result(status));

    struct member *member = emu_calloc(sizeof *member);
    *member = (struct member){.address = made, .bytes = bytes};
    DL_PREPEND(pool->members, member);
    emu_region_at(made)->pool = pool;
    apply_access(pool, member);
    count_use(pool, (int64_t)bytes);
    *address = made;
    return CUDA_SUCCESS;
}

EXPORT_PTSZ(cuMemAllocAsync, 11020, (CUdeviceptr * address, size_t bytes, CUstream stream),
            allocate_on_stream(address, bytes, NULL, stream))
EXPORT_PTSZ(cuMemAllocFromPoolAsync, 11020,
            (CUdeviceptr * address, size_t bytes, CUmemoryPool pool, CUstream stream),
            pool ? allocate_on_stream(address, bytes, pool, stream) : CUDA_ERROR_INVALID_VALUE)

CUresult cuda_pool_forget(uint64_t address)
{
    const struct emu_region *region = emu_region_at(address);
    struct pool *pool = region ? region->pool : NULL;
    struct member *member;

    REQUIRE_VALID(pool);
    DL_SEARCH_SCALAR(pool->members, member, address, address);
    REQUIRE_VALID(member);
    DL_DELETE(pool->members, member);
    count_use(pool, -(int64_t)member->bytes);
    free(member);
    return CUDA_SUCCESS;
}
