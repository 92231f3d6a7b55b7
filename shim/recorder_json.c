/* The JSON summary. Released names keep their meaning: add fields, and never change one. */
#include "shim/recorder_summary.h"

#include "config/values.h"
#include "shim/json_writer.h"

#include <stdlib.h>
#include <string.h>

static void put_seconds(struct ts_json *json, const char *key, uint64_t ns)
{
    ts_json_decimal(json, key, ns / 1000);
}

static void put_if_known(struct ts_json *json, const char *key, int number)
{
    if (number < 0)
        ts_json_null(json, key);
    else
        ts_json_number(json, key, (uint64_t)number);
}

/* Zero and the empty text stand for what is unknown. */
static void put_if_given(struct ts_json *json, const char *key, uint64_t number)
{
    if (number)
        ts_json_number(json, key, number);
    else
        ts_json_null(json, key);
}

static void put_if_said(struct ts_json *json, const char *key, const char *text)
{
    ts_json_text(json, key, *text ? text : NULL);
}

static void put_tally_fields(struct ts_json *json, const char *noun, struct ts_tally tally)
{
    ts_json_number(json, noun, tally.calls);
    ts_json_number(json, "bytes", tally.bytes);
}

static void put_tally(struct ts_json *json, const char *key, const char *noun,
                      struct ts_tally tally)
{
    ts_json_open(json, key, '{');
    put_tally_fields(json, noun, tally);
    ts_json_close(json, '}');
}

static void put_process(struct ts_json *json, const struct ts_process_facts *process)
{
    ts_json_open(json, "process", '{');
    ts_json_text(json, "host", process->host);
    put_if_known(json, "pid", process->pid);
    put_if_known(json, "parent_pid", process->parent_pid);
    ts_json_open(json, "command", '[');
    for (size_t at = 0; at < process->command_bytes; at += strlen(process->command + at) + 1)
        ts_json_text(json, NULL, process->command + at);
    ts_json_close(json, ']');
    ts_json_text(json, "start_time", process->start_time);
    ts_json_number(json, "start_unix_ns", process->start_unix_ns);
    ts_json_number(json, "start_monotonic_ns", process->start_ns);
    ts_json_close(json, '}');
}

static void put_job(struct ts_json *json, const struct ts_ranks *ranks)
{
    ts_json_open(json, "job", '{');
    ts_json_text(json, "launcher", ranks->launcher);
    ts_json_text(json, "id", ranks->job);
    put_if_known(json, "rank", ranks->rank);
    put_if_known(json, "ranks", ranks->size);
    put_if_known(json, "local_rank", ranks->local_rank);
    put_if_known(json, "local_ranks", ranks->local_size);
    put_if_known(json, "restarts", ranks->restarts);
    ts_json_close(json, '}');
}

static void put_limit(struct ts_json *json, const char *key, const struct ts_limit *limit)
{
    if (limit->kind == TS_LIMIT_DEFAULT) {
        ts_json_null(json, key);
        return;
    }
    ts_json_open(json, key, '{');
    if (limit->kind == TS_LIMIT_BYTES)
        ts_json_number(json, "bytes", limit->bytes);
    else
        ts_json_decimal(json, "percent", (uint64_t)(limit->percent * 1e7 + 5) / 10);
    ts_json_close(json, '}');
}

static void put_settings(struct ts_json *json, const struct ts_config *config)
{
    ts_json_open(json, "settings", '{');
    ts_json_text(json, "mode", ts_type_mode.choices[config->mode]);
    ts_json_text(json, "policy", config->policy);
    put_limit(json, "hbm_limit", &config->hbm_limit);
    put_limit(json, "hbm_reserve", &config->hbm_reserve);
    put_limit(json, "host_limit", &config->host_limit);
    put_limit(json, "cxl_limit", &config->cxl_limit);
    put_limit(json, "shared_host_limit", &config->shared_host_limit);
    put_limit(json, "shared_cxl_limit", &config->shared_cxl_limit);
    ts_json_number(json, "manage_above", config->rules.manage_above);
    ts_json_open(json, "spill", '[');
    for (unsigned i = 0; i < config->rules.spill.count; i++)
        ts_json_text(json, NULL, ts_tier_name(config->rules.spill.tier[i]));
    ts_json_close(json, ']');
    put_if_given(json, "report_memory", config->report_memory);
    ts_json_close(json, '}');
}

