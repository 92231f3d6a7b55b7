/* Scenarios: memory that is handed to an adapter, a disk or NCCL for good. */
#include "tests/programs/common/scenario.h"
#include "tests/programs/libraries/libraries.h"

#include <dlfcn.h>
#include <stdlib.h>

#define SMALL_VICTIM_BYTES (4 * MIB)

static void *verbs, *cufile, *nccl, *client;

static void load_all(void)
{
    client = load_library("libclient.so");
    verbs = load_library("libibverbs.so.1");
    cufile = load_library("libcufile.so.0");
    nccl = load_library("libnccl.so.2");
}

static __typeof__(ibv_reg_mr_iova2) *iova2_by_version(void)
{
    return dlvsym(verbs, "ibv_reg_mr_iova2", "IBVERBS_1.8");
}

enum way {
    LINKED,
    REG_MR,
    IOVA,
    IOVA2,
    IOVA2_BY_VERSION,
    REREG,
    LINKED_READ,
    BUF_REGISTER,
    READ,
    WRITE,
    READ_ASYNC,
    WRITE_ASYNC,
    BATCH,
    COMM_REGISTER,
    WINDOW_REGISTER,
    SYNC_MEMOPS,
    WAYS
};

/* Where a function takes a base and an offset, the base is outside the buffer. */
static bool hand_over(enum way way, void *address, size_t bytes)
{
    off_t far = (off_t)1 << 32, none = 0;
    void *base = (void *)((uintptr_t)address - (uintptr_t)far);
    CUfileIOParams_t batch = {.mode = CUFILE_BATCH, .u.batch = {base, 0, far, bytes}};
    static ncclComm_t communicator;
    ssize_t done;

    if (!communicator)
        communicator = LOOK_UP(nccl, nccl_connect)((struct nccl_settings){0});
    switch (way) {
    case LINKED:
        return LOOK_UP(client, client_register)(address, bytes);
    case REG_MR:
        return LOOK_UP(verbs, ibv_reg_mr)(NULL, address, bytes, 0);
    case IOVA:
        return LOOK_UP(verbs, ibv_reg_mr_iova)(NULL, address, bytes, 0, 0);
    case IOVA2:
        return LOOK_UP(verbs, ibv_reg_mr_iova2)(NULL, address, bytes, 0, 0);
    case IOVA2_BY_VERSION:
        return iova2_by_version()(NULL, address, bytes, 0, 0);
    case REREG:
        return !LOOK_UP(verbs, ibv_rereg_mr)(need(verbs, "verbs_region"), 1, NULL, address, bytes,
                                             0);
    case LINKED_READ:
        return LOOK_UP(client, client_read)(address, bytes) > 0;
    case BUF_REGISTER:
        return !LOOK_UP(cufile, cuFileBufRegister)(address, bytes, 0).err;
    case READ:
        return LOOK_UP(cufile, cuFileRead)(NULL, base, bytes, 0, far) > 0;
    case WRITE:
        return LOOK_UP(cufile, cuFileWrite)(NULL, base, bytes, 0, far) > 0;
    case READ_ASYNC:
        return !LOOK_UP(cufile, cuFileReadAsync)(NULL, address, &bytes, &none, &none, &done, NULL)
                    .err;
    case WRITE_ASYNC:
        return !LOOK_UP(cufile, cuFileWriteAsync)(NULL, address, &bytes, &none, &none, &done, NULL)
                    .err;
    case BATCH:
        return !LOOK_UP(cufile, cuFileBatchIOSubmit)(NULL, 1, &batch, 0).err;
    case COMM_REGISTER:
        return !LOOK_UP(nccl, ncclCommRegister)(communicator, address, bytes, NULL);
    case WINDOW_REGISTER:
        return !LOOK_UP(nccl, ncclCommWindowRegister)(communicator, address, bytes, NULL, 0);
    default:
        return !cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                      (uintptr_t)address);
    }
}

static void start(void)
{
    load_all();
    framework_start();
}

/* For the `stress` setting. */
static void every_way(void)
{
    struct tensor victims[WAYS];

    start();
    for (enum way way = 0; way < WAYS; way++)
        victims[way] = filled_tensor(SMALL_VICTIM_BYTES);
    let_windows_pass();
    for (enum way way = 0; way < WAYS; way++) {
        observe("victim", victims[way]);
        if (!hand_over(way, (void *)victims[way].address, SMALL_VICTIM_BYTES))
            die(EXIT_FAILURE, "way %d is refused", way);
    }
    let_windows_pass();
    for (enum way way = 0; way < WAYS; way++) {
        observe("afterwards", victims[way]);
        read_back(victims[way]);
    }
}

/* Four mappings in a row. Argument: whether to use a crowd until the last of them leaves HBM. */
static void across_mappings(void)
{
    enum { PARTS = 4 };
    const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                    CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    struct tensor parts[PARTS];
    CUmemGenericAllocationHandle handle;
    CUdeviceptr first;

    load_all();
    CHECK(cuMemAddressReserve(&first, PARTS * VICTIM_BYTES, 0, 0, 0));
    for (size_t i = 0; i < PARTS; i++) {
        parts[i] = (struct tensor){first + i * VICTIM_BYTES, WORDS(VICTIM_BYTES)};
        CHECK(cuMemCreate(&handle, VICTIM_BYTES, MEMORY_ON(0), 0));
        CHECK(cuMemMap(parts[i].address, VICTIM_BYTES, 0, handle, 0));
        CHECK(cuMemSetAccess(parts[i].address, VICTIM_BYTES, &access, 1));
        CHECK(cuMemsetD8_v2(parts[i].address, (unsigned char)i, VICTIM_BYTES));
    }
    /* The last byte of the first, all of the second, and the first byte of the third. */
    printf("registered: %d\n", hand_over(REG_MR, (void *)(parts[1].address - 1), VICTIM_BYTES + 2));

    struct tensor crowd = filled_block(CROWD_BYTES);

    while (argument(0) && emu_probe_place(parts[PARTS - 1].address) == EMU_IN_HBM)
        touch(crowd);
    for (size_t i = 0; i < PARTS; i++) {
        observe("part", parts[i]);
        read_back(parts[i]);
    }
}

