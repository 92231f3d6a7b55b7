#include "shim/tickets.h"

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

static struct ts_ticket *take_spare(struct ts_device *device)
{
    struct ts_ticket *ticket = spare;

    spare = ticket->next;
    spare_count--;
    *ticket = (struct ts_ticket){.device = device, .vendor = device->vendor};
    return ticket;
}

static void discard(struct ts_ticket *ticket)
{
    struct ts_fence *fence = ticket->fence;
    const struct ts_vendor *vendor = ticket->vendor;

    DL_DELETE(ticket->device->tickets, ticket);
    put_spare(ticket);
    if (fence) {
        ts_unlock();
        vendor->fence_release(fence);
        ts_lock();
    }
}

static bool needs_fences(const struct ts_device *device)
{
    return device->engaged && !device->lost && !ts_process.frozen;
}

struct ts_ticket *ts_ticket_open(struct ts_device *device)
{
    struct ts_ticket *ticket = take_spare(device);

    ticket->submission = ts_ledger_submit(&device->planner.ledger);
    /* The time that the device stood idle is no stall. */
    if (!device->tickets && device->engaged)
        device->last_progress = ts_now();
    DL_APPEND(device->tickets, ticket);
    return ticket;
}

void ts_ticket_close(struct ts_ticket *ticket, const struct ts_work *work, bool submitted)
{
    struct ts_fence *fence = NULL;

    /* If the device engages after this test, the fence that it then puts on everything is recorded
     * after this work was submitted. */
    if (submitted && needs_fences(ticket->device)) {
        ticket->vendor = work->origin.vendor;
        if (TS_UNLOCKED(work->origin.vendor->fence_record(work->stream, &fence)) == TS_OK)
            ticket->fence = fence;
    }
    if (!submitted || !needs_fences(ticket->device))
        discard(ticket);
    else
        ticket->state = ticket->fence ? TS_TICKET_FENCED : TS_TICKET_UNFENCED;
}

bool ts_tickets_fence_everything(struct ts_device *device)
{
    if (!ts_tickets_stock(1))
        return false;

    struct ts_ticket *ticket = take_spare(device);

    ticket->state = TS_TICKET_UNFENCED;
    DL_PREPEND(device->tickets, ticket);
    return true;
}

static bool has_finished(struct ts_device *device, struct ts_ticket *ticket)
{
    enum ts_status status = TS_OK;
    struct ts_fence *fence = ticket->fence;

    if (ticket->state == TS_TICKET_OPEN)
        return false;
    if (ticket->state == TS_TICKET_UNFENCED &&
        (status = TS_UNLOCKED(device->vendor->fence_record_all(&fence))) == TS_OK) {
        ticket->vendor = device->vendor;
        ticket->fence = fence;
        ticket->state = TS_TICKET_FENCED;
    }
    if (status == TS_OK)
        status = TS_UNLOCKED(ticket->vendor->fence_query(fence));
    if (status != TS_OK && status != TS_PENDING &&
        (status = TS_UNLOCKED(device->vendor->synchronize())) != TS_OK)
        ts_device_lose(device, status);
    return status == TS_OK;
}

bool ts_tickets_poll(struct ts_device *device)
{
    struct ts_ledger *ledger = &device->planner.ledger;
    struct ts_ticket *ticket;
    bool any = false;

    if (!needs_fences(device))
        return false;
    while ((ticket = device->tickets) && has_finished(device, ticket)) {
        discard(ticket);
        any = true;
    }
    ticket = device->tickets;
    ts_ledger_retire(ledger, ticket ? ticket->submission : ledger->queues.submissions + 1);
    if (any)
        pthread_cond_broadcast(&device->changed);
    return any;
}

void ts_tickets_abandon(struct ts_device *device)
{
    for (struct ts_ticket *ticket = device->tickets; ticket;) {
        if (ticket->state == TS_TICKET_OPEN) {
            ticket = ticket->next;
        } else {
            discard(ticket);
            ticket = device->tickets;
        }
    }
}
