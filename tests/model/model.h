/* A random but legal CUDA program that knows what its memory should hold.
 *
 * Each worker thread has buffers and streams of its own, and gives each operation both to the
 * device and to a copy of the buffers in the host, their shadows. Every byte that it reads back is
 * compared with the shadow, and hashed. Its choices come from the seed, never from an address or
 * from timing, so its hash is the same however the threads interleave. */
#ifndef TS_TESTS_MODEL_MODEL_H
#define TS_TESTS_MODEL_MODEL_H

#include "tests/programs/common/random.h"
#include "tests/programs/common/scenario.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_DEVICES = 2, MOST_WORKERS = 8, BUFFERS = 12, TABLES = 2, GRAPHS = 2, MOST_INPUTS = 3 };

/* A worker's streams. Those from STREAMS on are only ever captured. */
enum { LEGACY, PER_THREAD, STREAMS = 4, CAPTURED = STREAMS, CAPTURED_FORK, ALL_STREAMS };

#define GRANULE (2 * MIB)

enum route {
    PLAIN,
    PITCHED,
    TENSOR,     /* reported, and carved from a plain allocation */
    EXPANDABLE, /* reported, and carved from a range that is mapped page by page */
    POOLED,
    MAPPED,
    MANAGED,
    PINNED,
    ROUTES,
    PAGEABLE = ROUTES /* only as one end of a copy */
};

extern const char *const route_names[];

struct settings {
    uint64_t seed, workers, devices, steps, minutes;
    const char *without; /* names of actions and routes */
    bool verbose;
    CUcontext contexts[MOST_DEVICES];
};

extern struct settings settings;

/* Which of a worker's streams may have unfinished work on something. */
struct order {
    int writer;
    unsigned users;    /* a bit for each stream that has used it since, and for the writer */
    unsigned informed; /* a bit for each stream that has waited for the writer */
};

struct buffer {
    uint64_t id;
    enum route route;
    int device;
    CUdeviceptr address;
    size_t bytes;
    uint8_t *shadow;
    struct order order;
    unsigned holds; /* by tables and graphs, which know its address */

    int home;            /* the stream that it was allocated for */
    struct arena *arena; /* of a tensor */
    CUmemGenericAllocationHandle handles[3];
    size_t handle_bytes[3];
    size_t handle_count; /* 0 if they were released as soon as they were mapped */
};

struct slice {
    struct buffer *buffer;
    size_t offset, bytes;
};

/* Addresses in device memory. They differ from run to run, so nothing else reads them. */
struct table {
    struct buffer *buffer;
    struct slice targets[MOST_INPUTS];
    size_t count;
};

struct operation {
    enum kind { BLEND, BLEND_MANY, BLEND_TABLE, COPY, FILL } kind;
    struct slice out, in[MOST_INPUTS];
    size_t inputs;
    enum blend_mode mode;
    struct buffer *table;
    size_t row_bytes, rows, out_pitch, in_pitch; /* of a copy or fill */
    unsigned value_bytes;                        /* of a fill */
    uint64_t salt;                               /* also a fill's value */
    uint64_t form;                               /* picks among the calls that would do */
    bool blocks;                                 /* by a call that takes no stream */
};

/* What a step may do, given the captures that other threads have open. */
enum permit {
    MAY_SUBMIT,      /* work for its streams, and nothing else */
    MAY_WAIT,        /* also allocate, free and wait for a stream, which global captures forbid */
    MAY_DRAIN,       /* also wait for the whole device, which any capture forbids */
    MAY_CAPTURE,     /* in thread-local or relaxed mode */
    MAY_CAPTURE_ALL, /* in global mode */
    PERMITS
};

struct worker {
    unsigned index;
    int device;
    uint64_t random, births, hash, bytes_checked;
    _Atomic uint64_t step;
    const char *_Atomic action;
    enum permit permit;

    CUstream streams[ALL_STREAMS];
    CUevent event;
    CUmemoryPool pools[2]; /* the device's default one, and its own */
    struct arena *arenas[STREAMS][2];
    struct buffer *buffers[BUFFERS];
    struct table tables[TABLES];
    struct graph *graphs[GRAPHS];

