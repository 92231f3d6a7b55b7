/* Scenarios for several spill tiers, on a device of 64 MiB. */
#include "tests/programs/common/scenario.h"

#include <sys/prctl.h>

enum { MOST = 32 };

static size_t make_idle(struct tensor *tensors, size_t count, size_t bytes)
{
    for (size_t i = 0; i < count && i < MOST; i++) {
        tensors[i] = filled_tensor(bytes);
        let_windows_pass();
    }
    return count;
}

static void read_slowly(const struct tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        read_back(tensors[i]);
        let_windows_pass();
    }
}

static void loop_over(const struct tensor *tensors, size_t count, unsigned rounds)
{
    for (size_t i = 0; i < rounds * count; i++) {
        touch(tensors[i % count]);
        let_windows_pass();
    }
}

/* Arguments: how many tensors are never used again, how many a loop uses, and its rounds. */
static void cold_then_loop(void)
{
    struct tensor cold[MOST], looped[MOST];

    framework_start();
    make_idle(cold, argument(0), VICTIM_BYTES);
    make_idle(looped, argument(1), VICTIM_BYTES);
    loop_over(looped, argument(1), argument(2));
    read_slowly(looped, argument(1));
    read_slowly(cold, argument(0));
}

/* Arguments: the number of tensors of 8 MiB, and then of 10 MiB, for rules to tell apart. */
static void two_kinds(void)
{
    struct tensor first[MOST], second[MOST];

    framework_start();
    make_idle(first, argument(0), VICTIM_BYTES);
    make_idle(second, argument(1), 10 * MIB);
    page_out_victims();
    read_slowly(second, argument(1));
    read_slowly(first, argument(0));
}

/* Argument: the number of idle tensors, beside a launch that needs more than the device has. */
static void oversized_launch(void)
{
    struct tensor idle[MOST];

    framework_start();
    make_idle(idle, argument(0), VICTIM_BYTES);

    struct tensor first = filled_tensor(40 * MIB), second = filled_tensor(40 * MIB);

    stir(second, first);
    read_back(second);
    read_slowly(idle, argument(0));
}

/* Argument: the number of tensors. Making a slab is several times slower without huge pages. */
static void in_small_pages(void)
{
    struct tensor idle[MOST];

    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    framework_start();
    read_slowly(idle, make_idle(idle, argument(0), VICTIM_BYTES));
}

/* The refusal has to come from cuMemCreate: frameworks take one from cuMemMap for a fault. */
static void handles_until_full(void)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr range;

    CHECK(cuMemAddressReserve(&range, MOST * VICTIM_BYTES, 0, 0, 0));
    for (size_t i = 0; i < MOST && !cuMemCreate(&handle, VICTIM_BYTES, MEMORY_ON(0), 0); i++)
        CHECK(cuMemMap(range + i * VICTIM_BYTES, VICTIM_BYTES, 0, handle, 0));
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {SCENARIO(cold_then_loop), SCENARIO(two_kinds),
                                         SCENARIO(oversized_launch), SCENARIO(in_small_pages),
                                         SCENARIO(handles_until_full)};

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
