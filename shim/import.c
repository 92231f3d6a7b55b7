/* Blocks of other processes that this one has mapped. They are no part of the pager, which need not
 * even have started. */
#include "shim/capture.h"
#include "shim/ipc_protocol.h"
#include "shim/message.h"
#include "shim/tickets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

/* For each batch of pieces. The exporter's mover may have to finish a long wait first. */
#define PATIENCE TS_MS(60000)
#define IMPORT_IDS (UINT64_C(1) << 61)

enum { ATTEMPTS = 5 };

struct import {
    struct ts_key key;
    struct ts_origin origin;
    struct ts_allocation allocation;
    uint64_t reserved_bytes, mapped_bytes;
    unsigned opens;
    bool is_synchronous;
    struct import *prev, *next;
};

/* Covers the list and its members. Never held together with the pager's. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct import *imports;
static atomic_bool has_imported; /* spares every other process the lock */

/* The driver does not work there, and the lock may be held for good. */
static void forget_in_child(void)
{
    has_imported = false;
}

static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* ---- Fetching ---- */

static bool ask_once(const struct ts_key *key, const struct ts_ipc_request *request,
                     struct ts_ipc_reply *reply, struct ts_descriptors *descriptors,
                     uint64_t deadline)
{
    int connection = ts_channel_connect(key->exporter, deadline);

    if (connection < 0)
        return false;

    bool answered = ts_channel_send(connection, request, sizeof *request, NULL) &&
                    ts_channel_receive(connection, reply, sizeof *reply, descriptors, deadline);
    int error = errno;

    close(connection);
    errno = error;
    return answered;
}

static const char *explain(int error)
{
    switch (error) {
    case ECONNREFUSED:
        return "the process that shared it has ended, or is in another network namespace";
    case EACCES:
        return "the process that shared it belongs to another user";
    case ETIMEDOUT:
        return "the process that shared it does not answer";
    default:
        return strerror(error);
    }
}

/* Returns NULL, with at least one descriptor, or what went wrong. */
static const char *ask(const struct ts_key *key, uint64_t first_piece, struct ts_ipc_reply *reply,
                       struct ts_descriptors *descriptors)
{
    const struct ts_ipc_request request = {TS_IPC_VERSION, key->token, first_piece};
    uint64_t deadline = ts_now() + PATIENCE;

    for (int attempt = 1; !ask_once(key, &request, reply, descriptors, deadline); attempt++)
        if (attempt == ATTEMPTS || (errno != ECONNRESET && errno != EPIPE))
            return explain(errno);
    if (reply->verdict == TS_IPC_GRANTED)
        return descriptors->count ? NULL : strerror(EMFILE);
    ts_descriptors_close(descriptors);
    if (reply->verdict == TS_IPC_NO_SUCH_BLOCK)
        return "the process that shared it has freed it";
    return reply->verdict == TS_IPC_OTHER_VERSION
               ? "the process that shared it runs another version of tiershim"
               : "the process that shared it cannot export it";
}

static enum ts_status map_piece(struct import *import, int descriptor, uint64_t bytes)
{
    const struct ts_vendor *vendor = import->origin.vendor;
    uint64_t handle;
    int device;

    if (!bytes || bytes > import->reserved_bytes - import->mapped_bytes)
        return TS_FAILED;

    enum ts_status status = vendor->import_handle(descriptor, &handle, &device);

    if (status != TS_OK)
        return status;
    status = vendor->map(import->allocation.address + import->mapped_bytes, bytes, handle);
    vendor->release(handle);
    if (status == TS_OK)
        import->mapped_bytes += bytes;
    if (device >= 0)
        import->allocation.device = device;
    return status;
}

static enum ts_status map_batch(struct import *import, const struct ts_ipc_reply *reply,
                                const struct ts_descriptors *descriptors)
{
    enum ts_status status = TS_OK;

    if (!import->reserved_bytes) {
        status = import->origin.vendor->reserve(reply->mapped_bytes, &import->allocation.address);
        import->reserved_bytes = status == TS_OK ? reply->mapped_bytes : 0;
        import->allocation.bytes = ts_min(reply->bytes, reply->mapped_bytes);
        import->allocation.reservation =
            (struct ts_span){import->allocation.address, import->allocation.bytes};
    }
    for (size_t i = 0; status == TS_OK && i < descriptors->count; i++)
        status = map_piece(import, descriptors->list[i], reply->piece_bytes[i]);
    return status;
}

static enum ts_status fetch(struct import *import)
{
    enum ts_status status;
    uint64_t pieces = 0;

    do {
        struct ts_descriptors descriptors = {0};
        struct ts_ipc_reply reply = {0};
        const char *problem = ask(&import->key, pieces, &reply, &descriptors);

        if (problem) {
            ts_warn("cannot open shared memory: %s", problem);
            return TS_PASS;
        }
        status = map_batch(import, &reply, &descriptors);
        pieces += descriptors.count;
        ts_descriptors_close(&descriptors);
    } while (status == TS_OK && import->mapped_bytes < import->reserved_bytes);
    if (status != TS_OK)
        return status;
    return import->origin.vendor->grant(import->allocation.address, import->mapped_bytes,
                                        import->allocation.readers);
}

/* It is in no list, and the device has finished with it. */
static void destroy(struct import *import)
{
    const struct ts_vendor *vendor = import->origin.vendor;

    if (import->mapped_bytes)
        vendor->unmap(import->allocation.address, import->mapped_bytes);
    if (import->reserved_bytes)
        vendor->unreserve(import->allocation.address, import->reserved_bytes);
    free(import);
}

