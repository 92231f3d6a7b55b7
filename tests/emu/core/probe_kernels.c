/* The kernels of `tiershim probe` (hooks/probe.h). They are part of the emulator, so that the
 * command runs on it as it is. A preloaded library can replace them. */
#include "hooks/probe.h"
#include "tests/emu/core/runtime.h"
#include "tests/emu/kernel.h"

#include <sched.h>

EMU_KERNEL(ts_probe_write)
{
    const struct ts_sweep *sweep = launch->parameters;
    uint64_t *words = emu_write(launch, sweep->address, sweep->bytes);

    for (uint64_t i = 0; i < sweep->bytes / sizeof *words; i++)
        words[i] = sweep->first + i * sweep->step;
}

EMU_KERNEL(ts_probe_read)
{
    const struct ts_sweep *sweep = launch->parameters;
    const uint64_t *words = emu_read(launch, sweep->address, sweep->bytes);
    uint64_t *sums = emu_write(launch, sweep->sums, launch->threads * sizeof *sums);

    for (uint64_t thread = 0; thread < launch->threads; thread++)
        sums[thread] = 0;
    for (uint64_t i = 0; i < sweep->bytes / sizeof *words; i++)
        sums[i % (uint64_t)TS_SWEEP_THREADS] += words[i];
}

static uint64_t now_cycle(void)
{
    return emu_now_ns() * 2;
}

EMU_KERNEL(ts_probe_rally)
{
    const struct ts_rally *rally = launch->parameters;
    const volatile uint64_t *inbox = emu_read(launch, rally->inbox, sizeof *inbox);
    const volatile uint64_t *stop = emu_read(launch, rally->stop, sizeof *stop);
    volatile uint64_t *outbox = emu_write(launch, rally->outbox, sizeof *outbox);
    struct ts_rally_record *record =
        emu_write(launch, rally->record, sizeof *record + rally->rounds * sizeof *record->stamps);
    uint64_t due = emu_now_ns() + rally->patience_ns;

    for (record->completed = 0; record->completed < rally->rounds; record->completed++) {
        struct ts_rally_stamp *stamp = &record->stamps[record->completed];
        uint64_t ball = record->completed + 1;

        stamp->began_ns = emu_now_ns();
        stamp->began_cycle = now_cycle();
        if (rally->serves)
            *outbox = ball;
        while (*inbox != ball) {
            if (*stop || emu_now_ns() >= due)
                return;
            sched_yield();
        }
        if (!rally->serves)
            *outbox = ball;
        stamp->ended_cycle = now_cycle();
    }
}
