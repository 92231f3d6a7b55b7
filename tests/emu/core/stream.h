/* Contexts, their streams, and events. Each stream is a thread that runs operations in order.
 *
 * The structs of contexts and streams are never freed, so that marks and waiters need no counts. */
#ifndef TS_TESTS_EMU_CORE_STREAM_H
#define TS_TESTS_EMU_CORE_STREAM_H

#include "tests/emu/core/operation.h"

struct emu_context {
    int device;
    bool active;
    bool faulted;
    struct emu_context *peers[EMU_MAX_DEVICES]; /* whose plain allocations its kernels may use */
    struct emu_stream *streams;
};

enum emu_stream_kind {
    EMU_LEGACY, /* waits for every blocking stream of its context, and they for it */
    EMU_BLOCKING,
    EMU_NON_BLOCKING
};

struct emu_stream {
    struct emu_context *context;
    enum emu_stream_kind kind;
    uint64_t id;        /* never reused */
    uint64_t thread_id; /* of the thread whose default stream it is, or 0 */
    struct emu_capture *capture;

    struct emu_operation *queue; /* the first is running */
    uint64_t submitted, finished;
    bool has_thread, destroyed;
    unsigned jitter_state;
    struct emu_stream *prev, *next;
};

struct emu_event {
    struct emu_context *context;
    struct emu_mark *marks;
    size_t mark_count;
    uint64_t capture_id; /* of the capture it was last recorded in, or 0 */
};

/* Never 0, and never reused. */
uint64_t emu_thread_id(void);
/* True in a kernel or host callback. */
bool emu_on_stream_thread(void);
/* How many waits for a stream, an event or a context have come to an end. */
uint64_t emu_waits_ended(void);

/* ---- Contexts ---- */

/* Makes the context lost until it is ended, and says why on stderr. */
void emu_context_fault(struct emu_context *context, struct emu_range range, const char *why);
/* Waits for all its streams. */
enum emu_status emu_context_synchronize(struct emu_context *context);
/* The same, but it spoils no capture. */
enum emu_status emu_context_drain(struct emu_context *context);
/* Waits for its work, deletes what it owns, and leaves it inactive. */
void emu_context_end(struct emu_context *context);

/* ---- Streams ---- */

struct emu_stream *emu_stream_create(struct emu_context *context, enum emu_stream_kind kind);
/* The legacy stream, or the calling thread's own. */
struct emu_stream *emu_stream_default(struct emu_context *context, bool per_thread);
/* Returns at once. What was submitted still runs. */
void emu_stream_destroy(struct emu_stream *stream);

/* Queues or captures a clone of the operation. */
enum emu_status emu_stream_submit(struct emu_stream *stream, const struct emu_operation *operation);
/* Waits for what has been submitted, with none of the checks of emu_stream_check. */
enum emu_status emu_stream_drain(struct emu_stream *stream);
/* EMU_PENDING if it is busy and `wait` is false. */
enum emu_status emu_stream_check(struct emu_stream *stream, bool wait);

void emu_mark_wait(struct emu_mark mark);

/* ---- Events ---- */

extern const struct emu_class emu_event_class;

enum emu_status emu_event_record(struct emu_event *event, struct emu_stream *stream);
/* Records the present end of every stream of the event's context. */
enum emu_status emu_event_record_context(struct emu_event *event);
enum emu_status emu_event_check(const struct emu_event *event, bool wait);
enum emu_status emu_stream_wait_event(struct emu_stream *stream, const struct emu_event *event);

#endif
