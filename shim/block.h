/* Allocations, and the pieces of those that tiershim maps itself. */
#ifndef TS_SHIM_BLOCK_H
#define TS_SHIM_BLOCK_H

#include "policy/ledger.h"
#include "shim/pinned.h"
#include "shim/shim.h"
#include "shim/store.h"

/* An address is mapped to its current bytes or to nothing: only a MAPPED piece is mapped. */
enum ts_piece_state {
    TS_PIECE_EMPTY,
    TS_PIECE_MAPPED,  /* to `frame` */
    TS_PIECE_STORED,  /* in `slots` */
    TS_PIECE_COPYING, /* to `frame`, or to `slots` if it has none; or being unmapped */
    TS_PIECE_FILLED,  /* in `frame`, and waiting to be mapped */
    TS_PIECE_PARKED   /* in `frame`, while its block has no address */
};

/* The shim's side of a ledger unit. Only the device's driver changes anything but `uses`. */
struct ts_piece {
    struct ts_unit *unit;
    struct ts_block *block;
    enum ts_piece_state state;
    struct ts_frame *frame;
    struct ts_slots slots;
    struct ts_kept_copy copy; /* only while it is in HBM, or about to be mapped there */
    struct ts_store *origin;  /* of its last load */
    uint64_t uses;            /* decays; for safe mode's ranking */

    /* While copying. */
    struct ts_frame *source; /* NULL when the data comes from `slots` */
    struct ts_fence *fence;
    uint64_t started;
    bool failed;
    bool had_copy;                /* `slots` have what was once its data */
    bool stays;                   /* it is written ahead, and then gets `source` back */
    struct ts_piece *prev, *next; /* in a lane, or among the filled */
};

enum ts_block_kind {
    TS_BLOCK_VENDOR, /* only known to us */
    TS_BLOCK_PLACED, /* in one tier, for life */
    TS_BLOCK_PIECES
};

struct ts_block {
    enum ts_block_kind kind;
    enum ts_route route;
    struct ts_span span; /* as requested */
    uint64_t id;
    struct ts_device *device;
    void *context;
    struct ts_table *tables;
    bool has_tensors; /* it is a framework's, and all data in it is in reported tensors */
    bool is_borrowed; /* there may be tensors in it, but other data too */

    /* On a device that is not paged. */
    const void *caller; /* the code that allocated it */
    bool has_spilled;   /* it was meant for HBM */
    bool has_reports;   /* a framework's plug-in has begun a tensor at its start */

    bool is_chosen;   /* the program named its tier: see chosen.h */
    bool is_freed;    /* in stream order: see free_later.h */
    uint64_t capture; /* the last that noted it */
    /* While it is anchored: a tensor was born or died in it during a capture; and one that began in
     * the block before. */
    bool has_replayed_tensors, is_run_into;
    uint64_t mark; /* for ts_anchors_merge */

    /* TS_ROUTE_MAPPED. */
    struct ts_handle *handle;
    struct ts_span reservation;
    bool is_second_mapping; /* the handle's own block accounts for the memory */

    /* TS_BLOCK_PLACED. Only its size and tier, in gdr or if the route is TS_ROUTE_MAPPED. */
    struct ts_pinned pinned;

    /* TS_BLOCK_PIECES. */
    struct ts_region *region;
    struct ts_tier_list spill;
    unsigned claim;            /* see ts_budget_claim */
    bool escaped;              /* reachable from outside: it never moves again */
    bool is_lent;              /* something outside has its physical pages */
    bool has_neighbours;       /* or may get some: see ts_ledger_join */
    uint64_t readers, writers; /* the devices that the program has given access, one bit each */
    struct ts_frame *whole;    /* if set, every piece's frame: see consolidate.h */
    uint64_t uses;
    struct ts_piece pieces[];
};

static inline struct ts_piece *ts_piece_of(const struct ts_unit *unit)
{
    return unit->owner;
}

/* The frame that it has, or will have when its copy has ended; NULL for none. */
static inline struct ts_frame *ts_piece_frame(const struct ts_piece *piece)
{
    return piece->stays ? piece->source : piece->frame;
}

static inline struct ts_span ts_piece_span(const struct ts_piece *piece)
{
    return (struct ts_span){piece->unit->address, piece->unit->bytes};
}

static inline struct ts_piece *ts_block_piece_at(struct ts_block *block, uint64_t address)
{
    return &block->pieces[(address - block->span.address) / TS_UNIT_BYTES];
}

static inline struct ts_block *ts_block_of(const struct ts_region *region)
{
    return ts_piece_of(&region->units[0])->block;
}

static inline bool ts_block_outlives_context(const struct ts_block *block)
{
    return block->route == TS_ROUTE_MAPPED || block->route == TS_ROUTE_STREAM_ORDERED;
}

/* Returns NULL when out of memory. */
struct ts_block *ts_block_create(struct ts_device *device, void *context, enum ts_block_kind kind,
                                 enum ts_route route, struct ts_span span, size_t pieces);
/* Adds a block to the registry, and prepares it for RDMA if its tier says so. Returns false when
 * out of memory. Unlocks. */
bool ts_block_enter(struct ts_block *block);
/* Waits until a block that has just got its address is mapped. Unlocks. */
enum ts_status ts_block_await_new(struct ts_block *block);

/* Keeps a block of pieces, which no other thread may free, and waits until it is mapped. Unlocks.
 */
enum ts_status ts_block_keep_mapped(struct ts_block *block);

/* What a bare pointer into the block stands for: the block, and the rest of a tensor that reaches
 * beyond it. The journal must be closed. */
struct ts_span ts_block_extent(struct ts_block *block, uint64_t address);

/* Whether every piece of a TS_BLOCK_PIECES is mapped. Fits ts_mover_await. */
bool ts_block_is_mapped(void *block);

/* Pages the block from now on, if the mode, the process and the block allow it. */
void ts_block_try_paging(struct ts_block *block);

/* Adds a use to the ledger's open launch. An empty span is a pointer that a kernel was given. */
void ts_block_name(struct ts_block *block, struct ts_span use);

/* ts_ledger_close_launch, which also counts a use of each piece named. */
struct ts_unit *ts_blocks_close_launch(struct ts_ledger *ledger);

/* The tier that an address of the block is in, or will be in when it is next mapped. */
enum ts_tier ts_block_tier_at(struct ts_block *block, uint64_t address);

/* Makes the caller the driver, once no move and no launch has a hold on the block, which must not
 * be in the registry. Unlocks. */
void ts_block_take_over(struct ts_block *block);
/* As that driver, unmaps the pieces. Without `keep_data` it also gives up their memory. Unlocks. */
void ts_block_unmap(struct ts_block *block, bool keep_data);

/* Gives back a placed block's host memory, which the device has finished with. Unlocks. */
void ts_block_unpin(const struct ts_vendor *vendor, void *context, const struct ts_pinned *pinned);

/* Frees a block that is not in the registry and that the device has finished with. Unlocks. */
void ts_block_destroy(struct ts_block *block);
/* Takes a block out of the registry, records its end and frees it. Unlocks. */
void ts_block_retire(struct ts_block *block);

#endif
