#include "cli/report/figures.h"

#include <inttypes.h>
#include <stdio.h>

enum scope { PROCESS, TIER, DIRECTION, OWNER, TRACED_OWNER };

#define IN_LOG(field) offsetof(struct ts_log, field)
#define IN_TIER(field) offsetof(struct ts_tier_totals, field)
#define IN_OWNER(field) offsetof(struct ts_owner, field)

/* Each is a uint64_t at `offset`, in nanoseconds if the name says seconds. */
static const struct kind {
    const char *name;
    enum scope scope;
    size_t offset;
    const char *help;
} kinds[] = {
    {"elapsed_seconds", PROCESS, IN_LOG(elapsed_ns), "Time since the first use of a device."},
    {"hbm_limit_bytes", PROCESS, IN_LOG(totals.hbm_limit), "HBM that the program may hold."},
    {"held_bytes", TIER, IN_TIER(held), "The program's bytes in the tier at the log's end."},
    {"peak_bytes", TIER, IN_TIER(peak), "The most of the program's bytes in the tier."},
    {"pinned_peak_bytes", TIER, IN_TIER(pinned_peak), "The most host memory pinned for the tier."},
    {"allocations_total", TIER, IN_TIER(allocated.calls), "Allocations, by first placement."},
    {"allocated_bytes_total", TIER, IN_TIER(allocated.bytes), "Bytes, by first placement."},
    {"unchanged_bytes_total", TIER, IN_TIER(unchanged.bytes),
     "Bytes evicted to the tier without a copy."},
    {"written_ahead_bytes_total", TIER, IN_TIER(written_ahead.bytes),
     "Bytes moved to the tier ahead of an eviction."},
    {"moves_total", DIRECTION, IN_LOG(totals.moves[0][0].calls), "Moves by tiershim."},
    {"moved_bytes_total", DIRECTION, IN_LOG(totals.moves[0][0].bytes), "Bytes moved by tiershim."},
    {"copies_total", DIRECTION, IN_LOG(totals.copies[0][0].calls), "Copies by the program."},
    {"copied_bytes_total", DIRECTION, IN_LOG(totals.copies[0][0].bytes),
     "Bytes copied by the program."},
    {"dropped_bytes_total", PROCESS, IN_LOG(totals.drops.bytes), "Dead memory given up uncopied."},
    {"in_place_bytes_total", PROCESS, IN_LOG(totals.in_place.bytes),
     "Host memory mapped for use in place."},
    {"waits_total", PROCESS, IN_LOG(totals.waits), "Waits for memory."},
    {"waited_seconds_total", PROCESS, IN_LOG(totals.waited_ns), "Time spent waiting for memory."},
    {"longest_wait_seconds", PROCESS, IN_LOG(totals.longest_wait_ns), "The longest of the waits."},
    {"owner_allocated_bytes_total", OWNER, IN_OWNER(allocated.bytes),
     "Bytes allocated, by call site and again by rule."},
    {"owner_peak_bytes", TRACED_OWNER, IN_OWNER(peak),
     "The most bytes allocated at once, by call site and again by rule."},
    {"owner_moved_bytes_total", TRACED_OWNER, IN_OWNER(moved),
     "Bytes moved by tiershim, by call site and again by rule."},
};

struct visit {
    const struct ts_report *report;
    size_t most_owners;
    ts_figure_fn *give;
    void *context;
    struct ts_figure figure;
    char rank[16], pid[16], namesake[24];
};

static void give(struct visit *visit, uint64_t value)
{
    char text[32];

    if (strstr(visit->figure.name, "_seconds"))
        snprintf(text, sizeof text, "%" PRIu64 ".%06" PRIu64, value / 1000000000,
                 value / 1000 % 1000000);
    else
        snprintf(text, sizeof text, "%" PRIu64, value);
    visit->figure.value = text;
    visit->give(visit->context, &visit->figure);
    visit->figure.value = NULL;
}

static void start(struct visit *visit, const char *name, const char *help)
{
    const char *job = visit->report->job.logs[0]->job;

    visit->figure = (struct ts_figure){
        name, help, .labels.job_id = *job && visit->report->job_number ? job : NULL};
}

