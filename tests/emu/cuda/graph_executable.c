/* Executable graphs: instantiation, updates and launches. */
#include "tests/emu/core/graph_memory.h"
#include "tests/emu/cuda/graph.h"

#include <utlist.h>

struct executable {
    struct cuda_graph *graph;
    bool frees_on_launch;
    struct emu_mark last_launch;
};

static void finish_executable(void *object)
{
    emu_object_delete(((struct executable *)object)->graph);
}

static const struct emu_class executable_class = {sizeof(struct executable), finish_executable};

/* ---- Instantiation ---- */

static CUresult instantiate(CUgraphExec *handle, CUgraph graph, unsigned long long flags)
{
    const struct cuda_graph *found = cuda_find_graph(graph);

    REQUIRE_VALID(handle && found);
    EMU_TRY(cuda_graph_check(found));
    struct executable *executable = emu_object_new(&executable_class, cuda_current_context());
    executable->graph = cuda_graph_nest(found);
    executable->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    *handle = (CUgraphExec)executable;
    return CUDA_SUCCESS;
}

static CUresult instantiate_with_log(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit,
                                     char *log, size_t log_bytes)
{
    if (culprit)
        *culprit = NULL;
    if (log && log_bytes)
        *log = '\0';
    return instantiate(executable, graph, 0);
}

