#include "cli/replay/job.h"

#include "cli/model/spans.h"
#include "cli/progress.h"
#include "cli/replay/median.h"
#include "cli/replay/period.h"
#include "cli/replay/timing.h"
#include "cli/trace_reader.h"
#include "config/values.h"
#include "policy/queues.h"
#include "shim/process.h"

#include <string.h>
#include <sys/stat.h>

/* Beyond these, sums could overflow and a ledger would not fit this machine. */
#define MOST_ALLOCATED (TS_GIB(1) << 14)
#define LONGEST_RUN_NS (UINT64_C(1) << 56)
#define MOST_EVENTS (UINT32_MAX / 2)
/* A copy whose call takes this long has waited for the device. */
#define BLOCKING_CALL TS_US(100)
#define RECORDS_PER_UPDATE 65536

struct live_block {
    struct ts_span span;
    uint32_t index;
};

/* A block is one of these until a tensor is born in it. */
struct live_tensor {
    struct ts_span span;
    bool is_block;
    struct ts_rhythm rhythm;
};

struct reading {
    struct ts_job *job;
    const char *problem;
    struct ts_spans blocks, tensors;
    struct ts_spans written_ahead; /* pieces, until they leave */
    uint64_t allocated, live;
    bool has_run_short, has_pooled, has_block_records;

    uint64_t host_clock; /* the end of the host's last event, and its waits for memory since */
    TS_ARRAY(struct ts_launch_times) launches;
    TS_ARRAY(uint32_t) followed;
    size_t followed_finished;
    TS_ARRAY(struct ts_wait_times) waits;
    ts_timed_moves moves[TS_DIRECTIONS];
    ts_rhythms rhythms;
};

static bool has_memory(struct reading *reading, bool succeeded)
{
    if (!succeeded)
        reading->problem = "out of memory";
    return succeeded;
}

#define PUSH(array, ...) has_memory(reading, TS_ARRAY_PUSH(array, __VA_ARGS__))

static uint32_t launches_so_far(const struct reading *reading)
{
    return (uint32_t)reading->job->launches.count;
}

static void add_event(struct reading *reading, uint64_t time, enum ts_job_event_kind kind,
                      uint32_t index, struct ts_span tensor)
{
    PUSH(reading->job->events,
         (struct ts_job_event){kind, index, tensor, ts_less(time, reading->host_clock)});
    reading->host_clock = time;
}

static void add_wait(struct reading *reading, uint64_t began, uint64_t ended)
{
    /* Where threads wait side by side, only the time since the other's last event counts. */
    began = ts_min(ts_max(began, reading->host_clock), ended);
    PUSH(reading->waits, (struct ts_wait_times){reading->job->events.count, began, ended});
    add_event(reading, began, TS_JOB_SYNC, launches_so_far(reading), (struct ts_span){0});
    reading->host_clock = ended;
}

static uint32_t block_at(struct reading *reading, uint64_t address)
{
    const struct live_block *block = ts_spans_at(&reading->blocks, address);

    return block ? block->index : TS_NO_BLOCK;
}

/* ---- Tensors ---- */

static void end_tensors_in(struct reading *reading, struct ts_span span)
{
    TS_FOR_SPANS (struct live_tensor, tensor, &reading->tensors, span) {
        reading->live -= tensor->span.bytes;
        has_memory(reading,
                   ts_rhythms_keep(&reading->rhythms, &tensor->rhythm, launches_so_far(reading)));
        ts_spans_remove(&reading->tensors, tensor);
    }
}

static void begin_tensor(struct reading *reading, struct ts_span span, bool is_block)
{
    end_tensors_in(reading, span);

    struct live_tensor *tensor = ts_spans_add(&reading->tensors, span);

    if (!has_memory(reading, tensor))
        return;
    tensor->is_block = is_block;
    tensor->rhythm.bytes = span.bytes;
    reading->live += span.bytes;
}

