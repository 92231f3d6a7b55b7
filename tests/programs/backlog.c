/* Scenarios: memory runs short while the device is far behind the program, or while another thread
 * or library has a hand in it. */
#include "tests/emu/kernel.h"
#include "tests/programs/common/scenario.h"

#include <pthread.h>
#include <unistd.h>

/* Sleeps, and then reads a word. */
EMU_KERNEL(nap)
{
    const uint64_t *parameters = launch->parameters;

    usleep((useconds_t)parameters[1] * 1000);
    (void)*(volatile const char *)emu_read(launch, parameters[0], sizeof(uint64_t));
}

static void nap_over(struct tensor tensor, uint64_t milliseconds)
{
    CUmodule module =
        gpu_module(PTX_HEADER ".visible .entry nap(.param .u64 p, .param .u64 ms) { ret; }\n");

    gpu_launch(gpu_function(module, "nap"), NULL, (void *[]){&tensor.address, &milliseconds});
}

/* It fits once the cache is gone, which has to wait for a kernel that outlasts a stall. */
static void fits_after_a_long_kernel(void)
{
    framework_start();
    struct tensor cached = filled_tensor(40 * MIB);

    nap_over(cached, 2500);
    tensor_free(&cached, NULL);
    read_back(filled_tensor(50 * MIB));
}

/* Without tensors, room can only be made on a drained device, and this takes several deadlines. */
static void small_allocation_on_a_busy_device(void)
{
    struct tensor everything = filled_block(64 * MIB);

    nap_over(everything, 1200);
    read_back(filled_block(MIB));
    read_back(everything);
}

static void read_by_a_peer_when_hbm_first_runs_short(void)
{
    CUcontext owner;

    framework_start();
    struct tensor victim = filled_tensor(VICTIM_BYTES);

    CHECK(cuCtxSynchronize());
    CHECK(cuCtxGetCurrent(&owner));
    CUcontext peer = gpu_open(1);
    CHECK(cuCtxEnablePeerAccess(owner, 0));
    nap_over(victim, 700);
    CHECK(cuCtxSetCurrent(owner));
    page_out_victims();
    observe("victim", victim);
    CHECK(cuCtxSetCurrent(peer));
    CHECK(cuCtxSynchronize());
}

static void report_brief_tensors(CUdeviceptr address, unsigned count, size_t reserved)
{
    while (count--) {
        tensor_report(address, MIB, reserved);
        tensor_report(address, -(int64_t)MIB, reserved);
    }
}

/* The framework gets the front of a library's pool, and the library keeps data behind it. With an
 * argument, the only sign of that is a brief tensor further in, amid that many others. */
static void borrowed_pool(void)
{
    struct tensor pool = filled_block(40 * MIB), other = filled_block(4 * MIB);
    size_t reserved = argument_count() ? 64 * MIB : 8 * MIB;

    tensor_report(other.address, 2 * MIB, reserved);
    if (argument_count()) {
        touch(other);
        report_brief_tensors(other.address + 2 * MIB, argument(0), reserved);
        report_brief_tensors(pool.address + 4 * MIB, 1, reserved);
        report_brief_tensors(other.address + 2 * MIB, argument(0), reserved);
    }
    tensor_report(pool.address, 4 * MIB, reserved);
    /* The first allocation after discarded launches can evict nothing, rightly or wrongly. */
    filled_block(2 * MIB);
    for (int i = 0; i < 20; i++)
        touch(other);
    filled_block(40 * MIB);
    read_back(pool);
}

/* Argument: which of two tensors is used while all fits. Then one has to make way. */
static void first_demotion(void)
{
    framework_start();
    struct tensor halves[2];

    for (size_t i = 0; i < COUNT(halves); i++)
        halves[i] = filled_tensor(30 * MIB);
    for (int i = 0; i < 20; i++) {
        touch(halves[argument(0)]);
        tick(1);
    }

    CUdeviceptr small;

    CHECK(cuMemAlloc_v2(&small, MIB));
    observe("idle", halves[!argument(0)]);
}

static void *use_brief_contexts(void *unused)
{
    for (int round = 0; round < 300; round++) {
        CUcontext context;
        CUdeviceptr address;

        CHECK(cuCtxCreate_v2(&context, 0, 0));
        CHECK(cuMemAlloc_v2(&address, 4 * MIB));
        CHECK(cuMemsetD8_v2(address, 1, 1));
        CHECK(cuCtxDestroy_v2(context));
    }
    return unused;
}

static void contexts_end_while_others_allocate(void)
{
    pthread_t threads[3];

    for (size_t i = 0; i < COUNT(threads); i++)
        if (pthread_create(&threads[i], NULL, use_brief_contexts, NULL) != 0)
            die(EXIT_USAGE, "cannot start a thread");
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

static void returns_to_hbm(void)
{
    struct tensor block = filled_block(VICTIM_BYTES);

    use_until_in_hbm(block);
    read_back(block);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(fits_after_a_long_kernel),
        SCENARIO(small_allocation_on_a_busy_device),
        SCENARIO(read_by_a_peer_when_hbm_first_runs_short),
        SCENARIO(borrowed_pool),
        SCENARIO(first_demotion),

        SCENARIO(contexts_end_while_others_allocate),
        SCENARIO(returns_to_hbm),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
