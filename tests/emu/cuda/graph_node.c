/* The calls that add, read and change nodes, in all their forms. */
#include "tests/emu/cuda/graph.h"

static CUresult add(CU_NEW_NODE, CUgraphNodeParams given)
{
    struct cuda_graph *found = cuda_find_graph(graph);
    struct cuda_work work;

    REQUIRE_VALID(added && found && (after || !count));
    for (size_t i = 0; i < count; i++)
        REQUIRE_VALID(cuda_find_node(after[i]) && cuda_find_node(after[i])->graph == found);
    EMU_TRY(cuda_work_of_parameters(&given, &work));
    *added = (CUgraphNode)cuda_graph_append(found, work);
    return CUDA_SUCCESS;
}

static CUresult set(CUgraphNode handle, CUgraphNodeParams given)
{
    struct cuda_node *node = cuda_find_node(handle);
    struct cuda_work work;

    REQUIRE_VALID(node && node->work.type == given.type);
    EMU_TRY(cuda_work_of_parameters(&given, &work));
    cuda_node_replace(node, work);
    return CUDA_SUCCESS;
}

static CUresult get(CUgraphNode handle, CUgraphNodeType type, size_t offset, void *answer,
                    size_t bytes)
{
    struct cuda_node *node = cuda_find_node(handle);
    CUgraphNodeParams all = {0};

    REQUIRE_VALID(node && answer && node->work.type == type);
    EMU_TRY(cuda_node_parameters(node, &all));
    memcpy(answer, (char *)&all + offset, bytes);
    return CUDA_SUCCESS;
}

#define GET(kind, member)                                                             \
    get(node, CU_GRAPH_NODE_TYPE_##kind, offsetof(CUgraphNodeParams, member), answer, \
        sizeof *answer)
#define IF_GIVEN(result) (given ? (result) : CUDA_ERROR_INVALID_VALUE)
/* A node runs in the context that was current when it got its parameters. */
#define AND_CONTEXT , __attribute__((unused)) CUcontext context

#define NODE_CALLS(name, form, version, edit_version, type, kind, member, ...)            \
    EXPORT(cuGraphAdd##name##Node##form, version, NEEDS_INIT,                             \
           (CU_NEW_NODE, const type *given __VA_ARGS__),                                  \
           IF_GIVEN(add(added, graph, after, count, TS_CUDA_WIDEN(kind, member, given)))) \
    EXPORT(cuGraph##name##NodeGetParams##form, version, NEEDS_INIT,                       \
           (CUgraphNode node, __typeof__(type) *answer), GET(kind, member))               \
    EXPORT(cuGraph##name##NodeSetParams##form, version, NEEDS_INIT,                       \
           (CUgraphNode node, const type *given),                                         \
           IF_GIVEN(set(node, TS_CUDA_WIDEN(kind, member, given))))                       \
    EXPORT(cuGraphExec##name##NodeSetParams##form, edit_version, NEEDS_INIT,              \
           (CUgraphExec executable, CUgraphNode node, const type *given __VA_ARGS__),     \
           IF_GIVEN(cuda_executable_set(executable, node, TS_CUDA_WIDEN(kind, member, given))))

NODE_CALLS(Kernel, , 10000, 10010, CUDA_KERNEL_NODE_PARAMS_v1, KERNEL, kernel)
NODE_CALLS(Kernel, _v2, 12000, 12000, CUDA_KERNEL_NODE_PARAMS_v2, KERNEL, kernel)
NODE_CALLS(Memcpy, , 10000, 10020, CUDA_MEMCPY3D, MEMCPY, memcpy.copyParams, AND_CONTEXT)
NODE_CALLS(Memset, , 10000, 10020, CUDA_MEMSET_NODE_PARAMS, MEMSET, memset, AND_CONTEXT)
NODE_CALLS(BatchMemOp, , 11070, 11070, CUDA_BATCH_MEM_OP_NODE_PARAMS, BATCH_MEM_OP, memOp)
NODE_CALLS(Host, , 10000, 10020, CUDA_HOST_NODE_PARAMS, HOST, host)

EXPORT(cuGraphAddEmptyNode, 10000, NEEDS_INIT, (CU_NEW_NODE),
       add(added, graph, after, count, (CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_EMPTY}))

EXPORT(cuGraphAddChildGraphNode, 10000, NEEDS_INIT, (CU_NEW_NODE, CUgraph child),
       add(added, graph, after, count, TS_CUDA_CHILD_NODE(&child)))
EXPORT(cuGraphChildGraphNodeGetGraph, 10000, NEEDS_INIT, (CUgraphNode node, CUgraph *answer),
       GET(GRAPH, graph.graph))
EXPORT(cuGraphExecChildGraphNodeSetParams, 11010, NEEDS_INIT,
       (CUgraphExec executable, CUgraphNode node, CUgraph child),
       cuda_executable_set(executable, node, TS_CUDA_CHILD_NODE(&child)))

EXPORT(cuGraphAddNode, 12020, NEEDS_INIT, (CU_NEW_NODE, CUgraphNodeParams *given),
       IF_GIVEN(add(added, graph, after, count, *given)))
EXPORT(cuGraphAddNode_v2, 12030, NEEDS_INIT,
       (CUgraphNode * added, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
        size_t count, CUgraphNodeParams *given),
       edges ? CUDA_ERROR_NOT_SUPPORTED : IF_GIVEN(add(added, graph, after, count, *given)))
EXPORT(cuGraphNodeSetParams, 12020, NEEDS_INIT, (CUgraphNode node, CUgraphNodeParams *given),
       IF_GIVEN(set(node, *given)))
EXPORT(cuGraphExecNodeSetParams, 12020, NEEDS_INIT,
       (CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *given),
       IF_GIVEN(cuda_executable_set(executable, node, *given)))

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    ENTER(cuGraphNodeGetType, 10000, NEEDS_INIT);
    const struct cuda_node *found = cuda_find_node(node);
    REQUIRE_VALID(found && type);
    *type = found->work.type;
    return CUDA_SUCCESS;
}

/* The one attribute that there is can be set and read, but no kernel can update a node. */
static bool *updatable_flag(CUgraphNode handle, CUkernelNodeAttrID attribute)
{
    struct cuda_node *node = cuda_find_node(handle);

    return node && node->work.type == CU_GRAPH_NODE_TYPE_KERNEL &&
                   attribute == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE
               ? &node->work.is_device_updatable
               : NULL;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                       CUkernelNodeAttrValue *value)
{
    ENTER(cuGraphKernelNodeGetAttribute, 11000, NEEDS_INIT);
    const bool *flag = updatable_flag(node, attribute);
    REQUIRE_VALID(flag && value);
    value->deviceUpdatableKernelNode.deviceUpdatable = *flag;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                       const CUkernelNodeAttrValue *value)
{
    ENTER(cuGraphKernelNodeSetAttribute, 11000, NEEDS_INIT);
    bool *flag = updatable_flag(node, attribute);
    REQUIRE_VALID(flag && value && value->deviceUpdatableKernelNode.deviceUpdatable == 1);
    *flag = true;
    return CUDA_SUCCESS;
}
