/* The part of abi.h for sharing memory with other processes and devices. Include that. */
#ifndef TS_HOOKS_CUDA_ABI_SHARE_H
#define TS_HOOKS_CUDA_ABI_SHARE_H

typedef unsigned CUmemRangeHandleType;

typedef struct {
    char reserved[64];
} CUipcMemHandle;

enum { CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS = 1 };

#endif
