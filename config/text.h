/* Text as people type it. Nothing here depends on the locale, which is the program's to set. */
#ifndef TS_CONFIG_TEXT_H
#define TS_CONFIG_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#define TS_BLANKS " \t\r\n"
#define TS_DIGITS "0123456789"

char ts_lower(char c);
/* Names ignore letter case, and treat '-', '_' and ' ' alike. */
char ts_name_char(char c);
bool ts_same_name(const char *a, const char *b);
bool ts_name_starts_with(const char *name, const char *prefix);

/* Cuts blanks off the end, and returns the first character after those at the start. */
char *ts_trim(char *text);
/* Turns Unicode's other spaces into plain ones, and drops those of no width. */
void ts_plain_spaces(char *text);
/* Turns the full-width forms that East Asian keyboards type into ASCII, up to and including the
 * first character that is one of `stops`. */
void ts_plain_width(char *text, const char *stops);
bool ts_has_control_character(const char *text);

/* The length of the quotation mark, plain or typographic, that `text` starts with; or 0. */
size_t ts_quote_length(const char *text);
/* The mark that closes the one `text` starts with, or NULL. */
char *ts_closing_quote(char *text);
/* Strips the quotes around `text`, if it starts with one. Returns NULL, changing nothing, if they
 * do not enclose all of it. */
char *ts_unquote(char *text);

/* The start of a user's text, short enough for a message. Use within one expression. */
struct ts_excerpt {
    char text[64];
};
struct ts_excerpt ts_excerpt(const char *text);

#endif
