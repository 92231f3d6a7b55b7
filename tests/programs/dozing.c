/* Scenarios: a job with so much room to spare that its launches go unread. */
#include "tests/emu/kernel.h"
#include "tests/programs/common/random.h"
#include "tests/programs/common/scenario.h"

enum { LAUNCHES_TO_DOZE = 3000 };

EMU_KERNEL(idle)
{
    (void)launch;
}

static CUresult launch_new_kernel(CUstream stream)
{
    static const char ptx[] = PTX_HEADER ".visible .entry idle(.param .u64 unused) { ret; }\n";
    uint64_t unused = 0;

    return cuLaunchKernel(gpu_function(gpu_module(ptx), "idle"), 1, 1, 1, 1, 1, 1, 0, stream,
                          (void *[]){&unused}, NULL);
}

/* To read a new kernel, tiershim has to ask for its parameters. */
static void observe_reading(const char *label, CUstream stream)
{
    emu_probe_fail("cuFuncGetParamInfo:1-:801");
    CHECK(launch_new_kernel(stream));
    fprintf(stderr, "%s: %s\n", label, emu_probe_fail("") ? "read" : "unread");
}

static void unusual_launches(void)
{
    CUstream stream;
    CUcontext other;

    framework_start();
    CHECK(cuStreamCreate(&stream, 0));
    observe_reading("at first", NULL);
    tick(LAUNCHES_TO_DOZE);
    observe_reading("later", NULL);
    observe_reading("on a stream", stream);

    emu_probe_fail("cuLaunchKernel:1:2");
    fprintf(stderr, "out of memory once: %d\n", launch_new_kernel(NULL));
    emu_probe_fail("cuLaunchKernel:1:701");
    fprintf(stderr, "refused: %d\n", launch_new_kernel(NULL));

    CHECK(cuCtxCreate_v2(&other, 0, 0));
    observe_reading("in another context", NULL);
}

/* Arguments: a seed, and the number of births and deaths. Then memory runs short, and what is
 * taken for dead is dropped. */
static void churn(void)
{
    enum { SLOTS = 6, SMALLEST = (1 << 20) + 512 };
    struct tensor tensors[SLOTS] = {0};
    uint64_t state = argument(0);

    framework_start();
    /* Segments enough that no later birth allocates, which would end the doze. */
    for (size_t i = 0; i < SLOTS; i++)
        tensors[i] = tensor_new(WORDS(4 * MIB), NULL);
    tick(LAUNCHES_TO_DOZE);
    for (unsigned event = 0; event < argument(1); event++) {
        /* The first ones live long. */
        size_t slot = random_below(&state, SLOTS);

        if (slot < 2 && !random_one_in(&state, 5000))
            slot += 2;
        if (tensors[slot].words)
            tensor_free(&tensors[slot], NULL);
        else
            tensors[slot] = tensor_new(WORDS(SMALLEST + random_below(&state, 4) * MIB / 2), NULL);
    }
    for (size_t i = 0; i < SLOTS; i++) {
        if (!tensors[i].words)
            tensors[i] = tensor_new(WORDS(2 * MIB), NULL);
        blend(NULL, tensors[i], BLEND_OVERWRITE, nothing, nothing, i);
    }
    observe_reading("after the churn", NULL);
    /* The first allocation ends the doze, and can evict nothing yet. */
    filled_tensor(6 * MIB);
    let_windows_pass();
    page_out_victims();
    for (size_t i = 0; i < SLOTS; i++)
        read_back(tensors[i]);
}

/* Another thread's launches can begin a doze between a segment's allocation and its first report.
 */
static void brief_first_tensor(void)
{
    struct tensor segment = {.words = WORDS(VICTIM_BYTES)};

    framework_start();
    CHECK(cuMemAlloc_v2(&segment.address, VICTIM_BYTES));
    tick(LAUNCHES_TO_DOZE);
    tensor_report(segment.address, VICTIM_BYTES, SIZE_MAX);
    tensor_report(segment.address, -(int64_t)VICTIM_BYTES, SIZE_MAX);
    observe_reading("after its death", NULL);
    filled_tensor(2 * MIB); /* ends the doze */
    page_out_victims();
    observe("segment", segment);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {SCENARIO(unusual_launches), SCENARIO(churn),
                                         SCENARIO(brief_first_tensor)};

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
