/* The program's own reservations, and what it maps into them.
 *
 * Each mapping is a block. Those that touch are joined in the ledger, because a framework's tensors
 * run from one into the next. */
#include "shim/mapping.h"

#include "shim/access.h"
#include "shim/frames.h"
#include "shim/handles.h"
#include "shim/journal.h"
#include "shim/move.h"
#include "shim/mover.h"
#include "shim/registry.h"
#include "shim/tensors.h"

#include <utlist.h>

static struct ts_reservation {
    struct ts_span span;
    bool has_lost_tensors; /* so reports do not tell all that is in its mappings */
    struct ts_reservation *prev, *next;
} * reservations;

static bool contains(struct ts_span outer, struct ts_span inner)
{
    return inner.address - outer.address < outer.bytes &&
           inner.bytes <= ts_span_end(outer) - inner.address;
}

static struct ts_reservation *reservation_around(struct ts_span span)
{
    struct ts_reservation *reservation;

    DL_FOREACH (reservations, reservation)
        if (contains(reservation->span, span))
            break;
    return reservation;
}

/* A mapping into a reservation that we could not remember is left to the driver. */
void ts_reserved(struct ts_span span)
{
    struct ts_reservation *reservation = calloc(1, sizeof *reservation);

    if (!reservation)
        return;
    reservation->span = span;
    ts_lock();
    DL_PREPEND(reservations, reservation);
    ts_unlock();
}

static struct ts_block *first_of_ours(struct ts_span span)
{
    TS_FOR_BLOCKS (block, span)
        if (block->kind == TS_BLOCK_PIECES && block->handle)
            return block;
    return NULL;
}

bool ts_find_mapping(struct ts_span span, struct ts_span *found)
{
    ts_lock();
    const struct ts_block *block = first_of_ours(span);

    if (block)
        *found = block->span;
    ts_unlock();
    return block;
}

enum ts_status ts_unreserving(struct ts_span span)
{
    struct ts_span found;

    /* The driver would refuse too, unless all of it happened to be paged out. */
    return ts_find_mapping(span, &found) ? TS_FAILED : TS_PASS;
}

void ts_unreserved(struct ts_span span)
{
    struct ts_reservation *reservation, *oldest = NULL;

    ts_lock();
    /* Another thread may already have been given the same addresses. */
    DL_FOREACH (reservations, reservation)
        if (reservation->span.address == span.address && reservation->span.bytes == span.bytes)
            oldest = reservation;
    if (oldest)
        DL_DELETE(reservations, oldest);
    ts_unlock();
    free(oldest);
}

/* ---- Mapping ---- */

static struct ts_region *neighbour_at(const struct ts_block *block, uint64_t address)
{
    const struct ts_block *other = contains(block->reservation, (struct ts_span){address, 1})
                                       ? ts_registry_find(address)
                                       : NULL;

    /* Each device has a ledger of its own. */
    return other && other->kind == TS_BLOCK_PIECES && other->device == block->device ? other->region
                                                                                     : NULL;
}

static void join_neighbours(struct ts_block *block)
{
    struct ts_region *before = neighbour_at(block, block->span.address - 1);
    struct ts_region *after = neighbour_at(block, ts_span_end(block->span));

    if (before)
        ts_ledger_join(before, block->region);
    if (after)
        ts_ledger_join(block->region, after);
}

static void set_address(struct ts_block *block, uint64_t address,
                        const struct ts_reservation *reservation)
{
    block->span.address = address;
    block->reservation = reservation ? reservation->span : block->span;
    block->has_neighbours = block->reservation.bytes != block->span.bytes;
    block->is_borrowed = reservation && reservation->has_lost_tensors;
    block->readers = block->writers = block->capture = 0;
    block->has_replayed_tensors = block->is_run_into = false;
}

/* As the driver. */
static bool unpark(struct ts_block *block)
{
    struct ts_device *device = block->device;

    if (block->whole && !ts_frame_map(device, block->whole, block->span.address, device->accessors))
        return false;
    ts_journal_close();
    ts_ledger_unpark(&device->planner.ledger, block->region, block->span.address);
    for (struct ts_piece *piece = block->pieces; piece < block->pieces + block->region->unit_count;
         piece++) {
        if (block->whole)
            piece->state = TS_PIECE_MAPPED;
        else if (piece->state == TS_PIECE_PARKED)
            ts_move_map_again(device, piece);
    }
    return true;
}

