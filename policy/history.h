/* One device's recent past: its tensors, living and dead, and the memory in use at each tick. */
#ifndef TS_POLICY_HISTORY_H
#define TS_POLICY_HISTORY_H

#include "policy/visits.h"

#include <stddef.h>

struct ts_region;

struct ts_tensor {
    uint64_t address, bytes;
    uint64_t serial;               /* counts births from 1; 0 for a region that stands for itself */
    uint64_t born;                 /* the first tick that could use it */
    uint64_t died;                 /* the first tick after its death; 0 while it lives */
    struct ts_visits visits;       /* its birth and death count as uses */
    struct ts_tensor *prev, *next; /* in the history's `living` or `dead` */

    /* The forecast's. */
    uint64_t twin, twin_epoch;
    uint64_t pardoned_at; /* the tick of its last miss that was let pass, or 0 */

    /* The ledger's, until the window after its death has passed. */
    struct ts_region *region;
    struct ts_tensor *next_in_unit;
    struct ts_tensor *prev_dying, *next_dying;
};

struct ts_moment {
    uint64_t occupied; /* bytes that needed a home, in any tier */
    uint64_t births;   /* so far */
};

struct ts_history {
    uint64_t now; /* the latest tick */
    uint64_t births;
    uint64_t live_bytes;      /* of the tensors that have not died */
    struct ts_tensor *living; /* with the dying */
    struct ts_tensor *dead;   /* oldest first */
    size_t dead_count;
    bool keep_long; /* false while nothing is planned: a job that fits should not pay for it */
    struct ts_tensor **by_serial; /* a ring */
    struct ts_moment *moments;    /* a ring */
};

/* Returns false when out of memory. */
bool ts_history_init(struct ts_history *history);
void ts_history_destroy(struct ts_history *history);

/* Returns NULL when out of memory. */
struct ts_tensor *ts_history_birth(struct ts_history *history, uint64_t address, uint64_t bytes);
/* Enters a tensor that the caller owns, and that can be nobody's twin. */
void ts_history_adopt(struct ts_history *history, struct ts_tensor *tensor);
/* It stays among the living until it is buried. */
void ts_history_death(struct ts_history *history, struct ts_tensor *tensor);
/* Takes a tensor from among the living. The history frees it later, unless it was adopted. */
void ts_history_bury(struct ts_history *history, struct ts_tensor *tensor);

/* NULL if forgotten or not yet born. */
const struct ts_tensor *ts_history_tensor(const struct ts_history *history, uint64_t serial);

/* `tick` must be within the horizon. */
static inline struct ts_moment *ts_history_at(const struct ts_history *history, uint64_t tick)
{
    return &history->moments[tick % TS_HORIZON];
}

#endif
