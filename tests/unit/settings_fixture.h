/* Loads settings from a scratch folder that stands in for /etc and for the user's home. */
#ifndef TS_TESTS_UNIT_SETTINGS_FIXTURE_H
#define TS_TESTS_UNIT_SETTINGS_FIXTURE_H

#include "config/options.h"
#include "tests/support/child.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

struct settings {
    struct child *folder;
    char system_path[PATH_MAX], user_path[PATH_MAX];
    struct ts_config_inputs inputs;
    struct ts_config config;
    char said[1 << 15]; /* by the latest load, a line per problem */
    char shown[1 << 12];
};

static inline void forget_variables(void)
{
    for (char **entry = environ; *entry;) {
        char *name = strndup(*entry, strcspn(*entry, "="));
        if (strcasestr(name, "SHIM"))
            unsetenv(name);
        else
            entry++;
        free(name);
    }
}

static inline int settings_setup(void **state)
{
    struct settings *s = *state = calloc(1, sizeof *s);
    s->folder = child_new();
    s->inputs.system_path = child_scratch_path(s->folder, "system.conf", s->system_path);
    child_scratch_path(s->folder, "tiershim.conf", s->user_path);
    forget_variables();
    return setenv("XDG_CONFIG_HOME", s->folder->scratch, 1);
}

static inline int settings_teardown(void **state)
{
    struct settings *s = *state;
    ts_config_free(&s->config);
    child_free(s->folder);
    free(s);
    return 0;
}

#define SETTINGS_TEST(test) cmocka_unit_test_setup_teardown(test, settings_setup, settings_teardown)

static inline void collect_problem(void *context, const char *text)
{
    struct settings *s = context;
    size_t used = strlen(s->said);
    assert_null(strchr(text, '\n'));
    snprintf(s->said + used, sizeof s->said - used, "%s\n", text);
}

static inline unsigned load(struct settings *s)
{
    ts_config_free(&s->config);
    s->said[0] = '\0';
    return ts_config_load_from(&s->config, &s->inputs, collect_problem, s);
}

static inline unsigned load_bytes(struct settings *s, const void *bytes, size_t size)
{
    FILE *file = fopen(s->user_path, "w");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return load(s);
}

static inline unsigned load_text(struct settings *s, const char *text)
{
    return load_bytes(s, text, strlen(text));
}

static inline void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("expected \"%s\" in \"%s\"", part, text);
}

/* The option's value as `tiershim check` shows it. */
static inline const char *shown(struct settings *s, const char *name)
{
    FILE *out = fmemopen(s->shown, sizeof s->shown, "w");
    ts_key_print(ts_key_find(ts_options, name), &s->config, out);
    fclose(out);
    return s->shown;
}

#define COUNT(array) (sizeof(array) / sizeof *(array))

#endif
