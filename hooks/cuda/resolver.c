/* cuGetProcAddress. The driver picks a function by name, version and flags, and returns the very
 * one that it exports for that ABI. So the address picks the hook, and an ABI that we do not know
 * is never mistaken for one that we do. */
#include "hooks/cuda/hook.h"

/* `drivers` is the driver's own answer if a later preload gave this one, and otherwise NULL. */
static CUresult substitute(CUresult result, void **function, const void *drivers)
{
    if (result != CUDA_SUCCESS || !function || !*function)
        return result;

    struct ts_symbol *symbol = ts_symbol_at(drivers ? drivers : *function);

    if (symbol) {
        ts_symbol_adopt(symbol, *function);
        *function = symbol->hook;
    }
    return result;
}

TS_CUDA_HOOK(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags),
             (name, function, version, flags))
{
    __typeof__(real) own = ts_symbol_exported(&cuGetProcAddress_symbol);
    void *drivers = NULL;

    if (own && own != real)
        own(name, &drivers, version, flags);
    return substitute(real(name, function, version, flags), function, drivers);
}

TS_CUDA_HOOK(cuGetProcAddress_v2,
             (const char *name, void **function, int version, cuuint64_t flags,
              CUdriverProcAddressQueryResult *status),
             (name, function, version, flags, status))
{
    __typeof__(real) own = ts_symbol_exported(&cuGetProcAddress_v2_symbol);
    void *drivers = NULL;

    if (own && own != real)
        own(name, &drivers, version, flags, NULL);
    return substitute(real(name, function, version, flags, status), function, drivers);
}