/* A pool and a framework may both report the same tensor. */
static void see_tensor(struct reading *reading, const struct ts_trace_record *record)
{
    uint32_t block = block_at(reading, record->span.address);
    const struct live_tensor *known = ts_spans_at(&reading->tensors, record->span.address);
    bool is_known = known && !known->is_block && known->span.address == record->span.address;
    bool is_birth = record->change > 0;

    if (block == TS_NO_BLOCK || is_known == is_birth || !ts_span_is_sound(record->span))
        return;

    struct ts_span span = is_birth ? record->span : known->span;

    add_event(reading, record->time_ns, is_birth ? TS_JOB_BIRTH : TS_JOB_DEATH, block, span);
    reading->job->blocks.at[block].has_tensors = reading->job->has_tensors = true;
    if (is_birth)
        begin_tensor(reading, span, false);
    else
        end_tensors_in(reading, span);
}

/* ---- Blocks ---- */

static void end_block(struct reading *reading, struct live_block *block, uint64_t time)
{
    add_event(reading, time, TS_JOB_FREE, block->index, (struct ts_span){0});
    reading->job->blocks.at[block->index].freed_at = launches_so_far(reading);
    reading->allocated -= block->span.bytes;
    end_tensors_in(reading, block->span);
    ts_spans_remove(&reading->blocks, block);
}

static uint32_t mapping_at(struct reading *reading, uint64_t address)
{
    uint32_t index = block_at(reading, address);

    return index != TS_NO_BLOCK && reading->job->blocks.at[index].route == TS_ROUTE_MAPPED
               ? index
               : TS_NO_BLOCK;
}

static void begin_block(struct reading *reading, struct ts_job_block block, uint64_t time)
{
    struct ts_job *job = reading->job;
    bool is_mapping = block.route == TS_ROUTE_MAPPED;

    if (!block.span.bytes)
        return;
    if (block.span.bytes > MOST_ALLOCATED - reading->allocated ||
        block.span.address > UINT64_MAX - 2 * MOST_ALLOCATED) {
        reading->problem = "its allocations are larger than any device's, so it must be damaged";
        return;
    }
    TS_FOR_SPANS (struct live_block, stale, &reading->blocks, block.span)
        end_block(reading, stale, time);
    block.before = is_mapping ? mapping_at(reading, block.span.address - 1) : TS_NO_BLOCK;
    block.after = is_mapping ? mapping_at(reading, ts_span_end(block.span)) : TS_NO_BLOCK;
    block.made_at = launches_so_far(reading);
    block.freed_at = UINT32_MAX;

    struct live_block *live =
        PUSH(job->blocks, block) ? ts_spans_add(&reading->blocks, block.span) : NULL;

    if (!has_memory(reading, live))
        return;
    live->index = (uint32_t)job->blocks.count - 1;
    add_event(reading, time, TS_JOB_ALLOCATE, live->index, (struct ts_span){0});
    job->peak_allocated = ts_max(job->peak_allocated, reading->allocated += block.span.bytes);
    job->used_cxl |= block.tier == TS_TIER_CXL;
    begin_tensor(reading, block.span, true);
}

static void see_allocation(struct reading *reading, const struct ts_trace_record *record)
{
    struct ts_job *job = reading->job;
    bool is_ours = record->allocation.managed, had_rule = *record->allocation.rule;

    if (record->allocation.route > TS_ROUTE_PITCHED) {
        reading->has_pooled |= is_ours;
        job->unreplayed += is_ours ? 0 : ts_min(record->span.bytes, MOST_ALLOCATED);
        return;
    }
    /* Without a rule, memory of ours that starts in host is a block whose first piece is in place.
     */
    begin_block(
        reading,
        (struct ts_job_block){
            .span = record->span,
            .route = record->allocation.route,
            .site = record->allocation.site <= job->sites.count ? record->allocation.site : 0,
            .tier = record->tier == TS_TIER_CPU ? TS_TIER_HBM : record->tier,
            .was_placed = !is_ours || (had_rule && record->tier != TS_TIER_HBM),
            .had_rule = had_rule,
            .was_chosen = strcmp(record->allocation.rule, "[tiershim.h]") == 0,
        },
        record->time_ns);
}

