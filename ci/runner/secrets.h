/* The tokens of the CI and of the dashboard. What a build or a kernel prints may end in a report,
 * so none of them is to find a token in its environment.
 *
 * Those are GITHUB_TOKEN, CI_JOB_TOKEN, ULPGATE_TOKEN and their like, and their values are removed
 * from every variable. */
#ifndef UG_CI_RUNNER_SECRETS_H
#define UG_CI_RUNNER_SECRETS_H

/* Takes the tokens out of this process's environment, and so out of its children's. A variable
 * that is a token becomes empty. One that has a token in it, as an address with a password does,
 * gets asterisks there and stays well formed. Call it before any thread or child starts. */
void ug_secrets_withdraw(void);

/* What GITHUB_TOKEN or ULPGATE_TOKEN held before that; empty if it was not set. */
const char *ug_secret(const char *name);

#endif
