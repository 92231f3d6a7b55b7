/* Keeps the buffers of an NCCL call mapped until its stream has passed it.
 *
 * NCCL's kernel finds them in memory of NCCL's own, so its launch may name neither. That launch
 * comes at the end of the call, at the end of the outermost group, or, for a communicator that does
 * not block, on another thread. Until then the buffers are held. */
#ifndef TS_HOOKS_NCCL_OPERATION_H
#define TS_HOOKS_NCCL_OPERATION_H

#include "hooks/cuda/abi.h"
#include "hooks/nccl/abi.h"
#include "shim/shim.h"

enum { TS_NCCL_BUFFERS = 2 };

struct ts_nccl_call {
    ncclComm_t communicator;
    CUstream stream;
    /* Unused at address 0. No bytes stand for the allocation or tensor at the address. */
    struct ts_span buffers[TS_NCCL_BUFFERS];
};

struct ts_nccl_operation;

/* On ncclSuccess call NCCL, and give ts_nccl_end the result. *operation may be NULL. */
ncclResult_t ts_nccl_begin(const struct ts_nccl_call *call, struct ts_nccl_operation **operation);
void ts_nccl_end(struct ts_nccl_operation *operation, ncclResult_t result);

/* Call after NCCL's own. */
void ts_nccl_group_started(void);
void ts_nccl_group_ended(ncclResult_t result);

/* Take a mark before asking NCCL about a communicator. If that turns out to have nothing left to
 * launch, the operations that were waiting for it at the mark are over. */
uint64_t ts_nccl_mark(void);
void ts_nccl_settled(ncclComm_t communicator, uint64_t mark);

#endif
