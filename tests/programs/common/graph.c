#include "tests/programs/common/graph.h"

#include <stdlib.h>

void capture_begin(CUstream stream)
{
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraph capture_end(CUstream stream)
{
    CUgraph graph;

    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

CUgraph graph_new(void)
{
    CUgraph graph;

    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

CUgraphExec graph_instantiate(CUgraph graph)
{
    CUgraphExec executable;

    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

CUgraphNode graph_node(CUgraph graph, size_t index)
{
    CUgraphNode nodes[8];
    size_t count = sizeof nodes / sizeof *nodes;

    CHECK(cuGraphGetNodes(graph, nodes, &count));
    if (index >= count)
        die(EXIT_FAILURE, "the graph has no node %zu", index);
    return nodes[index];
}

CUDA_KERNEL_NODE_PARAMS_v2 graph_first_kernel(CUgraph graph)
{
    CUDA_KERNEL_NODE_PARAMS_v2 kernel = {0};

    CHECK(cuGraphKernelNodeGetParams_v2(graph_node(graph, 0), &kernel));
    return kernel;
}
