/* Outcomes and failures. */
#include "fuzz/trial/outcome.h"

#include "base/random.h"

#include <ctype.h>
#include <inttypes.h>

void ug_outcome_clear(ug_outcome *outcome)
{
    outcome->declined = outcome->no_case = outcome->unjudged = outcome->unstable = false;
    outcome->put_off = false;
    outcome->tuned.kernels = outcome->tuned.most = outcome->tuned.instead = outcome->variants = 0;
    outcome->tuned.lines[0] = '\0';
    outcome->broken_off = false;
    outcome->judged = UG_NONE;
    outcome->measured = UG_NONE;
    outcome->shown = outcome->cause = 0;
    outcome->reason[0] = outcome->history[0] = outcome->setting.name[0] = '\0';
    for (int i = 0; i < UG_SYMPTOMS; i++)
        outcome->messages[i][0] = '\0';
}

size_t ug_outcome_size(const ug_outcome *outcome)
{
    int count = 0;
    UG_EACH_IN (r, outcome->judged)
        count = r + 1;
    return offsetof(ug_outcome, results) + count * sizeof *outcome->results;
}

void ug_outcome_copy(ug_outcome *to, const ug_outcome *from)
{
    memmove(to, from, ug_outcome_size(from));
}

static void mark(ug_outcome *outcome, ug_symptom symptom, int port)
{
    outcome->ports[symptom] = ug_outcome_ports(outcome, symptom);
    ug_set_put(&outcome->ports[symptom], port, true);
    outcome->shown |= UG_BIT(symptom);
}

void ug_outcome_add(ug_outcome *outcome, ug_symptom symptom, int port, const char *format, ...)
{
    if (!ug_outcome_has(outcome, symptom)) {
        va_list values;
        va_start(values, format);
        vsnprintf(outcome->messages[symptom], UG_MESSAGE_SIZE, format, values);
        va_end(values);
    }
    mark(outcome, symptom, port);
}

void ug_outcome_narrow(ug_outcome *outcome, ug_symptom symptom, ug_set ports)
{
    outcome->ports[symptom] = ug_set_and(ug_outcome_ports(outcome, symptom), ports);
    if (!UG_ANY_IN(outcome->ports[symptom]))
        outcome->shown &= ~UG_BIT(symptom);
}

/* Shapes, addresses and dtypes in a message vary from case to case of one fault, so only the first
 * few words without digits count. */
uint32_t ug_message_cause(const char *message)
{
    enum { WORDS = 6 };
    uint64_t hash = 0;
    for (int words = 0; *message && *message != '\n' && words < WORDS;) {
        size_t length = 0;
        bool plain = true;
        for (; isalnum((unsigned char)message[length]); length++)
            plain &= !isdigit((unsigned char)message[length]);
        if (length && plain) {
            hash = ug_hash_bytes(hash, message, length);
            words++;
        }
        message += length ? length : 1;
    }
    return (uint32_t)hash;
}

void ug_outcome_blame(ug_outcome *outcome, const char *message)
{
    outcome->cause = ug_message_cause(message);
}

static int64_t count_poison(const ug_tensor *tensor)
{
    const uint16_t *halves = tensor->data;
    int64_t count = 0, step = ug_dtypes[tensor->dtype].bytes / 2;
    /* No 8-bit float has room to tell poison from a NaN that a kernel made. */
    for (int64_t i = 0, end = ug_tensor_elements(tensor) * step; i < end; i += step)
        count += halves[i] == UG_POISON && halves[i + step - 1] == UG_POISON;
    return count;
}

void ug_outcome_add_unwritten(ug_outcome *outcome, int result, const char *name, int64_t count,
                              int64_t elements)
{
    ug_outcome_add(outcome, UG_UNWRITTEN, result,
                   "%" PRId64 " of the %" PRId64 " elements of %s were not written, or "
                   "come from memory that was not",
                   count, elements, name);
}

void ug_outcome_add_missing(ug_outcome *outcome, const ug_graph *graph, int result)
{
    bool output = result < graph->n_outputs;
    ug_outcome_add(outcome, output ? UG_UNWRITTEN : UG_MISSING, result, "%s was not returned%s",
                   graph->results[result].name,
                   output ? "" : "; if by design, list its input in no_gradients");
}

ug_symptom ug_verdict_symptom(const ug_verdict *verdict)
{
    return verdict->tier == UG_LOSSY ? UG_LOSSY_VALUES
           : verdict->non_finite     ? UG_NON_FINITE
                                     : UG_WRONG_VALUES;
}

