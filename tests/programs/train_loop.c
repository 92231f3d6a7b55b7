/* Uses device memory the way a PyTorch training job does, and prints a hash of its final state.
 * The hash depends on every byte that any kernel read, and on nothing else but the options. */
#include "tests/programs/common/blend.h"

#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define KIB_WORDS (1024 / sizeof(uint64_t))

enum {
    LAYERS_PER_OPTIMIZER_LAUNCH = 2,
    SAMPLED_GRADIENTS = 4,
    LOSS_WORDS = 4096,
    BIG_KIB = 67 << 10
};

static unsigned layer_count = 32, scale = 100, steps = 6, accumulate = 1, threads = 1, big,
                segment_mib = 8, page_mib, device, ragged, side_stream, no_reports, no_sync,
                show_figures;

static const struct setting {
    const char *name;
    unsigned *value;
    unsigned least, most; /* both 0 for a switch */
    const char *help;
} settings[] = {
    {"layers", &layer_count, 1, 4096, "layers, shared out among the threads"},
    {"scale", &scale, 1, 100000, "size of tensors, in percent"},
    {"steps", &steps, 1, 1000000, "optimizer steps"},
    {"accumulate", &accumulate, 1, 1000, "batches in each step"},
    {"threads", &threads, 1, 64, "threads, each with a model and streams of its own"},
    {"big", &big, 0, 4096, "layers of each model whose weights take 67 MiB"},
    {"segment", &segment_mib, 2, 4096, "MiB in a segment that tensors share"},
    {"page", &page_mib, 0, 4096, "MiB in a page of an expandable segment; 0 for fixed segments"},
    {"device", &device, 0, 63, "device ordinal"},
    {"ragged", &ragged, 0, 0, "give each batch another length"},
    {"side-stream", &side_stream, 0, 0, "compute the weights' gradients on a second stream"},
    {"no-reports", &no_reports, 0, 0, "do not report births and deaths of tensors"},
    {"no-sync", &no_sync, 0, 0, "do not read the loss after each step"},
    {"figures", &show_figures, 0, 0, "also print the allocator's figures"},
};

struct layer {
    struct tensor weight, gradient, moment;
    struct tensor input; /* saved for the backward pass */
};

struct model {
    pthread_t thread;
    CUcontext context;
    CUstream stream, side; /* `side` is NULL unless asked for */
    CUevent event;
    struct layer *layers;
    unsigned depth;
    struct tensor loss;
    uint64_t salt; /* counts launches, so that no two compute the same */
    uint64_t hash;
};

static const struct tensor nothing;

/* ---- Sizes ---- */

static uint64_t scaled_words(uint64_t kib)
{
    return kib * KIB_WORDS * scale / 100;
}

static uint64_t weight_words(const struct model *model, unsigned layer)
{
    static const unsigned kib[] = {1280, 2048, 1536, 6144, 1100, 3072, 1400, 2304};
    /* Spreads exactly `big` of them evenly over the depth. */
    bool is_big = (layer + 1) * big / model->depth != layer * big / model->depth;

    return is_big ? BIG_KIB * KIB_WORDS : scaled_words(kib[layer % COUNT(kib)]);
}

static uint64_t activation_words(unsigned layer, unsigned batch)
{
    static const unsigned kib[] = {1536, 2560, 1280};
    static const unsigned ragged_percent[] = {100, 83, 131, 97, 62, 118, 109};
    uint64_t words = scaled_words(kib[layer % COUNT(kib)]);

    return ragged ? words * ragged_percent[batch % COUNT(ragged_percent)] / 100 + batch : words;
}

/* ---- A step ---- */

static void *host_memory(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);

    if (!memory)
        die(EXIT_FAILURE, "no host memory left");
    return memory;
}

static struct tensor computed(struct model *model, uint64_t words, struct tensor a, struct tensor b)
{
    struct tensor result = tensor_new(words, model->stream);

    blend(model->stream, result, BLEND_OVERWRITE, a, b, ++model->salt);
    return result;
}

static struct tensor uploaded(struct model *model, const void *source, size_t bytes)
{
    struct tensor tensor = tensor_new(bytes / sizeof(uint64_t), model->stream);

    CHECK(cuMemcpyHtoDAsync_v2(tensor.address, source, bytes, model->stream));
    return tensor;
}

static void order(struct model *model, CUstream first, CUstream then)
{
    CHECK(cuEventRecord(model->event, first));
    CHECK(cuStreamWaitEvent(then, model->event, 0));
}

