/* The report as JSON. Names and meanings follow the summary's, and only grow. */
#include "cli/report/outputs.h"

#include "shim/json_writer.h"

static void put_seconds(struct ts_json *json, const char *key, uint64_t ns)
{
    ts_json_decimal(json, key, ns / 1000);
}

static void put_number_if(struct ts_json *json, const char *key, bool is_known, uint64_t number)
{
    if (is_known)
        ts_json_number(json, key, number);
    else
        ts_json_null(json, key);
}

static void put_index(struct ts_json *json, const char *key, int index)
{
    put_number_if(json, key, index >= 0, (uint64_t)index);
}

static void put_name(struct ts_json *json, const char *key, const char *name)
{
    ts_json_text(json, key, *name ? name : NULL);
}

static void put_calls(struct ts_json *json, struct ts_tally tally)
{
    ts_json_number(json, "calls", tally.calls);
    ts_json_number(json, "bytes", tally.bytes);
}

/* `links` may be NULL. */
static void put_directions(struct ts_json *json, const char *key,
                           const struct ts_tally traffic[TS_TIER_COUNT][TS_TIER_COUNT],
                           const struct ts_link_use links[TS_TIER_COUNT][TS_TIER_COUNT])
{
    ts_json_open(json, key, '[');
    FOR_DIRECTIONS (from, to) {
        if (!traffic[from][to].calls)
            continue;
        ts_json_open(json, NULL, '{');
        ts_json_text(json, "from", ts_tier_name(from));
        ts_json_text(json, "to", ts_tier_name(to));
        put_calls(json, traffic[from][to]);
        if (links) {
            ts_json_number(json, "traced_bytes", links[from][to].bytes);
            put_seconds(json, "busy_seconds", links[from][to].busy_ns);
        }
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
}

static void put_totals(struct ts_json *json, const struct ts_totals *totals,
                       const struct ts_link_use links[TS_TIER_COUNT][TS_TIER_COUNT])
{
    put_number_if(json, "hbm_limit_bytes", totals->hbm_limit, totals->hbm_limit);
    ts_json_open(json, "tiers", '{');
    FOR_TIERS (tier) {
        const struct ts_tier_totals *each = &totals->tiers[tier];

        ts_json_open(json, ts_tier_name(tier), '{');
        ts_json_number(json, "allocations", each->allocated.calls);
        ts_json_number(json, "allocated_bytes", each->allocated.bytes);
        ts_json_number(json, "held_bytes", each->held);
        ts_json_number(json, "peak_bytes", each->peak);
        ts_json_number(json, "pinned_peak_bytes", each->pinned_peak);
        ts_json_open(json, "unchanged", '{');
        put_calls(json, each->unchanged);
        ts_json_close(json, '}');
        ts_json_open(json, "written_ahead", '{');
        put_calls(json, each->written_ahead);
        ts_json_close(json, '}');
        ts_json_close(json, '}');
    }
    ts_json_close(json, '}');
    put_directions(json, "copies", totals->copies, NULL);
    put_directions(json, "moves", totals->moves, links);
    ts_json_open(json, "drops", '{');
    put_calls(json, totals->drops);
    ts_json_close(json, '}');
    ts_json_open(json, "in_place", '{');
    put_calls(json, totals->in_place);
    ts_json_close(json, '}');
    ts_json_open(json, "waits", '{');
    ts_json_number(json, "count", totals->waits);
    put_seconds(json, "seconds", totals->waited_ns);
    put_seconds(json, "longest_seconds", totals->longest_wait_ns);
    ts_json_close(json, '}');
}

static void put_frames(struct ts_json *json, const char *frames)
{
    char *copy = ts_format("%s", frames);

    ts_json_open(json, "frames", '[');
    for (char *rest = copy; rest;)
        ts_json_text(json, NULL, strsep(&rest, "\n"));
    ts_json_close(json, ']');
    free(copy);
}

static void put_owners(struct ts_json *json, const char *key, const struct ts_report *report,
                       enum ts_owner_kind kind)
{
    ts_json_open(json, key, '[');
    for (size_t i = 0; i < report->owners.ranked[kind].count; i++) {
        const struct ts_owner *owner = report->owners.ranked[kind].at[i];

        ts_json_open(json, NULL, '{');
        ts_json_text(json, "name", kind == TS_BY_STACK ? owner->line->name : owner->name);
        ts_json_number(json, "allocations", owner->allocated.calls);
        ts_json_number(json, "allocated_bytes", owner->allocated.bytes);
        put_number_if(json, "peak_bytes", report->traces, owner->peak);
        put_number_if(json, "moved_bytes", report->traces, owner->moved);
        put_number_if(json, "from_hbm_bytes", report->traces, owner->moved_out);
        put_number_if(json, "to_hbm_bytes", report->traces, owner->moved_in);
        if (kind == TS_BY_STACK)
            put_frames(json, owner->name);
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
}

static void put_identity(struct ts_json *json, const struct ts_log *log)
{
    put_index(json, "rank", log->rank);
    put_name(json, "host", log->host);
    put_index(json, "pid", log->pid);
}

static void put_ranges(struct ts_json *json, const char *key, const ts_rank_ranges *ranges)
{
    ts_json_open(json, key, '[');
    for (size_t i = 0; i < ranges->count; i++) {
        ts_json_open(json, NULL, '{');
        put_index(json, "first", ranges->at[i].first);
        put_index(json, "last", ranges->at[i].last);
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
}

static void put_ranking(struct ts_json *json, const struct ts_ranking *ranking)
{
    static const char *const causes[] = {
        [TS_ELAPSED] = "ran", [TS_WAITED] = "waited", [TS_LATENESS] = "started"};

    ts_json_open(json, "ranks", '{');
    put_index(json, "expected", ranking->expected);
    ts_json_number(json, "present", ranking->present);
    ts_json_number(json, "hosts", ranking->hosts);
    put_ranges(json, "missing", &ranking->missing);
    put_ranges(json, "repeated", &ranking->repeated);
    put_ranges(json, "unfinished", &ranking->unfinished);
    ts_json_open(json, "stragglers", '[');
    for (size_t i = 0; i < ranking->stragglers.count; i++) {
        ts_json_open(json, NULL, '{');
        put_identity(json, ranking->stragglers.at[i].log);
        ts_json_text(json, "cause", causes[ranking->stragglers.at[i].measure]);
        put_seconds(json, "excess_seconds", ranking->stragglers.at[i].excess_ns);
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
    ts_json_close(json, '}');
}

static void put_verdicts(struct ts_json *json, const struct ts_verdicts *verdicts)
{
    if (verdicts->bounded) {
        ts_json_open(json, "bound", '{');
        ts_json_number(json, "bytes", verdicts->bound_bytes);
        ts_json_number(json, "loaded_bytes", verdicts->loaded_bytes);
        ts_json_number(json, "named_in_place_bytes", verdicts->in_place_bytes);
        ts_json_number(json, "processes", verdicts->bounded);
        ts_json_bool(json, "partial", verdicts->is_partial);
        ts_json_close(json, '}');
    } else {
        ts_json_null(json, "bound");
    }
    ts_json_open(json, "laws", '[');
    for (unsigned i = 0; i < TS_LAW_COUNT; i++) {
        const struct ts_job_finding *law = &verdicts->law[i];

        ts_json_open(json, NULL, '{');
        ts_json_number(json, "law", i + 1);
        ts_json_text(json, "verdict", ts_verdict_name(law->finding.verdict));
        ts_json_number(json, "processes", law->processes);
        put_identity(json, law->log);
        ts_json_text(json, "reason", law->finding.reason);
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
}

static void put_processes(struct ts_json *json, const struct ts_report *report)
{
    static const char *const coverages[] = {
        [TS_TRACE_ABSENT] = "none", [TS_TRACE_PARTIAL] = "partial", [TS_TRACE_WHOLE] = "whole"};

    ts_json_open(json, "processes", '[');
    for (size_t i = 0; i < report->job.count; i++) {
        const struct ts_log *log = report->job.logs[i];

        ts_json_open(json, NULL, '{');
        put_identity(json, log);
        put_number_if(json, "start_unix_ns", log->start_ns, log->start_ns);
        put_seconds(json, "elapsed_seconds", log->elapsed_ns);
        ts_json_bool(json, "exited", log->exited);
        ts_json_text(json, "summary", log->summary_path);
        ts_json_text(json, "trace", log->trace_path);
        ts_json_text(json, "coverage", coverages[report->coverage[i]]);
        put_totals(json, &log->totals, NULL);
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
}

void ts_json_begin_document(struct ts_json *json, const char *kind)
{
    ts_json_open(json, NULL, '{');
    ts_json_text(json, "report", kind);
    ts_json_number(json, "format", TS_REPORT_FORMAT);
}

void ts_json_job(struct ts_json *json, const struct ts_job *job, size_t number)
{
    const struct ts_log *first = job->logs[0];

    put_number_if(json, "number", number, number);
    put_name(json, "id", number ? first->job : "");
    put_name(json, "launcher", first->launcher);
    put_index(json, "restarts", number ? first->restarts : -1);
    put_name(json, "command", first->command);
    put_name(json, "device", first->device);
    put_name(json, "mode", first->mode);
    put_number_if(json, "start_unix_ns", job->start_ns, job->start_ns);
    ts_json_number(json, "processes", job->count);
}

void ts_json_notes(struct ts_json *json, const ts_notes *notes)
{
    ts_json_open(json, "notes", '[');
    for (size_t i = 0; i < notes->count; i++)
        ts_json_text(json, NULL, notes->at[i]);
    ts_json_close(json, ']');
}

void ts_write_json(FILE *out, const struct ts_report *report, struct ts_style style)
{
    struct ts_json json = {.out = out};

    (void)style;
    ts_json_begin_document(&json, "job");
    ts_json_open(&json, "job", '{');
    ts_json_job(&json, &report->job, report->job_number);
    ts_json_close(&json, '}');
    ts_json_number(&json, "jobs", report->job_count);
    put_seconds(&json, "elapsed_seconds", report->elapsed_ns);
    ts_json_number(&json, "records", report->records);
    put_totals(&json, &report->totals, report->traces ? report->links : NULL);
    put_verdicts(&json, &report->verdicts);
    put_owners(&json, "sites", report, TS_BY_LINE);
    put_owners(&json, "rules", report, TS_BY_RULE);
    put_owners(&json, "stacks", report, TS_BY_STACK);
    put_ranking(&json, &report->ranking);
    put_processes(&json, report);
    ts_json_notes(&json, &report->notes);
    ts_json_close(&json, '}');
}

void ts_write_jobs_json(FILE *out, const struct ts_logs *logs)
{
    struct ts_json json = {.out = out};

    ts_json_begin_document(&json, "list");
    ts_json_open(&json, "jobs", '[');
    for (size_t i = 0; i < logs->jobs.count; i++) {
        ts_json_open(&json, NULL, '{');
        ts_json_job(&json, &logs->jobs.at[i], i + 1);
        ts_json_close(&json, '}');
    }
    ts_json_close(&json, ']');
    ts_json_notes(&json, &logs->notes);
    ts_json_close(&json, '}');
}
