/* What each executable graph names. */
#include "shim/graph.h"

#include "shim/capture.h"
#include "shim/graph_state.h"
#include "shim/journal.h"
#include "shim/registry.h"
#include "shim/uses.h"

#include <utlist.h>

const char ts_captured_part;

static struct ts_part *find_part(const struct ts_graph *graph, const void *node)
{
    struct ts_part *part;

    HASH_FIND_PTR(graph->parts, &node, part);
    return part;
}

static struct ts_part *get_part(struct ts_graph *graph, const void *node)
{
    struct ts_part *part = find_part(graph, node);

    if (part || !(part = calloc(1, sizeof *part)))
        return part;
    part->node = node;
    HASH_ADD_PTR(graph->parts, node, part);
    if (part->hh.tbl)
        return part;
    free(part);
    return NULL;
}

static void empty(struct ts_part *part)
{
    ts_anchors_clear(&part->blocks);
    part->uses.count = part->copies.count = 0;
    part->is_unknown = false;
}

struct adding {
    struct ts_graph *graph;
    struct ts_part *part;
    bool complete;
};

static bool anchor_span(ts_anchors *blocks, struct ts_span span)
{
    bool complete = true;

    TS_FOR_BLOCKS (each, span)
        if (!blocks->count || blocks->at[blocks->count - 1].id != each->id)
            complete &= ts_anchors_add(blocks, each);
    return complete;
}

/* A pointer into a pool of pages can stand for all of it, which is too much to list for each part.
 */
static bool anchor_run(struct ts_graph *graph, struct ts_span run)
{
    for (size_t i = 0; i < graph->runs.count; i++)
        if (graph->runs.at[i].address == run.address && graph->runs.at[i].bytes == run.bytes)
            return true;

    struct ts_part *all = get_part(graph, &ts_captured_part);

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

static bool add_every_block(struct ts_part *part)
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
    const struct ts_part *all = find_part(graph, &ts_captured_part);

    return all && all->is_unknown;
}

static bool add_work(struct ts_graph *graph, struct ts_part *part, const struct ts_work *work)
{
    struct adding adding = {graph, part, true};

    if (!ts_uses_visit(work, add_use, &adding))
        return false;
    for (size_t i = 0; i < work->copy_count; i++)
        adding.complete &= TS_ARRAY_PUSH(part->copies, without_payload(work->copies[i]));
    ts_replay_note_change(graph, part);
    if (work->arguments_unknown && !has_unknown_part(graph)) {
        graph->is_summarised = false;
        return (part = get_part(graph, &ts_captured_part)) && add_every_block(part) &&
               adding.complete;
    }
    return adding.complete;
}

bool ts_graph_add(struct ts_graph *graph, const void *node, const struct ts_work *work)
{
    ts_lock();
    if (ts_uploads_pointers(work))
        ts_journal_close();

    struct ts_part *part = get_part(graph, node);
    bool added = part && add_work(graph, part, work);

    ts_unlock();
    return added;
}

static bool add_noted(struct ts_graph *graph, struct ts_part *part,
                      const struct ts_capture *capture)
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

    struct ts_part *part = get_part(graph, &ts_captured_part);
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

    struct ts_part *part = find_part(graph, node);

    if (part) {
        graph->has_listed_copies &= !part->copies.count;
        empty(part);
        ts_replay_note_change(graph, part);
    }
    ts_unlock();
}

struct ts_graph *ts_graph_create(void)
{
    return calloc(1, sizeof(struct ts_graph));
}

void ts_graph_destroy(struct ts_graph *graph)
{
    struct ts_part *part = graph->parts;

    ts_lock();
    /* What the journal holds must be named while its blocks are still anchored. */
    if (part && !ts_journal_is_dozing())
        ts_journal_close();
    HASH_CLEAR(hh, graph->parts);
    for (struct ts_part *next; part; part = next) {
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
    for (const struct ts_part *part = graph->parts; part; part = part->hh.next)
        for (size_t i = 0; i < part->blocks.count; i++)
            if (ts_escape(part->blocks.at[i].span.address) == TS_FULL)
                return TS_FULL;
    return TS_OK;
}