static void synchronous(void)
{
    start();
    struct tensor victim = paged_out_victim();

    for (unsigned value = 1, round = 0; round < 3; round++, value ^= 1) {
        unsigned answer = 7;

        CHECK(cuPointerSetAttribute(&value, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, victim.address + 8));
        CHECK(cuPointerGetAttribute(&answer, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, victim.address));
        printf("synchronous: %u\n", answer);
    }

    unsigned flags;

    CHECK(cuCtxGetFlags(&flags));
    fprintf(stderr, "context: %d\n", !!(flags & CU_CTX_SYNC_MEMOPS));
}

/* For the `stress` setting. */
static void without_room(void)
{
    start();
    struct tensor victim = filled_tensor(VICTIM_BYTES);
    void *address = (void *)victim.address;
    ncclComm_t communicator = LOOK_UP(nccl, nccl_connect)((struct nccl_settings){0});

    let_windows_pass();
    CHECK(cuCtxSynchronize());
    emu_probe_fail("cuMemMap:1-:2");
    if (!hand_over(REG_MR, address, VICTIM_BYTES)) {
        fprintf(stderr, "adapter: %m\n");
        fprintf(stderr, "disk: %zd\n", LOOK_UP(cufile, cuFileRead)(NULL, address, 8, 0, 0));
        fprintf(stderr, "collective: %d\n",
                LOOK_UP(nccl, ncclSend)(address, 8, ncclUint8, 1, communicator, NULL));
    }
    emu_probe_fail("");
    read_back(victim);
    let_windows_pass();
    observe("afterwards", victim);
}

static void report(const char *route, const struct ibv_mr *region, void *library)
{
    printf("%s: version %d, %s copy\n", route, region ? region->version : 0,
           region == need(library, "verbs_region") ? "right" : "wrong");
}

/* Each call must arrive where it would without tiershim, whichever copies are loaded. */
static void copies_and_versions(void)
{
    void *copy = load_library("libibverbs-copy.so.1");
    int host;

    report("alone", LOOK_UP(copy, ibv_reg_mr)(NULL, &host, sizeof host, 0), copy);
    load_all();
    void *other_client = load_library("libclient-copy.so");
    __typeof__(ibv_reg_mr) *oldest = dlvsym(verbs, "ibv_reg_mr", "IBVERBS_1.0");
    __typeof__(ibv_reg_mr) *usual = dlvsym(verbs, "ibv_reg_mr", "IBVERBS_1.1");

    report("oldest", oldest(NULL, &host, sizeof host, 0), verbs);
    report("usual", usual(NULL, &host, sizeof host, 0), verbs);
    report("linked", LOOK_UP(client, client_register)(&host, sizeof host), verbs);
    report("linked to the copy", LOOK_UP(other_client, client_register)(&host, sizeof host), copy);

    printf("unknown version: %d\n", dlvsym(verbs, "ibv_reg_mr", "IBVERBS_9") || !dlerror());
    for (const char *const *name =
             (const char *[]){"ibv_reg_mr", "ncclAllReduce", "cuFileRead", NULL};
         *name; name++)
        printf("%s is visible: %d\n", *name, dlsym(RTLD_DEFAULT, *name) || !dlerror());
    printf("what NCCL lacks is there: %d\n", dlsym(nccl, "ncclCommDestroy") || !dlerror());
}

/* A library stays linked to what was there when it was loaded. */
static void copy_made_global_later(void)
{
    void *early_client = load_library("libclient-copy.so");
    int host;

    load_library("libibverbs.so.1");
    if (!dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL))
        die(EXIT_FAILURE, "%s", dlerror());
    report("early", LOOK_UP(early_client, client_register)(&host, sizeof host),
           load_library("libibverbs-copy.so.1"));
}

static void copy_made_global_earlier(void)
{
    int host;

    verbs = load_library("libibverbs.so.1");
    if (!dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL))
        die(EXIT_FAILURE, "%s", dlerror());
    client = load_library("libclient-copy.so");
    report("late", LOOK_UP(client, client_register)(&host, sizeof host), verbs);
}

static void own_allocations(void)
{
    load_all();
    struct tensor own = {LOOK_UP(nccl, nccl_allocate)(VICTIM_BYTES), WORDS(VICTIM_BYTES)};
    struct tensor mapped = {0, WORDS(SMALL_VICTIM_BYTES)};
    CUmemGenericAllocationHandle handle = LOOK_UP(nccl, nccl_create)(SMALL_VICTIM_BYTES);

    CHECK(cuMemAddressReserve(&mapped.address, SMALL_VICTIM_BYTES, 0, 0, 0));
    CHECK(cuMemMap(mapped.address, SMALL_VICTIM_BYTES, 0, handle, 0));
    observe("allocated", own);
    observe("created", mapped);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(every_way),
        SCENARIO(across_mappings),
        SCENARIO(synchronous),
        SCENARIO(without_room),
        SCENARIO(copies_and_versions),
        SCENARIO(own_allocations),
        SCENARIO(copy_made_global_later),
        SCENARIO(copy_made_global_earlier),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
