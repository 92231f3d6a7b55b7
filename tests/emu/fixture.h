/* Shared by the emulated device's conformance tests. They link to libcuda.so.1 by name, so the same
 * binaries check the real driver: that is what keeps the emulator honest. */
#ifndef TS_TESTS_EMU_FIXTURE_H
#define TS_TESTS_EMU_FIXTURE_H

#include "tests/programs/common/blend.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define GRANULE (2 * MIB)
#define EMULATED_HBM (64 * MIB)

#define assert_cuda(call) assert_int_equal(call, CUDA_SUCCESS)
#define assert_refused(call, error) assert_int_equal(call, CUDA_ERROR_##error)

/* A case that starts with fixture_context current, and may leave the gate shut if it fails. */
#define DEVICE_TEST(name) cmocka_unit_test_teardown(name, fixture_tidy)
#define TEST_CASE(name) static void name(__attribute__((unused)) void **state)

extern CUcontext fixture_context; /* device 0's primary one */

/* The group's setup. The emulator gets two devices of EMULATED_HBM. */
int fixture_start(void **state);
int fixture_tidy(void **state);

bool on_emulator(void);
/* These skip the running case. */
void need_emulator(void);
void need_two_devices(void);

/* Holds back whatever the stream is given next, until gate_open. */
void gate_shut(CUstream stream);
void gate_open(void);

CUstream new_stream(unsigned flags);
CUevent new_event(void);
CUdeviceptr new_memory(size_t bytes);
CUmemGenericAllocationHandle new_physical(CUmemLocationType type, size_t bytes);
CUdeviceptr new_reservation(size_t bytes);
CUresult grant(CUdeviceptr address, size_t bytes, int device);
/* One granule that device 0 may use, which lasts until free_mapped. */
CUdeviceptr new_mapped(CUmemLocationType type);
void free_mapped(CUdeviceptr address);

/* Through the legacy stream. */
uint32_t read_word(CUdeviceptr address);
/* Launches a kernel that sets the 64-bit word at `address` to `value`. */
void launch_store(CUstream stream, CUdeviceptr address, uint64_t value);

#endif
