/* Weights and data. Nothing starts at a value that would hide a mistake: no gain is 1, no bias 0.
 *
 * The padding's embedding is as small as a norm's eps, so that a mistake in that shows. In the text
 * each token mostly has one successor, and prompts and padding have ignored labels. */
#include "ci/converge/native/data.h"

#include "base/random.h"

#include <math.h>

enum { WEIGHTS = 1, SUCCESSORS, BATCHES };

static ug_random stream(uint64_t seed, int purpose, int64_t number)
{
    return (ug_random){ug_hash_add(ug_hash_add(seed, purpose), number), 0};
}

/* Near-normal, with variance 1. */
static double draw(ug_random *random)
{
    uint64_t bits = ug_random_next(random);
    double sum = 0;
    for (int i = 0; i < 3; i++, bits >>= 21)
        sum += (double)(bits & 0x1FFFFF) * 0x1p-20 - 1;
    return sum;
}

/* The last token is the padding. As in real models its embedding is tiny, and that is where a
 * norm's eps matters. No gradient reaches it, so it does not unsettle the training. */
static double embedding_scale(const ug_model *model, bool padding, int64_t width)
{
    double root = sqrt((double)width);
    if (model->scaled_embedding)
        return (padding ? sqrt(model->eps) : 1) / root;
    return padding ? sqrt(model->eps) : 2 / root;
}

void ug_initial_weights(const ug_network *n, const ug_model *model, uint64_t seed, float *weights)
{
    for (int i = 0; i < n->n_weights; i++) {
        const ug_weight *weight = &n->weights[i];
        ug_random random = stream(seed, WEIGHTS, i);
        int64_t count = ug_tensor_elements(&weight->wire->tensor),
                width = ug_tensor_width(&weight->wire->tensor);
        for (int64_t row = 0; row < count / width; row++) {
            double scale = weight->initial == UG_PROJECTION ? 1 / sqrt((double)width)
                           : weight->initial == UG_EMBEDDING
                               ? embedding_scale(model, row == count / width - 1, width)
                               : 0.2;
            for (int64_t at = row * width; at < (row + 1) * width; at++)
                weights[weight->offset + at] =
                    (float)((weight->initial == UG_GAIN) + scale * draw(&random));
        }
    }
}

/* Low numbers are far more common than high ones, as words are. */
static int64_t draw_token(ug_random *random, int vocabulary)
{
    double u = ug_random_unit(random);
    return (int64_t)(u * u * u * (vocabulary - 1));
}

/* Mostly each token has its one successor, and at times the text repeats itself or starts anew. */
static int64_t next_token(ug_random *random, uint64_t seed, int vocabulary, const int64_t *last,
                          int at)
{
    double chance = ug_random_unit(random);
    if (chance < 0.2)
        return draw_token(random, vocabulary);
    if (chance < 0.3 && at >= 3)
        return last[-3];
    ug_random successors = stream(seed, SUCCESSORS, *last);
    return draw_token(&successors, vocabulary);
}

static void make_batch(const ug_model_sizes *sizes, uint64_t seed, int batch, int64_t *tokens,
                       int64_t *labels)
{
    ug_random random = stream(seed, BATCHES, batch);
    for (int sequence = 0; sequence < sizes->batch;
         sequence++, tokens += sizes->seq, labels += sizes->seq) {
        int64_t prompt = 1 + ug_random_below(&random, sizes->seq / 4); /* which has no labels */
        tokens[0] = draw_token(&random, sizes->vocabulary);
        for (int at = 0; at < sizes->seq; at++) {
            int64_t next = next_token(&random, seed, sizes->vocabulary, tokens + at, at);
            labels[at] = at < prompt ? UG_IGNORED_LABEL : next;
            if (at + 1 < sizes->seq)
                tokens[at + 1] = next;
        }
        /* The last sequence is the longest, so the last row counts. */
        int64_t padding = sequence + 1 < sizes->batch ? 1 + ug_random_below(&random, 4) : 0;
        for (int64_t at = sizes->seq - padding; at < sizes->seq; at++) {
            tokens[at] = sizes->vocabulary - 1;
            labels[at] = UG_IGNORED_LABEL;
        }
    }
}

/* As in Qwen2-VL: an image's patches count from where it begins, and the text after it goes on
 * from the furthest of them. Each sequence has its image somewhere else. */
int ug_position(const ug_model *model, const ug_model_sizes *sizes, int axis, int sequence, int at)
{
    enum { FRAMES = 2, HEIGHT = 2 };
    int width = sizes->seq / 8, start = 2 + 3 * sequence, patch = at - start,
        patches = FRAMES * HEIGHT * width;
    if (!model->multimodal || patch < 0)
        return at;
    if (patch >= patches)
        return at - patches + width;
    int places[] = {patch / (HEIGHT * width), patch / width % HEIGHT, patch % width};
    return start + places[axis];
}

/* Llama 3 leaves alone the waves that fit its first context four times, and blends in between. */
static double frequency(const ug_rotation *rotation, int index, int half, int context)
{
    double plain = pow(rotation->theta, -(double)index / half);
    if (!(rotation->stretch > 0))
        return plain;
    double fits = context * plain / (2 * M_PI);
    double kept = rotation->long_waves_only ? fmin(fmax((fits - 1) / 3, 0), 1) : 0;
    return kept * plain + (1 - kept) * plain / rotation->stretch;
}

static bool feed_table(ug_network *n, const ug_blueprint *b, const ug_rotation *rotation,
                       bool sines, const ug_tensor *table, ug_dtype dtype, ug_error *error)
{
    int size = (int)ug_tensor_width(table), seq = b->sizes.seq, half = size / 2;
    int64_t count = ug_tensor_elements(table);
    ug_auto_free double *values = ug_allocate(2 * count * sizeof *values, error);
    if (!values)
        return false;
    for (int row = 0; row < count / size; row++) {
        int place = ug_position(b->model, &b->sizes, row / seq / b->sizes.batch,
                                row / seq % b->sizes.batch, row % seq);
        for (int i = 0; i < half; i++) {
            double angle = place * frequency(rotation, i, half, 2 * seq);
            values[row * size + i] = values[row * size + half + i] =
                ug_dtype_round(sines ? sin(angle) : cos(angle), dtype);
        }
    }
    ug_dtype_narrow(values + count, values, table->dtype, count);
    return n->backend->put(n->backend, table->data, values + count, ug_tensor_bytes(table), error);
}

bool ug_feed_tables(ug_network *n, const ug_blueprint *blueprint, ug_dtype dtype, ug_error *error)
{
    const ug_model *model = blueprint->model;
    for (int i = 0; i < 4; i++) {
        const ug_wire *table = n->tables[i / 2][i % 2];
        if (table && !feed_table(n, blueprint, i / 2 ? &model->window_rotation : &model->rotation,
                                 i % 2, &table->tensor, dtype, error))
            return false;
    }
    return true;
}

bool ug_feed_batch(ug_network *n, const ug_model_sizes *sizes, uint64_t seed, int batch,
                   ug_error *error)
{
    size_t bytes = ug_tensor_bytes(&n->tokens->tensor);
    ug_auto_free int64_t *tokens = ug_allocate(2 * bytes, error);
    if (!tokens)
        return false;
    int64_t *labels = tokens + bytes / sizeof *tokens;
    make_batch(sizes, seed, batch, tokens, labels);
    return n->backend->put(n->backend, n->tokens->tensor.data, tokens, bytes, error) &&
           n->backend->put(n->backend, n->labels->tensor.data, labels, bytes, error);
}
