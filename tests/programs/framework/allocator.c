#include "tests/programs/framework/allocator.h"

#include "tests/programs/framework/c10.h"
#include "tests/programs/framework/pages.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

enum { TENSOR_ALIGNMENT = 512, LARGEST_SMALL = 1 << 20, SEGMENT_ALIGNMENT = 2 << 20 };
enum { PAGES_IN_A_SEGMENT = 256 };

enum state { FREE, LIVE, HELD_BACK, UNMAPPED };

/* A tensor or a gap. The blocks of a segment are neighbours in the list, in order of address. */
struct block {
    CUdeviceptr address, segment;
    size_t bytes;
    CUstream stream;
    bool is_small;
    enum state state;
    CUevent last_use; /* while HELD_BACK */
    struct block *prev, *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over everything, reports included */
static struct allocator_settings settings;
static struct allocator_figures figures;
static struct block *blocks;

static size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

static void count(size_t *total, size_t *peak, int64_t change)
{
    *total += (size_t)change;
    if (*peak < *total)
        *peak = *total;
}

static void send_report(CUdeviceptr address, int64_t change, size_t reserved)
{
    c10_report((void *)address, change, figures.live_bytes, reserved,
               (struct c10_device){C10_CUDA, (int8_t)settings.device});
    figures.reports_sent++;
}

static void report(const struct block *block, int64_t change)
{
    count(&figures.live_bytes, &figures.peak_live_bytes, change);
    if (settings.reports)
        send_report(block->address, change, figures.reserved_bytes);
}

/* ---- The cache ---- */

static struct block *copy_of(struct block model)
{
    struct block *block = malloc(sizeof *block);

