/* Sharing cuMemAlloc's memory with other processes. */
#include "tests/emu/cuda/front.h"

#include <string.h>
#include <unistd.h>
#include <utlist.h>

#define HANDLE_MAGIC UINT64_C(0x637069756d65)

struct contents {
    uint64_t magic, bytes;
    struct emu_reference reference;
};

/* Stays in the list after its region has ended, as that can happen with the context. */
static struct opening {
    struct contents contents;
    uint64_t address, region_id;
    struct opening *next;
} * openings;

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    struct contents contents = {.magic = HANDLE_MAGIC};

    ENTER(cuIpcGetMemHandle, 4010, NEEDS_CONTEXT);
    const struct emu_mapping *mapping = emu_mapping_at(address);
    REQUIRE_VALID(handle && mapping && mapping->region->kind == EMU_PLAIN);
    contents.bytes = mapping->range.bytes;
    EMU_TRY(cuda_result(emu_physical_refer(mapping->physical, &contents.reference)));
    *handle = (CUipcMemHandle){0};
    memcpy(handle->reserved, &contents, sizeof contents);
    return CUDA_SUCCESS;
}

static struct emu_region *find_opened(const struct contents *contents)
{
    struct opening *opening;

    LL_FOREACH (openings, opening) {
        struct emu_region *region = emu_region_at(opening->address);

        if (region && region->id == opening->region_id &&
            region->context == cuda_current_context() &&
            memcmp(&opening->contents, contents, sizeof *contents) == 0)
            return region;
    }
    return NULL;
}

static CUresult open_anew(const struct contents *contents, bool may_be_peer, uint64_t *address)
{
    struct emu_context *context = cuda_current_context();
    struct emu_physical *physical;
    int descriptor = emu_reference_open(&contents->reference);
    enum emu_status status = emu_physical_import(descriptor, &physical);

    if (descriptor >= 0)
        close(descriptor);
    EMU_TRY(cuda_result(status));
    if (physical->location == context->device || may_be_peer || context->peers[physical->location])
        status = emu_adopt(context, physical, contents->bytes, address);
    else
        status = EMU_INVALID;
    emu_physical_release(physical);
    EMU_TRY(cuda_result(status));

    struct opening *opening = emu_calloc(sizeof *opening);
    *opening = (struct opening){*contents, *address, emu_region_at(*address)->id, NULL};
    LL_PREPEND(openings, opening);
    return CUDA_SUCCESS;
}

static CUresult open_handle(CUdeviceptr *address, const CUipcMemHandle *handle, unsigned flags)
{
    struct contents contents;
    uint64_t opened = 0;

    memcpy(&contents, handle->reserved, sizeof contents);
    REQUIRE_VALID(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS &&
                  contents.magic == HANDLE_MAGIC);
    REQUIRE(contents.reference.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);

    struct emu_region *region = find_opened(&contents);
    if (!region) {
        EMU_TRY(open_anew(&contents, flags, &opened));
        region = emu_region_at(opened);
    }
    region->opens++;
    *address = region->range.address;
    return CUDA_SUCCESS;
}

EXPORT(cuIpcOpenMemHandle, 4010, NEEDS_CONTEXT,
       (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags),
       open_handle(address, &handle, flags))
EXPORT(cuIpcOpenMemHandle_v2, 11000, NEEDS_CONTEXT,
       (CUdeviceptr * address, CUipcMemHandle handle, unsigned flags),
       open_handle(address, &handle, flags))

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    ENTER(cuIpcCloseMemHandle, 4010, NEEDS_CONTEXT);
    struct emu_region *region = emu_region_at(address);
    REQUIRE_VALID(region && region->kind == EMU_IMPORTED && region->range.address == address);
    if (--region->opens)
        return CUDA_SUCCESS;
    EMU_TRY(cuda_result(emu_context_synchronize(region->context)));
    return cuda_result(emu_free(address, EMU_IMPORTED));
}
