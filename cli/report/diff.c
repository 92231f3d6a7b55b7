/* tiershim diff: what changed between two runs. */
#include "cli/flags.h"
#include "cli/report/outputs.h"
#include "cli/report/words.h"
#include "shim/json_writer.h"

#include <inttypes.h>

enum side { BEFORE, AFTER, SIDES };

struct request {
    bool json, summaries;
    char *jobs[SIDES];
    int rank, top;
};

#define FIELD(name) offsetof(struct request, name)

const struct ts_key ts_diff_flags[] = {
    {"json", &ts_type_switch, FIELD(json), NULL, "Write JSON in place of text."},
    {"before", &ts_type_job, FIELD(jobs[BEFORE]), NULL,
     "The first job's number or id. By default the newest, or in one folder the one before."},
    {"after", &ts_type_job, FIELD(jobs[AFTER]), NULL,
     "The second job's number or id. By default the newest."},
    {"rank", &ts_type_number, FIELD(rank), NULL, "Look only at this rank."},
    {"top", &ts_type_number, FIELD(top), "5", "How many of the most changed owners to show."},
    {"summaries", &ts_type_switch, FIELD(summaries), NULL, "Read no traces, to save time."},
    {0},
};

enum unit { BYTES, NANOSECONDS, COUNT };

struct change {
    char *name;
    enum unit unit;
    uint64_t value[SIDES];
};

typedef TS_ARRAY(struct change) changes;

struct comparison {
    struct ts_report reports[SIDES];
    bool weighs_moves; /* owners are compared by bytes moved, rather than allocated */
    changes figures, owners[TS_OWNER_KINDS];
};

/* Takes `name`. What is nothing in both runs is left out. */
static void add(changes *list, char *name, enum unit unit, uint64_t before, uint64_t after)
{
    if (before || after)
        TS_APPEND(*list, (struct change){name, unit, {before, after}});
    else
        free(name);
}

static bool is_bounded(const struct ts_report *report)
{
    return report->verdicts.bounded == report->job.count && !report->verdicts.is_partial;
}

static void compare_figures(struct comparison *comparison)
{
    const struct ts_report *before = &comparison->reports[BEFORE];
    const struct ts_report *after = &comparison->reports[AFTER];
#define COMPARE(unit, field, ...) \
    add(&comparison->figures, ts_format(__VA_ARGS__), unit, before->field, after->field)

    if (before->job.count > 1 || after->job.count > 1)
        COMPARE(COUNT, job.count, "processes");
    COMPARE(NANOSECONDS, elapsed_ns, "ran");
    COMPARE(NANOSECONDS, totals.waited_ns, "waited");
    COMPARE(COUNT, totals.waits, "waits");
    COMPARE(NANOSECONDS, totals.longest_wait_ns, "longest wait");
    COMPARE(BYTES, totals.hbm_limit, "hbm limit");
    FOR_TIERS (tier) {
        COMPARE(BYTES, totals.tiers[tier].peak, "%s peak", ts_tier_name(tier));
        COMPARE(BYTES, totals.tiers[tier].pinned_peak, "%s pinned", ts_tier_name(tier));
    }
    FOR_DIRECTIONS (from, to)
        COMPARE(BYTES, totals.moves[from][to].bytes, "moved %s to %s", ts_tier_name(from),
                ts_tier_name(to));
    FOR_DIRECTIONS (from, to)
        COMPARE(BYTES, totals.copies[from][to].bytes, "copied %s to %s", ts_tier_name(from),
                ts_tier_name(to));
    FOR_TIERS (tier)
        COMPARE(BYTES, totals.tiers[tier].unchanged.bytes, "unchanged in %s", ts_tier_name(tier));
    FOR_TIERS (tier)
        COMPARE(BYTES, totals.tiers[tier].written_ahead.bytes, "written ahead to %s",
                ts_tier_name(tier));
    COMPARE(BYTES, totals.drops.bytes, "dropped");
    COMPARE(BYTES, totals.in_place.bytes, "mapped in place");
    if (is_bounded(before) && is_bounded(after))
        COMPARE(BYTES, verdicts.bound_bytes, "bound on reads");
#undef COMPARE
}

static uint64_t size_of(const struct change *change)
{
    const uint64_t *value = change->value;

    return value[AFTER] > value[BEFORE] ? value[AFTER] - value[BEFORE]
                                        : value[BEFORE] - value[AFTER];
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct change *)a)->name, ((const struct change *)b)->name);
}

static int most_changed_first(const void *a, const void *b)
{
    return TS_ORDER(size_of(b), size_of(a)) ?: by_name(a, b);
}

