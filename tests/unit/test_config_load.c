/* How the sources of settings are found and merged. */
#include "config/read_file.h"
#include "tests/unit/settings_fixture.h"

#include <sys/stat.h>

static void defaults_need_no_file(void **state)
{
    struct settings *s = *state;
    const struct ts_config *config = &s->config;
    assert_int_equal(load(s), 0);
    assert_string_equal(s->said, "");
    assert_string_equal(config->policy, s->user_path);
    assert_int_equal(config->mode, TS_MODE_AUTO);
    assert_int_equal(config->hbm_reserve.kind, TS_LIMIT_DEFAULT);
    assert_int_equal(config->rules.manage_above, TS_MIB(2));
    assert_string_equal(shown(s, "spill"), "host, cxl");
    assert_string_equal(config->log_dir, "tiershim-logs");
    assert_int_equal(config->log_when, TS_LOG_ALWAYS);
    assert_int_equal(config->trace, TS_TRACE_MOVES);
    assert_int_equal(config->trace_limit, TS_MIB(64));
    assert_int_equal(config->log_level, TS_LEVEL_WARN);
    assert_false(config->strict || config->report_memory || config->cxl_nodes || config->cxl_dax);
}

static void assert_from(struct settings *s, const char *option, const char *value,
                        enum ts_source_kind kind, unsigned line)
{
    assert_string_equal(shown(s, option), value);
    assert_int_equal(s->config.source[ts_option_index(option)].kind, kind);
    assert_int_equal(s->config.source[ts_option_index(option)].line, line);
}

static void precedence_is_key_by_key(void **state)
{
    struct settings *s = *state;
    child_write_file(s->folder, "system.conf",
                     "[tiershim]\ncxl_dax = s\nlog_dir = s\nmode = off\nhbm_limit = 1G\nhost_limit "
                     "= 1G\n[rule a]\n[rule c]");
    setenv("TIERSHIM_MODE", "safe", 1);
    setenv("TIERSHIM_HBM_LIMIT", "3G", 1);
    setenv("TIERSHIM_LOG_DIR", "", 1);
    s->inputs.flag[ts_option_index("hbm_limit")] = "4G";
    assert_int_equal(load_text(s, "[tiershim]\nlog_dir = u\nmode = page\nhbm_limit = "
                                  "2G\nhost_limit = auto\n[rule b]\n[rule a]"),
                     0);
    assert_from(s, "trace", "moves", TS_FROM_DEFAULT, 0);
    assert_from(s, "cxl_dax", "s", TS_FROM_SYSTEM_FILE, 2);
    assert_from(s, "log_dir", "u", TS_FROM_USER_FILE, 2);
    assert_from(s, "host_limit", "auto", TS_FROM_USER_FILE, 5);
    assert_from(s, "mode", "safe", TS_FROM_VARIABLE, 0);
    assert_from(s, "hbm_limit", "4 GiB", TS_FROM_FLAG, 0);

    assert_int_equal(s->config.rules.count, 4);
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(s->config.rules.rule[i].name[0], "baac"[i]);
        assert_string_equal(s->config.rules.rule[i].file, i < 2 ? s->user_path : s->system_path);
    }
}

static void a_bad_source_spoils_only_itself(void **state)
{
    struct settings *s = *state;
    child_write_file(s->folder, "system.conf", "[tiershim]\nmode = safe\n[rule kept]");
    setenv("TIERSHIM_MODE", "pgae", 1);
    setenv("TIERSHIM_TRACE", "full", 1);
    assert_int_equal(load_text(s, "[tiershim]\nmode = off\n[rule lost]\nplace = moon"), 2);
    assert_has(s->said, "TIERSHIM_MODE: 'pgae'");
    assert_has(s->said, "tiershim.conf: going on without");
    assert_from(s, "mode", "safe", TS_FROM_SYSTEM_FILE, 2);
    assert_from(s, "trace", "full", TS_FROM_VARIABLE, 0);
    assert_int_equal(s->config.rules.count, 1);

    setenv("TIERSHIM_STRICT", "1", 1);
    assert_int_equal(load(s), 2);
    assert_null(strstr(s->said, "going on"));
}

