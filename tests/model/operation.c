/* Launches, copies and memsets: how each is chosen, submitted, and done to the shadows. */
#include "tests/emu/kernel.h"
#include "tests/model/model.h"

enum { WORD = sizeof(uint64_t), PITCH_ALIGNMENT = 512, USUAL_SLICE_BYTES = 32 << 10 };

/* ---- Choosing ---- */

struct slice whole(struct buffer *buffer)
{
    return (struct slice){buffer, 0, buffer->bytes};
}

/* Mostly short, since the time is better spent on moves; and often at an edge of some kind. */
struct slice random_slice(struct worker *worker, struct buffer *buffer)
{
    size_t words = buffer->bytes / WORD;
    size_t longest = one_in(worker, 24) ? words : MIN(words, USUAL_SLICE_BYTES / WORD);
    size_t length = 1 + below(worker, longest), start = below(worker, words - length + 1);

    if (one_in(worker, 4)) {
        size_t edge = GRANULE / WORD * below(worker, buffer->bytes / GRANULE + 2);

        start = MIN(edge - MIN(edge, length / 2), words - length);
    }
    return (struct slice){buffer, start * WORD, length * WORD};
}

/* Each stretch of steps favours a few buffers, so that the others go cold. */
struct buffer *random_buffer(struct worker *worker, const struct buffer *except)
{
    size_t first =
        one_in(worker, 4) ? below(worker, BUFFERS) : worker->step / 16 + below(worker, 3);

    for (size_t i = 0; i < BUFFERS; i++) {
        struct buffer *buffer = worker->buffers[(first + i) % BUFFERS];

        if (buffer && buffer != except)
            return buffer;
    }
    return NULL;
}

static struct operation blank(struct worker *worker, enum kind kind, struct slice out)
{
    struct operation operation = {.kind = kind, .out = out, .row_bytes = out.bytes, .rows = 1};

    operation.value_bytes = 1 << below(worker, 3);
    operation.salt = random_next(&worker->random) + worker->step;
    operation.form = random_next(&worker->random);
    return operation;
}

struct operation linear_copy(struct worker *worker, struct slice to, struct slice from)
{
    struct operation operation = blank(worker, COPY, to);

    operation.in[operation.inputs++] = from;
    operation.row_bytes = MIN(to.bytes, from.bytes);
    return operation;
}

struct operation random_overwrite(struct worker *worker, struct buffer *out)
{
    struct operation operation = blank(worker, one_in(worker, 4) ? FILL : BLEND, whole(out));

    operation.mode = BLEND_OVERWRITE;
    return operation;
}

/* Spreads the rows from the slice's start to the buffer's end. Returns their pitch. */
static size_t spread(struct slice *slice, size_t rows)
{
    slice->bytes = slice->buffer->bytes - slice->offset;
    return slice->bytes / rows / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
}

static void shape(struct worker *worker, struct operation *operation)
{
    size_t rows = 2 + 2 * below(worker, 4);

    if (one_in(worker, 2)) {
        size_t odd = below(worker, WORD) & -(operation->kind == FILL ? operation->value_bytes : 1);

        operation->out.offset += odd;
        operation->row_bytes -= odd;
        return;
    }
    operation->out_pitch = spread(&operation->out, rows);
    operation->in_pitch = operation->inputs ? spread(operation->in, rows) : operation->out_pitch;
    if (operation->out_pitch && operation->in_pitch) {
        operation->rows = rows;
        operation->row_bytes =
            MIN(operation->row_bytes, MIN(operation->out_pitch, operation->in_pitch));
    }
}

static bool take_table(struct operation *operation, const struct table *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->targets[i].buffer == operation->out.buffer)
            return false;
    memcpy(operation->in, table->targets, sizeof table->targets);
    operation->inputs = table->count;
    operation->table = table->buffer;
    return table->buffer;
}

struct operation random_operation(struct worker *worker, enum kind kind, struct buffer *out,
                                  struct buffer *source)
{
    struct slice to = random_slice(worker, out);
    struct operation operation = blank(worker, kind, to);

    if (kind == BLEND_TABLE) {
        if (!source && take_table(&operation, &worker->tables[below(worker, TABLES)]))
            return operation;
        operation.kind = kind = BLEND_MANY;
    }
    source = source ? source : random_buffer(worker, out);
    if (!source || kind == FILL) {
        operation.kind = FILL;
        shape(worker, &operation);
    } else if (kind == COPY) {
        operation = linear_copy(worker, to, random_slice(worker, source));
        shape(worker, &operation);
    } else {
        size_t inputs = 1 + below(worker, kind == BLEND ? 2 : MOST_INPUTS);

        for (; source && operation.inputs < inputs; source = random_buffer(worker, out))
            operation.in[operation.inputs++] = random_slice(worker, source);
    }
    return operation;
}

