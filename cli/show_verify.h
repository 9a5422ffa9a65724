/* The output of `ulpgate verify`, for people. */
#ifndef UG_CLI_SHOW_VERIFY_H
#define UG_CLI_SHOW_VERIFY_H

#include "cli/terminal.h"

/* A line on standard error for a result that has just come in. */
void cli_show_solution_progress(const json_t *result, int done, int count, bool resumed);
cli_printer cli_print_solutions;

#endif
