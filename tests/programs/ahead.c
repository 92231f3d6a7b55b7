/* Scenarios: an optimizer that comes back to its state before that leaves HBM. */
#include "tests/emu/digest.h"
#include "tests/programs/common/scenario.h"

#include <stdatomic.h>
#include <unistd.h>

/* A device of 64 MiB holds the first kind and only part of the second. */
enum { FIRSTS = 4, SECONDS = 14, STATE_BYTES = 4 << 20 };

static struct tensor firsts[FIRSTS], seconds[SECONDS], sum;
static unsigned step;

/* The pause is for the mover, which a busy machine may not have run. */
static void pass_over(struct tensor *tensors, int count, void (*use)(struct tensor))
{
    for (int i = 0; i < count; i++) {
        use(tensors[i]);
        tick(4);
        CHECK(cuCtxSynchronize());
        usleep(1000);
    }
}

static void change_a_word(struct tensor tensor)
{
    static uint64_t count;
    uint64_t word = ++count * 0x9e3779b9 % tensor.words;

    stir((struct tensor){tensor.address + word * sizeof word, 1}, sum);
}

/* Argument: steps. `trouble` may be NULL, and is on while the first kind is idle in odd steps. */
static void train(void (*last_use)(struct tensor), void (*trouble)(bool is_on))
{
    framework_start();
    sum = filled_tensor(4096);
    for (int i = 0; i < FIRSTS + SECONDS; i++) {
        *(i < FIRSTS ? &firsts[i] : &seconds[i - FIRSTS]) = filled_tensor(STATE_BYTES);
        let_windows_pass();
    }
    for (step = 0; step < argument(0); step++) {
        page_out_victims();
        pass_over(firsts, FIRSTS, change_a_word);
        if (trouble)
            trouble(step % 2);
        pass_over(seconds, SECONDS, change_a_word);
        if (trouble)
            trouble(false);
        pass_over(firsts, FIRSTS, last_use);
        let_windows_pass();
    }
    page_out_victims();
    pass_over(firsts, FIRSTS, read_back);
    pass_over(seconds, SECONDS, read_back);
}

static void reads_last(void)
{
    train(touch, NULL);
}

static void writes_last(void)
{
    train(change_a_word, NULL);
}

static void change_now_and_then(struct tensor tensor)
{
    (step % 3 == 2 ? change_a_word : touch)(tensor);
}

static void sometimes_writes_last(void)
{
    train(change_now_and_then, NULL);
}

/* ---- Trouble ---- */

static atomic_bool is_silent;

EMU_KERNEL(ts_digest)
{
    emu_digest(launch, is_silent ? 0 : launch->threads / TS_DIGEST_LANES);
}

static void silence(bool is_on)
{
    is_silent = is_on;
}

static void hashes_go_missing(void)
{
    train(touch, silence);
}

/* Scattered, since it is not known which of the calls are those of writing ahead. */
static void fail_calls(bool is_on)
{
    static const char *const calls[] = {"cuMemUnmap", "cuMemcpyAsync", "cuMemMap"};
    const char *call = calls[step / 2 % COUNT(calls)];
    unsigned first = 1 + step / 2 % 4;
    char rules[128];

    snprintf(rules, sizeof rules, "%s:%u:999,%s:%u:999,%s:%u:999", call, first, call, first + 3,
             call, first + 7);
    emu_probe_fail(is_on ? rules : "");
}

static void calls_fail(void)
{
    train(touch, fail_calls);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {SCENARIO(reads_last), SCENARIO(writes_last),
                                         SCENARIO(sometimes_writes_last),
                                         SCENARIO(hashes_go_missing), SCENARIO(calls_fail)};

    return scenario_main(argc, argv, scenarios, COUNT(scenarios));
}
