/* Our declarations of the CUDA driver's ABI against the vendor's, where a toolkit is installed. */
#include "tests/support/child.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { NO_TOOLKIT = 77 };

static void compare(struct child *child, const char *what)
{
    child_run(child, .argv = STRINGS("bash", "tests/preload/interpose/compare-abi.sh", what,
                                     child->scratch));
    if (child->status == NO_TOOLKIT) {
        print_message("%s", child->err);
        skip();
    }
    child_assert_status(child, 0);
}

static void sizes_offsets_and_constants_match(void **state)
{
    compare(*state, "layouts");
}

static void prototypes_match(void **state)
{
    compare(*state, "prototypes");
}

static void hooks_cover_the_drivers_exports(void **state)
{
    compare(*state, "names");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(sizes_offsets_and_constants_match, child_setup,
                                        child_teardown),
        cmocka_unit_test_setup_teardown(prototypes_match, child_setup, child_teardown),
        cmocka_unit_test_setup_teardown(hooks_cover_the_drivers_exports, child_setup,
                                        child_teardown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
