#include "cli/report/summary.h"

#include "shim/recorder_summary.h"

#include <errno.h>
#include <inttypes.h>
#include <json-c/json.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* Ten times what the longest command and sites come to. Parsed, JSON takes many times its size. */
#define MOST_BYTES TS_MIB(4)
/* How every summary starts, which tells a broken one from a stranger's file. */
#define OPENING "{\n  \"format\": "

struct reading {
    struct ts_names *names;
    const char *bad_key; /* the first whose value no release writes */
};

/* NULL for a member that is absent or null, as any may be, and so is that of a NULL object. */
static struct json_object *member(struct reading *reading, struct json_object *object,
                                  const char *key, enum json_type type)
{
    struct json_object *value = NULL;

    if (!json_object_object_get_ex(object, key, &value) || !value ||
        json_object_is_type(value, type) ||
        (type == json_type_double && json_object_is_type(value, json_type_int)))
        return value;
    reading->bad_key = reading->bad_key ?: key;
    return NULL;
}

static uint64_t get_number(struct reading *reading, struct json_object *object, const char *key)
{
    struct json_object *value = member(reading, object, key, json_type_int);

    if (json_object_get_int64(value) < 0)
        reading->bad_key = reading->bad_key ?: key;
    return json_object_get_uint64(value);
}

static int get_index(struct reading *reading, struct json_object *object, const char *key)
{
    struct json_object *value = member(reading, object, key, json_type_int);
    int64_t number = value ? json_object_get_int64(value) : -1;

    return number >= 0 && number <= INT_MAX ? (int)number : -1;
}

/* Summaries give whole microseconds. */
static uint64_t get_ns(struct reading *reading, struct json_object *object, const char *key)
{
    double seconds = json_object_get_double(member(reading, object, key, json_type_double));

    if (seconds >= 0 && seconds < 1e10)
        return (uint64_t)(seconds * 1e6 + 0.5) * 1000;
    reading->bad_key = reading->bad_key ?: key;
    return 0;
}

static const char *get_name(struct reading *reading, struct json_object *object, const char *key)
{
    const char *text = json_object_get_string(member(reading, object, key, json_type_string));

    return ts_name_of(reading->names, text ?: "");
}

static size_t length_of(struct json_object *list)
{
    return list ? json_object_array_length(list) : 0;
}

static const char *get_joined(struct reading *reading, struct json_object *object, const char *key,
                              char separator)
{
    struct json_object *list = member(reading, object, key, json_type_array);
    size_t room = 1;

    for (size_t i = 0; i < length_of(list); i++)
        room += (size_t)json_object_get_string_len(json_object_array_get_idx(list, i)) + 1;
    char *text = TS_NEW(char, room), *end = text;
    for (size_t i = 0; i < length_of(list); i++) {
        struct json_object *part = json_object_array_get_idx(list, i);

        if (i)
            *end++ = separator;
        if (json_object_is_type(part, json_type_string))
            end = stpcpy(end, json_object_get_string(part));
        else
            reading->bad_key = reading->bad_key ?: key;
    }
    const char *name = ts_name_of(reading->names, text);
    free(text);
    return name;
}

static struct ts_tally get_tally(struct reading *reading, struct json_object *object,
                                 const char *noun)
{
    return (struct ts_tally){get_number(reading, object, noun),
                             get_number(reading, object, "bytes")};
}

/* TS_TIER_COUNT for a tier of a later release. */
static enum ts_tier get_tier(struct reading *reading, struct json_object *object, const char *key)
{
    const char *name = get_name(reading, object, key);
    enum ts_tier tier = 0;

    while (tier < TS_TIER_COUNT && strcmp(name, ts_tier_name(tier)) != 0)
        tier++;
    return tier;
}

static void read_identity(struct reading *reading, struct json_object *root, struct ts_log *log)
{
    struct json_object *process = member(reading, root, "process", json_type_object);
    struct json_object *job = member(reading, root, "job", json_type_object);

    log->host = get_name(reading, process, "host");
    log->pid = get_index(reading, process, "pid");
    log->command = get_joined(reading, process, "command", ' ');
    log->start_ns = get_number(reading, process, "start_unix_ns");
    log->launcher = get_name(reading, job, "launcher");
    log->job = get_name(reading, job, "id");
    log->rank = get_index(reading, job, "rank");
    log->ranks = get_index(reading, job, "ranks");
    log->restarts = get_index(reading, job, "restarts");
    log->exited = json_object_get_boolean(member(reading, root, "exited", json_type_boolean));
    log->elapsed_ns = get_ns(reading, root, "elapsed_seconds");
}

