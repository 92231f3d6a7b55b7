/* The part of abi.h for graphs and their nodes. Include that. */
#ifndef TS_HOOKS_CUDA_ABI_GRAPH_H
#define TS_HOOKS_CUDA_ABI_GRAPH_H

typedef struct CUDA_GRAPH_INSTANTIATE_PARAMS_st CUDA_GRAPH_INSTANTIATE_PARAMS;
typedef struct CUgraphEdgeData_st CUgraphEdgeData;

#endif
