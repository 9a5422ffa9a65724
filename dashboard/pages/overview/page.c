/* Which models and kernels are healthy, on which hardware. */
#include "dashboard/web/page.h"

UG_PAGE(overview, .address = "overview", .tab = "Overview", .place = 10,
        .files = {{"overview.csv", ug_get_csv}, {"badge.svg", ug_get_badge}});
