/* What every kernel here is made of: loads that widen to float32, stores that round once, and sums
 * in a fixed order, so that a repeat gives the same bits. Only core OpenCL C 1.2 is used: no half
 * arithmetic, doubles, sub-groups, atomics or native_ functions. */

/* Two kernels that work out the same value must get the same bits. */
#pragma OPENCL FP_CONTRACT OFF

/* ---- The grid ---- */

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

/* Every kernel's first parameter. The host splits a large grid into several ranges. */
#define GRID long first_group
#define LANE ((int)get_local_id(0))
#define GROUP_INDEX (first_group + (long)get_group_id(0))
#define ITEM_INDEX (GROUP_INDEX * GROUP + LANE)

/* ---- Elements ---- */

typedef struct matrix {
    global char *data; /* null for an absent tensor */
    layout at;
} matrix;

/* A structure that is passed to a kernel cannot hold a pointer. So TENSOR(x) declares two
 * parameters, and MATRIX(x) joins them. */
#define TENSOR(name) global char *name##_data, layout name##_layout
#define MATRIX(name) matrix_of(name##_data, name##_layout)

static inline matrix matrix_of(global char *data, layout at)
{
    matrix m = {data, at};
    return m;
}

static inline long offset_of(matrix m, long row, long column)
{
    return m.at.start + row * m.at.row_stride + column * m.at.column_stride;
}

/* To nearest, ties to even. */
static inline ushort to_bf16(float value)
{
    uint bits = as_uint(value);
    return isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

static inline float load(matrix m, long row, long column)
{
    long offset = offset_of(m, row, column);
    if (m.at.type == TYPE_FP32)
        return ((global const float *)m.data)[offset];
    if (m.at.type == TYPE_BF16)
        return as_float((uint)((global const ushort *)m.data)[offset] << 16);
    return vload_half(offset, (global const half *)m.data);
}

/* An absent tensor is skipped. */
static inline void store(matrix m, long row, long column, float value)
{
    if (!m.data)
        return;
    long offset = offset_of(m, row, column);
    if (m.at.type == TYPE_FP32)
        ((global float *)m.data)[offset] = value;
    else if (m.at.type == TYPE_BF16)
        ((global ushort *)m.data)[offset] = to_bf16(value);
    else
        vstore_half_rte(value, offset, (global half *)m.data);
}

/* ---- Functions ---- */

/* A function and its derivative at one point. */
typedef struct tangent {
    float value, slope;
} tangent;

static inline tangent tangent_of(float value, float slope)
{
    tangent t = {value, slope};
    return t;
}

/* From exp(-|x|), which cannot overflow; the slope has no 1 - value to cancel. */
static inline tangent sigmoid(float x)
{
    float decay = exp(-fabs(x));
    float upper = 1 / (1 + decay), lower = decay * upper;
    return tangent_of(x < 0 ? lower : upper, lower * upper);
}

static inline tangent hyperbolic_tangent(float x)
{
    float value = tanh(x);
    return tangent_of(value, (1 - value) * (1 + value));
}

/* ---- Sums ---- */

/* One work-item's sum, by Kahan's method: `excess` is what rounding has added so far. */
typedef struct total {
    float sum, excess;
} total;

static inline void add(total *t, float term)
{
    float corrected = term - t->excess;
    float next = t->sum + corrected;
    t->excess = isfinite(next) ? (next - t->sum) - corrected : 0; /* or inf would turn into NaN */
    t->sum = next;
}

/* Only a kernel can declare local memory, so it lends this to the reductions. With a level each,
 * one reduction can start while slow work-items still read the result of the one before. */
typedef struct workspace {
    float of_lane[GROUP], of_eight[GROUP / 8];
} workspace;

static inline float combine(float a, float b, bool largest)
{
    return largest ? fmax(a, b) : a + b;
}

static inline float combine_eight(local const float *v, bool largest)
{
    float low = combine(combine(v[0], v[1], largest), combine(v[2], v[3], largest), largest);
    float high = combine(combine(v[4], v[5], largest), combine(v[6], v[7], largest), largest);
    return combine(low, high, largest);
}

#if GROUP != 8 * 8
#error "group_reduce() has two levels of eight"
#endif

/* Every work-item of the group must call this, and each gets the same result. */
static inline float group_reduce(local workspace *space, float value, bool largest)
{
    space->of_lane[LANE] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (LANE < 8)
        space->of_eight[LANE] = combine_eight(space->of_lane + 8 * LANE, largest);
    barrier(CLK_LOCAL_MEM_FENCE);
    return combine_eight(space->of_eight, largest);
}

static inline float group_sum(local workspace *space, total part)
{
    return group_reduce(space, part.sum, false);
}

static inline float group_max(local workspace *space, float value)
{
    return group_reduce(space, value, true);
}
