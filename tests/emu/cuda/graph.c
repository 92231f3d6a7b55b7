/* Stream capture and graphs. */
#include "tests/emu/cuda/front.h"

_Static_assert((int)EMU_CAPTURE_THREAD_LOCAL == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL &&
                   (int)EMU_CAPTURE_RELAXED == CU_STREAM_CAPTURE_MODE_RELAXED,
               "capture modes are passed on as they are");

static const struct emu_class graph_class = {sizeof(struct emu_graph), emu_graph_finish};
static const struct emu_class executable_class = {sizeof(struct emu_graph), emu_graph_finish};

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER(cuThreadExchangeStreamCaptureMode, 10010, NEEDS_INIT);
    REQUIRE_VALID(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    *mode = (CUstreamCaptureMode)emu_capture_exchange_mode((enum emu_capture_mode) * mode);
    return CUDA_SUCCESS;
}

static CUresult begin_capture(CUstream handle, CUstreamCaptureMode mode)
{
    struct emu_stream *stream;

    REQUIRE_VALID(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    EMU_TRY(cuda_find_stream(handle, &stream));
    return cuda_result(emu_capture_begin(stream, (enum emu_capture_mode)mode));
}

static CUresult begin_capture_into(CUstream handle, CUgraph graph, CUstreamCaptureMode mode)
{
    struct emu_stream *stream;

    REQUIRE_VALID(emu_object_find(&graph_class, graph));
    EMU_TRY(cuda_find_stream(handle, &stream));
    EMU_TRY(begin_capture(handle, mode));
    stream->capture->destination = graph;
    return CUDA_SUCCESS;
}

static CUresult get_capture_status(CUstream handle, CUstreamCaptureStatus *status)
{
    struct emu_stream *stream;

    REQUIRE_VALID(status);
    EMU_TRY(cuda_find_stream(handle, &stream));
    if (!stream->capture)
        *status = CU_STREAM_CAPTURE_STATUS_NONE;
    else if (stream->capture->spoiled)
        *status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    else
        *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

static CUresult end_capture(CUstream handle, CUgraph *graph)
{
    struct emu_graph captured = {0};
    struct emu_stream *stream;

    REQUIRE_VALID(graph);
    *graph = NULL;
    EMU_TRY(cuda_find_stream(handle, &stream));
    void *destination =
        stream->capture ? emu_object_find(&graph_class, stream->capture->destination) : NULL;
    EMU_TRY(cuda_result(emu_capture_end(stream, &captured)));
    *graph = destination ? destination : emu_object_new(&graph_class, NULL);
    emu_graph_copy((struct emu_graph *)*graph, &captured);
    emu_graph_finish(&captured);
    return CUDA_SUCCESS;
}

EXPORT_PTSZ(cuStreamBeginCapture, 10000, (CUstream stream),
            begin_capture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL))
EXPORT_PTSZ(cuStreamBeginCapture_v2, 10010, (CUstream stream, CUstreamCaptureMode mode),
            begin_capture(stream, mode))
EXPORT_PTSZ(cuStreamBeginCaptureToGraph, 12030,
            (CUstream stream, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
             size_t count, CUstreamCaptureMode mode),
            after || edges || count ? CUDA_ERROR_NOT_SUPPORTED
                                    : begin_capture_into(stream, graph, mode))
EXPORT_PTSZ(cuStreamIsCapturing, 10000, (CUstream stream, CUstreamCaptureStatus *status),
            get_capture_status(stream, status))
EXPORT_PTSZ(cuStreamEndCapture, 10000, (CUstream stream, CUgraph *graph),
            end_capture(stream, graph))

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    ENTER(cuGraphCreate, 10000, NEEDS_INIT);
    REQUIRE_VALID(graph && !flags);
    *graph = emu_object_new(&graph_class, NULL);
    return CUDA_SUCCESS;
}

static CUresult instantiate(CUgraphExec *executable, CUgraph handle)
{
    const struct emu_graph *graph = emu_object_find(&graph_class, handle);

    REQUIRE_VALID(executable && graph);
    *executable = emu_object_new(&executable_class, cuda_current_context());
    emu_graph_copy((struct emu_graph *)*executable, graph);
    return CUDA_SUCCESS;
}

static CUresult instantiate_with_log(CUgraphExec *executable, CUgraph graph, CUgraphNode *culprit,
                                     char *log, size_t log_bytes)
{
    if (culprit)
        *culprit = NULL;
    if (log && log_bytes)
        *log = '\0';
    return instantiate(executable, graph);
}

static CUresult instantiate_with_parameters(CUgraphExec *executable, CUgraph graph,
                                            CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    REQUIRE_VALID(parameters);
    CUresult result = instantiate(executable, graph);
    parameters->hErrNode_out = NULL;
    parameters->result_out = result != CUDA_SUCCESS;
    return result;
}

static CUresult launch_graph(CUgraphExec handle, CUstream stream_handle)
{
    const struct emu_graph *graph = emu_object_find(&executable_class, handle);
    struct emu_stream *stream;

    REQUIRE_VALID(graph);
    EMU_TRY(cuda_find_stream(stream_handle, &stream));
    return cuda_result(emu_graph_launch(graph, stream));
}

EXPORT(cuGraphInstantiate, 10000, NEEDS_CONTEXT,
       (CUgraphExec * executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes),
       instantiate_with_log(executable, graph, culprit, log, log_bytes))
EXPORT(cuGraphInstantiate_v2, 11000, NEEDS_CONTEXT,
       (CUgraphExec * executable, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_bytes),
       instantiate_with_log(executable, graph, culprit, log, log_bytes))
EXPORT(cuGraphInstantiateWithFlags, 11040, NEEDS_CONTEXT,
       (CUgraphExec * executable, CUgraph graph, unsigned long long flags),
       ((void)flags, instantiate(executable, graph)))
EXPORT_PTSZ(cuGraphInstantiateWithParams, 12000,
            (CUgraphExec * executable, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters),
            instantiate_with_parameters(executable, graph, parameters))
EXPORT_PTSZ(cuGraphUpload, 11010, (CUgraphExec executable, CUstream stream),
            ((void)stream, emu_object_find(&executable_class, executable)
                               ? CUDA_SUCCESS
                               : CUDA_ERROR_INVALID_VALUE))
EXPORT_PTSZ(cuGraphLaunch, 10000, (CUgraphExec executable, CUstream stream),
            launch_graph(executable, stream))
EXPORT(cuGraphDestroy, 10000, NEEDS_INIT, (CUgraph graph), cuda_delete(&graph_class, graph))
EXPORT(cuGraphExecDestroy, 10000, NEEDS_INIT, (CUgraphExec executable),
       cuda_delete(&executable_class, executable))
