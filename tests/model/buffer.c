/* Every way to get memory and give it back. */
#include "tests/model/arena.h"
#include "tests/model/model.h"

const char *const route_names[] = {"plain",  "pitched", "tensor", "expandable", "pooled",
                                   "mapped", "managed", "pinned", "pageable"};

/* Most are above manage_above. A few have more than one piece. */
size_t random_size(struct worker *worker)
{
    size_t bytes = one_in(worker, 5)     ? 64 + below(worker, MIB >> below(worker, 10))
                   : one_in(worker, 100) ? 32 * MIB + below(worker, 3 * MIB)
                   : one_in(worker, 8)   ? GRANULE * (1 + below(worker, 2))
                                         : GRANULE + below(worker, 3 * MIB);

    return roundup(bytes, sizeof(uint64_t));
}

/* ---- The program's own mappings ---- */

static CUdeviceptr map_handles(struct worker *worker, const struct buffer *buffer)
{
    CUdeviceptr address = range_reserve(buffer->bytes);

    for (size_t i = 0, offset = 0; i < buffer->handle_count; offset += buffer->handle_bytes[i++])
        CHECK(cuMemMap(address + offset, buffer->handle_bytes[i], 0, buffer->handles[i], 0));
    range_grant(address, buffer->bytes, buffer->device);
    if (buffer->device != worker->device)
        range_grant(address, buffer->bytes, worker->device);
    return address;
}

static void release_handles(struct buffer *buffer)
{
    for (; buffer->handle_count; buffer->handle_count--)
        CHECK(cuMemRelease(buffer->handles[buffer->handle_count - 1]));
}

static void allocate_mapped(struct worker *worker, struct buffer *buffer)
{
    size_t size = MAX(roundup(buffer->bytes, GRANULE), 2 * GRANULE);

    buffer->bytes = 0;
    buffer->handle_count = one_in(worker, 2) ? 1 : 2 + one_in(worker, 4);
    for (size_t i = 0; i < buffer->handle_count; i++, size = 2 * GRANULE) {
        /* One of the least size stays with the driver, between neighbours that do not. */
        buffer->bytes += buffer->handle_bytes[i] = one_in(worker, 5) ? GRANULE : size;
        buffer->handles[i] = handle_create(buffer->device, buffer->handle_bytes[i]);
    }
    buffer->address = map_handles(worker, buffer);
    if (one_in(worker, 3))
        release_handles(buffer);
}

static void free_range(CUdeviceptr address, size_t bytes)
{
    CHECK(cuMemUnmap(address, bytes));
    CHECK(cuMemAddressFree(address, bytes));
}

void buffer_remap(struct worker *worker, struct buffer *buffer)
{
    CUdeviceptr old = buffer->address;
    bool overlaps = one_in(worker, 4);

    order_wait(worker, &buffer->order);
    if (!overlaps)
        free_range(old, buffer->bytes);
    buffer->address = map_handles(worker, buffer);
    if (overlaps)
        free_range(old, buffer->bytes);
    narrate(worker, "#%" PRIu64 " is remapped to %#llx", buffer->id, buffer->address);
}

/* ---- Any route ---- */

static void allocate_pitched(struct worker *worker, struct buffer *buffer)
{
    size_t row_bytes = 1 + below(worker, MIN(buffer->bytes, 10000)), pitch;
    size_t rows = howmany(buffer->bytes, roundup(row_bytes, 512));

    CHECK(cuMemAllocPitch_v2(&buffer->address, &pitch, row_bytes, rows, 4 << below(worker, 3)));
    if (pitch * rows < buffer->bytes)
        report_wrong(worker, buffer, "rows of %zu bytes got a pitch of %zu", row_bytes, pitch);
}

static void choose_arena(struct worker *worker, struct buffer *buffer)
{
    bool expands = buffer->route == EXPANDABLE, is_small = buffer->bytes <= LARGEST_SMALL;
    enum shared_arena pages = is_small ? SHARED_SMALL_PAGES : SHARED_LARGE_PAGES;

    if (one_in(worker, 2) || is_small)
        buffer->arena = arena_shared(buffer->device, expands ? pages : SHARED_PLAIN);
    else
        buffer->arena = worker->arenas[buffer->home][expands];
}

