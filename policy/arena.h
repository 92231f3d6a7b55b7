/* Carves segments into allocations that are made and freed in stream order.
 *
 * Freed space is *pending* on the stream that freed it: that stream may have it again at once, and
 * any other only once it has *settled*. The choice is the best fit, then the oldest segment, then
 * the lowest offset. So a loop's addresses repeat, and with one stream they do not depend on when
 * space settles. The caller serialises all calls. */
#ifndef TS_POLICY_ARENA_H
#define TS_POLICY_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TS_ARENA_ALIGNMENT 512

/* One stream, for any number of arenas. Each free has a stamp, from a count that only rises. */
struct ts_timeline {
    uint64_t finished; /* the caller's to raise: frees up to this stamp are complete */
    size_t extents;    /* that point here */
};

struct ts_extent {
    uint64_t address, bytes;
    struct ts_arena_segment *segment;
    bool is_live;
    /* Free: what it is pending on, or NULL. Live: the stream that took it, and the stamp of the
     * free that it came from. */
    struct ts_timeline *timeline;
    uint64_t stamp;

    struct ts_extent *prev, *next;                 /* in its segment, by address */
    struct ts_extent *prev_pending, *next_pending; /* in its arena */
    struct ts_extent *child[2];                    /* in the tree of free extents */
};

struct ts_arena_segment {
    uint64_t address, bytes; /* the caller's to set */
    uint64_t serial;
    size_t living;
    struct ts_extent *extents;
    struct ts_arena_segment *prev, *next;
};

/* All zeros is an empty arena. */
struct ts_arena {
    struct ts_arena_segment *segments; /* newest first */
    uint64_t segments_added;
    size_t idle_segments; /* those with nothing living */
    struct ts_extent *free, *pending;
};

/* The size of a new segment for an allocation of `bytes`, on a device that holds `capacity`. */
uint64_t ts_arena_segment_bytes(uint64_t bytes, uint64_t capacity);

/* Returns false when out of memory. */
bool ts_arena_add(struct ts_arena *arena, struct ts_arena_segment *segment);
/* Whether all of the segment is free and settled, as it must be to be removed. */
bool ts_arena_can_remove(const struct ts_arena_segment *segment);
void ts_arena_remove(struct ts_arena *arena, struct ts_arena_segment *segment);

/* The free extent that the stream should take `bytes` from, or NULL. */
struct ts_extent *ts_arena_fit(const struct ts_arena *arena, const struct ts_timeline *timeline,
                               uint64_t bytes);
/* Makes the front of that extent live. Returns false, with nothing changed, when out of memory. */
bool ts_arena_take(struct ts_arena *arena, struct ts_extent *extent, struct ts_timeline *timeline,
                   uint64_t bytes);
/* Frees a live extent. This cannot fail. */
void ts_arena_give(struct ts_arena *arena, struct ts_extent *extent, struct ts_timeline *timeline,
                   uint64_t stamp);

/* Opens to every stream what the timelines now show to be complete. */
void ts_arena_settle(struct ts_arena *arena);

/* The live extent that holds `address`, or NULL. */
struct ts_extent *ts_arena_live_at(const struct ts_arena_segment *segment, uint64_t address);

#endif
