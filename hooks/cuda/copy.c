/* Every form of copy, described to the shim as two spans and a number of bytes. */
#include "hooks/cuda/copy.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct extent {
    uint64_t width, rows, layers; /* width in bytes */
};

/* One end of a copy, as the call gives it. */
struct end {
    CUmemorytype type;
    uint64_t address; /* of the first byte copied */
    uint64_t row_pitch, layer_pitch;
};

#define END(kind, pointer) ((struct end){CU_MEMORYTYPE_##kind, (uintptr_t)(pointer), 0, 0})
#define HOST(pointer) END(HOST, pointer)
#define DEVICE(pointer) END(DEVICE, pointer)
#define UNIFIED(pointer) END(UNIFIED, pointer)
#define ARRAY END(ARRAY, 0)

/* The kernel fetches the new signal mask before it finds that it cannot do what is asked. */
static bool is_readable(uint64_t address)
{
    enum { NO_SUCH_ACTION = -1, MASK_BYTES = 8 };

    return syscall(SYS_rt_sigprocmask, NO_SUCH_ACTION, address / MASK_BYTES * MASK_BYTES, NULL,
                   MASK_BYTES) == 0 ||
           errno != EFAULT;
}

/* The shim may read a source that is called TS_TIER_CPU, so only what the CPU can read is. */
static enum ts_tier locate(uint64_t address, enum ts_tier fallback)
{
    struct ts_allocation ours;
    unsigned type = 0;
    void *host = NULL;
    CUcontext context = NULL;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_HOST_POINTER, CU_POINTER_ATTRIBUTE_CONTEXT};
    void *answers[] = {&type, &host, &context};

    if (ts_find_allocation(address, &ours))
        return TS_TIER_HBM;
    if (TS_CU(cuPointerGetAttributes, 3, asked, answers, address) != CUDA_SUCCESS)
        return fallback;
    /* Ordinary memory is unknown to the driver, and so is a graph's before its first launch. */
    if (type == 0)
        return fallback == TS_TIER_CPU || is_readable(address) ? TS_TIER_CPU : TS_TIER_HBM;
    if (type != CU_MEMORYTYPE_HOST)
        return TS_TIER_HBM;
    /* Host memory from cuMemCreate has no context, and may be mapped for devices alone. */
    return context && (uintptr_t)host == address ? TS_TIER_CPU : TS_TIER_COUNT;
}

static enum ts_tier tier_of(struct end end, struct ts_span span)
{
    if (end.type == CU_MEMORYTYPE_DEVICE || end.type == CU_MEMORYTYPE_ARRAY)
        return TS_TIER_HBM;

    /* An end declared as host memory is checked too: with unified addressing, programs get the
     * direction wrong and still run. */
    enum ts_tier declared = end.type == CU_MEMORYTYPE_HOST ? TS_TIER_CPU : TS_TIER_COUNT;
    return span.bytes ? locate(span.address, declared) : declared;
}

static struct ts_span span_of(struct end end, struct extent extent)
{
    return ts_cuda_span(end.address, extent.width, extent.rows, end.row_pitch, extent.layers,
                        end.layer_pitch);
}

static struct ts_copy strided(struct end to, struct end from, struct extent extent)
{
    struct ts_copy copy = {.to = span_of(to, extent),
                           .from = span_of(from, extent),
                           .bytes = extent.width * extent.rows * extent.layers};

    copy.to_tier = tier_of(to, copy.to);
    copy.from_tier = tier_of(from, copy.from);
    return copy;
}

static struct ts_copy linear(struct end to, struct end from, size_t bytes)
{
    return strided(to, from, (struct extent){bytes, 1, 1});
}

static struct end offset_end(CUmemorytype type, const void *host, CUdeviceptr device, size_t x,
                             size_t y, size_t z, size_t pitch, size_t height)
{
    uint64_t base = type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;

    if (type == CU_MEMORYTYPE_ARRAY || !base)
        return (struct end){type, 0, 0, 0};
    return (struct end){type, base + (z * height + y) * pitch + x, pitch, pitch * height};
}

