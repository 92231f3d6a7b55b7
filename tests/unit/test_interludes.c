/* The plan's traffic when a made-up training job resumes after an evaluation or a checkpoint. */
#include "tests/support/training.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void evaluate_and_save(struct training *job)
{
    training_evaluate(job);
    training_save(job);
}

/* After the first `costly_steps`, a step loads only its overflow and the plan's margin. */
static void assert_resumes(struct training job, void (*interlude)(struct training *),
                           unsigned steps_between, unsigned costly_steps)
{
    training_begin(&job);
    for (unsigned step = 0; step < steps_between; step++)
        training_step(&job);
    for (unsigned round = 0; round < 2; round++) {
        interlude(&job);
        for (unsigned step = 0; step < steps_between; step++)
            assert_in_range(training_step(&job), OVERFLOW / 2,
                            step < costly_steps ? 2 * LAYERS : OVERFLOW * 4 / 3);
    }
    replay_free(job.replay);
}

static void assert_each_resumes(unsigned launches, unsigned costly_steps)
{
    struct training job = {.launches_per_layer = launches, .varying_percent = 10};

    for (unsigned steps_between = 10; steps_between <= 40; steps_between += 30) {
        assert_resumes(job, training_evaluate, steps_between, costly_steps);
        assert_resumes(job, training_save, steps_between, costly_steps);
        assert_resumes(job, evaluate_and_save, steps_between, costly_steps);
    }
}

static void the_steps_after_an_interlude_load_as_much_as_others(void **state)
{
    (void)state;
    assert_each_resumes(25, 0);
}

/* Its weights come round as quickly as a larger job's workspace. */
static void a_job_with_few_launches_recovers_within_two_steps(void **state)
{
    (void)state;
    assert_each_resumes(2, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_steps_after_an_interlude_load_as_much_as_others),
        cmocka_unit_test(a_job_with_few_launches_recovers_within_two_steps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
