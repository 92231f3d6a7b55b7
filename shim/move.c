#include "shim/move.h"

#include "shim/access.h"
#include "shim/frames.h"
#include "shim/message.h"
#include "shim/recorder.h"

#include <utlist.h>

#define DRAIN_POLL TS_US(50)

static enum ts_where where_of(const struct ts_frame *frame)
{
    if (!frame)
        return TS_STORED;
    return frame->tier == TS_TIER_HBM ? TS_IN_HBM : TS_IN_PLACE;
}

/* Of one end of a piece's copy. */
static enum ts_tier tier_of(const struct ts_piece *piece, const struct ts_frame *frame)
{
    return frame ? frame->tier : piece->slots.store->tier;
}

static void set_state(struct ts_device *device, struct ts_piece *piece, enum ts_piece_state state)
{
    piece->state = state;
    ts_ledger_place(&device->planner.ledger, piece->unit,
                    state == TS_PIECE_EMPTY ? TS_NOWHERE : where_of(ts_piece_frame(piece)),
                    state == TS_PIECE_COPYING || state == TS_PIECE_FILLED);
    if (state == TS_PIECE_FILLED && piece->unit->holds)
        DL_PREPEND(device->filled, piece);
    else if (state == TS_PIECE_FILLED)
        DL_APPEND(device->filled, piece);
    if (state == TS_PIECE_MAPPED)
        pthread_cond_broadcast(&device->changed);
}

static bool unmap(struct ts_device *device, const struct ts_piece *piece)
{
    struct ts_span span = ts_piece_span(piece);

    device->has_unmapped = true;
    if (TS_UNLOCKED(device->vendor->unmap(span.address, span.bytes)) == TS_OK)
        return true;
    ts_info("cannot unmap %s: %s", ts_size_text(span.bytes).text, device->vendor->last_error());
    return false;
}

/* Gives a piece whose copy has ended, or never began, the frame that it had. `state` is for one
 * that had any. */
static void go_back(struct ts_device *device, struct ts_piece *piece, enum ts_piece_state state)
{
    struct ts_frame *unused = piece->frame;

    piece->frame = piece->source;
    piece->source = NULL;
    piece->stays = false;
    if (piece->frame)
        ts_store_free(&piece->slots);
    set_state(device, piece, piece->frame ? state : TS_PIECE_STORED);
    if (unused)
        ts_frame_put(device, unused);
}

static void undo(struct ts_device *device, struct ts_piece *piece, enum ts_piece_state state)
{
    device->failed_moves++;
    go_back(device, piece, state);
}

/* The data is where it was going. */
static void settle(struct ts_device *device, struct ts_piece *piece)
{
    struct ts_frame *source = piece->source;

    device->failed_moves = 0;
    piece->source = NULL;
    if (piece->frame)
        ts_store_free(&piece->slots);
    set_state(device, piece, piece->frame ? TS_PIECE_FILLED : TS_PIECE_STORED);
    if (source)
        ts_frame_put(device, source);
}

static void arrive(struct ts_device *device, struct ts_piece *piece)
{
    const struct ts_frame *source = piece->source;
    enum ts_tier from = tier_of(piece, source), to = tier_of(piece, piece->frame);

    if (from != to)
        ts_record_move(device->number, from, to, ts_piece_span(piece), piece->started);
    if (piece->stays) {
        ts_record_stay(device->number, to, ts_piece_span(piece));
        ts_copy_keep(&piece->copy, &piece->slots, true);
        go_back(device, piece, TS_PIECE_FILLED);
        return;
    }
    if (!source && to == TS_TIER_HBM) {
        piece->origin = piece->slots.store;
        if (piece->slots.has_digest)
            ts_copy_keep(&piece->copy, &piece->slots, false);
    }
    settle(device, piece);
}

/* Runs unlocked. */
static enum ts_status queue_copies(const struct ts_device *device, const struct ts_piece *piece,
                                   void *stream)
{
    const struct ts_frame *to = piece->frame, *from = piece->source;
    enum ts_status status = TS_OK;

    if (to && from)
        return device->vendor->copy(to->alias, from->alias, to->bytes, stream);

    const struct ts_frame *frame = to ? to : from;

    for (unsigned first = 0, length; first < piece->slots.count && status == TS_OK;
         first += length) {
        uint64_t offset = first * TS_GRANULE_BYTES, stored, mapped = frame->alias + offset;

        length = ts_store_run(&piece->slots, first, &stored);
        status =
            device->vendor->copy(to ? mapped : stored, to ? stored : mapped,
                                 ts_min(length * TS_GRANULE_BYTES, frame->bytes - offset), stream);
    }
    return status;
}

