/* Policy files as people save them, and as they get them wrong. */
#include "config/policy_file.h"
#include "tests/unit/settings_fixture.h"

#include <glob.h>

/* Apart from its spelling, each variant of this is the same policy with the same line numbers. */
#define CLEAN(end)                                                               \
    "[tiershim]" end "hbm_limit = 1.5G" end "log_dir = l\u00f6gs \U0001f600" end \
    "[rule Big one]" end "min_size = 8M" end "place = cxl, host"

static void assert_is_the_clean_policy(struct settings *s)
{
    assert_string_equal(s->said, "");
    assert_int_equal(s->config.hbm_limit.bytes, TS_MIB(1536));
    assert_string_equal(s->config.log_dir, "l\u00f6gs \U0001f600");
    assert_int_equal(s->config.rules.count, 1);
    const struct ts_rule *rule = s->config.rules.rule;
    assert_string_equal(rule->name, "Big one");
    assert_int_equal(rule->line, 4);
    assert_int_equal(rule->min_size, TS_MIB(8));
    assert_int_equal(rule->place.count, 2);
    assert_int_equal(rule->place.tier[0], TS_TIER_CXL);
    assert_int_equal(rule->place.tier[1], TS_TIER_HOST);
}

static const char *const spellings[] = {
    CLEAN("\n"),
    CLEAN("\r\n") "\r\n\x1a",
    CLEAN("\r") "\r",
    "\ufeff" CLEAN("\n") "\n\n \n",
    CLEAN("  \n \t"),
    CLEAN(" # a = \"b\n"),
    CLEAN("\t; it's [c]\n"),
    CLEAN("\u00a0\u200b\n\u00a0\ufeff"),
    "[ TierShim ]\nHBM-Limit=1.5g#c\nLog Dir: l\u00f6gs \U0001f600\n[RULE  Big "
    "one]#c\nMIN_SIZE\u00a0=\u202f8 MiB;\nPlace\t=\tCXL HOST#c",
    "[tiershim]\nhbm_limit = \"1.5G\"\nlog_dir = 'l\u00f6gs \U0001f600'#c\n[rule \"Big "
    "one\"]\nmin_size = \u201c8M\u201d ; c\nplace = \u2018cxl, host\u2019",
    "\uff3btiershim\uff3d\nhbm_limit\uff1d1.5G\nlog_dir\uff1al\u00f6gs \U0001f600\n[rule Big "
    "one]\nmin_size = 8M\nplace = \uff43\uff58\uff4c\uff0chost",
    /* Windows-1252, but for the one character that it lacks. */
    "[tiershim]\nhbm_limit\xa0= 1.5G\nlog_dir = \x93l\xf6gs \U0001f600\x94\n[rule Big "
    "one]\nmin_size = 8M\nplace = cxl, host",
};

static void every_spelling_reads_alike(void **state)
{
    for (size_t i = 0; i < COUNT(spellings); i++) {
        load_text(*state, spellings[i]);
        assert_is_the_clean_policy(*state);
    }
}

static void assert_reads_in_any_byte_order(struct settings *s, const void *units, size_t size,
                                           size_t width)
{
    char bytes[1024];
    for (size_t flip = 0; flip < width; flip += width - 1) {
        for (size_t i = 0; i < size; i++)
            bytes[i] = ((const char *)units)[i ^ flip];
        load_bytes(s, bytes, size);
        assert_is_the_clean_policy(s);
        load_bytes(s, bytes + width, size - width);
        assert_is_the_clean_policy(s);
        assert_int_equal(load_bytes(s, bytes, size - 1), 1);
        assert_has(s->said, ".conf:6: this is not text");
    }
}

static void wide_encodings_read_with_and_without_a_mark(void **state)
{
    static const uint16_t utf16[] = u"\ufeff" CLEAN("\r\n");
    static const uint32_t utf32[] = U"\ufeff" CLEAN("\n");
    assert_reads_in_any_byte_order(*state, utf16, sizeof utf16 - 2, 2);
    assert_reads_in_any_byte_order(*state, utf32, sizeof utf32 - 4, 4);
}