/* `side` is src or dst. */
#define OFFSET_END(shape, side, z, height)                                            \
    offset_end((shape)->side##MemoryType, (shape)->side##Host, (shape)->side##Device, \
               (shape)->side##XInBytes, (shape)->side##Y, z, (shape)->side##Pitch, height)

static struct ts_copy plane(const CUDA_MEMCPY2D *shape)
{
    return strided(OFFSET_END(shape, dst, 0, 0), OFFSET_END(shape, src, 0, 0),
                   (struct extent){shape->WidthInBytes, shape->Height, 1});
}

/* For either 3D descriptor. */
#define VOLUME(shape)                                                  \
    strided(OFFSET_END(shape, dst, (shape)->dstZ, (shape)->dstHeight), \
            OFFSET_END(shape, src, (shape)->srcZ, (shape)->srcHeight), \
            (struct extent){(shape)->WidthInBytes, (shape)->Height, (shape)->Depth})

struct ts_copy ts_cuda_describe_volume(const CUDA_MEMCPY3D *shape)
{
    return VOLUME(shape);
}

/* Arguments that are not `valid` cannot be described, and are the driver's to refuse. */
#define COPY_HOOK(name, suffix, parameters, arguments, stream, valid, description) \
    TS_CUDA_STREAM_HOOK(name, suffix, parameters, arguments)                       \
    {                                                                              \
        struct ts_work work;                                                       \
        if (!(valid) || !ts_cuda_enter_work(&work, stream, default_stream))        \
            return real arguments;                                                 \
        struct ts_copy copy = description;                                         \
        work.copies = &copy;                                                       \
        work.copy_count = 1;                                                       \
        CUresult result = TS_CUDA_SUBMIT(&work, real arguments);                   \
        ts_leave();                                                                \
        return result;                                                             \
    }

#define SYNC_COPY(name, parameters, arguments, description) \
    COPY_HOOK(name, _ptds, parameters, arguments, NULL, true, description)

/* A synchronous copy, and its twin that takes a stream as well. */
#define COPY_TWINS(name, twin, parameters, arguments, valid, description)                          \
    COPY_HOOK(name, _ptds, parameters, arguments, NULL, valid, description)                        \
    COPY_HOOK(twin, _ptsz, (TS_UNPACK parameters, CUstream stream), (TS_UNPACK arguments, stream), \
              stream, valid, description)

COPY_TWINS(cuMemcpy, cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes),
           (to, from, bytes), true, linear(UNIFIED(to), UNIFIED(from), bytes))
COPY_TWINS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t bytes),
           (to, from, bytes), true, linear(DEVICE(to), HOST(from), bytes))
COPY_TWINS(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t bytes),
           (to, from, bytes), true, linear(HOST(to), DEVICE(from), bytes))
COPY_TWINS(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes),
           (to, from, bytes), true, linear(DEVICE(to), DEVICE(from), bytes))
COPY_TWINS(cuMemcpyPeer, cuMemcpyPeerAsync,
           (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
            size_t bytes),
           (to, to_context, from, from_context, bytes), true,
           linear(DEVICE(to), DEVICE(from), bytes))

COPY_TWINS(cuMemcpyHtoA_v2, cuMemcpyHtoAAsync_v2,
           (CUarray to, size_t offset, const void *from, size_t bytes), (to, offset, from, bytes),
           true, linear(ARRAY, HOST(from), bytes))
COPY_TWINS(cuMemcpyAtoH_v2, cuMemcpyAtoHAsync_v2,
           (void *to, CUarray from, size_t offset, size_t bytes), (to, from, offset, bytes), true,
           linear(HOST(to), ARRAY, bytes))
SYNC_COPY(cuMemcpyDtoA_v2, (CUarray to, size_t offset, CUdeviceptr from, size_t bytes),
          (to, offset, from, bytes), linear(ARRAY, DEVICE(from), bytes))
SYNC_COPY(cuMemcpyAtoD_v2, (CUdeviceptr to, CUarray from, size_t offset, size_t bytes),
          (to, from, offset, bytes), linear(DEVICE(to), ARRAY, bytes))
SYNC_COPY(cuMemcpyAtoA_v2,
          (CUarray to, size_t to_offset, CUarray from, size_t from_offset, size_t bytes),
          (to, to_offset, from, from_offset, bytes), linear(ARRAY, ARRAY, bytes))

COPY_TWINS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *shape), (shape), shape,
           plane(shape))
COPY_HOOK(cuMemcpy2DUnaligned_v2, _ptds, (const CUDA_MEMCPY2D *shape), (shape), NULL, shape,
          plane(shape))
COPY_TWINS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *shape), (shape), shape,
           ts_cuda_describe_volume(shape))
COPY_TWINS(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *shape), (shape), shape,
           VOLUME(shape))

