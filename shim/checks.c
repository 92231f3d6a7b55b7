#include "shim/checks.h"

#include "shim/frames.h"
#include "shim/lull.h"
#include "shim/message.h"

#include <sys/mman.h>
#include <sys/random.h>

/* While the program's kernels run: twice as long as a full lane of copies takes. */
#define PATIENCE TS_MS(10)
/* When they do not, and only another process can be in the way. */
#define PATIENCE_WHEN_IDLE TS_MS(500)

#define PARTS_BYTES (sizeof(struct ts_digest_part) * TS_DIGEST_MOST_BLOCKS * TS_MOST_CHECKS)

_Static_assert(PARTS_BYTES >= TS_DIGEST_BLOCK_BYTES + sizeof(struct ts_digest_part),
               "the trial run has its data and its result there");

/* The key is set once, under the lock. */
static struct ts_digest_key key;
static uint64_t last_serial;

static bool has_key(void)
{
    static bool has;

    if (!has)
        has = getrandom(&key, sizeof key, GRND_NONBLOCK) == sizeof key;
    return has;
}

static struct ts_digest_order next_order(uint64_t data, uint64_t parts)
{
    return (struct ts_digest_order){data, parts, ++last_serial, key.kernel};
}

/* ---- The kernel ---- */

/* Runs unlocked, as the next two do. */
static enum ts_status register_parts(const struct ts_vendor *vendor, struct ts_checks *checks)
{
    void *memory =
        mmap(NULL, PARTS_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        return TS_FULL;

    enum ts_status status = madvise(memory, PARTS_BYTES, MADV_DONTFORK) == 0
                                ? vendor->host_register(memory, PARTS_BYTES, &checks->parts_address)
                                : TS_FULL;

    if (status == TS_OK)
        checks->parts = memory;
    else
        munmap(memory, PARTS_BYTES);
    return status;
}

/* A kernel's first launch may wait for all others too, so it is made now. It also shows that the
 * driver has compiled what the definition says. */
static bool computes_the_digest(const struct ts_vendor *vendor, const struct ts_checks *checks,
                                struct ts_digest_order *order)
{
    size_t last = PARTS_BYTES / sizeof *checks->parts - 1;
    uint32_t *words = (uint32_t *)checks->parts;

    for (uint32_t i = 0; i < TS_DIGEST_BLOCK_BYTES / sizeof *words; i++)
        words[i] = (i + 1) * UINT32_C(0x9e3779b1);
    order->data = checks->parts_address;
    order->parts = checks->parts_address + last * sizeof *checks->parts;

    struct ts_digest_part expected = ts_digest_block(order, words);

    if (vendor->digest(checks->kernel, order, 1, checks->stream) != TS_OK ||
        vendor->stream_synchronize(checks->stream) != TS_OK)
        return false;
    memset(words, 0, TS_DIGEST_BLOCK_BYTES);
    return memcmp(&checks->parts[last], &expected, sizeof expected) == 0;
}

static bool load(const struct ts_device *device, struct ts_checks *checks,
                 struct ts_digest_order *order)
{
    const struct ts_vendor *vendor = device->vendor;
    enum ts_status status = vendor->digest_open(&checks->kernel, &checks->stream);
    const char *problem;