static void broken_encodings_are_refused(void **state)
{
    struct settings *s = *state;
    static const char with_zero[] = "[tiershim]\nmode = off\0\n";
    static const uint16_t half_a_pair[] = {0xfeff, '\n', '\n', '#', 0xd83d, '\n'};
    assert_int_equal(load_bytes(s, with_zero, sizeof with_zero - 1), 1);
    assert_has(s->said, ".conf:2: this is not text");
    assert_int_equal(load_bytes(s, half_a_pair, sizeof half_a_pair), 1);
    assert_has(s->said, ".conf:3: this is not text");
}

static void nothing_is_cut_short(void **state)
{
    struct settings *s = *state;
    enum { LONG = 100000 };
    char *text;
    assert_true(asprintf(&text, "#%0*d\n[rule %0*d]\n[rule %0*d]\ncaller%*s= %0*d\n", LONG, 0, LONG,
                         1, LONG, 2, LONG, "", LONG, 3) > 0);
    assert_int_equal(load_text(s, text), 0);
    free(text);
    assert_int_equal(s->config.rules.count, 2);
    const struct ts_rule *rule = &s->config.rules.rule[1];
    assert_int_equal(rule->line, 3);
    assert_string_equal(rule->name + LONG - 2, "02");
    assert_string_equal(rule->caller + LONG - 2, "03");
}

static void comment_marks_can_be_part_of_text(void **state)
{
    struct settings *s = *state;
    assert_int_equal(load_text(s, "[tiershim]\nlog_dir = \"a #1 ;2\" # c\ncxl_dax = it's#1;2 ; c"),
                     0);
    assert_string_equal(s->config.log_dir, "a #1 ;2");
    assert_string_equal(s->config.cxl_dax, "it's#1;2");
}

static void rules_keep_what_was_written(void **state)
{
    struct settings *s = *state;
    assert_int_equal(
        load_text(s, "[rule empty]\n[tiershim]\n[rule full]\nmin_size = 1K\nmax_size = 1K\n"
                     "device = 0, 2-3, 63\nvendor = CUDA\ncaller = *Foo[ab]::bar*\nplace = "
                     "auto\nspill = cxl\n"
                     "[rule zero]\nmin_size = 0\n[tiershim]\n"),
        0);
    assert_int_equal(s->config.rules.count, 3);
    const struct ts_rule *empty = s->config.rules.rule, *full = empty + 1, *zero = empty + 2;
    assert_false(empty->has_size_condition || empty->has_spill || empty->devices || empty->vendor);
    assert_int_equal(empty->max_size, UINT64_MAX);
    assert_true(full->has_size_condition && full->has_spill && zero->has_size_condition);
    assert_int_equal(full->max_size, 1024);
    assert_int_equal(full->devices, 0x800000000000000d);
    assert_string_equal(full->vendor, "cuda");
    assert_string_equal(full->caller, "*Foo[ab]::bar*");
    assert_int_equal(full->place.count, 0);
    assert_int_equal(full->spill.tier[0], TS_TIER_CXL);
}

