#include "shim/handles.h"

#include "shim/consolidate.h"
#include "shim/frames.h"
#include "shim/place.h"
#include "shim/recorder.h"
#include "shim/registry.h"
#include "shim/room.h"
#include "shim/site.h"

/* No address has these bits, and drivers make handles of addresses or of small numbers. */
#define OUR_TAG UINT64_C(0x7473)
#define TAG_SHIFT 48

static struct ts_handle *handles;
static pthread_cond_t put_back = PTHREAD_COND_INITIALIZER;

bool ts_handle_is_ours(uint64_t key)
{
    return key >> TAG_SHIFT == OUR_TAG;
}

static struct ts_handle *find(uint64_t key)
{
    struct ts_handle *handle;

    HASH_FIND(hh, handles, &key, sizeof key, handle);
    return handle;
}

struct ts_handle *ts_handle_take(uint64_t key)
{
    struct ts_handle *handle;

    while ((handle = find(key)) && handle->is_busy)
        ts_wait(&put_back, &ts_process.lock, TS_FOREVER);
    if (handle)
        handle->is_busy = true;
    return handle;
}

struct ts_handle *ts_handle_take_at(uint64_t address, struct ts_block **mapping)
{
    while ((*mapping = ts_registry_find(address)) && (*mapping)->handle) {
        if (!(*mapping)->handle->is_busy) {
            (*mapping)->handle->is_busy = true;
            return (*mapping)->handle;
        }
        ts_wait(&put_back, &ts_process.lock, TS_FOREVER);
    }
    return NULL;
}

static bool is_held(const struct ts_handle *handle)
{
    return handle->references || handle->mappings;
}

void ts_handle_put(struct ts_handle *handle)
{
    struct ts_block *block = handle->block;

    handle->is_busy = false;
    pthread_cond_broadcast(&put_back);
    if (is_held(handle))
        return;
    if (find(handle->key) == handle)
        HASH_DEL(handles, handle);
    ts_record_free(block->device->number, (struct ts_span){handle->key, block->span.bytes});
    free(handle);
    ts_block_destroy(block);
}

static bool remember(struct ts_handle *handle)
{
    struct ts_handle *ended = find(handle->key);

    /* The driver has used its key again, before the thread that unmapped it has told us. */
    if (ended)
        HASH_DEL(handles, ended);
    HASH_ADD(hh, handles, key, sizeof handle->key, handle);
    return handle->hh.tbl;
}

/* Unlocks. */
static enum ts_status follow_recipe(const struct ts_origin *origin, struct ts_handle *handle,
                                    enum ts_tier tier, uint64_t bytes)
{
    enum ts_status status;

    ts_unlock();
    do
        status = handle->recipe.create(&handle->recipe, tier, bytes, &handle->key);
    while (status == TS_FULL && tier != TS_TIER_HOST && ts_make_room(origin, bytes));
    ts_lock();
    ts_room_end_promise_locked();
    return status;
}

static enum ts_status create_in_hbm(const struct ts_origin *origin, struct ts_handle *handle,
                                    uint64_t bytes)
{
    struct ts_device *device = ts_device_get(origin);
    enum ts_status status = follow_recipe(origin, handle, TS_TIER_HBM, bytes);

    if (status != TS_OK || !device)
        return status;
    handle->block = ts_block_create(device, origin->context, TS_BLOCK_VENDOR, TS_ROUTE_MAPPED,
                                    (struct ts_span){0, bytes}, 0);
    if (handle->block)
        ts_device_count_vendor(device, TS_ROUTE_MAPPED, (int64_t)bytes);
    return TS_OK;
}

/* Pieces need a context for the mover, and a size that the driver would accept. */
static bool can_have_pieces(const struct ts_device *device, const struct ts_origin *origin,
                            uint64_t bytes)
{
    return device && (origin->context || device->context) && device->facts.granularity &&
           bytes % device->facts.granularity == 0;
}

static enum ts_status create(const struct ts_origin *origin, struct ts_handle *handle,
                             const struct ts_placement *placement, uint64_t bytes)
{
    static uint64_t last_key = OUR_TAG << TAG_SHIFT;
    const struct ts_device *device = ts_device_get(origin);
    struct ts_origin adopted = *origin;

    if (!placement->place.count && !can_have_pieces(device, origin, bytes))
        placement = &ts_placement_vendor;
    if (device && !adopted.context)
        adopted.context = device->context;

    enum ts_status status =
        ts_place(&(struct ts_order){&adopted, placement, TS_ROUTE_MAPPED, bytes}, &handle->block);

    if (status == TS_PASS)
        return create_in_hbm(origin, handle, bytes);
    if (status != TS_OK)
        return status;
    if (handle->block->kind == TS_BLOCK_PIECES)
        handle->key = ++last_key;
    else
        status = follow_recipe(origin, handle, handle->block->pinned.tier, bytes);
    return status;
}

