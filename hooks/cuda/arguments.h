/* Describes a kernel's arguments to the shim, for launches and graph nodes. Inline, because every
 * launch runs it. */
#ifndef TS_HOOKS_CUDA_ARGUMENTS_H
#define TS_HOOKS_CUDA_ARGUMENTS_H

#include "hooks/cuda/hook.h"
#include "hooks/cuda/layout.h"

/* NULL if the launch has no list of parameters, or the driver does not tell their sizes. */
static inline const struct ts_cuda_layout *ts_cuda_layout_for(const struct ts_work *work,
                                                              CUfunction kernel, void **parameters)
{
    const struct ts_cuda_layout *layout;

    if (!parameters || !kernel ||
        TS_CUDA_RETRY(&work->origin, 0, ts_cuda_layout_of(kernel, &layout)) != CUDA_SUCCESS)
        return NULL;
    return layout;
}

static inline size_t ts_cuda_spans_needed(const struct ts_cuda_layout *layout)
{
    return layout && layout->count ? layout->count : 1;
}

/* `extra` lists keys and values, which give all arguments in one buffer. */
static inline void ts_cuda_describe_buffer(struct ts_work *work, struct ts_span *span, void **extra)
{
    const size_t *bytes = NULL;
    const void *buffer = NULL;

    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
            buffer = extra[1];
        } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) {
            bytes = extra[1];
        } else {
            work->arguments_unknown = true;
            return;
        }
    }
    if (buffer && bytes) {
        *span = (struct ts_span){(uintptr_t)buffer, *bytes};
        work->argument_count = 1;
    } else {
        work->arguments_unknown = buffer != NULL;
    }
}

/* `spans` has room for ts_cuda_spans_needed. */
static inline void ts_cuda_describe_kernel(struct ts_work *work, struct ts_span *spans,
                                           const struct ts_cuda_layout *layout, void **parameters,
                                           void **extra)
{
    work->is_kernel = true;
    work->arguments = spans;
    if (layout) {
        size_t count = 0;
        for (size_t i = 0; i < layout->count; i++) {
            const void *value = parameters[layout->parameter[i].index];
            if (value)
                spans[count++] = (struct ts_span){(uintptr_t)value, layout->parameter[i].bytes};
        }
        work->argument_count = count;
    } else if (parameters) {
        work->arguments_unknown = true;
    } else if (extra) {
        ts_cuda_describe_buffer(work, spans, extra);
    }
}

#endif
