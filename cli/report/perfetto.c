#include "cli/report/perfetto.h"

#include <inttypes.h>

static uint64_t microseconds(uint64_t ns)
{
    return ns / 1000;
}

static void open_event(struct ts_perfetto *perfetto, const char *phase, const char *name,
                       uint64_t time_ns)
{
    ts_json_open(&perfetto->json, NULL, '{');
    ts_json_text(&perfetto->json, "ph", phase);
    ts_json_text(&perfetto->json, "name", name);
    ts_json_number(&perfetto->json, "pid", perfetto->process);
    ts_json_number(&perfetto->json, "ts", microseconds(time_ns));
}

static void open_arguments(struct ts_perfetto *perfetto)
{
    ts_json_open(&perfetto->json, "args", '{');
}

static void close_event(struct ts_perfetto *perfetto)
{
    ts_json_close(&perfetto->json, '}');
    ts_json_close(&perfetto->json, '}');
}

static void put_address(struct ts_perfetto *perfetto, uint64_t address)
{
    char text[24];

    snprintf(text, sizeof text, "%#" PRIx64, address);
    ts_json_text(&perfetto->json, "address", text);
}

/* Frees `name`. A thread of 0 stands for the process. */
static void put_name(struct ts_perfetto *perfetto, uint64_t thread, char *name)
{
    open_event(perfetto, "M", thread ? "thread_name" : "process_name", 0);
    ts_json_number(&perfetto->json, "tid", thread);
    open_arguments(perfetto);
    ts_json_text(&perfetto->json, "name", name);
    close_event(perfetto);
    free(name);
}

/* Each track is a thread to Perfetto, which wants their numbers apart between processes. */
static uint64_t thread_of(struct ts_perfetto *perfetto, int device, unsigned track)
{
    static const char *const names[] = {"waits for memory", "program's calls", "drops and maps"};
    uint64_t thread =
        ((perfetto->process + 64) * TS_MAX_DEVICES + (uint64_t)device) * TS_TRACKS + track;

    if (perfetto->is_named[device][track])
        return thread;
    perfetto->is_named[device][track] = true;
    put_name(perfetto, thread,
             track >= TS_TRACK_WAITS
                 ? ts_format("device %d: %s", device, names[track - TS_TRACK_WAITS])
                 : ts_format("device %d: %s to %s", device, ts_tier_name(track / TS_TIER_COUNT),
                             ts_tier_name(track % TS_TIER_COUNT)));
    return thread;
}

/* Leaves the event open, for its arguments. */
static void open_slice(struct ts_perfetto *perfetto, const struct ts_event *event, unsigned track,
                       const char *name)
{
    uint64_t thread = thread_of(perfetto, event->record->device, track);
    bool is_instant = track == TS_TRACK_PROGRAM || track == TS_TRACK_PAGER;

    open_event(perfetto, is_instant ? "i" : "X", name, event->begin_ns);
    ts_json_number(&perfetto->json, "tid", thread);
    if (!is_instant)
        ts_json_number(&perfetto->json, "dur",
                       microseconds(event->end_ns) - microseconds(event->begin_ns));
    open_arguments(perfetto);
}

static void put_range(struct ts_perfetto *perfetto, const struct ts_event *event, unsigned track,
                      const char *name)
{
    open_slice(perfetto, event, track, name);
    ts_json_number(&perfetto->json, "bytes", event->record->span.bytes);
    put_address(perfetto, event->record->span.address);
    close_event(perfetto);
}

static void put_counter(struct ts_perfetto *perfetto, const struct ts_event *event,
                        const char *name, const char *series, uint64_t value)
{
    open_event(perfetto, "C", name, event->end_ns);
    open_arguments(perfetto);
    ts_json_number(&perfetto->json, series, value);
    close_event(perfetto);
}

