#include "policy/arena.h"

#include "policy/tier.h"

#include <stdlib.h>
#include <utlist.h>

#define SMALLEST_SEGMENT TS_MIB(2)
#define LARGEST_SHARED_SEGMENT TS_MIB(20)
/* A shared segment may stay nearly empty, which a small device cannot afford. */
#define SHARED_SEGMENTS_PER_DEVICE 64

static uint64_t round_up(uint64_t value, uint64_t step)
{
    return (value + step - 1) / step * step;
}

uint64_t ts_arena_segment_bytes(uint64_t bytes, uint64_t capacity)
{
    uint64_t shared = capacity / SHARED_SEGMENTS_PER_DEVICE / SMALLEST_SEGMENT * SMALLEST_SEGMENT;

    if (shared > LARGEST_SHARED_SEGMENT)
        shared = LARGEST_SHARED_SEGMENT;
    if (bytes > SMALLEST_SEGMENT / 2 && bytes <= shared / 2)
        return shared;
    return round_up(bytes, SMALLEST_SEGMENT);
}

/* ---- Free extents: a treap, by timeline and then in order of preference ---- */

static bool is_preferred(const struct ts_extent *a, const struct ts_extent *b)
{
    if (a->bytes != b->bytes)
        return a->bytes < b->bytes;
    return a->segment == b->segment ? a->address < b->address
                                    : a->segment->serial < b->segment->serial;
}

static bool precedes(const struct ts_extent *a, const struct ts_extent *b)
{
    return a->timeline == b->timeline ? is_preferred(a, b)
                                      : (uintptr_t)a->timeline < (uintptr_t)b->timeline;
}

static uint64_t priority(const struct ts_extent *extent)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = extent->address * golden;

    return (mixed ^ mixed >> 32) * golden;
}

static void plant(struct ts_extent **link, struct ts_extent *extent)
{
    struct ts_extent **ends[2] = {&extent->child[0], &extent->child[1]};

    while (*link && priority(*link) > priority(extent))
        link = &(*link)->child[precedes(*link, extent)];
    for (struct ts_extent *rest = *link; rest;) {
        bool side = precedes(extent, rest);

        *ends[side] = rest;
        ends[side] = &rest->child[!side];
        rest = *ends[side];
    }
    *ends[0] = *ends[1] = NULL;
    *link = extent;
}

static void uproot(struct ts_extent **link, const struct ts_extent *extent)
{
    struct ts_extent *halves[2] = {extent->child[0], extent->child[1]};

    while (*link && *link != extent)
        link = &(*link)->child[precedes(*link, extent)];
    while (halves[0] && halves[1]) {
        bool side = priority(halves[1]) > priority(halves[0]);

        *link = halves[side];
        link = &halves[side]->child[!side];
        halves[side] = *link;
    }
    *link = halves[0] ? halves[0] : halves[1];
}

static struct ts_extent *best_of(struct ts_extent *node, const struct ts_timeline *timeline,
                                 uint64_t bytes)
{
    struct ts_extent *best = NULL;

    while (node) {
        bool is_before = node->timeline == timeline
                             ? node->bytes < bytes
                             : (uintptr_t)node->timeline < (uintptr_t)timeline;

        if (!is_before && node->timeline == timeline)
            best = node;
        node = node->child[is_before];
    }
    return best;
}

static void file(struct ts_arena *arena, struct ts_extent *extent)
{
    plant(&arena->free, extent);
    if (extent->timeline) {
        extent->timeline->extents++;
        DL_APPEND2(arena->pending, extent, prev_pending, next_pending);
    }
}

static void unfile(struct ts_arena *arena, struct ts_extent *extent)
{
    uproot(&arena->free, extent);
    if (extent->timeline) {
        extent->timeline->extents--;
        DL_DELETE2(arena->pending, extent, prev_pending, next_pending);
    }
}

/* ---- Segments ---- */

bool ts_arena_add(struct ts_arena *arena, struct ts_arena_segment *segment)
{
    struct ts_extent *whole = malloc(sizeof *whole);

    if (!whole)
        return false;
    *whole = (struct ts_extent){
        .address = segment->address, .bytes = segment->bytes, .segment = segment};
    segment->serial = arena->segments_added++;
    segment->living = 0;
    segment->extents = NULL;
    DL_APPEND(segment->extents, whole);
    DL_PREPEND(arena->segments, segment);
    arena->idle_segments++;
    file(arena, whole);
    return true;
}

