/* Sockets, headers and uploads. */
#include "dashboard/web/server.h"

#include "base/file.h"
#include "base/macros.h"
#include "base/process.h"
#include "dashboard/store/submission.h"
#include "dashboard/web/clients.h"
#include "dashboard/web/owner.h"
#include "dashboard/web/rate.h"

#include <errno.h>
#include <malloc.h>
#include <microhttpd.h>
#include <netdb.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Reports being parsed and stored at once. The others wait on disk, and leave the memory and the
 * database's connections to readers. */
enum { WRITERS = 2, STACK_BYTES = 1 << 20 };

struct ug_server {
    int listener;
    char url[NI_MAXHOST + 32];
    void (*complain)(const char *);
    ug_site_settings site;
    struct MHD_Daemon *daemon;
    ug_clients clients;
    ug_rates rates;
    sem_t writers;
};

typedef struct exchange {
    ug_reply reply;
    ug_grant grant;
    FILE *upload; /* while a report is welcome */
    size_t size;
    bool unread; /* we answered without taking the body */
} exchange;

static const char *header_of(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                             const char *name)
{
    const char *value = MHD_lookup_connection_value(connection, kind, name);
    return value ? value : "";
}

static ug_client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static enum MHD_Result add_to_query(void *query, enum MHD_ValueKind kind, const char *key,
                                    const char *value)
{
    (void)kind;
    json_object_set_new(query, key, ug_json_text(value ? value : ""));
    return MHD_YES;
}