static CUresult instantiate_with_parameters(CUgraphExec *executable, CUgraph graph,
                                            CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    REQUIRE_VALID(parameters);
    CUresult result = instantiate(executable, graph, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

EXPORT(cuGraphInstantiate, 10000, NEEDS_CONTEXT,
       (CUgraphExec * executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes),
       instantiate_with_log(executable, graph, culprit, log, log_bytes))
EXPORT(cuGraphInstantiate_v2, 11000, NEEDS_CONTEXT,
       (CUgraphExec * executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes),
       instantiate_with_log(executable, graph, culprit, log, log_bytes))
EXPORT(cuGraphInstantiateWithFlags, 11040, NEEDS_CONTEXT,
       (CUgraphExec * executable, CUgraph graph, unsigned long long flags),
       instantiate(executable, graph, flags))
EXPORT_PTSZ(cuGraphInstantiateWithParams, 12000,
            (CUgraphExec * executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters),
            instantiate_with_parameters(executable, graph, parameters))
EXPORT(cuGraphExecDestroy, 10000, NEEDS_INIT, (CUgraphExec executable),
       cuda_delete(&executable_class, executable))

/* ---- Updates. Nodes are paired by their order. ---- */

static CUgraphExecUpdateResult compare(const struct cuda_graph *old, const struct cuda_graph *new)
{
    const struct cuda_node *a = old->nodes, *b = new->nodes;

    for (; a && b; a = a->next, b = b->next) {
        if (a->work.type != b->work.type)
            return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
        if (a->work.child)
            EMU_TRY(compare(a->work.child, b->work.child));
    }
    return a || b ? CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED : CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static CUresult update(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResult *outcome)
{
    const struct executable *executable = emu_object_find(&executable_class, handle);
    const struct cuda_graph *new = cuda_find_graph(graph);

    *outcome = CU_GRAPH_EXEC_UPDATE_ERROR;
    REQUIRE_VALID(executable && new);
    EMU_TRY(cuda_graph_check(new));
    *outcome = compare(executable->graph, new);
    REQUIRE(*outcome == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    for (struct cuda_node *a = executable->graph->nodes, *b = new->nodes; a;
         a = a->next, b = b->next)
        cuda_node_replace(a, cuda_work_copy(&b->work));
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode *culprit,
                           CUgraphExecUpdateResult *outcome)
{
    ENTER(cuGraphExecUpdate, 10020, NEEDS_INIT);
    REQUIRE_VALID(culprit && outcome);
    *culprit = NULL;
    return update(executable, graph, outcome);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph,
                              CUgraphExecUpdateResultInfo *outcome)
{
    ENTER(cuGraphExecUpdate_v2, 12000, NEEDS_INIT);
    REQUIRE_VALID(outcome);
    outcome->errorNode = outcome->errorFromNode = NULL;
    return update(executable, graph, &outcome->result);
}

CUresult cuda_executable_set(CUgraphExec handle, CUgraphNode node, CUgraphNodeParams given)
{
    const struct executable *executable = emu_object_find(&executable_class, handle);
    const struct cuda_node *original = cuda_find_node(node);
    struct cuda_node *found;
    struct cuda_work work;

    REQUIRE_VALID(executable && original);
    DL_SEARCH_SCALAR(executable->graph->nodes, found, original, original);
    REQUIRE_VALID(found && found->work.type == given.type);
    EMU_TRY(cuda_work_check(&found->work));
    EMU_TRY(cuda_work_of_parameters(&given, &work));
    if (work.child && compare(found->work.child, work.child)) {
        cuda_work_finish(&work);
        return CUDA_ERROR_INVALID_VALUE;
    }
    cuda_node_replace(found, work);
    return CUDA_SUCCESS;
}

/* ---- Launches ---- */

static struct emu_graph_memory *allocation_of(const struct cuda_node *node)
{
    return node->work.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? node->work.operations->graph_memory
                                                           : NULL;
}

static enum emu_status allocate(const struct executable *executable, struct emu_stream *stream,
                                struct emu_graph_memory *memory)
{
    if (memory->is_allocated && executable->frees_on_launch)
        EMU_TRY(emu_graph_memory_free(memory->range.address, stream));
    if (memory->is_allocated)
        return EMU_INVALID;
    EMU_TRY(emu_graph_memory_use(memory));
    memory->is_allocated = true;
    return EMU_OK;
}

/* All or none, so that a launch that is refused has run nothing. */
static enum emu_status allocate_all(const struct executable *executable, struct emu_stream *stream)
{
    const struct cuda_node *node, *first = executable->graph->nodes;
    enum emu_status status = EMU_OK;

    DL_FOREACH (first, node)
        if (allocation_of(node) && (status = allocate(executable, stream, allocation_of(node))))
            break;
    for (; status && first != node; first = first->next)
        if (allocation_of(first))
            emu_graph_memory_free(allocation_of(first)->range.address, NULL);
    return status;
}

static enum emu_status submit(const struct cuda_graph *graph, struct emu_stream *stream)
{
    const struct cuda_node *node;
    const struct emu_operation *operation;

    DL_FOREACH (graph->nodes, node) {
        DL_FOREACH (node->work.operations, operation)
            EMU_TRY(operation->kind == EMU_GRAPH_FREE
                        ? emu_graph_memory_free(operation->graph_memory->range.address, stream)
                        : emu_stream_submit(stream, operation));
        if (node->work.child)
            EMU_TRY(submit(node->work.child, stream));
    }
    return EMU_OK;
}

static CUresult launch(CUgraphExec handle, CUstream stream_handle, bool only_uploads)
{
    struct executable *executable = emu_object_find(&executable_class, handle);
    struct emu_stream *stream;

    REQUIRE_VALID(executable);
    EMU_TRY(cuda_find_stream(stream_handle, &stream));
    if (stream->capture)
        return cuda_result(emu_capture_spoil(stream->capture, EMU_CAPTURE_FORBIDS));
    EMU_TRY(cuda_graph_check(executable->graph));
    if (only_uploads)
        return CUDA_SUCCESS;

    struct emu_operation wait = {.kind = EMU_WAIT, .wait = executable->last_launch};
    if (wait.wait.stream && wait.wait.stream != stream)
        EMU_TRY(cuda_result(emu_stream_submit(stream, &wait)));
    EMU_TRY(cuda_result(allocate_all(executable, stream)));
    EMU_TRY(cuda_result(submit(executable->graph, stream)));
    executable->last_launch = (struct emu_mark){stream, stream->submitted};
    return CUDA_SUCCESS;
}

EXPORT_PTSZ(cuGraphUpload, 11010, (CUgraphExec executable, CUstream stream),
            launch(executable, stream, true))
EXPORT_PTSZ(cuGraphLaunch, 10000, (CUgraphExec executable, CUstream stream),
            launch(executable, stream, false))
