/* The program's own virtual memory: its handles, reservations and mappings. */
#include "shim/mapping.h"
#include "hooks/callers.h"
#include "hooks/cuda/abi_recent.h"
#include "hooks/cuda/hook.h"
#include "shim/rdma.h"

#include <string.h>

_Static_assert(sizeof(CUmemAllocationProp) <= sizeof((struct ts_recipe){0}.properties),
               "a recipe holds them");

TS_CUDA_IMPORT(cuDeviceCanAccessPeer, (int *, CUdevice, CUdevice));

/* The driver's answer to the latest recipe on this thread. */
static TS_THREAD_LOCAL CUresult recipe_result;

static CUresult result_of(enum ts_status status)
{
    return status == TS_FAILED ? CUDA_ERROR_INVALID_VALUE : ts_cuda_result(status);
}

/* Evaluates a call of the shim's, or gives `otherwise` if tiershim has not started. */
#define ASK(call, otherwise)                    \
    ({                                          \
        __typeof__(call) answer_ = (otherwise); \
        if (ts_enter_if_started()) {            \
            answer_ = (call);                   \
            ts_leave();                         \
        }                                       \
        answer_;                                \
    })
#define TELL(call) ((void)ASK(((call), true), false))

/* ---- Handles ---- */

static enum ts_status create(const struct ts_recipe *recipe, enum ts_tier tier, uint64_t bytes,
                             uint64_t *handle)
{
    CUmemAllocationProp properties;
    CUmemGenericAllocationHandle created;

    memcpy(&properties, recipe->properties, sizeof properties);
    if (tier == TS_TIER_HOST) {
        int node = ts_cuda_nearest_node(properties.location.id);

        properties.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, node};
        properties.allocFlags.gpuDirectRDMACapable = 0;
    } else if (tier == TS_TIER_GDR &&
               ts_cuda_attribute(properties.location.id,
                                 CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 0)) {
        properties.allocFlags.gpuDirectRDMACapable = 1;
    }
    recipe_result = TS_CU(cuMemCreate, &created, bytes, &properties, 0);
    if (recipe_result == CUDA_SUCCESS)
        *handle = created;
    return ts_cuda_status(recipe_result);
}

/* Whether the driver grants such memory at all. Programs try kinds of handle to see which work, so
 * each kind is tried here once: the answer must not wait until an export. */
static bool is_granted(const CUmemAllocationProp *properties)
{
    enum { KINDS = 32 };
    static atomic_uint known[TS_MAX_DEVICES], granted[TS_MAX_DEVICES];
    unsigned kind =
        properties->requestedHandleTypes * 2 + !!properties->allocFlags.gpuDirectRDMACapable;
    int device = properties->location.id;
    CUmemGenericAllocationHandle handle;
    size_t bytes;

    if (properties->requestedHandleTypes >= KINDS / 2)
        return false;
    if (!(known[device] >> kind & 1)) {
        CUresult result = TS_CU(cuMemGetAllocationGranularity, &bytes, properties,
                                CU_MEM_ALLOC_GRANULARITY_MINIMUM);

        if (result == CUDA_SUCCESS &&
            (result = TS_CU(cuMemCreate, &handle, bytes, properties, 0)) == CUDA_SUCCESS) {
            TS_CU(cuMemRelease, handle);
            granted[device] |= 1u << kind;
        }
        if (result == CUDA_ERROR_OUT_OF_MEMORY)
            return true;
        known[device] |= 1u << kind;
    }
    return granted[device] >> kind & 1;
}

/* Compressed memory and tile pools are not what our frames are. */
static bool can_tier(const CUmemAllocationProp *properties)
{
    return !ts_is_communication_code(ts_hook_caller) &&
           properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
           !properties->allocFlags.compressionType && !properties->allocFlags.usage &&
           !properties->win32HandleMetaData && is_granted(properties);
}

TS_CUDA_HOOK(cuMemCreate,
             (CUmemGenericAllocationHandle * handle, size_t bytes,
              const CUmemAllocationProp *properties, unsigned long long flags),
             (handle, bytes, properties, flags))
{
    struct ts_recipe recipe = {.create = create};
    struct ts_origin origin;
    uint64_t created;

    if (!handle || !bytes || flags || !properties ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties->location.id < 0 ||
        properties->location.id >= TS_MAX_DEVICES || !ts_cuda_enter_anywhere(&origin))
        return real(handle, bytes, properties, flags);

    ts_cuda_move_origin(&origin, properties->location.id);
    memcpy(recipe.properties, properties, sizeof *properties);
    recipe.is_like_a_frame =
        properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

    enum ts_status status =
        ts_handle_create(&origin, &recipe, can_tier(properties), bytes, &created);

    ts_leave();
    if (status == TS_OK)
        *handle = created;
    return status == TS_FAILED ? recipe_result : ts_cuda_result(status);
}

