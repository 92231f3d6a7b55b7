#include "tests/programs/common/blend.h"

#include "tests/emu/kernel.h"

#define MULTIPLIER 0x5851f42d4c957f2d
#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

/* ---- The kernels, for a real device. `stir` is blend_words. ---- */

static const char ptx[] = PTX_HEADER
    ".func stir(.reg .u64 out, .reg .u64 out_words, .reg .u64 overwrite,\n"
    "           .reg .u64 in, .reg .u64 in_words, .reg .u64 salt) {\n"
    "  .reg .u64 at, from, j, x, y;\n"
    "  .reg .pred done, keep;\n" PTX_GRID_LOOP "  setp.eq.u64 keep, overwrite, 0;\n"
    "NEXT_OUTPUT:\n"
    "  setp.ge.u64 done, i, out_words;\n"
    "  @done ret;\n"
    "  mad.lo.u64 at, i, 8, out;\n"
    "  add.u64 x, i, salt;\n"
    "  @keep ld.global.u64 x, [at];\n"
    "  mov.u64 j, i;\n"
    "NEXT_INPUT:\n"
    "  setp.ge.u64 done, j, in_words;\n"
    "  @done bra STORE;\n"
    "  mad.lo.u64 from, j, 8, in;\n"
    "  ld.global.u64 y, [from];\n"
    "  add.u64 x, x, y;\n"
    "  mad.lo.u64 x, x, " TEXT_OF(
        MULTIPLIER) ", salt;\n"
                    "  shr.u64 y, x, 29;\n"
                    "  xor.b64 x, x, y;\n"
                    "  add.u64 j, j, out_words;\n"
                    "  bra NEXT_INPUT;\n"
                    "STORE:\n"
                    "  st.global.u64 [at], x;\n"
                    "  add.u64 i, i, stride;\n"
                    "  bra NEXT_OUTPUT;\n"
                    "}\n"

                    ".visible .entry blend_kernel(.param .u64 p_out, .param .u64 p_out_words, "
                    ".param .u32 p_mode,\n"
                    "    .param .u64 p_a, .param .u64 p_a_words, .param .u64 p_b, .param .u64 "
                    "p_b_words,\n"
                    "    .param .u64 p_salt) {\n"
                    "  .reg .u64 out, out_words, mode, in, in_words, salt;\n"
                    "  ld.param.u64 out, [p_out];\n"
                    "  ld.param.u64 out_words, [p_out_words];\n"
                    "  ld.param.u32 mode, [p_mode];\n"
                    "  ld.param.u64 salt, [p_salt];\n"
                    "  ld.param.u64 in, [p_a];\n"
                    "  ld.param.u64 in_words, [p_a_words];\n"
                    "  call stir, (out, out_words, mode, in, in_words, salt);\n"
                    "  mov.u64 mode, 0;\n"
                    "  ld.param.u64 in, [p_b];\n"
                    "  ld.param.u64 in_words, [p_b_words];\n"
                    "  call stir, (out, out_words, mode, in, in_words, salt);\n"
                    "  ret;\n"
                    "}\n"

                    ".visible .entry blend_many_kernel(.param .align 8 .b8 p_pairs[152]) {\n"
                    "  .reg .u64 left, pair, out, out_words, mode, in, in_words, salt;\n"
                    "  .reg .pred done;\n"
                    "  ld.param.u64 left, [p_pairs];\n"
                    "  ld.param.u64 mode, [p_pairs+8];\n"
                    "  ld.param.u64 salt, [p_pairs+16];\n"
                    "  mov.u64 pair, p_pairs;\n"
                    "NEXT_PAIR:\n"
                    "  setp.eq.u64 done, left, 0;\n"
                    "  @done ret;\n"
                    "  ld.param.u64 out, [pair+24];\n"
                    "  ld.param.u64 out_words, [pair+32];\n"
                    "  ld.param.u64 in, [pair+40];\n"
                    "  ld.param.u64 in_words, [pair+48];\n"
                    "  call stir, (out, out_words, mode, in, in_words, salt);\n"
                    "  add.u64 pair, pair, 32;\n"
                    "  sub.u64 left, left, 1;\n"
                    "  bra NEXT_PAIR;\n"
                    "}\n"

                    ".visible .entry blend_indirect_kernel(.param .u64 p_out, .param .u64 "
                    "p_out_words,\n"
                    "    .param .u64 p_table, .param .u64 p_table_words, .param .u64 p_salt,\n"
                    "    .param .u64 p_unused) {\n"
                    "  .reg .u64 left, entry, out, out_words, mode, in, in_words, salt;\n"
                    "  .reg .pred done;\n"
                    "  ld.param.u64 out, [p_out];\n"
                    "  ld.param.u64 out_words, [p_out_words];\n"
                    "  ld.param.u64 entry, [p_table];\n"
                    "  ld.param.u64 left, [p_table_words];\n"
                    "  ld.param.u64 salt, [p_salt];\n"
                    "  mov.u64 mode, 0;\n"
                    "NEXT_ENTRY:\n"
                    "  setp.lt.u64 done, left, 2;\n"
                    "  @done ret;\n"
                    "  ld.global.u64 in, [entry];\n"
                    "  ld.global.u64 in_words, [entry+8];\n"
                    "  call stir, (out, out_words, mode, in, in_words, salt);\n"
                    "  add.u64 entry, entry, 16;\n"
                    "  sub.u64 left, left, 2;\n"
                    "  bra NEXT_ENTRY;\n"
                    "}\n";

