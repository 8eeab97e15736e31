#include "cloud/openstack/session.h"

#include <math.h>
#include <pthread.h>

#include "cloud/openstack/errors.h"
#include "util/clock.h"
#include "util/text.h"

enum {
    RENEW_EARLY = 120,
    /* Keystone may lock an account after a few failed logins, so the same credentials are tried ever more
     * rarely. Changed ones are tried at once. */
    FIRST_REFUSAL_PAUSE = 10,
    REFUSAL_PAUSE_GROWTH = 4,
    LONGEST_REFUSAL_PAUSE = 900,
    PAGE_LIMIT = 10000,
};

struct openstack_session {
    const struct cloud_config *cloud;
    struct http *http;
    pthread_mutex_t lock; /* guards what follows, and is held during a login so that there is only one */
    struct openstack_login login;
    double renew_at;
    struct error failure; /* of the last login */
    double failed_at, refusal_pause;
    uint64_t refused_digest;
};

struct openstack_session *openstack_session_create(const struct cloud_config *cloud, struct pacer *pacer)
{
    struct openstack_session *session = xcalloc(1, sizeof(*session));

    session->cloud = cloud;
    session->http = http_create(cloud, pacer);
    pthread_mutex_init(&session->lock, NULL);
    return session;
}

void openstack_session_destroy(struct openstack_session *session)
{
    openstack_login_release(&session->login);
    pthread_mutex_destroy(&session->lock);
    http_destroy(session->http);
    free(session);
}

static uint64_t digest_of(const struct openstack_credentials *credentials)
{
    auto_json json_object *request = openstack_login_request(credentials);

    return hash_str(hash_str(HASH_START, credentials->auth_url), json_text(request));
}

static void note_failure(struct openstack_session *session, uint64_t digest, const struct error *err)
{
    session->failure = *err;
    session->failed_at = clock_monotonic();
    if (!err->login_refused)
        return;
    session->refusal_pause = digest == session->refused_digest
                                 ? fmin(session->refusal_pause * REFUSAL_PAUSE_GROWTH, LONGEST_REFUSAL_PAUSE)
                                 : FIRST_REFUSAL_PAUSE;
    session->refused_digest = digest;
}

/* With the lock held, by a call that began to wait for it at 'asked_at'. */
static int renew(struct openstack_session *session, double asked_at, struct error *err)
{
    auto_openstack_credentials struct openstack_credentials credentials = { 0 };
    double now = clock_monotonic();

    openstack_login_release(&session->login);
    if (openstack_credentials_load(session->cloud, &credentials, err) < 0)
        return -1;

    uint64_t digest = digest_of(&credentials);
    bool failed_meanwhile = session->failure.cls != ERR_NONE && session->failed_at >= asked_at;
    bool just_refused = session->failure.login_refused && digest == session->refused_digest &&
                        now < session->failed_at + session->refusal_pause;
    if (failed_meanwhile || just_refused) {
        *err = session->failure;
        return -1;
    }
    if (openstack_log_in(session->http, &credentials, &session->login, err) < 0) {
        openstack_login_release(&session->login);
        note_failure(session, digest, err);
        return -1;
    }
    session->failure = (struct error){ 0 };
    session->refused_digest = 0;
    session->renew_at = now + session->login.lifetime - fmin(RENEW_EARLY, session->login.lifetime / 2);
    return 0;
}

/* Replace 'login' by a copy of the shared one, which is renewed first if it is old or is the one in 'login'.
 */
static int borrow_login(struct openstack_session *session, struct openstack_login *login, struct error *err)
{
    const struct openstack_login *shared = &session->login;
    double asked_at = clock_monotonic();

    pthread_mutex_lock(&session->lock);
    bool usable = shared->token && !str_eq(shared->token, login->token) && asked_at < session->renew_at;
    int rc = usable ? 0 : renew(session, asked_at, err);
    openstack_login_release(login);
    login->token = xstrdup(shared->token);
    login->ca_file = xstrdup(shared->ca_file);
    login->microversion = shared->microversion;
    for (size_t i = 0; i < OPENSTACK_SERVICE_COUNT; i++)
        login->urls[i] = xstrdup(shared->urls[i]);
    pthread_mutex_unlock(&session->lock);
    return rc;
}

int openstack_microversion(struct openstack_session *session, struct error *err)
{
    auto_openstack_login struct openstack_login login = { 0 };

    return borrow_login(session, &login, err) < 0 ? -1 : login.microversion;
}

