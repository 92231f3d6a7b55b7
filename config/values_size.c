/* Sizes and percentages. strtod and "%f" follow the locale, so the arithmetic is done here. */
#include "config/text.h"
#include "config/values.h"

#include <inttypes.h>
#include <string.h>

#define PERCENT_STEPS UINT64_C(1000000)

/* A decimal number and what follows it. The spans point into the text. */
struct number {
    const char *text;
    const char *whole, *fraction, *unit;
    size_t whole_digits, fraction_digits;
};

static bool refuse_comma(const struct number *number, const char *comma, struct ts_cause *cause)
{
    struct ts_excerpt shown = ts_excerpt(number->text);
    size_t before = (size_t)(comma - number->text);
    ts_refuse(cause, "the comma in '%s' could be a decimal point or a separator; ", shown.text);
    if (before >= strlen(shown.text) || strpbrk(comma + 1, ",.") || number->fraction_digits) {
        ts_cause_append(cause, "write the number with no separators");
        return false;
    }
    const char *after = shown.text + before + 1;
    ts_cause_append(cause, "write %.*s.%s", (int)before, shown.text, after);
    if (strspn(comma + 1, TS_DIGITS) == 3)
        ts_cause_append(cause, " or %.*s%s", (int)before, shown.text, after);
    return false;
}

static bool split_number(const char *text, struct number *number, struct ts_cause *cause)
{
    *number = (struct number){.text = text, .whole = text + (*text == '+')};
    number->whole_digits = strspn(number->whole, TS_DIGITS);
    const char *at = number->whole + number->whole_digits;
    at += *at == '.';
    number->fraction = at;
    number->fraction_digits = strspn(at, TS_DIGITS);
    at += number->fraction_digits;
    number->unit = at + strspn(at, TS_BLANKS);

    if (*text == '-' || ts_name_starts_with(text, "\u2212") || ts_name_starts_with(text, "\u2013"))
        return ts_refuse(cause, "'%s' is negative; give zero or more, or leave the setting out",
                         ts_excerpt(text).text);
    if (!number->whole_digits && !number->fraction_digits)
        return ts_refuse(cause, "'%s' is not a size; write one like 512M or 1.5G",
                         ts_excerpt(text).text);
    if (*at == ',' && strspn(at + 1, TS_DIGITS))
        return refuse_comma(number, at, cause);
    return true;
}

/* number × scale, rounded down. Returns false on overflow. */
static bool scale_number(const struct number *number, uint64_t scale, uint64_t *result)
{
    uint64_t whole = 0, part = 0;
    for (size_t i = 0; i < number->whole_digits; i++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, number->whole[i] - '0', &whole))
            return false;
    for (size_t i = number->fraction_digits; i-- > 0;)
        part = (part + (uint64_t)(number->fraction[i] - '0') * scale) / 10;
    return !__builtin_mul_overflow(whole, scale, result) &&
           !__builtin_add_overflow(*result, part, result);
}

static bool has_fraction(const struct number *number)
{
    return strspn(number->fraction, "0") < number->fraction_digits;
}

/* The bytes in one `unit`, or 0 for an unknown one. */
static uint64_t unit_bytes(const char *unit)
{
    static const char prefixes[] = "kmgt";
    if (!*unit || ts_same_name(unit, "b") || ts_same_name(unit, "byte") ||
        ts_same_name(unit, "bytes"))
        return 1;
    const char *prefix = strchr(prefixes, ts_lower(*unit));
    const char *rest = unit + 1 + (ts_lower(unit[1]) == 'i');
    if (!prefix || (*rest && !ts_same_name(rest, "b")))
        return 0;
    return TS_KIB(1) << 10 * (prefix - prefixes);
}

static bool to_bytes(const struct number *number, uint64_t *bytes, struct ts_cause *cause)
{
    struct ts_excerpt shown = ts_excerpt(number->text);
    if (strcmp(number->unit, "%") == 0)
        return ts_refuse(
            cause,
            "'%s' is a percentage, which only the limits of tiers take; write a size like 512M",
            shown.text);
    uint64_t scale = unit_bytes(number->unit);
    if (!scale)
        return ts_refuse(cause,
                         "'%s' in '%s' is not a unit; write one number and then K, M, G or T",
                         ts_excerpt(number->unit).text, shown.text);
    if (scale == 1 && has_fraction(number))
        return ts_refuse(cause, "'%s' is not a whole number of bytes; add K, M, G or T",
                         shown.text);
    if (!scale_number(number, scale, bytes))
        return ts_refuse(cause, "'%s' is too large; sizes end below 16777216T", shown.text);
    return true;
}

