/* What changed on the main branch, and why. */
#include "dashboard/web/page.h"

UG_PAGE(changes, .address = "changes", .limit = 20, .tab = "Changes", .place = 20);
