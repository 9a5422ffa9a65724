/* Asks the kernel's sock_diag who made the client's socket. */
#include "dashboard/web/owner.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef union address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
} address;

static bool read_end(int socket, bool theirs, address *a)
{
    socklen_t size = sizeof *a;
    return (theirs ? getpeername(socket, &a->any, &size) : getsockname(socket, &a->any, &size)) ==
           0;
}

static bool is_loopback(const address *a)
{
    return a->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&a->six.sin6_addr)
               : ntohl(a->four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static void copy_end(const address *a, __be32 *host, __be16 *port)
{
    bool six = a->any.sa_family == AF_INET6;
    *port = six ? a->six.sin6_port : a->four.sin_port;
    if (six)
        memcpy(host, &a->six.sin6_addr, sizeof a->six.sin6_addr);
    else
        *host = a->four.sin_addr.s_addr;
}

bool ug_peer_is_owner(int listener, int connection)
{
    address ours = {0}, theirs = {0};
    if (!read_end(listener, false, &ours) || !is_loopback(&ours) ||
        !read_end(connection, true, &theirs))
        return false;
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } question = {{sizeof question, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
                  {(__u8)ours.any.sa_family, IPPROTO_TCP, .idiag_states = ~0U,
                   .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } answer = {0};
    struct inet_diag_sockid *id = &question.body.id;
    copy_end(&theirs, id->idiag_src, &id->idiag_sport);
    copy_end(&ours, id->idiag_dst, &id->idiag_dport);
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return false;
    bool told = send(kernel, &question, sizeof question, 0) == sizeof question &&
                recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    /* For a client that has gone, the answer may be a listener at its port, or a socket with no
     * inode that is said to be root's. */
    return told && answer.body.id.idiag_dport == id->idiag_dport && answer.body.idiag_inode &&
           answer.body.idiag_uid == geteuid();
}

bool ug_host_is_loopback(const char *host)
{
    char name[INET6_ADDRSTRLEN + 1];
    bool six = *host == '[';
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host + six, six ? "]" : ":"), host + six);
    address a = {.any.sa_family = six ? AF_INET6 : AF_INET};
    void *bytes = six ? (void *)&a.six.sin6_addr : (void *)&a.four.sin_addr;
    return strcasecmp(name, "localhost") == 0 ||
           (inet_pton(a.any.sa_family, name, bytes) == 1 && is_loopback(&a));
}
