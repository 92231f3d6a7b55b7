/* Follows allocations, pieces and tensors through a trace. */
#include "cli/model/laws_state.h"
#include "shim/recorder_counters.h"
#include "shim/store.h"

#include <stdlib.h>
#include <string.h>

#define MOST_FOLLOWED 400000

struct block {
    struct ts_span span;
    int device;
    bool is_allocation; /* FREE ends it, and not BLOCK */
    bool is_paged;
    bool is_one_tensor;
    enum ts_tier placed; /* a slow tier that holds it for life, or else hbm */
    uint64_t charge;     /* its part of the working set */
};

/* Kept from its first visit to a slow tier until its block ends. */
struct piece {
    struct ts_span span;
    enum ts_tier tier; /* hbm also stands for nowhere */
    bool is_in_place, is_unattached;
};

struct tensor {
    struct ts_span span;
    struct ts_item item;
    int device;
    bool is_paged;
    uint64_t stored, in_place; /* its bytes in such pieces */
};

struct ts_laws *ts_laws_new(void)
{
    struct ts_laws *laws = calloc(1, sizeof *laws);

    if (!laws)
        return NULL;
    laws->blocks.element_bytes = laws->handles.element_bytes = sizeof(struct block);
    laws->pieces.element_bytes = sizeof(struct piece);
    laws->tensors.element_bytes = sizeof(struct tensor);
    return laws;
}

static void *follow(struct ts_laws *laws, struct ts_spans *spans, struct ts_span span)
{
    size_t all =
        laws->blocks.count + laws->handles.count + laws->pieces.count + laws->tensors.count;
    void *element = all < MOST_FOLLOWED ? ts_spans_add(spans, span) : NULL;

    laws->is_overwhelmed |= !element && ts_span_is_sound(span);
    return element;
}

static void note_breach(struct ts_breach *breach, const struct ts_trace_record *record,
                        struct ts_span span, enum ts_tier tier)
{
    if (!breach->is_seen)
        *breach = (struct ts_breach){true, record->time_ns, span, tier};
}

static uint64_t to_whole_granules(uint64_t bytes)
{
    return -bytes % TS_GRANULE_BYTES;
}

/* ---- Tensors ---- */

/* `sign` is 1 or -1, here and below. */
static void count_piece_in(struct tensor *tensor, const struct piece *piece, uint64_t sign)
{
    if (piece->tier != TS_TIER_HBM)
        *(piece->is_in_place ? &tensor->in_place : &tensor->stored) +=
            sign * ts_shared_bytes(tensor->span, piece->span);
}

static void end_tensor(struct ts_laws *laws, struct tensor *tensor)
{
    ts_bound_death(&tensor->item);
    ts_spans_remove(&laws->tensors, tensor);
}

static void end_tensors_in(struct ts_laws *laws, struct ts_span span)
{
    TS_FOR_SPANS (struct tensor, tensor, &laws->tensors, span)
        end_tensor(laws, tensor);
}

/* One in memory that never moves is followed too, only so that its address is found quickly. */
static void begin_tensor(struct ts_laws *laws, struct ts_span span)
{
    const struct block *block = ts_spans_at(&laws->blocks, span.address);

    end_tensors_in(laws, span);

    struct tensor *tensor = follow(laws, &laws->tensors, span);

    if (!tensor || !block || !block->is_paged)
        return;
    laws->has_tensors = tensor->is_paged = true;
    tensor->device = block->device;
    TS_FOR_SPANS (struct piece, piece, &laws->pieces, span)
        count_piece_in(tensor, piece, 1);
}

static void see_tensor(struct ts_laws *laws, const struct ts_trace_record *record)
{
    if (record->change > 0)
        begin_tensor(laws, record->span);
    else
        end_tensors_in(laws, record->span);
}

static uint64_t use(struct ts_laws *laws, const struct ts_trace_record *record,
                    struct tensor *tensor)
{
    struct ts_device_account *device = &laws->devices[tensor->device];
    uint64_t held = laws->peak_on_devices;

    if (!tensor->is_paged)
        return 0;
    if (tensor->stored)
        note_breach(&laws->unread_use, record, tensor->span, TS_TIER_HBM);
    if (!device->bound.is_newest_open || tensor->item.last_use != device->bound.newest)
        laws->used_in_place += tensor->in_place;
    if (!ts_bound_widen(&device->bound,
                        device->limit && device->limit < held ? device->limit : held) ||
        !ts_bound_use(&device->bound, &tensor->item, tensor->span.bytes))
        laws->is_overwhelmed = true;
    return UINT64_C(1) << tensor->device;
}

