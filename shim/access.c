#include "shim/access.h"

#include "shim/message.h"
#include "shim/mover.h"

#include <utlist.h>

static void grant(struct ts_device *device, const struct ts_piece *piece, uint64_t devices)
{
    struct ts_span span = ts_piece_span(piece);

    if (TS_UNLOCKED(device->vendor->grant(span.address, span.bytes, devices)) != TS_OK)
        ts_warn_once("cannot give other devices access to the memory of device %d: %s",
                     device->ordinal, device->vendor->last_error());
}

/* Adds `ordinal` to one of the device's sets, once every mapped piece that the set governs has been
 * granted to it. Later mappings get that access by themselves. */
static void admit(struct ts_device *device, uint64_t *set, int ordinal)
{
    uint64_t bit = UINT64_C(1) << ordinal;
    struct ts_region *region;

    ts_mover_take_over(device);
    DL_FOREACH (device->planner.ledger.regions, region) {
        for (size_t i = 0; i < region->unit_count; i++) {
            const struct ts_piece *piece = ts_piece_of(&region->units[i]);

            if (piece->state == TS_PIECE_MAPPED &&
                (set == &device->accessors || piece->frame->tier == TS_TIER_HOST))
                grant(device, piece, ts_access_to(device, piece->frame) | bit);
        }
    }
    *set |= bit;
    ts_mover_hand_back(device);
}

void ts_access_add_visitor(struct ts_device *device, int visitor)
{
    admit(device, &device->visitors, visitor);
}

void ts_peer_enabled(const struct ts_vendor *vendor, int owner, int accessor)
{
    ts_lock();
    struct ts_device *device = ts_device_get(&(struct ts_origin){vendor, owner, NULL});

    if (device)
        admit(device, &device->accessors, accessor);
    ts_unlock();
}
