/* HTTP through libcurl. */
#include "base/http.h"

#include "base/file.h"
#include "base/json.h"
#include "base/macros.h"
#include "base/process.h"
#include "base/random.h"
#include "base/version.h"

#include <ctype.h>
#include <curl/curl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { MOST_REDIRECTS = 5, HEADER_LIMIT = 1 << 16, BODY_LIMIT = 1 << 24 };

struct ug_http {
    CURL *curl;
    ug_text base, token;
    char origin[512];
};

/* A server may repeat in its answer what it was sent. Returns false. */
static bool strike_token(const ug_http *http, char *text)
{
    for (char *at = text; http->token.length && (at = strstr(at, http->token.data));
         at += http->token.length)
        memset(at, '*', http->token.length);
    return false;
}

/* "scheme://host:port", as libcurl itself reads the address. */
static bool find_origin(const char *url, char *to, size_t size, ug_error *error)
{
    CURLU *parsed = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL, *user = NULL;
    bool ok = parsed && !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
              !curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) &&
              (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0) &&
              !curl_url_get(parsed, CURLUPART_HOST, &host, 0) && strlen(host) < 256 &&
              !curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    if (!ok && strchr(url, '@')) /* it may hold a password */
        ug_error_set(error, UG_BAD_INPUT, "the address is not an http or https one");
    else if (!ok)
        ug_error_set(error, UG_BAD_INPUT, "\"%.200s\" is not an http or https address", url);
    else if (!curl_url_get(parsed, CURLUPART_USER, &user, 0))
        ok = ug_fail(error, UG_BAD_INPUT, "the address of %s must not hold a user or password",
                     host);
    else
        ug_format(to, size, "%s://%s:%s", scheme, host, port);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_free(user);
    curl_url_cleanup(parsed);
    return ok;
}

/* A secret that was pasted or read from a file often ends in a line break. */
static bool take_token(ug_http *http, const char *token, ug_error *error)
{
    static const char space[] = " \t\r\n";
    token += strspn(token, space);
    size_t length = 0;
    while (token[length] > ' ' && token[length] < 0x7F)
        length++;
    if (token[length + strspn(token + length, space)])
        return ug_fail(error, UG_BAD_INPUT, "the token has a character that no token has");
    ug_text_add(&http->token, "%.*s", (int)length, token);
    return true;
}

ug_http *ug_http_open(const char *base, const char *token, ug_error *error)
{
    ug_http *http = ug_allocate(sizeof *http, error);
    if (!http)
        return NULL;
    size_t length = strlen(base);
    while (length && base[length - 1] == '/')
        length--;
    ug_text_add(&http->base, "%.*s", (int)length, base);
    if (take_token(http, token ? token : "", error) &&
        find_origin(base, http->origin, sizeof http->origin, error) &&
        (((http->curl = curl_easy_init()) && !http->base.failed && !http->token.failed) ||
         ug_fail_memory(error)))
        return http;
    strike_token(http, error->message);
    ug_http_close(http);
    return NULL;
}

void ug_http_close(ug_http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->curl);
    ug_text_free(&http->base);
    ug_text_free(&http->token);
    free(http);
}

void ug_http_response_free(ug_http_response *response)
{
    ug_text_free(&response->headers);
    ug_text_free(&response->body);
    *response = (ug_http_response){0};
}

typedef struct sink {
    ug_text *text;
    size_t room;
} sink;

static size_t collect(char *data, size_t size, size_t count, void *context)
{
    sink *to = context;
    size_t length = size * count;
    if (length > to->room)
        return 0;
    to->room -= length;
    ug_text_add(to->text, "%.*s", (int)length, data);
    return to->text->failed ? 0 : length;
}

/* A proxy would take these for its own. */
static bool is_loopback(const char *origin)
{
    return strstr(origin, "//127.0.0.1:") || strstr(origin, "//localhost:") ||
           strstr(origin, "//[::1]:");
}

static const char *bundle_variable(void)
{
    return ug_variable("CURL_CA_BUNDLE", NULL) ? "CURL_CA_BUNDLE" : "SSL_CERT_FILE";
}

