#include "cli/trace_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct buffer {
    void *data;
    size_t capacity;
};

/* What decoding made of a record's body; a later entry outweighs an earlier one. */
enum verdict { UNDERSTOOD, FROM_LATER_RELEASE, MALFORMED, OUT_OF_MEMORY };

struct ts_trace_reader {
    FILE *file;
    uint64_t offset;       /* of the next byte in the file */
    uint64_t whole_offset; /* of the end of the last whole record, or of the header */
    enum ts_read_result result;
    char problem[200];
    uint64_t skipped;

    uint64_t ticks;
    struct ts_trace_history histories[TS_HISTORY_COUNT];

    /* The record being decoded. */
    struct buffer body, uses;
    uint8_t *at, *end;
    enum verdict verdict;
};

/* Ends the reading. Returns false, for callers to pass on. */
__attribute__((format(printf, 3, 4))) static bool
stop(struct ts_trace_reader *reader, enum ts_read_result result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reader->problem, sizeof reader->problem, format, arguments);
    va_end(arguments);
    reader->result = result;
    return false;
}

static bool stop_failed(struct ts_trace_reader *reader, int error)
{
    return stop(reader, TS_READ_FAILED, "cannot read the trace: %s", strerror(error));
}

static bool stop_damaged(struct ts_trace_reader *reader)
{
    return stop(reader, TS_READ_DAMAGED,
                "the trace is damaged after byte %" PRIu64 "; the records before it were read",
                reader->whole_offset);
}

/* The file gave fewer bytes than were due. */
static bool stop_short(struct ts_trace_reader *reader)
{
    if (ferror(reader->file))
        return stop_failed(reader, errno);
    return stop(reader, TS_READ_CUT,
                "the trace is cut short, and was read up to byte %" PRIu64
                ": its process is still running, was killed, or ran out of disk space",
                reader->whole_offset);
}

static bool reserve(struct buffer *buffer, size_t bytes)
{
    if (bytes < buffer->capacity)
        return true;
    size_t capacity = bytes + bytes / 2 + 256;
    void *data = realloc(buffer->data, capacity);
    if (data)
        *buffer = (struct buffer){.data = data, .capacity = capacity};
    return data != NULL;
}

enum number_step { NUMBER_GOES_ON, NUMBER_DONE, NUMBER_TOO_LARGE };

/* Adds the byte at `index` of a number, which starts as 0. */
static enum number_step add_to_number(uint64_t *number, unsigned index, unsigned byte)
{
    if (index == TS_TRACE_MAX_NUMBER_BYTES - 1 && byte > 1)
        return NUMBER_TOO_LARGE;
    *number |= (uint64_t)(byte & 0x7f) << 7 * index;
    return byte & 0x80 ? NUMBER_GOES_ON : NUMBER_DONE;
}

/* ---- Fields. After a problem they give harmless values, and leave it in the verdict. ---- */

static uint64_t judge(struct ts_trace_reader *reader, enum verdict verdict)
{
    if (verdict > reader->verdict)
        reader->verdict = verdict;
    return 0;
}

static uint64_t get_number(struct ts_trace_reader *reader)
{
    enum number_step step = NUMBER_GOES_ON;
    uint64_t number = 0;

    for (unsigned index = 0; step == NUMBER_GOES_ON && reader->at < reader->end; index++)
        step = add_to_number(&number, index, *reader->at++);
    return step == NUMBER_DONE ? number : judge(reader, MALFORMED);
}

/* A last field that the first traces of this format lack. */
static uint64_t get_added_number(struct ts_trace_reader *reader)
{
    return reader->at < reader->end ? get_number(reader) : 0;
}

/* One of a set that later releases may extend. */
static unsigned get_choice(struct ts_trace_reader *reader, unsigned count)
{
    uint64_t choice = get_number(reader);

    return (unsigned)(choice < count ? choice : judge(reader, FROM_LATER_RELEASE));
}

static int get_device(struct ts_trace_reader *reader)
{
    return (int)get_choice(reader, TS_MAX_DEVICES);
}

static enum ts_tier get_tier(struct ts_trace_reader *reader)
{
    return get_choice(reader, TS_TIER_COUNT);
}

static int narrow(struct ts_trace_reader *reader, int64_t number)
{
    return (int)(number >= INT_MIN && number <= INT_MAX ? number : (int)judge(reader, MALFORMED));
}

static int get_signed(struct ts_trace_reader *reader)
{
    return narrow(reader, ts_unzigzag(get_number(reader)));
}

