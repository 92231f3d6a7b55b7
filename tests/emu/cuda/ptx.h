/* Reads the signatures of the kernels in PTX text. Their bodies are of no interest. */
#ifndef TS_TESTS_EMU_CUDA_PTX_H
#define TS_TESTS_EMU_CUDA_PTX_H

#include <stdbool.h>
#include <stddef.h>

enum { PTX_MAX_PARAMETERS = 64, PTX_MAX_PARAMETER_BYTES = 32764 };

struct ptx_signature {
    size_t count;
    size_t bytes; /* up to the end of the last parameter */
    struct {
        size_t offset, bytes;
    } parameters[PTX_MAX_PARAMETERS];
};

/* False if there is no well-formed entry of that name. */
bool ptx_find_entry(const char *text, const char *name, struct ptx_signature *signature);

#endif
