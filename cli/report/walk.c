#include "cli/report/walk.h"

#include "cli/report/live.h"
#include "cli/report/perfetto.h"
#include "cli/report/words.h"
#include "cli/trace_reader.h"

/* Far above the 4096 that are written. A higher number counts as no site. */
#define MOST_SITES 65536
#define RECORDS_PER_PROGRESS 4096

struct walk {
    struct ts_report *report;
    struct ts_perfetto *perfetto;
    struct ts_log *log;
    uint64_t offset_ns; /* of the process's start in the job */
    uint64_t time_ns;   /* of the latest record */
    enum ts_trace_end end;

    struct ts_totals totals;
    uint64_t held[TS_TIER_COUNT], pinned[TS_TIER_COUNT]; /* modulo 2^64: see struct ts_gauge */
    uint64_t limits[TS_MAX_DEVICES];
    /* When the latest wait, and the latest move in each direction, ended. */
    uint64_t wait_end_ns, move_end_ns[TS_MAX_DEVICES][TS_TIER_COUNT][TS_TIER_COUNT];

    struct ts_laws *laws;
    struct ts_live live;
    struct ts_live_allocation freed;   /* by the latest record */
    TS_ARRAY(struct ts_owner *) sites; /* by number */
    struct ts_owner *no_site, *no_rule, *unknown_stack, *unknown_rule;
};

static uint64_t in_job(const struct walk *walk, uint64_t time_ns)
{
    return ts_sum(walk->offset_ns, time_ns);
}

static void count(struct ts_tally *tally, const struct ts_trace_record *record)
{
    ts_tally_merge(tally, (struct ts_tally){1, record->span.bytes});
}

static uint64_t change_level(uint64_t *level, int64_t change)
{
    *level += (uint64_t)change;
    return (int64_t)*level < 0 ? 0 : *level;
}

/* When what ends with `record` began, or when the one before it ended if that is later: moves in
 * one direction queue behind each other, and so do the waits for them. */
static uint64_t take_turn(uint64_t *previous_end_ns, const struct ts_trace_record *record)
{
    uint64_t since = record->time_ns - *previous_end_ns;

    *previous_end_ns = record->time_ns;
    return record->time_ns - (record->duration_ns < since ? record->duration_ns : since);
}

static void on_device(struct walk *walk, const struct ts_trace_record *record)
{
    if (!*walk->log->device)
        walk->log->device = ts_name_of(walk->report->owners.names, record->facts.name);
    walk->limits[record->device] = record->facts.hbm_limit;
    walk->totals.hbm_limit = 0;
    for (int device = 0; device < TS_MAX_DEVICES; device++)
        walk->totals.hbm_limit = ts_sum(walk->totals.hbm_limit, walk->limits[device]);
    ts_timeline_set_level(&walk->report->timeline, TS_LEVEL_LIMIT, in_job(walk, record->time_ns),
                          walk->totals.hbm_limit);
}

static void on_site(struct walk *walk, const struct ts_trace_record *record)
{
    if (record->site.number == 0 || record->site.number >= MOST_SITES)
        return;
    while (walk->sites.count <= record->site.number)
        TS_APPEND(walk->sites, walk->no_site);
    walk->sites.at[record->site.number] =
        ts_owner_named(&walk->report->owners, TS_BY_STACK, record->site.frames);
}

static void on_allocation(struct walk *walk, const struct ts_trace_record *record,
                          struct ts_event *event)
{
    struct ts_owners *owners = &walk->report->owners;
    uint64_t site = record->allocation.site;
    struct ts_owner *stack = site < walk->sites.count ? walk->sites.at[site] : walk->no_site;
    struct ts_owner *rule = *record->allocation.rule
                                ? ts_owner_named(owners, TS_BY_RULE, record->allocation.rule)
                                : walk->no_rule;

    count(&walk->totals.tiers[record->tier].allocated, record);
    ts_owner_allocate(owners, stack, record->span.bytes);
    ts_owner_allocate(owners, rule, record->span.bytes);
    event->allocation = ts_live_add(&walk->live, record, stack, rule);
    /* Its end will not be seen, so it must not go on adding to the peak. */
    if (!event->allocation) {
        ts_owner_free(stack, record->span.bytes);
        ts_owner_free(rule, record->span.bytes);
    }
}

static void on_free(struct walk *walk, const struct ts_trace_record *record, struct ts_event *event)
{
    if (!ts_live_take(&walk->live, record, &walk->freed))
        return;
    ts_owner_free(walk->freed.stack, walk->freed.bytes);
    ts_owner_free(walk->freed.rule, walk->freed.bytes);
    event->allocation = &walk->freed;
}

