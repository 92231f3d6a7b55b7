/* The pages of expandable segments: one handle each, made and ended in PyTorch's order of calls.
 * The caller serialises. */
#ifndef TS_TESTS_PROGRAMS_FRAMEWORK_PAGES_H
#define TS_TESTS_PROGRAMS_FRAMEWORK_PAGES_H

#include "tests/emu/cuda/driver.h"

/* Maps all of the range, or nothing. */
CUresult pages_map(CUdeviceptr address, size_t bytes, size_t page_bytes, int device);
/* Waits for the stream first. */
CUresult pages_unmap(CUdeviceptr address, size_t bytes, CUstream stream);

#endif
