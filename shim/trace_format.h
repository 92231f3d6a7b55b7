/* The constants of the trace file, shared by its writer and its reader. docs/logs.md describes it.
 *
 * Released traces must stay readable: add record types, trailing fields and flags, but never
 * renumber or reinterpret. Any other change needs a new TS_TRACE_FORMAT. */
#ifndef TS_SHIM_TRACE_FORMAT_H
#define TS_SHIM_TRACE_FORMAT_H

#include "config/config.h"
#include "shim/shim.h"

/* The first byte is not text, and the line ending shows a transfer that took the file for text. */
#define TS_TRACE_MAGIC "\x89TSHIM\r\n"
#define TS_TRACE_MAGIC_BYTES 8
/* Follows the magic, as four bytes, lowest first. */
#define TS_TRACE_FORMAT 1
#define TS_TRACE_HEADER_BYTES 12

#define TS_TRACE_TICK_NS 1000
#define TS_TRACE_MAX_NUMBER_BYTES 10
#define TS_TRACE_MAX_BODY_BYTES TS_MIB(16)

enum ts_trace_type {
    /* No record has type 0, so that a tail of zeros left by a crash is not taken for records. */
    TS_RECORD_START = 1,
    TS_RECORD_END = 2,
    TS_RECORD_DEVICE = 3,
    TS_RECORD_ALLOCATION = 4,
    TS_RECORD_FREE = 5,
    TS_RECORD_HELD = 6,
    TS_RECORD_PINNED = 7,
    TS_RECORD_COPY = 8,
    TS_RECORD_MOVE = 9,
    TS_RECORD_DROP = 10,
    TS_RECORD_IN_PLACE = 11,
    TS_RECORD_WAIT = 12,
    TS_RECORD_WORK = 13,
    TS_RECORD_TENSOR = 14,
    TS_RECORD_SITE = 15,
    TS_RECORD_FINISHED = 16,
    TS_RECORD_SYNC = 17,
    TS_RECORD_BLOCK = 18,
    TS_RECORD_ROOM = 19,
    TS_RECORD_UNCHANGED = 20,
    TS_RECORD_STAYED = 21,
};

/* Why a trace ends. */
enum ts_trace_end {
    TS_END_EXIT = 0,
    TS_END_LIMIT = 1,     /* trace_limit was reached, and the program went on */
    TS_END_NO_MEMORY = 2, /* a record could not be buffered, and the program went on */
    TS_END_OTHER /* never written: what the reader makes of a reason from a later release */
};

enum { TS_DEVICE_CAN_REMAP = 1, TS_DEVICE_CAN_MAP_HOST = 2 };
enum { TS_ALLOCATION_MANAGED = 1 };
enum {
    TS_WORK_KERNEL = 1,
    TS_WORK_SIZED = 2, /* each use has a size after its address */
    TS_WORK_MINOR = 4,
    TS_WORK_UNKNOWN = 8,
    TS_WORK_FOLLOWED = 16,
    TS_WORK_GRAPH = 32
};
enum { TS_BLOCK_IN_PIECES = 1, TS_BLOCK_KEPT = 2 };

_Static_assert(TS_TIER_CPU == 0 && TS_TIER_HBM == 1 && TS_TIER_HOST == 2 && TS_TIER_CXL == 3 &&
                   TS_TIER_GDR == 4 && TS_TIER_GDR_HOST == 5,
               "traces store tiers by number");
_Static_assert(TS_ROUTE_PLAIN == 0 && TS_ROUTE_PITCHED == 1 && TS_ROUTE_STREAM_ORDERED == 2 &&
                   TS_ROUTE_MAPPED == 3 && TS_ROUTE_MANAGED == 4,
               "traces store routes by number");
_Static_assert(TS_TRACE_MOVES == 1 && TS_TRACE_FULL == 2, "traces store their level by number");

/* Addresses, sizes and streams recur, so each has a history of the values spelt out so far. A
 * field is the distance back to its value there, or 0 and then the difference from the newest. */