static void put_devices(struct ts_json *json, const struct ts_counters *counters)
{
    ts_json_open(json, "devices", '[');
    for (unsigned i = 0; i < TS_MAX_DEVICES; i++) {
        const struct ts_device_counters *device = &counters->devices[i];

        if (!device->used)
            continue;
        ts_json_open(json, NULL, '{');
        put_if_known(json, "device", device->ordinal);
        if (device->ordinal != (int)i)
            ts_json_number(json, "traced_as", i);
        ts_json_text(json, "vendor", device->vendor);
        ts_json_text(json, "name", device->name);
        put_if_known(json, "numa_node", device->numa_node);
        ts_json_number(json, "total_bytes", device->total_bytes);
        ts_json_number(json, "limit_bytes", device->hbm_limit);
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
}

static void put_gauge(struct ts_json *json, const char *now, const char *peak,
                      struct ts_gauge gauge)
{
    ts_json_number(json, now, gauge.now > 0 ? (uint64_t)gauge.now : 0);
    ts_json_number(json, peak, (uint64_t)gauge.peak);
}

static void put_sources(struct ts_json *json, const struct ts_summary *summary)
{
    ts_json_open(json, "sources", '[');
    for (size_t i = 0; i < summary->source_count; i++) {
        const struct ts_logged_source *source = &summary->sources[i];

        ts_json_open(json, NULL, '{');
        ts_json_text(json, "name", source->facts.name);
        ts_json_text(json, "kind", source->kind);
        ts_json_bool(json, "is_cxl", ts_logged_source_is_cxl(source));
        ts_json_number(json, "total_bytes", source->facts.total_bytes);
        put_if_given(json, "bandwidth", TS_MIB(source->facts.bandwidth_mib));
        ts_json_bool(json, "usable", ts_source_is_usable(&source->facts));
        put_if_said(json, "problem", source->facts.problem.text);
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
}

static void put_rdma(struct ts_json *json, const struct ts_rdma_counters *rdma)
{
    put_tally(json, "prepared", "ranges", rdma->prepared);
    put_tally(json, "registered", "ranges", rdma->registered);
    ts_json_open(json, "routes", '[');
    for (size_t i = 0; i < TS_MAX_RDMA_ROUTES && rdma->routes[i].name; i++) {
        ts_json_open(json, NULL, '{');
        ts_json_text(json, "route", rdma->routes[i].name);
        put_tally_fields(json, "ranges", rdma->routes[i].prepared);
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
    put_if_said(json, "why_not_registered", rdma->why_not);
}

static void put_tiers(struct ts_json *json, const struct ts_summary *summary)
{
    ts_json_open(json, "tiers", '{');
    for (enum ts_tier tier = TS_TIER_HBM; tier < TS_TIER_COUNT; tier++) {
        const struct ts_tier_counters *each = &summary->counters->tiers[tier];

        ts_json_open(json, ts_tier_name(tier), '{');
        ts_json_number(json, "allocations", each->allocations.calls);
        ts_json_number(json, "allocated_bytes", each->allocations.bytes);
        put_gauge(json, "held_bytes", "peak_bytes", each->held);
        put_gauge(json, "pinned_bytes", "pinned_peak_bytes", each->pinned);
        if (each->unchanged.calls)
            put_tally(json, "unchanged", "calls", each->unchanged);
        if (each->written_ahead.calls)
            put_tally(json, "written_ahead", "calls", each->written_ahead);
        if (tier == TS_TIER_CXL)
            put_sources(json, summary);
        if (ts_tier_is_rdma(tier))
            put_rdma(json, &each->rdma);
        ts_json_close(json, '}');
    }
    ts_json_close(json, '}');
}

static void put_traffic(struct ts_json *json, const char *key,
                        const struct ts_tally traffic[TS_TIER_COUNT][TS_TIER_COUNT])
{
    ts_json_open(json, key, '[');
    for (enum ts_tier from = 0; from < TS_TIER_COUNT; from++) {
        for (enum ts_tier to = 0; to < TS_TIER_COUNT; to++) {
            if (!traffic[from][to].calls)
                continue;
            ts_json_open(json, NULL, '{');
            ts_json_text(json, "from", ts_tier_name(from));
            ts_json_text(json, "to", ts_tier_name(to));
            put_tally_fields(json, "calls", traffic[from][to]);
            ts_json_close(json, '}');
        }
    }
    ts_json_close(json, ']');
}

static void put_waits(struct ts_json *json, const struct ts_counters *counters)
{
    ts_json_open(json, "waits", '{');
    ts_json_number(json, "count", counters->waits);
    put_seconds(json, "seconds", counters->waited_ns);
    put_seconds(json, "longest_seconds", counters->longest_wait_ns);
    ts_json_close(json, '}');
}

static void put_named_allocations(struct ts_json *json, const char *key, const char *name,
                                  struct ts_tally tally)
{
    ts_json_open(json, NULL, '{');
    ts_json_text(json, key, name);
    put_tally_fields(json, "allocations", tally);
    ts_json_close(json, '}');
}

static void put_routes(struct ts_json *json, const char *key, const struct ts_tally *routes)
{
    static const char *const names[] = {[TS_ROUTE_PLAIN] = "plain",
                                        [TS_ROUTE_PITCHED] = "pitched",
                                        [TS_ROUTE_STREAM_ORDERED] = "stream-ordered",
                                        [TS_ROUTE_MAPPED] = "mapped",
                                        [TS_ROUTE_MANAGED] = "managed"};
    _Static_assert(sizeof names / sizeof *names == TS_ROUTE_COUNT, "name every route");

    ts_json_open(json, key, '[');
    for (enum ts_route route = TS_ROUTE_PLAIN; route < TS_ROUTE_COUNT; route++)
        if (routes[route].calls)
            put_named_allocations(json, "route", names[route], routes[route]);
    ts_json_close(json, ']');
}

static void put_rules(struct ts_json *json, const struct ts_counters *counters)
{
    ts_json_open(json, "rules", '[');
    for (size_t i = 0; i < counters->rules->count; i++)
        put_named_allocations(json, "name", counters->rules->rule[i].name, counters->by_rule[i]);
    ts_json_close(json, ']');
}

static void put_lines(struct ts_json *json, const char *key, const char *text)
{
    char *lines = strdup(text), *rest = lines;

    ts_json_open(json, key, '[');
    while (rest)
        ts_json_text(json, NULL, strsep(&rest, "\n"));
    ts_json_close(json, ']');
    free(lines);
}

static void put_site(struct ts_json *json, const struct ts_site_counters *site)
{
    ts_json_open(json, NULL, '{');
    ts_json_number(json, "site", site->site);
    put_tally_fields(json, "allocations", site->all);
    ts_json_open(json, "tiers", '{');
    for (enum ts_tier tier = 0; tier < TS_TIER_COUNT; tier++)
        if (site->tiers[tier].calls)
            put_tally(json, ts_tier_name(tier), "allocations", site->tiers[tier]);
    ts_json_close(json, '}');
    put_lines(json, "frames", site->frames);
    ts_json_close(json, '}');
}

static void put_sites(struct ts_json *json, const struct ts_site_ranking *sites)
{
    ts_json_open(json, "sites", '[');
    for (size_t i = 0; i < sites->count; i++)
        put_site(json, &sites->top[i]);
    ts_json_close(json, ']');
    put_tally(json, "other_sites", "allocations", sites->others);
    put_tally(json, "without_site", "allocations", sites->without_site);
}

static void put_heap(struct ts_json *json, const char *key, const struct ts_heap_counters *heap)
{
    ts_json_open(json, key, '{');
    put_tally_fields(json, "allocations", heap->allocations);
    put_gauge(json, "held_bytes", "peak_bytes", heap->held);
    ts_json_close(json, '}');
}

static void put_symmetric(struct ts_json *json, const struct ts_symmetric_counters *symmetric)
{
    if (!symmetric->device.allocations.calls && !symmetric->host.allocations.calls &&
        !symmetric->peer_count)
        return;
    ts_json_open(json, "symmetric", '{');
    put_heap(json, "device", &symmetric->device);
    put_heap(json, "host", &symmetric->host);
    ts_json_open(json, "peers", '[');
    for (size_t i = 0; i < symmetric->peer_count; i++) {
        const struct ts_peer_counters *peer = &symmetric->peers[i];

        if (!peer->puts.calls && !peer->gets.calls)
            continue;
        ts_json_open(json, NULL, '{');
        ts_json_number(json, "peer", i);
        put_tally(json, "puts", "calls", peer->puts);
        put_tally(json, "gets", "calls", peer->gets);
        ts_json_close(json, '}');
    }
    ts_json_close(json, ']');
    ts_json_close(json, '}');
}

static void put_trace(struct ts_json *json, const struct ts_summary *summary)
{
    static const char *const states[] = {[TS_TRACE_NOT_KEPT] = "off",
                                         [TS_TRACE_RECORDING] = "recording",
                                         [TS_TRACE_COMPLETE] = "complete",
                                         [TS_TRACE_AT_LIMIT] = "limit",
                                         [TS_TRACE_OUT_OF_MEMORY] = "out-of-memory",
                                         [TS_TRACE_UNWRITABLE] = "write-error"};

    ts_json_open(json, "trace", '{');
    ts_json_text(json, "level", ts_type_trace.choices[summary->config->trace]);
    ts_json_text(json, "state", states[summary->trace_state]);
    ts_json_bool(json, "truncated", ts_trace_is_truncated(summary->trace_state));
    ts_json_number(json, "bytes", summary->trace_bytes);
    ts_json_number(json, "limit_bytes", summary->config->trace_limit);
    ts_json_close(json, '}');
}

static void put_summary(struct ts_json *json, const struct ts_summary *summary)
{
    const struct ts_counters *counters = summary->counters;

    ts_json_open(json, NULL, '{');
    ts_json_number(json, "format", TS_SUMMARY_FORMAT);
    ts_json_bool(json, "exited", summary->exited);
    put_seconds(json, "elapsed_seconds", summary->elapsed_ns);
    ts_json_bool(json, "spilled", counters->spilled);
    put_process(json, summary->process);
    put_job(json, &summary->process->ranks);
    put_settings(json, summary->config);
    put_devices(json, counters);
    put_tiers(json, summary);
    put_traffic(json, "copies", counters->copies);
    put_traffic(json, "moves", counters->moves);
    put_tally(json, "drops", "calls", counters->drops);
    put_tally(json, "in_place", "calls", counters->in_place);
    put_waits(json, counters);
    ts_json_number(json, "launches", counters->launches);
    ts_json_number(json, "other_work", counters->other_work);
    put_tally(json, "managed", "allocations", counters->managed);
    put_tally(json, "frees", "calls", counters->frees);
    put_routes(json, "untiered", counters->untiered);
    put_routes(json, "routes", counters->routes);
    put_rules(json, counters);
    put_symmetric(json, &summary->symmetric);
    put_trace(json, summary);
    put_sites(json, &summary->sites);
    ts_json_close(json, '}');
}

struct ts_bytes ts_summary_json(const struct ts_summary *summary)
{
    char *text = NULL;
    size_t length = 0;
    struct ts_json json = {.out = open_memstream(&text, &length)};

    if (!json.out)
        return (struct ts_bytes){0};
    put_summary(&json, summary);
    bool failed = ferror(json.out);
    if (fclose(json.out) != 0 || failed) {
        free(text);
        return (struct ts_bytes){0};
    }
    return (struct ts_bytes){.data = text, .length = length};
}
