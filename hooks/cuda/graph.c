/* Entering and leaving a call on a graph. */
#include "hooks/cuda/graph.h"

static CUcontext _Atomic latest_context;

static bool borrow_context(struct ts_cuda_graph_call *call)
{
    CUcontext context = latest_context;

    call->borrowed_context = context && TS_CU(cuCtxPushCurrent_v2, context) == CUDA_SUCCESS;
    return call->borrowed_context && ts_cuda_origin(&call->origin);
}

bool ts_cuda_graph_enter(struct ts_cuda_graph_call *call, CUstream stream)
{
    *call = (struct ts_cuda_graph_call){0};
    if (stream ? !ts_cuda_stream_origin(stream, &call->origin) || !ts_enter()
               : !ts_cuda_enter_anywhere(&call->origin))
        return false;
    if (!call->origin.context && !borrow_context(call)) {
        ts_cuda_graph_leave(call, CUDA_SUCCESS);
        return false;
    }
    atomic_store_explicit(&latest_context, call->origin.context, memory_order_relaxed);
    return true;
}

void ts_cuda_graph_tidy(void *argument)
{
    const struct ts_cuda_graph_call *call = argument;
    CUcontext popped;

    if (call->scratch)
        ts_graph_destroy(call->scratch);
    if (call->borrowed_context)
        TS_CU(cuCtxPopCurrent_v2, &popped);
}

CUresult ts_cuda_graph_leave(struct ts_cuda_graph_call *call, CUresult result)
{
    ts_cuda_graph_tidy(call);
    ts_leave();
    return result;
}

void ts_cuda_forget_graphs(CUcontext context)
{
    CUcontext expected = context;

    atomic_compare_exchange_strong(&latest_context, &expected, NULL);
    ts_cuda_forget_captures(context);
    ts_cuda_forget_executables(context);
    ts_cuda_forget_lineages(context);
}
