/* Allocates from known places in the program, and says where each allocation went. */
#include "tests/programs/common/scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTES (4 * MIB)

/* Keeps a function's frame on the stack while it calls. */
#define FRAME __attribute__((noinline)) static
#define NO_TAIL_CALL() __asm__ volatile("")

static const char *label = "block";
static size_t bytes = BYTES;

FRAME void allocate(void)
{
    CUdeviceptr address;

    CHECK(cuMemAlloc_v2(&address, bytes));
    observe(label, (struct tensor){address, WORDS(bytes)});
    CHECK(cuMemFree_v2(address));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
FRAME void nest(unsigned depth, void (*function)(void))
{
    if (depth)
        nest(depth - 1, function);
    else
        function();
    NO_TAIL_CALL();
}

FRAME void load_weights(unsigned depth, void (*function)(void))
{
    label = "weights";
    nest(depth, function);
    label = "block";
}

/* The same innermost frames, with and without load_weights that many frames out. */
static void two_ways(void)
{
    for (int round = 0; round < 2; round++) {
        load_weights(argument(0), allocate);
        nest(argument(0), allocate);
    }
}

/* ---- Routes and devices ---- */

FRAME void from_pool(void)
{
    CUdeviceptr address;

    CHECK(cuMemAllocAsync(&address, BYTES, NULL));
    CHECK(cuMemFreeAsync(address, NULL));
}

static void create_on(int device)
{
    CUmemGenericAllocationHandle handle;

    CHECK(cuMemCreate(&handle, BYTES, MEMORY_ON(device), 0));
    CHECK(cuMemRelease(handle));
}

FRAME void on_each_route(void)
{
    CUdeviceptr address;
    size_t pitch;

    allocate();
    from_pool();
    create_on(0);
    CHECK(cuMemAllocPitch_v2(&address, &pitch, 4096, BYTES / 4096, 4));
    CHECK(cuMemAllocManaged(&address, BYTES, 1));
    CHECK(cuMemAllocManaged(&address, BYTES, 1));
    CHECK(cuMemAlloc_v2(&address, 100));
    NO_TAIL_CALL();
}

static void routes(void)
{
    load_weights(0, on_each_route);
    on_each_route();
}

/* Three allocations on device 1, two of them while device 0 is current, and one on device 0. */
static void devices(void)
{
    CUmemoryPool pool;
    CUdeviceptr address;

    gpu_open(1);
    label = "second";
    allocate();
    gpu_open(0);
    label = "first";
    allocate();
    create_on(1);
    CHECK(cuDeviceGetDefaultMemPool(&pool, 1));
    CHECK(cuMemAllocFromPoolAsync(&address, BYTES, pool, NULL));
}

static void from_pool_often(void)
{
    for (unsigned i = argument(0); i; i--)
        from_pool();
}

static void many_tensors(void)
{
    load_weights(40, from_pool_often);
    allocate();
}

/* ---- Libraries ---- */

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    if (!value)
        die(EXIT_USAGE, "%s is not set", name);
    return value;
}

static void *open_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        die(EXIT_USAGE, "%s", dlerror());
    return library;
}

static void enter(void *library, void (*function)(void))
{
    int (*call)(void (*)(void)) = dlsym(library, "call_through");

    call(function);
}

static void *with_context(void *library)
{
    gpu_open(0);
    enter(library, allocate);
    return NULL;
}

/* From another folder than the one that it was loaded in. */
static void library(void)
{
    void *library = open_library(variable("FIRST"));

    if (chdir("/") != 0)
        die(EXIT_USAGE, "cannot change the folder");
    label = "library";
    enter(library, allocate);
    label = "block";
    allocate();
}

/* The argument is the threads' stack size in KiB. */
static void library_on_threads(void)
{
    void *library = open_library(variable("FIRST"));
    pthread_t threads[4];
    pthread_attr_t attributes;

    label = "library";
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)argument(0) << 10);
    for (size_t i = 0; i < COUNT(threads); i++)
        if (pthread_create(&threads[i], &attributes, with_context, library) != 0)
            die(EXIT_USAGE, "cannot start a thread");
    for (int i = 0; i < 20; i++)
        dlclose(open_library(variable("OTHER")));
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

