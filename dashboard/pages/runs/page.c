/* The list of runs. */
#include "dashboard/web/page.h"

UG_PAGE(runs, .address = "runs", .limit = 100, .tab = "Runs", .place = 30);
