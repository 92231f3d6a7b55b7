#include "shim/tickets.h"

#include "shim/journal.h"

#include <stdlib.h>
#include <utlist.h>

static struct ts_ticket *spare;
static size_t spare_count;

static void put_spare(struct ts_ticket *ticket)
{
    LL_PREPEND(spare, ticket);
    spare_count++;
}

bool ts_tickets_stock(size_t count)
{
    while (spare_count < count) {
        struct ts_ticket *ticket = malloc(sizeof *ticket);

        if (!ticket)
            return false;
        put_spare(ticket);
    }
    return true;
}

static struct ts_ticket *take_spare(struct ts_device *device, const struct ts_origin *origin)
{
    struct ts_ticket *ticket = spare;

    spare = ticket->next;
    spare_count--;
    *ticket = (struct ts_ticket){.device = device, .origin = *origin};
    return ticket;
}

static void discard(struct ts_ticket *ticket)
{
    struct ts_fence *fence = ticket->fence;
    const struct ts_vendor *vendor = ticket->origin.vendor;

    ticket->device->copying_tickets -= ticket->crosses_link;
    DL_DELETE(ticket->device->tickets, ticket);
    put_spare(ticket);
    if (fence) {
        ts_unlock();
        vendor->fence_release(fence);
        ts_lock();
    }
}

static struct ts_guest *find_guest(const struct ts_device *device, const void *context)
{
    struct ts_guest *guest;

    LL_SEARCH_SCALAR(device->guests, guest, origin.context, context);
    return guest;
}

bool ts_tickets_know(const struct ts_device *device, const void *context)
{
    return find_guest(device, context);
}

bool ts_tickets_note_origin(struct ts_device *device, const struct ts_origin *origin)
{
    struct ts_guest *guest = find_guest(device, origin->context);

    if (!guest && (guest = malloc(sizeof *guest))) {
        guest->origin = *origin;
        LL_PREPEND(device->guests, guest);
    }
    return guest;
}

struct ts_ticket *ts_ticket_open(struct ts_device *device, const struct ts_work *work)
{
    struct ts_ticket *ticket = take_spare(device, &work->origin);

    for (size_t i = 0; i < work->copy_count; i++)
        ticket->crosses_link |=
            work->copies[i].from_tier != TS_TIER_HBM || work->copies[i].to_tier != TS_TIER_HBM;
    device->copying_tickets += ticket->crosses_link;
    ticket->submission = ts_ledger_submit(&device->planner.ledger);
    /* The time that the device stood idle is no stall. */
    if (!device->tickets && ts_tickets_are_fenced(device))
        device->last_progress = device->last_retire = ts_now();
    DL_APPEND(device->tickets, ticket);
    return ticket;
}

void ts_ticket_close(struct ts_ticket *ticket, const struct ts_work *work, bool submitted)
{
    struct ts_fence *fence = NULL;

    /* If the device engages after this test, the fence that it then puts on everything is recorded
     * after this work was submitted. */
    if (submitted && ts_tickets_are_fenced(ticket->device) &&
        TS_UNLOCKED(work->origin.vendor->fence_record(work->stream, &fence)) == TS_OK)
        ticket->fence = fence;
    if (!submitted || !ts_tickets_are_fenced(ticket->device))
        discard(ticket);
    else
        ticket->state = ticket->fence ? TS_TICKET_FENCED : TS_TICKET_UNFENCED;
}

bool ts_tickets_fence_everything(struct ts_device *device)
{
    const struct ts_guest *guest;
    size_t count;

    if (device->beside_capture)
        return true;

    LL_COUNT(device->guests, guest, count);
    if (!ts_tickets_stock(count))
        return false;
    if (!device->tickets)
        device->last_retire = ts_now();
    LL_FOREACH (device->guests, guest) {
        struct ts_ticket *ticket = take_spare(device, &guest->origin);

        ticket->state = TS_TICKET_UNFENCED;
        DL_PREPEND(device->tickets, ticket);
    }
    return true;
}

