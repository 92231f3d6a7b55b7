/* The forecast of a made-up training job whose launches carry stale pointers to live tensors. */
#include "tests/support/training.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define LEARNING_STEPS 4
#define STEPS 24

static const struct ts_forecast *learn(struct training *job, unsigned accumulated)
{
    *job =
        (struct training){.launches_per_layer = 40, .accumulated = accumulated, .autocast = true};
    training_begin(job);
    while (job->steps < LEARNING_STEPS)
        training_step(job);

    const struct ts_forecast *forecast = &job->replay->planner.ledger.queues.forecast;

    assert_int_equal(forecast->birth_lag, (accumulated + 1) * LAYERS);
    return forecast;
}

static void assert_undisturbed(unsigned accumulated, void (*stray)(struct training *, unsigned))
{
    struct training job;
    const struct ts_forecast *forecast = learn(&job, accumulated);
    const struct ts_forecast learned = *forecast;

    job.in_backward = stray;
    while (job.steps < STEPS) {
        assert_in_range(training_step(&job), OVERFLOW, OVERFLOW * 3 / 2);
        assert_int_equal(forecast->lag, learned.lag);
        assert_int_equal(forecast->epoch, learned.epoch);
    }
    replay_free(job.replay);
}

static void assert_both_undisturbed(void (*stray)(struct training *, unsigned))
{
    assert_undisturbed(0, stray);
    assert_undisturbed(3, stray);
}

static void name_any_weight(struct training *job, unsigned layer)
{
    if (layer % 8 == job->steps % 8)
        replay_name(job->replay, WEIGHT(rand_r(&job->seed) % LAYERS));
}

static void scattered_ones_do_not_outvote_the_period(void **state)
{
    (void)state;
    assert_both_undisturbed(name_any_weight);
}

/* Less often than a workspace, which has no say anyway. */
static void name_a_few_weights_again_and_again(struct training *job, unsigned layer)
{
    if (layer % 10 < 5)
        replay_name(job->replay, WEIGHT((job->steps * 5 + layer % 10) % LAYERS));
}

static void each_that_lasts_a_whole_pass_counts_once(void **state)
{
    (void)state;
    assert_both_undisturbed(name_a_few_weights_again_and_again);
}

static void name_six_weights_at_once(struct training *job, unsigned layer)
{
    for (unsigned i = 0; layer == job->steps && i < 6; i++)
        replay_name(job->replay, WEIGHT((job->steps * 6 + i) % LAYERS));
}

static void those_of_one_launch_count_once(void **state)
{
    (void)state;
    assert_both_undisturbed(name_six_weights_at_once);
}

static void name_a_pair_a_layer_earlier_in_each_step(struct training *job, unsigned layer)
{
    if (layer == job->steps) {
        replay_name(job->replay, WEIGHT(0));
        replay_name(job->replay, WEIGHT(1));
    }
}

static void those_that_move_between_layers_do_not_drag_the_cursor(void **state)
{
    (void)state;
    assert_both_undisturbed(name_a_pair_a_layer_earlier_in_each_step);
}

static void assert_noticed(void (*change)(struct training *, unsigned))
{
    struct training job;
    const struct ts_forecast *forecast = learn(&job, 0);
    uint64_t epoch = forecast->epoch;

    job.in_backward = change;
    training_step(&job);
    assert_int_not_equal(forecast->epoch, epoch);
    replay_free(job.replay);
}

static void use_ten_weights_in_turn(struct training *job, unsigned layer)
{
    if (layer == LAYERS / 2)
        replay_sweep(job->replay, 0, 10);
}

static void name_another_weight_in_each_layer(struct training *job, unsigned layer)
{
    replay_name(job->replay, WEIGHT(layer));
}

static void a_real_change_is_not_taken_for_them(void **state)
{
    (void)state;
    assert_noticed(use_ten_weights_in_turn);
    assert_noticed(name_another_weight_in_each_layer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scattered_ones_do_not_outvote_the_period),
        cmocka_unit_test(each_that_lasts_a_whole_pass_counts_once),
        cmocka_unit_test(those_of_one_launch_count_once),
        cmocka_unit_test(those_that_move_between_layers_do_not_drag_the_cursor),
        cmocka_unit_test(a_real_change_is_not_taken_for_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
