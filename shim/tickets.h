/* Tickets tell how far the device has got with the program's work, over all its streams.
 *
 * Each submission takes one. Once the device is engaged, the submitting thread adds a fence on its
 * own stream, which is the only way to reach per-thread streams and never outlives a stream. A job
 * that fits records no fence at all. */
#ifndef TS_SHIM_TICKETS_H
#define TS_SHIM_TICKETS_H

#include "shim/device.h"

struct ts_ticket {
    struct ts_device *device;
    uint64_t submission;
    enum {
        TS_TICKET_OPEN,     /* the work is being submitted */
        TS_TICKET_UNFENCED, /* the driver has to fence its whole context */
        TS_TICKET_FENCED
    } state;
    struct ts_origin origin;
    bool crosses_link; /* it copies to or from the host */
    struct ts_fence *fence;
    struct ts_ticket *prev, *next; /* in the device's list, oldest first */
    struct ts_ticket *sibling;     /* the same work's ticket for another device */
};

/* A context that has submitted work to a device or its memory. */
struct ts_guest {
    struct ts_origin origin;
    struct ts_guest *next;
};

/* Whether submissions get fences now. */
static inline bool ts_tickets_are_fenced(const struct ts_device *device)
{
    return (device->engaged || device->gate || ts_process.captures) && !device->lost;
}

/* The vendor's fence_record_all and synchronize, in any context. Call without the lock. Either
 * would spoil a capture: see capture.h. */
enum ts_status ts_fence_context(const struct ts_origin *origin, struct ts_fence **fence);
enum ts_status ts_synchronize(const struct ts_vendor *vendor, void *context);

/* Call before opening a ticket. Returns false when out of memory. */
bool ts_tickets_note_origin(struct ts_device *device, const struct ts_origin *origin);

/* Makes sure that the next `count` tickets can be opened without unlocking in between. Returns
 * false when out of memory. */
bool ts_tickets_stock(size_t count);
struct ts_ticket *ts_ticket_open(struct ts_device *device, const struct ts_work *work);
/* Unlocks if a fence is needed. */
void ts_ticket_close(struct ts_ticket *ticket, const struct ts_work *work, bool submitted);

/* Adds tickets, ahead of all others, for whatever the device's guests have submitted so far, seen
 * or not. Beside a capture it adds none, as ts_tickets_fence_now has. Returns false when out of
 * memory. */
bool ts_tickets_fence_everything(struct ts_device *device);

/* These are for the device's driver, and unlock. */

/* Retires finished work in the ledger. Returns whether there was any. */
bool ts_tickets_poll(struct ts_device *device);
/* Leaves no work so far without a fence, for a time in which whole contexts cannot be fenced.
 * Returns false when out of memory. */
bool ts_tickets_fence_now(struct ts_device *device);
/* Drops the closed tickets of a context that is idle and about to end, without asking the device.
 */
void ts_tickets_abandon(struct ts_device *device, const void *context);

/* Whether the context has submitted work to the device or its memory. Does not unlock. */
bool ts_tickets_know(const struct ts_device *device, const void *context);

#endif
