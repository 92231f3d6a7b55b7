#include "tests/model/arena.h"

#include "tests/model/model.h"
#include "tests/programs/framework/c10.h"

#include <pthread.h>
#include <utlist.h>

enum { ALIGNMENT = 512, PAGES = 128 };

#define LEAST_LARGE_SEGMENT (3 * GRANULE)

/* A tensor, or the memory of a dead one that awaits events. */
struct extent {
    size_t offset, bytes;
    CUevent awaited[STREAMS];
    size_t awaited_count;
    struct extent *next; /* in order of offset */
};

struct segment {
    CUdeviceptr address;
    size_t bytes;
    struct extent *extents;
    struct segment *next;
};

struct arena {
    int device;
    bool expands;
    struct segment *segments;
    size_t page_bytes;
    CUmemGenericAllocationHandle pages[PAGES];
};

/* As in PyTorch, one lock for each device is held across driver calls and reports. */
static struct totals {
    pthread_mutex_t lock;
    size_t live, reserved;
} totals[MOST_DEVICES] = {{.lock = PTHREAD_MUTEX_INITIALIZER}, {.lock = PTHREAD_MUTEX_INITIALIZER}};

/* ---- Mapping ---- */

CUdeviceptr range_reserve(size_t bytes)
{
    CUdeviceptr address;

    CHECK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
    return address;
}

CUmemGenericAllocationHandle handle_create(int device, size_t bytes)
{
    CUmemGenericAllocationHandle handle;

    CHECK_TWICE(cuMemCreate(&handle, bytes, MEMORY_ON(device), 0));
    return handle;
}

void range_grant(CUdeviceptr address, size_t bytes, int device)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

    CHECK(cuMemSetAccess(address, bytes, &access, 1));
}

/* ---- Growing ---- */

static void map_pages(struct arena *arena, size_t offset, size_t bytes)
{
    size_t size = arena->page_bytes, end = howmany(offset + bytes, size);

    for (size_t first = offset / size, page; first < end; first = page + 1) {
        for (page = first; page < end && !arena->pages[page]; page++)
            arena->pages[page] = handle_create(arena->device, size);
        for (size_t i = first; i < page; i++)
            CHECK(cuMemMap(arena->segments->address + i * size, size, 0, arena->pages[i], 0));
        if (page > first)
            range_grant(arena->segments->address + first * size, (page - first) * size,
                        arena->device);
        totals[arena->device].reserved += (page - first) * size;
    }
}

static struct segment *add_segment(struct arena *arena, size_t bytes)
{
    struct segment *segment = checked(calloc(1, sizeof *segment));

    if (arena->expands) {
        if (arena->segments)
            die(EXIT_FAILURE, "an expandable segment is too small for its tensors");
        segment->bytes = PAGES * arena->page_bytes;
        segment->address = range_reserve(segment->bytes);
    } else {
        segment->bytes =
            bytes <= LARGEST_SMALL ? GRANULE : MAX(roundup(bytes, GRANULE), LEAST_LARGE_SEGMENT);
        CHECK_TWICE(cuMemAlloc_v2(&segment->address, segment->bytes));
        totals[arena->device].reserved += segment->bytes;
    }
    LL_APPEND(arena->segments, segment);
    return segment;
}

/* ---- Tensors ---- */

static void report(const struct arena *arena, CUdeviceptr address, int64_t bytes)
{
    struct totals *device = &totals[arena->device];

    device->live += (size_t)bytes;
    c10_report((void *)address, bytes, device->live, device->reserved,
               (struct c10_device){C10_CUDA, (int8_t)arena->device});
}

static bool has_become_free(struct extent *extent, CUresult (*ask)(CUevent))
{
    if (!extent->awaited_count)
        return false;
    for (; extent->awaited_count; extent->awaited_count--) {
        CUresult result = ask(extent->awaited[extent->awaited_count - 1]);

        if (result == CUDA_ERROR_NOT_READY)
            return false;
        gpu_check(result, "asking about an event");
        CHECK(cuEventDestroy_v2(extent->awaited[extent->awaited_count - 1]));
    }
    return true;
}

static void reclaim(struct arena *arena, CUresult (*ask)(CUevent))
{
    struct segment *segment;

    LL_FOREACH (arena->segments, segment) {
        for (struct extent **link = &segment->extents, *extent; (extent = *link);) {
            if (has_become_free(extent, ask)) {
                *link = extent->next;
                free(extent);
            } else {
                link = &extent->next;
            }
        }
    }
}

/* First fit. */
static struct extent *carve(struct segment *segment, size_t bytes)
{
    struct extent **link = &segment->extents;
    size_t offset = 0;