/* With no fence to go by, nothing of the copy may be reused until its whole lane is idle. */
static void wait_blindly(struct ts_device *device, struct ts_piece *piece, struct ts_lane *lane)
{
    enum ts_status status = TS_UNLOCKED(device->vendor->stream_synchronize(lane->stream));

    if (status != TS_OK) {
        ts_device_lose(device, status);
        piece->failed = true;
    }
}

static void start_copy(struct ts_device *device, struct ts_piece *piece, struct ts_lane *lane)
{
    piece->started = ts_now();
    ts_unlock();
    piece->failed = queue_copies(device, piece, lane->stream) != TS_OK;
    if (piece->failed)
        ts_info("cannot copy a piece: %s", device->vendor->last_error());
    /* After a failure too: some of its copies may be under way. */
    bool fenced = device->vendor->fence_record(lane->stream, &piece->fence) == TS_OK;
    ts_lock();
    if (!fenced) {
        piece->fence = NULL;
        wait_blindly(device, piece, lane);
    }
    lane->burst = (lane->pieces ? lane->burst : 0) + piece->unit->bytes;
    DL_APPEND(lane->pieces, piece);
    lane->bytes += piece->unit->bytes;
}

bool ts_lane_open(struct ts_device *device, struct ts_lane *lane)
{
    return lane->stream || TS_UNLOCKED(device->vendor->stream_create(&lane->stream)) == TS_OK;
}

void ts_move_map_again(struct ts_device *device, struct ts_piece *piece)
{
    set_state(device, piece, TS_PIECE_FILLED);
}

/* All of a move that comes before its copy. */
static bool set_out(struct ts_device *device, struct ts_piece *piece, struct ts_frame *frame,
                    struct ts_lane *lane)
{
    struct ts_frame *source = piece->frame;

    piece->frame = frame;
    piece->source = source;
    set_state(device, piece, TS_PIECE_COPYING);

    if (!ts_lane_open(device, lane) || (frame && !ts_frame_make_alias(device, frame)) ||
        (source && (!ts_frame_make_alias(device, source) || !unmap(device, piece)))) {
        undo(device, piece, TS_PIECE_MAPPED);
        return false;
    }
    return true;
}

bool ts_move_start(struct ts_device *device, struct ts_piece *piece, struct ts_frame *frame)
{
    struct ts_lane *lane =
        where_of(piece->frame) == TS_IN_HBM ? &device->outbound : &device->inbound;

    if (piece->state == TS_PIECE_EMPTY) {
        piece->frame = frame;
        set_state(device, piece, TS_PIECE_FILLED);
        return true;
    }
    ts_copy_give_up(&piece->copy);
    if (!set_out(device, piece, frame, lane))
        return false;
    start_copy(device, piece, lane);
    return !piece->failed;
}

/* Ends the check of a piece that is being evicted. `digest` is NULL if that gave none, or was never
 * begun. */
static void write_back_if_changed(struct ts_device *device, struct ts_piece *piece,
                                  const struct ts_digest *digest)
{
    struct ts_slots *slots = &piece->slots;
    struct ts_keeping_record *record = &piece->copy.record;
    bool is_unchanged = piece->had_copy && digest && ts_digests_agree(digest, &slots->digest);
    bool was_on_trial = piece->had_copy && !piece->copy.is_ahead;
    enum ts_trial trial = is_unchanged                ? TS_TRIAL_HIT
                          : piece->had_copy && digest ? TS_TRIAL_CHANGED
                                                      : TS_TRIAL_UNDECIDED;

    ts_ahead_note_eviction(&device->planner.ledger.queues, piece->unit, trial);
    if (was_on_trial)
        ts_keeping_note(&device->keeping, record, trial);
    /* Without a copy, it is hashed only once it has been chosen for a trial. */
    slots->has_digest = digest && (!piece->had_copy || (was_on_trial && is_unchanged) ||
                                   ts_keeping_tries(&device->keeping, record));
    if (slots->has_digest)
        slots->digest = *digest;
    if (is_unchanged) {
        ts_record_unchanged(device->number, slots->store->tier, ts_piece_span(piece));
        settle(device, piece);
    } else {
        start_copy(device, piece, &device->outbound);
    }
}

/* The same for one that stays. Without a digest its copy would be of no use. */
static void write_ahead(struct ts_device *device, struct ts_piece *piece,
                        const struct ts_digest *digest)
{
    if (!digest) {
        go_back(device, piece, TS_PIECE_FILLED);
        return;
    }
    piece->slots.has_digest = true;
    piece->slots.digest = *digest;
    start_copy(device, piece, &device->outbound);
}