/* ---- Batches ---- */

static uint64_t element_bytes(CUarray array)
{
    /* The normalised formats come in threes: 1, 2 and 4 channels of 8 bits, then of 16. */
    enum { FIRST_NORMALISED = 0xc0, LAST_NORMALISED = 0xcb };
    CUDA_ARRAY3D_DESCRIPTOR shape;

    if (TS_CU(cuArray3DGetDescriptor_v2, &shape, array) != CUDA_SUCCESS)
        return 0;

    unsigned format = shape.Format;
    if (format >= FIRST_NORMALISED && format <= LAST_NORMALISED) {
        format -= FIRST_NORMALISED;
        return UINT64_C(1) << (format % 3 + format / 3 % 2);
    }
    switch (shape.Format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return shape.NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return UINT64_C(2) * shape.NumChannels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return UINT64_C(4) * shape.NumChannels;
    default:
        /* Compressed and video formats. Too little never runs past the end of a host buffer. */
        return 1;
    }
}

static struct end operand_end(const CUmemcpy3DOperand *operand, CUextent3D extent, uint64_t element)
{
    if (operand->type != CU_MEMCPY_OPERAND_TYPE_POINTER)
        return ARRAY;

    size_t row = operand->op.ptr.rowLength ? operand->op.ptr.rowLength : extent.width;
    size_t rows = operand->op.ptr.layerHeight ? operand->op.ptr.layerHeight : extent.height;
    return (struct end){CU_MEMORYTYPE_UNIFIED, operand->op.ptr.ptr, row * element,
                        row * element * rows};
}

static struct ts_copy batched_volume(const CUDA_MEMCPY3D_BATCH_OP *op)
{
    uint64_t element = 1;

    if (op->src.type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
        element = element_bytes(op->src.op.array.array);
    else if (op->dst.type == CU_MEMCPY_OPERAND_TYPE_ARRAY)
        element = element_bytes(op->dst.op.array.array);
    return strided(
        operand_end(&op->dst, op->extent, element), operand_end(&op->src, op->extent, element),
        (struct extent){op->extent.width * element, op->extent.height, op->extent.depth});
}

/* `description` is of copy number `i` out of `count`. */
#define BATCH_HOOK(name, parameters, arguments, valid, description)                    \
    TS_CUDA_STREAM_HOOK(name, _ptsz, parameters, arguments)                            \
    {                                                                                  \
        struct ts_work work;                                                           \
        if (!count || !(valid) || !ts_cuda_enter_work(&work, stream, default_stream))  \
            return real arguments;                                                     \
        struct ts_copy *copies = calloc(count, sizeof *copies);                        \
        for (size_t i = 0; copies && i < count; i++)                                   \
            copies[i] = description;                                                   \
        work.copies = copies;                                                          \
        work.copy_count = count;                                                       \
        CUresult result =                                                              \
            copies ? TS_CUDA_SUBMIT(&work, real arguments) : CUDA_ERROR_OUT_OF_MEMORY; \
        free(copies);                                                                  \
        ts_leave();                                                                    \
        return result;                                                                 \
    }

BATCH_HOOK(cuMemcpyBatchAsync,
           (CUdeviceptr * to, CUdeviceptr *from, size_t *bytes, size_t count,
            CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count, size_t *failed,
            CUstream stream),
           (to, from, bytes, count, attributes, starts, attribute_count, failed, stream),
           (to && from && bytes), linear(UNIFIED(to[i]), UNIFIED(from[i]), bytes[i]))
BATCH_HOOK(cuMemcpyBatchAsync_v2,
           (CUdeviceptr * to, CUdeviceptr *from, size_t *bytes, size_t count,
            CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count,
            CUstream stream),
           (to, from, bytes, count, attributes, starts, attribute_count, stream),
           (to && from && bytes), linear(UNIFIED(to[i]), UNIFIED(from[i]), bytes[i]))
BATCH_HOOK(cuMemcpy3DBatchAsync,
           (size_t count, CUDA_MEMCPY3D_BATCH_OP *ops, size_t *failed, unsigned long long flags,
            CUstream stream),
           (count, ops, failed, flags, stream), ops, batched_volume(&ops[i]))
BATCH_HOOK(cuMemcpy3DBatchAsync_v2,
           (size_t count, CUDA_MEMCPY3D_BATCH_OP *ops, unsigned long long flags, CUstream stream),
           (count, ops, flags, stream), ops, batched_volume(&ops[i]))