    for (; *link && (*link)->offset - offset < bytes; link = &(*link)->next)
        offset = (*link)->offset + (*link)->bytes;
    if (segment->bytes - offset < bytes)
        return NULL;

    struct extent *extent = checked(malloc(sizeof *extent));
    *extent = (struct extent){.offset = offset, .bytes = bytes, .next = *link};
    return *link = extent;
}

CUdeviceptr arena_allocate(struct arena *arena, size_t bytes)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    struct extent *extent = NULL;
    struct segment *segment;

    bytes = roundup(bytes, ALIGNMENT);
    pthread_mutex_lock(&totals[arena->device].lock);
    reclaim(arena, cuEventQuery);
    LL_FOREACH (arena->segments, segment)
        if ((arena->expands || (bytes <= LARGEST_SMALL) == (segment->bytes == GRANULE)) &&
            (extent = carve(segment, bytes)))
            break;
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));
    while (!extent)
        extent = carve(segment = add_segment(arena, bytes), bytes);
    if (arena->expands)
        map_pages(arena, extent->offset, bytes);
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));

    CUdeviceptr address = segment->address + extent->offset;
    report(arena, address, (int64_t)bytes);
    pthread_mutex_unlock(&totals[arena->device].lock);
    return address;
}

void arena_release(struct arena *arena, CUdeviceptr address, const CUstream *streams, size_t count)
{
    pthread_mutex_lock(&totals[arena->device].lock);

    struct segment *segment = arena->segments;
    while (address - segment->address >= segment->bytes)
        segment = segment->next;
    struct extent **link = &segment->extents;
    while (segment->address + (*link)->offset != address)
        link = &(*link)->next;
    struct extent *extent = *link;

    report(arena, address, -(int64_t)extent->bytes);
    for (size_t i = 0; i < count; i++) {
        CHECK(cuEventCreate(&extent->awaited[i], CU_EVENT_DISABLE_TIMING));
        CHECK(cuEventRecord(extent->awaited[i], streams[i]));
    }
    if (!(extent->awaited_count = count)) {
        *link = extent->next;
        free(extent);
    }
    pthread_mutex_unlock(&totals[arena->device].lock);
}

/* ---- Shrinking ---- */

static bool is_idle_page(const struct arena *arena, size_t page)
{
    const struct extent *extent;

    LL_FOREACH (arena->segments->extents, extent)
        if (extent->offset / arena->page_bytes <= page &&
            page * arena->page_bytes < extent->offset + extent->bytes)
            return false;
    return arena->pages[page];
}

static void unmap_idle_pages(struct arena *arena)
{
    for (size_t page = 0; page < PAGES; page++) {
        if (!is_idle_page(arena, page))
            continue;
        CHECK(cuMemUnmap(arena->segments->address + page * arena->page_bytes, arena->page_bytes));
        CHECK(cuMemRelease(arena->pages[page]));
        arena->pages[page] = 0;
        totals[arena->device].reserved -= arena->page_bytes;
    }
}

void arena_flush(struct arena *arena)
{
    pthread_mutex_lock(&totals[arena->device].lock);
    reclaim(arena, cuEventSynchronize);
    if (arena->expands && arena->segments)
        unmap_idle_pages(arena);
    for (struct segment **link = &arena->segments, *segment; (segment = *link);) {
        if (segment->extents) {
            link = &segment->next;
            continue;
        }
        if (arena->expands) {
            CHECK(cuMemAddressFree(segment->address, segment->bytes));
        } else {
            CHECK(cuMemFree_v2(segment->address));
            totals[arena->device].reserved -= segment->bytes;
        }
        *link = segment->next;
        free(segment);
    }
    pthread_mutex_unlock(&totals[arena->device].lock);
}

/* ---- Arenas ---- */

struct arena *arena_new(int device, bool expands)
{
    struct arena *arena = checked(malloc(sizeof *arena));

    *arena = (struct arena){.device = device, .expands = expands, .page_bytes = 2 * GRANULE};
    return arena;
}

void arena_destroy(struct arena *arena)
{
    arena_flush(arena);
    free(arena);
}

struct arena *arena_shared(int device, enum shared_arena which)
{
    static struct arena shared[MOST_DEVICES][SHARED_ARENAS];
    struct arena *arena = &shared[device][which];

    pthread_mutex_lock(&totals[device].lock);
    if (!arena->page_bytes)
        *arena = (struct arena){.device = device,
                                .expands = which != SHARED_PLAIN,
                                .page_bytes = which == SHARED_SMALL_PAGES ? GRANULE : 3 * GRANULE};
    pthread_mutex_unlock(&totals[device].lock);
    return arena;
}