static void compare_owners(struct comparison *comparison, enum ts_owner_kind kind)
{
    changes all = {0};

    for (enum side side = 0; side < SIDES; side++) {
        const struct ts_owners *owners = &comparison->reports[side].owners;

        for (size_t i = 0; i < owners->ranked[kind].count; i++) {
            const struct ts_owner *owner = owners->ranked[kind].at[i];
            uint64_t bytes = comparison->weighs_moves ? owner->moved : owner->allocated.bytes;

            add(&all, ts_format("%s", owner->name), BYTES, side == BEFORE ? bytes : 0,
                side == AFTER ? bytes : 0);
        }
    }
    TS_SORT(all, by_name);
    for (size_t i = 0; i < all.count; i++) {
        struct change change = all.at[i];

        if (i + 1 < all.count && by_name(&change, &all.at[i + 1]) == 0) {
            i++;
            for (enum side side = 0; side < SIDES; side++)
                change.value[side] += all.at[i].value[side];
            free(all.at[i].name);
        }
        if (size_of(&change))
            TS_APPEND(comparison->owners[kind], change);
        else
            free(change.name);
    }
    free(all.at);
    TS_SORT(comparison->owners[kind], most_changed_first);
}

static struct ts_words words_for(enum unit unit, uint64_t value)
{
    struct ts_words words;

    if (unit == NANOSECONDS)
        return ts_duration_words(value);
    if (unit == BYTES)
        snprintf(words.text, sizeof words.text, "%s", ts_size_text(value).text);
    else
        snprintf(words.text, sizeof words.text, "%" PRIu64, value);
    return words;
}

static void show_changes(struct ts_page *page, const changes *list, const char *headings,
                         size_t top)
{
    if (!list->count)
        return;
    ts_page_section(page, "");
    ts_page_table(page, "rrrrl", headings);
    for (size_t i = 0; i < list->count && i < top; i++) {
        const struct change *change = &list->at[i];
        const char *sign = change->value[AFTER] < change->value[BEFORE] ? "-" : "+";

        for (enum side side = 0; side < SIDES; side++)
            ts_page_cell(page, "%s", words_for(change->unit, change->value[side]).text);
        if (size_of(change))
            ts_page_cell(page, "%s%s", sign, words_for(change->unit, size_of(change)).text);
        else
            ts_page_cell(page, "same");
        if (size_of(change) && change->value[BEFORE])
            ts_page_cell(page, "%s%s", sign,
                         ts_share_words(size_of(change), change->value[BEFORE]).text);
        else
            ts_page_cell(page, "%s", size_of(change) ? "new" : "");
        ts_page_name(page, change->name, NULL);
    }
    ts_page_end_table(page);
    if (list->count > top)
        ts_page_line(page, "and %zu more", list->count - top);
}

static void write_text(const struct comparison *comparison, size_t top)
{
    static const char *const headings[][2] = {
        {"Before\tafter\tchange\t\tallocated by call site",
         "Before\tafter\tchange\t\tallocated by rule"},
        {"Before\tafter\tchange\t\tmoved by call site", "Before\tafter\tchange\t\tmoved by rule"}};
    struct ts_page page = {.out = stdout};

    for (enum side side = 0; side < SIDES; side++) {
        const struct ts_report *report = &comparison->reports[side];
        const struct ts_log *first = report->job.logs[0];
        char *title = ts_format("%s %s, %s", side == BEFORE ? "Before:" : "After: ",
                                ts_date_words(report->job.start_ns).text,
                                *first->command ? first->command : ts_log_path(first));

        ts_page_title(&page, title);
        free(title);
        if (report->ranking.missing.count || report->exited < report->job.count)
            ts_page_warning(&page,
                            "  Its figures are partial: a process has not exited, or has no log.");
    }
    show_changes(&page, &comparison->figures, "Before\tafter\tchange\t\tfigure", SIZE_MAX);
    show_changes(&page, &comparison->owners[TS_BY_LINE], headings[comparison->weighs_moves][0],
                 top);
    if (ts_owners_have_rules(&comparison->reports[BEFORE].owners) ||
        ts_owners_have_rules(&comparison->reports[AFTER].owners))
        show_changes(&page, &comparison->owners[TS_BY_RULE], headings[comparison->weighs_moves][1],
                     top);
    for (enum side side = 0; side < SIDES; side++)
        ts_show_notes(&page, &comparison->reports[side], top);
}

static const char *const side_keys[] = {"before", "after"};

