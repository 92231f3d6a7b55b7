/* iconv would load gconv modules into the program, and minimal containers have none. */
#include "config/decode.h"

#include "config/text.h"

#include <stdlib.h>
#include <string.h>

enum { BROKEN = 0, DOS_END_OF_FILE = 0x1a, LAST_CHARACTER = 0x10ffff };

struct input {
    const unsigned char *at, *end;
    size_t width; /* bytes in a code unit */
    bool big_endian;
};

static struct input detect_encoding(const char *bytes, size_t size)
{
    const unsigned char *b = (const unsigned char *)bytes;
    struct input in = {.at = b, .end = b + size, .width = 1};
    if (size < 2)
        return in;
    /* Without a mark, the first character is taken to be ASCII, as it is in any valid policy. */
    bool little = (b[0] == 0xff && b[1] == 0xfe) || (b[0] && !b[1]);
    in.big_endian = (b[0] == 0xfe && b[1] == 0xff) || !b[0];
    if (little || in.big_endian) {
        bool wide = size >= 4 && (little ? !b[2] && !b[3] : !b[0] && !b[1]);
        in.width = wide ? 4 : 2;
    }
    return in;
}

static bool is_surrogate(uint32_t unit)
{
    return unit >= 0xd800 && unit <= 0xdfff;
}

static uint32_t next_unit(struct input *in)
{
    if ((size_t)(in->end - in->at) < in->width)
        return BROKEN;
    uint32_t unit = 0;
    for (size_t i = 0; i < in->width; i++)
        unit = unit << 8 | in->at[in->big_endian ? i : in->width - 1 - i];
    in->at += in->width;
    return unit;
}

static uint32_t next_wide(struct input *in)
{
    uint32_t high = next_unit(in);
    if (!is_surrogate(high))
        return high <= LAST_CHARACTER ? high : BROKEN;
    uint32_t low = next_unit(in);
    if (high >= 0xdc00 || low < 0xdc00 || low > 0xdfff)
        return BROKEN;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

static uint32_t from_windows_1252(unsigned char byte)
{
    static const uint16_t from_0x80[] = u"\u20ac\ufffd\u201a\u0192\u201e\u2026\u2020\u2021"
                                        u"\u02c6\u2030\u0160\u2039\u0152\ufffd\u017d\ufffd"
                                        u"\ufffd\u2018\u2019\u201c\u201d\u2022\u2013\u2014"
                                        u"\u02dc\u2122\u0161\u203a\u0153\ufffd\u017e\u0178";
    return byte >= 0x80 && byte < 0xa0 ? from_0x80[byte - 0x80] : byte;
}

/* Falls back byte by byte, since a file that two editors have touched can hold both encodings. */
static uint32_t next_narrow(struct input *in)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    unsigned char first = *in->at++;
    size_t more = (size_t)(first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
    bool valid = more && first < 0xf8 && (size_t)(in->end - in->at) >= more;
    uint32_t character = first & (0x3fu >> more);
    for (size_t i = 0; valid && i < more; i++) {
        valid = (in->at[i] & 0xc0) == 0x80;
        character = character << 6 | (in->at[i] & 0x3f);
    }
    if (!valid || character < smallest[more] || character > LAST_CHARACTER ||
        is_surrogate(character))
        return from_windows_1252(first);
    in->at += more;
    return character;
}

static char *put_utf8(char *out, uint32_t character)
{
    static const unsigned char lead[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = (unsigned)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(lead[more] | character >> 6 * more);
    while (more--)
        *out++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return out;
}

char *ts_decode(const char *bytes, size_t size, const char *path, struct ts_problems *problems)
{
    /* One byte of Windows-1252 can take three. */
    char *text = malloc(size * 3 + 1);
    if (!text) {
        ts_problem(problems, path, 0, "out of memory");
        return NULL;
    }

    struct input in = detect_encoding(bytes, size);
    char *out = text;
    unsigned line = 1;
    for (bool after_return = false; in.at < in.end;) {
        uint32_t character = in.width == 1 ? next_narrow(&in) : next_wide(&in);
        if (character == BROKEN) {
            ts_problem(problems, path, line,
                       "this is not text, or its encoding changes here; save the file as UTF-8");
            free(text);
            return NULL;
        }
        if (character == '\r' || (character == '\n' && !after_return)) {
            *out++ = '\n';
            line++;
        } else if (character != '\n' && !(character == DOS_END_OF_FILE && in.at == in.end)) {
            out = put_utf8(out, character);
        }
        after_return = character == '\r';
    }
    *out = '\0';
    ts_plain_spaces(text);
    return text;
}
