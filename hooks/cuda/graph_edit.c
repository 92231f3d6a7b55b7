/* Calls that give one node of an executable new parameters. The new part is added before the driver
 * is asked, and whichever it does not keep is forgotten after, which cannot fail. */
#include "hooks/cuda/graph.h"
#include "hooks/cuda/graph_forms.h"

struct edit {
    struct ts_cuda_graph_call call;
    struct ts_cuda_executable *executable;
    const void **key; /* of the node's part */
    const void *new_key;
};

static bool enter(struct edit *edit, CUgraphExec handle)
{
    *edit = (struct edit){0};
    if (!ts_cuda_graph_enter(&edit->call, NULL))
        return false;
    if (!(edit->executable = ts_cuda_find_executable(handle)))
        ts_cuda_graph_leave(&edit->call, CUDA_SUCCESS);
    return edit->executable != NULL;
}

static bool prepare(struct edit *edit, CUgraphNode node, const CUgraphNodeParams *wide)
{
    struct ts_graph *graph = edit->executable->graph;

    if (!(edit->key = ts_cuda_key_of_node(edit->executable, node)))
        return false;
    edit->new_key = (const void *)((uintptr_t)*edit->key ^ TS_CUDA_EDITED_TAG);
    return ts_cuda_inspect_node(
               (struct ts_cuda_inspection){&edit->call.origin, graph, .key = edit->new_key},
               wide) &&
           (!edit->executable->launches_on_device || ts_graph_escape(graph) == TS_OK);
}

static CUresult finish(struct edit *edit, CUresult result)
{
    if (edit->key && result == CUDA_SUCCESS) {
        ts_graph_forget(edit->executable->graph, *edit->key);
        *edit->key = edit->new_key;
    } else if (edit->key) {
        ts_graph_forget(edit->executable->graph, edit->new_key);
    }
    return ts_cuda_graph_leave(&edit->call, result);
}

#define EDIT_HOOK(name, parameters, arguments, description)                                       \
    TS_CUDA_HOOK(name, (CUgraphExec executable, CUgraphNode node, TS_UNPACK parameters),          \
                 (executable, node, TS_UNPACK arguments))                                         \
    {                                                                                             \
        const CUgraphNodeParams wide = description;                                               \
        struct edit edit;                                                                         \
        if (!node || !enter(&edit, executable))                                                   \
            return real(executable, node, TS_UNPACK arguments);                                   \
        if (!prepare(&edit, node, &wide))                                                         \
            return finish(&edit, CUDA_ERROR_OUT_OF_MEMORY);                                       \
        if (!ts_cuda_node_has_addresses(&wide))                                                   \
            return finish(&edit, TS_CUDA_UNCHECKED(&edit.call,                                    \
                                                   real(executable, node, TS_UNPACK arguments))); \
        return finish(&edit, TS_CUDA_CHECKING(&edit.call, edit.executable->graph,                 \
                                              real(executable, node, TS_UNPACK arguments)));      \
    }

EDIT_HOOK(cuGraphExecKernelNodeSetParams, (const CUDA_KERNEL_NODE_PARAMS_v1 *given), (given),
          TS_CUDA_KERNEL_NODE(given))
EDIT_HOOK(cuGraphExecKernelNodeSetParams_v2, (const CUDA_KERNEL_NODE_PARAMS_v2 *given), (given),
          TS_CUDA_KERNEL_NODE(given))
EDIT_HOOK(cuGraphExecMemcpyNodeSetParams, (const CUDA_MEMCPY3D *given, CUcontext context),
          (given, context), TS_CUDA_COPY_NODE(given))
EDIT_HOOK(cuGraphExecMemsetNodeSetParams, (const CUDA_MEMSET_NODE_PARAMS *given, CUcontext context),
          (given, context), TS_CUDA_MEMSET_NODE(given))
EDIT_HOOK(cuGraphExecBatchMemOpNodeSetParams, (const CUDA_BATCH_MEM_OP_NODE_PARAMS *given), (given),
          TS_CUDA_MEMORY_OPS_NODE(given))
EDIT_HOOK(cuGraphExecChildGraphNodeSetParams, (CUgraph child), (child), TS_CUDA_CHILD_NODE(&child))
EDIT_HOOK(cuGraphExecNodeSetParams, (CUgraphNodeParams * given), (given), TS_CUDA_ANY_NODE(given))
