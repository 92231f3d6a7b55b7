#include "config/values.h"

#include "config/guess.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>

/* A comment needs a blank before it only where its mark could be part of the value: a path may
 * hold either mark, and "host;cxl" must not quietly become "host". */
static void cut_comment(const struct ts_value_type *type, char *text)
{
    char *closing = ts_closing_quote(text);
    char *start = closing ? closing + ts_quote_length(closing) : text;
    for (char *at = strpbrk(start, "#;"); at; at = strpbrk(at + 1, "#;")) {
        bool after_blank = at == text || strchr(TS_BLANKS, at[-1]);
        bool may_be_value =
            type->shape == TS_SHAPE_LIST ? *at == ';' : type->shape == TS_SHAPE_TEXT && !closing;
        if (after_blank || !may_be_value) {
            *at = '\0';
            return;
        }
    }
}

/* Returns the bare value inside `text`, or NULL. */
static char *clean(const struct ts_value_type *type, char *text, bool may_have_comment,
                   struct ts_cause *cause)
{
    if (type->shape != TS_SHAPE_TEXT) {
        ts_plain_spaces(text);
        ts_plain_width(text, "");
    }
    text = ts_trim(text);
    if (may_have_comment)
        cut_comment(type, text);
    text = ts_trim(text);

    char *bare = ts_unquote(text);
    /* A list may have quotes around each item. */
    if (!bare && type->shape == TS_SHAPE_LIST && ts_closing_quote(text))
        bare = text;
    if (!bare) {
        ts_refuse(cause, "the quotes in %s do not enclose the value; put one at each end",
                  ts_excerpt(text).text);
        return NULL;
    }
    if (type->shape != TS_SHAPE_TEXT)
        bare = ts_trim(bare);
    if (!*bare) {
        ts_refuse(cause, "the value is missing; give one, or leave the setting out");
        return NULL;
    }
    return bare;
}

bool ts_value_set(const struct ts_value_type *type, const char *text, bool may_have_comment,
                  void *field, struct ts_cause *cause)
{
    char *copy = strdup(text);
    void *parsed = calloc(1, type->size);
    bool valid = false;
    if (copy && parsed) {
        char *bare = clean(type, copy, may_have_comment, cause);
        valid = bare && type->parse(type, bare, parsed, cause);
    } else {
        ts_refuse(cause, "out of memory");
    }
    if (valid) {
        ts_value_free(type, field);
        memcpy(field, parsed, type->size);
    }
    free(parsed);
    free(copy);
    return valid;
}

void ts_value_free(const struct ts_value_type *type, void *field)
{
    if (type->owns_text) {
        free(*(char **)field);
        *(char **)field = NULL;
    }
}

int ts_choose(const char *const *choices, const char *word, struct ts_cause *cause)
{
    struct ts_guess guess = {.typed = word};
    for (int i = 0; choices[i]; i++) {
        if (ts_same_name(word, choices[i]))
            return i;
        ts_guess_consider(&guess, choices[i]);
    }
    ts_refuse(cause, "'%s' is not ", ts_excerpt(word).text);
    for (int i = 0; choices[i]; i++)
        ts_cause_append(cause, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    if (guess.best)
        ts_cause_append(cause, "; did you mean %s?", guess.best);
    return -1;
}

bool ts_keep_text(const char *text, void *field, struct ts_cause *cause)
{
    if (ts_has_control_character(text))
        return ts_refuse(cause, "'%s' holds a control character; remove it", ts_excerpt(text).text);
    char *copy = strdup(text);
    *(char **)field = copy;
    return copy || ts_refuse(cause, "out of memory");
}

void ts_print_text(const struct ts_value_type *type, const void *field, FILE *out)
{
    (void)type;
    const char *text = *(char *const *)field;
    fputs(text ? text : "auto", out);
}
