/* What freeing and pools need of each other. */
#ifndef TS_TESTS_EMU_CUDA_POOL_H
#define TS_TESTS_EMU_CUDA_POOL_H

#include "tests/emu/cuda/front.h"

/* Takes the allocation that begins at `address` off its pool's books. Refuses any other address,
 * and one that has been freed already. */
CUresult cuda_pool_forget(uint64_t address);

#endif