static void on_held(struct walk *walk, const struct ts_trace_record *record, struct ts_event *event)
{
    struct ts_tier_totals *tier = &walk->totals.tiers[record->tier];

    event->level = tier->held = change_level(&walk->held[record->tier], record->change);
    ts_raise(&tier->peak, tier->held);
    if (record->tier != TS_LEVEL_LIMIT)
        ts_timeline_set_level(&walk->report->timeline, record->tier, in_job(walk, record->time_ns),
                              tier->held);
}

static void on_move(struct walk *walk, const struct ts_trace_record *record, struct ts_event *event)
{
    enum ts_tier from = record->from, to = record->to;
    struct ts_timeline *timeline = &walk->report->timeline;
    struct ts_link_use *link = &walk->report->links[from][to];
    uint64_t began = take_turn(&walk->move_end_ns[record->device][from][to], record);
    uint64_t unowned = ts_live_move(&walk->live, record);

    count(&walk->totals.moves[from][to], record);
    link->bytes = ts_sum(link->bytes, record->span.bytes);
    link->busy_ns = ts_sum(link->busy_ns, record->time_ns - began);
    event->begin_ns = in_job(walk, began);
    ts_timeline_spread(timeline, &timeline->moves[from][to], event->begin_ns, event->end_ns,
                       record->span.bytes);
    if (unowned) {
        ts_owner_move(walk->unknown_stack, from, to, unowned);
        ts_owner_move(walk->unknown_rule, from, to, unowned);
    }
}

static void on_wait(struct walk *walk, const struct ts_trace_record *record, struct ts_event *event)
{
    struct ts_timeline *timeline = &walk->report->timeline;

    walk->totals.waits++;
    walk->totals.waited_ns = ts_sum(walk->totals.waited_ns, record->duration_ns);
    ts_raise(&walk->totals.longest_wait_ns, record->duration_ns);
    event->begin_ns = in_job(walk, take_turn(&walk->wait_end_ns, record));
    ts_timeline_spread(timeline, &timeline->waits, event->begin_ns, event->end_ns,
                       event->end_ns - event->begin_ns);
}

static void take(struct walk *walk, const struct ts_trace_record *record)
{
    struct ts_timeline *timeline = &walk->report->timeline;
    uint64_t now = in_job(walk, record->time_ns);
    struct ts_event event = {.record = record, .begin_ns = now, .end_ns = now};

    walk->time_ns = record->time_ns;
    switch (record->type) {
    case TS_RECORD_END:
        walk->end = record->end;
        break;
    case TS_RECORD_DEVICE:
        on_device(walk, record);
        break;
    case TS_RECORD_SITE:
        on_site(walk, record);
        break;
    case TS_RECORD_ALLOCATION:
        on_allocation(walk, record, &event);
        break;
    case TS_RECORD_FREE:
        on_free(walk, record, &event);
        break;
    case TS_RECORD_BLOCK:
        ts_live_map(&walk->live, record);
        break;
    case TS_RECORD_HELD:
        on_held(walk, record, &event);
        break;
    case TS_RECORD_PINNED:
        event.level = change_level(&walk->pinned[record->tier], record->change);
        ts_raise(&walk->totals.tiers[record->tier].pinned_peak, event.level);
        break;
    case TS_RECORD_COPY:
        count(&walk->totals.copies[record->from][record->to], record);
        ts_timeline_spread(timeline, &timeline->copies[record->from][record->to], now, now,
                           record->span.bytes);
        break;
    case TS_RECORD_MOVE:
        on_move(walk, record, &event);
        break;
    case TS_RECORD_UNCHANGED:
        count(&walk->totals.tiers[record->tier].unchanged, record);
        break;
    case TS_RECORD_STAYED:
        count(&walk->totals.tiers[record->tier].written_ahead, record);
        break;
    case TS_RECORD_DROP:
        count(&walk->totals.drops, record);
        break;
    case TS_RECORD_IN_PLACE:
        count(&walk->totals.in_place, record);
        break;
    case TS_RECORD_WAIT:
        on_wait(walk, record, &event);
        break;
    default:
        break;
    }
    if (walk->perfetto)
        ts_perfetto_add(walk->perfetto, &event);
    ts_laws_see(walk->laws, record);
}

