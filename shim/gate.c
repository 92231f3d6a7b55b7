#include "shim/gate.h"

#include "shim/journal.h"
#include "shim/move.h"
#include "shim/mover.h"
#include "shim/tickets.h"

static bool has_no_tickets(void *device)
{
    return !((struct ts_device *)device)->tickets;
}

static bool has_no_moves(void *device)
{
    return !ts_moves_pending(device);
}

bool ts_gate_close(struct ts_device *device, uint64_t patience)
{
    ts_journal_close();
    device->gate++;
    /* First the work that we know of, as the second fence may be a wait without a deadline. */
    return ts_mover_drive(device, has_no_tickets, device, patience) &&
           ts_tickets_fence_everything(device) &&
           ts_mover_drive(device, has_no_tickets, device, patience);
}

void ts_gate_open(struct ts_device *device)
{
    device->stranded |= !ts_mover_drive(device, has_no_moves, device, TS_STALL);
    device->gate--;
    pthread_cond_broadcast(&device->changed);
}
