#include "config/config.h"

#include <stdio.h>

/* Integer arithmetic throughout: "%f" would follow the program's locale. */
struct ts_size_text ts_size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    unsigned unit = 0;
    uint64_t tenths;
    for (;; unit++) {
        uint64_t scale = UINT64_C(1) << (10 * unit);
        uint64_t whole = bytes / scale;
        tenths = whole * 10 + (bytes % scale * 10 + scale / 2) / scale;
        /* The first test covers overflow of `tenths`; the second, rounding up to the next unit. */
        if (whole < 1024 && tenths < 10240)
            break;
    }

    struct ts_size_text out;
    unsigned shown = (unsigned)tenths;
    if (shown % 10)
        snprintf(out.text, sizeof out.text, "%u.%u %s", shown / 10, shown % 10, units[unit]);
    else
        snprintf(out.text, sizeof out.text, "%u %s", shown / 10, units[unit]);
    return out;
}
