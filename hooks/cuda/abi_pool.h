/* The part of abi.h for memory pools. Include that. */
#ifndef TS_HOOKS_CUDA_ABI_POOL_H
#define TS_HOOKS_CUDA_ABI_POOL_H

#endif
