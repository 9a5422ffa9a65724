/* The list of findings. */
#include "dashboard/web/page.h"

UG_PAGE(findings, .address = "findings", .limit = 200, .tab = "Findings", .place = 15);
