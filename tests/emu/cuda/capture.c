/* Stream capture. */
#include "tests/emu/cuda/graph.h"

#include <utlist.h>

_Static_assert((int)EMU_CAPTURE_THREAD_LOCAL == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL &&
                   (int)EMU_CAPTURE_RELAXED == CU_STREAM_CAPTURE_MODE_RELAXED,
               "capture modes are passed on as they are");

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

    REQUIRE_VALID(cuda_find_graph(graph));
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
    REQUIRE(!emu_capture_blocks(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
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
    struct emu_operation *captured, *operation;
    struct emu_stream *stream;

    REQUIRE_VALID(graph);
    *graph = NULL;
    EMU_TRY(cuda_find_stream(handle, &stream));
    const struct emu_capture *capture = stream->capture;
    REQUIRE(capture, CUDA_ERROR_ILLEGAL_STATE);
    REQUIRE(capture->mode == EMU_CAPTURE_RELAXED || capture->thread_id == emu_thread_id(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);

    struct cuda_graph *filled = cuda_find_graph(capture->destination);
    EMU_TRY(cuda_result(emu_capture_end(stream, &captured)));
    filled = filled ? filled : cuda_graph_new();
    DL_FOREACH (captured, operation)
        cuda_graph_append(filled, cuda_work_of_captured(operation, stream->context));
    emu_captured_free(captured);
    *graph = (CUgraph)filled;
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
