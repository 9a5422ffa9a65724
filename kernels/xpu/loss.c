/* Launches the kernels of cross entropy. */
#include "loss.h"

PROGRAM(code, "loss.cl");

/* Every kernel's parameters start with LOSS. */
static void launch(const loss *state, const char *name, int64_t groups, const argument *more)
{
    launch_with(&code, name, groups,
                ARGUMENTS(STRUCTURE(state->settings), POINTER(state->context),
                          tensor(state->target), tensor(state->class_weight)),
                more);
}

loss loss_of(const ug_call *call, int64_t classes, void *context)
{
    loss_options options = loss_options_of(call, classes);
    return (loss){
        .settings = {.classes = classes,
                     .ignore_index = options.ignore_index,
                     .reduces = options.reduction != REDUCE_NONE,
                     .averages = options.reduction == REDUCE_MEAN,
                     .on_label = options.on_label,
                     .on_each = options.on_each,
                     .softcap = options.softcap,
                     .z_loss = options.z_loss},
        .target = view_named(call, "target"),
        .class_weight = view_named(call, "class_weight"),
        .out = view_named(call, "loss"),
        .grad_loss = view_named(call, "grad_loss"),
        .context = context,
    };
}

loss loss_begin(const ug_call *call, int64_t classes, void **context)
{
    size_t rows = (size_t)view_named(call, "target").at.columns;
    *context = buffer_allocate(sizeof(loss_totals) + rows * sizeof(loss_row));
    loss state = loss_of(call, classes, *context);
    launch(&state, "total_weights", 1, NULL);
    return state;
}

void loss_add_rows(const loss *state, view logits, int64_t first_row)
{
    launch(state, "measure_rows", logits.at.rows,
           ARGUMENTS(tensor(state->out), tensor(logits), LONG(first_row)));
}

void loss_finish(const loss *state)
{
    if (state->settings.reduces)
        launch(state, "total_rows", 1, ARGUMENTS(tensor(state->out)));
}

void loss_gradient(const loss *state, view grad, view logits, int64_t first_row,
                   int64_t first_class)
{
    launch(state, "differentiate", groups_for_elements(logits),
           ARGUMENTS(tensor(grad), tensor(state->grad_loss), tensor(logits), LONG(first_row),
                     LONG(first_class)));
}
