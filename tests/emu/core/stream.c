#include "tests/emu/core/stream.h"

#include "tests/emu/core/capture.h"
#include "tests/emu/core/engine.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

static __thread bool on_stream_thread;
static struct emu_stream *retired_streams;
static uint64_t waits_ended;

uint64_t emu_thread_id(void)
{
    static uint64_t last_id;
    static __thread uint64_t id;

    if (!id)
        id = ++last_id;
    return id;
}

bool emu_on_stream_thread(void)
{
    return on_stream_thread;
}

uint64_t emu_waits_ended(void)
{
    return waits_ended;
}

static enum emu_status health(const struct emu_context *context)
{
    return context->faulted ? EMU_FAULT : EMU_OK;
}

/* ---- Marks ---- */

static struct emu_mark end_of(struct emu_stream *stream)
{
    return (struct emu_mark){stream, stream->submitted};
}

static bool is_reached(struct emu_mark mark)
{
    return mark.stream->finished >= mark.count;
}

void emu_mark_wait(struct emu_mark mark)
{
    while (!is_reached(mark))
        emu_wait();
}

/* ---- A stream's thread ---- */

/* Only some operations are delayed, so that streams sometimes overtake the program and each other.
 */
static void jitter(struct emu_stream *stream)
{
    uint64_t most_us = emu_settings()->jitter_us;

    if (!most_us || rand_r(&stream->jitter_state) % 2)
        return;
    useconds_t delay_us = (useconds_t)((uint64_t)rand_r(&stream->jitter_state) % (most_us + 1));
    emu_unlock();
    usleep(delay_us);
    emu_lock();
}

static void run_first(struct emu_stream *stream)
{
    struct emu_operation *operation = stream->queue;

    emu_engine_begin(stream);
    jitter(stream);
    if (!stream->context->faulted)
        emu_operation_run(stream->context, operation);
    jitter(stream); /* with its memory still held, as if it ran for longer */
    emu_let_go();
    DL_DELETE(stream->queue, operation);
    free(operation);
    stream->finished++;
    emu_engine_end(stream);
    emu_wake();
}

static void retire(struct emu_stream *stream)
{
    DL_DELETE(stream->context->streams, stream);
    DL_APPEND(retired_streams, stream);
    emu_wake();
}

static void *serve(void *argument)
{
    struct emu_stream *stream = argument;

    on_stream_thread = true;
    emu_lock();
    while (stream->queue || !stream->destroyed) {
        if (stream->queue)
            run_first(stream);
        else
            emu_wait();
    }
    retire(stream);
    emu_unlock();
    return NULL;
}

static void start_thread(struct emu_stream *stream)
{
    sigset_t blocked, saved;
    pthread_t thread;

    /* The program's signals are for its own threads. */
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &saved);
    if (pthread_create(&thread, NULL, serve, stream) != 0) {
        emu_complain("cannot start a thread for a stream");
        abort();
    }
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    /* Or it would bear the name of whichever thread first used the stream. */
    pthread_setname_np(thread, "emu-stream");
    pthread_detach(thread);
    stream->has_thread = true;
}

/* ---- Streams ---- */

struct emu_stream *emu_stream_create(struct emu_context *context, enum emu_stream_kind kind)
{
    static unsigned created;
    struct emu_stream *stream = emu_calloc(sizeof *stream);

    stream->context = context;
    stream->kind = kind;
    stream->jitter_state = (unsigned)emu_settings()->seed * 2654435761U + created++;
    stream->id = created;
    DL_APPEND(context->streams, stream);
    return stream;
}

struct emu_stream *emu_stream_default(struct emu_context *context, bool per_thread)
{
    struct emu_stream *stream;

    DL_FOREACH (context->streams, stream)
        if (per_thread ? stream->thread_id == emu_thread_id() : stream->kind == EMU_LEGACY)
            return stream;
    stream = emu_stream_create(context, per_thread ? EMU_BLOCKING : EMU_LEGACY);
    stream->thread_id = per_thread ? emu_thread_id() : 0;
    return stream;
}

void emu_stream_destroy(struct emu_stream *stream)
{
    if (stream->destroyed)
        return;
    emu_capture_leave(stream);
    stream->destroyed = true;
    if (!stream->has_thread)
        retire(stream);
    emu_wake();
}

static void enqueue(struct emu_stream *stream, const struct emu_operation *operation)
{
    struct emu_operation *clone = emu_operation_clone(operation);

    if (!stream->has_thread)
        start_thread(stream);
    DL_APPEND(stream->queue, clone);
    stream->submitted++;
    emu_wake();
}

static void order_after(struct emu_stream *stream, struct emu_mark mark)
{
    if (!is_reached(mark))
        enqueue(stream, &(struct emu_operation){.kind = EMU_WAIT, .wait = mark});
}

static bool synchronizes_with(const struct emu_stream *a, const struct emu_stream *b)
{
    return a->kind != b->kind && a->kind != EMU_NON_BLOCKING && b->kind != EMU_NON_BLOCKING;
}

/* Comes before any use of a stream that is not capturing. */
static enum emu_status order_implicitly(struct emu_stream *stream)
{
    struct emu_stream *other;

    DL_FOREACH (stream->context->streams, other) {
        if (!synchronizes_with(stream, other))
            continue;
        if (other->capture)
            return emu_capture_spoil(other->capture, EMU_CAPTURE_IMPLICIT);
        order_after(stream, end_of(other));
    }
    return health(stream->context);
}

