#include "config/policy_file.h"

#include "config/decode.h"
#include "config/guess.h"
#include "config/options.h"
#include "config/syntax.h"
#include "config/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Otherwise uthash calls exit. */
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct rule_name {
    UT_hash_handle hh;
    unsigned line;
    char folded[];
};

struct parser {
    const char *path;
    enum ts_source_kind kind;
    struct ts_config *layer;
    struct ts_problems *problems;

    /* The keys of a section that was refused are skipped: one mistake, one problem. */
    enum { BEFORE_SECTIONS, IN_OPTIONS, IN_RULE, SKIPPING } state;
    unsigned rule_key_line[TS_MAX_OPTIONS]; /* of the open rule, in the order of ts_rule_keys */
    size_t rule_capacity;
    struct rule_name *rule_names;
};

#define PROBLEM(parser, line, ...) ts_problem((parser)->problems, (parser)->path, line, __VA_ARGS__)

static struct ts_rule *open_rule(const struct parser *parser)
{
    return &parser->layer->rules.rule[parser->layer->rules.count - 1];
}

static unsigned rule_key_line(const struct parser *parser, const char *name)
{
    return parser->rule_key_line[ts_key_find(ts_rule_keys, name) - ts_rule_keys];
}

static void close_section(struct parser *parser)
{
    if (parser->state == IN_RULE) {
        struct ts_rule *rule = open_rule(parser);
        unsigned min_line = rule_key_line(parser, "min_size");
        unsigned max_line = rule_key_line(parser, "max_size");
        rule->has_size_condition = min_line || max_line;
        rule->has_spill = rule_key_line(parser, "spill");
        if (rule->min_size > rule->max_size)
            PROBLEM(parser, MAX(min_line, max_line),
                    "min_size (%s, line %u) is above max_size (%s, line %u), so rule '%s' matches "
                    "nothing; swap them",
                    ts_size_text(rule->min_size).text, min_line, ts_size_text(rule->max_size).text,
                    max_line, ts_excerpt(rule->name).text);
    }
    parser->state = SKIPPING;
}

/* Returns false when out of memory. */
static bool note_rule_name(struct parser *parser, unsigned line, const char *name)
{
    size_t length = strlen(name);
    struct rule_name *entry = calloc(1, sizeof *entry + length), *earlier;
    if (!entry)
        return false;
    entry->line = line;
    for (size_t i = 0; i < length; i++)
        entry->folded[i] = ts_lower(name[i]);

    HASH_FIND(hh, parser->rule_names, entry->folded, length, earlier);
    if (earlier)
        PROBLEM(parser, line, "rule '%s' was already defined on line %u; rename one, or merge them",
                ts_excerpt(name).text, earlier->line);
    else
        HASH_ADD_KEYPTR(hh, parser->rule_names, entry->folded, length, entry);
    if (entry->hh.tbl)
        return true;
    free(entry);
    return earlier;
}

static void forget_rule_names(struct parser *parser)
{
    struct rule_name *entry = parser->rule_names;
    HASH_CLEAR(hh, parser->rule_names);
    while (entry) {
        struct rule_name *next = entry->hh.next;
        free(entry);
        entry = next;
    }
}

static bool make_room_for_rule(struct parser *parser)
{
    struct ts_rules *rules = &parser->layer->rules;
    if (rules->count < parser->rule_capacity)
        return true;
    size_t capacity = rules->count * 2 + 4;
    struct ts_rule *grown = reallocarray(rules->rule, capacity, sizeof *grown);
    if (grown) {
        rules->rule = grown;
        parser->rule_capacity = capacity;
    }
    return grown;
}

static void begin_rule(struct parser *parser, unsigned line, char *written_name)
{
    struct ts_rule rule = {.max_size = UINT64_MAX, .file = parser->path, .line = line};
    struct ts_cause cause;
    const char *name = ts_unquote(written_name);
    if (!name || !*name) {
        PROBLEM(parser, line,
                "a rule needs a name, bare or with a quote at each end, as in [rule large]");
    } else if (!note_rule_name(parser, line, name) || !make_room_for_rule(parser)) {
        PROBLEM(parser, line, "out of memory");
    } else if (!ts_keep_text(name, &rule.name, &cause)) {
        PROBLEM(parser, line, "%s", cause.text);
    } else {
        parser->layer->rules.rule[parser->layer->rules.count++] = rule;
        memset(parser->rule_key_line, 0, sizeof parser->rule_key_line);
        parser->state = IN_RULE;
    }
}

static void refuse_section(struct parser *parser, unsigned line, char *name)
{
    struct ts_excerpt shown = ts_excerpt(name);
    struct ts_guess whole = {.typed = name};
    ts_guess_consider(&whole, "tiershim");
    if (whole.best) {
        PROBLEM(parser, line, "unknown section [%s]; did you mean [tiershim]?", shown.text);
        return;
    }

    char *rest = name;
    struct ts_guess first_word = {.typed = strsep(&rest, TS_BLANKS ":._-")};
    ts_guess_consider(&first_word, "rule");
    if (first_word.best && rest && *(rest = ts_trim(rest)))
        PROBLEM(parser, line, "unknown section [%s]; did you mean [rule %s]?", shown.text,
                ts_excerpt(rest).text);
    else
        PROBLEM(parser, line, "unknown section [%s]; write [tiershim] or [rule NAME]", shown.text);
}

