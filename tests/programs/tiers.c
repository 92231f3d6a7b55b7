/* Scenarios: where memory goes, and what happens when there is no more. */
#include "tests/programs/common/scenario.h"

enum { MOST_BLOCKS = 64, MORE_THAN_FIT = 10 };

static void fill_past_the_device(struct tensor tensors[MORE_THAN_FIT])
{
    for (int i = 0; i < MORE_THAN_FIT; i++) {
        tensors[i] = filled_tensor(VICTIM_BYTES);
        let_windows_pass();
    }
}

static void read_all_back(const struct tensor *tensors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        read_back(tensors[i]);
        let_windows_pass();
    }
}

/* Arguments: the size of each, in KiB. No framework reports on them. */
static void blocks(void)
{
    struct tensor all[MOST_BLOCKS];
    size_t count = argument_count() < MOST_BLOCKS ? argument_count() : MOST_BLOCKS;

    for (size_t i = 0; i < count; i++) {
        char label[32];

        all[i] = filled_block((size_t)argument(i) << 10);
        snprintf(label, sizeof label, "block %zu", i);
        observe(label, all[i]);
        stir(all[i], all[i / 2]);
    }
    for (size_t i = 0; i < count; i++) {
        read_back(all[i]);
        CHECK(cuMemFree_v2(all[i].address));
    }
}

static void oversized_launch(void)
{
    framework_start();
    struct tensor first = filled_tensor(40 * MIB), second = filled_tensor(40 * MIB);

    stir(second, first);
    observe("second", second);
    use_until_in_hbm(second);
    read_back(second);
    read_back(first);
}

static void hot_block(void)
{
    struct tensor all[MORE_THAN_FIT], *last = &all[MORE_THAN_FIT - 1];

    for (int i = 0; i < MORE_THAN_FIT; i++)
        all[i] = filled_block(VICTIM_BYTES);
    observe("at first", *last);
    use_until_in_hbm(*last);
    for (int i = 0; i < MORE_THAN_FIT; i++)
        read_back(all[i]);
}

/* Never has more than 52 MiB alive, but the second size cannot use the first one's cache. */
static void outgrown_cache(void)
{
    const struct allocator *allocator = framework_start();
    struct tensor small[4];

    for (size_t i = 0; i < COUNT(small); i++)
        small[i] = filled_tensor(VICTIM_BYTES);
    struct tensor kept = filled_tensor(VICTIM_BYTES);
    for (size_t i = 0; i < COUNT(small); i++) {
        stir(kept, small[i]);
        tensor_free(&small[i], NULL);
    }
    struct tensor large = filled_tensor(40 * MIB);
    stir(kept, large);
    read_back(kept);
    observe("large", large);
    fprintf(stderr, "flushes: %lu\n", allocator->figures().flushes);
}

/* Argument: 1 to use all that was granted while the tiers are still full. */
static void exhaustion(void)
{
    const struct allocator *allocator = framework_start();
    struct tensor kept[MORE_THAN_FIT], extra[20];
    CUresult result = CUDA_SUCCESS;
    size_t count = 0;

    fill_past_the_device(kept);
    for (; count < COUNT(extra); count++) {
        extra[count].words = WORDS(VICTIM_BYTES);
        if ((result = allocator->allocate(&extra[count].address, VICTIM_BYTES, NULL)))
            break;
        let_windows_pass();
    }
    fprintf(stderr, "last allocation: %d\n", result);
    if (argument(0)) {
        read_all_back(kept, COUNT(kept));
        for (size_t i = 0; i < count; i++)
            touch(extra[i]);
    }
    while (count)
        tensor_free(&extra[--count], NULL);
    CHECK(allocator->empty_cache());
    read_back(filled_tensor(VICTIM_BYTES));
    read_all_back(kept, COUNT(kept));
}

static void small_allocations(void)
{
    /* More than a mover that works ahead may happen to have freed. */
    const CUDA_ARRAY_DESCRIPTOR shape = {4096, 7 * 1024, CU_AD_FORMAT_UNSIGNED_INT8, 1};
    struct tensor tensors[MORE_THAN_FIT], small[8];
    CUarray array;

    framework_start();
    fill_past_the_device(tensors);
    for (size_t i = 0; i < COUNT(small); i++) {
        small[i] = filled_block(2 * MIB);
        observe("small", small[i]);
    }
    CHECK(cuArrayCreate_v2(&array, &shape));
    read_all_back(small, COUNT(small));
    read_all_back(tensors, COUNT(tensors));
}

static CUdeviceptr map_by_hand(size_t bytes)
{
    const CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;

    CHECK(cuMemAddressReserve(&address, bytes, 0, 0, 0));
    CHECK(cuMemCreate(&handle, bytes, MEMORY_ON(0), 0));
    CHECK(cuMemMap(address, bytes, 0, handle, 0));
    CHECK(cuMemSetAccess(address, bytes,
                         &(CUmemAccessDesc){device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    return address;
}

/* Takes each route twice, on a device that is already full. */
static void other_routes(void)
{
    enum { PITCHED, STREAM_ORDERED, MAPPED, MANAGED, ROUTES, BYTES = 4 << 20, ROW = 4096 };
    struct tensor tensors[MORE_THAN_FIT], theirs[2 * ROUTES];
    size_t pitch;

    framework_start();
    fill_past_the_device(tensors);
    for (struct tensor *each = theirs; each < theirs + COUNT(theirs); each += ROUTES) {
        CHECK(cuMemAllocPitch_v2(&each[PITCHED].address, &pitch, ROW, BYTES / ROW, 8));
        CHECK(cuMemAllocAsync(&each[STREAM_ORDERED].address, BYTES, NULL));
        each[MAPPED].address = map_by_hand(BYTES);
        CHECK(cuMemAllocManaged(&each[MANAGED].address, BYTES, CU_MEM_ATTACH_GLOBAL));
    }
    for (size_t i = 0; i < COUNT(theirs); i++) {
        theirs[i].words = WORDS(BYTES);
        blend(NULL, theirs[i], BLEND_OVERWRITE, tensors[i], nothing, i);
        let_windows_pass();
    }
    read_all_back(tensors, COUNT(tensors));
    read_all_back(theirs, COUNT(theirs));
}

/* Every kind of move in little time, for a device of 20 MiB: evictions, loads, drops, revivals, a
 * launch that has to use some memory in place, and frees. */
static void churn(void)
{
    const struct allocator *allocator = framework_start();
    struct tensor tensors[5];

    for (size_t i = 0; i < COUNT(tensors); i++) {
        tensors[i] = filled_tensor(4 * MIB);
        let_windows_pass();
    }
    for (size_t i = 0; i < COUNT(tensors); i++) {
        struct tensor temporary = filled_tensor(6 * MIB);

        stir(tensors[i], temporary);
        tensor_free(&temporary, NULL);
        let_windows_pass();
        if (i % 2)
            continue;
        touch(tensors[(i + 1) % COUNT(tensors)]);
        touch(tensors[(i + 2) % COUNT(tensors)]);
        let_windows_pass();
    }
    for (size_t i = 0; i < COUNT(tensors); i++)
        read_back(tensors[i]);
    for (size_t i = 0; i < COUNT(tensors); i++)
        tensor_free(&tensors[i], NULL);
    CHECK(allocator->empty_cache());
    read_back(filled_tensor(4 * MIB));
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(blocks),       SCENARIO(oversized_launch),
        SCENARIO(hot_block),    SCENARIO(outgrown_cache),
        SCENARIO(exhaustion),   SCENARIO(small_allocations),
        SCENARIO(other_routes), SCENARIO(churn),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