enum emu_status emu_stream_submit(struct emu_stream *stream, const struct emu_operation *operation)
{
    if (stream->capture)
        return emu_capture_add(stream->capture, operation);
    if (!emu_operation_is_valid(stream->context, operation))
        return EMU_INVALID;
    EMU_TRY(order_implicitly(stream));
    enqueue(stream, operation);
    return EMU_OK;
}

enum emu_status emu_stream_drain(struct emu_stream *stream)
{
    emu_mark_wait(end_of(stream));
    return health(stream->context);
}

enum emu_status emu_stream_check(struct emu_stream *stream, bool wait)
{
    if (stream->capture)
        return emu_capture_spoil(stream->capture, EMU_CAPTURE_FORBIDS);
    EMU_TRY(emu_capture_check_unsafe_call());
    EMU_TRY(order_implicitly(stream));
    if (!wait)
        return stream->queue ? EMU_PENDING : EMU_OK;
    EMU_TRY(emu_stream_drain(stream));
    waits_ended++;
    return EMU_OK;
}

/* ---- Events ---- */

static void finish_event(void *object)
{
    free(((struct emu_event *)object)->marks);
}

const struct emu_class emu_event_class = {sizeof(struct emu_event), finish_event};

static void reset_event(struct emu_event *event, size_t mark_count)
{
    free(event->marks);
    event->marks = emu_calloc((mark_count + 1) * sizeof *event->marks);
    event->mark_count = 0;
    event->capture_id = 0;
}

static void mark_all_streams(struct emu_event *event)
{
    struct emu_stream *stream;
    size_t count;

    DL_COUNT(event->context->streams, stream, count);
    reset_event(event, count);
    DL_FOREACH (event->context->streams, stream)
        event->marks[event->mark_count++] = end_of(stream);
}

/* Takes the marks over, since the event may be recorded again or destroyed during the wait. */
static void wait_and_free(struct emu_mark *marks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        emu_mark_wait(marks[i]);
    free(marks);
}

enum emu_status emu_event_record(struct emu_event *event, struct emu_stream *stream)
{
    if (!stream->capture)
        EMU_TRY(order_implicitly(stream));
    reset_event(event, 1);
    if (stream->capture)
        event->capture_id = stream->capture->id;
    else
        event->marks[event->mark_count++] = end_of(stream);
    return EMU_OK;
}

static enum emu_status check_not_capturing(const struct emu_context *context)
{
    struct emu_stream *stream;
    enum emu_status status = health(context);

    DL_FOREACH (context->streams, stream)
        if (stream->capture)
            status = emu_capture_spoil(stream->capture, EMU_CAPTURE_FORBIDS);
    return status;
}

enum emu_status emu_event_record_context(struct emu_event *event)
{
    EMU_TRY(check_not_capturing(event->context));
    mark_all_streams(event);
    return EMU_OK;
}

enum emu_status emu_event_check(const struct emu_event *event, bool wait)
{
    const struct emu_context *context = event->context;
    struct emu_capture *capture = emu_capture_find(event->capture_id);

    if (capture)
        return emu_capture_spoil(capture, EMU_CAPTURED_EVENT);
    EMU_TRY(emu_capture_check_unsafe_call());
    EMU_TRY(health(context));
    for (size_t i = 0; i < event->mark_count; i++) {
        if (is_reached(event->marks[i]))
            continue;
        if (!wait)
            return EMU_PENDING;
        size_t bytes = event->mark_count * sizeof *event->marks;
        wait_and_free(memcpy(emu_calloc(bytes), event->marks, bytes), event->mark_count);
        break;
    }
    waits_ended += wait;
    return health(context);
}

enum emu_status emu_stream_wait_event(struct emu_stream *stream, const struct emu_event *event)
{
    struct emu_capture *capture = emu_capture_find(event->capture_id);

    if (stream->capture && stream->capture != capture && (capture || event->mark_count))
        return emu_capture_spoil(stream->capture, EMU_CAPTURE_ISOLATION);
    if (capture) {
        if (stream->kind == EMU_LEGACY)
            return emu_capture_spoil(capture, EMU_CAPTURE_IMPLICIT);
        stream->capture = capture;
    }
    if (stream->capture)
        return EMU_OK;
    EMU_TRY(order_implicitly(stream));
    for (size_t i = 0; i < event->mark_count; i++)
        order_after(stream, event->marks[i]);
    return EMU_OK;
}

/* ---- Contexts ---- */

void emu_context_fault(struct emu_context *context, struct emu_range range, const char *why)
{
    if (context->faulted)
        return;
    context->faulted = true;
    emu_figures.faults++;
    emu_complain("device %d faulted: the range of %" PRIu64 " bytes at 0x%" PRIx64 " %s",
                 context->device, range.bytes, range.address, why);
}

enum emu_status emu_context_drain(struct emu_context *context)
{
    struct emu_event all = {.context = context};

    EMU_TRY(health(context));
    mark_all_streams(&all);
    wait_and_free(all.marks, all.mark_count);
    waits_ended++;
    return health(context);
}

enum emu_status emu_context_synchronize(struct emu_context *context)
{
    EMU_TRY(check_not_capturing(context));
    return emu_context_drain(context);
}

void emu_context_end(struct emu_context *context)
{
    struct emu_stream *stream, *next;

    context->active = false;
    DL_FOREACH_SAFE (context->streams, stream, next)
        emu_stream_destroy(stream);
    while (context->streams)
        emu_wait();
    emu_object_delete_owned(context);
    *context = (struct emu_context){.device = context->device};
}