static void on_section(void *context, unsigned line, char *name)
{
    struct parser *parser = context;
    close_section(parser);
    if (!name)
        return;
    size_t first_word = strcspn(name, TS_BLANKS);
    if (ts_same_name(name, "tiershim"))
        parser->state = IN_OPTIONS;
    else if (first_word == strlen("rule") && ts_name_starts_with(name, "rule"))
        begin_rule(parser, line, ts_trim(name + first_word));
    else
        refuse_section(parser, line, name);
}

static const char *header_for(const struct ts_key *table)
{
    return table == ts_options ? "[tiershim]" : "[rule NAME]";
}

static void refuse_key(struct parser *parser, unsigned line, const struct ts_key *table,
                       const char *name)
{
    const struct ts_key *other = table == ts_options ? ts_rule_keys : ts_options;
    const struct ts_key *meant = ts_key_guess(table, name), *elsewhere = ts_key_guess(other, name);
    struct ts_cause cause;
    ts_refuse(&cause, "unknown key '%s'; ", ts_excerpt(name).text);
    if (ts_key_find(other, name)) {
        ts_refuse(&cause, "%s does not belong here; move it under %s", name, header_for(other));
    } else if (meant) {
        ts_cause_append(&cause, "did you mean %s?", meant->name);
    } else if (elsewhere) {
        ts_cause_append(&cause, "did you mean %s, under %s?", elsewhere->name, header_for(other));
    } else {
        ts_cause_append(&cause, "%s takes ", header_for(table));
        for (const struct ts_key *key = table; key->name; key++)
            ts_cause_append(&cause, "%s%s", key == table ? "" : ", ", key->name);
    }
    PROBLEM(parser, line, "%s", cause.text);
}

/* *first_line is where this section set the key before, or 0. */
static bool set_key(struct parser *parser, unsigned line, const struct ts_key *key,
                    const char *value, void *owner, unsigned *first_line)
{
    if (*first_line) {
        PROBLEM(parser, line, "%s was already set on line %u; keep one of them", key->name,
                *first_line);
        return false;
    }
    *first_line = line;
    struct ts_cause cause;
    if (ts_value_set(key->type, value, true, ts_key_field(key, owner), &cause))
        return true;
    PROBLEM(parser, line, "%s: %s", key->name, cause.text);
    return false;
}

static void set_option(struct parser *parser, unsigned line, const struct ts_key *option,
                       const char *value)
{
    struct ts_config *layer = parser->layer;
    struct ts_source *source = &layer->source[option - ts_options];
    source->kind = parser->kind;
    if (!set_key(parser, line, option, value, layer, &source->line) ||
        ts_key_field(option, layer) != &layer->policy)
        return;
    if (parser->kind == TS_FROM_USER_FILE)
        PROBLEM(parser, line, "policy: your own file cannot name another; use %s or %s",
                ts_variable_name(option).text, ts_flag_name(option).text);
    else if (layer->policy[0] != '/' && strncmp(layer->policy, "~/", 2) != 0)
        PROBLEM(parser, line,
                "policy: '%s' would depend on each program's working folder; start it with / or ~/",
                ts_excerpt(layer->policy).text);
}

static void on_entry(void *context, unsigned line, const char *name, const char *value)
{
    struct parser *parser = context;
    if (parser->state == SKIPPING)
        return;
    if (parser->state == BEFORE_SECTIONS) {
        bool for_rule = ts_key_find(ts_rule_keys, name) && !ts_key_find(ts_options, name);
        PROBLEM(parser, line, "'%s' comes before any section; put %s above it",
                ts_excerpt(name).text, header_for(for_rule ? ts_rule_keys : ts_options));
        parser->state = SKIPPING;
        return;
    }

    const struct ts_key *table = parser->state == IN_RULE ? ts_rule_keys : ts_options;
    const struct ts_key *key = ts_key_find(table, name);
    if (!key)
        refuse_key(parser, line, table, name);
    else if (parser->state == IN_RULE)
        set_key(parser, line, key, value, open_rule(parser), &parser->rule_key_line[key - table]);
    else
        set_option(parser, line, key, value);
}

bool ts_policy_parse(const char *bytes, size_t size, const char *path, enum ts_source_kind kind,
                     struct ts_config *layer, struct ts_problems *problems)
{
    *layer = (struct ts_config){0};
    unsigned problems_before = problems->count;
    char *text = ts_decode(bytes, size, path, problems);
    if (!text)
        return false;

    struct parser parser = {.path = path, .kind = kind, .layer = layer, .problems = problems};
    struct ts_syntax_listener listener = {on_section, on_entry, &parser};
    ts_syntax_read(text, &listener, path, problems);
    close_section(&parser);
    forget_rule_names(&parser);
    free(text);
    return problems->count == problems_before;
}