/* libcurl knows where the system that built it keeps them, which for a wheel's is not this one.
 * Null leaves it to libcurl. */
static const char *system_bundle(void)
{
    static const char *const places[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Red Hat and its kin */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    const char *own = curl_version_info(CURLVERSION_NOW)->cainfo;
    for (int i = 0; own && !ug_is_file(own) && i < UG_COUNT(places); i++)
        if (ug_is_file(places[i]))
            return places[i];
    return NULL;
}

/* The curl command reads these variables, but libcurl leaves that to its caller. */
static void set_authorities(CURL *curl)
{
    const char *bundle = ug_variable(bundle_variable(), system_bundle()),
               *folder = ug_variable("SSL_CERT_DIR", NULL);
    if (bundle) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, bundle);
    }
    if (folder) {
        curl_easy_setopt(curl, CURLOPT_CAPATH, folder);
        curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, folder);
    }
}

static bool fail_to_exchange(CURLcode code, const char *origin, const char *cause,
                             ug_http_response *response, ug_error *error)
{
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return ug_fail(error, UG_CANNOT_RUN,
                       "%s: its certificate is not trusted (%s); if your own authority signed it, "
                       "put that authority's certificate in a file and name the file in %s",
                       origin, cause, bundle_variable());
    if (code == CURLE_SSL_CACERT_BADFILE)
        return ug_fail(error, UG_CANNOT_RUN,
                       "%s: the trusted certificates cannot be read (%s); %s must name a PEM file",
                       origin, cause, bundle_variable());
    response->lost = code != CURLE_URL_MALFORMAT && code != CURLE_UNSUPPORTED_PROTOCOL;
    return ug_fail(error, UG_CANNOT_RUN, "%s: %s", origin, cause);
}

static bool exchange(ug_http *http, const ug_http_request *request, const char *url,
                     ug_http_response *response, ug_error *error)
{
    ug_http_response_free(response);
    char origin[sizeof http->origin], cause[CURL_ERROR_SIZE] = "";
    if (!find_origin(url, origin, sizeof origin, error))
        return false;
    if (strcasecmp(origin, http->origin) != 0)
        return ug_fail(error, UG_CANNOT_RUN, "%s points to another server, %s: not followed",
                       http->origin, origin);

    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    for (const char *const *line = request->headers; headers && line && *line; line++)
        curl_slist_append(headers, *line);
    size_t limit = request->limit ? request->limit : BODY_LIMIT;
    sink head = {&response->headers, HEADER_LIMIT}, body = {&response->body, limit};
    double seconds = request->seconds > 0 ? request->seconds : 30;
    CURL *curl = http->curl;
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "ulpgate/" UG_VERSION);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)ceil(1e3 * seconds));
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
    /* When a connection that it has used before drops, libcurl sends again without a word. */
    curl_easy_setopt(curl, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &head);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    set_authorities(curl);
    if (is_loopback(origin))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    if (http->token.length) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, http->token.data);
    }
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    }
    CURLcode code = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_slist_free_all(headers);
    if (code == CURLE_WRITE_ERROR)
        return ug_fail(error, UG_CANNOT_RUN, "%s: the answer is larger than the limit of %zu KiB",
                       origin, limit >> 10);
    if (code != CURLE_OK)
        return fail_to_exchange(code, origin, cause[0] ? cause : curl_easy_strerror(code), response,
                                error);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    response->status = (int)status;
    return true;
}

static bool send_once(ug_http *http, const ug_http_request *request, ug_http_response *response,
                      ug_error *error)
{
    ug_auto_text url = {0};
    ug_text_add(&url, "%s%s", request->url[0] == '/' ? ug_text_get(&http->base) : "", request->url);
    bool ok = true;
    for (int hops = 0; ok; hops++) {
        char *next = NULL;
        ok = exchange(http, request, ug_text_get(&url), response, error);
        /* A 303 asks for another method, which would turn a write into a read that succeeds. */
        if (ok && response->status != 303)
            curl_easy_getinfo(http->curl, CURLINFO_REDIRECT_URL, &next);
        if (!next)
            break;
        url.length = 0;
        ug_text_add(&url, "%s", next);
        if (hops == MOST_REDIRECTS)
            ok = ug_fail(error, UG_CANNOT_RUN, "%s: too many redirects", http->origin);
    }
    return ok || strike_token(http, error->message);
}

