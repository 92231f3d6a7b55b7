/* The work of the kernel with which tiershim hashes a piece. */
#ifndef TS_TESTS_EMU_DIGEST_H
#define TS_TESTS_EMU_DIGEST_H

#include "shim/digest.h"
#include "tests/emu/kernel.h"

/* Reaches every block of the launch, and hashes the first `count`. Returns the results. */
EMU_DEVICE_CODE static inline struct ts_digest_part *emu_digest(struct emu_launch *launch,
                                                                uint64_t count)
{
    const struct ts_digest_order *order = launch->parameters;
    uint64_t blocks = launch->threads / TS_DIGEST_LANES;
    const uint32_t *words = emu_read(launch, order->data, blocks * TS_DIGEST_BLOCK_BYTES);
    struct ts_digest_part *parts = emu_write(launch, order->parts, blocks * sizeof *parts);

    for (uint64_t i = 0; i < count; i++)
        parts[i] = ts_digest_block(order, words + i * TS_DIGEST_BLOCK_BYTES / sizeof *words);
    return parts;
}

#endif
