#include "tests/emu/cuda/ptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The text is read a token at a time. An empty token is its end. */
struct reader {
    const char *token;
    size_t length;
};

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$';
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        const char *closing = strncmp(at, "/*", 2) == 0 ? strstr(at, "*/") : NULL;
        if (closing)
            at = closing + 2;
        else if (strncmp(at, "//", 2) == 0)
            at += strcspn(at, "\n");
        else if (isspace((unsigned char)*at))
            at++;
        else
            return at;
    }
}

static void advance(struct reader *reader)
{
    const char *at = reader->token = skip_blanks(reader->token + reader->length);

    reader->length = *at != '\0';
    if (*at == '.' || is_word_character(*at))
        while (is_word_character(at[reader->length]))
            reader->length++;
}

static bool take(struct reader *reader, const char *token)
{
    if (reader->length != strlen(token) || strncmp(reader->token, token, reader->length) != 0)
        return false;
    advance(reader);
    return true;
}

/* Skips `prefix` characters of the token. 0 if the rest is not a number. */
static size_t take_number(struct reader *reader, size_t prefix)
{
    size_t number = reader->length > prefix ? strtoul(reader->token + prefix, NULL, 10) : 0;

    advance(reader);
    return number <= PTX_MAX_PARAMETER_BYTES ? number : 0;
}

/* .param [.align N] .TYPE [attributes of a pointer] NAME [[COUNT]] */
static bool read_parameter(struct reader *reader, struct ptx_signature *signature)
{
    if (signature->count == PTX_MAX_PARAMETERS || !take(reader, ".param"))
        return false;
    size_t alignment = take(reader, ".align") ? take_number(reader, 0) : 0;
    size_t bytes = take_number(reader, strlen(".u")) / 8;
    if (alignment < bytes)
        alignment = bytes;
    while (reader->length && !strchr("[,)", *reader->token))
        advance(reader);
    if (take(reader, "[")) {
        bytes *= take_number(reader, 0);
        take(reader, "]");
    }
    if (!bytes || !alignment)
        return false;

    size_t offset = (signature->bytes + alignment - 1) / alignment * alignment;
    signature->parameters[signature->count].offset = offset;
    signature->parameters[signature->count++].bytes = bytes;
    signature->bytes = offset + bytes;
    return signature->bytes <= PTX_MAX_PARAMETER_BYTES;
}

bool ptx_find_entry(const char *text, const char *name, struct ptx_signature *signature)
{
    struct reader reader = {text, 0};

    *signature = (struct ptx_signature){0};
    advance(&reader);
    while (!take(&reader, ".entry") || !take(&reader, name)) {
        if (!reader.length)
            return false;
        advance(&reader);
    }
    if (!take(&reader, "(") || take(&reader, ")"))
        return true;
    do {
        if (!read_parameter(&reader, signature))
            return false;
    } while (take(&reader, ","));
    return take(&reader, ")");
}