static void add_headers(struct MHD_Response *response, const ug_reply *reply)
{
    const char *const headers[][2] = {
        {"Content-Type", reply->type},
        {"Content-Security-Policy",
         UG_CONTENT_POLICY "; frame-ancestors 'none'; require-trusted-types-for 'script'"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Cache-Control", reply->fixed ? "no-cache" : "private, no-cache"},
        {reply->header, reply->value},
    };
    for (int i = 0; i < UG_COUNT(headers) && headers[i][0]; i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
}

static struct MHD_Response *make_response(struct MHD_Connection *connection, ug_reply *reply)
{
    if (reply->fixed) {
        size_t size = strlen(reply->fixed);
        ug_reply_header(reply, "ETag", "\"%s\"", ug_digest_of(reply->fixed, size).text);
        if (strcmp(header_of(connection, MHD_HEADER_KIND, "If-None-Match"), reply->value) == 0)
            reply->status = 304;
        return MHD_create_response_from_buffer(size, (void *)reply->fixed, MHD_RESPMEM_PERSISTENT);
    }
    struct MHD_Response *response = MHD_create_response_from_buffer(
        reply->body.length, reply->body.data, MHD_RESPMEM_MUST_FREE);
    if (response)
        reply->body = (ug_text){0};
    return response;
}

static enum MHD_Result send_reply(ug_server *server, struct MHD_Connection *connection,
                                  ug_reply *reply)
{
    if (reply->body.failed)
        (void)ug_reply_refuse(reply, 503, "out of memory");
    if (reply->status >= 500)
        server->complain(reply->cause);
    ug_client_enter(&server->clients, client_of(connection), UG_READING);
    struct MHD_Response *response = make_response(connection, reply);
    if (!response)
        return MHD_NO;
    add_headers(response, reply);
    enum MHD_Result queued = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return queued;
}

static void end_upload(exchange *e)
{
    if (e->upload)
        fclose(e->upload);
    e->upload = NULL;
}

static void refuse_size(exchange *e)
{
    (void)ug_reply_refuse(&e->reply, 413, "a report may have %d MiB at most; post it in shards",
                          UG_LARGEST_REPORT >> 20);
    end_upload(e);
}

static void refuse_for_errno(exchange *e)
{
    (void)ug_reply_refuse(&e->reply, 503, "cannot hold the report: %s", strerror(errno));
    end_upload(e);
}

static bool keeps_rate(ug_server *server, exchange *e)
{
    int wait = ug_rate_count(&server->rates, strtoull(e->grant.token.text, NULL, 10), ug_now());
    if (!wait)
        return true;
    (void)ug_reply_refuse(&e->reply, 429, "a token may make %d posts a minute", UG_POSTS_A_MINUTE);
    ug_reply_header(&e->reply, "Retry-After", "%d", wait);
    return false;
}

static bool needs_token(const ug_server *server, struct MHD_Connection *connection)
{
    static const char *const of_proxies[] = {"Forwarded",         "Via",
                                             "X-Forwarded-For",   "X-Forwarded-Host",
                                             "X-Forwarded-Proto", "X-Real-IP"};
    if (server->site.audience != UG_OPEN_TO_OWNER)
        return server->site.audience == UG_OPEN_TO_NONE;
    for (int i = 0; i < UG_COUNT(of_proxies); i++)
        if (MHD_lookup_connection_value(connection, MHD_HEADER_KIND, of_proxies[i]))
            return true;
    return !ug_host_is_loopback(header_of(connection, MHD_HEADER_KIND, "Host")) ||
           !ug_peer_is_owner(server->listener, client_of(connection)->socket);
}

static enum MHD_Result begin(ug_server *server, struct MHD_Connection *connection, exchange *e,
                             const char *method, const char *path)
{
    const char *scheme = header_of(connection, MHD_HEADER_KIND, "X-Forwarded-Proto");
    ug_question question = {.method = method,
                            .path = path,
                            .query = json_object(),
                            .authorization =
                                header_of(connection, MHD_HEADER_KIND, "Authorization"),
                            .cookie = header_of(connection, MHD_COOKIE_KIND, UG_COOKIE),
                            .secure = strcmp(scheme, "https") == 0,
                            .needs_token = needs_token(server, connection)};
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_to_query, question.query);
    ug_client_enter(&server->clients, client_of(connection), UG_BEING_SERVED);
    bool posting =
        ug_route(&server->site, &question, &e->grant, &e->reply) && keeps_rate(server, e);
    json_decref(question.query);

    uint64_t size = strtoull(header_of(connection, MHD_HEADER_KIND, "Content-Length"), NULL, 10);
    if (posting && size > UG_LARGEST_REPORT)
        refuse_size(e);
    else if (posting && !(e->upload = tmpfile()))
        refuse_for_errno(e);
    if (e->upload)
        ug_client_enter(&server->clients, client_of(connection), UG_UPLOADING);
    /* An answer at this first call closes the connection, so one that can wait does. */
    e->unread =
        !e->upload && (size || *header_of(connection, MHD_HEADER_KIND, "Transfer-Encoding"));
    return e->unread ? send_reply(server, connection, &e->reply) : MHD_YES;
}

/* No answer can be sent in the middle of a body, so the rest of a refused one is discarded. */
static void take_piece(exchange *e, const char *data, size_t size)
{
    e->size += size;
    if (e->upload && e->size > UG_LARGEST_REPORT)
        refuse_size(e);
    if (e->upload && fwrite(data, 1, size, e->upload) != size)
        refuse_for_errno(e);
}

static void store_upload(ug_server *server, exchange *e)
{
    char *text = MAP_FAILED;
    if (fputc('\0', e->upload) != EOF && fflush(e->upload) == 0)
        text = mmap(NULL, e->size + 1, PROT_READ, MAP_PRIVATE, fileno(e->upload), 0);
    if (text == MAP_FAILED) {
        refuse_for_errno(e);
        return;
    }
    while (sem_wait(&server->writers) != 0)
        continue;
    ug_route_report(&server->site, &e->grant, text, e->size, &e->reply);
    munmap(text, e->size + 1);
    sem_post(&server->writers);
    end_upload(e);
}

/* Called for the headers, for each piece of the body, and at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **state)
{
    (void)version;
    ug_server *server = context;
    exchange *e = *state;
    if (!e) {
        *state = e = calloc(1, sizeof *e);
        return e && client_of(connection) ? begin(server, connection, e, method, path) : MHD_NO;
    }
    if (*size) {
        take_piece(e, data, *size);
        *size = 0;
        return MHD_YES;
    }
    if (e->upload) {
        ug_client_enter(&server->clients, client_of(connection), UG_BEING_SERVED);
        store_upload(server, e);
    }
    return send_reply(server, connection, &e->reply);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    ug_server *server = context;
    exchange *e = *state;
    if (!e)
        return;
    if (client_of(connection))
        ug_client_enter(&server->clients, client_of(connection), UG_ASKING);
    if (e->unread && code == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        ug_client_linger(client_of(connection));
    end_upload(e);
    ug_text_free(&e->reply.body);
    free(e);
    *state = NULL;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
                          enum MHD_ConnectionNotificationCode code)
{
    ug_server *server = context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *client = ug_client_arrive(
            &server->clients,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        ug_client_leave(&server->clients, *client);
}

static struct addrinfo *resolve(const char *address, ug_error *error)
{
    const char *colon = strrchr(address, ':');
    char *end = NULL, host[NI_MAXHOST];
    long port = colon ? strtol(colon + 1, &end, 10) : -1;
    if (port < 0 || port > UINT16_MAX || *end || end == colon + 1 || colon == address) {
        ug_error_set(error, UG_BAD_INPUT, "\"%s\" must be HOST:PORT, such as 127.0.0.1:8080",
                     address);
        return NULL;
    }
    bool bracketed = address[0] == '[' && colon[-1] == ']';
    UG_FORMAT(host, "%.*s", (int)(colon - address) - 2 * bracketed, address + bracketed);
    struct addrinfo *found = NULL;
    int status =
        getaddrinfo(host, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status)
        ug_error_set(error, UG_BAD_INPUT, "%s: %s", address, gai_strerror(status));
    return status ? NULL : found;
}

static bool listen_at(ug_server *server, const char *address, ug_error *error)
{
    struct addrinfo *found = resolve(address, error);
    if (!found)
        return false;
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool ok = listener >= 0 &&
              setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(listener, found->ai_addr, found->ai_addrlen) == 0 &&
              listen(listener, SOMAXCONN) == 0 &&
              getsockname(listener, found->ai_addr, &found->ai_addrlen) == 0;
    if (!ok)
        ug_error_set(error, UG_CANNOT_RUN, "cannot listen on %s: %s", address, strerror(errno));
    getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    UG_FORMAT(server->url, found->ai_family == AF_INET6 ? "http://[%s]:%s" : "http://%s:%s", host,
              port);
    server->listener = listener;
    freeaddrinfo(found);
    return ok;
}

ug_server *ug_server_open(const char *address, void (*complain)(const char *), ug_error *error)
{
    ug_server *server = ug_allocate(sizeof *server, error);
    if (!server)
        return NULL;
    server->listener = -1;
    server->complain = complain;
    pthread_mutex_init(&server->clients.lock, NULL);
    pthread_mutex_init(&server->rates.lock, NULL);
    sem_init(&server->writers, 0, WRITERS);
    if (listen_at(server, address, error))
        return server;
    ug_server_close(server);
    return NULL;
}

bool ug_server_start(ug_server *server, ug_site_settings site, ug_error *error)
{
    /* Otherwise each thread keeps a heap as large as the largest report that it has seen. */
    mallopt(M_ARENA_MAX, 2);
    json_object_seed(0);
    server->site = site;
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, server, MHD_OPTION_LISTEN_SOCKET, server->listener, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)UG_MOST_CLIENTS, MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, server, MHD_OPTION_NOTIFY_CONNECTION,
        on_connection, server, MHD_OPTION_END);
    return server->daemon || ug_fail(error, UG_CANNOT_RUN, "cannot start the HTTP server");
}

void ug_server_close(ug_server *server)
{
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon); /* which closes the listener */
    else if (server->listener >= 0)
        close(server->listener);
    sem_destroy(&server->writers);
    pthread_mutex_destroy(&server->clients.lock);
    pthread_mutex_destroy(&server->rates.lock);
    free(server);
}

const char *ug_server_url(const ug_server *server)
{
    return server->url;
}

void ug_server_tend(ug_server *server)
{
    ug_clients_drop_late(&server->clients);
}