    if (!block)
        abort();
    *block = model;
    return block;
}

static void block_append(struct block model)
{
    struct block *block = copy_of(model);

    DL_APPEND(blocks, block);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it loses track of the list's head in DL_DELETE */
static void merge_free_neighbours(void)
{
    struct block *block, *next;

    DL_FOREACH_SAFE (blocks, block, next) {
        if (block->address == block->segment || block->state != block->prev->state ||
            (block->state != FREE && block->state != UNMAPPED))
            continue;
        block->prev->bytes += block->bytes;
        DL_DELETE(blocks, block);
        free(block);
    }
}

static CUresult reclaim_held_back(CUresult (*check)(CUevent))
{
    struct block *block;

    DL_FOREACH (blocks, block) {
        CUresult result = block->state == HELD_BACK ? check(block->last_use) : CUDA_ERROR_NOT_READY;
        if (result == CUDA_ERROR_NOT_READY)
            continue;
        if (result != CUDA_SUCCESS)
            return result;
        cuEventDestroy_v2(block->last_use);
        block->state = FREE;
    }
    merge_free_neighbours();
    return CUDA_SUCCESS;
}

/* Ends a block after `bytes`, and returns the rest. */
static struct block *cut(struct block *block, size_t bytes)
{
    struct block *rest = copy_of(*block);

    rest->address += bytes;
    rest->bytes -= bytes;
    block->bytes = bytes;
    DL_APPEND_ELEM(blocks, block, rest);
    return rest;
}

static bool is_expandable(const struct block *block)
{
    return settings.page_bytes && !block->is_small;
}

static CUresult unmap_free_pages(struct block *block)
{
    size_t offset = block->address - block->segment;
    size_t lead = round_up(offset, settings.page_bytes) - offset;
    size_t bytes =
        block->bytes > lead ? (block->bytes - lead) / settings.page_bytes * settings.page_bytes : 0;

    if (!bytes)
        return CUDA_SUCCESS;
    if (lead)
        block = cut(block, lead);
    if (bytes < block->bytes)
        cut(block, bytes);
    block->state = UNMAPPED;
    figures.reserved_bytes -= bytes;
    return pages_unmap(block->address, bytes, block->stream);
}

static bool is_empty_segment(const struct block *block)
{
    return block->state == FREE && !is_expandable(block) && block->address == block->segment &&
           (!block->next || block->next->segment != block->segment);
}

static CUresult flush(void)
{
    struct block *block, *next;
    CUresult result = reclaim_held_back(cuEventSynchronize);

    DL_FOREACH (blocks, block)
        if (result == CUDA_SUCCESS && block->state == FREE && is_expandable(block))
            result = unmap_free_pages(block);
    merge_free_neighbours();
    DL_FOREACH_SAFE (blocks, block, next) {
        if (result != CUDA_SUCCESS || !is_empty_segment(block))
            continue;
        result = cuMemFree_v2(block->address);
        figures.reserved_bytes -= block->bytes;
        DL_DELETE(blocks, block);
        free(block);
    }
    return result;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static struct block *best_fit(const struct block *wanted)
{
    struct block *block, *best = NULL;

    DL_FOREACH (blocks, block)
        if (block->state == FREE && block->stream == wanted->stream &&
            block->is_small == wanted->is_small && block->bytes >= wanted->bytes &&
            (!best || block->bytes < best->bytes))
            best = block;
    return best;
}

/* Maps pages at the first place in the stream's segment where they make room. */
static CUresult expand(struct block wanted)
{
    struct block *block;

    DL_FOREACH (blocks, block) {
        if (block->state != UNMAPPED || block->stream != wanted.stream)
            continue;
        bool follows_gap = block->address != block->segment && block->prev->state == FREE;
        size_t bytes =
            round_up(wanted.bytes - (follows_gap ? block->prev->bytes : 0), settings.page_bytes);
        if (bytes > block->bytes)
            continue;

        CUresult result = pages_map(block->address, bytes, settings.page_bytes, settings.device);
        if (result != CUDA_SUCCESS)
            return result;
        if (bytes < block->bytes)
            cut(block, bytes);
        block->state = FREE;
        merge_free_neighbours();
        count(&figures.reserved_bytes, &figures.peak_reserved_bytes, (int64_t)bytes);
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

static CUresult expand_or_reserve(struct block wanted)
{
    struct block segment = {.bytes = PAGES_IN_A_SEGMENT * settings.page_bytes,
                            .stream = wanted.stream,
                            .state = UNMAPPED};
    CUresult result = expand(wanted);

    if (result != CUDA_ERROR_NOT_FOUND)
        return result;
    result = cuMemAddressReserve(&segment.address, segment.bytes, 0, 0, 0);
    if (result != CUDA_SUCCESS)
        return result;
    segment.segment = segment.address;
    block_append(segment);
    return expand(wanted);
}

static CUresult add_segment(struct block segment)
{
    if (is_expandable(&segment))
        return expand_or_reserve(segment);
    if (!segment.is_small && segment.bytes < settings.segment_bytes / 2)
        segment.bytes = settings.segment_bytes;
    segment.bytes = round_up(segment.bytes, SEGMENT_ALIGNMENT);

    CUresult result = cuMemAlloc_v2(&segment.address, segment.bytes);
    if (result != CUDA_SUCCESS)
        return result;
    segment.segment = segment.address;
    block_append(segment);
    count(&figures.reserved_bytes, &figures.peak_reserved_bytes, (int64_t)segment.bytes);
    return CUDA_SUCCESS;
}

static CUresult grow(struct block wanted)
{
    CUresult result = add_segment(wanted);

    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        return result;
    figures.flushes++;
    result = flush();
    return result == CUDA_SUCCESS ? add_segment(wanted) : result;
}

/* A remainder too small for its pool stays with the tensor, and is reported as part of it. */
static void split(struct block *block, size_t bytes)
{
    if (block->bytes - bytes > (block->is_small || is_expandable(block) ? 0 : LARGEST_SMALL))
        cut(block, bytes);
}

/* ---- The interface ---- */

static void configure(struct allocator_settings wanted)
{
    pthread_mutex_lock(&lock);
    settings = wanted;
    pthread_mutex_unlock(&lock);
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    struct block wanted = {.bytes = round_up(bytes, TENSOR_ALIGNMENT),
                           .stream = stream,
                           .is_small = bytes <= LARGEST_SMALL};

    pthread_mutex_lock(&lock);
    CUresult result = reclaim_held_back(cuEventQuery);
    if (result == CUDA_SUCCESS && !best_fit(&wanted))
        result = grow(wanted);
    if (result == CUDA_SUCCESS) {
        struct block *block = best_fit(&wanted);
        split(block, wanted.bytes);
        block->state = LIVE;
        report(block, (int64_t)block->bytes);
        *address = block->address;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

static CUresult hold_back(struct block *block, CUstream stream)
{
    CUresult result = cuEventCreate(&block->last_use, CU_EVENT_DISABLE_TIMING);

    if (result != CUDA_SUCCESS)
        return result;
    block->state = HELD_BACK;
    return cuEventRecord(block->last_use, stream);
}

static CUresult release(CUdeviceptr address, CUstream also_used_on)
{
    struct block *block;
    CUresult result = CUDA_ERROR_INVALID_VALUE;

    pthread_mutex_lock(&lock);
    DL_SEARCH_SCALAR(blocks, block, address, address);
    if (block && block->state == LIVE) {
        report(block, -(int64_t)block->bytes);
        block->state = FREE;
        result = also_used_on ? hold_back(block, also_used_on) : CUDA_SUCCESS;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

static CUresult empty_cache(void)
{
    pthread_mutex_lock(&lock);
    CUresult result = flush();
    pthread_mutex_unlock(&lock);
    return result;
}

static struct allocator_figures read_figures(void)
{
    pthread_mutex_lock(&lock);
    struct allocator_figures now = figures;
    now.reports_received = c10_reports_received();
    pthread_mutex_unlock(&lock);
    return now;
}

static void report_foreign(CUdeviceptr address, int64_t bytes, size_t reserved)
{
    pthread_mutex_lock(&lock);
    count(&figures.live_bytes, &figures.peak_live_bytes, bytes);
    send_report(address, bytes, reserved);
    pthread_mutex_unlock(&lock);
}

const struct allocator caching_allocator = {configure,   allocate,     release,
                                            empty_cache, read_figures, report_foreign};
