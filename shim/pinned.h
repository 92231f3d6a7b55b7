/* Host memory that devices can address: bound to a node, resident and registered. */
#ifndef TS_SHIM_PINNED_H
#define TS_SHIM_PINNED_H

#include "shim/vendor.h"

struct ts_pinned {
    void *memory;
    uint64_t address; /* as devices see it */
    uint64_t bytes;
};

/* Whether the machine can spare this much now. Says why not, once. Call with no lock held. */
bool ts_pinned_would_fit(uint64_t bytes);

/* Slow: touches every page, on several threads. Call with no lock held, inside a visit to the
 * vendor. `bytes` is a multiple of 2 MiB. The memory is not inherited by forked children.
 * Returns TS_OK, or TS_FULL after saying why. */
enum ts_status ts_pinned_create(const struct ts_vendor *vendor, int numa_node, uint64_t bytes,
                                struct ts_pinned *pinned);
void ts_pinned_destroy(const struct ts_vendor *vendor, const struct ts_pinned *pinned);

#endif
