#include "tests/emu/core/capture.h"

#include "tests/emu/core/graph_memory.h"

#include <stdlib.h>
#include <utlist.h>

static struct emu_capture *captures;
static __thread enum emu_capture_mode thread_mode;

void emu_captured_free(struct emu_operation *operations)
{
    struct emu_operation *operation, *next;

    DL_FOREACH_SAFE (operations, operation, next) {
        if (emu_graph_memory_of(operation))
            emu_graph_memory_release(operation->graph_memory);
        free(operation);
    }
}

enum emu_status emu_capture_begin(struct emu_stream *stream, enum emu_capture_mode mode)
{
    static uint64_t last_id;

    if (stream->kind == EMU_LEGACY)
        return EMU_CAPTURE_FORBIDS;
    if (stream->capture)
        return EMU_WRONG_STATE;
    struct emu_capture *capture = emu_calloc(sizeof *capture);
    *capture = (struct emu_capture){
        .id = ++last_id, .mode = mode, .thread_id = emu_thread_id(), .origin = stream};
    DL_APPEND(captures, capture);
    stream->capture = capture;
    return EMU_OK;
}

static void discard(struct emu_capture *capture)
{
    struct emu_stream *stream;

    DL_FOREACH (capture->origin->context->streams, stream)
        if (stream->capture == capture)
            stream->capture = NULL;
    DL_DELETE(captures, capture);
    emu_captured_free(capture->operations);
    free(capture);
}

enum emu_status emu_capture_end(struct emu_stream *stream, struct emu_operation **operations)
{
    struct emu_capture *capture = stream->capture;

    if (!capture || capture->origin != stream)
        return EMU_WRONG_STATE;
    bool spoiled = capture->spoiled;
    if (!spoiled) {
        *operations = capture->operations;
        capture->operations = NULL;
    }
    discard(capture);
    return spoiled ? EMU_CAPTURE_INVALIDATED : EMU_OK;
}

void emu_capture_leave(struct emu_stream *stream)
{
    if (stream->capture && stream->capture->origin == stream)
        discard(stream->capture);
    stream->capture = NULL;
}

struct emu_capture *emu_capture_find(uint64_t id)
{
    struct emu_capture *capture;

    DL_SEARCH_SCALAR(captures, capture, id, id);
    return capture;
}

enum emu_status emu_capture_add(struct emu_capture *capture, const struct emu_operation *operation)
{
    if (capture->spoiled)
        return EMU_CAPTURE_INVALIDATED;
    struct emu_operation *clone = emu_operation_clone(operation);
    DL_APPEND(capture->operations, clone);
    if (emu_graph_memory_of(operation))
        emu_graph_memory_retain(operation->graph_memory);
    return EMU_OK;
}

bool emu_capture_blocks(const struct emu_stream *stream)
{
    const struct emu_stream *other;

    DL_FOREACH (stream->context->streams, other)
        if (stream->kind == EMU_LEGACY && other->kind == EMU_BLOCKING && other->capture)
            return true;
    return false;
}

enum emu_status emu_capture_spoil(struct emu_capture *capture, enum emu_status reason)
{
    capture->spoiled = true;
    return reason;
}

enum emu_capture_mode emu_capture_exchange_mode(enum emu_capture_mode mode)
{
    enum emu_capture_mode previous = thread_mode;

    thread_mode = mode;
    return previous;
}

static bool forbids_this_thread(const struct emu_capture *capture)
{
    if (thread_mode == EMU_CAPTURE_RELAXED || capture->mode == EMU_CAPTURE_RELAXED)
        return false;
    return capture->thread_id == emu_thread_id() ||
           (capture->mode == EMU_CAPTURE_GLOBAL && thread_mode == EMU_CAPTURE_GLOBAL);
}

enum emu_status emu_capture_check_unsafe_call(void)
{
    struct emu_capture *capture;
    enum emu_status status = EMU_OK;

    DL_FOREACH (captures, capture)
        if (forbids_this_thread(capture))
            status = emu_capture_spoil(capture, EMU_CAPTURE_FORBIDS);
    return status;
}
