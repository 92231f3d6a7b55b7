/* The types of value that settings take. */
#ifndef TS_CONFIG_VALUES_H
#define TS_CONFIG_VALUES_H

#include "config/problems.h"

#include <stdio.h>

struct ts_value_type {
    enum { TS_SHAPE_WORD, TS_SHAPE_LIST, TS_SHAPE_TEXT } shape;
    size_t size;                /* of the field */
    bool owns_text;             /* the field is a malloc'd string or NULL */
    const char *placeholder;    /* for --help; NULL to show the choices */
    const char *const *choices; /* ends with NULL */
    /* `text` is trimmed, unquoted and not empty, and may be overwritten. */
    bool (*parse)(const struct ts_value_type *type, char *text, void *field,
                  struct ts_cause *cause);
    void (*print)(const struct ts_value_type *type, const void *field, FILE *out);
};

/* Reads `text` as typed, quotes and all. A refused value leaves the field as it was. */
bool ts_value_set(const struct ts_value_type *type, const char *text, bool may_have_comment,
                  void *field, struct ts_cause *cause);
void ts_value_free(const struct ts_value_type *type, void *field);

/* For parsers: the index of `word` among `choices`, or -1 with a suggestion in *cause. */
int ts_choose(const char *const *choices, const char *word, struct ts_cause *cause);
/* For parsers: stores a malloc'd copy of `text` in a `char *` field. */
bool ts_keep_text(const char *text, void *field, struct ts_cause *cause);
/* For types whose field is a `char *`, where NULL stands for auto. */
void ts_print_text(const struct ts_value_type *type, const void *field, FILE *out);

/* values_word.c */
extern const struct ts_value_type ts_type_switch, ts_type_mode, ts_type_log_when, ts_type_trace,
    ts_type_log_level, ts_type_vendor;
/* values_size.c */
extern const struct ts_value_type ts_type_size, ts_type_limit, ts_type_size_or_real;
/* values_list.c */
extern const struct ts_value_type ts_type_place, ts_type_spill, ts_type_devices, ts_type_nodes;
/* values_text.c */
extern const struct ts_value_type ts_type_file, ts_type_file_or_auto, ts_type_folder_pattern,
    ts_type_glob;

#endif
