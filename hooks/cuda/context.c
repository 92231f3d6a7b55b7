/* The end of contexts, and access between them. */
#include "hooks/cuda/fence.h"
#include "hooks/cuda/graph.h"
#include "hooks/cuda/layout.h"
#include "shim/ipc.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

/* The driver does not tell how often a primary context is retained, so we count. */
static struct primary {
    pthread_mutex_t lock; /* held across the driver's call, so that both counts move together */
    CUcontext _Atomic context;
    unsigned retains; /* under lock */
} primaries[TS_MAX_DEVICES];

/* One for each cuCtxAttach that no cuCtxDetach has matched. */
struct attachment {
    CUcontext context;
    struct attachment *next;
};

static pthread_mutex_t attachments_lock; /* leaf */
static struct attachment *attachments;

/* For each device, one bit per device whose memory it may access. */
static _Atomic uint64_t peers[TS_MAX_DEVICES];

static void reset_locks(void)
{
    pthread_mutex_init(&attachments_lock, NULL);
    for (int device = 0; device < TS_MAX_DEVICES; device++)
        pthread_mutex_init(&primaries[device].lock, NULL);
}

static void prepare_locks(void)
{
    reset_locks();
    pthread_atfork(NULL, NULL, reset_locks);
}

static void lock(pthread_mutex_t *mutex)
{
    static pthread_once_t prepared = PTHREAD_ONCE_INIT;

    pthread_once(&prepared, prepare_locks);
    pthread_mutex_lock(mutex);
}

static void end_context(CUcontext context)
{
    ts_imports_end(context);
    if (context && ts_enter_if_started()) {
        ts_cuda_forget_graphs(context);
        ts_context_ending(context);
        ts_cuda_forget_fences(context);
        ts_leave();
    }
    ts_cuda_forget_layouts();
    ts_cuda_forget_origins();
}

/* ---- Primary contexts ---- */

static struct primary *lock_primary(CUdevice device)
{
    if (device < 0 || device >= TS_MAX_DEVICES)
        return NULL;
    lock(&primaries[device].lock);
    return &primaries[device];
}

static void unlock_primary(void *primary)
{
    pthread_mutex_unlock(&((struct primary *)primary)->lock);
}

static bool is_active(CUdevice device)
{
    unsigned flags;
    int active;

    return TS_CU(cuDevicePrimaryCtxGetState, device, &flags, &active) == CUDA_SUCCESS && active;
}

TS_CUDA_HOOK(cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice device), (context, device))
{
    struct primary *primary = lock_primary(device);

    if (!primary)
        return real(context, device);

    /* Someone retained it unseen. Missing that would free live memory at a release that is not
     * the last. */
    if (primary->retains == 0 && is_active(device))
        primary->retains = 1;

    CUresult result = TS_UNDOING(unlock_primary, primary, real(context, device));
    if (result == CUDA_SUCCESS) {
        primary->context = *context;
        primary->retains++;
    }
    unlock_primary(primary);
    return result;
}

TS_CUDA_HOOK_AND_V2(cuDevicePrimaryCtxRelease, (CUdevice device), (device))
{
    struct primary *primary = lock_primary(device);

    if (!primary)
        return real(device);
    if (primary->retains == 1) {
        end_context(primary->context);
        peers[device] = 0;
    }

    CUresult result = TS_UNDOING(unlock_primary, primary, real(device));
    if (result == CUDA_SUCCESS && primary->retains > 0 && --primary->retains == 0)
        primary->context = NULL;
    unlock_primary(primary);
    return result;
}

/* A reset releases nothing. */
TS_CUDA_HOOK_AND_V2(cuDevicePrimaryCtxReset, (CUdevice device), (device))
{
    struct primary *primary = lock_primary(device);

    if (!primary)
        return real(device);
    end_context(primary->context);
    peers[device] = 0;

    CUresult result = TS_UNDOING(unlock_primary, primary, real(device));
    unlock_primary(primary);
    return result;
}

/* ---- Created contexts ---- */

/* The driver refuses to destroy or detach a primary context, so its memory must stay. */
static bool can_be_destroyed(CUcontext context)
{
    for (int device = 0; device < TS_MAX_DEVICES; device++)
        if (primaries[device].context == context)
            return false;
    return context != NULL;
}

static bool take_attachment(CUcontext context)
{
    struct attachment *found;

    lock(&attachments_lock);
    LL_SEARCH_SCALAR(attachments, found, context, context);
    if (found)
        LL_DELETE(attachments, found);
    pthread_mutex_unlock(&attachments_lock);

    bool was_attached = found != NULL;
    free(found);
    return was_attached;
}

TS_CUDA_HOOK_AND_V2(cuCtxDestroy, (CUcontext context), (context))
{
    if (can_be_destroyed(context)) {
        while (take_attachment(context))
            continue;
        end_context(context);
    }
    return real(context);
}

TS_CUDA_HOOK(cuCtxAttach, (CUcontext * context, unsigned flags), (context, flags))
{
    struct attachment *attachment = malloc(sizeof *attachment);
    CUresult result = attachment ? real(context, flags) : CUDA_ERROR_OUT_OF_MEMORY;

    if (result != CUDA_SUCCESS) {
        free(attachment);
        return result;
    }
    attachment->context = *context;
    lock(&attachments_lock);
    LL_PREPEND(attachments, attachment);
    pthread_mutex_unlock(&attachments_lock);
    return CUDA_SUCCESS;
}

/* The last detach destroys the context, which has to be current. */
TS_CUDA_HOOK(cuCtxDetach, (CUcontext context), (context))
{
    struct ts_origin origin;

    if (ts_cuda_origin(&origin) && origin.context == context && !take_attachment(context) &&
        can_be_destroyed(context))
        end_context(context);
    return real(context);
}

/* ---- Peers ---- */

bool ts_cuda_can_reach(int accessor, int owner)
{
    return accessor == owner || (peers[accessor] >> owner & 1);
}

TS_CUDA_HOOK(cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags), (peer, flags))
{
    struct ts_origin origin;
    CUresult result = real(peer, flags);
    int owner = result == CUDA_SUCCESS ? ts_cuda_device_of(peer) : -1;

    if (owner < 0 || !ts_cuda_origin(&origin))
        return result;
    peers[origin.device] |= UINT64_C(1) << owner;
    ts_imports_admit(origin.vendor, owner, origin.device);
    if (ts_enter()) {
        ts_peer_enabled(origin.vendor, owner, origin.device);
        ts_leave();
    }
    return result;
}

/* Our mappings keep the access, which only a wrong program could notice. */
TS_CUDA_HOOK(cuCtxDisablePeerAccess, (CUcontext peer), (peer))
{
    struct ts_origin origin;
    CUresult result = real(peer);
    int owner = result == CUDA_SUCCESS ? ts_cuda_device_of(peer) : -1;

    if (owner >= 0 && ts_cuda_origin(&origin))
        peers[origin.device] &= ~(UINT64_C(1) << owner);
    return result;
}
