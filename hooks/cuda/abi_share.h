/* The part of abi.h for sharing memory with other processes and devices. Include that. */
#ifndef TS_HOOKS_CUDA_ABI_SHARE_H
#define TS_HOOKS_CUDA_ABI_SHARE_H

typedef struct CUipcMemHandle_st CUipcMemHandle;
typedef unsigned CUmemRangeHandleType;

#endif
