#include "tests/preload/interpose/spy.h"

#include "hooks/cuda/driver.h"
#include "hooks/cuda/layout.h"
#include "shim/message.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct spy spy;
struct mock *mock;

static void append(const char *text)
{
    size_t used = strlen(spy.story);

    snprintf(spy.story + used, sizeof spy.story - used, "%s%s", used ? "; " : "", text);
}

static void catch_up_with_driver(void)
{
    for (; spy.told < mock->calls; spy.told++)
        if (spy.watched && strcmp(mock->history[spy.told % MOCK_HISTORY].name, spy.watched) == 0)
            append("driver");
}

static void tell_list(const char *format, va_list arguments)
{
    char text[256];

    assert_int_equal(spy.depth, 1);
    catch_up_with_driver();
    vsnprintf(text, sizeof text, format, arguments);
    append(text);
}

void tell(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    tell_list(format, arguments);
    va_end(arguments);
}

int spy_setup(void **state)
{
    char path[PATH_MAX];
    const char *build = getenv("TS_BUILD");

    (void)state;
    snprintf(path, sizeof path, "%s/tests/interpose/driver/libcuda.so.1", build ? build : "build");
    void *driver = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!driver || !(mock = dlsym(driver, "mock")) || !ts_library_bind(&ts_cuda_library)) {
        print_error("cannot load %s\n", path);
        return -1;
    }
    *mock = (struct mock){.current = MOCK_CONTEXT(0)};
    spy = (struct spy){.started = true, .allocate = TS_PASS};
    ts_cuda_forget_layouts();
    return 0;
}

int spy_teardown(void **state)
{
    (void)state;
    return spy.depth;
}

CUresult spy_call(const char *name, const uintptr_t word[MOCK_WORDS])
{
    const struct ts_symbol *symbol = ts_symbol_named(name);

    if (!symbol) {
        fail_msg("%s is not hooked", name);
        return CUDA_ERROR_NOT_FOUND;
    }
    spy.story[0] = '\0';
    spy.watched = name;
    spy.told = mock->calls = 0;
    CUresult result = mock_invoke(symbol->hook, word);
    catch_up_with_driver();
    assert_int_equal(spy.depth, 0);
    return result;
}

void spy_fail(const char *prefix, CUresult result, int times)
{
    int slot = mock->failure[0].times != 0;

    mock->failure[slot].prefix = prefix;
    mock->failure[slot].result = result;
    mock->failure[slot].times = times;
}

/* ---- shim/shim.h ---- */

bool ts_enter(void)
{
    spy.started = true;
    return ts_enter_if_started();
}

bool ts_enter_if_started(void)
{
    if (!spy.started || spy.depth)
        return false;
    spy.depth++;
    return true;
}

void ts_leave(void)
{
    assert_int_equal(spy.depth--, 1);
}

enum ts_status ts_allocate(const struct ts_origin *origin, enum ts_route route, uint64_t bytes,
                           uint64_t *address)
{
    tell("allocate %s%" PRIu64 " on %d", route == TS_ROUTE_PITCHED ? "pitched " : "", bytes,
         origin->device);
    *address = SPY_ADDRESS;
    return spy.allocate;
}

enum ts_status ts_leave_to_vendor(const struct ts_origin *origin, uint64_t bytes)
{
    tell("leave %" PRIu64 " on %d", bytes, origin->device);
    return TS_PASS;
}

void ts_vendor_allocated(const struct ts_origin *origin, enum ts_route route, uint64_t address,
                         uint64_t bytes)
{
    static const char *const routes[] = {"plain", "pitched", "ordered", "mapped", "managed"};

    assert_int_equal(address, MOCK_DEVICE_MEMORY);
    tell("%s %" PRIu64 " on %d", routes[route], bytes, origin->device);
}

enum ts_status ts_free(const struct ts_vendor *vendor, uint64_t address)
{
    assert_string_equal(vendor->name, "cuda");
    tell("free");
    return address == SPY_ADDRESS ? TS_OK : TS_PASS;
}

enum ts_status ts_free_on(const struct ts_vendor *vendor, void *stream, uint64_t address)
{
    (void)stream;
    return ts_free(vendor, address);
}

bool ts_make_room(const struct ts_origin *origin, uint64_t bytes)
{
    tell("room for %" PRIu64 " on %d", bytes, origin->device);
    return spy.room-- > 0;
}

enum ts_status ts_work_begin(struct ts_work *work)
{
    assert_ptr_equal(work->origin.context, mock->current);
    assert_ptr_equal(work->origin.vendor, &ts_cuda_vendor);
    tell("begin on %d", work->origin.device);
    spy.work = *work;
    for (size_t n = 0; n < work->argument_count; n++)
        spy.spans[n] = work->arguments[n];
    for (size_t n = 0; n < work->touched_count; n++)
        spy.spans[n] = work->touched[n];
    for (size_t n = 0; n < work->copy_count; n++)
        spy.copies[n] = work->copies[n];
    return spy.begin;
}

void *ts_unread_launch_begin(void)
{
    return NULL;
}

void ts_unread_launch_end(bool submitted)
{
    (void)submitted;
    fail_msg("no launch went unread");
}

void ts_work_end(struct ts_work *work, bool submitted)
{
    assert_ptr_equal(work->origin.context, mock->current);
    tell("%s", submitted ? "end" : "abandon");
}

bool ts_find_allocation(const struct ts_vendor *vendor, uint64_t address,
                        struct ts_allocation *found)
{
    assert_string_equal(vendor->name, "cuda");
    assert_int_equal(spy.depth, 1);
    *found = (struct ts_allocation){.address = SPY_ADDRESS,
                                    .bytes = SPY_BYTES,
                                    .id = SPY_ID,
                                    .device = 1,
                                    .context = MOCK_CONTEXT(1),
                                    .reservation = {SPY_ADDRESS, SPY_BYTES}};
    return address - SPY_ADDRESS < SPY_BYTES;
}

uint64_t ts_reported_total(uint64_t total_bytes)
{
    return total_bytes + 2;
}

void ts_adjust_memory_info(const struct ts_origin *origin, uint64_t *free_bytes,
                           uint64_t *total_bytes)
{
    tell("adjust %s %d", origin->vendor->name, origin->device);
    *free_bytes += 1;
    *total_bytes += 2;
}

enum ts_status ts_escape(uint64_t address)
{
    tell("escape");
    return address - SPY_ADDRESS < SPY_BYTES ? spy.escape : TS_PASS;
}

void ts_peer_enabled(const struct ts_vendor *vendor, int owner, int accessor)
{
    tell("%s %d reaches %d", vendor->name, accessor, owner);
}

void ts_context_ending(void *context)
{
    tell("ending %d", (int)(WORD(context) - WORD(MOCK_CONTEXT(0))));
}

void ts_fault_seen(void)
{
    tell("fault");
}

void ts_tensor_event(enum ts_tensor_source source, int device, uint64_t address, int64_t bytes,
                     uint64_t total, uint64_t reserved)
{
    (void)source;
    (void)reserved;
    if (!ts_enter_if_started())
        return;
    tell("tensor %d %" PRIu64 " %" PRId64 " %" PRIu64, device, address, bytes, total);
    ts_leave();
}

/* ---- shim/message.h ---- */

void ts_message(enum ts_log_level level, const char *format, ...)
{
    va_list arguments;

    (void)level;
    spy.depth++;
    va_start(arguments, format);
    tell_list(format, arguments);
    va_end(arguments);
    spy.depth--;
}
