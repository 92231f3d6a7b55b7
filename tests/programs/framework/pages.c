#include "tests/programs/framework/pages.h"

#include <stdlib.h>
#include <utlist.h>

struct page {
    CUdeviceptr address;
    size_t bytes;
    CUmemGenericAllocationHandle handle;
    struct page *next;
};

static struct page *mapped;

CUresult pages_map(CUdeviceptr address, size_t bytes, size_t page_bytes, int device)
{
    const CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .requestedHandleTypes =
                                                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                            .location = location};
    struct page *made = NULL, *page, *next;
    CUresult result = CUDA_SUCCESS;

    for (size_t offset = 0; offset < bytes && result == CUDA_SUCCESS; offset += page_bytes) {
        if (!(page = calloc(1, sizeof *page)))
            abort();
        *page = (struct page){.address = address + offset, .bytes = page_bytes};
        LL_APPEND(made, page);
        result = cuMemCreate(&page->handle, page_bytes, &properties, 0);
    }
    if (result != CUDA_SUCCESS) {
        LL_FOREACH_SAFE (made, page, next) {
            if (next)
                cuMemRelease(page->handle);
            free(page);
        }
        return result;
    }
    /* As for PyTorch, running out of memory after this point is fatal. */
    LL_FOREACH (made, page)
        if (cuMemMap(page->address, page_bytes, 0, page->handle, 0) != CUDA_SUCCESS)
            result = CUDA_ERROR_UNKNOWN;
    LL_CONCAT(mapped, made);
    if (result != CUDA_SUCCESS)
        return result;
    return cuMemSetAccess(address, bytes,
                          &(CUmemAccessDesc){location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
}

CUresult pages_unmap(CUdeviceptr address, size_t bytes, CUstream stream)
{
    CUresult result = cuStreamSynchronize(stream);

    for (struct page **link = &mapped, *page; (page = *link) && result == CUDA_SUCCESS;) {
        if (page->address - address >= bytes) {
            link = &page->next;
            continue;
        }
        result = cuMemUnmap(page->address, page->bytes);
        if (result == CUDA_SUCCESS)
            result = cuMemRelease(page->handle);
        *link = page->next;
        free(page);
    }
    return result;
}
