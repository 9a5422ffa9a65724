/* One run. */
#include "dashboard/web/page.h"

UG_PAGE(run, .address = "runs/*", .under = "runs", .files = {{"runs/*.csv", ug_get_csv}});