static void note_level(void *context, const char *text)
{
    struct settings *s = context;
    (void)text;
    snprintf(s->said, sizeof s->said, "%s", shown(s, "log_level"));
}

static void problems_wait_for_the_log_level(void **state)
{
    struct settings *s = *state;
    child_write_file(s->folder, "system.conf", "oops");
    child_write_file(s->folder, "tiershim.conf", "[tiershim]\nlog_level = quiet");
    s->inputs.stops_on_problems = true;
    assert_int_equal(ts_config_load_from(&s->config, &s->inputs, note_level, s), 1);
    assert_string_equal(s->said, "quiet");
}

static void misspelt_variables_get_a_suggestion(void **state)
{
    static const char *const cases[][2] = {
        {"TIERSHIM_HBM_LIMT", "did you mean TIERSHIM_HBM_LIMIT?"},
        {"TIERSHIM_HBM", "did you mean TIERSHIM_HBM_LIMIT?"},
        {"TIERSHIM_POLICY_FILE", "did you mean TIERSHIM_POLICY?"},
        {"tiershim_mode", "did you mean TIERSHIM_MODE?"},
        {"TEIRSHIM_MODE", "did you mean TIERSHIM_MODE?"},
        {"TIERSHIM_PLACE", "belongs to a rule"},
        {"TIERSHIM_COLOUR", "--help"},
    };
    struct settings *s = *state;
    setenv("TIERSHIM_ROOT", "/opt/tiershim", 1);
    setenv("OTHERSHIM_MODE", "off", 1);
    for (size_t i = 0; i < COUNT(cases); i++) {
        setenv(cases[i][0], "off", 1);
        assert_int_equal(load(s), 1);
        assert_has(s->said, cases[i][0]);
        assert_has(s->said, cases[i][1]);
        assert_int_equal(s->config.mode, TS_MODE_AUTO);
        unsetenv(cases[i][0]);
    }
}

static void the_user_file_is_found(void **state)
{
    struct settings *s = *state;
    setenv("HOME", "/no/home", 1);
    setenv("XDG_CONFIG_HOME", "relative", 1);
    assert_int_equal(load(s), 0);
    assert_string_equal(s->config.policy, "/no/home/.config/tiershim.conf");

    unsetenv("HOME");
    assert_int_equal(load(s), 0);
    assert_null(s->config.policy);

    setenv("HOME", s->folder->scratch, 1);
    child_write_file(s->folder, "system.conf", "[tiershim]\npolicy = ~/tiershim.conf\n[rule a]");
    assert_int_equal(load_text(s, "[tiershim]\nmode = off"), 0);
    assert_from(s, "mode", "off", TS_FROM_USER_FILE, 2);

    setenv("TIERSHIM_POLICY", "~/./system.conf", 1);
    assert_int_equal(load(s), 0);
    assert_int_equal(s->config.rules.count, 1);

    child_write_file(s->folder, "system.conf", "[tiershim]\npolicy = tiershim.conf");
    assert_int_equal(load(s), 1);
    assert_has(s->said, "system.conf:2: policy: 'tiershim.conf' would depend on");
}

static void assert_policy_refused(struct settings *s, const char *path, const char *cause)
{
    setenv("TIERSHIM_POLICY", path, 1);
    assert_int_equal(load(s), 1);
    assert_has(s->said, path);
    assert_has(s->said, cause);
    assert_int_equal(s->config.user_file, TS_FILE_IGNORED);
}

static void what_is_no_policy_is_refused(void **state)
{
    struct settings *s = *state;
    assert_int_equal(symlink("nowhere", s->user_path), 0);
    assert_int_equal(load(s), 1);
    assert_int_equal(unlink(s->user_path), 0);

    assert_policy_refused(s, s->user_path, "cannot be read: No such file");
    assert_policy_refused(s, s->folder->scratch, "is a folder");
    assert_policy_refused(s, "/dev/zero", "larger than 1 MiB");
    assert_int_equal(mkfifo(s->user_path, 0600), 0);
    assert_policy_refused(s, s->user_path, "use a regular file");

    setenv("TIERSHIM_POLICY", "/dev/null", 1);
    assert_int_equal(load(s), 0);
}

