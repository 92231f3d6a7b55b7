/* getopt_long would accept abbreviations, which stop working whenever an option is added. */
#include "cli/flags.h"

#include "config/options.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>

struct ts_flags ts_flags_start(const struct ts_invocation *invocation)
{
    return (struct ts_flags){
        .inputs = {.system_path = invocation->system_policy, .stops_on_problems = true},
        .rest = invocation->arguments,
    };
}

static const struct ts_key *find_option(const char *flag)
{
    struct ts_excerpt written = ts_excerpt(flag);
    written.text[strcspn(written.text, "=")] = '\0';
    size_t dashes = strspn(written.text, "-");
    const struct ts_key *option = ts_key_find(ts_options, written.text + dashes);
    if (option && dashes == 2)
        return option;

    const struct ts_key *meant = ts_key_guess(ts_options, written.text + dashes);
    if (meant)
        ts_cli_error("unknown flag %s; did you mean %s?", written.text, ts_flag_name(meant).text);
    else
        ts_cli_error("unknown flag %s; `tiershim --help` lists the known ones", written.text);
    return NULL;
}

/* A switch needs no value, and `yes` and `true` are also programs. */
static const char *take_switch_value(struct ts_flags *flags, const struct ts_key *option)
{
    const char *next = flags->rest[0];
    bool unused;
    struct ts_cause cause;
    if (!next || !ts_value_set(option->type, next, false, &unused, &cause))
        return "1";
    if (strspn(next, TS_DIGITS))
        return *flags->rest++;
    if (!flags->rest[1])
        return "1";
    struct ts_spelling flag = ts_flag_name(option);
    ts_cli_error(
        "'%s' could be the value of %s or a command; write %s=%s, or put -- before the command",
        next, flag.text, flag.text, next);
    return NULL;
}

static const char *take_value(struct ts_flags *flags, const char *flag, const struct ts_key *option)
{
    const char *equals = strchr(flag, '=');
    if (equals)
        return equals + 1;
    if (option->type == &ts_type_switch)
        return take_switch_value(flags, option);
    if (flags->rest[0] && strncmp(flags->rest[0], "--", 2) != 0)
        return *flags->rest++;
    ts_cli_error("%s needs a value", ts_flag_name(option).text);
    return NULL;
}

bool ts_flags_read(struct ts_flags *flags, const struct ts_command *command)
{
    while (!flags->ended && flags->rest[0] && flags->rest[0][0] == '-' && flags->rest[0][1]) {
        const char *flag = *flags->rest++;
        flags->ended = strcmp(flag, "--") == 0;
        if (flags->ended)
            break;
        if (ts_cli_is_help(flag)) {
            ts_cli_help(command);
            flags->status = EXIT_SUCCESS;
            return false;
        }
        const struct ts_key *option = find_option(flag);
        const char *value = option ? take_value(flags, flag, option) : NULL;
        if (!value) {
            flags->status = TS_EXIT_USAGE;
            return false;
        }
        flags->inputs.flag[option - ts_options] = value;
    }
    return true;
}

static void print_values(const struct ts_value_type *type)
{
    if (type == &ts_type_switch)
        printf("[=%s]", type->placeholder);
    else if (type->placeholder)
        printf(" %s", type->placeholder);
    else
        for (size_t i = 0; type->choices[i]; i++)
            printf("%c%s", i ? '|' : ' ', type->choices[i]);
}

void ts_flags_help(void)
{
    puts("\nFlags, each with its variable and its default:");
    for (const struct ts_key *option = ts_options; option->name; option++) {
        printf("  %s", ts_flag_name(option).text);
        print_values(option->type);
        printf("  (%s; %s)\n      %s\n", ts_variable_name(option).text, option->default_text,
               option->help);
    }
    puts("\nEach is also a key of a policy's [tiershim] section: --hbm-limit is hbm_limit.\n"
         "Flags beat variables, which beat your policy, which beats " TS_SYSTEM_POLICY ".\n"
         "Sizes take K, M, G or T, in powers of 1024.");
}
