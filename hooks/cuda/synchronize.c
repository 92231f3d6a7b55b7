/* Waits for the device. A program learns of a fault through these, and every hook reports one. */
#include "hooks/cuda/hook.h"

/* `context` is NULL for the current one. */
static bool begin_wait(CUcontext context)
{
    struct ts_origin origin;

    if (!ts_enter_if_started())
        return false;
    if (!ts_cuda_origin(&origin) || (context && context != origin.context))
        origin = (struct ts_origin){&ts_cuda_vendor, ts_cuda_device_of(context), context};
    ts_device_wait_begin(&origin);
    return true;
}

static CUresult end_wait(CUresult result)
{
    ts_device_wait_end();
    ts_leave();
    return result;
}

TS_CUDA_HOOK(cuCtxSynchronize, (), ())
{
    return begin_wait(NULL) ? end_wait(real()) : real();
}

TS_CUDA_HOOK(cuCtxSynchronize_v2, (CUcontext context), (context))
{
    return begin_wait(context) ? end_wait(real(context)) : real(context);
}

TS_CUDA_STREAM_HOOK(cuStreamSynchronize, _ptsz, (CUstream stream), (stream))
{
    return real(stream);
}

TS_CUDA_STREAM_HOOK(cuStreamQuery, _ptsz, (CUstream stream), (stream))
{
    return real(stream);
}

TS_CUDA_HOOK(cuEventSynchronize, (CUevent event), (event))
{
    return real(event);
}

TS_CUDA_HOOK(cuEventQuery, (CUevent event), (event))
{
    return real(event);
}
