/* Values that are one of a few words. */
#include "config/values.h"

#include <string.h>

static bool parse_enum(const struct ts_value_type *type, char *text, void *field,
                       struct ts_cause *cause)
{
    int index = ts_choose(type->choices, text, cause);
    memcpy(field, &index, sizeof index);
    return index >= 0;
}

static void print_enum(const struct ts_value_type *type, const void *field, FILE *out)
{
    int index;
    memcpy(&index, field, sizeof index);
    fputs(type->choices[index], out);
}

/* The words are in the order of the enum's members. */
#define ENUM_TYPE(name, tag, ...)                                        \
    _Static_assert(sizeof(enum tag) == sizeof(int), "stored as an int"); \
    const struct ts_value_type name = {                                  \
        .size = sizeof(enum tag),                                        \
        .choices = (const char *const[]){__VA_ARGS__, NULL},             \
        .parse = parse_enum,                                             \
        .print = print_enum,                                             \
    }

ENUM_TYPE(ts_type_mode, ts_mode, "auto", "page", "safe", "observe", "off");
ENUM_TYPE(ts_type_log_when, ts_log_when, "always", "spill", "never");
ENUM_TYPE(ts_type_trace, ts_trace_level, "off", "moves", "full");
ENUM_TYPE(ts_type_log_level, ts_log_level, "quiet", "warn", "info", "debug");

static bool parse_switch(const struct ts_value_type *type, char *text, void *field,
                         struct ts_cause *cause)
{
    int index = ts_choose(type->choices, text, cause);
    *(bool *)field = index % 2;
    return index >= 0;
}

static void print_switch(const struct ts_value_type *type, const void *field, FILE *out)
{
    fputs(type->choices[*(const bool *)field], out);
}

const struct ts_value_type ts_type_switch = {
    .size = sizeof(bool),
    .placeholder = "0|1",
    .choices = (const char *const[]){"0", "1", "no", "yes", "off", "on", "false", "true", NULL},
    .parse = parse_switch,
    .print = print_switch,
};

static bool parse_vendor(const struct ts_value_type *type, char *text, void *field,
                         struct ts_cause *cause)
{
    int index = ts_choose(type->choices, text, cause);
    return index >= 0 && ts_keep_text(type->choices[index], field, cause);
}

const struct ts_value_type ts_type_vendor = {
    .size = sizeof(char *),
    .owns_text = true,
    .choices = (const char *const[]){"cuda", "hip", "cnrt", "acl", "shmem", NULL},
    .parse = parse_vendor,
    .print = ts_print_text,
};