enum ts_trace_history_id {
    TS_HISTORY_ADDRESS,
    TS_HISTORY_SIZE,
    TS_HISTORY_STREAM,
    TS_HISTORY_COUNT
};

#define TS_TRACE_HISTORY_LENGTH 16384

struct ts_trace_history {
    uint64_t count; /* ever added */
    uint64_t value[TS_TRACE_HISTORY_LENGTH];
};

/* `distance` is 1 for the newest value, and at most the length. Before the first value lie zeros.
 */
static inline uint64_t ts_history_back(const struct ts_trace_history *history, uint64_t distance)
{
    return history->value[(history->count - distance) % TS_TRACE_HISTORY_LENGTH];
}

static inline void ts_history_add(struct ts_trace_history *history, uint64_t value)
{
    history->value[history->count++ % TS_TRACE_HISTORY_LENGTH] = value;
}

/* Interleaves signed numbers as 0, -1, 1, -2, ..., so that small ones stay short. */
static inline uint64_t ts_zigzag(int64_t number)
{
    return number < 0 ? ~((uint64_t)number << 1) : (uint64_t)number << 1;
}

static inline int64_t ts_unzigzag(uint64_t code)
{
    return (int64_t)(code & 1 ? ~(code >> 1) : code >> 1);
}

/* One record, decoded. Each field names the types that have it, and is zero for the others. */
struct ts_trace_record {
    enum ts_trace_type type;
    uint64_t time_ns; /* since the start; for MOVE, WAIT and SYNC, when they ended */

    int device; /* all but START, END, HELD, PINNED, SITE and SYNC */
    /* ALLOCATION, FREE, MOVE, DROP, IN_PLACE, TENSOR, BLOCK, UNCHANGED, STAYED; for COPY and ROOM
     * only the bytes */
    struct ts_span span;
    enum ts_tier tier;     /* ALLOCATION, HELD, PINNED, BLOCK, UNCHANGED, STAYED */
    enum ts_tier from, to; /* COPY, MOVE */
    uint64_t duration_ns;  /* MOVE, WAIT, SYNC; WORK: in the driver's call */
    /* HELD, PINNED; TENSOR and BLOCK: +span.bytes at the beginning, -span.bytes at the end */
    int64_t change;

    /* What only one type has. Texts are bytes as the program had them, never NULL when read. */
    union {
        struct {
            uint64_t unix_ns, monotonic_ns; /* one moment on both clocks */
            enum ts_trace_level level;
            int pid;
            int rank; /* -1 outside a parallel job */
            const char *host, *mode;
        } start;
        enum ts_trace_end end;
        struct {
            const char *vendor, *name;
            uint64_t total_bytes, granularity, hbm_limit;
            int numa_node;
            bool can_remap, can_map_host;
            int renumbered_by; /* `device` less its ordinal, which another vendor's device had taken
                                */
        } facts;               /* DEVICE */
        struct {
            enum ts_route route;
            bool managed;
            const char *rule; /* empty when none matched */
            uint64_t site;    /* the number of an earlier SITE record, or 0 for none */
        } allocation;
        struct {
            uint64_t number;
            const char *frames; /* one to a line, the innermost first */
        } site;
        struct {
            uint64_t stream;
            bool is_kernel;
            const struct ts_span *uses; /* an empty span is a pointer found in arguments */
            size_t use_count;
            bool is_minor, arguments_unknown; /* as in ts_work */
            bool is_graph;
            bool is_followed; /* a FINISHED record will count it */
        } work;
        uint64_t finished; /* how many more of the device's followed WORK records, in order */
        struct {
            enum ts_route route;
            bool in_pieces;  /* it is not placed in one tier for life */
            bool is_kept;    /* it stays mapped whatever its tensors do */
            uint64_t handle; /* of the allocation that a new mapping shows, or 0 */
        } block;
    };
};

#endif