static struct tensor load_batch(struct model *model, unsigned batch)
{
    uint64_t tokens[256];

    blend_words(tokens, COUNT(tokens), BLEND_OVERWRITE, NULL, 0, ++model->salt);
    struct tensor on_device = uploaded(model, tokens, sizeof tokens);
    struct tensor embedded = computed(model, activation_words(0, batch), on_device, model->loss);
    tensor_free(&on_device, NULL);
    return embedded;
}

static struct tensor forward(struct model *model, struct tensor activation, unsigned batch)
{
    for (unsigned i = 0; i < model->depth; i++) {
        struct layer *layer = &model->layers[i];
        uint64_t words = activation_words(i + 1, batch);

        layer->input = activation;
        struct tensor temporary = computed(model, words, layer->input, layer->weight);
        activation = tensor_new(words, model->stream);
        /* As when an expression takes the address of a tensor that it does not keep. */
        struct tensor dead = temporary;
        tensor_free(&temporary, NULL);
        blend(model->stream, activation, BLEND_OVERWRITE, dead, nothing, ++model->salt);
    }
    return activation;
}

static void backward(struct model *model, struct tensor error)
{
    for (unsigned i = model->depth; i-- > 0;) {
        struct layer *layer = &model->layers[i];
        enum blend_mode mode = layer->gradient.words ? BLEND_UPDATE : BLEND_OVERWRITE;

        if (mode == BLEND_OVERWRITE)
            layer->gradient = tensor_new(layer->weight.words, model->stream);
        if (model->side)
            order(model, model->stream, model->side);
        blend(model->side ? model->side : model->stream, layer->gradient, mode, error, layer->input,
              ++model->salt);
        struct tensor earlier = computed(model, layer->input.words, error, layer->weight);
        tensor_free(&layer->input, model->side);
        tensor_free(&error, model->side);
        error = earlier;
    }
    blend(model->stream, model->loss, BLEND_UPDATE, error, nothing, ++model->salt);
    tensor_free(&error, NULL);
    if (model->side)
        order(model, model->side, model->stream);
}

/* Reaches gradients from all over the model, through a table that the launch does not show. */
static void sample_gradients(struct model *model)
{
    struct tensor sample[SAMPLED_GRADIENTS];

    for (unsigned i = 0; i < SAMPLED_GRADIENTS; i++)
        sample[i] = model->layers[(model->depth - 1) * (i + 1) / SAMPLED_GRADIENTS].gradient;
    struct tensor table = uploaded(model, sample, sizeof sample);
    blend_indirect(model->stream, model->loss, table, ++model->salt);
    tensor_free(&table, NULL);
}

static void optimize(struct model *model, struct layer *layers, unsigned count)
{
    struct blend_pairs absorb = {.count = count, .salt = ++model->salt};
    struct blend_pairs update = absorb, decay = absorb;

    for (unsigned i = 0; i < count; i++) {
        struct layer *layer = &layers[i];
        if (!layer->moment.words) {
            layer->moment = tensor_new(layer->weight.words, model->stream);
            CHECK(cuMemsetD8Async(layer->moment.address, 0, tensor_bytes(layer->moment),
                                  model->stream));
        }
        absorb.pairs[i].in = layer->gradient;
        absorb.pairs[i].out = update.pairs[i].in = decay.pairs[i].out = layer->moment;
        update.pairs[i].out = decay.pairs[i].in = layer->weight;
    }
    blend_many(model->stream, absorb);
    blend_many(model->stream, update);
    blend_many(model->stream, decay);
}

static void add_to_hash(struct model *model, struct tensor tensor)
{
    uint64_t *words = host_memory(tensor.words, sizeof *words);

    CHECK(cuMemcpyDtoHAsync_v2(words, tensor.address, tensor_bytes(tensor), model->stream));
    CHECK(cuStreamSynchronize(model->stream));
    blend_words(&model->hash, 1, BLEND_UPDATE, words, tensor.words, 1);
    free(words);
}

static void take_step(struct model *model, unsigned step)
{
    for (unsigned batch = step * accumulate; batch < (step + 1) * accumulate; batch++)
        backward(model, forward(model, load_batch(model, batch), batch));
    sample_gradients(model);
    for (unsigned i = 0; i < model->depth; i += LAYERS_PER_OPTIMIZER_LAUNCH) {
        unsigned left = model->depth - i;
        optimize(model, &model->layers[i],
                 left < LAYERS_PER_OPTIMIZER_LAUNCH ? left : LAYERS_PER_OPTIMIZER_LAUNCH);
    }
    for (unsigned i = 0; i < model->depth; i++)
        tensor_free(&model->layers[i].gradient, NULL);
    if (!no_sync)
        add_to_hash(model, model->loss);
}

