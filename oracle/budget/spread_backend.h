/* What runs the loops of sampled budgets where the tensors are: this processor, or a GPU. */
#ifndef UG_ORACLE_BUDGET_SPREAD_BACKEND_H
#define UG_ORACLE_BUDGET_SPREAD_BACKEND_H

#include "base/error.h"
#include "oracle/budget/spread_fp8.h"

typedef struct ug_spread_backend ug_spread_backend;
struct ug_spread_backend {
    bool (*shake)(ug_spread_backend *backend, const ug_shaking *shaking, ug_error *error);
    /* Writes UG_TERMS totals, whose bits do not depend on the number of threads. */
    bool (*pass)(ug_spread_backend *backend, const ug_spread_pass *pass, double *totals,
                 ug_error *error);
    bool (*lose)(ug_spread_backend *backend, const ug_fp8_product *product, ug_error *error);
};

/* One for each number of threads. It lasts for good, and any thread may use it. */
ug_spread_backend *ug_spread_on_cpu(int threads);

#endif
