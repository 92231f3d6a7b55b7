/* Turns a file as some editor saved it into plain text. */
#ifndef TS_CONFIG_DECODE_H
#define TS_CONFIG_DECODE_H

#include "config/problems.h"

/* Takes UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or Windows-1252. Returns
 * malloc'd UTF-8 with '\n' line ends and plain spaces, or NULL after adding a problem. */
char *ts_decode(const char *bytes, size_t size, const char *path, struct ts_problems *problems);

#endif
