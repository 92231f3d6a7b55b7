#include "config/text.h"

#include <stdio.h>
#include <string.h>

static const char *const double_quotes[] = {"\"",     "\u201c", "\u201d", "\u201e",
                                            "\u00ab", "\u00bb", NULL};
static const char *const single_quotes[] = {"'", "\u2018", "\u2019", "\u201a", NULL};
static const char *const spaces[] = {"\f",     "\v",     "\u00a0", "\u2002", "\u2003", "\u2007",
                                     "\u2009", "\u200a", "\u202f", "\u3000", NULL};
static const char *const invisibles[] = {"\u200b", "\u200e", "\u200f", "\u2060", "\ufeff", NULL};

/* The length of the one of `marks` that `text` starts with, or 0. */
static size_t mark_length(const char *text, const char *const *marks)
{
    for (; *marks; marks++)
        if (**marks == *text && strncmp(text, *marks, strlen(*marks)) == 0)
            return strlen(*marks);
    return 0;
}

char ts_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

char ts_name_char(char c)
{
    return (char)(c == '-' || c == ' ' ? '_' : ts_lower(c));
}

bool ts_name_starts_with(const char *name, const char *prefix)
{
    for (; *prefix; name++, prefix++)
        if (ts_name_char(*name) != ts_name_char(*prefix))
            return false;
    return true;
}

bool ts_same_name(const char *a, const char *b)
{
    return ts_name_starts_with(a, b) && !a[strlen(b)];
}

char *ts_trim(char *text)
{
    text += strspn(text, TS_BLANKS);
    size_t length = strlen(text);
    while (length && strchr(TS_BLANKS, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

void ts_plain_spaces(char *text)
{
    char *out = text;
    while (*text) {
        size_t space = mark_length(text, spaces);
        size_t invisible = mark_length(text, invisibles);
        if (space)
            *out++ = ' ';
        else if (!invisible)
            *out++ = *text++;
        text += space + invisible;
    }
    *out = '\0';
}

/* The ASCII character whose full-width form, U+FF01 to U+FF5E, starts `text`; or 0. */
static char full_width_character(const char *text)
{
    const unsigned char *byte = (const unsigned char *)text;
    if (byte[0] != 0xef || (byte[1] != 0xbc && byte[1] != 0xbd) || (byte[2] & 0xc0) != 0x80)
        return 0;
    int ascii = ' ' + ((byte[1] & 1) << 6 | (byte[2] & 0x3f));
    return (char)(ascii <= '~' ? ascii : 0);
}

void ts_plain_width(char *text, const char *stops)
{
    char *out = text;
    for (bool stopped = false; *text && !stopped; stopped = strchr(stops, *out++)) {
        char ascii = full_width_character(text);
        *out = (char)(ascii ? ascii : *text);
        text += ascii ? strlen("\uff01") : 1;
    }
    memmove(out, text, strlen(text) + 1);
}

bool ts_has_control_character(const char *text)
{
    for (; *text; text++)
        if (((unsigned char)*text < ' ' && *text != '\t') || *text == '\x7f')
            return true;
    return false;
}

size_t ts_quote_length(const char *text)
{
    return mark_length(text, double_quotes) + mark_length(text, single_quotes);
}

char *ts_closing_quote(char *text)
{
    size_t opening = ts_quote_length(text);
    if (!opening)
        return NULL;
    /* Languages disagree on which typographic mark opens and which closes. */
    const char *const *family = mark_length(text, double_quotes) ? double_quotes : single_quotes;
    for (char *at = text + opening; *at; at++)
        if (mark_length(at, family))
            return at;
    return NULL;
}

char *ts_unquote(char *text)
{
    size_t opening = ts_quote_length(text);
    if (!opening)
        return text;
    char *closing = ts_closing_quote(text);
    if (!closing || closing[ts_quote_length(closing)])
        return NULL;
    *closing = '\0';
    return text + opening;
}

struct ts_excerpt ts_excerpt(const char *text)
{
    struct ts_excerpt out;
    size_t length = strnlen(text, sizeof out.text);
    bool cut = length == sizeof out.text;
    if (cut) {
        length -= sizeof "...";
        while (length && ((unsigned char)text[length] & 0xc0) == 0x80)
            length--;
    }
    snprintf(out.text, sizeof out.text, "%.*s%s", (int)length, text, cut ? "..." : "");
    return out;
}