/* ---- On the device ---- */

static CUdeviceptr address_of(struct slice slice)
{
    return slice.buffer ? slice.buffer->address + slice.offset : 0;
}

static struct tensor tensor_of(struct slice slice)
{
    return (struct tensor){address_of(slice), slice.bytes / WORD};
}

static void submit_launch(const struct operation *operation, CUstream stream)
{
    struct tensor out = tensor_of(operation->out);
    struct blend_pairs pairs = {.count = operation->inputs, .salt = operation->salt};

    if (operation->kind == BLEND) {
        blend(stream, out, operation->mode, tensor_of(operation->in[0]),
              tensor_of(operation->in[1]), operation->salt);
    } else if (operation->kind == BLEND_TABLE) {
        blend_indirect(
            stream, out,
            (struct tensor){operation->table->address, operation->inputs * WORDS(sizeof out)},
            operation->salt);
    } else {
        for (size_t i = 0; i < operation->inputs; i++) {
            pairs.pairs[i].out = out;
            pairs.pairs[i].in = tensor_of(operation->in[i]);
        }
        blend_many(stream, pairs);
    }
}

/* Both forms of a call, which differ in name and in taking a stream. */
#define CALL(blocking, queued, ...) \
    (operation->blocks ? blocking(__VA_ARGS__) : queued(__VA_ARGS__, stream))