/* ---- The list ---- */

static struct import *find_at(uint64_t address)
{
    struct import *import;

    DL_FOREACH (imports, import)
        if (address - import->allocation.address < import->allocation.bytes)
            break;
    return import;
}

/* Counts one more opening of the key in that context. If there has been none, lists `fresh` unless
 * that is NULL. Returns the import that was opened, which may be gone by then. */
static const struct import *count_opening(const struct ts_key *key, void *context,
                                          struct import *fresh, struct ts_allocation *opened)
{
    static uint64_t last_id;
    struct import *import;

    pthread_mutex_lock(&lock);
    DL_FOREACH (imports, import)
        if (import->origin.context == context && memcmp(&import->key, key, sizeof *key) == 0)
            break;
    if (!import && (import = fresh)) {
        import->allocation.id = IMPORT_IDS | ++last_id;
        DL_APPEND(imports, import);
        has_imported = true;
    }
    if (import) {
        import->opens++;
        *opened = import->allocation;
    }
    pthread_mutex_unlock(&lock);
    return import;
}

enum ts_status ts_import_open(const struct ts_origin *origin, const struct ts_key *key,
                              struct ts_allocation *opened)
{
    static pthread_once_t prepared = PTHREAD_ONCE_INIT;

    pthread_once(&prepared, prepare_for_fork);
    if (count_opening(key, origin->context, NULL, opened))
        return TS_OK;

    struct import *import = malloc(sizeof *import);

    if (!import)
        return TS_FULL;
    *import = (struct import){.key = *key,
                              .origin = *origin,
                              .allocation = {.device = origin->device,
                                             .context = origin->context,
                                             .route = TS_ROUTE_PLAIN,
                                             .readers = UINT64_C(1) << origin->device}};

    struct ts_shield shield = ts_shield_raise();
    enum ts_status status = fetch(import);

    /* Another thread may have opened it meanwhile. */
    if (status != TS_OK || count_opening(key, origin->context, import, opened) != import)
        destroy(import);
    ts_shield_lower(shield);
    return status;
}

/* A pager that is running knows how to wait without spoiling a capture. */
static enum ts_status wait_for(const struct ts_origin *origin)
{
    enum ts_status status = TS_PASS;

    if (ts_enter_if_started()) {
        ts_lock();
        struct ts_device *device = ts_device_get(origin);

        if (device)
            status = ts_wait_for_context(device, origin->context);
        ts_unlock();
        ts_leave();
    }
    return status == TS_PASS ? ts_synchronize(origin->vendor, origin->context) : status;
}

enum ts_status ts_import_close(uint64_t address)
{
    if (!has_imported)
        return TS_PASS;
    pthread_mutex_lock(&lock);
    struct import *import = find_at(address);
    bool is_known = import && import->allocation.address == address;
    bool is_last = is_known && --import->opens == 0;

    if (is_last)
        DL_DELETE(imports, import);
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return is_known ? TS_OK : TS_PASS;

    enum ts_status status = wait_for(&import->origin);

    if (status == TS_OK) {
        destroy(import);
        return TS_OK;
    }
    /* Work may still be using it. */
    pthread_mutex_lock(&lock);
    import->opens = 1;
    DL_APPEND(imports, import);
    pthread_mutex_unlock(&lock);
    return status;
}

bool ts_find_import(uint64_t address, struct ts_allocation *found, struct ts_sharing *sharing)
{
    if (!has_imported)
        return false;
    pthread_mutex_lock(&lock);
    const struct import *import = find_at(address);

    if (import)
        *found = import->allocation;
    if (import && sharing)
        *sharing =
            (struct ts_sharing){.has_synchronous = true, .is_synchronous = import->is_synchronous};
    pthread_mutex_unlock(&lock);
    return import;
}

void ts_import_set_synchronous(uint64_t address, bool is_synchronous)
{
    pthread_mutex_lock(&lock);
    struct import *import = find_at(address);

    if (import)
        import->is_synchronous = is_synchronous;
    pthread_mutex_unlock(&lock);
}

void ts_imports_admit(const struct ts_vendor *vendor, int owner, int accessor)
{
    uint64_t bit = UINT64_C(1) << accessor;
    struct import *import;

    if (!has_imported)
        return;
    /* Held across the driver's call, so that nobody closes the import meanwhile. */
    pthread_mutex_lock(&lock);
    DL_FOREACH (imports, import) {
        if (import->origin.vendor != vendor || import->allocation.readers & bit ||
            (import->origin.device != owner && import->allocation.device != owner))
            continue;
        import->allocation.readers |= bit;
        if (vendor->grant(import->allocation.address, import->mapped_bytes, bit) != TS_OK)
            ts_warn_once("cannot give device %d access to another process's memory: %s", accessor,
                         vendor->last_error());
    }
    pthread_mutex_unlock(&lock);
}

void ts_imports_end(void *context)
{
    struct import *ended = NULL, *import, *next;

    if (!has_imported)
        return;
    pthread_mutex_lock(&lock);
    DL_FOREACH_SAFE (imports, import, next) {
        if (import->origin.context == context) {
            DL_DELETE(imports, import);
            LL_PREPEND(ended, import);
        }
    }
    pthread_mutex_unlock(&lock);
    /* A context that cannot be waited for runs nothing any more. */
    if (ended)
        wait_for(&ended->origin);
    LL_FOREACH_SAFE (ended, import, next)
        destroy(import);
}
