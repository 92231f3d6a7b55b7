/* What hooks tell the shim about physical memory that the program creates and maps itself. Call
 * between ts_enter and ts_leave.
 *
 * Memory that can be tiered gets a handle of ours, which the driver never sees. Each function
 * returns TS_PASS where the driver is to be called, and TS_FAILED for a call that it would refuse
 * as invalid. */
#ifndef TS_SHIM_MAPPING_H
#define TS_SHIM_MAPPING_H

#include "shim/shim.h"

/* How to create the very memory that the program asked for, or its like in another tier. */
struct ts_recipe {
    enum ts_status (*create)(const struct ts_recipe *recipe, enum ts_tier tier, uint64_t bytes,
                             uint64_t *handle);
    bool is_like_a_frame;   /* what ts_vendor.create makes in HBM can do all that was asked */
    uint64_t properties[4]; /* the vendor's */
};

/* ---- Handles ---- */

/* Creates the memory, in whatever way: never TS_PASS. After TS_FAILED, the recipe has failed. With
 * `can_tier` false it is the driver's own, in HBM. origin->context may be NULL. */
enum ts_status ts_handle_create(const struct ts_origin *origin, const struct ts_recipe *recipe,
                                bool can_tier, uint64_t bytes, uint64_t *handle);
enum ts_status ts_handle_release(uint64_t handle);

/* Another reference to what is mapped at `address`. Others may now hold on to it, so it is pinned.
 * After TS_PASS and the driver's success, call ts_handle_retained. */
enum ts_status ts_handle_retain(uint64_t address, uint64_t *handle);
void ts_handle_retained(uint64_t handle);

/* False for a handle that is not ours. */
bool ts_handle_describe(uint64_t handle, struct ts_recipe *recipe);
/* Call before giving a handle to the driver. One of ours is replaced by the driver's own for the
 * same data, and its memory never moves again. Returns TS_OK for any other. */
enum ts_status ts_handle_expose(uint64_t *handle);

/* ---- Addresses ---- */

void ts_reserved(struct ts_span span);
/* Call before the driver frees a reservation, and ts_unreserved if it does. */
enum ts_status ts_unreserving(struct ts_span span);
void ts_unreserved(struct ts_span span);

/* After TS_PASS call the driver with *exposed, and ts_vendor_mapped with `handle` if it succeeds.
 * A mapping of ours is open to its own device at once. */
enum ts_status ts_map(const struct ts_origin *origin, struct ts_span span, uint64_t offset,
                      uint64_t handle, uint64_t *exposed);
void ts_vendor_mapped(struct ts_span span, uint64_t handle);

/* The lowest mapping of ours that overlaps `span`. The functions below take its address. */
bool ts_find_mapping(struct ts_span span, struct ts_span *found);
enum ts_status ts_unmap(uint64_t address);
void ts_vendor_unmapped(struct ts_span span);

/* Access is only ever widened, which only a wrong program could notice. */
enum ts_status ts_mapping_set_access(uint64_t address, int device, bool read, bool write);
void ts_mapping_get_access(uint64_t address, int device, bool *read, bool *write);
/* ts_handle_expose, for a call on the mapping that only the driver can serve. */
enum ts_status ts_mapping_expose(uint64_t address);

#endif