enum ts_status ts_fence_context(const struct ts_origin *origin, struct ts_fence **fence)
{
    struct ts_visit visit;
    enum ts_status status = origin->vendor->enter(origin->context, &visit);

    if (status == TS_OK) {
        status = origin->vendor->fence_record_all(fence);
        origin->vendor->leave(&visit);
    }
    return status;
}

static enum ts_status fence_late(struct ts_ticket *ticket)
{
    struct ts_fence *fence;
    enum ts_status status = TS_UNLOCKED(ts_fence_context(&ticket->origin, &fence));

    if (status == TS_OK) {
        ticket->fence = fence;
        ticket->state = TS_TICKET_FENCED;
    }
    return status;
}

enum ts_status ts_synchronize(const struct ts_vendor *vendor, void *context)
{
    struct ts_visit visit;
    enum ts_status status = vendor->enter(context, &visit);

    if (status == TS_OK) {
        status = vendor->synchronize();
        vendor->leave(&visit);
    }
    return status;
}

static bool is_short_cut_in_use(void)
{
    return atomic_load(&ts_journal.submitting);
}

static bool has_finished(struct ts_device *device, struct ts_ticket *ticket)
{
    enum ts_status status = TS_OK;

    if (ticket->state == TS_TICKET_OPEN || is_short_cut_in_use())
        return false;
    if (ticket->state == TS_TICKET_UNFENCED)
        status = device->beside_capture ? TS_PENDING : fence_late(ticket);
    if (status == TS_OK)
        status = TS_UNLOCKED(ticket->origin.vendor->fence_query(ticket->fence));
    if (status != TS_OK && status != TS_PENDING && status != TS_FAULT)
        status = device->beside_capture
                     ? TS_PENDING
                     : TS_UNLOCKED(ts_synchronize(ticket->origin.vendor, ticket->origin.context));
    /* A context that has failed runs nothing any more. That stops the mover only if it is its own.
     */
    if (status != TS_OK && status != TS_PENDING && ticket->origin.context == device->context)
        ts_device_lose(device, status);
    return status != TS_PENDING && !device->lost;
}

bool ts_tickets_fence_now(struct ts_device *device)
{
    struct ts_ticket *ticket;

    ts_tickets_poll(device);
    while (is_short_cut_in_use())
        ts_wait(&device->changed, &ts_process.lock, TS_US(50));
    if (!device->engaged && !ts_tickets_fence_everything(device))
        return false;
    /* Only the driver removes closed tickets, so this one stays while we unlock. */
    DL_FOREACH (device->tickets, ticket)
        if (ticket->state == TS_TICKET_UNFENCED)
            fence_late(ticket);
    return true;
}

bool ts_tickets_poll(struct ts_device *device)
{
    struct ts_ledger *ledger = &device->planner.ledger;
    struct ts_ticket *ticket;
    bool any = false;

    if (!ts_tickets_are_fenced(device))
        return false;
    while ((ticket = device->tickets) && has_finished(device, ticket)) {
        discard(ticket);
        any = true;
    }
    ticket = device->tickets;
    /* Otherwise there has been work without tickets. */
    if (device->engaged || device->beside_capture)
        ts_ledger_retire(ledger, ticket ? ticket->submission : ledger->queues.submissions + 1);
    if (any)
        device->last_retire = ts_now();
    return any;
}

void ts_tickets_abandon(struct ts_device *device, const void *context)
{
    struct ts_guest *guest = find_guest(device, context);

    if (guest) {
        LL_DELETE(device->guests, guest);
        free(guest);
    }
    for (struct ts_ticket *ticket = device->tickets; ticket;) {
        if (ticket->state == TS_TICKET_OPEN || ticket->origin.context != context) {
            ticket = ticket->next;
        } else {
            discard(ticket);
            ticket = device->tickets;
        }
    }
}