_Static_assert(sizeof(struct blend_pairs) == 152, "the size of p_pairs");

/* ---- The same kernels, for the emulated device ---- */

EMU_DEVICE_CODE void blend_words(uint64_t *out, uint64_t out_words, enum blend_mode mode,
                                 const uint64_t *in, uint64_t in_words, uint64_t salt)
{
    if (mode == BLEND_OVERWRITE)
        for (uint64_t i = 0; i < out_words; i++)
            out[i] = i + salt;
    for (uint64_t start = 0; start < in_words; start += out_words) {
        uint64_t words = in_words - start < out_words ? in_words - start : out_words;
        for (uint64_t i = 0; i < words; i++) {
            uint64_t x = (out[i] + in[start + i]) * MULTIPLIER + salt;
            out[i] = x ^ x >> 29;
        }
    }
}

static void stir(struct emu_launch *launch, struct tensor out, enum blend_mode mode,
                 struct tensor in, uint64_t salt)
{
    blend_words(emu_write(launch, out.address, tensor_bytes(out)), out.words, mode,
                emu_read(launch, in.address, tensor_bytes(in)), in.words, salt);
}

EMU_KERNEL(blend_kernel)
{
    const struct {
        struct tensor out;
        enum blend_mode mode;
        struct tensor a, b;
        uint64_t salt;
    } *given = launch->parameters;

    stir(launch, given->out, given->mode, given->a, given->salt);
    stir(launch, given->out, BLEND_UPDATE, given->b, given->salt);
}

EMU_KERNEL(blend_many_kernel)
{
    const struct blend_pairs *given = launch->parameters;

    for (uint64_t i = 0; i < given->count; i++)
        stir(launch, given->pairs[i].out, given->mode, given->pairs[i].in, given->salt);
}

EMU_KERNEL(blend_indirect_kernel)
{
    const struct {
        struct tensor out, table;
        uint64_t salt;
    } *given = launch->parameters;
    const struct tensor *inputs =
        emu_read(launch, given->table.address, tensor_bytes(given->table));

    for (uint64_t i = 0; i < tensor_bytes(given->table) / sizeof *inputs; i++)
        stir(launch, given->out, BLEND_UPDATE, inputs[i], given->salt);
}

/* ---- Launching them ---- */

struct kernels {
    CUfunction plain, many, indirect;
};

static struct kernels of_process;
static __thread struct kernels of_thread;

static struct kernels load(void)
{
    CUmodule module = gpu_module(ptx);

    return (struct kernels){gpu_function(module, "blend_kernel"),
                            gpu_function(module, "blend_many_kernel"),
                            gpu_function(module, "blend_indirect_kernel")};
}

void blend_load(void)
{
    of_process = load();
}

void blend_load_for_thread(void)
{
    of_thread = load();
}

static const struct kernels *kernels(void)
{
    return of_thread.plain ? &of_thread : &of_process;
}

void blend(CUstream stream, struct tensor out, enum blend_mode mode, struct tensor a,
           struct tensor b, uint64_t salt)
{
    gpu_launch(kernels()->plain, stream,
               (void *[]){&out.address, &out.words, &mode, &a.address, &a.words, &b.address,
                          &b.words, &salt});
}

void blend_many(CUstream stream, struct blend_pairs pairs)
{
    gpu_launch(kernels()->many, stream, (void *[]){&pairs});
}

CUfunction blend_indirect_function(void)
{
    return kernels()->indirect;
}

void blend_indirect_naming(CUstream stream, struct tensor out, struct tensor table, uint64_t salt,
                           CUdeviceptr unused)
{
    gpu_launch(kernels()->indirect, stream,
               (void *[]){&out.address, &out.words, &table.address, &table.words, &salt, &unused});
}

void blend_indirect(CUstream stream, struct tensor out, struct tensor table, uint64_t salt)
{
    blend_indirect_naming(stream, out, table, salt, 0);
}
