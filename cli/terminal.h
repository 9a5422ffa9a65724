/* Output for people. Everything is printed from a report's JSON, so the two cannot disagree. */
#ifndef UG_CLI_TERMINAL_H
#define UG_CLI_TERMINAL_H

#include "cli/command.h"

/* Prints text that may come from a target or a file: control characters become '?', and later
 * lines are indented. */
void cli_put(FILE *to, const char *text, int indent);
void cli_put_line(FILE *to, const char *text, int indent);
/* "ulpgate: MESSAGE" on standard error. */
void cli_complain(const char *message);
/* Pads the text to `width`, in its tier's colour where standard output is a terminal. */
void cli_put_tier(const char *text, const char *tier, int width);
/* "  label           text" */
void cli_field(const char *label, const char *text);
/* "1,234,567"; the text lasts for a few calls. */
const char *cli_count(int64_t count);

/* "liger 0.5.3 on NVIDIA H100" */
void cli_describe_target(ug_text *text, const json_t *environment);

/* Each of these is in the show_*.c of its name. */
void cli_print_finding(const json_t *finding, const json_t *environment);
/* A result's losses beside float64's, and their distance from it beside the band. */
void cli_print_curves(const json_t *result);
/* A line on standard error for a result that has just come in. */
void cli_show_model_progress(const json_t *result, int number, int count);
void cli_show_model_step(const json_t *run);

typedef void cli_printer(const json_t *report, int status);
cli_printer cli_print_report, cli_print_models, cli_print_checkpoints;

/* Ends the report, prints and writes it, frees it, and gives the command's status. */
int cli_conclude(const cli_arguments *arguments, json_t *report, cli_printer *print,
                 ug_error *error);

#endif
