/* Kernel launches. Their arguments tell the shim what the kernel may touch. */
#include "hooks/cuda/arguments.h"
#include "shim/hot.h"

static inline CUcontext context_of(CUstream stream)
{
    struct ts_origin origin;

    if (TS_USUALLY(ts_cuda_is_default_stream(stream)))
        return ts_cuda_current_context();
    return ts_cuda_stream_origin(stream, &origin) ? origin.context : NULL;
}

static void abandon_unread_launch(void *is_made)
{
    ts_unread_launch_end(*(const bool *)is_made);
}

/* The body is part of the export, so that a launch which goes unread needs only that one frame. */
#define LAUNCH_HOOK(name, signature, arguments, stream, extra)                                 \
    TS_HOT TS_EXPORT CUresult name signature;                                                  \
    typedef __typeof__(name) name##_read;                                                      \
    TS_CUDA_BODY(name##_read, signature)                                                       \
    {                                                                                          \
        struct ts_work work;                                                                   \
        if (!ts_cuda_enter_work(&work, stream, default_stream))                                \
            return real arguments;                                                             \
        const struct ts_cuda_layout *layout = ts_cuda_layout_for(&work, kernel, parameters);   \
        struct ts_span spans[ts_cuda_spans_needed(layout)];                                    \
        ts_cuda_describe_kernel(&work, spans, layout, parameters, extra);                      \
        CUresult result = TS_CUDA_SUBMIT(&work, real arguments);                               \
        ts_leave();                                                                            \
        return result;                                                                         \
    }                                                                                          \
    __attribute__((always_inline)) static inline CUresult name##_body(                         \
        __typeof__(name) *real, CUstream default_stream TS_AND signature)                      \
    {                                                                                          \
        CUcontext unread = ts_unread_launch_begin();                                           \
        if (TS_USUALLY(unread)) {                                                              \
            bool is_made = false;                                                              \
            CUresult result = TS_UNDOING(                                                      \
                abandon_unread_launch, &is_made, ({                                            \
                    TS_WATCH_FOR_UNWINDING();                                                  \
                    is_made = unread == context_of(ts_cuda_spell_out(stream, default_stream)); \
                    TS_WATCH_FOR_UNWINDING();                                                  \
                    TS_USUALLY(is_made) ? real arguments : CUDA_ERROR_UNKNOWN;                 \
                }));                                                                           \
            ts_unread_launch_end(result == CUDA_SUCCESS);                                      \
            if (TS_USUALLY(is_made && result != CUDA_ERROR_OUT_OF_MEMORY))                     \
                return result;                                                                 \
        }                                                                                      \
        TS_WATCH_FOR_UNWINDING();                                                              \
        return name##_read_body(real, default_stream TS_AND arguments);                        \
    }                                                                                          \
    TS_CUDA_ENTRY(name, name, CU_STREAM_LEGACY, signature, arguments)                          \
    TS_CUDA_ENTRY(name##_ptsz, name, CU_STREAM_PER_THREAD, signature, arguments)

LAUNCH_HOOK(cuLaunchKernel,
            (CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
             unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
             void **parameters, void **extra),
            (kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters,
             extra),
            stream, extra)
LAUNCH_HOOK(cuLaunchKernelEx,
            (const CUlaunchConfig *config, CUfunction kernel, void **parameters, void **extra),
            (config, kernel, parameters, extra), config ? config->hStream : NULL, extra)
LAUNCH_HOOK(cuLaunchCooperativeKernel,
            (CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
             unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
             void **parameters),
            (kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters),
            stream, NULL)

/* These take their arguments from earlier cuParamSet calls. */
#define OLD_LAUNCH_HOOK(name, signature, arguments, stream)      \
    TS_CUDA_HOOK(name, signature, arguments)                     \
    {                                                            \
        struct ts_work work;                                     \
        if (!ts_cuda_enter_work(&work, stream, default_stream))  \
            return real arguments;                               \
        work.is_kernel = work.arguments_unknown = true;          \
        CUresult result = TS_CUDA_SUBMIT(&work, real arguments); \
        ts_leave();                                              \
        return result;                                           \
    }

OLD_LAUNCH_HOOK(cuLaunch, (CUfunction kernel), (kernel), NULL)
OLD_LAUNCH_HOOK(cuLaunchGrid, (CUfunction kernel, int width, int height), (kernel, width, height),
                NULL)
OLD_LAUNCH_HOOK(cuLaunchGridAsync, (CUfunction kernel, int width, int height, CUstream stream),
                (kernel, width, height, stream), stream)

/* ---- One launch on several devices ---- */

struct joint_launch {
    CUresult (*real)(CUDA_LAUNCH_PARAMS *, unsigned, unsigned);
    CUDA_LAUNCH_PARAMS *parts;
    unsigned count, flags;
    struct ts_origin origins[TS_MAX_DEVICES];
    bool driver_was_full;
};

/* Each part runs in its stream's context. The driver refuses default streams here. */
static bool find_origins(struct joint_launch *launch)
{
    for (unsigned i = 0; i < launch->count; i++) {
        CUstream stream = launch->parts[i].hStream;
        CUcontext context;
        if (!stream || TS_CU(cuStreamGetCtx, stream, &context) != CUDA_SUCCESS)
            return false;
        launch->origins[i] =
            (struct ts_origin){&ts_cuda_vendor, ts_cuda_device_of(context), context};
        if (launch->origins[i].device < 0)
            return false;
    }
    return true;
}

static void abandon_part(void *work)
{
    CUcontext popped;

    ts_abandon_work(work);
    TS_CU(cuCtxPopCurrent_v2, &popped);
}

/* Begins the parts from `first` on, one inside the other, and launches inside the last. */
/* NOLINTNEXTLINE(misc-no-recursion): one level per device */
static CUresult submit_parts(struct joint_launch *launch, unsigned first)
{
    if (first == launch->count) {
        CUresult result = launch->real(launch->parts, launch->count, launch->flags);
        launch->driver_was_full = result == CUDA_ERROR_OUT_OF_MEMORY;
        return result;
    }

    const CUDA_LAUNCH_PARAMS *part = &launch->parts[first];
    struct ts_work work = {.origin = launch->origins[first], .stream = part->hStream};
    CUcontext popped;
    CUresult result = TS_CU(cuCtxPushCurrent_v2, work.origin.context);
    if (result != CUDA_SUCCESS)
        return result;

    const struct ts_cuda_layout *layout =
        ts_cuda_layout_for(&work, part->function, part->kernelParams);
    struct ts_span spans[ts_cuda_spans_needed(layout)];
    ts_cuda_describe_kernel(&work, spans, layout, part->kernelParams, NULL);
    result = ts_cuda_result(ts_work_begin(&work));
    if (result == CUDA_SUCCESS) {
        result = TS_UNDOING(abandon_part, &work, submit_parts(launch, first + 1));
        ts_work_end(&work, result == CUDA_SUCCESS);
    }
    TS_CU(cuCtxPopCurrent_v2, &popped);
    return result;
}

/* The driver does not say which device was full. */
static bool make_room_everywhere(const struct joint_launch *launch)
{
    bool made = false;

    for (unsigned i = 0; i < launch->count; i++)
        made |= ts_make_room(&launch->origins[i], 0);
    return made;
}

TS_CUDA_HOOK(cuLaunchCooperativeKernelMultiDevice,
             (CUDA_LAUNCH_PARAMS * parts, unsigned count, unsigned flags), (parts, count, flags))
{
    struct joint_launch launch = {.real = real, .parts = parts, .count = count, .flags = flags};
    struct ts_origin caller;
    CUresult result;

    if (!parts || count > TS_MAX_DEVICES || !find_origins(&launch) ||
        !ts_cuda_enter_anywhere(&caller))
        return real(parts, count, flags);
    do {
        launch.driver_was_full = false;
        result = submit_parts(&launch, 0);
    } while (launch.driver_was_full && make_room_everywhere(&launch));
    ts_leave();
    return result;
}
