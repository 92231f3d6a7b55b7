/* How a CUDA hook is declared, and what all hooks share.
 *
 * One declaration gives the export, its row in the table that dlsym and cuGetProcAddress use, and
 * the head of a body. The body calls the driver through `real`; `default_stream` is what stream 0
 * means to the variant that was called. A body that holds anything across `real`, other than having
 * entered, wraps the call in TS_UNDOING.
 *
 * The first ABI's forms with 32-bit device pointers are not hooked. They cannot name memory of
 * ours, so whatever they allocate, copy or set is the driver's alone. */
#ifndef TS_HOOKS_CUDA_HOOK_H
#define TS_HOOKS_CUDA_HOOK_H

#include "hooks/callers.h"
#include "hooks/cuda/driver.h"
#include "hooks/entry.h"
#include "shim/shim.h"

/* Of a device operation on this thread, since its outermost hook began. */
extern TS_HIDDEN TS_THREAD_LOCAL CUresult ts_cuda_last_failure;

#define TS_CUDA_BODY(name, parameters)                     \
    __attribute__((noinline)) static CUresult name##_body( \
        __typeof__(name) *real, __attribute__((unused)) CUstream default_stream TS_AND parameters)

/* Exports `name`, which runs the body of `base`. */
#define TS_CUDA_ENTRY(name, base, default_stream, parameters, arguments)                        \
    TS_EXPORT CUresult name parameters;                                                         \
    TS_SYMBOL(static, name##_symbol, &ts_cuda_library, #name, name);                            \
    CUresult name parameters                                                                    \
    {                                                                                           \
        __typeof__(name) *real = ts_symbol_target(&name##_symbol, __builtin_return_address(0)); \
        if (TS_RARELY(!real))                                                                   \
            return CUDA_ERROR_NOT_FOUND;                                                        \
        return TS_AS_HOOK(__builtin_return_address(0), real arguments, ({                       \
                              ts_cuda_last_failure = CUDA_SUCCESS;                              \
                              CUresult result =                                                 \
                                  base##_body(real, default_stream TS_AND arguments);           \
                              if (TS_RARELY(result == CUDA_ERROR_ILLEGAL_ADDRESS))              \
                                  ts_cuda_report_fault();                                       \
                              result;                                                           \
                          }));                                                                  \
    }

#define TS_CUDA_FIRST_ENTRY(name, parameters, arguments) \
    TS_EXPORT CUresult name parameters;                  \
    TS_CUDA_BODY(name, parameters);                      \
    TS_CUDA_ENTRY(name, name, CU_STREAM_LEGACY, parameters, arguments)

#define TS_CUDA_HOOK(name, parameters, arguments)    \
    TS_CUDA_FIRST_ENTRY(name, parameters, arguments) \
    TS_CUDA_BODY(name, parameters)

/* A function and its per-thread-stream variant; `suffix` is _ptds or _ptsz. */
#define TS_CUDA_STREAM_HOOK(name, suffix, parameters, arguments)                   \
    TS_CUDA_FIRST_ENTRY(name, parameters, arguments)                               \
    TS_CUDA_ENTRY(name##suffix, name, CU_STREAM_PER_THREAD, parameters, arguments) \
    TS_CUDA_BODY(name, parameters)

/* A function and its _v2, where both take the same parameters. */
#define TS_CUDA_HOOK_AND_V2(name, parameters, arguments)                    \
    TS_CUDA_FIRST_ENTRY(name, parameters, arguments)                        \
    TS_CUDA_ENTRY(name##_v2, name, CU_STREAM_LEGACY, parameters, arguments) \
    TS_CUDA_BODY(name, parameters)

/* Evaluates `call` until it no longer runs out of memory or no more room can be made. */
#define TS_CUDA_RETRY(origin, bytes, call)                                           \
    ({                                                                               \
        CUresult retried_;                                                           \
        do                                                                           \
            retried_ = (call);                                                       \
        while (retried_ == CUDA_ERROR_OUT_OF_MEMORY && ts_make_room(origin, bytes)); \
        retried_;                                                                    \
    })

/* Evaluates `call` while the memory that `work` names is mapped. Room is made between attempts,
 * when the work holds nothing. */
#define TS_CUDA_SUBMIT(work, call)                                                            \
    ({                                                                                        \
        CUresult submitted_;                                                                  \
        (work)->is_minor = ts_is_algebra_code(ts_hook_caller);                                \
        do {                                                                                  \
            enum ts_status begun_ = ts_work_begin(work);                                      \
            if (begun_ != TS_OK) {                                                            \
                submitted_ = ts_cuda_result(begun_);                                          \
                break;                                                                        \
            }                                                                                 \
            submitted_ = TS_SUBMITTING(work, call);                                           \
            ts_work_end(work, submitted_ == CUDA_SUCCESS);                                    \
        } while (submitted_ == CUDA_ERROR_OUT_OF_MEMORY && ts_make_room(&(work)->origin, 0)); \
        submitted_;                                                                           \
    })

/* NULL if this thread has none. Without TS_CU, whose guard against cancellation every launch would
 * pay for. */
static inline CUcontext ts_cuda_current_context(void)
{
    ts_cuCtxGetCurrent_fn *get_current = ts_symbol_exported(&ts_import_cuCtxGetCurrent);
    CUcontext context = NULL;

    return TS_USUALLY(get_current && get_current(&context) == CUDA_SUCCESS) ? context : NULL;
}

static inline bool ts_cuda_is_default_stream(CUstream spelt_out)
{
    return spelt_out == CU_STREAM_LEGACY || spelt_out == CU_STREAM_PER_THREAD;
}

/* False if this thread has no usable context. */
bool ts_cuda_origin(struct ts_origin *origin);
/* The origin of work on a stream that is spelt out. It runs in the stream's context, whichever is
 * current. */
bool ts_cuda_stream_origin(CUstream stream, struct ts_origin *origin);
/* The device of any context, or -1. */
int ts_cuda_device_of(CUcontext context);
/* Call before a context or a stream ends: its address may come back for another device. */
void ts_cuda_forget_origins(void);

/* ts_enter, for calls that need a current context. */
static inline bool ts_cuda_enter(struct ts_origin *origin)
{
    return ts_cuda_origin(origin) && ts_enter();
}

/* ts_enter, for calls that also work without one. Those do not start tiershim, and get an origin
 * whose context is NULL and whose device is -1. */
bool ts_cuda_enter_anywhere(struct ts_origin *origin);

/* For memory on a device that the call names. Returns false for a device that cannot be ours. */
static inline bool ts_cuda_move_origin(struct ts_origin *origin, int device)
{
    if (device != origin->device)
        *origin = (struct ts_origin){origin->vendor, device, NULL};
    return device >= 0 && device < TS_MAX_DEVICES;
}

static inline CUstream ts_cuda_spell_out(CUstream stream, CUstream default_stream)
{
    return stream ? stream : default_stream;
}

/* Enters, and starts the description of work on `stream`. */
static inline bool ts_cuda_enter_work(struct ts_work *work, CUstream stream,
                                      CUstream default_stream)
{
    *work = (struct ts_work){.stream = ts_cuda_spell_out(stream, default_stream)};
    return ts_cuda_stream_origin(work->stream, &work->origin) && ts_enter();
}

/* The extent of `layers` layers of `rows` rows of `width` bytes, from its first byte to its last.
 * Empty if it has no bytes or cannot exist, which the driver will refuse. */
struct ts_span ts_cuda_span(uint64_t address, uint64_t width, uint64_t rows, uint64_t row_pitch,
                            uint64_t layers, uint64_t layer_pitch);

static inline struct ts_span ts_cuda_linear_span(uint64_t address, uint64_t bytes)
{
    return ts_cuda_span(address, bytes, 1, 0, 1, 0);
}

void ts_cuda_report_fault(void);

/* Whether kernels of device `accessor` were given access to the memory of `owner`. */
bool ts_cuda_can_reach(int accessor, int owner);

#endif