/* ---- A model's life ---- */

static void create(struct model *model)
{
    CHECK(cuCtxSetCurrent(model->context));
    /* A job with one thread works on the legacy stream, as PyTorch does. */
    if (threads > 1)
        CHECK(cuStreamCreate(&model->stream, CU_STREAM_NON_BLOCKING));
    if (side_stream)
        CHECK(cuStreamCreate(&model->side, CU_STREAM_NON_BLOCKING));
    CHECK(cuEventCreate(&model->event, CU_EVENT_DISABLE_TIMING));
    model->layers = host_memory(model->depth, sizeof *model->layers);
    model->loss = computed(model, LOSS_WORDS, nothing, nothing);
    for (unsigned i = 0; i < model->depth; i++)
        model->layers[i].weight = computed(model, weight_words(model, i), nothing, nothing);
}

static void hash_and_free(struct model *model, struct tensor *tensor)
{
    add_to_hash(model, *tensor);
    tensor_free(tensor, NULL);
}

static void *train(void *argument)
{
    struct model *model = argument;

    create(model);
    for (unsigned step = 0; step < steps; step++)
        take_step(model, step);
    hash_and_free(model, &model->loss);
    for (unsigned i = 0; i < model->depth; i++) {
        hash_and_free(model, &model->layers[i].weight);
        hash_and_free(model, &model->layers[i].moment);
    }
    free(model->layers);
    return NULL;
}

/* ---- The command ---- */

static _Noreturn void usage(void)
{
    for (const struct setting *setting = settings; setting < settings + COUNT(settings); setting++)
        fprintf(stderr, "  --%-12s%c  %s\n", setting->name, setting->most ? 'N' : ' ',
                setting->help);
    die(EXIT_USAGE, "these are the options");
}

static void read_options(int argc, char **argv)
{
    struct option options[COUNT(settings) + 1] = {0};
    int index, found;

    for (size_t i = 0; i < COUNT(settings); i++)
        options[i] = (struct option){.name = settings[i].name, .has_arg = settings[i].most != 0};
    while ((found = getopt_long(argc, argv, "", options, &index)) == 0) {
        const struct setting *setting = &settings[index];
        char *end = NULL;
        unsigned long value = optarg ? strtoul(optarg, &end, 10) : 1;
        if (optarg && (end == optarg || *end || value < setting->least || value > setting->most))
            die(EXIT_USAGE, "--%s takes a number from %u to %u", setting->name, setting->least,
                setting->most);
        *setting->value = (unsigned)value;
    }
    if (found != -1 || optind != argc)
        usage();
    if (layer_count < threads)
        die(EXIT_USAGE, "each thread needs a layer");
}

int main(int argc, char **argv)
{
    read_options(argc, argv);
    CUcontext context = gpu_open((int)device);
    const struct allocator *allocator = tensors_start(
        (struct allocator_settings){(int)device, segment_mib * MIB, !no_reports, page_mib * MIB});
    struct model *models = host_memory(threads, sizeof *models);
    uint64_t hash = 0;

    blend_load();
    for (unsigned i = 0; i < threads; i++) {
        models[i] = (struct model){
            .context = context, .depth = layer_count / threads, .salt = (uint64_t)i << 32};
        if (i > 0 && pthread_create(&models[i].thread, NULL, train, &models[i]) != 0)
            die(EXIT_FAILURE, "cannot start a thread");
    }
    train(&models[0]);
    for (unsigned i = 0; i < threads; i++) {
        if (i > 0)
            pthread_join(models[i].thread, NULL);
        blend_words(&hash, 1, BLEND_UPDATE, &models[i].hash, 1, 1);
    }
    free(models);
    CHECK(allocator->empty_cache());

    struct allocator_figures figures = allocator->figures();
    if (figures.reports_received != figures.reports_sent)
        die(EXIT_FAILURE, "libc10.so received %" PRIu64 " of %" PRIu64 " reports",
            figures.reports_received, figures.reports_sent);
    printf("hash %016" PRIx64 "\n", hash);
    if (show_figures)
        printf("peak_live_bytes %zu\npeak_reserved_bytes %zu\nflushes %" PRIu64 "\nreports %" PRIu64
               "\n",
               figures.peak_live_bytes, figures.peak_reserved_bytes, figures.flushes,
               figures.reports_sent);
    return 0;
}
