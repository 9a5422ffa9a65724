/* The loops of sampled budgets on this processor. */
#include "oracle/budget/spread_backend.h"

#include "base/macros.h"
#include "base/parallel.h"
#include "oracle/budget/spread_codes.h"

#include <pthread.h>

/* A tensor is cut into PIECES at most, of LEAST_PIECE elements at least: starting a thread costs
 * about as much as that many. Totals are kept in LANES apart, so no loop has a reduction. */
enum { PIECES = 64, LEAST_PIECE = 1 << 17, LANES = 64 };

#define EACH_TERM _Pragma("GCC unroll 16") for (int term = 0; term < UG_TERMS; term++)
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif
#define LOOP UG_VECTORISED __attribute__((flatten)) static void

typedef struct processor {
    ug_spread_backend backend;
    int threads;
} processor;

typedef struct work {
    const ug_shaking *shaking;
    const ug_spread_pass *pass;
    int64_t count, piece;
    double (*totals)[UG_TERMS]; /* of each piece */
} work;

/* Inlined with a constant `usual`. */
static inline void shake_any(const ug_noise *noise, bool usual, double *to, const double *from,
                             const double *beside, uint32_t first, int count)
{
    if (beside) {
        INDEPENDENT
        for (int i = 0; i < count; i++)
            to[i] = ug_noise_add(noise, usual, from[i], beside[i], first + i);
    } else {
        INDEPENDENT
        for (int i = 0; i < count; i++)
            to[i] = ug_noise_add(noise, usual, from[i], NAN, first + i);
    }
}

LOOP shake_span(const ug_shaking *shaking, int64_t start, int count)
{
    const ug_noise noise = shaking->noise;
    const double *from = shaking->from + start;
    const double *beside = shaking->beside ? shaking->beside + start : NULL;
    double *to = shaking->to + start;
    uint32_t first = (uint32_t)start;
    if (ug_noise_is_plain(&noise, beside != NULL)) {
        INDEPENDENT
        for (int i = 0; i < count; i++)
            to[i] = ug_noise_add_plain(&noise, from[i], ug_noise_draw(&noise, from[i], first + i));
    } else if (ug_noise_is_usual(&noise)) {
        shake_any(&noise, true, to, from, beside, first, count);
    } else {
        shake_any(&noise, false, to, from, beside, first, count);
    }
}

static void shake_piece(void *context, int64_t index, int thread)
{
    (void)thread;
    const work *w = context;
    int64_t end = UG_MIN(w->count, (index + 1) * w->piece);
    for (int64_t at = index * w->piece; at < end; at += LEAST_PIECE)
        shake_span(w->shaking, at, (int)UG_MIN(end - at, LEAST_PIECE));
}

LOOP take_in_span(const ug_spread_pass *pass, int64_t at, int count,
                  double (*restrict lanes)[LANES])
{
    const ug_spread_pass p = *pass;
    INDEPENDENT
    for (int i = 0; i < count; i++) {
        double terms[UG_TERMS] = {0};
        p.furthest[at + i] = ug_spread_take_in(&p.allowance, p.exact[at + i], p.sample[at + i],
                                               p.furthest[at + i], terms);
        EACH_TERM if (term <= UG_TERM_LOG_SHARES) lanes[term][i] =
            ug_terms_join(term, lanes[term][i], terms[term]);
    }
}

LOOP score_span(const ug_spread_pass *pass, int64_t at, int count, double (*restrict lanes)[LANES])
{
    const ug_spread_pass p = *pass;
    INDEPENDENT
    for (int i = 0; i < count; i++) {
        double terms[UG_TERMS];
        ug_spread_score(&p.allowance, p.got[at + i], p.exact[at + i], p.sample[at + i],
                        p.furthest[at + i], terms);
        EACH_TERM lanes[term][i] = ug_terms_join(term, lanes[term][i], terms[term]);
    }
}

static void explain_span(const ug_spread_pass *p, int64_t at, int count)
{
    for (int64_t i = at; i < at + count; i++) {
        double terms[UG_TERMS];
        p->budgets[i] = ug_spread_score(&p->allowance, p->got[i], p->exact[i], p->sample[i],
                                        p->furthest[i], terms);
        p->scores[i] = terms[UG_TERM_WORST];
    }
}

