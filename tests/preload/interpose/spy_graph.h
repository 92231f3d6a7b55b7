/* The spy's side of shim/graph.h: graphs and captures that only remember what they were told. */
#ifndef TS_TESTS_INTERPOSE_SPY_GRAPH_H
#define TS_TESTS_INTERPOSE_SPY_GRAPH_H

#include "shim/graph.h"
#include "tests/preload/interpose/spy.h"

struct spy_graphs {
    /* Set by tests. */
    uint64_t origin; /* of the addresses in descriptions, which go up to 1000 bytes past it */
    int fails_after; /* the one call that runs out of memory, counting from 1 those that can */
    enum ts_status escape;

    int begun, open, referenced; /* captures, which are numbered from 1 */
    int graphs, escapes;
};

extern struct spy_graphs spy_graphs;

/* Its parts and then its captures, such as "kernel 8; copy 16<24+4; touch 0+4; unknown; capture 1;
 * any capture". Lasts until the next call. */
const char *spy_describe(const struct ts_graph *graph);

#endif
