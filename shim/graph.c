/* What each executable graph names. */
#include "shim/graph.h"

#include "shim/capture.h"
#include "shim/journal.h"
#include "shim/registry.h"
#include "shim/replay.h"
#include "shim/uses.h"

#include <utlist.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* The summary is made anew once this share of the parts has changed. Until then it only grows. */
#define STALE_DIVISOR 8

typedef TS_ARRAY(struct ts_span) span_list;

struct part {
    const void *node;
    span_list uses; /* an empty one is a pointer */
    TS_ARRAY(struct ts_copy) copies;
    ts_anchors blocks;
    bool is_unknown;
    UT_hash_handle hh;
};

/* All parts together, as one piece of work. */
struct summary {
    TS_ARRAY(uint64_t) pointers;
    span_list checked; /* the ranges of copies and memsets */
    span_list touched; /* those, and the anchored blocks */
    bool is_unknown;
    struct ts_span arguments;
};

struct ts_graph {
    struct part *parts; /* in the order of their first addition */
    span_list runs;     /* of pages, anchored by the `captured` part for all that point into them */
    struct summary summary;
    bool is_summarised;
    size_t changes; /* since it was */
    /* Apart from the summary, since the log needs them exact. */
    TS_ARRAY(struct ts_copy) copies;
    bool has_listed_copies;
    uint64_t mappings_seen; /* ts_process.mappings, at the last replay */
};

/* The key of the part that holds what captures have noted. */
static const char captured;

/* ---- The summary ---- */

static bool summarise_part(struct summary *summary, const struct part *part)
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
    struct summary *summary = &graph->summary;

    summary->pointers.count = summary->checked.count = summary->touched.count = 0;
    summary->is_unknown = false;
    for (const struct part *part = graph->parts; part; part = part->hh.next)
        if (!summarise_part(summary, part))
            return false;
    MAKE_UNIQUE(summary->pointers, compare_words);
    MAKE_UNIQUE(summary->checked, compare_spans);
    MAKE_UNIQUE(summary->touched, compare_spans);
    graph->changes = 0;
    return graph->is_summarised = true;
}

static void note_change(struct ts_graph *graph, const struct part *part)
{
    graph->has_listed_copies &= !part->copies.count;
    if (graph->is_summarised)
        graph->is_summarised = ++graph->changes < HASH_COUNT(graph->parts) / STALE_DIVISOR &&
                               summarise_part(&graph->summary, part);
}

static bool list_copies(struct ts_graph *graph)
{
    graph->copies.count = 0;
    for (const struct part *part = graph->parts; part; part = part->hh.next)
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
    for (struct part *part = graph->parts; part; part = part->hh.next)
        ts_anchors_follow(&part->blocks);
}

