#include "config/environment.h"

#include "config/guess.h"
#include "config/options.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Environment modules and build scripts define these for any package they install. */
static bool describes_installation(const char *suffix)
{
    static const char *const suffixes[] = {"DIR", "HOME", "LIB", "PREFIX", "ROOT", "VERSION"};
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (strcmp(suffix, suffixes[i]) == 0)
            return true;
    return false;
}

/* The option whose variable is `name`, or else one slip from it, even in its prefix; or NULL. */
static const struct ts_key *nearest_option(const char *name)
{
    const struct ts_key *near = NULL;
    for (const struct ts_key *option = ts_options; option->name; option++) {
        unsigned distance = ts_name_distance(name, ts_variable_name(option).text);
        if (distance == 0)
            return option;
        if (distance == 1)
            near = option;
    }
    return near;
}

static void read_variable(struct ts_config *config, const char *name, const char *value,
                          struct ts_problems *problems)
{
    const struct ts_key *option = nearest_option(name);
    if (option && strcmp(name, ts_variable_name(option).text) == 0) {
        struct ts_cause cause;
        if (ts_value_set(option->type, value, false, ts_key_field(option, config), &cause))
            config->source[option - ts_options] = (struct ts_source){.kind = TS_FROM_VARIABLE};
        else
            ts_problem(problems, name, 0, "%s", cause.text);
        return;
    }

    if (!option) {
        if (!ts_name_starts_with(name, TS_VARIABLE_PREFIX))
            return;
        const char *suffix = name + strlen(TS_VARIABLE_PREFIX);
        if (describes_installation(suffix))
            return;
        if (ts_key_find(ts_rule_keys, suffix)) {
            ts_problem(problems, name, 0,
                       "unknown variable; that key belongs to a rule, which needs a policy file");
            return;
        }
        option = ts_key_guess(ts_options, suffix);
    }
    if (option)
        ts_problem(problems, name, 0, "unknown variable; did you mean %s?",
                   ts_variable_name(option).text);
    else
        ts_problem(problems, name, 0, "unknown variable; `tiershim --help` lists the known ones");
}

void ts_environment_read(struct ts_config *config, struct ts_problems *problems)
{
    for (char **entry = environ; entry && *entry; entry++) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        const char *value = secure_getenv(name);
        if (value && value[strspn(value, TS_BLANKS)])
            read_variable(config, name, value, problems);
    }
}
