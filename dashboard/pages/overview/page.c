/* Whether the main branch is healthy, and if not what broke and where. */
#include "dashboard/web/page.h"

UG_PAGE(overview, .address = "overview", .tab = "Overview", .place = 10,
        .files = {{"overview.csv", ug_get_csv},
                  {"badge.svg", ug_get_badge},
                  {"changes.atom", ug_get_feed}});