TS_CUDA_HOOK(cuMemRelease, (CUmemGenericAllocationHandle handle), (handle))
{
    if (!ts_enter_if_started())
        return real(handle);

    enum ts_status status = ts_handle_release(handle);
    CUresult result = status == TS_PASS ? real(handle) : result_of(status);

    ts_leave();
    return result;
}

TS_CUDA_HOOK(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle * handle, void *address),
             (handle, address))
{
    uint64_t ours = 0;
    enum ts_status status =
        handle ? ASK(ts_handle_retain((uintptr_t)address, &ours), TS_PASS) : TS_PASS;

    if (status == TS_OK)
        *handle = ours;
    if (status != TS_PASS)
        return result_of(status);

    CUresult result = real(handle, address);

    if (result == CUDA_SUCCESS && handle)
        TELL(ts_handle_retained(*handle));
    return result;
}

TS_CUDA_HOOK(cuMemGetAllocationPropertiesFromHandle,
             (CUmemAllocationProp * properties, CUmemGenericAllocationHandle handle),
             (properties, handle))
{
    struct ts_recipe recipe;

    if (!properties || !ASK(ts_handle_describe(handle, &recipe), false))
        return real(properties, handle);
    memcpy(properties, recipe.properties, sizeof *properties);
    return CUDA_SUCCESS;
}

static CUresult expose(CUmemGenericAllocationHandle *handle)
{
    uint64_t exposed = *handle;
    enum ts_status status = ASK(ts_handle_expose(&exposed), TS_OK);

    *handle = exposed;
    return result_of(status);
}

/* For a call that needs the driver's own `handle`. */
#define EXPOSING_HOOK(name, parameters, arguments)               \
    TS_CUDA_HOOK(name, parameters, arguments)                    \
    {                                                            \
        CUresult result = expose(&handle);                       \
        return result == CUDA_SUCCESS ? real arguments : result; \
    }

EXPOSING_HOOK(cuMemExportToShareableHandle,
              (void *shared, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
               unsigned long long flags),
              (shared, handle, type, flags))
EXPOSING_HOOK(cuMulticastBindMem,
              (CUmemGenericAllocationHandle group, size_t group_offset,
               CUmemGenericAllocationHandle handle, size_t offset, size_t bytes,
               unsigned long long flags),
              (group, group_offset, handle, offset, bytes, flags))
EXPOSING_HOOK(cuMulticastBindMem_v2,
              (CUmemGenericAllocationHandle group, CUdevice device, size_t group_offset,
               CUmemGenericAllocationHandle handle, size_t offset, size_t bytes,
               unsigned long long flags),
              (group, device, group_offset, handle, offset, bytes, flags))
EXPOSING_HOOK(cuLogicalEndpointBindMem,
              (CUlogicalEndpointId endpoint, CUdevice device, cuuint64_t endpoint_offset,
               CUmemGenericAllocationHandle handle, cuuint64_t offset, cuuint64_t bytes,
               unsigned long long flags),
              (endpoint, device, endpoint_offset, handle, offset, bytes, flags))

/* ---- Addresses ---- */

TS_CUDA_HOOK(cuMemAddressReserve,
             (CUdeviceptr * address, size_t bytes, size_t alignment, CUdeviceptr hint,
              unsigned long long flags),
             (address, bytes, alignment, hint, flags))
{
    struct ts_origin origin;
    CUresult result = real(address, bytes, alignment, hint, flags);

    if (result == CUDA_SUCCESS && address && ts_cuda_enter_anywhere(&origin)) {
        ts_reserved((struct ts_span){*address, bytes});
        ts_leave();
    }
    return result;
}

TS_CUDA_HOOK(cuMemAddressFree, (CUdeviceptr address, size_t bytes), (address, bytes))
{
    struct ts_span span = ts_cuda_linear_span(address, bytes);
    enum ts_status status = ASK(ts_unreserving(span), TS_PASS);
    CUresult result = status == TS_PASS ? real(address, bytes) : result_of(status);

    if (result == CUDA_SUCCESS)
        TELL(ts_unreserved(span));
    return result;
}

TS_CUDA_HOOK(cuMemMap,
             (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
              unsigned long long flags),
             (address, bytes, offset, handle, flags))
{
    struct ts_span span = ts_cuda_linear_span(address, bytes);
    struct ts_origin origin;
    uint64_t exposed;

    if (!ts_cuda_enter_anywhere(&origin))
        return real(address, bytes, offset, handle, flags);

    /* Flags, like an offset, are for the driver to judge. */
    enum ts_status status = ts_map(&origin, span, offset | flags, handle, &exposed);
    CUresult result =
        status == TS_PASS ? real(address, bytes, offset, exposed, flags) : result_of(status);

    if (status == TS_PASS && result == CUDA_SUCCESS)
        ts_vendor_mapped(span, handle);
    ts_leave();
    return result;
}

