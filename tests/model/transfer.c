/* Copies to and from pageable memory, and the comparison with the shadows. */
#include "tests/emu/kernel.h"
#include "tests/model/model.h"

static struct buffer pageable(const void *memory, size_t bytes)
{
    return (struct buffer){
        .route = PAGEABLE, .address = (uintptr_t)memory, .bytes = bytes, .shadow = (void *)memory};
}

static int choose_stream(struct worker *worker, struct operation *operation)
{
    int stream = (int)below(worker, STREAMS);

    operation->blocks = stream == LEGACY && one_in(worker, 2);
    return stream;
}

void upload_exactly(struct worker *worker, struct buffer *to, const void *bytes, size_t size)
{
    struct buffer from = pageable(bytes, size);
    struct operation copy = linear_copy(worker, whole(to), whole(&from));

    operation_perform(worker, &copy, choose_stream(worker, &copy));
}

void upload_noise(struct worker *worker, struct buffer *to)
{
    size_t words = 1 + below(worker, 16 << 10);
    uint64_t *noise = checked(malloc(words * sizeof *noise));
    struct buffer from = pageable(noise, words * sizeof *noise);
    struct operation copy = random_operation(worker, COPY, to, &from);

    blend_words(noise, words, BLEND_OVERWRITE, NULL, 0, copy.salt);
    operation_perform(worker, &copy, choose_stream(worker, &copy));
    free(noise);
}

EMU_DEVICE_CODE static size_t count_differences(const uint64_t *a, const uint64_t *b, size_t words,
                                                size_t *first)
{
    size_t count = 0;

    for (size_t i = 0; i < words; i++)
        if (a[i] != b[i] && !count++)
            *first = i;
    return count;
}

void check(struct worker *worker, struct slice slice)
{
    uint64_t *found = checked(malloc(slice.bytes));
    const uint64_t *expected = (const uint64_t *)(slice.buffer->shadow + slice.offset);
    struct buffer to = pageable(found, slice.bytes);
    struct operation copy = linear_copy(worker, whole(&to), slice);
    int stream = choose_stream(worker, &copy);
    size_t words = WORDS(slice.bytes), first = 0;

    operation_order(worker, &copy, stream);
    operation_submit(worker, &copy, stream);
    if (!copy.blocks)
        order_wait(worker, &to.order);

    size_t wrong = count_differences(found, expected, words, &first);
    if (wrong)
        report_wrong(worker, slice.buffer,
                     "%zu of %zu words differ; at offset %zu is %016" PRIx64 ", not %016" PRIx64,
                     wrong, words, slice.offset + first * sizeof *found, found[first],
                     expected[first]);
    blend_words(&worker->hash, 1, BLEND_UPDATE, found, words, 1);
    worker->bytes_checked += slice.bytes;
    free(found);
}
