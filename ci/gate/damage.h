/* Damage: how one run of a case went wrong in one tensor. An old fault excuses only damage that it
 * does itself, so the gate compares damage and not findings. reports.h has the JSON. */
#ifndef UG_CI_GATE_DAMAGE_H
#define UG_CI_GATE_DAMAGE_H

#include "base/fields.h"
#include "fuzz/trial/outcome.h"

/* Stands for the tensor where the call as a whole crashes, hangs, raises or writes out of bounds.
 */
#define UG_WHOLE_CALL "*"

typedef struct ug_damage {
    const char *tensor;
    ug_symptom symptom;
    double score;  /* of values: the worst error over the `eager` budget. NaN if it is not known */
    bool measured; /* it has a footprint */
    ug_footprint footprint;
} ug_damage;

typedef UG_LIST_OF(ug_damage) ug_damages;

/* How far other damage goes towards some. Each level includes those before it. */
typedef enum ug_level {
    UG_SAME_TENSOR, /* the tensor fails, and in the same way */
    UG_SAME_SIZE,   /* by as much, and in as many elements */
    UG_SAME_PLACE,  /* over the same rows and columns */
    UG_LEVELS
} ug_level;

/* How many levels of `damage` some of `others` reaches. UG_LEVELS means that it is no worse. */
int ug_damage_reached(const ug_damage *damage, ug_damages others);
/* Whether `damage` leaves unsaid how far it goes, where that of its tensor in `others` says. */
bool ug_damage_is_vaguer(const ug_damage *damage, ug_damages others);
/* Whether a fault with one symptom accounts for another symptom. */
bool ug_symptom_covers(ug_symptom old, ug_symptom new);

/* A small step past the budget, which another order of the same arithmetic may take or not. */
bool ug_damage_is_slight(const ug_damage *damage);
/* Whether it is far less than `other`, each as a share of its own tensor. */
bool ug_damage_is_dwarfed(const ug_damage *damage, const ug_damage *other);
/* A crash costs a new worker, and a hang its time-out. */
bool ug_damage_is_fatal(const ug_damage *damage);
/* Whether two cases look like one fault: the same tensor, and roughly the same part and size. */
bool ug_damage_resembles(const ug_damage *a, const ug_damage *b);

/* Widens `envelope` to reach all of `damages`. */
void ug_damages_widen(ug_region *region, ug_damages *envelope, ug_damages damages);

#define UG_MOST_DAMAGES(graph) (2 * ug_graph_ports(graph) + 1)
/* The names are the graph's. `items` has room for the most. */
ug_damages ug_damages_of(const ug_outcome *outcome, const ug_graph *graph, ug_damage *items);

/* "3 elements of y, in rows 0 to 2 and column 128, are off by 5%" */
void ug_text_add_damage(ug_text *text, const ug_damage *damage);

/* An object, by tensor. */
json_t *ug_damages_to_json(ug_damages damages);
ug_damages ug_damages_read(ug_reader *reader, const json_t *json);
/* From the `kind` and `tier` of damage, or of an op's finding. */
ug_symptom ug_symptom_read(ug_fields *fields);

#endif