enum ts_status ts_handle_create(const struct ts_origin *origin, const struct ts_recipe *recipe,
                                bool can_tier, uint64_t bytes, uint64_t *key)
{
    struct ts_placement placement = ts_placement_vendor;
    struct ts_handle *handle = calloc(1, sizeof *handle);

    if (!handle)
        return TS_FULL;
    *handle = (struct ts_handle){.references = 1, .recipe = *recipe};
    if (can_tier)
        placement = ts_site_place(origin, TS_ROUTE_MAPPED, bytes);
    else
        ts_site_note(TS_ROUTE_MAPPED, bytes);
    ts_lock();

    enum ts_status status = create(origin, handle, &placement, bytes);
    struct ts_block *block = handle->block;
    bool is_known = status == TS_OK && block && remember(handle);

    /* The driver's own memory works without our knowing of it. */
    if (status == TS_OK && !is_known && ts_handle_is_ours(handle->key))
        status = TS_FULL;
    if (status == TS_OK)
        *key = handle->key;
    if (is_known) {
        block->handle = handle;
        ts_record_allocation(block->device->number, (struct ts_span){handle->key, bytes},
                             block->kind == TS_BLOCK_PLACED ? block->pinned.tier : TS_TIER_HBM,
                             TS_ROUTE_MAPPED, block->kind != TS_BLOCK_VENDOR,
                             placement.rule ? placement.rule->name : NULL);
    } else {
        if (block)
            ts_block_destroy(block);
        free(handle);
    }
    ts_unlock();
    return status;
}

/* The vendor frees its own memory only after we have forgotten it. Unlocks. */
static void put_released(struct ts_handle *handle)
{
    struct ts_device *device = handle->block->device;
    uint64_t bytes = handle->block->span.bytes;
    bool vendor_frees = handle->block->kind == TS_BLOCK_VENDOR && !is_held(handle);

    ts_handle_put(handle);
    if (vendor_frees)
        ts_room_hold_until_freed(device, bytes);
}

enum ts_status ts_handle_release(uint64_t key)
{
    ts_lock();
    struct ts_handle *handle = ts_handle_take(key);
    bool was_referenced = handle && handle->references;

    if (handle) {
        handle->references -= was_referenced;
        put_released(handle);
    }
    ts_unlock();
    if (!ts_handle_is_ours(key))
        return TS_PASS;
    return was_referenced ? TS_OK : TS_FAILED;
}

enum ts_status ts_handle_retain(uint64_t address, uint64_t *key)
{
    enum ts_status status = ts_escape(address);
    struct ts_block *mapping;

    if (status == TS_FULL)
        return status;
    ts_lock();
    struct ts_handle *handle = ts_handle_take_at(address, &mapping);

    /* Other allocations have no handle natively, and a piece's would stand for only a part. */
    if (!handle)
        status = status == TS_OK ? TS_FAILED : TS_PASS;
    else /* The driver's own mapping may be of a handle of ours too. */
        status = ts_handle_is_ours(handle->key) ? TS_OK : TS_PASS;
    if (status == TS_OK) {
        handle->references++;
        *key = handle->key;
    }
    if (handle)
        ts_handle_put(handle);
    ts_unlock();
    return status;
}

void ts_handle_retained(uint64_t key)
{
    ts_lock();
    struct ts_handle *handle = find(key);

    if (handle)
        handle->references++;
    ts_unlock();
}

bool ts_handle_describe(uint64_t key, struct ts_recipe *recipe)
{
    ts_lock();
    const struct ts_handle *handle = find(key);
    bool is_ours = handle && handle->block->kind != TS_BLOCK_VENDOR;

    if (is_ours)
        *recipe = handle->recipe;
    ts_unlock();
    return is_ours;
}

enum ts_status ts_handle_driver_key(struct ts_handle *handle, uint64_t *key)
{
    struct ts_block *block = handle->block;
    enum ts_status status = block->kind == TS_BLOCK_PIECES && !block->whole
                                ? ts_consolidate(block, &handle->recipe)
                                : TS_OK;

    if (status == TS_OK)
        *key = block->kind == TS_BLOCK_PIECES ? block->whole->handle : handle->key;
    return status;
}

enum ts_status ts_handle_expose(uint64_t *key)
{
    if (!ts_handle_is_ours(*key))
        return TS_OK;
    ts_lock();
    struct ts_handle *handle = ts_handle_take(*key);
    enum ts_status status = handle ? ts_handle_driver_key(handle, key) : TS_FAILED;

    if (handle)
        ts_handle_put(handle);
    ts_unlock();
    return status;
}
