/* The summary for people. */
#include "cli/report/outputs.h"

#include "cli/report/frames.h"
#include "cli/report/words.h"

#include <inttypes.h>

void ts_show_heading(struct ts_page *page, const struct ts_report *report)
{
    const struct ts_log *first = report->job.logs[0];
    char *who = report->job.count == 1
                    ? ts_process_name(first)
                    : ts_format("%zu processes on %s", report->job.count,
                                ts_count_words(report->ranking.hosts, "host", "hosts").text);
    bool names_job = *first->job && report->job_number;

    ts_page_title(page, *first->command ? first->command : ts_log_path(first));
    ts_page_line(page, "%s%s%s%s%s%s%s%s, from %s for %s", names_job ? "job " : "",
                 names_job ? first->job : "", names_job ? ", " : "", who,
                 *first->device ? ", " : "", first->device, *first->mode ? ", mode " : "",
                 first->mode, ts_date_words(report->job.start_ns).text,
                 ts_duration_words(report->elapsed_ns).text);
    if (!report->exited)
        ts_page_warning(page, "No exit is recorded, so these figures may not be final.");
    if (report->job_count > 1 && report->job_number)
        ts_page_line(
            page, "This is job %zu of %zu in these logs: --list shows them, and --job picks one.",
            report->job_number, report->job_count);
    else if (report->job_count > 1)
        ts_page_line(page, "These are %zu jobs taken together.", report->job_count);
    free(who);
}

static void show_memory(struct ts_page *page, const struct ts_report *report)
{
    const struct ts_totals *totals = &report->totals;

    ts_page_section(page, "Memory");
    ts_page_table(page, "lrrrrr",
                  report->job.count > 1
                      ? "Tier\tsum of peaks\tlimit\tat the end\tpinned\tfirst placed"
                      : "Tier\tpeak\tlimit\tat the end\tpinned\tfirst placed");
    FOR_TIERS (tier) {
        const struct ts_tier_totals *each = &totals->tiers[tier];

        if (tier != TS_TIER_HBM && !ts_tier_was_used(each))
            continue;
        ts_page_cell(page, "%s", ts_tier_name(tier));
        ts_page_size(page, each->peak);
        ts_page_size(page, tier == TS_TIER_HBM ? totals->hbm_limit : 0);
        ts_page_size(page, each->held);
        ts_page_size(page, each->pinned_peak);
        ts_page_size(page, each->allocated.bytes);
    }
    ts_page_end_table(page);
}

static void show_direction(struct ts_page *page, const struct ts_report *report, enum ts_tier from,
                           enum ts_tier to, bool is_move)
{
    struct ts_tally tally = (is_move ? report->totals.moves : report->totals.copies)[from][to];
    struct ts_link_use link = is_move ? report->links[from][to] : (struct ts_link_use){0};

    if (!tally.calls)
        return;
    ts_page_cell(page, "%s", ts_tier_name(from));
    ts_page_cell(page, "%s", ts_tier_name(to));
    ts_page_cell(page, "%s", is_move ? "tiershim" : "program");
    ts_page_size(page, tally.bytes);
    ts_page_cell(page, "%" PRIu64, tally.calls);
    ts_page_cell(page, "%s", link.busy_ns ? ts_duration_words(link.busy_ns).text : "-");
    ts_page_cell(page, "%s", ts_rate_words(link.bytes, link.busy_ns).text);
}

static void show_traffic(struct ts_page *page, const struct ts_report *report)
{
    const struct ts_totals *totals = &report->totals;

    ts_page_section(page, "Traffic");
    if (ts_totals_moved(totals) || ts_totals_copied(totals)) {
        ts_page_table(page, "lllrrrr", "From\tto\tby\tbytes\tcalls\tbusy\twhile busy");
        FOR_DIRECTIONS (from, to)
            show_direction(page, report, from, to, true);
        FOR_DIRECTIONS (from, to)
            show_direction(page, report, from, to, false);
        ts_page_end_table(page);
    }
    if (!ts_totals_moved(totals))
        ts_page_line(page, "tiershim moved nothing.");
    FOR_TIERS (tier)
        if (totals->tiers[tier].unchanged.bytes)
            ts_page_line(page, "%s was evicted to %s without a copy, as it had not changed.",
                         ts_size_text(totals->tiers[tier].unchanged.bytes).text,
                         ts_tier_name(tier));
    FOR_TIERS (tier)
        if (totals->tiers[tier].written_ahead.bytes)
            ts_page_line(page, "%s of the moves to %s was written ahead of its eviction.",
                         ts_size_text(totals->tiers[tier].written_ahead.bytes).text,
                         ts_tier_name(tier));
    if (totals->drops.bytes)
        ts_page_line(page, "%s of dead memory was dropped without a copy.",
                     ts_size_text(totals->drops.bytes).text);
    if (totals->in_place.bytes)
        ts_page_line(page,
                     "%s was mapped for use in place; what kernels read there is not counted.",
                     ts_size_text(totals->in_place.bytes).text);
}