static void allocate(struct worker *worker, struct buffer *buffer)
{
    CUstream stream = worker->streams[buffer->home];
    size_t pool = WORDS(buffer->bytes) % COUNT(worker->pools);
    void *pinned;

    switch (buffer->route) {
    case PLAIN:
        CHECK(cuCtxPushCurrent_v2(settings.contexts[buffer->device]));
        CHECK_TWICE(cuMemAlloc_v2(&buffer->address, buffer->bytes));
        CHECK(cuCtxPopCurrent_v2(&(CUcontext){NULL}));
        break;
    case PITCHED:
        allocate_pitched(worker, buffer);
        break;
    case POOLED:
        CHECK(pool || one_in(worker, 2) ? cuMemAllocFromPoolAsync(&buffer->address, buffer->bytes,
                                                                  worker->pools[pool], stream)
                                        : cuMemAllocAsync(&buffer->address, buffer->bytes, stream));
        break;
    case MAPPED:
        allocate_mapped(worker, buffer);
        break;
    case MANAGED:
        CHECK(cuMemAllocManaged(&buffer->address, buffer->bytes, CU_MEM_ATTACH_GLOBAL));
        break;
    case PINNED:
        CHECK(cuMemAllocHost_v2(&pinned, buffer->bytes));
        buffer->address = (uintptr_t)pinned;
        break;
    default:
        if (!buffer->arena)
            choose_arena(worker, buffer);
        buffer->address = arena_allocate(buffer->arena, buffer->bytes);
    }
}

struct buffer *buffer_new(struct worker *worker, enum route route, size_t bytes, int stream,
                          struct arena *arena)
{
    struct buffer *buffer = checked(malloc(sizeof *buffer));
    int writer = stream < STREAMS ? stream : LEGACY;

    /* Its memory may be in use on its own stream still. */
    *buffer = (struct buffer){
        .id = ++worker->births,
        .route = route,
        .device = worker->device,
        .bytes = bytes,
        .order = {.writer = writer, .users = 1u << writer, .informed = 1u << writer},
        .home = stream,
        .arena = arena,
    };
    if ((route == PLAIN || route == MAPPED) && !is_left_out("peer") && one_in(worker, 3))
        buffer->device = (int)below(worker, settings.devices);
    allocate(worker, buffer);
    buffer->shadow = checked(malloc(buffer->bytes));
    narrate(worker, "#%" PRIu64 " is born: %s, %zu bytes at %#llx, device %d, stream %d",
            buffer->id, route_names[route], buffer->bytes, buffer->address, buffer->device, stream);
    return buffer;
}

/* Either its own stream waits for the others, or the arena does, as after record_stream. */
static void free_tensor(struct worker *worker, struct buffer *buffer)
{
    bool is_shared = buffer->arena != worker->arenas[buffer->home][buffer->route == EXPANDABLE];
    CUstream users[STREAMS];
    size_t count = 0;

    if (one_in(worker, 2))
        order_use(worker, &buffer->order, buffer->home, true);
    for (int stream = 0; stream < STREAMS; stream++)
        if (buffer->order.users >> stream & 1 && (is_shared || stream != buffer->home))
            users[count++] = worker->streams[stream];
    arena_release(buffer->arena, buffer->address, users, count);
}

static void free_pooled(struct worker *worker, struct buffer *buffer)
{
    int stream = (int)below(worker, STREAMS);

    if (one_in(worker, 8)) {
        order_wait(worker, &buffer->order);
        CHECK(cuMemFree_v2(buffer->address));
    } else {
        order_use(worker, &buffer->order, stream, true);
        CHECK(cuMemFreeAsync(buffer->address, worker->streams[stream]));
    }
}

void buffer_free(struct worker *worker, struct buffer *buffer)
{
    narrate(worker, "#%" PRIu64 " dies", buffer->id);
    if (buffer->arena) {
        free_tensor(worker, buffer);
    } else if (buffer->route == POOLED) {
        free_pooled(worker, buffer);
    } else if (buffer->route == MAPPED) {
        order_wait(worker, &buffer->order);
        free_range(buffer->address, buffer->bytes);
        release_handles(buffer);
    } else {
        /* The free itself waits, but only for the device that has the memory. */
        if (buffer->device != worker->device)
            order_wait(worker, &buffer->order);
        CHECK(buffer->route == PINNED ? cuMemFreeHost((void *)buffer->address)
                                      : cuMemFree_v2(buffer->address));
    }
    buffer_forget(buffer);
}

void buffer_forget(struct buffer *buffer)
{
    free(buffer->shadow);
    free(buffer);
}

void buffer_query(struct worker *worker, const struct buffer *buffer)
{
    CUdeviceptr address = buffer->address + below(worker, buffer->bytes), same = 0, base;
    CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                    CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    unsigned type = 0;
    int device = -1;
    size_t bytes;

    if (buffer->route >= MANAGED)
        return;
    CHECK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address));
    CHECK(cuPointerGetAttributes(COUNT(wanted), wanted, (void *[]){&device, &same}, address));
    if (type != CU_MEMORYTYPE_DEVICE || device != buffer->device || same != address)
        report_wrong(worker, buffer, "%#llx is said to be %#llx, of type %u, on device %d", address,
                     same, type, device);
    CHECK(cuMemGetAddressRange_v2(&base, &bytes, address));

    bool is_whole = buffer->route == PLAIN || buffer->route == POOLED;
    if (address - base >= bytes ||
        (is_whole && (base != buffer->address || bytes != buffer->bytes)))
        report_wrong(worker, buffer, "%#llx is said to lie in %zu bytes at %#llx", address, bytes,
                     base);
}
