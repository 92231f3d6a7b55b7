/* The part of the CUDA driver's interface that the emulated device has, under the names that the
 * library exports. Test programs use it in place of cuda.h, for either driver. */
#ifndef TS_TESTS_EMU_CUDA_DRIVER_H
#define TS_TESTS_EMU_CUDA_DRIVER_H

#include "hooks/cuda/abi.h"

#define CUDA_ERROR_INVALID_PTX ((CUresult)218)
#define CUDA_ERROR_FILE_NOT_FOUND ((CUresult)301)
#define CUDA_ERROR_PEER_ACCESS_NOT_ENABLED ((CUresult)705)
#define CUDA_ERROR_STREAM_CAPTURE_ISOLATION ((CUresult)905)
#define CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ((CUresult)906)
#define CUDA_ERROR_CAPTURED_EVENT ((CUresult)907)

enum { CU_MEM_ATTACH_GLOBAL = 1 };

enum {
    CU_STREAM_WAIT_VALUE_GEQ,
    CU_STREAM_WAIT_VALUE_EQ,
    CU_STREAM_WAIT_VALUE_AND,
    CU_STREAM_WAIT_VALUE_NOR
};

struct CUDA_ARRAY_DESCRIPTOR_st {
    size_t Width, Height;
    CUarray_format Format;
    unsigned NumChannels;
};

/* A function, and its twin for which stream 0 is the calling thread's own. */
#define CU_PTDS(name, ...) CUresult name(__VA_ARGS__), name##_ptds(__VA_ARGS__)
#define CU_PTSZ(name, ...) CUresult name(__VA_ARGS__), name##_ptsz(__VA_ARGS__)

#define CU_LAUNCH_SHAPE                                                                    \
    unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, \
        unsigned block_z, unsigned shared_bytes

#pragma GCC visibility push(default)

/* ---- The driver and its devices ---- */

CUresult cuInit(unsigned flags);
CUresult cuDriverGetVersion(int *version);
CUresult cuGetErrorName(CUresult error, const char **name);
CUresult cuGetErrorString(CUresult error, const char **text);
CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags);
CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status);
CUresult cuDeviceGetCount(int *count);
CUresult cuDeviceGet(CUdevice *device, int ordinal);
CUresult cuDeviceGetName(char *name, int capacity, CUdevice device);
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device);
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device);
CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer);

/* ---- Contexts ---- */

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuDevicePrimaryCtxRelease(CUdevice device);
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device);
CUresult cuDevicePrimaryCtxReset(CUdevice device);
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device);
CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active);
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);
CUresult cuCtxCreate_v4(CUcontext *context, void *parameters, unsigned flags, CUdevice device);
CUresult cuCtxDestroy(CUcontext context);
CUresult cuCtxDestroy_v2(CUcontext context);
CUresult cuCtxGetCurrent(CUcontext *context);
CUresult cuCtxSetCurrent(CUcontext context);
CUresult cuCtxPushCurrent_v2(CUcontext context);
CUresult cuCtxPopCurrent_v2(CUcontext *context);
CUresult cuCtxGetDevice(CUdevice *device);
CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context);
CUresult cuCtxSynchronize(void);
CUresult cuCtxSynchronize_v2(CUcontext context);
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags);
CUresult cuCtxDisablePeerAccess(CUcontext peer);

/* ---- Streams, events and graphs ---- */

CUresult cuStreamCreate(CUstream *stream, unsigned flags);
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority);
CUresult cuStreamDestroy_v2(CUstream stream);
CU_PTSZ(cuStreamGetCtx, CUstream stream, CUcontext *context);
CU_PTSZ(cuStreamQuery, CUstream stream);
CU_PTSZ(cuStreamSynchronize, CUstream stream);
CU_PTSZ(cuStreamWaitEvent, CUstream stream, CUevent event, unsigned flags);
CU_PTSZ(cuStreamWriteValue32, CUstream stream, CUdeviceptr address, cuuint32_t value,
        unsigned flags);
CU_PTSZ(cuStreamWriteValue32_v2, CUstream stream, CUdeviceptr address, cuuint32_t value,
        unsigned flags);
CU_PTSZ(cuStreamWriteValue64, CUstream stream, CUdeviceptr address, cuuint64_t value,
        unsigned flags);