static void see_work(struct ts_laws *laws, const struct ts_trace_record *record)
{
    uint64_t devices = 0;

    for (size_t i = 0; i < record->work.use_count; i++) {
        struct ts_span range = record->work.uses[i];
        struct tensor *named = range.bytes ? NULL : ts_spans_at(&laws->tensors, range.address);

        if (named)
            devices |= use(laws, record, named);
        TS_FOR_SPANS (struct tensor, tensor, &laws->tensors, range)
            if (ts_shared_bytes(tensor->span, range) == tensor->span.bytes)
                devices |= use(laws, record, tensor);
    }
    for (; devices; devices &= devices - 1)
        ts_bound_end_launch(&laws->devices[__builtin_ctzll(devices)].bound);
}

/* ---- Pieces ---- */

static void count_piece(struct ts_laws *laws, const struct piece *piece, uint64_t sign)
{
    struct ts_tier_account *tier = &laws->tiers[piece->tier];

    if (piece->tier == TS_TIER_HBM)
        return;
    tier->flow += sign * piece->span.bytes;
    tier->rounding += sign * to_whole_granules(piece->span.bytes);
    tier->unattached += piece->is_unattached ? sign * piece->span.bytes : 0;
    TS_FOR_SPANS (struct tensor, tensor, &laws->tensors, piece->span)
        if (tensor->is_paged)
            count_piece_in(tensor, piece, sign);
}

static void change_piece(struct ts_laws *laws, struct piece *piece, struct piece changed)
{
    count_piece(laws, piece, -UINT64_C(1));
    changed.span = piece->span;
    *piece = changed;
    count_piece(laws, piece, 1);
}

/* Returns whether any was in a slow tier. */
static bool end_pieces_in(struct ts_laws *laws, struct ts_span span)
{
    bool any = false;

    TS_FOR_SPANS (struct piece, piece, &laws->pieces, span) {
        any |= piece->tier != TS_TIER_HBM;
        count_piece(laws, piece, -UINT64_C(1));
        ts_spans_remove(&laws->pieces, piece);
    }
    return any;
}

static struct piece *piece_of(struct ts_laws *laws, struct ts_span span)
{
    struct piece *piece = ts_spans_at(&laws->pieces, span.address);

    if (piece && piece->span.address == span.address && piece->span.bytes == span.bytes)
        return piece;
    end_pieces_in(laws, span);
    if ((piece = follow(laws, &laws->pieces, span)))
        piece->tier = TS_TIER_HBM;
    return piece;
}

/* A free is recorded before the block's last moves end. */
static void change_tier(struct ts_laws *laws, const struct ts_trace_record *record,
                        enum ts_tier from, enum ts_tier to)
{
    struct piece *piece = piece_of(laws, record->span);
    bool is_unattached = !ts_spans_at(&laws->blocks, record->span.address);

    if (!piece)
        return;
    if (piece->tier != from && !is_unattached)
        note_breach(&laws->absent_piece, record, record->span, from);
    change_piece(laws, piece, (struct piece){.tier = to, .is_unattached = is_unattached});
}

static void see_move(struct ts_laws *laws, const struct ts_trace_record *record)
{
    laws->devices[record->device].has_spilled |= record->from == TS_TIER_HBM;
    laws->loaded += record->to == TS_TIER_HBM ? record->span.bytes : 0;
    change_tier(laws, record, record->from, record->to);
}

/* Nothing crosses the link, but the piece enters the tier as by any eviction. */
static void see_unchanged(struct ts_laws *laws, const struct ts_trace_record *record)
{
    struct ts_trace_record move = *record;

    move.from = TS_TIER_HBM;
    move.to = record->tier;
    see_move(laws, &move);
}

/* A new block is mapped before it is recorded, and never recorded if that fails. */
static void see_in_place(struct ts_laws *laws, const struct ts_trace_record *record)
{
    struct piece *piece = piece_of(laws, record->span);
    bool is_unattached = !ts_spans_at(&laws->blocks, record->span.address);

    laws->devices[record->device].has_spilled = true;
    if (piece)
        change_piece(laws, piece,
                     (struct piece){.tier = TS_TIER_HOST,
                                    .is_in_place = true,
                                    .is_unattached = is_unattached});
}

static void see_drop(struct ts_laws *laws, const struct ts_trace_record *record)
{
    TS_FOR_SPANS (struct piece, piece, &laws->pieces, record->span)
        change_piece(laws, piece, (struct piece){.tier = TS_TIER_HBM});
}

/* ---- Blocks ---- */