static void one_mistake_is_one_problem_and_voids_the_file(void **state)
{
    /* Each follows four good lines. */
    static const char *const cases[][2] = {
        {"[tiershim]\nhbm_limit = 1,5G", ":6: hbm_limit: the comma in '1,5G'"},
        {"[tiershim]\r\n\r\nMODE = page", ":7: mode was already set on line 2"},
        {"place = host\nplace = host", ":6: place was already set on line 5"},
        {"[rule A]\nplace = host", ":5: rule 'A' was already defined on line 3"},
        {"min_size = 2G", ":5: min_size (2 GiB, line 5) is above max_size (1 GiB, line 4)"},
        {"min_size = 2G\n[rule b]", ":5: min_size (2 GiB"},
        {"place = auto, host", ":5: place: auto cannot be mixed"},
        {"spill = host;cxl", ":5: spill: 'host;cxl' holds a semicolon"},
        {"place = # later", ":5: place: the value is missing"},
        {"caller = \"a\" b", ":5: caller: the quotes"},
        {"device = 64", ":5: device: '64' is out of range"},
        {"vendor = cdua", "did you mean cuda?"},
        {"plcae = host", ":5: unknown key 'plcae'; did you mean place?"},
        {"colour = red", "[rule NAME] takes min_size, max_size, device"},
        {"hbm_limit = 1G", ":5: hbm_limit does not belong here; move it under [tiershim]"},
        {"[tiershim]\nplace = host", "move it under [rule NAME]"},
        {"[tiershim]\nminsize = 1G", "did you mean min_size, under [rule NAME]?"},
        {"[tiershim]\nexport TIERSHIM_HBM_LIMIT=1G", "did you mean hbm_limit?"},
        {"[tiershim]\npolicy = /other", ":6: policy: your own file cannot name another"},
        {"[teirshim]\nhbm_limit = 1G", ":5: unknown section [teirshim]; did you mean [tiershim]?"},
        {"[rules big]", "did you mean [rule big]?"},
        {"[rule:big]", "did you mean [rule big]?"},
        {"[]", "write [tiershim] or [rule NAME]"},
        {"[rule]", ":5: a rule needs a name"},
        {"[rule b\nmax_size = 1G", ":5: '[rule b' lacks its closing ]"},
        {"[rule b] place = host", ":5: 'place = host' follows the section's name"},
        {"place = host,\n    cxl\n\n", ":6: 'cxl' is not a setting"},
        {"= host", ":5: '= host' is not a setting"},
    };
    struct settings *s = *state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "[tiershim]\nmode = off\n[rule a]\nmax_size = 1G\n%s",
                 cases[i][0]);
        unsigned problems = load_text(s, text);
        assert_has(s->said, cases[i][1]);
        assert_ptr_equal(strstr(s->said, s->user_path), s->said);
        assert_int_equal(problems, 1);
        assert_int_equal(s->config.mode, TS_MODE_AUTO);
        assert_int_equal(s->config.rules.count, 0);
    }
    assert_int_equal(load_text(s, "\nmode = off\ntrace = off"), 1);
    assert_has(s->said, ":2: 'mode' comes before any section; put [tiershim] above it");
}

static void a_flood_of_problems_is_cut_short(void **state)
{
    struct settings *s = *state;
    char text[2 * 50];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = i % 2 ? '\n' : 'x';
    assert_int_equal(load_bytes(s, text, sizeof text), 50);
    assert_has(s->said, ":20: 'x' is not a setting");
    assert_null(strstr(s->said, ":21:"));
    assert_has(s->said, "\nand 30 more\n");
}

