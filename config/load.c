/* Merges the sources of settings by precedence. */
#include "config/environment.h"
#include "config/options.h"
#include "config/policy_file.h"
#include "config/read_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void set_defaults(struct ts_config *config, struct ts_problems *problems)
{
    for (const struct ts_key *option = ts_options; option->name; option++) {
        struct ts_cause cause;
        if (!ts_value_set(option->type, option->default_text, false, ts_key_field(option, config),
                          &cause))
            ts_problem(problems, option->name, 0, "%s", cause.text);
    }
}

static void read_flags(struct ts_config *config, const char *const *flag,
                       struct ts_problems *problems)
{
    for (size_t i = 0; ts_options[i].name; i++) {
        const struct ts_key *option = &ts_options[i];
        struct ts_cause cause;
        if (!flag[i])
            continue;
        if (ts_value_set(option->type, flag[i], false, ts_key_field(option, config), &cause))
            config->source[i] = (struct ts_source){.kind = TS_FROM_FLAG};
        else
            ts_problem(problems, ts_flag_name(option).text, 0, "%s", cause.text);
    }
}

/* Moves the layer's rules in front of the config's. Returns false when out of memory. */
static bool take_rules(struct ts_rules *rules, struct ts_rules *layer)
{
    if (!layer->count)
        return true;
    struct ts_rule *all = reallocarray(rules->rule, rules->count + layer->count, sizeof *all);
    if (!all)
        return false;
    memmove(all + layer->count, all, rules->count * sizeof *all);
    memcpy(all, layer->rule, layer->count * sizeof *all);
    rules->rule = all;
    rules->count += layer->count;
    layer->count = 0;
    return true;
}

static void take_options(struct ts_config *config, struct ts_config *layer)
{
    for (size_t i = 0; ts_options[i].name; i++) {
        const struct ts_key *option = &ts_options[i];
        if (layer->source[i].kind <= config->source[i].kind)
            continue;
        ts_value_free(option->type, ts_key_field(option, config));
        memcpy(ts_key_field(option, config), ts_key_field(option, layer), option->type->size);
        memset(ts_key_field(option, layer), 0, option->type->size);
        config->source[i] = layer->source[i];
    }
}

static enum ts_file_state read_policy(struct ts_config *config, enum ts_source_kind kind,
                                      bool must_exist, struct ts_problems *problems)
{
    const char *path = ts_source_path(config, kind);
    struct stat status;
    /* lstat, since a dangling link shows that someone meant there to be a file. */
    if (!path || (!must_exist && lstat(path, &status) != 0))
        return TS_FILE_ABSENT;

    char *bytes;
    size_t size;
    struct ts_cause cause;
    if (!ts_read_file(path, &bytes, &size, &cause)) {
        ts_problem(problems, path, 0, "the policy %s", cause.text);
        return TS_FILE_IGNORED;
    }

    struct ts_config layer;
    bool valid = ts_policy_parse(bytes, size, path, kind, &layer, problems);
    if (valid && !take_rules(&config->rules, &layer.rules)) {
        ts_problem(problems, path, 0, "out of memory");
        valid = false;
    }
    if (valid)
        take_options(config, &layer);
    ts_config_free(&layer);
    free(bytes);
    return valid ? TS_FILE_READ : TS_FILE_IGNORED;
}

/* Turns config->policy into a path that can be opened, or into NULL. */
static void locate_user_file(struct ts_config *config, bool named, struct ts_problems *problems)
{
    if (!config->policy)
        return;
    const char *folder = ts_path_home(config->policy), *rest = config->policy + 1;
    const char *xdg = secure_getenv("XDG_CONFIG_HOME");
    /* The XDG specification has a relative folder ignored. */
    if (!named && xdg && xdg[0] == '/') {
        folder = xdg;
        rest = strrchr(config->policy, '/');
    }
    if (!folder && named)
        return;

    char *path = NULL;
    if (folder && asprintf(&path, "%s%s", folder, rest) < 0) {
        ts_problem(problems, config->policy, 0, "out of memory");
        path = NULL;
    }
    free(config->policy);
    config->policy = path;
}

static bool same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static void report_ignored_files(const struct ts_config *config, ts_problem_fn *report,
                                 void *context)
{
    static const char text[] = "going on without any of this policy's settings and rules";
    struct ts_problems notes = {0};
    if (config->system_file == TS_FILE_IGNORED)
        ts_problem(&notes, config->system_path, 0, text);
    if (config->user_file == TS_FILE_IGNORED)
        ts_problem(&notes, config->policy, 0, text);
    ts_problems_report(&notes, report, context);
}

unsigned ts_config_load_from(struct ts_config *config, const struct ts_config_inputs *inputs,
                             ts_problem_fn *report, void *context)
{
    struct ts_problems problems = {0};
    *config = (struct ts_config){.system_path = inputs->system_path};
    set_defaults(config, &problems);
    config->system_file = read_policy(config, TS_FROM_SYSTEM_FILE, false, &problems);
    ts_environment_read(config, &problems);
    read_flags(config, inputs->flag, &problems);

    /* Last, because each of the others can say where it is. */
    bool named = config->source[ts_option_index("policy")].kind != TS_FROM_DEFAULT;
    locate_user_file(config, named, &problems);
    config->user_file = same_file(config->policy, config->system_path)
                            ? TS_FILE_SAME
                            : read_policy(config, TS_FROM_USER_FILE, named, &problems);

    /* Only if memory ran out: no one may be sent to a folder that has no name. */
    if (!config->log_dir)
        config->log_when = TS_LOG_NEVER;

    unsigned count = ts_problems_report(&problems, report, context);
    if (!config->strict && !inputs->stops_on_problems)
        report_ignored_files(config, report, context);
    return count;
}

unsigned ts_config_load(struct ts_config *config, ts_problem_fn *report, void *context)
{
    const struct ts_config_inputs inputs = {.system_path = TS_SYSTEM_POLICY};
    return ts_config_load_from(config, &inputs, report, context);
}

void ts_config_free(struct ts_config *config)
{
    for (size_t i = 0; i < config->rules.count; i++) {
        ts_keys_free(ts_rule_keys, &config->rules.rule[i]);
        free(config->rules.rule[i].name);
    }
    free(config->rules.rule);
    ts_keys_free(ts_options, config);
    *config = (struct ts_config){0};
}