static void count_block(struct ts_laws *laws, const struct block *block, uint64_t sign)
{
    struct ts_device_account *device = &laws->devices[block->device];

    device->working_set += sign * block->charge;
    if (device->working_set > device->peak_working_set)
        device->peak_working_set = device->working_set;
    if (block->placed == TS_TIER_HBM)
        return;
    laws->tiers[block->placed].flow += sign * block->span.bytes;
    laws->tiers[block->placed].rounding += sign * TS_GRANULE_BYTES;
}

static bool end_block(struct ts_laws *laws, struct block *block)
{
    struct ts_span span = block->span;

    count_block(laws, block, -UINT64_C(1));
    ts_spans_remove(&laws->blocks, block);
    end_tensors_in(laws, span);
    return end_pieces_in(laws, span);
}

/* Before a block begins at `span`. Pieces there are its own, or are left from one that was freed or
 * never came to be. A tier that holds too little for them shows which. */
static void forget_leftovers(struct ts_laws *laws, struct ts_span span)
{
    uint64_t bytes[TS_TIER_COUNT] = {0};

    TS_FOR_SPANS (struct block, stale, &laws->blocks, span)
        end_block(laws, stale);
    TS_FOR_SPANS (struct piece, piece, &laws->pieces, span)
        bytes[piece->tier] += piece->span.bytes;
    for (unsigned i = 0; i < TS_TIER_COUNT; i++) {
        const struct ts_tier_account *tier = &laws->tiers[i];

        if (i != TS_TIER_HBM && bytes[i] &&
            (uint64_t)tier->held < tier->flow - tier->unattached + bytes[i])
            end_pieces_in(laws, span);
    }
}

static void begin_block(struct ts_laws *laws, struct block wanted)
{
    struct block *block = follow(laws, &laws->blocks, wanted.span);

    if (!block)
        return;
    *block = wanted;
    count_block(laws, block, 1);
    TS_FOR_SPANS (struct piece, piece, &laws->pieces, wanted.span)
        change_piece(laws, piece,
                     (struct piece){.tier = piece->tier, .is_in_place = piece->is_in_place});
    if (block->is_one_tensor)
        begin_tensor(laws, block->span);
}

/* Handles are no addresses, so each is entered as one byte. */
static void see_handle(struct ts_laws *laws, const struct ts_trace_record *record)
{
    struct block *handle = follow(laws, &laws->handles, (struct ts_span){record->span.address, 1});

    laws->has_lost_flows |= ts_tier_is_spill(record->tier);
    if (!handle)
        return;
    handle->device = record->device;
    handle->placed = TS_TIER_HBM;
    handle->charge = record->span.bytes;
    count_block(laws, handle, 1);
}

static void see_allocation(struct ts_laws *laws, const struct ts_trace_record *record)
{
    enum ts_route route = record->allocation.route;
    bool is_ours = record->allocation.managed;
    bool is_pooled = is_ours && route == TS_ROUTE_STREAM_ORDERED;

    laws->has_pooled |= is_pooled || (is_ours && route == TS_ROUTE_MAPPED);
    if (route == TS_ROUTE_MAPPED)
        see_handle(laws, record);
    if (route == TS_ROUTE_MAPPED || is_pooled)
        return;
    forget_leftovers(laws, record->span);

    const struct piece *first = ts_spans_at(&laws->pieces, record->span.address);
    bool is_paged = is_ours && (record->tier == TS_TIER_HBM || (first && first->is_in_place));
    bool is_placed = !is_paged && ts_tier_is_spill(record->tier);
    uint64_t bytes = record->span.bytes;

    begin_block(laws,
                (struct block){
                    .span = record->span,
                    .device = record->device,
                    .is_allocation = true,
                    .is_paged = is_paged,
                    .is_one_tensor = is_paged && laws->pages_blocks && laws->is_full,
                    .placed = is_placed ? record->tier : TS_TIER_HBM,
                    .charge = is_placed ? 0 : bytes + (is_ours ? to_whole_granules(bytes) : 0),
                });
}

static void see_free(struct ts_laws *laws, const struct ts_trace_record *record)
{
    struct block *block = ts_spans_at(&laws->blocks, record->span.address);

    if (block && block->is_allocation && block->span.address == record->span.address) {
        end_block(laws, block);
    } else if ((block = ts_spans_at(&laws->handles, record->span.address))) {
        count_block(laws, block, -UINT64_C(1));
        ts_spans_remove(&laws->handles, block);
    }
}

