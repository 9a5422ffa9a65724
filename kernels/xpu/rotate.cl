/* Turns each pair (t[i], t[i + dim/2]) of a (batch, heads, seq, dim) tensor by its angle. */

/* A (seq, dim) matrix for each batch and layer. A layer is a head, or one of the tables. */
#define STACK(name) TENSOR(name), long name##_batch_stride, long name##_layer_stride
#define LAYER(name, batch, layer) \
    moved(MATRIX(name), (batch)*name##_batch_stride + (layer)*name##_layer_stride)

static inline matrix moved(matrix m, long elements)
{
    m.at.start += elements;
    return m;
}

/* A work-item takes a pair. Tables 1 and 2 start at the pairs `height` and `width`. */
KERNEL rotate_pairs(GRID, STACK(to), STACK(from), STACK(cosines), STACK(sines), long height,
                    long width, long heads, long pairs, float direction)
{
    long index = ITEM_INDEX, seq = from_layout.rows, middle = from_layout.columns / 2;
    if (index >= pairs)
        return;
    long i = index % middle, position = index / middle % seq;
    long head = index / (middle * seq) % heads, batch = index / (middle * seq * heads);
    long table = (i >= height) + (i >= width);
    matrix from = LAYER(from, batch, head), to = LAYER(to, batch, head);

    float cosine = load(LAYER(cosines, batch, table), position, i);
    float turn = direction * load(LAYER(sines, batch, table), position, i);
    float low = load(from, position, i), high = load(from, position, middle + i);
    store(to, position, i, low * cosine - high * turn);
    store(to, position, middle + i, high * cosine + low * turn);
}