#define FILL_WITH(bits)                                                                         \
    (operation->rows == 1                                                                       \
         ? CALL(cuMemsetD##bits##_v2, cuMemsetD##bits##Async, to, (uint##bits##_t)value, count) \
         : CALL(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async, to, operation->out_pitch,     \
                (uint##bits##_t)value, count, operation->rows))

static CUresult submit_fill(const struct operation *operation, CUstream stream)
{
    CUdeviceptr to = address_of(operation->out);
    size_t count = operation->row_bytes / operation->value_bytes;
    uint64_t value = operation->salt;

    if (operation->value_bytes == 1)
        return FILL_WITH(8);
    return operation->value_bytes == 2 ? FILL_WITH(16) : FILL_WITH(32);
}

static CUmemorytype type_of(const struct operation *operation, struct slice end)
{
    if (end.buffer->route == PAGEABLE)
        return CU_MEMORYTYPE_HOST;
    if (operation->form / 8 % 2)
        return CU_MEMORYTYPE_UNIFIED;
    return end.buffer->route == PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

/* The whole rows before each end are given as a coordinate, and the rest in its address. */
#define DESCRIBE_END(side, end, pitch)                                              \
    .side##MemoryType = type_of(operation, end), .side##Y = (end).offset / (pitch), \
    .side##Host = (void *)((end).buffer->address + (end).offset % (pitch)),         \
    .side##Device = (end).buffer->address + (end).offset % (pitch), .side##Pitch = (pitch)
#define DESCRIBE_ROWS                                            \
    DESCRIBE_END(src, operation->in[0], operation->in_pitch),    \
        DESCRIBE_END(dst, operation->out, operation->out_pitch), \
        .WidthInBytes = operation->row_bytes

static CUresult submit_rows(const struct operation *operation, CUstream stream)
{
    size_t half = operation->rows / 2;
    CUDA_MEMCPY2D flat = {DESCRIBE_ROWS, .Height = operation->rows};
    CUDA_MEMCPY3D deep = {DESCRIBE_ROWS, .Height = half, .Depth = 2};

    if (operation->form % 2)
        return CALL(cuMemcpy2DUnaligned_v2, cuMemcpy2DAsync_v2, &flat);
    deep.srcHost = (void *)(deep.srcDevice = address_of(operation->in[0]));
    deep.dstHost = (void *)(deep.dstDevice = address_of(operation->out));
    deep.srcY = deep.dstY = 0;
    deep.srcHeight = deep.dstHeight = half;
    return CALL(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, &deep);
}

static CUresult submit_batch(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    CUmemcpyAttributes attributes = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    size_t half = bytes / 2;

    return cuMemcpyBatchAsync_v2((CUdeviceptr[]){to, to + half}, (CUdeviceptr[]){from, from + half},
                                 (size_t[]){half, bytes - half}, 2, &attributes, &(size_t){0}, 1,
                                 stream);
}

static CUresult submit_copy(struct worker *worker, const struct operation *operation, int index)
{
    const struct buffer *out = operation->out.buffer, *in = operation->in[0].buffer;
    CUdeviceptr to = address_of(operation->out), from = address_of(operation->in[0]);
    bool to_host = out->route >= PINNED, from_host = in->route >= PINNED;
    bool is_pageable = out->route == PAGEABLE || in->route == PAGEABLE;
    CUstream stream = worker->streams[index];
    size_t bytes = operation->row_bytes;

    if (operation->rows > 1)
        return submit_rows(operation, stream);
    if (operation->form % 4 == 0 || (to_host && from_host))
        return CALL(cuMemcpy, cuMemcpyAsync, to, from, bytes);
    if (operation->form % 4 == 1 && !is_pageable && index != LEGACY && index < STREAMS && bytes > 1)
        return submit_batch(to, from, bytes, stream);
    if (to_host)
        return CALL(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, (void *)to, from, bytes);
    if (from_host)
        return CALL(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, to, (void *)from, bytes);
    if (out->device != in->device && index < STREAMS)
        return CALL(cuMemcpyPeer, cuMemcpyPeerAsync, to, settings.contexts[out->device], from,
                    settings.contexts[in->device], bytes);
    return CALL(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, to, from, bytes);
}

static void narrate_operation(const struct worker *worker, const struct operation *operation,
                              int stream)
{
    static const char *const names[] = {"blend", "blend_many", "blend_indirect", "copy", "fill"};

    narrate(worker, "%s on stream %d, %zu rows, to #%" PRIu64 "+%zu, %zu bytes",
            names[operation->kind], stream, operation->rows, operation->out.buffer->id,
            operation->out.offset, operation->row_bytes);
    for (const struct slice *in = operation->in; in < operation->in + operation->inputs; in++)
        narrate(worker, "  from #%" PRIu64 "+%zu, %zu bytes", in->buffer->id, in->offset,
                in->bytes);
}

void operation_submit(struct worker *worker, const struct operation *operation, int stream)
{
    narrate_operation(worker, operation, stream);
    if (operation->kind == COPY)
        CHECK(submit_copy(worker, operation, stream));
    else if (operation->kind == FILL)
        CHECK(submit_fill(operation, worker->streams[stream]));
    else
        submit_launch(operation, worker->streams[stream]);
}

static void order_input(struct worker *worker, struct slice in, int stream)
{
    order_use(worker, &in.buffer->order, stream, false);
    if (in.buffer->route < MANAGED && in.buffer->home != CAPTURED && emu_probe_place &&
        emu_probe_place(address_of(in)) != EMU_IN_HBM)
        worker->found_away[in.buffer->route]++;
}

void operation_order(struct worker *worker, const struct operation *operation, int stream)
{
    for (size_t i = 0; i < operation->inputs; i++)
        order_input(worker, operation->in[i], stream);
    if (operation->table)
        order_use(worker, &operation->table->order, stream, false);
    order_use(worker, &operation->out.buffer->order, stream, true);
}

void operation_hold(const struct operation *operation, int change)
{
    for (size_t i = 0; i < operation->inputs; i++)
        operation->in[i].buffer->holds += change;
    if (operation->table)
        operation->table->holds += change;
    operation->out.buffer->holds += change;
}

/* ---- On the shadows ---- */

static void *shadow_of(struct slice slice)
{
    return slice.buffer ? slice.buffer->shadow + slice.offset : NULL;
}

EMU_DEVICE_CODE static void fill_row(uint8_t *row, size_t bytes, uint64_t value,
                                     unsigned value_bytes)
{
    for (size_t i = 0; i < bytes; i++)
        row[i] = (uint8_t)(value >> 8 * (i & (value_bytes - 1)));
}

void operation_apply(const struct operation *operation)
{
    uint8_t *out = shadow_of(operation->out);

    if (operation->kind < COPY) {
        for (size_t i = 0; i < MOST_INPUTS; i++)
            blend_words((uint64_t *)out, operation->out.bytes / WORD,
                        i ? BLEND_UPDATE : operation->mode, shadow_of(operation->in[i]),
                        operation->in[i].bytes / WORD, operation->salt);
        return;
    }
    for (size_t row = 0; row < operation->rows; row++, out += operation->out_pitch) {
        if (operation->kind == FILL)
            fill_row(out, operation->row_bytes, operation->salt, operation->value_bytes);
        else
            memcpy(out, (uint8_t *)shadow_of(operation->in[0]) + row * operation->in_pitch,
                   operation->row_bytes);
    }
}

void operation_perform(struct worker *worker, const struct operation *operation, int stream)
{
    operation_order(worker, operation, stream);
    operation_submit(worker, operation, stream);
    operation_apply(operation);
}