CU_PTSZ(cuStreamWriteValue64_v2, CUstream stream, CUdeviceptr address, cuuint64_t value,
        unsigned flags);
CU_PTSZ(cuStreamWaitValue32, CUstream stream, CUdeviceptr address, cuuint32_t value,
        unsigned flags);
CU_PTSZ(cuStreamWaitValue32_v2, CUstream stream, CUdeviceptr address, cuuint32_t value,
        unsigned flags);
CU_PTSZ(cuStreamWaitValue64, CUstream stream, CUdeviceptr address, cuuint64_t value,
        unsigned flags);
CU_PTSZ(cuStreamWaitValue64_v2, CUstream stream, CUdeviceptr address, cuuint64_t value,
        unsigned flags);
CU_PTSZ(cuStreamBatchMemOp, CUstream stream, unsigned count, CUstreamBatchMemOpParams *list,
        unsigned flags);
CU_PTSZ(cuStreamBatchMemOp_v2, CUstream stream, unsigned count, CUstreamBatchMemOpParams *list,
        unsigned flags);

CUresult cuEventCreate(CUevent *event, unsigned flags);
CUresult cuEventDestroy_v2(CUevent event);
CU_PTSZ(cuEventRecord, CUevent event, CUstream stream);
CUresult cuCtxRecordEvent(CUcontext context, CUevent event);
CUresult cuEventQuery(CUevent event);
CUresult cuEventSynchronize(CUevent event);

/* ---- Allocation ---- */

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes);
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes);
CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t row_bytes, size_t rows,
                            unsigned element_bytes);
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags);
CUresult cuMemFree_v2(CUdeviceptr address);
CUresult cuMemAllocHost_v2(void **memory, size_t bytes);
CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags);
CUresult cuMemFreeHost(void *memory);
CUresult cuMemHostRegister_v2(void *memory, size_t bytes, unsigned flags);
CUresult cuMemHostUnregister(void *memory);
CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *memory, unsigned flags);
CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape);
CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape);
CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array);
CUresult cuArrayDestroy(CUarray array);

/* ---- Virtual memory and pointers ---- */

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option);
CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags);
CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes);
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags);
CUresult cuMemRelease(CUmemGenericAllocationHandle handle);
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address);
CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags);
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes);
CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *list,
                        size_t count);
CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                        CUdeviceptr address);
CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *bytes, CUdeviceptr address);
CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t bytes,
                                       CUmemRangeHandleType type, unsigned long long flags);
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address);
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address);
CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address);

/* ---- Copies ---- */

CU_PTDS(cuMemcpy, CUdeviceptr to, CUdeviceptr from, size_t bytes);
CU_PTDS(cuMemcpyHtoD_v2, CUdeviceptr to, const void *from, size_t bytes);
CU_PTDS(cuMemcpyDtoH_v2, void *to, CUdeviceptr from, size_t bytes);
CU_PTDS(cuMemcpyDtoD_v2, CUdeviceptr to, CUdeviceptr from, size_t bytes);
CU_PTDS(cuMemcpyPeer, CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
        CUcontext from_context, size_t bytes);
CU_PTDS(cuMemcpyDtoA_v2, CUarray to, size_t offset, CUdeviceptr from, size_t bytes);
CU_PTDS(cuMemcpyAtoD_v2, CUdeviceptr to, CUarray from, size_t offset, size_t bytes);
CU_PTDS(cuMemcpyHtoA_v2, CUarray to, size_t offset, const void *from, size_t bytes);
CU_PTDS(cuMemcpyAtoH_v2, void *to, CUarray from, size_t offset, size_t bytes);
CU_PTDS(cuMemcpyAtoA_v2, CUarray to, size_t to_offset, CUarray from, size_t from_offset,
        size_t bytes);
