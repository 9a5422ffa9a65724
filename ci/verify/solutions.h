/* Finds the solutions that files and folders name. */
#ifndef UG_CI_VERIFY_SOLUTIONS_H
#define UG_CI_VERIFY_SOLUTIONS_H

#include "base/json.h"

/* Gives a list of paths. A file that is named is always a solution. In a folder, so is every file
 * of the problem's language but the problem, modules that others import, and solutions of other
 * definitions: a file that was cut short must fail, and not go unnoticed. */
json_t *ug_find_solutions(const char *problem, const char *const *places, int count,
                          ug_error *error);

#endif
