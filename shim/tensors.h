/* Tensor lifetimes, as a framework reports them. */
#ifndef TS_SHIM_TENSORS_H
#define TS_SHIM_TENSORS_H

#include <stdint.h>

/* Enters a report in the ledger: see ts_tensor_event. Call with the lock held. */
void ts_tensors_apply(uint64_t address, int64_t bytes, uint64_t reserved);

#endif
