/* Tells the server's own user from every other client. Loopback alone does not: a cluster's users
 * share a login node, a proxy connects from there, and any site can point its name at it. */
#ifndef UG_DASHBOARD_WEB_OWNER_H
#define UG_DASHBOARD_WEB_OWNER_H

#include <stdbool.h>

/* Whether `listener` is on loopback, and the other end of `connection` belongs to our user. False
 * if the kernel does not say. */
bool ug_peer_is_owner(int listener, int connection);

/* Whether a Host header is localhost, or an address of loopback. */
bool ug_host_is_loopback(const char *host);

#endif
