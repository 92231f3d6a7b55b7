/* What the hooks for graphs share. Every function but ts_cuda_graph_enter is called between
 * ts_enter and ts_leave, so a forked child never meets their locks. None of those is held across a
 * call of the driver. Calls on one graph or executable never overlap, as the driver demands. */
#ifndef TS_HOOKS_CUDA_GRAPH_H
#define TS_HOOKS_CUDA_GRAPH_H

#include "hooks/cuda/hook.h"
#include "shim/graph.h"

/* ---- graph.c: one hooked call ---- */

struct ts_cuda_graph_call {
    struct ts_origin origin;
    bool borrowed_context;
    struct ts_graph *scratch; /* destroyed when the call ends */
};

/* Enters with the origin of `stream`, which is spelt out. A call that has none needs no current
 * context, so a thread without one borrows that of the latest call on a graph. */
bool ts_cuda_graph_enter(struct ts_cuda_graph_call *call, CUstream stream);
/* Returns `result`. */
CUresult ts_cuda_graph_leave(struct ts_cuda_graph_call *call, CUresult result);
void ts_cuda_graph_tidy(void *call);

/* Evaluates `driver_call`, which runs nothing, while the memory of the graph's copies and memsets
 * is mapped: the driver refuses addresses that are not. */
#define TS_CUDA_CHECKING(call, checked, driver_call)                                              \
    ({                                                                                            \
        struct ts_work check_ = {.origin = (call)->origin,                                        \
                                 .stream = CU_STREAM_PER_THREAD,                                  \
                                 .graph = (checked),                                              \
                                 .only_checks = true};                                            \
        CUresult checked_;                                                                        \
        do {                                                                                      \
            if ((checked_ = ts_cuda_result(ts_work_begin(&check_))) != CUDA_SUCCESS)              \
                break;                                                                            \
            checked_ = TS_UNDOING(ts_cuda_graph_tidy, call, TS_SUBMITTING(&check_, driver_call)); \
            ts_work_end(&check_, false);                                                          \
        } while (checked_ == CUDA_ERROR_OUT_OF_MEMORY && ts_make_room(&check_.origin, 0));        \
        checked_;                                                                                 \
    })

/* The same for a call that looks at no address. */
#define TS_CUDA_UNCHECKED(call, driver_call) \
    TS_CUDA_RETRY(&(call)->origin, 0, TS_UNDOING(ts_cuda_graph_tidy, call, driver_call))

/* Call before a context ends. Its captures and executables end with it, and their handles may come
 * back for others. */
void ts_cuda_forget_graphs(CUcontext context);
void ts_cuda_forget_captures(CUcontext context);
void ts_cuda_forget_lineages(CUcontext context);
void ts_cuda_forget_executables(CUcontext context);

/* ---- graph_lineage.c: the captures that a graph came from ---- */

/* A place in a graph's lineage, made ahead of the call that records the graph. */
struct ts_cuda_ancestor;

/* Takes the capture's reference over, even when it returns NULL. */
struct ts_cuda_ancestor *ts_cuda_ancestor_new(struct ts_capture *capture, CUcontext context);
void ts_cuda_ancestor_release(struct ts_cuda_ancestor *ancestor);

/* Neither fails: what cannot be noted is kept for good. The first takes `ancestor` over. */
void ts_cuda_lineage_add(CUgraph graph, struct ts_cuda_ancestor *ancestor);
void ts_cuda_lineage_inherit(CUgraph graph, CUgraph source);
/* `graph` will be destroyed with `owner`, and no hook will see it. Call it with NULL for a new
 * graph, whose handle may have been that of a nested one. */
void ts_cuda_lineage_nest(CUgraph graph, CUgraph owner);
/* Adds the graph's captures to `into` or, if it has none, all that are still referenced. False
 * means out of memory. */
bool ts_cuda_lineage_tell(CUgraph graph, struct ts_graph *into);

/* ---- graph_inspect.c: what nodes name. False means out of memory. ---- */

struct ts_cuda_inspection {
    const struct ts_origin *origin;
    struct ts_graph *into;
    /* The key of all parts. With NULL, each is known by the node of the outermost graph that it
     * belongs to, plus `tag`. */
    const void *key;
    uintptr_t tag;
    bool only_addresses; /* those that the driver checks */
};

/* Nodes are aligned, so their low bits are free. Edits turn the first on and off. */
enum { TS_CUDA_EDITED_TAG = 1, TS_CUDA_UPDATED_TAG = 2 };
/* The key of parts that no edit replaces. */
#define TS_CUDA_LASTING_PART ((const void *)&ts_cuda_vendor)

bool ts_cuda_inspect_graph(struct ts_cuda_inspection inspection, CUgraph graph);
/* Needs a key. */
bool ts_cuda_inspect_node(struct ts_cuda_inspection inspection, const CUgraphNodeParams *node);
/* Whether the driver looks at an address when it is given such a node. */
bool ts_cuda_node_has_addresses(const CUgraphNodeParams *node);

/* ---- graph_executable.c ---- */

struct ts_cuda_executable {
    struct ts_graph *graph;
    bool launches_on_device;
};

/* NULL for one that tiershim did not see made. */
struct ts_cuda_executable *ts_cuda_find_executable(CUgraphExec handle);

/* A node's part has two keys, so that its new parameters can be added while the old ones still
 * count. Returns where the one in use is kept, or NULL when out of memory. */
const void **ts_cuda_key_of_node(struct ts_cuda_executable *executable, CUgraphNode node);

#endif
