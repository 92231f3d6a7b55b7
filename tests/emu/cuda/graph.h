/* Graphs and their nodes. A node can depend only on earlier ones, so a graph runs them in order. */
#ifndef TS_TESTS_EMU_CUDA_GRAPH_H
#define TS_TESTS_EMU_CUDA_GRAPH_H

#include "hooks/cuda/graph_forms.h"
#include "tests/emu/cuda/front.h"

/* What a node does. All that it points to is its own. */
struct cuda_work {
    CUgraphNodeType type;
    struct emu_context *context;
    struct emu_operation *operations;
    struct cuda_graph *child;
    bool is_device_updatable;
};

struct cuda_node {
    struct cuda_work work;
    const struct cuda_graph *graph;
    const struct cuda_node *original; /* that it is a copy of, which may be gone */
    void *answer;                     /* what the latest query of its parameters points to */
    struct cuda_node *prev, *next;
};

struct cuda_graph {
    struct cuda_node *nodes;
    bool is_nested;
};

/* ---- graph.c ---- */

struct cuda_graph *cuda_graph_new(void);
/* Both are NULL if there is none. */
struct cuda_graph *cuda_find_graph(const void *handle);
struct cuda_node *cuda_find_node(const void *handle);

/* Both take `work` over. */
struct cuda_node *cuda_graph_append(struct cuda_graph *graph, struct cuda_work work);
void cuda_node_replace(struct cuda_node *node, struct cuda_work work);

/* A copy that no program may destroy. Give it to emu_object_delete. */
struct cuda_graph *cuda_graph_nest(const struct cuda_graph *graph);
/* Refuses a graph with a copy, memset or memory operation whose memory is not mapped just now. */
CUresult cuda_graph_check(const struct cuda_graph *graph);
/* Whether it allocates or frees. */
bool cuda_graph_has_memory(const struct cuda_graph *graph);

/* ---- graph_work.c ---- */

/* Checks the parameters, and the addresses among them. */
CUresult cuda_work_of_parameters(const CUgraphNodeParams *given, struct cuda_work *work);
struct cuda_work cuda_work_of_captured(const struct emu_operation *operation,
                                       struct emu_context *context);
struct cuda_work cuda_work_copy(const struct cuda_work *work);
CUresult cuda_work_check(const struct cuda_work *work);
void cuda_work_finish(struct cuda_work *work);

/* ---- graph_answer.c ---- */

CUresult cuda_node_parameters(struct cuda_node *node, CUgraphNodeParams *answer);

/* ---- graph_executable.c ---- */

CUresult cuda_executable_set(CUgraphExec handle, CUgraphNode node, CUgraphNodeParams given);

#endif
