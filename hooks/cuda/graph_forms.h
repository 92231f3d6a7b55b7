/* The parameters of each kind of node, turned into the one form that can hold any of them. */
#ifndef TS_HOOKS_CUDA_GRAPH_FORMS_H
#define TS_HOOKS_CUDA_GRAPH_FORMS_H

#include "hooks/cuda/abi.h"

#include <string.h>

/* Each version of a kind's parameters begins with the one before. Missing parameters, which the
 * driver refuses, give an empty node. */
static inline CUgraphNodeParams ts_cuda_widen(CUgraphNodeType type, size_t offset,
                                              const void *given, size_t bytes)
{
    CUgraphNodeParams wide;

    memset(&wide, 0, sizeof wide);
    wide.type = given ? type : CU_GRAPH_NODE_TYPE_EMPTY;
    if (given)
        memcpy((char *)&wide + offset, given, bytes);
    return wide;
}

#define TS_CUDA_WIDEN(kind, member, given)                                               \
    ts_cuda_widen(CU_GRAPH_NODE_TYPE_##kind, offsetof(CUgraphNodeParams, member), given, \
                  sizeof *(given))

/* Each takes a pointer, which may be NULL. */
#define TS_CUDA_KERNEL_NODE(given) TS_CUDA_WIDEN(KERNEL, kernel, given)
#define TS_CUDA_COPY_NODE(given) TS_CUDA_WIDEN(MEMCPY, memcpy.copyParams, given)
#define TS_CUDA_MEMSET_NODE(given) TS_CUDA_WIDEN(MEMSET, memset, given)
#define TS_CUDA_MEMORY_OPS_NODE(given) TS_CUDA_WIDEN(BATCH_MEM_OP, memOp, given)
#define TS_CUDA_CHILD_NODE(given) TS_CUDA_WIDEN(GRAPH, graph.graph, given)
#define TS_CUDA_ANY_NODE(given) \
    ((given) ? *(given) : (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EMPTY})

#endif