CU_PTDS(cuMemcpy2D_v2, const CUDA_MEMCPY2D *copy);
CU_PTDS(cuMemcpy2DUnaligned_v2, const CUDA_MEMCPY2D *copy);
CU_PTDS(cuMemcpy3D_v2, const CUDA_MEMCPY3D *copy);
CU_PTDS(cuMemcpy3DPeer, const CUDA_MEMCPY3D_PEER *copy);
CU_PTSZ(cuMemcpyAsync, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream);
CU_PTSZ(cuMemcpyHtoDAsync_v2, CUdeviceptr to, const void *from, size_t bytes, CUstream stream);
CU_PTSZ(cuMemcpyDtoHAsync_v2, void *to, CUdeviceptr from, size_t bytes, CUstream stream);
CU_PTSZ(cuMemcpyDtoDAsync_v2, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream);
CU_PTSZ(cuMemcpyPeerAsync, CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
        CUcontext from_context, size_t bytes, CUstream stream);
CU_PTSZ(cuMemcpyHtoAAsync_v2, CUarray to, size_t offset, const void *from, size_t bytes,
        CUstream stream);
CU_PTSZ(cuMemcpyAtoHAsync_v2, void *to, CUarray from, size_t offset, size_t bytes, CUstream stream);
CU_PTSZ(cuMemcpy2DAsync_v2, const CUDA_MEMCPY2D *copy, CUstream stream);
CU_PTSZ(cuMemcpy3DAsync_v2, const CUDA_MEMCPY3D *copy, CUstream stream);
CU_PTSZ(cuMemcpy3DPeerAsync, const CUDA_MEMCPY3D_PEER *copy, CUstream stream);
CU_PTSZ(cuMemcpyBatchAsync, CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
        CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count, size_t *failed,
        CUstream stream);
CU_PTSZ(cuMemcpyBatchAsync_v2, CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,
        CUmemcpyAttributes *attributes, size_t *starts, size_t attribute_count, CUstream stream);
CU_PTSZ(cuMemcpy3DBatchAsync, size_t count, CUDA_MEMCPY3D_BATCH_OP *list, size_t *failed,
        unsigned long long flags, CUstream stream);
CU_PTSZ(cuMemcpy3DBatchAsync_v2, size_t count, CUDA_MEMCPY3D_BATCH_OP *list,
        unsigned long long flags, CUstream stream);

#define CU_MEMSETS(bits, type)                                                                  \
    CU_PTDS(cuMemsetD##bits##_v2, CUdeviceptr to, type value, size_t count);                    \
    CU_PTSZ(cuMemsetD##bits##Async, CUdeviceptr to, type value, size_t count, CUstream stream); \
    CU_PTDS(cuMemsetD2D##bits##_v2, CUdeviceptr to, size_t pitch, type value, size_t count,     \
            size_t rows);                                                                       \
    CU_PTSZ(cuMemsetD2D##bits##Async, CUdeviceptr to, size_t pitch, type value, size_t count,   \
            size_t rows, CUstream stream)

CU_MEMSETS(8, unsigned char);
CU_MEMSETS(16, unsigned short);
CU_MEMSETS(32, unsigned);

/* ---- Kernels ---- */

CUresult cuModuleLoad(CUmodule *module, const char *path);
CUresult cuModuleLoadData(CUmodule *module, const void *image);
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned option_count,
                            CUjit_option *options, void **values);
CUresult cuModuleUnload(CUmodule module);
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name);
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_count, CUlibraryOption *options,
                           void **values, unsigned count);
CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_count, CUlibraryOption *options,
                               void **values, unsigned count);
CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library);
CUresult cuLibraryUnload(CUlibrary library);
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name);
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel);
CUresult cuFuncLoad(CUfunction function);
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes);
CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *bytes);
CU_PTSZ(cuLaunchKernel, CUfunction function, CU_LAUNCH_SHAPE, CUstream stream, void **parameters,
        void **extra);
CU_PTSZ(cuLaunchKernelEx, const CUlaunchConfig *config, CUfunction function, void **parameters,
        void **extra);
CU_PTSZ(cuLaunchCooperativeKernel, CUfunction function, CU_LAUNCH_SHAPE, CUstream stream,
        void **parameters);
CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *list, unsigned count,
                                              unsigned flags);
CU_PTSZ(cuLaunchHostFunc, CUstream stream, void (*function)(void *), void *argument);

#include "tests/emu/cuda/driver_graph.h"
#include "tests/emu/cuda/driver_pool.h"
#include "tests/emu/cuda/driver_share.h"

#pragma GCC visibility pop

#endif
