/* Reservations, physical memory and mappings. None of these calls needs a context, or waits for a
 * stream. */
#include "tests/emu/core/scrub.h"
#include "tests/emu/cuda/front.h"

#include <string.h>

CUresult cuda_find_location(CUmemLocation location, int *found)
{
    switch (location.type) {
    case CU_MEM_LOCATION_TYPE_DEVICE:
        *found = location.id;
        return cuda_check_device(location.id);
    case CU_MEM_LOCATION_TYPE_HOST:
    case CU_MEM_LOCATION_TYPE_HOST_NUMA:
        REQUIRE_VALID(location.type == CU_MEM_LOCATION_TYPE_HOST ||
                      (location.id >= 0 && location.id < emu_settings()->nodes));
        *found = EMU_HOST;
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

static CUresult check_properties(const CUmemAllocationProp *properties, int *location)
{
    REQUIRE_VALID(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    REQUIRE_VALID(properties->location.type != CU_MEM_LOCATION_TYPE_HOST ||
                  properties->requestedHandleTypes == CU_MEM_HANDLE_TYPE_NONE);
    REQUIRE(properties->requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
            CUDA_ERROR_NOT_SUPPORTED);
    return cuda_find_location(properties->location, location);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    int location;

    ENTER(cuMemGetAllocationGranularity, 10020, NEEDS_INIT);
    REQUIRE_VALID(granularity && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    EMU_TRY(check_properties(properties, &location));
    *granularity = EMU_GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    uint64_t reserved;

    ENTER(cuMemAddressReserve, 10020, NEEDS_INIT);
    REQUIRE_VALID(address && !flags && hint % EMU_GRANULARITY == 0);
    EMU_TRY(cuda_result(emu_reserve(bytes, alignment, &reserved)));
    *address = reserved;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    ENTER(cuMemAddressFree, 10020, NEEDS_INIT);
    const struct emu_region *region = emu_region_at(address);
    REQUIRE_VALID(region && region->range.bytes == bytes);
    return cuda_result(emu_free(address, EMU_RESERVED));
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    struct emu_physical *physical;
    int location;

    ENTER(cuMemCreate, 10020, NEEDS_INIT);
    REQUIRE_VALID(handle && bytes && bytes % EMU_GRANULARITY == 0 && !flags);
    EMU_TRY(check_properties(properties, &location));
    emu_scrub_wait();
    EMU_TRY(cuda_result(emu_physical_create(location, bytes, &physical)));
    _Static_assert(sizeof *properties <= sizeof physical->traits, "they are kept there");
    memcpy(physical->traits, properties, sizeof *properties);
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

static CUmemAllocationProp properties_of(const struct emu_physical *physical)
{
    CUmemAllocationProp properties;

    memcpy(&properties, physical->traits, sizeof properties);
    return properties;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    ENTER(cuMemGetAllocationPropertiesFromHandle, 10020, NEEDS_INIT);
    const struct emu_physical *physical = emu_physical_find(handle);
    REQUIRE_VALID(properties && physical);
    *properties = properties_of(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    ENTER(cuMemExportToShareableHandle, 10020, NEEDS_INIT);
    struct emu_physical *physical = emu_physical_find(handle);
    REQUIRE_VALID(descriptor && physical && !flags);
    REQUIRE_VALID(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
                  properties_of(physical).requestedHandleTypes == type);
    return cuda_result(emu_physical_export(physical, descriptor));
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *descriptor,
                                        CUmemAllocationHandleType type)
{
    struct emu_physical *physical;

    ENTER(cuMemImportFromShareableHandle, 10020, NEEDS_INIT);
    REQUIRE_VALID(handle && descriptor && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    EMU_TRY(cuda_result(emu_physical_import((int)(intptr_t)descriptor, &physical)));
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER(cuMemRelease, 10020, NEEDS_INIT);
    struct emu_physical *physical = emu_physical_find(handle);
    REQUIRE_VALID(physical);
    emu_physical_release(physical);
    emu_scrub_begin();
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    ENTER(cuMemRetainAllocationHandle, 11000, NEEDS_INIT);
    const struct emu_mapping *mapping = emu_mapping_at((uintptr_t)address);
    REQUIRE_VALID(handle && mapping && mapping->region->kind == EMU_RESERVED);
    emu_physical_retain(mapping->physical);
    *handle = (uintptr_t)mapping->physical;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER(cuMemMap, 10020, NEEDS_INIT);
    struct emu_physical *physical = emu_physical_find(handle);
    REQUIRE_VALID(physical && !flags);
    REQUIRE(!offset && bytes >= physical->bytes, CUDA_ERROR_NOT_SUPPORTED);
    return cuda_result(emu_map((struct emu_range){address, bytes}, physical));
}

EXPORT(cuMemUnmap, 10020, NEEDS_INIT, (CUdeviceptr address, size_t bytes),
       cuda_result(emu_unmap((struct emu_range){address, bytes})))

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *list,
                        size_t count)
{
    ENTER(cuMemSetAccess, 10020, NEEDS_INIT);
    REQUIRE_VALID(list && count);
    for (size_t i = 0; i < count; i++) {
        enum emu_access access = EMU_NO_ACCESS;
        int location;

        EMU_TRY(cuda_find_location(list[i].location, &location));
        while (access < EMU_READ_WRITE && cuda_access_flags(access) != list[i].flags)
            access++;
        REQUIRE_VALID(cuda_access_flags(access) == list[i].flags);
        EMU_TRY(cuda_result(emu_grant((struct emu_range){address, bytes}, location, access)));
    }
    return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                        CUdeviceptr address)
{
    int found;

    ENTER(cuMemGetAccess, 10020, NEEDS_INIT);
    const struct emu_mapping *mapping = emu_mapping_at(address);
    REQUIRE_VALID(flags && location && mapping);
    EMU_TRY(cuda_find_location(*location, &found));
    *flags = cuda_access_flags(mapping->access[found]);
    return CUDA_SUCCESS;
}
