/* The plan's traffic when a made-up training job resumes after an evaluation or a checkpoint. */
#include "tests/support/replay.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

/* Each tensor fills one unit. A layer has a weight, optimizer state and an activation. */
enum { LAYERS = 60, CAPACITY = 150, OVERFLOW = 3 * LAYERS - CAPACITY };

#define WEIGHT(layer) REPLAY_SLOT(layer)
#define STATE(layer) REPLAY_SLOT(LAYERS + (layer))
#define ACTIVATION(layer) REPLAY_SLOT(2 * LAYERS + (layer))
#define WORKSPACE REPLAY_SLOT(3 * LAYERS)

/* This share of the layers takes one launch more, as when other lengths pick other kernels. */
#define VARYING_PERCENT 10

static unsigned launches_per_layer, seed;

static void use(struct replay *replay, uint64_t address, unsigned times)
{
    for (unsigned i = 0; i < times; i++) {
        replay_name(replay, address);
        replay_launch(replay);
    }
}

static void create(struct replay *replay, uint64_t address)
{
    replay_tensor(replay, address, TS_UNIT_BYTES);
    use(replay, address, 1);
}

static void destroy(struct replay *replay, uint64_t address)
{
    replay_tensor(replay, address, -(int64_t)TS_UNIT_BYTES);
}

static void compute(struct replay *replay, unsigned layer)
{
    use(replay, WEIGHT(layer), 1);
    use(replay, WORKSPACE, 1);
    use(replay, ACTIVATION(layer), launches_per_layer + (rand_r(&seed) % 100 < VARYING_PERCENT));
}

/* Returns the units that it loaded. As in PyTorch, the first step creates the optimizer's state. */
static uint64_t train(struct replay *replay, bool is_first)
{
    replay_take_figures(replay);
    for (unsigned layer = 0; layer < LAYERS; layer++) {
        create(replay, ACTIVATION(layer));
        compute(replay, layer);
    }
    for (unsigned layer = LAYERS; layer-- > 0;) {
        compute(replay, layer);
        destroy(replay, ACTIVATION(layer));
    }
    for (unsigned layer = 0; is_first && layer < LAYERS; layer++)
        create(replay, STATE(layer));
    for (unsigned layer = 0; layer < LAYERS; layer++) {
        replay_name(replay, WEIGHT(layer));
        use(replay, STATE(layer), 4);
    }
    return replay_take_figures(replay).loaded / TS_UNIT_BYTES;
}

static void evaluate(struct replay *replay)
{
    for (unsigned batch = 0; batch < 3; batch++)
        for (unsigned layer = 0; layer < LAYERS; layer++) {
            create(replay, ACTIVATION(layer));
            compute(replay, layer);
            destroy(replay, ACTIVATION(layer));
        }
}

/* It reads the weights, then the state in the order of its creation, and so resembles only the
 * job's first step. */
static void save(struct replay *replay)
{
    replay_sweep(replay, 0, 2 * LAYERS);
}

static void evaluate_and_save(struct replay *replay)
{
    evaluate(replay);
    save(replay);
}

/* After the first `costly_steps`, a step loads only its overflow and the plan's margin. */
static void assert_resumes(void (*interlude)(struct replay *), unsigned steps_between,
                           unsigned costly_steps)
{
    struct replay *replay = replay_new(CAPACITY * TS_UNIT_BYTES);

    seed = 1;
    for (unsigned i = 0; i <= 3 * LAYERS; i++)
        replay_allocate(replay, REPLAY_SLOT(i), TS_UNIT_BYTES);
    create(replay, WORKSPACE);
    for (unsigned layer = 0; layer < LAYERS; layer++)
        create(replay, WEIGHT(layer));
    for (unsigned step = 0; step < steps_between; step++)
        train(replay, step == 0);
    for (unsigned round = 0; round < 2; round++) {
        interlude(replay);
        for (unsigned step = 0; step < steps_between; step++)
            assert_in_range(train(replay, false), OVERFLOW / 2,
                            step < costly_steps ? 2 * LAYERS : OVERFLOW * 4 / 3);
    }
    replay_free(replay);
}

static void assert_each_resumes(unsigned launches, unsigned costly_steps)
{
    launches_per_layer = launches;
    for (unsigned steps_between = 10; steps_between <= 40; steps_between += 30) {
        assert_resumes(evaluate, steps_between, costly_steps);
        assert_resumes(save, steps_between, costly_steps);
        assert_resumes(evaluate_and_save, steps_between, costly_steps);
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
