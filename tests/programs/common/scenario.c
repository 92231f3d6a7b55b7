#include "tests/programs/common/scenario.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAST_THE_WINDOW = 12, FIRST_ARGUMENT = 2 };

const struct tensor nothing;

static char **arguments;
static size_t arguments_given;
static struct tensor ticker;
static uint64_t salt, hash;

int scenario_main(int argc, char **argv, const struct scenario *scenarios, size_t count)
{
    if (!emu_probe_place)
        die(EXIT_NO_DEVICE, "scenarios need the emulated device");
    for (size_t i = 0; i < count && argc >= FIRST_ARGUMENT; i++) {
        if (strcmp(argv[1], scenarios[i].name) != 0)
            continue;
        arguments = argv + FIRST_ARGUMENT;
        arguments_given = (size_t)argc - FIRST_ARGUMENT;
        gpu_open(0);
        blend_load();
        scenarios[i].run();
        print_hash();
        return 0;
    }
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "  %s\n", scenarios[i].name);
    die(EXIT_USAGE, "these are the scenarios");
}

size_t argument_count(void)
{
    return arguments_given;
}

bool has_argument(const char *word)
{
    for (size_t i = 0; i < arguments_given; i++)
        if (strcmp(arguments[i], word) == 0)
            return true;
    return false;
}

unsigned argument(size_t index)
{
    char *end = NULL;
    unsigned long value = index < arguments_given ? strtoul(arguments[index], &end, 10) : 0;

    if (!end || end == arguments[index] || *end)
        die(EXIT_USAGE, "the scenario needs a number as its argument %zu", index + 1);
    return (unsigned)value;
}

/* ---- Memory ---- */

const struct allocator *framework_start(void)
{
    const struct allocator *allocator =
        tensors_start((struct allocator_settings){.segment_bytes = 2 * MIB, .reports = true});

    ticker = filled_tensor(TICKER_BYTES);
    return allocator;
}

static struct tensor fill(struct tensor tensor)
{
    blend(NULL, tensor, BLEND_OVERWRITE, nothing, nothing, ++salt << 32);
    return tensor;
}

struct tensor filled_tensor(size_t bytes)
{
    return fill(tensor_new(WORDS(bytes), NULL));
}

struct tensor filled_block(size_t bytes)
{
    struct tensor block = {.words = WORDS(bytes)};

    CHECK(cuMemAlloc_v2(&block.address, bytes));
    return fill(block);
}

void stir(struct tensor out, struct tensor in)
{
    blend(NULL, out, BLEND_UPDATE, in, out, ++salt);
}

void touch(struct tensor tensor)
{
    blend(NULL, tensor, BLEND_UPDATE, nothing, nothing, 0);
}

void tick(unsigned count)
{
    while (count--)
        touch(ticker);
}

void let_windows_pass(void)
{
    tick(PAST_THE_WINDOW);
}

struct tensor crowd_new(void)
{
    return tensor_new(WORDS(CROWD_BYTES), NULL);
}

void page_out_victims(void)
{
    let_windows_pass();
    struct tensor crowd = crowd_new();
    touch(crowd);
    tensor_free(&crowd, NULL);
    let_windows_pass();
}

void keep_a_crowd_hot(void)
{
    struct tensor crowd = crowd_new();

    for (int i = 0; i < 100; i++) {
        touch(crowd);
        tick(1); /* or the ticker would leave, and make room enough */
        usleep(3000);
    }
    tensor_free(&crowd, NULL);
}

struct tensor paged_out_victim(void)
{
    struct tensor victim = filled_tensor(VICTIM_BYTES);

    page_out_victims();
    observe("victim", victim);
    return victim;
}

struct tensor hidden_table(struct tensor target)
{
    struct tensor table = filled_block(sizeof target);
    uint32_t halves[sizeof target / sizeof(uint32_t)];

    memcpy(halves, &target, sizeof target);
    for (size_t i = 0; i < COUNT(halves); i++)
        CHECK(cuMemsetD32Async(table.address + i * sizeof *halves, halves[i], 1, NULL));
    return table;
}

/* ---- Results ---- */

void read_back(struct tensor tensor)
{
    uint64_t *words = malloc(tensor_bytes(tensor));

    if (!words)
        die(EXIT_FAILURE, "no host memory left");
    CHECK(cuMemcpyDtoH_v2(words, tensor.address, tensor_bytes(tensor)));
    blend_words(&hash, 1, BLEND_UPDATE, words, tensor.words, 1);
    free(words);
}

void print_hash(void)
{
    printf("hash %016" PRIx64 "\n", hash);
}

const char *place_of(struct tensor tensor)
{
    static const char *const names[] = {
        [EMU_UNMAPPED] = "unmapped", [EMU_IN_HBM] = "hbm", [EMU_IN_HOST] = "host"};
    enum emu_place first = emu_probe_place(tensor.address);

    for (size_t offset = 0; offset < tensor_bytes(tensor); offset += MIB)
        if (emu_probe_place(tensor.address + offset) != first)
            return "mixed";
    return names[first];
}

void observe(const char *label, struct tensor tensor)
{
    fprintf(stderr, "%s: %s\n", label, place_of(tensor));
}

void use_until_in_hbm(struct tensor tensor)
{
    while (strcmp(place_of(tensor), "hbm") != 0) {
        touch(tensor);
        usleep(1000);
    }
}
