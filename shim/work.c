/* Launches, copies and memsets: finds what each names, and waits until that is mapped. */
#include "policy/array.h"
#include "shim/access.h"
#include "shim/capture.h"
#include "shim/journal.h"
#include "shim/message.h"
#include "shim/mover.h"
#include "shim/pace.h"
#include "shim/rebalance.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/replay.h"
#include "shim/short_cut.h"
#include "shim/stress.h"
#include "shim/tickets.h"
#include "shim/uses.h"

#include <utlist.h>

/* The state of one piece of work. Passes are reused, so that a launch allocates nothing. */
struct ts_pass {
    struct ts_device *devices[TS_MAX_DEVICES]; /* its own first, then any whose memory it names */
    size_t device_count;
    struct ts_ticket *tickets;
    bool out_of_memory;
    bool recording;
    bool is_captured; /* it runs nothing now */
    uint64_t called;  /* when recording: the time at which the driver got the work */

    TS_ARRAY(struct ts_piece *) pieces;
    TS_ARRAY(struct ts_span) uses; /* for the trace */
    struct ts_pass *next;
};

static struct ts_pass *spare_passes;

static void involve(struct ts_pass *pass, struct ts_device *device)
{
    for (size_t i = 0; i < pass->device_count; i++)
        if (pass->devices[i] == device)
            return;
    if (pass->device_count < TS_MAX_DEVICES)
        pass->devices[pass->device_count++] = device;
}

static void name(void *argument, struct ts_block *block, struct ts_span use)
{
    struct ts_pass *pass = argument;

    if (pass->recording)
        pass->out_of_memory |= !TS_ARRAY_PUSH(pass->uses, use);
    /* No work reaches the memory of another vendor's device. */
    if (block->kind != TS_BLOCK_PIECES || block->device->vendor != pass->devices[0]->vendor)
        return;
    involve(pass, block->device);
    ts_block_name(block, use);
}

static void name_all(struct ts_pass *pass, const struct ts_work *work)
{
    if (work->is_minor)
        ts_ledger_open_minor_launch(&pass->devices[0]->planner.ledger);
    pass->out_of_memory |= !ts_uses_visit(work, name, pass);
    if (!work->arguments_unknown &&
        !(ts_process.missed_a_block && (work->is_kernel || work->graph)))
        return;
    if (work->arguments_unknown && pass->devices[0]->planner.spilling)
        ts_warn_once("the driver cannot describe a kernel's arguments or a part of a graph, so all "
                     "memory is mapped for each of its launches, which is slow");
    ts_ledger_name_everything(&pass->devices[0]->planner.ledger);
}

static void collect_pieces(struct ts_pass *pass)
{
    for (size_t i = 0; i < pass->device_count; i++) {
        struct ts_unit *unit = ts_blocks_close_launch(&pass->devices[i]->planner.ledger);

        for (; unit; unit = unit->next_named)
            pass->out_of_memory |= !TS_ARRAY_PUSH(pass->pieces, ts_piece_of(unit));
    }
}

/* A device that the work still has to wait for, or NULL. */
static struct ts_device *obstacle(const struct ts_pass *pass)
{
    for (size_t i = 0; i < pass->pieces.count; i++)
        if (pass->pieces.at[i]->state != TS_PIECE_MAPPED &&
            !pass->pieces.at[i]->block->device->lost)
            return pass->pieces.at[i]->block->device;
    for (size_t i = 0; i < pass->device_count; i++)
        if (pass->devices[i]->gate || (pass->devices[i]->stranded && !pass->devices[i]->lost))
            return pass->devices[i];
    return NULL;
}

struct waiting {
    const struct ts_pass *pass;
    struct ts_device *device;
};

static bool is_past(void *argument)
{
    const struct waiting *waiting = argument;

    return obstacle(waiting->pass) != waiting->device;
}

