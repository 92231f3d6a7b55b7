#include "shim/trace_writer.h"
#include "policy/hash.h"

#include <stdlib.h>
#include <string.h>

#define INDEX_BITS 16
#define FIRST_CAPACITY TS_KIB(16)
/* Type, length and reason take a byte each; the fourth field is the time. */
#define MAX_END_BYTES (3 + TS_TRACE_MAX_NUMBER_BYTES)

struct indexed_history {
    struct ts_trace_history history;
    /* By hash of a value, where it was last added. Only a hint: a stale one costs a few bytes. */
    uint16_t slot[1 << INDEX_BITS];
};
_Static_assert(TS_TRACE_HISTORY_LENGTH - 1 <= UINT16_MAX, "slots must fit the index");

struct ts_trace_writer {
    uint8_t *data;
    size_t length, capacity;
    bool out_of_memory; /* during the record being encoded */

    uint64_t taken; /* bytes of the trace before data[0] */
    uint64_t limit;
    uint64_t ticks; /* of the last record */
    bool ended;
    enum ts_trace_end end;
    struct indexed_history histories[TS_HISTORY_COUNT];
};

/* Leaves room for an END record too, so that running out of memory can still be recorded. */
static bool grow(struct ts_trace_writer *writer, size_t bytes)
{
    size_t capacity = 2 * (writer->length + bytes) + FIRST_CAPACITY;
    uint8_t *data = writer->out_of_memory ? NULL : realloc(writer->data, capacity);

    if (!data) {
        writer->out_of_memory = true;
        return false;
    }
    writer->data = data;
    writer->capacity = capacity;
    return true;
}

static bool make_room(struct ts_trace_writer *writer, size_t bytes)
{
    size_t spare = writer->ended ? 0 : MAX_END_BYTES + TS_TRACE_MAX_NUMBER_BYTES;

    return writer->length + bytes + spare <= writer->capacity || grow(writer, bytes);
}

static size_t encode_number(uint8_t *to, uint64_t number)
{
    size_t length = 0;

    for (; number >= 0x80; number >>= 7)
        to[length++] = (uint8_t)(number | 0x80);
    to[length++] = (uint8_t)number;
    return length;
}

static void put_number(struct ts_trace_writer *writer, uint64_t number)
{
    if (make_room(writer, TS_TRACE_MAX_NUMBER_BYTES))
        writer->length += encode_number(writer->data + writer->length, number);
}

static void put_bytes(struct ts_trace_writer *writer, const void *bytes, size_t length)
{
    if (!make_room(writer, length))
        return;
    memcpy(writer->data + writer->length, bytes, length);
    writer->length += length;
}

static void put_text(struct ts_trace_writer *writer, const char *text)
{
    size_t length = text ? strlen(text) : 0;

    put_number(writer, length);
    if (length)
        put_bytes(writer, text, length);
}

static void put_recurring(struct ts_trace_writer *writer, enum ts_trace_history_id id,
                          uint64_t value)
{
    struct ts_trace_history *history = &writer->histories[id].history;
    uint64_t hash = ts_hash(value, INDEX_BITS);
    uint16_t *slot = &writer->histories[id].slot[hash];
    uint64_t distance = (history->count - 1 - *slot) % TS_TRACE_HISTORY_LENGTH + 1;

    if (distance <= history->count && ts_history_back(history, distance) == value) {
        put_number(writer, distance);
        return;
    }
    put_number(writer, 0);
    put_number(writer, ts_zigzag((int64_t)(value - ts_history_back(history, 1))));
    *slot = history->count % TS_TRACE_HISTORY_LENGTH;
    ts_history_add(history, value);
}

static void put_place(struct ts_trace_writer *writer, const struct ts_trace_record *record)
{
    put_number(writer, (uint64_t)record->device);
    put_recurring(writer, TS_HISTORY_ADDRESS, record->span.address);
    put_recurring(writer, TS_HISTORY_SIZE, record->span.bytes);
}

static void put_start(struct ts_trace_writer *writer, const struct ts_trace_record *record)
{
    put_number(writer, record->start.unix_ns);
    put_number(writer, record->start.monotonic_ns);
    put_number(writer, record->start.level);
    put_number(writer, (uint64_t)record->start.pid);
    put_number(writer, ts_zigzag(record->start.rank));
    put_text(writer, record->start.host);
    put_text(writer, record->start.mode);
}