/* As to_bytes, for the size of a whole memory: there "56" has surely lost its unit. */
static bool to_capacity(const struct number *number, uint64_t *bytes, struct ts_cause *cause)
{
    if (!to_bytes(number, bytes, cause))
        return false;
    if (!*number->unit && *bytes && *bytes < TS_MIB(1))
        return ts_refuse(cause,
                         "'%s' has no unit and would mean bytes; did you mean %" PRIu64 "%c?",
                         ts_excerpt(number->text).text, *bytes, *bytes < 1024 ? 'G' : 'M');
    return true;
}

static bool parse_size(const struct ts_value_type *type, char *text, void *field,
                       struct ts_cause *cause)
{
    (void)type;
    struct number number;
    return split_number(text, &number, cause) && to_bytes(&number, field, cause);
}

/* Says the exact figure too whenever the short one is rounded. */
static void print_size(const struct ts_value_type *type, const void *field, FILE *out)
{
    uint64_t bytes = *(const uint64_t *)field, read_back = 0;
    struct ts_size_text brief = ts_size_text(bytes);
    struct ts_cause unused;
    fputs(brief.text, out);
    if (!parse_size(type, brief.text, &read_back, &unused) || read_back != bytes)
        fprintf(out, " (%" PRIu64 " B)", bytes);
}

const struct ts_value_type ts_type_size = {
    .size = sizeof(uint64_t),
    .placeholder = "SIZE",
    .parse = parse_size,
    .print = print_size,
};

/* Splits the number for a type that also takes the word in its `choices`. */
static bool split_number_or_word(const struct ts_value_type *type, const char *text,
                                 struct number *number, struct ts_cause *cause)
{
    if (split_number(text, number, cause))
        return true;
    if (!number->whole_digits)
        ts_cause_append(cause, ", or write %s", type->choices[0]);
    return false;
}

static bool parse_size_or_real(const struct ts_value_type *type, char *text, void *field,
                               struct ts_cause *cause)
{
    struct number number;
    if (ts_same_name(text, type->choices[0]))
        return true;
    if (!split_number_or_word(type, text, &number, cause) || !to_capacity(&number, field, cause))
        return false;
    return *(uint64_t *)field ||
           ts_refuse(cause, "no program can use a device of size 0; did you mean real?");
}

static void print_size_or_real(const struct ts_value_type *type, const void *field, FILE *out)
{
    if (*(const uint64_t *)field)
        print_size(type, field, out);
    else
        fputs(type->choices[0], out);
}

const struct ts_value_type ts_type_size_or_real = {
    .size = sizeof(uint64_t),
    .placeholder = "SIZE|real",
    .choices = (const char *const[]){"real", NULL},
    .parse = parse_size_or_real,
    .print = print_size_or_real,
};

static bool parse_limit(const struct ts_value_type *type, char *text, void *field,
                        struct ts_cause *cause)
{
    struct ts_limit *limit = field;
    struct number number;
    if (ts_same_name(text, type->choices[0]))
        return true;
    if (!split_number_or_word(type, text, &number, cause))
        return false;
    if (!*number.unit && has_fraction(&number))
        return ts_refuse(cause,
                         "'%s' has no unit; write a size like 1.5G or a percentage like 90%%",
                         ts_excerpt(text).text);
    if (strcmp(number.unit, "%") != 0) {
        limit->kind = TS_LIMIT_BYTES;
        return to_capacity(&number, &limit->bytes, cause);
    }

    uint64_t steps;
    if (!scale_number(&number, PERCENT_STEPS, &steps) || steps > 100 * PERCENT_STEPS)
        return ts_refuse(cause, "'%s' is more than the whole tier; give at most 100%%",
                         ts_excerpt(text).text);
    limit->kind = TS_LIMIT_PERCENT;
    limit->percent = (double)steps / PERCENT_STEPS;
    return true;
}

static void print_percent(double percent, FILE *out)
{
    uint64_t steps = (uint64_t)(percent * PERCENT_STEPS + 0.5);
    fprintf(out, "%" PRIu64 "%s", steps / PERCENT_STEPS, steps % PERCENT_STEPS ? "." : "");
    for (uint64_t place = PERCENT_STEPS; steps % place; place /= 10)
        fprintf(out, "%" PRIu64, steps % place / (place / 10));
    fputc('%', out);
}

static void print_limit(const struct ts_value_type *type, const void *field, FILE *out)
{
    const struct ts_limit *limit = field;
    if (limit->kind == TS_LIMIT_BYTES)
        print_size(type, &limit->bytes, out);
    else if (limit->kind == TS_LIMIT_PERCENT)
        print_percent(limit->percent, out);
    else
        fputs(type->choices[0], out);
}

const struct ts_value_type ts_type_limit = {
    .size = sizeof(struct ts_limit),
    .placeholder = "SIZE|N%|auto",
    .choices = (const char *const[]){"auto", NULL},
    .parse = parse_limit,
    .print = print_limit,
};