bool ug_http_persist(ug_http *http, const ug_http_request *request, int attempts, double deadline,
                     ug_http_response *response, ug_error *error)
{
    for (int attempt = 1;; attempt++) {
        bool answered = send_once(http, request, response, error);
        if (attempt >= attempts || !ug_http_wait(ug_http_delay(response, attempt), deadline))
            return answered;
    }
}

/* Copies a header's value. False if there is none. */
static bool find_header(const ug_http_response *response, const char *name, char *to, size_t size)
{
    size_t length = strlen(name);
    for (const char *line = ug_text_get(&response->headers); (line = strchr(line, '\n'));) {
        line++;
        if (strncasecmp(line, name, length) == 0 && line[length] == ':') {
            const char *value = line + length + 1 + strspn(line + length + 1, " \t");
            ug_format(to, size, "%.*s", (int)strcspn(value, "\r\n"), value);
            return true;
        }
    }
    return false;
}

bool ug_http_next_page(const ug_http_response *response, char *to, size_t size)
{
    char links[8192];
    if (!find_header(response, "link", links, sizeof links))
        return false;
    for (char *url = strchr(links, '<'), *end; url && (end = strchr(url, '>'));
         url = strchr(end, '<')) {
        const char *next = strstr(end, "rel=\"next\"");
        if (next && next < end + strcspn(end, "<")) {
            ug_format(to, size, "%.*s", (int)(end - url - 1), url + 1);
            return true;
        }
    }
    return false;
}

/* Seconds from the server's own clock to a time on it, so that ours need not be right. */
static double until(const ug_http_response *response, double time_there)
{
    char date[64];
    time_t now = find_header(response, "date", date, sizeof date) ? curl_getdate(date, NULL) : -1;
    return fmax(time_there - (double)(now < 0 ? time(NULL) : now), 0) + 1;
}

double ug_http_delay(const ug_http_response *response, int attempt)
{
    int status = response->status;
    bool broken = response->lost || status == 408 || (status >= 500 && status != 501);
    if (!broken && status != 403 && status != 429)
        return -1;
    char value[64];
    if (find_header(response, "retry-after", value, sizeof value))
        return isdigit((unsigned char)value[0])
                   ? strtod(value, NULL)
                   : until(response, (double)curl_getdate(value, NULL));
    if (broken) { /* scattered, so that the jobs of a matrix do not come back together */
        ug_random random = {.key = (uint64_t)(1e9 * ug_now())};
        return ldexp(0.25 + 0.25 * ug_random_unit(&random), UG_MIN(attempt, 8) - 1);
    }
    if (find_header(response, "x-ratelimit-remaining", value, sizeof value) &&
        strcmp(value, "0") == 0 && find_header(response, "x-ratelimit-reset", value, sizeof value))
        return until(response, strtod(value, NULL));
    return status == 429 || strcasestr(ug_text_get(&response->body), "rate limit") ? 60 : -1;
}

bool ug_http_wait(double seconds, double deadline)
{
    if (!(seconds >= 0 && ug_now() + seconds <= deadline && seconds < 1e6))
        return false;
    struct timespec span = {(time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
    return nanosleep(&span, NULL) == 0;
}

bool ug_http_refused(const ug_http *http, const ug_http_response *response, ug_error *error)
{
    const char *body = ug_text_get(&response->body);
    json_auto_t *json = json_loads(body, 0, NULL);
    const char *message = ug_json_string_at(json, "message");
    message = *message ? message : ug_json_string_at(json, "error");
    char *whole = strdup(*message ? message : body), brief[600] = "";
    if (whole) {
        strike_token(http, whole); /* before it is cut, or a part would be left */
        UG_FORMAT(brief, "%.*s", (int)strcspn(whole, "\r\n"), whole);
    }
    ug_error_set(error, UG_CANNOT_RUN, "HTTP %d%s%s", response->status, *brief ? ": " : "", brief);
    free(whole);
    return false;
}