static void read_settings(struct reading *reading, struct json_object *root, struct ts_log *log)
{
    struct json_object *settings = member(reading, root, "settings", json_type_object);

    log->mode = get_name(reading, settings, "mode");
    log->host_limit =
        get_number(reading, member(reading, settings, "host_limit", json_type_object), "bytes");
    log->cxl_limit =
        get_number(reading, member(reading, settings, "cxl_limit", json_type_object), "bytes");
    log->has_untiered = length_of(member(reading, root, "untiered", json_type_array)) > 0;
}

static void read_devices(struct reading *reading, struct json_object *root, struct ts_log *log)
{
    struct json_object *devices = member(reading, root, "devices", json_type_array);

    for (size_t i = 0; i < length_of(devices); i++) {
        struct json_object *device = json_object_array_get_idx(devices, i);

        if (i == 0)
            log->device = get_name(reading, device, "name");
        log->totals.hbm_limit =
            ts_sum(log->totals.hbm_limit, get_number(reading, device, "limit_bytes"));
    }
}

static void read_traffic(struct reading *reading, struct json_object *root, const char *key,
                         struct ts_tally traffic[TS_TIER_COUNT][TS_TIER_COUNT])
{
    struct json_object *list = member(reading, root, key, json_type_array);

    for (size_t i = 0; i < length_of(list); i++) {
        struct json_object *each = json_object_array_get_idx(list, i);
        enum ts_tier from = get_tier(reading, each, "from"), to = get_tier(reading, each, "to");

        if (from < TS_TIER_COUNT && to < TS_TIER_COUNT)
            ts_tally_merge(&traffic[from][to], get_tally(reading, each, "calls"));
    }
}

static void read_totals(struct reading *reading, struct json_object *root, struct ts_totals *totals)
{
    struct json_object *tiers = member(reading, root, "tiers", json_type_object);
    struct json_object *waits = member(reading, root, "waits", json_type_object);

    FOR_TIERS (tier) {
        struct json_object *each = member(reading, tiers, ts_tier_name(tier), json_type_object);

        totals->tiers[tier] = (struct ts_tier_totals){
            .allocated = {get_number(reading, each, "allocations"),
                          get_number(reading, each, "allocated_bytes")},
            .unchanged =
                get_tally(reading, member(reading, each, "unchanged", json_type_object), "calls"),
            .written_ahead = get_tally(
                reading, member(reading, each, "written_ahead", json_type_object), "calls"),
            .held = get_number(reading, each, "held_bytes"),
            .peak = get_number(reading, each, "peak_bytes"),
            .pinned_peak = get_number(reading, each, "pinned_peak_bytes"),
        };
    }
    read_traffic(reading, root, "copies", totals->copies);
    read_traffic(reading, root, "moves", totals->moves);
    totals->drops = get_tally(reading, member(reading, root, "drops", json_type_object), "calls");
    totals->in_place =
        get_tally(reading, member(reading, root, "in_place", json_type_object), "calls");
    totals->waits = get_number(reading, waits, "count");
    totals->waited_ns = get_ns(reading, waits, "seconds");
    totals->longest_wait_ns = get_ns(reading, waits, "longest_seconds");
}

static void add_share(struct reading *reading, struct ts_log *log, const char *name, bool is_rule,
                      struct json_object *object)
{
    struct ts_share share = {name, is_rule, get_tally(reading, object, "allocations")};

    if (share.allocated.calls)
        TS_APPEND(log->shares, share);
}

/* A summary leaves to be worked out what no rule matched and, without sites, what has none. */
static void add_remainder(struct reading *reading, struct ts_log *log, const char *name,
                          bool is_rule)
{
    struct ts_tally all = {0}, shared = {0};

    FOR_TIERS (tier)
        ts_tally_merge(&all, log->totals.tiers[tier].allocated);
    for (size_t i = 0; i < log->shares.count; i++)
        if (log->shares.at[i].is_rule == is_rule)
            ts_tally_merge(&shared, log->shares.at[i].allocated);
    if (all.calls > shared.calls && all.bytes >= shared.bytes)
        TS_APPEND(log->shares,
                  (struct ts_share){ts_name_of(reading->names, name),
                                    is_rule,
                                    {all.calls - shared.calls, all.bytes - shared.bytes}});
}

