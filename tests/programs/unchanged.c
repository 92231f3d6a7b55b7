/* Scenarios: memory that leaves HBM as it came, or very nearly so. */
#include "tests/emu/digest.h"
#include "tests/programs/common/scenario.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* They take half as much again as a device of 32 MiB. */
enum { WEIGHTS = 12, WEIGHT_BYTES = 4 << 20, ROUNDS_TO_SETTLE = 5 };

static struct tensor weights[WEIGHTS], sum;

static void make_weights(void)
{
    framework_start();
    sum = filled_tensor(4096);
    for (int i = 0; i < WEIGHTS; i++)
        weights[i] = filled_tensor(WEIGHT_BYTES);
}

/* `before` may be NULL. */
static void use_weights(unsigned rounds, void (*before)(struct tensor))
{
    while (rounds--) {
        for (int i = 0; i < WEIGHTS; i++) {
            if (before)
                before(weights[i]);
            stir(sum, weights[i]);
            tick(4);
        }
        read_back(sum);
        /* As a program does between two tokens. The kernel is loaded only on an idle device. */
        usleep(2000);
    }
}

static void read_weights_back(void)
{
    for (int i = 0; i < WEIGHTS; i++)
        read_back(weights[i]);
}

/* Argument: rounds. */
static void reading(void)
{
    make_weights();
    use_weights(argument(0), NULL);
    read_weights_back();
}

static void rewrite(struct tensor weight)
{
    stir(weight, sum);
}

/* Argument: rounds. */
static void writing(void)
{
    make_weights();
    use_weights(argument(0), rewrite);
    read_weights_back();
}

static void change_a_little(struct tensor weight)
{
    static uint64_t count;
    uint64_t first_or_last = (weight.words - 1) * (++count / 4 % 2);
    uint64_t word = count % 4 ? count * 0x9e3779b9 % weight.words : first_or_last;
    struct tensor part = {weight.address + word * sizeof word, 1};

    if (count % 3 == 0)
        CHECK(cuMemsetD8Async(part.address + count % sizeof word, (uint8_t)count, 1, NULL));
    else if (count % 3 == 1)
        CHECK(cuMemcpyHtoD_v2(part.address, &count, sizeof count));
    else
        stir(part, sum);
}

static void small_changes(void)
{
    make_weights();
    for (int i = 0; i < 3; i++) {
        use_weights(ROUNDS_TO_SETTLE, NULL);
        use_weights(1, change_a_little);
    }
    use_weights(2, NULL);
    read_weights_back();
}

/* The new tensors get the old ones' addresses, and then the tiers are filled to the brim. */
static void replacing(void)
{
    make_weights();
    use_weights(ROUNDS_TO_SETTLE + 2, NULL);
    for (int i = 0; i < WEIGHTS; i++) {
        tensor_free(&weights[i], NULL);
        weights[i] = filled_tensor(WEIGHT_BYTES);
    }
    use_weights(ROUNDS_TO_SETTLE, NULL);
    for (unsigned i = 0; i < argument(0); i++) {
        stir(sum, filled_tensor(WEIGHT_BYTES));
        let_windows_pass();
    }
    use_weights(2, NULL);
    read_weights_back();
}

/* ---- A kernel that misbehaves ---- */

enum ailment { HEALTHY, MISCOMPILED, SILENT, HALF_DONE, LATE };

static _Atomic enum ailment ailment;

EMU_KERNEL(ts_digest)
{
    const struct ts_digest_order *order = launch->parameters;
    uint64_t blocks = launch->threads / TS_DIGEST_LANES;

    if (ailment == LATE)
        usleep(600 * 1000);
    if (ailment == MISCOMPILED) {
        struct ts_digest_part *parts = emu_digest(launch, 0);

        for (uint64_t i = 0; i < blocks; i++)
            parts[i] = (struct ts_digest_part){.seal = order->serial};
    } else {
        emu_digest(launch, ailment == SILENT ? 0 : ailment == HALF_DONE ? blocks / 2 : blocks);
    }
}

/* Argument: the rounds before it sets in. */
static void ail(enum ailment which)
{
    make_weights();
    use_weights(argument(0), NULL);
    ailment = which;
    use_weights(3, change_a_little);
    ailment = HEALTHY;
    use_weights(2, NULL);
    read_weights_back();
    for (int i = 0; i < WEIGHTS; i++)
        tensor_free(&weights[i], NULL);
}

static void miscompiled(void)
{
    ail(MISCOMPILED);
}

static void silent(void)
{
    ail(SILENT);
}

static void half_done(void)
{
    ail(HALF_DONE);
}

static void late(void)
{
    ail(LATE);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(reading),     SCENARIO(writing), SCENARIO(small_changes), SCENARIO(replacing),
        SCENARIO(miscompiled), SCENARIO(silent),  SCENARIO(half_done),     SCENARIO(late),
    };

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