static void a_pipe_is_read_once(void **state)
{
    struct settings *s = *state;
    int ends[2];
    char path[32];
    assert_int_equal(pipe(ends), 0);
    assert_true(dprintf(ends[1], "[tiershim]\nmode = off\n") > 0);
    close(ends[1]);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    setenv("TIERSHIM_POLICY", path, 1);
    assert_int_equal(load(s), 0);
    assert_int_equal(s->config.mode, TS_MODE_OFF);
    assert_policy_refused(s, path, "empty pipe");
    close(ends[0]);
}

static void a_policy_may_have_exactly_one_mebibyte(void **state)
{
    struct settings *s = *state;
    enum { LINE = 16, RULES = TS_POLICY_MAX_BYTES / LINE };
    char *text = malloc(TS_POLICY_MAX_BYTES + LINE);
    for (size_t i = 0; i < RULES; i++)
        snprintf(text + i * LINE, LINE + 1, "[rule %08zu]\n", i);
    assert_int_equal(load_bytes(s, text, TS_POLICY_MAX_BYTES), 0);
    assert_int_equal(s->config.rules.count, RULES);
    assert_int_equal(load_bytes(s, text, TS_POLICY_MAX_BYTES + 1), 1);
    assert_has(s->said, "larger than 1 MiB");
    free(text);
}

static unsigned keep_tiers(struct settings *s)
{
    assert_int_equal(load(s), 0);
    return ts_config_keep_tiers(&s->config, TS_TIER_BIT(TS_TIER_HBM) | TS_TIER_BIT(TS_TIER_HOST),
                                collect_problem, s);
}

static void missing_tiers_are_skipped(void **state)
{
    struct settings *s = *state;
    assert_int_equal(keep_tiers(s), 0);
    assert_string_equal(shown(s, "spill"), "host");

    setenv("TIERSHIM_SPILL", "host, cxl", 1);
    child_write_file(s->folder, "tiershim.conf",
                     "[rule a]\nplace = gdr, cxl\n[rule b]\nplace = cxl, host\nspill = cxl\n[rule "
                     "c]\nplace = hbm");
    assert_int_equal(keep_tiers(s), 4);
    assert_has(s->said, "TIERSHIM_SPILL: cxl is not available");
    assert_has(s->said, ":1: rule 'a': place: gdr, cxl are not available; auto applies instead");
    assert_has(s->said, ":3: rule 'b': spill: cxl is not available; that leaves nowhere to spill");
    const struct ts_rule *rule = s->config.rules.rule;
    assert_int_equal(rule[0].place.count, 0);
    assert_int_equal(rule[1].place.count, 1);
    assert_int_equal(rule[1].place.tier[0], TS_TIER_HOST);
    assert_int_equal(rule[2].place.count, 1);
}

static void the_manual_lists_every_key(void **state)
{
    (void)state;
    char *manual, row[128];
    size_t size;
    struct ts_cause cause;
    assert_true(ts_read_file("docs/configuration.md", &manual, &size, &cause));
    manual[size] = '\0';
    for (const struct ts_key *option = ts_options; option->name; option++) {
        snprintf(row, sizeof row, "\n| `%s` | `%s` |", option->name, option->default_text);
        assert_has(manual, row);
    }
    for (const struct ts_key *key = ts_rule_keys; key->name; key++) {
        snprintf(row, sizeof row, "\n| `%s` |", key->name);
        assert_has(strstr(manual, "\n## Rules"), row);
    }
    free(manual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTINGS_TEST(defaults_need_no_file),
        SETTINGS_TEST(precedence_is_key_by_key),
        SETTINGS_TEST(a_bad_source_spoils_only_itself),
        SETTINGS_TEST(problems_wait_for_the_log_level),
        SETTINGS_TEST(misspelt_variables_get_a_suggestion),
        SETTINGS_TEST(the_user_file_is_found),
        SETTINGS_TEST(what_is_no_policy_is_refused),
        SETTINGS_TEST(a_pipe_is_read_once),
        SETTINGS_TEST(a_policy_may_have_exactly_one_mebibyte),
        SETTINGS_TEST(missing_tiers_are_skipped),
        cmocka_unit_test(the_manual_lists_every_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