static void read_shares(struct reading *reading, struct json_object *root, struct ts_log *log)
{
    struct json_object *sites = member(reading, root, "sites", json_type_array);
    struct json_object *rules = member(reading, root, "rules", json_type_array);

    for (size_t i = 0; i < length_of(sites); i++) {
        struct json_object *site = json_object_array_get_idx(sites, i);

        add_share(reading, log, get_joined(reading, site, "frames", '\n'), false, site);
    }
    add_share(reading, log, ts_name_of(reading->names, TS_OTHER_SITES), false,
              member(reading, root, "other_sites", json_type_object));
    add_share(reading, log, ts_name_of(reading->names, TS_NO_SITE), false,
              member(reading, root, "without_site", json_type_object));
    add_remainder(reading, log, TS_NO_SITE, false);
    for (size_t i = 0; i < length_of(rules); i++) {
        struct json_object *rule = json_object_array_get_idx(rules, i);

        add_share(reading, log, get_name(reading, rule, "name"), true, rule);
    }
    add_remainder(reading, log, TS_NO_RULE, true);
}

static bool has(struct json_object *object, const char *key, enum json_type type)
{
    return json_object_is_type(json_object_object_get(object, key), type);
}

static enum ts_summary_result read_root(struct json_object *root, struct ts_names *names,
                                        struct ts_log *log, struct ts_cause *cause)
{
    struct reading reading = {.names = names};
    struct ts_log read = *log;
    int64_t format = has(root, "format", json_type_int)
                         ? json_object_get_int64(json_object_object_get(root, "format"))
                         : 0;

    if (format > TS_SUMMARY_FORMAT) {
        ts_refuse(cause,
                  "the summary has format %" PRId64
                  ", and this tiershim reads up to %d: use a newer one",
                  format, TS_SUMMARY_FORMAT);
        return TS_SUMMARY_REFUSED;
    }
    /* The commands' own JSON has a format too. */
    if (format < 1 || has(root, "report", json_type_string) ||
        !(has(root, "moves", json_type_array) || has(root, "without_site", json_type_object))) {
        ts_refuse(cause, "JSON, but not a tiershim summary");
        return TS_SUMMARY_FOREIGN;
    }
    read_identity(&reading, root, &read);
    read_settings(&reading, root, &read);
    read_totals(&reading, root, &read.totals);
    read_devices(&reading, root, &read);
    read_shares(&reading, root, &read);
    if (reading.bad_key) {
        free(read.shares.at);
        ts_refuse(cause, "the summary is damaged: \"%s\" has an impossible value", reading.bad_key);
        return TS_SUMMARY_REFUSED;
    }
    *log = read;
    return TS_SUMMARY_READ;
}

static enum ts_summary_result parse(const char *text, size_t length, struct ts_names *names,
                                    struct ts_log *log, struct ts_cause *cause)
{
    struct json_tokener *parser = ts_needed(json_tokener_new());
    bool is_ours = memcmp(text, OPENING, length < strlen(OPENING) ? length : strlen(OPENING)) == 0;
    enum ts_summary_result result = is_ours ? TS_SUMMARY_REFUSED : TS_SUMMARY_FOREIGN;

    json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
    struct json_object *root = json_tokener_parse_ex(parser, text, (int)length);
    enum json_tokener_error error = json_tokener_get_error(parser);

    if (error == json_tokener_success)
        result = read_root(root, names, log, cause);
    else if (!is_ours)
        ts_refuse(cause, "not a tiershim summary%s",
                  *text == *TS_TRACE_MAGIC ? ": the name of a trace ends in .trace" : " or trace");
    else if (error == json_tokener_continue)
        ts_refuse(cause, "the summary is cut short, at byte %zu", length);
    else
        ts_refuse(cause, "the summary is damaged at byte %zu: %s",
                  json_tokener_get_parse_end(parser), json_tokener_error_desc(error));
    json_object_put(root);
    json_tokener_free(parser);
    return result;
}

enum ts_summary_result ts_summary_read(const char *path, struct ts_names *names, struct ts_log *log,
                                       struct ts_cause *cause)
{
    enum ts_summary_result result = TS_SUMMARY_REFUSED;
    FILE *file = fopen(path, "rbe");
    struct stat status;
    size_t size = file && fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
    char *text = TS_NEW(char, size <= MOST_BYTES ? size : 0);
    size_t length = file && size <= MOST_BYTES ? fread(text, 1, size, file) : 0;

    if (!file || ferror(file)) {
        ts_refuse(cause, "cannot read the summary: %s", strerror(errno));
    } else if (size > MOST_BYTES) {
        ts_refuse(cause, "not a tiershim summary: it is over %s", ts_size_text(MOST_BYTES).text);
        result = TS_SUMMARY_FOREIGN;
    } else {
        result = parse(text, length, names, log, cause);
    }
    if (file)
        fclose(file);
    free(text);
    return result;
}
