/* The tables of settings. Files, variables, flags, --help and suggestions all come from them. */
#ifndef TS_CONFIG_OPTIONS_H
#define TS_CONFIG_OPTIONS_H

#include "config/values.h"

struct ts_key {
    const char *name;
    const struct ts_value_type *type;
    size_t offset;            /* in struct ts_config or struct ts_rule */
    const char *default_text; /* options only */
    const char *help;
};

/* Both end with a NULL name. */
extern const struct ts_key ts_options[];   /* the [tiershim] section */
extern const struct ts_key ts_rule_keys[]; /* each [rule NAME] section */

/* NULL for an unknown name. */
const struct ts_key *ts_key_find(const struct ts_key *table, const char *name);
/* The key that a misspelt name probably meant, or NULL. */
const struct ts_key *ts_key_guess(const struct ts_key *table, const char *name);

static inline void *ts_key_field(const struct ts_key *key, void *owner)
{
    return (char *)owner + key->offset;
}

static inline size_t ts_option_index(const char *name)
{
    return (size_t)(ts_key_find(ts_options, name) - ts_options);
}

/* Frees what the keys of `table` hold in `owner`. */
void ts_keys_free(const struct ts_key *table, void *owner);
void ts_key_print(const struct ts_key *key, const void *owner, FILE *out);

#define TS_VARIABLE_PREFIX "TIERSHIM_"

/* An option's other names. Use within one expression. */
struct ts_spelling {
    char text[48];
};
struct ts_spelling ts_variable_name(const struct ts_key *option);
struct ts_spelling ts_flag_name(const struct ts_key *option);

/* The path of a file source, or NULL for any other. */
const char *ts_source_path(const struct ts_config *config, enum ts_source_kind kind);

#endif