/* A number of ticks that, added to `earlier`, can still be counted in nanoseconds. */
static uint64_t get_ticks(struct ts_trace_reader *reader, uint64_t earlier)
{
    uint64_t ticks = get_number(reader);

    return ticks <= UINT64_MAX / TS_TRACE_TICK_NS - earlier ? ticks : judge(reader, MALFORMED);
}

static uint64_t get_duration(struct ts_trace_reader *reader)
{
    return get_ticks(reader, 0) * TS_TRACE_TICK_NS;
}

/* The number of things that follow, each of which takes at least a byte. */
static size_t get_count(struct ts_trace_reader *reader)
{
    uint64_t count = get_number(reader);

    return count <= (uint64_t)(reader->end - reader->at) ? count : judge(reader, MALFORMED);
}

static const char *get_text(struct ts_trace_reader *reader)
{
    size_t length = get_count(reader);

    if (length == 0)
        return "";
    /* Moving the text back over its length makes room to terminate it. */
    char *text = memmove(reader->at - 1, reader->at, length);
    text[length] = '\0';
    reader->at += length;
    return text;
}

static uint64_t get_recurring(struct ts_trace_reader *reader, enum ts_trace_history_id id)
{
    struct ts_trace_history *history = &reader->histories[id];
    uint64_t distance = get_number(reader);

    if (distance > history->count || distance > TS_TRACE_HISTORY_LENGTH)
        return judge(reader, MALFORMED);
    if (distance)
        return ts_history_back(history, distance);
    uint64_t value = ts_history_back(history, 1) + (uint64_t)ts_unzigzag(get_number(reader));
    ts_history_add(history, value);
    return value;
}

static int64_t get_change(struct ts_trace_reader *reader)
{
    return ts_unzigzag(get_recurring(reader, TS_HISTORY_SIZE));
}

/* ---- Records ---- */

static void get_place(struct ts_trace_reader *reader, struct ts_trace_record *record)
{
    record->device = get_device(reader);
    record->span.address = get_recurring(reader, TS_HISTORY_ADDRESS);
    record->span.bytes = get_recurring(reader, TS_HISTORY_SIZE);
}

static void get_start(struct ts_trace_reader *reader, struct ts_trace_record *record)
{
    record->start.unix_ns = get_number(reader);
    record->start.monotonic_ns = get_number(reader);
    /* A later release's higher level holds all that ours do. */
    uint64_t level = get_number(reader);
    record->start.level = level < TS_TRACE_FULL ? TS_TRACE_MOVES : TS_TRACE_FULL;
    record->start.pid = narrow(reader, (int64_t)get_number(reader));
    record->start.rank = get_signed(reader);
    record->start.host = get_text(reader);
    record->start.mode = get_text(reader);
}

static void get_end(struct ts_trace_reader *reader, struct ts_trace_record *record)
{
    uint64_t reason = get_number(reader);

    record->end = reason < TS_END_OTHER ? (enum ts_trace_end)reason : TS_END_OTHER;
}

static void get_facts(struct ts_trace_reader *reader, struct ts_trace_record *record)
{
    record->device = get_device(reader);
    record->facts.vendor = get_text(reader);
    record->facts.name = get_text(reader);
    record->facts.total_bytes = get_number(reader);
    record->facts.hbm_limit = get_number(reader);
    record->facts.granularity = get_number(reader);
    record->facts.numa_node = get_signed(reader);
    uint64_t flags = get_number(reader);
    record->facts.can_remap = flags & TS_DEVICE_CAN_REMAP;
    record->facts.can_map_host = flags & TS_DEVICE_CAN_MAP_HOST;
    record->facts.renumbered_by = (int)(ts_unzigzag(get_added_number(reader)) % TS_MAX_DEVICES);
}

static void get_work(struct ts_trace_reader *reader, struct ts_trace_record *record)
{
    record->device = get_device(reader);
    record->work.stream = get_recurring(reader, TS_HISTORY_STREAM);
    uint64_t flags = get_number(reader);
    size_t count = get_count(reader);

    if (!reserve(&reader->uses, count * sizeof(struct ts_span))) {
        judge(reader, OUT_OF_MEMORY);
        return;
    }
    struct ts_span *uses = reader->uses.data;
    for (size_t i = 0; i < count; i++) {
        uses[i].address = get_recurring(reader, TS_HISTORY_ADDRESS);
        uses[i].bytes = flags & TS_WORK_SIZED ? get_recurring(reader, TS_HISTORY_SIZE) : 0;
    }
    record->work.is_kernel = flags & TS_WORK_KERNEL;
    record->work.uses = uses;
    record->work.use_count = count;
    record->work.is_minor = flags & TS_WORK_MINOR;
    record->work.arguments_unknown = flags & TS_WORK_UNKNOWN;
    record->work.is_graph = flags & TS_WORK_GRAPH;
    record->work.is_followed = flags & TS_WORK_FOLLOWED;
    record->duration_ns = reader->at < reader->end ? get_duration(reader) : 0;
}

