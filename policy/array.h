/* Arrays that grow at the end. All zeros is an empty one, and free(array.at) ends it. */
#ifndef TS_POLICY_ARRAY_H
#define TS_POLICY_ARRAY_H

#include <stdbool.h>
#include <stdlib.h>

#define TS_ARRAY(type)          \
    struct {                    \
        __typeof__(type) *at;   \
        size_t count, capacity; \
    }

/* Makes room for one more element. False when out of memory, which changes nothing. */
#define TS_ARRAY_RESERVE(array)                                                            \
    ({                                                                                     \
        __auto_type grown_ = &(array);                                                     \
        if (grown_->count == grown_->capacity) {                                           \
            /* NOLINTNEXTLINE(bugprone-sizeof-expression): elements may be pointers */     \
            void *at_ = realloc(grown_->at, (grown_->count * 2 + 4) * sizeof *grown_->at); \
            if (at_) {                                                                     \
                grown_->at = at_;                                                          \
                grown_->capacity = grown_->count * 2 + 4;                                  \
            }                                                                              \
        }                                                                                  \
        grown_->count < grown_->capacity;                                                  \
    })

/* Appends an element. False when out of memory. */
#define TS_ARRAY_PUSH(array, ...) \
    (TS_ARRAY_RESERVE(array) && ((array).at[(array).count++] = (__VA_ARGS__), true))

#endif
