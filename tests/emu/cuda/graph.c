/* Graphs as a whole. */
#include "tests/emu/cuda/graph.h"

#include <stdlib.h>
#include <utlist.h>

static void finish_node(void *object)
{
    cuda_node_replace(object, (struct cuda_work){0});
}

static void finish_graph(void *object)
{
    struct cuda_node *node, *next;

    DL_FOREACH_SAFE (((struct cuda_graph *)object)->nodes, node, next)
        emu_object_delete(node);
}

static const struct emu_class node_class = {sizeof(struct cuda_node), finish_node};
static const struct emu_class graph_class = {sizeof(struct cuda_graph), finish_graph};

struct cuda_graph *cuda_graph_new(void)
{
    return emu_object_new(&graph_class, NULL);
}

struct cuda_graph *cuda_find_graph(const void *handle)
{
    return emu_object_find(&graph_class, handle);
}

struct cuda_node *cuda_find_node(const void *handle)
{
    return emu_object_find(&node_class, handle);
}

struct cuda_node *cuda_graph_append(struct cuda_graph *graph, struct cuda_work work)
{
    struct cuda_node *node = emu_object_new(&node_class, NULL);

    node->work = work;
    node->graph = graph;
    DL_APPEND(graph->nodes, node);
    return node;
}

void cuda_node_replace(struct cuda_node *node, struct cuda_work work)
{
    work.is_device_updatable |= node->work.is_device_updatable;
    cuda_work_finish(&node->work);
    free(node->answer);
    node->answer = NULL;
    node->work = work;
}

struct cuda_graph *cuda_graph_nest(const struct cuda_graph *graph)
{
    struct cuda_graph *copy = cuda_graph_new();
    const struct cuda_node *node;

    copy->is_nested = true;
    DL_FOREACH (graph->nodes, node)
        cuda_graph_append(copy, cuda_work_copy(&node->work))->original = node;
    return copy;
}

CUresult cuda_graph_check(const struct cuda_graph *graph)
{
    const struct cuda_node *node;

    DL_FOREACH (graph->nodes, node)
        EMU_TRY(cuda_work_check(&node->work));
    return CUDA_SUCCESS;
}

bool cuda_graph_has_memory(const struct cuda_graph *graph)
{
    const struct cuda_node *node;

    DL_FOREACH (graph->nodes, node)
        if (node->work.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
            node->work.type == CU_GRAPH_NODE_TYPE_MEM_FREE)
            return true;
    return false;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    ENTER(cuGraphCreate, 10000, NEEDS_INIT);
    REQUIRE_VALID(graph && !flags);
    *graph = (CUgraph)cuda_graph_new();
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph)
{
    ENTER(cuGraphClone, 10000, NEEDS_INIT);
    const struct cuda_graph *original = cuda_find_graph(graph);
    REQUIRE_VALID(clone && original);
    REQUIRE(!cuda_graph_has_memory(original), CUDA_ERROR_NOT_SUPPORTED);
    EMU_TRY(cuda_graph_check(original));
    struct cuda_graph *copy = cuda_graph_nest(original);
    copy->is_nested = false;
    *clone = (CUgraph)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER(cuGraphDestroy, 10000, NEEDS_INIT);
    const struct cuda_graph *found = cuda_find_graph(graph);
    REQUIRE_VALID(found && !found->is_nested);
    return cuda_delete(&graph_class, graph);
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    size_t found = 0;

    ENTER(cuGraphGetNodes, 10000, NEEDS_INIT);
    const struct cuda_graph *whole = cuda_find_graph(graph);
    REQUIRE_VALID(whole && count && (!nodes || *count));
    for (struct cuda_node *node = whole->nodes; node && (!nodes || found < *count);
         node = node->next, found++)
        if (nodes)
            nodes[found] = (CUgraphNode)node;
    for (size_t i = found; nodes && i < *count; i++)
        nodes[i] = NULL;
    *count = found;
    return CUDA_SUCCESS;
}
