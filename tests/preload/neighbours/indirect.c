/* A preload that chooses its own strlen when that is bound. The choice calls the C library, so it
 * cannot be made before this library has been relocated. */
#include <stdlib.h>

typedef size_t length_fn(const char *text);

static size_t length_of(const char *text)
{
    size_t length = 0;

    /* Volatile, or the compiler would make this a call of strlen. */
    while (((const volatile char *)text)[length])
        length++;
    return length;
}

__attribute__((used)) static length_fn *choose(void)
{
    return getenv("NEIGHBOUR_HAS_NO_STRLEN") ? NULL : length_of;
}

__attribute__((visibility("default"), ifunc("choose"))) size_t strlen(const char *text);