/* The vendor's free waits for the device, and so does ours. */
static void see_free(struct reading *reading, const struct ts_trace_record *record)
{
    struct live_block *block = ts_spans_at(&reading->blocks, record->span.address);

    if (!block || block->span.address != record->span.address ||
        reading->job->blocks.at[block->index].route > TS_ROUTE_PITCHED)
        return;
    add_wait(reading, 0, record->time_ns);
    end_block(reading, block, record->time_ns);
}

static void see_block(struct reading *reading, const struct ts_trace_record *record)
{
    struct live_block *block = ts_spans_at(&reading->blocks, record->span.address);

    reading->has_block_records = true;
    if (record->change > 0)
        begin_block(reading,
                    (struct ts_job_block){.span = record->span,
                                          .route = record->block.route,
                                          .tier = record->tier ?: TS_TIER_HBM,
                                          .was_placed = !record->block.in_pieces,
                                          .is_never_paged = record->block.is_kept},
                    record->time_ns);
    else if (block)
        end_block(reading, block, record->time_ns);
}

/* ---- Work ---- */

static void see_use(struct reading *reading, struct ts_span use)
{
    struct ts_job *job = reading->job;
    uint32_t block = block_at(reading, use.address), launch = launches_so_far(reading) + 1;
    struct live_tensor *tensor = ts_spans_at(&reading->tensors, use.address);

    if (block != TS_NO_BLOCK && PUSH(job->uses, use) && PUSH(job->used_blocks, block) && tensor)
        has_memory(reading, ts_rhythm_use(&tensor->rhythm, launch));
}

static void see_work(struct reading *reading, const struct ts_trace_record *record)
{
    struct ts_job *job = reading->job;
    uint64_t call_ns = ts_min(record->duration_ns, record->time_ns);
    size_t first_use = job->uses.count;

    if (!record->work.is_kernel && call_ns >= BLOCKING_CALL) {
        add_wait(reading, record->time_ns - call_ns, record->time_ns);
        call_ns = 0;
    }
    for (size_t i = 0; i < record->work.use_count; i++)
        see_use(reading, record->work.uses[i]);
    if (record->work.is_followed)
        PUSH(reading->followed, launches_so_far(reading));
    PUSH(reading->launches,
         (struct ts_launch_times){job->events.count, record->time_ns, call_ns, 0});
    add_event(reading, record->time_ns, TS_JOB_LAUNCH, launches_so_far(reading),
              (struct ts_span){0});
    PUSH(job->launches, (struct ts_job_launch){.first_use = first_use,
                                               .use_count = (uint32_t)(job->uses.count - first_use),
                                               .is_minor = record->work.is_minor,
                                               .names_everything = record->work.arguments_unknown,
                                               .was_fenced = reading->has_run_short});
    job->has_graphs |= record->work.is_graph;
    job->peak_live = ts_max(job->peak_live, reading->live);
}

static void see_finished(struct reading *reading, const struct ts_trace_record *record)
{
    for (uint64_t i = 0;
         i < record->finished && reading->followed_finished < reading->followed.count; i++)
        reading->launches.at[reading->followed.at[reading->followed_finished++]].finished_ns =
            record->time_ns;
    reading->job->is_paced = true;
}

/* A write ahead is a MOVE, which has then been counted, and a STAYED. */
static void count_eviction(struct ts_job_evictions *counts, enum ts_trace_type type, uint64_t bytes,
                           bool was_ahead)
{
    bool is_unchanged = type == TS_RECORD_UNCHANGED;

    if (type == TS_RECORD_STAYED) {
        counts->written = ts_less(counts->written, bytes);
        return;
    }
    *(is_unchanged && !was_ahead ? &counts->unchanged : &counts->written) += bytes;
    if (was_ahead)
        *(is_unchanged ? &counts->spared : &counts->in_vain) += bytes;
}

