/* Tensors with PyTorch's reports, for what tests/programs/framework/allocator.h leaves out: two
 * devices, both kinds of segment at once, and the private pools of graphs. Any thread may call
 * these. */
#ifndef TS_TESTS_MODEL_ARENA_H
#define TS_TESTS_MODEL_ARENA_H

#include "tests/programs/common/gpu.h"

#include <stdbool.h>

/* Small tensors have segments of their own, as in PyTorch, which tiershim leaves in HBM. */
#define LARGEST_SMALL (MIB / 4)

/* For the calls that a framework allocates with: safe mode may refuse one, to ask for a flush. */
#define CHECK_TWICE(call) gpu_check((call) == CUDA_SUCCESS ? CUDA_SUCCESS : (call), #call)

/* A cache of segments, in which the memory of a dead tensor is reused at once. An arena that
 * `expands` has one segment: an address range whose pages are mapped as tensors need them. */
struct arena *arena_new(int device, bool expands);
/* Flushes it. No tensor may be alive. */
void arena_destroy(struct arena *arena);
/* Arenas that all threads share, so that their tensors lie side by side. The last two expand. */
enum shared_arena { SHARED_PLAIN, SHARED_LARGE_PAGES, SHARED_SMALL_PAGES, SHARED_ARENAS };
struct arena *arena_shared(int device, enum shared_arena which);

/* Allowed during a capture, unless the arena has deferred a reuse. */
CUdeviceptr arena_allocate(struct arena *arena, size_t bytes);
/* The death is reported now. Reuse is deferred until each of the streams has caught up. */
void arena_release(struct arena *arena, CUdeviceptr address, const CUstream *streams, size_t count);
/* Gives back the segments and pages that hold no tensor. Plain ones wait for the device by
 * themselves. For one that expands, work on dead tensors must have finished or be deferred for. */
void arena_flush(struct arena *arena);

/* Reserves a range, and maps and grants handles, as programs do that map their own memory. */
CUdeviceptr range_reserve(size_t bytes);
CUmemGenericAllocationHandle handle_create(int device, size_t bytes);
void range_grant(CUdeviceptr address, size_t bytes, int device);

#endif