static void park(struct ts_block *block, bool keep_data)
{
    ts_block_take_over(block);
    ts_block_unmap(block, keep_data);
    ts_mover_hand_back(block->device);
}

static enum ts_status map_pieces(struct ts_block *block, void *context)
{
    bool had_data = block->pieces[0].frame;

    if (!ts_mover_take_over_in(block->device, context))
        return TS_FAILED;

    bool unparked = unpark(block);

    ts_mover_hand_back(block->device);
    if (!unparked)
        return TS_FULL;

    enum ts_status status = ts_block_await_new(block);

    if (status == TS_OK && ts_block_enter(block)) {
        join_neighbours(block);
        ts_process.mappings++;
        return TS_OK;
    }
    park(block, had_data);
    return status == TS_FAILED ? TS_FAULT : TS_FULL;
}

enum ts_status ts_map(const struct ts_origin *origin, struct ts_span span, uint64_t offset,
                      uint64_t key, uint64_t *exposed)
{
    enum ts_status status = TS_PASS;

    *exposed = key;
    ts_lock();
    struct ts_handle *handle = ts_handle_is_ours(key) ? ts_handle_take(key) : NULL;
    const struct ts_reservation *reservation = reservation_around(span);

    if (first_of_ours(span) ||
        (ts_handle_is_ours(key) && (!handle || !handle->references || ts_registry_overlap(span)))) {
        status = TS_FAILED;
    } else if (handle) {
        struct ts_block *block = handle->block;
        const struct ts_device *device = block->device;
        void *context = origin->device == device->ordinal ? origin->context : NULL;

        if (reservation && !handle->is_block_mapped && !offset && span.bytes == block->span.bytes &&
            span.address % device->facts.granularity == 0 && (context || device->context)) {
            set_address(block, span.address, reservation);
            status = map_pieces(block, context);
            handle->is_block_mapped = status == TS_OK;
            handle->mappings += status == TS_OK;
        } else if ((status = ts_handle_driver_key(handle, exposed)) == TS_OK) {
            status = TS_PASS;
        }
    }
    if (handle)
        ts_handle_put(handle);
    ts_unlock();
    return status;
}

static struct ts_block *block_for_vendors_mapping(struct ts_handle *handle, struct ts_span span)
{
    struct ts_block *block = handle->block;

    if (block->kind != TS_BLOCK_PIECES && !handle->is_block_mapped &&
        span.bytes == block->span.bytes)
        return block;
    if ((block = ts_block_create(block->device, NULL, TS_BLOCK_VENDOR, TS_ROUTE_MAPPED, span, 0))) {
        block->handle = handle;
        block->is_second_mapping = true;
    }
    return block;
}

void ts_vendor_mapped(struct ts_span span, uint64_t key)
{
    ts_lock();
    struct ts_handle *handle = ts_handle_take(key);
    struct ts_block *block = handle ? block_for_vendors_mapping(handle, span) : NULL;

    if (block)
        set_address(block, span.address, reservation_around(span));
    if (block && ts_block_enter(block)) {
        handle->is_block_mapped |= block == handle->block;
        handle->mappings++;
    } else if (block && block->is_second_mapping) {
        ts_block_destroy(block);
    }
    if (handle)
        ts_handle_put(handle);
    ts_unlock();
}

/* ---- Unmapping ---- */

/* Tensors that outlive their mapping may be given memory again, and would be reported no more. */
static void lose_tensors(struct ts_block *block)
{
    struct ts_reservation *reservation = reservation_around(block->span);
    bool may_have_some = block->kind == TS_BLOCK_PIECES && block->has_tensors
                             ? block->region->living
                             : block->has_tensors || block->is_borrowed;

    /* So may a graph's. An expandable segment also gives up pages that a graph is done with. */
    bool may_be_replayed =
        block->kind == TS_BLOCK_PIECES && block->region->anchors && !block->has_neighbours;

    if ((may_have_some || may_be_replayed) && reservation &&
        (block->kind == TS_BLOCK_PIECES || !block->has_neighbours))
        reservation->has_lost_tensors = true;
    if (may_have_some && block->kind == TS_BLOCK_PIECES && block->has_tensors &&
        block->has_neighbours)
        ts_tensors_distrust();
    ts_tensors_leave(block);
}

