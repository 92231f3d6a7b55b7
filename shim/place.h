/* Finds an allocation its first home. Call with the lock held, and not as a device's driver. */
#ifndef TS_SHIM_PLACE_H
#define TS_SHIM_PLACE_H

#include "policy/rules.h"
#include "shim/device.h"

/* Larger than any machine's memory, and far from overflowing when rounded or summed. */
#define TS_ABSURD_BYTES (UINT64_C(1) << 56)

/* The name of the rule that made this thread pass its allocation on to the vendor, or NULL. */
extern __thread const char *ts_passed_rule __attribute__((tls_model("initial-exec")));

struct ts_order {
    const struct ts_origin *origin;
    const struct ts_placement *placement;
    enum ts_route route;
    uint64_t bytes;
};

/* Makes a block that is not yet in the registry. It is mapped, unless its route is
 * TS_ROUTE_MAPPED: then it has no address and no memory yet, only a claim on some.
 *
 * TS_PASS: the vendor is to allocate, and room for that stays clear until the hook ends. Unlocks.
 */
enum ts_status ts_place(const struct ts_order *order, struct ts_block **block);

/* Where an allocation that no rule names and that cannot be tiered goes. */
extern const struct ts_placement ts_placement_vendor;

#endif
