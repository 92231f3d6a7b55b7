/* The lines on stderr at exit. */
#include "shim/recorder_summary.h"

#include "shim/message.h"
#include "shim/thread.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct line {
    char text[2000];
};

__attribute__((format(printf, 2, 3))) static void add(struct line *line, const char *format, ...)
{
    size_t length = strlen(line->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line->text + length, sizeof line->text - length, format, arguments);
    va_end(arguments);
}

static void add_duration(struct line *line, uint64_t ns)
{
    uint64_t ms = ns / TS_MS(1);

    if (ms < 1000)
        add(line, "%" PRIu64 ".%" PRIu64 " ms", ms, ns / TS_US(100) % 10);
    else
        add(line, "%" PRIu64 ".%" PRIu64 " s", ms / 1000, ms / 100 % 10);
}

/* Ranks share a terminal, so each of their lines says whose it is. */
static struct line begin(const struct ts_summary *summary)
{
    struct line line = {""};

    if (summary->process->ranks.rank >= 0 && summary->process->ranks.size > 1)
        add(&line, "rank %d: ", summary->process->ranks.rank);
    return line;
}

static void say(const struct line *line)
{
    ts_warn("%s", line->text);
}

static void add_logs(struct line *line, const struct ts_summary *summary, const char *stem)
{
    if (!stem) {
        add(line, "the logs could not be written");
        return;
    }
    add(line, "logs: %s.json", stem);
    if (summary->trace_bytes)
        add(line, " and .trace%s",
            ts_trace_is_truncated(summary->trace_state) ? " (truncated)" : "");
}

static struct ts_size_text peak(const struct ts_gauge *gauge)
{
    return ts_size_text((uint64_t)gauge->peak);
}

static void say_nothing_spilled(const struct ts_summary *summary, const char *stem)
{
    struct line line = begin(summary);

    add(&line, "nothing spilled (peak %s in hbm); ",
        peak(&summary->counters->tiers[TS_TIER_HBM].held).text);
    add_logs(&line, summary, stem);
    say(&line);
}

static void say_peaks(const struct ts_summary *summary)
{
    const struct ts_tier_counters *tiers = summary->counters->tiers;
    struct line line = begin(summary);

    add(&line, "spilled: at most ");
    for (enum ts_tier tier = 0; tier < TS_TIER_COUNT; tier++) {
        if (!ts_tier_is_spill(tier) || !tiers[tier].held.peak)
            continue;
        add(&line, "%s in %s", peak(&tiers[tier].held).text, ts_tier_name(tier));
        if (tiers[tier].pinned.peak)
            add(&line, " (%s pinned)", peak(&tiers[tier].pinned).text);
        add(&line, ", ");
    }
    add(&line, "%s in hbm", peak(&tiers[TS_TIER_HBM].held).text);
    say(&line);
}

static void say_moves(const struct ts_summary *summary)
{
    const struct ts_counters *counters = summary->counters;
    struct line line = begin(summary);
    bool moved = false;

    add(&line, "moved");
    for (enum ts_tier from = 0; from < TS_TIER_COUNT; from++) {
        for (enum ts_tier to = 0; to < TS_TIER_COUNT; to++) {
            if (!counters->moves[from][to].calls)
                continue;
            add(&line, "%s %s from %s to %s", moved ? "," : "",
                ts_size_text(counters->moves[from][to].bytes).text, ts_tier_name(from),
                ts_tier_name(to));
            moved = true;
        }
    }
    if (!moved)
        add(&line, " nothing");
    if (counters->drops.calls)
        add(&line, "; dropped %s of dead memory", ts_size_text(counters->drops.bytes).text);
    if (counters->in_place.calls)
        add(&line, "; mapped %s for use in place", ts_size_text(counters->in_place.bytes).text);
    say(&line);
}

static void say_waits(const struct ts_summary *summary)
{
    const struct ts_counters *counters = summary->counters;
    struct line line = begin(summary);

    add(&line, "launches waited ");
    add_duration(&line, counters->waited_ns);
    add(&line, " for memory (%" PRIu64 " wait%s) in a run of ", counters->waits,
        counters->waits == 1 ? "" : "s");
    add_duration(&line, summary->elapsed_ns);
    say(&line);
}

void ts_summary_say(const struct ts_summary *summary, const char *stem)
{
    if (!summary->counters->spilled) {
        say_nothing_spilled(summary, stem);
        return;
    }
    say_peaks(summary);
    say_moves(summary);
    say_waits(summary);

    struct line line = begin(summary);
    add_logs(&line, summary, stem);
    say(&line);
}
