/* What graph.c, which keeps an executable's parts, shares with replay.c, which launches it. */
#ifndef TS_SHIM_GRAPH_STATE_H
#define TS_SHIM_GRAPH_STATE_H

#include "shim/anchors.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

typedef TS_ARRAY(struct ts_span) ts_span_list;

struct ts_part {
    const void *node;
    ts_span_list uses; /* an empty one is a pointer */
    TS_ARRAY(struct ts_copy) copies;
    ts_anchors blocks;
    bool is_unknown;
    UT_hash_handle hh;
};

/* All parts together, as one piece of work. */
struct ts_graph_summary {
    TS_ARRAY(uint64_t) pointers;
    ts_span_list checked; /* the ranges of copies and memsets */
    ts_span_list touched; /* those, and the anchored blocks */
    bool is_unknown;
    struct ts_span arguments;
};

struct ts_graph {
    struct ts_part *parts; /* in the order of their first addition */
    ts_span_list runs; /* of pages, anchored by the `captured` part for all that point into them */
    struct ts_graph_summary summary;
    bool is_summarised;
    size_t changes; /* since it was */
    /* Apart from the summary, since the log needs them exact. */
    TS_ARRAY(struct ts_copy) copies;
    bool has_listed_copies;
    uint64_t mappings_seen; /* ts_process.mappings, at the last replay */
};

/* Its address is the key of the part that holds what captures have noted. */
extern const char ts_captured_part;

/* Call after adding to a part or emptying it. */
void ts_replay_note_change(struct ts_graph *graph, const struct ts_part *part);

#endif
