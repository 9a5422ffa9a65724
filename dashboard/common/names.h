/* The forms of project names and tokens, on which the client and the server agree. */
#ifndef UG_DASHBOARD_COMMON_NAMES_H
#define UG_DASHBOARD_COMMON_NAMES_H

#include "base/error.h"

enum { UG_PROJECT_NAME_SIZE = 65, UG_TOKEN_SIZE = 128, UG_LONGEST_LABEL = 256 };

/* A name is safe as it stands in an address, a header and a path. */
bool ug_project_name_check(const char *name, ug_error *error);

/* "ulpgate_PROJECT_SECRET". The name is there for people and for the spool; it grants nothing. */
void ug_token_make(const char *project, char token[UG_TOKEN_SIZE]);
/* False if it has not the form of a token. */
bool ug_token_project(const char *token, char project[UG_PROJECT_NAME_SIZE]);

#endif
