/* The part of driver.h for graphs and their nodes. Include that. */
#ifndef TS_TESTS_EMU_CUDA_DRIVER_GRAPH_H
#define TS_TESTS_EMU_CUDA_DRIVER_GRAPH_H

struct CUDA_GRAPH_INSTANTIATE_PARAMS_st {
    cuuint64_t flags;
    CUstream hUploadStream;
    CUgraphNode hErrNode_out;
    int result_out;
};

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

#endif
