/* What a worker answers when its target compiles or tunes: the callbacks of ug_host. */
#ifndef UG_FUZZ_WORKERS_SERVICES_H
#define UG_FUZZ_WORKERS_SERVICES_H

#include "fuzz/workers/shared.h"

/* Which variants a trial may compile. At any other, its case is put off. */
typedef enum ug_compiles {
    UG_COMPILES_ALL,       /* and waits for one that another worker is compiling */
    UG_COMPILES_UNCLAIMED, /* but for such a one */
    UG_COMPILES_NONE
} ug_compiles;

/* A process has one, since the callbacks take no context. */
typedef struct ug_services {
    ug_shared *shared;
    ug_worker_slot *slot; /* null until the worker is given one */
    ug_compiles compiles;
    uint64_t break_at; /* a variant at which it is put off in any event; or 0 */
    double patience;   /* seconds for compiling one variant, if a case is worth no more; or 0 */
    double allowance;  /* seconds, for the current call of a kernel */

    /* Since ug_services_begin(). */
    double compiled;  /* seconds, with those for loading what another worker has compiled */
    int variants;     /* that nobody had compiled */
    uint64_t put_off; /* the variant at which the case was; or 0 */
} ug_services;

ug_services *ug_these_services(void);
ug_host ug_services_host(void);

/* Once the slot has the case that is about to run. */
void ug_services_begin(void);

#endif