/* A mapping's memory is its handle's, which may keep data in a slow tier without an address. */
static void see_block(struct ts_laws *laws, const struct ts_trace_record *record)
{
    bool is_mapping = record->block.route == TS_ROUTE_MAPPED;
    bool is_placed = !record->block.in_pieces && ts_tier_is_spill(record->tier);
    struct block *block = ts_spans_at(&laws->blocks, record->span.address);

    laws->has_block_records = true;
    if (record->change > 0) {
        forget_leftovers(laws, record->span);
        begin_block(laws,
                    (struct block){.span = record->span,
                                   .device = record->device,
                                   .is_paged = record->block.in_pieces,
                                   .placed = is_placed ? record->tier : TS_TIER_HBM,
                                   .charge = is_mapping || is_placed ? 0 : record->span.bytes});
    } else if (block && end_block(laws, block) && is_mapping) {
        laws->has_lost_flows = true;
    }
}

/* ---- The process ---- */

static void see_held(struct ts_laws *laws, const struct ts_trace_record *record)
{
    struct ts_tier_account *tier = &laws->tiers[record->tier];

    tier->held = (int64_t)((uint64_t)tier->held + (uint64_t)record->change);
    tier->peak = tier->held > tier->peak ? tier->held : tier->peak;

    uint64_t on_devices =
        (uint64_t)laws->tiers[TS_TIER_HBM].held + (uint64_t)laws->tiers[TS_TIER_GDR].held;

    if ((int64_t)on_devices > (int64_t)laws->peak_on_devices)
        laws->peak_on_devices = on_devices;
}

static void see_device(struct ts_laws *laws, const struct ts_trace_record *record)
{
    struct ts_device_account *device = &laws->devices[record->device];

    laws->devices_seen |= UINT64_C(1) << record->device;
    device->is_unpaged = !record->facts.can_remap;
    if (record->facts.hbm_limit > device->limit)
        device->limit = record->facts.hbm_limit;
}

static void see_on_paged_device(struct ts_laws *laws, const struct ts_trace_record *record)
{
    switch (record->type) {
    case TS_RECORD_WORK:
        return see_work(laws, record);
    case TS_RECORD_TENSOR:
        return see_tensor(laws, record);
    case TS_RECORD_MOVE:
        return see_move(laws, record);
    case TS_RECORD_UNCHANGED:
        return see_unchanged(laws, record);
    case TS_RECORD_STAYED:
        return change_tier(laws, record, record->tier, TS_TIER_HBM);
    case TS_RECORD_DROP:
        return see_drop(laws, record);
    case TS_RECORD_IN_PLACE:
        return see_in_place(laws, record);
    case TS_RECORD_ALLOCATION:
        return see_allocation(laws, record);
    case TS_RECORD_FREE:
        return see_free(laws, record);
    case TS_RECORD_BLOCK:
        return see_block(laws, record);
    case TS_RECORD_ROOM:
        laws->devices[record->device].has_room = true;
        laws->devices[record->device].room = record->span.bytes;
        return;
    default:
        return;
    }
}

void ts_laws_see(struct ts_laws *laws, const struct ts_trace_record *record)
{
    if (record->type == TS_RECORD_ALLOCATION && !record->allocation.managed)
        laws->has_untiered |= record->allocation.route > TS_ROUTE_PITCHED;

    if (record->type == TS_RECORD_HELD) {
        see_held(laws, record);
    } else if (record->type == TS_RECORD_START) {
        laws->is_full = record->start.level == TS_TRACE_FULL;
        laws->pages_blocks = strcmp(record->start.mode, "page") == 0;
        laws->is_observed = strcmp(record->start.mode, "observe") == 0;
    } else if (record->type == TS_RECORD_END) {
        laws->is_whole = record->end == TS_END_EXIT;
    } else if (record->type == TS_RECORD_DEVICE) {
        see_device(laws, record);
    } else if (!laws->devices[record->device].is_unpaged) {
        see_on_paged_device(laws, record);
    } else if (record->type == TS_RECORD_ALLOCATION) {
        laws->has_lost_flows |= ts_tier_is_spill(record->tier);
    }
}

uint64_t ts_laws_bound(const struct ts_laws *laws)
{
    uint64_t bytes = 0;

    for (unsigned i = 0; i < TS_MAX_DEVICES; i++)
        bytes += laws->devices[i].bound.bytes;
    return bytes;
}

void ts_laws_free(struct ts_laws *laws)
{
    if (!laws)
        return;
    end_tensors_in(laws, (struct ts_span){0, UINT64_MAX});
    for (unsigned i = 0; i < TS_MAX_DEVICES; i++)
        ts_bound_destroy(&laws->devices[i].bound);
    ts_spans_destroy(&laws->blocks);
    ts_spans_destroy(&laws->handles);
    ts_spans_destroy(&laws->pieces);
    ts_spans_destroy(&laws->tensors);
    free(laws);
}