    uint64_t found_away[ROUTES]; /* how often a buffer was out of HBM when it was wanted */
    uint64_t replays;
};

/* ---- worker.c ---- */

static inline uint64_t below(struct worker *worker, uint64_t bound)
{
    return random_below(&worker->random, bound);
}

static inline bool one_in(struct worker *worker, uint64_t odds)
{
    return random_one_in(&worker->random, odds);
}

void *checked(void *allocated);
bool is_left_out(const char *name);
/* With --verbose, writes a line to stderr. */
void narrate(const struct worker *worker, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
_Noreturn void report_wrong(const struct worker *worker, const struct buffer *buffer,
                            const char *format, ...) __attribute__((format(printf, 3, 4)));

void worker_start(struct worker *worker);
void worker_finish(struct worker *worker);

/* Waits until no other thread has a permit that conflicts. A worker has one at a time. */
void permit_take(struct worker *worker, enum permit permit);
void permit_return(struct worker *worker);

void stream_follow(struct worker *worker, int stream, int other);
/* Makes `stream` wait for the work that a read, or a write, has to come after. */
void order_use(struct worker *worker, struct order *order, int stream, bool writes);
/* Returns when all work has finished. */
void order_wait(struct worker *worker, struct order *order);

/* ---- buffer.c ---- */

/* Holds garbage until it is overwritten. `arena` is for tensors, and NULL lets the worker choose.
 */
struct buffer *buffer_new(struct worker *worker, enum route route, size_t bytes, int stream,
                          struct arena *arena);
/* Needs MAY_DRAIN for managed and pinned memory, and otherwise MAY_WAIT. */
void buffer_free(struct worker *worker, struct buffer *buffer);
/* Frees the record and the shadow, and not the device's memory. */
void buffer_forget(struct buffer *buffer);
/* Moves the handles of a mapped buffer to another address. */
void buffer_remap(struct worker *worker, struct buffer *buffer);
/* Checks what the driver says about an address in it. */
void buffer_query(struct worker *worker, const struct buffer *buffer);
size_t random_size(struct worker *worker);

/* ---- operation.c ---- */

struct slice whole(struct buffer *buffer);
struct slice random_slice(struct worker *worker, struct buffer *buffer);
/* One of the worker's buffers, other than `except`; NULL if there is none. */
struct buffer *random_buffer(struct worker *worker, const struct buffer *except);

/* `source` may be NULL, or else is among the inputs. Kinds that lack an input become fills. */
struct operation random_operation(struct worker *worker, enum kind kind, struct buffer *out,
                                  struct buffer *source);
struct operation random_overwrite(struct worker *worker, struct buffer *out);
struct operation linear_copy(struct worker *worker, struct slice to, struct slice from);

void operation_order(struct worker *worker, const struct operation *operation, int stream);
void operation_submit(struct worker *worker, const struct operation *operation, int stream);
void operation_apply(const struct operation *operation);
/* The three above. */
void operation_perform(struct worker *worker, const struct operation *operation, int stream);
/* Adds to the holds of each buffer that it uses. */
void operation_hold(const struct operation *operation, int change);

/* ---- transfer.c: to and from pageable memory. All need MAY_WAIT. ---- */

void upload_exactly(struct worker *worker, struct buffer *to, const void *bytes, size_t size);
void upload_noise(struct worker *worker, struct buffer *to);
void check(struct worker *worker, struct slice slice);

/* ---- graph.c ---- */

/* These change the worker's permit as they need to. */
struct graph *graph_capture(struct worker *worker);
void graph_update(struct worker *worker, struct graph *graph);
void graph_replay(struct worker *worker, struct graph *graph, int stream);
/* Needs MAY_WAIT. */
void graph_destroy(struct worker *worker, struct graph *graph);

/* ---- action.c ---- */

void take_steps(struct worker *worker, uint64_t seed, uint64_t count);
/* Many cheap births, launches and deaths, which age tiershim's history as a long job would. */
void take_small_steps(struct worker *worker, uint64_t count);
/* Checks and frees everything; with `spares_first`, everything but the first buffer. */
void clear_away(struct worker *worker, bool spares_first);

#endif
