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
    TS_PIECE_FILLED   /* in `frame`, and waiting to be mapped */
};

/* The shim's side of a ledger unit. Only the device's driver changes anything but `uses`. */
struct ts_piece {
    struct ts_unit *unit;
    struct ts_block *block;
    enum ts_piece_state state;
    struct ts_frame *frame;
    struct ts_slots slots;
    uint64_t uses; /* decays; for safe mode's ranking */

    /* While copying. */
    struct ts_frame *source; /* NULL when the data comes from `slots` */
    struct ts_fence *fence;
    uint64_t started;
    bool failed;
    struct ts_piece *prev, *next; /* in a lane, or among the filled */
};

enum ts_block_kind {
    TS_BLOCK_VENDOR, /* only known to us */
    TS_BLOCK_PLACED, /* pinned host memory, for life */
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
    bool is_borrowed; /* a framework has tensors in it, but others may keep data there too */

    struct ts_pinned pinned; /* TS_BLOCK_PLACED */

    /* TS_BLOCK_PIECES. */
    struct ts_region *region;
    bool escaped; /* reachable from outside: it never moves again */
    uint64_t uses;
    struct ts_piece pieces[];
};

static inline struct ts_piece *ts_piece_of(const struct ts_unit *unit)
{
    return unit->owner;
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

/* Frees a block that is not in the registry and that the device has finished with. Unlocks. */
void ts_block_destroy(struct ts_block *block);
/* Takes a block out of the registry, records its end and frees it. Unlocks. */
void ts_block_retire(struct ts_block *block);

#endif
