/* The demo's job: it needs a little more memory than the device has, works through all of it
 * several times, and then checks every word against arithmetic done on the host.
 *
 * With --describe it prints the device's MiB, the job's MiB and the device's name instead. */
#include "tests/emu/kernel.h"
#include "tests/programs/common/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PASSES = 4, TENSORS_THAT_FIT = 64, TENSOR_COUNT = 70, GROWTH = 1000003 };

/* Both kernels take (tensor, words, first, factor, counter), and number the words from `first`.
 * advance_kernel sets each word to word * factor + number, or to its number if factor is 0.
 * count_kernel adds to *counter how many words equal factor * number. */
#define PTX_EACH_WORD(name, on_word, at_end)                                           \
    ".visible .entry " name "(.param .u64 p_tensor, .param .u64 p_words,\n"            \
    "    .param .u64 p_first, .param .u64 p_factor, .param .u64 p_counter) {\n"        \
    "  .reg .u64 tensor, words, first, factor, counter, at, number, word, right;\n"    \
    "  .reg .pred done, equal;\n" PTX_GRID_LOOP "  ld.param.u64 tensor, [p_tensor];\n" \
    "  ld.param.u64 words, [p_words];\n"                                               \
    "  ld.param.u64 first, [p_first];\n"                                               \
    "  ld.param.u64 factor, [p_factor];\n"                                             \
    "  ld.param.u64 counter, [p_counter];\n"                                           \
    "  mov.u64 right, 0;\n"                                                            \
    "NEXT:\n"                                                                          \
    "  setp.ge.u64 done, i, words;\n"                                                  \
    "  @done bra END;\n"                                                               \
    "  mad.lo.u64 at, i, 8, tensor;\n"                                                 \
    "  add.u64 number, first, i;\n"                                                    \
    "  ld.global.u64 word, [at];\n" on_word "  add.u64 i, i, stride;\n"                \
    "  bra NEXT;\n"                                                                    \
    "END:\n" at_end "  ret;\n"                                                         \
    "}\n"

/* clang-format off */
static const char ptx[] = PTX_HEADER
    PTX_EACH_WORD("advance_kernel",
                  "  mad.lo.u64 word, word, factor, number;\n"
                  "  st.global.u64 [at], word;\n", "")
    PTX_EACH_WORD("count_kernel",
                  "  mul.lo.u64 number, number, factor;\n"
                  "  setp.eq.u64 equal, word, number;\n"
                  "  @equal add.u64 right, right, 1;\n",
                  "  red.global.add.u64 [counter], right;\n");
/* clang-format on */

struct parameters {
    struct tensor tensor;
    uint64_t first, factor;
    CUdeviceptr counter;
};

EMU_KERNEL(advance_kernel)
{
    const struct parameters given = *(const struct parameters *)launch->parameters;
    uint64_t *words = emu_write(launch, given.tensor.address, tensor_bytes(given.tensor));

    for (uint64_t i = 0; i < given.tensor.words; i++)
        words[i] = words[i] * given.factor + given.first + i;
}

EMU_KERNEL(count_kernel)
{
    const struct parameters given = *(const struct parameters *)launch->parameters;
    const uint64_t *words = emu_read(launch, given.tensor.address, tensor_bytes(given.tensor));
    uint64_t right = 0;

    for (uint64_t i = 0; i < given.tensor.words; i++)
        right += words[i] == given.factor * (given.first + i);
    *(uint64_t *)emu_write(launch, given.counter, sizeof right) += right;
}

static void sweep(CUfunction kernel, struct tensor *tensors, uint64_t factor, CUdeviceptr counter)
{
    uint64_t first = 1;

    for (struct tensor *each = tensors; each < tensors + TENSOR_COUNT; first += each++->words)
        gpu_launch(kernel, NULL,
                   (void *[]){&each->address, &each->words, &first, &factor, &counter});
}

/* Returns how many words came out right. */
static uint64_t work(uint64_t tensor_words)
{
    CUmodule module = gpu_module(ptx);
    CUfunction advance = gpu_function(module, "advance_kernel");
    CUfunction count = gpu_function(module, "count_kernel");
    struct tensor counter = tensor_new(1, NULL), tensors[TENSOR_COUNT];
    uint64_t factor = 0, right;

    for (int i = 0; i < TENSOR_COUNT; i++)
        tensors[i] = tensor_new(tensor_words, NULL);
    for (int pass = 0; pass < PASSES; pass++) {
        sweep(advance, tensors, pass ? GROWTH : 0, 0);
        factor = factor * GROWTH + 1;
    }
    CHECK(cuMemsetD8_v2(counter.address, 0, sizeof right));
    sweep(count, tensors, factor, counter.address);
    CHECK(cuMemcpyDtoH_v2(&right, counter.address, sizeof right));
    return right;
}

int main(int argc, char **argv)
{
    const size_t unit = 2 * MIB;
    size_t device_bytes;
    char name[96];

    if (argc > 2 || (argc == 2 && strcmp(argv[1], "--describe") != 0))
        die(EXIT_USAGE, "the only option is --describe");
    gpu_open(0);
    CHECK(cuDeviceGetName(name, sizeof name, 0));
    CHECK(cuDeviceTotalMem_v2(&device_bytes, 0));
    size_t each_bytes = (device_bytes / TENSORS_THAT_FIT + unit - 1) / unit * unit;
    size_t job_mib = each_bytes * TENSOR_COUNT / MIB;
    if (argc == 2) {
        printf("%zu %zu %s\n", device_bytes / MIB, job_mib, name);
        return 0;
    }

    tensors_start((struct allocator_settings){.segment_bytes = unit, .reports = true});
    uint64_t words = each_bytes / sizeof(uint64_t);
    uint64_t wrong = words * TENSOR_COUNT - work(words);
    if (wrong)
        die(EXIT_FAILURE, "%" PRIu64 " words are wrong", wrong);
    printf("%d passes over %zu MiB: every word is right\n", PASSES, job_mib);
    return 0;
}
