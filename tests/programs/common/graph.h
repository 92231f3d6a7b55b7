/* Chores with graphs. Failures end the program. */
#ifndef TS_TESTS_PROGRAMS_COMMON_GRAPH_H
#define TS_TESTS_PROGRAMS_COMMON_GRAPH_H

#include "tests/programs/common/gpu.h"

/* In global mode, which forbids the most. */
void capture_begin(CUstream stream);
CUgraph capture_end(CUstream stream);

CUgraph graph_new(void);
CUgraphExec graph_instantiate(CUgraph graph);
/* One of its first few. */
CUgraphNode graph_node(CUgraph graph, size_t index);
/* What they point to lasts as long as the graph. */
CUDA_KERNEL_NODE_PARAMS_v2 graph_first_kernel(CUgraph graph);

#endif
