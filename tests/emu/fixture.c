#include "tests/emu/fixture.h"

#include <stdlib.h>
#include <string.h>

CUcontext fixture_context;

static uint32_t *gate; /* how often it has been opened */

int fixture_start(void **state)
{
    (void)state;
    setenv("TSEMU_DEVICES", "2", 1);
    setenv("TSEMU_HBM", "64M", 1);
    fixture_context = gpu_open(0);
    blend_load();
    assert_cuda(cuMemAllocHost_v2((void **)&gate, sizeof *gate));
    *gate = 0;
    return 0;
}

int fixture_tidy(void **state)
{
    (void)state;
    gate_open();
    return cuCtxSetCurrent(fixture_context) || cuCtxSynchronize();
}

bool on_emulator(void)
{
    char name[64];

    assert_cuda(cuDeviceGetName(name, sizeof name, 0));
    return strcmp(name, "Emulated device") == 0;
}

void need_emulator(void)
{
    if (!on_emulator())
        skip();
}

void need_two_devices(void)
{
    int count, can_access = 0;

    assert_cuda(cuDeviceGetCount(&count));
    if (count >= 2)
        assert_cuda(cuDeviceCanAccessPeer(&can_access, 0, 1));
    if (!can_access)
        skip();
}

void gate_shut(CUstream stream)
{
    assert_cuda(
        cuStreamWaitValue32_v2(stream, (uintptr_t)gate, *gate + 1, CU_STREAM_WAIT_VALUE_GEQ));
}

void gate_open(void)
{
    __atomic_fetch_add(gate, 1, __ATOMIC_RELEASE);
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;

    assert_cuda(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(void)
{
    CUevent event;

    assert_cuda(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

CUdeviceptr new_memory(size_t bytes)
{
    CUdeviceptr address;

    assert_cuda(cuMemAlloc_v2(&address, bytes));
    return address;
}

CUmemGenericAllocationHandle new_physical(CUmemLocationType type, size_t bytes)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {type, 0}};
    CUmemGenericAllocationHandle handle;

    assert_cuda(cuMemCreate(&handle, bytes, &properties, 0));
    return handle;
}

CUdeviceptr new_reservation(size_t bytes)
{
    CUdeviceptr address;

    assert_cuda(cuMemAddressReserve(&address, bytes, 0, 0, 0));
    return address;
}

CUresult grant(CUdeviceptr address, size_t bytes, int device)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return cuMemSetAccess(address, bytes, &access, 1);
}

CUdeviceptr new_mapped(CUmemLocationType type)
{
    CUdeviceptr address = new_reservation(GRANULE);
    CUmemGenericAllocationHandle handle = new_physical(type, GRANULE);

    assert_cuda(cuMemMap(address, GRANULE, 0, handle, 0));
    assert_cuda(cuMemRelease(handle));
    assert_cuda(grant(address, GRANULE, 0));
    return address;
}

void free_mapped(CUdeviceptr address)
{
    assert_cuda(cuMemUnmap(address, GRANULE));
    assert_cuda(cuMemAddressFree(address, GRANULE));
}

uint32_t read_word(CUdeviceptr address)
{
    uint32_t word;

    assert_cuda(cuMemcpyDtoH_v2(&word, address, sizeof word));
    return word;
}

void launch_store(CUstream stream, CUdeviceptr address, uint64_t value)
{
    const struct tensor nothing = {0};
    blend(stream, (struct tensor){address, 1}, BLEND_OVERWRITE, nothing, nothing, value);
}