static void put_device(struct ts_trace_writer *writer, const struct ts_trace_record *record)
{
    put_number(writer, (uint64_t)record->device);
    put_text(writer, record->facts.vendor);
    put_text(writer, record->facts.name);
    put_number(writer, record->facts.total_bytes);
    put_number(writer, record->facts.hbm_limit);
    put_number(writer, record->facts.granularity);
    put_number(writer, ts_zigzag(record->facts.numa_node));
    put_number(writer, (record->facts.can_remap ? TS_DEVICE_CAN_REMAP : 0) |
                           (record->facts.can_map_host ? TS_DEVICE_CAN_MAP_HOST : 0));
    if (record->facts.renumbered_by)
        put_number(writer, ts_zigzag(record->facts.renumbered_by));
}

static void put_work(struct ts_trace_writer *writer, const struct ts_trace_record *record)
{
    const struct ts_span *uses = record->work.uses;
    bool sized = false;

    for (size_t i = 0; i < record->work.use_count; i++)
        sized |= uses[i].bytes != 0;
    put_number(writer, (uint64_t)record->device);
    put_recurring(writer, TS_HISTORY_STREAM, record->work.stream);
    put_number(writer, (record->work.is_kernel ? TS_WORK_KERNEL : 0) | (sized ? TS_WORK_SIZED : 0) |
                           (record->work.is_minor ? TS_WORK_MINOR : 0) |
                           (record->work.arguments_unknown ? TS_WORK_UNKNOWN : 0) |
                           (record->work.is_followed ? TS_WORK_FOLLOWED : 0) |
                           (record->work.is_graph ? TS_WORK_GRAPH : 0));
    put_number(writer, record->work.use_count);
    for (size_t i = 0; i < record->work.use_count; i++) {
        put_recurring(writer, TS_HISTORY_ADDRESS, uses[i].address);
        if (sized)
            put_recurring(writer, TS_HISTORY_SIZE, uses[i].bytes);
    }
    if (record->duration_ns >= TS_TRACE_TICK_NS)
        put_number(writer, record->duration_ns / TS_TRACE_TICK_NS);
}

static void put_block(struct ts_trace_writer *writer, const struct ts_trace_record *record)
{
    put_number(writer, (uint64_t)record->device);
    put_number(writer, record->span.address);
    put_number(writer, ts_zigzag(record->change));
    put_number(writer, record->tier);
    put_number(writer, record->block.route);
    put_number(writer, (record->block.in_pieces ? TS_BLOCK_IN_PIECES : 0) |
                           (record->block.is_kept ? TS_BLOCK_KEPT : 0));
    put_number(writer, record->block.handle);
}

static void put_fields(struct ts_trace_writer *writer, const struct ts_trace_record *record)
{
    switch (record->type) {
    case TS_RECORD_START:
        put_start(writer, record);
        break;
    case TS_RECORD_END:
        put_number(writer, record->end);
        break;
    case TS_RECORD_DEVICE:
        put_device(writer, record);
        break;
    case TS_RECORD_ALLOCATION:
        put_place(writer, record);
        put_number(writer, record->tier);
        put_number(writer, record->allocation.route);
        put_number(writer, record->allocation.managed ? TS_ALLOCATION_MANAGED : 0);
        put_text(writer, record->allocation.rule);
        put_number(writer, record->allocation.site);
        break;
    case TS_RECORD_SITE:
        put_number(writer, record->site.number);
        put_text(writer, record->site.frames);
        break;
    case TS_RECORD_FREE:
    case TS_RECORD_DROP:
    case TS_RECORD_IN_PLACE:
        put_place(writer, record);
        break;
    case TS_RECORD_HELD:
    case TS_RECORD_PINNED:
        put_number(writer, record->tier);
        put_recurring(writer, TS_HISTORY_SIZE, ts_zigzag(record->change));
        break;
    case TS_RECORD_COPY:
        put_number(writer, (uint64_t)record->device);
        put_recurring(writer, TS_HISTORY_SIZE, record->span.bytes);
        put_number(writer, record->from);
        put_number(writer, record->to);
        break;
    case TS_RECORD_MOVE:
        put_place(writer, record);
        put_number(writer, record->from);
        put_number(writer, record->to);
        put_number(writer, record->duration_ns / TS_TRACE_TICK_NS);
        break;
    case TS_RECORD_WAIT:
        put_number(writer, (uint64_t)record->device);
        put_number(writer, record->duration_ns / TS_TRACE_TICK_NS);
        break;
    case TS_RECORD_WORK:
        put_work(writer, record);
        break;
    case TS_RECORD_TENSOR:
        put_number(writer, (uint64_t)record->device);
        put_recurring(writer, TS_HISTORY_ADDRESS, record->span.address);
        put_recurring(writer, TS_HISTORY_SIZE, ts_zigzag(record->change));
        break;
    case TS_RECORD_FINISHED:
        put_number(writer, (uint64_t)record->device);
        put_number(writer, record->finished);
        break;
    case TS_RECORD_SYNC:
        put_number(writer, record->duration_ns / TS_TRACE_TICK_NS);
        break;
    case TS_RECORD_BLOCK:
        put_block(writer, record);
        break;
    case TS_RECORD_UNCHANGED:
    case TS_RECORD_STAYED:
        put_number(writer, (uint64_t)record->device);
        put_number(writer, record->span.address);
        put_number(writer, record->span.bytes);
        put_number(writer, record->tier);
        break;
    case TS_RECORD_ROOM:
        put_number(writer, (uint64_t)record->device);
        put_number(writer, record->span.bytes);
        break;
    }
}

