/* Tells GitHub the gate's decision. Where, and as whom, comes from the variables that Actions sets,
 * which `ulpgate gate --help` lists. Nothing here bears on the verdict. */
#ifndef UG_CI_GITHUB_PUBLISH_H
#define UG_CI_GITHUB_PUBLISH_H

#include "base/json.h"

/* Adds to the step's summary, if there is one. */
bool ug_github_summarise(const json_t *decision, ug_error *error);

/* Sets the commit's status and, on a pull request, keeps one comment up to date. The error says
 * what was left undone, and why. */
bool ug_github_publish(const json_t *decision, ug_error *error);

#endif
