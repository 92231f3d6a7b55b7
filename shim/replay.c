#include "shim/replay.h"

#include "shim/graph_state.h"
#include "shim/registry.h"

#include <string.h>

/* The summary is made anew once this share of the parts has changed. Until then it only grows. */
#define STALE_DIVISOR 8

/* ---- The summary ---- */

static bool summarise_part(struct ts_graph_summary *summary, const struct ts_part *part)
{
    bool complete = true;

    for (const struct ts_span *use = part->uses.at; use < part->uses.at + part->uses.count; use++)
        complete &= use->bytes ? TS_ARRAY_PUSH(summary->checked, *use) &&
                                     TS_ARRAY_PUSH(summary->touched, *use)
                               : TS_ARRAY_PUSH(summary->pointers, use->address);
    for (size_t i = 0; i < part->blocks.count; i++)
        complete &= TS_ARRAY_PUSH(summary->touched, part->blocks.at[i].span);

    summary->is_unknown |= part->is_unknown;
    return complete;
}

static int compare_words(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static int compare_spans(const void *a, const void *b)
{
    const struct ts_span *left = a, *right = b;
    int order = compare_words(&left->address, &right->address);

    return order ? order : compare_words(&left->bytes, &right->bytes);
}

/* Sorts, and returns how many different elements are left at the front. */
static size_t make_unique(void *array, size_t count, size_t size,
                          int (*compare)(const void *, const void *))
{
    char *at = array;
    size_t kept = 0;

    if (count)
        qsort(array, count, size, compare);
    for (size_t i = 0; i < count; i++)
        if (!kept || compare(at + (kept - 1) * size, at + i * size))
            memmove(at + kept++ * size, at + i * size, size);
    return kept;
}

#define MAKE_UNIQUE(array, compare) \
    ((array).count = make_unique((array).at, (array).count, sizeof *(array).at, compare))

static bool summarise(struct ts_graph *graph)
{
    struct ts_graph_summary *summary = &graph->summary;

    summary->pointers.count = summary->checked.count = summary->touched.count = 0;
    summary->is_unknown = false;
    for (const struct ts_part *part = graph->parts; part; part = part->hh.next)
        if (!summarise_part(summary, part))
            return false;
    MAKE_UNIQUE(summary->pointers, compare_words);
    MAKE_UNIQUE(summary->checked, compare_spans);
    MAKE_UNIQUE(summary->touched, compare_spans);
    graph->changes = 0;
    return graph->is_summarised = true;
}

void ts_replay_note_change(struct ts_graph *graph, const struct ts_part *part)
{
    graph->has_listed_copies &= !part->copies.count;
    if (graph->is_summarised)
        graph->is_summarised = ++graph->changes < HASH_COUNT(graph->parts) / STALE_DIVISOR &&
                               summarise_part(&graph->summary, part);
}

static bool list_copies(struct ts_graph *graph)
{
    graph->copies.count = 0;
    for (const struct ts_part *part = graph->parts; part; part = part->hh.next)
        for (size_t i = 0; i < part->copies.count; i++)
            if (!TS_ARRAY_PUSH(graph->copies, part->copies.at[i]))
                return false;
    return graph->has_listed_copies = true;
}

/* A replay writes to whatever is mapped at its addresses by then. */
static void follow_mappings(struct ts_graph *graph)
{
    if (graph->mappings_seen == ts_process.mappings)
        return;
    graph->mappings_seen = ts_process.mappings;
    for (struct ts_part *part = graph->parts; part; part = part->hh.next)
        ts_anchors_follow(&part->blocks);
}

bool ts_replay_describe(struct ts_work *work, enum ts_replay_detail detail)
{
    struct ts_graph *graph = work->graph;
    struct ts_graph_summary *summary = &graph->summary;
    const ts_span_list *touched =
        detail == TS_REPLAY_CHECKED ? &summary->checked : &summary->touched;

    if (detail != TS_REPLAY_CHECKED) {
        follow_mappings(graph);
        if (!graph->has_listed_copies && !list_copies(graph))
            return false;
        work->is_kernel = true;
        work->copies = graph->copies.at;
        work->copy_count = graph->copies.count;
    }
    if (detail == TS_REPLAY_COPIES)
        return true;
    if (!graph->is_summarised && !summarise(graph))
        return false;
    work->touched = touched->at;
    work->touched_count = touched->count;
    if (detail == TS_REPLAY_CHECKED)
        return true;
    summary->arguments = (struct ts_span){(uintptr_t)summary->pointers.at,
                                          summary->pointers.count * sizeof(uint64_t)};
    work->arguments = &summary->arguments;
    work->argument_count = 1;
    work->arguments_unknown = summary->is_unknown;
    return true;
}

/* ---- Time ---- */

/* Opens a tick with the part's uses, if it names any paged memory of the device. */
static bool name_part(const struct ts_part *part, const struct ts_device *device)
{
    for (size_t i = 0; i < part->uses.count; i++) {
        struct ts_block *block = ts_registry_find(part->uses.at[i].address);

        if (!block || block->device != device || block->kind != TS_BLOCK_PIECES)
            continue;
        ts_block_name(block, part->uses.at[i]);
    }
    return device->planner.ledger.named;
}

static const struct ts_part *last_part(const struct ts_graph *graph)
{
    const UT_hash_table *table = graph->parts ? graph->parts->hh.tbl : NULL;

    return table ? ELMT_FROM_HH(table, table->tail) : NULL;
}

void ts_replay_pass_time(const struct ts_graph *graph, struct ts_device *device)
{
    const struct ts_part *tail[TS_WINDOW + 2];
    size_t count = 0;

    if (!device->engaged || graph->summary.is_unknown)
        return;
    for (const struct ts_part *part = last_part(graph); part && count < TS_WINDOW + 2;
         part = part->hh.prev)
        if (part->node != &ts_captured_part && part->blocks.count)
            tail[count++] = part;
    /* The earliest has had its tick. */
    for (size_t i = 1; i < count; i++)
        if (name_part(tail[count - 1 - i], device))
            ts_blocks_close_launch(&device->planner.ledger);
}
