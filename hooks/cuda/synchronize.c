/* Calls through which a program learns of a fault. Every hook reports one, so these add nothing. */
#include "hooks/cuda/hook.h"

TS_CUDA_HOOK(cuCtxSynchronize, (), ())
{
    return real();
}

TS_CUDA_HOOK(cuCtxSynchronize_v2, (CUcontext context), (context))
{
    return real(context);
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