static void note(const struct walk *walk, char *text)
{
    TS_APPEND(walk->report->notes, ts_format("%s: %s", walk->log->trace_path, text));
    free(text);
}

static void note_ending(const struct walk *walk, const struct ts_trace_reader *reader,
                        enum ts_read_result result)
{
    static const char *const causes[] = {[TS_END_LIMIT] = "at trace_limit",
                                         [TS_END_NO_MEMORY] = "for want of memory",
                                         [TS_END_OTHER] = "early"};
    const char *rest = walk->log->summary_path ? "Totals come from the summary"
                                               : "Without its summary, so do the totals";

    if (result != TS_READ_END)
        note(walk, ts_format("%s. It ends after %s. %s", ts_trace_problem(reader),
                             ts_duration_words(walk->time_ns).text, rest));
    else if (walk->end != TS_END_EXIT)
        note(walk, ts_format("the trace stopped %s. It ends after %s. %s", causes[walk->end],
                             ts_duration_words(walk->time_ns).text, rest));
    if (ts_trace_skipped(reader))
        note(walk, ts_format("passed over %s from a later release",
                             ts_count_words(ts_trace_skipped(reader), "record", "records").text));
    if (walk->live.has_overflowed)
        note(walk, ts_format("over %d allocations were alive at once; the rest count toward no "
                             "owner's peak or moves",
                             TS_MOST_LIVE));
    walk->report->has_faults |= result != TS_READ_END && result != TS_READ_CUT;
}

/* Both files come from the same events, so they differ only if one is damaged. */
static void check_against_summary(const struct walk *walk)
{
    const char *subject = ts_totals_difference(&walk->totals, &walk->log->totals);

    if (subject) {
        note(walk,
             ts_format("the trace and its summary disagree on %s. Totals come from the summary",
                       subject));
        walk->report->has_faults = true;
    }
}

static struct walk *begin(const struct ts_reading *reading, struct ts_log *log)
{
    struct walk *walk = TS_NEW(struct walk, 1);
    struct ts_owners *owners = &reading->report->owners;

    walk->report = reading->report;
    walk->perfetto = reading->perfetto;
    walk->log = log;
    walk->offset_ns = log->start_ns ? log->start_ns - reading->report->job.start_ns : 0;
    walk->end = TS_END_OTHER;
    walk->laws = ts_needed(ts_laws_new());
    walk->no_site = ts_owner_named(owners, TS_BY_STACK, TS_NO_SITE);
    walk->no_rule = ts_owner_named(owners, TS_BY_RULE, TS_NO_RULE);
    walk->unknown_stack = ts_owner_named(owners, TS_BY_STACK, TS_NO_OWNER);
    walk->unknown_rule = ts_owner_named(owners, TS_BY_RULE, TS_NO_OWNER);
    if (walk->perfetto)
        ts_perfetto_begin_process(walk->perfetto, log);
    return walk;
}

static void end(struct walk *walk, bool is_whole)
{
    if (!walk->log->summary_path) {
        walk->log->totals = walk->totals;
        walk->log->elapsed_ns = walk->time_ns;
        walk->log->exited = walk->end == TS_END_EXIT;
    }
    ts_timeline_end_process(&walk->report->timeline, in_job(walk, walk->time_ns));
    ts_verdicts_add(&walk->report->verdicts, walk->log, walk->laws, is_whole);
    ts_laws_free(walk->laws);
    ts_live_free(&walk->live);
    free(walk->sites.at);
    free(walk);
}

enum ts_coverage ts_walk_trace(struct ts_reading *reading, struct ts_log *log)
{
    struct ts_trace_reader *reader = ts_needed(ts_trace_open(log->trace_path));
    struct walk *walk = begin(reading, log);
    struct ts_trace_record record;
    enum ts_read_result result;

    while ((result = ts_trace_read(reader, &record)) == TS_READ_RECORD) {
        take(walk, &record);
        if (++reading->report->records % RECORDS_PER_PROGRESS == 0)
            ts_progress_show(&reading->progress, reading->bytes_read + ts_trace_offset(reader));
    }
    bool is_whole = result == TS_READ_END && walk->end == TS_END_EXIT;

    reading->bytes_read += log->trace_bytes;
    note_ending(walk, reader, result);
    if (is_whole && log->summary_path && log->exited && !ts_trace_skipped(reader))
        check_against_summary(walk);
    end(walk, is_whole);
    ts_trace_close(reader);
    return is_whole ? TS_TRACE_WHOLE : TS_TRACE_PARTIAL;
}
