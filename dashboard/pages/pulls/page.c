/* The gate's verdict on each pull request. */
#include "dashboard/web/page.h"

UG_PAGE(pulls, .address = "pulls", .limit = 500, .tab = "Pulls", .place = 50);
