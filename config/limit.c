#include "config/config.h"

uint64_t ts_limit_bytes(const struct ts_limit *limit, uint64_t total, uint64_t fallback)
{
    switch (limit->kind) {
    case TS_LIMIT_BYTES:
        return limit->bytes;
    case TS_LIMIT_PERCENT:
        /* A huge total rounds up as a double, and would then not convert back. */
        return limit->percent >= 100 ? total : (uint64_t)((double)total * limit->percent / 100);
    case TS_LIMIT_DEFAULT:
        break;
    }
    return fallback;
}
