/* Values that are kept as written: paths and globs. */
#include "config/text.h"
#include "config/values.h"

#include <string.h>

static bool parse_text(const struct ts_value_type *type, char *text, void *field,
                       struct ts_cause *cause)
{
    (void)type;
    return ts_keep_text(text, field, cause);
}

static bool parse_text_or_auto(const struct ts_value_type *type, char *text, void *field,
                               struct ts_cause *cause)
{
    return ts_same_name(text, "auto") || parse_text(type, text, field, cause);
}

static bool is_variable_character(char c)
{
    return c && strchr("abcdefghijklmnopqrstuvwxyz_" TS_DIGITS, ts_lower(c));
}

static bool parse_folder_pattern(const struct ts_value_type *type, char *text, void *field,
                                 struct ts_cause *cause)
{
    const char *bad = ts_path_bad_placeholder(text);
    if (bad)
        return ts_refuse(
            cause, "'%s' does not start with %%h, %%p or %%q{VAR}; write %%%% for a percent sign",
            ts_excerpt(bad).text);

    /* No shell reads a policy, so $SCRATCH would become a folder of that name. */
    for (char *at = strchr(text, '$'); at; at = strchr(at + 1, '$')) {
        char *name = at + 1 + (at[1] == '{'), *end = name;
        while (is_variable_character(*end))
            end++;
        if (end > name) {
            *end = '\0';
            return ts_refuse(cause, "$ does not expand variables here; write %%q{%s}",
                             ts_excerpt(name).text);
        }
    }
    return parse_text(type, text, field, cause);
}

#define TEXT_TYPE(name, shown, parser)  \
    const struct ts_value_type name = { \
        .shape = TS_SHAPE_TEXT,         \
        .size = sizeof(char *),         \
        .owns_text = true,              \
        .placeholder = (shown),         \
        .parse = (parser),              \
        .print = ts_print_text,         \
    }

TEXT_TYPE(ts_type_file, "FILE", parse_text);
TEXT_TYPE(ts_type_file_or_auto, "FILE|auto", parse_text_or_auto);
TEXT_TYPE(ts_type_folder_pattern, "FOLDER", parse_folder_pattern);
TEXT_TYPE(ts_type_glob, "GLOB", parse_text);
