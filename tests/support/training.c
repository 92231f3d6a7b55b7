#include "tests/support/training.h"

#include <stdlib.h>

#define STATE(layer) REPLAY_SLOT(LAYERS + (layer))
#define ACTIVATION(layer) REPLAY_SLOT(2 * LAYERS + (layer))
#define WORKSPACE REPLAY_SLOT(3 * LAYERS)

static void use(struct training *job, uint64_t address, unsigned times)
{
    for (unsigned i = 0; i < times; i++) {
        replay_name(job->replay, address);
        replay_launch(job->replay);
    }
}

static void create(struct training *job, uint64_t address)
{
    replay_tensor(job->replay, address, TS_UNIT_BYTES);
    use(job, address, 1);
}

static void destroy(struct training *job, uint64_t address)
{
    replay_tensor(job->replay, address, -(int64_t)TS_UNIT_BYTES);
}

static unsigned draw_launches(struct training *job)
{
    return job->launches_per_layer + ((unsigned)rand_r(&job->seed) % 100 < job->varying_percent);
}

static void forward(struct training *job, unsigned layer)
{
    create(job, ACTIVATION(layer));
    use(job, WEIGHT(layer), 1);
    use(job, WORKSPACE, 1);
    use(job, ACTIVATION(layer), draw_launches(job));
}

static void backward(struct training *job, unsigned layer)
{
    unsigned launches = draw_launches(job);

    use(job, WEIGHT(layer), !job->autocast);
    use(job, WORKSPACE, 1);
    use(job, ACTIVATION(layer), launches / 2);
    if (job->in_backward)
        job->in_backward(job, layer);
    use(job, ACTIVATION(layer), launches - launches / 2);
    destroy(job, ACTIVATION(layer));
}

void training_begin(struct training *job)
{
    job->replay = replay_new(CAPACITY * TS_UNIT_BYTES);
    job->seed = 1;
    job->steps = 0;
    for (unsigned i = 0; i <= 3 * LAYERS; i++)
        replay_allocate(job->replay, REPLAY_SLOT(i), TS_UNIT_BYTES);
    create(job, WORKSPACE);
    for (unsigned layer = 0; layer < LAYERS; layer++)
        create(job, WEIGHT(layer));
}

uint64_t training_step(struct training *job)
{
    replay_take_figures(job->replay);
    for (unsigned pass = 0; pass <= job->accumulated; pass++) {
        for (unsigned layer = 0; layer < LAYERS; layer++)
            forward(job, layer);
        for (unsigned layer = LAYERS; layer-- > 0;)
            backward(job, layer);
    }
    for (unsigned layer = 0; !job->steps && layer < LAYERS; layer++)
        create(job, STATE(layer));
    for (unsigned layer = 0; layer < LAYERS; layer++) {
        replay_name(job->replay, WEIGHT(layer));
        use(job, STATE(layer), 4);
    }
    job->steps++;
    return replay_take_figures(job->replay).loaded / TS_UNIT_BYTES;
}

void training_evaluate(struct training *job)
{
    for (unsigned batch = 0; batch < 3; batch++)
        for (unsigned layer = 0; layer < LAYERS; layer++) {
            forward(job, layer);
            destroy(job, ACTIVATION(layer));
        }
}

void training_save(struct training *job)
{
    replay_sweep(job->replay, 0, 2 * LAYERS);
}