static void set_change(struct ts_trace_record *record, int64_t change)
{
    record->change = change;
    record->span.bytes = change < 0 ? -(uint64_t)change : (uint64_t)change;
}

static void get_tensor(struct ts_trace_reader *reader, struct ts_trace_record *record)
{
    record->device = get_device(reader);
    record->span.address = get_recurring(reader, TS_HISTORY_ADDRESS);
    set_change(record, get_change(reader));
}

static void get_block(struct ts_trace_reader *reader, struct ts_trace_record *record)
{
    record->device = get_device(reader);
    record->span.address = get_number(reader);
    set_change(record, ts_unzigzag(get_number(reader)));
    record->tier = get_tier(reader);
    record->block.route = get_choice(reader, TS_ROUTE_COUNT);
    uint64_t flags = get_number(reader);
    record->block.in_pieces = flags & TS_BLOCK_IN_PIECES;
    record->block.is_kept = flags & TS_BLOCK_KEPT;
    record->block.handle = get_added_number(reader);
}

/* Reads on past a value that it does not know, since later fields may add to the histories. */
static void get_fields(struct ts_trace_reader *reader, uint64_t type,
                       struct ts_trace_record *record)
{
    switch (type) {
    case TS_RECORD_START:
        get_start(reader, record);
        break;
    case TS_RECORD_END:
        get_end(reader, record);
        break;
    case TS_RECORD_DEVICE:
        get_facts(reader, record);
        break;
    case TS_RECORD_ALLOCATION:
        get_place(reader, record);
        record->tier = get_tier(reader);
        record->allocation.route = get_choice(reader, TS_ROUTE_COUNT);
        record->allocation.managed = get_number(reader) & TS_ALLOCATION_MANAGED;
        record->allocation.rule = get_text(reader);
        record->allocation.site = get_added_number(reader);
        break;
    case TS_RECORD_SITE:
        record->site.number = get_number(reader);
        record->site.frames = get_text(reader);
        break;
    case TS_RECORD_FREE:
    case TS_RECORD_DROP:
    case TS_RECORD_IN_PLACE:
        get_place(reader, record);
        break;
    case TS_RECORD_HELD:
    case TS_RECORD_PINNED:
        record->tier = get_tier(reader);
        record->change = get_change(reader);
        break;
    case TS_RECORD_COPY:
        record->device = get_device(reader);
        record->span.bytes = get_recurring(reader, TS_HISTORY_SIZE);
        record->from = get_tier(reader);
        record->to = get_tier(reader);
        break;
    case TS_RECORD_MOVE:
        get_place(reader, record);
        record->from = get_tier(reader);
        record->to = get_tier(reader);
        record->duration_ns = get_duration(reader);
        break;
    case TS_RECORD_WAIT:
        record->device = get_device(reader);
        record->duration_ns = get_duration(reader);
        break;
    case TS_RECORD_WORK:
        get_work(reader, record);
        break;
    case TS_RECORD_TENSOR:
        get_tensor(reader, record);
        break;
    case TS_RECORD_FINISHED:
        record->device = get_device(reader);
        record->finished = get_number(reader);
        break;
    case TS_RECORD_SYNC:
        record->duration_ns = get_duration(reader);
        break;
    case TS_RECORD_BLOCK:
        get_block(reader, record);
        break;
    case TS_RECORD_UNCHANGED:
    case TS_RECORD_STAYED:
        record->device = get_device(reader);
        record->span.address = get_number(reader);
        record->span.bytes = get_number(reader);
        record->tier = get_tier(reader);
        break;
    case TS_RECORD_ROOM:
        record->device = get_device(reader);
        record->span.bytes = get_number(reader);
        break;
    default:
        judge(reader, FROM_LATER_RELEASE);
        return;
    }
    record->type = (enum ts_trace_type)type;
}

/* ---- The file ---- */

