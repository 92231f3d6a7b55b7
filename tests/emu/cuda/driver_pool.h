/* The part of driver.h for memory pools. Include that. */
#ifndef TS_TESTS_EMU_CUDA_DRIVER_POOL_H
#define TS_TESTS_EMU_CUDA_DRIVER_POOL_H

CU_PTSZ(cuStreamGetId, CUstream stream, unsigned long long *id);

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device);
CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device);
CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool);
/* Weak, so that programs still load with drivers from before CUDA 13. */
__attribute__((weak)) CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type,
                                               CUmemoryPool pool);

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties);
CUresult cuMemPoolDestroy(CUmemoryPool pool);
CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value);
CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value);
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *list, size_t count);
CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes);

CU_PTSZ(cuMemAllocAsync, CUdeviceptr *address, size_t bytes, CUstream stream);
CU_PTSZ(cuMemAllocFromPoolAsync, CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
        CUstream stream);
CU_PTSZ(cuMemFreeAsync, CUdeviceptr address, CUstream stream);

#endif
