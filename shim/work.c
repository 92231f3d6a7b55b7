/* Launches, copies and memsets: finds what each names, and waits until that is mapped. */
#include "shim/access.h"
#include "shim/journal.h"
#include "shim/message.h"
#include "shim/mover.h"
#include "shim/rebalance.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/tables.h"
#include "shim/tickets.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* The state of one piece of work. Passes are reused, so that a launch allocates nothing. */
struct ts_pass {
    struct ts_device *devices[TS_MAX_DEVICES]; /* its own first, then any whose memory it names */
    size_t device_count;
    struct ts_ticket *tickets;
    bool out_of_memory;
    bool recording;

    struct ts_piece **pieces;
    size_t piece_count, piece_capacity;
    struct ts_span *uses; /* for the trace */
    size_t use_count, use_capacity;
    struct ts_pass *next;
};

static struct ts_pass *spare_passes;

/* Makes room for one more element. */
static bool lengthen(struct ts_pass *pass, void *array, size_t size, size_t count, size_t *capacity)
{
    void *elements;

    if (count < *capacity)
        return true;
    memcpy(&elements, array, sizeof elements);
    if (!(elements = realloc(elements, (count * 2 + 16) * size))) {
        pass->out_of_memory = true;
        return false;
    }
    memcpy(array, &elements, sizeof elements);
    *capacity = count * 2 + 16;
    return true;
}

static void involve(struct ts_pass *pass, struct ts_device *device)
{
    for (size_t i = 0; i < pass->device_count; i++)
        if (pass->devices[i] == device)
            return;
    if (pass->device_count < TS_MAX_DEVICES)
        pass->devices[pass->device_count++] = device;
}

static void name(struct ts_pass *pass, struct ts_block *block, struct ts_span use)
{
    if (pass->recording &&
        lengthen(pass, &pass->uses, sizeof use, pass->use_count, &pass->use_capacity))
        pass->uses[pass->use_count++] = use;
    if (block->kind != TS_BLOCK_PIECES)
        return;
    involve(pass, block->device);
    ts_block_name(block, use);
}

static void name_targets(struct ts_pass *pass, const struct ts_table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        struct ts_block *block = ts_registry_find(table->targets[i]);

        if (block)
            name(pass, block, (struct ts_span){table->targets[i], 0});
    }
}

static size_t word_count(struct ts_span argument)
{
    return argument.bytes / sizeof(uint64_t);
}

static uint64_t word_at(struct ts_span argument, size_t index)
{
    uint64_t word;

    memcpy(&word, (const char *)(uintptr_t)argument.address + index * sizeof word, sizeof word);
    return word;
}

static void scan_argument(struct ts_pass *pass, struct ts_span argument)
{
    for (size_t i = 0; i < word_count(argument); i++) {
        uint64_t word = word_at(argument, i);
        struct ts_block *block = ts_registry_find(word);
        const struct ts_table *table;

        if (!block)
            continue;
        name(pass, block, (struct ts_span){word, 0});
        LL_FOREACH (block->tables, table)
            if (word - table->span.address < table->span.bytes)
                name_targets(pass, table);
    }
}

static struct ts_block *name_range(struct ts_pass *pass, struct ts_span range)
{
    struct ts_block *block = range.bytes ? ts_registry_find(range.address) : NULL;

    if (block)
        name(pass, block, range);
    return block;
}

/* Of adjacent bytes that we can read. */
static bool is_upload(const struct ts_copy *copy)
{
    return copy->from_tier == TS_TIER_CPU && copy->to_tier != TS_TIER_CPU && copy->from.address &&
           copy->from.bytes == copy->bytes && !ts_registry_find(copy->from.address);
}

static void name_copy(struct ts_pass *pass, const struct ts_copy *copy)
{
    name_range(pass, copy->from);

    struct ts_block *target = name_range(pass, copy->to);

    const struct ts_table *table;

    if (!target || !is_upload(copy) || ts_process.frozen)
        return;
    if (!ts_tables_upload(target, (struct ts_span){copy->to.address, copy->bytes},
                          (const void *)(uintptr_t)copy->from.address, &table))
        pass->out_of_memory = true;
    else if (table)
        name_targets(pass, table);
}

static void name_all(struct ts_pass *pass, const struct ts_work *work)
{
    for (size_t i = 0; i < work->argument_count; i++)
        scan_argument(pass, work->arguments[i]);
    for (size_t i = 0; i < work->copy_count; i++)
        name_copy(pass, &work->copies[i]);
    for (size_t i = 0; i < work->touched_count; i++)
        name_range(pass, work->touched[i]);
    if (work->arguments_unknown && !ts_process.frozen) {
        if (pass->devices[0]->planner.spilling)
            ts_warn_once("the driver cannot describe a kernel's arguments, so all memory is mapped "
                         "for each of its launches, which is slow");
        ts_ledger_name_everything(&pass->devices[0]->planner.ledger);
    }
}

static void collect_pieces(struct ts_pass *pass)
{
    for (size_t i = 0; i < pass->device_count; i++) {
        struct ts_unit *unit = ts_blocks_close_launch(&pass->devices[i]->planner.ledger);

        for (; unit; unit = unit->next_named) {
            if (lengthen(pass, &pass->pieces, sizeof(struct ts_piece *), pass->piece_count,
                         &pass->piece_capacity))
                pass->pieces[pass->piece_count++] = ts_piece_of(unit);
        }
    }
}