static void put_changes(struct ts_json *json, const char *key, const changes *list)
{
    static const char *const units[] = {"bytes", "seconds", "count"};

    ts_json_open(json, key, '[');
    for (size_t i = 0; i < list->count; i++) {
        const struct change *change = &list->at[i];

        ts_json_open(json, NULL, '{');
        ts_json_text(json, "name", change->name);
        ts_json_text(json, "unit", units[change->unit]);
        for (enum side side = 0; side < SIDES; side++) {
            if (change->unit == NANOSECONDS)
                ts_json_decimal(json, side_keys[side], change->value[side] / 1000);
            else
                ts_json_number(json, side_keys[side], change->value[side]);
        }
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
}

static void write_json(const struct comparison *comparison)
{
    struct ts_json json = {.out = stdout};

    ts_json_begin_document(&json, "diff");
    for (enum side side = 0; side < SIDES; side++) {
        const struct ts_report *report = &comparison->reports[side];

        ts_json_open(&json, side_keys[side], '{');
        ts_json_job(&json, &report->job, report->job_number);
        ts_json_notes(&json, &report->notes);
        ts_json_close(&json, '}');
    }
    put_changes(&json, "figures", &comparison->figures);
    ts_json_text(&json, "owners_by", comparison->weighs_moves ? "moved" : "allocated");
    put_changes(&json, "sites", &comparison->owners[TS_BY_LINE]);
    put_changes(&json, "rules", &comparison->owners[TS_BY_RULE]);
    ts_json_close(&json, '}');
}

static void free_changes(changes *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->at[i].name);
    free(list->at);
}

static int compare(const struct request *request, struct comparison *comparison)
{
    bool is_traced = true, has_moves = false, has_faults = false;

    for (enum side side = 0; side < SIDES; side++) {
        struct ts_report *report = &comparison->reports[side];

        ts_report_read(report, NULL);
        is_traced &= report->whole_traces == report->job.count;
        has_moves |= ts_totals_moved(&report->totals) > 0;
        has_faults |= report->has_faults;
    }
    /* Part of a trace would pass for a fall in traffic. */
    comparison->weighs_moves = is_traced && has_moves;
    compare_figures(comparison);
    compare_owners(comparison, TS_BY_LINE);
    compare_owners(comparison, TS_BY_RULE);
    if (request->json)
        write_json(comparison);
    else
        write_text(comparison, (size_t)request->top);
    free_changes(&comparison->figures);
    for (enum ts_owner_kind kind = 0; kind < TS_OWNER_KINDS; kind++)
        free_changes(&comparison->owners[kind]);
    return has_faults;
}

static int choose_and_compare(const struct request *request, struct ts_logs logs[SIDES],
                              bool is_one_folder)
{
    struct comparison comparison = {0};
    struct ts_choice before = {request->jobs[BEFORE], request->rank};
    char previous[24];
    int status = TS_EXIT_USAGE;

    if (!ts_report_choose(&comparison.reports[AFTER], &logs[AFTER],
                          (struct ts_choice){request->jobs[AFTER], request->rank}))
        return status;

    size_t number = comparison.reports[AFTER].job_number;

    if (is_one_folder && !before.job && number > 1) {
        snprintf(previous, sizeof previous, "%zu", number - 1);
        before.job = previous;
    }
    if (is_one_folder && !before.job) {
        ts_cli_error("these logs have no earlier job to compare with; name the logs of two runs");
    } else if (ts_report_choose(&comparison.reports[BEFORE], &logs[BEFORE], before)) {
        status = compare(request, &comparison);
        ts_report_free(&comparison.reports[BEFORE]);
    }
    ts_report_free(&comparison.reports[AFTER]);
    return status;
}

static int serve(const struct request *request, char **paths)
{
    struct ts_logs logs[SIDES] = {0};
    bool is_one_folder = !paths[0] || !paths[1];
    int status = TS_EXIT_USAGE;

    if (!is_one_folder && paths[2])
        return ts_cli_error("diff takes at most two files or folders, one for each run");
    /* Each side has a set of its own even then, as a report may reorder and complete it. */
    if (ts_logs_load(&logs[BEFORE], (char *[]){paths[0], NULL}, !request->summaries) &&
        ts_logs_load(&logs[AFTER], (char *[]){paths[!is_one_folder], NULL}, !request->summaries))
        status = choose_and_compare(request, logs, is_one_folder);
    for (enum side side = 0; side < SIDES; side++)
        ts_logs_free(&logs[side]);
    return status;
}

int ts_command_diff(const struct ts_invocation *invocation)
{
    struct ts_flags flags = ts_flags_start(invocation);
    struct request request = {.rank = -1};
    int status = ts_flags_read_among(&flags, invocation->command, &request)
                     ? serve(&request, flags.rest)
                     : flags.status;

    ts_keys_free(ts_diff_flags, &request);
    return status;
}
