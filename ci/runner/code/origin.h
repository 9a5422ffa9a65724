/* Where a report comes from: the commit, and the CI job that tests it. */
#ifndef UG_CI_RUNNER_CODE_ORIGIN_H
#define UG_CI_RUNNER_CODE_ORIGIN_H

#include "base/file.h"
#include "base/json.h"

/* The branch of a run that has no commit, or of which no checkout could tell. */
#define UG_UNKNOWN_BRANCH "(unknown)"

/* A report's `run` for a checkout, as of now. Outside a repository its commit is null. Its id is
 * the CI's where there is one, and otherwise random. */
json_t *ug_describe_run(const char *folder);

/* Gives a run whose branch is not known the default one, if that checkout shows its commit to be on
 * it; "(unmerged)", if it shows that it is not; or else UG_UNKNOWN_BRANCH. */
void ug_settle_branch(json_t *run, const char *folder);

/* What git prints there, less the last line break; empty if it fails. Up to eight arguments follow,
 * and then null. */
__attribute__((sentinel)) json_t *ug_git(const char *folder, ...);
/* The same for a short answer, such as a hash or a path, with nothing to release. */
#define ug_git_brief(...) ug_path_take(ug_git(__VA_ARGS__))
ug_path ug_path_take(json_t *text);
/* Up to 100 first parents, the nearest first. */
json_t *ug_git_ancestors(const char *folder, const char *commit);

/* Gives a finding its reproducer's text, if its folder has one. That is found from `folder`. */
void ug_finding_attach_reproducer(json_t *finding, const char *folder);

#endif