static bool wants_rebalance(const struct ts_device *device)
{
    return device->in_place_bytes && !ts_process.captures && ts_now() >= device->rebalance_after;
}

/* A device whose memory the work names for the first time from its own, or NULL. */
static struct ts_device *stranger(const struct ts_pass *pass)
{
    for (size_t i = 1; i < pass->device_count; i++)
        if (!(pass->devices[i]->visitors >> pass->devices[0]->ordinal & 1))
            return pass->devices[i];
    return NULL;
}

/* Work for a lost device goes ahead, to get the driver's own error. */
static enum ts_status wait_for_pieces(struct ts_pass *pass)
{
    struct waiting waiting = {pass, NULL};
    enum ts_status status = TS_OK;
    uint64_t start = ts_now();

    for (size_t i = 0; i < pass->pieces.count; i++)
        ts_ledger_hold(&pass->pieces.at[i]->block->device->planner.ledger,
                       pass->pieces.at[i]->unit);
    while ((waiting.device = stranger(pass)))
        ts_access_add_visitor(waiting.device, pass->devices[0]->ordinal);
    if (ts_process.config.stress)
        ts_stress(pass->devices[0]);
    if (wants_rebalance(pass->devices[0]))
        ts_rebalance(pass->devices[0]);
    while (status != TS_FULL && (waiting.device = obstacle(pass)))
        if ((status = ts_mover_await(waiting.device, is_past, &waiting)) == TS_FAILED)
            ts_wait(&waiting.device->changed, &ts_process.lock, TS_MS(1));
    for (size_t i = 0; i < pass->pieces.count; i++)
        ts_ledger_release(&pass->pieces.at[i]->block->device->planner.ledger,
                          pass->pieces.at[i]->unit);
    ts_record_wait(pass->devices[0]->number, start);
    if (status == TS_FULL)
        ts_warn_once("no tier has room for the memory that a launch or copy needs");
    return status == TS_FULL ? TS_FULL : TS_OK;
}

static struct ts_pass *take_pass(struct ts_device *device)
{
    struct ts_pass *pass = spare_passes;

    if (pass)
        spare_passes = pass->next;
    else if (!(pass = calloc(1, sizeof *pass)))
        return NULL;
    pass->devices[0] = device;
    pass->device_count = 1;
    pass->pieces.count = pass->uses.count = 0;
    pass->tickets = NULL;
    pass->out_of_memory = false;
    pass->recording = ts_recording_fully();
    return pass;
}

static enum ts_status prepare(struct ts_pass *pass, const struct ts_work *work)
{
    ts_journal_close();
    name_all(pass, work);
    collect_pieces(pass);
    if (pass->out_of_memory)
        return TS_FULL;
    if ((obstacle(pass) || stranger(pass) || wants_rebalance(pass->devices[0]) ||
         ts_process.config.stress) &&
        wait_for_pieces(pass) != TS_OK)
        return TS_FULL;

    /* From the last look at the pieces to here the lock is held, so any later decision to unmap
     * one waits for these tickets. */
    for (size_t i = 0; i < pass->device_count; i++)
        if (!ts_tickets_note_origin(pass->devices[i], &work->origin))
            return TS_FULL;
    if (!ts_tickets_stock(pass->device_count))
        return TS_FULL;
    for (size_t i = 0; i < pass->device_count; i++) {
        struct ts_ticket *ticket = ts_ticket_open(pass->devices[i], work);

        LL_PREPEND2(pass->tickets, ticket, sibling);
    }
    ts_journal_try_opening(work->origin.context);
    pass->called = pass->recording ? ts_now() : 0;
    return TS_OK;
}

static void note_captured(void *unused, struct ts_block *block, struct ts_span use)
{
    struct ts_span extent = use.bytes ? use : ts_block_extent(block, use.address);

    (void)unused;
    TS_FOR_BLOCKS (part, extent)
        ts_capture_note(part);
}