static void show_cost(struct ts_page *page, const struct ts_report *report)
{
    const struct ts_totals *totals = &report->totals;

    ts_page_wide_section(page, "Cost");
    if (totals->waits)
        ts_page_line(page, "Waited for memory: %s, %s of %s (%s, the longest %s).",
                     ts_duration_words(totals->waited_ns).text,
                     ts_share_words(totals->waited_ns, report->process_ns).text,
                     report->job.count > 1 ? "all processes' time" : "the run",
                     ts_count_words(totals->waits, "wait", "waits").text,
                     ts_duration_words(totals->longest_wait_ns).text);
    else
        ts_page_line(page, "Nothing waited for memory.");
    if (totals->waits && page->is_html)
        ts_page_line(page, "It is the program's threads that wait. The device may meanwhile have "
                           "had earlier work to do.");
    ts_show_bound(page, report);
    ts_show_laws(page, report);
}

static void show_owners(struct ts_page *page, const struct ts_report *report,
                        enum ts_owner_kind kind, size_t top)
{
    static const char *const headings[][2] = {
        [TS_BY_STACK] = {"Allocated\tstack", "Moved\tpeak\tallocated\tstack"},
        [TS_BY_LINE] = {"Allocated\tcall site", "Moved\tpeak\tallocated\tcall site"},
        [TS_BY_RULE] = {"Allocated\trule", "Moved\tpeak\tallocated\trule"}};
    size_t count = report->owners.ranked[kind].count;
    bool is_traced = report->traces;

    ts_page_table(page, is_traced ? "rrrl" : "rl", headings[kind][is_traced]);
    for (size_t i = 0; i < count && i < top; i++) {
        const struct ts_owner *owner = report->owners.ranked[kind].at[i];
        const struct ts_owner *stack = kind == TS_BY_STACK ? owner : owner->largest;
        char *inner = kind == TS_BY_STACK ? ts_innermost_frame(owner->name) : NULL;

        if (is_traced) {
            ts_page_size(page, owner->moved);
            ts_page_size(page, owner->peak);
        }
        ts_page_size(page, owner->allocated.bytes);
        ts_page_name(page, inner ?: owner->name,
                     stack && strchr(stack->name, '\n') ? stack->name : NULL);
        free(inner);
    }
    ts_page_end_table(page);
    if (count > top)
        ts_page_line(page, "and %zu more", count - top);
}

static bool uses_pytorch(const struct ts_owners *owners)
{
    for (size_t i = 0; i < owners->ranked[TS_BY_STACK].count; i++)
        if (strstr(owners->ranked[TS_BY_STACK].at[i]->name, "CachingAllocator::Native"))
            return true;
    return false;
}

void ts_show_sections(struct ts_page *page, const struct ts_report *report, size_t top)
{
    show_memory(page, report);
    show_traffic(page, report);
    show_cost(page, report);
    ts_show_ranks(page, report, top);
    if (report->owners.ranked[TS_BY_LINE].count) {
        ts_page_wide_section(page, "Largest owners, by call site");
        show_owners(page, report, TS_BY_LINE, top);
        if (uses_pytorch(&report->owners))
            ts_page_line(page,
                         "PyTorch reuses memory, so an owner is where a segment was first needed.");
    }
    if (ts_owners_have_rules(&report->owners)) {
        ts_page_wide_section(page, "By rule");
        show_owners(page, report, TS_BY_RULE, top);
    }
    if (page->is_html &&
        report->owners.ranked[TS_BY_STACK].count > report->owners.ranked[TS_BY_LINE].count) {
        ts_page_wide_section(page, "By whole stack");
        show_owners(page, report, TS_BY_STACK, top);
    }
}

void ts_show_notes(struct ts_page *page, const struct ts_report *report, size_t top)
{
    bool lacks_traces = report->traces && report->traces < report->job.count;

    if (report->notes.count || lacks_traces)
        ts_page_wide_section(page, "Notes");
    for (size_t i = 0; i < report->notes.count && i < top; i++)
        ts_page_warning(page, "%s.", report->notes.at[i]);
    if (report->notes.count > top)
        ts_page_warning(page, "and %zu more; --json has them all.", report->notes.count - top);
    if (lacks_traces)
        ts_page_warning(page,
                        "Only %zu of %zu processes have a trace. Plots, rates, and owners' moves "
                        "and peaks cover those alone.",
                        report->traces, report->job.count);
}

void ts_write_text(FILE *out, const struct ts_report *report, struct ts_style style)
{
    struct ts_page page = {.out = out};

    ts_show_heading(&page, report);
    ts_show_sections(&page, report, style.top);
    ts_show_notes(&page, report, style.top);
}
