/* The history of one model or op. */
#include "dashboard/web/page.h"

UG_PAGE(series, .address = "series/*", .limit = 300, .under = "overview",
        .files = {{"series/*.csv", ug_get_csv}, {"series/*.svg", ug_get_badge}});
