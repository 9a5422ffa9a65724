/* Tokens, of which only hashes are stored. */
#ifndef UG_DASHBOARD_STORE_TOKENS_H
#define UG_DASHBOARD_STORE_TOKENS_H

#include "dashboard/common/names.h"
#include "dashboard/store/statements.h"

/* What a token allows. */
typedef struct ug_grant {
    bool valid, writes;
    ug_id token, project;
    char project_name[UG_PROJECT_NAME_SIZE];
} ug_grant;

/* Creates the project too, if it is new. */
bool ug_token_create(PGconn *connection, const char *project, const char *label, bool writes,
                     char token[UG_TOKEN_SIZE], ug_error *error);
/* Of one project, or with null of all. */
json_t *ug_token_list(PGconn *connection, const char *project, ug_error *error);
/* `which` is the token or its number in the list. `project` may be null. */
bool ug_token_revoke(PGconn *connection, const char *which, const char *project, ug_error *error);

/* An unknown or revoked token is no error: its grant is not valid. */
bool ug_token_check(PGconn *connection, const char *token, ug_grant *grant, ug_error *error);

#endif
