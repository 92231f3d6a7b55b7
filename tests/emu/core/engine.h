/* The engine that copies from device memory to host memory. It stays with one stream for as long as
 * that has such copies queued back to back. Call with the lock held. */
#ifndef TS_TESTS_EMU_CORE_ENGINE_H
#define TS_TESTS_EMU_CORE_ENGINE_H

#include "tests/emu/core/stream.h"

enum emu_place emu_place_of(uint64_t address);

/* Call before the stream's first operation runs. Waits if that needs the engine. */
void emu_engine_begin(const struct emu_stream *stream);
/* Call once it has left the queue. */
void emu_engine_end(const struct emu_stream *stream);

#endif
