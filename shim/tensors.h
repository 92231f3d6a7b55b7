/* Tensor lifetimes, as a framework or one of our pools reports them. Call with the lock held. */
#ifndef TS_SHIM_TENSORS_H
#define TS_SHIM_TENSORS_H

#include "shim/block.h"

/* Enters a report in the ledger: see ts_tensor_event and ts_segment_note. */
void ts_tensors_apply(uint64_t address, int64_t bytes, uint64_t reserved);
void ts_tensors_apply_pooled(uint64_t address, int64_t bytes);

/* From now on every block that holds a framework's tensors is one tensor that never dies. */
void ts_tensors_distrust(void);

/* Forgets whose the block is and what it holds, as it loses its address. */
void ts_tensors_leave(struct ts_block *block);

#endif
