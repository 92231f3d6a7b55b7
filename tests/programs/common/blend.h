/* Kernels that stir tensors of any sizes into one another, so that every byte of every input
 * changes the output. They differ in how they are told the addresses. */
#ifndef TS_TESTS_PROGRAMS_COMMON_BLEND_H
#define TS_TESTS_PROGRAMS_COMMON_BLEND_H

#include "tests/programs/common/tensor.h"

enum { BLEND_MAX_PAIRS = 4 };

enum blend_mode { BLEND_UPDATE, BLEND_OVERWRITE };

/* A kernel's one parameter, like that of PyTorch's multi-tensor optimizers. */
struct blend_pairs {
    uint64_t count, mode, salt;
    struct {
        struct tensor out, in;
    } pairs[BLEND_MAX_PAIRS];
};

/* Loads the kernels into the current context. */
void blend_load(void);
/* The same for the calling thread alone, so that threads can use different contexts at once. */
void blend_load_for_thread(void);

/* Addresses are plain parameters. Either input may be empty. */
void blend(CUstream stream, struct tensor out, enum blend_mode mode, struct tensor a,
           struct tensor b, uint64_t salt);
/* Addresses are inside a struct that is passed by value. */
void blend_many(CUstream stream, struct blend_pairs pairs);
/* Addresses are in device memory: `table` holds an array of struct tensor, the inputs. */
void blend_indirect(CUstream stream, struct tensor out, struct tensor table, uint64_t salt);
/* The same, with one more address among its parameters. */
void blend_indirect_naming(CUstream stream, struct tensor out, struct tensor table, uint64_t salt,
                           CUdeviceptr unused);

/* blend_indirect_naming's kernel. It takes out's address and words, table's, salt and one more. */
CUfunction blend_indirect_function(void);

/* What each kernel does with one input, on host memory. */
void blend_words(uint64_t *out, uint64_t out_words, enum blend_mode mode, const uint64_t *in,
                 uint64_t in_words, uint64_t salt);

#endif
