/* The rule of rule.h, over tiles. */
#include "oracle/cpu/steps.h"

#include "oracle/cpu/views.h"

#include "oracle/budget/rule.h"

INLINE pair get(ug_planes from, int64_t i)
{
    return (pair){load(from.value + i), load(from.error + i)};
}

INLINE void put(ug_planes to, int64_t i, pair x)
{
    store(to.value + i, x.value);
    store(to.error + i, x.error);
}

#define IN(operand) get(in[operand].at, i &in[operand].varies)
#define EACH_OF_STEP(result)                                            \
    const ug_operand in[] = {*step->in[0], *step->in[1], *step->in[2]}; \
    const ug_rounding rounding = *step->rounding;                       \
    const ug_step s = *step;                                            \
    EACH_VECTOR (s.count)                                               \
    put(s.out, i, result)

#define OPERATOR(constant, name, ...)                             \
    static void name##_step(const ug_step *step)                  \
    {                                                             \
        EACH_OF_STEP(rule_##name(IN(0), IN(1), IN(2), rounding)); \
    }

/* A call of libmvec empties every register, so the calls have a loop to themselves. */
#define FUNCTION(constant, name, ...)                                                \
    static void name##_step(const ug_step *step)                                     \
    {                                                                                \
        _Alignas(vec) double values[UG_TILE];                                        \
        const ug_operand x = *step->in[0];                                           \
        EACH_VECTOR (step->count)                                                    \
            store(values + i, value_##name(load(x.at.value + (i & x.varies))));      \
        EACH_OF_STEP(bound_##name(value_##name, IN(0), load(values + i), rounding)); \
    }

#define ENTRY(constant, name, ...) [constant] = name##_step,

UG_EACH_PRIMITIVE(UG_SKIP_ROW, OPERATOR, FUNCTION)

/* ---- Between tiles and memory ---- */

/* Gives an input's elements their errors. */
INLINE void admit(ug_planes to, const ug_source *from, int64_t count)
{
    const ug_rounding narrowing = from->narrowing;
    if (ug_dtypes[from->view.dtype].underflow == 0) /* codes */
        fill(to.error, 0, count);
    else if (narrowing.relative > 0)
        EACH_VECTOR (count)
            put(to, i, narrowed(admitted(load(to.value + i)), narrowing));
    else
        EACH_VECTOR (count)
            store(to.error + i, admitted(load(to.value + i)).error);
}

/* Steps run on to the end of a vector. What they find there must not slow or steer them. */
INLINE void pad(ug_planes tile, int64_t count)
{
    int64_t i = count & -LANES;
    if (i < count)
        put(tile, i,
            (pair){load_within(tile.value, i, count, 1), load_within(tile.error, i, count, 0)});
}

static void fill_plane(double *to, double value, int64_t count)
{
    fill(to, value, count);
}

static bool is_exact_zero(ug_planes tile, int64_t count)
{
    mask bits = {0};
    EACH_VECTOR (count)
        bits |= (mask)load(tile.value + i) | (mask)load(tile.error + i);
    return all((mask)(bits == 0));
}

static ug_operand load_tile(ug_planes own, const ug_source *from, const ug_tile *tile, bool lend)
{
    int64_t at, stride = as_one_run(&from->view, tile, &at);
    if (lend && stride == 0) { /* in the spare vector, where a step does not write */
        own = (ug_planes){own.value + UG_TILE, own.error + UG_TILE};
        store(own.value, splat(element(&from->view, at)));
        if (from->plane)
            store(own.error, splat(ug_slot_planes(from).error[at]));
        else
            admit(own, from, 1);
        return (ug_operand){own, 0};
    }
    if (lend && stride == 1 && from->plane && tile->count % LANES == 0) {
        ug_planes slot = ug_slot_planes(from);
        return (ug_operand){{slot.value + at, slot.error + at}, -1};
    }
    read_tile(own.value, &from->view, 0, tile);
    if (from->plane)
        read_tile(own.error, &from->view, from->plane, tile);
    else
        admit(own, from, tile->count);
    pad(own, tile->count);
    return (ug_operand){own, -1};
}

static void number(ug_planes to, ug_dims along, const ug_tile *tile)
{
    number_tile(to.value, along, tile);
    fill(to.error, 0, tile->count);
    pad(to, tile->count);
}

static void pack_plane(double *to, const ug_view *from, int64_t base, ug_offsets lines,
                       ug_offsets along)
{
    int adjacent = 1;
    while (adjacent < along.count && along.at[adjacent] == along.at[0] + adjacent)
        adjacent++;
    for (int line = 0; line < lines.count; line++, to += along.count) {
        read_run(to, from, base + lines.at[line] + along.at[0], 1, adjacent);
        for (int i = adjacent; i < along.count; i++)
            to[i] = element(from, base + lines.at[line] + along.at[i]);
    }
}

static void pack(ug_planes to, const ug_source *from, int64_t base, ug_offsets lines,
                 ug_offsets along)
{
    pack_plane(to.value, &from->view, base, lines, along);
    if (from->plane)
        pack_plane(to.error, &from->view, base + from->plane, lines, along);
    else
        admit(to, from, (int64_t)lines.count * along.count);
}

/* An index that may be wrong leaves no bound. */
INLINE vec unless_in_doubt(vec error, vec doubt)
{
    return choose((mask)(doubt > 0), splat(INFINITY), error);
}

/* `to` may be `index`. */
static void gather(ug_planes to, const ug_source *from, const ug_indexed *memory, ug_planes index,
                   const ug_tile *tile)
{
    _Alignas(vec) double errors[UG_TILE + UG_LANES];
    if (from->plane)
        gather_tile(errors, memory, from->plane, index.value, tile);
    gather_tile(to.value, memory, 0, index.value, tile);
    if (!from->plane)
        admit((ug_planes){to.value, errors}, from, tile->count);
    EACH_VECTOR (tile->count)
        store(to.error + i, unless_in_doubt(load(errors + i), load(index.error + i)));
    pad(to, tile->count);
}

/* ---- Sums ---- */

/* What a term adds to each plane of a slot. */
typedef struct term {
    vec planes[4];
} term;

INLINE term term_of(pair x)
{
    vec size = absolute(x.value) + x.error;
    return (term){{x.value, x.error, size, PLUS_UNLESS_ZERO(splat(0), splat(1), size)}};
}

static void scatter(const ug_source *to, const ug_indexed *memory, ug_planes terms, ug_planes index,
                    const ug_tile *tile)
{
    _Alignas(vec) double planes[4][UG_TILE + UG_LANES] = {{0}};
    EACH_VECTOR (tile->count) {
        term t = term_of(get(terms, i));
        t.planes[1] = unless_in_doubt(t.planes[1], load(index.error + i));
        for (int plane = 0; plane < 4; plane++)
            store(planes[plane] + i, t.planes[plane]);
    }
    for (int plane = 0; plane < 4; plane++)
        scatter_tile(memory, plane * to->plane, planes[plane], index.value, tile);
}

INLINE pair get_within(ug_planes tile, int64_t i, int64_t length)
{
    return (pair){load_within(tile.value, i, length, 0), load_within(tile.error, i, length, 0)};
}

/* Adds `rows` runs that go to the same elements, or each run to one element. */
INLINE void add_runs(double *to, int64_t apart, ug_planes terms, int64_t rows, ug_runs runs)
{
    term sum = {0};
    EACH_VECTOR (runs.length) {
        for (int64_t at = 0; at < rows * runs.length; at += runs.length) {
            term t = term_of(
                get_within((ug_planes){terms.value + at, terms.error + at}, i, runs.length));
            for (int plane = 0; plane < 4; plane++)
                sum.planes[plane] += t.planes[plane];
        }
        for (int plane = 0; plane < 4 && runs.stride; plane++) {
            add_within(to + plane * apart, i, runs.length, sum.planes[plane]);
            sum.planes[plane] = splat(0);
        }
    }
    for (int plane = 0; plane < 4 && !runs.stride; plane++)
        to[plane * apart] += total(sum.planes[plane]);
}

static void accumulate(const ug_source *to, ug_planes terms, const ug_tile *tile)
{
    UG_EACH_BLOCK (tile) {
        ug_runs runs;
        double *at =
            (double *)to->view.data + ug_tile_locate_merged(tile, block, &to->view.strides, &runs);
        int64_t together = runs.row_stride ? 1 : runs.rows;
        for (int64_t row = 0; row < runs.rows; row += together, at += runs.row_stride) {
            int64_t start = block->start + row * runs.length;
            ug_planes part = {terms.value + start, terms.error + start};
            if (!runs.stride)
                add_runs(at, to->plane, part, 1, (ug_runs){1, runs.length, 0, 0});
            else if (together == 1)
                add_runs(at, to->plane, part, 1, (ug_runs){1, runs.length, 0, 1});
            else
                add_runs(at, to->plane, part, together, (ug_runs){1, runs.length, 0, 1});
        }
    }
}

static void finish_sums(const ug_source *sums, ug_growth growth, ug_rounding rounding)
{
    ug_planes planes = ug_slot_planes(sums);
    const double *magnitudes = planes.error + sums->plane, *terms = magnitudes + sums->plane;
    EACH_VECTOR (sums->elements)
        put(planes, i,
            rule_sum(get(planes, i), load(magnitudes + i), load(terms + i), growth, rounding));
}

/* The common case of ug_element_score() in score.h. */
static int64_t score(ug_scores *scores, const double *got, ug_planes exact, int64_t count,
                     const ug_dtype_info *dtype)
{
    const ug_dtype_info d = *dtype;
    vec worst = splat(scores->worst), sizes = {0}, blind = {0}, rooms = {0};
    int64_t i = 0;
    for (; i < count; i += LANES) {
        pair x = get_within(exact, i, count);
        vec seen = load_within(got, i, count, 0), size = absolute(x.value);
        vec room = UG_SLACK * x.error;
        vec budget = room + d.roundoff * (size + room) + d.underflow;
        if (!ALL_BELOW(absolute(seen), splat(d.largest)) || !ALL_BELOW(budget, splat(d.largest)))
            break;
        /* A division is slow, and few elements are worse than all before them. */
        vec off = absolute(seen - x.value);
        if (!ALL_BELOW(off, worst * budget))
            worst = most(off / budget, worst);
        sizes += size;
        blind += only((mask)(budget >= size), size);
        rooms += least(budget, size);
    }
    scores->worst = highest(worst);
    scores->size += total(sizes);
    scores->blind_size += total(blind);
    scores->room += total(rooms);
    return i < count ? i : count;
}

const ug_steps UG_ENTRY = {
    .name = UG_STEPS_NAME,
    .compute = {UG_EACH_PRIMITIVE(UG_SKIP_ROW, ENTRY, ENTRY)},
    .fill = fill_plane,
    .read = read_tile,
    .write = write_tile,
    .raise = raise_tile,
    .is_exact_zero = is_exact_zero,
    .load = load_tile,
    .number = number,
    .pack = pack,
    .gather = gather,
    .scatter = scatter,
    .accumulate = accumulate,
    .finish_sums = finish_sums,
    .score = score,
};
