/* Seeded mutations of the example policies, held to the invariants that `make fuzz` uses too. */
#include "config/options.h"
#include "config/read_file.h"
#include "tests/programs/common/random.h"
#include "tests/support/paging.h"
#include "tests/support/settings_invariants.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* The parser has no threads, and ThreadSanitizer makes it ten times slower. */
#ifdef __SANITIZE_THREAD__
#define INPUTS 200
#else
#define INPUTS 2000
#endif

enum { MOST_BYTES = 4096, MOST_MUTATIONS = 4, MOST_SAMPLES = 32 };

struct input {
    char bytes[MOST_BYTES];
    size_t size;
};

struct fuzzer {
    uint64_t random;
    struct input samples[MOST_SAMPLES], input;
    size_t sample_count;
};

/* Separated by bars. */
static const char tokens[] =
    "\n|\r|\r\n| |\t|=|:|#|;| #| ;|[|]|\"|'|,|-|.|+|%|%%|%q{|}|$|~|/|(|0|9|63|64|1023|1024|K|MiB|T|"
    "b|100|99.9999999|0.0000001|16777215.99999999999T|18446744073709551615|18446744073709551616|"
    "auto|real|host|hbm|cpu|gdr-host|\n[tiershim]\n|\n[rule x]\n|\x1a|\x1b|\x7f|\x93|\xff\xfe|"
    "\xed\xa0\x80|\ufeff|\u00a0|\u200b|\u201c|\u2019|\u00bb|\u2212|\uff1d|\uff11|\uff03|\uff02|"
    "\uff3d|\uff00|\U0001f600|";

static size_t below(struct fuzzer *fuzzer, size_t bound)
{
    return random_below(&fuzzer->random, bound);
}

/* Replaces `removed` bytes at `at`, unless the result would be too long. */
static void splice(struct input *input, size_t at, size_t removed, const char *bytes, size_t size)
{
    removed = removed < input->size - at ? removed : input->size - at;
    if (input->size - removed + size > MOST_BYTES)
        return;
    memmove(input->bytes + at + size, input->bytes + at + removed, input->size - at - removed);
    memcpy(input->bytes + at, bytes, size);
    input->size += size - removed;
}

/* The part of `bytes` around a random place, up to and including the next separator. */
static const char *random_part(struct fuzzer *fuzzer, const char *bytes, size_t size,
                               char separator, size_t *length)
{
    const char *before = memrchr(bytes, separator, below(fuzzer, size + 1));
    const char *start = before ? before + 1 : bytes;
    const char *end = memchr(start, separator, (size_t)(bytes + size - start));

    *length = (size_t)((end ? end + 1 : bytes + size) - start);
    return start;
}

static void mutate(struct fuzzer *fuzzer)
{
    struct input *input = &fuzzer->input;
    const struct input *donor = &fuzzer->samples[below(fuzzer, fuzzer->sample_count)];
    size_t line_length, length, token_length, at = below(fuzzer, input->size + 1);
    size_t line = random_part(fuzzer, input->bytes, input->size, '\n', &line_length) - input->bytes;
    const char *other_line = random_part(fuzzer, donor->bytes, donor->size, '\n', &length);
    const char *token = random_part(fuzzer, tokens, sizeof tokens - 2, '|', &token_length);
    const char *equals = memchr(input->bytes + line, '=', line_length);
    char run[300];

    token_length -= token_length && token[token_length - 1] == '|';
    switch (below(fuzzer, 9)) {
    case 0:
        splice(input, at, 1, &(char){(char)below(fuzzer, 256)}, 1);
        break;
    case 1:
        splice(input, at, below(fuzzer, 8), token, token_length);
        break;
    case 2:
        splice(input, line, line_length, "", 0);
        break;
    case 3:
        splice(input, line, 0, other_line, length);
        break;
    case 4:
        memset(run, at < input->size ? input->bytes[at] : '9', sizeof run);
        splice(input, at, 0, run, below(fuzzer, sizeof run));
        break;
    case 5:
        input->size = at;
        break;
    case 6:
        /* One more digit turns most numbers into others that are near a limit. */
        while (at < input->size && !isdigit((unsigned char)input->bytes[at]))
            at++;
        splice(input, at, 0, &(char){(char)('0' + below(fuzzer, 10))}, 1);
        break;
    default:
        if (equals) {
            at = (size_t)(equals - input->bytes) + 1;
            splice(input, at + below(fuzzer, line + line_length - at + 1), below(fuzzer, 3), token,
                   token_length);
        }
    }
}

/* As UTF-16 or UTF-32, of either byte order. */
static void widen(struct fuzzer *fuzzer)
{
    const struct input narrow = fuzzer->input;
    size_t width = 2 << below(fuzzer, 2), low_byte = below(fuzzer, 2) * (width - 1);

    fuzzer->input = (struct input){0};
    for (size_t i = 0; i < narrow.size && (i + 1) * width <= MOST_BYTES; i++) {
        fuzzer->input.bytes[i * width + low_byte] = narrow.bytes[i];
        fuzzer->input.size += width;
    }
}

static void read_samples(struct fuzzer *fuzzer)
{
    glob_t found;

    assert_int_equal(glob("{config/examples,tests/fuzz/seeds}/*.conf", GLOB_BRACE, NULL, &found),
                     0);
    assert_in_range(found.gl_pathc, 1, MOST_SAMPLES);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct settings_tally tally = {0};
        struct ts_cause cause;
        char *bytes;
        size_t size;

        assert_true(ts_read_file(found.gl_pathv[i], &bytes, &size, &cause));
        splice(&fuzzer->samples[fuzzer->sample_count++], 0, 0, bytes, size);
        assert_null(settings_broken_invariant(bytes, size, &tally));
        assert_true(tally.files_read > 0);
        free(bytes);
    }
    globfree(&found);
}

static void show(const struct input *input)
{
    for (size_t i = 0; i < input->size; i++) {
        unsigned char byte = (unsigned char)input->bytes[i];

        fprintf(stderr, byte == '\n' || (byte >= ' ' && byte <= '~') ? "%c" : "\\x%02x", byte);
    }
    fputc('\n', stderr);
}

static void mutated_settings_are_used_or_refused_cleanly(void **state)
{
    static struct fuzzer fuzzer;
    struct settings_tally tally = {0};

    (void)state;
    read_samples(&fuzzer);
    for (int i = 0; i < INPUTS; i++) {
        fuzzer.input = fuzzer.samples[below(&fuzzer, fuzzer.sample_count)];
        for (size_t left = 1 + below(&fuzzer, MOST_MUTATIONS); left; left--)
            mutate(&fuzzer);
        if (!below(&fuzzer, 8)) {
            widen(&fuzzer);
            if (below(&fuzzer, 2))
                mutate(&fuzzer);
        }

        const char *broken =
            settings_broken_invariant(fuzzer.input.bytes, fuzzer.input.size, &tally);
        if (broken) {
            show(&fuzzer.input);
            fail_msg("not true of input %d, above: %s", i, broken);
        }
    }

    /* Mutations that spoiled every input, or none, would test little. */
    assert_true(tally.files_read > INPUTS / 4);
    assert_true(tally.files_ignored > INPUTS / 4);
    assert_true(tally.rules > INPUTS / 4);
    assert_true(tally.variables_set > INPUTS / 4);
    assert_true(tally.variables_refused > INPUTS / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mutated_settings_are_used_or_refused_cleanly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
