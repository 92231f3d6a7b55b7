/* The meaning of a policy file: its [tiershim] and [rule NAME] sections. */
#ifndef TS_CONFIG_POLICY_FILE_H
#define TS_CONFIG_POLICY_FILE_H

#include "config/problems.h"

/* Fills *layer with the file's rules and the options that it sets, which have `kind` as their
 * source. Rules point to `path`. Returns false if there were problems. Either way, free the layer
 * with ts_config_free. */
bool ts_policy_parse(const char *bytes, size_t size, const char *path, enum ts_source_kind kind,
                     struct ts_config *layer, struct ts_problems *problems);

#endif