/* Makes one path lead to the library that the variable names, and returns that path. */
static const char *install(const char *name)
{
    static char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/libplugin.so", variable("XDG_CONFIG_HOME"));
    unlink(path);
    if (symlink(variable(name), path) != 0)
        die(EXIT_USAGE, "cannot make %s", path);
    return path;
}

static void *use_and_unload(const char *name)
{
    void *library = open_library(install(name)), *entry = dlsym(library, "call_through");

    label = name;
    enter(library, allocate);
    dlclose(library);
    return entry;
}

FRAME void reloaded(void)
{
    /* Whatever the first stack and the first placement map must not take the library's place. */
    allocate();

    void *other = use_and_unload("OTHER");

    if (use_and_unload("FIRST") == other)
        fputs("at the same address\n", stderr);
    NO_TAIL_CALL();
}

static void replaced(void)
{
    void *library = open_library(install("OTHER"));

    install("FIRST");
    enter(library, allocate);
}

/* ---- The loader's lock ---- */

static void *module;
static sem_t may_allocate, has_allocated;
static bool constructor_allocates;

/* By a way that no stack has shown yet, but with a call that the hook has seen. */
static void *allocate_when_told(void *unused)
{
    gpu_open(0);
    sem_post(&has_allocated);
    sem_wait(&may_allocate);
    ((int (*)(void (*)(void)))module)(allocate);
    sem_post(&has_allocated);
    return unused;
}

__attribute__((visibility("default"))) void while_loading(void);

void while_loading(void)
{
    sem_post(&may_allocate);
    if (!constructor_allocates) {
        sem_wait(&has_allocated);
        return;
    }
    usleep(200000); /* only to let the other thread get as far as it can */
    allocate();
}

static void load_beside_an_allocation(void)
{
    pthread_t thread;

    module = dlsym(open_library(variable("FIRST")), "call_through");
    sem_init(&may_allocate, 0, 0);
    sem_init(&has_allocated, 0, 0);
    if (pthread_create(&thread, NULL, allocate_when_told, NULL) != 0)
        die(EXIT_USAGE, "cannot start a thread");
    sem_wait(&has_allocated);
    open_library(variable("OTHER"));
    pthread_join(thread, NULL);
}

/* As one that needs the lock of a framework's allocator does. */
static void constructor_waits(void)
{
    allocate();
    load_beside_an_allocation();
}

/* The first allocation of BYTES is one of those two. */
static void constructor_allocates_too(void)
{
    constructor_allocates = true;
    bytes = 100;
    allocate();
    bytes = BYTES;
    load_beside_an_allocation();
}

/* ---- What libunwind could break ---- */

/* Runs the check that CHECK names, in a module that is loaded after a stack has been taken. */
static void cxx(void)
{
    allocate();

    bool (*check)(void) = dlsym(open_library(variable("FIRST")), variable("CHECK"));

    if (!check())
        die(EXIT_FAILURE, "a destructor was skipped");
}

/* The emulated driver needs the descriptors that it has before the first stack is taken. */
static void reused_descriptors(void)
{
    enum { MOST = 64 };
    char path[PATH_MAX], byte;
    bool is_new[MOST];
    CUdeviceptr address;
    struct stat status;

    for (int i = 0; i < MOST; i++)
        is_new[i] = fcntl(i, F_GETFD) < 0;
    CHECK(cuMemAlloc_v2(&address, 100));
    snprintf(path, sizeof path, "%s/data", variable("XDG_CONFIG_HOME"));

    int file = open(path, O_RDWR | O_CREAT, 0600);

    if (pwrite(file, "ab", 2, 0) != 2)
        die(EXIT_USAGE, "cannot write %s", path);
    for (int i = 0; i < MOST; i++)
        if (is_new[i] && fcntl(i, F_GETFD) >= 0)
            dup2(file, i);
    load_weights(3, allocate);
    if (read(file, &byte, 1) != 1 || byte != 'a' || fstat(file, &status) != 0 ||
        status.st_size != 2)
        die(EXIT_FAILURE, "the program's file was used");
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(two_ways),
        SCENARIO(routes),
        SCENARIO(devices),
        SCENARIO(many_tensors),
        SCENARIO(library),
        SCENARIO(library_on_threads),
        SCENARIO(reloaded),
        SCENARIO(replaced),
        SCENARIO(cxx),
        SCENARIO(reused_descriptors),
        SCENARIO(constructor_waits),
        SCENARIO(constructor_allocates_too),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