/* A device that the work still has to wait for, or NULL. */
static struct ts_device *obstacle(const struct ts_pass *pass)
{
    for (size_t i = 0; i < pass->piece_count; i++)
        if (pass->pieces[i]->state != TS_PIECE_MAPPED && !pass->pieces[i]->block->device->lost)
            return pass->pieces[i]->block->device;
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
    return device->in_place_bytes && !ts_process.uses_graphs && ts_now() >= device->rebalance_after;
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

    for (size_t i = 0; i < pass->piece_count; i++)
        ts_ledger_hold(&pass->pieces[i]->block->device->planner.ledger, pass->pieces[i]->unit);
    while ((waiting.device = stranger(pass)))
        ts_access_add_visitor(waiting.device, pass->devices[0]->ordinal);
    if (wants_rebalance(pass->devices[0]))
        ts_rebalance(pass->devices[0]);
    while (status != TS_FULL && (waiting.device = obstacle(pass)))
        if ((status = ts_mover_await(waiting.device, is_past, &waiting)) == TS_FAILED)
            ts_wait(&waiting.device->changed, &ts_process.lock, TS_MS(1));
    for (size_t i = 0; i < pass->piece_count; i++)
        ts_ledger_release(&pass->pieces[i]->block->device->planner.ledger, pass->pieces[i]->unit);
    ts_record_wait(pass->devices[0]->ordinal, start);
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
    pass->piece_count = pass->use_count = 0;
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
    if ((obstacle(pass) || stranger(pass) || wants_rebalance(pass->devices[0])) &&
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
    return TS_OK;
}

static void journal_pointers(struct ts_span argument)
{
    /* A copy, so that the compiler need not reload it after each entry. */
    const struct ts_bounds bounds = ts_registry.bounds;

    for (size_t i = 0; i < word_count(argument); i++)
        if (ts_bounds_hold(bounds, word_at(argument, i)))
            ts_journal_add(TS_ENTRY_USE, word_at(argument, i), 0);
}

static void journal_range(struct ts_span range)
{
    if (range.bytes && ts_bounds_hold(ts_registry.bounds, range.address))
        ts_journal_add(TS_ENTRY_USE, range.address,
                       (int64_t)ts_min(range.bytes, ts_registry.bounds.extent));
}

static bool take_short_cut(const struct ts_work *work)
{
    if (!ts_journal.context || work->origin.context != ts_journal.context ||
        work->arguments_unknown)
        return false;
    for (size_t i = 0; i < work->copy_count; i++) {
        const struct ts_copy *copy = &work->copies[i];

        if (is_upload(copy) &&
            ts_tables_would_find((const void *)(uintptr_t)copy->from.address, copy->bytes))
            return false;
    }

    for (size_t i = 0; i < work->argument_count; i++)
        journal_pointers(work->arguments[i]);
    for (size_t i = 0; i < work->copy_count; i++) {
        journal_range(work->copies[i].from);
        journal_range(work->copies[i].to);
    }
    for (size_t i = 0; i < work->touched_count; i++)
        journal_range(work->touched[i]);
    ts_journal_add(TS_ENTRY_LAUNCH, 0, 0);
    atomic_fetch_add_explicit(&ts_journal.submitting, 1, memory_order_relaxed);
    return true;
}

enum ts_status ts_work_begin(struct ts_work *work)
{
    ts_lock();
    if ((work->took_short_cut = take_short_cut(work))) {
        ts_unlock();
        return TS_OK;
    }

    struct ts_device *device = ts_device_get(&work->origin);
    struct ts_pass *pass = device ? take_pass(device) : NULL;
    /* A device that cannot be described has no memory of ours. */
    enum ts_status status = pass ? prepare(pass, work) : device ? TS_FULL : TS_OK;

    if (pass && status != TS_OK)
        LL_PREPEND(spare_passes, pass);
    work->pass = pass;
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

static void record_copies(const struct ts_work *work)
{
    int device = work->origin.device;

    for (size_t i = 0; i < work->copy_count; i++) {
        const struct ts_copy *copy = &work->copies[i];

        ts_record_copy(device, tier_of(copy->from, copy->from_tier),
                       tier_of(copy->to, copy->to_tier), copy->bytes);
    }
}

static void end_short_cut(const struct ts_work *work, bool submitted)
{
    atomic_fetch_sub_explicit(&ts_journal.submitting, 1, memory_order_release);
    if (submitted)
        ts_record_work(work->origin.device, work->stream, work->is_kernel, NULL, 0);
    if (submitted && work->copy_count) {
        ts_lock();
        record_copies(work);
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
    ts_lock();
    if (submitted) {
        ts_record_work(work->origin.device, work->stream, work->is_kernel, pass->uses,
                       pass->use_count);
        record_copies(work);
    }
    for (struct ts_ticket *ticket = pass->tickets, *sibling; ticket; ticket = sibling) {
        struct ts_device *device = ticket->device;

        sibling = ticket->sibling;
        ts_ticket_close(ticket, work, submitted);
        ts_mover_wake(device);
    }
    LL_PREPEND(spare_passes, pass);
    ts_unlock();
}