/* Fills in the length of the body at `body`, for which one byte was left: nearly always enough. */
static void close_body(struct ts_trace_writer *writer, size_t body)
{
    size_t body_bytes = writer->length - body;
    uint8_t prefix[TS_TRACE_MAX_NUMBER_BYTES];
    size_t extra = encode_number(prefix, body_bytes) - 1;

    if (body_bytes > TS_TRACE_MAX_BODY_BYTES)
        writer->out_of_memory = true;
    if (writer->out_of_memory || !make_room(writer, extra))
        return;
    if (extra) {
        memmove(writer->data + body + extra, writer->data + body, body_bytes);
        memcpy(writer->data + body, prefix + 1, extra);
        writer->length += extra;
    }
    writer->data[body - 1] = prefix[0];
}

/* Appends the whole record or none of it. The histories cannot be rolled back, so only an END
 * record may follow a failure. */
static bool append(struct ts_trace_writer *writer, const struct ts_trace_record *record,
                   uint64_t limit)
{
    size_t before = writer->length;
    uint64_t ticks = record->time_ns / TS_TRACE_TICK_NS;

    writer->out_of_memory = false;
    put_number(writer, record->type);
    put_number(writer, 0);
    size_t body = writer->length;
    put_number(writer, ticks - writer->ticks);
    put_fields(writer, record);
    close_body(writer, body);

    if (writer->out_of_memory || writer->taken + writer->length + MAX_END_BYTES > limit) {
        writer->length = before;
        return false;
    }
    writer->ticks = ticks;
    return true;
}

static void end_trace(struct ts_trace_writer *writer, enum ts_trace_end why, uint64_t time_ns)
{
    struct ts_trace_record end = {.type = TS_RECORD_END, .time_ns = time_ns, .end = why};

    writer->ended = true;
    writer->end = append(writer, &end, UINT64_MAX) ? why : TS_END_NO_MEMORY;
}

struct ts_trace_writer *ts_trace_writer_new(const struct ts_trace_record *start, uint64_t limit)
{
    static const uint8_t format[TS_TRACE_HEADER_BYTES - TS_TRACE_MAGIC_BYTES] = {TS_TRACE_FORMAT};
    struct ts_trace_writer *writer = calloc(1, sizeof *writer);

    if (!writer)
        return NULL;
    writer->limit = limit;
    put_bytes(writer, TS_TRACE_MAGIC, TS_TRACE_MAGIC_BYTES);
    put_bytes(writer, format, sizeof format);
    if (writer->out_of_memory || !append(writer, start, UINT64_MAX)) {
        ts_trace_writer_free(writer);
        return NULL;
    }
    return writer;
}

void ts_trace_writer_free(struct ts_trace_writer *writer)
{
    if (writer)
        free(writer->data);
    free(writer);
}

bool ts_trace_write(struct ts_trace_writer *writer, const struct ts_trace_record *record)
{
    if (writer->ended)
        return false;
    if (record->type == TS_RECORD_END)
        end_trace(writer, record->end, record->time_ns);
    else if (!append(writer, record, writer->limit))
        end_trace(writer, writer->out_of_memory ? TS_END_NO_MEMORY : TS_END_LIMIT, record->time_ns);
    return !writer->ended;
}

enum ts_trace_end ts_trace_writer_end(const struct ts_trace_writer *writer)
{
    return writer->end;
}

struct ts_bytes ts_trace_writer_take(struct ts_trace_writer *writer)
{
    struct ts_bytes bytes = {.data = writer->data, .length = writer->length};

    writer->taken += writer->length;
    writer->data = NULL;
    writer->length = writer->capacity = 0;
    return bytes;
}
