/* All that the shim keeps for one accelerator. */
#ifndef TS_SHIM_DEVICE_H
#define TS_SHIM_DEVICE_H

#include "policy/planner.h"
#include "policy/scrubbing.h"
#include "policy/tiering.h"
#include "shim/block.h"
#include "shim/checks.h"
#include "shim/process.h"
#include "shim/registry.h"

#define TS_SPARE_ALIASES 64

/* Copies in one direction, in the order of their stream. */
struct ts_lane {
    void *stream;
    struct ts_piece *pieces;
    uint64_t bytes;
    uint64_t burst; /* queued since it last ran dry */
};

struct ts_device {
    /* Constant. */
    const struct ts_vendor *vendor;
    int ordinal;
    int number; /* in the logs: its ordinal, unless a device of another vendor has taken that */
    struct ts_device_facts facts;
    struct ts_registry *registry;
    struct ts_registry own_registry; /* for the first device of a vendor that needs one */
    uint64_t limit;                  /* UINT64_MAX if none was set */
    uint64_t reserve;

    struct ts_device *next;
    void *context;      /* the program's, shared by the mover; NULL before the first block */
    uint64_t accessors; /* one bit for each device that can use its memory */
    uint64_t visitors;  /* and for each that can use its pieces in place: see access.h */
    bool has_orphans;   /* blocks that have outlived their context */
    bool has_pools;     /* whose allocations are tensors that need no report */
    bool lost;          /* the context has failed: nothing moves, and nothing waits */
    bool has_unmapped;  /* a fault could be our doing */

    /* HBM. */
    uint64_t frame_bytes;        /* what we hold of it */
    uint64_t coming_bytes;       /* of a frame that the device's driver is making */
    uint64_t vendor_bytes;       /* the vendor's allocations that count toward the limit */
    uint64_t tensor_block_bytes; /* the blocks that have tensors, ours and the vendor's */
    uint64_t ceiling;            /* frame_bytes plus the driver's free memory, when last measured */
    uint64_t measure_after;
    uint64_t frames_released;   /* to the driver, so far */
    uint64_t deaths_at_refusal; /* the ledger's count, when the framework was last made to flush */
    /* Kept clear for calls that hooks are about to make. */
    uint64_t promised_of_limit, promised_of_device;

    /* Host memory. */
    uint64_t pinned_bytes[TS_BANK_COUNT], in_place_bytes;
    uint64_t spilled_bytes;                      /* of the blocks with has_spilled */
    uint64_t claimed_bytes[1 << TS_STORE_COUNT]; /* its blocks, by their claim */
    uint64_t arriving_bytes;                     /* admitted, but not yet a block */
    unsigned arriving_stores;
    struct ts_store stores[TS_STORE_COUNT];
    struct ts_tiering tiering;
    struct ts_keeping keeping;
    uint64_t sink_after; /* the tick before which no stale piece is looked for */

    struct ts_planner planner;
    bool engaged;             /* HBM has run short, so work is fenced and moves are planned */
    struct ts_span named_run; /* the anchored blocks that a pointer last stood for */
    uint64_t named_run_tick;
    struct ts_ticket *tickets;
    uint64_t last_retire; /* or when the device was last given work while idle */
    struct ts_guest *guests;
    unsigned copying_tickets;
    bool beside_capture; /* its driver must not fence or wait for a whole context */
    unsigned gate;       /* work may not be submitted while this is set */
    uint64_t rebalance_after;

    /* The driver's: see mover.h. */
    bool driven, visiting;
    struct ts_visit visit;
    unsigned would_drive;
    struct ts_frame *pool; /* HBM frames without a piece */
    uint64_t pool_bytes;
    struct ts_scrubbing scrubbing;
    uint64_t spare_aliases[TS_SPARE_ALIASES]; /* reserved addresses, with no frame */
    unsigned spare_alias_count;
    struct ts_lane outbound, inbound;
    struct ts_checks checks;
    struct ts_piece *filled;
    uint64_t last_progress;
    uint64_t last_late_birth; /* when someone last had to wait for a piece that held no data */
    unsigned futile_steps;    /* in a row, with a piece wanted and nothing under way */
    unsigned failed_moves;    /* since the last copy that arrived */
    bool stranded;        /* pieces that any work may touch are still unmapped, so all work waits */
    uint64_t starvations; /* how often wanted pieces found no room in any tier */
    bool announced;

    pthread_t thread;
    bool has_thread, asleep;
    pthread_cond_t wake;    /* for the thread */
    pthread_cond_t changed; /* for everyone else */
};

/* The size of all its TS_BLOCK_PIECES, in every tier. */
static inline uint64_t ts_device_block_bytes(const struct ts_device *device)
{
    return device->planner.ledger.allocated_bytes;
}

static inline bool ts_would_start_spilling(const struct ts_device *device, uint64_t bytes)
{
    return !device->planner.spilling &&
           ts_device_block_bytes(device) + bytes > device->planner.capacity;
}

/* How much of an allocation kernels may use. */
static inline uint64_t ts_device_padded(const struct ts_device *device, uint64_t bytes)
{
    unsigned padding = device->facts.padding;

    return padding ? ts_round_up(bytes, padding) + padding : bytes;
}

/* NULL if the device is unknown. */
struct ts_device *ts_device_find(const struct ts_vendor *vendor, int ordinal);
/* Sets the device up on first use. NULL if that fails. Unlocks only then. */
struct ts_device *ts_device_get(const struct ts_origin *origin);

/* Asks the driver how much is free. The caller is the device's driver. Unlocks. */
void ts_device_measure(struct ts_device *device);
/* Call after changing anything that the capacity depends on. */
void ts_device_update_capacity(struct ts_device *device);

/* Whether the vendor's allocations by `route` count toward the limit. */
bool ts_device_limit_covers(const struct ts_device *device, enum ts_route route);
/* An allocation of the vendor's was made (bytes > 0) or freed. */
void ts_device_count_vendor(struct ts_device *device, enum ts_route route, int64_t bytes);

/* The context has failed with `status`. */
void ts_device_lose(struct ts_device *device, enum ts_status status);

#endif
