/* What the hooks for graphs tell the shim. */
#include "tests/preload/interpose/spy.h"

#include <string.h>

static void graphs_are_announced_first(void **state)
{
    static const char *const names[] = {"cuStreamBeginCapture",
                                        "cuStreamBeginCapture_v2_ptsz",
                                        "cuStreamBeginCaptureToGraph",
                                        "cuGraphInstantiate",
                                        "cuGraphInstantiate_v2",
                                        "cuGraphInstantiateWithFlags",
                                        "cuGraphInstantiateWithParams",
                                        "cuGraphUpload",
                                        "cuGraphLaunch_ptsz"};

    (void)state;
    for (size_t n = 0; n < sizeof names / sizeof *names; n++) {
        spy.graphs = TS_OK;
        assert_int_equal(CALL(names[n], 0), CUDA_SUCCESS);
        assert_story("graphs; driver");
        spy.graphs = TS_FULL;
        assert_int_equal(CALL(names[n], 0), CUDA_ERROR_OUT_OF_MEMORY);
        assert_story("graphs");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        spy_test(graphs_are_announced_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