static bool holds_data(const struct ts_block *block)
{
    const struct ts_region *region = block->region;

    return block->escaped || !block->has_tensors || region->living || region->anchors;
}

static enum ts_status unmap(struct ts_handle *handle, struct ts_block *block)
{
    bool keep_data = false;

    ts_journal_close();
    if (block->kind == TS_BLOCK_PIECES && (handle->references || handle->mappings > 1) &&
        holds_data(block)) {
        /* What is parked has a frame, so that it depends on no store and no context. */
        enum ts_status status = ts_block_keep_mapped(block);

        if (status == TS_FULL)
            return status;
        keep_data = status == TS_OK;
    }
    ts_registry_remove(block);
    lose_tensors(block);
    handle->mappings--;
    handle->is_block_mapped &= block != handle->block;
    if (block->kind == TS_BLOCK_PIECES)
        park(block, keep_data);
    else if (block->is_second_mapping)
        ts_block_destroy(block);
    return TS_OK;
}

static enum ts_status unmap_at(uint64_t address)
{
    struct ts_block *block;
    struct ts_handle *handle = ts_handle_take_at(address, &block);

    if (!handle)
        return TS_FAILED;

    enum ts_status status = unmap(handle, block);

    ts_handle_put(handle);
    return status;
}

enum ts_status ts_unmap(uint64_t address)
{
    ts_lock();
    enum ts_status status = unmap_at(address);
    ts_unlock();
    return status;
}

void ts_vendor_unmapped(struct ts_span span)
{
    const struct ts_block *block;

    ts_lock();
    while ((block = ts_registry_overlap(span)) && block->handle && block->kind != TS_BLOCK_PIECES)
        unmap_at(block->span.address);
    ts_unlock();
}

/* ---- Access ---- */

static void set_bit(uint64_t *bits, int index, bool value)
{
    *bits = (*bits & ~(UINT64_C(1) << index)) | (uint64_t)value << index;
}

static enum ts_status set_access(struct ts_block *block, int accessor, bool read, bool write)
{
    struct ts_device *device = block->device;
    uint64_t bit = UINT64_C(1) << accessor;
    bool is_new = read && !((device->accessors | block->readers) & bit);
    enum ts_status status = TS_OK;

    /* Only the driver may change what it grants. */
    if (is_new) {
        ts_mover_take_over(device);
        status = ts_access_widen(block, bit, false);
    }
    if (status == TS_OK) {
        set_bit(&block->readers, accessor, read);
        set_bit(&block->writers, accessor, write);
    }
    if (is_new)
        ts_mover_hand_back(device);
    return status;
}

enum ts_status ts_mapping_set_access(uint64_t address, int device, bool read, bool write)
{
    struct ts_block *block;

    ts_lock();
    struct ts_handle *handle = ts_handle_take_at(address, &block);
    enum ts_status status = handle ? set_access(block, device, read, write) : TS_FAILED;

    if (handle)
        ts_handle_put(handle);
    ts_unlock();
    return status;
}

void ts_mapping_get_access(uint64_t address, int device, bool *read, bool *write)
{
    ts_lock();
    const struct ts_block *block = ts_registry_find(address);

    *read = block && (block->readers >> device & 1);
    *write = block && (block->writers >> device & 1);
    ts_unlock();
}

enum ts_status ts_mapping_expose(uint64_t address)
{
    struct ts_block *block;
    uint64_t key;

    ts_lock();
    struct ts_handle *handle = ts_handle_take_at(address, &block);
    enum ts_status status = handle ? ts_handle_driver_key(handle, &key) : TS_FAILED;

    if (handle)
        ts_handle_put(handle);
    ts_unlock();
    return status;
}