/* Returns whether any piece in the span had been written ahead. */
static bool forget_writes_ahead(struct reading *reading, struct ts_span span)
{
    bool any = false;

    TS_FOR_SPANS (struct ts_span, piece, &reading->written_ahead, span) {
        ts_spans_remove(&reading->written_ahead, piece);
        any = true;
    }
    return any;
}

static void see_eviction(struct reading *reading, const struct ts_trace_record *record)
{
    struct ts_job *job = reading->job;
    struct ts_span span = {record->span.address, ts_min(record->span.bytes, TS_UNIT_BYTES)};
    uint32_t block = block_at(reading, span.address);
    bool was_ahead = forget_writes_ahead(reading, span);

    if (block == TS_NO_BLOCK)
        return;
    /* If this fails, the piece merely counts as one that was not. */
    if (record->type == TS_RECORD_STAYED)
        ts_spans_add(&reading->written_ahead, span);
    count_eviction(&job->blocks.at[block].evicted, record->type, span.bytes, was_ahead);
    count_eviction(&job->evicted, record->type, span.bytes, was_ahead);
}

static void see_move(struct reading *reading, const struct ts_trace_record *record)
{
    bool is_cxl = record->from == TS_TIER_CXL || record->to == TS_TIER_CXL;

    reading->has_run_short = true;
    reading->job->used_cxl |= is_cxl;
    if (record->from == TS_TIER_HBM)
        see_eviction(reading, record);
    if (record->from == TS_TIER_HBM || record->to == TS_TIER_HBM)
        PUSH(reading->moves[record->to == TS_TIER_HBM ? TS_INWARD : TS_OUTWARD],
             (struct ts_timed_move){ts_less(record->time_ns, record->duration_ns), record->time_ns,
                                    ts_min(record->span.bytes, MOST_ALLOCATED), is_cxl});
}

/* ---- The trace ---- */

static void see_device(struct ts_job *job, const struct ts_trace_record *record)
{
    uint64_t granularity = record->facts.granularity;

    job->ordinal = record->device - record->facts.renumbered_by;
    snprintf(job->vendor, sizeof job->vendor, "%s", record->facts.vendor);
    snprintf(job->name, sizeof job->name, "%s", record->facts.name);
    job->total_bytes = ts_min(record->facts.total_bytes, MOST_ALLOCATED);
    job->room = job->limit = ts_min(record->facts.hbm_limit, MOST_ALLOCATED);
    job->granularity = granularity && granularity <= TS_GIB(1) ? granularity : TS_MIB(2);
    job->can_remap = record->facts.can_remap;
}

static void see_on_device(struct reading *reading, const struct ts_trace_record *record)
{
    struct ts_job *job = reading->job;

    if (record->type == TS_RECORD_DROP || record->type == TS_RECORD_FREE)
        forget_writes_ahead(reading, record->span);
    switch (record->type) {
    case TS_RECORD_DEVICE:
        return see_device(job, record);
    case TS_RECORD_ALLOCATION:
        return see_allocation(reading, record);
    case TS_RECORD_FREE:
        return see_free(reading, record);
    case TS_RECORD_BLOCK:
        return see_block(reading, record);
    case TS_RECORD_TENSOR:
        return see_tensor(reading, record);
    case TS_RECORD_WORK:
        return see_work(reading, record);
    case TS_RECORD_FINISHED:
        return see_finished(reading, record);
    case TS_RECORD_MOVE:
        return see_move(reading, record);
    case TS_RECORD_UNCHANGED:
    case TS_RECORD_STAYED:
        return see_eviction(reading, record);
    case TS_RECORD_COPY:
        if (job->launches.count && (record->from != TS_TIER_HBM || record->to != TS_TIER_HBM))
            job->launches.at[job->launches.count - 1].crosses_link = true;
        return;
    case TS_RECORD_WAIT:
        reading->host_clock +=
            ts_min(record->duration_ns, ts_less(record->time_ns, reading->host_clock));
        return;
    case TS_RECORD_ROOM:
        job->room = ts_min(job->room, record->span.bytes);
        return;
    case TS_RECORD_IN_PLACE:
    case TS_RECORD_DROP:
        job->in_place_bytes += record->type == TS_RECORD_IN_PLACE ? record->span.bytes : 0;
        reading->has_run_short = true;
        return;
    default:
        return;
    }
}