static void read_header(struct ts_trace_reader *reader)
{
    uint8_t header[TS_TRACE_HEADER_BYTES];
    size_t length = fread(header, 1, sizeof header, reader->file);
    uint32_t format = 0;

    if (memcmp(header, TS_TRACE_MAGIC,
               length < TS_TRACE_MAGIC_BYTES ? length : TS_TRACE_MAGIC_BYTES) != 0) {
        stop(reader, TS_READ_REFUSED, "not a tiershim trace%s",
             header[0] == '{' ? ": for a JSON summary, use the .trace file beside it" : "");
        return;
    }
    if (length < sizeof header) {
        stop_short(reader);
        return;
    }
    for (size_t i = sizeof header; i > TS_TRACE_MAGIC_BYTES; i--)
        format = format << 8 | header[i - 1];
    reader->offset = reader->whole_offset = length;
    if (format > TS_TRACE_FORMAT)
        stop(reader, TS_READ_REFUSED,
             "the trace has format %" PRIu32 ", and this tiershim reads up to %d: use a newer one",
             format, TS_TRACE_FORMAT);
    else if (format == 0)
        stop(reader, TS_READ_REFUSED, "not a tiershim trace: there is no format 0");
}

static bool read_number(struct ts_trace_reader *reader, uint64_t *number)
{
    enum number_step step = NUMBER_GOES_ON;

    *number = 0;
    for (unsigned index = 0; step == NUMBER_GOES_ON; index++) {
        int byte = getc_unlocked(reader->file);

        if (byte == EOF)
            return stop_short(reader);
        reader->offset++;
        step = add_to_number(number, index, (unsigned)byte);
    }
    return step == NUMBER_DONE || stop_damaged(reader);
}

/* Loads the next record's body. */
static bool read_frame(struct ts_trace_reader *reader, uint64_t *type)
{
    bool is_first = reader->offset == TS_TRACE_HEADER_BYTES;
    uint64_t length;

    if (!read_number(reader, type) || !read_number(reader, &length))
        return false;
    if (*type == 0 || is_first != (*type == TS_RECORD_START) || length > TS_TRACE_MAX_BODY_BYTES)
        return stop_damaged(reader);
    if (!reserve(&reader->body, length))
        return stop_failed(reader, ENOMEM);
    if (fread_unlocked(reader->body.data, 1, length, reader->file) != length)
        return stop_short(reader);
    reader->offset += length;
    reader->at = reader->body.data;
    reader->end = reader->at + length;
    return true;
}

/* Returns whether *record is one to deliver. */
static bool read_record(struct ts_trace_reader *reader, struct ts_trace_record *record)
{
    uint64_t type;

    if (!read_frame(reader, &type))
        return false;
    memset(record, 0, sizeof *record);
    reader->verdict = UNDERSTOOD;
    reader->ticks += get_ticks(reader, reader->ticks);
    record->time_ns = reader->ticks * TS_TRACE_TICK_NS;
    get_fields(reader, type, record);

    if (reader->verdict == MALFORMED)
        return stop_damaged(reader);
    if (reader->verdict == OUT_OF_MEMORY)
        return stop_failed(reader, ENOMEM);
    reader->whole_offset = reader->offset;
    if (reader->verdict == FROM_LATER_RELEASE) {
        reader->skipped++;
        return false;
    }
    if (type == TS_RECORD_END) {
        reader->result = TS_READ_END;
        /* Two traces joined into one file would otherwise pass for the first alone. */
        if (getc_unlocked(reader->file) != EOF)
            stop_damaged(reader);
    }
    return true;
}

struct ts_trace_reader *ts_trace_open(const char *path)
{
    struct ts_trace_reader *reader = calloc(1, sizeof *reader);

    if (!reader)
        return NULL;
    reader->result = TS_READ_RECORD;
    reader->file = fopen(path, "rbe");
    if (reader->file)
        read_header(reader);
    else
        stop_failed(reader, errno);
    return reader;
}

void ts_trace_close(struct ts_trace_reader *reader)
{
    if (!reader)
        return;
    if (reader->file)
        fclose(reader->file);
    free(reader->body.data);
    free(reader->uses.data);
    free(reader);
}

enum ts_read_result ts_trace_read(struct ts_trace_reader *reader, struct ts_trace_record *record)
{
    while (reader->result == TS_READ_RECORD)
        if (read_record(reader, record))
            return TS_READ_RECORD;
    return reader->result;
}

const char *ts_trace_problem(const struct ts_trace_reader *reader)
{
    return reader->problem;
}

uint64_t ts_trace_offset(const struct ts_trace_reader *reader)
{
    return reader->offset;
}

uint64_t ts_trace_skipped(const struct ts_trace_reader *reader)
{
    return reader->skipped;
}