static void codes_span(const ug_spread_pass *pass, int64_t at, int count, double (*lanes)[LANES])
{
    for (int i = 0; i < count; i++) {
        double terms[UG_TERMS] = {0};
        ug_code_pass(pass, at + i, terms);
        EACH_TERM lanes[term][i] = ug_terms_join(term, lanes[term][i], terms[term]);
    }
}

static void pass_piece(void *context, int64_t index, int thread)
{
    (void)thread;
    const work *w = context;
    double lanes[UG_TERMS][LANES] = {{0}};
    int64_t end = UG_MIN(w->count, (index + 1) * w->piece);
    for (int64_t at = index * w->piece; at < end; at += LANES) {
        int count = (int)UG_MIN(end - at, LANES);
        if (ug_has_codes(&w->pass->allowance)) {
            codes_span(w->pass, at, count, lanes);
            continue;
        }
        switch (w->pass->kind) {
        case UG_TAKE_IN:
            take_in_span(w->pass, at, count, lanes);
            break;
        case UG_SCORE:
            score_span(w->pass, at, count, lanes);
            break;
        case UG_EXPLAIN:
            explain_span(w->pass, at, count);
            break;
        }
    }
    for (int term = 0; term < UG_TERMS; term++) {
        double total = 0;
        for (int i = 0; i < LANES; i++)
            total = ug_terms_join(term, total, lanes[term][i]);
        w->totals[index][term] = total;
    }
}

/* Gives the number of pieces. */
static int share_out(const ug_spread_backend *backend, work *w, ug_parallel_work *task)
{
    w->piece = UG_MAX(LEAST_PIECE, (w->count + PIECES - 1) / PIECES);
    int pieces = (int)((w->count + w->piece - 1) / w->piece);
    if (pieces == 1)
        task(w, 0, 0);
    else if (pieces)
        ug_parallel(UG_MIN(((const processor *)backend)->threads, pieces), pieces, task, w);
    return pieces;
}

static bool shake(ug_spread_backend *backend, const ug_shaking *shaking, ug_error *error)
{
    (void)error;
    share_out(backend, &(work){.shaking = shaking, .count = shaking->count}, shake_piece);
    return true;
}

static bool run_pass(ug_spread_backend *backend, const ug_spread_pass *pass, double *totals,
                     ug_error *error)
{
    (void)error;
    double parts[PIECES][UG_TERMS] = {{0}};
    int pieces = share_out(backend, &(work){.pass = pass, .count = pass->count, .totals = parts},
                           pass_piece);
    for (int term = 0; term < UG_TERMS; term++) {
        totals[term] = 0;
        for (int i = 0; i < pieces; i++)
            totals[term] = ug_terms_join(term, totals[term], parts[i][term]);
    }
    return true;
}

LOOP lose_in_row(void *context, int64_t row, int thread)
{
    (void)thread;
    const ug_fp8_product p = *(const ug_fp8_product *)context;
    for (int64_t column = 0; column < p.columns; column += UG_FP8_LANES)
        ug_fp8_lose(&p, row, column, (int)UG_MIN(p.columns - column, UG_FP8_LANES));
}

static bool lose(ug_spread_backend *backend, const ug_fp8_product *product, ug_error *error)
{
    (void)error;
    ug_fp8_product p = *product;
    int64_t rows = p.batch * p.rows, worth = 1 + rows * p.terms * p.columns / LEAST_PIECE;
    ug_parallel((int)UG_MIN(((const processor *)backend)->threads, worth), rows, lose_in_row, &p);
    return true;
}

static processor backends[UG_MAX_THREADS];

static void make_backends(void)
{
    for (int i = 0; i < UG_MAX_THREADS; i++)
        backends[i] = (processor){{shake, run_pass, lose}, i + 1};
}

ug_spread_backend *ug_spread_on_cpu(int threads)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_backends);
    return &backends[UG_MAX(1, UG_MIN(threads, UG_MAX_THREADS)) - 1].backend;
}
