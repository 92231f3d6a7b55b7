/* The shim's side of the program's own mappings. The emulated device tests those end to end, so
 * this one knows of none, and leaves all to the driver. */
#include "shim/mapping.h"
#include "tests/preload/interpose/spy.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter) */

enum ts_status ts_handle_create(const struct ts_origin *origin, const struct ts_recipe *recipe,
                                bool can_tier, uint64_t bytes, uint64_t *handle)
{
    tell("create %d on %d", (int)bytes, origin->device);
    return recipe->create(recipe, TS_TIER_HBM, bytes, handle);
}

enum ts_status ts_handle_release(uint64_t handle)
{
    return TS_PASS;
}

enum ts_status ts_handle_retain(uint64_t address, uint64_t *handle)
{
    return TS_PASS;
}

void ts_handle_retained(uint64_t handle)
{
}

bool ts_handle_describe(uint64_t handle, struct ts_recipe *recipe)
{
    return false;
}

enum ts_status ts_handle_expose(uint64_t *handle)
{
    return TS_OK;
}

void ts_reserved(struct ts_span span)
{
}

enum ts_status ts_unreserving(struct ts_span span)
{
    return TS_PASS;
}

void ts_unreserved(struct ts_span span)
{
}

enum ts_status ts_map(const struct ts_origin *origin, struct ts_span span, uint64_t offset,
                      uint64_t handle, uint64_t *exposed)
{
    *exposed = handle;
    return TS_PASS;
}

void ts_vendor_mapped(struct ts_span span, uint64_t handle)
{
}

bool ts_find_mapping(struct ts_span span, struct ts_span *found)
{
    return false;
}

enum ts_status ts_unmap(uint64_t address)
{
    return TS_PASS;
}

void ts_vendor_unmapped(struct ts_span span)
{
}

enum ts_status ts_mapping_set_access(uint64_t address, int device, bool read, bool write)
{
    return TS_PASS;
}

void ts_mapping_get_access(uint64_t address, int device, bool *read, bool *write)
{
}

enum ts_status ts_mapping_expose(uint64_t address)
{
    return TS_PASS;
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
