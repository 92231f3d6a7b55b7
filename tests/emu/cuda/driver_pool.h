/* The part of driver.h for memory pools. Include that. */
#ifndef TS_TESTS_EMU_CUDA_DRIVER_POOL_H
#define TS_TESTS_EMU_CUDA_DRIVER_POOL_H

typedef struct {
    CUmemAllocationType allocType;
    CUmemAllocationHandleType handleTypes;
    CUmemLocation location;
    void *win32SecurityAttributes;
    size_t maxSize;
    unsigned char reserved[56];
} CUmemPoolProps;

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device);
CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties);
CUresult cuMemPoolDestroy(CUmemoryPool pool);
CU_PTSZ(cuMemAllocAsync, CUdeviceptr *address, size_t bytes, CUstream stream);
CU_PTSZ(cuMemAllocFromPoolAsync, CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
        CUstream stream);
CU_PTSZ(cuMemFreeAsync, CUdeviceptr address, CUstream stream);

#endif