bool ts_replay_describe(struct ts_work *work, enum ts_replay_detail detail)
{
    struct ts_graph *graph = work->graph;
    struct summary *summary = &graph->summary;
    const span_list *touched = detail == TS_REPLAY_CHECKED ? &summary->checked : &summary->touched;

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
static bool name_part(const struct part *part, const struct ts_device *device)
{
    for (size_t i = 0; i < part->uses.count; i++) {
        struct ts_block *block = ts_registry_find(part->uses.at[i].address);

        if (!block || block->device != device || block->kind != TS_BLOCK_PIECES)
            continue;
        ts_block_name(block, part->uses.at[i]);
    }
    return device->planner.ledger.named;
}

static const struct part *last_part(const struct ts_graph *graph)
{
    const UT_hash_table *table = graph->parts ? graph->parts->hh.tbl : NULL;

    return table ? ELMT_FROM_HH(table, table->tail) : NULL;
}

void ts_replay_pass_time(const struct ts_graph *graph, struct ts_device *device)
{
    const struct part *tail[TS_WINDOW + 2];
    size_t count = 0;

    if (!device->engaged || graph->summary.is_unknown)
        return;
    for (const struct part *part = last_part(graph); part && count < TS_WINDOW + 2;
         part = part->hh.prev)
        if (part->node != &captured && part->blocks.count)
            tail[count++] = part;
    /* The earliest has had its tick. */
    for (size_t i = 1; i < count; i++)
        if (name_part(tail[count - 1 - i], device))
            ts_blocks_close_launch(&device->planner.ledger);
}

/* ---- Parts ---- */

static struct part *find_part(const struct ts_graph *graph, const void *node)
{
    struct part *part;

    HASH_FIND_PTR(graph->parts, &node, part);
    return part;
}

static struct part *get_part(struct ts_graph *graph, const void *node)
{
    struct part *part = find_part(graph, node);

    if (part || !(part = calloc(1, sizeof *part)))
        return part;
    part->node = node;
    HASH_ADD_PTR(graph->parts, node, part);
    if (part->hh.tbl)
        return part;
    free(part);
    return NULL;
}

static void empty(struct part *part)
{
    ts_anchors_clear(&part->blocks);
    part->uses.count = part->copies.count = 0;
    part->is_unknown = false;
}

struct adding {
    struct ts_graph *graph;
    struct part *part;
    bool complete;
};

static bool anchor_span(ts_anchors *blocks, struct ts_span span)
{
    bool complete = true;

    TS_FOR_BLOCKS(each, span)
    if (!blocks->count || blocks->at[blocks->count - 1].id != each->id)
        complete &= ts_anchors_add(blocks, each);
    return complete;
}

/* A pointer into a pool of pages can stand for all of it, which is too much to list for each part.
 */
static bool anchor_run(struct ts_graph *graph, struct ts_span run)
{
    for (size_t i = 0; i < graph->runs.count; i++)
        if (!compare_spans(&graph->runs.at[i], &run))
            return true;

    struct part *all = get_part(graph, &captured);

    graph->is_summarised = false;
    return all && anchor_span(&all->blocks, run) && TS_ARRAY_PUSH(graph->runs, run);
}

static void add_use(void *argument, struct ts_block *block, struct ts_span use)
{
    struct adding *adding = argument;

    /* Only there does a tensor's extent matter. Programs that edit a graph in every step must not
     * pay for more. */
    if (block->has_neighbours)
        ts_journal_close();

    struct ts_span extent = use.bytes ? use : ts_block_extent(block, use.address);

    if (!use.bytes && block->has_replayed_tensors && extent.bytes > block->span.bytes) {
        adding->complete &= anchor_run(adding->graph, extent);
        extent = block->span;
    }
    adding->complete &= TS_ARRAY_PUSH(adding->part->uses, use);
    adding->complete &= anchor_span(&adding->part->blocks, extent);
}

static bool add_every_block(struct part *part)
{
    bool complete = true;

    part->is_unknown = true;
    for (size_t i = 0; i < ts_registry.entries.count; i++)
        complete &= ts_anchors_add(&part->blocks, ts_registry.entries.at[i].block);
    return complete;
}

/* A host buffer is searched for pointers only now, as it may be gone before its copy is. */
static struct ts_copy without_payload(struct ts_copy copy)
{
    if (ts_is_upload(&copy))
        copy.from = (struct ts_span){0, 0};
    return copy;
}

static bool has_unknown_part(const struct ts_graph *graph)
{
    const struct part *all = find_part(graph, &captured);

    return all && all->is_unknown;
}

static bool add_work(struct ts_graph *graph, struct part *part, const struct ts_work *work)
{
    struct adding adding = {graph, part, true};

    if (!ts_uses_visit(work, add_use, &adding))
        return false;
    for (size_t i = 0; i < work->copy_count; i++)
        adding.complete &= TS_ARRAY_PUSH(part->copies, without_payload(work->copies[i]));
    note_change(graph, part);
    if (work->arguments_unknown && !has_unknown_part(graph)) {
        graph->is_summarised = false;
        return (part = get_part(graph, &captured)) && add_every_block(part) && adding.complete;
    }
    return adding.complete;
}

bool ts_graph_add(struct ts_graph *graph, const void *node, const struct ts_work *work)
{
    ts_lock();
    if (ts_uploads_pointers(work))
        ts_journal_close();

    struct part *part = get_part(graph, node);
    bool added = part && add_work(graph, part, work);

    ts_unlock();
    return added;
}

static bool add_noted(struct ts_graph *graph, struct part *part, const struct ts_capture *capture)
{
    bool grew = capture->is_incomplete && !part->is_unknown;
    bool complete = (!grew || add_every_block(part)) &&
                    ts_anchors_merge(&part->blocks, &capture->blocks, &grew);

    graph->is_summarised &= !grew;
    return complete;
}

bool ts_graph_add_capture(struct ts_graph *graph, struct ts_capture *capture)
{
    ts_lock();

    struct part *part = get_part(graph, &captured);
    bool added = part;

    for (const struct ts_capture *each = capture ? capture : ts_captures; each;
         each = capture ? NULL : each->next)
        added = added && add_noted(graph, part, each);
    ts_unlock();
    return added;
}

void ts_graph_forget(struct ts_graph *graph, const void *node)
{
    ts_lock();

    struct part *part = find_part(graph, node);

    if (part) {
        graph->has_listed_copies &= !part->copies.count;
        empty(part);
        note_change(graph, part);
    }
    ts_unlock();
}

struct ts_graph *ts_graph_create(void)
{
    return calloc(1, sizeof(struct ts_graph));
}

void ts_graph_destroy(struct ts_graph *graph)
{
    struct part *part = graph->parts;

    ts_lock();
    /* What the journal holds must be named while its blocks are still anchored. */
    if (part && !ts_journal_is_dozing())
        ts_journal_close();
    HASH_CLEAR(hh, graph->parts);
    for (struct part *next; part; part = next) {
        next = part->hh.next;
        empty(part);
        free(part->uses.at);
        free(part->copies.at);
        free(part);
    }
    ts_unlock();
    free(graph->runs.at);
    free(graph->summary.pointers.at);
    free(graph->summary.checked.at);
    free(graph->summary.touched.at);
    free(graph->copies.at);
    free(graph);
}

enum ts_status ts_graph_escape(struct ts_graph *graph)
{
    for (const struct part *part = graph->parts; part; part = part->hh.next)
        for (size_t i = 0; i < part->blocks.count; i++)
            if (ts_escape(part->blocks.at[i].span.address) == TS_FULL)
                return TS_FULL;
    return TS_OK;
}