int openstack_call(struct openstack_session *session, enum openstack_service service, const char *method,
                   const char *path, json_object *body, json_object **result, struct error *err)
{
    auto_openstack_login struct openstack_login login = { 0 };
    auto_http_reply struct http_reply reply = { 0 };

    /* A 401 comes from in front of the service, so even a create is safe to repeat after one. */
    for (int attempt = 0; attempt == 0 || (attempt == 1 && reply.status == 401); attempt++) {
        if (borrow_login(session, &login, err) < 0)
            return -1;
        if (!login.urls[service])
            return error_set_code(err, ERR_CONFIG, "EndpointNotFound",
                                  "the catalog has no %s service in this region; give ids, not names",
                                  service == OPENSTACK_IMAGE ? "image" : "network");

        auto_free char *url = xasprintf("%s%s", login.urls[service], path);
        struct http_request request = { .method = method, .url = url, .body = body ? json_text(body) : NULL };
        http_reply_release(&reply);
        if (openstack_login_send(session->http, &login, request, &reply, err) < 0)
            return -1;
    }
    if (reply.status == 401)
        return error_set_code(
            err, ERR_AUTH, "Unauthorized",
            "a new token was refused; see whether the application credential has access rules");
    if (reply.status / 100 != 2)
        return openstack_refusal(&reply, err);
    if (result && !(*result = json_parse_object(reply.body.data, reply.body.length)))
        return openstack_bad_reply(err, "JSON");
    return 0;
}

json_object *openstack_get(struct openstack_session *session, enum openstack_service service,
                           const char *path, struct error *err)
{
    json_object *result = NULL;

    openstack_call(session, service, "GET", path, NULL, &result, err);
    return result;
}

char *openstack_path(const char *before, const char *text, const char *after)
{
    struct strbuf path = { 0 };

    strbuf_puts(&path, before);
    url_escape(&path, text);
    strbuf_puts(&path, after);
    return strbuf_take(&path);
}

int openstack_page_parse(json_object *page, const char *collection, openstack_visitor *visit, void *context,
                         char **marker, struct error *err)
{
    auto_free char *links_key = xasprintf("%s_links", collection);
    json_object *items = json_array(page, collection), *links = json_at(page, links_key);
    const char *last_id = NULL;

    if (!items || (links && !json_array(page, links_key)))
        return openstack_bad_reply(err, "a list");
    for (size_t i = 0; i < json_count(items); i++) {
        json_object *item = json_object_array_get_idx(items, i);

        last_id = json_str(item, "id");
        if (str_empty(last_id))
            return openstack_bad_reply(err, "an id for each item");
        if (visit(context, item, err) < 0)
            return -1;
    }
    /* The marker is the last id. The link is not followed, so the token never goes where a reply says. */
    for (size_t i = 0; i < json_count(links); i++) {
        if (!str_eq(json_str(json_object_array_get_idx(links, i), "rel"), "next"))
            continue;
        if (!last_id)
            return openstack_bad_reply(err, "anything on a page that is not the last");
        str_set(marker, last_id);
    }
    return 0;
}

static int list_changed(struct error *err)
{
    return error_set_code(err, ERR_UNCERTAIN, "PartialList", "the list changed while it was read");
}

int openstack_each(struct openstack_session *session, const char *collection, const char *query,
                   openstack_visitor *visit, void *context, struct error *err)
{
    auto_free char *first = xasprintf("/%s/detail%s%s", collection, *query ? "?" : "", query);
    auto_free char *later = xasprintf("%s%cmarker=", first, *query ? '&' : '?');
    auto_strvec struct strvec markers = { 0 };

    while (markers.count < PAGE_LIMIT) {
        auto_free char *path =
            markers.count ? openstack_path(later, markers.items[markers.count - 1], "") : xstrdup(first);
        auto_json json_object *page = openstack_get(session, OPENSTACK_COMPUTE, path, err);
        auto_free char *marker = NULL;

        if (!page && markers.count && str_eq(err->code, "BadRequest"))
            return list_changed(err);
        if (!page || openstack_page_parse(page, collection, visit, context, &marker, err) < 0)
            return -1;
        if (!marker)
            return 0;
        /* A server that is just moving into its cell is listed twice, and can end two pages. */
        if (strvec_has(&markers, marker))
            return list_changed(err);
        strvec_adopt(&markers, take(marker));
    }
    return error_set_code(err, ERR_UNCERTAIN, "PartialList", "the list of %s never ends", collection);
}
