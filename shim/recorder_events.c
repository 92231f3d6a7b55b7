#include "shim/recorder_events.h"

#include "shim/recorder.h"
#include "shim/thread.h"

#define KEEP(record_type, ...) \
    ts_recorder_keep(&(struct ts_trace_record){.type = (record_type), __VA_ARGS__})

static __thread uint64_t next_site __attribute__((tls_model("initial-exec")));

static uint64_t since(uint64_t started)
{
    uint64_t now = ts_now();

    return now > started ? now - started : 0;
}

void ts_record_device(int device, int ordinal, const char *vendor,
                      const struct ts_device_facts *facts, uint64_t hbm_limit)
{
    KEEP(TS_RECORD_DEVICE, .device = device,
         .facts = {.vendor = vendor,
                   .name = facts->name,
                   .total_bytes = facts->total_bytes,
                   .granularity = facts->granularity,
                   .hbm_limit = hbm_limit,
                   .numa_node = facts->numa_node,
                   .can_remap = facts->can_remap,
                   .can_map_host = facts->can_map_host,
                   .renumbered_by = device - ordinal});
}

void ts_record_site(const char *frames)
{
    next_site = frames ? ts_recorder_keep_site(frames) : 0;
}

void ts_record_allocation(int device, struct ts_span span, enum ts_tier tier, enum ts_route route,
                          bool managed, const char *rule)
{
    KEEP(TS_RECORD_ALLOCATION, .device = device, .span = span, .tier = tier,
         .allocation = {.route = route, .managed = managed, .rule = rule, .site = next_site});
    next_site = 0;
}

void ts_record_free(int device, struct ts_span span)
{
    KEEP(TS_RECORD_FREE, .device = device, .span = span);
}

void ts_record_block(int device, uint64_t address, int64_t change, enum ts_tier tier,
                     enum ts_route route, bool in_pieces, bool is_kept, uint64_t handle)
{
    KEEP(TS_RECORD_BLOCK, .device = device, .span = {.address = address}, .change = change,
         .tier = tier, .block = {route, in_pieces, is_kept, handle});
}

void ts_record_room(int device, uint64_t bytes)
{
    KEEP(TS_RECORD_ROOM, .device = device, .span = {.bytes = bytes});
}

void ts_record_held(enum ts_tier tier, int64_t change)
{
    KEEP(TS_RECORD_HELD, .tier = tier, .change = change);
}

void ts_record_pinned(enum ts_tier tier, int64_t change)
{
    KEEP(TS_RECORD_PINNED, .tier = tier, .change = change);
}

void ts_record_copy(int device, enum ts_tier from, enum ts_tier to, uint64_t bytes)
{
    KEEP(TS_RECORD_COPY, .device = device, .from = from, .to = to, .span = {.bytes = bytes});
}

void ts_record_move(int device, enum ts_tier from, enum ts_tier to, struct ts_span span,
                    uint64_t started)
{
    KEEP(TS_RECORD_MOVE, .device = device, .from = from, .to = to, .span = span,
         .duration_ns = since(started));
}

void ts_record_unchanged(int device, enum ts_tier tier, struct ts_span span)
{
    KEEP(TS_RECORD_UNCHANGED, .device = device, .tier = tier, .span = span);
}

void ts_record_stay(int device, enum ts_tier tier, struct ts_span span)
{
    KEEP(TS_RECORD_STAYED, .device = device, .tier = tier, .span = span);
}

void ts_record_drop(int device, struct ts_span span)
{
    KEEP(TS_RECORD_DROP, .device = device, .span = span);
}

void ts_record_in_place(int device, struct ts_span span)
{
    KEEP(TS_RECORD_IN_PLACE, .device = device, .span = span);
}

void ts_record_wait(int device, uint64_t started)
{
    KEEP(TS_RECORD_WAIT, .device = device, .duration_ns = since(started));
}

void ts_record_work(int device, const void *stream, bool is_kernel, const struct ts_span *uses,
                    size_t count)
{
    ts_recorder_count_work(is_kernel);
    if (ts_recording_fully())
        KEEP(TS_RECORD_WORK, .device = device,
             .work = {.stream = (uintptr_t)stream,
                      .is_kernel = is_kernel,
                      .uses = uses,
                      .use_count = count});
}

void ts_record_paced_work(int device, const struct ts_work *work, const struct ts_span *uses,
                          size_t count, uint64_t called, bool is_followed)
{
    ts_recorder_count_work(work->is_kernel);
    if (ts_recording_fully())
        KEEP(TS_RECORD_WORK, .device = device, .duration_ns = since(called),
             .work = {.stream = (uintptr_t)work->stream,
                      .is_kernel = work->is_kernel,
                      .uses = uses,
                      .use_count = count,
                      .is_minor = work->is_minor,
                      .arguments_unknown = work->arguments_unknown,
                      .is_graph = work->graph,
                      .is_followed = is_followed});
}

void ts_record_finished(int device, uint64_t count)
{
    KEEP(TS_RECORD_FINISHED, .device = device, .finished = count);
}

void ts_record_sync(uint64_t started)
{
    KEEP(TS_RECORD_SYNC, .duration_ns = since(started));
}

void ts_record_tensor(int device, uint64_t address, int64_t bytes)
{
    if (ts_recording_fully())
        KEEP(TS_RECORD_TENSOR, .device = device, .span = {.address = address}, .change = bytes);
}