bool ts_arena_can_remove(const struct ts_arena_segment *segment)
{
    return !segment->extents->timeline && !segment->extents->next;
}

void ts_arena_remove(struct ts_arena *arena, struct ts_arena_segment *segment)
{
    unfile(arena, segment->extents);
    free(segment->extents);
    DL_DELETE(arena->segments, segment);
    arena->idle_segments--;
}

struct ts_extent *ts_arena_live_at(const struct ts_arena_segment *segment, uint64_t address)
{
    struct ts_extent *extent = segment->extents;

    while (extent && address - extent->address >= extent->bytes)
        extent = extent->next;
    return extent && extent->is_live ? extent : NULL;
}

/* ---- Allocations ---- */

struct ts_extent *ts_arena_fit(const struct ts_arena *arena, const struct ts_timeline *timeline,
                               uint64_t bytes)
{
    struct ts_extent *own = best_of(arena->free, timeline, bytes);
    struct ts_extent *settled = best_of(arena->free, NULL, bytes);

    return own && (!settled || is_preferred(own, settled)) ? own : settled;
}

bool ts_arena_take(struct ts_arena *arena, struct ts_extent *extent, struct ts_timeline *timeline,
                   uint64_t bytes)
{
    uint64_t taken = round_up(bytes, TS_ARENA_ALIGNMENT);
    struct ts_extent *rest = NULL;

    if (taken < extent->bytes && !(rest = malloc(sizeof *rest)))
        return false;
    unfile(arena, extent);
    if (rest) {
        *rest = *extent;
        rest->address += taken;
        rest->bytes -= taken;
        extent->bytes = taken;
        DL_APPEND_ELEM(extent->segment->extents, extent, rest);
        file(arena, rest);
    }
    extent->is_live = true;
    extent->timeline = timeline;
    timeline->extents++;
    arena->idle_segments -= !extent->segment->living++;
    return true;
}

static bool can_join(const struct ts_extent *extent, const struct ts_extent *neighbour,
                     bool claims_settled)
{
    return !neighbour->is_live &&
           (neighbour->timeline == extent->timeline || (claims_settled && !neighbour->timeline));
}

static void absorb(struct ts_arena *arena, struct ts_extent *extent, struct ts_extent *neighbour)
{
    unfile(arena, neighbour);
    if (neighbour->address < extent->address)
        extent->address = neighbour->address;
    if (neighbour->stamp > extent->stamp)
        extent->stamp = neighbour->stamp;
    extent->bytes += neighbour->bytes;
    DL_DELETE(extent->segment->extents, neighbour);
    free(neighbour);
}

static void merge_and_file(struct ts_arena *arena, struct ts_extent *extent, bool claims_settled)
{
    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): it misses that absorbing mends the links */
    while (extent != extent->segment->extents && can_join(extent, extent->prev, claims_settled))
        absorb(arena, extent, extent->prev);
    while (extent->next && can_join(extent, extent->next, claims_settled))
        absorb(arena, extent, extent->next);
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
    file(arena, extent);
}

void ts_arena_give(struct ts_arena *arena, struct ts_extent *extent, struct ts_timeline *timeline,
                   uint64_t stamp)
{
    /* A stream that only frees would take away the very space that its producer is carving. */
    bool claims_settled = extent->timeline == timeline;

    extent->timeline->extents--;
    extent->is_live = false;
    extent->timeline = timeline;
    extent->stamp = stamp;
    arena->idle_segments += !--extent->segment->living;
    merge_and_file(arena, extent, claims_settled);
}

void ts_arena_settle(struct ts_arena *arena)
{
    for (struct ts_extent *extent = arena->pending, *next; extent; extent = next) {
        next = extent->next_pending;
        if (extent->stamp > extent->timeline->finished)
            continue;
        unfile(arena, extent);
        extent->timeline = NULL;
        extent->stamp = 0;
        merge_and_file(arena, extent, false);
    }
}
