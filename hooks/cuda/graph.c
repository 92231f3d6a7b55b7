/* Graphs run work that no hook sees, so the shim hears of them before anything else does. */
#include "hooks/cuda/hook.h"

/* Evaluates `call` once all memory is mapped. */
#define WITH_GRAPHS(call)                                                           \
    ({                                                                              \
        struct ts_origin origin;                                                    \
        CUresult result;                                                            \
        if (ts_cuda_enter_anywhere(&origin)) {                                      \
            result = ts_cuda_result(ts_graphs_used());                              \
            if (result == CUDA_SUCCESS)                                             \
                result = origin.context ? TS_CUDA_RETRY(&origin, 0, call) : (call); \
            ts_leave();                                                             \
        } else {                                                                    \
            result = (call);                                                        \
        }                                                                           \
        result;                                                                     \
    })

#define GRAPH_STREAM_HOOK(name, parameters, arguments)      \
    TS_CUDA_STREAM_HOOK(name, _ptsz, parameters, arguments) \
    {                                                       \
        return WITH_GRAPHS(real arguments);                 \
    }

GRAPH_STREAM_HOOK(cuStreamBeginCapture, (CUstream stream), (stream))
GRAPH_STREAM_HOOK(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode),
                  (stream, mode))
GRAPH_STREAM_HOOK(cuStreamBeginCaptureToGraph,
                  (CUstream stream, CUgraph graph, const CUgraphNode *nodes,
                   const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode),
                  (stream, graph, nodes, edges, count, mode))
GRAPH_STREAM_HOOK(cuGraphInstantiateWithParams,
                  (CUgraphExec * executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *options),
                  (executable, graph, options))
GRAPH_STREAM_HOOK(cuGraphUpload, (CUgraphExec executable, CUstream stream), (executable, stream))
GRAPH_STREAM_HOOK(cuGraphLaunch, (CUgraphExec executable, CUstream stream), (executable, stream))

TS_CUDA_HOOK_AND_V2(cuGraphInstantiate,
                    (CUgraphExec * executable, CUgraph graph, CUgraphNode *failed, char *log,
                     size_t log_bytes),
                    (executable, graph, failed, log, log_bytes))
{
    return WITH_GRAPHS(real(executable, graph, failed, log, log_bytes));
}

TS_CUDA_HOOK(cuGraphInstantiateWithFlags,
             (CUgraphExec * executable, CUgraph graph, unsigned long long flags),
             (executable, graph, flags))
{
    return WITH_GRAPHS(real(executable, graph, flags));
}