static void see_site(struct reading *reading, const struct ts_trace_record *record)
{
    if (record->site.number != reading->job->sites.count + 1)
        return;

    char *frames = strdup(record->site.frames);

    if (!has_memory(reading, frames) || !PUSH(reading->job->sites, frames))
        free(frames);
}

static void see(struct reading *reading, const struct ts_trace_record *record)
{
    struct ts_job *job = reading->job;
    struct ts_cause unknown;

    if (record->time_ns > LONGEST_RUN_NS || job->events.count > MOST_EVENTS) {
        reading->problem = "it is longer than any that can be replayed";
    } else if (record->type == TS_RECORD_START) {
        int mode = ts_choose(ts_type_mode.choices, record->start.mode, &unknown);

        job->mode = mode < 0 ? TS_MODE_AUTO : (enum ts_mode)mode;
    } else if (record->type == TS_RECORD_END && record->end == TS_END_EXIT) {
        /* The mover goes on until then. */
        add_event(reading, record->time_ns, TS_JOB_SYNC, 0, (struct ts_span){0});
    } else if (record->type == TS_RECORD_END) {
        ts_cause_append(&job->cut, "the trace stops before the program did: %s",
                        record->end == TS_END_LIMIT ? "it reached trace_limit"
                                                    : "the recorder could not go on");
    } else if (record->type == TS_RECORD_SITE) {
        see_site(reading, record);
    } else if (record->type == TS_RECORD_SYNC) {
        add_wait(reading, ts_less(record->time_ns, record->duration_ns), record->time_ns);
    } else if (record->device == job->device) {
        see_on_device(reading, record);
    }
}

/* A first pass, which also finds out whether the file is worth a second. */
static bool choose_device(struct ts_job *job, const char *path, uint64_t *records,
                          struct ts_cause *cause)
{
    struct ts_trace_reader *reader = ts_trace_open(path);
    struct ts_trace_record record;
    enum ts_read_result result = TS_READ_FAILED;
    uint64_t launches[TS_MAX_DEVICES] = {0}, devices = 0;
    bool is_full = true;

    while (reader && is_full && (result = ts_trace_read(reader, &record)) == TS_READ_RECORD) {
        is_full = record.type != TS_RECORD_START || record.start.level == TS_TRACE_FULL;
        launches[record.device] += record.type == TS_RECORD_WORK;
        devices |= (uint64_t)(record.type == TS_RECORD_DEVICE) << record.device;
        ++*records;
    }
    if (result != TS_READ_END && is_full)
        ts_cause_append(&job->cut, "%s", reader ? ts_trace_problem(reader) : "out of memory");
    ts_trace_close(reader);

    if (!is_full)
        return ts_refuse(cause,
                         "this is a `moves` trace, which does not say what each launch used; "
                         "record the job again with `tiershim run --trace full`");
    if (result == TS_READ_REFUSED || result == TS_READ_FAILED)
        return ts_refuse(cause, "%s", job->cut.text);
    if (!devices)
        return ts_refuse(cause, "it names no device%s%s", *job->cut.text ? ": " : "",
                         job->cut.text);
    job->device_count = (unsigned)__builtin_popcountll(devices);
    if (job->device >= 0)
        return (job->device < TS_MAX_DEVICES && devices >> job->device & 1) ||
               ts_refuse(cause, "it has no device %d; its first is %d", job->device,
                         __builtin_ctzll(devices));
    for (int i = 0; i < TS_MAX_DEVICES; i++)
        if (devices >> i & 1 && (job->device < 0 || launches[i] > launches[job->device]))
            job->device = i;
    return true;
}

