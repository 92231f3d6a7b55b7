#include "hooks/cuda/hook.h"
#include "policy/hash.h"
#include "shim/hot.h"

TS_HOT_DATA static atomic_uint contexts_ended;

/* Saves a driver call on each launch. */
static TS_THREAD_LOCAL struct {
    CUcontext context;
    int device;
    unsigned contexts_ended;
} last_origin;

static int current_device(void)
{
    CUdevice device;

    if (TS_CU(cuCtxGetDevice, &device) != CUDA_SUCCESS || device >= TS_MAX_DEVICES)
        return -1;
    return device;
}

TS_HOT bool ts_cuda_origin(struct ts_origin *origin)
{
    CUcontext context = ts_cuda_current_context();

    if (!context)
        return false;

    unsigned ended = atomic_load_explicit(&contexts_ended, memory_order_relaxed);
    if (context != last_origin.context || ended != last_origin.contexts_ended) {
        int device = current_device();
        if (device < 0)
            return false;
        last_origin.context = context;
        last_origin.device = device;
        last_origin.contexts_ended = ended;
    }
    *origin = (struct ts_origin){&ts_cuda_vendor, last_origin.device, context};
    return true;
}

int ts_cuda_device_of(CUcontext context)
{
    struct ts_visit visit;

    if (!context || ts_cuda_visit(context, &visit) != TS_OK)
        return -1;
    int device = current_device();
    ts_cuda_end_visit(&visit);
    return device;
}

TS_HOT bool ts_cuda_stream_origin(CUstream stream, struct ts_origin *origin)
{
    enum { SLOT_BITS = 3 };
    /* Streams that were found to be of the current context. */
    static TS_THREAD_LOCAL struct known_stream {
        CUstream stream;
        CUcontext context;
        unsigned contexts_ended;
    } known[1 << SLOT_BITS];
    bool has_current = ts_cuda_origin(origin);
    CUcontext owner;

    if (ts_cuda_is_default_stream(stream))
        return has_current;

    unsigned ended = atomic_load_explicit(&contexts_ended, memory_order_relaxed);
    struct known_stream *slot = &known[ts_hash((uintptr_t)stream, SLOT_BITS)];

    if (has_current && slot->stream == stream && slot->context == origin->context &&
        slot->contexts_ended == ended)
        return true;
    if (TS_CU(cuStreamGetCtx, stream, &owner) != CUDA_SUCCESS)
        return has_current;
    if (has_current && owner == origin->context) {
        *slot = (struct known_stream){stream, owner, ended};
        return true;
    }

    int device = ts_cuda_device_of(owner);

    if (device >= 0)
        *origin = (struct ts_origin){&ts_cuda_vendor, device, owner};
    return device >= 0 || has_current;
}

void ts_cuda_forget_origins(void)
{
    contexts_ended++;
}

bool ts_cuda_enter_anywhere(struct ts_origin *origin)
{
    if (ts_cuda_origin(origin))
        return ts_enter();
    *origin = (struct ts_origin){&ts_cuda_vendor, -1, NULL};
    return ts_enter_if_started();
}

struct ts_span ts_cuda_span(uint64_t address, uint64_t width, uint64_t rows, uint64_t row_pitch,
                            uint64_t layers, uint64_t layer_pitch)
{
    uint64_t to_last_row, to_last_layer, bytes, end;

    if (!address || !width || !rows || !layers ||
        __builtin_mul_overflow(rows - 1, row_pitch, &to_last_row) ||
        __builtin_mul_overflow(layers - 1, layer_pitch, &to_last_layer) ||
        __builtin_add_overflow(to_last_layer, to_last_row, &bytes) ||
        __builtin_add_overflow(bytes, width, &bytes) ||
        __builtin_add_overflow(address, bytes, &end))
        return (struct ts_span){0, 0};
    return (struct ts_span){address, bytes};
}

void ts_cuda_report_fault(void)
{
    if (ts_enter_if_started()) {
        ts_fault_seen();
        ts_leave();
    }
}
