/* The part of driver.h for sharing memory with other processes and devices. Include that. */
#ifndef TS_TESTS_EMU_CUDA_DRIVER_SHARE_H
#define TS_TESTS_EMU_CUDA_DRIVER_SHARE_H

struct CUipcMemHandle_st {
    char reserved[64];
};

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address);

#endif