static enum ts_replay_detail detail_for(const struct ts_work *work, bool is_captured)
{
    if (work->only_checks || is_captured)
        return TS_REPLAY_CHECKED;
    return ts_journal.dozing == work->origin.context ? TS_REPLAY_COPIES : TS_REPLAY_ALL;
}

static enum ts_status begin(struct ts_work *work, bool is_captured)
{
    if ((work->took_short_cut = work->only_checks && ts_short_cut_check()))
        return TS_OK;
    if (work->graph && !ts_replay_describe(work, detail_for(work, is_captured)))
        return TS_FULL;
    if ((work->took_short_cut = !is_captured && ts_short_cut_begin(work)))
        return TS_OK;
    if (is_captured && !ts_uses_visit(work, note_captured, NULL))
        return TS_FULL;
    /* The driver tells a copy's direction from what is mapped, so only kernels never wait. */
    if (is_captured && work->is_kernel)
        return TS_OK;

    struct ts_device *device = ts_device_get(&work->origin);
    struct ts_pass *pass = device ? take_pass(device) : NULL;
    /* A device that cannot be described has no memory of ours. */
    enum ts_status status = pass ? prepare(pass, work) : device ? TS_FULL : TS_OK;

    if (pass && status != TS_OK)
        LL_PREPEND(spare_passes, pass);
    else if ((work->pass = pass))
        pass->is_captured = is_captured;
    return status;
}

enum ts_status ts_work_begin(struct ts_work *work)
{
    bool is_captured = atomic_load_explicit(&ts_process.captures, memory_order_relaxed) &&
                       !work->only_checks && work->origin.vendor->stream_is_capturing(work->stream);

    work->pass = NULL;
    ts_lock();
    enum ts_status status = begin(work, is_captured);
    ts_unlock();
    return status;
}

static enum ts_tier tier_of(struct ts_span end, enum ts_tier declared)
{
    struct ts_block *block = end.bytes ? ts_registry_find(end.address) : NULL;

    if (block)
        return ts_block_tier_at(block, end.address);
    return declared == TS_TIER_COUNT ? TS_TIER_CPU : declared;
}

static void record_copies(const struct ts_work *work, int device)
{
    for (size_t i = 0; i < work->copy_count; i++) {
        const struct ts_copy *copy = &work->copies[i];

        ts_record_copy(device, tier_of(copy->from, copy->from_tier),
                       tier_of(copy->to, copy->to_tier), copy->bytes);
    }
}

/* The short cut is for a process with one device, whose number is its ordinal. */
static void end_short_cut(const struct ts_work *work, bool submitted)
{
    ts_short_cut_end();
    if (submitted)
        ts_record_work(work->origin.device, work->stream, work->is_kernel, NULL, 0);
    if (submitted && work->copy_count) {
        ts_lock();
        record_copies(work, work->origin.device);
        ts_unlock();
    }
}

void ts_work_end(struct ts_work *work, bool submitted)
{
    struct ts_pass *pass = work->pass;

    if (work->took_short_cut)
        end_short_cut(work, submitted);
    if (work->took_short_cut || !pass)
        return;
    submitted = submitted && !pass->is_captured;

    int number = pass->devices[0]->number;
    struct ts_marker *marker = submitted && pass->recording ? ts_pace_mark(work, number) : NULL;

    ts_lock();
    if (submitted && work->graph)
        ts_replay_pass_time(work->graph, pass->devices[0]);
    if (submitted) {
        ts_record_paced_work(number, work, pass->uses.at, pass->uses.count, pass->called, marker);
        record_copies(work, number);
    }
    if (marker)
        ts_pace_follow(marker);
    for (struct ts_ticket *ticket = pass->tickets, *sibling; ticket; ticket = sibling) {
        struct ts_device *device = ticket->device;

        sibling = ticket->sibling;
        ts_ticket_close(ticket, work, submitted);
        ts_mover_wake(device);
    }
    LL_PREPEND(spare_passes, pass);
    ts_unlock();
}
