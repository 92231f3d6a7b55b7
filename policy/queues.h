/* Units of memory, and the queues that say what could happen to each next.
 *
 * A unit's queue follows from its fields. So every change goes: unfile, change, file. */
#ifndef TS_POLICY_QUEUES_H
#define TS_POLICY_QUEUES_H

#include "policy/advice.h"
#include "policy/ahead.h"
#include "policy/heap.h"
#include "policy/outlook.h"
#include "policy/streaming.h"
#include "policy/tier.h"

/* The most that moves as one. Larger units take cold and hot tensors along together; smaller ones
 * need more mapping calls. */
#define TS_UNIT_BYTES TS_MIB(32)

/* TS_ADVICE_SOON that has not come true after this many ticks is forgotten, so that a mistake does
 * not take HBM for good. */
#define TS_SOON_TICKS 1024

/* A unit that is moving counts as being where it is going. */
enum ts_where {
    TS_NOWHERE,  /* unmapped, and holds no data */
    TS_IN_HBM,   /* mapped */
    TS_IN_PLACE, /* mapped, but to a slow tier */
    TS_STORED    /* unmapped, with its data in a slow tier */
};

enum ts_queue {
    /* Heaps. */
    TS_QUEUE_IDLE,    /* live in HBM; the one needed last is on top */
    TS_QUEUE_LEAVING, /* chosen for eviction; by stamp */
    TS_QUEUE_AWAY,    /* live and unmapped; the one needed first is on top */
    TS_QUEUE_COOLING, /* dead, but perhaps still in use; by stamp */
    TS_QUEUE_DEAD,    /* can be dropped from HBM; the one reborn last is on top */
    TS_QUEUE_DROPPED, /* dead and nowhere; the one reborn first is on top */
    TS_QUEUE_LITTER,  /* dead in a slow tier */
    TS_HEAP_COUNT,
    /* Lists, oldest first. */
    TS_QUEUE_RECENT = TS_HEAP_COUNT, /* within the window */
    TS_QUEUE_WANTED,                 /* held, and not mapped */
    TS_QUEUE_EXPECTED,               /* would be away, but is advised to be needed soon */
    TS_LIST_END,
    /* Neither. */
    TS_QUEUE_HELD = TS_LIST_END,
    TS_QUEUE_PARKED, /* live and in place */
    TS_QUEUE_UNSORTED
};

struct ts_unit {
    struct ts_heap_node node; /* first, so that a node is its unit */
    struct ts_unit *prev, *next;
    struct ts_unit *next_named;
    uint64_t address, bytes;
    struct ts_region *region;
    void *owner; /* the shim's */

    enum ts_where where;
    enum ts_queue queue;
    bool moving; /* counted, but on no heap */
    bool recent, leaving, early;
    bool anchored; /* live, whatever its tensors do */
    unsigned holds;
    unsigned lot; /* see streaming.h */
    enum ts_advice advice;
    uint64_t advised_at;

    /* Its tensors, the dying too: the one that begins in an earlier unit, and the others. */
    struct ts_tensor *spanning, *starting;
    struct ts_visits births; /* and, while it is anchored, uses as a range */

    uint64_t last_use;    /* by a launch */
    uint64_t last_active; /* a use, birth or death */
    uint64_t stamp;       /* the last submission that might touch it */
    uint64_t due;
    struct ts_unit_ahead ahead;
};

struct ts_queues {
    struct ts_history history;
    struct ts_forecast forecast;
    struct ts_outlook outlook;
    struct ts_ahead ahead;
    unsigned streaming_bound; /* see streaming.h */

    bool sorting;          /* false until HBM first runs short: the heaps cost time */
    uint64_t sorted_at;    /* the tick of the last complete filing */
    uint64_t submissions;  /* counted from 1 */
    uint64_t pending_from; /* every submission before this one has finished */

    struct ts_heap heaps[TS_HEAP_COUNT];
    struct ts_unit *lists[TS_LIST_END - TS_HEAP_COUNT];

    uint64_t occupied_bytes; /* live, recent or held, in any tier */
    uint64_t resident_bytes; /* the part in HBM that is not leaving */
    uint64_t fixed_bytes;    /* the part of that which cannot be evicted */
    uint64_t wanted_bytes, expected_bytes;
    bool has_new_advice; /* that the plan has not seen */
};

void ts_unit_unfile(struct ts_queues *queues, struct ts_unit *unit);
void ts_unit_file(struct ts_queues *queues, struct ts_unit *unit);

/* The top of a heap or the head of a list; NULL if it is empty. */
struct ts_unit *ts_queue_first(const struct ts_queues *queues, enum ts_queue queue);

/* Steps through a unit's tensors, starting from NULL. */
static inline struct ts_tensor *ts_unit_next_tensor(const struct ts_unit *unit,
                                                    const struct ts_tensor *tensor)
{
    if (!tensor && unit->spanning)
        return unit->spanning;
    return !tensor || tensor == unit->spanning ? unit->starting : tensor->next_in_unit;
}

static inline bool ts_unit_is_live(const struct ts_unit *unit)
{
    return unit->spanning || unit->starting || unit->anchored;
}

/* Whether all work that might touch it has finished. */
static inline bool ts_unit_is_quiet(const struct ts_queues *queues, const struct ts_unit *unit)
{
    return unit->stamp < queues->pending_from;
}

#endif
