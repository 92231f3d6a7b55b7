/* Single values, and the small helpers that turn them into bytes and text. */
#include "tests/unit/settings_fixture.h"

#include <locale.h>

struct value_case {
    const char *option, *text, *expected;
};

static unsigned load_flag(struct settings *s, const char *option, const char *text)
{
    memset(s->inputs.flag, 0, sizeof s->inputs.flag);
    s->inputs.flag[ts_option_index(option)] = text;
    return load(s);
}

static void sizes_are_exact(void **state)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {
        {"0", 0},
        {"4096", 4096},
        {"7 bytes", 7},
        {"2.0B", 2},
        {"1k", 1024},
        {"64 MiB", TS_MIB(64)},
        {"64Mi", TS_MIB(64)},
        {"010M", TS_MIB(10)},
        {"8gb", TS_GIB(8)},
        {"+8G", TS_GIB(8)},
        {"1.5G", TS_MIB(1536)},
        {".5T", TS_GIB(512)},
        {"0.3G", 322122547},
        {"8\u00a0G", TS_GIB(8)},
        {" '8G'\r", TS_GIB(8)},
        {"\uff18\uff27", TS_GIB(8)},
        {"0.999999999999999999999999999K", 1023},
        {"18446744073709551615", UINT64_MAX},
        {"16777215.5T", UINT64_MAX - TS_GIB(512) + 1},
    };
    struct settings *s = *state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        load_flag(s, "trace_limit", cases[i].text);
        assert_string_equal(s->said, "");
        assert_int_equal(s->config.trace_limit, cases[i].bytes);
    }
}

static void values_are_understood(void **state)
{
    static const struct value_case cases[] = {
        {"hbm_limit", "90%", "90%"},
        {"hbm_limit", "12.05 %", "12.05%"},
        {"hbm_limit", "100%", "100%"},
        {"hbm_limit", "0", "0 B"},
        {"hbm_limit", "1.25G", "1.3 GiB (1342177280 B)"},
        {"hbm_limit", "1048576", "1 MiB"},
        {"hbm_limit", "AUTO", "auto"},
        {"report_memory", "Real", "real"},
        {"report_memory", "200G", "200 GiB"},
        {"mode", "Observe", "observe"},
        {"strict", "YES", "1"},
        {"strict", "off", "0"},
        {"spill", "CXL,host", "cxl, host"},
        {"spill", "cxl host,", "cxl, host"},
        {"spill", "[\"cxl\", \"gdr_host\"]", "cxl, gdr-host"},
        {"spill", "'cxl', 'host'", "cxl, host"},
        {"spill", "cxl\uff0chost", "cxl, host"},
        {"cxl_nodes", "4, 2 - 3 1023", "2-4,1023"},
        {"cxl_nodes", "auto", "auto"},
        {"cxl_dax", "/dev/dax0.0", "/dev/dax0.0"},
        {"log_dir", "My Logs #1;\uff08%h-%q{RANK}%%", "My Logs #1;\uff08%h-%q{RANK}%%"},
        {"log_dir", "\" padded \"", " padded "},
    };
    struct settings *s = *state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        load_flag(s, cases[i].option, cases[i].text);
        assert_string_equal(s->said, "");
        assert_string_equal(shown(s, cases[i].option), cases[i].expected);
    }
}

static void bad_values_name_the_cause_and_change_nothing(void **state)
{
    static const struct value_case cases[] = {
        {"hbm_limit", "1,5G", "decimal point or a separator; write 1.5G\n"},
        {"hbm_limit", "1,024M", "write 1.024M or 1024M"},
        {"hbm_limit", "1,000,000", "no separators"},
        {"hbm_limit", "12,5%", "write 12.5%"},
        {"hbm_limit", "-1", "negative"},
        {"hbm_limit", "\u22124G", "negative"},
        {"hbm_limit", "16777216T", "too large"},
        {"hbm_limit", "18446744073709551616", "too large"},
        {"hbm_limit", "100.5%", "at most 100%"},
        {"hbm_limit", "99999999999999999999999%", "at most 100%"},
        {"hbm_limit", "56", "did you mean 56G?"},
        {"hbm_limit", "40960", "did you mean 40960M?"},
        {"hbm_limit", "0.9", "a percentage like 90%"},
        {"hbm_limit", "unlimited", "or write auto"},
        {"hbm_limit", "8 gigs", "'gigs' in '8 gigs' is not a unit"},
        {"hbm_limit", "1e9", "not a unit"},
        {"hbm_limit", "1 024M", "not a unit"},
        {"hbm_limit", "1.2.3G", "not a unit"},
        {"hbm_limit", ".", "not a size"},
        {"hbm_limit", "", "missing"},
        {"hbm_limit", "\"8G", "quotes"},
        {"trace_limit", "10%", "percentage"},
        {"trace_limit", "1.5", "whole number of bytes"},
        {"report_memory", "0", "did you mean real?"},
        {"mode", "saef", "did you mean safe?"},
        {"mode", "fast", "is not auto, page, safe, observe or off\n"},
        {"log_level", "warning", "did you mean warn?"},
        {"strict", "ture", "did you mean true?"},
        {"spill", "hots", "did you mean host?"},
        {"spill", "host, hbm", "hbm is device memory"},
        {"spill", "gdr", "gdr is device memory"},
        {"spill", "cpu", "did you mean host?"},
        {"spill", "auto", "is not host, cxl or gdr-host"},
        {"spill", "host, HOST", "twice"},
        {"spill", ",", "empty"},
        {"cxl_nodes", "3-2", "did you mean 2-3?"},
        {"cxl_nodes", "1024", "from 0 to 1023"},
        {"cxl_nodes", "4294967296", "from 0 to 1023"},
        {"cxl_nodes", "-1", "not a list of numbers"},
        {"cxl_nodes", "1-", "not a list of numbers"},
        {"log_dir", "logs-%j", "'%j' does not start with"},
        {"log_dir", "%q{RANK", "does not start with"},
        {"log_dir", "${SCRATCH}/logs", "write %q{SCRATCH}"},
        {"log_dir", "a\nb\x1b", "'a?b?' holds a control character"},
    };
    struct settings *s = *state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        memset(s->inputs.flag, 0, sizeof s->inputs.flag);
        load(s);
        char *before = strdup(shown(s, cases[i].option));
        unsigned problems = load_flag(s, cases[i].option, cases[i].text);
        assert_has(s->said, cases[i].expected);
        assert_int_equal(problems, 1);
        assert_string_equal(shown(s, cases[i].option), before);
        free(before);
    }
}