bool ts_move_store(struct ts_device *device, struct ts_piece *piece, struct ts_store *store)
{
    unsigned term = ts_tiering_term(&device->planner.ledger.queues, piece->unit);

    piece->had_copy = piece->copy.slots.count;
    if (piece->had_copy)
        ts_copy_take(&piece->copy, term, &piece->slots);
    else
        ts_store_allocate(store, piece->frame->bytes, term, &piece->slots);
    if (!set_out(device, piece, NULL, &device->outbound))
        return false;
    if ((piece->had_copy || ts_keeping_tries(&device->keeping, &piece->copy.record)) &&
        ts_checks_can_begin(device, piece->source->bytes)) {
        ts_check_begin(device, piece);
        return true;
    }
    write_back_if_changed(device, piece, NULL);
    return !piece->failed;
}

bool ts_move_ahead(struct ts_device *device, struct ts_piece *piece)
{
    struct ts_queues *queues = &device->planner.ledger.queues;
    uint64_t bytes = piece->frame->bytes;
    bool can_write = !piece->copy.slots.count && piece->origin &&
                     ts_store_can_spare(piece->origin, bytes) && ts_checks_can_begin(device, bytes);

    ts_ahead_answer(queues, piece->unit, can_write);
    if (!can_write)
        return false;
    ts_store_allocate(piece->origin, bytes, ts_tiering_term(queues, piece->unit), &piece->slots);
    piece->stays = true;
    if (!set_out(device, piece, NULL, &device->outbound))
        return false;
    ts_check_begin(device, piece);
    return true;
}

bool ts_move_drop(struct ts_device *device, struct ts_piece *piece)
{
    struct ts_frame *frame = piece->frame;

    piece->frame = NULL;
    ts_store_free(&piece->slots);
    ts_copy_give_up(&piece->copy);
    /* From here on a launch that names the piece waits for a new frame. */
    set_state(device, piece, TS_PIECE_EMPTY);
    if (frame && !unmap(device, piece)) {
        piece->frame = frame;
        set_state(device, piece, TS_PIECE_MAPPED);
        return false;
    }
    ts_record_drop(device->number, ts_piece_span(piece));
    if (frame)
        ts_frame_put(device, frame);
    return true;
}

static bool copy_has_ended(struct ts_device *device, struct ts_piece *piece, struct ts_lane *lane)
{
    if (!piece->fence)
        return true;

    enum ts_status status = TS_UNLOCKED(device->vendor->fence_query(piece->fence));

    if (status == TS_PENDING)
        return false;
    if (status != TS_OK)
        wait_blindly(device, piece, lane);
    ts_unlock();
    device->vendor->fence_release(piece->fence);
    ts_lock();
    piece->fence = NULL;
    return true;
}

static bool poll_lane(struct ts_device *device, struct ts_lane *lane)
{
    struct ts_piece *piece;
    bool any = false;

    while ((piece = lane->pieces) && copy_has_ended(device, piece, lane)) {
        DL_DELETE(lane->pieces, piece);
        lane->bytes -= piece->unit->bytes;
        any |= !piece->failed;
        if (piece->failed)
            undo(device, piece, TS_PIECE_FILLED);
        else
            arrive(device, piece);
    }
    return any;
}

static bool poll_checks(struct ts_device *device)
{
    struct ts_piece *piece;
    struct ts_digest digest;
    bool has_digest, any = false;

    for (; (piece = ts_checks_poll(device, &has_digest, &digest)); any = true)
        (piece->stays ? write_ahead : write_back_if_changed)(device, piece,
                                                             has_digest ? &digest : NULL);
    return any;
}

bool ts_moves_poll(struct ts_device *device)
{
    bool left = poll_checks(device);

    left |= poll_lane(device, &device->outbound);
    return poll_lane(device, &device->inbound) || left;
}

void ts_moves_drain(struct ts_device *device)
{
    while (ts_moves_are_under_way(device))
        if (!ts_moves_poll(device))
            ts_wait(&device->changed, &ts_process.lock, DRAIN_POLL);
}

bool ts_move_map_next(struct ts_device *device)
{
    struct ts_piece *piece = device->filled;

    if (!piece || !ts_frame_map(device, piece->frame, piece->unit->address, ts_access_to(piece)))
        return false;
    DL_DELETE(device->filled, piece);
    if (piece->frame->tier == TS_TIER_HOST)
        ts_record_in_place(device->number, ts_piece_span(piece));
    set_state(device, piece, TS_PIECE_MAPPED);
    return true;
}

void ts_move_forget(struct ts_device *device, struct ts_piece *piece)
{
    if (piece->state == TS_PIECE_FILLED)
        DL_DELETE(device->filled, piece);
}
