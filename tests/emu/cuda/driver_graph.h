/* The part of driver.h for graphs and their nodes. Include that. */
#ifndef TS_TESTS_EMU_CUDA_DRIVER_GRAPH_H
#define TS_TESTS_EMU_CUDA_DRIVER_GRAPH_H

#define CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD ((CUresult)908)
#define CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE ((CUresult)910)

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode);
CU_PTSZ(cuStreamBeginCapture, CUstream stream);
CU_PTSZ(cuStreamBeginCapture_v2, CUstream stream, CUstreamCaptureMode mode);
CU_PTSZ(cuStreamBeginCaptureToGraph, CUstream stream, CUgraph graph, const CUgraphNode *after,
        const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode);
CU_PTSZ(cuStreamIsCapturing, CUstream stream, CUstreamCaptureStatus *status);
CU_PTSZ(cuStreamEndCapture, CUstream stream, CUgraph *graph);
CUresult cuGraphCreate(CUgraph *graph, unsigned flags);
CUresult cuGraphDestroy(CUgraph graph);
CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit, char *log,
                            size_t log_bytes);
CUresult cuGraphInstantiate_v2(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit,
                               char *log, size_t log_bytes);
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags);
CU_PTSZ(cuGraphInstantiateWithParams, CUgraphExec *executable, CUgraph graph,
        CUDA_GRAPH_INSTANTIATE_PARAMS *parameters);
CUresult cuGraphExecDestroy(CUgraphExec executable);
CU_PTSZ(cuGraphUpload, CUgraphExec executable, CUstream stream);
CU_PTSZ(cuGraphLaunch, CUgraphExec executable, CUstream stream);
CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode *culprit,
                           CUgraphExecUpdateResult *outcome);
CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph,
                              CUgraphExecUpdateResultInfo *outcome);

/* ---- Nodes ---- */

#define CU_NEW_NODE CUgraphNode *added, CUgraph graph, const CUgraphNode *after, size_t count

CUresult cuGraphClone(CUgraph *clone, CUgraph graph);
CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count);
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type);

CUresult cuGraphAddNode(CU_NEW_NODE, CUgraphNodeParams *given);
CUresult cuGraphAddNode_v2(CUgraphNode *added, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *given);
CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *given);
CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                  CUgraphNodeParams *given);

/* The four calls for one kind of node. Two of them may take a context as well. */
#define CU_NODE_CALLS(kind, form, type, ...)                                                \
    CUresult cuGraphAdd##kind##Node##form(CU_NEW_NODE, const type *, ##__VA_ARGS__);        \
    CUresult cuGraph##kind##NodeGetParams##form(CUgraphNode, __typeof__(type) *);           \
    CUresult cuGraph##kind##NodeSetParams##form(CUgraphNode, const type *);                 \
    CUresult cuGraphExec##kind##NodeSetParams##form(CUgraphExec, CUgraphNode, const type *, \
                                                    ##__VA_ARGS__)

CU_NODE_CALLS(Kernel, , CUDA_KERNEL_NODE_PARAMS_v1);
CU_NODE_CALLS(Kernel, _v2, CUDA_KERNEL_NODE_PARAMS_v2);
CU_NODE_CALLS(Memcpy, , CUDA_MEMCPY3D, CUcontext);
CU_NODE_CALLS(Memset, , CUDA_MEMSET_NODE_PARAMS, CUcontext);
CU_NODE_CALLS(BatchMemOp, , CUDA_BATCH_MEM_OP_NODE_PARAMS);
CU_NODE_CALLS(Host, , CUDA_HOST_NODE_PARAMS);

CUresult cuGraphAddEmptyNode(CU_NEW_NODE);
CUresult cuGraphAddChildGraphNode(CU_NEW_NODE, CUgraph child);
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *child);
CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                            CUgraph child);
CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                       CUkernelNodeAttrValue *value);
CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUkernelNodeAttrID attribute,
                                       const CUkernelNodeAttrValue *value);

#endif