void ug_outcome_read_verdicts(ug_outcome *outcome, const ug_graph *graph, const ug_tensor *got,
                              const ug_verdict *verdicts, ug_set results)
{
    outcome->judged = results;
    UG_EACH_IN (r, results) {
        const ug_verdict *verdict = &verdicts[r];
        outcome->results[r].verdict = *verdict;
        outcome->results[r].dtype = got[r].dtype;
        int64_t unwritten = verdict->non_finite ? count_poison(&got[r]) : 0;
        if (unwritten)
            ug_outcome_add_unwritten(outcome, r, graph->results[r].name, unwritten,
                                     ug_tensor_elements(&got[r]));
        else if (verdict->tier >= UG_LOSSY && verdict->scale != 0)
            ug_outcome_add(outcome, ug_verdict_symptom(verdict), r,
                           "as a whole, %s is %.6g times its exact value", graph->results[r].name,
                           1 + verdict->scale);
        else if (verdict->tier >= UG_LOSSY && verdict->bulk != 0)
            ug_outcome_add(outcome, ug_verdict_symptom(verdict), r,
                           "the mean error of %s is %.2g times its budget", graph->results[r].name,
                           verdict->bulk);
        else if (verdict->tier >= UG_LOSSY)
            mark(outcome, ug_verdict_symptom(verdict), r);
    }
}

bool ug_outcome_failed(const ug_outcome *outcome)
{
    return outcome->shown != 0;
}

bool ug_outcome_is_sharp(const ug_outcome *outcome, ug_set results)
{
    bool sharp = false;
    UG_EACH_IN (r, ug_set_and(results, outcome->judged))
        sharp |= ug_verdict_awards(&outcome->results[r].verdict, UG_EAGER);
    return sharp;
}

uint32_t ug_precision_digest(const char *name)
{
    return (uint32_t)ug_hash_bytes(0, name, strlen(name)) | 1;
}

ug_failure ug_outcome_failure(const ug_outcome *outcome, ug_symptom symptom)
{
    if (symptom >= UG_WRONG_VALUES && outcome->setting.name[0])
        return (ug_failure){symptom, ug_outcome_ports(outcome, symptom),
                            ug_precision_digest(outcome->setting.name)};
    return (ug_failure){symptom, ug_outcome_ports(outcome, symptom),
                        symptom <= UG_EXCEPTION ? outcome->cause : 0};
}

ug_failure ug_outcome_gravest(const ug_outcome *outcome)
{
    ug_symptom symptom = 0;
    while (symptom + 1 < UG_SYMPTOMS && !ug_outcome_has(outcome, symptom))
        symptom++;
    return ug_outcome_failure(outcome, symptom);
}

ug_failure ug_outcome_primary_failure(const ug_outcome *outcome, ug_symptom symptom,
                                      const ug_graph *graph)
{
    ug_failure failure = ug_outcome_failure(outcome, symptom);
    ug_set outputs = ug_set_below(graph->n_outputs);
    for (int first = UG_UNWRITTEN; symptom >= UG_WRONG_VALUES && first <= (int)symptom; first++)
        if (ug_outcome_has(outcome, first) && UG_MEET(outcome->ports[first], outputs))
            failure.ports = ug_set_and(failure.ports, outputs);
    return failure;
}

bool ug_symptom_includes(ug_symptom symptom, ug_symptom other)
{
    return symptom == other ||
           (symptom >= UG_UNWRITTEN && symptom <= UG_WRONG_VALUES && symptom < other);
}

ug_set ug_outcome_shows(const ug_outcome *outcome, const ug_failure *failure)
{
    ug_failure shown = ug_outcome_failure(outcome, failure->symptom);
    if (failure->symptom == UG_LOSSY_VALUES)
        shown.ports = ug_set_or(shown.ports, ug_outcome_ports(outcome, UG_WRONG_VALUES));
    return shown.cause == failure->cause ? ug_set_and(shown.ports, failure->ports) : UG_NONE;
}

const char *ug_failure_kind(const ug_failure *failure)
{
    static const char *const kinds[UG_SYMPTOMS] = {"crash",
                                                   "hang",
                                                   "exception",
                                                   "out_of_bounds",
                                                   "overwritten",
                                                   "shape",
                                                   "missing_gradient",
                                                   "unwritten",
                                                   "value",
                                                   "non_finite",
                                                   "value"};
    return kinds[failure->symptom];
}

ug_tier ug_failure_tier(const ug_failure *failure)
{
    return failure->symptom == UG_LOSSY_VALUES ? UG_LOSSY : UG_WRONG;
}

const char *ug_failure_port_name(const ug_failure *failure, const ug_graph *graph, int port)
{
    if (failure->symptom < UG_OVERWRITTEN)
        return NULL;
    return failure->symptom == UG_OVERWRITTEN ? graph->tensors[port].name
                                              : graph->results[port].name;
}
