/* What loses a context or needs a fresh driver. Each case therefore runs in a process of its own,
 * forked from one that never initialises the driver. */
#include "tests/emu/fixture.h"
#include "tests/emu/kernel.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SKIPPED = 77, TIMEOUT_S = 60 };

static bool emulated;

static int status_of(void (*body)(void))
{
    int status;
    pid_t pid = fork();

    assert_true(pid >= 0);
    if (pid == 0) {
        /* A failed assertion must end this process rather than go on to the next case. */
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        signal(SIGSEGV, SIG_DFL);
        alarm(TIMEOUT_S);
        body();
        _exit(0);
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}

#define ISOLATED_CASE(name, runs_here)               \
    static void name##_body(void);                   \
    TEST_CASE(name)                                  \
    {                                                \
        if (!(runs_here))                            \
            skip();                                  \
        assert_int_equal(status_of(name##_body), 0); \
    }                                                \
    static void name##_body(void)

static void exit_unless_emulated(void)
{
    assert_cuda(cuInit(0));
    _exit(on_emulator() ? 0 : SKIPPED);
}

static int identify_driver(void **state)
{
    int status = status_of(exit_unless_emulated);

    (void)state;
    emulated = status == 0;
    return !emulated && WEXITSTATUS(status) != SKIPPED;
}

static void assert_context_lost(void)
{
    CUdeviceptr address;

    assert_refused(cuCtxSynchronize(), ILLEGAL_ADDRESS);
    assert_refused(cuMemAlloc_v2(&address, 1), ILLEGAL_ADDRESS);
    assert_refused(cuStreamQuery(NULL), ILLEGAL_ADDRESS);
}

/* ---- Faults ---- */

ISOLATED_CASE(nothing_works_before_initialisation, true)
{
    CUcontext context;
    void *function;

    assert_refused(cuCtxGetCurrent(&context), NOT_INITIALIZED);
    assert_cuda(cuGetProcAddress_v2("cuInit", &function, 12000, 0, NULL));
    assert_non_null(function);
}

ISOLATED_CASE(a_kernel_faults_on_memory_that_was_unmapped, true)
{
    fixture_start(NULL);
    CUdeviceptr address = new_mapped(CU_MEM_LOCATION_TYPE_DEVICE);
    assert_cuda(cuMemUnmap(address, GRANULE));
    launch_store(NULL, address, 1);
    assert_context_lost();
}

ISOLATED_CASE(a_kernel_faults_on_a_mapping_without_access, true)
{
    fixture_start(NULL);
    CUdeviceptr address = new_reservation(GRANULE);
    assert_cuda(
        cuMemMap(address, GRANULE, 0, new_physical(CU_MEM_LOCATION_TYPE_DEVICE, GRANULE), 0));
    launch_store(NULL, address, 1);
    assert_context_lost();
}

ISOLATED_CASE(peer_access_does_not_cover_mapped_memory, emulated)
{
    fixture_start(NULL);
    CUdeviceptr granted = new_mapped(CU_MEM_LOCATION_TYPE_DEVICE);
    CUdeviceptr withheld = new_mapped(CU_MEM_LOCATION_TYPE_DEVICE);
    assert_cuda(grant(granted, GRANULE, 1));
    gpu_open(1);
    blend_load();
    assert_cuda(cuCtxEnablePeerAccess(fixture_context, 0));
    launch_store(NULL, granted, 1);
    assert_cuda(cuCtxSynchronize());
    launch_store(NULL, withheld, 1);
    assert_context_lost();
}

ISOLATED_CASE(a_queued_copy_faults_if_its_memory_goes, emulated)
{
    fixture_start(NULL);
    CUdeviceptr address = new_mapped(CU_MEM_LOCATION_TYPE_DEVICE);
    gate_shut(NULL);
    assert_cuda(cuMemcpyDtoDAsync_v2(address, address + 64, 64, NULL));
    assert_cuda(cuMemUnmap(address, GRANULE));
    gate_open();
    assert_context_lost();
}

static _Atomic bool lingering;

/* Writes to its memory until the context is lost, which it sees by a fault on the next access. */
EMU_KERNEL(linger)
{
    CUdeviceptr address = *(const CUdeviceptr *)launch->parameters;
    volatile char *held = emu_write(launch, address, 1);

    for (lingering = true;; usleep(1000)) {
        ++*held;
        emu_read(launch, address, 1);
    }
}

ISOLATED_CASE(unmapping_under_a_running_kernel_loses_the_context_and_not_the_process, emulated)
{
    fixture_start(NULL);
    CUdeviceptr address = new_mapped(CU_MEM_LOCATION_TYPE_DEVICE);
    CUmodule module = gpu_module(PTX_HEADER ".entry linger(.param .u64 address) {}");
    gpu_launch(gpu_function(module, "linger"), NULL, (void *[]){&address});
    while (!lingering)
        usleep(1000);
    assert_cuda(cuMemUnmap(address, GRANULE));
    assert_context_lost();
}

ISOLATED_CASE(a_reset_brings_a_lost_context_back, emulated)
{
    CUdeviceptr address;

    fixture_start(NULL);
    new_memory(EMULATED_HBM);
    launch_store(NULL, new_reservation(GRANULE), 1);
    assert_context_lost();
    assert_cuda(cuDevicePrimaryCtxReset_v2(0));
    assert_refused(cuMemAlloc_v2(&address, 1), CONTEXT_IS_DESTROYED);
    assert_ptr_equal(gpu_open(0), fixture_context);
    new_memory(EMULATED_HBM);
}

static void read_device_memory_from_the_cpu(void)
{
    fixture_start(NULL);
    (void)*(volatile char *)new_memory(GRANULE);
}

TEST_CASE(the_cpu_cannot_touch_device_memory)
{
    int status = status_of(read_device_memory_from_the_cpu);

    assert_true(WIFSIGNALED(status));
    assert_int_equal(WTERMSIG(status), SIGSEGV);
}

/* ---- The emulator's settings ---- */

ISOLATED_CASE(calls_fail_on_request, emulated)
{
    CUdeviceptr address;
    size_t bytes;

    setenv("TSEMU_FAIL", "cuMemAlloc:2-3:2,cuDeviceTotalMem_v2:2-:999,cuCtxSynchronize:1:700", 1);
    fixture_start(NULL);
    for (int call = 1; call <= 4; call++) {
        assert_int_equal(cuMemAlloc_v2(&address, 1), call == 2 || call == 3 ? 2 : 0);
        assert_int_equal(cuDeviceTotalMem_v2(&bytes, 0), call >= 2 ? 999 : 0);
        assert_int_equal(cuCtxSynchronize(), call == 1 ? 700 : 0);
    }
}

static void start_with_a_bad_rule(void)
{
    setenv("TSEMU_FAIL", "cuMemAlloc:2", 1);
    cuInit(0);
}

TEST_CASE(a_malformed_setting_is_not_ignored)
{
    if (!emulated)
        skip();
    assert_int_equal(WTERMSIG(status_of(start_with_a_bad_rule)), SIGABRT);
}

ISOLATED_CASE(functions_are_hidden_on_request, emulated)
{
    void *function;

    assert_non_null(dlsym(RTLD_DEFAULT, "cuCtxRecordEvent"));
    setenv("TSEMU_HIDE", "cuMemCreate,cuCtxRecordEvent", 1);
    assert_null(dlsym(RTLD_DEFAULT, "cuCtxRecordEvent"));
    assert_cuda(cuGetProcAddress_v2("cuCtxRecordEvent", &function, 13000, 0, NULL));
    assert_null(function);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_works_before_initialisation),
        cmocka_unit_test(a_kernel_faults_on_memory_that_was_unmapped),
        cmocka_unit_test(a_kernel_faults_on_a_mapping_without_access),
        cmocka_unit_test(peer_access_does_not_cover_mapped_memory),
        cmocka_unit_test(a_queued_copy_faults_if_its_memory_goes),
        cmocka_unit_test(unmapping_under_a_running_kernel_loses_the_context_and_not_the_process),
        cmocka_unit_test(a_reset_brings_a_lost_context_back),
        cmocka_unit_test(the_cpu_cannot_touch_device_memory),
        cmocka_unit_test(calls_fail_on_request),
        cmocka_unit_test(a_malformed_setting_is_not_ignored),
        cmocka_unit_test(functions_are_hidden_on_request),
    };
    return cmocka_run_group_tests(tests, identify_driver, NULL);
}