static void the_examples_parse(void **state)
{
    struct settings *s = *state;
    glob_t found;
    assert_int_equal(glob("config/examples/*", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        s->inputs.flag[ts_option_index("policy")] = found.gl_pathv[i];
        load(s);
        assert_string_equal(s->said, "");
        assert_int_equal(s->config.user_file, TS_FILE_READ);
    }
    globfree(&found);
}

enum { MUTANT_ROOM = 2048 };

static size_t mutate(char *text, size_t size, unsigned *seed)
{
    static const char *const pieces[] = {
        "\n",
        "\r",
        "=",
        "[",
        "]",
        "\"",
        "\u201d",
        "#",
        ";",
        ",",
        ".",
        "-",
        "%",
        " ",
        "\xff\xfe",
        "\xef\xbc",
        "99999999999999999999",
        "auto",
        "\n[rule x]\n",
        "\n[tiershim]\n",
        "\nmax_size = 9M\n",
        "\nspill = host\n",
        "\ndevice = 1-5\n",
        "\ncxl_nodes = 2\n",
        "\nhost_limit = 99%\n",
        "%q{",
        "$",
    };
    size_t at = (size_t)rand_r(seed) % (size + 1);
    int choice = rand_r(seed) % 4;
    if (choice == 0 && at < size) {
        text[at] = (char)rand_r(seed);
        return size;
    }
    if (choice == 1) {
        size_t cut = (size_t)rand_r(seed) % (size - at + 1) % 24;
        memmove(text + at, text + at + cut, size - at - cut);
        return size - cut;
    }
    const char *piece = pieces[(size_t)rand_r(seed) % COUNT(pieces)];
    size_t length = strlen(piece);
    memmove(text + at + length, text + at, size - at);
    for (size_t i = 0; i < length; i++)
        text[at + i] = piece[i];
    return size + length;
}

static void assert_sound(const struct ts_config *layer)
{
    assert_true(layer->host_limit.percent >= 0 && layer->host_limit.percent <= 100);
    assert_true(!layer->log_dir || (*layer->log_dir && !ts_path_bad_placeholder(layer->log_dir)));
    for (size_t i = 0; i < layer->rules.count; i++) {
        const struct ts_rule *rule = &layer->rules.rule[i];
        assert_true(*rule->name && rule->min_size <= rule->max_size);
        assert_int_equal(rule->has_spill, rule->spill.count > 0);
        unsigned seen = TS_TIER_BIT(TS_TIER_CPU);
        for (unsigned k = 0; k < rule->place.count; k++) {
            assert_false(seen & TS_TIER_BIT(rule->place.tier[k]));
            seen |= TS_TIER_BIT(rule->place.tier[k]);
        }
    }
}

static void assert_located(void *context, const char *text)
{
    (void)context;
    assert_true(strncmp(text, "mutant:", 7) == 0 || strncmp(text, "and ", 4) == 0);
    assert_true(text[0] == 'a' || (text[7] >= '1' && text[7] <= '9'));
    assert_in_range(strlen(text), 1, 400);
    assert_null(strpbrk(text, "\n\r\x1b"));
}

/* Whatever the bytes, the result is a sound policy or problems that each name a line. */
static void mutants_are_read_or_refused(void **state)
{
    (void)state;
    const char *asked = getenv("TS_TEST_MUTANTS");
    unsigned long rounds = asked ? strtoul(asked, NULL, 10) : 20000, accepted = 0;
    unsigned seed = 1;
    for (unsigned long round = 0; round < rounds; round++) {
        char text[MUTANT_ROOM];
        size_t size =
            (size_t)snprintf(text, sizeof text, "%s", spellings[round % COUNT(spellings)]);
        for (int edits = 1 + rand_r(&seed) % 4; edits > 0; edits--)
            size = mutate(text, size, &seed);
        /* An exact copy, so that a sanitizer sees any read past the end. */
        char *bytes = memcpy(malloc(size), text, size);

        struct ts_config layer;
        struct ts_problems problems = {0};
        bool valid = ts_policy_parse(bytes, size, "mutant", TS_FROM_USER_FILE, &layer, &problems);
        assert_int_equal(valid, ts_problems_report(&problems, assert_located, NULL) == 0);
        if (valid)
            assert_sound(&layer);
        accepted += valid;
        ts_config_free(&layer);
        free(bytes);
    }
    assert_in_range(accepted, rounds / 20, rounds - rounds / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTINGS_TEST(every_spelling_reads_alike),
        SETTINGS_TEST(wide_encodings_read_with_and_without_a_mark),
        SETTINGS_TEST(broken_encodings_are_refused),
        SETTINGS_TEST(nothing_is_cut_short),
        SETTINGS_TEST(comment_marks_can_be_part_of_text),
        SETTINGS_TEST(rules_keep_what_was_written),
        SETTINGS_TEST(one_mistake_is_one_problem_and_voids_the_file),
        SETTINGS_TEST(a_flood_of_problems_is_cut_short),
        SETTINGS_TEST(the_examples_parse),
        cmocka_unit_test(mutants_are_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
