/* The gate's decision (docs/reference/gate.md) as Markdown, JUnit XML and annotations. */
#ifndef UG_CI_RENDER_RENDER_H
#define UG_CI_RENDER_RENDER_H

#include "base/json.h"

/* GitHub's limits, in bytes. */
enum { UG_COMMENT_LIMIT = 65535, UG_SUMMARY_LIMIT = 1 << 20 };

/* Adds no more than takes the text to `limit` bytes, which is 8 KiB or more. What matters least is
 * left out first, in whole pieces, and the text says how much. */
void ug_markdown_write(ug_text *text, const json_t *decision, size_t limit);

/* It has a failure exactly when the decision blocks. */
void ug_junit_write(ug_text *text, const json_t *decision);

/* Workflow commands of GitHub Actions, a line each. */
void ug_annotations_write(ug_text *text, const json_t *decision);

/* The rest is plain text that all three use. */

/* "y[0, 2]" */
void ug_describe_element(ug_text *text, const json_t *evidence, const json_t *element);
/* What a finding shows, a line for each thing; nothing if it is null. */
void ug_describe_evidence(ug_text *text, const json_t *finding);
/* A change's message, and then its finding's evidence. */
void ug_describe_change(ug_text *text, const json_t *change);
/* An entry of `loosened`, with its reason and owner. */
void ug_describe_loosening(ug_text *text, const json_t *loosening);

static inline bool ug_blocks(const json_t *change)
{
    return ug_json_flag_at(change, "blocks");
}

#endif
