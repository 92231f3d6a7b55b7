/* The kernel with which tiershim hashes a piece. A program can replace it, as those of the probe.
 */
#include "tests/emu/digest.h"

EMU_KERNEL(ts_digest)
{
    emu_digest(launch, launch->threads / TS_DIGEST_LANES);
}