/* Must see the job's processes in order. */
static void label_process(struct visit *visit, size_t index, size_t *namesakes)
{
    const struct ts_log *log = visit->report->job.logs[index];
    const struct ts_log *before = index ? visit->report->job.logs[index - 1] : NULL;
    struct ts_labels *labels = &visit->figure.labels;

    *namesakes =
        before && before->rank == log->rank && before->host == log->host && before->pid == log->pid
            ? *namesakes + 1
            : 0;
    snprintf(visit->rank, sizeof visit->rank, "%d", log->rank);
    snprintf(visit->pid, sizeof visit->pid, "%d", log->pid);
    snprintf(visit->namesake, sizeof visit->namesake, "%zu", *namesakes);
    labels->rank = log->rank < 0 ? NULL : visit->rank;
    labels->host = *log->host ? log->host : NULL;
    labels->pid = log->pid < 0 ? NULL : visit->pid;
    labels->namesake = *namesakes ? visit->namesake : NULL;
}

static uint64_t field(const void *holder, size_t offset)
{
    return *(const uint64_t *)((const char *)holder + offset);
}

static void give_of_process(struct visit *visit, const struct kind *kind, const struct ts_log *log)
{
    struct ts_labels *labels = &visit->figure.labels;

    if (kind->scope == PROCESS)
        give(visit, field(log, kind->offset));
    FOR_TIERS (tier) {
        labels->tier = ts_tier_name(tier);
        if (kind->scope == TIER && ts_tier_was_used(&log->totals.tiers[tier]))
            give(visit, field(&log->totals.tiers[tier], kind->offset));
    }
    labels->tier = NULL;
    if (kind->scope != DIRECTION)
        return;
    FOR_DIRECTIONS (from, to) {
        uint64_t value =
            field(log, kind->offset + (from * TS_TIER_COUNT + to) * sizeof(struct ts_tally));

        labels->from = ts_tier_name(from);
        labels->to = ts_tier_name(to);
        if (value)
            give(visit, value);
    }
}

static void give_of_owners(struct visit *visit, const struct kind *kind, enum ts_owner_kind by,
                           const char **label)
{
    const struct ts_owners *owners = &visit->report->owners;

    for (size_t i = 0; i < owners->ranked[by].count && i < visit->most_owners; i++) {
        *label = owners->ranked[by].at[i]->name;
        give(visit, field(owners->ranked[by].at[i], kind->offset));
    }
    *label = NULL;
}

static void give_kind(struct visit *visit, const struct kind *kind)
{
    size_t namesakes = 0;

    start(visit, kind->name, kind->help);
    if (kind->scope < OWNER) {
        for (size_t i = 0; i < visit->report->job.count; i++) {
            label_process(visit, i, &namesakes);
            give_of_process(visit, kind, visit->report->job.logs[i]);
        }
    } else if (kind->scope == OWNER || visit->report->traces) {
        give_of_owners(visit, kind, TS_BY_LINE, &visit->figure.labels.site);
        give_of_owners(visit, kind, TS_BY_RULE, &visit->figure.labels.rule);
    }
}

static void give_of_job(struct visit *visit, const char *name, uint64_t value, const char *help)
{
    start(visit, name, help);
    give(visit, value);
}

static void give_verdicts(struct visit *visit, const struct ts_verdicts *verdicts)
{
    unsigned broken = 0;

    for (unsigned i = 0; i < TS_LAW_COUNT; i++)
        broken += verdicts->law[i].finding.verdict == TS_LAW_BROKEN;
    give_of_job(visit, "broken_laws", broken, "Laws of the traffic model that the logs break.");
    if (!verdicts->bounded)
        return;
    give_of_job(visit, "bound_bytes", verdicts->bound_bytes,
                "The least that any plan reads from slow tiers, in what full traces cover.");
    give_of_job(visit, "bounded_loads_bytes", verdicts->loaded_bytes,
                "Bytes loaded into HBM, in what the bound covers.");
}

void ts_visit_figures(const struct ts_report *report, size_t most_owners, ts_figure_fn *give_to,
                      void *context)
{
    struct visit visit = {report, most_owners, give_to, .context = context};

    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        give_kind(&visit, &kinds[i]);
    give_of_job(&visit, "processes", report->job.count, "Processes that have a log.");
    give_of_job(&visit, "exited_processes", report->exited, "Those of them that have exited.");
    give_of_job(&visit, "partial_traces", report->traces - report->whole_traces,
                "Traces that end before their process does.");
    give_of_job(&visit, "missing_ranks", ts_ranges_count(&report->ranking.missing),
                "Ranks that have no log.");
    give_of_job(&visit, "stragglers", report->ranking.stragglers.count,
                "Processes well behind the median.");
    give_verdicts(&visit, &report->verdicts);
}