/* Takes the next part off a range: one mapping of ours, or all that lies before one. Returns which.
 */
static bool take_part(struct ts_span *rest, struct ts_span *part)
{
    struct ts_span ours;
    bool found = ts_find_mapping(*rest, &ours);
    bool is_ours = found && ours.address <= rest->address;

    *part = is_ours ? ours
                    : (struct ts_span){rest->address,
                                       found ? ours.address - rest->address : rest->bytes};
    rest->bytes -= part->bytes < rest->bytes ? part->bytes : rest->bytes;
    rest->address += part->bytes;
    return is_ours;
}

/* The driver takes only whole mappings, and cannot see where ours end. */
static bool cuts_a_mapping(struct ts_span span)
{
    struct ts_span ours;

    return (ts_find_mapping((struct ts_span){span.address, 1}, &ours) &&
            ours.address != span.address) ||
           (ts_find_mapping((struct ts_span){ts_span_end(span) - 1, 1}, &ours) &&
            ts_span_end(ours) != ts_span_end(span));
}

TS_CUDA_HOOK(cuMemUnmap, (CUdeviceptr address, size_t bytes), (address, bytes))
{
    struct ts_span rest = ts_cuda_linear_span(address, bytes), part;

    if (!rest.bytes || !ts_enter_if_started())
        return real(address, bytes);

    CUresult result = cuts_a_mapping(rest) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;

    while (result == CUDA_SUCCESS && rest.bytes) {
        if (take_part(&rest, &part)) {
            result = result_of(ts_unmap(part.address));
            continue;
        }
        ts_rdma_unmapping(part);
        if ((result = real(part.address, part.bytes)) == CUDA_SUCCESS)
            ts_vendor_unmapped(part);
    }
    ts_leave();
    return result;
}

static bool is_a_device(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id >= 0 &&
           location.id < TS_MAX_DEVICES;
}

static bool is_plain(CUmemAccessDesc access)
{
    return is_a_device(access.location) && (access.flags == CU_MEM_ACCESS_FLAGS_PROT_NONE ||
                                            access.flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
                                            access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

/* Memory that is paged out would accept any device, and then never be mapped again. */
static bool can_reach(int accessor, uint64_t address)
{
    struct ts_allocation mapping;
    int can = 0;

    if (!ts_find_allocation(&ts_cuda_vendor, address, &mapping) || mapping.device == accessor)
        return true;
    return TS_CU(cuDeviceCanAccessPeer, &can, accessor, mapping.device) == CUDA_SUCCESS && can;
}

static CUresult set_our_access(CUresult (*real)(CUdeviceptr, size_t, const CUmemAccessDesc *,
                                                size_t),
                               struct ts_span mapping, const CUmemAccessDesc *access)
{
    if (is_plain(*access) && can_reach(access->location.id, mapping.address))
        return result_of(ts_mapping_set_access(
            mapping.address, access->location.id, access->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE,
            access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE));

    CUresult result = result_of(ts_mapping_expose(mapping.address));

    return result == CUDA_SUCCESS ? real(mapping.address, mapping.bytes, access, 1) : result;
}

TS_CUDA_HOOK(cuMemSetAccess,
             (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *list, size_t count),
             (address, bytes, list, count))
{
    struct ts_span rest = ts_cuda_linear_span(address, bytes), part;

    if (!rest.bytes || !list || !count || !ts_enter_if_started())
        return real(address, bytes, list, count);

    CUresult result = cuts_a_mapping(rest) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;

    while (result == CUDA_SUCCESS && rest.bytes) {
        if (!take_part(&rest, &part))
            result = real(part.address, part.bytes, list, count);
        else
            for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
                result = set_our_access(real, part, &list[i]);
    }
    ts_leave();
    return result;
}

TS_CUDA_HOOK(cuMemGetAccess,
             (unsigned long long *flags, const CUmemLocation *location, CUdeviceptr address),
             (flags, location, address))
{
    struct ts_span mapping;
    bool read = false, write = false;

    if (!flags || !location || !is_a_device(*location) ||
        !ASK(ts_find_mapping((struct ts_span){address, 1}, &mapping), false))
        return real(flags, location, address);
    TELL(ts_mapping_get_access(address, location->id, &read, &write));
    *flags = write  ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
             : read ? CU_MEM_ACCESS_FLAGS_PROT_READ
                    : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}
