/* The pause after a release, against made-up drivers on a made-up clock. */
#include "policy/amounts.h"
#include "policy/scrubbing.h"
#include "shim/thread.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { REQUESTS = 5000, LANES = 2 };

struct driver {
    uint64_t request_ns, wipe_ns;
    int disturbed_per_mille; /* of all requests, which stall whenever they come */
};

struct cost {
    unsigned stalls;
    uint64_t mean_pause;
};

/* Each request follows a release, as soon as it may. */
static struct cost churn(struct ts_scrubbing *scrubbing, struct driver driver)
{
    uint64_t now = scrubbing->released + TS_MS(1000), paused = 0;
    unsigned stalls = 0, seed = 1;

    for (unsigned i = 0; i < 100; i++, now += driver.request_ns)
        ts_scrubbing_note(scrubbing, LANES, now, driver.request_ns);
    for (unsigned i = 0; i < REQUESTS; i++) {
        scrubbing->released = now;

        uint64_t began = ts_max(now, ts_scrubbing_ends(scrubbing, LANES));
        bool stalled =
            began < now + driver.wipe_ns || rand_r(&seed) % 1000 < driver.disturbed_per_mille;
        uint64_t took = driver.request_ns + (stalled ? TS_MS(6) : 0);

        ts_scrubbing_note(scrubbing, LANES, began, took);
        stalls += stalled;
        paused += began - now;
        now = began + took;
    }
    return (struct cost){stalls, paused / REQUESTS};
}

static void the_pause_settles_just_above_the_wipe(void **state)
{
    (void)state;
    for (uint64_t wipe = TS_US(40); wipe < TS_MS(2); wipe *= 3) {
        struct ts_scrubbing scrubbing = {0};
        struct cost cost = churn(&scrubbing, (struct driver){TS_US(50), wipe, 0});

        assert_in_range(cost.stalls, 1, REQUESTS / 80);
        assert_in_range(cost.mean_pause, wipe, wipe * 5 / 4 + TS_US(50));
        assert_int_equal(ts_scrubbing_ends(&scrubbing, LANES + 1), scrubbing.released);
        assert_int_equal(ts_scrubbing_is_slow(&scrubbing, LANES), wipe >= TS_US(360));
    }
}

static void it_ends_when_the_stalls_do(void **state)
{
    struct ts_scrubbing scrubbing = {0};

    (void)state;
    churn(&scrubbing, (struct driver){TS_US(50), TS_MS(1), 0});
    churn(&scrubbing, (struct driver){TS_US(50), 0, 0});
    assert_int_equal(ts_scrubbing_ends(&scrubbing, LANES), scrubbing.released);
}

static void a_slow_driver_gets_none_and_a_busy_machine_little(void **state)
{
    (void)state;
    assert_int_equal(churn(&(struct ts_scrubbing){0}, (struct driver){TS_MS(9), 0, 0}).mean_pause,
                     0);
    assert_in_range(churn(&(struct ts_scrubbing){0}, (struct driver){TS_US(50), 0, 2}).mean_pause,
                    1, TS_US(150));
}

static void it_is_bounded_where_waiting_is_no_help(void **state)
{
    (void)state;
    assert_in_range(
        churn(&(struct ts_scrubbing){0}, (struct driver){TS_US(50), TS_MS(100), 0}).mean_pause,
        TS_MS(1), TS_MS(3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_pause_settles_just_above_the_wipe),
        cmocka_unit_test(it_ends_when_the_stalls_do),
        cmocka_unit_test(a_slow_driver_gets_none_and_a_busy_machine_little),
        cmocka_unit_test(it_is_bounded_where_waiting_is_no_help),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