static void words_mean_their_enum_members(void **state)
{
    struct settings *s = *state;
#define ASSERT_MEANS(option, word, member)            \
    assert_int_equal(load_flag(s, #option, word), 0); \
    assert_int_equal(s->config.option, member)
    ASSERT_MEANS(mode, "page", TS_MODE_PAGE);
    ASSERT_MEANS(mode, "safe", TS_MODE_SAFE);
    ASSERT_MEANS(mode, "observe", TS_MODE_OBSERVE);
    ASSERT_MEANS(mode, "off", TS_MODE_OFF);
    ASSERT_MEANS(log_when, "spill", TS_LOG_ON_SPILL);
    ASSERT_MEANS(log_when, "never", TS_LOG_NEVER);
    ASSERT_MEANS(trace, "off", TS_TRACE_OFF);
    ASSERT_MEANS(trace, "full", TS_TRACE_FULL);
    ASSERT_MEANS(log_level, "quiet", TS_LEVEL_QUIET);
    ASSERT_MEANS(log_level, "info", TS_LEVEL_INFO);
    ASSERT_MEANS(log_level, "debug", TS_LEVEL_DEBUG);
}

/* Turkish has a decimal comma, and its I is not the capital of i. */
static void the_locale_changes_nothing(void **state)
{
    struct settings *s = *state;
    if (!setlocale(LC_ALL, "tr_TR.UTF-8") && !setlocale(LC_ALL, "de_DE.UTF-8")) {
        print_message("needs the locale tr_TR.UTF-8 or de_DE.UTF-8\n");
        skip();
    }
    setenv("TIERSHIM_HOST_LIMIT", "12.5%", 1);
    load_text(s, "[TIERSHIM]\nHBM_LIMIT = 1.5 GIB\nLOG_LEVEL = INFO\n");
    assert_string_equal(s->said, "");
    assert_string_equal(shown(s, "hbm_limit"), "1.5 GiB");
    assert_string_equal(shown(s, "host_limit"), "12.5%");
    assert_int_equal(s->config.log_level, TS_LEVEL_INFO);
    setlocale(LC_ALL, "C");
}

static void limits_become_bytes(void **state)
{
    struct settings *s = *state;
    const struct ts_limit *limit = &s->config.hbm_limit;
    load(s);
    assert_int_equal(ts_limit_bytes(limit, TS_GIB(80), 7), 7);
    load_flag(s, "hbm_limit", "100G");
    assert_int_equal(ts_limit_bytes(limit, TS_GIB(80), 7), TS_GIB(100));
    load_flag(s, "hbm_limit", "12.5%");
    assert_int_equal(ts_limit_bytes(limit, TS_GIB(80), 7), TS_GIB(10));
    load_flag(s, "hbm_limit", "100%");
    assert_int_equal(ts_limit_bytes(limit, UINT64_MAX, 7), UINT64_MAX);
}

static void sizes_are_shown_briefly(void **state)
{
    (void)state;
    assert_string_equal(ts_size_text(0).text, "0 B");
    assert_string_equal(ts_size_text(1023).text, "1023 B");
    assert_string_equal(ts_size_text(1024).text, "1 KiB");
    assert_string_equal(ts_size_text(TS_MIB(1536)).text, "1.5 GiB");
    assert_string_equal(ts_size_text(TS_GIB(1) - 1).text, "1 GiB");
    assert_string_equal(ts_size_text(UINT64_MAX).text, "16 EiB");
}

static void paths_expand(void **state)
{
    (void)state;
    char host[HOST_NAME_MAX + 1], expected[256];
    assert_int_equal(gethostname(host, sizeof host), 0);
    snprintf(expected, sizeof expected, "/home/%%p/%s-%d/%%h/100%%/~/%%z%%q{", host, getpid());
    setenv("HOME", "/home/%p", 1);
    setenv("TS_TEST_JOB", "%h", 1);
    char *path = ts_expand_path("~/%h-%p/%q{TS_TEST_JOB}%q{TS_TEST_UNSET}/100%%/~/%z%q{");
    assert_string_equal(path, expected);
    free(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTINGS_TEST(sizes_are_exact),
        SETTINGS_TEST(values_are_understood),
        SETTINGS_TEST(bad_values_name_the_cause_and_change_nothing),
        SETTINGS_TEST(words_mean_their_enum_members),
        SETTINGS_TEST(the_locale_changes_nothing),
        SETTINGS_TEST(limits_become_bytes),
        cmocka_unit_test(sizes_are_shown_briefly),
        cmocka_unit_test(paths_expand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
