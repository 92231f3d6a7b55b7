/* Settings from TIERSHIM_ variables. */
#ifndef TS_CONFIG_ENVIRONMENT_H
#define TS_CONFIG_ENVIRONMENT_H

#include "config/problems.h"

/* Sets each option whose variable is valid and not empty, and reports misspelt variables.
 * A set-user-ID program sees none. */
void ts_environment_read(struct ts_config *config, struct ts_problems *problems);

#endif
