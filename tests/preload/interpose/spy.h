/* Stands in for the shim below the hooks, and notes what they tell it. Below the hooks on the
 * other side is the mock driver. */
#ifndef TS_TESTS_INTERPOSE_SPY_H
#define TS_TESTS_INTERPOSE_SPY_H

#include "shim/shim.h"
#include "tests/preload/interpose/mock.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* The one allocation that the spy calls its own, on device 1. */
#define SPY_ADDRESS UINT64_C(0x400000000000)
enum { SPY_BYTES = 5000000, SPY_ID = 9 };

struct spy {
    /* Set by tests. */
    bool started;
    enum ts_status allocate, begin, escape;
    int room; /* how often ts_make_room succeeds */

    /* A line for each call but ts_enter, ts_leave and ts_find_allocation. The call of the driver
     * that is named here appears too, as "driver". */
    const char *watched;
    char story[1024];
    unsigned told;
    int depth;

    struct ts_work work; /* the latest; its arrays are those below */
    struct ts_span spans[8];
    struct ts_copy copies[2];
};

extern struct spy spy;
extern struct mock *mock;

/* cmocka fixtures. Each test starts with tiershim started, and context 0 current. */
int spy_setup(void **state);
int spy_teardown(void **state);
#define spy_test(name) cmocka_unit_test_setup_teardown(name, spy_setup, spy_teardown)

/* Starts a new story, and calls the hook of that name. */
CUresult spy_call(const char *name, const uintptr_t word[MOCK_WORDS]);
#define CALL(name, ...) spy_call(name, WORDS(__VA_ARGS__))

/* Adds a line to the story. */
void tell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes the driver's functions that start with `prefix` fail; always, if `times` is negative. */
void spy_fail(const char *prefix, CUresult result, int times);

#define assert_story(text) assert_string_equal(spy.story, text)
#define assert_span(span, expected_address, expected_bytes) \
    do {                                                    \
        assert_int_equal((span).address, expected_address); \
        assert_int_equal((span).bytes, expected_bytes);     \
    } while (0)

#endif