/* Lifetimes overlap without nesting, which only asynchronous events may. */
static void put_lifetime(struct ts_perfetto *perfetto, const struct ts_event *event)
{
    const struct ts_live_allocation *allocation = event->allocation;
    bool begins = event->record->type == TS_RECORD_ALLOCATION;

    open_event(perfetto, begins ? "b" : "e", allocation->stack->line->name, event->end_ns);
    ts_json_text(&perfetto->json, "cat", "allocation");
    ts_json_open(&perfetto->json, "id2", '{');
    ts_json_number(&perfetto->json, "local", allocation->serial);
    ts_json_close(&perfetto->json, '}');
    open_arguments(perfetto);
    if (begins) {
        ts_json_number(&perfetto->json, "bytes", allocation->bytes);
        put_address(perfetto, allocation->span.address);
        ts_json_text(&perfetto->json, "tier", ts_tier_name(event->record->tier));
        ts_json_text(&perfetto->json, "rule", allocation->rule->name);
    }
    close_event(perfetto);
}

void ts_perfetto_add(struct ts_perfetto *perfetto, const struct ts_event *event)
{
    const struct ts_trace_record *record = event->record;

    switch (record->type) {
    case TS_RECORD_ALLOCATION:
    case TS_RECORD_FREE:
        if (event->allocation)
            put_lifetime(perfetto, event);
        break;
    case TS_RECORD_HELD:
    case TS_RECORD_PINNED:
        put_counter(perfetto, event,
                    record->type == TS_RECORD_HELD ? "bytes in" : "bytes pinned for",
                    ts_tier_name(record->tier), event->level);
        break;
    case TS_RECORD_TENSOR:
        perfetto->tensor_bytes += (uint64_t)record->change;
        put_counter(perfetto, event, "bytes in", "live tensors",
                    (int64_t)perfetto->tensor_bytes < 0 ? 0 : perfetto->tensor_bytes);
        break;
    case TS_RECORD_MOVE:
        put_range(perfetto, event, record->from * TS_TIER_COUNT + record->to, "move");
        break;
    case TS_RECORD_UNCHANGED:
        put_range(perfetto, event, TS_TRACK_PAGER, "evict unchanged");
        break;
    case TS_RECORD_STAYED:
        put_range(perfetto, event, TS_TRACK_PAGER, "written ahead");
        break;
    case TS_RECORD_DROP:
    case TS_RECORD_IN_PLACE:
        put_range(perfetto, event, TS_TRACK_PAGER,
                  record->type == TS_RECORD_DROP ? "drop" : "map in place");
        break;
    case TS_RECORD_WAIT:
        open_slice(perfetto, event, TS_TRACK_WAITS, "wait");
        close_event(perfetto);
        break;
    case TS_RECORD_COPY:
        open_slice(perfetto, event, TS_TRACK_PROGRAM, "copy");
        ts_json_number(&perfetto->json, "bytes", record->span.bytes);
        ts_json_text(&perfetto->json, "from", ts_tier_name(record->from));
        ts_json_text(&perfetto->json, "to", ts_tier_name(record->to));
        close_event(perfetto);
        break;
    case TS_RECORD_WORK:
        if (record->work.is_kernel) {
            open_slice(perfetto, event, TS_TRACK_PROGRAM, "launch");
            close_event(perfetto);
        }
        break;
    default:
        break;
    }
}

void ts_perfetto_begin(struct ts_perfetto *perfetto, FILE *out)
{
    /* Perfetto 52 refuses a file in which a text ends in an escaped backslash. */
    *perfetto = (struct ts_perfetto){.json = {.out = out, .spells_backslash = true}};
    ts_json_open(&perfetto->json, NULL, '{');
    ts_json_text(&perfetto->json, "displayTimeUnit", "ms");
    ts_json_open(&perfetto->json, "traceEvents", '[');
}

void ts_perfetto_begin_process(struct ts_perfetto *perfetto, const struct ts_log *log)
{
    *perfetto = (struct ts_perfetto){.json = perfetto->json, .process = perfetto->process + 1};
    put_name(perfetto, 0, ts_process_name(log));
}

void ts_perfetto_end(struct ts_perfetto *perfetto)
{
    ts_json_close(&perfetto->json, ']');
    ts_json_close(&perfetto->json, '}');
}
