/* Reads a policy's bytes, whatever its path turns out to name. */
#ifndef TS_CONFIG_READ_FILE_H
#define TS_CONFIG_READ_FILE_H

#include "config/problems.h"

#define TS_POLICY_MAX_BYTES TS_MIB(1)

/* Sets *bytes to a malloc'd buffer. Refuses more than TS_POLICY_MAX_BYTES, and a pipe or device
 * that does not end within two seconds. */
bool ts_read_file(const char *path, char **bytes, size_t *size, struct ts_cause *cause);

#endif