static void measure_steps(struct reading *reading)
{
    struct ts_job *job = reading->job;
    const uint32_t *marks = job->marks.at + ts_job_first_steady_step(job);
    size_t count = ts_job_steps(job) - ts_job_first_steady_step(job);
    uint64_t *durations = calloc(count, sizeof *durations);
    uint64_t from = reading->launches.at[marks[0] - 1].finished_ns, to = from;

    if (!has_memory(reading, durations))
        return;
    for (size_t i = 0; i < count; i++)
        to += durations[i] = reading->launches.at[marks[i + 1] - 1].finished_ns - to;
    job->step_ns = ts_median(durations, count);
    for (size_t i = 0; i < reading->moves[TS_INWARD].count; i++) {
        const struct ts_timed_move *move = &reading->moves[TS_INWARD].at[i];

        job->loaded_per_step += move->ended_ns > from && move->ended_ns <= to ? move->bytes : 0;
    }
    job->loaded_per_step /= count;
    free(durations);
}

static void conclude(struct reading *reading)
{
    struct ts_job *job = reading->job;

    if (reading->has_pooled && !reading->has_block_records)
        reading->problem = "it does not show where the pools' segments and the mappings lie; if it "
                           "is from an earlier release, record the job again";
    else if (!job->can_remap)
        reading->problem = "its device is not paged, so there is no plan to replay";
    else if (has_memory(reading, ts_timing_work_out(job, reading->launches.at, reading->waits.at,
                                                    reading->waits.count) &&
                                     ts_period_mark(job, &reading->rhythms) &&
                                     ts_link_measure(reading->moves, &job->link)) &&
             ts_job_steps(job))
        measure_steps(reading);
}

static void end_reading(struct reading *reading)
{
    ts_spans_destroy(&reading->blocks);
    ts_spans_destroy(&reading->tensors);
    ts_spans_destroy(&reading->written_ahead);
    ts_rhythms_free(&reading->rhythms);
    free(reading->launches.at);
    free(reading->followed.at);
    free(reading->waits.at);
    free(reading->moves[TS_INWARD].at);
    free(reading->moves[TS_OUTWARD].at);
}

bool ts_job_read(struct ts_job *job, const char *path, int device, struct ts_cause *cause)
{
    uint64_t records = 0;
    struct stat status;

    *job = (struct ts_job){.device = device};
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return ts_refuse(cause, "give the .trace file of one process, and not a %s",
                         S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
    if (!choose_device(job, path, &records, cause))
        return false;

    struct reading reading = {.job = job,
                              .blocks.element_bytes = sizeof(struct live_block),
                              .tensors.element_bytes = sizeof(struct live_tensor),
                              .written_ahead.element_bytes = sizeof(struct ts_span)};
    struct ts_progress progress = ts_progress_begin("reading the trace", records);
    struct ts_trace_reader *reader = ts_trace_open(path);
    struct ts_trace_record record;
    uint64_t done = 0;

    /* A trace that is still being written is read as far as the first pass saw it. */
    while (has_memory(&reading, reader) && !reading.problem && done < records &&
           ts_trace_read(reader, &record) == TS_READ_RECORD) {
        see(&reading, &record);
        if (++done % RECORDS_PER_UPDATE == 0)
            ts_progress_show(&progress, done);
    }
    ts_progress_clear(&progress);
    ts_trace_close(reader);
    end_tensors_in(&reading, (struct ts_span){0, UINT64_MAX});
    if (!reading.problem && done < records)
        reading.problem = "it changed while it was being read";
    if (!reading.problem)
        conclude(&reading);
    end_reading(&reading);
    return !reading.problem || ts_refuse(cause, "%s", reading.problem);
}

void ts_job_free(struct ts_job *job)
{
    for (size_t i = 0; i < job->sites.count; i++)
        free(job->sites.at[i]);
    free(job->sites.at);
    free(job->events.at);
    free(job->blocks.at);
    free(job->launches.at);
    free(job->uses.at);
    free(job->used_blocks.at);
    free(job->marks.at);
}
