/* Finds the solutions that files and folders name. */
#ifndef UG_CI_VERIFY_SOLUTIONS_H
#define UG_CI_VERIFY_SOLUTIONS_H

#include "base/file.h"
#include "base/json.h"

enum { UG_LARGEST_SOURCE = 16 << 20 }; /* as in python/ulpgate/verifier/sources.py */

/* Gives a list of paths. A file that is named is always a solution. In a folder, so is every file
 * of the problem's language but the problem, modules that others import, and solutions of other
 * definitions: a file that was cut short must fail, and not go unnoticed. */
json_t *ug_find_solutions(const char *problem, const char *const *places, int count,
                          ug_error *error);

/* Changes with the sources that lie beside those files or in a folder there, which they may import
 * or compile. */
ug_digest ug_digest_of_helpers(const json_t *solutions);

#endif
