/* One call of each form of copy, with what it copies worked out separately. */
#ifndef TS_TESTS_INTERPOSE_FORMS_H
#define TS_TESTS_INTERPOSE_FORMS_H

#include "shim/shim.h"
#include "tests/preload/interpose/mock.h"

struct copy_form {
    const char *name;
    const char *per_thread; /* the other variant's name */
    int stream_word;        /* where the stream goes, or -1 */
    int word_count;
    uintptr_t word[MOCK_WORDS];
    size_t copy_count;
    struct ts_copy copy[2];
};

/* Ends with an entry that has no name. */
const struct copy_form *copy_forms(void);

#endif