    if (status != TS_OK)
        problem = vendor->last_error();
    else if ((status = register_parts(vendor, checks)) != TS_OK)
        problem = "no memory for the results";
    else if (!computes_the_digest(vendor, checks, order))
        problem = "its trial run failed";
    else
        return true;
    /* A fault before the trial is the program's, and has its own message. */
    if (status != TS_FAULT)
        ts_warn("device %d cannot run the kernel that finds unchanged memory (%s), so every "
                "eviction is a copy",
                device->ordinal, problem);
    return false;
}

/* Loading code waits for every running kernel, and cannot be given up. */
void ts_checks_prepare(struct ts_device *device)
{
    struct ts_checks *checks = &device->checks;
    struct ts_device *last_held;

    if (checks->state != TS_CHECKS_ASKED || ts_process.captures || ts_process.exiting ||
        !ts_lull_begin_if_idle(&last_held))
        return;

    struct ts_digest_order order = next_order(0, 0);
    bool is_loaded = TS_UNLOCKED(load(device, checks, &order));

    checks->state = is_loaded ? TS_CHECKS_READY : TS_CHECKS_IMPOSSIBLE;
    device->measure_after = 0;
    ts_lull_end(last_held);
}

/* ---- Checks ---- */

static struct ts_check *check_at(struct ts_checks *checks, uint64_t count)
{
    return &checks->ring[count % TS_MOST_CHECKS];
}

static size_t first_part(uint64_t count)
{
    return count % TS_MOST_CHECKS * TS_DIGEST_MOST_BLOCKS;
}

static unsigned blocks_of(const struct ts_frame *frame)
{
    return (unsigned)(frame->bytes / TS_DIGEST_BLOCK_BYTES);
}

bool ts_checks_can_begin(struct ts_device *device, uint64_t bytes)
{
    struct ts_checks *checks = &device->checks;

    if (checks->state == TS_CHECKS_UNASKED)
        checks->state = device->vendor->digest && ts_process.config.skip_unchanged && has_key()
                            ? TS_CHECKS_ASKED
                            : TS_CHECKS_IMPOSSIBLE;
    /* Behind an abandoned check, another would only be late too. */
    return checks->state == TS_CHECKS_READY && bytes % TS_DIGEST_BLOCK_BYTES == 0 &&
           checks->begun - checks->ended < TS_MOST_CHECKS &&
           (!ts_checks_are_running(checks) || check_at(checks, checks->ended)->piece);
}

void ts_check_begin(struct ts_device *device, struct ts_piece *piece)
{
    const struct ts_vendor *vendor = device->vendor;
    struct ts_checks *checks = &device->checks;
    struct ts_check *check = check_at(checks, checks->begun);
    struct ts_digest_order order =
        next_order(piece->source->alias,
                   checks->parts_address + first_part(checks->begun) * sizeof *checks->parts);

    *check = (struct ts_check){.piece = piece, .frame = piece->source, .serial = order.serial};
    check->frame->checks++;
    checks->bytes += piece->unit->bytes;
    checks->begun++;

    ts_unlock();
    /* The parts will then lack their seals. */
    if (vendor->digest(checks->kernel, &order, blocks_of(check->frame), checks->stream) != TS_OK)
        ts_info("cannot hash a piece: %s", vendor->last_error());
    if (vendor->fence_record(checks->stream, &check->fence) != TS_OK)
        check->fence = NULL;
    ts_lock();
    check->started = ts_now();
}

static void wait_blindly(struct ts_device *device)
{
    enum ts_status status = TS_UNLOCKED(device->vendor->stream_synchronize(device->checks.stream));

    if (status != TS_OK)
        ts_device_lose(device, status);
}

static void release_fence(const struct ts_device *device, struct ts_check *check)
{
    ts_unlock();
    if (check->fence)
        device->vendor->fence_release(check->fence);
    ts_lock();
    check->fence = NULL;
}

/* Without a fence, only a wait can tell: once no piece needs the answer, and nothing of the
 * program's can be in the kernel's way. */
static bool has_ended(struct ts_device *device, struct ts_check *check)
{
    if (!check->fence) {
        if (check->piece || device->tickets)
            return false;
        wait_blindly(device);
        return true;
    }

    enum ts_status status = TS_UNLOCKED(device->vendor->fence_query(check->fence));

    if (status != TS_PENDING)
        release_fence(device, check);
    return status == TS_OK;
}

static struct ts_piece *take_piece(struct ts_checks *checks, struct ts_check *check)
{
    struct ts_piece *piece = check->piece;

    check->piece = NULL;
    checks->bytes -= piece ? piece->unit->bytes : 0;
    return piece;
}

static void end_oldest(struct ts_device *device)
{
    struct ts_checks *checks = &device->checks;
    struct ts_frame *frame = check_at(checks, checks->ended++)->frame;

    checks->last_end = ts_now();
    if (!--frame->checks && frame->is_doomed)
        ts_frame_destroy(device, frame);
}

static bool is_late(const struct ts_device *device, const struct ts_check *oldest)
{
    uint64_t since = ts_max(oldest->started, device->checks.last_end);

    return !oldest->piece || !oldest->fence ||
           (device->tickets ? ts_now() > oldest->started + PATIENCE
                            : ts_now() > since + PATIENCE_WHEN_IDLE);
}

struct ts_piece *ts_checks_poll(struct ts_device *device, bool *has_digest,
                                struct ts_digest *digest)
{
    struct ts_checks *checks = &device->checks;
    struct ts_piece *piece = NULL;

    *has_digest = false;
    while (!piece && ts_checks_are_running(checks)) {
        struct ts_check *oldest = check_at(checks, checks->ended);
        /* Asked first, so that a delay of our own is not taken for the kernel's. */
        bool is_overdue = is_late(device, oldest);

        if (!has_ended(device, oldest)) {
            for (uint64_t i = checks->ended; is_overdue && !piece && i < checks->begun; i++)
                piece = take_piece(checks, check_at(checks, i));
            break;
        }
        piece = take_piece(checks, oldest);
        *has_digest = piece && ts_digest_join(&key, &checks->parts[first_part(checks->ended)],
                                              blocks_of(oldest->frame), oldest->serial, digest);
        end_oldest(device);
    }
    return piece;
}

void ts_checks_close(struct ts_device *device)
{
    const struct ts_vendor *vendor = device->vendor;
    struct ts_checks *checks = &device->checks;

    if (ts_checks_are_running(checks))
        wait_blindly(device);
    while (ts_checks_are_running(checks)) {
        release_fence(device, check_at(checks, checks->ended));
        end_oldest(device);
    }
    ts_unlock();
    if (checks->stream)
        vendor->stream_destroy(checks->stream);
    if (checks->parts && vendor->host_unregister(checks->parts) == TS_OK)
        munmap(checks->parts, PARTS_BYTES);
    ts_lock();
    *checks = (struct ts_checks){0};
}
