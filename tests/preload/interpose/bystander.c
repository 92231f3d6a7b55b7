/* A library that has nothing to do with accelerators, and looks up its own names. */
#include "tests/preload/interpose/mock.h"

#include <dlfcn.h>

MOCK_EXPORT int only_in_bystander, cudnnCreate, curl_easy_init, cuMemAlloc_v2_not;
/* Someone else's function that happens to have a hook's name. */
MOCK_EXPORT int cuLaunchGrid;

/* Stores the result, so that this is no tail call and dlsym sees this library as its caller. */
MOCK_EXPORT void bystander_look_up(void *handle, const char *name, void *volatile *found)
{
    *found = dlsym(handle, name);
}
